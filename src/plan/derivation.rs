//! The route, the precision and the steps for the derivatives of some pairs.

use std::f64::consts::LN_2;

use super::admit::expect_pair_size;
use super::iteration::{lambda_rho, rounding, stays_in_f32};
use crate::config::{Device, Route};
use crate::context::Context;
use crate::error::{Error, GraphId, Result};
use crate::limits::MAX_STEPS;
use crate::prepare::{Form, GraphSet, Precision, UniqueGraph};
use crate::routes::{GraphBlock, Pairs, SortedGraphs, Summation, packed};
use crate::series::Recurrence;

/// A derivative may be off by this many times the tolerance…
pub(crate) const DERIVATIVE_ROOM: f64 = 100.0;
/// …of which truncation has this share in each of its two series, and rounding has this.
const TRUNCATION_SHARE: f64 = 0.25;
const ROUNDING_SHARE: f64 = 0.2;
/// The reference must leave nearly all of it to what it verifies.
const REFERENCE_SHARE: f64 = 0.01;
/// The share of a packed strip that goes into a block, since it has several iterates to keep in cache.
const STRIP_SHARE: f64 = 0.5;
/// The bits that a self-kernel may lie below its first term's bound in f32: where terms are only faint, and where they cancel.
const FAINT_BITS: f64 = 30.0;
const CANCELLED_BITS: f64 = 2.0;
/// The links have √λ in them. Outside this λρ, a graph's products could leave the range of f32.
const LAMBDA_RHO_IN_F32: std::ops::Range<f64> = 1e-8..1e4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Derivation {
    pub route: Route,
    pub precision: Precision,
    pub summation: Summation,
}

fn is_for_reference(context: Context<'_>) -> bool {
    context.runtime.device == Device::Reference || context.spec.is_cartesian()
}

fn own_lambda_rho(context: Context<'_>, graph: &UniqueGraph) -> f64 {
    context.series.lambdas[0] * context.spec.pair_radius(graph.radius.root, graph.radius.root)
}

/// The bits by which a graph's value with itself lies below the bound on its first term. Errors go with that bound,
/// and the promise with the value.
fn lost_bits(context: Context<'_>, graph: &UniqueGraph) -> f64 {
    let bound =
        2.0 * graph.prepared.ends_norm().log2() + context.series.log_first_term(own_lambda_rho(context, graph)) / LN_2;
    let own = &graph.self_kernels()[0];
    if own.vanishes { 0.0 } else { (bound - own.log2()).max(0.0) }
}

fn fits_f32(context: Context<'_>, graph: &UniqueGraph) -> bool {
    let (signed, lambda) = (graph.operator().signed, context.series.lambdas[0]);
    let in_range = |root: f64| root == 0.0 || LAMBDA_RHO_IN_F32.contains(&(lambda * root * root));
    let cancels = signed && (graph.needs_f64() || graph.self_kernels()[0].vanishes);
    lost_bits(context, graph) <= if signed { CANCELLED_BITS } else { FAINT_BITS }
        && !cancels
        && in_range(graph.radius.root)
        && in_range(graph.prepared.norm_bound)
}

/// Refuses a graph whose derivatives f64 cannot hold. Its self-kernel must be there.
pub(crate) fn admit_derivatives(context: Context<'_>, graph: &UniqueGraph, id: impl Fn() -> GraphId) -> Result<()> {
    let (series, own) = (context.series, &graph.self_kernels()[0]);
    let unsuitable = |problem| Error::UnsuitableGraph { graph: id(), problem };
    expect_pair_size(graph.len()).map_err(unsuitable)?;
    if own.shift != 0.0 {
        let (power, remedy) =
            ((own.log2() * std::f64::consts::LOG10_2).round(), if own.shift > 0.0 { "smaller" } else { "larger" });
        return Err(unsuitable(format!("has a value of about 1e{power} with itself, which is out of range for derivatives and shares. Take a {remedy} λ, or rescale its weights").into()));
    }
    // Values have ways round the terms of both signs that grow before they cancel. Derivatives add them up as they are.
    let first_term = (series.log_first_term(own_lambda_rho(context, graph))).max(0.0);
    let largest_term = 2.0 * graph.prepared.ends_norm().log2()
        + series.log_growth(own_lambda_rho(context, graph)).max(first_term) / LN_2;
    let attainable =
        Precision::Double.roundoff() * (largest_term - own.log2()).exp2() / (ROUNDING_SHARE * DERIVATIVE_ROOM);
    let grows = series.log_growth(own_lambda_rho(context, graph)) > 0.0;
    if (graph.operator().signed || context.spec.is_cartesian())
        && grows
        && !own.vanishes
        && attainable > series.tolerance
    {
        let (lambda, attainable) = (series.lambdas[0], 10f64.powf(attainable.log10().ceil()));
        return Err(Error::TermsCancel { lambda, tolerance: series.tolerance, attainable, graph: id() });
    }
    Ok(())
}

/// Some parts of a set in blocks whose graphs take the same way, or each by itself if they are `listed`.
pub(crate) fn derivative_blocks(context: Context<'_>, set: &GraphSet, parts: &[usize], listed: bool) -> SortedGraphs {
    let kind = |graph: &UniqueGraph| (graph.operator().form, fits_f32(context, graph));
    let mut graphs = SortedGraphs::new(set, parts, |graph| (kind(graph), graph.radius.root.to_bits()));
    let room = STRIP_SHARE * context.runtime.tuning.strip_vertices as f64;
    let most_graphs = if listed || is_for_reference(context) { 1 } else { usize::MAX };
    graphs.cut(kind, |graph| graph.len().max(1) as f64 / room, most_graphs);
    graphs
}

/// Estimated nanoseconds of one core for all pairs of two sides, as if each were like that of their median graphs.
pub(crate) fn derivative_time(context: Context<'_>, sides: [&SortedGraphs; 2], is_mirrored: bool) -> f64 {
    let [rows, columns] = &sides.map(|side| GraphBlock::of(side.all.graphs.get(side.all.len() / 2).cloned()));
    let all = Pairs { rows: &sides[0].all, columns: &sides[1].all };
    Derivation::choose(context, Pairs { rows, columns }, false).map_or(0.0, |way| {
        // Finding the derivatives from the walks takes about as long as summing those.
        let cost =
            packed::estimate(context.similarity(), all, 2 * way.summation.steps(), (way.precision, Recurrence::Powers));
        cost.time() * if is_mirrored { 0.5 } else { 1.0 }
    })
}

impl Derivation {
    /// `None` if the series would take too many steps.
    pub fn choose(context: Context<'_>, pairs: Pairs<'_>, force_f64: bool) -> Option<Self> {
        if is_for_reference(context) {
            return Self::reference(context, pairs);
        }
        let (series, s) = (context.series, lambda_rho(context, pairs));
        let error = truncation(context, pairs, TRUNCATION_SHARE);
        let summation = match pairs.form() {
            _ if !series.can_diverge() || series.min_length > 1 => {
                Summation::Terms { steps: series.terms_for_slopes(s, error)? }
            }
            Form::General => Summation::Solve { steps: series.terms_for_slopes(s, error)?, interval: 0.0 },
            _ => Summation::Solve {
                steps: ((1.0 / error).acosh() / (1.0 / s).acosh()).ceil().max(1.0) as usize,
                interval: s,
            },
        };
        let fits = |block: &GraphBlock| block.graphs.iter().take(1).all(|graph| fits_f32(context, graph));
        let rounds_little =
            rounding(context, pairs, Precision::Single) <= ROUNDING_SHARE * DERIVATIVE_ROOM * series.tolerance;
        let in_f32 = !force_f64 && rounds_little && stays_in_f32(series, s) && fits(pairs.rows) && fits(pairs.columns);
        let precision = if in_f32 { Precision::Single } else { Precision::Double };
        (summation.steps() <= MAX_STEPS).then_some(Self { route: Route::Packed, precision, summation })
    }

    pub fn reference(context: Context<'_>, pair: Pairs<'_>) -> Option<Self> {
        let steps =
            context.series.terms_for_slopes(lambda_rho(context, pair), truncation(context, pair, REFERENCE_SHARE))?;
        Some(Self { route: Route::Reference, precision: Precision::Double, summation: Summation::Terms { steps } })
    }
}

/// The relative error in the norm of the walks that keeps the derivatives within this share of their room.
fn truncation(context: Context<'_>, pairs: Pairs<'_>, share: f64) -> f64 {
    // Positive walks that start as they stop have their norm for a value, and lose nothing.
    let loses =
        pairs.form() != Form::Symmetric || pairs.rows.signed || pairs.columns.signed || context.spec.is_cartesian();
    let loss = |block: &GraphBlock| {
        let of_graph =
            |graph: &std::sync::Arc<UniqueGraph>| (lost_bits(context, graph) / 2.0).exp2() * graph.radius.transient;
        block.graphs.iter().filter(|_| loses).map(of_graph).fold(1.0, f64::max)
    };
    (share * DERIVATIVE_ROOM * context.series.tolerance).min(0.01) / loss(pairs.rows) / loss(pairs.columns)
}
