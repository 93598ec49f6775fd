//! How a run is carried out. Nothing here changes a value by more than the tolerance.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Device, Route, Verify};
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(crate) struct Runtime {
    pub device: Device,
    pub verify: Verify,
    pub skip_refused: bool,
    pub pool: Option<Arc<rayon::ThreadPool>>,
    pub monitor: Monitor,
    pub tuning: Tuning,
    /// Opened on first use and shared by everything that is fitted from one kernel.
    #[cfg(feature = "gpu")]
    pub gpu: Arc<std::sync::OnceLock<Result<crate::Gpu>>>,
}

impl Runtime {
    /// Runs `work` inside the pool, so that its parallel stages find the threads awake.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => rayon::scope(|_| work()),
        }
    }
}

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

    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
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

/// Overrides of the planner for tests and benchmarks. Its fields may change in any release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tuning {
    /// Takes this route wherever it applies.
    pub route: Option<Route>,
    /// The vector instructions of the CPU path.
    pub instruction_set: InstructionSet,
    /// Vertices in a strip of packed graphs in f32; f64 takes half as many.
    pub strip_vertices: usize,
    /// Entries of an iterate above which threads work inside one pair.
    pub threaded_entries: usize,
    /// Invocations in a workgroup: 32, 64, 128 or 256. By default it grows with the pair.
    pub workgroup_size: Option<u32>,
    /// Blocks of 4 × 4 entries that one invocation takes on the storage route.
    pub blocks_per_invocation: u32,
    /// Pairs in a GPU batch.
    pub batch_pairs: usize,
    /// Keeps the CPU busy beside the GPU, as `auto` does, under [`Device::Gpu`] too.
    pub cpu_beside_gpu: bool,
    /// A fault to provoke in the first GPU batch.
    pub fault: Option<Fault>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            route: None,
            instruction_set: InstructionSet::Best,
            strip_vertices: 256,
            threaded_entries: 1 << 22,
            workgroup_size: None,
            blocks_per_invocation: 4,
            batch_pairs: 1 << 16,
            cpu_beside_gpu: false,
            fault: None,
        }
    }
}

/// The vector instructions of the CPU path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstructionSet {
    /// The widest that this processor has.
    Best,
    /// Plain Rust on vectors of 128 bits, as on a processor with no AVX2 or NEON.
    Portable,
    /// Plain Rust on vectors of 512 bits, which exercises AVX-512's layout on any processor.
    /// Only builds with debug assertions have it; others take `Portable`.
    PortableWide,
}

/// Something that a GPU can do wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// One pair comes back slightly off, plausible enough for every check but the reference.
    WrongResult,
    /// Every pair of the batch comes back so.
    WrongBatch,
    /// The batch is not dispatched, and its buffer comes back as it went.
    Unfinished,
    /// The device is destroyed.
    DeviceLost,
    /// A buffer cannot be allocated.
    OutOfMemory,
}
