//! Measures the constants of `src/routes/costs.rs` on this machine: `cargo bench --bench costs`.
//!
//! Each route is forced on built-in graphs with one thread, and the work that its estimate counts is fitted to the
//! times by non-negative least squares on the relative error. Run it on an idle machine.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use fastrand::Rng;
use susan_kernel::{Attribute, Device, Graph, Kernel, KernelBuilder, Result, Route, Tuning, Verify, Work};

/// Runs of each workload. The fastest is the least disturbed.
const REPEATS: usize = 3;
/// Sweeps of coordinate descent. The counts are nearly collinear, so it needs many.
const SWEEPS: usize = 200_000;

/// Random graphs: how many, their vertices, their mean degree and the number of labels.
type Family = (usize, usize, usize, i64);

struct Timing {
    nanoseconds: f64,
    work: BTreeMap<Work, f64>,
}

impl Timing {
    /// The estimate over the time.
    fn ratio(&self, cost: impl Fn(Work) -> f64) -> f64 {
        self.work.iter().map(|(&kind, count)| cost(kind) * count).sum::<f64>() / self.nanoseconds
    }
}

fn graphs((count, vertices, degree, labels): Family) -> Result<Vec<Graph>> {
    let mut rng = Rng::with_seed(0);
    let graph = |_| {
        let mut edges: Vec<_> = (1..vertices).map(|v| (v, rng.usize(0..v))).collect();
        edges.extend((0..vertices * (degree - 2) / 2 + 1).map(|_| (rng.usize(0..vertices), rng.usize(0..vertices))));
        Graph::from_edges(vertices, edges)?.with_labels((0..vertices).map(|_| rng.i64(0..labels)))
    };
    (0..count).map(graph).collect()
}

/// Sizes, degrees, fills and steps vary apart from each other, so that the fit can tell the kinds of work apart.
fn workloads(route: Route) -> Vec<(Family, KernelBuilder)> {
    let families: &[Family] = match route {
        Route::Packed => {
            &[(700, 6, 2, 4), (300, 25, 2, 2), (300, 25, 2, 30), (100, 50, 10, 3), (30, 200, 3, 40), (20, 200, 24, 2)]
        }
        Route::Sparse => &[
            (700, 6, 2, 60),
            (300, 25, 2, 12),
            (400, 25, 2, 300),
            (100, 50, 10, 20),
            (60, 200, 3, 40),
            (60, 200, 12, 400),
        ],
        Route::Words => &[(3000, 8, 2, 3), (1500, 25, 2, 2), (300, 25, 2, 2), (1000, 25, 2, 4), (300, 40, 3, 3)],
        Route::ClosedForm => &[(2000, 12, 3, 1), (1000, 30, 4, 1), (200, 1000, 4, 1), (30, 5000, 16, 1)],
        _ => &[(60, 4, 2, 2), (25, 20, 2, 2), (15, 30, 12, 2), (6, 120, 2, 2), (4, 120, 24, 2)],
    };
    let attribute = if route == Route::ClosedForm { Attribute::None } else { Attribute::Label };
    let kernel = Kernel::builder().attribute(attribute).threads(1).verify(Verify::Off);
    let variants = match route {
        // Its estimate is for the usual number of steps.
        Route::Reference => vec![kernel.device(Device::Reference)],
        Route::ClosedForm => {
            [1e-2, 1e-12].map(|tolerance| kernel.clone().device(Device::Cpu).tolerance(tolerance)).into()
        }
        _ => [1e-2, 1e-6].map(|tolerance| kernel.clone().device(Device::Cpu).tolerance(tolerance)).into(),
    };
    families.iter().flat_map(|&family| variants.iter().map(move |builder| (family, builder.clone()))).collect()
}

fn time(route: Route, family: Family, builder: KernelBuilder) -> Result<Timing> {
    let mut tuning = Tuning::default();
    (tuning.route, tuning.count_work) = (Some(route), true);
    let (kernel, graphs) = (builder.tuning(tuning).build()?, graphs(family)?);
    let mut timing = Timing { nanoseconds: f64::INFINITY, work: BTreeMap::new() };
    for _ in 0..REPEATS {
        // A fresh fit has none of the routes' caches. The self-kernels are no part of any estimate.
        let fitted = kernel.fit(&graphs)?;
        fitted.diagonal()?;
        let began = Instant::now();
        let report = fitted.gram()?.report;
        timing.nanoseconds = timing.nanoseconds.min(began.elapsed().as_nanos() as f64);
        timing.work = report.work.into_iter().collect();
    }
    Ok(timing)
}

/// The costs, none negative, that minimise the squares of the relative errors.
fn fit(timings: &[Timing]) -> BTreeMap<Work, f64> {
    let kinds: BTreeSet<Work> = timings.iter().flat_map(|timing| timing.work.keys().copied()).collect();
    let column = |&kind: &Work| timings.iter().map(|timing| timing.ratio(|other| f64::from(other == kind))).collect();
    let columns: Vec<Vec<f64>> = kinds.iter().map(column).collect();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (mut costs, mut residuals) = (vec![0.0; kinds.len()], vec![1.0; timings.len()]);
    for _ in 0..SWEEPS {
        for (cost, column) in costs.iter_mut().zip(&columns) {
            let step = (dot(column, &residuals) / dot(column, column)).max(-*cost);
            *cost += step;
            residuals.iter_mut().zip(column).for_each(|(residual, share)| *residual -= step * share);
        }
    }
    kinds.into_iter().zip(costs).collect()
}

fn main() -> Result<()> {
    let routes = [Route::Packed, Route::Sparse, Route::Words, Route::ClosedForm, Route::Reference];
    let (mut timings, mut spans) = (Vec::new(), Vec::new());
    for route in routes {
        let first = timings.len();
        for (family, builder) in workloads(route) {
            timings.push(time(route, family, builder)?);
        }
        spans.push(first..timings.len());
    }
    let measured = fit(&timings);
    println!("{:<20} {:>12} {:>12}", "nanoseconds of", "assumed", "measured");
    for (kind, cost) in &measured {
        println!("{:<20} {:>12.3} {cost:>12.3}", format!("{kind:?}"), kind.nanoseconds());
    }
    println!("\n{:<20} {:>12} {:>12}", "estimate over time", "assumed", "measured");
    for (route, span) in routes.into_iter().zip(spans) {
        let range = |cost: &dyn Fn(Work) -> f64| {
            let ratios = || timings[span.clone()].iter().map(|timing| timing.ratio(cost));
            format!("{:.2}–{:.2}", ratios().fold(f64::INFINITY, f64::min), ratios().fold(0.0, f64::max))
        };
        println!("{:<20} {:>12} {:>12}", route.to_string(), range(&Work::nanoseconds), range(&|kind| measured[&kind]));
    }
    Ok(())
}
