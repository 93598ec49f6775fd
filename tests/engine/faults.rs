//! A GPU that fails costs time, never a value.

use approx::assert_relative_eq;
use susan_kernel::{Caution, Device, Fault, Gpu, Graph, Kernel, KernelBuilder, Monitor, Report, Route, Verify, wgpu};

use crate::devices::{assert_unrepaired, gpu, routes, say_skipped, tuned};
use crate::random::molecules;

/// Runs on the GPU, and holds the values to the CPU's whatever happened.
fn survives(builder: KernelBuilder, graphs: &[Graph]) -> Report {
    let expected = builder
        .clone()
        .device(Device::Cpu)
        .verify(Verify::Off)
        .tolerance(1e-10)
        .build()
        .unwrap()
        .fit(graphs)
        .unwrap()
        .gram()
        .unwrap();
    let found = builder.device(Device::Gpu).build().unwrap().fit(graphs).unwrap().gram().unwrap();
    for (found, expected) in found.values.iter().zip(&expected.values) {
        assert_relative_eq!(found, expected, max_relative = 1e-6);
    }
    found.report
}

fn with_fault(gpu: Gpu, fault: Fault, verify: Verify, batch_pairs: usize) -> Report {
    let tuning =
        tuned(|tuning| (tuning.fault, tuning.batch_pairs, tuning.strip_vertices) = (Some(fault), batch_pairs, 64));
    survives(
        Kernel::builder().gpu(gpu).verify(verify).tuning(tuning).threads(1),
        &molecules(16, (0..60).map(|index| 8 + index % 12), 3),
    )
}

/// A device of its own, with these limits and a handler that would make any stray error a panic.
fn open(limits: wgpu::Limits) -> Gpu {
    let (device, queue) = open_device(limits);
    Gpu::from_device(device, queue)
}

fn open_device(limits: wgpu::Limits) -> (wgpu::Device, wgpu::Queue) {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    pollster::block_on(
        adapter.request_device(&wgpu::DeviceDescriptor { required_limits: limits, ..Default::default() }),
    )
    .unwrap()
}

#[test]
fn verification_catches_and_repairs_one_corrupted_result() {
    let Some(gpu) = gpu() else { return };
    let report = with_fault(gpu, Fault::WrongResult, Verify::All, 100);
    assert!(report.cautions.contains(&Caution::Mismatch { entries: 1 }), "{report:?}");
    assert_eq!((report.redone_on_cpu, report.f64_pairs), (report.pairs, report.pairs));
}

#[test]
fn the_default_sample_catches_a_wrong_batch() {
    let Some(gpu) = gpu() else { return };
    let report = with_fault(gpu, Fault::WrongBatch, Verify::Sample, usize::MAX);
    assert!(report.cautions.iter().any(|caution| matches!(caution, Caution::Mismatch { .. })), "{report:?}");
}

#[test]
fn an_exhausted_or_idle_device_leaves_the_run_to_the_cpu() {
    if gpu().is_none() {
        return;
    }
    for fault in [Fault::Unfinished, Fault::OutOfMemory] {
        let report = with_fault(open(wgpu::Limits::default()), fault, Verify::Off, 100);
        assert!(
            report.cautions.iter().any(|caution| matches!(caution, Caution::GpuFailed { .. })),
            "{fault:?}: {report:?}"
        );
        assert!(report.redone_on_cpu > 0 && report.pairs == 60 * 61 / 2, "{fault:?}: {report:?}");
    }
}

#[test]
fn a_device_that_is_lost_midway_leaves_the_rest_to_the_cpu() {
    if gpu().is_none() {
        return;
    }
    let (device, queue) = open_device(wgpu::Limits::default());
    let builder = Kernel::builder().gpu(Gpu::from_device(device.clone(), queue)).threads(1);
    let builder = builder.tuning(tuned(|tuning| (tuning.batch_pairs, tuning.strip_vertices) = (50, 64)));
    let graphs = molecules(16, (0..200).map(|index| 8 + index % 12), 3);
    let expected = builder.clone().device(Device::Cpu).build().unwrap().fit(&graphs).unwrap().gram().unwrap();
    let monitor = Monitor::new().on_progress(move |_| device.destroy());
    let found = builder.device(Device::Gpu).monitor(monitor).build().unwrap().fit(&graphs).unwrap().gram().unwrap();
    assert!((found.values / expected.values).iter().all(|ratio| (ratio - 1.0).abs() < 2e-6));
    assert!(
        found.report.cautions.iter().any(|caution| matches!(caution, Caution::GpuFailed { .. })),
        "{:?}",
        found.report
    );
    assert_eq!(routes(&found.report), [Route::Packed, Route::GpuResident]);
}

#[test]
fn pairs_that_come_back_as_nan_are_redone_and_the_report_says_so() {
    let Some(gpu) = gpu() else { return };
    let report = with_fault(gpu, Fault::NotANumber, Verify::Off, 100);
    assert!(report.redone_on_cpu > 0, "{report:?}");
    assert!(report.cautions.contains(&Caution::RedoneOnCpu { pairs: report.redone_on_cpu }), "{report:?}");
}

#[test]
fn a_program_chooses_its_adapter() {
    let Some(gpu) = gpu() else { return };
    let name = gpu.summary().name;
    assert_eq!(Gpu::open_where(|adapter| adapter.name == name).unwrap().summary().name, name);
    assert!(Gpu::open_where(|_| false).unwrap_err().to_string().contains(&name));
}

#[test]
fn a_callers_device_with_the_default_limits_is_enough() {
    if gpu().is_none() {
        return;
    }
    let builder = Kernel::builder()
        .gpu(open(wgpu::Limits::default()))
        .verify(Verify::All)
        .tuning(tuned(|tuning| tuning.strip_vertices = 1));
    let report = survives(builder, &molecules(17, [10, 30, 42, 44, 48, 150], 3));
    assert_unrepaired(&report);
    assert_eq!(routes(&report), [Route::GpuResident, Route::GpuStorage]);
}

#[test]
fn a_pair_that_fits_no_binding_goes_to_the_cpu_and_the_report_says_so() {
    if gpu().is_none() {
        return;
    }
    let small = open(wgpu::Limits { max_storage_buffer_binding_size: 1 << 19, ..wgpu::Limits::default() });
    let report = survives(Kernel::builder().gpu(small), &molecules(18, [20, 400], 3));
    assert!(report.cautions.contains(&Caution::TooLargeForGpu { pairs: 1 }), "{report:?}");
}

/// Mesa 22's lavapipe ends an invocation's loops after 65,535 turns. With one workgroup of 32 and 64 blocks
/// each, these dense graphs need more. `SUSAN_OLD_LAVAPIPE` says that the adapter is that one.
#[test]
fn a_driver_that_cuts_loops_short_gives_no_wrong_value() {
    let Some(gpu) = gpu() else { return };
    let dense = |n: usize| {
        Graph::from_edges(
            n,
            (0..n).flat_map(|u| (0..u).map(move |v| (u, v))).filter(|(u, v)| (u * u + 3 * v * u + v) % 17 != 0),
        )
        .unwrap()
    };
    let labelled = |n: usize| dense(n).with_labels((0..n as i64).map(|v| v % 5)).unwrap();
    let tuning = tuned(|tuning| (tuning.workgroup_size, tuning.blocks_per_invocation) = (Some(32), 64));
    let builder = Kernel::builder()
        .gpu(gpu)
        .attribute(susan_kernel::Attribute::Label)
        .bandwidth(5)
        .verify(Verify::Off)
        .tuning(tuning);
    let distinct = |graph: Graph| {
        let weights = graph.edges().map(|(u, v, _)| 1.0 + ((7 * u + v) % 13) as f64 / 64.0).collect::<Vec<_>>();
        let rebuilt = Graph::builder(graph.vertex_count(), graph.edges().map(|(u, v, _)| (u, v)))
            .weights(weights)
            .build()
            .unwrap();
        rebuilt.with_label_columns(graph.labels().unwrap().to_owned()).unwrap()
    };
    let report = survives(builder.lambda(1e-6), &[distinct(labelled(300)), distinct(labelled(310))]);
    let noticed = report.cautions.iter().any(|caution| matches!(caution, Caution::GpuFailed { .. }));
    match std::env::var_os("SUSAN_OLD_LAVAPIPE") {
        Some(_) => assert!(noticed, "{report:?}"),
        None if !noticed => say_skipped("only the values were checked; this driver runs loops to the end"),
        None => {}
    }
}
