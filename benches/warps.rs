//! Counts what the warps of a GPU would do on the real tiles of some data sets. It times nothing.
//!
//!     cargo bench --bench warps -- DATA.zip…
//!
//! The instructions of each piece are read from the listing that `benches/radeon.rs` gets for the default kernel. The steps
//! are those that a sample of the graphs takes on any adapter.

use susan_kernel::formats::{self, ReadOptions};
use susan_kernel::{Attribute, Device, Kernel, Route, TileLayout, wgpu};

type Failure = Box<dyn std::error::Error + Send + Sync>;

const WARP: usize = 32;
/// Vertices in the sample that shows the steps, and jobs that are counted at least.
const SAMPLE_VERTICES: usize = 12_000;
const JOBS: usize = 2000;

/// A warp's instructions on one route.
struct Instructions {
    once: f64,
    /// In the left and in the right pass of a step: beside its loop, and for each turn of that.
    passes: [[f64; 2]; 2],
    /// In a sum: beside its loop, and for each term.
    sum: [f64; 2],
}

fn instructions(tile: &TileLayout) -> Instructions {
    let (once, passes, sum) = match tile.route {
        Route::GpuResident => (460.0, [[95.0, 34.0], [125.0, 34.0]], [30.0, 13.0]),
        _ if tile.by_links => (535.0, [[0.0, 0.0], [440.0, 192.0]], [160.0, 14.0]),
        Route::GpuBand => (546.0, [[143.0, 61.0], [295.0, 41.0]], [160.0, 14.0]),
        _ => (519.0, [[129.0, 43.0], [279.0, 41.0]], [160.0, 14.0]),
    };
    Instructions { once, passes, sum }
}

#[derive(Default)]
struct Counts {
    pairs: f64,
    /// Turns of the loops over links: by lanes that work, and by whole warps.
    lane_turns: f64,
    warp_turns: f64,
    instructions: f64,
    by_route: [f64; 3],
}

/// The warps of so many invocations, the sum of each warp's most turns, and the sum of all turns.
fn warps(lanes: usize, turns: impl Fn(usize) -> u32) -> [f64; 3] {
    let turns: Vec<u32> = (0..lanes).map(turns).collect();
    let most = turns.chunks(WARP).filter_map(|warp| warp.iter().max());
    [lanes.div_ceil(WARP) as f64, most.sum::<u32>().into(), turns.iter().sum::<u32>().into()]
}

impl Counts {
    fn add(&mut self, tile: &TileLayout, steps: f64) {
        let (TileLayout { slots: [a, b], graphs: [rows, columns], width, .. }, cost) = (tile, instructions(tile));
        let of_a = |lane: usize| a[lane % width + tile.shifts.get(lane / width).map_or(0, |&shift| shift as usize)];
        let left = warps(if tile.by_links { 0 } else { a.len() * b.len() }, |lane| a[lane / b.len()]);
        let right = warps(width * b.len(), |lane| b[lane / width] * if tile.by_links { of_a(lane) } else { 1 });
        let mut all = right[0] * cost.once;
        for ([count, warp_turns, lane_turns], [beside, turn]) in [left, right].into_iter().zip(cost.passes) {
            (self.warp_turns, self.lane_turns) = (self.warp_turns + warp_turns, self.lane_turns + lane_turns);
            all += steps * (count * beside + warp_turns * turn);
        }
        let over_columns = warps(width * columns.len(), |lane| columns[lane / width]);
        let over_rows = warps(rows.len() * columns.len(), |lane| rows[lane / columns.len()].min(*width as u32));
        for [count, terms, _] in [over_columns, over_rows] {
            all += (steps + 1.0) * (count * cost.sum[0] + terms * cost.sum[1]);
        }
        self.instructions += all;
        let route = [Route::GpuResident, Route::GpuStorage].iter().position(|&route| route == tile.route);
        self.by_route[route.unwrap_or(2)] += (rows.len() * columns.len()) as f64;
    }
}

fn main() -> Result<(), Failure> {
    // NVIDIA's limits.
    let limits = wgpu::Limits {
        max_compute_workgroup_storage_size: 48 << 10,
        max_compute_invocations_per_workgroup: 1024,
        max_compute_workgroup_size_x: 1024,
        ..wgpu::Limits::default()
    };
    println!(
        "| data | attribute | pairs resident, in storage, banded | steps | lanes active | warp instructions a pair |"
    );
    println!("|---|---|---|---|---|---|");
    for path in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        let graphs = formats::read(&path, &ReadOptions::default())?.graphs;
        for attribute in [Attribute::Label, Attribute::Degree] {
            let kernel = Kernel::builder().attribute(attribute).device(Device::Gpu);
            let fitted = kernel.clone().build()?.fit(&graphs)?;
            let vertices: usize = graphs.iter().map(|graph| graph.vertex_count()).sum();
            let sample: Vec<_> = graphs.iter().step_by(vertices.div_ceil(SAMPLE_VERTICES)).cloned().collect();
            let report = kernel.lambda(fitted.settings().lambdas[0]).build()?.fit(&sample)?.gram()?.report;
            let (steps, mut counts) = (report.products as f64 / report.pairs as f64, Counts::default());
            // A job has about a million entries.
            fitted.visit_gpu_tiles(&limits, 1 + vertices * vertices / 2_000_000 / JOBS, |pairs, tiles| {
                counts.pairs += pairs as f64;
                tiles.iter().for_each(|tile| counts.add(tile, steps));
            })?;
            let Counts { pairs, lane_turns, warp_turns, instructions, by_route } = counts;
            let shares = by_route.map(|count| format!("{:.0}%", 100.0 * count / pairs)).join(", ");
            let (name, active) =
                (path.rsplit('/').next().unwrap_or(&path), 100.0 * lane_turns / warp_turns / WARP as f64);
            println!("| {name} | {attribute} | {shares} | {steps:.1} | {active:.0}% | {:.0} |", instructions / pairs);
        }
    }
    Ok(())
}
