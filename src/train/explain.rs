//! Which vertices made a prediction, and which training graphs are most like its graph.
//!
//! A graph is a vector in the kernel's feature space, and the sum of its vertices' vectors. A vertex's share is the
//! integral of the prediction's slope along its vector, on the straight path from 0 to the graph: integrated gradients
//! (Sundararajan, Taly and Yan 2017).

use ndarray::{Array1, ArrayView1, ArrayView2, s};
use rayon::prelude::*;

use super::covariance::{Diagonal, matern};
use super::predictor::Predictor;
use super::process::Rows;
use crate::{Graph, Result};

/// The points of the midpoint rule on the path. What it misses is spread evenly over the vertices.
const POINTS: usize = 64;
/// The shares that are in memory at a time: 64 MB.
const BATCH_ENTRIES: usize = 1 << 23;

/// Why one graph got its prediction.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// What is predicted for a graph with no vertices.
    pub baseline: f64,
    /// What each vertex adds to that, in the graph's order. With the baseline they add up to the predicted number, or
    /// to the score of the predicted class.
    pub shares: Vec<f64>,
    /// The most similar of the kernel's graphs, the nearest first.
    pub neighbours: Vec<Neighbour>,
}

/// A training graph that is like a new one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Neighbour {
    /// Its place among the graphs of [`Predictor::kernel`], and among [`Predictor::targets`].
    pub index: usize,
    /// The Matérn function of their distance: 1 for graphs that the model cannot tell apart, and 0 far away.
    pub similarity: f64,
}

impl Predictor {
    /// Explains each graph's prediction, with so many `neighbours`. A refused graph gets `None`.
    pub fn explain(&self, graphs: &[Graph], neighbours: usize) -> Result<Vec<Option<Explanation>>> {
        let largest = graphs.iter().map(Graph::vertex_count).max().unwrap_or(0).max(1);
        let others: Vec<Diagonal> = self.process.diagonal.iter().copied().map(Diagonal::of).collect();
        let mut all = Vec::with_capacity(graphs.len());
        self.in_batches(graphs, (BATCH_ENTRIES / (largest * others.len())).max(1), |kernel, batch, _| {
            let (found, diagonal) = (kernel.cross_by_vertex(batch)?, kernel.diagonal_of(batch)?.values.to_vec());
            let rows = Rows { cross: found.values.clone(), diagonal: diagonal.clone(), refused: Vec::new() };
            let posterior = self.process.posterior(rows);
            let (values, alone) = (self.calibration.apply(&self.scaling, &posterior).values, kernel.builder().build()?);
            let of_graph = |place: usize| {
                if values[place].is_nan() {
                    return Ok(None);
                }
                let output = if self.classes.is_some() { values[place] as usize } else { 0 };
                let path = Path {
                    kernels: found.values.row(place),
                    shares: found.shares.slice(s![found.starts[place]..found.starts[place + 1], ..]),
                    own: Diagonal::of(diagonal[place]),
                    own_shares: match batch[place].vertex_count() {
                        0 => Array1::zeros(0),
                        _ => alone.fit(&batch[place..=place])?.by_vertex()?.shares.column(0).to_owned(),
                    },
                    others: &others,
                };
                let (baseline, shares) = path.shares(self, output, posterior.means[(place, output)]);
                Ok(Some(Explanation {
                    baseline: self.scaling.means[output] + self.scaling.deviation * baseline,
                    shares: (self.scaling.deviation * shares).to_vec(),
                    neighbours: path.neighbours(self, neighbours),
                }))
            };
            all.extend((0..batch.len()).into_par_iter().map(of_graph).collect::<Result<Vec<_>>>()?);
            Ok(())
        })?;
        Ok(all)
    }
}

/// One new graph against the model's.
struct Path<'a> {
    kernels: ArrayView1<'a, f64>,
    /// By vertex and other graph.
    shares: ArrayView2<'a, f64>,
    own: Diagonal,
    own_shares: Array1<f64>,
    others: &'a [Diagonal],
}

impl Path<'_> {
    /// The standardised output at the path's start, and the shares that lead from there to `end`.
    fn shares(&self, predictor: &Predictor, output: usize, end: f64) -> (f64, Array1<f64>) {
        let (covariance, own) = (predictor.covariance(), self.own);
        // The distance's own inner product is this multiple of the walk kernel.
        let scale = |a: Diagonal, b: Diagonal| covariance.gamma + covariance.normalized_gamma * a.normaliser * b.normaliser;
        let (mut start, mut of_own, mut of_others) = (0.0, 0.0, Vec::with_capacity(self.others.len()));
        for ((&other, &kernel), &weight) in self.others.iter().zip(self.kernels).zip(predictor.process.weights.row(output)) {
            let products = [scale(own, own) * own.value, scale(own, other) * kernel, scale(other, other) * other.value];
            let (mut slope, mut moment) = (0.0, 0.0);
            for t in (0..POINTS).map(|point| (point as f64 + 0.5) / POINTS as f64) {
                let found = matern(t * t * products[0] - 2.0 * t * products[1] + products[2]).1 / POINTS as f64;
                (slope, moment) = (slope + found, moment + t * found);
            }
            start += weight * covariance.between(0.0, Diagonal::of(0.0), other);
            of_own += weight * covariance.matern * 2.0 * moment * scale(own, own);
            of_others.push(weight * (covariance.linear - covariance.matern * 2.0 * slope * scale(own, other)));
        }
        let shares = self.shares.dot(&Array1::from(of_others)) + of_own * &self.own_shares;
        let missed = (end - start - shares.sum()) / shares.len() as f64;
        (start, shares + missed)
    }

    fn neighbours(&self, predictor: &Predictor, count: usize) -> Vec<Neighbour> {
        let neighbour = |(index, (&other, &kernel))| Neighbour {
            index,
            similarity: predictor.covariance().similarity(kernel, self.own, other),
        };
        let mut all: Vec<Neighbour> = self.others.iter().zip(self.kernels).enumerate().map(neighbour).collect();
        all.sort_by(|a, b| b.similarity.total_cmp(&a.similarity));
        all[..count.min(all.len())].to_vec()
    }
}
