//! Derivatives on the packed route, by the adjoint method.
//!
//! With the walks from the stops, U, and those from the starts, Ũ, a value's derivative by each entry of T is
//! p ∘ U + q ∘ Ũ + mask′ ∘ U ∘ Ũ. Summed over the vertices that share their fields, that small matrix gives the
//! derivative by every number of the expression, so the products do not grow with the parameters.

mod contract;
mod links;
mod pair_slopes;
mod passes;
mod solver;
mod walks;

pub(crate) use solver::Adjoint;
