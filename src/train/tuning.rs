//! Maximises the blocks' marginal likelihood, times the prior, by Newton steps on the average information.
//!
//! A run of the walk kernel costs far more than all else. These steps need only a few of them, and the covariance's own
//! numbers are settled anew after each.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use ndarray::{Array1, s};
use rayon::prelude::*;

use super::likelihood::{Block, Loss};
use super::space::Space;
use crate::{Error, Monitor, Result};

/// The quadratic model is trusted while no number changes by more than this in its logarithm or logit.
const LONGEST_STEP: f64 = 2.0;
/// What is left of a step that did not help.
const SHORTENING: f64 = 0.35;
/// The steps for the covariance alone. They start near their end, but for the first time.
const MOST_COVARIANCE_STEPS: usize = 12;
/// The steps for the kernel on one sample.
const MOST_STEPS: usize = 5;
/// A step is taken while it promises to gain so much in the logarithm of the likelihood. The numbers' own uncertainty
/// is worth about ten.
const LEAST_GAIN: f64 = 4.0;
const LEAST_COVARIANCE_GAIN: f64 = 0.3;

/// A place in the [`Space`], with the loss there and the step that it suggests.
struct Point {
    at: Array1<f64>,
    loss: f64,
    step: Array1<f64>,
    /// What the whole step would gain if the loss were quadratic.
    gain: f64,
}

impl Point {
    /// The step moves the covariance alone, or the kernel too.
    fn of(space: &Space, blocks: &[Block], at: Array1<f64>, with_kernel: bool) -> Result<Self> {
        let covariance = space.covariance(&at);
        let losses: Vec<Loss> =
            blocks.par_iter().map(|block| block.loss(&covariance, with_kernel)).collect::<Result<_>>()?;
        let Loss { value, gradient, information } = losses.into_iter().reduce(Loss::plus).expect("there is a block");
        let count = if with_kernel { space.dimensions } else { space.covariance_dimensions };
        let jacobian = space.jacobian(&at).slice_move(s![..gradient.len(), ..count]);
        let gradient = gradient.dot(&jacobian) + at.slice(s![..count]);
        let information = jacobian.t().dot(&information).dot(&jacobian);
        let curvature = Mat::from_fn(count, count, |i, j| information[(i, j)] + f64::from(i == j));
        let mut step = Array1::zeros(at.len());
        if let Ok(factor) = curvature.llt(Side::Lower) {
            let found = factor.solve(Col::from_fn(count, |i| -gradient[i]));
            step.iter_mut().zip(found.iter()).for_each(|(to, from)| *to = *from);
        }
        let gain = -0.5 * gradient.dot(&step.slice(s![..count]));
        step /= (space.length(&step) / LONGEST_STEP).max(1.0);
        Ok(Self { loss: value + 0.5 * at.dot(&at), at, step, gain })
    }

    /// Steps until less than `least_gain` is to be had. `evaluate` gives `None` for a place that is out of bounds.
    fn descend(
        mut self,
        most_steps: usize,
        least_gain: f64,
        mut evaluate: impl FnMut(Array1<f64>) -> Result<Option<Self>>,
    ) -> Result<Self> {
        for _ in 0..most_steps {
            if self.gain.is_nan() || self.gain < least_gain {
                break;
            }
            match evaluate(Space::moved(&self.at, &self.step))? {
                Some(next) if next.loss < self.loss => self = next,
                _ => (self.step, self.gain) = (self.step * SHORTENING, self.gain * SHORTENING),
            }
        }
        Ok(self)
    }
}

/// Only a cancellation ends the search; any other refusal rules out one place.
fn unless_refused(outcome: Result<Point>) -> Result<Option<Point>> {
    match outcome {
        Err(Error::Cancelled) => Err(Error::Cancelled),
        outcome => Ok(outcome.ok()),
    }
}

/// The best place with the kernel's numbers as they are `at`.
pub(super) fn tune_covariance(
    space: &Space,
    blocks: &[Block],
    at: Array1<f64>,
    monitor: &Monitor,
) -> Result<Array1<f64>> {
    let evaluate = |at| monitor.check().and_then(|()| Point::of(space, blocks, at, false));
    Ok(evaluate(at)?.descend(MOST_COVARIANCE_STEPS, LEAST_COVARIANCE_GAIN, |at| unless_refused(evaluate(at)))?.at)
}

/// The best place, from the `first` blocks, which are those `at` the start. `compute` gives those of other values of the
/// kernel's numbers.
pub(super) fn tune(
    space: &Space,
    (first, at): (Vec<Block>, Array1<f64>),
    monitor: &Monitor,
    compute: impl Fn(&[f64], &Monitor) -> Result<Vec<Block>>,
) -> Result<Array1<f64>> {
    let settle =
        |blocks: Vec<Block>, at| Point::of(space, &blocks, tune_covariance(space, &blocks, at, monitor)?, true);
    let (most_steps, mut steps) = (if space.dimensions > space.covariance_dimensions { MOST_STEPS } else { 0 }, 0.0);
    let best = settle(first, at)?.descend(most_steps, LEAST_GAIN, |at| {
        steps += 1.0;
        let share = steps / (most_steps + 1) as f64;
        let blocks = compute(&space.kernel(&at, |value| value), &monitor.part(share..share));
        unless_refused(blocks.and_then(|blocks| settle(blocks, at)))
    })?;
    // Half of the last step has three quarters of its gain, and is too short to need a check.
    Ok(if best.gain < LEAST_GAIN { Space::moved(&best.at, &(best.step / 2.0)) } else { best.at })
}
