//! What the routes for derivatives are asked for, and how their answer is laid out.

use std::ops::Range;

use super::block::Pairs;
use crate::config::KernelSpec;
use crate::expression::Expression;
use crate::prepare::UniqueGraph;

/// The place of each kind of number among a kernel's parameters. The first of all is λ, or Q.
#[derive(Clone, Debug)]
pub(crate) struct ParameterPlaces {
    pub vertex: Range<usize>,
    pub edge: Range<usize>,
    /// The start table's, and the stop table's.
    pub ends: [Range<usize>; 2],
}

impl ParameterPlaces {
    pub fn of(spec: &KernelSpec) -> Self {
        let mut end = 1;
        let mut next = |count: usize| {
            end += count;
            end - count..end
        };
        let numbers = |kernel: &Option<Expression>| kernel.as_ref().map_or(0, |kernel| kernel.numbers().len());
        Self {
            vertex: next(numbers(&spec.vertex_kernel)),
            edge: next(numbers(&spec.edge_kernel)),
            ends: [next(spec.start.rows().len()), next(spec.stop.rows().len())],
        }
    }

    pub fn count(&self) -> usize {
        self.ends[1].end
    }
}

/// The derivatives of each pair's unnormalised value. They are listed pair by pair.
#[derive(Clone, Debug)]
pub(crate) enum Wanted {
    Parameters(ParameterPlaces),
    /// By the start weight of each vertex of the row graph's operator.
    Starts,
}

impl Wanted {
    /// How many a pair with this row graph has.
    pub fn count(&self, row: &UniqueGraph) -> usize {
        match self {
            Self::Parameters(places) => places.count(),
            Self::Starts => row.len(),
        }
    }

    /// Each pair's row and column in the block, and its part of `slopes`.
    pub fn by_pair<'a>(
        &'a self,
        pairs: Pairs<'a>,
        mut slopes: &'a [f64],
    ) -> impl Iterator<Item = (usize, usize, &'a [f64])> {
        let places =
            (0..pairs.rows.len()).flat_map(move |row| (0..pairs.columns.len()).map(move |column| (row, column)));
        places.map(move |(row, column)| {
            (row, column, slopes.split_off(..self.count(&pairs.rows.graphs[row])).expect("every pair has its part"))
        })
    }
}

/// How the walks are summed. The steps are known beforehand, so no pair needs an inner product on the way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Summation {
    /// The geometric series as a linear system, by Chebyshev's iteration for real eigenvalues within ±`interval`.
    /// An interval of 0 gives the plain series.
    Solve { steps: usize, interval: f64 },
    /// Term by term, keeping each for the way back.
    Terms { steps: usize },
}

impl Summation {
    pub fn steps(self) -> usize {
        let (Self::Solve { steps, .. } | Self::Terms { steps }) = self;
        steps
    }
}
