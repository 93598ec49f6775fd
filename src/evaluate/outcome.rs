//! What an evaluation found.

use std::collections::BTreeMap;

use ndarray::Array2;

use super::score::mean;
use super::{Comparison, ContenderKind, Metric, Sample, Split, Task};
use crate::{Attribute, Caution, Mention, Message, Series};

/// The result of [`evaluate`](super::evaluate). `Display` gives a summary, and [`html`](Self::html) a report.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Evaluation {
    /// What was predicted.
    pub task: Task,
    /// What settings were chosen by and kernels compared on.
    pub metric: Metric,
    /// The number of graphs.
    pub graphs: usize,
    /// The graphs in each class.
    pub classes: BTreeMap<String, usize>,
    /// The seed of the splits.
    pub seed: u64,
    /// The values of C, ascending.
    pub cs: Vec<f64>,
    /// The score of always predicting the training part's majority class, or its mean.
    pub baseline: Summary,
    /// The contenders, in the order given.
    pub kernels: Vec<KernelOutcome>,
    /// Every two of them.
    pub comparisons: Vec<Comparison>,
    /// Data that no kernel reads, and faults that any met.
    pub cautions: Vec<Caution>,
    /// The splits.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub splits: Vec<Split>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) sample: Sample,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) names: Vec<String>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) targets: Vec<f64>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) has_given_splits: bool,
    /// The cautions as the report words them.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) caution_texts: Vec<String>,
}

impl Evaluation {
    /// The same results, whose summary, report and serialised form name each option as `spell` writes it.
    #[must_use]
    pub fn spelled(mut self, spell: impl Fn(&Mention) -> String) -> Self {
        self.caution_texts = self.cautions.iter().map(|caution| caution.message().spelled(&spell)).collect();
        for left_out in self.kernels.iter_mut().flat_map(|kernel| &mut kernel.left_out) {
            left_out.reason = left_out.reason.spelled(&spell).into();
        }
        self
    }
}

/// How one contender did.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct KernelOutcome {
    /// The contender's name.
    pub name: String,
    /// What it is.
    pub kind: ContenderKind,
    /// On the test parts, by the evaluation's metric.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub score: Summary,
    /// The same predictions by every metric of the task.
    pub metrics: BTreeMap<Metric, Summary>,
    /// What to use on new graphs: the best in cross-validation, on average over the splits. A trained model has
    /// the first split's λ, the reciprocal of its noise as C, and its leave-one-out score.
    pub settings: Choice,
    /// What each split chose, and was scored with.
    pub chosen: Vec<Choice>,
    /// Every matrix that was tried.
    pub grid: Vec<GridPoint>,
    /// Values of λ that could not be tried.
    pub left_out: Vec<LeftOut>,
    /// Bandwidths that give the same matrix as the narrowest, and were not tried again.
    pub merged_bandwidths: Vec<u64>,
    /// Models that were fitted and scored.
    pub fits: u64,
    /// Those that did not converge. An SVM is scored as it stood, and a failed regression predicts the mean.
    pub unconverged_fits: u64,
    /// By split and test graph, on the scale of [`Targets::values`](super::Targets::values).
    #[cfg_attr(feature = "serde", serde(skip))]
    pub predictions: Vec<Vec<f64>>,
    /// For a trained model, the deviation of each prediction.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub deviations: Vec<Vec<f64>>,
    /// What the runs for its Gram matrices noticed.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub cautions: Vec<Caution>,
    /// A command that computes the matrix of `settings`. The summary and the report show one that is put here.
    pub command: Option<String>,
    /// That matrix among the evaluation's sample.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) gram: Array2<f64>,
}

/// Scores by split. Accuracies are fractions.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Summary {
    /// Their mean.
    pub mean: f64,
    /// Their sample standard deviation, unless there is only one.
    pub deviation: Option<f64>,
    /// The scores.
    pub scores: Vec<f64>,
}

impl Summary {
    pub(super) fn of(scores: Vec<f64>) -> Self {
        // Measured from the first, equal scores have a deviation of exactly 0.
        let mean = scores[0] + mean(scores.iter().map(|score| score - scores[0]));
        let squares: f64 = scores.iter().map(|score| (score - mean).powi(2)).sum();
        Self { mean, deviation: (scores.len() > 1).then(|| (squares / (scores.len() - 1) as f64).sqrt()), scores }
    }
}

/// Which Gram matrix of a contender is meant. Given matrices have only `matrix`, the subtree kernel has only `depth`,
/// and a walk kernel has all the others.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Setting {
    /// The attribute.
    pub attribute: Option<Attribute>,
    /// The series.
    pub series: Option<Series>,
    /// δ.
    pub bandwidth: Option<u64>,
    /// λ.
    pub lambda: Option<f64>,
    /// The position among the given matrices.
    pub matrix: Option<usize>,
    /// The rounds of the subtree kernel.
    pub depth: Option<u32>,
}

/// A matrix and a C that cross-validation chose.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Choice {
    /// The matrix.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub setting: Setting,
    /// The SVM's C, or the reciprocal of the ridge.
    pub c: f64,
    /// The cross-validation score that it won with, which flatters it.
    pub validation: f64,
}

/// How one matrix did in cross-validation.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct GridPoint {
    /// The matrix.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub setting: Setting,
    /// The mean score over all folds of all splits, for each of [`Evaluation::cs`].
    pub validation: Vec<f64>,
}

/// Values of λ that were refused at one bandwidth.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LeftOut {
    /// δ.
    pub bandwidth: u64,
    /// The values, ascending.
    pub lambdas: Vec<f64>,
    /// Where the series begins to diverge, if that is the reason.
    pub bound: Option<f64>,
    /// The refusal.
    pub reason: Message,
}

pub(super) fn shared_cautions(kernels: &[KernelOutcome]) -> Vec<Caution> {
    let unused_by = |kernel: &KernelOutcome, kind| {
        kernel.cautions.iter().any(|caution| matches!(caution, Caution::Unused { data } if data.contains(&kind)))
    };
    let computed = || kernels.iter().filter(|kernel| kernel.kind == ContenderKind::Kernel);
    let has_model = kernels.iter().any(|kernel| kernel.kind == ContenderKind::Model);
    let mut shared = Vec::new();
    for mut caution in computed().flat_map(|kernel| kernel.cautions.clone()) {
        if let Caution::Unused { data } = &mut caution {
            data.retain(|&kind| !has_model && computed().all(|kernel| unused_by(kernel, kind)));
        }
        if caution != (Caution::Unused { data: Vec::new() }) && !shared.contains(&caution) {
            shared.push(caution);
        }
    }
    shared
}
