//! pᵀexp(λW)p from a few moments, for a small λρ.
//!
//! The Taylor series goes on past the known moments with those of Gauss's rule, which the known ones
//! determine. What the rule misses is σ λ²ᵏ/(2k)! times a mean of exp(λx) over its nodes and one more point,
//! where σ is the part of the last moment that the earlier ones do not explain. That is a small part, so
//! this saves a product or so over cutting the series.

use super::conjugate_gradients::Jacobi;
use super::estimate::Estimate;
use super::lanes::{Flags, Lanes, ONE, ZERO, all};
use super::spec::SeriesSpec;

#[derive(Debug, Default)]
pub(super) struct GaussMoments {
    /// From length 1 to an even length.
    moments: Vec<Lanes>,
    /// The Jacobi matrix up to each pair's last sound level, and the vector that it is applied to.
    rows: Vec<[Lanes; 3]>,
}

impl GaussMoments {
    /// `s` is the largest among the pairs and the values of λ.
    #[inline(always)]
    pub fn extend(&mut self, jacobi: &Jacobi, series: &SeriesSpec, s: f64) {
        let mut alive = Flags::ALL;
        self.rows.clear();
        for (k, level) in jacobi.levels.iter().enumerate() {
            let diagonal = alive.pick(level.diagonal, ZERO);
            alive = alive & level.sound;
            self.rows.push([diagonal, alive.pick(level.coupling, ZERO).sqrt(), if k == 0 { ONE } else { ZERO }]);
        }
        self.moments.clear();
        for _ in 0..series.moments_needed(s, false, 64).unwrap_or(64) / 2 + 2 {
            let (mut odd, mut even, mut from_above) = (ZERO, ZERO, ZERO);
            for k in 0..self.rows.len() {
                let [diagonal, side, entry] = self.rows[k];
                let below = self.rows.get(k + 1).map_or(ZERO, |row| row[2]);
                let next = from_above + diagonal * entry + side * below;
                (odd, even, from_above) = (odd + next * entry, even + next * next, side * entry);
                self.rows[k][2] = next;
            }
            self.moments.extend([jacobi.mass * odd, jacobi.mass * even]);
        }
    }

    #[inline(always)]
    pub fn sum(&self, jacobi: &Jacobi, estimate: &mut Estimate) {
        let (x, s) = (estimate.x, estimate.s);
        let (mut walk, mut power, mut term) = (ZERO, ONE, ZERO);
        for (length, &moment) in (1..).zip(&self.moments) {
            power = power * x * all(1.0 / f64::from(length));
            term = power * moment;
            walk = walk + term;
        }
        let decay = s * all(1.0 / (self.moments.len() + 1) as f64);
        let tail = term * decay / (ONE - decay);
        // exp(y) ≤ 1 + y + y² (1/2 + s/6 + s²/12) for |y| ≤ s ≤ 2.5.
        let curvature = s * s * (all(0.5) + s * (all(1.0 / 6.0) + s * all(1.0 / 12.0)));

        let (mut missed, mut error, mut noise) = (ZERO, ZERO, ZERO);
        let (mut alive, mut sigma, mut nodes, mut power) = (Flags::ALL, jacobi.mass, ZERO, ONE);
        for (k, level) in (1..).zip(&jacobi.levels) {
            let (order, share) = (f64::from(2 * k), all(1.0 / f64::from(2 * k + 1)));
            (sigma, nodes) = (sigma * level.coupling, nodes + level.diagonal);
            power = power * x * x * all(1.0 / (order * (order - 1.0)));
            let middle = power * sigma * (ONE + all(2.0) * x * nodes * share + all(0.5) * curvature);
            let radius = power * sigma.abs() * (s * share + all(0.5) * curvature);
            // A negative σ is rounding noise, or worse: all of it counts as error.
            error = alive.pick(ZERO.at_most(sigma).pick(radius, radius + middle.abs()), error);
            missed = alive.pick(middle, missed);
            noise = alive.pick(power * level.cancelled * (ONE + s + curvature), noise);
            alive = alive & level.sound;
        }
        estimate.offer(walk + missed, error + tail, noise * all(estimate.tolerances.roundoff));
        estimate.hopeful = alive;
    }
}
