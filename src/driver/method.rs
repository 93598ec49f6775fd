//! Picks a tile's route, precision and recurrence from a cost estimate and an error estimate.

use super::Context;
use crate::backend::{Group, Precision, SHORT_ROW, Tile};
use crate::prepare::{FeatureKernel, Form};
use crate::series::Recurrence;
use crate::{Route, Series, Solver};

/// The most steps that f32 takes. Its moments stay far from overflow and underflow for this long.
pub(super) const MAX_SINGLE_STEPS: usize = 32;
/// The share of the tolerance that f32's rounding may be expected to take.
const ROUNDING_SHARE: f64 = 0.6;
/// Past this λρ, moments no longer determine CG's coefficients well, and Lanczos's recurrence takes over.
const MOMENTS_LIMIT: f64 = 0.65;
/// Past these λρ it also takes far fewer steps than the plain series.
const PROBED_LIMIT: f64 = 0.3;
const TAYLOR_LIMIT: f64 = 24.0;
/// The sparse route is planned for at most this many entries or edges.
const SPARSE_LIMIT: f64 = 8e6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Method {
    pub route: Route,
    pub precision: Precision,
    pub recurrence: Recurrence,
    /// Steps that should be enough.
    pub budget: usize,
}

/// Estimated nanoseconds of one core for a tile.
pub(super) struct Costs {
    pub packed: f64,
    pub sparse: f64,
}

impl Costs {
    pub fn of(rows: &Group, columns: &Group, steps: usize) -> Self {
        let (a, b, steps) = (rows.vertices as f64, columns.vertices as f64, steps as f64);
        let (entries, edges) = (rows.band_entries * columns.band_entries, rows.band_links * columns.band_links);
        let fill = (entries / (a * b).max(1.0) + 0.15).min(1.0);
        let additions = rows.links as f64 * b + fill * a * columns.links as f64;
        let pairs = (rows.len() * columns.len()) as f64;

        Self {
            packed: 20.0 * pairs + (steps - 0.3).max(1.0) * (a * b * (0.3 + 0.3 * fill) + 0.07 * additions),
            sparse: 40.0 * pairs + 10.0 * rows.links as f64 + entries * (3.0 + 2.0 * steps) + 2.0 * edges * steps,
        }
    }

    pub fn least(&self) -> f64 {
        self.packed.min(self.sparse)
    }
}

impl Context<'_> {
    /// λ times the largest spectral radius that a pair of the tile can have.
    pub(super) fn reach(&self, tile: Tile<'_>) -> f64 {
        self.sum.largest_lambda() * self.radius(tile.rows.root, tile.columns.root)
    }

    /// The relative error that rounding is expected to stay under. Each step rounds two weights, a gate and
    /// two sums, whose errors add like a random walk's; the constants leave several deviations of room.
    pub(super) fn rounding(&self, tile: Tile<'_>, precision: Precision) -> f64 {
        let depth = |group: &Group| (group.widest_row.min(SHORT_ROW + group.widest_row / SHORT_ROW) as f64).sqrt();
        let features = self
            .model
            .similarity
            .features
            .map_or(0.0, |kernel| if kernel == FeatureKernel::Linear { 1.0 } else { 1.5 });
        let per_step = 1.7 + 0.1 * (depth(tile.rows) + depth(tile.columns)) + features;
        let roundings = 2.5 + per_step * self.sum.mean_length(self.reach(tile));
        precision.roundoff() * roundings * if precision == Precision::Double { 4.0 } else { 1.0 }
    }

    pub(super) fn lanczos_applies(&self, form: Form) -> bool {
        let geometric = self.sum.series == Series::Geometric;
        self.sum.is_quadrature() && (form == Form::Symmetric || geometric && form == Form::Probed)
    }

    /// The way to solve a tile, in f32 if `single` allows it and the promise can be kept.
    /// The GPU and the words route take f32 tiles whatever their fill, so with `any_fill` the sparse route is left out.
    pub(super) fn method(&self, tile: Tile<'_>, single: bool, any_fill: bool) -> Method {
        let (sum, s, form) = (self.sum, self.reach(tile), tile.form());
        let geometric = sum.series == Series::Geometric;
        let by_quadrature = form == Form::Symmetric && sum.has_quadrature_from_moments(s);
        let per_step = if form == Form::Symmetric { 2 } else { 1 };
        let budget =
            sum.moments_needed(s, by_quadrature, per_step * MAX_SINGLE_STEPS).map(|moments| moments.div_ceil(per_step));
        let must_orthogonalise = self.lanczos_applies(form)
            && (by_quadrature && geometric && s > MOMENTS_LIMIT
                || form == Form::Probed && sum.solver == Solver::ConjugateGradients);
        let single = single
            && budget.is_some()
            && !must_orthogonalise
            && !(tile.rows.delicate || tile.columns.delicate)
            && sum.min_length <= 4
            && (s <= 1.0 || sum.log_growth(s) <= 12.0)
            && self.rounding(tile, Precision::Single) <= ROUNDING_SHARE * sum.tolerance;
        let budget = budget.unwrap_or(MAX_SINGLE_STEPS).max(1);
        let route = match self.pairwise_route() {
            Some(Route::Reference) => return self.reference_method(tile),
            Some(route) => route,
            None if single && any_fill => Route::Packed,
            None => self.cpu_route(tile, budget, single),
        };
        let limit = match form {
            Form::Probed => PROBED_LIMIT,
            _ if geometric => MOMENTS_LIMIT,
            _ => TAYLOR_LIMIT,
        };
        let single = single && route == Route::Packed;
        let lanczos = must_orthogonalise || !single && self.lanczos_applies(form) && s > limit;
        Method {
            route,
            precision: if single { Precision::Single } else { Precision::Double },
            recurrence: if lanczos { Recurrence::Lanczos } else { Recurrence::Powers },
            budget,
        }
    }

    /// The reference takes Lanczos's recurrence wherever it can, which the fast routes mostly do not.
    pub(super) fn reference_method(&self, tile: Tile<'_>) -> Method {
        let recurrence = if self.lanczos_applies(tile.form()) { Recurrence::Lanczos } else { Recurrence::Powers };
        Method { route: Route::Reference, precision: Precision::Double, recurrence, budget: 1 }
    }

    pub(super) fn cpu_route(&self, tile: Tile<'_>, steps: usize, single: bool) -> Route {
        let (rows, columns) = (tile.rows, tile.columns);
        let fits = (rows.band_entries * columns.band_entries).max(rows.band_links * columns.band_links) <= SPARSE_LIMIT
            && self.model.similarity.features.is_none();
        let costs = Costs::of(rows, columns, steps);
        match self.runtime.tuning.route {
            Some(Route::Packed) => Route::Packed,
            Some(Route::Sparse) if fits => Route::Sparse,
            _ if fits && costs.sparse < costs.packed * if single { 1.0 } else { 2.0 } => Route::Sparse,
            _ => Route::Packed,
        }
    }

    /// The next more careful way, after `method` has got stuck.
    pub(super) fn escalate(&self, tile: Tile<'_>, method: Method) -> Option<Method> {
        match (method.precision, method.recurrence) {
            (Precision::Single, _) => Some(self.method(tile, false, false)),
            (_, Recurrence::Powers) if self.lanczos_applies(tile.form()) && method.route != Route::Dense => {
                Some(Method { recurrence: Recurrence::Lanczos, ..method })
            }
            _ => None,
        }
    }
}
