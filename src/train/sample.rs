//! The graphs that the kernel is tuned on, and the runs of the kernel on them.

use fastrand::Rng;
use ndarray::{Array1, Array2, Array3};
use rayon::prelude::*;

use super::blocks::Fingerprints;
use super::covariance::Covariance;
use super::likelihood::Block;
use super::responses;
use super::totals::Totals;
use crate::{Graph, KernelBuilder, KernelSpec, Monitor, Result, Verify};

/// Many small blocks tell more than a few large ones of the same cost, so the larger size is for a set that is cheap.
const SMALL_BLOCK: usize = 64;
const LARGE_BLOCK: usize = 128;
/// The pairs of vertices that count as cheap: about half a second of one core, with derivatives.
const CHEAP_WORK: f64 = 1.2e7;
/// One run may compare so many pairs of vertices, or this share of those of the final matrix.
const MOST_WORK: f64 = 5e7;
const WORK_SHARE: f64 = 0.02;
pub(super) const MOST_GRAPHS: usize = 4096;
/// The first steps are long and need no precision. On a sample that is not cheap they take this part of it.
const FIRST_PART: usize = 4;
/// Tuning needs fewer digits than predictions do.
const TOLERANCE: f64 = 1e-5;
/// The covariance is tuned once more on the final matrix, in so many blocks of at most this size.
pub(super) const FINAL_BLOCKS: (usize, usize) = (3, 1024);

/// A training set, as tuning sees it.
pub(super) struct Sampler<'a> {
    graphs: &'a [Graph],
    /// Those that blocks are made of.
    candidates: Vec<usize>,
    responses: &'a Array2<f64>,
    totals: &'a Totals,
    fingerprints: Fingerprints,
}

impl<'a> Sampler<'a> {
    pub fn new(graphs: &'a [Graph], candidates: Vec<usize>, responses: &'a Array2<f64>, totals: &'a Totals) -> Self {
        let fingerprints = Fingerprints::of(&Vec::from_iter(candidates.iter().map(|&graph| graphs[graph].clone())));
        Self { graphs, candidates, responses, totals, fingerprints }
    }

    /// The graphs at these places among the candidates.
    fn graphs_at(&self, places: &[usize]) -> Vec<usize> {
        places.iter().map(|&place| self.candidates[place]).collect()
    }

    /// The pairs of vertices in these blocks' matrices.
    pub fn work(&self, blocks: &[Vec<usize>]) -> f64 {
        let vertices =
            |block: &Vec<usize>| block.iter().map(|&graph| self.graphs[graph].vertex_count() as f64).sum::<f64>();
        blocks.iter().map(|block| vertices(block).powi(2) / 2.0).sum()
    }

    /// Those in the final matrix, which has `kept` columns.
    pub fn final_work(&self, kept: usize) -> f64 {
        let share = kept as f64 / self.graphs.len() as f64;
        self.work(&[(0..self.graphs.len()).collect()]) * share * (2.0 - share)
    }

    /// The blocks of each stage of tuning. The last stage has about `wanted` graphs, if that is given.
    pub fn stages(&self, wanted: Option<usize>, kept: usize, rng: &mut Rng) -> Vec<Vec<Vec<usize>>> {
        let most_work = MOST_WORK.max(WORK_SHARE * self.final_work(kept));
        let (mut work, mut count) = wanted.map_or((most_work, MOST_GRAPHS), |count| (f64::INFINITY, count));
        let mut cut = |size: usize| {
            Vec::from_iter(self.fingerprints.blocks(size.min(count), rng).iter().map(|places| self.graphs_at(places)))
        };
        let mut blocks = cut(LARGE_BLOCK);
        if self.work(&blocks) > CHEAP_WORK {
            blocks = cut(SMALL_BLOCK);
        }
        let cheapest = blocks.chunks(1).map(|block| self.work(block)).fold(f64::INFINITY, f64::min);
        work = work.max(cheapest);
        blocks.retain(|block| {
            let cost = self.work(std::slice::from_ref(block));
            let fits = cost <= work && block.len() <= count;
            if fits {
                (work, count) = (work - cost, count - block.len());
            }
            fits
        });
        let has_two = self.work(&blocks) > CHEAP_WORK && blocks.len() >= FIRST_PART;
        let first = has_two.then(|| blocks[..blocks.len().div_ceil(FIRST_PART)].to_vec());
        first.into_iter().chain([blocks]).collect()
    }

    fn block(&self, members: &[usize], gram: Array2<f64>, derivatives: Array3<f64>, tolerance: f64) -> Block {
        let graphs = members.iter().map(|&graph| &self.graphs[graph]);
        let profiles = self.totals.profiles(graphs, gram.diag().iter().copied());
        Block { gram, derivatives, profiles, responses: responses::of_graphs(self.responses, members), tolerance }
    }

    /// These blocks' matrices and derivatives.
    pub fn compute(
        &self,
        blocks: &[Vec<usize>],
        (runtime, spec): (&KernelBuilder, KernelSpec),
        monitor: &Monitor,
    ) -> Result<Vec<Block>> {
        let tolerance = TOLERANCE.max(spec.tolerance);
        // A wrong value here could only cost a worse choice. The final matrix is verified.
        let kernel =
            runtime.clone().spec(&spec).tolerance(tolerance).verify(Verify::Off).monitor(monitor.clone()).build()?;
        let block = |members: &Vec<usize>| {
            let fitted = kernel.fit_iter(members.iter().map(|&graph| &self.graphs[graph]));
            let found = fitted.and_then(|fitted| fitted.gradient()).map_err(|error| error.among(members))?;
            Ok(self.block(members, found.values, found.derivatives, tolerance))
        };
        // Threads that wait inside one block would take up others, and hold the scratch of them all.
        let batches = blocks.chunks(2 * rayon::current_num_threads());
        let batches = batches.map(|batch| batch.par_iter().map(block).collect::<Result<Vec<Block>>>());
        Ok(batches.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Larger blocks of the candidates' Gram matrix.
    pub fn cut_from(&self, gram: &Array2<f64>, tolerance: f64, rng: &mut Rng) -> Vec<Block> {
        let block = |members: &Vec<usize>| {
            let part = Array2::from_shape_fn((members.len(), members.len()), |(i, j)| gram[(members[i], members[j])]);
            self.block(&self.graphs_at(members), part, Array3::zeros((0, 0, 0)), tolerance)
        };
        self.fingerprints.blocks(FINAL_BLOCKS.1, rng).iter().take(FINAL_BLOCKS.0).map(block).collect()
    }
}

/// The middle of the prior, for the scale that the kernel has: a smooth function, with a little noise.
pub(super) fn first_covariance(blocks: &[Block]) -> Covariance {
    let own = Array1::from_iter(blocks.iter().flat_map(|block| block.gram.diag().to_vec()));
    let scale = own.mean().filter(|&mean| mean > 0.0).unwrap_or(1.0);
    Covariance {
        linear: 0.1 / scale,
        matern: 3.0,
        gamma: 0.2 / scale,
        normalized_gamma: 0.3,
        totals: 0.3,
        totals_gamma: 0.3,
        constant: 0.5,
        noise: 0.02,
        size_noise: 0.01 / scale,
    }
}
