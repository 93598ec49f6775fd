//! The precision, the recurrence and the steps that some pairs need, on whatever route.

use crate::config::{Series, Solver};
use crate::context::Context;
use crate::prepare::{FeatureKernel, Form, Precision};
use crate::routes::{GraphBlock, Pairs, SHORT_ROW};
use crate::series::{RADAU_LIMIT, Recurrence, SeriesSpec};

/// The most steps that f32 takes. Its moments stay far from overflow and underflow for this long.
pub(crate) const MAX_SINGLE_STEPS: usize = 32;
/// f32 cannot scale its iterates, so it takes no series that begins later than this…
const MAX_SINGLE_MIN_LENGTH: usize = 4;
/// …or whose terms grow past e to this power, where late moments count that may have underflowed.
pub(super) const MAX_SINGLE_GROWTH: f64 = 12.0;
/// The share of the tolerance that f32's rounding may be expected to take. Truncation has the rest.
pub(super) const ROUNDING_SHARE: f64 = 0.6;
/// Past this λρ, moments no longer determine CG's coefficients well, and Lanczos's recurrence takes over.
const MOMENTS_LIMIT: f64 = 0.65;
/// Past this λρ it also takes far fewer steps than the plain series for p ≠ q.
const UNEQUAL_ENDS_LIMIT: f64 = 0.3;

/// λ times the largest spectral radius that any of the pairs can have.
pub(super) fn lambda_rho(context: Context<'_>, pairs: Pairs<'_>) -> f64 {
    context.series.largest_lambda() * context.spec.pair_radius(pairs.rows.root, pairs.columns.root)
}

/// The relative error that rounding is expected to stay under. Errors add like a random walk's steps, and the
/// figures, in units of roundoff, leave several deviations of room over what random and real graphs show.
pub(crate) fn rounding(context: Context<'_>, pairs: Pairs<'_>, precision: Precision) -> f64 {
    // The two ends of a walk, and the inner product.
    const ONCE: f64 = 2.5;
    // Two weights, a mask and the last addition of two sums.
    const EACH_STEP: f64 = 1.7;
    // Each earlier addition of a sum, as its root.
    const ADDITION: f64 = 0.1;
    // f64 also serves Lanczos's recurrence, whose vectors lose their orthogonality.
    const DOUBLE_MARGIN: f64 = 4.0;
    // A factorisation sums over whole rows and columns, however sparse the graphs are.
    const DENSE_MARGIN: f64 = 4.0;
    let is_dense = matches!(context.spec.solver, Solver::Spectral | Solver::Sylvester | Solver::Direct);
    let additions = |block: &GraphBlock| block.widest_row.min(SHORT_ROW + block.widest_row / SHORT_ROW) as f64;
    let similarity = context.similarity();
    let of_vertices = match similarity.feature_kernel() {
        Some(FeatureKernel::Linear) => 1.0,
        Some(FeatureKernel::Gaussian) => 1.5,
        // Any other is evaluated in f64 and rounded once, as a mask of the band is, but is seldom exact.
        None => 0.3 * f64::from(similarity.vertex_kernel.is_some()),
    };
    let features = of_vertices + 0.5 * f64::from(similarity.edge_kernel.is_some());
    let per_step = EACH_STEP + ADDITION * (additions(pairs.rows).sqrt() + additions(pairs.columns).sqrt()) + features;
    let roundings = ONCE + per_step * context.series.mean_length(lambda_rho(context, pairs));
    let roundings = roundings * if is_dense { DENSE_MARGIN } else { 1.0 };
    precision.roundoff() * roundings * if precision == Precision::Double { DOUBLE_MARGIN } else { 1.0 }
}

pub(super) fn stays_in_f32(series: &SeriesSpec, s: f64) -> bool {
    series.min_length <= MAX_SINGLE_MIN_LENGTH && series.log_growth(s) <= MAX_SINGLE_GROWTH
}

pub(crate) fn lanczos_applies(context: Context<'_>, form: Form) -> bool {
    let geometric = context.series.kind == Series::Geometric;
    context.series.is_quadrature() && (form == Form::Symmetric || geometric && form == Form::UnequalEnds)
}

/// How exact the scalars are that a route gives all at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Given {
    pub precision: Precision,
    /// Beyond what [`rounding`] expects.
    pub more_rounding: f64,
    /// Whether the walks of length 0 are to be taken from them.
    pub has_length_0: bool,
}

impl Given {
    pub const IN_F32: Self = Self { precision: Precision::Single, more_rounding: 0.0, has_length_0: false };
}

/// What some pairs need.
#[derive(Clone, Copy, Debug)]
pub(super) struct Iteration {
    /// Steps that should be enough.
    pub steps: usize,
    /// Whether plain powers in f32 keep the promise.
    pub fits_f32: bool,
    /// The recurrence to take in f64.
    pub in_f64: Recurrence,
}

impl Iteration {
    pub fn of(context: Context<'_>, pairs: Pairs<'_>) -> Self {
        let (series, s, form) = (context.series, lambda_rho(context, pairs), pairs.form());
        let geometric = series.kind == Series::Geometric;
        let by_quadrature = form == Form::Symmetric && series.has_quadrature_from_moments(s);
        let moments_a_step = if form == Form::Symmetric { 2 } else { 1 };
        let moments = series.moments_needed(s, by_quadrature, moments_a_step * MAX_SINGLE_STEPS);

        let moments_lose_information = by_quadrature && geometric && s > MOMENTS_LIMIT;
        let asked_for_cg = form == Form::UnequalEnds && series.solver == Solver::ConjugateGradients;
        let needs_lanczos = lanczos_applies(context, form) && (moments_lose_information || asked_for_cg);
        let lanczos_is_faster = lanczos_applies(context, form)
            && s > match form {
                Form::UnequalEnds => UNEQUAL_ENDS_LIMIT,
                _ if geometric => MOMENTS_LIMIT,
                _ => RADAU_LIMIT,
            };

        let stays_in_range =
            moments.is_some() && stays_in_f32(series, s) && !(pairs.rows.needs_f64 || pairs.columns.needs_f64);
        let rounds_little = || rounding(context, pairs, Precision::Single) <= ROUNDING_SHARE * series.tolerance;
        Self {
            steps: moments.map_or(MAX_SINGLE_STEPS, |moments| moments.div_ceil(moments_a_step)).max(1),
            fits_f32: !needs_lanczos && stays_in_range && rounds_little(),
            in_f64: if needs_lanczos || lanczos_is_faster { Recurrence::Lanczos } else { powers_in_f64(context, form) },
        }
    }
}

/// A quadrature rule is made from the moments as they are. Any other series can be long, and is scaled.
pub(super) fn powers_in_f64(context: Context<'_>, form: Form) -> Recurrence {
    if form == Form::Symmetric && context.series.is_quadrature() {
        Recurrence::Powers
    } else {
        Recurrence::ScaledPowers
    }
}
