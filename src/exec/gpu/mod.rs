//! Shares a queue between the CPU's threads and some GPUs.

mod feed;
mod roster;
mod scheduler;

pub(super) use scheduler::Scheduler;
