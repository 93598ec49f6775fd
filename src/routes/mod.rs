//! The ways of solving pairs. Each route states its [`Cost`] before it runs and keeps its own cache. Those that
//! iterate return [`KrylovScalars`](crate::series::KrylovScalars), and know neither λ nor when to stop.

mod adjoint_strip;
mod block;
pub(crate) mod cartesian;
pub(crate) mod closed_form;
pub(crate) mod costs;
pub(crate) mod dense;
mod flat;
#[cfg(feature = "gpu")]
pub(crate) mod gpu;
mod link_index;
pub(crate) mod low_rank;
pub(crate) mod packed;
pub(crate) mod reference;
mod slopes;
mod sorted;
pub(crate) mod sparse;
mod strip;
mod vectors;
pub(crate) mod words;

pub(crate) use block::{GraphBlock, Pairs};
pub(crate) use costs::Cost;
pub(crate) use flat::{Origin, Proceed};
pub(crate) use slopes::{ParameterPlaces, Summation, Wanted};
pub(crate) use sorted::SortedGraphs;
pub(crate) use strip::SHORT_ROW;
pub(crate) use vectors::instruction_set_name;
