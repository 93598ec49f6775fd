//! Has the pool's threads find the derivatives of one level of cores, block by block, and verifies some.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::on_reference::{self, Candidate};
use crate::accuracy::self_kernel;
use crate::config::{Progress, Route, Verify};
use crate::context::Context;
use crate::error::{Error, GraphId, Result};
use crate::exec::selection::{Request, Selection};
use crate::exec::stats::RunStats;
use crate::hash;
use crate::limits::MAX_STEPS;
use crate::plan::{Derivation, admit_derivatives, derivative_blocks};
use crate::prepare::{Precision, UniqueGraph};
use crate::report::Caution;
use crate::routes::packed::Adjoint;
use crate::routes::{Pairs, SortedGraphs, Wanted};

/// A block of rows is shared among at most this many tasks, each of at least so many blocks of columns.
const TASKS_A_ROW: usize = 16;
const LEAST_BLOCKS: usize = 4;
/// About this many tasks put a pair up for verification.
const CANDIDATES: usize = 64;

/// One level of the cores of a request.
pub(super) struct Level<'a> {
    request: Request<'a>,
    pub number: usize,
    /// The indices of the rows and of the columns that reach it.
    pub chosen: [Vec<usize>; 2],
    rows: SortedGraphs,
    /// Unless they are the rows.
    columns: Option<SortedGraphs>,
    /// Whether one triangle is enough.
    pub is_mirrored: bool,
    wanted: &'a Wanted,
    force_f64: bool,
}

/// The derivatives of a block of pairs, and the positions of its first row and first column.
pub(super) struct Solved<'a> {
    pub pairs: Pairs<'a>,
    pub firsts: [usize; 2],
    pub slopes: &'a [f64],
}

/// Takes a solved block, and may add to the sums that the run returns.
pub(super) type Sink<'a> = &'a (dyn Fn(Solved<'_>, &mut [f64]) + Sync);

#[derive(Default)]
struct Outcome {
    stats: RunStats,
    sums: Vec<f64>,
    candidates: Vec<Candidate>,
}

/// Has `work` go through the levels of a request, and once more in f64 if the reference disagrees.
pub(super) fn with_levels<T>(
    context: Context<'_>,
    request: Request<'_>,
    wanted: &Wanted,
    mut work: impl FnMut(&mut dyn Iterator<Item = Level<'_>>, &mut RunStats) -> Result<T>,
) -> Result<(T, RunStats)> {
    for side in request.sides() {
        self_kernel::require(context, side.set, side.graphs)?;
        for &graph in side.graphs {
            side.set.cores_of(graph).try_for_each(|core| admit_derivatives(context, core, || side.set.id(graph)))?;
        }
    }
    let mut attempt = |force_f64: bool| {
        let (mut levels, mut stats) =
            ((0..).map_while(|number| Level::new(context, request, number, (wanted, force_f64))), RunStats::default());
        work(&mut levels, &mut stats).map(|found| (found, stats))
    };
    match attempt(false) {
        Err(Error::Verification { .. }) => attempt(true).map(|(found, mut stats)| {
            stats.cautions.push(Caution::Mismatch { entries: 1 });
            (found, stats)
        }),
        outcome => outcome,
    }
}

impl<'a> Level<'a> {
    /// A listed request must pair each graph with itself.
    fn new(
        context: Context<'_>,
        request: Request<'a>,
        number: usize,
        (wanted, force_f64): (&'a Wanted, bool),
    ) -> Option<Self> {
        let chosen = Some(request.reaching(number)).filter(|chosen| chosen.iter().all(|side| !side.is_empty()))?;
        let blocks = |side: Selection<'_>, chosen: &[usize]| {
            derivative_blocks(context, side.set, &side.parts(chosen, number), request.listed)
        };
        Some(Self {
            rows: blocks(request.rows, &chosen[0]),
            columns: (!request.is_mirrored() && !request.listed).then(|| blocks(request.columns, &chosen[1])),
            is_mirrored: request.is_mirrored() && matches!(wanted, Wanted::Parameters(_)),
            request,
            number,
            chosen,
            wanted,
            force_f64,
        })
    }

    pub fn sides(&self) -> [&SortedGraphs; 2] {
        [&self.rows, self.columns.as_ref().unwrap_or(&self.rows)]
    }

    /// For each position of one side, the indices in the request that have it.
    pub fn indices(&self, side: usize) -> Vec<Vec<usize>> {
        let mut indices = vec![Vec::new(); self.sides()[side].firsts.len()];
        self.sides()[side]
            .positions
            .iter()
            .zip(&self.chosen[side])
            .for_each(|(&position, &index)| indices[position].push(index));
        indices
    }

    fn id(&self, side: usize, graph: &UniqueGraph) -> GraphId {
        self.request.sides()[side].set.id_of_part(graph.first)
    }

    fn tasks(&self) -> Vec<(usize, Range<usize>)> {
        let [rows, columns] = self.sides().map(|side| side.blocks.len());
        let most = columns.div_ceil(TASKS_A_ROW).max(LEAST_BLOCKS.min(rows * columns / CANDIDATES)).max(1);
        let of_row = |row: usize| {
            let first = if self.is_mirrored || self.request.listed { row } else { 0 };
            let all = first..if self.request.listed { row + 1 } else { columns };
            all.clone().step_by(most).map(move |first| (row, first..all.end.min(first + most)))
        };
        // The last blocks are the costliest, and are best begun first.
        (0..rows).rev().flat_map(of_row).collect()
    }

    /// Hands every block to `sink`. Returns the `count` sums that it has added to, the same for any number of threads.
    pub fn run(&self, context: Context<'_>, count: usize, sink: Sink<'_>, stats: &mut RunStats) -> Result<Vec<f64>> {
        let (tasks, [rows, columns], next, done) = (self.tasks(), self.sides(), AtomicUsize::new(0), AtomicU64::new(0));
        let size = |(row, blocks): &(usize, Range<usize>)| {
            (rows.blocks[*row].len() * columns.span(blocks.clone()).len()) as u64
        };
        let (total, spacing) = (tasks.iter().map(size).sum(), tasks.len().div_ceil(CANDIDATES));
        // It leaves in `blocks` those that found the budget taken, unless the thread is `alone`.
        let solve = |memory: &mut (Adjoint, Vec<f64>),
                     index: usize,
                     blocks: &mut Range<usize>,
                     outcome: &mut Outcome,
                     alone: bool| {
            outcome.sums.resize(count, 0.0);
            for column in blocks.clone() {
                let row = tasks[index].0;
                let pairs = Pairs { rows: &rows.blocks[row], columns: &columns.blocks[column] };
                let way = match self.solve(context, pairs, memory) {
                    Err(Error::OutOfMemory { .. }) if !alone => return Ok(()),
                    solved => solved?,
                };
                let draw = (index.is_multiple_of(spacing) && blocks.len() == 1)
                    .then(|| hash::chain(row as u64, column as u64));
                self.record(context, (pairs, &memory.1), (way, draw), outcome)?;
                sink(
                    Solved {
                        pairs,
                        firsts: [rows.span(row..row).start, columns.span(column..column).start],
                        slopes: &memory.1,
                    },
                    &mut outcome.sums,
                );
                blocks.start += 1;
            }
            context
                .runtime
                .monitor
                .report(Progress { done: done.fetch_add(size(&tasks[index]), Relaxed) + size(&tasks[index]), total });
            Ok(())
        };
        let work = |_thread: usize| {
            let (mut memory, mut outcomes) = (Default::default(), Vec::new());
            while let index = next.fetch_add(1, Relaxed)
                && index < tasks.len()
            {
                let (mut blocks, mut outcome) = (tasks[index].1.clone(), Outcome::default());
                solve(&mut memory, index, &mut blocks, &mut outcome, false)
                    .inspect_err(|_| next.store(tasks.len(), Relaxed))?;
                outcomes.push((index, blocks, outcome));
            }
            Ok(outcomes)
        };
        let threads = (0..rayon::current_num_threads().min(tasks.len())).into_par_iter().with_max_len(1);
        let mut outcomes: Vec<_> = threads.map(work).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        outcomes.sort_unstable_by_key(|(index, ..)| *index);

        let (mut sums, mut candidates) = (vec![0.0; count], Vec::new());
        for (index, mut left, mut outcome) in outcomes {
            if !left.is_empty() {
                solve(&mut Default::default(), index, &mut left, &mut outcome, true)?;
            }
            sums.iter_mut().zip(outcome.sums).for_each(|(sum, own)| *sum += own);
            candidates.extend(outcome.candidates);
            stats.merge(outcome.stats);
        }
        let (offered, sample) = (candidates.len(), on_reference::sample(context, candidates, total));
        stats
            .cautions
            .extend((offered > 0 && sample.is_empty()).then_some(Caution::Unverified { route: Route::Packed }));
        stats.verified += sample.len() as u64;
        sample.par_iter().try_for_each(|candidate| self.verify(context, candidate))?;
        Ok(sums)
    }

    /// Leaves the derivatives in the second part of `memory`.
    fn solve(&self, context: Context<'_>, pairs: Pairs<'_>, memory: &mut (Adjoint, Vec<f64>)) -> Result<Derivation> {
        let ((adjoint, slopes), lambda) = (memory, context.series.lambdas[0]);
        let largest = |size: fn(&UniqueGraph) -> f64| {
            let graphs = [pairs.rows, pairs.columns]
                .into_iter()
                .enumerate()
                .flat_map(|(side, block)| block.graphs.iter().map(move |graph| (side, graph)));
            let (side, graph) = graphs.max_by(|a, b| size(a.1).total_cmp(&size(b.1))).expect("no block is empty");
            self.id(side, graph)
        };
        let fastest_growing = || largest(|graph| graph.radius.root);
        for force_f64 in [self.force_f64, true] {
            let mut way = Derivation::choose(context, pairs, force_f64).ok_or_else(|| Error::NotConverged {
                lambda,
                steps: MAX_STEPS,
                graph: fastest_growing(),
            })?;
            slopes.clear();
            slopes.resize(
                pairs.rows.graphs.iter().map(|row| self.wanted.count(row)).sum::<usize>() * pairs.columns.len(),
                0.0,
            );
            match way.route {
                Route::Reference => on_reference::solve(context, (pairs.get(0), way), self.wanted, slopes, &|| {
                    largest(|graph| graph.len() as f64)
                })?,
                _ => adjoint
                    .run(context, pairs, (way.precision, &mut way.summation), self.wanted, slopes)
                    .map_err(|shortage| shortage.of_graph(largest(|graph| graph.len() as f64)))?,
            }
            context.runtime.monitor.check()?;
            if slopes.iter().fold(true, |all, slope| all & slope.is_finite()) {
                return Ok(way);
            }
        }
        Err(Error::UnsuitableGraph {
            graph: fastest_growing(),
            problem: "has derivatives that overflow f64. Take a smaller λ, or rescale its weights and fields".into(),
        })
    }

    /// Counts a solved block. It verifies all its pairs if that is asked for, or else puts up the one that `draw` picks.
    fn record(
        &self,
        context: Context<'_>,
        (pairs, slopes): (Pairs<'_>, &[f64]),
        (way, draw): (Derivation, Option<u64>),
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (stats, is_diagonal) = (&mut outcome.stats, self.is_mirrored && std::ptr::eq(pairs.rows, pairs.columns));
        let count = (if is_diagonal { (pairs.len() + pairs.rows.len()) / 2 } else { pairs.len() }) as u64;
        stats.routes.entry((way.route, way.precision == Precision::Double)).or_default().pairs += count;
        stats.products += count * way.summation.steps() as u64;
        stats.most_steps = stats.most_steps.max(way.summation.steps());
        let candidate = |(row, column, slopes): (usize, usize, &[f64])| Candidate {
            graphs: [pairs.rows.graphs[row].clone(), pairs.columns.graphs[column].clone()],
            slopes: slopes.to_vec(),
            turn: draw.unwrap_or(0),
        };
        let mut all = self.wanted.by_pair(pairs, slopes);
        match (context.runtime.verify, draw) {
            _ if way.route == Route::Reference => {}
            (Verify::All, _) => {
                all.try_for_each(|pair| self.verify(context, &candidate(pair)))?;
                stats.verified += count;
            }
            (Verify::Sample, Some(turn)) => {
                outcome.candidates.extend(all.nth(turn as usize % pairs.len()).map(candidate))
            }
            _ => {}
        }
        Ok(())
    }

    fn verify(&self, context: Context<'_>, candidate: &Candidate) -> Result<()> {
        let id = |side: usize| self.id(side, &candidate.graphs[side]);
        match on_reference::agrees(context, candidate, self.wanted, &|| id(0))? {
            true => Ok(()),
            false => Err(Error::Verification {
                graph: id(0),
                problem: format!("its derivatives with {} differ from the reference's", id(1)),
            }),
        }
    }
}
