//! A GPU as such: finding and opening it, catching its errors, and compiling the shaders for it.

mod device;
mod errors;
pub(crate) mod pipeline;

pub use device::{AdapterSummary, Gpu};
pub(crate) use errors::GpuFault;
