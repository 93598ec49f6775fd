//! Which entries are asked for.

use ndarray::Array1;

use crate::plan::SideCache;
use crate::prepare::GraphSet;

/// Some graphs of a set, in the order of the result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Selection<'a> {
    pub set: &'a GraphSet,
    pub graphs: &'a [usize],
    /// Where earlier requests for the same graphs have left what they prepared.
    pub cache: Option<&'a SideCache>,
}

impl<'a> Selection<'a> {
    /// `whole` is the cache for all the admitted graphs of the set.
    pub fn new(set: &'a GraphSet, graphs: &'a [usize], whole: Option<&'a SideCache>) -> Self {
        let is_whole = graphs.len() + set.refused.len() == set.len() && graphs.is_sorted_by(|a, b| a < b);
        Self { set, graphs, cache: whole.filter(|_| is_whole) }
    }

    /// The parts of the graph at an index of the result.
    pub fn levels(&self, index: usize) -> usize {
        self.set.parts_of(self.graphs[index]).len()
    }

    /// The part at one level for each of these indices.
    pub fn parts(&self, indices: &[usize], level: usize) -> Vec<usize> {
        indices.iter().map(|&index| self.set.parts_of(self.graphs[index]).start + level).collect()
    }

    /// The reciprocal root of each graph's value with itself at the first λ, or 0 where that is. None may be shifted.
    pub fn normalisers(self) -> Array1<f64> {
        let total =
            |&graph: &usize| self.set.cores_of(graph).map(|core| core.self_kernels()[0].total_at(0.0)).sum::<f64>();
        self.graphs.iter().map(total).map(|total| if total > 0.0 { 1.0 / total.sqrt() } else { 0.0 }).collect()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    pub rows: Selection<'a>,
    pub columns: Selection<'a>,
    /// Row i against column i only, which gives a single column of values.
    pub listed: bool,
}

impl<'a> Request<'a> {
    pub fn sides(&self) -> [Selection<'a>; 2] {
        [self.rows, self.columns]
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.rows.graphs.len(), if self.listed { 1 } else { self.columns.graphs.len() })
    }

    /// The indices of the rows and of the columns whose cores reach a level.
    pub fn reaching(&self, level: usize) -> [Vec<usize>; 2] {
        let sides = self.sides();
        let reaches = |side: usize, index: usize| {
            sides[side].levels(index) > level && (!self.listed || sides[1 - side].levels(index) > level)
        };
        [0, 1].map(|side| (0..sides[side].graphs.len()).filter(|&index| reaches(side, index)).collect())
    }

    /// Whether one triangle is enough.
    pub fn is_mirrored(&self) -> bool {
        !self.listed && std::ptr::eq(self.rows.set, self.columns.set) && self.rows.graphs == self.columns.graphs
    }
}
