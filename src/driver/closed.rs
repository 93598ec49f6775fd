//! The closed-form route: a vector for each graph, and one thin matrix product for each λ.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, Array3, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::assemble::mirror;
use super::finisher::normalised;
use super::lineup::Lineup;
use super::run::Job;
use super::tally::{Candidate, MOST_CANDIDATES};
use super::{Context, Tally};
use crate::backend::Member;
use crate::backend::cpu::closed_form;
use crate::{Progress, Result, Route, hash};

/// Rows of the result that one thread multiplies at a time.
const BLOCK_ROWS: usize = 64;

/// For each λ, a row for each graph of a lineup. The terms run backwards, so the largest is added last.
pub(super) type Features = Vec<Array2<f64>>;

/// A graph's walk part and whole value with itself.
pub(super) fn own_values(context: Context<'_>, member: &Member, lambda: f64, terms: usize) -> (f64, f64) {
    let cartesian = context.model.options.is_cartesian();
    let mut features = vec![0.0; terms];
    closed_form::features(member, context.sum, lambda, cartesian, &mut features);
    let base = features[0] * features[0];
    let walks = if cartesian {
        let (features, mut coupling) = (Array1::from(features), closed_form::coupling(context.sum, terms));
        coupling[(0, 0)] = 0.0;
        features.dot(&coupling.dot(&features))
    } else {
        features[1..].iter().rev().map(|feature| feature * feature).sum()
    };
    (walks, walks + base)
}

fn features(context: Context<'_>, lineup: &Lineup, terms: &[usize]) -> Features {
    let of_lambda = |(&lambda, &terms): (&f64, &usize)| {
        let mut all = vec![0.0; lineup.firsts.len() * terms];
        all.par_chunks_mut(terms).zip(&lineup.all.members).with_min_len(16).for_each(|(row, member)| {
            closed_form::features(member, context.sum, lambda, context.model.options.is_cartesian(), row);
        });
        Array2::from_shape_fn((lineup.parts.len(), terms), |(index, term)| {
            all[(lineup.positions[index] + 1) * terms - 1 - term]
        })
    };
    context.sum.lambdas.iter().zip(terms).map(of_lambda).collect()
}

/// The terms at each λ, if the closed form serves the whole job.
pub(super) fn terms(job: Job<'_>) -> Option<Vec<usize>> {
    Some(job.rows.terms.as_ref()?.iter().zip(job.columns.terms.as_ref()?).map(|(a, b)| *a.max(b)).collect())
}

pub(super) fn solve_into(
    context: Context<'_>,
    job: Job<'_>,
    terms: &[usize],
    values: &mut Array3<f64>,
) -> Result<Tally> {
    // A fitted set keeps its vectors, which serve unless a new graph needs more terms.
    let kept = job.columns.terms.as_deref() == Some(terms);
    let columns = match job.columns.features.get().filter(|_| kept) {
        Some(features) => features,
        None if kept => {
            // Not inside `get_or_init`: a thread that blocked there could be one that this work waits for.
            let fresh = features(context, job.columns, terms);
            job.columns.features.get_or_init(|| fresh)
        }
        None => &features(context, job.columns, terms),
    };
    let rows = if job.is_mirrored() { columns } else { &features(context, job.rows, terms) };

    let (options, monitor, done) = (&context.model.options, &context.runtime.monitor, AtomicU64::new(0));
    let (all_rows, width) = ((values.len_of(Axis(0)) * job.shape().0) as u64, job.shape().1);
    for (lambda, mut matrix) in values.outer_iter_mut().enumerate() {
        let coupled = options
            .is_cartesian()
            .then(|| rows[lambda].dot(&closed_form::coupling(context.sum, terms[lambda]).slice(s![..;-1, ..;-1])));
        let (rows, columns) = (coupled.as_ref().unwrap_or(&rows[lambda]), &columns[lambda]);
        let matrix = matrix.as_slice_mut().expect("results are in standard layout");
        matrix.par_chunks_mut(BLOCK_ROWS * width).enumerate().try_for_each(|(block, entries)| {
            monitor.check()?;
            let indices = block * BLOCK_ROWS..block * BLOCK_ROWS + entries.len() / width;
            let mut entries =
                ArrayViewMut2::from_shape((indices.len(), width), entries).expect("a block is whole rows");
            if job.listed {
                entries
                    .iter_mut()
                    .zip(indices.clone())
                    .for_each(|(entry, index)| *entry = rows.row(index).dot(&columns.row(index)));
            } else if indices.len() == 1 {
                entries.row_mut(0).assign(&columns.dot(&rows.row(indices.start)));
            } else {
                general_mat_mul(1.0, &rows.slice(s![indices.clone(), ..]), &columns.t(), 0.0, &mut entries);
            }
            if options.normalize {
                for (row, entries) in indices.clone().zip(entries.rows_mut()) {
                    for (column, entry) in (if job.listed { row } else { 0 }..).zip(entries) {
                        *entry = normalised(*entry, (job.rows.member(row), job.columns.member(column)), lambda);
                    }
                }
            }
            let done = u128::from(done.fetch_add(indices.len() as u64, Relaxed) + indices.len() as u64);
            monitor.report(Progress {
                done: (done * u128::from(job.pairs()) / u128::from(all_rows)) as u64,
                total: job.pairs(),
            });
            Ok(())
        })?;
        // Only where both factors are the same and every row went through the same kernel is the product symmetric to the bit.
        if job.is_mirrored() && (coupled.is_some() || width % BLOCK_ROWS == 1) {
            mirror(&mut matrix.chunks_mut(width).collect::<Vec<_>>());
        }
    }

    let (error_bound, cost) = (closed_form::TRUNCATION * context.sum.tolerance, 10.0 * job.pairs() as f64);
    let mut tally = Tally { error_bound, cost, ..Tally::default() };
    let route = tally.routes.entry((Route::ClosedForm, true)).or_default();
    route.pairs = job.pairs();
    for turn in (0..job.pairs().min(MOST_CANDIDATES as u64)).map(hash::mix) {
        let row = turn as usize % job.shape().0;
        route.offer(Candidate { turn, row, column: if job.listed { row } else { (turn >> 32) as usize % width } });
    }
    Ok(tally)
}
