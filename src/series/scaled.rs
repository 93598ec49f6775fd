//! Numbers beyond the range of f64, for long walks.

use std::ops::{Add, Mul};

use crate::simd::ROUND;

const EXPONENT_BITS: u64 = 0x7ff << 52;

/// `value` · 2^`exponent` for a whole exponent of any size. It is exact unless the result leaves the range.
/// With no library call, loops over it vectorise.
#[inline(always)]
pub(crate) fn times_power_of_two(value: f64, exponent: f64) -> f64 {
    let power = |exponent: f64| f64::from_bits((exponent + ROUND).to_bits().wrapping_add(1023) << 52);
    // Three factors reach from the largest f64 to beyond the smallest.
    let exponent = if exponent < -3000.0 { -3000.0 } else { exponent };
    let exponent = if exponent > 3000.0 { 3000.0 } else { exponent };
    let third = (exponent * (1.0 / 3.0) + ROUND) - ROUND;
    value * power(third) * power(third) * power(exponent - 2.0 * third)
}

/// A mantissa of magnitude 1 to 2, and its power of two. Zero, subnormal and infinite values keep the exponent 0.
#[inline(always)]
pub(super) fn split(value: f64) -> (f64, f64) {
    let biased = value.to_bits() & EXPONENT_BITS;
    let mantissa = f64::from_bits(value.to_bits() & !EXPONENT_BITS | 1f64.to_bits());
    let exponent = f64::from_bits(biased >> 52 | ROUND.to_bits()) - (ROUND + 1023.0);
    if (biased == 0) | (biased == EXPONENT_BITS) { (value, 0.0) } else { (mantissa, exponent) }
}

/// mantissa · 2^exponent.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scaled {
    mantissa: f64,
    exponent: f64,
}

impl Scaled {
    /// `value` · 2^`exponent`.
    #[inline]
    pub fn new(value: f64, exponent: f64) -> Self {
        let (mantissa, own) = split(value);
        Self { mantissa, exponent: exponent + own }
    }

    /// The number divided by 2^`shift`.
    #[inline]
    pub fn shifted(self, shift: f64) -> f64 {
        times_power_of_two(self.mantissa, self.exponent - shift)
    }

    /// Its power of two, unless it is 0.
    #[inline]
    pub fn exponent(self) -> Option<f64> {
        (self.mantissa != 0.0).then_some(self.exponent)
    }

    #[inline]
    pub fn is_at_most(self, other: Self) -> bool {
        self.mantissa <= 0.0 || other.mantissa > 0.0 && self.shifted(other.exponent) <= other.mantissa
    }
}

impl From<f64> for Scaled {
    #[inline]
    fn from(value: f64) -> Self {
        Self::new(value, 0.0)
    }
}

impl Mul for Scaled {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self::new(self.mantissa * other.mantissa, self.exponent + other.exponent)
    }
}

impl Mul<f64> for Scaled {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f64) -> Self {
        Self::new(self.mantissa * factor, self.exponent)
    }
}

impl Add for Scaled {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        match (self.exponent(), other.exponent()) {
            (Some(a), Some(b)) => Self::new(self.shifted(a.max(b)) + other.shifted(a.max(b)), a.max(b)),
            (Some(_), None) => self,
            (None, _) => other,
        }
    }
}
