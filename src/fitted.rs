//! A kernel fitted on a set of graphs, and everything that can be asked of it.

use std::ops::RangeBounds;
use std::sync::Arc;

use ndarray::{Array, Array2, Axis, Dimension, Ix1, Ix2, Ix3, RemoveAxis};

use crate::config::Runtime;
use crate::driver::{self, Context, Request, Set, Tally};
use crate::prepare::Model;
use crate::series::Sum;
use crate::{Caution, Error, Graph, GraphData, KernelBuilder, Monitor, Report, Result, Settings, Tiles};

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

/// A graph that was left out of a result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Refusal {
    /// Its position among the graphs that it was given with.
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

    /// The options with every automatic choice filled in. Any graphs fit to the same kernel under them.
    pub fn builder(&self) -> KernelBuilder {
        KernelBuilder { options: self.options(), runtime: self.runtime.clone(), threads: None }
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
        self.one_lambda()?.cross(new).map(Computed::of_only_lambda)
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
                crate::OptionName::Lambda,
                format!("{count} values give {count} results; ask through `per_lambda()`"),
            )),
        }
    }

    /// A block of the Gram matrix or, given `new` graphs for its rows, of their cross matrix, to be taken
    /// piece by piece. The result need not fit in memory.
    ///
    /// ```
    /// use susan_kernel::{Error, Graph, Kernel};
    ///
    /// let paths: Vec<Graph> = (2..12).map(|n| Graph::from_edges(n, (1..n).map(|v| (v - 1, v)))).collect::<Result<_, _>>()?;
    /// let fitted = Kernel::builder().build()?.fit(&paths)?;
    /// let mut sum = 0.0;
    /// fitted.tiles(None, .., ..)?.with_side(4).for_each(0, |tile| {
    ///     sum += tile.values.sum() * if tile.mirrored { 2.0 } else { 1.0 };
    ///     Ok::<(), Error>(())
    /// })?;
    /// assert!((sum / fitted.gram()?.values.sum() - 1.0).abs() < 1e-6);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn tiles(
        &self,
        new: Option<&[Graph]>,
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> Result<Tiles<'_>> {
        Tiles::new(self, new, rows, columns)
    }

    /// The fitted graphs.
    pub fn graphs(&self) -> impl ExactSizeIterator<Item = &Graph> {
        self.frozen.set.graphs()
    }

    /// The fitted graphs whose rows and columns are NaN. See [`KernelBuilder::skip_refused`](crate::KernelBuilder::skip_refused).
    pub fn refused(&self) -> Vec<Refusal> {
        Refusal::all_of(self.set())
    }

    pub(crate) fn context(&self) -> Context<'_> {
        Context { model: &self.frozen.model, sum: &self.frozen.sum, runtime: &self.runtime }
    }

    pub(crate) fn set(&self) -> &Set {
        &self.frozen.set
    }

    pub(crate) fn options(&self) -> crate::config::Options {
        self.frozen.model.options.frozen(self.settings())
    }

    /// Must run inside the pool. `also_unused` are the data of new graphs that the kernel ignored.
    pub(crate) fn report(&self, mut tally: Tally, also_unused: &[GraphData]) -> Report {
        let mut data = [&self.frozen.unused, also_unused].concat();
        data.sort_unstable();
        data.dedup();
        tally.cautions.extend((!data.is_empty()).then_some(Caution::Unused { data }));
        tally.into_report(self.frozen.settings.clone(), &self.runtime)
    }
}

impl Refusal {
    pub(crate) fn all_of(set: &Set) -> Vec<Self> {
        set.refused.iter().map(|(&index, error)| Self { index, error: error.clone() }).collect()
    }
}

impl PerLambda<'_> {
    /// See [`Fitted::gram`].
    pub fn gram(self) -> Result<Computed<Ix3>> {
        self.block(.., ..)
    }

    /// See [`Fitted::block`].
    pub fn block(self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Result<Computed<Ix3>> {
        self.0.tiles(None, rows, columns)?.compute()
    }

    /// See [`Fitted::cross`].
    pub fn cross(self, new: &[Graph]) -> Result<Computed<Ix3>> {
        self.0.runtime.install(|| self.0.tiles(Some(new), .., ..)?.compute())
    }

    /// See [`Fitted::diagonal`].
    pub fn diagonal(self) -> Result<Computed<Ix2>> {
        self.pairs(&(0..self.0.graph_count()).map(|index| (index, index)).collect::<Vec<_>>())
    }

    /// See [`Fitted::pairs`].
    pub fn pairs(self, pairs: &[(usize, usize)]) -> Result<Computed<Ix2>> {
        let (set, count) = (self.0.set(), self.0.graph_count());
        if let Some(pair) = pairs.iter().find(|(row, column)| *row.max(column) >= count) {
            return Err(Error::option(
                crate::OptionName::Pairs,
                format!("{pair:?} is outside the {count} fitted graphs, which count from 0"),
            ));
        }
        let admitted =
            |(row, column): &(usize, usize)| !set.refused.contains_key(row) && !set.refused.contains_key(column);
        let (rows, columns): (Vec<_>, Vec<_>) = pairs.iter().copied().filter(admitted).unzip();
        let request = Request { rows: set.side(&rows), columns: set.side(&columns), listed: true };
        self.0.runtime.install(|| {
            let (found, tally) = driver::answer(self.0.context(), request)?;
            let mut values = Array2::from_elem((found.len_of(Axis(0)), pairs.len()), f64::NAN);
            let places = (0..pairs.len()).filter(|&place| admitted(&pairs[place]));
            places
                .zip(found.axis_iter(Axis(1)))
                .for_each(|(place, found)| values.column_mut(place).assign(&found.column(0)));
            Ok(Computed { values, report: self.0.report(tally, &[]), refused: Vec::new() })
        })
    }
}

impl<D: RemoveAxis> Computed<D> {
    fn of_only_lambda(self) -> Computed<D::Smaller> {
        Computed { values: self.values.index_axis_move(Axis(0), 0), report: self.report, refused: self.refused }
    }
}
