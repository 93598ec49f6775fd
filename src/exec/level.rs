//! The kernel between one level of the graphs' cores: plans it, and has it solved.

use ndarray::ArrayViewMut3;

use super::selection::{Request, Selection};
use super::stats::RunStats;
use super::{assemble, closed_form};
use crate::context::Context;
use crate::error::Result;
use crate::plan::{Method, Plan, Side, Sides};
use crate::routes::Pairs;
use crate::solve::{PairSolver, Purpose};

/// `chosen` has the indices of the rows and of the columns that reach `level`, and `values` their shape.
pub(super) fn solve_into(
    context: Context<'_>,
    request: Request<'_>,
    (level, chosen): (usize, &[Vec<usize>; 2]),
    force_f64: bool,
    values: ArrayViewMut3<'_, f64>,
) -> Result<RunStats> {
    with_sides(context, request, (level, chosen), |sides| {
        solve_planned(context, request, &Plan::new(context, sides, force_f64)?, values)
    })
}

/// Calls `work` with those rows and columns, sorted and cut.
pub(super) fn with_sides<T>(
    context: Context<'_>,
    request: Request<'_>,
    (level, chosen): (usize, &[Vec<usize>; 2]),
    work: impl FnOnce(Sides<'_>) -> T,
) -> T {
    let (mut own_rows, mut own_columns) = (None, None);
    let columns = side(context, (request.columns, &chosen[1]), level, request.listed, &mut own_columns);
    let rows = match request.is_mirrored() {
        true => columns,
        false => side(context, (request.rows, &chosen[0]), level, request.listed, &mut own_rows),
    };
    work(Sides { rows, columns, listed: request.listed })
}

fn solve_planned(
    context: Context<'_>,
    request: Request<'_>,
    plan: &Plan<'_>,
    values: ArrayViewMut3<'_, f64>,
) -> Result<RunStats> {
    let mut stats = match plan.closed_form.as_ref().filter(|closed| closed.serves_all && !closed.is_for_gpu(context)) {
        Some(closed) => closed_form::solve_into(context, plan.sides, closed, values)?,
        None => assemble::solve_into(context, plan, request.sides().map(|side| side.set), values)?,
    };
    if context.runtime.tuning.count_work {
        plan.closed_form
            .iter()
            .map(|closed| closed.cost)
            .chain(plan.words.iter().map(|words| words.cost))
            .for_each(|cost| stats.count(cost));
    }
    stats.time = plan.time;
    Ok(stats)
}

/// From the selection's cache, or else made in `own`.
fn side<'a>(
    context: Context<'_>,
    (selection, chosen): (Selection<'a>, &[usize]),
    level: usize,
    listed: bool,
    own: &'a mut Option<Side>,
) -> &'a Side {
    let cache = selection.cache.filter(|_| !listed).map(|cache| cache.level(level));
    if let Some(side) = cache.and_then(|cache| cache.get()) {
        return side;
    }
    let parts = selection.parts(chosen, level);
    let steps_taken = |pairs: Pairs<'_>, method: Method| {
        let mut solver = PairSolver::default();
        (solver.solve(context, pairs, method, Purpose::Entry).ok()? == method).then(|| solver.krylov.steps())
    };
    let side = Side::new(context, selection.set, &parts, listed, steps_taken);
    // A cancelled trial says nothing about later requests.
    match cache.filter(|_| !context.runtime.monitor.is_cancelled()) {
        Some(cache) => cache.get_or_init(|| side),
        None => own.insert(side),
    }
}
