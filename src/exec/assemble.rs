//! The result matrix. Tasks arrive in the sides' sorted order, so that their writes are contiguous;
//! one pass at the end mirrors the triangle and another restores the caller's order.

use std::sync::{Mutex, PoisonError};

use ndarray::ArrayViewMut3;
use rayon::prelude::*;

use super::queue::{Grid, Task};
use super::stats::RunStats;
use crate::context::Context;
use crate::error::Result;
use crate::plan::Plan;
use crate::prepare::GraphSet;
use crate::routes::SortedGraphs;

/// Entries that are worth handing to another thread.
const LEAST_ENTRIES: usize = 1 << 14;
/// Rows that are mirrored together: each read then brings in whole cache lines.
const MIRROR_ROWS: usize = 32;

/// Solves the plan's pairs into `values`, which has their shape for each λ.
pub(super) fn solve_into(
    context: Context<'_>,
    plan: &Plan<'_>,
    sets: [&GraphSet; 2],
    mut values: ArrayViewMut3<'_, f64>,
) -> Result<RunStats> {
    let ((_, height, width), sides) = (values.dim(), plan.sides);
    let grid = Grid { sides: [&sides.rows.graphs, &sides.columns.graphs], is_mirrored: sides.is_mirrored() };
    let values = values.as_slice_mut().expect("results are in standard layout");
    let rows: Vec<_> = values.chunks_mut(width).map(Mutex::new).collect();
    let sink = |task: &Task, entries: &[f64]| {
        let (positions, columns) = grid.positions(task);
        for (index, entries) in entries.chunks(columns.len()).enumerate() {
            let (lambda, position) = (index / positions.len(), positions.start + index % positions.len());
            let row = &rows[lambda * height + task.listed.unwrap_or(sides.rows.graphs.firsts[position])];
            let first = if sides.listed { 0 } else { columns.start };
            row.lock().unwrap_or_else(PoisonError::into_inner)[first..][..entries.len()].copy_from_slice(entries);
        }
    };
    let mut stats = super::values::run(context, plan, grid, sets, &sink)?;
    drop(rows);
    if !sides.listed {
        let began = std::time::Instant::now();
        values.par_chunks_mut(height * width).for_each(|matrix| unsort(grid.sides, grid.is_mirrored, matrix, width));
        stats.assembly_seconds = began.elapsed().as_secs_f64();
    }
    Ok(stats)
}

/// The row of each position's first index holds its entries by position. This makes the matrix whole.
pub(super) fn unsort([rows, columns]: [&SortedGraphs; 2], is_mirrored: bool, matrix: &mut [f64], width: usize) {
    let (mut solved, mut copies): (Vec<_>, Vec<_>) = (Vec::new(), Vec::new());
    solved.resize_with(rows.firsts.len(), Default::default);
    for (index, (row, &position)) in matrix.chunks_mut(width).zip(&rows.positions).enumerate() {
        if rows.firsts[position] == index { solved[position] = row } else { copies.push((row, position)) }
    }
    if is_mirrored {
        mirror(&mut solved);
    }
    let least_rows = 1 + LEAST_ENTRIES / width;
    solved.par_iter_mut().with_min_len(least_rows).for_each_init(Vec::new, |by_position, row| {
        by_position.clear();
        by_position.extend_from_slice(&row[..columns.firsts.len()]);
        row.iter_mut().zip(&columns.positions).for_each(|(entry, &position)| *entry = by_position[position]);
    });
    copies.into_par_iter().with_min_len(least_rows).for_each(|(row, position)| row.copy_from_slice(solved[position]));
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
