//! A short basis for the geometric series near its bound, where powers would need thousands of terms.
//!
//! With a = √λ x for an eigenvalue x of one graph, and b for one of the other, the kernel sums 1/(1 − ab) over both spectra.
//! That is 1 + ab + (ab)² Σ φⱼ(a) φⱼ(b), with the rational functions of Takenaka and Malmquist,
//!
//! φⱼ(a) = √(1 − zⱼ²) / (1 − zⱼa) · Π (a − zᵢ) / (1 − zᵢa) over i < j.
//!
//! For well-placed zeros z, a few dozen of them are enough. A graph's sums of φⱼ over its spectrum come from its Jacobi
//! matrix, so its own matrix must be self-adjoint.

use std::sync::OnceLock;

use crate::config::Series;
use crate::context::Context;
use crate::limits::MAX_STEPS;
use crate::prepare::{Form, JacobiMatrix, Precision, UniqueGraph};
use crate::routes::flat::{FlatIterate, Weights};
use crate::series::{KrylovScalars, Recurrence, Scalar};

/// Below this λρ, powers cost less than Lanczos's recurrence and the basis do.
const LEAST_LAMBDA_RHO: f64 = 0.8;
/// Errors are shares of ‖Ap‖ ‖Aq‖, and the promise is at least a share of ⟨Ap, Aq⟩. This is the least ratio of the two.
const LEAST_COSINE: f64 = 1.0 / 32.0;
/// Each graph's Jacobi matrix and the basis share the truncation.
const SHARE: f64 = 1.0 / 3.0;
/// The points among which zeros are chosen. They lie so close that what is left between two of them is within a tenth.
const POINTS: usize = 2048;
/// Zeros are listed until this is left, which is below the goal for any tolerance.
const LEAST_LEFT: f64 = 1e-19;

/// Whether the basis is worth a look where λρ is `s`.
pub(super) fn applies(context: Context<'_>, s: f64) -> bool {
    let series = context.series;
    let is_geometric = series.kind == Series::Geometric && series.is_quadrature() && !context.spec.is_cartesian();
    is_geometric && (LEAST_LAMBDA_RHO..1.0).contains(&s)
}

/// The zeros for all graphs whose λρ is at most `s`. They are the same for a range of it, so that vectors can be kept.
pub(super) fn zeros(s: f64, error: f64) -> &'static [f64] {
    static BY_HALVINGS: [OnceLock<(Vec<f64>, Vec<f64>)>; 64] = [const { OnceLock::new() }; 64];
    let halvings = (-(1.0 - s).log2()).ceil();
    let (zeros, left) = BY_HALVINGS[halvings as usize].get_or_init(|| list_zeros((-halvings).exp2()));
    &zeros[..left.partition_point(|&left| left > SHARE * error * LEAST_COSINE.powi(2))]
}

/// For a² ≤ 1 − `gap`: the zeros, and before each one a bound on the rest of the sum. The next lies where that is largest.
fn list_zeros(gap: f64) -> (Vec<f64>, Vec<f64>) {
    // Under artanh, the product's factors all have the same shape.
    let reach = (1.0 + (1.0 - gap).sqrt()).ln() - 0.5 * gap.ln();
    let places = (0..=POINTS).map(|point| reach * (std::f64::consts::PI * point as f64 / POINTS as f64).cos());
    let mut points: Vec<(f64, f64)> = places.map(|place| (place.tanh(), 1.1 * place.cosh().powi(2))).collect();
    let (mut zeros, mut left) = (Vec::new(), Vec::new());
    while let Some(&(zero, most)) = points.iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|most| most.1 > LEAST_LEFT)
    {
        points.iter_mut().for_each(|(a, rest)| *rest *= ((*a - zero) / (1.0 - *a * zero)).powi(2));
        zeros.push(zero);
        left.push(most);
    }
    (zeros, left)
}

/// It serves every λ and every partner. `None` if the graph cannot have one, or the run is cancelled.
pub(super) fn jacobi_matrix<'a>(context: Context<'_>, graph: &'a UniqueGraph) -> Option<&'a JacobiMatrix> {
    if graph.jacobi.get().is_none() {
        let found = tridiagonalise(context, graph).map(Box::new);
        context.runtime.monitor.check().ok()?;
        drop(graph.jacobi.set(found));
    }
    graph.jacobi.get()?.as_deref()
}

fn tridiagonalise(context: Context<'_>, graph: &UniqueGraph) -> Option<JacobiMatrix> {
    let (operator, unit) =
        (Some(graph.operator()).filter(|own| own.form != Form::General)?, graph.unit(Precision::Double));
    let multiply = |x: &[f64], y: &mut [f64]| operator.multiply(x, y, |weight| weight);
    let stepped = |x: &[f64]| {
        let mut y = vec![0.0; x.len()];
        operator.multiply(x, &mut y, |weight| weight / unit);
        y
    };
    let (mass, is_symmetric) = (&operator.mass, operator.form == Form::Symmetric);
    let starts = stepped(&Vec::from_iter(operator.start.iter().zip(mass).map(|(start, mass)| start / mass)));
    let stops = stepped(&operator.stop);
    let first_count = operator.start.iter().zip(&stops).map(|(start, stop)| start * stop).sum();
    let (norm, norms) = (operator.norm(&stops), operator.norm(&stops) * operator.norm(&starts));
    if norms == 0.0 {
        return Some(JacobiMatrix { first_count, rows: Vec::new() });
    }
    let second_count: f64 = starts.iter().zip(&stops).zip(mass).map(|((start, stop), mass)| start * stop * mass).sum();
    let (cosine, x) = (second_count.abs() / norms, context.series.largest_lambda().sqrt() * graph.radius.root);
    let goal = SHARE * context.series.closed_form_error() * LEAST_COSINE * cosine * (1.0 - x);
    // With unequal ends, rounding is a share of the norms however small the sum is.
    let rounds_little = 4.0 * f64::EPSILON / (cosine * (1.0 - x * x)).powi(2) <= context.series.closed_form_error();
    if !(is_symmetric || cosine >= LEAST_COSINE && rounds_little) {
        return None;
    }

    let (mut flat, mut krylov) = (FlatIterate::default(), KrylovScalars::default());
    (0..mass.len()).for_each(|v| flat.push(Weights::ONE, [stops[v], mass[v], starts[v] * mass[v]], [1.0; 3], 0));
    // The residuals of CG on I ∓ xA, and what each pivot passes on. No partner's |b| exceeds 1.
    let (mut solves, mut rows, mut is_done) = ([(x, 1.0, 0.0), (-x, 1.0, 0.0)], Vec::new(), false);
    krylov.reset(1, Recurrence::Lanczos, operator.form);
    flat.run(&mut krylov, unit, multiply, &mut |krylov| {
        let Some(last) = krylov.steps().checked_sub(1) else { return true };
        let (diagonal, side) = (krylov.get(last + 1, Scalar::Odd)[0], krylov.get(last + 1, Scalar::Even)[0].sqrt());
        let start = krylov.get(last, Scalar::WithStart)[0] * krylov.normaliser(last, 0);
        rows.push([diagonal, side, if is_symmetric && last > 0 { 0.0 } else { norm * start }]);
        for (x, residual, carry) in &mut solves {
            let ratio = *x * side / (1.0 - *x * diagonal - *carry);
            (*residual, *carry) = (*residual * ratio.abs(), *x * side * ratio);
        }
        is_done = solves.iter().all(|solve| solve.1.powi(1 + i32::from(is_symmetric)) <= goal);
        !is_done && rows.len() < MAX_STEPS && !context.runtime.monitor.is_cancelled()
    });
    is_done.then_some(JacobiMatrix { first_count, rows })
}

/// The powers that would do as well, for a pair whose other graph has no Jacobi matrix.
pub(super) fn equivalent_terms(s: f64, error: f64) -> usize {
    3 + ((error * LEAST_COSINE.powi(2) * (1.0 - s)).ln() / s.ln()) as usize
}

/// A graph's vector after its length-0 term, divided by √s and by its scale. It has one more entry than there are zeros.
pub(super) fn walks(jacobi: &JacobiMatrix, s: f64, zeros: &[f64]) -> Vec<f64> {
    let (x, rows) = (s.sqrt(), &jacobi.rows);
    // The reciprocal pivots of each I − zxJ. With the zeros in the inner loop, no division waits for another.
    let (mut pivots, mut carries) = (Vec::with_capacity(rows.len() * zeros.len()), vec![0.0; zeros.len()]);
    for &[diagonal, side, _] in rows {
        pivots.extend(zeros.iter().zip(&mut carries).map(|(zero, carry)| {
            let pivot = 1.0 / (1.0 - zero * x * diagonal - *carry);
            *carry = (zero * x * side).powi(2) * pivot;
            pivot
        }));
    }
    let (mut vector, mut solved, mut walks) = (vec![0.0; rows.len()], vec![0.0; rows.len()], vec![jacobi.first_count]);
    vector.iter_mut().take(1).for_each(|first| *first = x);
    for (place, &zero) in zeros.iter().enumerate() {
        let (pivot, mut carry) = (|k: usize| pivots[k * zeros.len() + place], 0.0);
        for (k, &[_, side, _]) in rows.iter().enumerate() {
            let entry = vector[k] + carry;
            (solved[k], carry) = (entry * pivot(k), entry * (zero * x * side * pivot(k)));
        }
        let (mut below, mut sum) = (0.0, 0.0);
        for (k, &[diagonal, side, start]) in rows.iter().enumerate().rev() {
            let entry = solved[k] + zero * x * side * pivot(k) * below;
            vector[k] = (x * diagonal - zero) * entry + x * side * below;
            vector.get_mut(k + 1).into_iter().for_each(|next| *next += x * side * entry);
            (below, sum) = (entry, sum + start * entry);
        }
        walks.push((1.0 - zero * zero).sqrt() * sum);
    }
    walks
}
