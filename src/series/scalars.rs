//! The contract between the host and every route: a few scalars per pair and step, none of
//! which depends on λ.

use super::lanes::{LANES, Lanes};
use super::scaled::{split, times_power_of_two};
use crate::prepare::Form;

/// How each iterate follows from the last. x₀ is the in-band part of the stop vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Recurrence {
    /// x_k = W x_{k−1}. No step waits for a sum, and non-negative terms never cancel.
    #[default]
    Powers,
    /// The same in f64, with each iterate brought back by a power of two before it leaves the range.
    ScaledPowers,
    /// The orthonormal Lanczos vectors: conjugate gradients with λ left out.
    Lanczos,
}

/// The scalars of step k. Step 0 has ‖x₀‖² and ⟨p, x₀⟩ under either recurrence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    /// ⟨x_{k−1}, W x_{k−1}⟩: the moment 2k − 1, or Lanczos's α_{k−1}.
    Odd,
    /// ‖x_k‖²: the moment 2k, or, before the vector is normalised, Lanczos's β_k².
    Even,
    /// ⟨p, x_k⟩, before normalising. The symmetric form needs none.
    WithStart,
}

#[derive(Debug, Default)]
pub(crate) struct KrylovScalars {
    pub recurrence: Recurrence,
    pub form: Form,
    pairs: usize,
    stride: usize,
    recorded: usize,
    values: Vec<f64>,
    /// Each time that the iterates were scaled: the first step after it, and the power of two that they lack since.
    exponents: Vec<(usize, Vec<f64>)>,
}

impl KrylovScalars {
    pub fn reset(&mut self, pairs: usize, recurrence: Recurrence, form: Form) {
        (self.recurrence, self.form, self.pairs, self.recorded) = (recurrence, form, pairs, 0);
        self.stride = pairs.next_multiple_of(LANES);
        self.values.clear();
        self.exponents.clear();
    }

    pub fn pairs(&self) -> usize {
        self.pairs
    }

    /// Products applied so far.
    pub fn steps(&self) -> usize {
        self.recorded - 1
    }

    /// Opens the next step, or step 0, with all its scalars zero.
    pub fn begin_step(&mut self) {
        self.recorded += 1;
        self.values.resize(3 * self.recorded * self.stride, 0.0);
    }

    /// One scalar of the open step, for every pair.
    #[inline]
    pub fn record(&mut self, scalar: Scalar) -> &mut [f64] {
        let at = self.at(self.steps(), scalar);
        &mut self.values[at..at + self.pairs]
    }

    #[inline]
    pub fn get(&self, step: usize, scalar: Scalar) -> &[f64] {
        &self.values[self.at(step, scalar)..][..self.pairs]
    }

    /// ⟨p, x₀⟩, which is the walks of length 0 where they compare vertices.
    pub fn length_0(&self) -> &[f64] {
        self.get(0, if self.form == Form::Symmetric { Scalar::Even } else { Scalar::WithStart })
    }

    /// Forgets all but the first so many steps.
    #[cfg(feature = "gpu")]
    pub fn truncate(&mut self, steps: usize) {
        self.recorded = steps + 1;
        self.values.truncate(3 * self.recorded * self.stride);
    }

    /// Between two steps: whether the route must multiply each pair's iterate by the factor that this puts in `factors`.
    pub fn rescale(&mut self, factors: &mut Vec<f64>) -> bool {
        // A step can then still shrink a norm by 1e-130 without a loss.
        const IN_RANGE: std::ops::Range<f64> = 1e-40..1e40;
        let squares = self.get(self.steps(), Scalar::Even);
        let is_outside = |square: &f64| square.is_normal() && !IN_RANGE.contains(square);
        if self.recurrence != Recurrence::ScaledPowers || !squares.iter().any(is_outside) {
            return false;
        }
        let mut lacking = self.exponents.last().map_or(vec![0.0; self.stride], |(_, lacking)| lacking.clone());
        factors.clear();
        for (lacking, &square) in lacking.iter_mut().zip(squares) {
            let exponent = (split(square).1 / 2.0).floor();
            *lacking += exponent;
            factors.push(times_power_of_two(1.0, -exponent));
        }
        self.exponents.push((self.recorded, lacking));
        true
    }

    /// For each pair, the power of two that the iterates of this step lack, if any was ever scaled by then.
    #[inline]
    pub fn exponents(&self, step: usize) -> Option<&[f64]> {
        let count = self.exponents.partition_point(|&(first, _)| first <= step);
        self.exponents[..count].last().map(|(_, lacking)| &lacking[..])
    }

    /// Under Lanczos's recurrence, 1/‖x_step‖ for a route that leaves its vectors unnormalised.
    /// A vector that has vanished stays zero.
    #[inline]
    pub fn normaliser(&self, step: usize, pair: usize) -> f64 {
        let square = self.get(step, Scalar::Even)[pair];
        if square > f64::MIN_POSITIVE { 1.0 / square.sqrt() } else { 0.0 }
    }

    /// In the open step k, the multiples of W x_{k−1} and of x_{k−2} that go into x_k. They need none of its scalars.
    #[inline]
    pub fn lanczos_weights(&self, pair: usize) -> [f64; 2] {
        let last = self.steps() - 1;
        let normaliser = self.normaliser(last, pair);
        let beta = self.get(last, Scalar::Even)[pair] * normaliser;
        [normaliser, if last == 0 { 0.0 } else { -beta * self.normaliser(last - 1, pair) }]
    }

    /// Completes α in the open step, whose odd scalar came from a vector that lacked the `normaliser`, and returns the
    /// multiple of x_{k−1} that goes into x_k.
    #[inline]
    pub fn complete_alpha(&mut self, pair: usize, normaliser: f64) -> f64 {
        let alpha = &mut self.record(Scalar::Odd)[pair];
        *alpha *= normaliser * normaliser;
        -*alpha * normaliser
    }

    /// Both at once: the multiples of W x_{k−1}, x_{k−1} and x_{k−2}.
    #[inline]
    pub fn lanczos_coefficients(&mut self, pair: usize) -> [f64; 3] {
        let [of_product, of_earlier] = self.lanczos_weights(pair);
        [of_product, self.complete_alpha(pair, of_product), of_earlier]
    }

    #[inline(always)]
    pub(super) fn lanes(&self, step: usize, scalar: Scalar, first: usize) -> Lanes {
        Lanes::load(&self.values[self.at(step, scalar) + first..])
    }

    /// pᵀW^ν p for the symmetric form under powers.
    #[inline(always)]
    pub(super) fn moment(&self, length: usize, first: usize) -> Lanes {
        Lanes::load(&self.values[self.moment_at(length) + first..])
    }

    /// The same for every pair, for a route that finds moments without stepping.
    #[inline(always)]
    pub fn record_moment(&mut self, length: usize) -> &mut [f64] {
        let at = self.moment_at(length);
        &mut self.values[at..at + self.pairs]
    }

    #[inline(always)]
    fn moment_at(&self, length: usize) -> usize {
        self.at(length.div_ceil(2), if length % 2 == 1 { Scalar::Odd } else { Scalar::Even })
    }

    #[inline(always)]
    fn at(&self, step: usize, scalar: Scalar) -> usize {
        (3 * step + scalar as usize) * self.stride
    }
}
