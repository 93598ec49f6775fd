//! Work done once for each graph: attributes, matrices, lumping and a first spectral bound.

pub(crate) mod attribute;
mod lump;
mod model;
mod prepared;
mod similarity;
mod walker;

pub(crate) use lump::{lump, sort};
pub(crate) use model::Model;
pub(crate) use prepared::{Class, Prepared};
pub(crate) use similarity::{FeatureKernel, Key, Similarity};
pub(crate) use walker::{Form, Link, Walker};
