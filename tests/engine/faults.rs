//! A GPU that fails costs time, never a value.

use std::time::Duration;

use approx::assert_relative_eq;
use susan_kernel::{
    Attribute, Caution, Device, EdgeKernel, Error, Fault, Gpu, Graph, Kernel, KernelBuilder, Monitor, Report, Route,
    Verify, wgpu,
};

use crate::devices::{assert_unrepaired, gpu, routes, say_skipped, tuned};
use crate::random::molecules;

/// Runs on the GPU, and holds the values to the CPU's whatever happened.
fn survives(builder: KernelBuilder, graphs: &[Graph]) -> Report {
    let expected = builder
        .clone()
        .device(Device::Cpu)
        .monitor(Monitor::new())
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
    let tuning = tuned(|tuning| {
        (tuning.fault, tuning.batch_pairs, tuning.strip_vertices) = (Some(fault), batch_pairs, 64);
        tuning.patience = if fault == Fault::Hang { Duration::from_secs(2) } else { tuning.patience };
    });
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
    open_on(&adapters()[0], limits)
}

/// Hardware first.
fn adapters() -> Vec<wgpu::Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty();
    let mut all =
        pollster::block_on(wgpu::Instance::new(descriptor.with_env()).enumerate_adapters(wgpu::Backends::all()));
    all.sort_by_key(|adapter| adapter.get_info().device_type == wgpu::DeviceType::Cpu);
    all
}

fn open_on(adapter: &wgpu::Adapter, limits: wgpu::Limits) -> (wgpu::Device, wgpu::Queue) {
    pollster::block_on(
        adapter.request_device(&wgpu::DeviceDescriptor { required_limits: limits, ..Default::default() }),
    )
    .unwrap()
}

fn failures(report: &Report) -> usize {
    report.cautions.iter().filter(|caution| matches!(caution, Caution::GpuFailed { .. })).count()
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
fn an_exhausted_idle_panicking_or_hung_device_leaves_the_run_to_the_cpu() {
    if gpu().is_none() {
        return;
    }
    for fault in [Fault::Unfinished, Fault::OutOfMemory, Fault::Panic, Fault::Hang] {
        let report = with_fault(open(wgpu::Limits::default()), fault, Verify::Off, 100);
        assert_eq!(failures(&report), 1, "{fault:?}: {report:?}");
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
    assert_eq!(failures(&found.report), 1, "{:?}", found.report);
    assert_eq!(routes(&found.report), [Route::Packed, Route::GpuResident]);
}

/// With two drivers in `VK_DRIVER_FILES` these are two adapters, and otherwise two devices on one.
#[test]
fn two_gpus_share_a_run_and_one_finishes_it_when_the_other_is_lost() {
    if gpu().is_none() {
        return;
    }
    let (adapters, graphs) = (adapters(), molecules(16, (0..200).map(|index| 8 + index % 12), 3));
    let names = [0, adapters.len() - 1].map(|at| adapters[at].get_info().name);
    let devices = [0, adapters.len() - 1].map(|at| open_on(&adapters[at], wgpu::Limits::default()));
    let builder = Kernel::builder().gpus(devices.clone().map(|(device, queue)| Gpu::from_device(device, queue)));
    let builder = builder.tuning(tuned(|tuning| (tuning.batch_pairs, tuning.strip_vertices) = (50, 64)));
    let shared = survives(builder.clone(), &graphs);
    assert_unrepaired(&shared);
    assert_eq!(shared.device, format!("gpu ({})", names.join(", ")));

    let monitor = Monitor::new().on_progress(move |at| {
        if at.done > at.total / 8 {
            devices[0].0.destroy();
        }
    });
    let report = survives(builder.monitor(monitor), &graphs);
    let on_cpu: u64 = report.routes.iter().filter(|used| used.route == Route::Packed).map(|used| used.pairs).sum();
    assert_eq!((failures(&report), report.redone_on_cpu), (1, on_cpu), "{report:?}");
    assert!(0 < on_cpu && on_cpu < report.pairs / 4, "{report:?}");
}

#[test]
fn a_hung_device_obeys_cancellation() {
    let Some(gpu) = gpu() else { return };
    // The other batches come back, and cancel the run while it waits for the first.
    let (monitor, tuning) = (
        Monitor::new(),
        tuned(|tuning| (tuning.fault, tuning.batch_pairs, tuning.patience) = (Some(Fault::Hang), 1, Duration::MAX)),
    );
    let monitor = monitor.clone().on_progress(move |at| {
        if at.done > at.total / 2 {
            monitor.cancel();
        }
    });
    let kernel = Kernel::builder().gpu(gpu).device(Device::Gpu).tuning(tuning).monitor(monitor).build().unwrap();
    assert_eq!(kernel.fit(&molecules(3, [20; 90], 3)).unwrap().gram().unwrap_err(), Error::Cancelled);
}

#[test]
fn auto_takes_its_work_back_from_a_gpu_that_does_not_answer() {
    if gpu().is_none() {
        return;
    }
    let tuning = tuned(|tuning| {
        (tuning.fault, tuning.tries_any_gpu, tuning.patience) = (Some(Fault::Hang), true, Duration::from_secs(2))
    });
    let builder = Kernel::builder().gpu(open(wgpu::Limits::default())).tuning(tuning).verify(Verify::All);
    let report = crate::examples::report_of(builder, &molecules(3, [20; 30], 3));
    assert_eq!((routes(&report), report.pairs), (vec![Route::Packed], 30 * 31 / 2));
}

#[test]
fn a_wrong_batch_of_derivatives_is_caught_and_redone() {
    let Some(gpu) = gpu() else { return };
    let (graphs, ones) = (molecules(3, [12; 9], 3), ndarray::Array2::ones((9, 9)));
    let on =
        |builder: KernelBuilder| builder.build().unwrap().fit(&graphs).unwrap().weighted_gradient(ones.view()).unwrap();
    let tuning = tuned(|tuning| tuning.fault = Some(Fault::WrongBatch));
    let found = on(Kernel::builder().device(Device::Gpu).gpu(gpu).tuning(tuning));
    assert!(found.report.cautions.contains(&Caution::Mismatch { entries: 1 }), "{:?}", found.report);
    assert_relative_eq!(found.values[0], on(Kernel::builder().device(Device::Cpu)).values[0], max_relative = 1e-4);
}

#[test]
fn without_f64_the_cpu_takes_the_pairs_that_need_it() {
    if gpu().is_none() {
        return;
    }
    let builder = Kernel::builder().gpu(open(wgpu::Limits::default())).tolerance(1e-9);
    let report = survives(builder, &molecules(17, [10, 30], 3));
    assert_unrepaired(&report);
    assert_eq!((routes(&report), report.f64_pairs), (vec![Route::Packed], 3));
}

#[test]
fn the_budget_covers_the_batches() {
    let Some(gpu) = gpu() else { return };
    let graphs = molecules(18, (0..20).map(|index| 100 + index), 3);
    let report = survives(Kernel::builder().gpu(gpu).memory(4 << 20), &graphs);
    assert_unrepaired(&report);
    assert!(routes(&report).iter().all(|route| route.is_on_gpu()), "{report:?}");
}

#[test]
fn pairs_that_come_back_as_nan_are_redone_and_the_report_says_so() {
    if gpu().is_none() {
        return;
    }
    // A device with f64 would try them again itself.
    let report = with_fault(open(wgpu::Limits::default()), Fault::NotANumber, Verify::Off, 100);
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
    let report = survives(builder, &molecules(17, [10, 30, 42, 44, 48, 150], 1));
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

/// Mesa 22's lavapipe ends an invocation's loops after 65,535 turns, and so long a series takes more.
/// `SUSAN_OLD_LAVAPIPE` says that the adapter is that one.
#[test]
fn a_driver_that_cuts_loops_short_gives_no_wrong_value() {
    let Some(gpu) = gpu() else { return };
    let dense = |n: usize| {
        let edges: Vec<_> = (0..n).flat_map(|u| (0..u).map(move |v| (u, v))).collect();
        let weights = edges.iter().map(|(u, v)| 1.0 + ((7 * u + v) % 13) as f64 / 64.0);
        Graph::builder(n, edges.clone()).weights(weights).edge_labels(vec![0; edges.len()]).build().unwrap()
    };
    let builder = Kernel::builder().attribute(Attribute::Degree).edge_kernel(EdgeKernel::Delta).gpu(gpu);
    let report = survives(
        builder.max_length(2000).min_length(1990).normalize(true).lambda(0.01).verify(Verify::Off),
        &[dense(12)],
    );
    match std::env::var_os("SUSAN_OLD_LAVAPIPE") {
        Some(_) => assert_eq!(failures(&report), 1, "{report:?}"),
        None if failures(&report) == 0 => {
            say_skipped("only the values were checked; this driver runs loops to the end")
        }
        None => {}
    }
}
