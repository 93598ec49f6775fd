//! pᵀexp(λW)p from Lanczos's coefficients, for a large λρ where the plain series would be long.
//!
//! Gauss's rule is a lower bound and the Gauss–Radau rule with a node at ρ an upper one. Both are
//! e₁ᵀexp(λJ)e₁ for a small tridiagonal J, found by a scaled and truncated Taylor series whose
//! scaling and order come from a norm bound (Al-Mohy and Higham 2011).

use super::conjugate_gradients::Jacobi;
use super::estimate::Estimate;
use super::lanes::{Flags, LANES, Lanes, ZERO};

/// Up to this norm the series is summed as it is, without its first term.
const SMALL_NORM: f64 = 2.0;
/// Beyond it J is shifted until no entry is negative. Nothing cancels then, so only overflow limits
/// the norm of one scaling step.
const STEP_NORM: f64 = 256.0;

/// A squared coupling this far below the largest squared entry so far is rounding: fifty ulps, squared.
const EXHAUSTED: f64 = 1e-28;

#[derive(Debug, Default)]
pub(super) struct Workspace {
    diagonal: Vec<f64>,
    /// Entry i joins rows i − 1 and i. Like the vectors it has a zero at each end.
    off_diagonal: Vec<f64>,
    term: Vec<f64>,
    next: Vec<f64>,
    total: Vec<f64>,
}

#[inline(always)]
pub(super) fn quadrature(jacobi: &Jacobi, workspace: &mut Workspace, estimate: &mut Estimate) {
    let (mut walk, mut truncation, mut finite) = (ZERO, Lanes([f64::INFINITY; LANES]), [true; LANES]);
    let least_magnitude = estimate.magnitude_at(ZERO);
    for (lane, finite) in finite.iter_mut().enumerate() {
        let (x, s, mass) = (estimate.x.0[lane], estimate.s.0[lane], jacobi.mass.0[lane]);
        let shift = estimate.shift.map_or(0.0, |shift| shift.0[lane] * std::f64::consts::LN_2);
        // Beside graphs of far larger radius, most normalised entries are nothing at all.
        let most = if mass == 0.0 { 0.0 } else { mass * (s - shift).exp() };
        if most * estimate.scale.0[lane] <= f64::EPSILON * least_magnitude.0[lane] {
            truncation.0[lane] = most;
            continue;
        }
        // Once the Krylov space is exhausted, further levels are noise.
        let mut size = if estimate.tolerances.signed { (s / x).powi(2) } else { 0.0 };
        let exhausted = jacobi.levels.iter().position(|level| {
            size = level.diagonal.0[lane].powi(2).max(level.coupling.0[lane]).max(size);
            level.coupling.0[lane] <= EXHAUSTED * size
        });
        let levels = &jacobi.levels[..exhausted.map_or(jacobi.levels.len(), |last| last + 1)];
        let rows = || levels.iter().map(|level| (x * level.diagonal.0[lane], x * level.coupling.0[lane].sqrt()));
        let lower = mass * workspace.walks(rows(), shift);
        let last = levels.last().map_or(s, |level| (x * level.next_high.0[lane]).min(s));
        let upper =
            if exhausted.is_some() { lower } else { mass * workspace.walks(rows().chain([(last, 0.0)]), shift) };
        (walk.0[lane], truncation.0[lane]) = (lower, (upper - lower).abs());
        *finite = lower.is_finite();
        // One pair that needs another step is enough to know.
        if truncation.0[lane] * estimate.scale.0[lane]
            > estimate.tolerances.truncation * estimate.magnitude_at(walk * estimate.scale).0[lane]
        {
            break;
        }
    }
    estimate.offer(walk, truncation, ZERO);
    estimate.hopeful = Flags::from_bools(finite);
}

impl Workspace {
    /// (e₁ᵀexp(J)e₁ − 1) / e^shift, for J given by rows of (diagonal entry, entry to its right).
    #[inline(always)]
    fn walks(&mut self, rows: impl Iterator<Item = (f64, f64)>, shift: f64) -> f64 {
        // e₁ᵀexp(J)e₁ = ‖exp(J/2)e₁‖², at half the norm.
        self.diagonal.clear();
        self.off_diagonal.clear();
        self.off_diagonal.push(0.0);
        for (diagonal, right) in rows {
            self.diagonal.push(diagonal / 2.0);
            self.off_diagonal.push(right / 2.0);
        }
        let size = self.diagonal.len();
        self.off_diagonal[size] = 0.0;
        for vector in [&mut self.term, &mut self.next, &mut self.total] {
            vector.clear();
            vector.resize(size + 2, 0.0);
        }
        let norm = self.norm();
        if !norm.is_finite() {
            return f64::NAN;
        }
        if norm <= SMALL_NORM {
            self.term[1] = 1.0;
            self.add_series(norm, 1.0);
            return (2.0 * self.total[1] + self.total.iter().map(|v| v * v).sum::<f64>()) * (-shift).exp();
        }
        let lift = -self.diagonal.iter().copied().fold(f64::INFINITY, f64::min);
        self.diagonal.iter_mut().for_each(|entry| *entry += lift);
        let norm = self.norm();
        let scaling = (norm / STEP_NORM).ceil().max(1.0);
        let mut log_length = 0.0;
        self.total[1] = 1.0;
        for _ in 0..scaling as usize {
            self.term.copy_from_slice(&self.total);
            self.add_series(norm / scaling, 1.0 / scaling);
            let length = self.total.iter().map(|v| v * v).sum::<f64>().sqrt();
            self.total.iter_mut().for_each(|v| *v /= length);
            log_length += length.ln();
        }
        (2.0 * (log_length - lift) - shift).exp() - (-shift).exp()
    }

    fn norm(&self) -> f64 {
        let rows = self.diagonal.iter().zip(self.off_diagonal.windows(2));
        rows.map(|(diagonal, sides)| diagonal.abs() + sides[0] + sides[1])
            .fold(0.0, |most, row| if row <= most { most } else { row })
    }

    /// Adds the terms of exp(step · J) `term` after the first to `total`; `norm` bounds step · J.
    #[inline(always)]
    fn add_series(&mut self, norm: f64, step: f64) {
        let size = self.diagonal.len();
        // The last rows are reached late, and the bound at ρ rests on them.
        // Nine deviations past its mean, and a dozen terms more, a Poisson tail is below f64's rounding.
        let order = size + (norm + 9.0 * norm.sqrt() + 12.0) as usize;
        for length in 1..=order {
            let factor = step / length as f64;
            let (term, next, total) = (&self.term[..size + 2], &mut self.next[1..=size], &mut self.total[1..=size]);
            let (diagonal, sides) = (&self.diagonal[..size], &self.off_diagonal[..=size]);
            for i in 0..size {
                next[i] = factor * (sides[i] * term[i] + diagonal[i] * term[i + 1] + sides[i + 1] * term[i + 2]);
                total[i] += next[i];
            }
            std::mem::swap(&mut self.term, &mut self.next);
        }
    }
}
