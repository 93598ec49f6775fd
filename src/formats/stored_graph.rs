//! A graph as saved models and pickles hold it. A field that is added needs a default, and none may be renamed.

use std::collections::BTreeMap;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::room::to_build;
use crate::graph::ArcTable;
use crate::limits::MAX_VERTICES;
use crate::{Error, Field, Graph};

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
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    fields: BTreeMap<String, StoredField>,
    /// Each with any arc that was listed twice with different values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    arc_fields: BTreeMap<String, (StoredField, Option<(usize, usize)>)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StoredField {
    Labels(Table<i64>),
    Reals(Table<f64>),
    Lists(Vec<Vec<i64>>),
}

impl StoredField {
    fn of(field: &Field) -> Self {
        match field {
            Field::Labels(rows) => Self::Labels(Table::of(rows)),
            Field::Reals(rows) => Self::Reals(Table::of(rows)),
            Field::Lists(lists) => Self::Lists(lists.clone()),
        }
    }

    /// Its size, in values of eight bytes.
    fn size(&self) -> usize {
        match self {
            Self::Labels(table) => table.values.len(),
            Self::Reals(table) => table.values.len(),
            Self::Lists(lists) => lists.iter().map(|list| size_of::<Vec<i64>>() / size_of::<i64>() + list.len()).sum(),
        }
    }

    fn with_rows(self, rows: usize) -> crate::Result<Field> {
        Ok(match self {
            Self::Labels(table) => Field::Labels(table.with_rows(rows)?),
            Self::Reals(table) => Field::Reals(table.with_rows(rows)?),
            Self::Lists(lists) => Field::Lists(lists),
        })
    }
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
            fields: graph.fields.iter().map(|(name, field)| (name.clone(), StoredField::of(field))).collect(),
            arc_fields: (graph.arc_fields.iter())
                .map(|(name, field)| (name.clone(), (StoredField::of(&field.values), field.conflict)))
                .collect(),
        }
    }

    pub fn bytes_to_build(&self) -> usize {
        let labels = self.arc_labels.as_ref().map_or(0, |table| table.values.len());
        let fields: usize = self.arc_fields.values().map(|(field, _)| field.size()).sum();
        let values = labels + fields + self.arc_attributes.as_ref().map_or(0, |table| table.values.len());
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
        let mut field_conflicts = Vec::new();
        for (name, (field, conflict)) in self.arc_fields {
            builder = builder.edge_field(name, field.with_rows(arcs)?);
            field_conflicts.push(conflict);
        }
        let mut graph = builder.build()?.changed(|parts| {
            parts.arc_fields.values_mut().zip(field_conflicts).for_each(|(field, conflict)| field.conflict = conflict);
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
        for (name, field) in self.fields {
            graph = graph.with_field(name, field.with_rows(vertices)?)?;
        }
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
