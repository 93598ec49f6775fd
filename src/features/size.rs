//! What turns a graph's row of the normalised factor into its features.

use ndarray::ArrayViewMut1;

use crate::config::Options;
use crate::prepare::{GraphSet, SelfKernel};

#[derive(Debug)]
pub(super) struct Size {
    /// The logarithm of the graph's value with itself under the factored kernel.
    log_walks: f64,
    /// For each of its cores, the root of the length-0 term with itself.
    ends: Box<[f64]>,
}

impl Size {
    /// For each graph that is not refused. The self-kernels must be there.
    pub fn all_of(set: &GraphSet) -> Vec<Option<Self>> {
        let of_graph = |graph: usize| {
            let (total, shift) = SelfKernel::sum(set.cores_of(graph).map(|core| core.self_kernels()[0]));
            let ends = set.cores_of(graph).map(|core| core.operator().scale * core.prepared.ends).collect();
            Self { log_walks: total.ln() + 2.0 * shift * std::f64::consts::LN_2, ends }
        };
        (0..set.len()).map(|graph| (!set.refused.contains_key(&graph)).then(|| of_graph(graph))).collect()
    }

    pub fn has_walks(&self) -> bool {
        self.log_walks.is_finite()
    }

    pub fn levels(&self) -> usize {
        self.ends.len()
    }

    /// Fills in the first `exact` features and scales the others. Returns their bound, unless they overflow.
    pub fn scale(
        self,
        options: &Options,
        exact: usize,
        mut features: ArrayViewMut1<'_, f64>,
        certified: f64,
    ) -> Option<f64> {
        let Self { log_walks, mut ends } = self;
        let weight = if exact > 0 { options.coefficients.as_ref().map_or(1.0, |all| all[0].sqrt()) } else { 0.0 };
        ends.iter_mut().for_each(|size| *size *= weight);
        let squares = |sizes: &[f64]| sizes.iter().map(|size| size * size).sum::<f64>();
        let log_ends = squares(&ends).ln();
        let log_norm = match log_walks.max(log_ends) {
            larger if options.normalize && larger.is_finite() => {
                larger + (log_walks.min(log_ends) - larger).exp().ln_1p()
            }
            _ => 0.0,
        };
        if !(log_walks - log_norm).exp().is_finite() {
            return None;
        }
        features *= ((log_walks - log_norm) / 2.0).exp();
        let shrink = (-log_norm / 2.0).exp();
        features.iter_mut().take(exact).zip(&ends).for_each(|(feature, size)| *feature = size * shrink);
        // Cores deeper than any that was fitted have no feature for their sizes.
        let uncarried = squares(ends.get(exact..).unwrap_or_default());
        let of_uncarried = if uncarried > 0.0 { (uncarried.ln() - log_walks).exp() } else { 0.0 };
        Some(if log_walks.is_finite() { certified } else { 0.0 } + of_uncarried)
    }
}
