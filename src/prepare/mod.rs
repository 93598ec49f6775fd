//! Work done once for each graph: attributes, matrices, lumping and a first bound on the spectral radius.

pub(crate) mod attribute;
mod class;
mod links;
mod lump;
mod operator;
mod prepared;
mod preparer;
mod set;
mod similarity;
mod tables;
mod unique;

pub(crate) use class::Class;
pub(crate) use lump::sort;
pub(crate) use operator::{Form, GraphOperator};
pub(crate) use prepared::PreparedGraph;
pub(crate) use preparer::Preparer;
pub(crate) use set::GraphSet;
pub(crate) use similarity::{FeatureKernel, Key, Similarity};
pub(crate) use unique::{Precision, RadiusBound, SelfKernel, UniqueGraph};
