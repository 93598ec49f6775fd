//! A matrix of inner products between short vectors, in the result's order.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2, s};
use rayon::prelude::*;

use crate::accuracy::{Candidate, Sample};
use crate::config::{Monitor, Progress};
use crate::error::Result;
use crate::hash;

/// Rows that one thread multiplies at a time. All columns are copied for each block, so long vectors want many.
const BLOCK_ROWS: std::ops::RangeInclusive<usize> = 64..=384;
/// Blocks that a matrix is cut into if it can be, so that they are shared out evenly.
const BLOCKS: usize = 12;
/// Up to this length, a product costs less than mirroring it does.
pub(super) const SHORT: usize = 24;

/// A row of a matrix: its index, the column that it begins at, and its entries from there on.
pub(super) type RowPart<'a> = (usize, usize, &'a mut [f64]);

fn by_columns<'a>(vectors: ArrayView2<'a, f64>) -> MatRef<'a, f64> {
    let (count, length) = vectors.dim();
    MatRef::from_column_major_slice(vectors.to_slice().expect("vectors are in standard layout"), length, count)
}

/// Takes the number of rows that are finished, of so many `rows`, and reports their share of `total` pairs.
pub(super) fn progress(monitor: &Monitor, rows: usize, total: u64) -> impl Fn(usize) -> Result<()> + Sync {
    let done = AtomicU64::new(0);
    move |more| {
        let done = done.fetch_add(more as u64, Relaxed) + more as u64;
        monitor.report(Progress { done: (u128::from(done) * u128::from(total) / rows as u128) as u64, total });
        monitor.check()
    }
}

/// Fills `matrix` with the inner product of each of the `rows` with each of the `columns`. If it `is_mirrored`, only the
/// triangle from the diagonal to the right counts. Each row goes through `finish` while it is in cache, and the results
/// come back in order.
///
/// The whole product of [`SHORT`] vectors with themselves is symmetric to the bit.
pub(super) fn multiply<T: Send>(
    [rows, columns]: [ArrayView2<'_, f64>; 2],
    is_mirrored: bool,
    matrix: &mut [f64],
    finish: impl Fn(RowPart<'_>) -> T + Sync,
    advance: impl Fn(usize) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let (width, (height, length)) = (columns.nrows(), rows.dim());
    let block_rows = length.min(height / BLOCKS).clamp(*BLOCK_ROWS.start(), *BLOCK_ROWS.end()).next_multiple_of(16);
    let of_block = |(block, entries): (usize, &mut [f64])| {
        let (top, count) = (block * block_rows, entries.len() / width);
        let left = if is_mirrored { top } else { 0 };
        let rows = rows.slice(s![top..top + count, ..]);
        // ndarray has one kernel for all shapes, and faer faster ones for each.
        if length <= SHORT && height > 1 && !is_mirrored {
            let mut entries = ArrayViewMut2::from_shape((count, width), &mut *entries).expect("a block is whole rows");
            general_mat_mul(1.0, &rows, &columns.t(), 0.0, &mut entries);
        } else {
            let wanted = MatMut::from_column_major_slice_mut(entries, width, count).subrows_mut(left, width - left);
            let columns = by_columns(columns).get(.., left..).transpose();
            matmul(wanted, Accum::Replace, columns, by_columns(rows), 1.0, Par::Seq);
        }
        let finished = (top..).zip(entries.chunks_mut(width)).map(|(row, entries)| {
            let first = if is_mirrored { row } else { 0 };
            finish((row, first, &mut entries[first..]))
        });
        let finished = finished.collect::<Vec<_>>();
        advance(count).map(|()| finished)
    };
    let blocks = matrix.par_chunks_mut(block_rows * width).with_max_len(1).enumerate().map(of_block);
    Ok(blocks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Scattered entries of so many `pairs` in a matrix of this shape. A single column stands for a list of pairs if `listed`.
pub(super) fn sample(pairs: u64, (height, width): (usize, usize), listed: bool) -> Sample {
    let mut sample = Sample::default();
    sample.pairs = pairs;
    for turn in (0..pairs.min(Sample::SIZE)).map(hash::mix) {
        let row = turn as usize % height;
        sample.offer(Candidate { turn, row, column: if listed { row } else { (turn >> 32) as usize % width } });
    }
    sample
}
