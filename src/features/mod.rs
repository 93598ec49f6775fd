//! Explicit features whose inner products are the kernel, within a certified error.
//!
//! The walk part is normalised and factored; the length-0 term is a product of sizes and is carried exactly.

mod cholesky;

use std::sync::Arc;

use faer::Mat;
use ndarray::{Array1, Array2, ArrayViewMut1, Axis, s};
use rayon::prelude::*;

use self::cholesky::{CHUNK, Factorisation};
use crate::accuracy::self_kernel;
use crate::config::{KernelSpec, Monitor, Options};
use crate::error::{Error, Result};
use crate::exec::{self, Request, RunStats, Selection};
use crate::fitted::{Fitted, Refusal};
use crate::graph::Graph;
use crate::kernel::Kernel;
use crate::limits::{MIN_FEATURE_ERROR, MIN_TOLERANCE};
use crate::memory::Shortage;
use crate::message::OptionName;
use crate::prepare::{GraphSet, SelfKernel};
use crate::report::{Report, Settings};

/// The share of the error that is left to the columns' own.
const NOISE_SHARE: f64 = 0.1;
/// The columns' tolerance as a share of the error. It is enough while no interpolation weights sum past 70.
const COLUMN_TOLERANCE: f64 = 1e-5;

/// Maps graphs to vectors. See [`Kernel::fit_features`].
#[derive(Clone, Debug)]
pub struct FeatureMap {
    /// The kernel that the features stand for, with its automatic choices and its columns' tolerance filled in.
    pub(crate) options: Options,
    pub(crate) error: f64,
    /// Leading features that carry the length-0 term: one, or one for each level of cores, or none.
    pub(crate) exact: usize,
    pub(crate) indices: Vec<usize>,
    /// The normalised walk part, fitted on the landmarks alone.
    pub(crate) landmarks: Fitted,
    pub(crate) factor: Arc<Mat<f64>>,
}

/// One row for each graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Features {
    /// Φ. The row of a refused graph is NaN.
    pub values: Array2<f64>,
    /// Each graph's bound b. The inner product of two rows, from this call or any other of the same map, is
    /// within √(b′ b″) · √(w(G′,G′) w(G″,G″)) of the kernel.
    pub bounds: Array1<f64>,
    /// The graphs whose bound exceeds the map's error: those unlike any landmark.
    pub flagged: Vec<usize>,
    /// Graphs that could not be mapped.
    pub refused: Vec<Refusal>,
    /// The work on the kernel's columns.
    pub report: Report,
}

impl Options {
    /// Whether the length-0 term is a product of two graphs' sizes, and the rest a kernel by itself.
    fn has_exact_term(&self) -> bool {
        !self.is_per_visit() && !self.is_cartesian() && KernelSpec::resolve(self, false).min_length == 0
    }

    /// The kernel that is factored.
    pub(crate) fn factored_part(&self) -> Self {
        let mut part = Self { normalize: true, ..self.clone() };
        match &mut part.coefficients {
            _ if !self.has_exact_term() => {}
            Some(coefficients) => coefficients[0] = 0.0,
            None => part.min_length = Some(1),
        }
        part
    }
}

impl Kernel {
    /// Fits a feature map on the graphs, and returns it with their features Φ. Every entry of ΦΦᵀ is within
    /// `error` · √(w(G′,G′) w(G″,G″)) of the kernel, where w is the kernel without its length-0 term (for per-visit
    /// matching and the Cartesian product, the kernel itself).
    ///
    /// With `max_rank` it stops at so many landmarks, and [`Features::bounds`] says what was reached.
    /// It costs graphs × rank pair solves, by pivoted Cholesky (Fine and Scheinberg 2001).
    ///
    /// ```
    /// use susan_kernel::{Graph, Kernel};
    ///
    /// let paths: Vec<Graph> = (2..60).map(|n| Graph::from_edges(n, (1..n).map(|v| (v - 1, v)))).collect::<Result<_, _>>()?;
    /// let (map, features) = Kernel::builder().build()?.fit_features(&paths, 1e-4, None)?;
    /// assert!(map.rank() < 5 && features.bounds.iter().all(|&bound| bound <= 1e-4));
    ///
    /// let ring = Graph::from_edges(5, (0..5).map(|v| (v, (v + 1) % 5)))?;
    /// assert_eq!(map.transform(&[paths[7].clone(), ring])?.flagged, [1]);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn fit_features(
        &self,
        graphs: &[Graph],
        error: f64,
        max_rank: Option<usize>,
    ) -> Result<(FeatureMap, Features)> {
        if !(MIN_FEATURE_ERROR..1.0).contains(&error) {
            return Err(Error::option(
                OptionName::Error,
                format!("must be at least {MIN_FEATURE_ERROR:e} and below 1"),
            ));
        }
        if max_rank == Some(0) {
            return Err(Error::option(OptionName::MaxRank, "must be at least 1"));
        }
        if self.options.lambdas.as_ref().is_some_and(|lambdas| lambdas.len() > 1) {
            return Err(Error::option(OptionName::Lambda, "features are for one value of λ"));
        }
        let first = (error * COLUMN_TOLERANCE).max(10.0 * MIN_TOLERANCE).min(self.options.tolerance.unwrap_or(1.0));
        let mut reached = f64::INFINITY;
        for tolerance in [first, first / 1000.0] {
            let options = Options { tolerance: Some(tolerance.max(MIN_TOLERANCE)), ..self.options.clone() };
            let (map, features) = self.runtime.install(|| self.factor(options, graphs, error, max_rank))?;
            if features.flagged.is_empty() || Some(map.rank()) == max_rank {
                return Ok((map, features));
            }
            reached = features.bounds.iter().copied().fold(0.0, f64::max);
        }
        Err(Error::option(
            OptionName::Error,
            format!("f64 cannot certify {error:e} for these graphs; about {reached:.0e} can be met"),
        ))
    }

    fn factor(
        &self,
        options: Options,
        graphs: &[Graph],
        error: f64,
        max_rank: Option<usize>,
    ) -> Result<(FeatureMap, Features)> {
        let fitted = self.with_options(options.factored_part()).fit(graphs)?;
        let (context, set, mut stats) = (fitted.context(), fitted.set(), RunStats::default());
        let admitted = set.admitted(0..set.len());
        self_kernel::require(context, set, &admitted)?;
        let mut factorisation = Factorisation::new(
            admitted.iter().map(|&graph| f64::from(log_total(set, graph).is_finite())).collect(),
            &context.runtime.budget,
        );
        factorisation.grow((1.0 - NOISE_SHARE) * error, max_rank.unwrap_or(usize::MAX), |rows, columns| {
            let graphs = |places: &[usize]| places.iter().map(|&place| admitted[place]).collect::<Vec<_>>();
            let (rows, columns) = (graphs(rows), columns.map_or_else(|| admitted.clone(), graphs));
            let request = Request { rows: fitted.select(&rows), columns: fitted.select(&columns), listed: false };
            let (values, counted) = exec::answer(context, request)?;
            stats.merge(counted);
            Ok(values.index_axis_move(Axis(0), 0))
        })?;

        // Where no graph has a walk, one is kept all the same: new graphs are checked against the landmarks' data.
        let example = admitted.iter().position(|&graph| graphs[graph].vertex_count() > 0);
        example
            .filter(|_| factorisation.landmarks.is_empty())
            .into_iter()
            .for_each(|graph| factorisation.add_idle_landmark(graph));

        let (landmarks, factor, chunks) = factorisation.into_parts();
        let indices: Vec<usize> = landmarks.into_iter().map(|place| admitted[place]).collect();
        let options = options.frozen(fitted.spec());
        let landmarks: Vec<Graph> = indices.iter().map(|&index| graphs[index].clone()).collect();
        let levels = admitted.iter().map(|&graph| set.parts_of(graph).len()).max().unwrap_or(1);
        let map = FeatureMap {
            landmarks: self.with_options(options.factored_part()).fit(&landmarks)?,
            exact: if options.has_exact_term() { levels } else { 0 },
            options,
            error,
            indices,
            factor: Arc::new(factor),
        };
        let features = map.finish(set, chunks, fitted.report(stats, None))?;
        Ok((map, features))
    }
}

/// The logarithm of a graph's value with itself under the factored kernel.
fn log_total(set: &GraphSet, graph: usize) -> f64 {
    let (total, shift) = SelfKernel::sum(set.cores_of(graph).map(|core| core.self_kernels()[0]));
    total.ln() + 2.0 * shift * std::f64::consts::LN_2
}

impl FeatureMap {
    /// The number of landmarks.
    pub fn rank(&self) -> usize {
        self.indices.len()
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.exact + self.rank()
    }

    /// The landmarks' positions among the graphs that the map was fitted on.
    pub fn landmarks(&self) -> &[usize] {
        &self.indices
    }

    /// The error that was asked for.
    pub fn error(&self) -> f64 {
        self.error
    }

    /// The same map under another monitor, for cancelling one request among many.
    #[must_use]
    pub fn with_monitor(&self, monitor: Monitor) -> Self {
        Self { landmarks: self.landmarks.with_monitor(monitor), ..self.clone() }
    }

    /// The features of new graphs, from their entries against the landmarks alone. Each has its own bound.
    pub fn transform(&self, graphs: &[Graph]) -> Result<Features> {
        let (set, context) = (&self.landmarks.prepare_new(graphs, 0..graphs.len())?, self.landmarks.context());
        context.runtime.install(|| {
            let (admitted, mut stats, mut chunks) = (set.admitted(0..set.len()), RunStats::default(), Vec::new());
            let landmarks: Vec<usize> = (0..self.rank()).collect();
            let bytes = (admitted.len() * self.rank() * size_of::<f64>()) as f64;
            let held = context.runtime.budget.hold(bytes).map_err(Shortage::of_result)?;
            for graphs in admitted.chunks(2 * CHUNK) {
                let columns = self.landmarks.select(&landmarks);
                let (entries, counted) =
                    exec::answer(context, Request { rows: Selection::new(set, graphs, None), columns, listed: false })?;
                let blocks: Vec<_> = (0..graphs.len())
                    .step_by(CHUNK)
                    .map(|row| entries.slice(s![0, row..graphs.len().min(row + CHUNK), ..]))
                    .collect();
                chunks.par_extend(
                    blocks.into_par_iter().map(|block| cholesky::project(Mat::as_ref(&self.factor), block)),
                );
                stats.merge(counted);
            }
            // Each chunk is freed as the result grows.
            drop(held);
            self.finish(set, chunks, self.landmarks.report(stats, Some(set)))
        })
    }

    /// Scales the factor's rows to features. Each chunk is freed as soon as it is copied.
    fn finish(&self, set: &GraphSet, chunks: Vec<Mat<f64>>, mut report: Report) -> Result<Features> {
        // An entry of a column and the two values that normalise it, which also scale the features.
        let noise = 1.5 * self.options.tolerance();
        let (values, _held) = self.landmarks.context().runtime.budget.zeroed((1, set.len(), self.width()))?;
        let mut values = values.index_axis_move(Axis(0), 0);
        let mut bounds = Array1::from_elem(set.len(), f64::NAN);
        set.refused.keys().for_each(|&graph| values.row_mut(graph).fill(f64::NAN));
        let mut outputs: Vec<_> = values
            .outer_iter_mut()
            .zip(&mut bounds)
            .enumerate()
            .filter(|(graph, _)| !set.refused.contains_key(graph))
            .collect();
        outputs.par_chunks_mut(CHUNK).zip(chunks).try_for_each(|(outputs, rows)| {
            let certified = cholesky::bounds(Mat::as_ref(&self.factor), rows.as_ref(), noise);
            for (((graph, (features, bound)), row), certified) in outputs.iter_mut().zip(rows.row_iter()).zip(certified)
            {
                features.iter_mut().skip(self.exact).zip(row.iter()).for_each(|(feature, entry)| *feature = *entry);
                **bound = self.scale(set, *graph, features.view_mut(), certified)?;
            }
            Ok(())
        })?;
        report.settings = Settings { normalize: self.options.normalize, ..report.settings };
        // A few columns say nothing about whether the whole matrix is degenerate.
        report.cautions.retain(|caution| !caution.is_degeneracy());
        let flagged = (0..set.len()).filter(|&graph| bounds[graph] > self.error).collect();
        Ok(Features { values, bounds, flagged, refused: Refusal::all_of(set), report })
    }

    /// Fills in one graph's exact features and scales the others. Returns its bound.
    fn scale(&self, set: &GraphSet, graph: usize, mut features: ArrayViewMut1<'_, f64>, certified: f64) -> Result<f64> {
        let weight =
            if self.exact > 0 { self.options.coefficients.as_ref().map_or(1.0, |all| all[0].sqrt()) } else { 0.0 };
        let size = |part: usize| weight * set.unique_of(part).operator().scale * set.unique_of(part).prepared.ends;
        let sizes: Vec<f64> = set.parts_of(graph).map(size).collect();
        let squares = |sizes: &[f64]| sizes.iter().map(|size| size * size).sum::<f64>();
        let (log_walks, log_sizes) = (log_total(set, graph), squares(&sizes).ln());
        let log_norm = match log_walks.max(log_sizes) {
            larger if self.options.normalize && larger.is_finite() => {
                larger + (log_walks.min(log_sizes) - larger).exp().ln_1p()
            }
            _ => 0.0,
        };
        if !(log_walks - log_norm).exp().is_finite() {
            return Err(Error::Overflow { lambda: self.landmarks.settings().lambdas[0], graph: set.id(graph) });
        }
        features *= ((log_walks - log_norm) / 2.0).exp();
        let shrink = (-log_norm / 2.0).exp();
        features.iter_mut().take(self.exact).zip(&sizes).for_each(|(feature, size)| *feature = size * shrink);
        // Cores deeper than any that was fitted have no feature for their sizes.
        let uncarried = squares(sizes.get(self.exact..).unwrap_or_default());
        Ok(if log_walks.is_finite() { certified } else { 0.0 }
            + if uncarried > 0.0 { (uncarried.ln() - log_walks).exp() } else { 0.0 })
    }
}
