//! Collects jobs for one GPU: their strips, their tiles by route, and the places of their results.

use std::sync::Arc;

use ndarray::ArrayView2;
use rustc_hash::FxHashMap;

use super::dispatches::{Dispatcher, Wave, Workgroups};
use super::program::{Program, Purpose};
use super::shader::{Kind, Shader, Variant};
use super::sizes::{STORAGE_LANES, Sizes};
use super::strips::{Shape, Strip, Strips};
use super::table::{Place, extend_with_reals, quad_bytes};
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
    /// Whether any of its tiles takes the storage route.
    pub is_stored: bool,
    pub(super) variant: Variant,
    /// They are rows of `stride` reals.
    pub(super) first: usize,
    pub(super) stride: usize,
    pub(super) strips: [Arc<Strips>; 2],
}

/// The jobs of one variant, which make one launch.
struct Part<'a> {
    shader: Shader<'a>,
    sizes: Sizes,
    launch: Launch,
    /// Where each group lies in the launch, by its address.
    uploaded: FxHashMap<usize, Place>,
    resident: [Workgroups; 2],
    waves: Vec<Wave>,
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

    /// Adds a job, unless it is too large for a binding or for what is left of the budget. `z` is what to apply W to.
    pub fn add(&mut self, pairs: Pairs<'_>, program: Program, z: Option<ArrayView2<'_, f64>>) -> Option<Placed> {
        let variant =
            Variant::new(program, pairs.form(), pairs.rows.widest_row.max(pairs.columns.widest_row) > SHORT_ROW);
        let launch = self.parts.iter().position(|part| part.shader.variant == variant).unwrap_or_else(|| {
            self.parts.push(Part::new(self.context, self.limits, variant));
            self.parts.len() - 1
        });
        let (largest, wave_bytes, context) = (self.largest_binding(), self.wave_bytes(), self.context);
        let (part, steps, cell) = (&mut self.parts[launch], program.purpose.steps(), quad_bytes(program.precision));
        let for_slopes = matches!(variant.kind, Kind::Slopes { .. });
        let shape = Shape { precision: program.precision, capacity: part.sizes.strip, for_slopes };
        let strips = [pairs.rows, pairs.columns].map(|group| group.for_gpu.strips(context, &group.graphs, shape));
        let (rows, stride) = match variant.kind {
            Kind::Values { .. } => ((steps + 1) * variant.scalars(), pairs.len()),
            Kind::Slopes { by_starts: true, .. } => (pairs.columns.len(), 4 * strips[0].quads),
            Kind::Slopes { .. } => (pairs.len(), 4 * part.shader.rounds),
            Kind::Apply => (strips[1].quads, 16 * strips[0].quads),
        };

        let stored = tiles(&strips).filter(|&(a, b)| part.size_for(a, b).is_none());
        let cells = stored.map(|(a, b)| part.shader.stored_cells(a, b, steps));
        let (all_cells, most_cells) = cells.fold((0, 0), |(sum, most), cells| (sum + cells, cells.max(most)));
        let scratch = (part.launch.scratch_bytes + all_cells * cell).min(wave_bytes).max(most_cells * cell);
        let result_bytes = rows * stride * cell / 4;
        let new = strips.iter().filter(|&strips| !part.uploaded.contains_key(&Arc::as_ptr(strips).addr()));
        let bytes = new.map(|strips| strips.bytes()).sum::<usize>() + result_bytes + (steps + 3) * cell;
        if scratch > largest || self.bytes + bytes > largest {
            return None;
        }
        // What goes either way is there on the host, in staging and on the device.
        self.held.push(
            context.runtime.budget.hold((3 * bytes + scratch.saturating_sub(part.launch.scratch_bytes)) as f64).ok()?,
        );
        (self.bytes, self.pairs) = (self.bytes + bytes, self.pairs + pairs.len());
        part.launch.scratch_bytes = part.launch.scratch_bytes.max(scratch);

        let (first, [job, given]) = (part.launch.result_bytes / (cell / 4), part.end());
        part.launch.result_bytes += result_bytes;
        part.launch
            .words
            .extend([[first, stride, pairs.columns.len(), steps], [given; 4]].map(|word| word.map(|x| x as u32)));
        extend_with_reals(&mut part.launch.reals, &own_reals(context, program.purpose, &strips, z), program.precision);
        self.work += part.add_tiles(&strips, (job, steps), wave_bytes / cell);
        Some(Placed { program, launch, is_stored: all_cells > 0, variant, first, stride, strips })
    }

    /// Also returns its place in the budget.
    pub fn into_launches(self) -> (Vec<Launch>, Vec<Held>) {
        let launch = |Part { shader, sizes, mut launch, resident, waves, .. }| {
            launch.most_work = self.most_work;
            let safeguards = self.context.runtime.tuning.shader_safeguards;
            let mut dispatcher = Dispatcher { shader: &shader, safeguards, launch: &mut launch };
            sizes.resident.into_iter().zip(&resident).for_each(|(size, tiles)| dispatcher.resident(size, tiles));
            dispatcher.stored(&waves);
            launch
        };
        (self.parts.into_iter().map(launch).collect(), self.held)
    }
}

pub(super) fn tiles([rows, columns]: &[Arc<Strips>; 2]) -> impl Iterator<Item = (&Strip, &Strip)> {
    rows.all.iter().flat_map(|a| columns.all.iter().map(move |b| (a, b)))
}

/// What a job's program reads beside the graphs.
fn own_reals(
    context: Context<'_>,
    purpose: Purpose,
    [a, b]: &[Arc<Strips>; 2],
    z: Option<ArrayView2<'_, f64>>,
) -> Vec<[f64; 4]> {
    match (purpose, z) {
        (Purpose::Slopes { summation: Summation::Solve { steps, interval }, .. }, _) => {
            [0.0].into_iter().chain(chebyshev_weights(interval)).take(steps).map(|weight| [weight; 4]).collect()
        }
        (Purpose::Slopes { summation: Summation::Terms { steps }, .. }, _) => (0..=steps)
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

impl<'a> Part<'a> {
    fn new(context: Context<'a>, limits: &wgpu::Limits, variant: Variant) -> Self {
        let shader = Shader::new(context, variant);
        let settings = shader.settings();
        let mut launch = Launch { words: settings.words, ..Launch::default() };
        extend_with_reals(&mut launch.reals, &settings.reals, variant.precision);
        let sizes = Sizes::new(limits, &context.runtime.tuning, variant.precision, shader.slot_size());
        Self { shader, sizes, launch, uploaded: FxHashMap::default(), resident: Default::default(), waves: Vec::new() }
    }

    fn end(&self) -> Place {
        [self.launch.words.len(), self.launch.reals.len() / quad_bytes(self.shader.variant.precision)]
    }

    /// Which resident size takes a tile, if any does.
    #[inline]
    fn size_for(&self, a: &Strip, b: &Strip) -> Option<usize> {
        let fitting = self.sizes.resident.iter().position(|size| self.shader.is_resident(size, a, b));
        fitting.filter(|_| !self.shader.variant.keeps_terms())
    }

    /// Returns their work.
    fn add_tiles(&mut self, strips: &[Arc<Strips>; 2], (job, steps): (usize, usize), wave_cells: usize) -> f64 {
        let [rows, columns] = strips.each_ref().map(|strips| {
            let end = self.end();
            *self.uploaded.entry(Arc::as_ptr(strips).addr()).or_insert_with(|| {
                self.launch.words.extend_from_slice(&strips.words);
                self.launch.reals.extend_from_slice(&strips.reals);
                end
            })
        });
        let (products, mut total) = (self.shader.variant.products(steps), 0.0);
        for (a, b) in tiles(strips) {
            let words = |cell: usize, lane: usize| {
                [rows[0] + a.at[0], rows[1] + a.at[1], columns[0] + b.at[0], columns[1] + b.at[1], job, cell, lane, 0]
                    .map(|word| word as u32)
            };
            let [once, each] = self.shader.work(a, b);
            let work = once + each * products as f64;
            total += work;
            if let Some(size) = self.size_for(a, b) {
                self.resident[size].words.push(words(0, 0));
                self.resident[size].work.push(work);
                continue;
            }
            let (cells, blocks) = (self.shader.stored_cells(a, b, steps), a.quads * b.quads);
            if self.waves.last().is_none_or(|wave| wave.cells + cells > wave_cells) {
                self.waves.push(Wave::default());
            }
            let wave = self.waves.last_mut().expect("a wave was just ensured");
            for lane in (0..blocks).step_by(STORAGE_LANES) {
                wave.workgroups.words.push(words(wave.cells, lane));
                wave.workgroups.work.push(once.max(each) / blocks.div_ceil(STORAGE_LANES) as f64);
            }
            (wave.cells, wave.products) = (wave.cells + cells, wave.products.max(products));
        }
        total
    }
}
