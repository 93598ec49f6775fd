//! Where a graph's vertices went when it was prepared.

use super::lump::reduce;
use super::preparer::Preparer;
use crate::config::{KernelSpec, Runtime};
use crate::error::{Error, GraphId, Result};
use crate::graph::Graph;

/// Few requests need this, so it is found again instead of being kept.
#[derive(Debug)]
pub(crate) struct Cells {
    /// The operator's vertex for each of the graph's.
    pub of_vertex: Vec<u32>,
    /// Each one's part of that vertex's start weight.
    pub start: Vec<f64>,
}

impl Cells {
    pub fn of(
        (spec, preparer, runtime): (&KernelSpec, &Preparer, &Runtime),
        graph: &Graph,
        id: &dyn Fn() -> GraphId,
    ) -> Result<Self> {
        let operator =
            preparer.operator(spec, graph).map_err(|problem| Error::UnsuitableGraph { graph: id(), problem })?;
        Ok(Self { of_vertex: reduce(&operator, runtime).1, start: operator.start })
    }
}
