//! The GPU routes: graphs are uploaded once, and batches of pairs run in f32 through `shaders/`.

mod batch;
mod submission;
mod upload;

pub(crate) use batch::{Batch, ResultRange, Session};
pub(crate) use submission::Submission;
pub(crate) use upload::{Upload, holds_features};
