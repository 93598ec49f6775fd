//! pᵀexp(λW)p from a few moments.
//!
//! The Taylor series goes on past the known moments with those of Gauss's rule, which the known ones
//! determine. What the rule misses is σ λ²ᵏ/(2k)! times a mean of exp(λx) over its nodes and one more point,
//! where σ is the part of the last moment that the earlier ones do not explain. For a small λρ that mean is
//! known well enough. For a larger one, the Gauss–Radau rule with a node at ρ bounds the sum from above.

use super::conjugate_gradients::{Jacobi, MAGNIFICATION};
use super::estimate::Estimate;
use super::lanes::{Flags, Lanes, ONE, ZERO, all};
use super::spec::SeriesSpec;

/// The most moments that a rule is extended to. They are enough for the largest λρ that comes here.
const MOST_MOMENTS: usize = 160;

#[derive(Debug, Default)]
pub(super) struct GaussMoments {
    /// Those of Gauss's rule and of Radau's, from length 1 to an even length.
    gauss: Vec<Lanes>,
    radau: Vec<Lanes>,
    /// A rule's Jacobi matrix, and the vector that it is applied to.
    rows: Vec<[Lanes; 3]>,
}

/// Twice `count` moments of the rule in `rows`.
#[inline(always)]
fn list_moments(rows: &mut [[Lanes; 3]], mass: Lanes, count: usize, moments: &mut Vec<Lanes>) {
    rows[0][2] = ONE;
    moments.clear();
    for step in 0..count {
        let (mut odd, mut even, mut from_above) = (ZERO, ZERO, ZERO);
        for k in 0..rows.len().min(step + 2) {
            let [diagonal, side, entry] = rows[k];
            let below = rows.get(k + 1).map_or(ZERO, |row| row[2]);
            let next = from_above + diagonal * entry + side * below;
            (odd, even, from_above) = (odd + next * entry, even + next * next, side * entry);
            rows[k][2] = next;
        }
        moments.extend([mass * odd, mass * even]);
    }
}

/// The series with these moments, and a bound on its rest.
#[inline(always)]
fn add_up(moments: &[Lanes], estimate: &Estimate) -> (Lanes, Lanes) {
    let (mut walk, mut power, mut term) = (ZERO, ONE, ZERO);
    for (length, &moment) in (1..).zip(moments) {
        power = power * (estimate.x * all(1.0 / f64::from(length)));
        term = power * moment;
        walk = walk + term;
    }
    let decay = estimate.s * all(1.0 / (moments.len() + 1) as f64);
    (walk, term * decay / (ONE - decay))
}

impl GaussMoments {
    /// Each pair's rule ends at its last sound level. `s` is the largest among the pairs and the values of λ.
    /// Radau's rule is made too if it is given its node, and the roundoff of the moments.
    #[inline(always)]
    pub fn extend(&mut self, jacobi: &Jacobi, series: &SeriesSpec, s: f64, radau: Option<(Lanes, f64)>) {
        let count = series.moments_needed(s, false, MOST_MOMENTS).unwrap_or(MOST_MOMENTS) / 2 + 2;
        let mut alive = Flags::ALL;
        self.rows.clear();
        for level in &jacobi.levels {
            let diagonal = alive.pick(level.diagonal, ZERO);
            alive = alive & level.sound;
            self.rows.push([diagonal, alive.pick(level.coupling, ZERO).sqrt(), ZERO]);
        }
        list_moments(&mut self.rows, jacobi.mass, count, &mut self.gauss);
        let Some((radius, roundoff)) = radau else { return };

        let (mut alive, mut sigma, mut last) = (Flags::ALL, jacobi.mass, ZERO);
        self.rows.clear();
        for (k, level) in (1..).zip(&jacobi.levels) {
            let goes_on = alive & level.sound & if k < jacobi.levels.len() { Flags::ALL } else { !Flags::ALL };
            // The last coupling may be all rounding, and is taken as large as that could make it.
            let widened = level.coupling.abs() + all(roundoff) * level.cancelled / sigma.max(all(1e-300));
            let coupling = goes_on.pick(level.coupling, alive.pick(widened, ZERO));
            self.rows.push([alive.pick(level.diagonal, last), coupling.sqrt(), ZERO]);
            (last, sigma) = (alive.pick(level.next_high.min(radius), ZERO), sigma * level.coupling);
            alive = goes_on;
        }
        self.rows.push([last, ZERO, ZERO]);
        list_moments(&mut self.rows, jacobi.mass, count, &mut self.radau);
    }

    /// For moments that were extended with Radau's rule.
    #[inline(always)]
    pub fn sum_between_rules(&self, jacobi: &Jacobi, estimate: &mut Estimate) {
        let ((lower, _), (upper, tail)) = (add_up(&self.gauss, estimate), add_up(&self.radau, estimate));
        let magnified = estimate.tolerances.roundoff * MAGNIFICATION.powi(jacobi.levels.len() as i32);
        let (middle, radius) = (all(0.5) * (upper + lower), all(0.5) * (upper - lower).abs());
        // An exact 0 stays one, where no walk has been seen.
        let has_walks = ZERO.below(lower.abs());
        let (walk, radius) = (has_walks.pick(middle, ZERO), has_walks.pick(radius, upper.abs()));
        estimate.offer(walk, radius + tail, all(magnified) * upper.abs());
    }

    /// For a small λρ.
    #[inline(always)]
    pub fn sum(&self, jacobi: &Jacobi, estimate: &mut Estimate) {
        let (x, s, (walk, tail)) = (estimate.x, estimate.s, add_up(&self.gauss, estimate));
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
