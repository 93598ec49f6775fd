//! Each graph's kernel with itself: the scale of the accuracy promise, and the normaliser.

use std::ops::Range;
use std::sync::Arc;

use super::cancellation;
use crate::config::{Device, Runtime};
use crate::context::Context;
use crate::error::{Error, GraphId, Result};
use crate::limits::MAX_PAIR_VERTICES;
use crate::plan::{MAX_SINGLE_STEPS, Method, expect_pair_size, rounding, worth_f32};
use crate::prepare::{Form, GraphSet, Precision, SelfKernel, UniqueGraph};
use crate::routes::{GraphBlock, Pairs, closed_form};
use crate::solve::{PairSolver, Purpose, map_with_solvers, shift_for};

/// Below this λρ, the first step of a walk is too near the end of f64's range to be scaled back.
const SMALLEST_LAMBDA_RHO: f64 = 1e-250;
/// f32 takes masks below 1e-30 for zero. A term of this size, beside the largest, keeps all its digits above that.
const FAINTEST_IN_F32: f64 = 1e-20;
/// The links are divided by the root. With a root this far below their norm, their products could overflow f32.
const SMALLEST_ROOT_IN_F32: f64 = 1e-6;
/// A graph that takes more steps with itself would use up those of f32 in an entry, which needs a few less.
const MOST_STEPS_FOR_F32: usize = MAX_SINGLE_STEPS + 4;

/// Computes what is missing for some graphs, and fails if one cannot be had.
pub(crate) fn require(context: Context<'_>, set: &GraphSet, graphs: &[usize]) -> Result<()> {
    if let Some((_, shortage)) = attempt(context, set, graphs)?.into_iter().next() {
        return Err(shortage);
    }
    let refusal = |&graph: &usize| {
        let refusal = set.cores_of(graph).find_map(|core| core.self_kernels.get()?.as_ref().err())?;
        Some(refusal.clone().about(set.id(graph)))
    };
    graphs.iter().find_map(refusal).map_or(Ok(()), Err)
}

/// Refuses those of `graphs` whose self-kernels cannot be had, so that they cost only their own rows.
pub(crate) fn screen(context: Context<'_>, set: &mut GraphSet, graphs: Range<usize>) -> Result<()> {
    let mut refusals = vec![None; set.unique.len()];
    for (index, shortage) in attempt(context, set, &set.admitted(graphs))? {
        refusals[index] = Some(shortage);
    }
    for (refusal, graph) in refusals.iter_mut().zip(&set.unique) {
        let overflow = graph.self_kernels().iter().position(|own| own.overflows() && !context.spec.normalize);
        let overflow = overflow
            .map(|at| Error::Overflow { lambda: context.series.lambdas[at], graph: set.id_of_part(graph.first) });
        *refusal = refusal.take().or(overflow).or_else(|| graph.self_kernels.get()?.as_ref().err().cloned());
    }
    set.refuse(&refusals);
    Ok(())
}

/// The largest error bound among the self-kernels of some graphs, which normalised entries inherit.
pub(crate) fn largest_error(set: &GraphSet, graphs: &[usize]) -> f64 {
    let cores = graphs.iter().flat_map(|&graph| set.cores_of(graph));
    cores.flat_map(|core| core.self_kernels()).map(|own| own.error).fold(0.0, f64::max)
}

/// A refusal is kept in place of the values. A lack of memory may pass, so those unique graphs are returned instead.
fn attempt(context: Context<'_>, set: &GraphSet, graphs: &[usize]) -> Result<Vec<(usize, Error)>> {
    let unique = graphs.iter().flat_map(|&graph| set.parts_of(graph)).map(|part| set.unique_index(part));
    let mut missing: Vec<usize> = unique.filter(|&index| set.unique[index].self_kernels.get().is_none()).collect();
    missing.sort_unstable();
    missing.dedup();
    let entries = |&index: &usize| set.unique[index].len().pow(if closed_form::applies(context) { 1 } else { 2 });
    let outcomes = map_with_solvers(context, &missing, entries, |solver, &index| {
        let graph = &set.unique[index];
        let outcome = compute(context, solver, graph, &|| set.id_of_part(graph.first));
        context.runtime.monitor.check()?;
        match outcome {
            Err(shortage @ Error::OutOfMemory { .. }) => return Err(shortage),
            outcome => drop(graph.self_kernels.set(outcome)),
        }
        Ok(())
    });
    context.runtime.monitor.check()?;
    Ok(missing.into_iter().zip(outcomes).filter_map(|(index, outcome)| Some((index, outcome.err()?))).collect())
}

/// By λ.
fn compute(
    context: Context<'_>,
    solver: &mut PairSolver,
    graph: &Arc<UniqueGraph>,
    id: &dyn Fn() -> GraphId,
) -> Result<Vec<SelfKernel>> {
    let (series, root) = (context.series, graph.radius.root);
    let error = 2.0 * rounding(context, Pairs::within(&GraphBlock::of([graph.clone()])), Precision::Double);
    if error > series.tolerance {
        let attainable = 10f64.powf(error.log10().ceil());
        return Err(Error::Inaccurate {
            lambda: series.largest_lambda(),
            tolerance: series.tolerance,
            attainable,
            graph: id(),
        });
    }
    let underflows = |lambda: &&f64| series.min_length > 0 && root > 0.0 && *lambda * root * root < SMALLEST_LAMBDA_RHO;
    if let Some(&lambda) = series.lambdas.iter().find(underflows) {
        return Err(Error::Underflow { lambda, graph: id() });
    }

    let mut all = solve(context, solver, graph, id)?;
    if graph.operator().signed {
        // The reference would not see a perturbed operator.
        let runtime = Runtime { device: Device::Cpu, ..context.runtime.clone() };
        let solve = &mut |context: Context<'_>, graph: &Arc<UniqueGraph>| solve(context, solver, graph, id);
        cancellation::settle(Context { runtime: &runtime, ..context }, graph, &mut all, solve, id)?;
    }
    let has_faint_terms = has_faint_terms(context, graph) || root < SMALLEST_ROOT_IN_F32 * graph.prepared.norm_bound;
    for (own, &lambda) in all.iter_mut().zip(&series.lambdas) {
        finish(own);
        // A signed value below half of its first step's bound has lost a digit, and f32 has none to spare.
        let cancels = graph.operator().signed && own.log2() + 1.0 < log2_first_step(context, graph, lambda);
        own.needs_f64 |= has_faint_terms || cancels || own.walks > 0.0 && has_faint_walks(context, graph, own, lambda);
        // Unnormalised vectors are not shifted, and would leave the range with the value.
        let leaves_range = !context.spec.normalize && (own.overflows() || own.shift < 0.0);
        own.terms = own.terms.filter(|_| !leaves_range || graph.len() > MAX_PAIR_VERTICES && !own.overflows());
    }
    Ok(all)
}

/// The values alone, by the closed form if it serves at every λ.
fn solve(
    context: Context<'_>,
    solver: &mut PairSolver,
    graph: &Arc<UniqueGraph>,
    id: &dyn Fn() -> GraphId,
) -> Result<Vec<SelfKernel>> {
    let closed = |&lambda: &f64| {
        let sum = closed_form::self_sum(context, graph, lambda)?;
        let total = sum.length_0 + sum.walks;
        let shift = shift_for(total.exponent().unwrap_or(0.0));
        let (walks, total) = (sum.walks.shifted(2.0 * shift), total.shifted(2.0 * shift));
        let error = context.series.closed_form_error();
        Some(SelfKernel { shift, walks, total, error, terms: Some(sum.terms), ..SelfKernel::default() })
    };
    if let Some(all) =
        closed_form::applies(context).then(|| context.series.lambdas.iter().map(closed).collect()).flatten()
    {
        return Ok(all);
    }
    expect_pair_size(graph.len()).map_err(|problem| Error::UnsuitableGraph { graph: id(), problem })?;
    let block = GraphBlock::of([graph.clone()]);
    // Only a normaliser must be closer than an entry is.
    let may_take_f32 = !context.spec.normalize && worth_f32(context, graph) && !has_faint_terms(context, graph);
    let method = Method::choose(context, Pairs::within(&block), !may_take_f32);
    let all = by_method(context, solver, &block, method, id)?;
    let is_faint = |(own, &lambda): (&SelfKernel, &f64)| has_faint_walks(context, graph, own, lambda);
    match method.precision == Precision::Single && all.iter().zip(&context.series.lambdas).any(is_faint) {
        true => by_method(context, solver, &block, Method::choose(context, Pairs::within(&block), true), id),
        false => Ok(all),
    }
}

/// The values alone, for a block of one graph.
pub(super) fn by_method(
    context: Context<'_>,
    solver: &mut PairSolver,
    block: &GraphBlock,
    method: Method,
    id: &dyn Fn() -> GraphId,
) -> Result<Vec<SelfKernel>> {
    let pair = Pairs::within(block);
    solver
        .solve(context, pair, method, Purpose::SelfKernel)
        .map_err(|failure| failure.into_error(context, pair, |_, _| id()))?;
    let at = |lambda: usize| SelfKernel {
        shift: solver.criteria.check.shift(lambda, 0) / 2.0,
        walks: solver.criteria.check.walks(lambda)[0],
        total: solver.criteria.value(lambda, 0),
        error: solver.criteria.check.largest_bound(),
        needs_f64: solver.krylov.steps() > MOST_STEPS_FOR_F32,
        ..SelfKernel::default()
    };
    Ok((0..context.series.lambdas.len()).map(at).collect())
}

/// Of a bound on the walks of one step.
fn log2_first_step(context: Context<'_>, graph: &UniqueGraph, lambda: f64) -> f64 {
    let root = graph.radius.root;
    2.0 * graph.prepared.ends_norm().log2() + (lambda * context.spec.pair_radius(root, root)).min(1.0).log2()
}

/// Whether a self-kernel's walks lie so far below that bound that f32 would lose them.
fn has_faint_walks(context: Context<'_>, graph: &UniqueGraph, own: &SelfKernel, lambda: f64) -> bool {
    let least = log2_first_step(context, graph, lambda) + FAINTEST_IN_F32.log2();
    context.series.min_length <= 1 && own.walks.log2() + 2.0 * own.shift < least
}

fn finish(own: &mut SelfKernel) {
    own.vanishes = own.total <= 0.0;
    own.shift = if own.vanishes { 0.0 } else { own.shift };
    own.walks_root = (own.walks.max(0.0) + SelfKernel::UNRESOLVED_WALKS * own.total.max(0.0)).sqrt();
    own.total_root = own.total.max(0.0).sqrt();
    own.normaliser = if own.vanishes { 0.0 } else { 1.0 / own.total_root };
}

/// Whether an entry with this graph can consist of terms so far below the largest that f32 loses them.
fn has_faint_terms(context: Context<'_>, graph: &UniqueGraph) -> bool {
    let (prepared, operator, series) = (&graph.prepared, graph.operator(), context.series);
    let faintest = |values: &[f64]| values.iter().fold(1.0, |least: f64, value| least.min(value.abs()));
    // Each iterate is weighed by the mass, whatever the series.
    let has_faint_mass = faintest(&operator.mass).powi(2) < FAINTEST_IN_F32;
    // Otherwise a length-0 term of about n′n″ holds every entry up, and faint terms are lost in it.
    let ends_meet =
        operator.form == Form::Symmetric || prepared.ends.abs() > 1e-3 * prepared.start_norm * prepared.stop_norm;
    // A signed or normalised entry is measured by the two self-kernels, whose own size the caller looks at.
    if operator.signed
        || (context.spec.normalize || !context.spec.is_per_visit()) && series.weight(0) != 0.0 && ends_meet
    {
        return has_faint_mass;
    }
    let link = operator.links.iter().map(|link| link.weight.abs() / prepared.norm_bound).fold(1.0, f64::min);
    let step = link * link * context.similarity().faintest_step();
    let ends = faintest(&operator.start) * faintest(&operator.stop);
    // One step beyond the first counted one must still show, for the sake of the error bound.
    has_faint_mass || step.powi(series.min_length.clamp(1, 100) as i32 + 1) * ends * ends < FAINTEST_IN_F32
}
