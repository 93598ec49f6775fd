//! A block of a Gram or cross matrix, whole or piece by piece.

use std::ops::{Bound, Range, RangeBounds};

use ndarray::{Array3, ArrayView3, ArrayViewMut3, Ix3, s};

use crate::computed::{Computed, Element, Written};
use crate::config::Progress;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::exec::low_rank::Factors;
use crate::exec::{self, Request, RunStats, Selection};
use crate::features;
use crate::fitted::{Fitted, Refusal};
use crate::graph::Graph;
use crate::message::{OptionName, message};
use crate::plan::SideCache;
use crate::prepare::GraphSet;
use crate::report::Report;

/// Entries of a tile over all λ, by default: 170 MB.
const TILE_ENTRIES: usize = 4608 * 4608;

/// A request that is checked and prepared, and not yet computed. See [`Fitted::tiles`].
#[derive(Debug)]
pub struct Tiles<'a> {
    fitted: &'a Fitted,
    pub(crate) new: Option<GraphSet>,
    new_cache: Option<SideCache>,
    pub(crate) rows: Range<usize>,
    pub(crate) columns: Range<usize>,
    pub(crate) side: usize,
}

/// A piece of the result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tile {
    /// Its place in the order of tiles, from 0.
    pub index: usize,
    /// The rows of the result that it fills.
    pub rows: Range<usize>,
    /// The columns of the result that it fills.
    pub columns: Range<usize>,
    /// Its values by λ, row and column.
    pub values: Array3<f64>,
    /// Whether its transpose fills the mirrored place too, for which no tile will come.
    pub mirrored: bool,
}

impl<'a> Tiles<'a> {
    pub(crate) fn new(
        fitted: &'a Fitted,
        new: Option<&[Graph]>,
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> Result<Self> {
        let context = fitted.context();
        let rows = span(OptionName::Rows, rows, new.map_or(fitted.graph_count(), <[Graph]>::len))?;
        let columns = span(OptionName::Columns, columns, fitted.graph_count())?;
        let new = new.map(|graphs| fitted.prepare_new(graphs, rows.clone())).transpose()?;
        // Two tiles are alive at a time, and the solves need the other half of a budget.
        let entries = context.runtime.budget.share(4 * TILE_ENTRIES * size_of::<f64>()) / (4 * size_of::<f64>());
        Ok(Self {
            new_cache: new.as_ref().map(SideCache::new),
            new,
            side: (entries / context.series.lambdas.len()).isqrt().max(1),
            fitted,
            rows,
            columns,
        })
    }

    /// Makes tiles of at most `side` rows and columns. By default a tile takes 170 MB, or a quarter of the builder's `memory`.
    #[must_use]
    pub fn with_side(self, side: usize) -> Self {
        Self { side: side.max(1), ..self }
    }

    /// The result's (values of λ, rows, columns).
    pub fn shape(&self) -> (usize, usize, usize) {
        (self.fitted.settings().lambdas.len(), self.rows.len(), self.columns.len())
    }

    /// The number of tiles.
    pub fn count(&self) -> usize {
        self.places().count()
    }

    /// The graphs whose rows are NaN, inside the block or not: new ones if any were given, and otherwise fitted ones.
    pub fn refused(&self) -> Vec<Refusal> {
        Refusal::all_of(self.row_set())
    }

    /// The whole result at once.
    pub fn compute(&self) -> Result<Computed<Ix3>> {
        let (mut values, _held) = self.fitted.context().runtime.budget.zeroed(self.shape())?;
        let Written { report, refused } = self.compute_into(values.view_mut())?;
        Ok(Computed { values, report, refused })
    }

    /// Writes the whole result into the caller's array, which must have its [`shape`](Self::shape). After an error
    /// the array holds no result.
    ///
    /// An `f64` array in standard layout is computed in place, and any other is filled tile by tile. `f32` adds a
    /// relative error of 6e-8; values that it cannot hold are refused.
    pub fn compute_into<T: Element>(&self, mut values: ArrayViewMut3<'_, T>) -> Result<Written> {
        // A matrix whose largest value is below this would lose the digits of its others in f32.
        const SMALLEST: f64 = 1e-30;
        if values.dim() != self.shape() {
            let (given, shape) = (values.dim(), self.shape());
            return Err(Error::option(
                OptionName::Output,
                format!("has the shape {given:?}, and the result {shape:?}"),
            ));
        }
        let context = self.fitted.context();
        if let Some(values) = T::in_place(&mut values) {
            return context.runtime.install(|| {
                let ((factors, mut stats), whole) = (self.factors()?, (self.rows.clone(), self.columns.clone()));
                stats.merge(self.block_into(context, whole, (None, factors.as_ref()), values)?);
                Ok(Written { report: self.fitted.report(stats, self.new.as_ref()), refused: self.refused() })
            });
        }
        let unfit = |value: f64| {
            let problem = message![
                "f32 cannot hold {value:.1e}; give an array of f64, or use ",
                OptionName::Normalize.switched(true)
            ];
            Error::option(OptionName::Output, problem)
        };
        let mut largest = vec![0.0; self.shape().0];
        let report = self.for_each(0, |Tile { rows, columns, values: found, mirrored, .. }| {
            if let Some(&value) = found.iter().find(|&&value| T::rounded(value).is_none()) {
                return Err(unfit(value));
            }
            for (largest, matrix) in largest.iter_mut().zip(found.outer_iter()) {
                *largest = matrix.fold(*largest, |most: f64, value| most.max(value.abs()));
            }
            let put = |entry: &mut T, &value: &f64| *entry = T::rounded(value).unwrap_or(*entry);
            values.slice_mut(s![.., rows.clone(), columns.clone()]).zip_mut_with(&found, put);
            if mirrored {
                values.slice_mut(s![.., columns, rows]).zip_mut_with(&found.permuted_axes([0, 2, 1]), put);
            }
            Ok(())
        })?;
        match largest
            .into_iter()
            .find(|&largest| size_of::<T>() < size_of::<f64>() && largest > 0.0 && largest < SMALLEST)
        {
            Some(tiny) => Err(unfit(tiny)),
            None => Ok(Written { report, refused: self.refused() }),
        }
    }

    /// Hands the tiles from number `first` on to `take`, in order and on the calling thread.
    /// Progress counts the entries of all tiles.
    pub fn for_each<E: From<Error>>(
        &self,
        first: usize,
        mut take: impl FnMut(Tile) -> Result<(), E>,
    ) -> Result<Report, E> {
        let (context, mut before) = (self.fitted.context(), 0);
        let (factors, mut stats) = if first < self.count() { self.factors()? } else { Default::default() };
        let entries = |(rows, columns): &(Range<usize>, Range<usize>)| rows.len() as u64 * columns.len() as u64;
        let total = self.places().map(|place| entries(&place)).sum();
        let mut cache = SideCache::new(self.fitted.set());
        for (index, place) in self.places().enumerate() {
            let (own, done) = (entries(&place), before);
            before += own;
            if index < first {
                continue;
            }
            let mut runtime = context.runtime.clone();
            runtime.monitor = runtime.monitor.mapped(move |at| Progress {
                done: done + (own as f64 * at.done as f64 / at.total as f64) as u64,
                total,
            });
            let (rows, columns) = place;
            if rows.start == 0 {
                cache = SideCache::new(self.fitted.set());
            }
            let shifted = |span: &Range<usize>, by: usize| span.start + by..span.end + by;
            let (mut values, held) = runtime.budget.zeroed((self.shape().0, rows.len(), columns.len()))?;
            let span = (shifted(&rows, self.rows.start), shifted(&columns, self.columns.start));
            let (context, prepared) = (Context { runtime: &runtime, ..context }, (Some(&cache), factors.as_ref()));
            let counted = runtime.install(|| self.block_into(context, span, prepared, values.view_mut()))?;
            drop(held);
            stats.merge(counted);
            take(Tile { index, mirrored: self.is_symmetric() && rows != columns, rows, columns, values })?;
        }
        Ok(context.runtime.install(|| self.fitted.report(stats, self.new.as_ref())))
    }

    fn is_symmetric(&self) -> bool {
        self.new.is_none() && self.rows == self.columns
    }

    /// Column by column, so that what is prepared for some columns serves all their tiles.
    fn places(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let pieces = move |len: usize| {
            (0..len).step_by(self.side).map(move |start| start..len.min(start.saturating_add(self.side)))
        };
        pieces(self.columns.len()).flat_map(move |columns| {
            pieces(if self.is_symmetric() { columns.end } else { self.rows.len() })
                .map(move |rows| (rows, columns.clone()))
        })
    }

    /// The low-rank factors that all tiles are taken from, where that pays, and what they took.
    fn factors(&self) -> Result<(Option<Factors>, RunStats)> {
        let (factors, stats) = self.with_request(|request| features::factors(self.fitted, request))?.unzip();
        Ok((factors, stats.unwrap_or_default()))
    }

    /// The values among the admitted graphs, with NaN for the others. `cache` is for these columns.
    fn block_into(
        &self,
        context: Context<'_>,
        (rows, columns): (Range<usize>, Range<usize>),
        (cache, factors): (Option<&SideCache>, Option<&Factors>),
        mut values: ArrayViewMut3<'_, f64>,
    ) -> Result<RunStats> {
        self.select((rows.clone(), columns.clone()), cache, |request| {
            if request.shape() == (rows.len(), columns.len()) {
                return exec::answer_into(context, request, factors, values);
            }
            let (mut found, _held) =
                context.runtime.budget.zeroed((self.shape().0, request.shape().0, request.shape().1))?;
            let stats = exec::answer_into(context, request, factors, found.view_mut())?;
            spread(found.view(), places(request, [rows.start, columns.start]), values.view_mut());
            Ok(stats)
        })
    }

    /// Calls `work` with the request for the admitted graphs of a block.
    fn select<T>(
        &self,
        (rows, columns): (Range<usize>, Range<usize>),
        cache: Option<&SideCache>,
        work: impl FnOnce(Request<'_>) -> T,
    ) -> T {
        let (rows, columns) = (self.row_set().admitted(rows), self.fitted.set().admitted(columns));
        let selected = self.fitted.select(&columns);
        work(Request {
            rows: match &self.new {
                Some(set) => Selection::new(set, &rows, self.new_cache.as_ref()),
                None => self.fitted.select(&rows),
            },
            columns: Selection { cache: selected.cache.or(cache), ..selected },
            listed: false,
        })
    }

    /// Calls `work`, inside the pool, with the request for all the admitted graphs.
    pub(crate) fn with_request<T: Send>(&self, work: impl FnOnce(Request<'_>) -> T + Send) -> T {
        self.fitted.context().runtime.install(|| self.select((self.rows.clone(), self.columns.clone()), None, work))
    }

    /// Where that request's rows and columns lie in the result.
    pub(crate) fn places_of(&self, request: Request<'_>) -> [Vec<usize>; 2] {
        places(request, [self.rows.start, self.columns.start])
    }

    /// Matrices for that request, with NaN put in for the refused graphs.
    pub(crate) fn with_refused(&self, request: Request<'_>, found: Array3<f64>) -> Result<Array3<f64>> {
        let shape = (found.dim().0, self.rows.len(), self.columns.len());
        if found.dim() == shape {
            return Ok(found);
        }
        let (mut all, _held) = self.fitted.context().runtime.budget.zeroed(shape)?;
        spread(found.view(), self.places_of(request), all.view_mut());
        Ok(all)
    }

    pub(crate) fn row_set(&self) -> &GraphSet {
        self.new.as_ref().unwrap_or(self.fitted.set())
    }

    pub(crate) fn fitted(&self) -> &Fitted {
        self.fitted
    }
}

/// Where a request's rows and columns lie in a block that begins at these two graphs.
fn places(request: Request<'_>, firsts: [usize; 2]) -> [Vec<usize>; 2] {
    [0, 1].map(|side| request.sides()[side].graphs.iter().map(|graph| graph - firsts[side]).collect())
}

/// Puts matrices at these rows and columns of larger ones, and NaN everywhere else.
fn spread(found: ArrayView3<'_, f64>, [rows, columns]: [Vec<usize>; 2], mut all: ArrayViewMut3<'_, f64>) {
    all.fill(f64::NAN);
    found.indexed_iter().for_each(|((matrix, row, column), &value)| all[(matrix, rows[row], columns[column])] = value);
}

fn span(option: OptionName, range: impl RangeBounds<usize>, count: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => count,
    };
    match start <= end && end <= count {
        true => Ok(start..end),
        false => {
            Err(Error::option(option, format!("{start}:{end} is not a range within the {count} graphs, 0:{count}")))
        }
    }
}
