//! One side of a request: its distinct graphs, sorted and cut into blocks.

use std::ops::Range;
use std::sync::Arc;

use super::block::GraphBlock;
use crate::prepare::{GraphSet, UniqueGraph};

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
        Self { positions, firsts, all, blocks: Vec::new(), starts: vec![0] }
    }

    /// Cuts the graphs into blocks. `next` says how many of those that are left go into the next one.
    pub fn cut(&mut self, next: impl Fn(&[Arc<UniqueGraph>]) -> usize) {
        let mut rest = &self.all.graphs[..];
        while !rest.is_empty() {
            let block = rest.split_off(..next(rest).clamp(1, rest.len())).unwrap_or_default();
            self.blocks.push(GraphBlock::of(block.iter().cloned()));
            self.starts.push(self.all.len() - rest.len());
        }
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
