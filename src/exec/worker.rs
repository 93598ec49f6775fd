//! What a thread must be able to do with a task, be it for values or for derivatives.

use super::queue::Task;
use crate::error::Result;
#[cfg(feature = "gpu")]
use crate::{
    gpu::Gpu,
    routes::Pairs,
    routes::gpu::{Batch, Placed, Program, Results},
};

pub(super) trait Worker: Send {
    /// Solves a task on the CPU.
    fn solve(&mut self, task: &Task) -> Result<()>;

    /// What a GPU is to run on one group against another, unless they are for the CPU.
    #[cfg(feature = "gpu")]
    fn program(&self, job: &Task, gpu: &Gpu) -> Option<Program>;

    /// Puts that in a batch, unless it has no room.
    #[cfg(feature = "gpu")]
    fn add(&self, (_, pairs): (&Task, Pairs<'_>), program: Program, batch: &mut Batch<'_>) -> Option<Placed> {
        batch.add(pairs, program, None)
    }

    /// Checks what a GPU has found, and delivers it if it is good.
    #[cfg(feature = "gpu")]
    fn accept(&mut self, job: &Task, results: Results<'_>) -> Result<Acceptance>;
}

#[cfg(feature = "gpu")]
pub(super) enum Acceptance {
    Delivered,
    /// With this program, or else on the CPU.
    Again(Option<Program>),
}
