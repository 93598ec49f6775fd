//! One request: refuse what cannot be given, solve, verify the final entries, and repair.

use ndarray::{Array3, ArrayView3, ArrayViewMut3};

use super::low_rank::{self, Factors};
use super::selection::Request;
use super::stats::RunStats;
use super::{cautions, cores};
use crate::accuracy::{self, Entries, self_kernel};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::report::Caution;

/// The values by λ, row and column.
pub(crate) fn answer(context: Context<'_>, request: Request<'_>) -> Result<(Array3<f64>, RunStats)> {
    let (height, width) = request.shape();
    let (mut values, _held) = context.runtime.budget.zeroed((context.series.lambdas.len(), height, width))?;
    let stats = answer_into(context, request, None, values.view_mut())?;
    Ok((values, stats))
}

/// The same into an array of that shape, in standard layout, and from `factors` if they are given.
pub(crate) fn answer_into(
    context: Context<'_>,
    request: Request<'_>,
    factors: Option<&Factors>,
    mut values: ArrayViewMut3<'_, f64>,
) -> Result<RunStats> {
    context.runtime.monitor.check()?;
    #[cfg(feature = "gpu")]
    if context.runtime.device == crate::config::Device::Gpu {
        context.runtime.gpus()?;
    }
    request.sides().iter().try_for_each(|side| self_kernel::require(context, side.set, side.graphs))?;
    refuse_overflow(context, request)?;
    if values.is_empty() {
        return Ok(RunStats::default());
    }

    let mut stats = match factors {
        Some(factors) => low_rank::solve_into(context, request, factors, values.view_mut())?,
        None => cores::sum(context, request, false, values.view_mut())?,
    };
    let wrong = verify(context, request, &mut stats, values.view())?;
    if !wrong.is_empty() {
        // One wrong entry discredits all that were made in the same way.
        let mut redone = cores::sum(context, request, true, values.view_mut())?;
        if let Some(&(row, column)) = verify(context, request, &mut redone, values.view())?.first() {
            let [graph, other] =
                [(request.rows, row), (request.columns, column)].map(|(side, index)| side.set.id(side.graphs[index]));
            return Err(Error::Verification {
                graph,
                problem: format!("its entry with {other} differs from the reference's"),
            });
        }
        redone.redone = redone.pairs();
        redone.verified += stats.verified;
        redone.cautions.extend(stats.cautions.into_iter().chain([Caution::Mismatch { entries: wrong.len() as u64 }]));
        stats = redone;
    }
    for side in request.sides().iter().filter(|_| context.spec.normalize) {
        stats.error_bound = stats.error_bound.max(self_kernel::largest_error(side.set, side.graphs));
    }
    stats.cautions.extend(cautions::of_values(context, request, values.view()));
    Ok(stats)
}

/// Returns the entries that are wrong.
fn verify(
    context: Context<'_>,
    request: Request<'_>,
    stats: &mut RunStats,
    values: ArrayView3<'_, f64>,
) -> Result<Vec<(usize, usize)>> {
    let sides = request.sides().map(|side| (side.set, side.graphs));
    let entries = Entries { sides, listed: request.listed, mirrored: request.is_mirrored(), values: values.view() };
    let samples = stats.routes.iter().map(|(&(route, _), sample)| (route, sample));
    let verified = accuracy::verify(context, entries, samples, stats.time)?;
    stats.verified = verified.count;
    stats.cautions.extend(verified.unverified.into_iter().map(|route| Caution::Unverified { route }));
    Ok(verified.wrong)
}

/// A self-kernel that overflows is refused before any pair is solved, if it is among the entries.
fn refuse_overflow(context: Context<'_>, Request { rows, columns, listed }: Request<'_>) -> Result<()> {
    if context.spec.normalize || !std::ptr::eq(rows.set, columns.set) {
        return Ok(());
    }
    for (index, &graph) in rows.graphs.iter().enumerate() {
        let overflow =
            rows.set.cores_of(graph).find_map(|core| core.self_kernels().iter().position(|own| own.overflows()));
        let meets_itself =
            |_: &usize| if listed { columns.graphs[index] == graph } else { columns.graphs.contains(&graph) };
        if let Some(lambda) = overflow.filter(meets_itself) {
            return Err(Error::Overflow { lambda: context.series.lambdas[lambda], graph: rows.set.id(graph) });
        }
    }
    Ok(())
}
