//! Recomputes entries of the finished result on the reference, from the graphs as they were given.

use std::collections::BTreeMap;

use ndarray::Array3;

use super::run::Job;
use super::tally::MOST_CANDIDATES;
use super::worker::{Purpose, Worker, map_with_workers};
use super::{Context, Tally, own};
use crate::backend::{Group, Own, Tile};
use crate::prepare::Walker;
use crate::{Caution, Error, Result, Route, Verify};

/// The share of a run's estimated time that the sample may take beyond one entry for each route.
const SAMPLE_SHARE: f64 = 0.015;
/// A sample leaves out pairs with more entries than this, for which the reference needs half a gigabyte.
const LARGEST_SAMPLED: usize = 1 << 23;
/// Under `--verify all`, this many entries are listed at a time.
const CHUNK: usize = 1 << 16;

/// A graph as the reference sees it.
struct Plain {
    walker: Walker,
    group: Group,
    /// Its own values by the reference, where the result is normalised.
    own: Vec<Own>,
}

/// Returns the entries that are wrong, as (row, column).
pub(super) fn verify(
    context: Context<'_>,
    job: Job<'_>,
    values: &Array3<f64>,
    tally: &mut Tally,
) -> Result<Vec<(usize, usize)>> {
    let (height, width) = job.shape();
    let entries: Box<dyn Iterator<Item = (usize, usize)>> = match context.runtime.verify {
        _ if context.runtime.device == crate::Device::Reference
            && context.pairwise_route() == Some(Route::Reference) =>
        {
            return Ok(Vec::new());
        }
        Verify::Off => return Ok(Vec::new()),
        Verify::Sample => Box::new(sample(context, job, tally).into_iter()),
        Verify::All if job.listed => Box::new((0..height).map(|index| (index, index))),
        Verify::All => Box::new(
            (0..height)
                .flat_map(|row| (if job.is_mirrored() { row } else { 0 }..width).map(move |column| (row, column))),
        ),
    };
    let (mut entries, mut wrong) = (entries.peekable(), Vec::new());
    let mut plain = [BTreeMap::new(), BTreeMap::new()];
    while entries.peek().is_some() {
        let chunk: Vec<_> = entries.by_ref().take(CHUNK).collect();
        let mut missing: Vec<_> = chunk.iter().flat_map(|&(row, column)| [(0, row), (1, column)]).collect();
        missing.retain(|(side, index)| !plain[*side].contains_key(index));
        missing.sort_unstable();
        missing.dedup();
        let own_size = |&(side, index): &(usize, usize)| {
            if context.model.options.normalize { vertices(job, side, index).pow(2) } else { 0 }
        };
        let prepared = map_with_workers(context, &missing, own_size, |worker, &(side, index)| {
            plain_graph(context, worker, job, side, index)
        });
        for ((side, index), graph) in missing.into_iter().zip(prepared) {
            plain[side].insert(index, graph?);
        }
        let size = |&(row, column): &(usize, usize)| vertices(job, 0, row) * vertices(job, 1, column);
        let verdicts = map_with_workers(context, &chunk, size, |worker, &(row, column)| {
            let found = |lambda: usize| {
                let entry = values[(lambda, row, if job.listed { 0 } else { column })];
                if job.is_mirrored() && entry != values[(lambda, column, row)] { f64::NAN } else { entry }
            };
            agrees(context, worker, [&plain[0][&row], &plain[1][&column]], found, &|| {
                job.sets[0].id(job.rows.parts[row])
            })
        });
        tally.verified += chunk.len() as u64;
        for (entry, agrees) in chunk.into_iter().zip(verdicts) {
            wrong.extend((!agrees?).then_some(entry));
        }
    }
    Ok(wrong)
}

fn vertices(job: Job<'_>, side: usize, index: usize) -> usize {
    job.sets[side].part([job.rows, job.columns][side].parts[index]).vertex_count()
}

/// From each route, the cheapest of its first candidates, and more while the time allows.
fn sample(context: Context<'_>, job: Job<'_>, tally: &mut Tally) -> Vec<(usize, usize)> {
    let sizes = |row: usize, column: usize| {
        let (a, b) = (vertices(job, 0, row), vertices(job, 1, column));
        if context.model.options.normalize { (a * b + a * a + b * b, a.max(b).pow(2)) } else { (a * b, a * b) }
    };
    let arcs = |side: usize, index: usize| {
        job.sets[side].part([job.rows, job.columns][side].parts[index]).targets.len() as f64
    };
    let cost = |row: usize, column: usize| {
        let degrees = arcs(0, row) / vertices(job, 0, row).max(1) as f64
            + arcs(1, column) / vertices(job, 1, column).max(1) as f64;
        1e4 + sizes(row, column).0 as f64 * (30.0 + 4.0 * degrees)
    };
    let (pairs, mut sample) = (tally.pairs().max(1) as f64, Vec::new());
    for (&(route, _), drawn) in &mut tally.routes {
        drawn.candidates.sort_unstable();
        let candidates =
            drawn.candidates.iter().take(MOST_CANDIDATES).map(|candidate| (candidate.row, candidate.column));
        let candidates: Vec<_> = candidates.filter(|&(row, column)| sizes(row, column).1 <= LARGEST_SAMPLED).collect();
        // A pair with no entries would verify nothing.
        let rank = |&&(row, column): &&(usize, usize)| (sizes(row, column).0 == 0, cost(row, column) as u64);
        let Some(&first) = candidates.iter().take(8).min_by_key(rank) else {
            tally.cautions.push(Caution::Unverified { route });
            continue;
        };
        let mut time = SAMPLE_SHARE * tally.cost * drawn.pairs as f64 / pairs - cost(first.0, first.1);
        sample.push(first);
        for (row, column) in candidates.into_iter().filter(|&entry| entry != first) {
            if cost(row, column) <= time {
                time -= cost(row, column);
                sample.push((row, column));
            }
        }
    }
    sample
}

fn plain_graph(context: Context<'_>, worker: &mut Worker, job: Job<'_>, side: usize, index: usize) -> Result<Plain> {
    let (set, part) = (job.sets[side], [job.rows, job.columns][side].parts[index]);
    let unsuitable = |problem: String| Error::UnsuitableGraph { graph: set.id(part), problem: problem.into() };
    let walker = context.model.walker(set.part(part)).map_err(unsuitable)?;
    super::set::expect_pair_size(&walker)
        .or_else(|problem| if context.runtime.verify == Verify::All { Err(unsuitable(problem)) } else { Ok(()) })?;
    let own = match context.model.options.normalize {
        true => own::compute(context, worker, set.member(part), Some(&walker), &|| set.id(part))?,
        false => Vec::new(),
    };
    Ok(Plain { walker, group: Group::of([set.member(part).clone()]), own })
}

fn agrees(
    context: Context<'_>,
    worker: &mut Worker,
    [a, b]: [&Plain; 2],
    found: impl Fn(usize) -> f64,
    id: &dyn Fn() -> crate::GraphId,
) -> Result<bool> {
    context.runtime.monitor.check()?;
    let tile = Tile { rows: &a.group, columns: &b.group };
    let solved =
        worker.solve(context, (tile, Some([&a.walker, &b.walker])), context.reference_method(tile), Purpose::Entry);
    solved.map_err(|failure| failure.into_error(context, |_| id()))?;
    let (finisher, tolerance) = (&worker.finisher, context.sum.tolerance);
    // The reference has an error of its own, which must not be held against the result.
    let room = tolerance + finisher.judge.largest_bound();
    Ok((0..context.sum.lambdas.len()).all(|lambda| {
        let (value, ceiling) = (finisher.value(lambda, 0), finisher.judge.ceilings_of(lambda)[0]);
        if context.model.options.normalize {
            return (found(lambda) - value * a.own[lambda].normaliser * b.own[lambda].normaliser).abs() <= 2.0 * room;
        }
        let scale = if finisher.judge.standard.signed { ceiling } else { ceiling.min(value) };
        let (row, column) = tile.pair(0);
        let ends =
            [row, column].map(|member| member.graph.walker.gain * member.graph.probe_norm * member.graph.stop_norm);
        let cancelled = if finisher.judge.standard.signed { ends[0] * ends[1] } else { 0.0 };
        (found(lambda) - value).abs() <= room * scale + 1e-14 * (value.abs() + cancelled) + 1e-140
    }))
}
