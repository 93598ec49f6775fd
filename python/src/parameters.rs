//! What a kernel's options say about fields and parameters.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use susan_kernel::{EndWeights, Expression, FieldName, KernelSpec, Parameter};

use crate::errors;
use crate::graph::{Graph, unwrapped};
use crate::options::Given;
use crate::run::{pool, run};

/// The name, the value and the kind.
pub type Described = (String, f64, String);

pub fn described(Parameter { name, value, kind, .. }: Parameter) -> Described {
    (name, value, serde_json::json!(kind).as_str().unwrap_or_default().into())
}

/// The names of the fields that the kernel reads of vertices, and of edges.
#[pyfunction]
pub fn field_names(options: &Bound<'_, PyDict>) -> PyResult<(Vec<String>, Vec<String>)> {
    let ([vertices, edges], ends) = (Given(options).expressions()?, Given(options).ends()?);
    let name = |field: &FieldName| field.name.clone();
    let of_ends = ends.iter().flatten().filter_map(EndWeights::field);
    Ok((
        vertices.iter().flat_map(Expression::fields).chain(of_ends).map(name).collect(),
        edges.iter().flat_map(Expression::fields).map(name).collect(),
    ))
}

/// Automatic choices are those for no graphs.
fn spec(py: Python<'_>, options: &Bound<'_, PyDict>) -> PyResult<KernelSpec> {
    let pool = pool(Given(options).count("threads")?)?;
    let builder = Given(options).kernel()?.thread_pool(pool.clone());
    run(py, &pool, None, move |_| Ok(builder.build()?.fit(&[])?.spec().clone()))?.map_err(errors::of_kernel)
}

#[pyfunction]
pub fn parameters(py: Python<'_>, options: &Bound<'_, PyDict>) -> PyResult<Vec<Described>> {
    Ok(spec(py, options)?.parameters().into_iter().map(described).collect())
}

/// The options that hold parameters, with these values in them.
#[pyfunction]
pub fn with_parameters<'py>(
    py: Python<'py>,
    options: &Bound<'_, PyDict>,
    values: Vec<f64>,
) -> PyResult<Bound<'py, PyDict>> {
    let (spec, changed) = (spec(py, options)?.with_parameters(&values).map_err(errors::of_kernel)?, PyDict::new(py));
    changed.set_item(if spec.marginalized.is_some() { "marginalized" } else { "lam" }, values[0])?;
    for (name, kernel) in [("vertex_kernel", spec.vertex_kernel), ("edge_kernel", spec.edge_kernel)] {
        kernel.map_or(Ok(()), |kernel| changed.set_item(name, kernel.to_string()))?;
    }
    for (name, weights) in [("start", spec.start), ("stop", spec.stop)] {
        if matches!(weights, EndWeights::Table { .. }) {
            changed.set_item(name, weights.to_string())?;
        }
    }
    Ok(changed)
}

#[pyfunction]
pub fn spectral_radius(py: Python<'_>, graphs: Vec<Graph>, options: &Bound<'_, PyDict>) -> PyResult<f64> {
    let pool = pool(Given(options).count("threads")?)?;
    let builder = Given(options).kernel()?.thread_pool(pool.clone());
    let find = move |monitor| builder.monitor(monitor).build()?.spectral_radius(&unwrapped(graphs));
    Ok(run(py, &pool, None, find)?.map_err(errors::of_kernel)?.map_or(0.0, |largest| largest.radius))
}
