//! Work done once for each graph: attributes, matrices, lumping and a first bound on the spectral radius.

pub(crate) mod attribute;
mod cells;
mod class;
mod ends;
mod factor_product;
mod field_columns;
mod field_kernel;
mod field_reader;
mod field_view;
mod links;
mod lump;
mod operator;
mod prepared;
mod preparer;
mod set;
mod similarity;
mod tables;
mod unique;

#[cfg(feature = "evaluate")]
pub(crate) use attribute::{Simple, label_colours};
pub(crate) use cells::Cells;
pub(crate) use class::Class;
#[cfg(feature = "gpu")]
pub(crate) use field_columns::Lists;
pub(crate) use field_columns::{CHUNK, FieldColumns};
#[cfg(feature = "gpu")]
pub(crate) use field_kernel::Node;
pub(crate) use field_kernel::{Against, Evaluation, FeatureKernel, FieldKernel, Row, WIDEST};
pub(crate) use field_view::{FieldView, Owner};
pub(crate) use lump::sort;
#[cfg(feature = "gpu")]
pub(crate) use operator::TabledEnds;
pub(crate) use operator::{Form, GraphOperator};
pub(crate) use prepared::PreparedGraph;
pub(crate) use preparer::Preparer;
pub(crate) use set::GraphSet;
pub(crate) use similarity::{Key, Similarity};
pub(crate) use unique::{JacobiMatrix, Precision, RadiusBound, SelfKernel, UniqueGraph};
