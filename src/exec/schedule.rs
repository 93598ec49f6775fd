//! Has the pool's threads, and any GPUs, work through a queue.

use rayon::prelude::*;

use super::queue::Queue;
use super::stats::RunStats;
use super::worker::Worker;
use crate::error::Result;
use crate::plan::GpuUse;

/// Returns each thread's worker, and what is to be said of the GPUs.
pub(super) fn run<W: Worker>(
    queue: &Queue<'_>,
    gpus: GpuUse,
    new: impl Fn() -> W + Sync,
) -> Result<(Vec<W>, RunStats)> {
    let on_threads = |work: &(dyn Fn(&mut W) -> Result<()> + Sync)| {
        let share = |_| {
            let mut worker = new();
            work(&mut worker).inspect_err(|_| queue.abandon()).map(|()| worker)
        };
        let threads = rayon::current_num_threads().min(queue.tasks.len());
        (0..threads).into_par_iter().with_max_len(1).map(share).collect::<Result<Vec<W>>>()
    };
    match gpus {
        GpuUse::Never => {
            let work = |worker: &mut W| {
                while queue.goes_on()?
                    && let Some(task) = queue.take()
                {
                    worker.solve(task)?;
                }
                Ok(())
            };
            Ok((on_threads(&work)?, RunStats::default()))
        }
        #[cfg(feature = "gpu")]
        gpus => {
            let scheduler = super::gpu::Scheduler::new(queue, gpus);
            let (workers, stats) = (on_threads(&|worker| scheduler.work(worker)), scheduler.finish());
            Ok((workers?, stats))
        }
    }
}
