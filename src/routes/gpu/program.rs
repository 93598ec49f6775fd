//! What the shaders are to do with some pairs.

use crate::prepare::Precision;
use crate::routes::slopes::Summation;
use crate::series::Recurrence;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Program {
    pub precision: Precision,
    pub purpose: Purpose,
    /// Whether only the band is stored and computed.
    pub is_banded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// The scalars of so many steps.
    Values { recurrence: Recurrence, steps: usize },
    /// The derivatives by the parameters, or by the row graph's start weights.
    Slopes { summation: Summation, by_starts: bool },
    /// One product of a single pair.
    Apply,
    /// The inner products of the graphs' vectors.
    InnerProducts,
}

impl Purpose {
    pub fn steps(self) -> usize {
        match self {
            Self::Values { steps, .. } => steps,
            Self::Slopes { summation, .. } => summation.steps(),
            Self::Apply | Self::InnerProducts => 1,
        }
    }
}
