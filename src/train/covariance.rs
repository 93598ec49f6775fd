//! The covariance of two graphs' targets, from their walk kernel and their totals.

use crate::simd::exp_of_negatives;

/// The most totals that a model has.
pub(super) const MOST_TOTALS: usize = 10;

/// The Gaussian process around the walk kernel k. With M(d) = (1 + d) exp(−d), two graphs' covariance is
///
/// `constant` + `linear` · k + `matern` · M(d) + `totals` · M(e),
///
/// where d² = `gamma` · (k′ + k″ − 2k) + `normalized_gamma` · (2 − 2k̂), k̂ is the normalised kernel, and e² is
/// `totals_gamma` times the squared distance of a few standardised counts, such as the graphs' sizes. A measurement has
/// the further variance `noise` + `size_noise` · k′. The unit is the variance of the training targets.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Covariance {
    pub linear: f64,
    pub matern: f64,
    pub gamma: f64,
    pub normalized_gamma: f64,
    pub totals: f64,
    pub totals_gamma: f64,
    pub constant: f64,
    pub noise: f64,
    pub size_noise: f64,
}

/// What the covariance needs of one graph alone.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Profile {
    /// Its walk kernel with itself.
    pub own: f64,
    /// One over the root of that, or 0 for a graph without walks.
    pub normaliser: f64,
    pub totals: [f64; MOST_TOTALS],
}

/// A covariance with its derivatives.
pub(super) struct Slopes {
    pub value: f64,
    /// By the pair's walk kernel.
    pub by_kernel: f64,
    /// By each graph's walk kernel with itself.
    pub by_own: [f64; 2],
    /// By the numbers from `linear` to `constant`.
    pub by_parameter: [f64; 7],
}

impl Profile {
    pub fn new(own: f64, totals: [f64; MOST_TOTALS]) -> Self {
        Self { own, normaliser: if own > 0.0 { own.sqrt().recip() } else { 0.0 }, totals }
    }

    /// Under the kernel and under its normalised form.
    fn squared_distances(&self, other: &Self, kernel: f64) -> [f64; 2] {
        let lengths = f64::from(self.own > 0.0) + f64::from(other.own > 0.0);
        [self.own + other.own - 2.0 * kernel, lengths - 2.0 * kernel * (self.normaliser * other.normaliser)]
    }

    fn squared_distance_of_totals(&self, other: &Self) -> f64 {
        self.totals.iter().zip(&other.totals).map(|(a, b)| (a - b) * (a - b)).sum()
    }
}

/// The Matérn function of order 3/2 at a squared distance, and its derivative by that.
fn matern(squared: f64) -> (f64, f64) {
    let distance = squared.max(0.0).sqrt();
    let decay = (-distance).exp();
    ((1.0 + distance) * decay, -0.5 * decay)
}

/// Replaces many squared distances by that derivative, in vector instructions.
#[inline(always)]
pub(super) fn matern_slopes(values: &mut [f64]) {
    values.iter_mut().for_each(|value| *value = value.max(0.0).sqrt());
    exp_of_negatives::<false>(values);
    values.iter_mut().for_each(|decay| *decay *= -0.5);
}

impl Covariance {
    /// The names under which its numbers are fixed.
    pub const NAMES: [&str; 9] =
        ["linear", "matern", "gamma", "normalized_gamma", "totals", "totals_gamma", "constant", "noise", "size_noise"];

    /// Its numbers, in the order of [`NAMES`](Self::NAMES).
    pub fn values(&self) -> [f64; 9] {
        let Self { linear, matern, gamma, normalized_gamma, totals, totals_gamma, constant, noise, size_noise } = *self;
        [linear, matern, gamma, normalized_gamma, totals, totals_gamma, constant, noise, size_noise]
    }

    pub(super) fn of(values: [f64; 9]) -> Self {
        let [linear, matern, gamma, normalized_gamma, totals, totals_gamma, constant, noise, size_noise] = values;
        Self { linear, matern, gamma, normalized_gamma, totals, totals_gamma, constant, noise, size_noise }
    }

    /// Without the noise.
    #[inline]
    pub(super) fn between(&self, kernel: f64, a: &Profile, b: &Profile) -> f64 {
        self.slopes(kernel, a, b).value
    }

    #[inline(always)]
    pub(super) fn slopes(&self, kernel: f64, a: &Profile, b: &Profile) -> Slopes {
        let ([plain, normalised], of_totals) = (a.squared_distances(b, kernel), a.squared_distance_of_totals(b));
        let ((by_walks, slope), (by_totals, totals_slope)) =
            (matern(self.gamma * plain + self.normalized_gamma * normalised), matern(self.totals_gamma * of_totals));
        let (slope, normalising) = (self.matern * slope, self.normalized_gamma * (a.normaliser * b.normaliser));
        let by_totals_gamma = self.totals * totals_slope * of_totals;
        Slopes {
            value: self.constant + self.linear * kernel + self.matern * by_walks + self.totals * by_totals,
            by_kernel: self.linear - 2.0 * slope * (self.gamma + normalising),
            by_own: [a, b].map(|graph| slope * (self.gamma + normalising * kernel * graph.normaliser.powi(2))),
            by_parameter: [kernel, by_walks, slope * plain, slope * normalised, by_totals, by_totals_gamma, 1.0],
        }
    }

    /// The variance of a measurement beyond that of the true value.
    pub(super) fn noise_of(&self, graph: &Profile) -> f64 {
        self.noise + self.size_noise * graph.own
    }

    /// How far a graph's covariances can be off, where the walk kernel is within this tolerance. So much is added to
    /// its variance, since the errors would otherwise break the factorisation where the noise is small.
    pub(super) fn error(&self, graph: &Profile, tolerance: f64) -> f64 {
        let through_distance = self.matern * (self.gamma * graph.own + self.normalized_gamma);
        // The factor is kept in f32.
        let rounding = f64::from(f32::EPSILON) * self.between(graph.own, graph, graph);
        tolerance * (self.linear * graph.own + through_distance) + rounding
    }
}
