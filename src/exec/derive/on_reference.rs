//! A pair's derivatives on the reference: as a route of its own, and to verify the others'.

use std::sync::Arc;

use ndarray::ArrayView1;

use crate::context::Context;
use crate::error::{Error, GraphId, Result};
use crate::graph::Graph;
use crate::hash::chain;
use crate::limits::MAX_STEPS;
use crate::plan::{DERIVATIVE_ROOM, Derivation};
use crate::prepare::{Cells, UniqueGraph};
use crate::routes::reference::DefinedWalks;
use crate::routes::{GraphBlock, Pairs, Wanted};

/// The reference takes a few hundred times as long for a pair. One in so many keeps it to a small part of a run.
const PAIRS_A_SAMPLE: u64 = 1 << 14;
/// The sample always has the cheapest of this many candidates.
const FIRST_CANDIDATES: usize = 8;
/// It leaves out pairs with more entries times steps than this, which take the reference over a second.
const LARGEST_SAMPLED: usize = 30_000_000;

/// A pair and the derivatives that were found for it, with the hash that gives it its turn in the sample.
pub(super) struct Candidate {
    pub graphs: [Arc<UniqueGraph>; 2],
    pub slopes: Vec<f64>,
    pub turn: u64,
}

impl Candidate {
    fn way(&self, context: Context<'_>) -> Option<Derivation> {
        let [rows, columns] = &self.graphs.clone().map(|graph| GraphBlock::of([graph]));
        Derivation::reference(context, Pairs { rows, columns })
    }
}

/// With the parameters moving at these `rates`, if any are given.
pub(super) fn walks(
    context: Context<'_>,
    graphs: (&Graph, &Graph),
    way: Derivation,
    rates: &[f64],
    id: &dyn Fn() -> GraphId,
) -> Result<DefinedWalks> {
    let (runtime, entries) = (context.runtime, graphs.0.vertex_count() as f64 * graphs.1.vertex_count() as f64);
    let _held = runtime.budget.hold(entries * DefinedWalks::ENTRY_BYTES).map_err(|shortage| shortage.of_graph(id()))?;
    let walks =
        DefinedWalks::sum((context.spec, context.series), graphs, way.summation.steps(), rates, &runtime.monitor);
    runtime.monitor.check()?;
    walks.ok_or_else(|| Error::Verification { graph: id(), problem: "the reference misses its data".into() })
}

pub(super) fn solve(
    context: Context<'_>,
    ((a, b), way): ((&UniqueGraph, &UniqueGraph), Derivation),
    wanted: &Wanted,
    slopes: &mut [f64],
    id: &dyn Fn() -> GraphId,
) -> Result<()> {
    let sum = |rates: &[f64]| walks(context, (&a.source, &b.source), way, rates, id);
    if let Wanted::Parameters(places) = wanted {
        for (parameter, slope) in slopes.iter_mut().enumerate() {
            *slope = sum(&Vec::from_iter((0..places.count()).map(|other| f64::from(other == parameter))))?.slope;
        }
        return Ok(());
    }
    let (DefinedWalks { by_start, starts, .. }, cells) =
        (sum(&[])?, Cells::of(context.for_preparing(), &a.source, id)?);
    // An operator's start weights are those given, divided by the largest.
    let size = starts[0].iter().map(|start| start.abs()).reduce(f64::max).filter(|&size| size > 0.0).unwrap_or(1.0);
    for (walks, &cell) in by_start.outer_iter().zip(&cells.of_vertex) {
        slopes[cell as usize] = size * walks.dot(&ArrayView1::from(&starts[1]));
    }
    Ok(())
}

/// Those to verify, in a run of so many pairs. The candidates come by turn.
pub(super) fn sample(context: Context<'_>, mut candidates: Vec<Candidate>, pairs: u64) -> Vec<Candidate> {
    let entries =
        |candidate: &Candidate| candidate.graphs.iter().map(|graph| graph.source.vertex_count()).product::<usize>();
    candidates.retain(|candidate| {
        candidate.way(context).is_some_and(|way| entries(candidate) * way.summation.steps() <= LARGEST_SAMPLED)
            && context.runtime.budget.has_room_for(
                rayon::current_num_threads() as f64 * entries(candidate) as f64 * DefinedWalks::ENTRY_BYTES,
            )
    });
    let first = candidates.len().min(FIRST_CANDIDATES);
    // A pair with no entries would verify nothing.
    candidates[..first].sort_by_key(|candidate| entries(candidate).wrapping_sub(1));
    candidates.truncate(1 + (pairs / PAIRS_A_SAMPLE) as usize);
    candidates
}

pub(super) fn agrees(
    context: Context<'_>,
    candidate: &Candidate,
    wanted: &Wanted,
    id: &dyn Fn() -> GraphId,
) -> Result<bool> {
    let (Candidate { graphs: [a, b], slopes, turn }, lambda) = (candidate, context.series.lambdas[0]);
    let way = candidate.way(context).ok_or_else(|| Error::NotConverged { lambda, steps: MAX_STEPS, graph: id() })?;
    let (size, room) =
        (a.self_kernels()[0].total_root * b.self_kernels()[0].total_root, DERIVATIVE_ROOM * context.series.tolerance);
    // What is left of terms that cancel exactly is rounding, on the reference too.
    if size == 0.0 {
        return Ok(true);
    }
    if let Wanted::Starts = wanted {
        let mut expected = vec![0.0; slopes.len()];
        solve(context, ((a, b), way), wanted, &mut expected, id)?;
        let is_close = |cell: usize| {
            (slopes[cell] - expected[cell]).abs() * a.operator().start[cell].abs().min(1.0) <= room * size
        };
        return Ok((0..slopes.len()).all(is_close));
    }
    // One direction tries all parameters at once, each weighted by the error that it may have.
    let rate = |(parameter, slope): (u64, &f64)| if chain(*turn, parameter) & 1 == 0 { 1.0 } else { -1.0 } / (slope.abs() + size);
    let rates: Vec<f64> = (0..).zip(slopes).map(rate).collect();
    let found: f64 = rates.iter().zip(slopes).map(|(rate, slope)| rate * slope).sum();
    Ok((found - walks(context, (&a.source, &b.source), way, &rates, id)?.slope).abs() <= room * slopes.len() as f64)
}
