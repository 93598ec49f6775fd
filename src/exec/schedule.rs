//! Has the pool's threads work through a plan.

use rayon::prelude::*;

use super::queue::{Queue, Sink};
use super::stats::RunStats;
use super::thread_state::ThreadState;
use crate::context::Context;
use crate::error::Result;
use crate::plan::Plan;
use crate::prepare::GraphSet;

/// Solves every pair of the plan.
pub(super) fn run(context: Context<'_>, plan: &Plan<'_>, sets: [&GraphSet; 2], sink: Sink<'_>) -> Result<RunStats> {
    let queue = Queue::new(context, plan, sets, sink);
    #[cfg(feature = "gpu")]
    let gpu = super::gpu_scheduler::GpuScheduler::new(&queue)?;
    let work = |_thread: usize| {
        let mut state = ThreadState::new(&queue);
        #[cfg(feature = "gpu")]
        let outcome = gpu.work(&mut state, _thread);
        #[cfg(not(feature = "gpu"))]
        let outcome = state.work_while(|| true);
        outcome.inspect_err(|_| queue.abandon()).map(|()| (state.stats, state.postponed))
    };
    let threads = rayon::current_num_threads().min(queue.len());
    let shares = (0..threads).into_par_iter().with_max_len(1).map(work).collect::<Result<Vec<_>>>()?;
    let mut last = ThreadState::new(&queue);
    for (stats, postponed) in shares {
        last.stats.merge(stats);
        postponed.iter().try_for_each(|task| last.solve(task, true))?;
    }
    #[cfg(feature = "gpu")]
    gpu.report(&mut last.stats);
    Ok(last.stats)
}
