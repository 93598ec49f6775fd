//! From what the user wrote to a checked [`KernelSpec`], and the [`Runtime`] that says where it runs.

mod builder;
mod check;
mod choices;
mod monitor;
mod options;
mod parameters;
mod runtime;
mod spec;
mod tuning;

pub use builder::KernelBuilder;
pub use choices::*;
pub use monitor::{Monitor, Progress};
pub(crate) use options::Options;
pub use parameters::{Parameter, ParameterKind};
pub(crate) use runtime::Runtime;
pub use spec::KernelSpec;
pub use tuning::{Fault, InstructionSet, Tuning};
