//! Orders the dispatches that take some tiles through their program, and cuts them to a size that no watchdog minds.

use std::ops::Range;
use std::sync::Arc;

use super::shader::{Kind, Shader};
use super::sizes::Resident;
use crate::gpu::{Dispatch, Launch, Stage};

/// WebGPU's limit, which devices need not exceed.
const MOST_WORKGROUPS: usize = 65_535;

/// Workgroups that are dispatched together.
#[derive(Debug, Default)]
pub(super) struct Workgroups {
    words: Vec<[u32; 8]>,
    work: Vec<f64>,
}

impl Workgroups {
    /// `work` is that of its costliest dispatch.
    #[inline]
    pub fn push(&mut self, words: [u32; 8], work: f64) {
        self.words.push(words);
        self.work.push(work);
    }
}

/// Tiles on the storage route that share the scratch buffer.
#[derive(Debug, Default)]
pub(super) struct Wave {
    /// With an invocation for each block, each block of the left product, and each sum over a graph's columns.
    pub blocks: Workgroups,
    pub left_blocks: Workgroups,
    pub sums: Workgroups,
    pub cells: usize,
    pub products: usize,
}

pub(super) struct Dispatcher<'a> {
    pub shader: &'a Shader<'a>,
    pub safeguards: bool,
    pub launch: &'a mut Launch,
}

impl Dispatcher<'_> {
    /// Adds the workgroups to the launch, and returns them as pieces with their work.
    fn pieces(&mut self, workgroups: &Workgroups) -> Vec<(Range<usize>, f64)> {
        let mut pieces: Vec<(Range<usize>, f64)> = Vec::new();
        for (at, &work) in (self.launch.workgroups.len()..).zip(&workgroups.work) {
            match pieces.last_mut() {
                Some((piece, sum)) if piece.len() < MOST_WORKGROUPS && *sum < self.launch.most_work => {
                    (piece.end, *sum) = (at + 1, *sum + work);
                }
                _ => pieces.push((at..at + 1, work)),
            }
        }
        self.launch.workgroups.extend_from_slice(&workgroups.words);
        pieces
    }

    fn dispatch(&mut self, (source, entry): (&Arc<str>, &'static str), step: usize, pieces: &[(Range<usize>, f64)]) {
        if pieces.is_empty() {
            return;
        }
        let Launch { stages, dispatches, .. } = self.launch;
        let is_same = |stage: &Stage| Arc::ptr_eq(&stage.source, source) && stage.entry == entry;
        let stage = stages.iter().position(is_same).unwrap_or_else(|| {
            stages.push(Stage { source: source.clone(), entry, safeguards: self.safeguards });
            stages.len() - 1
        });
        let step = step as u32;
        dispatches.extend(pieces.iter().cloned().map(|(workgroups, work)| Dispatch { stage, workgroups, step, work }));
    }

    /// For workgroups that run their whole program at once: on the resident route in this size, or as a matrix product.
    pub fn at_once(&mut self, size: Option<Resident>, workgroups: &Workgroups) {
        if !workgroups.work.is_empty() {
            let pieces = self.pieces(workgroups);
            self.dispatch(
                (&self.shader.source(size).into(), if size.is_some() { "solve" } else { "inner_products" }),
                0,
                &pieces,
            );
        }
    }

    pub fn stored(&mut self, waves: &[Wave]) {
        let Some(source) = waves.first().map(|_| Arc::from(self.shader.source(None))) else { return };
        let (variant, by_links) = (self.shader.variant, self.shader.goes_by_links());
        for wave in waves {
            let [blocks, left_blocks, sums] =
                &[&wave.blocks, &wave.left_blocks, &wave.sums].map(|all| self.pieces(all));
            let each_step = [
                ("left_pass", left_blocks, true),
                ("right_pass", blocks, true),
                ("column_sums", sums, variant.sums_each_step()),
                ("pair_sums", sums, variant.sums_each_step()),
                ("next_iterate", blocks, by_links || variant.is_lanczos()),
            ];
            self.dispatch((&source, "first_iterate"), 0, blocks);
            for step in 1..=wave.products {
                let entries = each_step.iter().filter(|(.., is_needed)| *is_needed);
                entries.for_each(|(entry, pieces, _)| self.dispatch((&source, entry), step, pieces));
            }
            if variant.kind != Kind::Apply {
                let last = [("last_shares", blocks), ("column_sums", sums), ("pair_sums", sums)];
                last.into_iter().for_each(|(entry, pieces)| self.dispatch((&source, entry), 0, pieces));
            }
        }
    }
}
