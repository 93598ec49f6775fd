//! The devices that tests run on.

use std::io::Write;

use susan_kernel::{Device, KernelBuilder, Report, Route, Tuning, Verify};

/// Goes past the harness's capture, so that a skipped test never looks like one that passed.
#[cfg_attr(not(any(feature = "gpu", feature = "formats")), allow(dead_code))]
pub fn say_skipped(why: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("SKIPPED {test}: {why}\n").as_bytes()).unwrap();
}

/// One GPU for all tests, so that each shader is compiled once. `SUSAN_REQUIRE_GPU` makes its absence a failure.
#[cfg(feature = "gpu")]
pub fn gpu() -> Option<susan_kernel::Gpu> {
    static GPU: std::sync::OnceLock<Option<susan_kernel::Gpu>> = std::sync::OnceLock::new();
    let gpu = GPU.get_or_init(|| susan_kernel::Gpu::open().ok()).clone();
    if gpu.is_none() {
        assert!(std::env::var_os("SUSAN_REQUIRE_GPU").is_none(), "SUSAN_REQUIRE_GPU is set, and there is no adapter");
        thread_local!(static SAID: () = say_skipped("its GPU part, for lack of an adapter"));
        SAID.with(|()| ());
    }
    gpu
}

pub fn gpu_has_f64() -> bool {
    #[cfg(feature = "gpu")]
    return gpu().is_some_and(|gpu| gpu.summary().f64);
    #[cfg(not(feature = "gpu"))]
    false
}

/// The builder on the shared GPU, if there is one.
pub fn on_gpu(_builder: &KernelBuilder) -> Option<KernelBuilder> {
    #[cfg(feature = "gpu")]
    return gpu().map(|gpu| _builder.clone().device(Device::Gpu).gpu(gpu).verify(Verify::All));
    #[cfg(not(feature = "gpu"))]
    None
}

/// The builder on a random GPU route, for one random case in four: nearly each compiles a shader of its own, which takes
/// a software adapter a second. `SUSAN_ALL_SHADERS` takes every case.
pub fn on_gpu_at_times(rng: &mut fastrand::Rng, builder: &KernelBuilder) -> Option<(KernelBuilder, Route)> {
    let (is_due, route) = (
        rng.u8(0..4) == 0,
        [Route::GpuResident, Route::GpuResident, Route::GpuStorage, Route::GpuBand][rng.usize(0..4)],
    );
    let tuning = tuned(|tuning| (tuning.route, tuning.shader_safeguards) = (Some(route), rng.bool()));
    let builder = on_gpu(builder).filter(|_| is_due || std::env::var_os("SUSAN_ALL_SHADERS").is_some())?;
    Some((builder.tuning(tuning), route))
}

pub fn on_cpu(builder: &KernelBuilder) -> KernelBuilder {
    builder.clone().device(Device::Cpu).verify(Verify::All)
}

/// The builder on every backend, each verifying every entry.
pub fn on_every_device(builder: &KernelBuilder) -> Vec<KernelBuilder> {
    [on_cpu(builder), builder.clone().device(Device::Reference)].into_iter().chain(on_gpu(builder)).collect()
}

pub fn tuned(change: impl FnOnce(&mut Tuning)) -> Tuning {
    let mut tuning = Tuning::default();
    change(&mut tuning);
    tuning
}

pub fn routes(report: &Report) -> Vec<Route> {
    let mut routes: Vec<Route> = report.routes.iter().map(|used| used.route).collect();
    routes.dedup();
    routes
}

/// A run that verification or the CPU had to repair gives right values, and is a failure all the same.
#[track_caller]
pub fn assert_unrepaired(report: &Report) {
    use susan_kernel::Caution::{GpuFailed, Mismatch};
    assert!(
        !report.cautions.iter().any(|caution| matches!(caution, Mismatch { .. } | GpuFailed { .. })),
        "{report:#?}"
    );
    assert_eq!(report.redone_on_cpu, 0, "{report:#?}");
    assert!(report.error_bound <= report.settings.tolerance * (1.0 + 1e-9), "{report:#?}");
}
