//! A set's spectral radii: the automatic λ, the divergence refusal, and the bounds that error estimates rest on.

use std::sync::Arc;

use super::enclose::{Enclosure, Until, enclose, entries};
use crate::config::Series;
use crate::context::Context;
use crate::error::{Error, Result, round_down};
use crate::plan::lanczos_applies;
use crate::prepare::{Form, GraphSet, UniqueGraph};
use crate::report::Radius;
use crate::solve::map_with_solvers;

/// The relative precision of a root that is shown to the user, and of one that an automatic λ of two digits comes from.
pub(crate) const SHOWN_PRECISION: f64 = 1e-10;
const AUTOMATIC_PRECISION: f64 = 0.005;
/// An automatic λρ, for the geometric and the exponential series.
const AUTOMATIC_GEOMETRIC: f64 = 0.5;
const AUTOMATIC_EXPONENTIAL: f64 = 2.0;
/// A bound on λρ within this factor of the automatic one costs no further step, and is left as it is.
const NEAR_AUTOMATIC: f64 = 1.11;
/// Past these λρ the exponential takes too many terms, by Lanczos and by the plain series.
const MAX_LANCZOS_EXPONENT: f64 = 1e7;
const MAX_PLAIN_EXPONENT: f64 = 2000.0;
/// The most graphs that are searched at once while the largest radius so far is not raised.
const WIDEST_WAVE: usize = 64;

/// The largest radius of the set, to the relative `precision`, or `None` if it is 0.
///
/// Graphs are taken by falling bound, and each is left as soon as it cannot win. The waves are the
/// same for any number of threads, so the answer is too.
pub(crate) fn largest(context: Context<'_>, set: &mut GraphSet, precision: f64) -> Result<Option<Radius>> {
    let mut order: Vec<usize> = (0..set.unique.len()).collect();
    order.sort_by(|&a, &b| set.unique[b].radius.root.total_cmp(&set.unique[a].radius.root));
    let (mut best, mut winner, mut rest, mut width) = (0.0, 0, &order[..], 1);
    while rest.first().is_some_and(|&next| set.unique[next].radius.root > best * (1.0 + precision)) {
        let wave = rest.split_off(..width.min(rest.len())).unwrap_or_default();
        for (&index, found) in
            wave.iter().zip(enclose_each(context, set, wave, 0.0, &Until::Known { precision, rival: best }))
        {
            let found = match found {
                // Its self-kernel will need as much, and be refused.
                Err(Error::OutOfMemory { .. }) if context.runtime.skip_refused => continue,
                found => found?,
            };
            if found.root > best {
                (best, winner) = (found.root, index);
            }
            // A general bound is of use only with a floor, which takes λ.
            if set.unique[index].operator().form != Form::General {
                set.unique[index] = Arc::new(set.unique[index].with_radius(found.bound));
            }
        }
        width = (2 * width).min(WIDEST_WAVE);
    }
    context.runtime.monitor.check()?;
    Ok((best > 0.0).then(|| Radius {
        radius: context.spec.pair_radius(best, best),
        graph: set.id_of_part(set.unique[winner].first),
    }))
}

fn enclose_each(
    context: Context<'_>,
    set: &GraphSet,
    unique: &[usize],
    floor: f64,
    until: &Until<'_>,
) -> Vec<Result<Enclosure>> {
    map_with_solvers(
        context,
        unique,
        |&index| entries(context, &set.unique[index]),
        |solver, &index| {
            let graph = &set.unique[index];
            enclose(context, solver, graph, floor, until)
                .map_err(|shortage| shortage.of_graph(set.id_of_part(graph.first)))
        },
    )
}

/// A short decimal near 0.5/r or 2/r, and r. Where r is 0, the weights' scale stands in for it.
pub(crate) fn automatic_lambda(context: Context<'_>, set: &mut GraphSet) -> Result<(f64, Option<Radius>)> {
    let largest = largest(context, set, AUTOMATIC_PRECISION)?;
    let scale = set.unique.iter().map(|graph| graph.prepared.norm_bound).fold(0.0, f64::max);
    let stand_in = if scale > 0.0 { context.spec.pair_radius(scale, scale) } else { 1.0 };
    let share = if context.series.kind == Series::Exponential { AUTOMATIC_EXPONENTIAL } else { AUTOMATIC_GEOMETRIC };
    // The margin keeps a round 1/r from falling on either side of a digit by chance.
    let lambda =
        (1.0 + 3.0 * AUTOMATIC_PRECISION) * share / largest.as_ref().map_or(stand_in, |largest| largest.radius);
    Ok((round_down(lambda, 2), largest))
}

/// Whether λρ is known well enough if it lies from `least` to `most`.
fn is_tight(context: Context<'_>, general: bool, least: f64, most: f64) -> bool {
    let (series, gap) = (context.series, most - least);
    match series.kind {
        _ if most <= NEAR_AUTOMATIC * AUTOMATIC_GEOMETRIC => true,
        // The steps grow as the distance from 1 shrinks. A general bound is costly to narrow, and its lower end
        // is an estimate that needs a margin before it refuses anything.
        _ if series.can_diverge() && general => least >= 1.1 || gap <= 0.3 * (1.0 - most),
        _ if series.can_diverge() => least >= 1.0 || gap <= 0.05 * (1.0 - most),
        Series::Exponential if most <= NEAR_AUTOMATIC * AUTOMATIC_EXPONENTIAL || least > MAX_LANCZOS_EXPONENT => true,
        // The gap is in the exponent of Lanczos's error bound, and of the shift of a value that needs one.
        Series::Exponential if !general => gap <= (0.05 * most).min(if most < 300.0 { 1.0 } else { 0.2 }),
        _ => gap <= 0.05 * most,
    }
}

/// The λρ from which on a graph is refused.
fn limit(context: Context<'_>, graph: &UniqueGraph) -> f64 {
    let by_lanczos = graph.operator().form == Form::Symmetric && lanczos_applies(context, Form::Symmetric);
    match context.series.kind {
        _ if context.series.can_diverge() => 1.0,
        _ if context.series.max_length.is_some() => f64::INFINITY,
        _ if by_lanczos => MAX_LANCZOS_EXPONENT,
        _ => MAX_PLAIN_EXPONENT,
    }
}

/// Makes every bound as tight as the largest λ needs, and refuses the graphs for which it is too large.
pub(crate) fn tighten(context: Context<'_>, set: &mut GraphSet) -> Result<()> {
    let (Context { spec, series, .. }, lambda) = (context, context.series.largest_lambda());
    let lambda_rho = |root: f64| lambda * spec.pair_radius(root, root);
    // A bound below the automatic λρ would only make the transient larger.
    let floor =
        if spec.is_cartesian() { AUTOMATIC_GEOMETRIC / 2.0 / lambda } else { (AUTOMATIC_GEOMETRIC / lambda).sqrt() };
    let mut refusals = vec![None; set.unique.len()];
    for general in [false, true] {
        let accepts = |lower: f64, upper: f64| is_tight(context, general, lambda_rho(lower), lambda_rho(upper));
        let is_loose = |graph: &UniqueGraph| {
            (graph.operator().form == Form::General) == general && !accepts(graph.radius.lower_root, graph.radius.root)
        };
        let loose: Vec<usize> = (0..set.unique.len()).filter(|&index| is_loose(&set.unique[index])).collect();
        for (&index, found) in loose.iter().zip(enclose_each(context, set, &loose, floor, &Until::Accepted(&accepts))) {
            match found {
                Ok(found) => set.unique[index] = Arc::new(set.unique[index].with_radius(found.bound)),
                Err(refusal) => refusals[index] = Some(refusal),
            }
        }
    }
    context.runtime.monitor.check()?;

    for (refusal, graph) in refusals.iter_mut().zip(&set.unique) {
        if refusal.is_none() && lambda_rho(graph.radius.root) >= limit(context, graph) {
            let (bound, graph) = (lambda / lambda_rho(graph.radius.root), set.id_of_part(graph.first));
            *refusal = Some(match series.can_diverge() {
                true => Error::Diverges { lambda, bound, graph },
                false => Error::Inaccurate { lambda, tolerance: series.tolerance, attainable: f64::INFINITY, graph },
            });
        }
    }
    set.refuse(&refusals);
    Ok(())
}

/// Replaces the rough bound in each divergence refusal by the graph's exact one.
pub(crate) fn sharpen_refusals(context: Context<'_>, set: &mut GraphSet) -> Result<()> {
    let diverging = set.refused.iter().filter(|(_, error)| matches!(error, Error::Diverges { .. }));
    let (graphs, unique): (Vec<usize>, Vec<usize>) = diverging
        .flat_map(|(&graph, _)| set.parts_of(graph).map(move |part| (graph, part)))
        .map(|(graph, part)| (graph, set.unique_index(part)))
        .unzip();
    let found = enclose_each(context, set, &unique, 0.0, &Until::Known { precision: SHOWN_PRECISION, rival: 0.0 });
    context.runtime.monitor.check()?;
    let found: Vec<(usize, Result<Enclosure>)> = graphs.into_iter().zip(found).collect();
    for cores in found.chunk_by(|a, b| a.0 == b.0) {
        let root = cores.iter().try_fold(0.0, |most, (_, found)| found.as_ref().ok().map(|found| found.root.max(most)));
        if let Some((Error::Diverges { bound, .. }, root)) =
            set.refused.get_mut(&cores[0].0).zip(root.filter(|&root| root > 0.0))
        {
            *bound = 1.0 / context.spec.pair_radius(root, root);
        }
    }
    Ok(())
}
