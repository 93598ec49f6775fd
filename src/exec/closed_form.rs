//! A request that the closed form serves as a whole: one thin matrix product for each λ, in the result's order.

use ndarray::ArrayViewMut3;
use rayon::prelude::*;

use super::assemble::mirror;
use super::entry::normalised;
use super::inner_products::{self, RowPart, SHORT};
use super::stats::RunStats;
use crate::config::Route;
use crate::context::Context;
use crate::error::Result;
use crate::plan::{ClosedForm, Sides};

pub(super) fn solve_into(
    context: Context<'_>,
    sides: Sides<'_>,
    closed: &ClosedForm<'_>,
    mut values: ArrayViewMut3<'_, f64>,
) -> Result<RunStats> {
    let (lambdas, height, width) = values.dim();
    let advance = &inner_products::progress(&context.runtime.monitor, lambdas * height, sides.count());
    for (lambda, mut matrix) in values.outer_iter_mut().enumerate() {
        let ((rows, columns), matrix) =
            (closed.at(lambda), matrix.as_slice_mut().expect("results are in standard layout"));
        let normalise = |(row, first, entries): RowPart<'_>| {
            for (column, entry) in (first..).zip(entries).take_while(|_| context.spec.normalize) {
                let graphs = (sides.rows.graphs.at_index(row), sides.columns.graphs.at_index(column));
                *entry = normalised(*entry, graphs, lambda);
            }
        };
        if sides.listed {
            matrix.par_chunks_mut(1).enumerate().for_each(|(index, entry)| {
                entry[0] = rows.row(index).dot(&columns.row(index));
                normalise((index, index, entry));
            });
            advance(height)?;
            continue;
        }
        let is_mirrored = sides.is_mirrored() && (rows.ncols() > SHORT || context.spec.is_cartesian());
        inner_products::multiply([rows.view(), columns.view()], is_mirrored, matrix, normalise, advance)?;
        if is_mirrored {
            mirror(&mut matrix.chunks_mut(width).collect::<Vec<_>>());
        }
    }
    let mut stats = RunStats { error_bound: context.series.closed_form_error(), ..RunStats::default() };
    stats
        .routes
        .insert((Route::ClosedForm, true), inner_products::sample(sides.count(), (height, width), sides.listed));
    Ok(stats)
}
