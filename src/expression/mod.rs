//! Kernels on the fields of vertices or edges, and start and stop weights from fields: their typed form and their text.

mod ends;
mod parse;
mod tree;

pub use ends::EndWeights;
pub(crate) use parse::pointing_at;
pub use tree::{Expression, FieldName};
