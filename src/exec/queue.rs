//! Cuts a plan into tasks, which all threads take from one queue.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::config::Progress;
use crate::context::Context;
use crate::error::Result;
use crate::plan::{Plan, Sides};
use crate::prepare::GraphSet;
use crate::routes::GraphBlock;

/// Tasks for each thread, so that the last one is a small share of the time.
const TASKS_A_THREAD: usize = 64;
/// The entries of a task: enough to repay taking it, and few enough for progress to be smooth.
const TASK_ENTRIES: Range<usize> = 1 << 15..1 << 22;
/// Every pair costs something, however small its graphs: about as much as this many more vertices in each.
const VERTICES_A_GRAPH: usize = 4;

/// One block of rows against a range of blocks of columns: what a thread takes at a time.
#[derive(Clone, Debug)]
pub(super) struct Task {
    pub row: usize,
    pub columns: Range<usize>,
    /// For a list of pairs, which of them this is.
    pub listed: Option<usize>,
}

impl Task {
    /// Those of its rows and of its columns among the sorted graphs.
    pub fn positions(&self, sides: Sides<'_>) -> (Range<usize>, Range<usize>) {
        (sides.rows.graphs.span(self.row..self.row + 1), sides.columns.graphs.span(self.columns.clone()))
    }

    /// The same with one of its blocks of columns.
    pub fn only(&self, column: usize) -> Self {
        Self { columns: column..column + 1, ..*self }
    }
}

/// Takes a task's entries, by λ, row and column.
pub(super) type Sink<'a> = &'a (dyn Fn(&Task, &[f64]) + Sync);

/// What all threads of a run share.
pub(super) struct Queue<'a> {
    pub context: Context<'a>,
    pub plan: &'a Plan<'a>,
    /// Those of the rows and of the columns, for naming graphs.
    pub sets: [&'a GraphSet; 2],
    sink: Sink<'a>,
    tasks: Vec<Task>,
    next: AtomicUsize,
    failed: AtomicBool,
    done: AtomicU64,
}

impl<'a> Queue<'a> {
    pub fn new(context: Context<'a>, plan: &'a Plan<'a>, sets: [&'a GraphSet; 2], sink: Sink<'a>) -> Self {
        let tasks = cut(plan.sides, context.runtime.tuning.threaded_entries.min(TASK_ENTRIES.end));
        Self { context, plan, sets, sink, tasks, next: 0.into(), failed: false.into(), done: 0.into() }
    }

    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn take(&self) -> Result<Option<&Task>> {
        self.context.runtime.monitor.check()?;
        Ok(self.tasks.get(self.next.fetch_add(1, Relaxed)).filter(|_| !self.failed.load(Relaxed)))
    }

    /// Hands out no more tasks.
    pub fn abandon(&self) {
        self.failed.store(true, Relaxed);
    }

    /// Passes on the entries of a task, of which so many `pairs` are finished.
    pub fn deliver(&self, task: &Task, entries: &[f64], pairs: u64) {
        (self.sink)(task, entries);
        let done = self.done.fetch_add(pairs, Relaxed) + pairs;
        self.context.runtime.monitor.report(Progress { done, total: self.plan.sides.count() });
    }
}

fn cut(sides: Sides<'_>, most_entries: usize) -> Vec<Task> {
    let (rows, columns) = (&sides.rows.graphs, &sides.columns.graphs);
    if sides.listed {
        let pairs = rows.positions.iter().zip(&columns.positions).enumerate();
        return pairs
            .map(|(index, (&row, &column))| Task { row, columns: column..column + 1, listed: Some(index) })
            .collect();
    }
    let size = |block: &GraphBlock| block.vertices + VERTICES_A_GRAPH * block.len();
    let mut ends = vec![0];
    columns.blocks.iter().for_each(|block| ends.push(ends[ends.len() - 1] + size(block)));
    let entries = size(&rows.all) * size(&columns.all);
    let target = (entries / (TASKS_A_THREAD * rayon::current_num_threads())).max(TASK_ENTRIES.start).min(most_entries);
    let mut tasks = Vec::new();
    // The last blocks are the costliest, and are best begun first.
    for (row, block) in rows.blocks.iter().enumerate().rev() {
        let mut first = if sides.is_mirrored() { row } else { 0 };
        while first < columns.blocks.len() {
            let end =
                ends.partition_point(|&end| end <= ends[first] + target / size(block)).saturating_sub(1).max(first + 1);
            tasks.push(Task { row, columns: first..end, listed: None });
            first = end;
        }
    }
    tasks
}
