//! The host's side of a solve: from the scalars that a route returns to a sum with an error bound.
//! This logic exists once and serves every route.

mod conjugate_gradients;
mod convergence;
mod estimate;
mod exponential;
mod gauss;
mod lanes;
mod ritz;
mod scalars;
mod scaled;
mod spec;
mod taylor;
#[cfg(test)]
mod tests;

pub(crate) use convergence::{ConvergenceCheck, Goal, Verdict};
pub(crate) use estimate::Tolerances;
pub(crate) use ritz::enclose_radius;
pub(crate) use scalars::{KrylovScalars, Recurrence, Scalar};
pub(crate) use scaled::{Scaled, times_power_of_two};
pub(crate) use spec::{RADAU_LIMIT, SeriesSpec};
pub(crate) use taylor::leading_exponent;
