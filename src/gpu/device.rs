//! Finding, opening and sharing a device.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use pollster::block_on;
use wgpu::DeviceType;

use super::pipeline::Pipelines;
use crate::error::{Error, Result};

/// A GPU with the shaders compiled for it so far. Clones share both.
#[derive(Clone, Debug)]
pub struct Gpu {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(crate) limits: wgpu::Limits,
    pub(super) shared: Arc<Shared>,
}

#[derive(Debug, Default)]
pub(super) struct Shared {
    pub pipelines: Pipelines,
    is_discrete: bool,
    was_fast: AtomicBool,
    has_failed: AtomicBool,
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
    /// Whether its shaders have f64. Without it, the pairs that need f64 go to the CPU.
    pub f64: bool,
    /// Bytes of workgroup memory.
    pub workgroup_memory: u32,
    /// Bytes in the largest storage binding.
    pub largest_binding: u64,
}

impl AdapterSummary {
    fn of(adapter: &wgpu::Adapter) -> Self {
        Self::new(&adapter.get_info(), &adapter.limits(), adapter.features())
    }

    fn new(info: &wgpu::AdapterInfo, limits: &wgpu::Limits, features: wgpu::Features) -> Self {
        Self {
            name: info.name.clone(),
            backend: info.backend.to_string(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            software: info.device_type == DeviceType::Cpu,
            f64: features.contains(wgpu::Features::SHADER_F64),
            workgroup_memory: limits.max_compute_workgroup_storage_size,
            largest_binding: limits.max_storage_buffer_binding_size,
        }
    }
}

/// The process that first loaded the drivers.
static LOADED_BY: AtomicU32 = AtomicU32::new(0);

/// A driver's threads and locks do not survive a fork, and calls into it may then never return.
pub(super) fn is_forked() -> bool {
    ![0, std::process::id()].contains(&LOADED_BY.load(Relaxed))
}

/// The adapters, best first. `WGPU_BACKEND`, `WGPU_ADAPTER_NAME` and then `SUSAN_GPU` narrow the list.
fn adapters() -> Result<Vec<wgpu::Adapter>> {
    if is_forked() {
        return Err(Error::NoGpu(
            "this process was forked from one that had loaded the driver; spawn it instead".into(),
        ));
    }
    LOADED_BY.store(std::process::id(), Relaxed);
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
    let named = |place: &str| adapters.get(place.trim().parse::<usize>().ok()?).cloned();
    wanted.split(',').map(named).collect::<Option<_>>().ok_or_else(|| {
        Error::NoGpu(format!("SUSAN_GPU is {wanted:?}, and the {} adapters count from 0", adapters.len()))
    })
}

/// Those that a run takes unless it is given any: the best one, or all that `SUSAN_GPU` names.
pub(super) fn chosen_adapters(with_software: bool) -> Result<Vec<wgpu::Adapter>> {
    let mut adapters = adapters()?;
    adapters.retain(|adapter| with_software || adapter.get_info().device_type != DeviceType::Cpu);
    if std::env::var_os("SUSAN_GPU").is_none() {
        adapters.truncate(1);
    }
    match adapters.is_empty() && (with_software || lacks_nvidia_driver()) {
        true => Err(no_adapter()),
        false => Ok(adapters),
    }
}

/// Whether an NVIDIA GPU is there, given that no adapter shows it, and the user has not narrowed the list.
fn lacks_nvidia_driver() -> bool {
    let is_narrowed = ["SUSAN_GPU", "WGPU_ADAPTER_NAME"].iter().any(|name| std::env::var_os(name).is_some());
    !is_narrowed && std::path::Path::new("/dev/nvidiactl").exists()
}

fn no_adapter() -> Error {
    Error::NoGpu(match lacks_nvidia_driver() {
        true => "an NVIDIA GPU is there, but not its Vulkan driver; install that and the Vulkan loader, and in a \
                 container add `graphics` to NVIDIA_DRIVER_CAPABILITIES"
            .into(),
        false => "no Vulkan, Metal or DX12 adapter was found; on Linux, install the Vulkan loader and driver".into(),
    })
}

impl Gpu {
    /// Every adapter on this machine, best first.
    pub fn adapters() -> Vec<AdapterSummary> {
        adapters().iter().flatten().map(AdapterSummary::of).collect()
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
        let adapter = adapters.iter().find(|adapter| wanted(&AdapterSummary::of(adapter)));
        Self::on(adapter.ok_or_else(|| {
            let names: Vec<String> = adapters.iter().map(|adapter| format!("{:?}", adapter.get_info().name)).collect();
            match names.is_empty() {
                true => no_adapter(),
                false => Error::NoGpu(format!("none of the adapters was chosen; there are {}", names.join(", "))),
            }
        })?)
    }

    pub(super) fn on(adapter: &wgpu::Adapter) -> Result<Self> {
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("susan"),
            required_features: adapter.features() & wgpu::Features::SHADER_F64,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = block_on(adapter.request_device(&descriptor)).map_err(|error| {
            let name = adapter.get_info().name;
            Error::NoGpu(format!("{name} does not open ({error}); free its memory, or update its driver"))
        })?;
        Ok(Self::from_device(device, queue))
    }

    /// Shares a device that the caller owns. Its error handlers are left alone, and wgpu's default
    /// limits are enough. With [`wgpu::Features::SHADER_F64`] it also takes the pairs that need f64.
    pub fn from_device(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let shared =
            Shared { is_discrete: device.adapter_info().device_type == DeviceType::DiscreteGpu, ..Shared::default() };
        Self { limits: device.limits(), device, queue, shared: shared.into() }
    }

    /// The adapter, with the limits that this device was opened with.
    pub fn summary(&self) -> AdapterSummary {
        AdapterSummary::new(&self.device.adapter_info(), &self.limits, self.device.features())
    }

    pub(crate) fn is_discrete(&self) -> bool {
        self.shared.is_discrete
    }

    pub(crate) fn has_f64(&self) -> bool {
        self.device.features().contains(wgpu::Features::SHADER_F64)
    }

    /// Whether it was worth using when that was last measured.
    pub(crate) fn was_fast(&self) -> bool {
        self.shared.was_fast.load(Relaxed)
    }

    pub(crate) fn note_speed(&self, is_fast: bool) {
        self.shared.was_fast.store(is_fast, Relaxed);
    }

    pub(super) fn has_failed(&self) -> bool {
        self.shared.has_failed.load(Relaxed)
    }

    pub(crate) fn note_failure(&self) {
        self.shared.has_failed.store(true, Relaxed);
    }
}
