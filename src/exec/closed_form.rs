//! A request that the closed form serves as a whole: one thin matrix product for each λ, in the result's order.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayViewMut2, ArrayViewMut3, s};
use rayon::prelude::*;

use super::assemble::mirror;
use super::entry::normalised;
use super::stats::RunStats;
use crate::accuracy::{Candidate, Sample};
use crate::config::{Progress, Route};
use crate::context::Context;
use crate::error::Result;
use crate::hash;
use crate::plan::{ClosedForm, Sides};
use crate::routes::closed_form::TRUNCATION;

/// Rows of the result that one thread multiplies at a time: enough for the matrix product to reach its speed.
const BLOCK_ROWS: usize = 64;

pub(super) fn solve_into(
    context: Context<'_>,
    sides: Sides<'_>,
    closed: &ClosedForm<'_>,
    mut values: ArrayViewMut3<'_, f64>,
) -> Result<RunStats> {
    let (monitor, done, (lambdas, height, width)) = (&context.runtime.monitor, AtomicU64::new(0), values.dim());
    for (lambda, mut matrix) in values.outer_iter_mut().enumerate() {
        let ((rows, columns), matrix) =
            (closed.at(lambda), matrix.as_slice_mut().expect("results are in standard layout"));
        matrix.par_chunks_mut(BLOCK_ROWS * width).enumerate().try_for_each(|(block, entries)| {
            monitor.check()?;
            let indices = block * BLOCK_ROWS..block * BLOCK_ROWS + entries.len() / width;
            let mut entries =
                ArrayViewMut2::from_shape((indices.len(), width), entries).expect("a block is whole rows");
            if sides.listed {
                entries
                    .iter_mut()
                    .zip(indices.clone())
                    .for_each(|(entry, index)| *entry = rows.row(index).dot(&columns.row(index)));
            } else if indices.len() == 1 {
                entries.row_mut(0).assign(&columns.dot(&rows.row(indices.start)));
            } else {
                general_mat_mul(1.0, &rows.slice(s![indices.clone(), ..]), &columns.t(), 0.0, &mut entries);
            }
            if context.spec.normalize {
                for (row, entries) in indices.clone().zip(entries.rows_mut()) {
                    let graph = sides.rows.graphs.at_index(row);
                    for (column, entry) in (if sides.listed { row } else { 0 }..).zip(entries) {
                        *entry = normalised(*entry, (graph, sides.columns.graphs.at_index(column)), lambda);
                    }
                }
            }
            let done = u128::from(done.fetch_add(indices.len() as u64, Relaxed) + indices.len() as u64);
            let done = (done * u128::from(sides.count()) / (lambdas * height) as u128) as u64;
            monitor.report(Progress { done, total: sides.count() });
            Ok(())
        })?;
        // Only where both factors are the same and every row went through the same kernel is the product symmetric to the bit.
        if sides.is_mirrored() && (context.spec.is_cartesian() || width % BLOCK_ROWS == 1) {
            mirror(&mut matrix.chunks_mut(width).collect::<Vec<_>>());
        }
    }

    let mut stats = RunStats { error_bound: TRUNCATION * context.series.tolerance, ..RunStats::default() };
    let sample = stats.routes.entry((Route::ClosedForm, true)).or_default();
    sample.pairs = sides.count();
    for turn in (0..sides.count().min(Sample::SIZE)).map(hash::mix) {
        let row = turn as usize % height;
        sample.offer(Candidate { turn, row, column: if sides.listed { row } else { (turn >> 32) as usize % width } });
    }
    Ok(stats)
}
