//! Which vertices made a prediction, and which training graphs are most like its graph.
//!
//! A graph is a vector in the kernel's feature space, and the sum of its vertices' vectors; so it is among the totals. A vertex's share is the
//! integral of the prediction's slope along its vector, on the straight path from 0 to the graph: integrated gradients
//! (Sundararajan, Taly and Yan 2017).

use ndarray::{Array1, ArrayView1, ArrayView2, aview1, s};
use rayon::prelude::*;

use super::covariance::{Profile, matern_slopes};
use super::predictor::{Predictions, Predictor};
use super::process::at_its_end;
use crate::simd::vectorized;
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
    /// Tanimoto's similarity under the walk kernel, k / (k′ + k″ − k): 1 for graphs that it cannot tell apart.
    pub similarity: f64,
}

impl Predictor {
    /// Explains each graph's prediction, with so many `neighbours`. A refused graph gets `None`.
    pub fn explain(&self, graphs: &[Graph], neighbours: usize) -> Result<Vec<Option<Explanation>>> {
        Ok(self.predict_and_explain(graphs, neighbours)?.1)
    }

    /// Both [`predict`](Self::predict) and [`explain`](Self::explain), in the time of the second.
    pub fn predict_and_explain(
        &self,
        graphs: &[Graph],
        neighbours: usize,
    ) -> Result<(Predictions, Vec<Option<Explanation>>)> {
        let largest = graphs.iter().map(Graph::vertex_count).max().unwrap_or(0).max(1);
        let others = &self.process.profiles;
        let (mut predictions, mut all) = (self.blank_predictions(graphs.len()), Vec::with_capacity(graphs.len()));
        self.in_batches(graphs, (BATCH_ENTRIES / (largest * others.len())).max(1), |kernel, batch, first| {
            let found = kernel.cross_by_vertex(batch)?;
            let rows = self.process.rows(kernel, batch, found.values.clone())?;
            let posterior = self.predict_into(rows.clone(), first, &mut predictions);
            let (values, alone) = (predictions.values.slice(s![first..]), at_its_end(kernel).builder().build()?);
            let of_graph = |place: usize| {
                if values[place].is_nan() {
                    return Ok(None);
                }
                let output = if self.classes().is_some() { values[place] as usize } else { 0 };
                let path = Path {
                    kernels: found.values.row(place),
                    shares: found.shares.slice(s![found.starts[place]..found.starts[place + 1], ..]),
                    graph: &batch[place],
                    profile: &rows.profiles[place],
                    own_shares: match batch[place].vertex_count() {
                        0 => Array1::zeros(0),
                        _ => alone.fit(&batch[place..=place])?.by_vertex()?.shares.column(0).to_owned(),
                    },
                    others,
                };
                let (baseline, shares) = path.shares(self, output, posterior.means[(place, output)]);
                Ok(Some(Explanation {
                    baseline: self.scaling.means[output] + self.scaling.deviation * baseline,
                    shares: (self.scaling.deviation * shares).to_vec(),
                    neighbours: path.neighbours(neighbours),
                }))
            };
            all.extend((0..batch.len()).into_par_iter().map(of_graph).collect::<Result<Vec<_>>>()?);
            Ok(())
        })?;
        Ok((predictions, all))
    }
}

/// One new graph against the model's.
struct Path<'a> {
    kernels: ArrayView1<'a, f64>,
    /// By vertex and other graph.
    shares: ArrayView2<'a, f64>,
    graph: &'a Graph,
    profile: &'a Profile,
    own_shares: Array1<f64>,
    others: &'a [Profile],
}

/// Along the path t·x from 0 to x, the integrals of M′ and of t·M′ for the distance to y, from x², x·y and y².
fn integrals([own, shared, other]: [f64; 3]) -> (f64, f64) {
    vectorized(
        #[inline(always)]
        || {
            let t: [f64; POINTS] = std::array::from_fn(|point| (point as f64 + 0.5) / POINTS as f64);
            let mut slopes = [0.0; POINTS];
            slopes.iter_mut().zip(t).for_each(|(squared, t)| *squared = t * t * own - 2.0 * t * shared + other);
            matern_slopes(&mut slopes);
            let (slopes, points) = (aview1(&slopes), POINTS as f64);
            (slopes.sum() / points, slopes.dot(&aview1(&t)) / points)
        },
    )
}

impl Path<'_> {
    /// The standardised output at the path's start, and the shares that lead from there to `end`.
    fn shares(&self, predictor: &Predictor, output: usize, end: f64) -> (f64, Array1<f64>) {
        let (covariance, graph, weights) =
            (predictor.covariance(), self.profile, predictor.process.weights.row(output));
        // The inner product behind the distance is this multiple of the walk kernel.
        let scale =
            |a: &Profile, b: &Profile| covariance.gamma + covariance.normalized_gamma * a.normaliser * b.normaliser;
        let (mut start, mut of_own, mut of_others) = (0.0, 0.0, Vec::with_capacity(self.others.len()));
        let (x, mut of_totals) = (aview1(&graph.totals), Array1::<f64>::zeros(graph.totals.len()));
        for ((other, &kernel), &weight) in self.others.iter().zip(self.kernels).zip(weights) {
            start += weight * covariance.between(0.0, &Profile::default(), other);
            let (sum, moment) = integrals([
                scale(graph, graph) * graph.own,
                scale(graph, other) * kernel,
                scale(other, other) * other.own,
            ]);
            of_own += weight * covariance.matern * 2.0 * moment * scale(graph, graph);
            of_others.push(weight * (covariance.linear - covariance.matern * 2.0 * sum * scale(graph, other)));
            let y = aview1(&other.totals);
            let (sum, moment) =
                integrals([x.dot(&x), x.dot(&y), y.dot(&y)].map(|product| covariance.totals_gamma * product));
            of_totals.scaled_add(
                weight * covariance.totals * 2.0 * covariance.totals_gamma,
                &((moment * &x - sum * &y) * x),
            );
        }
        let mut shares = self.shares.dot(&Array1::from(of_others)) + of_own * &self.own_shares;
        for (&(amount, _), part) in predictor.process.totals.0.iter().zip(of_totals) {
            let amounts = amount.by_vertex(self.graph).filter(|amounts| amounts.sum() > 0.0);
            amounts.into_iter().for_each(|amounts| shares.scaled_add(part / amounts.sum(), &amounts));
        }
        let missed = (end - start - shares.sum()) / shares.len() as f64;
        (start, shares + missed)
    }

    fn neighbours(&self, count: usize) -> Vec<Neighbour> {
        let neighbour = |(index, (other, &kernel)): (usize, (&Profile, &f64))| {
            let union = self.profile.own + other.own - kernel;
            Neighbour { index, similarity: if union > 0.0 { (kernel / union).min(1.0) } else { 1.0 } }
        };
        let mut all: Vec<Neighbour> = self.others.iter().zip(self.kernels).enumerate().map(neighbour).collect();
        let by_nearness =
            |a: &Neighbour, b: &Neighbour| b.similarity.total_cmp(&a.similarity).then(a.index.cmp(&b.index));
        if count < all.len() {
            all.select_nth_unstable_by(count, by_nearness);
        }
        let mut nearest = all[..count.min(all.len())].to_vec();
        nearest.sort_by(by_nearness);
        nearest
    }
}
