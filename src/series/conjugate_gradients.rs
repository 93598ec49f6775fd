//! pᵀ(I − λW)⁻¹q by conjugate gradients, from the scalars alone: the solution is never formed.
//!
//! CG is the LDLᵀ factorisation of I − λJ, with J the Jacobi matrix of W (Golub and Meurant,
//! "Matrices, Moments and Quadrature"). The walk part is summed directly, never by subtracting
//! the length-0 term, so it keeps its digits when λ is tiny.

use super::estimate::Estimate;
use super::lanes::{Flags, Lanes, ONE, ZERO, all};
use super::scalars::{KrylovScalars, Recurrence, Scalar};

/// How much each step can magnify the moments' rounding: the mean of (1 + |θ|/ρ)² over the nodes θ.
pub(super) const MAGNIFICATION: f64 = 2.6;

/// How far rounding may put a node of Gauss's rule outside ±ρ, as a share of ρ.
const OVERSHOOT: f64 = 0.01;

/// Roundings that each Lanczos vector carries, as a share of its norm.
const VECTOR_ROUNDINGS: f64 = 4.0;

/// What step k + 1 adds to the Jacobi matrix.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    /// The diagonal entry k and the squared off-diagonal entry after it.
    pub diagonal: Lanes,
    pub coupling: Lanes,
    /// The range of the next diagonal entry, given a spectrum within ±ρ. Its ends give the two
    /// Gauss–Radau rules, which enclose the sum. It is unbounded where the scalars contradict ρ.
    pub next_low: Lanes,
    pub next_high: Lanes,
    /// The size of the terms that cancelled in finding the coupling from moments.
    pub cancelled: Lanes,
    /// Whether a further level means anything.
    pub sound: Flags,
}

#[derive(Debug, Default)]
pub(super) struct Jacobi {
    /// ‖x₀‖².
    pub mass: Lanes,
    pub levels: Vec<Level>,
    /// Two rows of Chebyshev's algorithm.
    mixed: Vec<[Lanes; 2]>,
}

impl Jacobi {
    #[inline(always)]
    pub fn build(&mut self, krylov: &KrylovScalars, first: usize, radius: Lanes) {
        let (steps, from_moments) = (krylov.steps(), krylov.recurrence != Recurrence::Lanczos);
        self.mass = krylov.lanes(0, Scalar::Even, first);
        self.levels.clear();
        self.mixed.clear();
        if from_moments {
            for length in 0..=2 * steps {
                self.mixed.push([krylov.moment(length, first), ZERO]);
            }
        }
        let (mut coupling, mut last_ratio, mut magnification) = (ZERO, ZERO, 1.0);
        let (mut low_carry, mut high_carry, mut consistent) = (ZERO, ZERO, Flags::ALL);
        for k in 0..steps {
            let (diagonal, cancelled);
            if from_moments {
                // mixed[l] holds ⟨π_k, x^l⟩ and ⟨π_{k−1}, x^l⟩ for the monic orthogonal polynomials π.
                let inverse_norm = ONE / self.mixed[k][0].max(all(1e-300));
                let ratio = self.mixed[k + 1][0] * inverse_norm;
                (diagonal, last_ratio) = (ratio - last_ratio, ratio);
                for l in k + 1..2 * steps - k {
                    let [current, previous] = self.mixed[l];
                    self.mixed[l] = [self.mixed[l + 1][0] - diagonal * current - coupling * previous, current];
                }
                coupling = self.mixed[k + 1][0] * inverse_norm;
                magnification *= MAGNIFICATION;
                cancelled = krylov.moment(2 * k + 2, first) * all(magnification);
            } else {
                diagonal = krylov.lanes(k + 1, Scalar::Odd, first);
                (coupling, cancelled) = (krylov.lanes(k + 1, Scalar::Even, first), ZERO);
            }
            let (low_pivot, high_pivot) = (radius + diagonal - low_carry, radius - diagonal - high_carry);
            // After a coupling that is only rounding, this level is noise over noise, and its node can be anywhere.
            if let Some(before) = self.levels.last_mut().filter(|_| from_moments) {
                before.sound = before.sound & (radius * all(-OVERSHOOT)).at_most(low_pivot.min(high_pivot));
            }
            let shared = coupling / (low_pivot * high_pivot);
            (low_carry, high_carry) = (shared * high_pivot, shared * low_pivot);
            consistent = consistent
                & ZERO.below(low_pivot.min(high_pivot).min(coupling))
                & (low_carry + high_carry).at_most(radius + radius);
            self.levels.push(Level {
                diagonal,
                coupling,
                next_low: consistent.pick(low_carry - radius, all(-1e100)),
                next_high: consistent.pick(radius - high_carry, all(1e100)),
                cancelled,
                sound: if from_moments { consistent } else { coupling.is_finite() },
            });
        }
    }
}

/// p = q: the value converges with the square of the residual, between two Gauss–Radau bounds.
#[inline(always)]
pub(super) fn symmetric(jacobi: &Jacobi, estimate: &mut Estimate) {
    let (x, least, most) = (estimate.x, ONE - estimate.s, ONE + estimate.s);
    let (mut walk, mut residual, mut carry, mut leverage) =
        (ZERO, jacobi.mass, ZERO, all(estimate.tolerances.roundoff));
    for (k, level) in jacobi.levels.iter().enumerate() {
        let inverse_pivot = ONE / (ONE - x * level.diagonal - carry);
        let gained = residual * inverse_pivot;
        walk = walk + if k == 0 { gained * x * level.diagonal } else { gained };
        let step = x * inverse_pivot;
        carry = x * level.coupling * step;
        residual = gained * carry;
        leverage = leverage * step * step;
        // The rest of the sum is the residual over a last pivot that lies between these two.
        let small = (ONE - x * level.next_high - carry).max(least).min(most);
        let large = (ONE - x * level.next_low - carry).max(least).min(most);
        let half = all(0.5) * residual / (small * large);
        let (middle, radius) = (half * (large + small), half * (large - small));
        // A negative residual is rounding noise, or worse: all of it counts as error.
        let truncation = ZERO.at_most(residual).pick(radius.abs(), middle.abs() + radius.abs());
        if estimate.offer(walk + middle, truncation, leverage * level.cancelled) {
            return;
        }
        estimate.hopeful = estimate.hopeful & level.sound;
    }
}

/// p ≠ q, under Lanczos's recurrence: the error is at most ‖p‖ ‖residual‖ / (1 − λρ).
///
/// The vectors' entries cancel, so rounding is a share of ‖p‖ ‖q‖ however small the sum is. Where the walks start at
/// vertices that few of them leave, that is too much, and the pair is given up.
#[inline(always)]
pub(super) fn unequal_ends(krylov: &KrylovScalars, first: usize, start_norm: Lanes, estimate: &mut Estimate) {
    let (x, leverage) = (estimate.x, start_norm / (ONE - estimate.s));
    let mut norm = krylov.lanes(0, Scalar::Even, first).sqrt();
    let (mut walk, mut residual, mut direction, mut multiplier) = (ZERO, norm, ZERO, ZERO);
    let noise = all(VECTOR_ROUNDINGS * estimate.tolerances.roundoff) * estimate.s * leverage * norm;
    for k in 0..krylov.steps() {
        let diagonal = krylov.lanes(k + 1, Scalar::Odd, first);
        let inverse_pivot = ONE / (ONE - x * diagonal - multiplier * x * norm);
        direction = krylov.lanes(k, Scalar::WithStart, first) / norm.max(all(1e-150)) + multiplier * direction;
        let gained = residual * direction * inverse_pivot;
        walk = walk + if k == 0 { gained * x * diagonal } else { gained };
        norm = krylov.lanes(k + 1, Scalar::Even, first).sqrt();
        multiplier = x * norm * inverse_pivot;
        residual = residual * multiplier;
        if estimate.offer(walk, residual.abs() * leverage, noise) {
            return;
        }
    }
    let largest = estimate.magnitude_at((walk.abs() + residual.abs() * leverage) * estimate.scale);
    let room = all(0.5 * (estimate.tolerances.total - estimate.tolerances.rounding)) * largest;
    estimate.hopeful = walk.is_finite() & (noise * estimate.scale).at_most(room);
}
