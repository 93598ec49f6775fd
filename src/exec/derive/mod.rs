//! Requests for derivatives, and for the shares of vertices, which are derivatives by their start weights.

mod by_vertex;
mod gradient;
mod level;
mod on_reference;
mod worker;

pub(crate) use by_vertex::{alignment, by_vertex};
pub(crate) use gradient::{gradient, weighted_gradient};
