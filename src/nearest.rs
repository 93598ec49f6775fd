//! Each row's nearest columns, without the matrix.

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::message::OptionName;
use crate::report::Report;
use crate::tiles::{Tile, Tiles};

/// The side of the tiles that are searched: 32 MB, and large enough for the fastest routes.
const SIDE: usize = 2048;

/// The nearest columns of each row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Nearest {
    /// For each row, the nearest first. Of equally near columns the earlier comes first. A refused graph has none.
    pub rows: Vec<Vec<Near>>,
    /// The run's report.
    pub report: Report,
}

/// A column that is near a row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Near {
    /// Its place among the columns of the block.
    pub column: usize,
    /// The kernel's value k.
    pub value: f64,
    /// √(k′ + k″ − 2k), where k′ and k″ are the two graphs' values with themselves, or 1 under normalisation.
    pub distance: f64,
}

impl Tiles<'_> {
    /// The `count` nearest columns of each row, by the distance in the kernel's feature space. A fitted graph is not
    /// its own neighbour, and neither are the columns in `left_out`. Only one tile is held at a time.
    ///
    /// ```
    /// use susan_kernel::{Graph, Kernel};
    ///
    /// let ring = |n: usize| Graph::from_edges(n, (0..n).map(|v| (v, (v + 1) % n)));
    /// let fitted = Kernel::builder().build()?.fit(&[ring(4)?, ring(9)?, ring(5)?])?;
    /// let nearest = fitted.tiles(None, .., ..)?.nearest(1, &[])?;
    /// assert_eq!(Vec::from_iter(nearest.rows.iter().map(|row| row[0].column)), [2, 2, 0]);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn nearest(self, count: usize, left_out: &[usize]) -> Result<Nearest> {
        let (lambdas, height, width) = self.shape();
        if lambdas > 1 {
            return Err(Error::option(OptionName::Lambda, format!("the nearest graphs take one value, not {lambdas}")));
        }
        let (fitted, count) = (self.fitted().clone(), count.min(width));
        let bytes = height as f64 * 2.0 * count as f64 * size_of::<Near>() as f64;
        let _held = fitted.context().runtime.budget.hold(bytes).map_err(|shortage| shortage.of_result())?;
        let (mut of_columns, of_rows) = if fitted.spec().normalize {
            (vec![1.0; width], vec![1.0; height])
        } else {
            let of_fitted =
                |span: std::ops::Range<usize>| fitted.pairs(&Vec::from_iter(span.map(|graph| (graph, graph))));
            let rows: Vec<Graph> = self.rows.clone().map(|graph| self.row_set().graph(graph).clone()).collect();
            let of_rows = if self.new.is_some() { fitted.diagonal_of(&rows) } else { of_fitted(self.rows.clone()) };
            (of_fitted(self.columns.clone())?.values.to_vec(), of_rows?.values.to_vec())
        };
        left_out.iter().filter(|&&column| column < width).for_each(|&column| of_columns[column] = f64::NAN);
        let (side, firsts) = (self.side.min(SIDE), self.new.is_none().then_some((self.rows.start, self.columns.start)));
        // Until the end a distance is squared, and may be a little below 0.
        let mut rows = vec![Vec::<Near>::new(); height];
        let mut search = |values: ndarray::ArrayView2<'_, f64>, (top, left): (usize, usize)| {
            rows[top..top + values.nrows()].par_iter_mut().enumerate().for_each(|(place, best)| {
                let (row, mut furthest) = (top + place, f64::INFINITY);
                for (column, &value) in (left..).zip(values.row(place)) {
                    let distance = (of_rows[row] - value) + (of_columns[column] - value);
                    if distance <= furthest && firsts.is_none_or(|(rows, columns)| rows + row != columns + column) {
                        best.push(Near { column, value, distance });
                    }
                    if best.len() > 2 * count {
                        furthest = keep_nearest(best, count);
                    }
                }
            });
        };
        let report = self.with_side(side).for_each(0, |Tile { rows, columns, values, mirrored, .. }| {
            let values = values.index_axis(ndarray::Axis(0), 0);
            fitted.context().runtime.install(|| {
                search(values, (rows.start, columns.start));
                if mirrored {
                    search(values.t(), (columns.start, rows.start));
                }
            });
            Ok::<(), Error>(())
        })?;
        for best in &mut rows {
            keep_nearest(best, count);
            best.iter_mut().for_each(|near| near.distance = near.distance.max(0.0).sqrt());
        }
        Ok(Nearest { rows, report })
    }
}

/// Returns the distance of the furthest that is kept.
fn keep_nearest(all: &mut Vec<Near>, count: usize) -> f64 {
    all.sort_unstable_by(|a, b| a.distance.total_cmp(&b.distance).then(a.column.cmp(&b.column)));
    all.truncate(count);
    all.last().map_or(f64::NEG_INFINITY, |near| near.distance)
}
