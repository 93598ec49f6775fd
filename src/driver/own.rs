//! Each graph's value with itself, in f64: the scale of the accuracy promise, and the normaliser.

use std::sync::Arc;

use super::worker::{Purpose, Worker, map_with_workers};
use super::{Context, Set, closed, set};
use crate::backend::cpu::closed_form;
use crate::backend::{Group, Member, Own, Precision, Tile};
use crate::prepare::{Form, Walker};
use crate::{Error, GraphId, Matrix, Result, Route};

/// Values that grow past e to this power are kept divided by their growth.
const SHIFT_FROM: f64 = 300.0;
/// For longer walks than this, a power of the radius's bound says too little about their true size.
const CANCELLING_LENGTH: usize = 4;

/// Computes what is missing for the members at `indices`. A refusal is kept in place of the values.
pub(super) fn ensure(context: Context<'_>, set: &Set, indices: impl Iterator<Item = usize>) -> Result<()> {
    let mut missing: Vec<usize> = indices.filter(|&index| set.members[index].own.get().is_none()).collect();
    missing.sort_unstable();
    missing.dedup();
    let entries = |&index: &usize| set.members[index].len().pow(if context.may_use_closed_form() { 1 } else { 2 });
    let outcomes = map_with_workers(context, &missing, entries, |worker, &index| {
        let member = &set.members[index];
        context.runtime.monitor.check()?;
        match compute(context, worker, member, None, &|| set.id(member.first)) {
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            outcome => drop(member.own.set(outcome)),
        }
        Ok(())
    });
    outcomes.into_iter().collect()
}

/// By λ. Given the `plain` graph, the reference computes them from that.
pub(super) fn compute(
    context: Context<'_>,
    worker: &mut Worker,
    member: &Arc<Member>,
    plain: Option<&Walker>,
    id: &dyn Fn() -> GraphId,
) -> Result<Vec<Own>> {
    let (sum, options, graph) = (context.sum, &context.model.options, &member.graph);
    let group = Group::of([member.clone()]);
    let tile = Tile { rows: &group, columns: &group };
    let inaccurate = |lambda, error: f64| {
        let attainable = 10f64.powf((2.0 * error).log10().ceil());
        Err(Error::Inaccurate { lambda, tolerance: sum.tolerance, attainable, graph: id() })
    };
    let rounding = context.rounding(tile, Precision::Double);
    if 2.0 * rounding > sum.tolerance {
        return inaccurate(sum.largest_lambda(), rounding);
    }

    // Heat on a Cartesian product only decays, and Lanczos's form of it has no terms that cancel.
    let decays = options.is_cartesian()
        && matches!(options.matrix, Some(Matrix::Laplacian | Matrix::NormalizedLaplacian))
        && graph.walker.form == Form::Symmetric
        && context.lanczos_applies(Form::Symmetric);
    let reach = |lambda: f64| lambda * context.radius(member.growth.root, member.growth.root);
    let log_growth = |lambda: f64| if decays { 0.0 } else { sum.log_growth(reach(lambda)) };
    let closed = plain.is_none() && context.may_use_closed_form();
    let blank = |&lambda: &f64| Own {
        shift: if log_growth(lambda) > SHIFT_FROM { log_growth(lambda) / 2.0 } else { 0.0 },
        terms: closed.then(|| closed_form::terms_needed(member, sum, lambda, options.is_cartesian())).flatten(),
        ..Own::default()
    };
    let mut all: Vec<Own> = sum.lambdas.iter().map(blank).collect();
    let solved = all.iter().any(|own| own.terms.is_none());
    if solved {
        set::expect_pair_size(&graph.walker)
            .map_err(|problem| Error::UnsuitableGraph { graph: id(), problem: problem.into() })?;
        let method = if plain.is_some() { context.reference_method(tile) } else { context.method(tile, false, false) };
        let pair = (tile, plain.map(|plain| [plain; 2]));
        worker
            .solve(context, pair, method, Purpose::Own(&all))
            .map_err(|failure| failure.into_error(context, |_| id()))?;
    }

    let ends = graph.walker.gain * graph.probe_norm * graph.stop_norm;
    let faintest = graph.walker.links.iter().map(|link| link.weight.abs()).fold(f64::INFINITY, f64::min);
    let similarity = &context.model.similarity;
    // Where no length-0 term of n′n″ holds k up, its smallest contributions need their own digits.
    let unsupported = similarity.per_visit || sum.weight(0) == 0.0;
    let faint = unsupported && (similarity.features.is_some() || faintest < 1e-4 * graph.norm_bound);
    for (index, (own, &lambda)) in all.iter_mut().zip(&sum.lambdas).enumerate() {
        (own.walks, own.total) = match own.terms {
            Some(terms) if !solved => closed::own_values(context, member, lambda, terms),
            _ => (worker.finisher.judge.walks(index)[0], worker.finisher.value(index, 0)),
        };
        if !own.total.is_finite() {
            return Err(Error::Overflow { lambda, graph: id() });
        }
        // Signed terms can cancel to nothing, as the Laplacian's do from an even start. What is left is rounding.
        let first_term = reach(lambda).min(1.0).powi(sum.min_length as i32) * (-2.0 * own.shift).exp();
        let residue = if graph.walker.signed { 32.0 * f64::EPSILON * ends * ends * first_term } else { 0.0 };
        if own.total <= residue && sum.min_length <= CANCELLING_LENGTH {
            (own.walks, own.total) = (0.0, 0.0);
        }
        own.walks_root = own.walks.max(0.0).sqrt();
        own.total_root = if own.total > 0.0 { own.total } else { residue }.sqrt();
        own.normaliser = if own.total > 0.0 { 1.0 / own.total_root } else { 0.0 };
        own.delicate = faint || graph.walker.signed && reach(lambda).min(1.0) * ends * ends > 2.0 * own.total;
        if graph.walker.signed && log_growth(lambda) > 0.0 {
            // Rounding feeds the fastest-growing direction even where the start vector has none of it.
            let alternating =
                options.is_cartesian() && worker.trace.recurrence != crate::series::Recurrence::Lanczos && solved;
            let seed =
                f64::EPSILON.powi(if alternating && context.pairwise_route() != Some(Route::Dense) { 1 } else { 2 });
            let noise = seed * ends * ends * (log_growth(lambda) - 2.0 * own.shift).exp();
            let least = if own.shift > 0.0 { own.total } else { own.total.max(f64::EPSILON * ends * ends) };
            if noise > sum.tolerance * least {
                return inaccurate(lambda, noise / least);
            }
        }
    }
    Ok(all)
}
