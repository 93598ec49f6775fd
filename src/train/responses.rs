//! Targets as the Gaussian process sees them: one output for a number, and one for each class.

use ndarray::{Array1, Array2, Axis};

use crate::evaluate::Targets;

/// What was taken from the outputs, and what they were then divided by.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub(crate) struct Scaling {
    /// The targets' mean, or each class's share of the graphs.
    pub means: Vec<f64>,
    pub deviation: f64,
}

impl Scaling {
    /// For classes. One that no training graph has stays just possible.
    pub(super) fn log_shares(&self) -> Array1<f64> {
        self.means.iter().map(|share| share.max(1e-9).ln()).collect()
    }
}

/// The standardised outputs, a row for each and a column for each graph. A class's output says which graphs have it.
pub(super) fn standardised(targets: &Targets) -> (Array2<f64>, Scaling) {
    let values = &targets.values;
    let outputs = match targets.class_count() {
        0 => Array2::from_shape_fn((1, values.len()), |(_, graph)| values[graph]),
        count => Array2::from_shape_fn((count, values.len()), |(class, graph)| (values[graph] == class as f64).into()),
    };
    let means = outputs.sum_axis(Axis(1)) / values.len() as f64;
    let centred = outputs - means.view().insert_axis(Axis(1));
    // Tiny targets would underflow when squared.
    let largest = centred.fold(f64::MIN_POSITIVE, |most, value| value.abs().max(most));
    let variance = (&centred / largest).pow2().mean().filter(|&variance| variance > 0.0);
    let deviation = variance.map_or(1.0, |variance| largest * variance.sqrt());
    (centred / deviation, Scaling { means: means.to_vec(), deviation })
}

/// The outputs of some graphs, in standard layout.
pub(super) fn of_graphs(responses: &Array2<f64>, graphs: &[usize]) -> Array2<f64> {
    Array2::from_shape_fn((responses.nrows(), graphs.len()), |(output, place)| responses[(output, graphs[place])])
}
