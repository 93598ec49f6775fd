//! Which vertices made a value.

use ndarray::{Array2, Axis, s};

use crate::error::Result;
use crate::exec::{self, Request, Selection};
use crate::fitted::{Fitted, Refusal};
use crate::graph::Graph;
use crate::report::Report;
use crate::tiles::Tiles;

/// Kernel values, and for each vertex of a row graph the terms whose walks start there. A graph's shares add up to
/// its entry. The entries and shares of a refused graph are NaN.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ByVertex {
    /// The values.
    pub values: Array2<f64>,
    /// A row for each vertex of each row graph, in the order given, and a column for each column graph.
    pub shares: Array2<f64>,
    /// The first row of `shares` for each row graph, and then their number.
    pub starts: Vec<usize>,
    /// The run's report. Its routes and pairs are those of the shares.
    pub report: Report,
    /// As in [`Computed::refused`](crate::Computed::refused).
    pub refused: Vec<Refusal>,
}

impl Fitted {
    /// The Gram matrix, and each vertex's share of it.
    ///
    /// ```
    /// use susan_kernel::{Graph, Kernel};
    ///
    /// let path = Graph::from_edges(3, [(0, 1), (1, 2)])?;
    /// let found = Kernel::builder().build()?.fit(&[path])?.by_vertex()?;
    /// assert!(found.shares[(1, 0)] > found.shares[(0, 0)]);
    /// assert!((found.shares.sum() - found.values[(0, 0)]).abs() < 1e-12);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn by_vertex(&self) -> Result<ByVertex> {
        self.tiles(None, .., ..)?.by_vertex()
    }

    /// The cross matrix of new graphs, and the share of each of their vertices.
    pub fn cross_by_vertex(&self, new: &[Graph]) -> Result<ByVertex> {
        self.tiles(Some(new), .., ..)?.by_vertex()
    }

    /// For each vertex of `a` and each of `b`, the terms of their value whose walks start at those two. The graphs
    /// need not be among the fitted ones.
    pub fn alignment(&self, a: &Graph, b: &Graph) -> Result<Array2<f64>> {
        let (context, set) = (self.expect_one_lambda()?, self.prepare_new(&[a.clone(), b.clone()], 0..2)?);
        set.refused.values().next().cloned().map_or(Ok(()), Err)?;
        let request = Request {
            rows: Selection::new(&set, &[0], None),
            columns: Selection::new(&set, &[1], None),
            listed: false,
        };
        context.runtime.install(|| exec::alignment(context, request, exec::answer(context, request)?.0[(0, 0, 0)]))
    }
}

impl Tiles<'_> {
    /// The whole result, and the share of each vertex of its row graphs. The kernel must have a single λ.
    pub fn by_vertex(&self) -> Result<ByVertex> {
        let (context, mut starts) = (self.fitted().expect_one_lambda()?, vec![0]);
        self.rows
            .clone()
            .for_each(|graph| starts.push(starts[starts.len() - 1] + self.row_set().graph(graph).vertex_count()));
        self.with_request(|request| {
            let (vertices, [_, columns]) = (starts[self.rows.len()], self.places_of(request));
            let (shares, _held) = context.runtime.budget.zeroed((1, vertices, self.columns.len()))?;
            let (mut shares, (values, counted)) = (shares.index_axis_move(Axis(0), 0), exec::answer(context, request)?);
            // The admitted columns are solved side by side, and moved to their places afterwards.
            let (mut rest, mut admitted) = (shares.slice_mut(s![.., ..columns.len()]), Vec::new());
            for (graph, rows) in self.rows.clone().zip(starts.windows(2)) {
                let mut own;
                (own, rest) = rest.split_at(Axis(0), rows[1] - rows[0]);
                if self.row_set().refused.contains_key(&graph) { own.fill(f64::NAN) } else { admitted.push(own) }
            }
            let mut stats = exec::by_vertex(context, request, values.index_axis(Axis(0), 0), admitted)?;
            for mut row in shares.outer_iter_mut().filter(|row| row.len() > columns.len()) {
                let found = row.to_owned();
                row.fill(f64::NAN);
                columns.iter().zip(found).for_each(|(&column, share)| row[column] = share);
            }
            stats.merge_checks(counted);
            Ok(ByVertex {
                values: self.with_refused(request, values)?.index_axis_move(Axis(0), 0),
                shares,
                starts,
                report: self.fitted().report(stats, self.new.as_ref()),
                refused: self.refused(),
            })
        })
    }
}
