//! Collects jobs for one GPU: their strips, their tiles by route, and the places of their results.

use std::sync::Arc;

use ndarray::ArrayView2;

use super::factors::{Factors, SIDE};
use super::part::{Part, Tile};
use super::program::{Computation, Coverage, Program};
use super::shader::{Kind, Variant};
use super::strips::Strips;
use super::table::{extend_with_reals, quad_bytes};
use crate::config::Route;
use crate::context::Context;
use crate::gpu::Launch;
use crate::memory::Held;
use crate::prepare::{Precision, Similarity};
use crate::routes::block::Pairs;
use crate::routes::slopes::{Summation, chebyshev_weights};
use crate::routes::strip::SHORT_ROW;

/// Tiles on the storage route share this many bytes at a time, unless one alone needs more. It gives the largest GPUs
/// a few invocations for each lane.
const WAVE_BYTES: usize = 128 << 20;
/// A batch is full once its strips and results take a quarter of that.
const BATCH_SHARE: usize = 4;
/// So many waves must fit the caller's budget, since several batches are under way at a time.
const WAVES_IN_BUDGET: usize = 16;
/// Some drivers count a binding's bytes in 31 bits.
const LARGEST_BINDING: u64 = (1 << 31) - 256;

/// Whether the shaders' numbers can hold the fields of these pairs.
pub(crate) fn holds_fields(similarity: &Similarity, pairs: Pairs<'_>, precision: Precision) -> bool {
    let [rows, columns] = [pairs.rows, pairs.columns].map(|group| group.for_gpu.ranges(similarity, &group.graphs));
    rows.meet(columns, precision)
}

/// Where a job's results lie among those of its batch.
#[derive(Debug)]
pub(crate) struct Placed {
    pub program: Program,
    pub launch: usize,
    /// A job with any tile on the storage route counts as that route's.
    pub route: Route,
    pub(super) variant: Variant,
    /// They are rows of `stride` reals.
    pub(super) first: usize,
    pub(super) stride: usize,
    /// Empty for inner products.
    pub(super) strips: [Arc<Strips>; 2],
}

/// A tile as the benchmark of warps sees it.
#[derive(Clone, Debug)]
pub struct TileLayout {
    /// Its route.
    pub route: Route,
    /// The slots of each quad of the row strip and of the column strip.
    pub slots: [Vec<u32>; 2],
    /// The quads of each of their graphs.
    pub graphs: [Vec<u32>; 2],
    /// Under a band: its width, and the first quad of the rows that each quad of the columns meets.
    pub width: usize,
    #[allow(missing_docs)]
    pub shifts: Vec<u32>,
    /// Whether the product takes each pair of links by itself.
    pub by_links: bool,
}

pub(crate) struct Batch<'a> {
    context: Context<'a>,
    limits: &'a wgpu::Limits,
    parts: Vec<Part<'a>>,
    held: Vec<Held>,
    /// The multiply-adds at which it is full, and those that it has.
    most_work: f64,
    pub work: f64,
    pairs: usize,
    bytes: usize,
}

impl<'a> Batch<'a> {
    pub fn new(context: Context<'a>, limits: &'a wgpu::Limits, most_work: f64) -> Self {
        Self { context, limits, parts: Vec::new(), held: Vec::new(), most_work, work: 0.0, pairs: 0, bytes: 0 }
    }

    fn largest_binding(&self) -> usize {
        self.limits.max_storage_buffer_binding_size.min(self.limits.max_buffer_size).min(LARGEST_BINDING) as usize
    }

    fn wave_bytes(&self) -> usize {
        (self.context.runtime.budget.share(WAVES_IN_BUDGET * WAVE_BYTES) / WAVES_IN_BUDGET).min(self.largest_binding())
    }

    pub fn is_full(&self) -> bool {
        self.pairs >= self.context.runtime.tuning.batch_pairs.max(1)
            || self.work >= self.most_work
            || self.bytes > self.wave_bytes() / BATCH_SHARE
    }

    /// The part that takes a program for these pairs.
    fn part_for(&mut self, pairs: Pairs<'_>, program: Program) -> usize {
        let has_hubs = pairs.rows.widest_row.max(pairs.columns.widest_row) > SHORT_ROW;
        let variant = Variant::new(program, pairs.form(), has_hubs);
        self.parts.iter().position(|part| part.shader.variant == variant).unwrap_or_else(|| {
            self.parts.push(Part::new(self.context, self.limits, variant));
            self.parts.len() - 1
        })
    }

    /// Finds room for a job that uploads so many bytes, returns so many reals, and brings its part's scratch to this
    /// size. Returns the first of those reals.
    fn reserve(&mut self, part: usize, pairs: Pairs<'_>, [uploaded, results, scratch]: [usize; 3]) -> Option<usize> {
        let (largest, Part { launch, shader, .. }) = (self.largest_binding(), &mut self.parts[part]);
        let real = shader.variant.precision.bytes() as usize;
        let bytes = uploaded + results * real;
        if scratch > largest || self.bytes + bytes > largest {
            return None;
        }
        // What goes either way is there on the host, in staging and on the device.
        let held = 3 * bytes + scratch.saturating_sub(launch.scratch_bytes);
        self.held.push(self.context.runtime.budget.hold(held as f64).ok()?);
        (self.bytes, self.pairs) = (self.bytes + bytes, self.pairs + pairs.len());
        (launch.scratch_bytes, launch.result_bytes) =
            (launch.scratch_bytes.max(scratch), launch.result_bytes + results * real);
        Some(launch.result_bytes / real - results)
    }

    /// Adds a job, unless it is too large for a binding or for what is left of the budget. `z` is what to apply W to.
    pub fn add(&mut self, pairs: Pairs<'_>, program: Program, z: Option<ArrayView2<'_, f64>>) -> Option<Placed> {
        let (launch, wave_bytes, context) = (self.part_for(pairs, program), self.wave_bytes(), self.context);
        let (part, steps, cell) = (&self.parts[launch], program.computation.steps(), quad_bytes(program.precision));
        let strips = part.strips(pairs);
        let (variant, tiles) = (part.shader.variant, part.tiles([&strips[0], &strips[1]]));
        let (rows, stride) = match variant.kind {
            Kind::Values { .. } => ((steps + 1) * variant.scalars(), pairs.len()),
            Kind::Slopes { by_starts: true, .. } => (pairs.columns.len(), 4 * strips[0].quads),
            Kind::Slopes { .. } => (pairs.len(), 4 * part.shader.rounds),
            _ => (strips[1].quads, 16 * strips[0].quads),
        };
        let stored = tiles.iter().filter(|tile| tile.resident.is_none());
        let cells = stored.map(|tile| part.shader.stored_cells(tile.extents, tile.strips[0].extent.quads, steps));
        let (all_cells, most_cells) = cells.fold((0, 0), |(sum, most), cells| (sum + cells, cells.max(most)));
        let scratch = (part.launch.scratch_bytes + all_cells * cell).min(wave_bytes).max(most_cells * cell);
        let new = strips.iter().filter(|&strips| !part.uploaded.contains_key(&Arc::as_ptr(strips).addr()));
        let own = own_reals(context, program.computation, &strips, z);
        let uploaded = new.map(|strips| strips.bytes()).sum::<usize>() + own.len() * cell;
        let first = self.reserve(launch, pairs, [uploaded, rows * stride, scratch])?;

        let part = &mut self.parts[launch];
        let places = strips.each_ref().map(|strips| {
            part.upload(Arc::as_ptr(strips).addr(), |launch| {
                launch.words.extend_from_slice(&strips.words);
                launch.reals.extend_from_slice(&strips.reals);
            })
        });
        let [job, given] = part.end();
        part.launch
            .words
            .extend([[first, stride, pairs.columns.len(), steps], [given; 4]].map(|word| word.map(|x| x as u32)));
        extend_with_reals(&mut part.launch.reals, &own, program.precision);
        self.work += tiles.iter().map(|tile| part.add(tile, places, (job, steps), wave_bytes / cell)).sum::<f64>();
        Some(Placed {
            program,
            launch,
            route: route(program, all_cells > 0 || part.sizes.resident.is_empty()),
            variant,
            first,
            stride,
            strips,
        })
    }

    /// The same for the inner products of at most [`SIDE`] graphs with as many.
    pub fn add_inner_products(&mut self, pairs: Pairs<'_>, program: Program, factors: &Factors<'_>) -> Option<Placed> {
        let launch = self.part_for(pairs, program);
        // A group's vectors as a row and as a column can differ.
        let addresses = [std::ptr::from_ref(pairs.rows).addr(), std::ptr::from_ref(pairs.columns).addr() + 1];
        let new = addresses.iter().filter(|address| !self.parts[launch].uploaded.contains_key(address)).count();
        let uploaded = new * SIDE * factors.elements() * program.precision.bytes() as usize;
        let first = self.reserve(launch, pairs, [uploaded, factors.matrices * SIDE * SIDE, 0])?;

        let part = &mut self.parts[launch];
        let [rows, columns] =
            [0, 1].map(|side| part.upload(addresses[side], |launch| (factors.write)(side, &mut launch.reals)));
        let sums = factors
            .sums
            .iter()
            .map(|sum| [sum.elements.start as u32, sum.elements.end as u32, sum.factor, sum.matrix as u32]);
        let [sums, _] = part.upload(0, |launch| launch.words.extend(sums));
        let words = [rows[1], columns[1], sums, sums + factors.sums.len(), first, 0, 0, 0].map(|word| word as u32);
        let work = (SIDE * SIDE * factors.elements()) as f64 * part.shader.variant.slowness();
        part.inner_products.push(words, work);
        self.work += work;
        let (variant, strips) = (part.shader.variant, Default::default());
        Some(Placed { program, launch, route: Route::GpuProduct, variant, first, stride: SIDE, strips })
    }

    /// The tiles that a job would have.
    pub fn layouts(&mut self, pairs: Pairs<'_>, program: Program) -> Vec<TileLayout> {
        let launch = self.part_for(pairs, program);
        let [rows, columns] = &self.parts[launch].strips(pairs);
        let layout = |tile: &Tile<'_>| TileLayout {
            route: route(program, tile.resident.is_none()),
            slots: tile.strips.map(|strip| strip.quads.iter().map(|&(slots, _)| slots).collect()),
            graphs: tile.strips.map(|strip| strip.graphs.clone()),
            width: tile.extents[0].quads,
            shifts: tile.shifts.clone(),
            by_links: self.parts[launch].shader.goes_by_links(),
        };
        self.parts[launch].tiles([rows, columns]).iter().map(layout).collect()
    }

    /// Also returns its place in the budget.
    pub fn into_launches(self) -> (Vec<Launch>, Vec<Held>) {
        (self.parts.into_iter().map(|part| part.into_launch(self.most_work)).collect(), self.held)
    }
}

fn route(program: Program, is_stored: bool) -> Route {
    match is_stored {
        _ if program.coverage != Coverage::Whole => Route::GpuBand,
        true => Route::GpuStorage,
        false => Route::GpuResident,
    }
}

/// What a job's program reads beside the graphs.
fn own_reals(
    context: Context<'_>,
    computation: Computation,
    [a, b]: &[Arc<Strips>; 2],
    z: Option<ArrayView2<'_, f64>>,
) -> Vec<[f64; 4]> {
    match (computation, z) {
        (Computation::Slopes { summation: Summation::Solve { steps, interval }, .. }, _) => {
            [0.0].into_iter().chain(chebyshev_weights(interval)).take(steps).map(|weight| [weight; 4]).collect()
        }
        (Computation::Slopes { summation: Summation::Terms { steps }, .. }, _) => (0..=steps)
            .map(|length| [context.series.weight(length), context.series.ratio(length.max(1)), 0.0, 0.0])
            .collect(),
        (_, Some(z)) => {
            let mut blocks = vec![[0.0; 4]; 4 * a.quads * b.quads];
            z.indexed_iter().for_each(|(at, &entry)| blocks.as_flattened_mut()[place_in_blocks([a, b], at)] = entry);
            blocks
        }
        _ => Vec::new(),
    }
}

/// Where an entry of a single pair's matrix lies when that is listed block by block.
pub(super) fn place_in_blocks([a, b]: [&Strips; 2], (i, j): (usize, usize)) -> usize {
    let (row, column) = (a.places[0][i] as usize, b.places[0][j] as usize);
    16 * (column / 4 * a.quads + row / 4) + 4 * (column % 4) + row % 4
}
