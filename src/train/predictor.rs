//! A trained model, and its predictions.

use std::sync::Arc;

use ndarray::{Array1, Array2, s};

use super::calibration::Calibration;
use super::covariance::Covariance;
use super::process::{BATCH, Posterior, Process, Rows};
use super::responses::Scaling;
use super::validation::Validation;
use crate::evaluate::{Targets, Task};
use crate::{Fitted, Graph, Monitor, Refusal, Result};

/// A trained model. Clones are cheap, and any number of threads may predict with one at once.
#[derive(Clone, Debug)]
pub struct Predictor {
    pub(crate) process: Arc<Process>,
    /// The process's kernel under this predictor's monitor.
    pub(crate) kernel: Fitted,
    /// Those of the process's graphs.
    pub(crate) targets: Arc<Targets>,
    pub(crate) scaling: Scaling,
    pub(crate) calibration: Calibration,
    pub(crate) validation: Validation,
}

/// What is predicted for some graphs, in their order. All values of a refused graph are NaN.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Predictions {
    /// The numbers, or the place of the likeliest class among [`Predictor::classes`].
    pub values: Array1<f64>,
    /// The standard deviation of a new measurement, noise included. For classes it is that of a class's score, which
    /// is 1 for the training graphs that have the class and 0 for the others.
    pub deviations: Array1<f64>,
    /// By graph and class. For numbers it has no columns.
    pub probabilities: Array2<f64>,
    /// The graphs that the kernel cannot compare.
    pub refused: Vec<Refusal>,
}

impl Predictor {
    /// Whether it predicts classes or numbers.
    pub fn task(&self) -> Task {
        self.targets.task()
    }

    /// The classes in ascending order, unless it predicts numbers.
    pub fn classes(&self) -> Option<&[String]> {
        self.targets.names.as_deref()
    }

    /// The tuned walk kernel. Its graphs are the training graphs, or the landmarks among them.
    pub fn kernel(&self) -> &Fitted {
        &self.kernel
    }

    /// The targets of the kernel's graphs.
    pub fn targets(&self) -> &Targets {
        &self.targets
    }

    /// The tuned Gaussian process around the kernel.
    pub fn covariance(&self) -> &Covariance {
        &self.process.covariance
    }

    /// How well it did in cross-validation.
    pub fn validation(&self) -> &Validation {
        &self.validation
    }

    /// The same model under another monitor, for cancelling one request among many.
    #[must_use]
    pub fn with_monitor(&self, monitor: Monitor) -> Self {
        Self { kernel: self.kernel.with_monitor(monitor), ..self.clone() }
    }

    /// Predicts each graph by itself. The cost is that of the graphs' cross matrix, of which 1024 rows are held at a time.
    pub fn predict(&self, graphs: &[Graph]) -> Result<Predictions> {
        let mut all = self.blank_predictions(graphs.len());
        self.in_batches(graphs, BATCH, |kernel, batch, first| {
            self.predict_into(self.process.rows(kernel, batch, kernel.cross(batch)?.values)?, first, &mut all);
            Ok(())
        })?;
        Ok(all)
    }

    pub(super) fn blank_predictions(&self, graphs: usize) -> Predictions {
        Predictions {
            values: Array1::zeros(graphs),
            deviations: Array1::zeros(graphs),
            probabilities: Array2::zeros((graphs, self.classes().map_or(0, <[String]>::len))),
            refused: Vec::new(),
        }
    }

    /// Predicts a batch into its places from `first` on, and returns its posterior.
    pub(super) fn predict_into(&self, rows: Rows, first: usize, all: &mut Predictions) -> Posterior {
        let span = first..first + rows.profiles.len();
        all.refused.extend(rows.refused.iter().map(|refusal| refusal.clone().after(first)));
        let posterior = self.process.posterior(rows);
        let found = self.calibration.apply(&self.scaling, &posterior);
        all.values.slice_mut(s![span.clone()]).assign(&found.values);
        all.deviations.slice_mut(s![span.clone()]).assign(&found.deviations);
        all.probabilities.slice_mut(s![span, ..]).assign(&found.probabilities);
        posterior
    }

    /// Calls `take` inside the pool, with the kernel under a monitor for the batch, and the place of its first graph.
    pub(super) fn in_batches(
        &self,
        graphs: &[Graph],
        size: usize,
        mut take: impl FnMut(&Fitted, &[Graph], usize) -> Result<()> + Send,
    ) -> Result<()> {
        let (runtime, share) = (self.kernel.context().runtime, |done: usize| done as f64 / graphs.len() as f64);
        runtime.install(|| {
            (0..).step_by(size).zip(graphs.chunks(size)).try_for_each(|(first, batch)| {
                let monitor = runtime.monitor.part(share(first)..share(first + batch.len()));
                take(&self.kernel.with_monitor(monitor), batch, first)
            })
        })
    }
}
