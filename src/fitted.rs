//! A kernel fitted on a set of graphs, and everything that can be asked of it.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use ndarray::{Array, Array3, Axis, Dimension, Ix1, Ix2, Ix3, RemoveAxis};

use crate::driver::{self, Context, Request, Set, Side, growth};
use crate::options::Runtime;
use crate::prepare::Model;
use crate::series::Sum;
use crate::{Caution, Error, Graph, GraphData, Monitor, Report, Result, Settings};

/// Kernel values and how they came about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Computed<D: Dimension> {
    /// The values. The row of a refused new graph is NaN.
    pub values: Array<f64, D>,
    /// The run's report.
    pub report: Report,
    /// New graphs that could not be compared, by ascending index. Only a cross matrix has any.
    pub refused: Vec<Refusal>,
}

/// A new graph that was left out of a cross matrix.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Refusal {
    /// Its position among the new graphs.
    pub index: usize,
    /// Why.
    pub error: Error,
}

/// Prepared graphs with λ and the attribute frozen. Clones are cheap and share all prepared data, and
/// any number of threads may compute on one at once.
#[derive(Clone, Debug)]
pub struct Fitted {
    frozen: Arc<Frozen>,
    runtime: Runtime,
}

#[derive(Debug)]
struct Frozen {
    model: Model,
    sum: Sum,
    set: Set,
    settings: Settings,
    unused: Vec<GraphData>,
}

/// The requests of a [`Fitted`], each with a leading axis for λ. One run serves all the values.
#[derive(Clone, Copy, Debug)]
pub struct PerLambda<'a>(&'a Fitted);

impl Fitted {
    pub(crate) fn new(
        model: Model,
        sum: Sum,
        set: Set,
        settings: Settings,
        unused: Vec<GraphData>,
        runtime: Runtime,
    ) -> Self {
        Self { frozen: Arc::new(Frozen { model, sum, set, settings, unused }), runtime }
    }

    /// The number of fitted graphs.
    pub fn graph_count(&self) -> usize {
        self.frozen.set.len()
    }

    /// λ, the attribute and the bandwidth in force.
    pub fn settings(&self) -> &Settings {
        &self.frozen.settings
    }

    /// The same fitted kernel under another monitor, for cancelling one request among many.
    #[must_use]
    pub fn with_monitor(&self, monitor: Monitor) -> Self {
        Self { frozen: self.frozen.clone(), runtime: Runtime { monitor, ..self.runtime.clone() } }
    }

    /// The requests for a kernel with any number of λ.
    pub fn per_lambda(&self) -> PerLambda<'_> {
        PerLambda(self)
    }

    /// The Gram matrix of the fitted graphs. It is symmetric to the bit.
    pub fn gram(&self) -> Result<Computed<Ix2>> {
        self.block(.., ..)
    }

    /// A block of the Gram matrix.
    pub fn block(&self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Result<Computed<Ix2>> {
        self.one_lambda()?.block(rows, columns).map(Computed::of_only_lambda)
    }

    /// A row for each new graph and a column for each fitted one. A new graph that cannot be compared
    /// under the frozen choices is listed in [`Computed::refused`], and costs only its own row.
    pub fn cross(&self, new: &[Graph]) -> Result<Computed<Ix2>> {
        self.one_lambda()?.cross_block(new, .., ..).map(Computed::of_only_lambda)
    }

    /// Each fitted graph's value with itself.
    pub fn diagonal(&self) -> Result<Computed<Ix1>> {
        self.one_lambda()?.diagonal().map(Computed::of_only_lambda)
    }

    /// The entries of the Gram matrix at these (row, column).
    pub fn pairs(&self, pairs: &[(usize, usize)]) -> Result<Computed<Ix1>> {
        self.one_lambda()?.pairs(pairs).map(Computed::of_only_lambda)
    }

    fn one_lambda(&self) -> Result<PerLambda<'_>> {
        match self.frozen.sum.lambdas.len() {
            1 => Ok(self.per_lambda()),
            count => Err(Error::option(
                "--lambda",
                format!("{count} values give {count} results; ask through `per_lambda()`"),
            )),
        }
    }

    fn context(&self) -> Context<'_> {
        Context { model: &self.frozen.model, sum: &self.frozen.sum, runtime: &self.runtime }
    }

    /// Must run inside the pool. `new` are the graphs behind the request's rows, if they are not the fitted ones.
    fn answer(&self, request: Request<'_>, new: &[Graph]) -> Result<Computed<Ix3>> {
        let (values, mut tally) = driver::answer(self.context(), request)?;
        let mut data = [self.frozen.unused.clone(), driver::unused_data(&self.frozen.model, new)].concat();
        data.sort_unstable();
        data.dedup();
        tally.cautions.extend((!data.is_empty()).then_some(Caution::Unused { data }));
        Ok(Computed {
            values,
            report: tally.into_report(self.frozen.settings.clone(), &self.runtime),
            refused: Vec::new(),
        })
    }
}

impl PerLambda<'_> {
    /// See [`Fitted::gram`].
    pub fn gram(self) -> Result<Computed<Ix3>> {
        self.block(.., ..)
    }

    /// See [`Fitted::block`].
    pub fn block(self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Result<Computed<Ix3>> {
        let set = &self.0.frozen.set;
        self.among_fitted(&indices("--rows", rows, set.len())?, &indices("--columns", columns, set.len())?, false)
    }

    /// See [`Fitted::cross`].
    pub fn cross(self, new: &[Graph]) -> Result<Computed<Ix3>> {
        self.cross_block(new, .., ..)
    }

    /// A block of the cross matrix. A new graph on which λ diverges is listed even if it lies outside the block.
    pub fn cross_block(
        self,
        new: &[Graph],
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> Result<Computed<Ix3>> {
        let (fitted, context) = (&self.0.frozen.set, self.0.context());
        let (rows, columns) = (indices("--rows", rows, new.len())?, indices("--columns", columns, fitted.len())?);
        self.0.runtime.install(|| {
            let mut set = Set::prepare(context, new, true)?;
            growth::tighten(context, &mut set)?;
            growth::sharpen_refusals(context, &mut set);
            set.screen(context, &rows)?;
            let admitted: Vec<usize> = rows.iter().copied().filter(|row| !set.refused.contains_key(row)).collect();
            let request = Request {
                rows: Side { set: &set, graphs: &admitted },
                columns: Side { set: fitted, graphs: &columns },
                listed: false,
            };
            let mut computed = self.0.answer(request, new)?;
            if admitted.len() < rows.len() {
                let mut all: Array3<f64> =
                    crate::memory::zeroed((context.sum.lambdas.len(), rows.len(), columns.len()))?;
                all.fill(f64::NAN);
                for (row, values) in admitted.iter().zip(computed.values.axis_iter(Axis(1))) {
                    all.index_axis_mut(Axis(1), row - rows[0]).assign(&values);
                }
                computed.values = all;
            }
            computed.refused.extend(set.refused.into_iter().map(|(index, error)| Refusal { index, error }));
            Ok(computed)
        })
    }

    /// See [`Fitted::diagonal`].
    pub fn diagonal(self) -> Result<Computed<Ix2>> {
        self.pairs(&(0..self.0.graph_count()).map(|index| (index, index)).collect::<Vec<_>>())
    }

    /// See [`Fitted::pairs`].
    pub fn pairs(self, pairs: &[(usize, usize)]) -> Result<Computed<Ix2>> {
        let count = self.0.graph_count();
        if let Some(pair) = pairs.iter().find(|(row, column)| *row.max(column) >= count) {
            return Err(Error::option(
                "pairs",
                format!("{pair:?} is outside the {count} fitted graphs, which count from 0"),
            ));
        }
        let (rows, columns): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        Ok(self.among_fitted(&rows, &columns, true)?.without_axis(2))
    }

    fn among_fitted(self, rows: &[usize], columns: &[usize], listed: bool) -> Result<Computed<Ix3>> {
        let set = &self.0.frozen.set;
        let request = Request { rows: Side { set, graphs: rows }, columns: Side { set, graphs: columns }, listed };
        self.0.runtime.install(|| self.0.answer(request, &[]))
    }
}

impl<D: RemoveAxis> Computed<D> {
    fn without_axis(self, axis: usize) -> Computed<D::Smaller> {
        Computed { values: self.values.index_axis_move(Axis(axis), 0), report: self.report, refused: self.refused }
    }

    fn of_only_lambda(self) -> Computed<D::Smaller> {
        self.without_axis(0)
    }
}

fn indices(option: &'static str, range: impl RangeBounds<usize>, count: usize) -> Result<Vec<usize>> {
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
        true => Ok((start..end).collect()),
        false => {
            Err(Error::option(option, format!("{start}:{end} is not a range within the {count} graphs, 0:{count}")))
        }
    }
}
