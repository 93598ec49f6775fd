//! The options that decide the values, as they were given.

use super::choices::*;
use crate::expression::{EndWeights, Expression};

/// `None` is an option that was not given.
/// Saved models hold these fields by name: a new one needs a default, and none may be renamed.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default, deny_unknown_fields))]
pub(crate) struct Options {
    pub series: Option<Series>,
    pub coefficients: Option<Vec<f64>>,
    pub lambdas: Option<Vec<f64>>,
    pub attribute: Option<Attribute>,
    pub bandwidth: Option<u64>,
    pub depth: Option<u32>,
    pub shape: Option<Vec<f64>>,
    pub vertex_kernel: Option<Expression>,
    pub edge_kernel: Option<Expression>,
    pub edge_weight: Option<EdgeWeight>,
    pub matrix: Option<Matrix>,
    pub start: Option<EndWeights>,
    pub stop: Option<EndWeights>,
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    pub matching: Option<Matching>,
    pub marginalized: Option<f64>,
    pub product: Option<Product>,
    pub solver: Option<Solver>,
    pub tolerance: Option<f64>,
    pub core_framework: bool,
    pub normalize: bool,
}

impl Options {
    pub fn tolerance(&self) -> f64 {
        self.tolerance.unwrap_or(1e-6)
    }

    pub fn solver(&self) -> Solver {
        self.solver.unwrap_or_default()
    }

    pub fn is_cartesian(&self) -> bool {
        self.product == Some(Product::Cartesian)
    }

    pub fn is_per_visit(&self) -> bool {
        self.marginalized.is_some() || self.matching == Some(Matching::PerVisit)
    }

    /// The attribute and bandwidth in force for fitted graphs that do or do not have labels.
    pub fn band(&self, labelled: bool) -> (Attribute, u32) {
        let by_label = labelled && self.bandwidth.is_none() && self.vertex_kernel.is_none();
        let attribute = self.attribute.unwrap_or(if by_label { Attribute::Label } else { Attribute::Core });
        (attribute, self.bandwidth.map_or(u32::from(attribute.is_ordered()), |bandwidth| bandwidth as u32))
    }
}
