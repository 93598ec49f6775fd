//! The packed route: a strip of graphs against a strip, in two sparse products over cache-sized panels.

mod adjoint;
mod cost;
mod iteration;
mod layers;
mod layout;
mod masks;
mod panel;

pub(crate) use adjoint::Adjoint;
pub(crate) use cost::estimate;
pub(crate) use iteration::{Packed, has_exact_length_0};
