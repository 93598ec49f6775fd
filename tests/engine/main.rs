//! The library, from outside. `kronecker` is the definition that everything is held to.

mod cancelling;
mod cautions;
mod derivatives;
mod devices;
mod examples;
mod expressions;
mod extremes;
mod faint;
#[cfg(feature = "gpu")]
mod faults;
mod features;
mod kronecker;
mod long_walks;
mod low_rank;
mod memory;
#[cfg(feature = "formats")]
mod models;
mod pipelines;
mod properties;
mod random;
#[cfg(feature = "formats")]
mod real_data;
mod refusals;
mod requests;
mod routes;
#[cfg(feature = "formats")]
mod values;
mod vertices;
