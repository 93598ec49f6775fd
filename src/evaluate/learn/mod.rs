//! Fits on some graphs and predicts others, for a whole grid of C.

mod dual;
mod newton;
mod ridge;
mod svm;

use ndarray::{Array1, Array2, ArrayView2};

use super::score::{area_under_roc, mean};
use super::{Targets, Task};
use crate::Monitor;

#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    /// Symmetric, and in standard layout.
    pub gram: ArrayView2<'a, f64>,
    pub targets: &'a Targets,
    pub fitted: &'a [usize],
    pub scored: &'a [usize],
    /// Ascending.
    pub cs: &'a [f64],
    /// Whether [`Prediction::areas`] is wanted.
    pub ranks: bool,
    pub max_iterations: Option<usize>,
    pub monitor: &'a Monitor,
}

#[derive(Clone)]
pub(crate) struct Prediction {
    /// On the scale of [`Targets::values`], for each scored graph.
    pub values: Vec<f64>,
    /// The area under the ROC curve for every two classes among the scored graphs.
    pub areas: Vec<f64>,
    pub converged: bool,
}

/// The most that one fit on so many graphs takes.
pub(super) fn fit_bytes(task: Task, fitted: usize) -> f64 {
    let entry = match task {
        // Its matrix in f32, and the triangular factor of Newton's method in f64.
        Task::Classification => 8.0,
        // Its system and the Cholesky factor, in f64.
        Task::Regression => 16.0,
    };
    entry * (fitted as f64).powi(2)
}

impl Problem<'_> {
    /// One prediction for each C. They mean nothing if the monitor was cancelled.
    pub fn predict(self) -> Vec<Prediction> {
        match self.targets.task() {
            Task::Classification => svm::predict(self),
            Task::Regression => ridge::predict(self),
        }
    }
}

impl Prediction {
    /// From a trained model's values, and its probabilities by scored graph and class.
    pub fn of_model(targets: &Targets, scored: &[usize], values: Vec<f64>, probabilities: &Array2<f64>) -> Self {
        let mut places = vec![Vec::new(); targets.class_count().max(1)];
        scored.iter().enumerate().for_each(|(place, &graph)| places[targets.stratum(graph)].push(place));
        let area = |(first, second): (usize, usize)| {
            let odds = |place: usize| probabilities[(place, first)].ln() - probabilities[(place, second)].ln();
            let side = |class: usize| places[class].iter().map(move |&place| (odds(place), class == first));
            area_under_roc(side(first).chain(side(second)))
        };
        let pairs = (0..places.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        Self { values, areas: pairs.filter_map(area).collect(), converged: true }
    }

    /// The fitted graphs' majority class, or their mean.
    pub fn usual(targets: &Targets, fitted: &[usize], scored: &[usize]) -> Self {
        let value = match targets.task() {
            Task::Classification => first_largest(targets.strata(fitted.iter().copied()).iter().map(Vec::len)) as f64,
            Task::Regression => mean(fitted.iter().map(|&graph| targets.values[graph])),
        };
        Self { values: vec![value; scored.len()], areas: vec![0.5], converged: true }
    }
}

fn first_largest<T: Ord>(counts: impl Iterator<Item = T>) -> usize {
    counts.enumerate().min_by(|a, b| b.1.cmp(&a.1)).map_or(0, |(place, _)| place)
}

/// The kernel with the fitted graphs' mean taken out of the features. A model with an offset does not change by
/// that, and entries that all lie near 1 keep their digits in f32.
struct Centred<'a> {
    gram: &'a [f64],
    side: usize,
    fitted: &'a [usize],
    means: Array1<f64>,
    grand_mean: f64,
}

impl<'a> Centred<'a> {
    fn new(gram: ArrayView2<'a, f64>, fitted: &'a [usize]) -> Self {
        let (side, gram) = (gram.nrows(), gram.to_slice().expect("the matrix is in standard layout"));
        // Whole rows are added, because that takes vector instructions; only the fitted graphs' sums are read.
        let mut sums = vec![0.0; side];
        for &graph in fitted {
            sums.iter_mut().zip(&gram[graph * side..][..side]).for_each(|(sum, entry)| *sum += entry);
        }
        let means: Array1<f64> = fitted.iter().map(|&graph| sums[graph] / fitted.len() as f64).collect();
        Self { gram, side, fitted, grand_mean: mean(means.iter().copied()), means }
    }

    /// The entries of the fitted graph at this place with all fitted graphs.
    fn row(&self, place: usize) -> impl Iterator<Item = f64> {
        let (entries, own) = (&self.gram[self.fitted[place] * self.side..][..self.side], self.means[place]);
        let means = self.means.as_slice().unwrap_or_default();
        self.fitted.iter().zip(means).map(move |(&graph, other)| entries[graph] - (own + other) + self.grand_mean)
    }

    /// Σᵢ coefficients[m, i] · k(i, x) for each model m and scored graph x. A model's coefficients sum to 0.
    fn apply(&self, coefficients: &Array2<f64>, scored: &[usize]) -> Array2<f64> {
        let mut sums = Array2::zeros((coefficients.nrows(), scored.len()));
        let used: Vec<usize> =
            (0..self.fitted.len()).filter(|&i| coefficients.column(i).iter().any(|&c| c != 0.0)).collect();
        for places in used.chunks(64) {
            let mut block = Vec::with_capacity(places.len() * scored.len());
            for &place in places {
                let (entries, own) = (&self.gram[self.fitted[place] * self.side..][..self.side], self.means[place]);
                block.extend(scored.iter().map(|&graph| entries[graph] - own));
            }
            let block = Array2::from_shape_vec((places.len(), scored.len()), block).expect("every row is whole");
            let weights =
                Array2::from_shape_fn((sums.nrows(), places.len()), |(model, i)| coefficients[(model, places[i])]);
            ndarray::linalg::general_mat_mul(1.0, &weights, &block, 1.0, &mut sums);
        }
        sums
    }
}
