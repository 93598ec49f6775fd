//! Arithmetic on eight pairs at once, written so that the compiler turns it into vector instructions.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

use super::scaled::{split, times_power_of_two};

pub(super) const LANES: usize = 8;

/// Aligned, since lanes that straddle two cache lines make a check a quarter slower.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(super) struct Lanes(pub [f64; LANES]);

/// All ones where a comparison holds. No comparison holds for NaN.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(super) struct Flags([u64; LANES]);

macro_rules! each_lane {
    ($lane:ident => $value:expr) => {{
        let mut all = [Default::default(); LANES];
        for ($lane, one) in all.iter_mut().enumerate() {
            *one = $value;
        }
        all
    }};
}

macro_rules! operators {
    ($type:ident: $($trait:ident $method:ident),+) => {$(
        impl $trait for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(each_lane!(i => self.0[i].$method(other.0[i])))
            }
        }
    )+};
}

operators!(Lanes: Add add, Sub sub, Mul mul, Div div);
operators!(Flags: BitAnd bitand, BitOr bitor);

pub(super) const ZERO: Lanes = all(0.0);
pub(super) const ONE: Lanes = all(1.0);

#[inline(always)]
pub(super) const fn all(value: f64) -> Lanes {
    Lanes([value; LANES])
}

impl Lanes {
    #[inline(always)]
    pub fn load(values: &[f64]) -> Self {
        Self(*values.first_chunk().expect("rows are padded to whole lanes"))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(each_lane!(i => self.0[i].abs()))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(each_lane!(i => self.0[i].sqrt()))
    }

    #[inline(always)]
    pub fn times_power_of_two(self, exponent: Self) -> Self {
        Self(each_lane!(i => times_power_of_two(self.0[i], exponent.0[i])))
    }

    /// The mantissas and their powers of two.
    #[inline(always)]
    pub fn split(self) -> (Self, Self) {
        (Self(each_lane!(i => split(self.0[i]).0)), Self(each_lane!(i => split(self.0[i]).1)))
    }

    /// A NaN in `self` stays, here and in [`Self::max`].
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(each_lane!(i => if other.0[i] < self.0[i] { other.0[i] } else { self.0[i] }))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(each_lane!(i => if other.0[i] > self.0[i] { other.0[i] } else { self.0[i] }))
    }

    #[inline(always)]
    pub fn below(self, other: Self) -> Flags {
        Flags(each_lane!(i => u64::from(self.0[i] < other.0[i]).wrapping_neg()))
    }

    #[inline(always)]
    pub fn at_most(self, other: Self) -> Flags {
        Flags(each_lane!(i => u64::from(self.0[i] <= other.0[i]).wrapping_neg()))
    }

    #[inline(always)]
    pub fn is_finite(self) -> Flags {
        self.abs().below(all(f64::INFINITY))
    }
}

impl Flags {
    pub const ALL: Self = Self([u64::MAX; LANES]);

    #[inline(always)]
    pub fn pick(self, yes: Lanes, no: Lanes) -> Lanes {
        Lanes(each_lane!(i => f64::from_bits(yes.0[i].to_bits() & self.0[i] | no.0[i].to_bits() & !self.0[i])))
    }

    #[inline(always)]
    pub fn all(self) -> bool {
        self.0.iter().fold(u64::MAX, |all, lane| all & lane) != 0
    }

    pub fn first_unset(self) -> usize {
        self.0.iter().take_while(|&&lane| lane != 0).count()
    }

    pub fn from_bools(set: [bool; LANES]) -> Self {
        Self(set.map(|set| u64::from(set).wrapping_neg()))
    }
}

impl Not for Flags {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(each_lane!(i => !self.0[i]))
    }
}
