//! One graph as a file lists it. Every reader builds its graphs through this.

use ndarray::Array2;

use super::error::{FileError, Result};
use super::remarks::{Remark, Remarks};
use super::{NegativeWeights, ReadOptions};
use crate::message::{Message, message};
use crate::{Field, Graph};

#[derive(Default)]
pub(super) struct Listing {
    pub vertices: usize,
    pub edges: Vec<(usize, usize)>,
    /// `None` where neither the file nor the options say.
    pub directed: Option<bool>,
    /// Whether the file lists an undirected edge once, so that its reverse is a parallel edge.
    pub lists_once: bool,
    pub remarks: Remarks,
    pub weights: Option<Vec<f64>>,
    pub edge_labels: Option<Array2<i64>>,
    pub edge_attributes: Option<Array2<f64>>,
    pub labels: Option<Array2<i64>>,
    pub attributes: Option<Array2<f64>>,
    pub edge_fields: Vec<(String, Field)>,
    pub fields: Vec<(String, Field)>,
}

pub(super) struct Built {
    pub graph: Graph,
    /// Where the direction is open: an edge whose reverse is not listed, and whether any edge's is.
    pub one_way: Option<Box<FileError>>,
    pub two_way: bool,
    pub remarks: Remarks,
}

impl From<Graph> for Built {
    /// For a graph whose direction is settled.
    fn from(graph: Graph) -> Self {
        Self { graph, one_way: None, two_way: false, remarks: Remarks::default() }
    }
}

/// A table with one column.
pub(super) fn column<T>(values: impl IntoIterator<Item = T>) -> Array2<T> {
    ndarray::Array1::from_iter(values).insert_axis(ndarray::Axis(1))
}

/// Whether any edge goes one way. If so, those that do not are listed a second time at the end, to be reversed.
pub(super) fn add_reverses<T: Copy>(edges: &mut Vec<T>, goes_one_way: impl Fn(T) -> bool) -> bool {
    let directed = edges.iter().copied().any(&goes_one_way);
    if directed {
        edges.extend(Vec::from_iter(edges.iter().copied().filter(|&edge| !goes_one_way(edge))));
    }
    directed
}

impl Listing {
    /// `locate` gives the place of an edge or of the whole graph, with its name in the file's terms as the problem.
    pub fn build(self, options: &ReadOptions, locate: impl Fn(Option<usize>) -> FileError) -> Result<Built> {
        let blame = |edge: Option<usize>, problem: Message| {
            let place = locate(edge);
            let colon = if edge.is_some() { "" } else { ":" };
            FileError { problem: message![place.problem, "{colon} ", problem], ..place }
        };
        let mut builder = Graph::builder(self.vertices, self.edges).directed(self.directed == Some(true));
        if let Some(weights) = self.weights {
            builder = builder.weights(weights);
        }
        if let Some(labels) = self.edge_labels {
            builder = builder.edge_label_columns(labels);
        }
        if let Some(attributes) = self.edge_attributes {
            builder = builder.edge_attributes(attributes);
        }
        for (name, field) in self.edge_fields {
            builder = builder.edge_field(name, field);
        }
        let (graph, directions) = builder.assemble().map_err(|flaw| blame(flaw.edge, flaw.problem))?;
        let one_way = directions.one_way.filter(|_| self.directed.is_none());
        let graph = graph.changed(|parts| {
            (parts.labels, parts.attributes) = (self.labels, self.attributes);
            parts.fields.extend(self.fields);
        });
        let mut remarks = self.remarks;
        remarks[Remark::Merged] = directions.repeats + if self.lists_once { directions.two_way } else { 0 };
        Ok(Built {
            remarks,
            graph: reweighted(graph, options),
            one_way: one_way.map(|edge| Box::new(blame(Some(edge), "has no reverse".into()))),
            two_way: directions.two_way > 0,
        })
    }
}

/// Applies the threshold and the rule for negative weights.
fn reweighted(mut graph: Graph, options: &ReadOptions) -> Graph {
    if options.negative_weights == Some(NegativeWeights::Abs) {
        graph = graph.changed(|parts| parts.weights.iter_mut().flatten().for_each(|weight| *weight = weight.abs()));
    }
    let (least, signed) = (options.threshold.unwrap_or(0.0), options.negative_weights != Some(NegativeWeights::Drop));
    let stays = |weight: f64| weight.abs() >= least && (signed || weight >= 0.0);
    match graph.weights.as_ref().filter(|weights| !weights.iter().copied().all(stays)) {
        Some(weights) => graph.subgraph(&Vec::from_iter(0..graph.vertex_count()), |arc| stays(weights[arc])),
        None => graph,
    }
}
