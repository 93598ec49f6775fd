//! Hooks for tests and benchmarks. They are hidden from the documentation and may change in any release.

use std::time::Duration;

use super::choices::Route;

/// Overrides of the planner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tuning {
    /// Takes this route wherever it applies.
    pub route: Option<Route>,
    /// The vector instructions of the CPU path.
    pub instruction_set: InstructionSet,
    /// Vertices in a strip of packed graphs in f32; f64 takes half as many.
    pub strip_vertices: usize,
    /// Entries of an iterate above which threads work inside one pair.
    pub threaded_entries: usize,
    /// Graphs that are prepared at a time while features are fitted on a very large set.
    pub pool_graphs: usize,
    /// The most invocations in a workgroup of the smaller resident size.
    pub workgroup_size: u32,
    /// The most pairs in a GPU batch.
    pub batch_pairs: usize,
    /// Multiply-adds that a batch may have however slow the GPU is, so that a software adapter gets those of a real one.
    pub least_batch_work: u64,
    /// Keeps the CPU busy beside the GPU under `Device::Gpu` too.
    pub cpu_beside_gpu: bool,
    /// Has `Device::Auto` try a GPU however short the job is, and a software adapter too.
    pub tries_any_gpu: bool,
    /// A GPU that gives no answer for this long is given up.
    pub patience: Duration,
    /// Compiles the shaders with checked indices, bounded loops and zeroed workgroup memory, which are slow on hardware.
    pub shader_safeguards: bool,
    /// Lists in the report the work that the cost estimates count.
    pub count_work: bool,
    /// A fault to provoke in the first GPU batch.
    pub fault: Option<Fault>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            route: None,
            instruction_set: InstructionSet::Best,
            // Two f32 iterates of this side, half a megabyte, stay in a core's second-level cache.
            strip_vertices: 256,
            // A step then takes milliseconds, beside which sharing it among threads costs nothing.
            threaded_entries: 1 << 22,
            // Such a pool shows nearly all the landmarks that a million molecules need, and takes 100 MB.
            pool_graphs: 1 << 14,
            // Strips of 64 vertices hold two or three molecules, and so can be filled well.
            workgroup_size: 256,
            // Their results, a few megabytes, are still in the cache when the host checks them.
            batch_pairs: 1 << 18,
            least_batch_work: 0,
            cpu_beside_gpu: false,
            tries_any_gpu: false,
            // Submissions take milliseconds, but a driver may compile for many seconds.
            patience: Duration::from_secs(60),
            shader_safeguards: false,
            count_work: false,
            fault: None,
        }
    }
}

/// The vector instructions of the CPU path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstructionSet {
    /// The widest that this processor has.
    Best,
    /// Plain Rust on vectors of 128 bits, as on a processor with no AVX2 or NEON.
    Portable,
    /// Plain Rust on vectors of 512 bits, which exercises AVX-512's layout on any processor.
    /// Only builds with debug assertions have it; others take `Portable`.
    PortableWide,
}

/// Something that a GPU can do wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// One pair comes back slightly off, plausible enough for every check but the reference.
    WrongResult,
    /// Every pair of the batch comes back so.
    WrongBatch,
    /// One pair comes back as NaN.
    NotANumber,
    /// The shaders return at once, as a killed dispatch seems to.
    Unfinished,
    /// The driver panics, as wgpu does when a device is lost.
    Panic,
    /// The driver never answers.
    Hang,
    /// A buffer cannot be allocated.
    OutOfMemory,
}
