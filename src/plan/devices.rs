//! Whether GPUs join a request.

use crate::context::Context;
use crate::error::Result;
#[cfg(feature = "gpu")]
pub(crate) use with_gpu::postpone_gpu_trial;

#[derive(Debug)]
pub(crate) enum GpuUse {
    Never,
    /// Or why none would open.
    #[cfg(feature = "gpu")]
    FromTheStart(crate::gpu::Opened),
    /// The CPU begins while they open.
    #[cfg(feature = "gpu")]
    OnceOpen,
}

impl GpuUse {
    /// For a request that would take one core so many nanoseconds. `force_f64` keeps it on the CPU.
    #[cfg_attr(not(feature = "gpu"), allow(unused_variables))]
    pub fn choose(context: Context<'_>, time: f64, force_f64: bool) -> Result<Self> {
        #[cfg(feature = "gpu")]
        if !force_f64 {
            return with_gpu::choose(context, time);
        }
        Ok(Self::Never)
    }
}

#[cfg(feature = "gpu")]
mod with_gpu {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use super::{Context, GpuUse, Result};
    use crate::config::{Device, Route};
    use crate::gpu::Gpu;
    use crate::routes::costs::{WORTH_OPENING_GPU, WORTH_TRYING_GPU, WORTH_USING_GPU};

    /// Microseconds of one core that this process has spent since a GPU was last found wanting. A loop of short
    /// requests thus gets a GPU too, and a weak one is tried too seldom to matter.
    static WITHOUT_GPU: AtomicU64 = AtomicU64::new(0);

    pub fn postpone_gpu_trial() {
        WITHOUT_GPU.store(0, Relaxed);
    }

    pub fn choose(context: Context<'_>, time: f64) -> Result<GpuUse> {
        let (runtime, threads) = (context.runtime, rayon::current_num_threads() as f64);
        let is_for_cpu = crate::plan::method::prescribed_route(context).is_some()
            || matches!(runtime.tuning.route, Some(Route::Packed | Route::Sparse | Route::Words));
        match runtime.device {
            Device::Gpu if !is_for_cpu => return Ok(GpuUse::FromTheStart(Ok(runtime.gpus()?))),
            Device::Auto if !is_for_cpu && (time / threads > WORTH_USING_GPU || runtime.tuning.tries_any_gpu) => {}
            _ => return Ok(GpuUse::Never),
        }
        let spent = WITHOUT_GPU.fetch_add((time / 1e3) as u64, Relaxed) as f64 * 1e3 + time;
        let may_try = runtime.tuning.tries_any_gpu || spent > WORTH_TRYING_GPU.max(threads * WORTH_OPENING_GPU);
        Ok(match runtime.open_gpus() {
            Some(Ok(gpus)) => match Vec::from_iter(gpus.into_iter().filter(|gpu| may_try || Gpu::was_fast(gpu))) {
                gpus if gpus.is_empty() => GpuUse::Never,
                gpus => GpuUse::FromTheStart(Ok(gpus)),
            },
            Some(failed) if may_try => GpuUse::FromTheStart(failed),
            None if may_try => GpuUse::OnceOpen,
            _ => GpuUse::Never,
        })
    }
}
