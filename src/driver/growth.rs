//! Spectral radii: the automatic λ, the divergence refusal, and the bounds that error estimates rest on.

use std::sync::Arc;

use super::method::Method;
use super::worker::{Worker, map_with_workers};
use super::{Context, Set};
use crate::backend::cpu::closed_form;
use crate::backend::{Group, Growth, Member, Origin, Precision, Tile};
use crate::error::round_down;
use crate::prepare::Form;
use crate::series::{Recurrence, Scalar, Trace, enclose_radius};
use crate::{Error, Radius, Result, Route, Series};

/// Products spent on one radius at most.
const MAX_RADIUS_STEPS: usize = 4096;
/// Powers of an operator that is not self-adjoint show its radius only slowly, to about this share.
const GENERAL_PRECISION: f64 = 1e-3;
/// Past these λρ the exponential takes too many terms, by Lanczos and by the plain series.
const MAX_LANCZOS_REACH: f64 = 1e7;
const MAX_PLAIN_REACH: f64 = 2000.0;

/// Bounds on the square root of one radius, and the growth that they allow.
#[derive(Clone, Copy)]
struct Enclosure {
    lower: f64,
    upper: f64,
    growth: Growth,
}

/// Narrows the root of `member`'s radius until `enough` accepts the bounds. A graph that is not
/// self-adjoint gets a growth of at least `floor`, since its walks may just end.
fn enclose(
    context: Context<'_>,
    worker: &mut Worker,
    member: &Arc<Member>,
    floor: f64,
    enough: impl Fn(f64, f64) -> bool,
) -> Enclosure {
    let enough = |lower, upper| enough(lower, upper) || context.runtime.monitor.check().is_err();
    let Growth { root, lower_root, .. } = member.growth;
    if root == 0.0 || enough(lower_root, root) {
        return Enclosure { lower: lower_root, upper: root, growth: member.growth };
    }
    let walker = &member.graph.walker;
    if walker.form == Form::General {
        return enclose_by_powers(context, worker, member, floor, enough);
    }
    let alone = context.model.factors() && !walker.signed;
    let root_of = |scaled: f64| root * if alone { scaled } else { scaled.sqrt() };
    let (mut lower, mut upper) = (0.0, 1.0 + 1e-12);
    let proceed = &mut |trace: &Trace| {
        let steps = trace.steps();
        if steps >= 2 && (steps < 32 || steps.is_multiple_of(8)) {
            (lower, upper) = enclose_radius(trace, lower, upper);
        }
        !enough(root_of(lower), root_of(upper)) && upper - lower > 1e-11 * upper.max(1e-3) && steps < MAX_RADIUS_STEPS
    };
    if alone {
        worker.trace.reset(1, Recurrence::Lanczos, Form::Symmetric);
        closed_form::run_alone(member, &mut worker.trace, proceed);
    } else {
        run_from_identity(context, worker, member, Recurrence::Lanczos, proceed);
    }
    let (lower, upper) = (root_of(lower), root_of(upper * (1.0 + 1e-12)).min(root));
    Enclosure { lower, upper, growth: Growth { root: upper, lower_root: lower, transient: 1.0 } }
}

/// X ↦ W X keeps positive semi-definite matrices so. The norm of its k-th power is therefore at most
/// ‖W^k I‖, whose k-th root bounds the radius and tends to it.
fn enclose_by_powers(
    context: Context<'_>,
    worker: &mut Worker,
    member: &Arc<Member>,
    floor: f64,
    enough: impl Fn(f64, f64) -> bool,
) -> Enclosure {
    let (mut lower, mut upper, mut scaled) = (0.0, member.growth.root, member.clone());
    // ln ‖W^k I‖ / 2 for every k up to the one that gave `upper`.
    let (mut logs, mut certified) = (Vec::new(), Vec::new());
    loop {
        let (unit, mut faded) = (scaled.growth.root, false);
        logs.clear();
        run_from_identity(context, worker, &scaled, Recurrence::Powers, &mut |trace| {
            let (steps, square) = (trace.steps(), trace.get(trace.steps(), Scalar::Even)[0]);
            logs.push(square.ln() / 4.0 + steps as f64 * unit.ln());
            if steps > 0 && (logs[steps] / steps as f64).exp() < upper {
                upper = (logs[steps] / steps as f64).exp();
                certified.extend_from_slice(&logs[certified.len().min(steps)..steps]);
                certified.truncate(steps);
            }
            // Walks that end have ended after as many steps as there are vertices.
            if steps >= 2 * member.len() + 16 {
                lower = ((logs[steps] - logs[steps / 2]) / (steps - steps / 2) as f64).exp();
            }
            lower = lower.min(upper);
            let wanted = square > 0.0 && !enough(lower, upper) && steps < MAX_RADIUS_STEPS.max(4 * member.len());
            faded = wanted && square < 1e-200;
            wanted && square < 1e200 && !faded
        });
        if !faded || upper >= unit {
            break;
        }
        scaled = Arc::new(member.with_growth(Growth { root: upper, ..member.growth }));
    }
    let root = upper.max(floor);
    let excess = certified.iter().enumerate().map(|(k, log)| log - k as f64 * root.ln()).fold(0.0, f64::max);
    let growth = if root < member.growth.root {
        Growth { root, lower_root: lower, transient: excess.exp() }
    } else {
        member.growth
    };
    Enclosure { lower, upper, growth }
}

fn run_from_identity(
    context: Context<'_>,
    worker: &mut Worker,
    member: &Arc<Member>,
    recurrence: Recurrence,
    proceed: &mut dyn FnMut(&Trace) -> bool,
) {
    let group = Group::of([member.clone()]);
    let tile = Tile { rows: &group, columns: &group };
    let route = match context.model.similarity.has_negative_gates() {
        // The packed route's even scalar is no norm then.
        true => Route::Reference,
        false => context.cpu_route(tile, 8, false),
    };
    let method = Method { route, precision: Precision::Double, recurrence, budget: 0 };
    worker.backends.run(context, (tile, None), method, Origin::Identity, &mut worker.trace, proceed);
}

fn self_entries(context: Context<'_>, member: &Member) -> usize {
    if context.model.factors() && !member.graph.walker.signed { member.len() } else { member.len().pow(2) }
}

/// The largest radius of the set, to the relative `precision`, or `None` if it is 0.
///
/// Graphs are taken by falling bound, and each is left as soon as it cannot win. The waves are the
/// same for any number of threads, so the answer is too.
pub(crate) fn largest_radius(context: Context<'_>, set: &mut Set, precision: f64) -> Result<Option<Radius>> {
    let mut order: Vec<usize> = (0..set.members.len()).collect();
    order.sort_by(|&a, &b| set.members[b].growth.root.total_cmp(&set.members[a].growth.root));
    let (mut best, mut winner, mut rest, mut width) = (0.0, 0, &order[..], 1);
    while rest.first().is_some_and(|&next| set.members[next].growth.root > best * (1.0 + precision)) {
        let wave = rest.split_off(..width.min(rest.len())).unwrap_or_default();
        let members = &set.members;
        let found = map_with_workers(
            context,
            wave,
            |&index| self_entries(context, &members[index]),
            |worker, &index| {
                let general = members[index].graph.walker.form == Form::General;
                let room = 1.0 + if general { (4.0 * precision).max(GENERAL_PRECISION) } else { precision };
                (
                    general,
                    enclose(context, worker, &members[index], 0.0, |lower, upper| upper <= lower.max(best) * room),
                )
            },
        );
        for (&index, (general, found)) in wave.iter().zip(found) {
            // Only a certified bound is safe to name where the lower one is an estimate.
            let root = if general && found.lower > 0.0 { found.upper } else { found.lower };
            if root > best {
                (best, winner) = (root, index);
            }
            if !general {
                set.members[index] = Arc::new(set.members[index].with_growth(found.growth));
            }
        }
        width = (2 * width).min(64);
    }
    context.runtime.monitor.check()?;
    Ok((best > 0.0).then(|| Radius { radius: context.radius(best, best), graph: set.id(set.members[winner].first) }))
}

/// A short decimal near 0.5/r or 2/r, and r. Where r is 0, the weights' scale stands in for it.
pub(crate) fn automatic_lambda(context: Context<'_>, set: &mut Set) -> Result<(f64, Option<Radius>)> {
    let largest = largest_radius(context, set, 0.005)?;
    let scale = set.members.iter().map(|member| member.graph.norm_bound).fold(0.0, f64::max);
    let radius =
        largest.as_ref().map_or(if scale > 0.0 { context.radius(scale, scale) } else { 1.0 }, |largest| largest.radius);
    let share = if context.sum.series == Series::Exponential { 2.0 } else { 0.5 };
    // The margin keeps a round 1/r from falling on either side of a digit by chance.
    Ok((round_down(1.015 * share / radius, 2), largest))
}

/// Makes every bound as tight as the largest λ needs, and refuses the graphs for which it is too large.
pub(crate) fn tighten(context: Context<'_>, set: &mut Set) -> Result<()> {
    let (sum, lambda) = (context.sum, context.sum.largest_lambda());
    let reach = |root: f64| lambda * context.radius(root, root);
    let enough = |general: bool, lower: f64, upper: f64| {
        let (least, most) = (reach(lower), reach(upper));
        match sum.series {
            _ if most <= 0.56 => true,
            _ if sum.can_diverge() && general => least >= 1.1 || most - least <= 0.3 * (1.0 - most),
            _ if sum.can_diverge() => least >= 1.0 || most - least <= 0.05 * (1.0 - most),
            Series::Exponential if most <= 2.2 || least > MAX_LANCZOS_REACH => true,
            Series::Exponential if !general => most - least <= (0.05 * most).min(if most < 300.0 { 1.0 } else { 0.2 }),
            _ => most - least <= 0.05 * most,
        }
    };
    let is_general = |member: &Member| member.graph.walker.form == Form::General;
    let loose = |member: &Member| !enough(is_general(member), member.growth.lower_root, member.growth.root);
    let loose: Vec<usize> = (0..set.members.len()).filter(|&index| loose(&set.members[index])).collect();
    let floor = if context.model.options.is_cartesian() { 0.25 / lambda } else { (0.5 / lambda).sqrt() };
    let members = &set.members;
    let found = map_with_workers(
        context,
        &loose,
        |&index| self_entries(context, &members[index]),
        |worker, &index| {
            enclose(context, worker, &members[index], floor, |lower, upper| {
                enough(is_general(&members[index]), lower, upper)
            })
        },
    );
    context.runtime.monitor.check()?;
    for (index, found) in loose.into_iter().zip(found) {
        set.members[index] = Arc::new(set.members[index].with_growth(found.growth));
    }

    let limit = |member: &Member| match sum.series {
        _ if sum.can_diverge() => 1.0,
        Series::Exponential if sum.max_length.is_some() => f64::INFINITY,
        Series::Exponential
            if member.graph.walker.form == Form::Symmetric && context.lanczos_applies(Form::Symmetric) =>
        {
            MAX_LANCZOS_REACH
        }
        Series::Exponential => MAX_PLAIN_REACH,
        _ => f64::INFINITY,
    };
    let beyond: Vec<Option<f64>> = set
        .members
        .iter()
        .map(|member| (reach(member.growth.root) >= limit(member)).then_some(member.growth.root))
        .collect();
    set.refuse(|member, graph| {
        beyond[member].map(|root| match sum.can_diverge() {
            true => Error::Diverges { lambda, bound: 1.0 / context.radius(root, root), graph: graph() },
            false => Error::Inaccurate { lambda, tolerance: sum.tolerance, attainable: f64::INFINITY, graph: graph() },
        })
    });
    Ok(())
}

/// Replaces the rough bound in each divergence refusal by the graph's exact one.
pub(crate) fn sharpen_refusals(context: Context<'_>, set: &mut Set) {
    let diverging: Vec<usize> = set
        .refused
        .iter()
        .filter(|(_, error)| matches!(error, Error::Diverges { .. }))
        .map(|(&graph, _)| graph)
        .collect();
    let parts = |graph: &usize| set.parts_of(*graph).map(|part| set.member(part));
    let roots = map_with_workers(
        context,
        &diverging,
        |graph| parts(graph).map(|member| self_entries(context, member)).sum(),
        |worker, graph| {
            let exact = |member: &Arc<Member>| {
                let room = 1.0 + if member.graph.walker.form == Form::General { GENERAL_PRECISION } else { 1e-10 };
                enclose(context, worker, member, 0.0, |lower, upper| upper <= lower * room).upper
            };
            parts(graph).map(exact).fold(0.0, f64::max)
        },
    );
    for (graph, root) in diverging.iter().zip(roots) {
        if let Some(Error::Diverges { bound, .. }) = set.refused.get_mut(graph) {
            *bound = 1.0 / context.radius(root, root);
        }
    }
}
