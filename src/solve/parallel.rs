//! Many single pairs on all threads.

use rayon::prelude::*;

use super::solver::PairSolver;
use crate::context::Context;
use crate::error::{Error, Result};

/// Chunks for each thread: enough to even out their times, and few enough that scratch is used again.
const CHUNKS_A_THREAD: usize = 8;

/// Applies `work` to every item, with a solver for each thread. Pairs with many `entries` come last, one at a time and
/// with the threads inside them, and so do those that found the budget taken by other threads.
pub(crate) fn map_with_solvers<T: Sync, U: Send>(
    context: Context<'_>,
    items: &[T],
    entries: impl Fn(&T) -> usize + Sync,
    work: impl Fn(&mut PairSolver, &T) -> Result<U> + Sync,
) -> Vec<Result<U>> {
    let work = |solver: &mut PairSolver, item: &T| context.runtime.monitor.check().and_then(|()| work(solver, item));
    let beside_others = |solver: &mut PairSolver, item: &T| {
        let outcome = (entries(item) <= context.runtime.tuning.threaded_entries).then(|| work(solver, item));
        outcome.filter(|outcome| !matches!(outcome, Err(Error::OutOfMemory { .. })))
    };
    let of_chunk = |chunk: &[T]| {
        let mut solver = PairSolver::default();
        chunk.iter().map(|item| beside_others(&mut solver, item)).collect::<Vec<_>>()
    };
    let chunk = items.len().div_ceil(CHUNKS_A_THREAD * rayon::current_num_threads()).max(1);
    let (done, mut solver) = (items.par_chunks(chunk).map(of_chunk).collect::<Vec<_>>(), PairSolver::default());
    done.into_iter().flatten().zip(items).map(|(done, item)| done.unwrap_or_else(|| work(&mut solver, item))).collect()
}
