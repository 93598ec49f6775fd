//! The covariance of two graphs' targets, from their walk kernel.

/// The Gaussian process around the walk kernel k. With the normalised kernel k̂, the squared distance of two graphs is
///
/// d² = `gamma` · (k′ + k″ − 2k) + `normalized_gamma` · (k̂′ + k̂″ − 2k̂),
///
/// and their covariance is `constant` + `linear` · k + `matern` · (1 + d) exp(−d), plus `noise` for one measurement
/// with itself. Its unit is the variance of the training targets.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Covariance {
    pub linear: f64,
    pub matern: f64,
    pub gamma: f64,
    pub normalized_gamma: f64,
    pub constant: f64,
    pub noise: f64,
}

/// A graph's walk kernel with itself.
#[derive(Clone, Copy, Debug)]
pub(super) struct Diagonal {
    pub value: f64,
    /// One over its root, or 0 for a graph without walks.
    pub normaliser: f64,
    /// The normalised kernel's value.
    pub normalised: f64,
}

/// A covariance with its derivatives.
pub(super) struct Slopes {
    pub value: f64,
    /// By the pair's walk kernel.
    pub by_kernel: f64,
    /// By the first graph's walk kernel with itself.
    pub by_first: f64,
    /// By `linear`, `matern`, `gamma` and `normalized_gamma`.
    pub by_parameter: [f64; 4],
}

impl Diagonal {
    pub fn of(value: f64) -> Self {
        let has_walks = value > 0.0;
        Self { value, normaliser: if has_walks { value.sqrt().recip() } else { 0.0 }, normalised: has_walks.into() }
    }
}

/// The Matérn function of order 3/2 at a squared distance, and its derivative by that.
pub(super) fn matern(squared: f64) -> (f64, f64) {
    let distance = squared.max(0.0).sqrt();
    let decay = (-distance).exp();
    ((1.0 + distance) * decay, -0.5 * decay)
}

impl Covariance {
    /// The names under which its numbers are fixed.
    pub const NAMES: [&str; 6] = ["linear", "matern", "gamma", "normalized_gamma", "constant", "noise"];

    /// Its numbers, in the order of [`NAMES`](Self::NAMES).
    pub fn values(&self) -> [f64; 6] {
        [self.linear, self.matern, self.gamma, self.normalized_gamma, self.constant, self.noise]
    }

    pub(super) fn of([linear, matern, gamma, normalized_gamma, constant, noise]: [f64; 6]) -> Self {
        Self { linear, matern, gamma, normalized_gamma, constant, noise }
    }

    /// Under the kernel and under its normalised form.
    fn squared_distances(kernel: f64, a: Diagonal, b: Diagonal) -> [f64; 2] {
        [a.value + b.value - 2.0 * kernel, a.normalised + b.normalised - 2.0 * kernel * (a.normaliser * b.normaliser)]
    }

    /// From 0 to 1.
    pub(super) fn similarity(&self, kernel: f64, a: Diagonal, b: Diagonal) -> f64 {
        let [plain, normalised] = Self::squared_distances(kernel, a, b);
        matern(self.gamma * plain + self.normalized_gamma * normalised).0
    }

    /// Without the noise.
    pub(super) fn between(&self, kernel: f64, a: Diagonal, b: Diagonal) -> f64 {
        self.constant + self.linear * kernel + self.matern * self.similarity(kernel, a, b)
    }

    pub(super) fn slopes(&self, kernel: f64, a: Diagonal, b: Diagonal) -> Slopes {
        let [plain, normalised] = Self::squared_distances(kernel, a, b);
        let (similarity, slope) = matern(self.gamma * plain + self.normalized_gamma * normalised);
        let (slope, both) = (self.matern * slope, a.normaliser * b.normaliser);
        Slopes {
            value: self.constant + self.linear * kernel + self.matern * similarity,
            by_kernel: self.linear - 2.0 * slope * (self.gamma + self.normalized_gamma * both),
            by_first: slope * (self.gamma + self.normalized_gamma * kernel * both * a.normaliser.powi(2)),
            by_parameter: [kernel, similarity, slope * plain, slope * normalised],
        }
    }

    /// How far a graph's covariances can be off, where the walk kernel is within this tolerance. So much is added to
    /// its variance, since the errors would otherwise break the factorisation where the noise is small.
    pub(super) fn error(&self, own: Diagonal, tolerance: f64) -> f64 {
        let through_distance = self.matern * (self.gamma * own.value + self.normalized_gamma);
        // The factor is kept in f32.
        let rounding = f64::from(f32::EPSILON) * self.between(own.value, own, own);
        tolerance * (self.linear * own.value + through_distance) + rounding
    }
}
