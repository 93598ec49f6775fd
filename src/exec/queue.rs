//! Cuts the pairs of a request into tasks, which all threads take from one queue.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::config::Progress;
use crate::context::Context;
use crate::error::Result;
use crate::plan::GpuUse;
use crate::routes::{Pairs, SortedGraphs};

/// The entries of a task: enough to repay taking it, and few enough for progress to be smooth.
const TASK_ENTRIES: Range<usize> = 1 << 15..1 << 22;
/// Every pair costs something, however small its graphs: about as much as this many more vertices in each.
const VERTICES_A_GRAPH: usize = 4;
/// For a GPU, tasks come in squares of this many groups a side, so that a batch uses each group that it uploads often.
const SQUARE: usize = 16;

/// Blocks of rows against blocks of columns. A thread takes one task at a time, and solves it in smaller ones.
#[derive(Clone, Debug)]
pub(super) struct Task {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// For a list of pairs, which of them this is.
    pub listed: Option<usize>,
}

impl Task {
    pub fn single(row: usize, column: usize, listed: Option<usize>) -> Self {
        Self { rows: row..row + 1, columns: column..column + 1, listed }
    }

    /// Those of a task with one block of rows, block by block.
    pub fn blocks(&self) -> impl Iterator<Item = Self> {
        self.columns.clone().map(|column| Self::single(self.rows.start, column, self.listed))
    }
}

/// The pairs of two sides.
#[derive(Clone, Copy)]
pub(super) struct Grid<'a> {
    pub sides: [&'a SortedGraphs; 2],
    /// Whether one triangle is enough.
    pub is_mirrored: bool,
}

impl<'a> Grid<'a> {
    /// Those of a task's rows and of its columns among the sorted graphs.
    pub fn positions(&self, task: &Task) -> (Range<usize>, Range<usize>) {
        (self.sides[0].span(task.rows.clone()), self.sides[1].span(task.columns.clone()))
    }

    /// For one block or group against another.
    pub fn pairs(&self, task: &Task) -> Pairs<'a> {
        Pairs { rows: self.sides[0].joined(task.rows.clone()), columns: self.sides[1].joined(task.columns.clone()) }
    }

    /// The distinct pairs.
    pub fn count(&self, task: &Task) -> u64 {
        let (rows, columns) = self.positions(task);
        let repeated =
            if self.is_mirrored && rows.start == columns.start { rows.len() * (rows.len() - 1) / 2 } else { 0 };
        (rows.len() * columns.len() - repeated) as u64
    }

    /// The same pairs with one block of rows at a time.
    pub fn by_row(&self, task: &Task) -> impl Iterator<Item = Task> {
        task.rows.clone().map(|row| {
            let first = task.columns.start.max(if self.is_mirrored { row } else { 0 });
            Task { rows: row..row + 1, columns: first..task.columns.end, listed: task.listed }
        })
    }

    fn size(&self, side: usize, blocks: Range<usize>) -> usize {
        let sorted = self.sides[side];
        sorted.vertices(blocks.clone()) + VERTICES_A_GRAPH * sorted.span(blocks).len()
    }

    /// The measure of a task's work that all devices share.
    pub fn entries(&self, task: &Task) -> usize {
        self.size(0, task.rows.clone()) * self.size(1, task.columns.clone())
    }

    /// About so many `wanted` tasks. They are made of whole groups if a GPU may take them.
    pub fn cut(&self, context: Context<'_>, wanted: usize, gpus: &GpuUse) -> Vec<Task> {
        let by_groups = !matches!(gpus, GpuUse::Never);
        let [rows, columns] = self.sides.map(|side| match by_groups {
            true => side.group_starts.clone(),
            false => (0..=side.blocks.len()).collect(),
        });
        let all = Task { rows: 0..self.sides[0].blocks.len(), columns: 0..self.sides[1].blocks.len(), listed: None };
        let most_entries = context.runtime.tuning.threaded_entries.min(TASK_ENTRIES.end);
        let (target, mut tasks) = ((self.entries(&all) / wanted).max(TASK_ENTRIES.start).min(most_entries), Vec::new());
        // The last blocks are the costliest, and are best begun first.
        for (row, ends) in rows.windows(2).enumerate().rev() {
            let mut first = if self.is_mirrored { row } else { 0 };
            while first + 1 < columns.len() {
                let task = |end: usize| Task { rows: ends[0]..ends[1], columns: columns[first]..end, listed: None };
                let last = if by_groups { (first + 1).next_multiple_of(SQUARE) } else { usize::MAX };
                let ends = &columns[first + 1..=last.min(columns.len() - 1)];
                let count = ends.partition_point(|&end| self.entries(&task(end)) <= target).max(1);
                tasks.push(((Reverse(row / SQUARE), first / SQUARE), task(ends[count - 1])));
                first += count;
            }
        }
        if by_groups {
            tasks.sort_by_key(|(square, _)| *square);
        }
        tasks.into_iter().map(|(_, task)| task).collect()
    }
}

/// What all threads of a run share.
pub(super) struct Queue<'a> {
    pub context: Context<'a>,
    pub grid: Grid<'a>,
    pub tasks: Vec<Task>,
    next: AtomicUsize,
    failed: AtomicBool,
    /// The distinct pairs that are finished, and all of them.
    done: AtomicU64,
    pub total: u64,
}

impl<'a> Queue<'a> {
    pub fn new(context: Context<'a>, grid: Grid<'a>, tasks: Vec<Task>) -> Self {
        let total = tasks.iter().map(|task| grid.count(task)).sum();
        Self { context, grid, tasks, next: 0.into(), failed: false.into(), done: 0.into(), total }
    }

    pub fn take(&self) -> Option<&Task> {
        self.tasks.get(self.next.fetch_add(1, Relaxed))
    }

    #[cfg(feature = "gpu")]
    pub fn is_empty(&self) -> bool {
        self.next.load(Relaxed) >= self.tasks.len()
    }

    /// False once some thread has failed, and an error once the run is cancelled.
    pub fn goes_on(&self) -> Result<bool> {
        self.context.runtime.monitor.check().map(|()| !self.failed.load(Relaxed))
    }

    pub fn abandon(&self) {
        self.failed.store(true, Relaxed);
    }

    /// Reports that so many more pairs are finished.
    pub fn advance(&self, pairs: u64) {
        let done = self.done.fetch_add(pairs, Relaxed) + pairs;
        self.context.runtime.monitor.report(Progress { done, total: self.total });
    }
}
