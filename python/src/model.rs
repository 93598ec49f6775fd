//! A fitted kernel or feature map.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyArrayDyn, PyArrayMethods, PyReadonlyArray2};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::ThreadPool;
use susan_kernel::ndarray::{Array, Dimension};
use susan_kernel::{Computed, Features, Fitted, Refusal, Report, Tiles, formats};

use crate::errors;
use crate::graph::{Graph, unwrapped};
use crate::keywords::spelled;
use crate::options::Given;
use crate::parameters::{Described, described};
use crate::run::{pool, run};

#[pyclass(frozen, module = "susan_kernel._native")]
pub struct Model {
    model: Arc<formats::Model>,
    pool: Arc<ThreadPool>,
    /// The process that it was fitted in, and the only one that can compute on it.
    #[pyo3(get)]
    process: u32,
}

impl Drop for Model {
    fn drop(&mut self) {
        crate::run::keep_in_a_fork(self.process, &self.model);
    }
}

/// The values, the report as JSON, its cautions in words, and the exceptions of the refused graphs.
type Outcome<'py> = (Bound<'py, PyArrayDyn<f64>>, String, Vec<String>, Vec<PyErr>);
/// With each row's bound.
type Mapped<'py> = (Outcome<'py>, Bound<'py, PyArray1<f64>>);
type Span = (usize, usize);
type Show<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// The array takes over the values' memory. `first` is the number that the first graph has for the user.
fn outcome<'py, D: Dimension>(
    py: Python<'py>,
    (values, report, refused): (Array<f64, D>, Report, Vec<Refusal>),
    first: usize,
) -> PyResult<Outcome<'py>> {
    let exception = |Refusal { mut error, .. }| {
        error.graph_mut().into_iter().for_each(|graph| graph.index += first);
        errors::of_kernel(error)
    };
    let json = serde_json::to_string(&report).map_err(|error| PyValueError::new_err(error.to_string()))?;
    let cautions = report.cautions.iter().map(|caution| spelled(&caution.message())).collect();
    Ok((values.into_dyn().into_pyarray(py), json, cautions, refused.into_iter().map(exception).collect()))
}

fn mapped(
    py: Python<'_>,
    Features { values, report, refused, bounds, .. }: Features,
    first: usize,
) -> PyResult<Mapped<'_>> {
    Ok((outcome(py, (values, report, refused), first)?, bounds.into_pyarray(py)))
}

impl Model {
    fn new(model: formats::Model, pool: Arc<ThreadPool>) -> Self {
        Self { model: Arc::new(model), pool, process: std::process::id() }
    }

    fn fitted(&self) -> PyResult<&Fitted> {
        match &*self.model {
            formats::Model::Kernel(fitted) => Ok(fitted),
            _ => Err(PyTypeError::new_err("not a kernel")),
        }
    }

    fn ask<T: Send + 'static>(
        &self,
        py: Python<'_>,
        new: Option<Vec<Graph>>,
        progress: Show<'_, '_>,
        ask: impl FnOnce(Fitted, Option<&[susan_kernel::Graph]>) -> susan_kernel::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let fitted = self.fitted()?.clone();
        let work = move |monitor| ask(fitted.with_monitor(monitor), new.map(unwrapped).as_deref());
        run(py, &self.pool, progress, work)?.map_err(errors::of_kernel)
    }

    fn request<'py, D: Dimension + 'static>(
        &self,
        py: Python<'py>,
        new: Option<Vec<Graph>>,
        progress: Show<'_, '_>,
        ask: impl FnOnce(Fitted, Option<&[susan_kernel::Graph]>) -> susan_kernel::Result<Computed<D>> + Send + 'static,
    ) -> PyResult<Outcome<'py>> {
        let has_new = new.is_some();
        let Computed { values, report, refused, .. } = self.ask(py, new, progress, ask)?;
        outcome(py, (values, report, of_new(has_new, refused)), 0)
    }
}

/// Fitting has named its own refused graphs already.
fn of_new(has_new: bool, refused: Vec<Refusal>) -> Vec<Refusal> {
    if has_new { refused } else { Vec::new() }
}

/// The rows are the `new` graphs, if any are given.
fn tiles<'a>(
    fitted: &'a Fitted,
    new: Option<&[susan_kernel::Graph]>,
    rows: Span,
    columns: Span,
) -> susan_kernel::Result<Tiles<'a>> {
    fitted.tiles(new, rows.0..rows.1, columns.0..columns.1)
}

#[pymethods]
impl Model {
    /// With the exceptions of the graphs that were skipped.
    #[staticmethod]
    fn fit(py: Python<'_>, graphs: Vec<Graph>, options: &Bound<'_, PyDict>) -> PyResult<(Self, Vec<PyErr>)> {
        let pool = pool(Given(options).count("threads")?)?;
        let builder = Given(options).kernel()?.thread_pool(pool.clone());
        let fitted = run(py, &pool, None, move |monitor| builder.monitor(monitor).build()?.fit(&unwrapped(graphs)))?;
        let fitted = fitted.map_err(errors::of_kernel)?;
        let refused = fitted.refused().into_iter().map(|refusal| errors::of_kernel(refusal.error)).collect();
        Ok((Self::new(formats::Model::Kernel(fitted), pool), refused))
    }

    /// With the graphs' features and the landmarks' positions.
    #[staticmethod]
    fn fit_features<'py>(
        py: Python<'py>,
        graphs: Vec<Graph>,
        options: &Bound<'_, PyDict>,
        progress: Show<'_, '_>,
    ) -> PyResult<(Self, Mapped<'py>, Vec<usize>)> {
        let given = Given(options);
        let (pool, max_rank) = (pool(given.count("threads")?)?, given.count("max_rank")?);
        let (builder, error) = (given.kernel()?.thread_pool(pool.clone()), given.number("error")?.unwrap_or(f64::NAN));
        let fit = move |monitor| builder.monitor(monitor).build()?.fit_features(&unwrapped(graphs), error, max_rank);
        let (map, features) = run(py, &pool, progress, fit)?.map_err(errors::of_kernel)?;
        let landmarks = map.landmarks().to_vec();
        Ok((Self::new(formats::Model::Features(Box::new(map)), pool), mapped(py, features, 0)?, landmarks))
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, json: Vec<u8>, runtime: &Bound<'_, PyDict>) -> PyResult<Self> {
        let pool = pool(Given(runtime).count("threads")?)?;
        let builder = Given(runtime).runtime()?.thread_pool(pool.clone());
        let model =
            run(py, &pool, None, move |monitor| formats::Model::read_from(&json[..], builder.monitor(monitor)))?;
        Ok(Self::new(model.map_err(errors::of_file)?, pool))
    }

    /// The one call that works in a forked child too.
    fn to_json(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        let mut json = Vec::new();
        py.detach(|| self.model.write(&mut json))?;
        Ok(json)
    }

    /// By λ, row and column.
    fn block<'py>(
        &self,
        py: Python<'py>,
        new: Option<Vec<Graph>>,
        rows: Span,
        columns: Span,
        progress: Show<'_, '_>,
    ) -> PyResult<Outcome<'py>> {
        self.request(py, new, progress, move |fitted, new| tiles(&fitted, new, rows, columns)?.compute())
    }

    fn parameters(&self) -> PyResult<Vec<Described>> {
        Ok(self.fitted()?.parameters().into_iter().map(described).collect())
    }

    /// The values, and their derivatives by parameter, row and column.
    fn gradient<'py>(
        &self,
        py: Python<'py>,
        new: Option<Vec<Graph>>,
        rows: Span,
        columns: Span,
        progress: Show<'_, '_>,
    ) -> PyResult<(Outcome<'py>, Bound<'py, PyArray3<f64>>)> {
        let has_new = new.is_some();
        let found = self.ask(py, new, progress, move |fitted, new| tiles(&fitted, new, rows, columns)?.gradient())?;
        Ok((
            outcome(py, (found.values, found.report, of_new(has_new, found.refused)), 0)?,
            found.derivatives.into_pyarray(py),
        ))
    }

    fn weighted_gradient<'py>(
        &self,
        py: Python<'py>,
        new: Option<Vec<Graph>>,
        rows: Span,
        columns: Span,
        weights: PyReadonlyArray2<'_, f64>,
        progress: Show<'_, '_>,
    ) -> PyResult<Outcome<'py>> {
        let weights = weights.to_owned_array();
        self.request(py, new, progress, move |fitted, new| {
            tiles(&fitted, new, rows, columns)?.weighted_gradient(weights.view())
        })
    }

    /// The values, the shares by vertex and column, and where each graph's rows start and the last one's end.
    fn by_vertex<'py>(
        &self,
        py: Python<'py>,
        new: Option<Vec<Graph>>,
        rows: Span,
        columns: Span,
        progress: Show<'_, '_>,
    ) -> PyResult<(Outcome<'py>, Bound<'py, PyArray2<f64>>, Vec<usize>)> {
        let has_new = new.is_some();
        let found = self.ask(py, new, progress, move |fitted, new| tiles(&fitted, new, rows, columns)?.by_vertex())?;
        Ok((
            outcome(py, (found.values, found.report, of_new(has_new, found.refused)), 0)?,
            found.shares.into_pyarray(py),
            found.starts,
        ))
    }

    fn alignment<'py>(&self, py: Python<'py>, first: Graph, second: Graph) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(self.ask(py, None, None, move |fitted, _| fitted.alignment(&first.0, &second.0))?.into_pyarray(py))
    }

    /// By λ and graph.
    fn diagonal<'py>(&self, py: Python<'py>, new: Option<Vec<Graph>>) -> PyResult<Outcome<'py>> {
        self.request(py, new, None, move |fitted, new| match new {
            Some(new) => fitted.per_lambda().diagonal_of(new),
            None => fitted.per_lambda().diagonal(),
        })
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        new: Vec<Graph>,
        first: usize,
        progress: Show<'_, '_>,
    ) -> PyResult<Mapped<'py>> {
        let formats::Model::Features(map) = (*self.model).clone() else {
            return Err(PyTypeError::new_err("not a feature map"));
        };
        let features =
            run(py, &self.pool, progress, move |monitor| map.with_monitor(monitor).transform(&unwrapped(new)))?;
        mapped(py, features.map_err(errors::of_kernel)?, first)
    }
}
