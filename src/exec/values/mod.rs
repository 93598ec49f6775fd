//! One thread's share of a run for values.

mod by_words;
#[cfg(feature = "gpu")]
mod on_gpu;

use super::entry::{normalised, unnormalised};
use super::queue::{Grid, Queue, Task};
use super::schedule;
use super::stats::RunStats;
use super::worker::Worker;
use crate::accuracy::Candidate;
use crate::config::Route;
use crate::context::Context;
use crate::error::Result;
use crate::hash;
use crate::plan::{GpuUse, Method, Plan};
use crate::prepare::{GraphSet, Precision};
use crate::solve::{Failure, PairSolver, Purpose};
#[cfg(feature = "gpu")]
use crate::{
    exec::worker::Acceptance,
    gpu::Gpu,
    routes::Pairs,
    routes::gpu::{Batch, Placed, Program, Results},
};

/// Tasks for each thread, so that the last one is a small share of the time.
const TASKS_A_THREAD: usize = 64;

/// Takes a task's entries, by λ, row and column.
pub(super) type Sink<'a> = &'a (dyn Fn(&Task, &[f64]) + Sync);

/// Solves every pair of the plan. `sets` are those of the rows and of the columns, for naming graphs.
pub(super) fn run(
    context: Context<'_>,
    plan: &Plan<'_>,
    grid: Grid<'_>,
    sets: [&GraphSet; 2],
    sink: Sink<'_>,
) -> Result<RunStats> {
    let gpus = GpuUse::choose(context, plan.time, plan.force_f64)?;
    let listed = grid.sides[0].positions.iter().zip(&grid.sides[1].positions).enumerate();
    let tasks = match plan.sides.listed {
        true => listed.map(|(index, (&row, &column))| Task::single(row, column, Some(index))).collect(),
        false => grid.cut(context, TASKS_A_THREAD * rayon::current_num_threads(), &gpus),
    };
    let queue = &Queue::new(context, grid, tasks);
    let new = || {
        let (solver, stats, entries, finished, postponed) = Default::default();
        ValuesWorker { queue, plan, sets, sink, solver, stats, entries, finished, postponed }
    };
    let ((workers, mut stats), mut last) = (schedule::run(queue, gpus, new)?, new());
    let shares: Vec<_> = workers.into_iter().map(|worker| (worker.stats, worker.postponed)).collect();
    for (own, postponed) in shares {
        stats.merge(own);
        postponed.iter().try_for_each(|task| last.solve_row(task, true))?;
    }
    stats.merge(last.stats);
    Ok(stats)
}

struct ValuesWorker<'a> {
    queue: &'a Queue<'a>,
    plan: &'a Plan<'a>,
    sets: [&'a GraphSet; 2],
    sink: Sink<'a>,
    solver: PairSolver,
    stats: RunStats,
    /// The task's entries so far, and the number of pairs among them that are finished.
    entries: Vec<f64>,
    finished: u64,
    /// Large pairs, kept until the threads and the memory are free for each of them alone.
    postponed: Vec<Task>,
}

impl Worker for ValuesWorker<'_> {
    fn solve(&mut self, task: &Task) -> Result<()> {
        self.queue.grid.by_row(task).try_for_each(|row| self.solve_row(&row, false))
    }

    #[cfg(feature = "gpu")]
    fn program(&self, job: &Task, gpu: &Gpu) -> Option<Program> {
        self.gpu_program(job, gpu)
    }

    #[cfg(feature = "gpu")]
    fn add(&self, job: (&Task, Pairs<'_>), program: Program, batch: &mut Batch<'_>) -> Option<Placed> {
        self.add_to(batch, job, program)
    }

    #[cfg(feature = "gpu")]
    fn accept(&mut self, job: &Task, results: Results<'_>) -> Result<Acceptance> {
        Ok(self.accept_results(job, results))
    }
}

impl ValuesWorker<'_> {
    /// Unless this thread is `alone`, it postpones the pairs that are for all threads or find the budget taken.
    fn solve_row(&mut self, task: &Task, alone: bool) -> Result<()> {
        let (plan, sets, &Queue { context, grid, .. }) = (self.plan, self.sets, self.queue);
        for block in task.blocks() {
            let pairs = grid.pairs(&block);
            if plan.has_closed_form(pairs) {
                self.finish_closed_form(task, &block);
                continue;
            }
            let mut method = plan.method(context, block.rows.start, block.columns.start);
            if method.route == Route::Words {
                if self.solve_by_words(task, &block, method).is_some() {
                    continue;
                }
                method = Method::choose(context, pairs, plan.force_f64);
            }
            let is_large = pairs.entries() > context.runtime.tuning.threaded_entries;
            let is_self_kernel =
                pairs.len() == 1 && std::ptr::eq(pairs.get(0).0, pairs.get(0).1) && !pairs.rows.is_extreme;
            if is_large && is_self_kernel && !plan.force_f64 && !pairs.rows.signed {
                self.finish_self_kernel(task, &block, method);
                continue;
            }
            let is_shared = is_large && method.route != Route::Sparse;
            match (alone || !is_shared).then(|| self.solver.solve(context, pairs, method, Purpose::Entry)) {
                Some(Ok(method)) => {
                    if context.runtime.tuning.count_work {
                        let cost = method.cost(context, pairs, self.solver.krylov.steps());
                        cost.into_iter().for_each(|cost| self.stats.count(cost));
                    }
                    self.finish(task, &block, (method.route, method.precision));
                }
                Some(Err(failure)) if alone || !matches!(failure, Failure::OutOfMemory(_)) => {
                    return Err(failure.into_error(context, pairs, |side, graph| sets[side].id_of_part(graph.first)));
                }
                _ => self.postponed.push(block),
            }
        }
        self.deliver(task);
        Ok(())
    }

    /// Takes the entries of a part of the task that the solver has settled.
    fn finish(&mut self, task: &Task, part: &Task, way: (Route, Precision)) {
        let (grid, criteria, steps) = (self.queue.grid, &self.solver.criteria, self.solver.krylov.steps());
        let width = grid.positions(part).1.len();
        write(self.queue, &mut self.entries, [task, part], |lambda, row, column| {
            criteria.value(lambda, row * width + column)
        });
        self.stats.add_steps(grid.count(part) * steps as u64, steps);
        self.record(part, way, criteria.check.largest_bound());
    }

    /// For a large graph with itself, which has been solved before any entry.
    fn finish_self_kernel(&mut self, task: &Task, block: &Task, method: Method) {
        let own = self.queue.grid.pairs(block).get(0).0.self_kernels();
        write(self.queue, &mut self.entries, [task, block], |lambda, _, _| own[lambda].total);
        self.record(block, (method.route, method.precision), own.iter().map(|own| own.error).fold(0.0, f64::max));
    }

    /// For a request in which other pairs have no closed form.
    fn finish_closed_form(&mut self, task: &Task, block: &Task) {
        let Queue { context, grid, .. } = *self.queue;
        let (Some(closed), (rows, columns)) = (&self.plan.closed_form, grid.positions(block)) else { return };
        let (rows, columns) = (&grid.sides[0].firsts[rows], &grid.sides[1].firsts[columns]);
        write(self.queue, &mut self.entries, [task, block], |lambda, row, column| {
            closed.at(lambda).0.row(rows[row]).dot(&closed.at(lambda).1.row(columns[column]))
        });
        self.record(block, (Route::ClosedForm, Precision::Double), context.series.closed_form_error());
    }

    /// Counts a finished part, and draws a candidate for verification from it.
    fn record(&mut self, part: &Task, way: (Route, Precision), error_bound: f64) {
        let grid = self.queue.grid;
        self.record_some(part, way, error_bound, grid.count(part), |turn| turn % grid.pairs(part).len());
    }

    /// The same for `count` of its pairs, of which `draw` picks one by a random number.
    fn record_some(
        &mut self,
        part: &Task,
        (route, precision): (Route, Precision),
        error_bound: f64,
        count: u64,
        draw: impl Fn(usize) -> usize,
    ) {
        let (grid, (rows, columns)) = (self.queue.grid, self.queue.grid.positions(part));
        self.finished += count;
        self.stats.error_bound = self.stats.error_bound.max(error_bound);
        let sample = self.stats.routes.entry((route, precision == Precision::Double)).or_default();
        sample.pairs += count;
        let turn = hash::chain(part.listed.unwrap_or(part.rows.start) as u64, part.columns.start as u64);
        if sample.wants(turn) {
            let pair = draw(turn as usize);
            let row = grid.sides[0].firsts[rows.start + pair / columns.len()];
            let column = grid.sides[1].firsts[columns.start + pair % columns.len()];
            sample.offer(Candidate { turn, row: part.listed.unwrap_or(row), column: part.listed.unwrap_or(column) });
        }
    }

    /// Hands the finished parts of the task over. One that was left out must be delivered later.
    fn deliver(&mut self, task: &Task) {
        if self.finished > 0 {
            (self.sink)(task, &self.entries);
            self.queue.advance(std::mem::take(&mut self.finished));
        }
    }
}

/// Puts a part with all of a task's rows among the task's entries, given its values by λ, row and column.
#[inline(always)]
fn write(
    queue: &Queue<'_>,
    entries: &mut Vec<f64>,
    [task, part]: [&Task; 2],
    value: impl Fn(usize, usize, usize) -> f64,
) {
    let Queue { context, grid, .. } = *queue;
    let (pairs, (rows, columns)) = (grid.pairs(part), grid.positions(task));
    let first = grid.positions(part).1.start - columns.start;
    let (normalize, is_extreme) = (context.spec.normalize, pairs.rows.is_extreme || pairs.columns.is_extreme);
    entries.resize(context.series.lambdas.len() * rows.len() * columns.len(), 0.0);
    for (lambda, entries) in entries.chunks_mut(rows.len() * columns.len()).enumerate() {
        for (row, (a, entries)) in pairs.rows.graphs.iter().zip(entries.chunks_mut(columns.len())).enumerate() {
            for (column, (b, entry)) in pairs.columns.graphs.iter().zip(&mut entries[first..]).enumerate() {
                *entry = match value(lambda, row, column) {
                    value if normalize => normalised(value, (a, b), lambda),
                    value if is_extreme => unnormalised(value, (a, b), lambda),
                    value => value,
                };
            }
        }
    }
}
