//! The derivatives by the parameters: as a stack of matrices, and as its product with a given matrix.

use std::sync::{Mutex, PoisonError};

use ndarray::{Array1, Array2, Array3, ArrayView2, ArrayViewMut3, Axis, Zip};
use rayon::prelude::*;

use super::level::{Level, with_levels};
use super::worker::{self, Solved};
use crate::context::Context;
use crate::error::Result;
use crate::exec::assemble::unsort;
use crate::exec::request::answer;
use crate::exec::selection::{Request, Selection};
use crate::exec::stats::RunStats;
use crate::routes::{ParameterPlaces, Wanted};

/// The derivatives by parameter, row and column. `values` are the request's entries.
pub(crate) fn gradient(
    context: Context<'_>,
    request: Request<'_>,
    values: ArrayView2<'_, f64>,
) -> Result<(Array3<f64>, RunStats)> {
    let (places, budget) = (ParameterPlaces::of(context.spec), &context.runtime.budget);
    let (count, wanted, (height, width)) = (places.count(), Wanted::Parameters(places), request.shape());
    let ((mut stack, _held), mut stats) = with_levels(context, request, &wanted, |levels, stats| {
        let (mut stack, held) = budget.zeroed((count, height, width))?;
        for level in levels {
            if level.number == 0 {
                solve_into(context, &level, stack.view_mut(), stats)?;
                continue;
            }
            let [rows, columns] = &level.chosen;
            let (mut part, _held) = budget.zeroed((count, rows.len(), columns.len()))?;
            solve_into(context, &level, part.view_mut(), stats)?;
            part.indexed_iter()
                .for_each(|((parameter, row, column), slope)| stack[(parameter, rows[row], columns[column])] += slope);
        }
        Ok((stack, held))
    })?;
    if context.spec.normalize && !stack.is_empty() {
        let ([a, b], [own_a, own_b]) =
            (request.sides().map(Selection::normalisers), own_slopes(context, request, &wanted, &mut stats)?);
        let rows = stack.as_slice_mut().expect("results are in standard layout").par_chunks_mut(width);
        rows.enumerate().for_each(|(index, slopes)| {
            let (parameter, row) = (index / height, index % height);
            let (normaliser, own) = (a[row], own_a[(parameter, row)]);
            Zip::from(slopes).and(values.row(row)).and(&b).and(own_b.row(parameter)).for_each(
                |slope, value, other, others_own| {
                    *slope = *slope * (normaliser * other) - value * (own + others_own);
                },
            );
        });
    }
    Ok((stack, stats))
}

fn solve_into(
    context: Context<'_>,
    level: &Level<'_>,
    mut stack: ArrayViewMut3<'_, f64>,
    stats: &mut RunStats,
) -> Result<()> {
    let ((count, height, width), [rows, columns]) = (stack.dim(), level.sides());
    let stack = stack.as_slice_mut().expect("results are in standard layout");
    let mut by_row: Vec<Vec<&mut [f64]>> = (0..height).map(|_| Vec::with_capacity(count)).collect();
    stack.chunks_mut(width).enumerate().for_each(|(index, row)| by_row[index % height].push(row));
    let by_row: Vec<_> = by_row.into_iter().map(Mutex::new).collect();
    let sink = |Solved { pairs, firsts, slopes }: Solved<'_>, _: &mut [f64]| {
        for (&row, slopes) in rows.firsts[firsts[0]..].iter().zip(slopes.chunks(count * pairs.columns.len())) {
            for (parameter, entries) in
                by_row[row].lock().unwrap_or_else(PoisonError::into_inner).iter_mut().enumerate()
            {
                entries[firsts[1]..]
                    .iter_mut()
                    .zip(slopes.chunks(count))
                    .for_each(|(entry, slopes)| *entry = slopes[parameter]);
            }
        }
    };
    worker::run(context, level, 0, &sink, stats)?;
    drop(by_row);
    stack.par_chunks_mut(height * width).for_each(|matrix| unsort([rows, columns], level.is_mirrored, matrix, width));
    Ok(())
}

/// For the rows and for the columns, by parameter and graph: the derivative of half the logarithm of its self-kernel.
fn own_slopes(
    context: Context<'_>,
    request: Request<'_>,
    wanted: &Wanted,
    stats: &mut RunStats,
) -> Result<[Array2<f64>; 2]> {
    let count = ParameterPlaces::of(context.spec).count();
    let mut of_side = |side: Selection<'_>| {
        let (own, counted) =
            with_levels(context, Request { rows: side, columns: side, listed: true }, wanted, |levels, stats| {
                let own = Mutex::new(Array2::zeros((count, side.graphs.len())));
                for level in levels {
                    let indices = level.indices(0);
                    let sink = |Solved { firsts, slopes, .. }: Solved<'_>, _: &mut [f64]| {
                        let mut own = own.lock().unwrap_or_else(PoisonError::into_inner);
                        indices[firsts[0]]
                            .iter()
                            .for_each(|&index| own.column_mut(index).scaled_add(0.5, &ndarray::aview1(slopes)));
                    };
                    worker::run(context, &level, 0, &sink, stats)?;
                }
                Ok(own.into_inner().unwrap_or_else(PoisonError::into_inner))
            })?;
        stats.merge_checks(counted);
        Ok(own * side.normalisers().pow2())
    };
    let rows = of_side(request.rows)?;
    let columns = if request.is_mirrored() { rows.clone() } else { of_side(request.columns)? };
    Ok([rows, columns])
}

/// Σ weight · derivative over all entries, for each parameter.
pub(crate) fn weighted_gradient(
    context: Context<'_>,
    request: Request<'_>,
    weights: ArrayView2<'_, f64>,
) -> Result<(Array1<f64>, RunStats)> {
    let (places, normalize) = (ParameterPlaces::of(context.spec), context.spec.normalize);
    let (count, wanted) = (places.count(), Wanted::Parameters(places));
    let (mut total, mut stats) = with_levels(context, request, &wanted, |levels, stats| {
        let [a, b] =
            request.sides().map(|side| if normalize { side.normalisers() } else { Array1::ones(side.graphs.len()) });
        let mut total = Array1::zeros(count);
        for level in levels {
            let (rows, columns) = (level.indices(0), level.indices(1));
            let sink = |Solved { pairs, firsts, slopes }: Solved<'_>, sums: &mut [f64]| {
                let stands_for_mirror = level.is_mirrored && firsts[0] != firsts[1];
                let weight = |row: usize, column: usize| {
                    (weights[(row, column)] + if stands_for_mirror { weights[(column, row)] } else { 0.0 })
                        * (a[row] * b[column])
                };
                for (row, column, slopes) in wanted.by_pair(pairs, slopes) {
                    let (rows, columns) = (&rows[firsts[0] + row], &columns[firsts[1] + column]);
                    let weight: f64 =
                        rows.iter().flat_map(|&row| columns.iter().map(move |&column| weight(row, column))).sum();
                    sums.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += weight * slope);
                }
            };
            total += &Array1::from(worker::run(context, &level, count, &sink, stats)?);
        }
        Ok(total)
    })?;
    if normalize && !weights.is_empty() {
        let (values, counted) = answer(context, request)?;
        let weighted = values.index_axis_move(Axis(0), 0) * weights;
        stats.merge_checks(counted);
        let [own_a, own_b] = own_slopes(context, request, &wanted, &mut stats)?;
        total -= &(own_a.dot(&weighted.sum_axis(Axis(1))) + own_b.dot(&weighted.sum_axis(Axis(0))));
    }
    Ok((total, stats))
}
