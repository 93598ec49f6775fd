//! One thread's share of a run on the CPU.

use super::entry::{normalised, unnormalised};
use super::queue::{Queue, Task};
use super::stats::RunStats;
use crate::accuracy::Candidate;
use crate::config::Route;
use crate::error::Result;
use crate::hash;
use crate::plan::Method;
use crate::prepare::Precision;
use crate::routes::closed_form::TRUNCATION;
use crate::series::Verdict;
use crate::solve::{Failure, PairSolver, Purpose};

pub(super) struct ThreadState<'a> {
    queue: &'a Queue<'a>,
    pub solver: PairSolver,
    pub stats: RunStats,
    /// The task's entries so far, and the number of pairs among them that are finished.
    entries: Vec<f64>,
    finished: u64,
    /// Large pairs, kept until the threads and the memory are free for each of them alone.
    pub postponed: Vec<Task>,
}

impl<'a> ThreadState<'a> {
    pub fn new(queue: &'a Queue<'a>) -> Self {
        let (solver, stats) = Default::default();
        Self { queue, solver, stats, entries: Vec::new(), finished: 0, postponed: Vec::new() }
    }

    /// Solves tasks until none is left or `wanted` says no.
    pub fn work_while(&mut self, mut wanted: impl FnMut() -> bool) -> Result<()> {
        while wanted()
            && let Some(task) = self.queue.take()?
        {
            self.solve(task, false)?;
        }
        Ok(())
    }

    /// Unless this thread is `alone`, it postpones the pairs that are for all threads or find the budget taken.
    pub fn solve(&mut self, task: &Task, alone: bool) -> Result<()> {
        let Queue { context, plan, sets, .. } = *self.queue;
        for column in task.columns.clone() {
            let pairs = plan.sides.pairs(task.row, column);
            if plan.has_closed_form(task.row, column) {
                self.finish_closed_form(task, column);
                continue;
            }
            let mut method = plan.method(context, task.row, column);
            if method.route == Route::Words {
                if self.settles_by_words(task.row, column, method) {
                    self.finish(task, column, method);
                    continue;
                }
                method = Method::choose(context, pairs, plan.force_f64);
            }
            let is_shared = pairs.entries() > context.runtime.tuning.threaded_entries && method.route != Route::Sparse;
            match (alone || !is_shared).then(|| self.solver.solve(context, pairs, method, Purpose::Entry)) {
                Some(Ok(method)) => self.finish(task, column, method),
                Some(Err(failure)) if alone || !matches!(failure, Failure::OutOfMemory(_)) => {
                    return Err(failure.into_error(context, pairs, |side, graph| sets[side].id_of_part(graph.first)));
                }
                _ => self.postponed.push(task.only(column)),
            }
        }
        self.deliver(task);
        Ok(())
    }

    /// Whether the words were long enough.
    fn settles_by_words(&mut self, row: usize, column: usize, method: Method) -> bool {
        let Queue { context, plan, .. } = *self.queue;
        let Some((words, (rows, columns))) =
            plan.words.as_ref().and_then(|words| Some((words, words.of(row, column)?)))
        else {
            return false;
        };
        let pairs = plan.sides.pairs(row, column);
        self.solver.krylov.reset(pairs.len(), method.recurrence, pairs.form());
        rows.record_moments(columns, words.vocabulary, context.runtime.tuning.instruction_set, &mut self.solver.krylov);
        self.solver.check_given(context, pairs) == Verdict::Settled
    }

    /// Takes the entries of a block of pairs that the solver has settled.
    pub fn finish(&mut self, task: &Task, column: usize, method: Method) {
        let (Queue { context, plan, .. }, criteria) = (self.queue, &self.solver.criteria);
        let (pairs, steps) = (plan.sides.pairs(task.row, column), self.solver.krylov.steps());
        let width = pairs.columns.len();
        write(self.queue, &mut self.entries, (task, column), |lambda, row, column| {
            criteria.value(lambda, row * width + column)
        });
        self.stats.products += plan.sides.count_in(task.row, column) * steps as u64;
        self.stats.most_steps = self.stats.most_steps.max(steps);
        if context.runtime.tuning.count_work {
            method.cost(*context, pairs, steps).into_iter().for_each(|cost| self.stats.count(cost));
        }
        self.record(task, column, (method.route, method.precision), criteria.check.largest_bound());
    }

    /// For a request in which other pairs have no closed form.
    fn finish_closed_form(&mut self, task: &Task, column: usize) {
        let Queue { context, plan, .. } = *self.queue;
        let (Some(closed), (rows, columns)) = (&plan.closed_form, task.only(column).positions(plan.sides)) else {
            return;
        };
        let (rows, columns) = (&plan.sides.rows.graphs.firsts[rows], &plan.sides.columns.graphs.firsts[columns]);
        write(self.queue, &mut self.entries, (task, column), |lambda, row, column| {
            closed.at(lambda).0.row(rows[row]).dot(&closed.at(lambda).1.row(columns[column]))
        });
        self.record(task, column, (Route::ClosedForm, Precision::Double), TRUNCATION * context.series.tolerance);
    }

    /// Counts a finished block of pairs, and draws a candidate for verification from it.
    fn record(&mut self, task: &Task, column: usize, (route, precision): (Route, Precision), error_bound: f64) {
        let sides = self.queue.plan.sides;
        let (count, (rows, columns)) = (sides.count_in(task.row, column), task.only(column).positions(sides));
        self.finished += count;
        self.stats.error_bound = self.stats.error_bound.max(error_bound);
        let sample = self.stats.routes.entry((route, precision == Precision::Double)).or_default();
        sample.pairs += count;
        let turn = hash::chain(task.listed.unwrap_or(task.row) as u64, column as u64);
        if sample.wants(turn) {
            let pair = turn as usize % (rows.len() * columns.len());
            let row = sides.rows.graphs.firsts[rows.start + pair / columns.len()];
            let column = sides.columns.graphs.firsts[columns.start + pair % columns.len()];
            sample.offer(Candidate { turn, row: task.listed.unwrap_or(row), column: task.listed.unwrap_or(column) });
        }
    }

    /// Hands the finished blocks of the task over. One that was left out must be delivered later.
    pub fn deliver(&mut self, task: &Task) {
        if self.finished > 0 {
            self.queue.deliver(task, &self.entries, std::mem::take(&mut self.finished));
        }
    }
}

/// Puts one block of pairs among the task's entries, given its values by λ, row and column.
#[inline(always)]
fn write(
    queue: &Queue<'_>,
    entries: &mut Vec<f64>,
    (task, column): (&Task, usize),
    value: impl Fn(usize, usize, usize) -> f64,
) {
    let (context, sides) = (queue.context, queue.plan.sides);
    let (pairs, (rows, columns)) = (sides.pairs(task.row, column), task.positions(sides));
    let first = task.only(column).positions(sides).1.start - columns.start;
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
