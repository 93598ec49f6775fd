//! How a run is carried out. Nothing here changes a value by more than the tolerance.

use std::sync::Arc;

use super::choices::{Device, Verify};
use super::monitor::Monitor;
use super::tuning::Tuning;
use crate::memory::Budget;
#[cfg(feature = "gpu")]
use crate::{error::Result, gpu::Gpu};

#[derive(Clone, Debug, Default)]
pub(crate) struct Runtime {
    pub device: Device,
    pub verify: Verify,
    pub skip_refused: bool,
    pub pool: Option<Arc<rayon::ThreadPool>>,
    pub monitor: Monitor,
    pub budget: Budget,
    pub tuning: Tuning,
    /// Opened on first use and shared by everything that is fitted from one kernel.
    #[cfg(feature = "gpu")]
    pub gpu: Arc<std::sync::OnceLock<Result<Gpu>>>,
}

impl Runtime {
    /// Runs `work` inside the pool, so that its parallel stages find the threads awake.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => rayon::scope(|_| work()),
        }
    }

    /// The GPU, opened on first use. Under `auto`, a missing or software one is no error.
    #[cfg(feature = "gpu")]
    pub fn gpu(&self) -> Result<Option<&Gpu>> {
        match self.device {
            Device::Gpu => self.gpu.get_or_init(Gpu::open).as_ref().map(Some).map_err(Clone::clone),
            Device::Auto => {
                let opened = self.gpu.get_or_init(|| Gpu::open_where(|adapter| !adapter.software));
                Ok(opened.as_ref().ok().filter(|gpu| !gpu.summary().software))
            }
            _ => Ok(None),
        }
    }
}
