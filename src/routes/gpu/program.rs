//! What the shaders are to do with some pairs.

use crate::prepare::Precision;
use crate::routes::slopes::Summation;
use crate::series::Recurrence;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Program {
    pub precision: Precision,
    pub computation: Computation,
    pub coverage: Coverage,
}

/// Which entries are stored and computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coverage {
    Whole,
    /// The band of the iterate, and all of the left product.
    Band,
    /// The band alone. The product then takes each pair of links by itself.
    BandByLinks,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Computation {
    /// The scalars of so many steps.
    Values { recurrence: Recurrence, steps: usize },
    /// The derivatives by the parameters, or by the row graph's start weights.
    Slopes { summation: Summation, by_starts: bool },
    /// One product of a single pair.
    Apply,
    /// The inner products of the graphs' vectors.
    InnerProducts,
}

impl Computation {
    pub fn steps(self) -> usize {
        match self {
            Self::Values { steps, .. } => steps,
            Self::Slopes { summation, .. } => summation.steps(),
            Self::Apply | Self::InnerProducts => 1,
        }
    }
}
