//! The grid search: cross-validation on each training part, and the test score of whatever leads it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use ndarray::{Array2, Axis};
use rayon::prelude::*;

use super::grid::{Found, Stack};
use super::learn::{Prediction, Problem, fit_bytes};
use super::score::mean;
use super::{Choice, ContenderKind, GridPoint, KernelOutcome, Metric, Sample, Split, Summary, Targets};
use crate::memory::Held;
use crate::{Error, Monitor, Progress, Result};

/// What all contenders have in common.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub targets: &'a Targets,
    pub splits: &'a [Split],
    /// Ascending.
    pub cs: &'a [f64],
    pub metric: Metric,
    pub max_iterations: Option<usize>,
}

/// A split's choice, and what that predicts for the test part. Nothing but the outcome ever reads the prediction.
pub(super) struct Tested {
    pub choice: Choice,
    pub prediction: Prediction,
}

impl Trial<'_> {
    /// The outcome of a contender that has no grid.
    pub fn outcome(self, name: String, kind: ContenderKind, settings: Choice, tested: Vec<Tested>) -> KernelOutcome {
        let summary = |&metric: &Metric| {
            let score =
                |(split, tested): (&Split, &Tested)| metric.score(self.targets, &split.test, &tested.prediction);
            (metric, Summary::of(self.splits.iter().zip(&tested).map(score).collect()))
        };
        let metrics: BTreeMap<_, _> = Metric::all_for(self.targets.task()).iter().map(summary).collect();
        KernelOutcome {
            name,
            kind,
            score: metrics[&self.metric].clone(),
            metrics,
            settings,
            chosen: tested.iter().map(|tested| tested.choice).collect(),
            grid: Vec::new(),
            left_out: Vec::new(),
            merged_bandwidths: Vec::new(),
            fits: tested.len() as u64,
            unconverged_fits: tested.iter().filter(|tested| !tested.prediction.converged).count() as u64,
            predictions: tested.into_iter().map(|tested| tested.prediction.values).collect(),
            deviations: Vec::new(),
            cautions: Vec::new(),
            command: None,
            gram: Array2::zeros((0, 0)),
        }
    }
}

pub(super) struct Search<'a> {
    trial: Trial<'a>,
    sample: &'a Sample,
    /// Each split's best candidate so far. It is tested at once, so that no matrix has to be kept or computed again.
    leaders: Vec<Option<Tested>>,
    /// The best candidate over all training parts, and its matrix among the sample.
    overall: Option<(Choice, Array2<f64>)>,
    grid: Vec<GridPoint>,
    fits: u64,
    unconverged_fits: u64,
}

/// Holds memory for as many fits at a time as there is room for, and says how many if that leaves threads idle.
fn room_for_fits(stack: &Stack, bytes: f64) -> Result<(Option<usize>, Held)> {
    let threads = rayon::current_num_threads();
    let fits = (2..=threads).rev().find(|&fits| stack.budget.has_room_for(fits as f64 * bytes)).unwrap_or(1);
    let matrices = (stack.matrices.len() * size_of::<f64>()) as u64;
    let held = stack.budget.hold(fits as f64 * bytes).map_err(|shortage| Error::TooLarge {
        needed: shortage.needed + u128::from(matrices),
        available: shortage.available + matrices,
    })?;
    Ok(((fits < threads).then_some(fits), held))
}

impl<'a> Search<'a> {
    pub fn new(trial: Trial<'a>, sample: &'a Sample) -> Self {
        let leaders = trial.splits.iter().map(|_| None).collect();
        Self { trial, sample, leaders, overall: None, grid: Vec::new(), fits: 0, unconverged_fits: 0 }
    }

    pub fn take(&mut self, stack: &Stack, monitor: &Monitor) -> Result<()> {
        let Trial { targets, splits, cs, metric, max_iterations } = self.trial;
        let predict = |matrix: usize, fitted: &[usize], scored: &[usize], cs: &[f64], ranks: bool| {
            let gram = stack.matrices.index_axis(Axis(0), matrix);
            let predictions = Problem { gram, targets, fitted, scored, cs, ranks, max_iterations, monitor }.predict();
            monitor.check().map(|()| predictions)
        };

        let (matrices, folds, done) = (stack.settings.len(), splits[0].folds.len(), AtomicU64::new(0));
        let total = matrices * splits.len() * folds;
        let validate = |task: usize| {
            let (split, fold) = (&splits[task / folds % splits.len()], task % folds);
            let (matrix, scored) = (task / folds / splits.len(), &split.folds[fold]);
            let predictions = predict(matrix, &split.without(fold), scored, cs, metric == Metric::RocAuc)?;
            monitor.report(Progress { done: done.fetch_add(1, Ordering::Relaxed) + 1, total: total as u64 });
            Ok(predictions.iter().map(|of| (metric.score(targets, scored, of), of.converged)).collect())
        };
        let largest = splits.iter().map(|split| split.folds.iter().map(Vec::len).sum()).max().unwrap_or(0);
        let (at_once, _held) = room_for_fits(stack, fit_bytes(targets.task(), largest))?;
        let least = |tasks: usize| at_once.map_or(1, |fits| tasks.div_ceil(fits));
        let tasks = (0..total).into_par_iter().with_max_len(4).with_min_len(least(total));
        let found: Vec<Vec<(f64, bool)>> = tasks.map(validate).collect::<Result<_>>()?;
        self.fits += (total * cs.len()) as u64;
        self.unconverged_fits += found.iter().flatten().filter(|(_, converged)| !converged).count() as u64;

        let validation = |matrix: usize, c: usize, split: usize| {
            mean(found[(matrix * splits.len() + split) * folds..][..folds].iter().map(|by_c| by_c[c].0))
        };
        let on_average = |matrix: usize, c: usize| mean((0..splits.len()).map(|split| validation(matrix, c, split)));
        // Of equals the first stays: the narrowest band, then the smallest λ, then the smallest C.
        let best = |matrices: std::ops::Range<usize>, so_far: Option<&Choice>, score: &dyn Fn(usize, usize) -> f64| {
            let (mut bar, mut best) = (so_far.map(|choice| choice.validation), None);
            for (matrix, c) in matrices.flat_map(|matrix| (0..cs.len()).map(move |c| (matrix, c))) {
                let validation = score(matrix, c);
                if bar.is_none_or(|bar| metric.beats(validation, bar)) {
                    bar = Some(validation);
                    best = Some((matrix, c, Choice { setting: stack.settings[matrix], c: cs[c], validation }));
                }
            }
            best
        };

        for (matrix, &setting) in stack.settings.iter().enumerate() {
            self.grid.push(GridPoint { setting, validation: (0..cs.len()).map(|c| on_average(matrix, c)).collect() });
        }
        if let Some((matrix, _, choice)) = best(0..matrices, self.overall.as_ref().map(|best| &best.0), &on_average) {
            self.overall = Some((choice, self.sample.among(stack.matrices.index_axis(Axis(0), matrix))));
        }
        let leaders = self.leaders.par_iter_mut().zip(splits).enumerate();
        leaders.with_min_len(least(splits.len())).try_for_each(|(place, (leader, split))| {
            let so_far = leader.as_ref().map(|leader| &leader.choice);
            let Some((matrix, c, choice)) = best(0..matrices, so_far, &|matrix, c| validation(matrix, c, place)) else {
                return Ok(());
            };
            // An SVM is reached fastest through the smaller values of C.
            let path = if targets.class_count() > 0 { &cs[..=c] } else { &cs[c..=c] };
            let prediction = predict(matrix, &split.train(), &split.test, path, true)?.swap_remove(path.len() - 1);
            *leader = Some(Tested { choice, prediction });
            Ok(())
        })
    }

    /// At least one stack has been taken.
    pub fn finish(self, found: Found) -> KernelOutcome {
        let (settings, gram) = self.overall.expect("every grid has a matrix");
        let tested = self.trial.outcome(found.name, found.kind, settings, self.leaders.into_iter().flatten().collect());
        KernelOutcome {
            grid: self.grid,
            left_out: found.left_out,
            merged_bandwidths: found.merged_bandwidths,
            fits: self.fits + tested.fits,
            unconverged_fits: self.unconverged_fits + tested.unconverged_fits,
            cautions: found.cautions,
            gram,
            ..tested
        }
    }
}
