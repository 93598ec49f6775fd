//! One thread's share of a run for derivatives.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::level::Level;
use super::on_reference::{self, Candidate};
use crate::config::{Route, Verify};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::exec::queue::{Grid, Queue, Task};
use crate::exec::schedule;
use crate::exec::stats::RunStats;
use crate::exec::worker::Worker;
use crate::hash;
use crate::limits::MAX_STEPS;
use crate::plan::{Derivation, GpuUse, derivative_time};
use crate::prepare::{Precision, UniqueGraph};
use crate::report::Caution;
use crate::routes::Pairs;
use crate::routes::packed::Adjoint;
#[cfg(feature = "gpu")]
use {
    crate::exec::worker::Acceptance,
    crate::gpu::Gpu,
    crate::plan::slopes_program,
    crate::routes::gpu::{Program, Results},
};

/// Tasks in a run. Their number must not depend on the threads, since each has sums of its own.
const TASKS: usize = 2048;
/// Each route puts up this many pairs for verification.
const CANDIDATES: usize = 64;

/// The derivatives of a block of pairs, and the positions of its first row and first column.
pub(super) struct Solved<'a> {
    pub pairs: Pairs<'a>,
    pub firsts: [usize; 2],
    pub slopes: &'a [f64],
}

/// Takes a solved block, and may add to the sums that the run returns.
pub(super) type Sink<'a> = &'a (dyn Fn(Solved<'_>, &mut [f64]) + Sync);

/// Hands every block to `sink`. Returns the `count` sums that it has added to, the same for any number of threads.
pub(super) fn run(
    context: Context<'_>,
    level: &Level<'_>,
    count: usize,
    sink: Sink<'_>,
    stats: &mut RunStats,
) -> Result<Vec<f64>> {
    let grid = Grid { sides: level.sides(), is_mirrored: level.is_mirrored };
    // A list pairs each graph with itself, which is too little work for a GPU.
    let gpus = GpuUse::choose(
        context,
        derivative_time(context, grid.sides, grid.is_mirrored),
        level.force_f64 || level.is_listed(),
    )?;
    let tasks = match level.is_listed() {
        true => (0..grid.sides[0].blocks.len()).rev().map(|block| Task::single(block, block, None)).collect(),
        false => grid.cut(context, TASKS, &gpus),
    };
    let queue = &Queue::new(context, grid, tasks);
    let new = || {
        let (adjoint, slopes, stats, candidates, rows) = Default::default();
        SlopesWorker { queue, level, sink, count, adjoint, slopes, stats, candidates, rows }
    };
    let (workers, of_gpus) = schedule::run(queue, gpus, new)?;
    stats.merge(of_gpus);
    let (mut last, mut rows) = (new(), Vec::new());
    for worker in workers {
        stats.merge(worker.stats);
        rows.extend(worker.rows);
        worker.candidates.into_iter().for_each(|(route, own)| last.candidates.entry(route).or_default().extend(own));
    }
    rows.sort_unstable_by_key(|row| (row.left.rows.start, row.left.columns.end));
    let mut sums = vec![0.0; count];
    for mut row in rows {
        last.solve_row(&mut row, true)?;
        sums.iter_mut().zip(row.sums).for_each(|(sum, own)| *sum += own);
    }
    stats.merge(last.stats);
    for (route, candidates) in last.candidates {
        let sample = on_reference::sample(context, candidates.into_values().take(CANDIDATES).collect(), queue.total);
        stats.cautions.extend(sample.is_empty().then_some(Caution::Unverified { route }));
        stats.verified += sample.len() as u64;
        sample.par_iter().try_for_each(|candidate| level.verify(context, candidate))?;
    }
    Ok(sums)
}

/// The sums of one row of a task, and the blocks that it has left for later because the budget was taken.
struct Row {
    sums: Vec<f64>,
    left: Task,
}

struct SlopesWorker<'a> {
    queue: &'a Queue<'a>,
    level: &'a Level<'a>,
    sink: Sink<'a>,
    count: usize,
    adjoint: Adjoint,
    /// Those of the latest block.
    slopes: Vec<f64>,
    stats: RunStats,
    /// By route and turn.
    candidates: BTreeMap<Route, BTreeMap<u64, Candidate>>,
    rows: Vec<Row>,
}

impl Worker for SlopesWorker<'_> {
    fn solve(&mut self, task: &Task) -> Result<()> {
        for left in self.queue.grid.by_row(task) {
            let mut row = Row { sums: vec![0.0; self.count], left };
            self.solve_row(&mut row, false)?;
            self.rows.push(row);
        }
        Ok(())
    }

    #[cfg(feature = "gpu")]
    fn program(&self, job: &Task, gpu: &Gpu) -> Option<Program> {
        slopes_program(self.queue.context, self.queue.grid.pairs(job), self.level.wanted, [true, gpu.has_f64()])
    }

    #[cfg(feature = "gpu")]
    fn accept(&mut self, job: &Task, results: Results<'_>) -> Result<Acceptance> {
        let (context, pairs, program) = (self.queue.context, self.queue.grid.pairs(job), results.placed.program);
        self.clear(pairs);
        results.read_slopes(context, pairs, self.level.wanted, &mut self.slopes);
        if !self.is_finite() {
            let in_f64 = slopes_program(context, pairs, self.level.wanted, [false, true]);
            return Ok(Acceptance::Again(in_f64.filter(|_| program.precision == Precision::Single)));
        }
        let left = Task { columns: job.columns.end..job.columns.end, ..job.clone() };
        let mut row = Row { sums: vec![0.0; self.count], left };
        self.deliver(job, (results.placed.route, program.precision, program.computation.steps()), &mut row.sums)?;
        self.queue.advance(self.queue.grid.count(job));
        self.rows.push(row);
        Ok(Acceptance::Delivered)
    }
}

impl SlopesWorker<'_> {
    fn clear(&mut self, pairs: Pairs<'_>) {
        let of_column: usize = pairs.rows.graphs.iter().map(|row| self.level.wanted.count(row)).sum();
        self.slopes.clear();
        self.slopes.resize(of_column * pairs.columns.len(), 0.0);
    }

    fn is_finite(&self) -> bool {
        self.slopes.iter().fold(true, |all, slope| all & slope.is_finite())
    }

    /// It stops at a block that finds the budget taken, unless the thread is `alone`.
    fn solve_row(&mut self, row: &mut Row, alone: bool) -> Result<()> {
        let (grid, mut finished) = (self.queue.grid, 0);
        for block in row.left.clone().blocks() {
            let way = match self.solve_block(grid.pairs(&block)) {
                Err(Error::OutOfMemory { .. }) if !alone => break,
                solved => solved?,
            };
            self.deliver(&block, (way.route, way.precision, way.summation.steps()), &mut row.sums)?;
            finished += grid.count(&block);
            row.left.columns.start += 1;
        }
        if finished > 0 {
            self.queue.advance(finished);
        }
        Ok(())
    }

    fn solve_block(&mut self, pairs: Pairs<'_>) -> Result<Derivation> {
        let (context, level) = (self.queue.context, self.level);
        let largest = |size: fn(&UniqueGraph) -> f64| {
            let graphs = [pairs.rows, pairs.columns]
                .into_iter()
                .enumerate()
                .flat_map(|(side, block)| block.graphs.iter().map(move |graph| (side, graph)));
            let (side, graph) = graphs.max_by(|a, b| size(a.1).total_cmp(&size(b.1))).expect("no block is empty");
            level.id(side, graph)
        };
        let (fastest_growing, longest) =
            (|| largest(|graph| graph.radius.root), || largest(|graph| graph.len() as f64));
        for force_f64 in [level.force_f64, true] {
            let mut way = Derivation::choose(context, pairs, force_f64).ok_or_else(|| Error::NotConverged {
                lambda: context.series.lambdas[0],
                steps: MAX_STEPS,
                graph: fastest_growing(),
            })?;
            self.clear(pairs);
            match way.route {
                Route::Reference => {
                    on_reference::solve(context, (pairs.get(0), way), level.wanted, &mut self.slopes, &longest)?
                }
                _ => self
                    .adjoint
                    .run(context, pairs, (way.precision, &mut way.summation), level.wanted, &mut self.slopes)
                    .map_err(|shortage| shortage.of_graph(longest()))?,
            }
            context.runtime.monitor.check()?;
            if self.is_finite() {
                return Ok(way);
            }
        }
        Err(Error::UnsuitableGraph {
            graph: fastest_growing(),
            problem: "has derivatives that overflow f64. Take a smaller λ, or rescale its weights and fields".into(),
        })
    }

    /// Counts a solved part and hands it over. It verifies all its pairs if that is asked for, or else may put one up.
    fn deliver(
        &mut self,
        part: &Task,
        (route, precision, steps): (Route, Precision, usize),
        sums: &mut [f64],
    ) -> Result<()> {
        let (Queue { context, grid, .. }, stats) = (self.queue, &mut self.stats);
        let (pairs, count, (rows, columns)) = (grid.pairs(part), grid.count(part), grid.positions(part));
        stats.routes.entry((route, precision == Precision::Double)).or_default().pairs += count;
        stats.products += count * steps as u64;
        stats.most_steps = stats.most_steps.max(steps);
        let turn = hash::chain(rows.start as u64, columns.start as u64);
        let candidate = |(row, column, slopes): (usize, usize, &[f64])| Candidate {
            graphs: [pairs.rows.graphs[row].clone(), pairs.columns.graphs[column].clone()],
            slopes: slopes.to_vec(),
            turn,
        };
        let mut all = self.level.wanted.by_pair(pairs, &self.slopes);
        match context.runtime.verify {
            _ if route == Route::Reference => {}
            Verify::All => {
                all.try_for_each(|pair| self.level.verify(*context, &candidate(pair)))?;
                stats.verified += count;
            }
            Verify::Sample => {
                let kept = self.candidates.entry(route).or_default();
                if kept.len() < CANDIDATES || kept.last_key_value().is_some_and(|(&last, _)| turn < last) {
                    kept.extend(all.nth(turn as usize % pairs.len()).map(|pair| (turn, candidate(pair))));
                }
                if kept.len() > CANDIDATES {
                    kept.pop_last();
                }
            }
            _ => {}
        }
        (self.sink)(Solved { pairs, firsts: [rows.start, columns.start], slopes: &self.slopes }, sums);
        Ok(())
    }
}
