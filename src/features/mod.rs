//! Explicit features whose inner products are the kernel, within a certified error.
//!
//! The walk part is normalised and factored; the length-0 term is a product of sizes and is carried exactly.

mod cholesky;
mod for_matrix;
mod size;

use std::cell::RefCell;
use std::sync::Arc;

use faer::Mat;
use ndarray::{Array1, Array2, ArrayView3, ArrayViewMut1, Axis};
use rayon::prelude::*;

use self::cholesky::{CHUNK, Factorisation};
pub(crate) use self::for_matrix::factors;
use self::size::Size;
use crate::accuracy::self_kernel;
use crate::config::{KernelSpec, Monitor, Options};
use crate::error::{Error, GraphId, Result};
use crate::exec::{self, Request, RunStats, Selection};
use crate::fitted::{Fitted, Refusal};
use crate::graph::Graph;
use crate::kernel::Kernel;
use crate::limits::{MIN_FEATURE_ERROR, MIN_TOLERANCE};
use crate::memory::{Shortage, give_back_free_pages};
use crate::message::OptionName;
use crate::report::{Report, Settings};

/// The share of the error that is left to the columns' own.
const NOISE_SHARE: f64 = 0.1;
/// The columns' tolerance as a share of the error. It is enough while no interpolation weights sum past 70.
const COLUMN_TOLERANCE: f64 = 1e-5;
/// A set of more than so many pools does not stay prepared. That would take several times the memory of its graphs.
const POOLS_KEPT: usize = 16;
/// Chunks of the factor that are copied to the result before their memory goes back to the system.
const CHUNKS_AT_A_TIME: usize = 32;

/// A graph's place, where its features and its bound go, and its size.
type Output<'a> = (usize, (ArrayViewMut1<'a, f64>, &'a mut f64), Size);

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
        let (admitted, options) = (fitted.set().admitted(0..graphs.len()), options.frozen(fitted.spec()));
        self_kernel::require(fitted.context(), fitted.set(), &admitted)?;
        let (sizes, refused, settings) = (Size::all_of(fitted.set()), fitted.refused(), fitted.settings().clone());
        let stats = RefCell::new(RunStats::default());
        stats.borrow_mut().cautions = fitted.report(RunStats::default(), None).cautions;
        let diagonal = sizes.iter().flatten().map(|size| f64::from(size.has_walks())).collect();
        let mut factorisation = Factorisation::new(diagonal, &self.runtime.budget);

        let entries_of = |fitted: Fitted, all: Vec<usize>| {
            let stats = &stats;
            move |rows: &[usize], columns: &[usize]| {
                let [rows, columns] =
                    [rows, columns].map(|places| Vec::from_iter(places.iter().map(|&place| all[place])));
                let request = Request { rows: fitted.select(&rows), columns: fitted.select(&columns), listed: false };
                let (values, counted) = exec::answer(fitted.context(), request)?;
                stats.borrow_mut().merge(counted);
                Ok(values.index_axis_move(Axis(0), 0))
            }
        };
        let (frozen, pool) = (self.with_options(options.factored_part()), self.runtime.tuning.pool_graphs);
        let (goal, most) = ((1.0 - NOISE_SHARE) * error, max_rank.unwrap_or(usize::MAX));
        if admitted.len() <= POOLS_KEPT * pool {
            factorisation.grow(goal, most, entries_of(fitted, admitted.clone()))?;
        } else {
            drop(fitted);
            give_back_free_pages();
            factorisation.grow_by_pools((goal, most), pool, |places| {
                let members = Vec::from_iter(places.iter().map(|&place| admitted[place]));
                let fitted = frozen.fit_iter(members.iter().map(|&graph| &graphs[graph]));
                let fitted = fitted.map_err(|error| error.among(&members))?;
                Ok(entries_of(fitted, Vec::from_iter(0..places.len())))
            })?;
        }

        // Where no graph has a walk, one is kept all the same: new graphs are checked against the landmarks' data.
        let example = admitted.iter().position(|&graph| graphs[graph].vertex_count() > 0);
        example
            .filter(|_| factorisation.landmarks.is_empty())
            .into_iter()
            .for_each(|graph| factorisation.add_idle_landmark(graph));

        let (landmarks, factor, chunks) = factorisation.into_parts();
        let indices: Vec<usize> = landmarks.into_iter().map(|place| admitted[place]).collect();
        let levels = sizes.iter().flatten().map(Size::levels).max().unwrap_or(1);
        let map = FeatureMap {
            landmarks: frozen.fit_iter(indices.iter().map(|&index| &graphs[index]))?,
            exact: if options.has_exact_term() { levels } else { 0 },
            options,
            error,
            indices,
            factor: Arc::new(factor),
        };
        let report = stats.into_inner().into_report(settings, &self.runtime);
        let features = map.finish((graphs, false), sizes, chunks, (refused, report))?;
        Ok((map, features))
    }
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
        let (context, landmarks) = (self.landmarks.context(), Vec::from_iter(0..self.rank()));
        context.runtime.install(|| {
            let (mut sizes, mut refused, mut chunks, mut stats) = <(Vec<_>, Vec<_>, Vec<_>, RunStats)>::default();
            let bytes = (graphs.len() * self.rank() * size_of::<f64>()) as f64;
            let held = context.runtime.budget.hold(bytes).map_err(Shortage::of_result)?;
            for graphs in graphs.chunks(2 * CHUNK) {
                let set = &self.landmarks.prepare_new(graphs, 0..graphs.len())?;
                let (admitted, columns) = (set.admitted(0..set.len()), self.landmarks.select(&landmarks));
                let request = Request { rows: Selection::new(set, &admitted, None), columns, listed: false };
                let (entries, counted) = exec::answer(context, request)?;
                let blocks = Vec::from_iter(entries.axis_chunks_iter(Axis(1), CHUNK));
                let project = |block: ArrayView3<'_, f64>| {
                    cholesky::project(Mat::as_ref(&self.factor), block.index_axis(Axis(0), 0))
                };
                chunks.par_extend(blocks.into_par_iter().map(project));
                refused.extend(Refusal::all_of(set).into_iter().map(|refusal| refusal.after(sizes.len())));
                sizes.extend(Size::all_of(set));
                stats.merge(counted);
            }
            // Each chunk is freed as the result grows.
            drop(held);
            self.finish((graphs, true), sizes, chunks, (refused, self.landmarks.report_on(stats, Some(graphs.iter()))))
        })
    }

    /// Scales the factor's rows to features, for graphs that may be `new`. Each chunk is freed as soon as it is copied.
    fn finish(
        &self,
        (graphs, new): (&[Graph], bool),
        sizes: Vec<Option<Size>>,
        chunks: Vec<Mat<f64>>,
        (refused, mut report): (Vec<Refusal>, Report),
    ) -> Result<Features> {
        // An entry of a column and the two values that normalise it, which also scale the features.
        let noise = 1.5 * self.options.tolerance();
        let (values, _held) = self.landmarks.context().runtime.budget.zeroed((1, graphs.len(), self.width()))?;
        let mut values = values.index_axis_move(Axis(0), 0);
        let mut bounds = Array1::from_elem(graphs.len(), f64::NAN);
        refused.iter().for_each(|refusal| values.row_mut(refusal.index).fill(f64::NAN));
        let outputs = values.outer_iter_mut().zip(&mut bounds).zip(sizes).enumerate();
        let mut outputs = outputs.filter_map(|(index, (output, size))| Some((index, output, size?)));
        let mut chunks = chunks.into_iter().map(|rows| (Vec::from_iter(outputs.by_ref().take(rows.nrows())), rows));
        let copy = |(outputs, rows): (Vec<Output<'_>>, Mat<f64>)| {
            let certified = cholesky::bounds(Mat::as_ref(&self.factor), rows.as_ref(), noise);
            for (((index, (mut features, bound), size), row), certified) in
                outputs.into_iter().zip(rows.row_iter()).zip(certified)
            {
                features.iter_mut().skip(self.exact).zip(row.iter()).for_each(|(feature, entry)| *feature = *entry);
                *bound = size.scale(&self.options, self.exact, features, certified).ok_or_else(|| Error::Overflow {
                    lambda: self.landmarks.settings().lambdas[0],
                    graph: GraphId { index, name: graphs[index].name.clone(), new },
                })?;
            }
            Ok(())
        };
        while chunks.len() > 0 {
            Vec::from_iter(chunks.by_ref().take(CHUNKS_AT_A_TIME)).into_par_iter().try_for_each(copy)?;
            if chunks.len() > 0 {
                give_back_free_pages();
            }
        }
        report.settings = Settings { normalize: self.options.normalize, ..report.settings };
        // A few columns say nothing about whether the whole matrix is degenerate.
        report.cautions.retain(|caution| !caution.is_degeneracy());
        let flagged = (0..graphs.len()).filter(|&graph| bounds[graph] > self.error).collect();
        Ok(Features { values, bounds, flagged, refused, report })
    }
}
