//! `susan devices`

mod benchmark;

use crate::{Failure, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Check and time each adapter beside the CPU, on built-in graphs. It takes under a minute
    #[arg(long)]
    benchmark: bool,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    if arguments.benchmark { benchmark::run(arguments.json) } else { list(arguments) }
}

#[cfg(feature = "gpu")]
fn list(arguments: &Arguments) -> Result<(), Failure> {
    let adapters = susan_kernel::Gpu::adapters();
    if arguments.json {
        return terminal::print(serde_json::to_string_pretty(&adapters)?);
    }
    if adapters.is_empty() {
        return terminal::print("no GPU adapter; --device auto uses the CPU");
    }
    adapters.iter().try_for_each(|adapter| {
        terminal::print(format_args!(
            "{} ({}, {}): {} KiB of workgroup memory, {} MiB a binding, {}{}",
            adapter.name,
            adapter.backend,
            adapter.driver,
            adapter.workgroup_memory >> 10,
            adapter.largest_binding >> 20,
            if adapter.f64 { "f32 and f64" } else { "f32 only" },
            if adapter.software { "; software, so only --device gpu takes it" } else { "" },
        ))
    })
}

#[cfg(not(feature = "gpu"))]
fn list(arguments: &Arguments) -> Result<(), Failure> {
    terminal::print(if arguments.json { "[]" } else { "this build has no GPU support" })
}
