//! A trained model.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::ThreadPool;
use susan_kernel::KernelBuilder;
use susan_kernel::evaluate::Targets;
use susan_kernel::formats::{Destination, FileError, SavedPredictor};
use susan_kernel::train::{self, Explanation, Trainer};

use crate::errors;
use crate::graph::{Graph, unwrapped};
use crate::options::Given;
use crate::run::{pool, run};

#[pyclass(frozen, module = "susan_kernel._native")]
pub struct Predictor {
    saved: Arc<SavedPredictor>,
    pool: Arc<ThreadPool>,
    /// The process that it was made in, and the only one that can compute on it.
    #[pyo3(get)]
    process: u32,
}

impl Drop for Predictor {
    fn drop(&mut self) {
        crate::run::keep_in_a_fork(self.process, &self.saved);
    }
}

#[derive(FromPyObject)]
enum GivenTargets {
    Classes(Vec<String>),
    Numbers(Vec<f64>),
}

type Show<'a, 'py> = Option<&'a Bound<'py, PyAny>>;
type Column<'py> = Bound<'py, PyArray1<f64>>;
/// The values, the deviations, the probabilities, the exceptions of the refused graphs, and cautions in words.
type Predictions<'py> = (Column<'py>, Column<'py>, Bound<'py, PyArray2<f64>>, Vec<PyErr>, Vec<String>);
/// The baseline, the shares, and each neighbour's place, name, similarity and target.
type Explained<'py> = (f64, Column<'py>, Vec<(usize, Option<String>, f64, f64)>);

impl Predictor {
    fn open(
        py: Python<'_>,
        runtime: &Bound<'_, PyDict>,
        read: impl FnOnce(KernelBuilder) -> Result<SavedPredictor, FileError> + Send + 'static,
    ) -> PyResult<Self> {
        let pool = pool(Given(runtime).count("threads")?)?;
        let builder = Given(runtime).runtime()?.thread_pool(pool.clone());
        let saved = run(py, &pool, None, move |monitor| read(builder.monitor(monitor)))?.map_err(errors::of_file)?;
        Ok(Self { saved: saved.into(), pool, process: std::process::id() })
    }

    fn ask<T: Send + 'static>(
        &self,
        py: Python<'_>,
        progress: Show<'_, '_>,
        ask: impl FnOnce(train::Predictor) -> susan_kernel::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let predictor = self.saved.predictor.clone();
        run(py, &self.pool, progress, move |monitor| ask(predictor.with_monitor(monitor)))?.map_err(errors::of_kernel)
    }
}

#[pymethods]
impl Predictor {
    #[staticmethod]
    fn train(
        py: Python<'_>,
        graphs: Vec<Graph>,
        targets: GivenTargets,
        options: &Bound<'_, PyDict>,
        fixed: Vec<(String, Option<f64>)>,
        progress: Show<'_, '_>,
    ) -> PyResult<Self> {
        let given = Given(options);
        let pool = pool(given.count("threads")?)?;
        let (sample, landmarks, seed) = (given.count("sample")?, given.count("landmarks")?, given.count("seed")?);
        let builder = given.kernel()?.thread_pool(pool.clone());
        let targets = match targets {
            GivenTargets::Classes(names) => Targets::classes(names),
            GivenTargets::Numbers(values) => Targets::numbers(values),
        };
        let train = move |monitor| {
            let trainer =
                Trainer::new(builder.monitor(monitor)).sample(sample).landmarks(landmarks).seed(seed.unwrap_or(0));
            let trainer = fixed.into_iter().fold(trainer, |trainer, (name, value)| trainer.fix(name, value));
            trainer.train(&unwrapped(graphs), &targets)
        };
        let predictor = run(py, &pool, progress, train)?.map_err(errors::of_training)?;
        Ok(Self { saved: SavedPredictor::new(predictor, None).into(), pool, process: std::process::id() })
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, runtime: &Bound<'_, PyDict>) -> PyResult<Self> {
        Self::open(py, runtime, move |builder| SavedPredictor::read(path, builder))
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, json: Vec<u8>, runtime: &Bound<'_, PyDict>) -> PyResult<Self> {
        Self::open(py, runtime, move |builder| SavedPredictor::read_from(&json[..], builder))
    }

    /// The one call that works in a forked child too.
    fn to_json(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        let mut json = Vec::new();
        py.detach(|| self.saved.write(&mut json))?;
        Ok(json)
    }

    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| Destination::create(path)?.write(|file| self.saved.write(file))).map_err(errors::of_file)
    }

    /// As JSON: the classes, the scores, the kernel and the covariance.
    fn describe(&self) -> String {
        let predictor = &self.saved.predictor;
        let description = serde_json::json!({
            "classes": predictor.classes(),
            "validation": predictor.validation(),
            "kernel": predictor.kernel().spec(),
            "parameters": predictor.kernel().parameters(),
            "covariance": predictor.covariance(),
        });
        description.to_string()
    }

    fn predict<'py>(&self, py: Python<'py>, graphs: Vec<Graph>, progress: Show<'_, '_>) -> PyResult<Predictions<'py>> {
        let (found, cautions) = self.ask(py, progress, move |predictor| {
            let graphs = unwrapped(graphs);
            Ok((predictor.predict(&graphs)?, predictor.kernel().other_conventions(&graphs)))
        })?;
        Ok((
            found.values.into_pyarray(py),
            found.deviations.into_pyarray(py),
            found.probabilities.into_pyarray(py),
            found.refused.into_iter().map(|refusal| errors::of_kernel(refusal.error)).collect(),
            cautions.iter().map(|caution| crate::keywords::spelled(&caution.message())).collect(),
        ))
    }

    fn explain<'py>(
        &self,
        py: Python<'py>,
        graphs: Vec<Graph>,
        similar: usize,
        progress: Show<'_, '_>,
    ) -> PyResult<Vec<Option<Explained<'py>>>> {
        let found = self.ask(py, progress, move |predictor| predictor.explain(&unwrapped(graphs), similar))?;
        let (graphs, targets) =
            (Vec::from_iter(self.saved.predictor.kernel().graphs()), self.saved.predictor.targets());
        let explained = |Explanation { baseline, shares, neighbours, .. }| {
            let neighbours = neighbours.iter().map(|other| {
                (
                    other.index,
                    graphs[other.index].name().map(String::from),
                    other.similarity,
                    targets.values()[other.index],
                )
            });
            (baseline, shares.into_pyarray(py), neighbours.collect())
        };
        Ok(found.into_iter().map(|found| found.map(explained)).collect())
    }
}
