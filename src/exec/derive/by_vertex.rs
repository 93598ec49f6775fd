//! Each vertex's share of a value: the walks that start there.

use std::sync::{Mutex, PoisonError};

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, Zip};
use rayon::prelude::*;

use super::level::with_levels;
use super::on_reference::walks;
use super::worker::{self, Solved};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::exec::selection::{Request, Selection};
use crate::exec::stats::RunStats;
use crate::limits::MAX_STEPS;
use crate::plan::Derivation;
use crate::prepare::Cells;
use crate::routes::{Pairs, Wanted};

/// Writes a row for each vertex of each row graph into its zeroed `shares`. `values` are the request's entries.
pub(crate) fn by_vertex(
    context: Context<'_>,
    request: Request<'_>,
    values: ArrayView2<'_, f64>,
    shares: Vec<ArrayViewMut2<'_, f64>>,
) -> Result<RunStats> {
    let (side, shares) = (request.rows, shares.into_iter().map(Mutex::new).collect::<Vec<_>>());
    let of_graph = |index: usize| shares[index].lock().unwrap_or_else(PoisonError::into_inner);
    let ((), stats) = with_levels(context, request, &Wanted::Starts, |levels, stats| {
        (0..shares.len()).for_each(|index| of_graph(index).fill(0.0));
        for level in levels {
            let (rows, columns) = (level.indices(0), level.indices(1));
            let cells = |(index, &graph): (usize, &usize)| {
                let Some((core, vertices)) =
                    (side.levels(index) > level.number).then(|| side.set.core(context.spec, graph, level.number))
                else {
                    return Ok(None);
                };
                Cells::of(context.for_preparing(), core, &|| side.set.id(graph)).map(|cells| Some((cells, vertices)))
            };
            let cells = side.graphs.par_iter().enumerate().map(cells).collect::<Result<Vec<_>>>()?;
            let sink = |Solved { pairs, firsts, slopes }: Solved<'_>, _: &mut [f64]| {
                for (row, column, slopes) in Wanted::Starts.by_pair(pairs, slopes) {
                    for (index, (cells, vertices)) in
                        rows[firsts[0] + row].iter().filter_map(|&index| Some((index, cells[index].as_ref()?)))
                    {
                        let mut shares = of_graph(index);
                        for &column in &columns[firsts[1] + column] {
                            for ((&v, &cell), start) in vertices.iter().zip(&cells.of_vertex).zip(&cells.start) {
                                shares[(v, column)] += start * slopes[cell as usize];
                            }
                        }
                    }
                }
            };
            worker::run(context, &level, 0, &sink, stats)?;
        }
        Ok(())
    })?;
    let [a, b] = request.sides().map(Selection::normalisers);
    (0..shares.len()).into_par_iter().for_each(|index| {
        let mut shares = of_graph(index);
        if context.spec.normalize {
            *shares *= &(&b * a[index]);
        }
        let sizes = shares.fold_axis(Axis(0), 0.0, |sum, share| sum + share.abs());
        let missing =
            Zip::from(values.row(index)).and(&shares.sum_axis(Axis(0))).and(&sizes).map_collect(missing_share);
        Zip::from(&mut *shares).and_broadcast(&missing).for_each(|share, missing| *share += missing * share.abs());
    });
    Ok(stats)
}

/// What each share must gain, by its size, for them to add up to a value that is closer than they are.
fn missing_share(value: &f64, sum: &f64, size: &f64) -> f64 {
    if *size > 0.0 { (value - sum) / size } else { 0.0 }
}

/// The share of each pair of vertices in the `value` of a request for one entry.
pub(crate) fn alignment(context: Context<'_>, request: Request<'_>, value: f64) -> Result<Array2<f64>> {
    let ([a, b], lambda) = (request.sides().map(|side| (side.set, side.graphs[0])), context.series.lambdas[0]);
    let id = || a.0.id(a.1);
    let (mut shares, _) =
        with_levels(context, request, &Wanted::Starts, |levels, _| {
            let (shares, _held) =
                context.runtime.budget.zeroed((1, a.0.graph(a.1).vertex_count(), b.0.graph(b.1).vertex_count()))?;
            let mut shares = shares.index_axis_move(Axis(0), 0);
            for level in levels {
                let [rows, columns] = level.sides().map(|side| &side.all);
                let way = Derivation::reference(context, Pairs { rows, columns })
                    .ok_or_else(|| Error::NotConverged { lambda, steps: MAX_STEPS, graph: id() })?;
                let [(ours, rows), (theirs, columns)] =
                    [a, b].map(|(set, graph)| set.core(context.spec, graph, level.number));
                let found = walks(context, (ours, theirs), way, &[], &id)?;
                for ((i, j), walks) in found.by_start.indexed_iter() {
                    shares[(rows[i], columns[j])] += found.starts[0][i] * walks * found.starts[1][j];
                }
            }
            Ok(shares)
        })?;
    if context.spec.normalize {
        shares *= request.rows.normalisers()[0] * request.columns.normalisers()[0];
    }
    let missing = missing_share(&value, &shares.sum(), &shares.abs().sum());
    Ok(shares.mapv_into(|share| share + missing * share.abs()))
}
