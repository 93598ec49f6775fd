//! Progress and cancellation.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result};

/// How far a run has come, in pairs of distinct graphs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Pairs solved so far.
    pub done: u64,
    /// Pairs to solve.
    pub total: u64,
}

/// Watches and cancels runs. Clones share one cancellation flag.
///
/// ```
/// use susan_kernel::{Error, Graph, Kernel, Monitor};
///
/// let monitor = Monitor::new().on_progress(|at| println!("{} of {}", at.done, at.total));
/// let fitted = Kernel::builder().build()?.fit(&[Graph::from_edges(2, [(0, 1)])?])?;
/// monitor.cancel();
/// assert_eq!(fitted.with_monitor(monitor).gram().unwrap_err(), Error::Cancelled);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Monitor {
    cancelled: Arc<AtomicBool>,
    callback: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl Monitor {
    /// A monitor that reports nothing and is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `callback` as work is finished, from any thread of the pool.
    #[must_use]
    pub fn on_progress(mut self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.callback = Some(Arc::new(callback));
        self
    }

    /// Makes every run under this monitor end soon with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// The same monitor, for a run that is one part of what its owner is watching.
    pub(crate) fn mapped(self, whole: impl Fn(Progress) -> Progress + Send + Sync + 'static) -> Self {
        match self.callback.clone() {
            Some(callback) => self.on_progress(move |part| callback(whole(part))),
            None => self,
        }
    }

    /// For a run that takes the whole from one share to another, where the whole is counted in no real unit.
    #[cfg(feature = "evaluate")]
    pub(crate) fn part(&self, shares: std::ops::Range<f64>) -> Self {
        self.clone().mapped(move |at| {
            let share = shares.start + (shares.end - shares.start) * at.done as f64 / at.total as f64;
            Progress { done: (share * 1e6).round() as u64, total: 1_000_000 }
        })
    }

    /// For work that can be cancelled with the run, but is no part of its progress.
    pub(crate) fn silent(&self) -> Self {
        Self { callback: None, ..self.clone() }
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub(crate) fn report(&self, progress: Progress) {
        if let Some(callback) = &self.callback {
            callback(progress);
        }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("cancelled", &self.cancelled).finish_non_exhaustive()
    }
}
