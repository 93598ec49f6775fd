//! The result matrix. Units arrive in the lineups' sorted order, so that their writes are contiguous;
//! one pass at the end mirrors the triangle and another restores the caller's order.

use std::sync::{Mutex, PoisonError};

use ndarray::Array3;
use rayon::prelude::*;

use super::run::{self, Job, Unit};
use super::{Context, Tally};
use crate::Result;

/// Rows that are mirrored together: each read then brings in whole cache lines.
const MIRROR_ROWS: usize = 32;

/// Solves the job into `values`, which has the job's shape for each λ.
pub(super) fn solve_into(context: Context<'_>, job: Job<'_>, careful: bool, values: &mut Array3<f64>) -> Result<Tally> {
    let (_, height, width) = values.dim();
    let values = values.as_slice_mut().expect("results are in standard layout");
    let rows: Vec<_> = values.chunks_mut(width).map(Mutex::new).collect();
    let sink = |unit: &Unit, entries: &[f64]| {
        let (positions, columns) = (job.rows.span(unit.row..unit.row + 1), job.columns.span(unit.columns.clone()));
        for (index, entries) in entries.chunks(columns.len()).enumerate() {
            let (lambda, position) = (index / positions.len(), positions.start + index % positions.len());
            let row = &rows[lambda * height + unit.listed.unwrap_or(job.rows.firsts[position])];
            let first = if job.listed { 0 } else { columns.start };
            row.lock().unwrap_or_else(PoisonError::into_inner)[first..][..entries.len()].copy_from_slice(entries);
        }
    };
    let mut tally = run::run(context, job, careful, &sink)?;
    drop(rows);
    if !job.listed {
        let began = std::time::Instant::now();
        values.par_chunks_mut(height * width).for_each(|matrix| unsort(job, matrix, width));
        tally.assembly_seconds = began.elapsed().as_secs_f64();
    }
    Ok(tally)
}

/// The row of each member's first graph holds its entries by position. This makes the matrix whole.
fn unsort(job: Job<'_>, matrix: &mut [f64], width: usize) {
    let (mut solved, mut copies): (Vec<_>, Vec<_>) = (Vec::new(), Vec::new());
    solved.resize_with(job.rows.firsts.len(), Default::default);
    for (index, (row, &position)) in matrix.chunks_mut(width).zip(&job.rows.positions).enumerate() {
        if job.rows.firsts[position] == index { solved[position] = row } else { copies.push((row, position)) }
    }
    if job.is_mirrored() {
        mirror(&mut solved);
    }
    let sorted = job.columns.firsts.len();
    solved.par_iter_mut().with_min_len(1 + (1 << 14) / width).for_each_init(Vec::new, |by_position, row| {
        by_position.clear();
        by_position.extend_from_slice(&row[..sorted]);
        row.iter_mut().zip(&job.columns.positions).for_each(|(entry, &position)| *entry = by_position[position]);
    });
    copies
        .into_par_iter()
        .with_min_len(1 + (1 << 14) / width)
        .for_each(|(row, position)| row.copy_from_slice(solved[position]));
}

/// Copies the upper triangle of the square that `rows` begin with into the lower one.
pub(super) fn mirror(rows: &mut [&mut [f64]]) {
    let halves = rows.iter_mut().enumerate().map(|(diagonal, row)| row.split_at_mut(diagonal));
    let (mut lower, upper): (Vec<_>, Vec<_>) = halves.map(|(lower, upper)| (lower, &*upper)).unzip();
    lower.par_chunks_mut(MIRROR_ROWS).enumerate().for_each(|(block, rows)| {
        let first = block * MIRROR_ROWS;
        // Eight columns at a time fill a cache line of each row.
        for (chunk, sources) in upper[..first + rows.len()].chunks(8).enumerate() {
            for (row, entries) in (first..).zip(rows.iter_mut()) {
                let entries = entries.get_mut(8 * chunk..).unwrap_or_default();
                for (column, (entry, source)) in (8 * chunk..).zip(entries.iter_mut().zip(sources)) {
                    *entry = source[row - column];
                }
            }
        }
    });
}
