//! A request from a low-rank factor of the kernel: one matrix product, and a solve for each pair that the factor's
//! bounds do not certify.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView2, ArrayViewMut3, s};

use super::assemble::mirror;
use super::inner_products::{self, RowPart};
use super::selection::{Request, Selection};
use super::stats::RunStats;
use super::{cores, level};
use crate::accuracy::self_kernel;
use crate::config::{Route, Runtime};
use crate::context::Context;
use crate::error::Result;
use crate::memory::Held;
use crate::plan::LowRankPlan;
use crate::routes::low_rank;

/// The share of the tolerance that the factor's bound may take. The promise's own scale is known only to the tolerance.
pub(crate) const CERTIFIED_SHARE: f64 = 0.98;

/// A vector for each of some graphs. The inner product of two is within the product of their `errors` of their entry.
#[derive(Debug)]
pub(crate) struct Factor {
    /// Their places in their set, ascending. Each request takes a run of them.
    pub graphs: Vec<usize>,
    pub vectors: Array2<f64>,
    pub errors: Vec<f64>,
    pub _held: Held,
}

#[derive(Debug)]
pub(crate) struct Factors {
    /// Unless the rows are the columns' graphs.
    pub rows: Option<Factor>,
    pub columns: Factor,
}

impl Factor {
    fn of(&self, side: Selection<'_>) -> (ArrayView2<'_, f64>, &[f64]) {
        let first = self.graphs.partition_point(|&graph| graph < side.graphs[0]);
        let run = first..first + side.graphs.len();
        (self.vectors.slice(s![run.clone(), ..]), &self.errors[run])
    }
}

/// What an entry's error is measured by: the product of its graphs' `roots`, or the entry itself if that is less and counts.
pub(crate) struct Promise {
    pub roots: [Vec<f64>; 2],
    entry_counts: bool,
}

impl Promise {
    /// The self-kernels must be there, and only normalised ones may be shifted.
    pub fn of(context: Context<'_>, request: Request<'_>) -> Self {
        let (spec, mut entry_counts) = (context.spec, false);
        let roots = request.sides().map(|side| {
            let root = |&graph: &usize| {
                let cores = side.set.cores_of(graph);
                let signed = spec.is_cartesian() || cores.clone().any(|core| core.operator().signed);
                let selves = cores.map(|core| core.self_kernels()[0]);
                let square: f64 = selves.map(|own| if signed || spec.normalize { own.total } else { own.walks }).sum();
                entry_counts |= !signed && !spec.normalize && square > 0.0;
                if spec.normalize { f64::from(square > 0.0) } else { square.max(0.0).sqrt() }
            };
            side.graphs.iter().map(root).collect()
        });
        Self { roots, entry_counts }
    }

    #[inline(always)]
    pub fn scale(&self, roots: f64, entry: f64) -> f64 {
        if self.entry_counts && entry < roots { entry } else { roots }
    }
}

/// Whether a factor could pay for a request that is not `listed`, and how to find out.
pub(crate) fn plan(context: Context<'_>, request: Request<'_>) -> Result<Option<LowRankPlan>> {
    if !LowRankPlan::applies(context, request.shape()) {
        return Ok(None);
    }
    request.sides().iter().try_for_each(|side| self_kernel::require(context, side.set, side.graphs))?;
    Ok(level::with_sides(context, request, (0, &request.reaching(0)), |sides| LowRankPlan::new(context, sides)))
}

/// There is one λ.
pub(super) fn solve_into(
    context: Context<'_>,
    request: Request<'_>,
    factors: &Factors,
    mut values: ArrayViewMut3<'_, f64>,
) -> Result<RunStats> {
    let (rows, row_errors) = factors.rows.as_ref().unwrap_or(&factors.columns).of(request.rows);
    let (columns, column_errors) = factors.columns.of(request.columns);
    let (promise, allowed) = (Promise::of(context, request), CERTIFIED_SHARE * context.series.tolerance);
    let ((height, width), is_mirrored) = (request.shape(), request.is_mirrored());
    let is_one_set = std::ptr::eq(request.rows.set, request.columns.set);
    let open_columns = |(row, first, entries): RowPart<'_>| {
        let (error, root) = (row_errors[row] / allowed, promise.roots[0][row]);
        if context.spec.normalize {
            entries.iter_mut().for_each(|entry| *entry = entry.clamp(-1.0, 1.0));
            let itself = request.columns.graphs.binary_search(&request.rows.graphs[row]).ok().filter(|_| is_one_set);
            itself.into_iter().for_each(|column| entries[column - first] = root);
        }
        let others = entries.iter().zip(&column_errors[first..]).zip(&promise.roots[1][first..]);
        let certified = others
            .map(|((&entry, other_error), other_root)| error * other_error <= promise.scale(root * other_root, entry));
        match certified.clone().fold(true, |all, is_certified| all & is_certified) {
            true => Vec::new(),
            false => (first as u32..).zip(certified).filter_map(|(column, is)| (!is).then_some(column)).collect(),
        }
    };
    let total = if is_mirrored { height * (height + 1) / 2 } else { height * width } as u64;
    let advance = inner_products::progress(&context.runtime.monitor, height, total);
    let matrix = values.as_slice_mut().expect("results are in standard layout");
    let open = inner_products::multiply([rows, columns], is_mirrored, matrix, open_columns, advance)?;

    let runtime = Runtime { monitor: context.runtime.monitor.silent(), ..context.runtime.clone() };
    let mut stats = RunStats::default();
    for (rows, columns) in cover(open, width) {
        stats.merge(solve_directly(Context { runtime: &runtime, ..context }, request, [&rows, &columns], matrix)?);
    }
    if is_mirrored {
        mirror(&mut matrix.chunks_mut(width).collect::<Vec<_>>());
    }
    let sample = inner_products::sample(total.saturating_sub(stats.pairs()).max(1), (height, width), false);
    stats.routes.insert((Route::LowRank, true), sample);
    stats.time += low_rank::estimate(rows.ncols() as f64, total as f64).time();
    stats.error_bound = stats.error_bound.max(allowed);
    Ok(stats)
}

/// Rows and columns whose blocks hold every row's `open` columns. A few graphs have large bounds, and are open against
/// most others, so rows with about as many open columns have about the same ones.
fn cover(open: Vec<Vec<u32>>, width: usize) -> impl Iterator<Item = (Vec<usize>, Vec<usize>)> {
    let mut by_count = BTreeMap::new();
    for (row, columns) in open.into_iter().enumerate().filter(|(_, columns)| !columns.is_empty()) {
        let (rows, is_open) = by_count.entry(columns.len().ilog(4)).or_insert_with(|| (Vec::new(), vec![false; width]));
        columns.into_iter().for_each(|column| is_open[column as usize] = true);
        rows.push(row);
    }
    by_count.into_values().map(move |(rows, is_open)| (rows, (0..width).filter(|&column| is_open[column]).collect()))
}

/// Replaces the entries of these rows and columns of the request.
fn solve_directly(
    context: Context<'_>,
    request: Request<'_>,
    [rows, columns]: [&[usize]; 2],
    matrix: &mut [f64],
) -> Result<RunStats> {
    let graphs =
        |side: Selection<'_>, indices: &[usize]| Vec::from_iter(indices.iter().map(|&index| side.graphs[index]));
    let graphs = [graphs(request.rows, rows), graphs(request.columns, columns)];
    let [own_rows, own_columns] = [0, 1].map(|side| Selection::new(request.sides()[side].set, &graphs[side], None));
    let (mut found, _held) = context.runtime.budget.zeroed((1, rows.len(), columns.len()))?;
    let part = Request { rows: own_rows, columns: own_columns, listed: false };
    let mut stats = cores::sum(context, part, false, found.view_mut())?;
    for (&row, entries) in rows.iter().zip(found.rows()) {
        let to = &mut matrix[row * request.shape().1..];
        columns.iter().zip(entries).for_each(|(&column, &entry)| to[column] = entry);
    }
    stats.renumber(rows, columns);
    Ok(stats)
}
