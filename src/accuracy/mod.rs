//! What the accuracy promise rests on: bounds on the spectral radius, each graph's kernel with itself, and verification.

mod cancellation;
mod enclose;
pub(crate) mod radius;
pub(crate) mod self_kernel;
mod verify;

pub(crate) use verify::{Candidate, Entries, Sample, verify};
