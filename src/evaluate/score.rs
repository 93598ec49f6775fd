//! How good predictions are.

use super::learn::Prediction;
use super::{Targets, Task};
use crate::config::choice;

choice! {
    /// A measure of predictions.
    Metric for Metric {
        /// The share of graphs that get their class
        Accuracy = "accuracy",
        /// The mean over the classes of that share
        BalancedAccuracy = "balanced-accuracy",
        /// The area under the ROC curve, averaged over the pairs of classes
        RocAuc = "roc-auc",
        /// The share of the targets' variance that is explained
        R2 = "r2",
        /// The root of the mean squared error; less is better
        Rmse = "rmse",
    }
}

impl Metric {
    /// The metrics of a task, its default first.
    pub fn all_for(task: Task) -> &'static [Self] {
        match task {
            Task::Classification => &[Self::Accuracy, Self::BalancedAccuracy, Self::RocAuc],
            Task::Regression => &[Self::R2, Self::Rmse],
        }
    }

    /// The task that it scores.
    pub fn task(self) -> Task {
        if Self::all_for(Task::Regression).contains(&self) { Task::Regression } else { Task::Classification }
    }

    /// The name in prose.
    pub fn title(self) -> &'static str {
        match self {
            Self::Accuracy => "accuracy",
            Self::BalancedAccuracy => "balanced accuracy",
            Self::RocAuc => "ROC AUC",
            Self::R2 => "R²",
            Self::Rmse => "RMSE",
        }
    }

    /// Whether `score` is better than `other` by more than the rounding of a mean.
    pub(super) fn beats(self, score: f64, other: f64) -> bool {
        (if self == Self::Rmse { other - score } else { score - other }) > 1e-12 * other.abs()
    }

    /// NaN where the metric has no meaning: the ROC AUC of one class.
    pub(crate) fn score(self, targets: &Targets, scored: &[usize], prediction: &Prediction) -> f64 {
        let pairs = || scored.iter().map(|&graph| targets.values[graph]).zip(prediction.values.iter().copied());
        let squared_error = || mean(pairs().map(|(truth, guess)| (truth - guess).powi(2)));
        match self {
            Self::Accuracy => mean(pairs().map(|(truth, guess)| f64::from(truth == guess))),
            Self::BalancedAccuracy => {
                let mut counts = vec![(0.0, 0.0); targets.class_count()];
                for (truth, guess) in pairs() {
                    let (right, all) = &mut counts[truth as usize];
                    (*right, *all) = (*right + f64::from(truth == guess), *all + 1.0);
                }
                mean(counts.into_iter().filter(|(_, all)| *all > 0.0).map(|(right, all)| right / all))
            }
            Self::RocAuc => mean(prediction.areas.iter().copied()),
            Self::Rmse => squared_error().sqrt(),
            // Constant targets have no variance to explain.
            Self::R2 if pairs().all(|(truth, _)| truth == targets.values[scored[0]]) => 0.0,
            Self::R2 => {
                let centre = mean(pairs().map(|(truth, _)| truth));
                1.0 - squared_error() / mean(pairs().map(|(truth, _)| (truth - centre).powi(2)))
            }
        }
    }
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The chance that a positive's decision value exceeds a negative's, a tie counting half. `None` without both.
pub(super) fn area_under_roc(decisions: impl Iterator<Item = (f64, bool)>) -> Option<f64> {
    let mut decisions: Vec<(f64, bool)> = decisions.collect();
    decisions.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut wins, mut positives, mut negatives) = (0.0, 0.0, 0.0);
    for tied in decisions.chunk_by(|a, b| a.0 == b.0) {
        let positive = tied.iter().filter(|decision| decision.1).count() as f64;
        let negative = tied.len() as f64 - positive;
        wins += positive * (negatives + negative / 2.0);
        (positives, negatives) = (positives + positive, negatives + negative);
    }
    (positives * negatives > 0.0).then(|| wins / (positives * negatives))
}
