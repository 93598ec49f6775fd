//! The sparse route: find the product graph's edges once, then iterate on the in-band entries alone.
//! It is scalar, so f64 costs nothing extra.
//!
//! Like the packed route it takes a strip against a strip. Finding a link's partners then serves many
//! pairs at once, and the inner loops are long enough to be predicted.

use std::ops::Range;

use super::block::{GraphBlock, Pairs};
use super::costs::{Cost, Work};
use super::flat::{FlatIterate, Origin, Proceed, Weights};
use super::link_index::{IndexedLink, LinkIndex};
use super::strip::Strip;
use super::vectors::lanes;
use crate::config::Monitor;
use crate::context::Context;
use crate::memory::Shortage;
use crate::prepare::{Class, Precision, Similarity};
use crate::series::{KrylovScalars, Recurrence};
use crate::simd::vectorized;

/// Past this many entries or edges the scattered reads miss every cache, and one thread has them all.
const CACHED: f64 = 8e6;
/// What that multiplies the time by, about.
const UNCACHED_FACTOR: f64 = 10.0;
/// Entries are numbered in 32 bits. This leaves room for the estimate to be low.
const MOST_ENTRIES: f64 = 1e9;
/// Blocks of edges between two looks at the cancellation flag.
const BLOCKS_UNWATCHED: usize = 1 << 12;

/// The work for so many steps, whatever the pairs' size. The route has no feature kernel.
pub(crate) fn work(similarity: &Similarity, pairs: Pairs<'_>, steps: usize) -> Option<Cost> {
    scaled_work(similarity, pairs, steps, 1.0)
}

pub(crate) fn estimate(similarity: &Similarity, pairs: Pairs<'_>, steps: usize) -> Option<Cost> {
    let (entries, edges) = sizes(pairs);
    let factor = if entries.max(edges) > CACHED { UNCACHED_FACTOR } else { 1.0 };
    scaled_work(similarity, pairs, steps, factor).filter(|_| entries <= MOST_ENTRIES)
}

/// The estimated vertices and edges of the product graph.
fn sizes(Pairs { rows, columns }: Pairs<'_>) -> (f64, f64) {
    (rows.band_entries * columns.band_entries, rows.band_links * columns.band_links)
}

fn scaled_work(similarity: &Similarity, pairs: Pairs<'_>, steps: usize, factor: f64) -> Option<Cost> {
    let ((entries, edges), steps) = (sizes(pairs), factor * steps as f64);
    let work = [
        (Work::SparsePair, pairs.len() as f64),
        (Work::SparseLink, pairs.rows.links as f64),
        (Work::SparseEntry, entries),
        (Work::SparseEntryStep, entries * steps),
        (Work::SparseEdgeStep, edges * steps),
    ];
    let index =
        |block: &GraphBlock| LinkIndex::bytes(if similarity.has_layers { block.layers } else { 1 }, block.classes);
    // A block of edges joins a kind of link with a class, and holds at least one edge.
    let blocks = edges.min(pairs.rows.links as f64 * pairs.columns.classes as f64) * size_of::<[[u32; 2]; 2]>() as f64;
    let scratch = entries * FlatIterate::ENTRY_BYTES + blocks + index(pairs.rows) + index(pairs.columns);
    (similarity.vertex_kernel.is_none() && similarity.edge_kernel.is_none()).then(|| Cost::new(work, scratch))
}

/// One thread's memory, kept from tile to pairs.
#[derive(Debug, Default)]
pub(crate) struct Sparse {
    flat: FlatIterate,
    /// The band of each class of `a`, and for each vertex i of `a` the number that, plus j, gives the
    /// place of the entry (i, j).
    bands: Vec<Range<usize>>,
    bases: Vec<u32>,
    /// Ranges of `a`'s and of `b`'s links. Any link of the one with any of the other is an edge of the product.
    blocks: Vec<[[u32; 2]; 2]>,
    row: Vec<(f64, Weights)>,
}

impl Sparse {
    /// Steps the pairs for as long as the host asks. There must be no feature kernel.
    pub fn run(
        &mut self,
        context: Context<'_>,
        pairs: Pairs<'_>,
        origin: Origin,
        krylov: &mut KrylovScalars,
        proceed: Proceed<'_>,
    ) -> Result<(), Shortage> {
        let (similarity, monitor) = (context.similarity(), &context.runtime.monitor);
        let lanes = lanes(context.runtime.tuning.instruction_set, Precision::Double);
        let (a, b) = (pairs.rows.strip(similarity, lanes), pairs.columns.strip(similarity, lanes));
        let (ours, theirs) = (pairs.rows.link_index(a), pairs.columns.link_index(b));
        vectorized(
            #[inline(always)]
            || {
                self.list_entries(a, b, similarity, pairs.columns.len() as u32, krylov.recurrence)?;
                self.list_blocks((a, ours), (b, theirs));
                let Self { flat, bases, blocks, .. } = self;
                if origin == Origin::Identity {
                    flat.start_at_identity((0..).zip(&*bases).map(|(i, base)| base.wrapping_add(i) as usize));
                }
                flat.run(
                    krylov,
                    1.0,
                    #[inline(always)]
                    |z, next| multiply(blocks, [&ours.links, &theirs.links], bases, (z, next), monitor),
                    proceed,
                );
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn list_entries(
        &mut self,
        a: &Strip<f64>,
        b: &Strip<f64>,
        similarity: &Similarity,
        columns: u32,
        recurrence: Recurrence,
    ) -> Result<(), Shortage> {
        let Self { flat, bands, bases, row, .. } = self;
        let weights = |strip: &Strip<f64>, v: usize| [strip.rows[v].stop, strip.rows[v].mass, strip.rows[v].start];
        bases.clear();
        bands.clear();
        bands.extend(Class::bands(&a.classes, &b.classes, similarity));
        let in_band = |(class, band): (&Class, &Range<usize>)| {
            class.vertices().len() * Class::span(&b.classes, band.clone()).len()
        };
        flat.clear(a.classes.iter().zip(&*bands).map(in_band).sum(), recurrence)?;
        for (class, band) in a.classes.iter().zip(&*bands) {
            row.clear();
            for other in &b.classes[band.clone()] {
                let t = similarity.of_keys(class.key, other.key);
                let plain = Weights::new(t, similarity.mask(t));
                row.extend(other.vertices().map(|j| Weights::weighted(plain, weights(b, j), b.owner[j])));
            }
            for i in class.vertices() {
                let (own, pair) = (weights(a, i), a.owner[i] * columns);
                bases
                    .push((flat.entries.len() as u32).wrapping_sub(Class::span(&b.classes, band.clone()).start as u32));
                flat.iterate.extend(row.iter().map(|&entry| Weights::weighted(entry, own, pair).0));
                flat.entries.extend(row.iter().map(|&entry| Weights::weighted(entry, own, pair).1));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn list_blocks(&mut self, (a, ours): (&Strip<f64>, &LinkIndex), (b, theirs): (&Strip<f64>, &LinkIndex)) {
        let mut found = 0;
        for (layer, name) in a.layers.iter().enumerate() {
            let Ok(their_layer) = b.layers.binary_search(name) else { continue };
            for (source, band) in self.bands.iter().enumerate() {
                let kinds = ours.kinds_between(layer, source, &(0..ours.classes));
                self.blocks.resize(self.blocks.len().max(found + kinds.len() * band.len()), Default::default());
                for their_source in band.clone() {
                    // Many kinds have no partner, at random. Sifting them without a branch is far faster.
                    for kind in kinds.clone() {
                        let partners =
                            theirs.kinds_between(their_layer, their_source, &self.bands[ours.kinds[kind].0 as usize]);
                        let any = partners.start != partners.end;
                        self.blocks[found] = [ours.links_of(kind..kind + 1), theirs.links_of(partners)];
                        found += usize::from(any);
                    }
                }
            }
        }
        self.blocks.truncate(found);
    }
}

#[inline(always)]
fn multiply(
    blocks: &[[[u32; 2]; 2]],
    [ours, theirs]: [&[IndexedLink]; 2],
    bases: &[u32],
    (z, next): (&[f64], &mut [f64]),
    monitor: &Monitor,
) {
    next.fill(0.0);
    for blocks in blocks.chunks(BLOCKS_UNWATCHED).take_while(|_| !monitor.is_cancelled()) {
        for [links, partners] in blocks {
            let partners = &theirs[partners[0] as usize..partners[1] as usize];
            for link in &ours[links[0] as usize..links[1] as usize] {
                let (to, from) = (bases[link.source as usize], bases[link.target as usize]);
                for other in partners {
                    next[to.wrapping_add(other.source) as usize] +=
                        link.weight * other.weight * z[from.wrapping_add(other.target) as usize];
                }
            }
        }
    }
}
