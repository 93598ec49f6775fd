//! How graphs are split, and which settings are tried.

use super::{EvaluationError, Metric, Split, Task};
use crate::limits::{C_RANGE, MAX_FOLDS, MAX_GRID, MAX_REPEATS};
use crate::{Monitor, OptionName};

/// The splits and the grids. The default is the protocol of the SUSAN paper.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Protocol {
    /// Random splits into a training and a test part. Default: 30.
    pub repeats: usize,
    /// The test part's share of the graphs. Default: 0.2.
    pub test_share: f64,
    /// Folds of the cross-validation on each training part. Default: 3.
    pub folds: usize,
    /// The splits to use, in place of random ones. Default: none.
    pub splits: Option<Vec<Split>>,
    /// A number for each graph. Those with the same stay on one side of every random split and in one fold. Default: none.
    pub groups: Option<Vec<usize>>,
    /// The SVM's C, or the reciprocal of the ridge. Default: the powers of ten from 1e-3 to 1e5.
    pub cs: Vec<f64>,
    /// λ for a geometric kernel that gives none. Default: 15 log-spaced values from 1e-5 to 1. Default values move by a
    /// power of ten for a kernel whose bound on λ lies outside 2e-5 to 2.
    pub geometric_lambdas: Vec<f64>,
    /// Tries only so many of those, the largest that converge. Default: all.
    pub most_geometric_lambdas: Option<std::num::NonZeroUsize>,
    /// λ for an exponential kernel that gives none. Default: 15 log-spaced values from 1e-6 to 5.
    pub exponential_lambdas: Vec<f64>,
    /// δ for a kernel on an ordered attribute that gives none. Default: 0 to 5, 10 and 15.
    pub bandwidths: Vec<u64>,
    /// What settings are chosen by and kernels compared on. Default: accuracy, or R².
    pub metric: Option<Metric>,
    /// Decides the splits. Default: 0.
    pub seed: u64,
    /// Steps after which an SVM fit is ended and counted as not converged. Default: 10,000, plus 100 for each graph.
    pub max_iterations: Option<usize>,
    /// Takes progress, as shares of the whole evaluation, and cancellation.
    pub monitor: Monitor,
}

impl Default for Protocol {
    fn default() -> Self {
        Self {
            repeats: 30,
            test_share: 0.2,
            folds: 3,
            splits: None,
            groups: None,
            cs: log_spaced(1e-3, 1e5, 9),
            geometric_lambdas: log_spaced(1e-5, 1.0, 15),
            most_geometric_lambdas: None,
            exponential_lambdas: log_spaced(1e-6, 5.0, 15),
            bandwidths: vec![0, 1, 2, 3, 4, 5, 10, 15],
            metric: None,
            seed: 0,
            max_iterations: None,
            monitor: Monitor::new(),
        }
    }
}

/// So that the value which is shown is the value which was used.
pub(super) fn in_three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

fn log_spaced(first: f64, last: f64, count: u32) -> Vec<f64> {
    let exact = (0..count).map(|step| first * (last / first).powf(f64::from(step) / f64::from(count - 1)));
    exact.map(in_three_digits).collect()
}

impl Protocol {
    /// For large sets: 5 splits, δ of 0, 1 and 3, C from 1 to 1e5, and for λ the three largest geometric values that
    /// converge, or the powers of ten from 1e-4 to 1.
    pub fn quick() -> Self {
        Self {
            repeats: 5,
            cs: log_spaced(1.0, 1e5, 6),
            most_geometric_lambdas: std::num::NonZeroUsize::new(3),
            exponential_lambdas: log_spaced(1e-4, 1.0, 5),
            bandwidths: vec![0, 1, 3],
            ..Self::default()
        }
    }

    /// Whether these values of λ are a default, and so were chosen for no kernel in particular.
    pub(super) fn is_usual_grid(lambdas: &[f64]) -> bool {
        let has_them = |usual: &Self| usual.geometric_lambdas == lambdas || usual.exponential_lambdas == lambdas;
        [Self::default(), Self::quick()].iter().any(has_them)
    }

    /// Returns the metric in force.
    pub(super) fn check(&self, task: Task) -> Result<Metric, EvaluationError> {
        let metric = self.metric.unwrap_or(Metric::all_for(task)[0]);
        let (least, most) = (C_RANGE.start(), C_RANGE.end());
        let rules = [
            ((1..=MAX_REPEATS).contains(&self.repeats), OptionName::Repeats, format!("must be 1 to {MAX_REPEATS}")),
            ((2..=MAX_FOLDS).contains(&self.folds), OptionName::Folds, format!("must be 2 to {MAX_FOLDS}")),
            (self.test_share > 0.0 && self.test_share < 1.0, OptionName::TestShare, "must lie between 0 and 1".into()),
            (
                (1..=MAX_GRID).contains(&self.cs.len()) && self.cs.iter().all(|c| C_RANGE.contains(c)),
                OptionName::Cs,
                format!("give 1 to {MAX_GRID} values from {least:e} to {most:e}"),
            ),
            (self.max_iterations != Some(0), OptionName::MaxIterations, "must be at least 1".into()),
            (metric.task() == task, OptionName::Metric, format!("{metric} does not score {task}; choose another")),
        ];
        match rules.into_iter().find(|(holds, ..)| !holds) {
            Some((_, option, problem)) => Err(EvaluationError::InvalidProtocol { option, problem }),
            None => Ok(metric),
        }
    }
}
