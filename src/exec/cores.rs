//! The sum over the graphs' c-cores. Without the core framework it has one term.

use ndarray::ArrayViewMut3;

use super::level;
use super::selection::{Request, Selection};
use super::stats::RunStats;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::prepare::SelfKernel;

/// Each level is normalised by itself, which cannot overflow, and is weighted by its share of each graph's value.
pub(super) fn sum(
    context: Context<'_>,
    request: Request<'_>,
    force_f64: bool,
    mut values: ArrayViewMut3<'_, f64>,
) -> Result<RunStats> {
    let (sides, mut stats) = (request.sides(), RunStats::default());
    if !context.spec.core_framework {
        return level::solve_into(context, request, (0, &request.reaching(0)), force_f64, values);
    }
    values.fill(0.0);
    for (level, chosen) in (0..)
        .map(|level| request.reaching(level))
        .take_while(|chosen| chosen.iter().all(|side| !side.is_empty()))
        .enumerate()
    {
        let [rows, columns] = &chosen;
        let shape = (values.dim().0, rows.len(), if request.listed { 1 } else { columns.len() });
        let (mut part, _held) = context.runtime.budget.zeroed(shape)?;
        let mut counted = level::solve_into(context, request, (level, &chosen), force_f64, part.view_mut())?;
        counted.renumber(rows, columns);
        stats.merge(counted);
        for (lambda, (mut total, part)) in values.outer_iter_mut().zip(part.outer_iter()).enumerate() {
            let column_weights: Vec<f64> =
                columns.iter().map(|&column| weight(context, sides[1], column, level, lambda)).collect();
            for (at, (&row, entries)) in rows.iter().zip(part.rows()).enumerate() {
                let row_weight = weight(context, sides[0], row, level, lambda);
                for (other, entry) in entries.iter().enumerate() {
                    let (column, other) = if request.listed { (0, at) } else { (columns[other], other) };
                    total[(row, column)] += entry * (row_weight * column_weights[other]);
                }
            }
        }
    }
    if let Some(((lambda, row, _), _)) = values.indexed_iter().find(|(_, value)| !value.is_finite()) {
        return Err(Error::Overflow {
            lambda: context.series.lambdas[lambda],
            graph: sides[0].set.id(sides[0].graphs[row]),
        });
    }
    if context.spec.normalize {
        values.mapv_inplace(|value| value.clamp(-1.0, 1.0));
    }
    Ok(stats)
}

/// The root of one core's share of its graph's value, where entries are normalised.
fn weight(context: Context<'_>, side: Selection<'_>, index: usize, level: usize, lambda: usize) -> f64 {
    if !context.spec.normalize {
        return 1.0;
    }
    let mut cores = side.set.cores_of(side.graphs[index]).map(|core| core.self_kernels()[lambda]);
    let (total, shift) = SelfKernel::sum(cores.clone());
    cores.nth(level).filter(|_| total > 0.0).map_or(0.0, |core| (core.total_at(shift) / total).sqrt())
}
