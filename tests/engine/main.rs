//! The library, from outside. `kronecker` is the definition that everything is held to.

mod derivatives;
mod devices;
mod examples;
mod expressions;
mod extremes;
#[cfg(feature = "gpu")]
mod faults;
mod features;
mod kronecker;
#[cfg(feature = "formats")]
mod models;
mod properties;
mod random;
#[cfg(feature = "formats")]
mod real_data;
mod refusals;
mod requests;
mod routes;
mod vertices;
