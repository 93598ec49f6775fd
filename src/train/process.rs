//! The Gaussian process given its training graphs: exact, or through landmarks.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, Par};
use ndarray::{Array1, Array2, Axis, s};
use rayon::prelude::*;

use super::cholesky::{Cholesky, PANEL, entries, transposed};
use super::covariance::{Covariance, Profile};
use super::landmarks::Landmarks;
use super::responses;
use super::totals::Totals;
use crate::{Error, Fitted, Graph, GraphId, Monitor, Refusal, Result};

/// The new graphs whose rows are in memory at a time.
pub(super) const BATCH: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Process {
    /// The walk kernel, on the graphs that predictions are made from: all training graphs, or the landmarks.
    pub kernel: Fitted,
    /// Those of its graphs.
    pub profiles: Vec<Profile>,
    pub totals: Totals,
    pub covariance: Covariance,
    /// By output and graph.
    pub weights: Array2<f64>,
    /// Of those graphs' covariance. It includes the noise unless they are landmarks.
    pub factor: Cholesky,
    /// Under landmarks, of the precision that the training graphs give their whitened values.
    pub precision: Option<Cholesky>,
}

/// The distribution of some graphs' standardised outputs.
pub(super) struct Posterior {
    /// By graph and output.
    pub means: Array2<f64>,
    /// With the noise.
    pub variances: Array1<f64>,
}

/// What is predicted for some training graphs, each from all the others.
pub(super) struct LeftOut {
    pub graphs: Vec<usize>,
    pub posterior: Posterior,
}

/// The walk kernel of new graphs with the process's. The values of a refused graph are NaN.
#[derive(Clone)]
pub(super) struct Rows {
    pub cross: Array2<f64>,
    pub profiles: Vec<Profile>,
    pub refused: Vec<Refusal>,
}

/// Turns walk kernels into covariances.
fn apply(covariance: &Covariance, kernels: &mut Array2<f64>, rows: &[Profile], columns: &[Profile]) {
    entries(kernels).par_chunks_mut(columns.len()).zip(rows).for_each(|(row, graph)| {
        row.iter_mut().zip(columns).for_each(|(entry, other)| *entry = covariance.between(*entry, graph, other));
    });
}

/// For small requests after the one that the kernel's monitor follows.
pub(super) fn at_its_end(kernel: &Fitted) -> Fitted {
    kernel.with_monitor(kernel.context().runtime.monitor.part(1.0..1.0))
}

fn squared_lengths(rows: &Array2<f64>) -> Array1<f64> {
    rows.outer_iter().map(|row| row.dot(&row)).collect()
}

impl Process {
    /// With no weights yet. `gram` is the kernel's matrix, and its graphs are measurements or else landmarks.
    fn factored(kernel: Fitted, mut gram: Array2<f64>, prior: (Covariance, Totals), is_measured: bool) -> Result<Self> {
        let ((covariance, totals), tolerance) = (prior, kernel.spec().tolerance);
        let profiles = totals.profiles(kernel.graphs(), gram.diag().iter().copied());
        let errors: Vec<f64> = profiles.iter().map(|graph| covariance.error(graph, tolerance)).collect();
        apply(&covariance, &mut gram, &profiles, &profiles);
        for (i, graph) in profiles.iter().enumerate() {
            gram[(i, i)] += errors[i] + if is_measured { covariance.noise_of(graph) } else { 0.0 };
        }
        let factor = Cholesky::of(gram, &errors)?.rounded();
        Ok(Self { kernel, profiles, totals, covariance, weights: Array2::zeros((0, 0)), factor, precision: None })
    }

    /// `gram` is the kernel's matrix.
    pub(super) fn exact(
        kernel: Fitted,
        gram: Array2<f64>,
        prior: (Covariance, Totals),
        responses: &Array2<f64>,
        monitor: &Monitor,
    ) -> Result<(Self, LeftOut)> {
        let mut process = Self::factored(kernel, gram, prior, true)?;
        process.weights = process.factor.solve(responses.clone());
        let variances = Array1::from(process.factor.inverse_diagonal(monitor)?).recip();
        let means = (responses - &process.weights * &variances).reversed_axes();
        Ok((process, LeftOut { graphs: (0..variances.len()).collect(), posterior: Posterior { means, variances } }))
    }

    /// The fully independent training conditional (Snelson and Ghahramani 2006): what the landmarks leave unexplained
    /// of a graph counts as its noise. `kernel` holds the landmarks, and `gram` is their matrix.
    pub(super) fn through_landmarks(
        (kernel, gram): (Fitted, Array2<f64>),
        prior: (Covariance, Totals),
        (graphs, responses): (&[Graph], &Array2<f64>),
        Landmarks { order, scored, .. }: &Landmarks,
        monitor: &Monitor,
    ) -> Result<(Self, LeftOut)> {
        let (size, validated) = (kernel.graph_count(), *scored);
        let bytes = size_of::<f64>() * size * (2 * size + validated + BATCH);
        let _held = kernel.context().runtime.budget.hold(bytes as f64).map_err(|shortage| shortage.of_result())?;
        let share = |done: usize| done as f64 / order.len() as f64;
        let mut process = Self::factored(kernel, gram, prior, false)?;
        let (mut precision, mut sums) = (Array2::eye(size), Array2::zeros((responses.nrows(), size)));
        let mut kept = Vec::new();
        let mut end = 0;
        for batch in order[..validated].chunks(BATCH).chain(order[validated..].chunks(BATCH)) {
            let first = end;
            end += batch.len();
            let kernel = process.kernel.with_monitor(monitor.part(share(first)..share(end)));
            let members: Vec<Graph> = batch.iter().map(|&graph| graphs[graph].clone()).collect();
            let rows = process.rows(&kernel, &members, kernel.cross(&members)?.values)?;
            if let Some(refusal) = rows.refused.first() {
                return Err(refusal.error.clone().among(batch));
            }
            let (_, mut features, variances) = process.whitened(rows);
            let deviations = variances.sqrt();
            features /= &deviations.view().insert_axis(Axis(1));
            let observed = responses::of_graphs(responses, batch) / &deviations;
            add_products(&mut precision, &features);
            sums += &observed.dot(&features);
            kept.extend((first < validated).then_some((features, observed, deviations)));
        }
        (0..size).for_each(|i| (0..i).for_each(|j| precision[(i, j)] = precision[(j, i)]));
        let errors = precision.diag().mapv(|entry| f64::EPSILON * entry).to_vec();
        let precision = Cholesky::of(precision, &errors)?;
        let mut weights = precision.solve(sums);

        let (mut means, mut variances) = (Array2::zeros((validated, responses.nrows())), Vec::new());
        for (mut features, observed, deviations) in kept {
            let residuals = &observed - weights.dot(&features.t());
            precision.whiten(&mut features);
            let others = (1.0 - squared_lengths(&features)).mapv(|share| share.max(f64::EPSILON));
            let mut rows = means.slice_mut(s![variances.len()..variances.len() + others.len(), ..]);
            rows.assign(&((observed - residuals / &others) * &deviations).t());
            variances.extend(deviations.pow2() / others);
        }
        process.factor.solve_transposed(&mut weights);
        (process.weights, process.precision) = (weights, Some(precision.rounded()));
        let posterior = Posterior { means, variances: variances.into() };
        Ok((process, LeftOut { graphs: order[..validated].to_vec(), posterior }))
    }

    /// For new graphs whose cross matrix `kernel` has given.
    pub(super) fn rows(&self, kernel: &Fitted, graphs: &[Graph], mut cross: Array2<f64>) -> Result<Rows> {
        let own = at_its_end(kernel).diagonal_of(graphs)?;
        let (profiles, mut refused) = (self.totals.profiles(graphs, own.values), own.refused);
        for (index, graph) in graphs.iter().enumerate().filter(|&(index, _)| profiles[index].totals[0].is_nan()) {
            if let Err(place) = refused.binary_search_by_key(&index, |refusal| refusal.index) {
                let graph = GraphId { index, name: graph.name.clone(), new: true };
                let problem = "lacks labels or fields that the model's graphs have; give it in the same form".into();
                refused.insert(place, Refusal { index, error: Error::UnsuitableGraph { graph, problem } });
                cross.row_mut(index).fill(f64::NAN);
            }
        }
        Ok(Rows { cross, profiles, refused })
    }

    /// The means, the whitened covariances, and the variance that those leave unexplained, with the noise.
    fn whitened(&self, Rows { mut cross, profiles, .. }: Rows) -> (Array2<f64>, Array2<f64>, Array1<f64>) {
        let (covariance, tolerance) = (&self.covariance, self.kernel.spec().tolerance);
        apply(covariance, &mut cross, &profiles, &self.profiles);
        let mean = |(graph, output)| cross.row(graph).dot(&self.weights.row(output));
        let means = Array2::from_shape_fn((cross.nrows(), self.weights.nrows()), mean);
        self.factor.whiten(&mut cross);
        let unexplained = |(graph, explained): (&Profile, f64)| {
            let rest = covariance.between(graph.own, graph, graph) - explained;
            // Not `max`, which would hide the NaN of a refused graph.
            (if rest < 0.0 { 0.0 } else { rest }) + covariance.noise_of(graph) + covariance.error(graph, tolerance)
        };
        let variances = profiles.iter().zip(squared_lengths(&cross)).map(unexplained).collect();
        (means, cross, variances)
    }

    pub(super) fn posterior(&self, rows: Rows) -> Posterior {
        let (means, mut features, mut variances) = self.whitened(rows);
        if let Some(precision) = &self.precision {
            precision.whiten(&mut features);
            variances += &squared_lengths(&features);
        }
        Posterior { means, variances }
    }
}

/// Adds xxᵀ for each row x, to the triangle from the diagonal to the right.
fn add_products(sum: &mut Array2<f64>, rows: &Array2<f64>) {
    let (size, columns) = (sum.nrows(), transposed(rows));
    entries(sum).par_chunks_mut(PANEL * size).with_max_len(1).enumerate().for_each(|(panel, sum)| {
        let (first, count) = (panel * PANEL, sum.len() / size);
        let sum = MatMut::from_column_major_slice_mut(sum, size, count).subrows_mut(first, size - first);
        let (left, right) = (columns.subrows(first, size - first), columns.subrows(first, count).transpose());
        matmul(sum, Accum::Add, left, right, 1.0, Par::Seq);
    });
}
