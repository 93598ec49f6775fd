//! The estimate for entries that come from a low-rank factor.

use super::costs::{Cost, Work};

/// For the matrix product alone, once the factor of this `rank` is there.
pub(crate) fn estimate(rank: f64, pairs: f64) -> Cost {
    Cost::new([(Work::ClosedFormPair, pairs), (Work::ClosedFormTerm, pairs * rank)], 0.0)
}
