//! A GPU as such: finding and opening it, compiling shaders for it, running them, and catching its errors.

mod clock;
mod device;
mod errors;
mod launch;
mod opened;
mod pipeline;

pub(crate) use clock::thread_time;
pub use device::{AdapterSummary, Gpu};
pub(crate) use errors::GpuFault;
#[cfg(test)]
pub(crate) use launch::Params;
pub(crate) use launch::{Dispatch, Launch, Running};
pub(crate) use opened::{Opened, already_open, open_for_process};
pub(crate) use pipeline::Stage;
