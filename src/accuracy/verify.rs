//! Recomputes entries of the finished result on the reference, from the graphs and options as they were given.

use std::collections::BTreeMap;
use std::sync::Arc;

use ndarray::ArrayView3;

use super::self_kernel;
use crate::config::{Route, Verify};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::plan::{Method, expect_pair_size};
use crate::prepare::{GraphSet, SelfKernel, UniqueGraph};
use crate::routes::{GraphBlock, Pairs, reference};
use crate::series::Scaled;
use crate::solve::{PairSolver, Purpose, map_with_solvers};

/// The share of a run's estimated time that the sample may take beyond one entry for each route.
const SAMPLE_SHARE: f64 = 0.015;
/// A sample leaves out pairs for which the reference needs more bytes than this: they take it many seconds.
const LARGEST_SAMPLED: f64 = (512 << 20) as f64;
/// Candidates kept for each route, and the first few, of which the cheapest is always verified.
const MOST_CANDIDATES: usize = 256;
const FIRST_CANDIDATES: usize = 8;
/// Under `Verify::All`, this many entries are listed at a time.
const CHUNK: usize = 1 << 16;
/// What rounding may cost beside the promise, relative to the terms that make an entry up: fifty ulps.
const ROUNDING: f64 = 1e-14;
/// Entries below this may be given as 0.
const SMALLEST_ENTRY: f64 = 1e-280;

/// An entry of the result, with the hash that gives it its turn in the sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Candidate {
    pub turn: u64,
    pub row: usize,
    pub column: usize,
}

/// The pairs that one route solved, and the candidates that were drawn from them.
#[derive(Debug, Default)]
pub(crate) struct Sample {
    pub pairs: u64,
    pub candidates: Vec<Candidate>,
    /// Later turns than this cannot make the sample any more.
    cutoff: Option<u64>,
}

impl Sample {
    pub const SIZE: u64 = MOST_CANDIDATES as u64;

    #[inline]
    pub fn wants(&self, turn: u64) -> bool {
        self.cutoff.is_none_or(|cutoff| turn < cutoff)
    }

    pub fn offer(&mut self, candidate: Candidate) {
        self.candidates.push(candidate);
        if self.candidates.len() >= 2 * MOST_CANDIDATES {
            self.candidates.sort_unstable();
            self.cutoff = Some(self.candidates[MOST_CANDIDATES].turn);
            self.candidates.truncate(MOST_CANDIDATES);
        }
    }
}

/// A finished result, and the graphs behind its rows (side 0) and columns.
#[derive(Clone, Copy)]
pub(crate) struct Entries<'a> {
    pub sides: [(&'a GraphSet, &'a [usize]); 2],
    /// Row i stands against column i only, in a single column of values.
    pub listed: bool,
    pub mirrored: bool,
    pub values: ArrayView3<'a, f64>,
}

impl Entries<'_> {
    fn graph(&self, side: usize, index: usize) -> &Graph {
        self.sides[side].0.graph(self.sides[side].1[index])
    }

    /// NaN if it differs from its mirror image.
    fn found(&self, lambda: usize, row: usize, column: usize) -> f64 {
        let entry = self.values[(lambda, row, if self.listed { 0 } else { column })];
        if self.mirrored && entry != self.values[(lambda, column, row)] { f64::NAN } else { entry }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Verified {
    pub count: u64,
    /// As (row, column).
    pub wrong: Vec<(usize, usize)>,
    /// The routes whose pairs were all too large for the sample.
    pub unverified: Vec<Route>,
}

/// A graph as the reference sees it.
struct Defined {
    /// A block for each core.
    cores: Vec<GraphBlock>,
    /// By λ, the reciprocal root of its value with itself, where entries are normalised.
    normalisers: Vec<Scaled>,
}

/// Verifies what the runtime asks for. `time` is the run's estimate, in nanoseconds of one core.
pub(crate) fn verify<'a>(
    context: Context<'_>,
    entries: Entries<'_>,
    samples: impl Iterator<Item = (Route, &'a Sample)> + Clone,
    time: f64,
) -> Result<Verified> {
    let (mut verified, [height, width]) = (Verified::default(), entries.sides.map(|(_, graphs)| graphs.len()));
    let chosen: Box<dyn Iterator<Item = (usize, usize)>> = match context.runtime.verify {
        _ if samples.clone().all(|(route, _)| route == Route::Reference) => return Ok(verified),
        Verify::Off => return Ok(verified),
        Verify::Sample => Box::new(sample(context, entries, samples, time, &mut verified.unverified).into_iter()),
        Verify::All if entries.listed => Box::new((0..height).map(|index| (index, index))),
        Verify::All => Box::new(
            (0..height)
                .flat_map(|row| (if entries.mirrored { row } else { 0 }..width).map(move |column| (row, column))),
        ),
    };
    let (mut chosen, mut defined) = (chosen.peekable(), BTreeMap::new());
    let vertices = |side: usize, index: usize| entries.graph(side, index).vertex_count();
    while chosen.peek().is_some() {
        let chunk: Vec<_> = chosen.by_ref().take(CHUNK).collect();
        let mut missing: Vec<_> = chunk.iter().flat_map(|&(row, column)| [(0, row), (1, column)]).collect();
        missing.retain(|graph| !defined.contains_key(graph));
        missing.sort_unstable();
        missing.dedup();
        let size =
            |&(side, index): &(usize, usize)| if context.spec.normalize { vertices(side, index).pow(2) } else { 0 };
        let found = map_with_solvers(context, &missing, size, |solver, &(side, index)| {
            define(context, solver, entries.sides[side].0, entries.sides[side].1[index])
        });
        for (graph, found) in missing.into_iter().zip(found) {
            defined.insert(graph, found?);
        }
        let size = |&(row, column): &(usize, usize)| vertices(0, row) * vertices(1, column);
        let verdicts = map_with_solvers(context, &chunk, size, |solver, &(row, column)| {
            agrees(context, solver, entries, [(&defined[&(0, row)], row), (&defined[&(1, column)], column)])
        });
        verified.count += chunk.len() as u64;
        for (entry, agrees) in chunk.into_iter().zip(verdicts) {
            verified.wrong.extend((!agrees?).then_some(entry));
        }
    }
    Ok(verified)
}

/// From each route, the cheapest of its first candidates, and more while the time allows.
fn sample<'a>(
    context: Context<'_>,
    entries: Entries<'_>,
    samples: impl Iterator<Item = (Route, &'a Sample)> + Clone,
    time: f64,
    unverified: &mut Vec<Route>,
) -> Vec<(usize, usize)> {
    // Its nanoseconds, unless it is too large.
    let cost = |row: usize, column: usize| {
        let (a, b) = (entries.graph(0, row), entries.graph(1, column));
        let solves = [(a, b), (a, a), (b, b)].into_iter().take(if context.spec.normalize { 3 } else { 1 });
        let cores = entries.sides[0].0.parts_of(entries.sides[0].1[row]).len() as f64;
        solves.map(|(a, b)| reference::estimate(a, b)).try_fold(0.0, |sum, cost| {
            (cost.scratch <= LARGEST_SAMPLED && context.runtime.budget.has_room_for(cost.scratch))
                .then(|| sum + cores * cost.time())
        })
    };
    let (pairs, mut chosen) = (samples.clone().map(|(_, sample)| sample.pairs).sum::<u64>().max(1), Vec::new());
    for (route, sample) in samples {
        let mut candidates = sample.candidates.clone();
        candidates.sort_unstable();
        let candidates = candidates.iter().take(MOST_CANDIDATES).map(|candidate| (candidate.row, candidate.column));
        let candidates: Vec<_> =
            candidates.filter_map(|(row, column)| Some(((row, column), cost(row, column)?))).collect();
        // A pair with no entries would verify nothing.
        let is_empty = |(row, column): (usize, usize)| {
            entries.graph(0, row).vertex_count() * entries.graph(1, column).vertex_count() == 0
        };
        let Some(&(first, first_cost)) =
            candidates.iter().take(FIRST_CANDIDATES).min_by_key(|&&(entry, cost)| (is_empty(entry), cost as u64))
        else {
            unverified.push(route);
            continue;
        };
        let mut left = SAMPLE_SHARE * time * sample.pairs as f64 / pairs as f64 - first_cost;
        chosen.push(first);
        for (entry, cost) in candidates.into_iter().filter(|&(entry, _)| entry != first) {
            if cost <= left {
                left -= cost;
                chosen.push(entry);
            }
        }
    }
    chosen
}

fn define(context: Context<'_>, solver: &mut PairSolver, set: &GraphSet, graph: usize) -> Result<Defined> {
    if context.runtime.verify == Verify::All {
        expect_pair_size(set.graph(graph).vertex_count())
            .map_err(|problem| Error::UnsuitableGraph { graph: set.id(graph), problem })?;
    }
    let sources = reference::cores(context.spec, set.graph(graph));
    if sources.len() != set.parts_of(graph).len() {
        return Err(Error::Verification {
            graph: set.id(graph),
            problem: "its cores differ from the reference's".into(),
        });
    }
    // The bound on the radius, and the self-kernels that say how close is close enough, are the engine's.
    let block = |(source, unique): (Graph, &Arc<UniqueGraph>)| {
        let self_kernels = Ok(unique.self_kernels().to_vec()).into();
        GraphBlock::of([Arc::new(UniqueGraph { source, self_kernels, ..unique.with_radius(unique.radius) })])
    };
    let cores: Vec<GraphBlock> = sources.into_iter().zip(set.cores_of(graph)).map(block).collect();
    let mut by_core = Vec::new();
    for core in cores.iter().filter(|_| context.spec.normalize) {
        let method = Method::reference(context, Pairs::within(core));
        by_core.push((core, self_kernel::by_method(context, solver, core, method, &|| set.id(graph))?));
    }
    let normaliser = |lambda: usize| {
        let counted =
            by_core.iter().filter(|(core, _)| !core.graphs[0].self_kernels()[lambda].vanishes || !core.signed);
        let (total, shift) = SelfKernel::sum(counted.map(|(_, found)| found[lambda]));
        Scaled::new(if total > 0.0 { 1.0 / total.sqrt() } else { 0.0 }, -shift)
    };
    Ok(Defined { normalisers: (0..context.series.lambdas.len()).map(normaliser).collect(), cores })
}

fn agrees(
    context: Context<'_>,
    solver: &mut PairSolver,
    entries: Entries<'_>,
    graphs: [(&Defined, usize); 2],
) -> Result<bool> {
    let ([(a, row), (b, column)], tolerance) = (graphs, context.series.tolerance);
    // By λ, the reference's value and the error that is allowed.
    let mut expected = vec![(0.0, SMALLEST_ENTRY); context.series.lambdas.len()];
    let mut loosest = tolerance;
    for (rows, columns) in a.cores.iter().zip(&b.cores) {
        let pair = Pairs { rows, columns };
        let id = |side: usize, _: &UniqueGraph| entries.sides[side].0.id(entries.sides[side].1[graphs[side].1]);
        let solved = solver.solve(context, pair, Method::reference(context, pair), Purpose::Verification);
        solved.map_err(|failure| failure.into_error(context, pair, id))?;
        let (criteria, (first, second)) = (&solver.criteria, pair.get(0));
        // The reference has an error of its own, which must not be held against the result.
        let room = tolerance + criteria.check.largest_bound();
        loosest = loosest.max(room);
        for (lambda, (sum, allowed)) in expected.iter_mut().enumerate() {
            let (value, ceiling) = (criteria.value(lambda, 0), criteria.check.ceilings_of(lambda)[0]);
            // What is left of terms that cancel exactly is rounding, on the reference too.
            if [first, second].iter().any(|graph| graph.operator().signed && graph.self_kernels()[lambda].vanishes) {
                continue;
            }
            if context.spec.normalize {
                let shift = criteria.check.shift(lambda, 0);
                *sum += (Scaled::new(value, shift) * a.normalisers[lambda] * b.normalisers[lambda]).shifted(0.0);
                continue;
            }
            let (size, terms) = match criteria.check.tolerances.signed {
                true => (ceiling, first.prepared.ends_norm() * second.prepared.ends_norm() * context.series.weight(0)),
                false => (ceiling.min(value), 0.0),
            };
            *sum += value;
            *allowed += room * size + ROUNDING * (value.abs() + terms);
        }
    }
    Ok(expected.into_iter().enumerate().all(|(lambda, (value, allowed))| {
        (entries.found(lambda, row, column) - value).abs()
            <= if context.spec.normalize { 2.0 * loosest } else { allowed }
    }))
}
