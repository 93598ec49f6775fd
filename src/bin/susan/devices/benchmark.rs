//! `susan devices --benchmark`: checks and times each adapter beside the CPU, on built-in graphs.

use std::time::Instant;

use fastrand::Rng;
use ndarray::{Array1, Array2};
use serde::Serialize;
use susan_kernel::{Attribute, Caution, Device, Expression, Graph, Kernel, KernelBuilder, Report};

use crate::{Failure, terminal};

/// A set is doubled until a run takes this long, shared among the devices. The last run takes up to four times that.
const SECONDS: f64 = 0.8;
/// The most graphs. Their matrix takes 130 MB.
const MOST_GRAPHS: usize = 4096;

struct Workload {
    name: &'static str,
    kernel: KernelBuilder,
    /// The least vertices of a graph. The largest have twice as many.
    vertices: usize,
    /// The graphs that the values are checked on, and that the timing starts with.
    first: usize,
    has_derivatives: bool,
}

#[derive(Serialize)]
struct Timing {
    workload: &'static str,
    device: String,
    /// Whether the CPU emulates it, so that its time says nothing of a GPU's.
    software: bool,
    graphs: usize,
    pairs_a_second: f64,
    times_cpu: f64,
    share_on_gpu: f64,
    /// Against the CPU at a far tighter tolerance, as a share of what the promise allows.
    error: f64,
    problems: Vec<String>,
}

fn workloads() -> [Workload; 4] {
    let workload = |name, kernel, vertices, first| Workload { name, kernel, vertices, first, has_derivatives: false };
    let labels = Kernel::builder().attribute(Attribute::Label);
    let atoms = Expression::soft_delta("label", 0.3) * Expression::soft_delta("degree", 0.7);
    let soft = Kernel::builder().attribute(Attribute::None).vertex_expression(atoms);
    let soft = soft.edge_expression(Expression::soft_delta("label", 0.5));
    [
        workload("molecules by label", labels.clone(), 20, 16),
        workload("molecules, marginalized", labels.marginalized(0.05), 20, 16),
        Workload { has_derivatives: true, ..workload("molecules, soft, derivatives", soft, 20, 16) },
        workload("proteins by degree", Kernel::builder().attribute(Attribute::Degree).bandwidth(1), 200, 4),
    ]
}

/// A branched chain with a few rings, in which most vertices have one label, as most atoms are carbon.
fn graph(seed: usize, least: usize) -> Result<Graph, Failure> {
    let mut rng = Rng::with_seed(seed as u64);
    let n = least + rng.usize(..least);
    let mut edges: Vec<_> = (1..n).map(|v| (v - 1 - rng.usize(..v.min(2)), v)).collect();
    edges.extend((5..n).step_by(8).map(|v| (v - 5, v)));
    let graph = Graph::builder(n, edges.clone()).edge_labels(edges.iter().map(|_| rng.i64(0..2))).build()?;
    Ok(graph.with_labels((0..n).map(|_| rng.i64(-8..4).max(0)))?)
}

impl Workload {
    /// The entries of the matrix, or else the sums of its derivatives. Also returns the seconds that they took.
    fn run(&self, kernel: &KernelBuilder, count: usize) -> Result<(Array1<f64>, Report, f64), Failure> {
        let graphs = (0..count).map(|seed| graph(seed, self.vertices)).collect::<Result<Vec<_>, _>>()?;
        let (kernel, ones, began) = (kernel.clone().build()?, Array2::ones([count; 2]), Instant::now());
        let fitted = kernel.fit(&graphs)?;
        let (values, report) = match self.has_derivatives {
            true => fitted.weighted_gradient(ones.view()).map(|found| (found.values, found.report))?,
            false => fitted.gram().map(|found| (found.values.into_flat(), found.report))?,
        };
        Ok((values, report, began.elapsed().as_secs_f64()))
    }

    fn time(&self, (device, software): (&str, bool), kernel: &KernelBuilder, seconds: f64) -> Result<Timing, Failure> {
        let (expected, ..) = self.run(&self.kernel.clone().device(Device::Cpu).tolerance(1e-10), self.first)?;
        // This also compiles the shaders.
        let (found, checked, _) = self.run(kernel, self.first)?;
        let allowed = checked.settings.tolerance * if self.has_derivatives { 100.0 } else { 1.0 };
        let error = ((found / expected - 1.0).abs() / allowed)
            .fold(0.0, |most, &error| if error <= most { most } else { error });
        let mut graphs = self.first;
        let (report, taken) = loop {
            let (_, report, taken) = self.run(kernel, graphs)?;
            if taken > seconds || graphs >= MOST_GRAPHS {
                break (report, taken);
            }
            graphs *= 2;
        };
        let on_gpu = report.routes.iter().filter(|used| used.route.is_on_gpu());
        let is_problem = |caution: &&Caution| matches!(caution, Caution::GpuFailed { .. } | Caution::Mismatch { .. });
        let problems = checked.cautions.iter().chain(&report.cautions).filter(is_problem).map(Caution::to_string);
        let pairs_a_second = report.pairs as f64 / taken;
        Ok(Timing {
            workload: self.name,
            device: device.into(),
            software,
            graphs,
            pairs_a_second,
            times_cpu: 1.0,
            share_on_gpu: on_gpu.map(|used| used.pairs).sum::<u64>() as f64 / report.pairs as f64,
            problems: problems.chain((error > 1.0 || error.is_nan()).then(|| "its values are wrong".into())).collect(),
            error,
        })
    }
}

/// Each device's name, whether it is software, and how a kernel is put on it.
type Devices = Vec<(String, bool, Box<dyn Fn(KernelBuilder) -> KernelBuilder>)>;

fn devices() -> Devices {
    let cpu = format!("CPU, {} threads", rayon::current_num_threads());
    #[cfg_attr(not(feature = "gpu"), allow(unused_mut))]
    let mut devices: Devices = vec![(cpu, false, Box::new(|kernel| kernel.device(Device::Cpu)))];
    #[cfg(feature = "gpu")]
    for (place, adapter) in susan_kernel::Gpu::adapters().into_iter().enumerate() {
        let mut places = 0..;
        match susan_kernel::Gpu::open_where(|_| places.next() == Some(place)) {
            Ok(gpu) => devices.push((
                adapter.name,
                adapter.software,
                Box::new(move |kernel| kernel.device(Device::Gpu).gpu(gpu.clone())),
            )),
            Err(error) => terminal::note(&error.message()),
        }
    }
    devices
}

pub fn run(as_json: bool) -> Result<(), Failure> {
    let (devices, mut timings) = (devices(), Vec::<Timing>::new());
    let print = |line: String| if as_json { Ok(()) } else { terminal::print(line) };
    for workload in workloads() {
        print(format!(
            "{:<30}{:>10}{:>9}{:>8}{:>7}{:>8}",
            workload.name, "pairs/s", "× CPU", "on GPU", "error", "graphs"
        ))?;
        let cpu = timings.len();
        for (name, software, on_device) in &devices {
            let kernel = on_device(workload.kernel.clone());
            let mut timing = workload.time((name, *software), &kernel, SECONDS / devices.len().max(2) as f64)?;
            timing.times_cpu = timings.get(cpu).map_or(1.0, |cpu| timing.pairs_a_second / cpu.pairs_a_second);
            let Timing { pairs_a_second, times_cpu, error, graphs, .. } = timing;
            let (share, remark) =
                (100.0 * timing.share_on_gpu, if *software { "  software: no GPU's speed" } else { "" });
            print(format!(
                "  {name:<28.28}{pairs_a_second:>10.0}{times_cpu:>9.2}{share:>7.0}%{error:>7.2}{graphs:>8}{remark}"
            ))?;
            timings.push(timing);
        }
    }
    print("\nAn error of 1 is what the accuracy promise allows.".into())?;
    if as_json {
        terminal::print(serde_json::to_string_pretty(&timings)?)?;
    }
    match timings.iter().find_map(|timing| Some((timing, timing.problems.first()?))) {
        Some((Timing { device, workload, .. }, problem)) => {
            Err(format!("{device} failed the check on {workload}: {problem}. Update its driver, or use --device cpu")
                .into())
        }
        None => Ok(()),
    }
}
