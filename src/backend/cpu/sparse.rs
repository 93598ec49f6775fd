//! The sparse route: find the product graph's edges once, then iterate on the in-band entries alone.
//! It is scalar, so f64 costs nothing extra.
//!
//! Like the packed route it takes a strip against a strip. Finding a link's partners then serves many
//! pairs at once, and the inner loops are long enough to be predicted.

use std::ops::Range;

use super::strip::Strip;
use super::vectors::lanes;
use crate::Tuning;
use crate::backend::flat::{Entry, Flat};
use crate::backend::{Group, Origin, Precision, Proceed, Tile};
use crate::prepare::{Class, Similarity};
use crate::series::{Trace, vectorized};

/// A strip's links by kind, that is by their layer and the classes of their two ends.
#[derive(Debug)]
pub(crate) struct LinkIndex {
    links: Vec<IndexedLink>,
    /// For each kind that occurs, the class of its targets and its first link; then an end marker.
    kinds: Vec<(u32, u32)>,
    /// One bit for each possible kind, with the number of bits set before each word. It finds
    /// a kind in constant time, in a 16th of a table's space.
    present: Vec<(u64, u32)>,
    classes: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct IndexedLink {
    source: u32,
    target: u32,
    weight: f64,
}

impl LinkIndex {
    fn of<'a>(group: &'a Group, strip: &Strip<f64>) -> &'a Self {
        group.strips.index.get_or_init(|| Self::new(strip))
    }

    fn new(strip: &Strip<f64>) -> Self {
        let classes = strip.classes.len();
        let class_of = Class::by_vertex(&strip.classes, strip.size);
        let mut listed = Vec::with_capacity(strip.edges.len());
        let mut present = vec![(0u64, 0); strip.layers.len() * classes * classes / 64 + 1];
        for (source, row) in (0..).zip(&strip.rows) {
            for edge in &strip.edges[row.edges.start as usize..row.edges.end as usize] {
                let layer = if strip.layers.len() == 1 { 0 } else { edge.source / strip.size as u32 };
                let target = edge.source - layer * strip.size as u32;
                let kind = (layer as usize * classes + class_of[source as usize]) * classes + class_of[target as usize];
                present[kind / 64].0 |= 1 << (kind % 64);
                listed.push((kind, IndexedLink { source, target, weight: edge.weight }));
            }
        }
        let count = present.iter_mut().fold(0, |count, (word, before)| {
            *before = count;
            count + word.count_ones()
        });
        let links = vec![IndexedLink::default(); listed.len()];
        let mut index = Self { links, kinds: vec![(0, 0); count as usize + 1], present, classes };
        // A counting sort, from the back: each kind's end becomes its start.
        for (kind, link) in &mut listed {
            *kind = index.rank(*kind);
            index.kinds[*kind] = (class_of[link.target as usize] as u32, index.kinds[*kind].1 + 1);
        }
        (1..index.kinds.len()).for_each(|kind| index.kinds[kind].1 += index.kinds[kind - 1].1);
        for &(kind, link) in listed.iter().rev() {
            index.kinds[kind].1 -= 1;
            index.links[index.kinds[kind].1 as usize] = link;
        }
        index
    }

    /// The kinds that occur before this possible one.
    #[inline(always)]
    fn rank(&self, kind: usize) -> usize {
        let (word, before) = self.present[kind / 64];
        (before + (word & ((1 << (kind % 64)) - 1)).count_ones()) as usize
    }

    /// The kinds of a layer that occur from the class `source` to the classes `targets`.
    #[inline(always)]
    fn kinds_between(&self, layer: usize, source: usize, targets: &Range<usize>) -> Range<usize> {
        let first = (layer * self.classes + source) * self.classes;
        self.rank(first + targets.start)..self.rank(first + targets.end)
    }

    #[inline(always)]
    fn links_of(&self, kinds: Range<usize>) -> [u32; 2] {
        [self.kinds[kinds.start].1, self.kinds[kinds.end].1]
    }
}

/// One thread's memory, kept from tile to tile.
#[derive(Debug, Default)]
pub(crate) struct Sparse {
    flat: Flat,
    /// The band of each class of `a`, and for each vertex i of `a` the number that, plus j, gives the
    /// place of the entry (i, j).
    bands: Vec<Range<usize>>,
    bases: Vec<u32>,
    /// Ranges of `a`'s and of `b`'s links. Any link of the one with any of the other is an edge of the product.
    blocks: Vec<[[u32; 2]; 2]>,
    row: Vec<(f64, Entry)>,
}

impl Sparse {
    /// Steps the tile for as long as the host asks. There must be no feature kernel.
    pub fn run(
        &mut self,
        tile: Tile<'_>,
        (similarity, tuning): (&Similarity, &Tuning),
        origin: Origin,
        trace: &mut Trace,
        proceed: Proceed<'_>,
    ) {
        let lanes = lanes(tuning.instruction_set, Precision::Double);
        let (a, b) = (Strip::of(tile.rows, similarity, lanes), Strip::of(tile.columns, similarity, lanes));
        let (ours, theirs) = (LinkIndex::of(tile.rows, a), LinkIndex::of(tile.columns, b));
        vectorized(
            #[inline(always)]
            || {
                self.list_entries(a, b, similarity, tile.columns.len() as u32);
                self.list_blocks((a, ours), (b, theirs));
                let Self { flat, bases, blocks, .. } = self;
                if origin == Origin::Identity {
                    flat.start_at_identity((0..).zip(&*bases).map(|(i, base)| base.wrapping_add(i) as usize));
                }
                flat.run(
                    trace,
                    1.0,
                    #[inline(always)]
                    |z, next| multiply(blocks, [&ours.links, &theirs.links], bases, z, next),
                    proceed,
                );
            },
        );
    }

    #[inline(always)]
    fn list_entries(&mut self, a: &Strip<f64>, b: &Strip<f64>, similarity: &Similarity, columns: u32) {
        let Self { flat, bands, bases, row, .. } = self;
        let weights = |strip: &Strip<f64>, v: usize| [strip.rows[v].stop, strip.rows[v].mass, strip.rows[v].probe];
        flat.entries.clear();
        flat.iterate.clear();
        bases.clear();
        bands.clear();
        bands.extend(Class::bands(&a.classes, &b.classes, similarity));
        for (class, band) in a.classes.iter().zip(&*bands) {
            row.clear();
            for other in &b.classes[band.clone()] {
                let plain = Entry::new(similarity, similarity.of_keys(class.key, other.key));
                row.extend(other.vertices().map(|j| Entry::weighted(plain, weights(b, j), b.owner[j])));
            }
            for i in class.vertices() {
                let (own, pair) = (weights(a, i), a.owner[i] * columns);
                bases
                    .push((flat.entries.len() as u32).wrapping_sub(Class::span(&b.classes, band.clone()).start as u32));
                flat.iterate.extend(row.iter().map(|&entry| Entry::weighted(entry, own, pair).0));
                flat.entries.extend(row.iter().map(|&entry| Entry::weighted(entry, own, pair).1));
            }
        }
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
fn multiply(blocks: &[[[u32; 2]; 2]], [ours, theirs]: [&[IndexedLink]; 2], bases: &[u32], z: &[f64], next: &mut [f64]) {
    next.fill(0.0);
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
