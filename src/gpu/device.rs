//! Finding, opening and sharing a device.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use pollster::block_on;
use wgpu::DeviceType;

use super::errors::{GpuFault, guarded};
use super::pipeline::Pipelines;
use crate::error::{Error, Result};

/// A GPU with the shaders compiled for it so far. Clones share both.
#[derive(Clone, Debug)]
pub struct Gpu {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) limits: wgpu::Limits,
    pub(crate) pipelines: Arc<Pipelines>,
}

/// One adapter, as `susan devices` lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct AdapterSummary {
    /// The adapter's name.
    pub name: String,
    /// Vulkan, Metal or DX12.
    pub backend: String,
    /// The driver and its version.
    pub driver: String,
    /// Whether the CPU emulates it.
    pub software: bool,
    /// Bytes of workgroup memory.
    pub workgroup_memory: u32,
    /// Bytes in the largest storage binding.
    pub largest_binding: u64,
}

impl AdapterSummary {
    fn new(info: &wgpu::AdapterInfo, limits: &wgpu::Limits) -> Self {
        Self {
            name: info.name.clone(),
            backend: info.backend.to_string(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            software: info.device_type == DeviceType::Cpu,
            workgroup_memory: limits.max_compute_workgroup_storage_size,
            largest_binding: limits.max_storage_buffer_binding_size,
        }
    }
}

/// The adapters, best first. `WGPU_BACKEND`, `WGPU_ADAPTER_NAME` and then `SUSAN_GPU` narrow the list.
fn adapters() -> Result<Vec<wgpu::Adapter>> {
    // A driver's threads and locks do not survive a fork, and calls into it may then never return.
    static LOADED_BY: AtomicU32 = AtomicU32::new(0);
    let own = std::process::id();
    if LOADED_BY.compare_exchange(0, own, Ordering::Relaxed, Ordering::Relaxed).is_err_and(|by| by != own) {
        return Err(Error::NoGpu(
            "this process was forked from one that had loaded the driver; spawn it instead".into(),
        ));
    }
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty();
    let mut adapters = block_on(wgpu::Instance::new(descriptor.with_env()).enumerate_adapters(wgpu::Backends::all()));
    if let Ok(wanted) = std::env::var("WGPU_ADAPTER_NAME") {
        adapters.retain(|adapter| adapter.get_info().name.to_lowercase().contains(&wanted.to_lowercase()));
    }
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    });
    let Ok(wanted) = std::env::var("SUSAN_GPU") else { return Ok(adapters) };
    match wanted.parse().ok().and_then(|place: usize| adapters.get(place)) {
        Some(adapter) => Ok(vec![adapter.clone()]),
        None => Err(Error::NoGpu(format!("SUSAN_GPU is {wanted:?}, and the {} adapters count from 0", adapters.len()))),
    }
}

impl Gpu {
    /// Every adapter on this machine, best first.
    pub fn adapters() -> Vec<AdapterSummary> {
        adapters().iter().flatten().map(|adapter| AdapterSummary::new(&adapter.get_info(), &adapter.limits())).collect()
    }

    /// An environment variable and its value that keep the driver quiet, if this process needs them.
    ///
    /// Mesa's device-select layer asks Wayland for the display's GPU, and without `XDG_RUNTIME_DIR` Wayland prints
    /// an error. The layer only orders adapters, so it can be switched off unless the user steers it. Setting a
    /// variable is safe only before threads start, which a library cannot know; the command and the Python
    /// package do it as they start.
    pub fn quieting_variable() -> Option<(&'static str, &'static str)> {
        const SWITCH: &str = "NODEVICE_SELECT";
        let has_folder = std::env::var_os("XDG_RUNTIME_DIR").is_some_and(|path| std::path::Path::new(&path).has_root());
        let steering = [SWITCH, "MESA_VK_DEVICE_SELECT", "MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE", "DRI_PRIME"];
        let is_steered = steering.iter().any(|name| std::env::var_os(name).is_some());
        (cfg!(target_os = "linux") && !has_folder && !is_steered).then_some((SWITCH, "1"))
    }

    /// Opens the best adapter, a software one included, with all the limits it offers.
    pub fn open() -> Result<Self> {
        Self::open_where(|_| true)
    }

    /// Opens the best of the [`adapters`](Self::adapters) that `wanted` accepts. It is asked in their order.
    ///
    /// ```no_run
    /// use susan_kernel::{Gpu, Kernel};
    ///
    /// let gpu = Gpu::open_where(|adapter| adapter.name.contains("NVIDIA"))?;
    /// let kernel = Kernel::builder().gpu(gpu).build()?;
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn open_where(mut wanted: impl FnMut(&AdapterSummary) -> bool) -> Result<Self> {
        let adapters = adapters()?;
        let adapter =
            adapters.iter().find(|adapter| wanted(&AdapterSummary::new(&adapter.get_info(), &adapter.limits())));
        let adapter = adapter.ok_or_else(|| {
            let names: Vec<String> = adapters.iter().map(|adapter| format!("{:?}", adapter.get_info().name)).collect();
            Error::NoGpu(match names.is_empty() {
                true => "no Vulkan, Metal or DX12 adapter was found".into(),
                false => format!("none of the adapters was chosen; there are {}", names.join(", ")),
            })
        })?;
        let descriptor =
            wgpu::DeviceDescriptor { label: Some("susan"), required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) =
            block_on(adapter.request_device(&descriptor)).map_err(|error| Error::NoGpu(error.to_string()))?;
        Ok(Self::from_device(device, queue))
    }

    /// Shares a device that the caller owns. Its error handlers are left alone, and wgpu's default
    /// limits are enough.
    pub fn from_device(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self { limits: device.limits(), device, queue, pipelines: Arc::default() }
    }

    /// The adapter, with the limits that this device was opened with.
    pub fn summary(&self) -> AdapterSummary {
        AdapterSummary::new(&self.device.adapter_info(), &self.limits)
    }

    pub(crate) fn largest_buffer(&self) -> u64 {
        self.limits.max_storage_buffer_binding_size.min(self.limits.max_buffer_size)
    }

    pub(crate) fn guarded<T>(&self, calls: impl FnOnce() -> Result<T, GpuFault>) -> Result<T, GpuFault> {
        guarded(&self.device, calls)
    }

    pub(crate) fn buffer(&self, usage: wgpu::BufferUsages, bytes: usize) -> wgpu::Buffer {
        let size = bytes.max(16) as u64;
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("susan"),
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// Running out of staging memory loses the device, so large data go up in flushed pieces.
    pub(crate) fn filled(&self, usage: wgpu::BufferUsages, bytes: &[u8]) -> wgpu::Buffer {
        const PIECE: usize = 16 << 20;
        let buffer = self.buffer(usage | wgpu::BufferUsages::COPY_DST, bytes.len());
        for (index, piece) in bytes.chunks(PIECE).enumerate() {
            if index > 0 {
                let flushed = wgpu::PollType::Wait { submission_index: self.queue.submit([]), timeout: None };
                // A failure here shows again, with its cause, when the buffer is used.
                let _ = self.device.poll(flushed);
            }
            self.queue.write_buffer(&buffer, (index * PIECE) as u64, piece);
        }
        buffer
    }
}
