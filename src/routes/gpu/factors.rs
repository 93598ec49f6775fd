//! Graphs as vectors, for the routes whose pairs are inner products.

use std::ops::Range;

/// The graphs on either side of such a job, at most. It is `SIDE` in inner_products.wgsl.
pub(crate) const SIDE: usize = 32;

/// Elements whose products are summed together, multiplied by a whole number, and added to one of the job's matrices.
#[derive(Clone, Debug)]
pub(crate) struct PartialSum {
    pub elements: Range<usize>,
    pub factor: u32,
    pub matrix: usize,
}

/// The two sides of a matrix product.
pub(crate) struct Factors<'a> {
    /// By rising element and matrix. They are the same for all jobs of a run.
    pub sums: Vec<PartialSum>,
    pub matrices: usize,
    /// Appends the rows' (0) or the columns' vectors in the job's precision: each element for [`SIDE`] graphs in turn.
    pub write: &'a dyn Fn(usize, &mut Vec<u8>),
}

impl Factors<'_> {
    pub fn elements(&self) -> usize {
        self.sums.last().map_or(0, |sum| sum.elements.end)
    }
}
