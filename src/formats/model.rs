//! Saved models: one JSON document that holds the options and the graphs, from which all else is rebuilt.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use faer::Mat;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::FileError;
use crate::config::Options;
use crate::graph::ArcTable;
use crate::message::{Message, message};
use crate::{Error, FeatureMap, Fitted, Graph, KernelBuilder};

const FORMAT: &str = "susan-model";
const VERSION: u32 = 1;

/// What a model file holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Model {
    /// A fitted kernel, for cross matrices against its graphs.
    Kernel(Fitted),
    /// A feature map.
    Features(Box<FeatureMap>),
}

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: String,
    version: u32,
    options: Options,
    skip_refused: bool,
    features: Option<StoredMap>,
    graphs: Vec<StoredGraph>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredMap {
    error: f64,
    exact: usize,
    landmarks: Vec<usize>,
    /// The rows of the lower triangle.
    factor: Vec<Vec<f64>>,
}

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

    fn into_graph(self) -> crate::Result<Graph> {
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

impl Model {
    /// Writes the model. A [`Destination`](super::Destination) makes that atomic.
    pub fn write(&self, writer: impl Write) -> io::Result<()> {
        let (fitted, options, features) = match self {
            Self::Kernel(fitted) => (fitted, fitted.options(), None),
            Self::Features(map) => {
                let factor =
                    (0..map.rank()).map(|row| (0..=row).map(|column| map.factor[(row, column)]).collect()).collect();
                (
                    &map.landmarks,
                    map.options.clone(),
                    Some(StoredMap { error: map.error, exact: map.exact, landmarks: map.indices.clone(), factor }),
                )
            }
        };
        let graphs = fitted.graphs().map(StoredGraph::of).collect();
        let skip_refused = !fitted.refused().is_empty();
        Ok(serde_json::to_writer(
            writer,
            &Document { format: FORMAT.into(), version: VERSION, options, skip_refused, features, graphs },
        )?)
    }

    /// Reads a model file. `runtime` says where it is to run: its device, verification, threads and monitor.
    /// The options that decide values are the file's, and giving any is an error.
    pub fn read(path: impl AsRef<Path>, runtime: KernelBuilder) -> Result<Self, FileError> {
        let path = path.as_ref();
        let file = std::fs::File::open(path).map_err(|error| FileError::unreadable(path.display(), error))?;
        Self::read_from(BufReader::new(file), runtime)
            .map_err(|error| FileError { file: path.display().to_string(), ..error })
    }

    /// Like [`read`](Self::read), from any source.
    pub fn read_from(mut reader: impl Read, runtime: KernelBuilder) -> Result<Self, FileError> {
        let failed = |problem: Message| FileError::new("the model", problem);
        if runtime.options != Options::default() {
            return Err(failed("fixes the kernel's options; give none beside it".into()));
        }
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map_err(|error| FileError::unreadable("the model", error))?;
        let damaged =
            |cause: &dyn std::fmt::Display| failed(message!["is not a whole susan model ({cause}); save it again"]);
        match serde_json::from_slice(&bytes).map_err(|error| damaged(&error))? {
            Header { format, .. } if format != FORMAT => return Err(damaged(&format!("its format is {format:?}"))),
            Header { version: VERSION, .. } => {}
            Header { version, .. } => {
                return Err(failed(message!(
                    "is of version {version}, and this susan reads up to {VERSION}; upgrade it"
                )));
            }
        }
        let document: Document = serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
        drop(bytes);
        let graphs: Vec<Graph> = document
            .graphs
            .into_iter()
            .map(StoredGraph::into_graph)
            .collect::<Result<_, _>>()
            .map_err(|error| damaged(&error))?;
        let (options, unusable) =
            (document.options, |error: Error| failed(message!["cannot be used: ", error.message()]));
        let kernel = KernelBuilder { options: options.clone(), ..runtime }
            .skip_refused(document.skip_refused)
            .build()
            .map_err(unusable)?;
        let Some(StoredMap { error, exact, landmarks: indices, factor }) = document.features else {
            return kernel.fit(&graphs).map(Self::Kernel).map_err(unusable);
        };
        let (rank, landmarks) =
            (graphs.len(), kernel.with_options(options.factored_part()).fit(&graphs).map_err(unusable)?);
        let triangular = factor.len() == rank
            && factor.iter().enumerate().all(|(row, entries)| entries.len() == row + 1 && entries[row] > 0.0);
        if !triangular
            || indices.len() != rank
            || exact > crate::limits::MAX_PAIR_VERTICES
            || landmarks.settings().lambdas.len() != 1
        {
            return Err(damaged(&"its parts disagree"));
        }
        let factor = Mat::from_fn(rank, rank, |row, column| factor[row].get(column).copied().unwrap_or(0.0)).into();
        Ok(Self::Features(Box::new(FeatureMap { options, error, exact, indices, landmarks, factor })))
    }
}
