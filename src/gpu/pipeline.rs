//! Compiles each shader once for a device.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pollster::block_on;
use rustc_hash::FxHashMap;

use super::errors::{GpuFault, guarded};

/// An entry point of some WGSL with the bindings of bindings.wgsl.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stage {
    pub source: Arc<str>,
    pub entry: &'static str,
    /// Whether indices are checked, loops are bounded and workgroup memory is zeroed.
    pub safeguards: bool,
}

type Compiled = Arc<OnceLock<Result<wgpu::ComputePipeline, GpuFault>>>;

#[derive(Debug, Default)]
pub(super) struct Pipelines {
    layout: OnceLock<wgpu::BindGroupLayout>,
    compiled: Mutex<FxHashMap<Stage, Compiled>>,
}

impl Pipelines {
    pub fn layout(&self, device: &wgpu::Device) -> &wgpu::BindGroupLayout {
        self.layout.get_or_init(|| {
            let entry = |binding| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer {
                    ty: match binding {
                        0 => wgpu::BufferBindingType::Uniform,
                        _ => wgpu::BufferBindingType::Storage { read_only: binding <= 3 },
                    },
                    has_dynamic_offset: binding == 0,
                    min_binding_size: None,
                },
                count: None,
            };
            let entries: Vec<_> = (0..7).map(entry).collect();
            device
                .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: Some("susan"), entries: &entries })
        })
    }

    pub fn get(&self, device: &wgpu::Device, stage: &Stage) -> Result<wgpu::ComputePipeline, GpuFault> {
        let slot =
            self.compiled.lock().unwrap_or_else(PoisonError::into_inner).entry(stage.clone()).or_default().clone();
        slot.get_or_init(|| guarded(device, || self.compile(device, stage))).clone()
    }

    fn compile(&self, device: &wgpu::Device, stage: &Stage) -> Result<wgpu::ComputePipeline, GpuFault> {
        let checks = match stage.safeguards {
            true => wgpu::ShaderRuntimeChecks::checked(),
            false => wgpu::ShaderRuntimeChecks::unchecked(),
        };
        let source = wgpu::ShaderSource::Wgsl((*stage.source).into());
        // SAFETY: every loop in these shaders counts up to a fixed end far below 2³², and no divisor is 0. Every index
        // comes from the host's own tables, never from a computed real or a user's number, and the tests run with
        // the checks too. Those would be a third of the instructions in the loops over links.
        let module = unsafe {
            device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label: Some("susan"), source }, checks)
        };
        let messages = block_on(module.get_compilation_info()).messages;
        if let Some(error) = messages.into_iter().find(|it| it.message_type == wgpu::CompilationMessageType::Error) {
            return Err(error.message);
        }
        let layout = wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(self.layout(device))],
            immediate_size: 0,
        };
        Ok(device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(stage.entry),
            layout: Some(&device.create_pipeline_layout(&layout)),
            module: &module,
            entry_point: Some(stage.entry),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: stage.safeguards,
            },
            cache: None,
        }))
    }
}
