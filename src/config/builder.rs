//! The options as a program gives them.

use super::check::require;
use super::choices::*;
use super::monitor::Monitor;
use super::options::Options;
use super::runtime::Runtime;
use super::spec::KernelSpec;
use super::tuning::Tuning;
use crate::error::Result;
use crate::expression::{EndWeights, Expression};
use crate::limits::MAX_THREADS;
use crate::memory::Budget;
use crate::message::OptionName;

/// Options, not yet checked. Start from [`Kernel::builder`](crate::Kernel::builder).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct KernelBuilder {
    pub(crate) options: Options,
    pub(crate) runtime: Runtime,
    pub(crate) threads: Option<usize>,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)+) => {$(
        $(#[$doc])*
        pub fn $name(mut self, value: impl Into<Option<$type>>) -> Self {
            self.options.$name = value.into();
            self
        }
    )+};
}

/// Every setter that takes a value also takes an `Option` of it; `None` restores the default.
impl KernelBuilder {
    setters! {
        /// The series. Default: geometric.
        series: Series,
        /// Any finite series: μ(ν) is `coefficients[ν]` · λ^ν, and λ is 1 unless given.
        coefficients: Vec<f64>,
        /// Several values of λ, which share one run. See [`Fitted::per_lambda`](crate::Fitted::per_lambda).
        lambdas: Vec<f64>,
        /// The attribute. Default: labels, if the fitted graphs have them and neither a bandwidth
        /// nor a vertex kernel is given; otherwise coreness.
        attribute: Attribute,
        /// The largest difference δ at which two attributes still match.
        /// Default: 0 for labels and Weisfeiler–Lehman colours, otherwise 1.
        bandwidth: u64,
        /// Rounds for the Weisfeiler–Lehman and Morgan attributes. Default: 2.
        depth: u32,
        /// ⌊δ/2⌋ + 1 numbers that shape the attribute kernel. Default: the triangle.
        shape: Vec<f64>,
        /// Where edge weights come from. Default: the graphs' own.
        edge_weight: EdgeWeight,
        /// The matrix that stands for a graph. Default: adjacency.
        matrix: Matrix,
        /// The shortest walks counted. Default: 0.
        min_length: usize,
        /// The longest walks counted. A finite sum takes any λ. Default: no limit.
        max_length: usize,
        /// How often a visited pair weighs a walk. Default: per edge.
        matching: Matching,
        /// Kashima's marginalized kernel with this stop probability. It fixes the series, λ, the
        /// matrix, the matching and both ends.
        marginalized: f64,
        /// The product graph. Default: direct.
        product: Product,
        /// The method. Default: the fastest that applies.
        solver: Solver,
        /// The relative error allowed in every entry. Default: 1e-6.
        tolerance: f64,
    }

    /// How vertices are compared, on top of the band. Default: not at all.
    pub fn vertex_expression(mut self, value: impl Into<Option<Expression>>) -> Self {
        self.options.vertex_kernel = value.into();
        self
    }

    /// How edges are compared. Default: not at all.
    pub fn edge_expression(mut self, value: impl Into<Option<Expression>>) -> Self {
        self.options.edge_kernel = value.into();
        self
    }

    /// The weight of starting at each vertex. Default: ones.
    pub fn start_weights(mut self, value: impl Into<Option<EndWeights>>) -> Self {
        self.options.start = value.into();
        self
    }

    /// The weight of stopping at each vertex. Default: ones.
    pub fn stop_weights(mut self, value: impl Into<Option<EndWeights>>) -> Self {
        self.options.stop = value.into();
        self
    }

    /// Short for a [`vertex_expression`](Self::vertex_expression) of one factor.
    pub fn vertex_kernel(self, value: impl Into<Option<VertexKernel>>) -> Self {
        self.vertex_expression(value.into().map(Expression::from))
    }

    /// Short for an [`edge_expression`](Self::edge_expression) of one factor.
    pub fn edge_kernel(self, value: impl Into<Option<EdgeKernel>>) -> Self {
        self.edge_expression(value.into().map(Expression::from))
    }

    /// Short for [`start_weights`](Self::start_weights) that read no field.
    pub fn start(self, value: impl Into<Option<Ends>>) -> Self {
        self.start_weights(value.into().map(EndWeights::from))
    }

    /// Short for [`stop_weights`](Self::stop_weights) that read no field.
    pub fn stop(self, value: impl Into<Option<Ends>>) -> Self {
        self.stop_weights(value.into().map(EndWeights::from))
    }

    /// The decay λ. Default: a short decimal near 0.5/r (geometric) or 2/r (exponential), where r
    /// is the largest spectral radius among the fitted graphs' products.
    pub fn lambda(self, value: impl Into<Option<f64>>) -> Self {
        self.lambdas(value.into().map(|lambda| vec![lambda]))
    }

    /// Sums the kernel over the graphs' k-cores.
    pub fn core_framework(mut self, on: bool) -> Self {
        self.options.core_framework = on;
        self
    }

    /// Divides each entry by √(k(G′,G′) k(G″,G″)).
    pub fn normalize(mut self, on: bool) -> Self {
        self.options.normalize = on;
        self
    }

    /// Replaces every option that decides the values by those of `spec`.
    pub fn spec(mut self, spec: &KernelSpec) -> Self {
        self.options = spec.clone().into();
        self
    }

    /// The bytes that results and scratch may take at a time, over all threads and all requests of this kernel.
    /// Whatever is given, the system's free memory and the limits of a container or of `ulimit` count too.
    pub fn memory(mut self, bytes: impl Into<Option<u64>>) -> Self {
        self.runtime.budget = Budget::new(bytes.into());
        self
    }

    /// Lets fitting go on without the graphs that it would fail on. They keep their rows and columns, as
    /// NaN, and [`Fitted::refused`](crate::Fitted::refused) lists them.
    pub fn skip_refused(mut self, on: bool) -> Self {
        self.runtime.skip_refused = on;
        self
    }

    /// Where pairs are solved.
    pub fn device(mut self, device: Device) -> Self {
        self.runtime.device = device;
        self
    }

    /// Which results the reference recomputes.
    pub fn verify(mut self, verify: Verify) -> Self {
        self.runtime.verify = verify;
        self
    }

    /// Runs on a pool of this many threads. Default: the rayon pool that the call is made in.
    pub fn threads(mut self, threads: impl Into<Option<usize>>) -> Self {
        self.threads = threads.into();
        self
    }

    /// Runs on a pool that the caller owns.
    pub fn thread_pool(mut self, pool: std::sync::Arc<rayon::ThreadPool>) -> Self {
        self.runtime.pool = Some(pool);
        self
    }

    /// Uses this GPU instead of opening one. Under [`Device::Auto`] a software adapter stays unused.
    #[cfg(feature = "gpu")]
    pub fn gpu(self, gpu: crate::gpu::Gpu) -> Self {
        self.gpus([gpu])
    }

    /// Uses all these GPUs. Each takes work as fast as it finishes it.
    #[cfg(feature = "gpu")]
    pub fn gpus(mut self, gpus: impl IntoIterator<Item = crate::gpu::Gpu>) -> Self {
        self.runtime.gpus = gpus.into_iter().collect();
        self
    }

    /// Reports progress to, and takes cancellation from, this monitor.
    pub fn monitor(mut self, monitor: Monitor) -> Self {
        self.runtime.monitor = monitor;
        self
    }

    /// Overrides the planner, for tests and benchmarks.
    #[doc(hidden)]
    pub fn tuning(mut self, tuning: Tuning) -> Self {
        self.runtime.tuning = tuning;
        self
    }
}

impl KernelBuilder {
    pub(crate) fn check(&self) -> Result<()> {
        self.options.check()?;
        if let Some(threads) = self.threads {
            require((1..=MAX_THREADS).contains(&threads), OptionName::Threads, format!("must be 1 to {MAX_THREADS}"))?;
            require(self.runtime.pool.is_none(), OptionName::Threads, "a thread pool was given too; give one of them")?;
        }
        require(
            self.runtime.device != Device::Gpu || cfg!(feature = "gpu"),
            OptionName::Device,
            "this build has no GPU support; enable the cargo feature `gpu`",
        )
    }
}
