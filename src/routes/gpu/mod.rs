//! The GPU routes: graphs are packed into strips, and strip meets strip in the shaders of `shaders/`.
//!
//! A *job* is a program for one group of graphs against another. A *batch* has the jobs that go to a GPU together.

mod batch;
mod dispatches;
mod expression;
mod factors;
mod fields;
mod part;
mod program;
mod results;
mod shader;
mod sizes;
mod strips;
mod table;
#[cfg(test)]
mod tests;

pub use batch::TileLayout;
pub(crate) use batch::{Batch, Placed, holds_fields};
pub(crate) use factors::{Factors, PartialSum, SIDE};
pub(crate) use program::{Computation, Coverage, Program};
pub(crate) use results::Results;
pub(crate) use strips::StripCache;
