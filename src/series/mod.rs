//! The host's side of a solve: from the scalars that a backend returns to a sum with an error bound.
//! This logic exists once and serves every backend.

mod conjugate_gradients;
mod exponential;
mod gauss;
mod judge;
mod lanes;
mod ritz;
mod sum;
mod taylor;
mod trace;

pub(crate) use judge::{Goal, Judge, Standard, Verdict};
pub(crate) use lanes::vectorized;
pub(crate) use ritz::enclose_radius;
pub(crate) use sum::Sum;
pub(crate) use trace::{Recurrence, Scalar, Trace};
