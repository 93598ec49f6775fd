//! A block of a Gram or cross matrix, whole or piece by piece.

use std::ops::{Bound, Range, RangeBounds};

use ndarray::{Array3, Axis, Ix3};

use crate::driver::{self, Context, Kept, Request, Set, Side, Tally, growth};
use crate::memory::zeroed;
use crate::{Computed, Error, Fitted, Graph, GraphData, Progress, Refusal, Report, Result};

/// Entries of a tile over all λ, by default: 170 MB.
const TILE_ENTRIES: usize = 4608 * 4608;

/// A request that is checked and prepared, and not yet computed. See [`Fitted::tiles`].
#[derive(Debug)]
pub struct Tiles<'a> {
    fitted: &'a Fitted,
    pub(crate) new: Option<Set>,
    unused: Vec<GraphData>,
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
        let rows = span(crate::OptionName::Rows, rows, new.map_or(fitted.graph_count(), <[Graph]>::len))?;
        let columns = span(crate::OptionName::Columns, columns, fitted.graph_count())?;
        let prepare = |graphs: &[Graph]| {
            let mut set = Set::prepare(context, graphs, true)?;
            growth::tighten(context, &mut set)?;
            growth::sharpen_refusals(context, &mut set);
            set.screen(context, rows.clone()).map(|()| set)
        };
        Ok(Self {
            new: new.map(|graphs| context.runtime.install(|| prepare(graphs))).transpose()?,
            unused: driver::unused_data(context.model, new.unwrap_or_default()),
            side: (TILE_ENTRIES / context.sum.lambdas.len()).isqrt(),
            fitted,
            rows,
            columns,
        })
    }

    /// Makes tiles of at most `side` rows and columns. By default a tile takes 170 MB.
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

    /// The new graphs whose rows are NaN, inside the block or not.
    pub fn refused(&self) -> Vec<Refusal> {
        self.new.as_ref().map(Refusal::all_of).unwrap_or_default()
    }

    /// The whole result at once.
    pub fn compute(&self) -> Result<Computed<Ix3>> {
        let context = self.fitted.context();
        context.runtime.install(|| {
            let (values, tally) = self.block(context, self.rows.clone(), self.columns.clone(), None)?;
            Ok(Computed { values, report: self.fitted.report(tally, &self.unused), refused: self.refused() })
        })
    }

    /// Hands the tiles from number `first` on to `take`, in order and on the calling thread.
    /// Progress counts the entries of all tiles.
    pub fn for_each<E: From<Error>>(
        &self,
        first: usize,
        mut take: impl FnMut(Tile) -> Result<(), E>,
    ) -> Result<Report, E> {
        let (context, mut tally, mut before) = (self.fitted.context(), Tally::default(), 0);
        let entries = |(rows, columns): &(Range<usize>, Range<usize>)| rows.len() as u64 * columns.len() as u64;
        let total = self.places().map(|place| entries(&place)).sum();
        let mut kept = self.fitted.set().keeper();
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
                kept = self.fitted.set().keeper();
            }
            let shifted = |span: &Range<usize>, by: usize| span.start + by..span.end + by;
            let block = || {
                self.block(
                    Context { runtime: &runtime, ..context },
                    shifted(&rows, self.rows.start),
                    shifted(&columns, self.columns.start),
                    Some(&kept),
                )
            };
            let (values, counted) = runtime.install(block)?;
            tally.merge(counted);
            take(Tile { index, mirrored: self.is_symmetric() && rows != columns, rows, columns, values })?;
        }
        Ok(context.runtime.install(|| self.fitted.report(tally, &self.unused)))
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

    /// The values among the admitted graphs, with NaN for the others.
    fn block(
        &self,
        context: Context<'_>,
        rows: Range<usize>,
        columns: Range<usize>,
        kept: Option<&Kept>,
    ) -> Result<(Array3<f64>, Tally)> {
        let (row_set, column_set) = (self.new.as_ref().unwrap_or(self.fitted.set()), self.fitted.set());
        let (admitted_rows, admitted_columns) = (row_set.admitted(rows.clone()), column_set.admitted(columns.clone()));
        let side = column_set.side(&admitted_columns);
        let request = Request {
            rows: row_set.side(&admitted_rows),
            columns: Side { kept: side.kept.or(kept), ..side },
            listed: false,
        };
        let (values, tally) = driver::answer(context, request)?;
        if (admitted_rows.len(), admitted_columns.len()) == (rows.len(), columns.len()) {
            return Ok((values, tally));
        }
        let mut all = zeroed((values.len_of(Axis(0)), rows.len(), columns.len()))?;
        all.fill(f64::NAN);
        for ((lambda, row, column), &value) in values.indexed_iter() {
            all[(lambda, admitted_rows[row] - rows.start, admitted_columns[column] - columns.start)] = value;
        }
        Ok((all, tally))
    }

    #[cfg(feature = "formats")]
    pub(crate) fn fitted(&self) -> &Fitted {
        self.fitted
    }
}

fn span(option: crate::OptionName, range: impl RangeBounds<usize>, count: usize) -> Result<Range<usize>> {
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
