//! The only place that chooses route, precision and device.

mod admit;
mod derivation;
mod devices;
mod iteration;
#[cfg(feature = "gpu")]
mod learnt_steps;
mod low_rank;
mod method;
#[cfg(feature = "gpu")]
mod program;
mod request;
mod side;
mod words;

pub(crate) use admit::{admit, expect_pair_size};
pub(crate) use derivation::{DERIVATIVE_ROOM, Derivation, admit_derivatives, derivative_blocks, derivative_time};
pub(crate) use devices::GpuUse;
#[cfg(feature = "gpu")]
pub(crate) use devices::postpone_gpu_trial;
pub(crate) use iteration::{Given, MAX_SINGLE_STEPS, lanczos_applies, rounding};
pub(crate) use low_rank::LowRankPlan;
pub(crate) use method::{Method, worth_f32};
#[cfg(feature = "gpu")]
pub(crate) use program::{
    next_program, product_program, slopes_program, steps_that_must_not_underflow, values_program,
};
pub(crate) use request::{ClosedForm, Plan, Sides};
pub(crate) use side::{Side, SideCache};
