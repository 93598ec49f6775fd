//! susan as one stage of a pipeline that owns the GPU and the threads: rings and trees are told apart by
//! their nearest class mean in the kernel's feature space.

use std::sync::Arc;

use susan_kernel::ndarray::{Axis, s};
use susan_kernel::{Attribute, Device, Gpu, Graph, Kernel, Monitor, wgpu};

fn ring_with_a_chord(n: usize) -> susan_kernel::Result<Graph> {
    Graph::from_edges(n, (0..n).map(|v| (v, (v + 1) % n)).chain([(0, n / 2)]))
}

fn binary_tree(n: usize) -> susan_kernel::Result<Graph> {
    Graph::from_edges(n, (1..n).map(|v| (v, (v - 1) / 2)))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The application's own device, with wgpu's default limits, and its own pool.
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(2).build()?);

    let kernel = Kernel::builder()
        .attribute(Attribute::Degree)
        .min_length(1)
        .lambda(0.05)
        .normalize(true)
        .device(Device::Gpu)
        .gpu(Gpu::from_device(device.clone(), queue.clone()))
        .thread_pool(pool)
        .monitor(Monitor::new().on_progress(|at| eprintln!("{} of {} pairs", at.done, at.total)))
        .build()?;
    let training: Vec<Graph> =
        (6..26).map(ring_with_a_chord).chain((6..26).map(binary_tree)).collect::<Result<_, _>>()?;
    let fitted = kernel.fit(&training)?;

    let gram = fitted.gram()?;
    let cross = fitted.cross(&[ring_with_a_chord(40)?, binary_tree(40)?])?.values;
    // ‖x − mean‖² without the constant ‖x‖².
    let distances = [0..20, 20..40].map(|class| {
        let spread = gram.values.slice(s![class.clone(), class.clone()]).sum() / 400.0;
        spread - cross.slice(s![.., class]).sum_axis(Axis(1)) / 10.0
    });
    for (index, name) in ["a ring of 40", "a tree of 40"].into_iter().enumerate() {
        let class = if distances[0][index] < distances[1][index] { "rings" } else { "trees" };
        println!("{name} is nearest the {class}, by {}", gram.report.device);
    }

    // The device is still the application's, for whatever comes next.
    queue.submit([device.create_command_encoder(&Default::default()).finish()]);
    Ok(())
}
