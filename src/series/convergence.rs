//! Decides from a route's scalars whether every pair meets the accuracy promise at every λ.

use super::conjugate_gradients::{self, Jacobi};
use super::estimate::{Estimate, Tolerances};
use super::gauss::GaussMoments;
use super::lanes::{Flags, LANES, Lanes, ZERO, all};
use super::scalars::{KrylovScalars, Recurrence};
use super::spec::SeriesSpec;
use super::{exponential, taylor};
use crate::config::Series;
use crate::prepare::Form;

/// What the check must know of each pair.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Goal {
    /// At least the spectral radius of W.
    Radius,
    /// The route applied W divided by this.
    Unit,
    /// The factor that the route's start and stop vectors lack.
    Scale,
    /// Errors are measured against min(floor + |walks|, ceiling) + slack. Only the ceiling is given shifted.
    Floor,
    Slack,
    /// ‖p‖ without the scale.
    StartNorm,
    /// |pᵀW^ν q| is at most this times the scale and radius^ν.
    Envelope,
    /// The same for any other vector in the place of q, as a multiple of its norm.
    Sensitivity,
}

const GOALS: usize = 8;
/// An error that is always allowed, since no bound reaches an exact zero. It is near the smallest normal f64.
const SMALLEST_ERROR: f64 = 1e-305;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Settled,
    /// This pair needs more steps at the λ with this index.
    Open {
        pair: usize,
        lambda: usize,
    },
    /// More steps would not help: the scalars are too coarse, not finite or inconsistent.
    Stuck {
        pair: usize,
        lambda: usize,
    },
}

#[derive(Debug, Default)]
pub(crate) struct ConvergenceCheck {
    pub tolerances: Tolerances,
    stride: usize,
    goals: Vec<f64>,
    /// These three have a row for each λ.
    ceilings: Vec<f64>,
    shifts: Vec<f64>,
    walks: Vec<f64>,
    /// Pairs before this one are settled.
    cursor: usize,
    largest_bound: Lanes,
    jacobi: Jacobi,
    gauss: GaussMoments,
    workspace: exponential::Workspace,
}

impl ConvergenceCheck {
    pub fn reset(&mut self, pairs: usize, lambdas: usize, tolerances: Tolerances) {
        (self.tolerances, self.stride) = (tolerances, pairs.next_multiple_of(LANES));
        (self.cursor, self.largest_bound) = (0, ZERO);
        for (rows, count) in [(&mut self.goals, GOALS), (&mut self.ceilings, lambdas), (&mut self.shifts, 0)] {
            rows.clear();
            rows.resize(count * self.stride, 0.0);
        }
        self.walks.resize(lambdas * self.stride, 0.0);
    }

    /// Keeps the goals, and forgets which pairs are settled.
    #[cfg(feature = "gpu")]
    pub fn restart(&mut self) {
        self.cursor = 0;
    }

    #[inline]
    pub fn goal(&mut self, goal: Goal) -> &mut [f64] {
        &mut self.goals[goal as usize * self.stride..][..self.stride]
    }

    #[inline]
    pub fn ceilings(&mut self, lambda: usize) -> &mut [f64] {
        &mut self.ceilings[lambda * self.stride..][..self.stride]
    }

    /// Asks for walk parts divided by 2^shift, where they would leave the range of f64.
    pub fn shifts(&mut self, lambda: usize) -> &mut [f64] {
        self.shifts.resize(self.ceilings.len(), 0.0);
        &mut self.shifts[lambda * self.stride..][..self.stride]
    }

    #[inline]
    pub fn ceilings_of(&self, lambda: usize) -> &[f64] {
        &self.ceilings[lambda * self.stride..][..self.stride]
    }

    #[inline]
    pub fn is_shifted(&self) -> bool {
        !self.shifts.is_empty()
    }

    #[inline]
    pub fn shift(&self, lambda: usize, pair: usize) -> f64 {
        self.shifts.get(lambda * self.stride + pair).copied().unwrap_or(0.0)
    }

    /// Takes a walk part from a solver that has no truncation error.
    pub fn accept(&mut self, lambda: usize, pair: usize, walks: f64) {
        self.walks[lambda * self.stride + pair] = walks;
    }

    /// The settled walk parts at one λ.
    #[inline]
    pub fn walks(&self, lambda: usize) -> &[f64] {
        &self.walks[lambda * self.stride..][..self.stride]
    }

    /// The largest error bound among the settled pairs, as a fraction of the promise's scale.
    pub fn largest_bound(&self) -> f64 {
        let (Tolerances { total, rounding, .. }, largest) =
            (self.tolerances, self.largest_bound.0.into_iter().fold(0.0, f64::max));
        // That scale is made of estimates too, and may be too large by as much as they are.
        (largest * (1.0 + total)).min(total - rounding).max(largest) + rounding
    }

    /// Checks the pairs that are not settled yet, up to the first that still is not.
    pub fn examine(&mut self, series: &SeriesSpec, krylov: &KrylovScalars) -> Verdict {
        crate::simd::vectorized(
            #[inline(always)]
            || {
                while self.cursor < self.stride {
                    match self.examine_lanes(series, krylov) {
                        Verdict::Settled => self.cursor += LANES,
                        unsettled => return unsettled,
                    }
                }
                Verdict::Settled
            },
        )
    }

    /// Lets a pair count as settled, with a value that means nothing.
    pub fn excuse(&mut self, pair: usize) {
        self.goal(Goal::Slack)[pair] = f64::INFINITY;
    }

    #[inline(always)]
    fn examine_lanes(&mut self, series: &SeriesSpec, krylov: &KrylovScalars) -> Verdict {
        let (first, stride) = (self.cursor, self.stride);
        let goals = &self.goals[first..];
        macro_rules! goal {
            ($name:ident) => {
                Lanes::load(&goals[Goal::$name as usize * stride..])
            };
        }
        let (radius, unit) = (goal!(Radius), goal!(Unit));
        let lanczos = krylov.recurrence == Recurrence::Lanczos;
        let geometric = series.kind == Series::Geometric;
        let s = series.largest_lambda() * radius.0.into_iter().fold(0.0, f64::max);
        let by_jacobi = krylov.form == Form::Symmetric
            && (lanczos || krylov.recurrence == Recurrence::Powers && series.has_quadrature_from_moments(s));
        let by_radau = !by_jacobi
            && (krylov.form, krylov.recurrence) == (Form::Symmetric, Recurrence::Powers)
            && self.tolerances.roundoff < f64::EPSILON
            && !self.tolerances.signed
            && series.has_radau_rule_from_moments(s);
        if by_jacobi || by_radau {
            let radius = radius / unit.max(all(f64::MIN_POSITIVE));
            self.jacobi.build(krylov, first, radius);
            if !geometric && !lanczos {
                self.gauss.extend(&self.jacobi, series, s, by_radau.then_some((radius, self.tolerances.roundoff)));
            }
        }
        // Grids usually ascend, and the largest λ is the likeliest to need another step.
        for (index, &lambda) in series.lambdas.iter().enumerate().rev() {
            let at = index * stride + first;
            let (mut shift, mut scale, mut floor, mut slack) = (None, goal!(Scale), goal!(Floor), goal!(Slack));
            if let Some(asked) = self.shifts.get(at..at + LANES).map(Lanes::load) {
                (floor, slack) = (floor.times_power_of_two(ZERO - asked), slack.times_power_of_two(ZERO - asked));
                // The exponential and long series leave the range as they are summed. The others only end outside it.
                if !by_jacobi && !lanczos || lanczos && !geometric {
                    let (mantissa, exponent) = scale.split();
                    (scale, shift) = (mantissa, Some(asked - exponent));
                } else {
                    scale = scale.times_power_of_two(ZERO - asked);
                }
            }
            let mut estimate = Estimate {
                x: all(lambda) * unit,
                s: all(lambda) * radius,
                shift,
                scale,
                tolerances: self.tolerances,
                floor,
                ceiling: Lanes::load(&self.ceilings[at..]),
                slack: slack + all(SMALLEST_ERROR / self.tolerances.total),
                settled: !Flags::ALL,
                hopeful: Flags::ALL,
                walk: ZERO,
                error: ZERO,
                magnitude: ZERO,
            };
            match (by_jacobi, lanczos) {
                (true, _) if geometric => conjugate_gradients::symmetric(&self.jacobi, &mut estimate),
                (true, false) => self.gauss.sum(&self.jacobi, &mut estimate),
                (true, true) => exponential::quadrature(&self.jacobi, &mut self.workspace, &mut estimate),
                (false, true) => conjugate_gradients::unequal_ends(krylov, first, goal!(StartNorm), &mut estimate),
                (false, false) => {
                    if by_radau && shift.is_none() {
                        self.gauss.sum_between_rules(&self.jacobi, &mut estimate);
                    }
                    if !estimate.settled.all() {
                        let bounds = [goal!(StartNorm), goal!(Envelope), goal!(Sensitivity)];
                        taylor::sum(series, krylov, first, bounds, &mut estimate);
                    }
                }
            }
            if !estimate.settled.all() {
                let alive = estimate.settled | estimate.hopeful;
                return match alive.all() {
                    true => Verdict::Open { pair: first + estimate.settled.first_unset(), lambda: index },
                    false => Verdict::Stuck { pair: first + alive.first_unset(), lambda: index },
                };
            }
            self.walks[at..at + LANES].copy_from_slice(&estimate.walk.0);
            self.largest_bound = self.largest_bound.max(estimate.error / estimate.magnitude);
        }
        Verdict::Settled
    }
}
