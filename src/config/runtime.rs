//! How a run is carried out. Nothing here changes a value by more than the tolerance.

use std::sync::Arc;

use super::choices::{Device, Verify};
use super::monitor::Monitor;
use super::tuning::Tuning;
#[cfg(feature = "gpu")]
use crate::gpu::{self, Gpu, Opened};
use crate::memory::Budget;

#[derive(Clone, Debug, Default)]
pub(crate) struct Runtime {
    pub device: Device,
    pub verify: Verify,
    pub skip_refused: bool,
    pub pool: Option<Arc<rayon::ThreadPool>>,
    pub monitor: Monitor,
    pub budget: Budget,
    pub tuning: Tuning,
    /// Those that the caller has given. Without any, the process opens its own.
    #[cfg(feature = "gpu")]
    pub gpus: Vec<Gpu>,
}

impl Runtime {
    /// Runs `work` inside the pool, so that its parallel stages find the threads awake.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => rayon::scope(|_| work()),
        }
    }

    pub fn asks_for_gpus_with_f64(&self) -> bool {
        #[cfg(feature = "gpu")]
        return self.device == Device::Gpu && self.gpus().is_ok_and(|gpus| gpus.iter().all(Gpu::has_f64));
        #[cfg(not(feature = "gpu"))]
        false
    }
}

#[cfg(feature = "gpu")]
impl Runtime {
    pub fn admits_software(&self) -> bool {
        self.device == Device::Gpu || self.tuning.tries_any_gpu
    }

    /// The GPUs for a run, unless they have yet to be opened.
    pub fn open_gpus(&self) -> Option<Opened> {
        let admitted = self.gpus.iter().filter(|gpu| self.admits_software() || !gpu.summary().software);
        match self.gpus.is_empty() {
            true => gpu::already_open(self.admits_software()),
            false => Some(Ok(admitted.cloned().collect())),
        }
    }

    /// The same, opening them if need be.
    pub fn gpus(&self) -> Opened {
        self.open_gpus().unwrap_or_else(|| gpu::open_for_process(self.admits_software()))
    }
}
