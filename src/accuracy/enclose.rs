//! Two-sided bounds on one graph's spectral radius. All figures are square roots of the radius of the pair (G, G).

use std::f64::consts::LN_2;
use std::sync::Arc;

use crate::config::Matrix;
use crate::context::Context;
use crate::hash::mix;
use crate::memory::Shortage;
use crate::plan::{Method, worth_f32};
use crate::prepare::{Form, GraphOperator, Precision, RadiusBound, UniqueGraph};
use crate::routes::{GraphBlock, Pairs, closed_form};
use crate::series::{KrylovScalars, Recurrence, Scalar, enclose_radius};
use crate::solve::PairSolver;

/// Products spent on one radius at most.
const MAX_STEPS: usize = 4096;
/// Powers of an operator that is not self-adjoint show its radius only slowly, to about this share.
pub(super) const GENERAL_PRECISION: f64 = 1e-3;
/// Up to this many vertices, as many steps on the pair (G, G) take milliseconds, and nothing needs to be assumed.
const SMALL: usize = 256;
/// From this many on, even a few steps on that pair cost more than a signed graph's whole closed form.
const LARGE: usize = 2048;
/// A pseudo-random vector of ±1 to ±2 has at least this component along a given one, in all but one case in a million.
const LEAST_COMPONENT: f64 = 1e-6;
/// One search resolves a radius to a fixed share of its bound. Below this share, it starts again from the new bound…
const RESOLVED: f64 = 1e-3;
/// …until the root is this far below the norm of the links, whose products must stay in range when divided by it.
const SMALLEST_ROOT: f64 = 1e-60;
/// A radius that was found in f32 is widened by this share, which is some hundred times its rounding.
const F32_MARGIN: f64 = 1e-4;

#[derive(Clone, Copy)]
pub(super) struct Enclosure {
    /// What to report as the root: 0 if walks end, and otherwise as near to it as was asked for.
    pub root: f64,
    pub bound: RadiusBound,
}

/// When a search may end.
pub(super) enum Until<'a> {
    /// When this accepts the lower and the upper bound.
    Accepted(&'a (dyn Fn(f64, f64) -> bool + Sync)),
    /// When the root is known to this relative precision, or to be below `rival`.
    Known { precision: f64, rival: f64 },
}

/// Whether the graph's own matrix shows the radius, so that no pair has to be formed.
fn runs_alone(context: Context<'_>, graph: &UniqueGraph) -> bool {
    let least = match (graph.operator().signed, graph.operator().form) {
        (true, _) => LARGE,
        (false, Form::General) => SMALL,
        (false, _) => 0,
    };
    context.spec.factors() && graph.len() > least
}

/// For a self-adjoint graph with links: whether its matrix is similar to a stochastic one, and is all there is to W.
fn has_root_1(context: Context<'_>, graph: &UniqueGraph) -> bool {
    let (spec, is_scaled) = (context.spec, matches!(context.spec.matrix, Matrix::Transition | Matrix::Normalized));
    is_scaled && spec.factors() && spec.shape.is_none() && !graph.operator().signed
}

/// Those of the iterate that [`enclose`] works on.
pub(super) fn entries(context: Context<'_>, graph: &UniqueGraph) -> usize {
    if runs_alone(context, graph) { graph.len() } else { graph.len().pow(2) }
}

/// A graph that is not self-adjoint gets a bound of at least `floor`, since its walks may just end.
pub(super) fn enclose(
    context: Context<'_>,
    solver: &mut PairSolver,
    graph: &Arc<UniqueGraph>,
    floor: f64,
    until: &Until<'_>,
) -> Result<Enclosure, Shortage> {
    let general = graph.operator().form == Form::General;
    let enough = |lower: f64, upper: f64| {
        context.runtime.monitor.is_cancelled()
            || match *until {
                Until::Accepted(accepts) => accepts(lower, upper),
                // The upper bound nears a general root as slowly as one over the steps.
                Until::Known { precision, rival } if general => {
                    upper <= lower.max(rival) * (1.0 + (4.0 * precision).max(GENERAL_PRECISION))
                }
                Until::Known { precision, rival } => upper <= lower.max(rival) * (1.0 + precision),
            }
    };
    let RadiusBound { root, lower_root, .. } = graph.radius;
    if root == 0.0 || enough(lower_root, root) {
        return Ok(Enclosure {
            root: if general && lower_root > 0.0 { root } else { lower_root },
            bound: graph.radius,
        });
    }
    match (general, until) {
        (false, Until::Accepted(_)) if has_root_1(context, graph) => {
            let bound = RadiusBound { root: root.min(1.0 + 1e-13), lower_root: 1.0 - 1e-13, transient: 1.0 };
            Ok(Enclosure { root: bound.lower_root, bound })
        }
        (true, &Until::Known { precision, .. }) => by_powers(context, solver, graph, floor, Some(precision), &enough),
        (true, _) => by_powers(context, solver, graph, floor, None, &enough),
        (false, _) => {
            let is_coarse = !matches!(*until, Until::Known { precision, .. } if precision < F32_MARGIN);
            if is_coarse && !runs_alone(context, graph) && worth_f32(context, graph) {
                let found = by_lanczos(context, solver, graph, Precision::Single, &enough)?;
                if enough(found.root, found.bound.root) && found.root > RESOLVED.sqrt() * root {
                    return Ok(found);
                }
            }
            let found = by_lanczos(context, solver, graph, Precision::Double, &enough)?;
            // The norm knows nothing of T, which linear features can make tiny or 0 wherever there are edges.
            let is_unresolved =
                (SMALLEST_ROOT * graph.prepared.norm_bound..RESOLVED.sqrt() * root).contains(&found.bound.root);
            let is_zero = [Scalar::Odd, Scalar::Even]
                .iter()
                .all(|&scalar| solver.krylov.steps() > 0 && solver.krylov.get(1, scalar)[0] == 0.0);
            match is_unresolved && !(is_zero && matches!(until, Until::Known { .. })) {
                true => enclose(context, solver, &Arc::new(graph.with_radius(found.bound)), floor, until),
                false => Ok(found),
            }
        }
    }
}

fn by_lanczos(
    context: Context<'_>,
    solver: &mut PairSolver,
    graph: &Arc<UniqueGraph>,
    precision: Precision,
    enough: &dyn Fn(f64, f64) -> bool,
) -> Result<Enclosure, Shortage> {
    let (operator, root, alone) = (graph.operator(), graph.radius.root, runs_alone(context, graph));
    let pair = (!alone).then(|| GraphBlock::of([graph.clone()]));
    let pair = pair
        .as_ref()
        .map(Pairs::within)
        .map(|pair| (pair, Method::for_radius(context, pair, precision, Recurrence::Lanczos)));
    let precision = pair.map_or(Precision::Double, |(_, method)| method.precision);
    let (unit, margin) = (graph.unit(precision), if precision == Precision::Single { F32_MARGIN } else { 0.0 });
    // The operator is A for a graph alone, unless it is signed: A² and W have the radius's square.
    let root_of = |scaled: f64| unit * if alone && !operator.signed { scaled } else { scaled.sqrt() };
    let (mut lower, mut upper) = (0.0, (root / unit).powi(2) * (1.0 + 1e-12 + margin));
    let proceed = &mut |krylov: &KrylovScalars| {
        let steps = krylov.steps();
        // A look reads every step so far, so later looks are spaced out.
        if steps >= 2 && (steps < 32 || steps.is_multiple_of(8)) {
            (lower, upper) = enclose_radius(krylov, lower, upper);
        }
        let is_at_rounding = upper - lower <= (1e-11 + margin) * upper.max(1e-3);
        !enough(root_of(lower * (1.0 - margin)), root_of(upper * (1.0 + margin)))
            && !is_at_rounding
            && steps < MAX_STEPS
    };
    let multiply = |x: &[f64], y: &mut [f64]| operator.multiply(x, y, |weight| weight);
    solver.krylov.reset(1, Recurrence::Lanczos, Form::Symmetric);
    if let Some((pair, method)) = pair {
        solver.run_from_identity(context, pair, method, proceed)?;
    } else if !operator.signed {
        closed_form::run_alone(graph, |_| 1.0, (root, multiply), &mut solver.krylov, proceed);
    } else {
        let (initial, mut halfway) = (|v: usize| mix(v as u64) as i64 as f64 / i64::MAX as f64, vec![0.0; graph.len()]);
        let twice = |x: &[f64], y: &mut [f64]| {
            multiply(x, &mut halfway);
            multiply(&halfway, y);
        };
        closed_form::run_alone(
            graph,
            |v| (initial(v) + initial(v).signum()) / LEAST_COMPONENT,
            (root * root, twice),
            &mut solver.krylov,
            proceed,
        );
    }
    let (lower, upper) = (root_of(lower * (1.0 - margin)), root_of(upper * (1.0 + 1e-12 + margin)).min(root));
    Ok(Enclosure { root: lower, bound: RadiusBound { root: upper, lower_root: lower, transient: 1.0 } })
}

/// X ↦ W X keeps positive semi-definite matrices so. The norm of its k-th power is therefore at most ‖W^k I‖, whose
/// k-th root bounds the radius and tends to it. For a graph alone, ‖|A|^k 1‖ does the same for A.
///
/// The growth over the later half of the steps estimates the radius long before that bound nears it. With a
/// `precision`, a large graph's search ends once the estimate is steady.
fn by_powers(
    context: Context<'_>,
    solver: &mut PairSolver,
    graph: &Arc<UniqueGraph>,
    floor: f64,
    precision: Option<f64>,
    enough: &dyn Fn(f64, f64) -> bool,
) -> Result<Enclosure, Shortage> {
    let (operator, unit, alone) = (graph.operator(), graph.radius.root, runs_alone(context, graph));
    // Walks that end have ended by half of this: they cannot outlast the vertices, or the chains outside all cycles.
    let first_estimate = if graph.len() <= SMALL { 2 * graph.len() + 16 } else { 2 * longest_chain(operator) + 24 };
    let (mut lower, mut latest, mut upper, mut steady, mut certified) = (0.0, 0.0, unit, false, 0);
    // For each k, the logarithm of the root of the k-th power's norm.
    let mut logs = Vec::new();
    let proceed = &mut |krylov: &KrylovScalars| {
        let (steps, square) = (krylov.steps(), krylov.get(krylov.steps(), Scalar::Even)[0]);
        let log_norm = square.ln() / 2.0 + krylov.exponents(steps).map_or(0.0, |lacking| lacking[0] * LN_2);
        logs.push(if alone { log_norm } else { log_norm / 2.0 } + steps as f64 * unit.ln());
        if steps > 0 && (logs[steps] / steps as f64).exp() < upper {
            (upper, certified) = ((logs[steps] / steps as f64).exp(), steps);
        }
        if square == 0.0 && steps == 0 {
            upper = 0.0;
        }
        let growth = |from: usize, to: usize| (logs[to] - logs[from]) / (to - from) as f64;
        let estimate = |steps: usize| growth(steps / 2, steps).exp();
        if steps >= first_estimate && square > 0.0 {
            // Around a cycle of unequal weights the growth swings. One of these spans is a whole number of turns.
            let starts = steps / 2 - graph.len().min(steps / 4)..=steps / 2;
            (latest, lower) =
                (estimate(steps), starts.map(|from| growth(from, steps)).fold(f64::INFINITY, f64::min).exp());
            let is_steady = |precision: f64| {
                (estimate(steps * 3 / 4) / latest - 1.0).abs() <= precision.max(GENERAL_PRECISION / 4.0)
            };
            steady = graph.len() > SMALL && precision.is_some_and(is_steady);
        }
        lower = lower.min(upper);
        square > 0.0
            && square.is_finite()
            && !steady
            && !enough(lower, upper)
            && steps < MAX_STEPS.max(2 * first_estimate)
    };
    if alone {
        solver.krylov.reset(1, Recurrence::ScaledPowers, Form::Symmetric);
        closed_form::run_alone(
            graph,
            |_| 1.0,
            (unit, |x: &[f64], y: &mut [f64]| operator.multiply(x, y, f64::abs)),
            &mut solver.krylov,
            proceed,
        );
    } else {
        let block = GraphBlock::of([graph.clone()]);
        let method = Method::for_radius(context, Pairs::within(&block), Precision::Double, Recurrence::ScaledPowers);
        solver.run_from_identity(context, Pairs::within(&block), method, proceed)?;
    }
    let root = upper.max(floor);
    let excess = logs[..certified].iter().enumerate().map(|(k, log)| log - k as f64 * root.ln()).fold(0.0, f64::max);
    Ok(Enclosure {
        // Where it can be had, only a certified bound is safe to name.
        root: if steady {
            upper.min(latest * (1.0 + GENERAL_PRECISION))
        } else if lower > 0.0 {
            upper
        } else {
            0.0
        },
        bound: if root < unit {
            RadiusBound { root, lower_root: lower, transient: excess.exp() }
        } else {
            graph.radius
        },
    })
}

/// The most links on a way into the graph's cycles plus the most on a way out of them, or on any way if it has none.
fn longest_chain(operator: &GraphOperator) -> usize {
    let forwards: Vec<(usize, usize)> =
        operator.all_links().map(|(source, link)| (source, link.target as usize)).collect();
    let mut backwards: Vec<(usize, usize)> = forwards.iter().map(|&(source, target)| (target, source)).collect();
    backwards.sort_unstable();
    // The rounds in which vertices that nothing leads to can be taken away.
    let rounds = |links: &[(usize, usize)]| {
        let mut entering = vec![0; operator.len()];
        links.iter().for_each(|&(_, target)| entering[target] += 1);
        let (mut free, mut rounds) = (Vec::from_iter((0..operator.len()).filter(|&v| entering[v] == 0)), 0);
        while !free.is_empty() {
            for source in std::mem::take(&mut free) {
                for &(_, target) in
                    links[links.partition_point(|link| link.0 < source)..].iter().take_while(|link| link.0 == source)
                {
                    entering[target] -= 1;
                    free.extend((entering[target] == 0).then_some(target));
                }
            }
            rounds += 1;
        }
        rounds
    };
    rounds(&forwards) + rounds(&backwards)
}
