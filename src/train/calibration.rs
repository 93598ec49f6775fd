//! Fits deviations and probabilities to the predictions that left their graph out.

use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::process::{LeftOut, Posterior};
use super::responses::Scaling;
use crate::evaluate::Targets;

/// The variances' own scale counts as much as this many graphs.
const PRIOR_GRAPHS: f64 = 5.0;
const NEWTON_STEPS: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields, rename_all = "kebab-case")
)]
pub(crate) enum Calibration {
    /// Variances are multiplied by this.
    Variance(f64),
    /// A class's logit is `slope` times its output over the deviation, plus `prior` times the logarithm of its share.
    Softmax { slope: f64, prior: f64 },
}

/// The most likely values, and the deviation of each number or the probability of each class.
pub(super) struct Calibrated {
    pub values: Array1<f64>,
    pub deviations: Array1<f64>,
    pub probabilities: Array2<f64>,
}

fn softmax(logits: Array1<f64>) -> Array1<f64> {
    let largest = logits.fold(f64::MIN, |most, &logit| logit.max(most));
    let odds = (logits - largest).exp();
    &odds / odds.sum()
}

impl Posterior {
    fn scores(&self) -> Array2<f64> {
        &self.means / &self.variances.sqrt().insert_axis(Axis(1))
    }
}

impl Calibration {
    pub(super) fn fit(targets: &Targets, scaling: &Scaling, LeftOut { graphs, posterior }: &LeftOut) -> Self {
        let truths = graphs.iter().map(|&graph| targets.values[graph]);
        if targets.class_count() == 0 {
            let errors = (Array1::from_iter(truths) - scaling.means[0]) / scaling.deviation - posterior.means.column(0);
            let squares = (errors.pow2() / &posterior.variances).sum();
            return Self::Variance((squares + PRIOR_GRAPHS) / (graphs.len() as f64 + PRIOR_GRAPHS));
        }
        let (scores, shares) = (posterior.scores(), ArrayView1::from(&scaling.means));
        let (logs, doubt) = (scaling.log_shares(), 2.0 / (graphs.len() as f64 + 2.0));
        // The loss, its gradient and its Hessian. As in Platt's method, a little doubt in each label keeps the slope
        // finite where the classes separate.
        let measure = |[slope, prior]: [f64; 2]| {
            let (mut loss, mut gradient, mut hessian) =
                (0.5 * (prior - 1.0).powi(2), [0.0, prior - 1.0], [1e-9, 0.0, 1.0]);
            for (scores, truth) in scores.outer_iter().zip(truths.clone()) {
                let (found, mut wanted) = (softmax(slope * &scores + prior * &logs), doubt * &shares);
                wanted[truth as usize] += 1.0 - doubt;
                let (a, b) = (&scores - found.dot(&scores), &logs - found.dot(&logs));
                loss -= wanted.dot(&(&found + f64::MIN_POSITIVE).ln());
                gradient = [gradient[0] - wanted.dot(&a), gradient[1] - wanted.dot(&b)];
                let products = [&a * &a, &a * &b, &b * &b];
                hessian.iter_mut().zip(products).for_each(|(sum, product)| *sum += found.dot(&product));
            }
            (loss, gradient, hessian)
        };
        let (mut at, mut length) = ([0.0, 1.0], 1.0);
        let mut best = measure(at);
        for _ in 0..NEWTON_STEPS {
            let (_, [x, y], [xx, xy, yy]) = best;
            let scale = length / (xx * yy - xy * xy);
            // Where there is nothing to learn, leaving a graph out pushes its score away from its class. A negative
            // slope would take that for knowledge.
            let next = [(at[0] - scale * (yy * x - xy * y)).max(0.0), at[1] - scale * (xx * y - xy * x)];
            let found = measure(next);
            if found.0 < best.0 { (at, best, length) = (next, found, 1.0) } else { length /= 2.0 }
        }
        Self::Softmax { slope: at[0], prior: at[1] }
    }

    pub(super) fn apply(self, scaling: &Scaling, posterior: &Posterior) -> Calibrated {
        match self {
            Self::Variance(factor) => Calibrated {
                values: scaling.deviation * &posterior.means.column(0) + scaling.means[0],
                deviations: scaling.deviation * (factor * &posterior.variances).sqrt(),
                probabilities: Array2::zeros((posterior.variances.len(), 0)),
            },
            Self::Softmax { slope, prior } => {
                let mut probabilities = slope * posterior.scores() + prior * scaling.log_shares();
                probabilities.outer_iter_mut().for_each(|row| softmax(row.to_owned()).assign_to(row));
                let likeliest = |row: ArrayView1<'_, f64>| {
                    let largest = row.fold(0.0, |most, &probability| probability.max(most));
                    row.iter().position(|&probability| probability == largest).map_or(f64::NAN, |class| class as f64)
                };
                let values = probabilities.outer_iter().map(likeliest).collect();
                Calibrated { values, deviations: scaling.deviation * posterior.variances.sqrt(), probabilities }
            }
        }
    }
}
