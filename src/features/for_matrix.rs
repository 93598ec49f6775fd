//! Features that are close enough to stand for a large matrix itself.

use ndarray::{Array2, ArrayView1, Axis, s};

use super::cholesky::Factorisation;
use super::size::Size;
use super::{COLUMN_TOLERANCE, Features, NOISE_SHARE};
use crate::config::{Options, Runtime, Tuning, Verify};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::exec::low_rank::{self, CERTIFIED_SHARE, Factor, Factors, Promise};
use crate::exec::{self, Request, RunStats, Selection};
use crate::fitted::Fitted;
use crate::graph::Graph;
use crate::hash::mix;
use crate::kernel::Kernel;
use crate::limits::MIN_TOLERANCE;
use crate::memory::Shortage;
use crate::plan::LowRankPlan;
use crate::prepare::SelfKernel;

/// The graphs whose entries show what error the features may have, and the share of those entries that may be left open.
const SCALE_SAMPLE: usize = 24;
const LEFT_OPEN: f64 = 0.03;
/// Where the walks count for little, a larger error would do. But bounds are linear in the error only while it is small.
const MOST_ERROR: f64 = 1e-3;
/// The factor takes at most this share of the memory. It is made in twice its size, and tiles take half.
const MEMORY_SHARE: f64 = 0.2;

/// The factors for a request and for all its tiles, if they pay, with the steps that they took. Must run inside the pool.
pub(crate) fn factors(fitted: &Fitted, request: Request<'_>) -> Result<Option<(Factors, RunStats)>> {
    let found = low_rank::plan(fitted.context(), request).and_then(|plan| match plan {
        Some(plan) => find(fitted, request, plan),
        None => Ok(None),
    });
    // Whatever else stands in the way is either met again without a factor, or is due to its tight tolerance.
    found.or_else(|error| if error == Error::Cancelled { Err(error) } else { Ok(None) })
}

fn find(fitted: &Fitted, request: Request<'_>, plan: LowRankPlan) -> Result<Option<(Factors, RunStats)>> {
    let own = fitted.context().runtime;
    // The final entries are verified.
    let runtime = Runtime {
        verify: Verify::Off,
        skip_refused: false,
        monitor: own.monitor.silent(),
        tuning: Tuning { route: None, ..own.tuning },
        ..own.clone()
    };
    let (kernel, columns) = (Kernel { options: fitted.options(), runtime }, request.columns);
    let sample = scattered(columns, plan.trial.max(SCALE_SAMPLE));
    let error = allowed_error(fitted, &kernel.runtime, &sample[..sample.len().min(SCALE_SAMPLE)])?;
    if COLUMN_TOLERANCE * error < MIN_TOLERANCE {
        return Ok(None);
    }
    let options = Options { tolerance: Some(COLUMN_TOLERANCE * error), ..fitted.options() };
    let mut most_rank = usize::MAX;
    if plan.trial > 0 {
        let trial =
            kernel.with_options(options.factored_part()).fit(&graphs_of(Selection { graphs: &sample, ..columns }))?;
        let Some(rank) = plan.most_rank(ranks(&trial, error)?) else { return Ok(None) };
        let graphs = columns.graphs.len() + if request.is_mirrored() { 0 } else { request.rows.graphs.len() };
        if !own.budget.has_room_for((graphs * rank * size_of::<f64>()) as f64 / MEMORY_SHARE) {
            return Ok(None);
        }
        most_rank = rank;
    }

    let (map, features) = kernel.factor(options, &graphs_of(columns), error, Some(most_rank))?;
    let new = (!request.is_mirrored()).then(|| map.transform(&graphs_of(request.rows))).transpose()?;
    let mut stats = RunStats::default();
    new.iter()
        .chain([&features])
        .for_each(|features| stats.add_steps(features.report.products, features.report.most_steps));
    let factor = |side: Selection<'_>, Features { mut values, bounds, .. }: Features| -> Result<Factor> {
        let _held = own.budget.hold((values.len() * size_of::<f64>()) as f64).map_err(Shortage::of_result)?;
        // The features hold all but the share `bound` of what it is measured by. A refused graph's NaN certifies nothing.
        let error = |(row, &bound): (ArrayView1<'_, f64>, &f64)| match row.slice(s![map.exact..]) {
            walks if bound < 0.5 => (bound / (1.0 - bound) * walks.dot(&walks)).sqrt(),
            _ => f64::NAN,
        };
        let errors = values.outer_iter().zip(&bounds).map(error).collect();
        // The largest terms are added last.
        values.outer_iter_mut().filter_map(|row| row.into_slice()).for_each(<[f64]>::reverse);
        Ok(Factor { graphs: side.graphs.to_vec(), vectors: values, errors, _held })
    };
    let rows = new.map(|new| factor(request.rows, new)).transpose()?;
    Ok(Some((Factors { rows, columns: factor(columns, features)? }, stats)))
}

fn graphs_of(side: Selection<'_>) -> Vec<Graph> {
    side.graphs.iter().map(|&graph| side.set.graph(graph).clone()).collect()
}

/// So many graphs that lump to different things, in a random order.
fn scattered(side: Selection<'_>, count: usize) -> Vec<usize> {
    let rank = |&graph: &usize| mix(side.set.unique_index(side.set.parts_of(graph).start) as u64);
    let mut graphs = side.graphs.to_vec();
    graphs.sort_by_cached_key(rank);
    graphs.dedup_by_key(|graph| rank(graph));
    graphs.truncate(count);
    graphs
}

/// The error of features that certify nearly all entries among these fitted graphs. It has another scale than the promise.
fn allowed_error(fitted: &Fitted, runtime: &Runtime, sample: &[usize]) -> Result<f64> {
    let (context, side) = (Context { runtime, ..fitted.context() }, Selection::new(fitted.set(), sample, None));
    let request = Request { rows: side, columns: side, listed: false };
    let (values, promise) = (exec::answer(context, request)?.0, Promise::of(context, request));
    let has_exact_term = fitted.options().has_exact_term();
    let factored_root = |&graph: &usize| {
        let selves = side.set.cores_of(graph).map(|core| core.self_kernels()[0]);
        let (total, shift) = SelfKernel::sum(selves.clone());
        let walks = selves.map(|own| SelfKernel { total: own.walks, ..own }.total_at(shift)).sum();
        (if has_exact_term { walks } else { total } / if context.spec.normalize { total } else { 1.0 }).sqrt()
    };
    let (factored, [roots, _]) = (Vec::from_iter(sample.iter().map(factored_root)), &promise.roots);
    let room = |((_, i, j), &entry): ((usize, usize, usize), &f64)| {
        promise.scale(roots[i] * roots[j], entry) / (factored[i] * factored[j])
    };
    let mut rooms: Vec<f64> = values.indexed_iter().map(room).filter(|room| room.is_finite()).collect();
    rooms.sort_by(f64::total_cmp);
    let room = rooms.get((LEFT_OPEN * rooms.len() as f64) as usize).copied().unwrap_or(1.0);
    Ok((CERTIFIED_SHARE * context.series.tolerance * room).min(MOST_ERROR))
}

/// Those of the first half of the graphs and of all, under the kernel that is factored.
fn ranks(trial: &Fitted, error: f64) -> Result<[usize; 2]> {
    let (context, all) = (trial.context(), Vec::from_iter(0..trial.graph_count()));
    let request = Request { rows: trial.select(&all), columns: trial.select(&all), listed: false };
    let gram = exec::answer(context, request)?.0.index_axis_move(Axis(0), 0);
    let sizes = Size::all_of(trial.set());
    let rank = |count: usize| {
        let diagonal = sizes[..count].iter().flatten().map(|size| f64::from(size.has_walks())).collect();
        let mut factorisation = Factorisation::new(diagonal, &context.runtime.budget);
        factorisation.grow((1.0 - NOISE_SHARE) * error, usize::MAX, |rows, columns| {
            Ok(Array2::from_shape_fn((rows.len(), columns.len()), |(i, j)| gram[(rows[i], columns[j])]))
        })?;
        Ok(factorisation.landmarks.len())
    };
    Ok([rank(all.len() / 2)?, rank(all.len())?])
}
