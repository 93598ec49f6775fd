//! `susan_kernel._native`: the library's types, one to one. All convenience is in the Python half.

mod errors;
mod graph;
mod keywords;
mod model;
mod molecule;
mod options;
mod parameters;
mod predictor;
mod run;

use pyo3::prelude::*;

// The pools' lock must not be held at a fork, which the interpreter lock sees to.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    if let Some((name, value)) = susan_kernel::Gpu::quieting_variable() {
        // Now, because later the pools' threads may be reading the environment.
        module.py().import("os")?.getattr("environ")?.set_item(name, value)?;
    }
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("STRUCTURAL", susan_kernel::FieldName::STRUCTURAL)?;
    module.add_class::<graph::Graph>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<predictor::Predictor>()?;
    module.add_function(wrap_pyfunction!(molecule::from_smiles, module)?)?;
    module.add_function(wrap_pyfunction!(molecule::from_atoms, module)?)?;
    module.add_function(wrap_pyfunction!(parameters::field_names, module)?)?;
    module.add_function(wrap_pyfunction!(parameters::parameters, module)?)?;
    module.add_function(wrap_pyfunction!(parameters::with_parameters, module)?)?;
    module.add_function(wrap_pyfunction!(parameters::spectral_radius, module)?)?;
    module.add_function(wrap_pyfunction!(graph::label_codes, module)?)?;
    module.add_function(wrap_pyfunction!(graph::read, module)?)
}
