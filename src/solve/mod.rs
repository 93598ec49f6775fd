//! One block of pairs from its method to its values: step a route until the convergence check is content.

mod criteria;
mod parallel;
mod solver;
#[cfg(test)]
mod tests;

pub(crate) use criteria::{Purpose, log_growth, shift_for};
pub(crate) use parallel::map_with_solvers;
pub(crate) use solver::{Failure, PairSolver};
