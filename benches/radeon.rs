//! Registers, spills and occupancy of the shaders as AMD's compiler sees them. It needs Mesa's RADV, and no GPU.
//!
//!     SUSAN_SHADERS=FOLDER cargo test --lib every_shader
//!     VK_DRIVER_FILES=RADEON_ICD.json RADV_FORCE_FAMILY=navi21 cargo bench --bench radeon -- FOLDER/*.wgsl
//!
//! `RADV_DEBUG=shaders,nocache` also prints the instructions. wgpu cannot open that stand-in device, so this speaks Vulkan.

use std::ffi::CString;

use ash::vk;
use naga::back::spv;

type Failure = Box<dyn std::error::Error>;

const SHOWN: [&str; 5] = ["VGPRs", "Spilled VGPRs", "Scratch size", "Subgroups per SIMD", "Instructions"];

/// Each entry point with its SPIR-V, as wgpu would write it for this driver.
fn translate(source: &str) -> Result<Vec<(String, Vec<u32>)>, Failure> {
    let module = naga::front::wgsl::parse_str(source)?;
    let info = naga::valid::Validator::new(Default::default(), naga::valid::Capabilities::all()).validate(&module)?;
    let options = spv::Options {
        lang_version: (1, 3),
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        ..Default::default()
    };
    let of_entry = |entry: &naga::EntryPoint| {
        let stage = spv::PipelineOptions { shader_stage: entry.stage, entry_point: entry.name.clone() };
        Ok((entry.name.clone(), spv::write_vec(&module, &info, &options, Some(&stage))?))
    };
    module.entry_points.iter().map(of_entry).collect()
}

fn main() -> Result<(), Failure> {
    let files: Vec<String> = std::env::args().filter(|argument| argument.ends_with(".wgsl")).collect();
    if files.is_empty() {
        println!("SKIPPED: no shaders were named");
        return Ok(());
    }
    // SAFETY: each call gets structures that outlive it and handles that earlier calls returned. Nothing is dispatched,
    // and the handles last until the process ends.
    unsafe {
        let (vulkan, application) =
            (ash::Entry::load()?, vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2));
        let instance =
            vulkan.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
        let adapter = *instance.enumerate_physical_devices()?.first().ok_or("there is no adapter")?;
        let features = vk::PhysicalDeviceFeatures::default().shader_float64(true).robust_buffer_access(true);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let extensions = [ash::khr::pipeline_executable_properties::NAME.as_ptr()];
        let wanted = vk::DeviceCreateInfo::default().enabled_features(&features).enabled_extension_names(&extensions);
        let device = instance.create_device(adapter, &wanted.queue_create_infos(&queues), None)?;
        let properties = ash::khr::pipeline_executable_properties::Device::new(&instance, &device);
        let binding = |at: u32| {
            let kind =
                if at == 0 { vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC } else { vk::DescriptorType::STORAGE_BUFFER };
            let binding =
                vk::DescriptorSetLayoutBinding::default().binding(at).descriptor_type(kind).descriptor_count(1);
            binding.stage_flags(vk::ShaderStageFlags::COMPUTE)
        };
        let bindings = Vec::from_iter((0..7).map(binding));
        let sets = [device
            .create_descriptor_set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings), None)?];
        let layout =
            device.create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().set_layouts(&sets), None)?;

        println!("shader\tentry\t{}", SHOWN.join("\t"));
        for file in files {
            for (entry, code) in translate(&std::fs::read_to_string(&file)?)? {
                let (module, name) = (
                    device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?,
                    CString::new(&*entry)?,
                );
                let stage = vk::PipelineShaderStageCreateInfo::default()
                    .stage(vk::ShaderStageFlags::COMPUTE)
                    .module(module)
                    .name(&name);
                let wanted =
                    vk::ComputePipelineCreateInfo::default().flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR);
                let pipelines = device.create_compute_pipelines(
                    vk::PipelineCache::null(),
                    &[wanted.stage(stage).layout(layout)],
                    None,
                );
                let executable =
                    vk::PipelineExecutableInfoKHR::default().pipeline(pipelines.map_err(|(_, error)| error)?[0]);
                let all = properties.get_pipeline_executable_statistics(&executable)?;
                let value = |name: &str| {
                    let found =
                        all.iter().find(|one| one.name_as_c_str().is_ok_and(|own| own.to_bytes() == name.as_bytes()));
                    found.map_or("?".into(), |one| one.value.u64.to_string())
                };
                println!("{}\t{entry}\t{}", file.rsplit('/').next().unwrap_or(&file), SHOWN.map(value).join("\t"));
            }
        }
    }
    Ok(())
}
