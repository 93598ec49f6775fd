//! Everything that can be asked of a fitted kernel.

use std::ops::RangeBounds;

use ndarray::{Array2, ArrayViewMut2, Axis, Ix1, Ix2, Ix3};

use crate::computed::{Computed, Element, Written};
use crate::error::{Error, Result};
use crate::exec::{self, Request, Selection};
use crate::fitted::{Fitted, Refusal};
use crate::graph::Graph;
use crate::message::OptionName;
use crate::prepare::GraphSet;
use crate::tiles::Tiles;

/// The requests of a [`Fitted`], each with a leading axis for λ. One run serves all the values.
#[derive(Clone, Copy, Debug)]
pub struct PerLambda<'a>(&'a Fitted);

impl Fitted {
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

    /// Each new graph's value with itself under the frozen choices, as a Gaussian process needs for its variances.
    pub fn diagonal_of(&self, new: &[Graph]) -> Result<Computed<Ix1>> {
        self.one_lambda()?.diagonal_of(new).map(Computed::of_only_lambda)
    }

    /// Writes the Gram matrix into the caller's array of `f64` or `f32`. See [`Tiles::compute_into`].
    ///
    /// ```
    /// use susan_kernel::{Graph, Kernel, ndarray::Array2};
    ///
    /// let fitted = Kernel::builder().lambda(0.2).build()?.fit(&[Graph::from_edges(2, [(0, 1)])?])?;
    /// let mut gram = Array2::<f32>::zeros((1, 1));
    /// fitted.gram_into(gram.view_mut())?;
    /// assert!((gram[(0, 0)] - 5.0).abs() < 1e-5);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn gram_into<T: Element>(&self, values: ArrayViewMut2<'_, T>) -> Result<Written> {
        self.one_lambda()?.0.tiles(None, .., ..)?.compute_into(values.insert_axis(Axis(0)))
    }

    /// Writes the cross matrix of new graphs into the caller's array of `f64` or `f32`.
    pub fn cross_into<T: Element>(&self, new: &[Graph], values: ArrayViewMut2<'_, T>) -> Result<Written> {
        self.one_lambda()?.0.tiles(Some(new), .., ..)?.compute_into(values.insert_axis(Axis(0)))
    }

    /// The entries of the Gram matrix at these (row, column).
    pub fn pairs(&self, pairs: &[(usize, usize)]) -> Result<Computed<Ix1>> {
        self.one_lambda()?.pairs(pairs).map(Computed::of_only_lambda)
    }

    fn one_lambda(&self) -> Result<PerLambda<'_>> {
        match self.spec().lambdas.len() {
            1 => Ok(self.per_lambda()),
            count => Err(Error::option(
                OptionName::Lambda,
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
        self.0.context().runtime.install(|| self.0.tiles(Some(new), .., ..)?.compute())
    }

    /// See [`Fitted::diagonal`].
    pub fn diagonal(self) -> Result<Computed<Ix2>> {
        self.pairs(&(0..self.0.graph_count()).map(|index| (index, index)).collect::<Vec<_>>())
    }

    /// See [`Fitted::diagonal_of`].
    pub fn diagonal_of(self, new: &[Graph]) -> Result<Computed<Ix2>> {
        let set = self.0.prepare_new(new, 0..new.len())?;
        self.listed(Some(&set), &(0..new.len()).map(|index| (index, index)).collect::<Vec<_>>())
    }

    /// See [`Fitted::pairs`].
    pub fn pairs(self, pairs: &[(usize, usize)]) -> Result<Computed<Ix2>> {
        let count = self.0.graph_count();
        match pairs.iter().find(|(row, column)| *row.max(column) >= count) {
            Some(pair) => Err(Error::option(
                OptionName::Pairs,
                format!("{pair:?} is outside the {count} fitted graphs, which count from 0"),
            )),
            None => self.listed(None, pairs),
        }
    }

    /// Some pairs among the `new` graphs, or else among the fitted ones.
    fn listed(self, new: Option<&GraphSet>, pairs: &[(usize, usize)]) -> Result<Computed<Ix2>> {
        let (set, context) = (new.unwrap_or(self.0.set()), self.0.context());
        let admitted =
            |(row, column): &(usize, usize)| !set.refused.contains_key(row) && !set.refused.contains_key(column);
        let (rows, columns): (Vec<_>, Vec<_>) = pairs.iter().copied().filter(admitted).unzip();
        let request = Request {
            rows: Selection::new(set, &rows, None),
            columns: Selection::new(set, &columns, None),
            listed: true,
        };
        context.runtime.install(|| {
            let (found, stats) = exec::answer(context, request)?;
            let mut values = Array2::from_elem((found.len_of(Axis(0)), pairs.len()), f64::NAN);
            let places = (0..pairs.len()).filter(|&place| admitted(&pairs[place]));
            places
                .zip(found.axis_iter(Axis(1)))
                .for_each(|(place, found)| values.column_mut(place).assign(&found.column(0)));
            Ok(Computed { values, report: self.0.report(stats, new), refused: Refusal::all_of(set) })
        })
    }
}
