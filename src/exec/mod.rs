//! Requests from the graphs asked for to verified values: scheduling, assembly and statistics.

mod assemble;
mod cautions;
mod closed_form;
mod cores;
mod derive;
mod entry;
#[cfg(feature = "gpu")]
mod gpu;
mod inner_products;
mod level;
pub(crate) mod low_rank;
pub(crate) mod product;
mod queue;
mod request;
mod schedule;
mod selection;
mod stats;
mod values;
mod worker;

pub(crate) use cautions::unused_data;
pub(crate) use derive::{alignment, by_vertex, gradient, weighted_gradient};
pub(crate) use request::{answer, answer_into};
pub(crate) use selection::{Request, Selection};
pub(crate) use stats::RunStats;
