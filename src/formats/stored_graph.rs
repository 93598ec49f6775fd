//! A graph as saved models and pickles hold it. A field that is added needs a default, and none may be renamed.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::room::to_build;
use crate::graph::ArcTable;
use crate::limits::MAX_VERTICES;
use crate::{Error, Graph};

/// An undirected edge stands as both of its arcs.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredGraph {
    name: Option<String>,
    directed: bool,
    vertices: usize,
    arcs: Vec<(usize, usize)>,
    weights: Option<Vec<f64>>,
    arc_labels: Option<Table<i64>>,
    arc_attributes: Option<Table<f64>>,
    labels: Option<Table<i64>>,
    attributes: Option<Table<f64>>,
    custom_attribute: Option<Vec<i64>>,
    start: Option<Vec<f64>>,
    stop: Option<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table<T> {
    columns: usize,
    values: Vec<T>,
    /// An arc that was listed twice with different rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    conflict: Option<(usize, usize)>,
}

impl<T: Copy> Table<T> {
    fn of(rows: &Array2<T>) -> Self {
        Self { columns: rows.ncols(), values: rows.iter().copied().collect(), conflict: None }
    }

    fn of_arcs(table: &ArcTable<T>) -> Self {
        Self { conflict: table.conflict, ..Self::of(&table.rows) }
    }

    fn with_rows(self, rows: usize) -> crate::Result<Array2<T>> {
        Array2::from_shape_vec((rows, self.columns), self.values)
            .map_err(|_| Error::graph("a table has the wrong length"))
    }
}

impl StoredGraph {
    pub fn of(graph: &Graph) -> Self {
        Self {
            name: graph.name.clone(),
            directed: graph.directed,
            vertices: graph.vertex_count(),
            arcs: graph.arcs().map(|(u, v, _)| (u, v)).collect(),
            weights: graph.weights.clone(),
            arc_labels: graph.arc_labels.as_ref().map(Table::of_arcs),
            arc_attributes: graph.arc_attributes.as_ref().map(Table::of_arcs),
            labels: graph.labels.as_ref().map(Table::of),
            attributes: graph.attributes.as_ref().map(Table::of),
            custom_attribute: graph.custom_attribute.clone(),
            start: graph.start.clone(),
            stop: graph.stop.clone(),
        }
    }

    pub fn bytes_to_build(&self) -> usize {
        let labels = self.arc_labels.as_ref().map_or(0, |table| table.values.len());
        let values = labels + self.arc_attributes.as_ref().map_or(0, |table| table.values.len());
        // Past the limit, building refuses before it allocates.
        to_build((self.vertices.min(MAX_VERTICES), 0), (self.arcs.len(), 1 + values / self.arcs.len().max(1)))
    }

    pub fn into_graph(self) -> crate::Result<Graph> {
        let (arcs, vertices) = (self.arcs.len(), self.vertices);
        let mut builder = Graph::builder(vertices, self.arcs).directed(self.directed);
        builder = self.weights.into_iter().fold(builder, |builder, weights| builder.weights(weights));
        let label_conflict = self.arc_labels.as_ref().and_then(|table| table.conflict);
        let attribute_conflict = self.arc_attributes.as_ref().and_then(|table| table.conflict);
        if let Some(table) = self.arc_labels {
            builder = builder.edge_label_columns(table.with_rows(arcs)?);
        }
        if let Some(table) = self.arc_attributes {
            builder = builder.edge_attributes(table.with_rows(arcs)?);
        }
        let mut graph = builder.build()?.changed(|parts| {
            parts.name = self.name;
            parts.arc_labels.iter_mut().for_each(|table| table.conflict = label_conflict);
            parts.arc_attributes.iter_mut().for_each(|table| table.conflict = attribute_conflict);
        });
        graph = self
            .labels
            .into_iter()
            .try_fold(graph, |graph, table| graph.with_label_columns(table.with_rows(vertices)?))?;
        graph = self
            .attributes
            .into_iter()
            .try_fold(graph, |graph, table| graph.with_vertex_attributes(table.with_rows(vertices)?))?;
        graph = self.custom_attribute.into_iter().try_fold(graph, Graph::with_custom_attribute)?;
        graph = self.start.into_iter().try_fold(graph, Graph::with_start)?;
        self.stop.into_iter().try_fold(graph, Graph::with_stop)
    }
}

/// In the form that a saved model holds it in.
impl Serialize for Graph {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredGraph::of(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Graph {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredGraph::deserialize(deserializer)?.into_graph().map_err(serde::de::Error::custom)
    }
}
