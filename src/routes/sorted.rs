//! One side of a request: its distinct graphs, sorted and cut into blocks.

use std::ops::Range;
use std::sync::OnceLock;

use super::block::GraphBlock;
use crate::prepare::{GraphSet, UniqueGraph};

/// The most graphs and vertices of a group of several blocks. A job then has enough pairs to repay planning it, and their
/// scalars still fit a core's second-level cache.
const GROUP_GRAPHS: usize = 32;
const GROUP_VERTICES: usize = 1024;
/// A side has at least about this many groups, so that they can be shared out evenly.
const LEAST_GROUPS: usize = 16;

/// An *index* is a row or column of the result, and a *position* a place among the sorted distinct graphs.
#[derive(Debug)]
pub(crate) struct SortedGraphs {
    /// The position for each index.
    pub positions: Vec<usize>,
    /// For each position, the first index that has it.
    pub firsts: Vec<usize>,
    /// All the graphs by position.
    pub all: GraphBlock,
    pub blocks: Vec<GraphBlock>,
    /// The first position of each block, and an end marker.
    starts: Vec<usize>,
    /// The vertices before each block, and in all.
    vertices_before: Vec<usize>,
    /// The first block of each *group*, and an end marker. A GPU takes a group's blocks as one.
    pub group_starts: Vec<usize>,
    groups: Vec<OnceLock<GraphBlock>>,
}

impl SortedGraphs {
    /// The `parts` of a set, sorted by `rank` and not yet cut.
    pub fn new<K: Ord>(set: &GraphSet, parts: &[usize], rank: impl Fn(&UniqueGraph) -> K) -> Self {
        let unique = |index: usize| set.unique_index(parts[index]);
        let mut order: Vec<usize> = (0..parts.len()).collect();
        order.sort_by_cached_key(|&index| (rank(set.unique_of(parts[index])), unique(index)));
        let (mut positions, mut firsts) = (vec![0; parts.len()], Vec::new());
        for same in order.chunk_by(|&a, &b| unique(a) == unique(b)) {
            same.iter().for_each(|&index| positions[index] = firsts.len());
            firsts.push(same[0]);
        }
        let all = GraphBlock::of(firsts.iter().map(|&index| set.unique_of(parts[index]).clone()));
        let (blocks, group_starts, groups) = Default::default();
        Self { positions, firsts, all, blocks, starts: vec![0], vertices_before: vec![0], group_starts, groups }
    }

    /// Cuts the graphs into blocks and groups of one `kind`. A block has `most` graphs, or as many as have a `share` of 1.
    pub fn cut<K: PartialEq>(
        &mut self,
        kind: impl Fn(&UniqueGraph) -> K,
        share: impl Fn(&UniqueGraph) -> f64,
        most: usize,
    ) {
        let (mut rest, mut last_kind) = (&self.all.graphs[..], None);
        while let Some(first) = rest.first() {
            let (own_kind, mut filled) = (kind(first), 0.0);
            let fitting = rest.iter().take(most).take_while(|graph| {
                filled += share(graph);
                filled <= 1.0 && kind(graph) == own_kind
            });
            let block = GraphBlock::of(rest.split_off(..fitting.count().max(1)).unwrap_or_default().iter().cloned());
            self.starts.push(self.all.len() - rest.len());
            self.vertices_before.push(self.vertices_before[self.blocks.len()] + block.vertices);
            let grown = self.group_starts.last().copied().unwrap_or(0)..self.blocks.len() + 1;
            let joins = last_kind.as_ref() == Some(&own_kind)
                && self.span(grown.clone()).len() <= GROUP_GRAPHS.min(most)
                && self.vertices(grown) <= GROUP_VERTICES.min(self.all.vertices / LEAST_GROUPS);
            self.group_starts.extend((!joins).then_some(self.blocks.len()));
            self.blocks.push(block);
            last_kind = Some(own_kind);
        }
        self.groups.resize_with(self.group_starts.len(), OnceLock::new);
        self.group_starts.push(self.blocks.len());
    }

    /// The graphs of one block, or of the blocks of one group.
    #[inline]
    pub fn joined(&self, blocks: Range<usize>) -> &GraphBlock {
        if blocks.len() == 1 {
            return &self.blocks[blocks.start];
        }
        let group = &self.groups[self.group_starts.partition_point(|&start| start < blocks.start)];
        group.get_or_init(|| GraphBlock::of(self.all.graphs[self.span(blocks)].iter().cloned()))
    }

    /// The blocks of each group in a range of whole groups.
    #[cfg(feature = "gpu")]
    pub fn groups_in(&self, blocks: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let starts = &self.group_starts[self.group_starts.partition_point(|&start| start < blocks.start)..];
        starts.windows(2).map(|ends| ends[0]..ends[1]).take_while(move |group| group.end <= blocks.end)
    }

    pub fn vertices(&self, blocks: Range<usize>) -> usize {
        self.vertices_before[blocks.end] - self.vertices_before[blocks.start]
    }

    /// The number of indices.
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// The positions of a range of blocks.
    pub fn span(&self, blocks: Range<usize>) -> Range<usize> {
        self.starts[blocks.start]..self.starts[blocks.end]
    }

    pub fn at_index(&self, index: usize) -> &UniqueGraph {
        &self.all.graphs[self.positions[index]]
    }
}
