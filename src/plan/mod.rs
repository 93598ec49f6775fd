//! The only place that chooses route, precision and device.

mod admit;
mod derivation;
mod iteration;
mod method;
mod request;
mod side;
mod words;

pub(crate) use admit::{admit, expect_pair_size};
pub(crate) use derivation::{DERIVATIVE_ROOM, Derivation, admit_derivatives, derivative_blocks};
pub(crate) use iteration::{MAX_SINGLE_STEPS, lanczos_applies, rounding};
pub(crate) use method::Method;
#[cfg(feature = "gpu")]
pub(crate) use request::GpuUse;
pub(crate) use request::{ClosedForm, Plan, Sides};
pub(crate) use side::{Side, SideCache};
