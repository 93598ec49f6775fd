//! The index from which the sparse route finds the edges of a product graph.

use std::ops::Range;

use super::strip::Strip;
use crate::prepare::Class;

/// A strip's links by kind, that is by their layer and the classes of their two ends.
#[derive(Debug)]
pub(super) struct LinkIndex {
    pub links: Vec<IndexedLink>,
    /// For each kind that occurs, the class of its targets and its first link; then an end marker.
    pub kinds: Vec<(u32, u32)>,
    /// One bit for each possible kind, with the number of bits set before each word. It finds
    /// a kind in constant time, in a 16th of a table's space.
    present: Vec<(u64, u32)>,
    pub classes: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct IndexedLink {
    pub source: u32,
    pub target: u32,
    pub weight: f64,
}

impl LinkIndex {
    /// The bytes of the table of kinds, which is all that can outgrow the graphs.
    pub fn bytes(layers: usize, classes: usize) -> f64 {
        layers as f64 * (classes as f64).powi(2) * size_of::<(u64, u32)>() as f64 / 64.0
    }

    pub fn new(strip: &Strip<f64>) -> Self {
        let classes = strip.classes.len();
        let class_of = Class::by_vertex(&strip.classes, strip.size);
        let mut listed = Vec::with_capacity(strip.edges.len());
        let mut present = vec![(0u64, 0); strip.layers.len() * classes * classes / 64 + 1];
        for (source, row) in (0..).zip(&strip.rows) {
            for edge in &strip.edges[row.edges.start as usize..row.edges.end as usize] {
                let (layer, target) =
                    strip.layered.as_ref().map_or((0, edge.source), |layered| layered.slots[edge.source as usize]);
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
    pub fn kinds_between(&self, layer: usize, source: usize, targets: &Range<usize>) -> Range<usize> {
        let first = (layer * self.classes + source) * self.classes;
        self.rank(first + targets.start)..self.rank(first + targets.end)
    }

    #[inline(always)]
    pub fn links_of(&self, kinds: Range<usize>) -> [u32; 2] {
        [self.kinds[kinds.start].1, self.kinds[kinds.end].1]
    }
}
