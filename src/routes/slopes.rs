//! What the routes for derivatives are asked for, and how their answer is laid out.

use std::ops::Range;

use super::block::Pairs;
use crate::config::KernelSpec;
use crate::context::Context;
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

    /// The parameters that the rows of the table of starts (0) or of stops (1) are. Q is a stop weight, and comes first.
    pub fn of_table(&self, spec: &KernelSpec, end: usize) -> Range<usize> {
        if end == 1 && spec.marginalized.is_some() { 0..1 } else { self.ends[end].clone() }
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

/// The weights of Chebyshev's iteration on ±`interval`, from its second iterate on.
pub(super) fn chebyshev_weights(interval: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(2.0), move |weight| Some(1.0 / (1.0 - interval * interval * weight / 4.0))).skip(1)
}

/// What turns λ times the derivative by λ into that by the first parameter. Under Q, λ = (1 − Q)².
pub(super) fn factor_of_lambda(context: Context<'_>) -> f64 {
    context.spec.marginalized.map_or(1.0, |stop| 2.0 * (stop - 1.0)) / context.series.lambdas[0]
}

/// Adds what the routes leave out: the walks of length 0 where they compare no vertices, and the pairs' scales.
pub(super) fn complete_slopes(context: Context<'_>, pairs: Pairs<'_>, wanted: &Wanted, mut slopes: &mut [f64]) {
    let length_0 = if context.spec.is_per_visit() { 0.0 } else { context.series.weight(0) };
    // The derivatives of a graph's own factor in that term, or none if they are all 0.
    let of_graph = |graph: &UniqueGraph| match (wanted, graph.operator()) {
        _ if length_0 == 0.0 => Vec::new(),
        (Wanted::Starts, operator) => operator.stop.clone(),
        (Wanted::Parameters(places), operator) => {
            let mut own = vec![0.0; operator.tabled.as_ref().map_or(0, |_| places.count())];
            for (end, table) in [0, 1].map(|end| (end, places.of_table(context.spec, end))) {
                for (row, [_, factor]) in (0..graph.len()).filter_map(|v| operator.tabled_end(v, end)) {
                    own[table.start + usize::from(row)] += factor;
                }
            }
            own
        }
    };
    let moves_columns = matches!(wanted, Wanted::Parameters(_));
    let of_columns = pairs.columns.graphs.iter().map(|b| if moves_columns { of_graph(b) } else { Vec::new() });
    let of_columns: Vec<_> = of_columns.collect();
    for a in &pairs.rows.graphs {
        let of_row = of_graph(a);
        for (b, of_column) in pairs.columns.graphs.iter().zip(&of_columns) {
            let slopes = slopes.split_off_mut(..wanted.count(a)).expect("every pair has its part");
            for (own, other) in [(&of_row, b), (of_column, a)] {
                slopes.iter_mut().zip(own).for_each(|(slope, own)| *slope += length_0 * other.prepared.ends * own);
            }
            slopes.iter_mut().for_each(|slope| *slope *= a.operator().scale * b.operator().scale);
        }
    }
}
