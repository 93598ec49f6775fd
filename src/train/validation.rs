//! How well a model predicts its training graphs, each from all the others.

use std::collections::BTreeMap;

use super::calibration::Calibrated;
use crate::evaluate::{Metric, Prediction, Targets, Task};

/// The half-width of a normal distribution's 95% interval, in deviations.
const INTERVAL: f64 = 1.959964;

/// The scores of leave-one-out cross-validation. The kernel was tuned on the same graphs, which flatters them a little.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
#[non_exhaustive]
pub struct Validation {
    /// The training graphs.
    pub graphs: usize,
    /// Those that the kernel was tuned on.
    pub tuned_on: usize,
    /// Those that were scored: all, or under landmarks a random sample.
    pub scored: usize,
    /// The model's scores.
    pub scores: BTreeMap<Metric, f64>,
    /// The scores of always predicting the mean, or the majority class.
    pub baseline: BTreeMap<Metric, f64>,
    /// For numbers, the share of the targets that lie in their 95% interval.
    pub coverage: Option<f64>,
}

impl Validation {
    pub(super) fn of(targets: &Targets, scored: &[usize], found: &Calibrated, tuned_on: usize) -> Self {
        let scores = |prediction: Prediction| {
            let score = |&metric: &Metric| (metric, metric.score(targets, scored, &prediction));
            Metric::all_for(targets.task()).iter().map(score).filter(|(_, score)| score.is_finite()).collect()
        };
        let is_inside = |place: &usize| {
            (targets.values[scored[*place]] - found.values[*place]).abs() <= INTERVAL * found.deviations[*place]
        };
        let coverage = || (0..scored.len()).filter(is_inside).count() as f64 / scored.len() as f64;
        Self {
            graphs: targets.values.len(),
            tuned_on,
            scored: scored.len(),
            scores: scores(Prediction::of_model(targets, scored, found.values.to_vec(), &found.probabilities)),
            baseline: scores(Prediction::usual(targets, scored, scored)),
            coverage: (targets.task() == Task::Regression).then(coverage),
        }
    }
}
