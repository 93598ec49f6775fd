//! The GPU backend: uploads graphs once, and runs batches of pairs in f32 through `shaders/`.

mod batch;
mod device;
mod flight;
mod pipeline;
mod upload;

pub(crate) use batch::{Batch, Session, Ticket};
pub use device::{AdapterSummary, Gpu};
pub(crate) use flight::Flight;
pub(crate) use upload::Upload;

/// What went wrong on the device. The work goes to the CPU, and the report says why.
pub(crate) type Trouble = String;
