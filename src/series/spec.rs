//! The coefficients μ(ν) and what follows from them. Throughout, s is λ times a bound on W's spectral radius.

use crate::config::{KernelSpec, Series, Solver};
use crate::limits::MAX_STEPS;

/// Up to this s, the error of Gauss's rule for the exponential has a bound from the moments alone.
const GAUSS_LIMIT: f64 = 2.5;
/// Up to this s, it takes so few steps that moments in f64 still determine the rule.
pub(crate) const RADAU_LIMIT: f64 = 40.0;

#[derive(Clone, Debug)]
pub(crate) struct SeriesSpec {
    pub kind: Series,
    pub lambdas: Vec<f64>,
    pub min_length: usize,
    pub max_length: Option<usize>,
    coefficients: Option<Vec<f64>>,
    pub tolerance: f64,
    pub solver: Solver,
}

impl SeriesSpec {
    /// `lambdas` is empty while an automatic λ is being found.
    pub fn new(spec: &KernelSpec) -> Self {
        Self {
            kind: spec.series,
            lambdas: spec.lambdas.clone(),
            min_length: spec.min_length,
            max_length: spec.max_length,
            coefficients: spec.coefficients.clone(),
            tolerance: spec.tolerance,
            solver: spec.solver,
        }
    }

    /// The same series with only the walks of these lengths.
    pub fn between(&self, min_length: usize, max_length: usize) -> Self {
        Self { min_length, max_length: Some(max_length), coefficients: None, ..self.clone() }
    }

    pub fn largest_lambda(&self) -> f64 {
        self.lambdas.iter().copied().fold(0.0, f64::max)
    }

    /// What the closed form may leave out. Terms are cheap there.
    pub fn closed_form_error(&self) -> f64 {
        self.tolerance / 8.0
    }

    /// Whether λ must stay below 1/r.
    pub fn can_diverge(&self) -> bool {
        self.kind == Series::Geometric && self.max_length.is_none()
    }

    /// Whether the sum is a quadrature of 1/(1 − λx) or exp(λx), and may be evaluated as one.
    pub fn is_quadrature(&self) -> bool {
        self.max_length.is_none() && self.min_length <= 1 && !matches!(self.solver, Solver::FixedPoint | Solver::Taylor)
    }

    /// Whether, for a symmetric form, the moments are made into a quadrature rule instead of being summed as they are.
    #[inline(always)]
    pub fn has_quadrature_from_moments(&self, s: f64) -> bool {
        self.is_quadrature() && (self.kind == Series::Geometric || s <= GAUSS_LIMIT)
    }

    /// Whether moments in f64 are made into two rules that enclose the sum, where they are not made into one.
    #[inline(always)]
    pub fn has_radau_rule_from_moments(&self, s: f64) -> bool {
        self.is_quadrature() && self.kind == Series::Exponential && s <= RADAU_LIMIT
    }

    /// μ(ν) is `weight(ν)` times the product of λ · `ratio(i)` for i = 1 … ν.
    #[inline(always)]
    pub fn weight(&self, length: usize) -> f64 {
        match &self.coefficients {
            Some(coefficients) => coefficients.get(length).copied().unwrap_or(0.0),
            None => f64::from(length >= self.min_length && self.max_length.is_none_or(|longest| length <= longest)),
        }
    }

    #[inline(always)]
    pub fn ratio(&self, length: usize) -> f64 {
        if self.kind == Series::Exponential { 1.0 / length as f64 } else { 1.0 }
    }

    /// The terms after `length` fall by at least s times this factor from each to the next.
    /// A finite series has ended at 0; arbitrary coefficients promise nothing before that.
    #[inline(always)]
    pub fn decay_after(&self, length: usize) -> f64 {
        match self.max_length {
            Some(longest) if length >= longest => 0.0,
            _ if self.coefficients.is_some() => f64::INFINITY,
            _ => self.ratio(length + 1),
        }
    }

    /// The terms after `length`, as a multiple of a bound on the term at `length` without its weight.
    pub fn tail_after(&self, length: usize, s: f64) -> f64 {
        let decay = s * self.decay_after(length);
        if decay < 1.0 { decay / (1.0 - decay) } else { f64::INFINITY }
    }

    /// About the mean length of the walks that make up the sum. Rounding errors grow with it.
    pub fn mean_length(&self, s: f64) -> f64 {
        let unlimited = match self.kind {
            Series::Exponential => s + 1.0 / (1.0 + s),
            _ if s < 1.0 && self.coefficients.is_none() => 1.0 / (1.0 - s),
            _ => f64::INFINITY,
        };
        (unlimited + self.min_length.saturating_sub(1) as f64).min(self.max_length.map_or(f64::INFINITY, |b| b as f64))
    }

    /// The natural logarithm of μ(ν) at the shortest counted length, with s in the place of λ.
    pub fn log_first_term(&self, s: f64) -> f64 {
        (1..=self.min_length).map(|length| (s * self.ratio(length)).ln()).sum::<f64>()
            + self.weight(self.min_length).ln()
    }

    /// About the natural logarithm of the largest term.
    pub fn log_growth(&self, s: f64) -> f64 {
        let last = self.max_length.map_or(f64::INFINITY, |longest| longest as f64);
        match self.kind {
            _ if s <= 1.0 || last == 0.0 => 0.0,
            Series::Exponential if last < s => last * (1.0 + (s / last).ln()),
            Series::Exponential => s,
            _ => last * s.ln(),
        }
    }

    /// The length after which the rest of a derivative is within `error` of its first term, unless that is too long.
    /// A walk's derivative has a term for each of its steps.
    pub fn terms_for_slopes(&self, s: f64, error: f64) -> Option<usize> {
        let (first, mut log_term) = (self.min_length.max(1), 0.0);
        (first..=MAX_STEPS).find(|&length| {
            let tail = self.tail_after(length, s) * (length + 1) as f64 / first as f64;
            let is_enough = tail == 0.0 || log_term + tail.ln() <= error.ln();
            log_term += (s * self.ratio(length + 1)).ln();
            is_enough
        })
    }

    /// An estimate of the moments needed to meet the tolerance, if there are at most `most`.
    pub fn moments_needed(&self, s: f64, by_quadrature: bool, most: usize) -> Option<usize> {
        // Quadrature gains Chebyshev's factor with every moment, and some more as it adapts to the spectrum.
        let (rate, goal) = match self.kind {
            _ if !by_quadrature => (s, 0.5),
            Series::Geometric => (s / (1.0 + (1.0 - s * s).sqrt()), 1.0),
            _ => (s / 2.0, 0.5),
        };
        let mut term = 1.0;
        (self.min_length.max(1)..=most).find(|&length| {
            term *= rate * self.ratio(length + 1);
            term <= goal * self.tolerance || self.max_length.is_some_and(|longest| length >= longest)
        })
    }
}
