//! The kernel as it is defined: f64, one pair, every vertex, every entry.
//!
//! It starts from the graphs and the specification as they were given, and takes no value from `prepare`. With the
//! other routes it shares only the structural attributes, the bound on the radius and the summation in `series`.

mod dual;
mod expression;
mod graph;
mod pair;
mod walks;

pub(crate) use graph::cores;
pub(crate) use pair::{DefinedPair, estimate};
pub(crate) use walks::DefinedWalks;
