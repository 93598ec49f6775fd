//! Decides from a trace whether every pair meets the accuracy promise at every λ.

use super::conjugate_gradients::{self, Jacobi};
use super::gauss::GaussMoments;
use super::lanes::{LANES, Lanes, Mask, ZERO, all};
use super::{Recurrence, Sum, Trace, exponential, taylor};
use crate::Series;
use crate::prepare::Form;

/// What the judge must know of each pair.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Goal {
    /// At least the spectral radius of W.
    Radius,
    /// The backend applied W divided by this.
    Unit,
    /// The factor that the backend's start and stop vectors lack.
    Gain,
    /// Errors are measured against min(floor + |walks|, ceiling) + slack.
    Floor,
    Slack,
    /// ‖p‖ without the gain.
    ProbeNorm,
    /// |pᵀW^ν q| is at most this times the gain and radius^ν.
    Envelope,
}

const GOALS: usize = 7;

/// How close a result must be, as fractions of the promise's scale.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Standard {
    pub truncation: f64,
    pub total: f64,
    /// What rounding in the products is expected to cost.
    pub rounding: f64,
    /// The unit roundoff of the backend.
    pub roundoff: f64,
    /// Whether any term can be negative.
    pub signed: bool,
    /// Whether the even scalar is a norm, so that its vanishing ends the series.
    pub has_norm: bool,
}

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
pub(crate) struct Judge {
    pub standard: Standard,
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

/// One λ for eight pairs: collects the first estimate that is good enough for each.
///
/// Taking the first, not the best, makes an entry independent of the steps that its neighbours needed.
pub(super) struct Trial {
    /// λ times the unit, and λ times the radius.
    pub x: Lanes,
    pub s: Lanes,
    /// The walk part is wanted divided by e^shift.
    pub shift: Option<Lanes>,
    pub gain: Lanes,
    pub standard: Standard,
    floor: Lanes,
    ceiling: Lanes,
    slack: Lanes,
    pub settled: Mask,
    /// Pairs for which another step can help.
    pub hopeful: Mask,
    walk: Lanes,
    error: Lanes,
    scale: Lanes,
}

impl Trial {
    /// Offers an estimate with its truncation error and any error beyond ordinary rounding, all
    /// without the gain. Returns whether every pair is now settled.
    #[inline(always)]
    pub fn offer(&mut self, walk: Lanes, truncation: Lanes, noise: Lanes) -> bool {
        let (walk, truncation) = (walk * self.gain, truncation * self.gain);
        let error = truncation + noise * self.gain;
        let scale = self.scale_at(walk);
        let good = truncation.at_most(all(self.standard.truncation) * scale)
            & error.at_most(all(self.standard.total - self.standard.rounding) * scale)
            & walk.is_finite();
        let fresh = good & self.hopeful & !self.settled;
        self.walk = fresh.pick(walk, self.walk);
        self.error = fresh.pick(error, self.error);
        self.scale = fresh.pick(scale, self.scale);
        self.settled = self.settled | fresh;
        self.settled.all()
    }

    #[inline(always)]
    pub fn scale_at(&self, walk: Lanes) -> Lanes {
        (self.floor + walk.abs()).min(self.ceiling) + self.slack
    }
}

impl Judge {
    pub fn reset(&mut self, pairs: usize, lambdas: usize, standard: Standard) {
        (self.standard, self.stride) = (standard, pairs.next_multiple_of(LANES));
        (self.cursor, self.largest_bound) = (0, ZERO);
        for (rows, count) in [(&mut self.goals, GOALS), (&mut self.ceilings, lambdas), (&mut self.shifts, 0)] {
            rows.clear();
            rows.resize(count * self.stride, 0.0);
        }
        self.walks.resize(lambdas * self.stride, 0.0);
    }

    #[inline]
    pub fn goal(&mut self, goal: Goal) -> &mut [f64] {
        &mut self.goals[goal as usize * self.stride..][..self.stride]
    }

    #[inline]
    pub fn ceilings(&mut self, lambda: usize) -> &mut [f64] {
        &mut self.ceilings[lambda * self.stride..][..self.stride]
    }

    /// Asks for walk parts divided by e^shift, where they would overflow.
    pub fn shifts(&mut self, lambda: usize) -> &mut [f64] {
        self.shifts.resize(self.ceilings.len(), 0.0);
        &mut self.shifts[lambda * self.stride..][..self.stride]
    }

    #[inline]
    pub fn ceilings_of(&self, lambda: usize) -> &[f64] {
        &self.ceilings[lambda * self.stride..][..self.stride]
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
        self.largest_bound.0.into_iter().fold(0.0, f64::max) + self.standard.rounding
    }

    /// Judges the pairs that are not settled yet, up to the first that still is not.
    pub fn examine(&mut self, sum: &Sum, trace: &Trace) -> Verdict {
        super::vectorized(
            #[inline(always)]
            || {
                while self.cursor < self.stride {
                    match self.examine_lanes(sum, trace) {
                        Verdict::Settled => self.cursor += LANES,
                        unsettled => return unsettled,
                    }
                }
                Verdict::Settled
            },
        )
    }

    #[inline(always)]
    fn examine_lanes(&mut self, sum: &Sum, trace: &Trace) -> Verdict {
        let (first, stride) = (self.cursor, self.stride);
        let goals = &self.goals[first..];
        macro_rules! goal {
            ($name:ident) => {
                Lanes::load(&goals[Goal::$name as usize * stride..])
            };
        }
        let (radius, unit) = (goal!(Radius), goal!(Unit));
        let lanczos = trace.recurrence == Recurrence::Lanczos;
        let geometric = sum.series == Series::Geometric;
        let s = sum.largest_lambda() * radius.0.into_iter().fold(0.0, f64::max);
        let by_jacobi = trace.form == Form::Symmetric && (lanczos || sum.has_quadrature_from_moments(s));
        if by_jacobi {
            self.jacobi.build(trace, first, radius / unit.max(all(f64::MIN_POSITIVE)));
            if !geometric && !lanczos {
                self.gauss.extend(&self.jacobi, sum, s);
            }
        }
        // Grids usually ascend, and the largest λ is the likeliest to need another step.
        for (index, &lambda) in sum.lambdas.iter().enumerate().rev() {
            let at = index * stride + first;
            let shift = self.shifts.get(at..at + LANES).map(Lanes::load);
            let mut trial = Trial {
                x: all(lambda) * unit,
                s: all(lambda) * radius,
                shift,
                gain: goal!(Gain),
                standard: self.standard,
                floor: goal!(Floor),
                ceiling: Lanes::load(&self.ceilings[at..]),
                slack: match shift {
                    Some(shift) => ZERO.below(shift).pick(ZERO, goal!(Slack)),
                    None => goal!(Slack),
                },
                settled: !Mask::ALL,
                hopeful: Mask::ALL,
                walk: ZERO,
                error: ZERO,
                scale: ZERO,
            };
            match (by_jacobi, lanczos) {
                (true, _) if geometric => conjugate_gradients::symmetric(&self.jacobi, &mut trial),
                (true, false) => self.gauss.sum(&self.jacobi, &mut trial),
                (true, true) => exponential::quadrature(&self.jacobi, &mut self.workspace, &mut trial),
                (false, true) => conjugate_gradients::probed(trace, first, goal!(ProbeNorm), &mut trial),
                (false, false) => taylor::sum(sum, trace, first, goal!(ProbeNorm), goal!(Envelope), &mut trial),
            }
            if !trial.settled.all() {
                let alive = trial.settled | trial.hopeful;
                return match alive.all() {
                    true => Verdict::Open { pair: first + trial.settled.first_unset(), lambda: index },
                    false => Verdict::Stuck { pair: first + alive.first_unset(), lambda: index },
                };
            }
            self.walks[at..at + LANES].copy_from_slice(&trial.walk.0);
            self.largest_bound = self.largest_bound.max(trial.error / trial.scale);
        }
        Verdict::Settled
    }
}
