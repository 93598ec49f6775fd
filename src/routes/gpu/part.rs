//! The jobs of a batch that share one variant of the shaders, and so make one launch.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::dispatches::{Dispatcher, Wave, Workgroups};
use super::shader::{Shader, Variant};
use super::sizes::{Extent, STORAGE_LANES, Sizes};
use super::strips::{Shape, Strip, Strips};
use super::table::{Place, extend_with_reals, quad_bytes};
use crate::context::Context;
use crate::gpu::Launch;
use crate::prepare::{Key, Similarity};
use crate::routes::block::Pairs;

/// One strip against another.
pub(super) struct Tile<'s> {
    pub strips: [&'s Strip; 2],
    /// Under a band, the rows count only as far as it is wide.
    pub extents: [Extent; 2],
    /// Under a band, the first quad of the rows that each quad of the columns meets.
    pub shifts: Vec<u32>,
    /// Which resident size takes it, if any does.
    pub resident: Option<usize>,
}

/// The quads that the widest band has, and where each band of that width begins.
fn band(similarity: &Similarity, a: &Strip, b: &Strip) -> (usize, Vec<u32>) {
    let meets = |&(_, [first, last]): &(u32, [Key; 2])| {
        let band = similarity.band(first, last);
        a.quads.partition_point(|(_, keys)| keys[1] < *band.start())
            ..a.quads.partition_point(|(_, keys)| keys[0] <= *band.end())
    };
    let bands: Vec<_> = b.quads.iter().map(meets).collect();
    let width = bands.iter().map(|band| band.len()).fold(1, usize::max);
    (width, bands.iter().map(|band| band.start.min(a.quads.len() - width) as u32).collect())
}

pub(super) struct Part<'a> {
    context: Context<'a>,
    pub shader: Shader<'a>,
    pub sizes: Sizes,
    pub launch: Launch,
    /// Where each group lies in the launch, by an address that stands for it.
    pub uploaded: FxHashMap<usize, Place>,
    resident: [Workgroups; 2],
    waves: Vec<Wave>,
    pub inner_products: Workgroups,
}

impl<'a> Part<'a> {
    pub fn new(context: Context<'a>, limits: &wgpu::Limits, variant: Variant) -> Self {
        let shader = Shader::new(context, variant);
        let settings = shader.settings();
        let mut launch = Launch { words: settings.words, ..Launch::default() };
        extend_with_reals(&mut launch.reals, &settings.reals, variant.precision);
        let sizes = Sizes::new(limits, &context.runtime.tuning, variant.precision, shader.slot_size());
        let (uploaded, resident, waves, inner_products) = Default::default();
        Self { context, shader, sizes, launch, uploaded, resident, waves, inner_products }
    }

    /// Those of the rows and of the columns.
    pub fn strips(&self, pairs: Pairs<'_>) -> [Arc<Strips>; 2] {
        let (precision, is_banded) = (self.shader.variant.precision, self.shader.variant.is_banded());
        let capacity = if is_banded { Extent { quads: 0, slots: 0 } } else { self.sizes.strip };
        let shape = Shape { precision, capacity, for_slopes: self.shader.variant.is_for_slopes(), is_banded };
        [pairs.rows, pairs.columns].map(|group| group.for_gpu.strips(self.context, &group.graphs, shape))
    }

    pub fn end(&self) -> Place {
        [self.launch.words.len(), self.launch.reals.len() / quad_bytes(self.shader.variant.precision)]
    }

    /// Where a group lies, once `write` has put it there if need be.
    pub fn upload(&mut self, address: usize, write: impl FnOnce(&mut Launch)) -> Place {
        let end = self.end();
        *self.uploaded.entry(address).or_insert_with(|| {
            write(&mut self.launch);
            end
        })
    }

    pub fn tiles<'s>(&self, [rows, columns]: [&'s Strips; 2]) -> Vec<Tile<'s>> {
        let tile = |a: &'s Strip, b: &'s Strip| {
            let (mut rows, mut shifts) = (a.extent, Vec::new());
            if self.shader.variant.is_banded() {
                (rows.quads, shifts) = band(self.context.similarity(), a, b);
                if self.shader.goes_by_links() {
                    rows.slots = rows.slots * rows.quads / a.extent.quads;
                }
            }
            let resident = self.sizes.resident.iter().position(|size| self.shader.is_resident(size, rows, b.extent));
            Tile { strips: [a, b], extents: [rows, b.extent], shifts, resident }
        };
        let mut tiles = Vec::with_capacity(rows.all.len() * columns.all.len());
        rows.all.iter().for_each(|a| tiles.extend(columns.all.iter().map(|b| tile(a, b))));
        tiles
    }

    /// Adds a tile of the job at this word, whose groups lie at these places. Returns its work.
    #[inline]
    pub fn add(
        &mut self,
        tile: &Tile<'_>,
        [rows, columns]: [Place; 2],
        (job, steps): (usize, usize),
        wave_cells: usize,
    ) -> f64 {
        let ([a, b], band) = (tile.strips.map(|strip| strip.at), self.launch.words.len());
        let words = |cell: usize, lane: usize| {
            [rows[0] + a[0], rows[1] + a[1], columns[0] + b[0], columns[1] + b[1], job, cell, lane, band]
                .map(|word| word as u32)
        };
        let ([a, b], products) = (tile.extents, self.shader.variant.products(steps));
        let [once, each] = self.shader.work(a, b);
        let work = once + each * products as f64;
        if let Some(size) = tile.resident {
            self.resident[size].push(words(0, 0), work);
            return work;
        }
        if !tile.shifts.is_empty() {
            self.launch.words.push([a.quads as u32; 4]);
            self.launch
                .words
                .extend(tile.shifts.chunks(4).map(|four| std::array::from_fn(|at| four[at.min(four.len() - 1)])));
        }
        let all_quads = tile.strips[0].extent.quads;
        let cells = self.shader.stored_cells([a, b], all_quads, steps);
        if self.waves.last().is_none_or(|wave| wave.cells + cells > wave_cells) {
            self.waves.push(Wave::default());
        }
        let wave = self.waves.last_mut().expect("a wave was just ensured");
        let left_blocks = if self.shader.goes_by_links() { 0 } else { all_quads * b.quads };
        let lists = [
            (&mut wave.blocks, a.quads * b.quads, once.max(each / 2.0)),
            (&mut wave.left_blocks, left_blocks, each / 2.0),
            (&mut wave.sums, a.quads * tile.strips[1].graphs.len(), (a.quads * b.quads) as f64),
        ];
        for (workgroups, lanes, work) in lists {
            let each = work / lanes.div_ceil(STORAGE_LANES) as f64;
            (0..lanes).step_by(STORAGE_LANES).for_each(|lane| workgroups.push(words(wave.cells, lane), each));
        }
        (wave.cells, wave.products) = (wave.cells + cells, wave.products.max(products));
        work
    }

    pub fn into_launch(mut self, most_work: f64) -> Launch {
        self.launch.most_work = most_work;
        let safeguards = self.context.runtime.tuning.shader_safeguards;
        let mut dispatcher = Dispatcher { shader: &self.shader, safeguards, launch: &mut self.launch };
        self.sizes.resident.iter().zip(&self.resident).for_each(|(&size, tiles)| dispatcher.at_once(Some(size), tiles));
        dispatcher.at_once(None, &self.inner_products);
        dispatcher.stored(&self.waves);
        self.launch
    }
}
