//! Compiles each variant of the shaders once for a device.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::errors::{GpuFault, guarded};

const RESIDENT: &str = concat!(include_str!("../../shaders/product.wgsl"), include_str!("../../shaders/resident.wgsl"));
const STORAGE: &str = concat!(include_str!("../../shaders/product.wgsl"), include_str!("../../shaders/storage.wgsl"));

/// `Params` in product.wgsl.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Params {
    pub first_task: u32,
    pub step: u32,
    pub bandwidth: u32,
    pub reach: u32,
    pub inverse_width: f32,
    pub dimensions: u32,
    pub three: u32,
    pub blocks_per_task: u32,
}

/// The override constants that the kernel decides, and how they are compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub feature_kernel: u32,
    pub shaped: bool,
    pub per_visit: bool,
    pub unequal_ends: bool,
    pub safeguards: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    Resident { cells: u32 },
    Start,
    LeftProduct,
    RightProduct,
}

type Compiled = Arc<OnceLock<Result<wgpu::ComputePipeline, GpuFault>>>;

#[derive(Debug, Default)]
pub(crate) struct Pipelines {
    layout: OnceLock<wgpu::BindGroupLayout>,
    compiled: Mutex<FxHashMap<(Variant, Stage, u32), Compiled>>,
}

/// The first of the two levels that sum over a workgroup of `lanes` takes this many values at a time.
fn fan(lanes: u32) -> u32 {
    if lanes <= 64 { 8 } else { 16 }
}

/// The workgroup memory, in cells, that those sums take.
pub(crate) fn cells_for_sums(lanes: u32) -> u32 {
    lanes + lanes / fan(lanes)
}

impl Pipelines {
    pub(crate) fn layout(&self, device: &wgpu::Device) -> &wgpu::BindGroupLayout {
        self.layout.get_or_init(|| {
            let entry = |binding| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer {
                    ty: match binding {
                        0 => wgpu::BufferBindingType::Uniform,
                        _ => wgpu::BufferBindingType::Storage { read_only: binding <= 4 },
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

    pub(crate) fn get(
        &self,
        device: &wgpu::Device,
        variant: Variant,
        stage: Stage,
        lanes: u32,
    ) -> Result<wgpu::ComputePipeline, GpuFault> {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = compiled.entry((variant, stage, lanes)).or_default().clone();
        drop(compiled);
        slot.get_or_init(|| guarded(device, || Ok(self.compile(device, variant, stage, lanes)))).clone()
    }

    fn compile(&self, device: &wgpu::Device, variant: Variant, stage: Stage, lanes: u32) -> wgpu::ComputePipeline {
        let mut constants = vec![
            ("LANES", f64::from(lanes)),
            ("FAN", f64::from(fan(lanes))),
            ("FEATURE_KERNEL", f64::from(variant.feature_kernel)),
            ("SHAPED", f64::from(variant.shaped)),
            ("PER_VISIT", f64::from(variant.per_visit)),
            ("UNEQUAL_ENDS", f64::from(variant.unequal_ends)),
        ];
        let (source, entry_point) = match stage {
            Stage::Resident { cells } => {
                constants.push(("CELLS", f64::from(cells)));
                (RESIDENT, "solve")
            }
            Stage::Start => (STORAGE, "start"),
            Stage::LeftProduct => (STORAGE, "left_product"),
            Stage::RightProduct => (STORAGE, "right_product"),
        };
        let safeguards = variant.safeguards;
        let checks =
            wgpu::ShaderRuntimeChecks { force_loop_bounding: safeguards, ..wgpu::ShaderRuntimeChecks::checked() };
        let descriptor =
            wgpu::ShaderModuleDescriptor { label: Some("susan"), source: wgpu::ShaderSource::Wgsl(source.into()) };
        // SAFETY: bounds checks stay on, and every loop in these shaders counts up to a fixed end far below 2³².
        let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
        let layout = wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(self.layout(device))],
            immediate_size: 0,
        };
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(entry_point),
            layout: Some(&device.create_pipeline_layout(&layout)),
            module: &module,
            entry_point: Some(entry_point),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &constants,
                zero_initialize_workgroup_memory: safeguards,
            },
            cache: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use naga::valid::{Capabilities, ValidationFlags, Validator};

    use super::*;

    #[test]
    fn shaders_are_valid_without_any_optional_capability() {
        for source in [RESIDENT, STORAGE] {
            let module =
                naga::front::wgsl::parse_str(source).unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
            Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).unwrap();
        }
    }

    #[test]
    fn params_have_the_shaders_layout() {
        let module = naga::front::wgsl::parse_str(RESIDENT).unwrap();
        let (_, params) = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some("Params")).unwrap();
        let naga::TypeInner::Struct { members, span } = &params.inner else { panic!("Params is a struct") };
        let in_shader: Vec<_> =
            members.iter().map(|member| (member.name.as_deref().unwrap(), member.offset as usize)).collect();
        macro_rules! offsets {
            ($($field:ident),+) => { [$((stringify!($field), offset_of!(Params, $field))),+] };
        }
        assert_eq!(
            in_shader,
            offsets!(first_task, step, bandwidth, reach, inverse_width, dimensions, three, blocks_per_task)
        );
        assert_eq!(*span as usize, size_of::<Params>());
    }
}
