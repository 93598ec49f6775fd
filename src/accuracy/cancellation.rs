//! Tells a signed graph's small value with itself from the rounding that is left when its terms cancel.

use std::f64::consts::LN_2;
use std::sync::Arc;

use crate::config::{KernelSpec, Solver};
use crate::context::Context;
use crate::error::{Error, GraphId, Result};
use crate::prepare::{PreparedGraph, SelfKernel, UniqueGraph};
use crate::solve::log_growth;

/// Roundings of the largest term that a sum can carry, with room to spare.
const ROUNDINGS: f64 = 64.0;
/// The weights are moved by up to this share, which is sixteen times their own rounding…
const PERTURBATION: f64 = 8.0 * f64::EPSILON;
/// …so that this share of the change in the value covers what rounding does.
const NOISE_SHARE: f64 = 0.25;
/// For longer walks than this, a power of the radius's bound says too little about their true size.
const SHORT: usize = 4;

/// Finds a graph's self-kernels by λ, under the given context.
pub(super) type Solve<'a> = &'a mut dyn FnMut(Context<'_>, &Arc<UniqueGraph>) -> Result<Vec<SelfKernel>>;

/// The base-2 logarithm of a bound on the first counted term of a graph with itself.
fn log2_first_term(context: Context<'_>, graph: &UniqueGraph, lambda: f64) -> f64 {
    let lambda_rho = lambda * context.spec.pair_radius(graph.radius.root, graph.radius.root);
    2.0 * graph.prepared.ends_norm().log2() + context.series.log_first_term(lambda_rho) / LN_2
}

/// Whether a value is no more than the rounding of its first term.
fn is_residue(context: Context<'_>, graph: &UniqueGraph, lambda: f64, own: &SelfKernel) -> bool {
    own.log2() <= log2_first_term(context, graph, lambda) + (ROUNDINGS * f64::EPSILON).log2()
}

/// Whether the first counted lengths cancel, each by itself: in a sum, the rounding of one would hide the next.
/// For a series that starts late, the lengths up to `SHORT` stand for them.
fn short_walks_cancel(context: Context<'_>, graph: &Arc<UniqueGraph>, solve: Solve<'_>) -> Result<bool> {
    // The dense solvers sum all lengths.
    let (series, spec) = (context.series, &KernelSpec { solver: Solver::Auto, ..context.spec.clone() });
    let last = series.max_length.unwrap_or(usize::MAX);
    let counted = (series.min_length..=last).filter(|&length| series.weight(length) != 0.0);
    let lengths = if series.min_length < SHORT { counted.take(3).collect() } else { vec![SHORT - 1, SHORT] };
    for length in lengths {
        let context = Context { series: &series.between(length, length), spec, ..context };
        if !is_residue(context, graph, series.lambdas[0], &solve(context, graph)?[0]) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Sets the values whose terms cancel exactly to 0, as the Laplacian's do from an even start, and refuses those that
/// keep too few digits. Where a value is small beside its terms, solving again with perturbed weights shows which.
pub(super) fn settle(
    context: Context<'_>,
    graph: &Arc<UniqueGraph>,
    all: &mut [SelfKernel],
    solve: Solve<'_>,
    id: impl Fn() -> GraphId,
) -> Result<()> {
    let (series, tolerance) = (context.series, context.series.tolerance);
    let is_doubtful =
        |(own, &lambda): (&SelfKernel, &f64)| {
            let grown = 2.0 * graph.prepared.ends_norm().log2() + log_growth(context, graph, lambda) / LN_2;
            let largest_term = log2_first_term(context, graph, lambda)
                .max(if log_growth(context, graph, lambda) > 0.0 { grown } else { f64::MIN });
            own.log2() < largest_term + (ROUNDINGS * f64::EPSILON / tolerance).log2()
        };
    if !all.iter().zip(&series.lambdas).any(is_doubtful) {
        return Ok(());
    }
    let prepared = Arc::new(PreparedGraph::new(graph.operator().perturbed(PERTURBATION), context.similarity()));
    let perturbed = solve(context, &Arc::new(UniqueGraph { prepared, ..graph.with_radius(graph.radius) }))?;
    let mut all_cancel = None;
    for (index, (own, other)) in all.iter_mut().zip(perturbed).enumerate() {
        let lambda = series.lambdas[index];
        let change = (own.total - other.total * (2.0 * (other.shift - own.shift)).exp2()).abs();
        if NOISE_SHARE * change <= tolerance * own.total || own.total == 0.0 && change == 0.0 {
            continue;
        }
        if all_cancel.is_none() {
            all_cancel = Some(short_walks_cancel(context, graph, solve)?);
        }
        if all_cancel != Some(true) || change < NOISE_SHARE * own.total {
            let attainable = 10f64.powf((change / own.total.max(0.0)).log10().ceil());
            return Err(Error::TermsCancel { lambda, tolerance, attainable, graph: id() });
        }
        (own.walks, own.total, own.shift) = (0.0, 0.0, 0.0);
    }
    Ok(())
}
