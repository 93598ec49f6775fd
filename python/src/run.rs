//! Work on a pool of this process's own, while the calling thread looks after Ctrl-C and progress.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use susan_kernel::limits::MAX_THREADS;
use susan_kernel::{Monitor, Progress};

use crate::errors;

const POLL: Duration = Duration::from_millis(50);

/// A fork copies pools without their threads, so each belongs to the process that made it. For the same reason,
/// nothing here may touch rayon's global pool.
pub fn pool(threads: Option<usize>) -> PyResult<Arc<ThreadPool>> {
    type Owner = (u32, Option<usize>);
    static POOLS: Mutex<Vec<(Owner, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    if threads.is_some_and(|threads| !(1..=MAX_THREADS).contains(&threads)) {
        return Err(errors::of_option("threads", format!("must be 1 to {MAX_THREADS}")));
    }
    let (owner, mut pools) = ((std::process::id(), threads), POOLS.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some((_, pool)) = pools.iter().find(|(other, _)| *other == owner) {
        return Ok(pool.clone());
    }
    let built = ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build().map(Arc::new);
    pools.extend(built.iter().map(|pool| (owner, pool.clone())));
    drop(pools);
    built.map_err(|error| errors::of_option("threads", error))
}

/// For a model from `process` that is being dropped. It holds the parent's pool, whose threads are not here to be ended.
pub fn keep_in_a_fork<T>(process: u32, model: &Arc<T>) {
    if process != std::process::id() {
        std::mem::forget(model.clone());
    }
}

/// Runs `work` without the interpreter lock. An exception from a signal handler or from `progress` cancels it, and
/// is raised at once; the work owns its data and winds down by itself.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    pool: &ThreadPool,
    progress: Option<&Bound<'_, PyAny>>,
    work: impl FnOnce(Monitor) -> T + Send + 'static,
) -> PyResult<T> {
    let (latest, mut monitor) = (Arc::new(Mutex::new(None::<Progress>)), Monitor::new());
    if progress.is_some() {
        let latest = latest.clone();
        monitor = monitor.on_progress(move |at| *latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(at));
    }
    let ((sender, mut receiver), watched) = (mpsc::channel(), monitor.clone());
    pool.spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| work(watched))))));
    loop {
        let waiting = &mut receiver;
        let outcome = py.detach(move || waiting.recv_timeout(POLL));
        let reached = latest.lock().unwrap_or_else(PoisonError::into_inner).take();
        let show = || progress.zip(reached).map_or(Ok(()), |(show, at)| show.call1((at.done, at.total)).map(drop));
        py.check_signals().and_then(|()| show()).inspect_err(|_| monitor.cancel())?;
        if let Ok(outcome) = outcome {
            return Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic)));
        }
    }
}
