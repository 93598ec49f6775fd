//! Graphs, from arrays and from files.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use susan_kernel::{Field, formats};

use crate::keywords::spelled;
use crate::options::Given;
use crate::{errors, run};

#[pyclass(frozen, eq, from_py_object, module = "susan_kernel._native")]
#[derive(Clone, PartialEq)]
pub struct Graph(pub susan_kernel::Graph);

/// As the library takes them.
pub fn unwrapped(graphs: Vec<Graph>) -> Vec<susan_kernel::Graph> {
    graphs.into_iter().map(|graph| graph.0).collect()
}

type Reals<'py> = Option<PyReadonlyArray1<'py, f64>>;
type Rows<'py, T> = Option<PyReadonlyArray2<'py, T>>;

#[derive(FromPyObject)]
enum GivenField<'py> {
    Labels(PyReadonlyArray2<'py, i64>),
    Reals(PyReadonlyArray2<'py, f64>),
    /// The labels of all lists, and the length of each.
    Lists(Vec<i64>, Vec<usize>),
}

type Fields<'py> = Vec<(String, GivenField<'py>)>;

impl From<GivenField<'_>> for Field {
    fn from(given: GivenField<'_>) -> Self {
        match given {
            GivenField::Labels(rows) => Self::Labels(rows.to_owned_array()),
            GivenField::Reals(rows) => Self::Reals(rows.to_owned_array()),
            GivenField::Lists(labels, lengths) => {
                let mut labels = labels.into_iter();
                Self::Lists(lengths.into_iter().map(|length| labels.by_ref().take(length).collect()).collect())
            }
        }
    }
}

#[pymethods]
impl Graph {
    /// With `directed` None, every edge must be listed in both directions.
    #[new]
    fn new(
        vertices: usize,
        edges: PyReadonlyArray2<'_, usize>,
        directed: Option<bool>,
        name: Option<String>,
        edge_data: (Reals<'_>, Rows<'_, i64>, Rows<'_, f64>),
        vertex_data: (Rows<'_, i64>, Rows<'_, f64>, Option<Vec<i64>>, Reals<'_>, Reals<'_>),
        fields: (Fields<'_>, Fields<'_>),
    ) -> PyResult<Self> {
        let ((weights, edge_labels, edge_attributes), (labels, attributes, custom, start, stop)) =
            (edge_data, vertex_data);
        let edges = edges.as_array();
        let mut builder = susan_kernel::Graph::builder(vertices, edges.outer_iter().map(|ends| (ends[0], ends[1])));
        builder = weights.iter().fold(builder, |builder, weights| builder.weights(weights.as_array().to_vec()));
        builder = edge_labels.iter().fold(builder, |builder, rows| builder.edge_label_columns(rows.to_owned_array()));
        builder = edge_attributes.iter().fold(builder, |builder, rows| builder.edge_attributes(rows.to_owned_array()));
        let (vertex_fields, edge_fields) = fields;
        builder =
            edge_fields.into_iter().fold(builder, |builder, (name, field)| builder.edge_field(name, field.into()));
        let build = || {
            let mut graph = match directed {
                Some(directed) => builder.directed(directed).build()?,
                None => builder.build_symmetric()?,
            };
            graph = name.into_iter().fold(graph, susan_kernel::Graph::with_name);
            graph = labels.iter().try_fold(graph, |graph, rows| graph.with_label_columns(rows.to_owned_array()))?;
            graph =
                attributes.iter().try_fold(graph, |graph, rows| graph.with_vertex_attributes(rows.to_owned_array()))?;
            graph = vertex_fields
                .into_iter()
                .try_fold(graph, |graph, (name, field)| graph.with_field(name, field.into()))?;
            graph = custom.into_iter().try_fold(graph, susan_kernel::Graph::with_custom_attribute)?;
            graph = start.iter().try_fold(graph, |graph, weights| graph.with_start(weights.as_array().to_vec()))?;
            stop.iter().try_fold(graph, |graph, weights| graph.with_stop(weights.as_array().to_vec()))
        };
        build().map(Self).map_err(errors::of_kernel)
    }

    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        serde_json::from_str(text).map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn to_json(&self) -> PyResult<String> {
        serde_json::to_string(&self.0).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn name(&self) -> Option<&str> {
        self.0.name()
    }

    fn vertex_count(&self) -> usize {
        self.0.vertex_count()
    }

    fn is_directed(&self) -> bool {
        self.0.is_directed()
    }

    fn edges(&self) -> Vec<(usize, usize, f64)> {
        self.0.edges().collect()
    }

    fn labels<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray2<i64>>> {
        self.0.labels().map(|rows| rows.to_pyarray(py))
    }

    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let fields = PyDict::new(py);
        for (name, field) in self.0.fields() {
            match field {
                Field::Labels(rows) => fields.set_item(name, rows.to_pyarray(py)),
                Field::Reals(rows) => fields.set_item(name, rows.to_pyarray(py)),
                Field::Lists(lists) => fields.set_item(name, lists),
                _ => Err(PyValueError::new_err(format!("the field {name:?} is of a kind that Python cannot show"))),
            }?;
        }
        Ok(fields)
    }

    fn edge_field_names(&self) -> Vec<&str> {
        self.0.edge_field_names().collect()
    }

    fn vertex_attributes<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray2<f64>>> {
        self.0.vertex_attributes().map(|rows| rows.to_pyarray(py))
    }
}

#[pyfunction]
pub fn label_codes(py: Python<'_>, texts: Vec<String>) -> Bound<'_, PyArray1<i64>> {
    texts.iter().map(|text| susan_kernel::label_code(text)).collect::<Vec<_>>().into_pyarray(py)
}

/// The graphs, their targets, the unreadable ones with the reason, and notes.
type Dataset = (Vec<Graph>, Option<Vec<String>>, Vec<(usize, String)>, Vec<String>);

#[pyfunction]
pub fn read(py: Python<'_>, path: PathBuf, options: &Bound<'_, PyDict>) -> PyResult<Dataset> {
    let (pool, options) = (run::pool(None)?, Given(options).reading()?);
    let data = run::run(py, &pool, None, move |_| formats::read(path, &options))?.map_err(errors::of_file)?;
    let unreadable = data.unreadable.iter().map(|graph| (graph.index, spelled(&graph.error.message()))).collect();
    Ok((
        data.graphs.into_iter().map(Graph).collect(),
        data.targets,
        unreadable,
        data.notes.iter().map(spelled).collect(),
    ))
}
