//! The library's errors as the exceptions of `susan_kernel._errors`.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use susan_kernel::Error;
use susan_kernel::formats::FileError;
use susan_kernel::train::TrainingError;

use crate::keywords::{self, spelled};

fn raise(class: &str, message: String, fill: impl FnOnce(&Bound<'_, PyDict>) -> PyResult<()>) -> PyErr {
    Python::attach(|py| {
        let fields = PyDict::new(py);
        fill(&fields)?;
        py.import("susan_kernel._errors")?
            .call_method("from_library", (class, message), Some(&fields))
            .map(PyErr::from_value)
    })
    .unwrap_or_else(|failure| failure)
}

pub fn of_kernel(mut error: Error) -> PyErr {
    let (class, bound) = match error {
        Error::InvalidOption { .. } => ("OptionError", None),
        Error::InvalidGraph { .. } | Error::UnsuitableGraph { .. } => ("GraphError", None),
        Error::Diverges { bound, .. } => ("DivergenceError", Some(bound)),
        Error::Inaccurate { .. }
        | Error::TermsCancel { .. }
        | Error::Overflow { .. }
        | Error::Underflow { .. }
        | Error::NotConverged { .. }
        | Error::Stalled { .. } => ("AccuracyError", None),
        Error::TooLarge { .. } | Error::OutOfMemory { .. } => ("TooLargeError", None),
        Error::NoGpu(_) => ("DeviceError", None),
        _ => ("SusanError", None),
    };
    let mut message = spelled(&error.message());
    if matches!(error, Error::TooLarge { .. }) {
        message += ". susan_kernel.dask and SusanFeatures need no room for the whole matrix";
    }
    raise(class, message, |fields| {
        if let Error::InvalidOption { option, .. } = error {
            fields.set_item("option", keywords::name(option))?;
        }
        bound.map_or(Ok(()), |bound| fields.set_item("bound", bound))?;
        let Some(graph) = error.graph_mut() else { return Ok(()) };
        fields.set_item("index", graph.index)?;
        fields.set_item("name", graph.name.as_deref())
    })
}

pub fn of_training(error: TrainingError) -> PyErr {
    match error {
        TrainingError::Kernel(Error::TooLarge { .. }) => raise("TooLargeError", spelled(&error.message()), |_| Ok(())),
        TrainingError::Kernel(error) => of_kernel(error),
        error => of_option("y", spelled(&error.message())),
    }
}

pub fn of_file(error: FileError) -> PyErr {
    raise("FileError", spelled(&error.message()), |fields| {
        fields.set_item("file", &error.file)?;
        fields.set_item("line", error.line)
    })
}

pub fn of_option(name: &str, problem: impl std::fmt::Display) -> PyErr {
    raise("OptionError", format!("{name}: {problem}"), |fields| fields.set_item("option", name))
}
