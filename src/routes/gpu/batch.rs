//! Sorts pairs into dispatches by size, and finds their scalars again afterwards.

use std::ops::Range;

use super::upload::{Record, Upload, skips_by_position};
use crate::config::Route;
use crate::context::Context;
use crate::gpu::pipeline::{Params, Variant, cells_for_sums};
use crate::gpu::{Gpu, GpuFault};
use crate::prepare::FeatureKernel;
use crate::series::{KrylovScalars, Scalar};

/// A cell is one vec4<f32>.
pub(super) const CELL_BYTES: usize = 16;
/// Pairs on the storage route share this many cells at a time, unless one alone needs more.
const WAVE_CELLS: usize = (32 << 20) / CELL_BYTES;
/// Entries times steps in a batch: tens of milliseconds on a laptop's GPU, well inside any watchdog.
const BATCH_WORK: usize = 1 << 28;
/// (invocations, cells) of each resident size class. Small classes let more pairs share a multiprocessor.
const SIZE_CLASSES: [(u32, u32); 4] = [(32, 256), (64, 512), (128, 1024), (256, 3072)];
/// One wavefront on AMD, two warps on NVIDIA.
const STORAGE_LANES: u32 = 64;

/// Two uploaded sets of graphs under one kernel.
#[derive(Debug)]
pub(crate) struct Session<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) rows: &'a Upload,
    pub(super) columns: &'a Upload,
    pub(super) by_gap: wgpu::Buffer,
    pub(super) variant: Variant,
    pub(super) params: Params,
    pub(super) classes: [(u32, u32); 4],
    pub(super) storage_lanes: u32,
}

/// Pairs on the storage route whose cells fit the buffer together.
#[derive(Debug, Default)]
pub(super) struct Wave {
    pub tasks: Vec<[u32; 4]>,
    pub cells: usize,
    pub steps: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub(super) resident: [Vec<[u32; 4]>; 4],
    pub(super) waves: Vec<Wave>,
    pub(super) results: usize,
    pairs: usize,
    work: usize,
}

/// Where the results of a block of pairs lie among those of a batch.
#[derive(Clone, Debug)]
pub(crate) struct ResultRange {
    rows: Range<usize>,
    columns: Range<usize>,
    pub steps: usize,
    first_result: usize,
    /// Whether any of its pairs takes the storage route.
    pub stored: bool,
}

enum Place {
    Resident(usize),
    Stored { tasks: usize },
}

/// The cells of Z and of Y.
fn cells(a: Record, b: Record) -> usize {
    4 * (a.quads as usize * b.quads as usize) * (1 + b.layers as usize)
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.pairs == 0
    }

    pub fn is_full(&self, most_pairs: usize) -> bool {
        self.pairs >= most_pairs || self.work >= BATCH_WORK
    }
}

impl<'a> Session<'a> {
    pub fn new(gpu: &'a Gpu, context: Context<'_>, rows: &'a Upload, columns: &'a Upload) -> Result<Self, GpuFault> {
        let (similarity, tuning, limits) = (context.similarity(), &context.runtime.tuning, &gpu.limits);
        let most_lanes = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x).min(256);
        let lanes = |usual: u32| 1 << tuning.workgroup_size.unwrap_or(usual).min(most_lanes).max(32).ilog2();
        let memory =
            if tuning.route == Some(Route::GpuStorage) { 0 } else { limits.max_compute_workgroup_storage_size };
        let class = |(usual, cells): (u32, u32)| {
            (lanes(usual), cells.min((memory / CELL_BYTES as u32).saturating_sub(cells_for_sums(lanes(usual)))))
        };
        let by_gap: Vec<f32> = similarity.by_gap.iter().flatten().map(|&t| t as f32).chain([0.0]).collect();
        Ok(Self {
            by_gap: gpu.guarded(|| Ok(gpu.filled(wgpu::BufferUsages::STORAGE, bytemuck::cast_slice(&by_gap))))?,
            variant: Variant {
                feature_kernel: similarity
                    .feature_kernel()
                    .map_or(0, |kernel| if kernel == FeatureKernel::Linear { 1 } else { 2 }),
                shaped: similarity.by_gap.is_some(),
                per_visit: similarity.per_visit,
                unequal_ends: rows.unequal_ends || columns.unequal_ends,
                safeguards: tuning.shader_safeguards,
            },
            params: Params {
                first_task: 0,
                step: 0,
                bandwidth: similarity.bandwidth,
                reach: if skips_by_position(context) { similarity.bandwidth } else { 0 },
                inverse_width: (1.0 / (f64::from(similarity.bandwidth) + 1.0)) as f32,
                dimensions: super::upload::dimensions(similarity) as u32,
                three: 3,
                blocks_per_task: lanes(STORAGE_LANES) * tuning.blocks_per_invocation.clamp(1, 64),
            },
            classes: SIZE_CLASSES.map(class),
            storage_lanes: lanes(STORAGE_LANES),
            gpu,
            rows,
            columns,
        })
    }

    fn pairs(&self, rows: &Range<usize>, columns: &Range<usize>) -> impl Iterator<Item = (Record, Record)> {
        let (rows, columns) = (&self.rows.records[rows.clone()], &self.columns.records[columns.clone()]);
        rows.iter().flat_map(move |&a| columns.iter().map(move |&b| (a, b)))
    }

    #[inline]
    fn place(&self, a: Record, b: Record) -> Place {
        match self.classes.iter().position(|&(_, room)| cells(a, b) <= room as usize && room > 0) {
            Some(class) => Place::Resident(class),
            None => Place::Stored { tasks: (a.quads * b.quads).div_ceil(self.params.blocks_per_task) as usize },
        }
    }

    fn most_cells(&self) -> usize {
        self.gpu.largest_buffer().min(1 << 30) as usize / CELL_BYTES
    }

    fn has_room(&self, wave: &Wave, a: Record, b: Record) -> bool {
        wave.cells + cells(a, b) <= WAVE_CELLS.min(self.most_cells())
    }

    /// Whether the two graphs at `position` would join the batch without opening a second wave.
    pub(super) fn fits_one_wave(&self, batch: &Batch, position: usize) -> bool {
        batch
            .waves
            .last()
            .is_none_or(|wave| self.has_room(wave, self.rows.records[position], self.columns.records[position]))
    }

    pub(super) fn scalars(&self) -> usize {
        2 + usize::from(self.variant.unequal_ends)
    }

    /// Adds the graphs at `rows` against those at `columns`, unless a pair is too large for one binding.
    pub fn add(
        &self,
        batch: &mut Batch,
        rows: Range<usize>,
        columns: Range<usize>,
        steps: usize,
    ) -> Option<ResultRange> {
        let most_cells = self.most_cells();
        let largest = self.rows.records[rows.clone()].iter().max_by_key(|a| a.quads)?;
        if self.columns.records[columns.clone()].iter().any(|&b| cells(*largest, b) > most_cells) {
            return None;
        }
        let (width, first_result, mut stored) = ((steps + 1) * self.scalars(), batch.results, false);
        self.pairs(&rows, &columns).for_each(|(a, b)| {
            let mut task = || {
                batch.results += width;
                [a.at, b.at, (batch.results - width) as u32, steps as u32]
            };
            match self.place(a, b) {
                Place::Resident(class) => batch.resident[class].push(task()),
                Place::Stored { tasks } => {
                    if batch.waves.last().is_none_or(|wave| !self.has_room(wave, a, b)) {
                        batch.waves.push(Wave::default());
                    }
                    let wave = batch.waves.last_mut().expect("a wave was just ensured");
                    for first_block in (0..tasks as u32).map(|task| task * self.params.blocks_per_task) {
                        wave.tasks.extend([task(), [wave.cells as u32, first_block, 0, 0]]);
                    }
                    wave.cells += cells(a, b);
                    wave.steps = wave.steps.max(steps as u32);
                    stored = true;
                }
            }
            batch.pairs += 1;
            batch.work += 2 * cells(a, b) * steps;
        });
        Some(ResultRange { rows, columns, steps, first_result, stored })
    }

    /// Copies the scalars of a block of pairs into the freshly reset `krylov`. Returns whether every pair left its done marker.
    pub fn read(&self, results: &[f32], range: &ResultRange, krylov: &mut KrylovScalars) -> bool {
        let (scalars, width) = (self.scalars(), (range.steps + 1) * self.scalars());
        let (results, mut done, mut end) = (&results[range.first_result..], true, 0);
        let mut ends = Vec::with_capacity(krylov.pairs());
        self.pairs(&range.rows, &range.columns).for_each(|(a, b)| {
            let (tasks, marker) = match self.place(a, b) {
                Place::Resident(class) => (1, self.classes[class].0),
                Place::Stored { tasks } => (tasks, self.storage_lanes * (1 + 2 * range.steps as u32)),
            };
            done &= (end..end + tasks).all(|task| results[task * width] == marker as f32);
            end += tasks;
            ends.push(end);
        });
        for step in 0..=range.steps {
            krylov.begin_step();
            for (offset, scalar) in (step * scalars..).zip([Scalar::Odd, Scalar::Even, Scalar::WithStart]).take(scalars)
            {
                let (sums, mut tasks) = (
                    krylov.record(scalar),
                    results[..end * width].chunks_exact(width).map(|task| f64::from(task[offset])),
                );
                if range.stored {
                    let counts = ends.iter().scan(0, |start, &end| Some(end - std::mem::replace(start, end)));
                    sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum = tasks.by_ref().take(count).sum());
                } else {
                    sums.iter_mut().zip(tasks).for_each(|(sum, value)| *sum = value);
                }
            }
        }
        done
    }

    /// Multiplies the scalars of the first `pairs` of a block of resident pairs by `factor`.
    pub fn corrupt(&self, results: &mut [f32], range: &ResultRange, pairs: usize, factor: f32) {
        let tasks = results[range.first_result..].chunks_mut((range.steps + 1) * self.scalars());
        for task in tasks.take(pairs.min(range.rows.len() * range.columns.len())) {
            task[1..].iter_mut().for_each(|scalar| *scalar *= factor);
        }
    }
}
