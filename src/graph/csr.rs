//! Graphs from compressed sparse rows.

use std::fmt::Display;

use super::{Graph, GraphBuilder};
use crate::{Error, Result};

impl Graph {
    /// A graph from compressed sparse rows, with indices of any integer type: vertex u has edges to
    /// `targets[offsets[u]..offsets[u + 1]]`. Rows need not be sorted, and every stored entry is an edge, even one
    /// of weight 0. An undirected edge may stand in either of its rows or in both.
    ///
    /// ```
    /// use susan_kernel::Graph;
    ///
    /// let path = Graph::from_csr(&[0, 1, 3, 4], &[1, 0, 2, 1], Some(&[0.5, 0.5, 2.0, 2.0]), false)?;
    /// assert_eq!(path.edges().collect::<Vec<_>>(), [(0, 1, 0.5), (1, 2, 2.0)]);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn from_csr(
        offsets: &[impl Copy + Display + TryInto<usize>],
        targets: &[impl Copy + Display + TryInto<usize>],
        weights: Option<&[f64]>,
        directed: bool,
    ) -> Result<Self> {
        let builder = GraphBuilder::from_csr(offsets, targets)?.directed(directed);
        weights.into_iter().fold(builder, |builder, weights| builder.weights(weights.iter().copied())).build()
    }
}

impl GraphBuilder {
    /// Like [`Graph::from_csr`], for edges with other data. The edges are listed in the order of `targets`.
    ///
    /// ```
    /// use susan_kernel::GraphBuilder;
    ///
    /// let arrow = GraphBuilder::from_csr(&[0, 1, 1], &[1])?.directed(true).edge_labels([7]).build()?;
    /// assert_eq!((arrow.vertex_count(), arrow.edge_count()), (2, 1));
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn from_csr(
        offsets: &[impl Copy + Display + TryInto<usize>],
        targets: &[impl Copy + Display + TryInto<usize>],
    ) -> Result<Self> {
        let count = targets.len();
        let misplaced =
            |found: String| Error::graph(format!("{found}; they must rise from 0 to the number of targets, {count}"));
        let Some(vertices) = offsets.len().checked_sub(1) else { return Err(misplaced("there are no offsets".into())) };
        let mut edges = Vec::with_capacity(count);
        for (place, &offset) in offsets.iter().enumerate() {
            let least = if place == vertices { count } else { edges.len() };
            let most = if place == 0 { 0 } else { count };
            let end = offset.try_into().ok().filter(|end| (least..=most).contains(end));
            let end = end.ok_or_else(|| misplaced(format!("the offsets have {offset} at position {place}")))?;
            for (edge, &target) in targets.iter().enumerate().take(end).skip(edges.len()) {
                let outside = |_| Error::InvalidGraph {
                    edge: Some(edge),
                    problem: format!("the target {target} is no vertex; the {vertices} vertices count from 0").into(),
                };
                edges.push((place - 1, target.try_into().map_err(outside)?));
            }
        }
        Ok(Self::new(vertices, edges))
    }
}
