//! The banded product on each device. Every backend turns a tile of pairs into a
//! [`Trace`](crate::series::Trace), and none of them knows λ or judges convergence.

pub(crate) mod cpu;
pub(crate) mod dense;
mod flat;
#[cfg(feature = "gpu")]
pub(crate) mod gpu;
mod member;
pub(crate) mod reference;

pub(crate) use member::{Group, Growth, Member, Own, Tile};

use crate::series::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    Single,
    Double,
}

impl Precision {
    pub fn roundoff(self) -> f64 {
        match self {
            Self::Single => f64::from(f32::EPSILON) / 2.0,
            Self::Double => f64::EPSILON / 2.0,
        }
    }
}

/// Where the iteration starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// At the stop vector, for a kernel value.
    Stops,
    /// At the identity matrix of a pair (G, G), for its spectral radius.
    Identity,
}

/// The host's answer, after each step, to whether it wants another.
pub(crate) type Proceed<'a> = &'a mut dyn FnMut(&Trace) -> bool;

/// Rows with more links than this are summed in two levels, so that a hub costs no more rounding than it must.
pub(crate) const SHORT_ROW: usize = 32;
