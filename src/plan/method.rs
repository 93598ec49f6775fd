//! The way to solve one block of pairs on the CPU, from the routes' own estimates.

use super::iteration::{Iteration, lanczos_applies, powers_in_f64};
use crate::config::{Device, Route, Solver};
use crate::context::Context;
use crate::prepare::{Form, Precision, UniqueGraph};
use crate::routes::{Cost, Pairs, cartesian, dense, packed, reference, sparse};
use crate::series::Recurrence;

/// Steps of a search for a spectral radius, for the sake of estimates.
const RADIUS_STEPS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Method {
    pub route: Route,
    pub precision: Precision,
    pub recurrence: Recurrence,
    /// Steps that should be enough.
    pub steps: usize,
    /// Bytes that the route needs.
    pub scratch: f64,
}

/// The route that the options ask for, if they do. Each of these takes a single pair at a time.
pub(super) fn prescribed_route(context: Context<'_>) -> Option<Route> {
    if matches!(context.spec.solver, Solver::Spectral | Solver::Sylvester | Solver::Direct) {
        Some(Route::Dense)
    } else if context.runtime.device == Device::Reference {
        Some(Route::Reference)
    } else {
        context.spec.is_cartesian().then_some(Route::Cartesian)
    }
}

/// Whether a graph with itself is so large that its radius and its self-kernel are tried in f32 first.
pub(crate) fn worth_f32(context: Context<'_>, graph: &UniqueGraph) -> bool {
    // The identity is divided by the mass, and its square must stay in range.
    const LEAST_MASS: f64 = 1e-9;
    let (operator, is_large) = (graph.operator(), graph.len().pow(2) > context.runtime.tuning.threaded_entries);
    is_large && !operator.signed && operator.mass.iter().all(|&mass| mass > LEAST_MASS)
}

/// Whether the sparse route beats the packed one: by fitting in memory, or else by time.
fn sparse_wins(context: Context<'_>, sparse: Cost, packed: Cost, has_room: impl Fn(f64) -> bool) -> bool {
    match (context.runtime.tuning.route, has_room(sparse.scratch), has_room(packed.scratch)) {
        (Some(Route::Packed), ..) => false,
        (Some(Route::Sparse), ..) => true,
        (_, true, true) => sparse.time() < packed.time(),
        _ => sparse.scratch < packed.scratch,
    }
}

impl Method {
    /// The fastest way that keeps the promise, in f32 only if `force_f64` does not forbid it.
    pub fn choose(context: Context<'_>, pairs: Pairs<'_>, force_f64: bool) -> Self {
        let Iteration { steps, fits_f32, in_f64 } = Iteration::of(context, pairs);
        let prescribed =
            |route, scratch| Self { route, precision: Precision::Double, recurrence: in_f64, steps, scratch };
        match prescribed_route(context) {
            Some(Route::Dense) => prescribed(Route::Dense, dense::scratch(context.spec.solver, pairs)),
            Some(Route::Cartesian) => {
                Self { recurrence: surest(context, pairs), ..prescribed(Route::Cartesian, cartesian::scratch(pairs)) }
            }
            Some(_) => Self::reference(context, pairs),
            None => {
                let in_f32 = (fits_f32 && !force_f64).then_some((Precision::Single, Recurrence::Powers));
                Self::packed_or_sparse(context, pairs, steps, in_f32.unwrap_or((Precision::Double, in_f64)), in_f64)
            }
        }
    }

    pub fn reference(context: Context<'_>, pair: Pairs<'_>) -> Self {
        let (a, b) = pair.get(0);
        let scratch = reference::estimate(&a.source, &b.source).scratch;
        Self {
            route: Route::Reference,
            precision: Precision::Double,
            recurrence: surest(context, pair),
            steps: 1,
            scratch,
        }
    }

    /// For a pair (G, G) that starts at the identity.
    pub fn for_radius(context: Context<'_>, pair: Pairs<'_>, precision: Precision, recurrence: Recurrence) -> Self {
        Self::packed_or_sparse(context, pair, RADIUS_STEPS, (precision, recurrence), recurrence)
    }

    /// Powers in f32, which is all that words have, if the pairs can take those.
    pub fn in_f32(context: Context<'_>, pairs: Pairs<'_>, route: Route) -> Option<Self> {
        let Iteration { steps, fits_f32, .. } = Iteration::of(context, pairs);
        fits_f32.then_some(Self {
            route,
            precision: Precision::Single,
            recurrence: Recurrence::Powers,
            steps,
            scratch: 0.0,
        })
    }

    /// The packed route has the first precision and recurrence, and the sparse one always takes f64.
    fn packed_or_sparse(
        context: Context<'_>,
        pairs: Pairs<'_>,
        steps: usize,
        (precision, recurrence): (Precision, Recurrence),
        in_f64: Recurrence,
    ) -> Self {
        let packed = packed::estimate(context.similarity(), pairs, steps, (precision, recurrence));
        let has_room = |bytes| context.runtime.budget.has_room_for(bytes);
        match sparse::estimate(context.similarity(), pairs, steps)
            .filter(|&sparse| sparse_wins(context, sparse, packed, has_room))
        {
            Some(Cost { scratch, .. }) => {
                Self { route: Route::Sparse, precision: Precision::Double, recurrence: in_f64, steps, scratch }
            }
            None => Self { route: Route::Packed, precision, recurrence, steps, scratch: packed.scratch },
        }
    }

    /// The next more careful way, after this one has got stuck: from f32 to f64, and from moments to Lanczos.
    /// For p ≠ q it is Lanczos that loses digits, and the plain series that keeps them.
    pub fn escalate(self, context: Context<'_>, pairs: Pairs<'_>) -> Option<Self> {
        let (is_lanczos, form) = (self.recurrence == Recurrence::Lanczos, pairs.form());
        let can_orthogonalise = !is_lanczos && form == Form::Symmetric && lanczos_applies(context, form);
        match (self.precision, self.route) {
            (Precision::Single, _) => Some(Self::choose(context, pairs, true)),
            (_, Route::Dense) => None,
            _ if is_lanczos && form == Form::UnequalEnds => Some(Self { recurrence: Recurrence::ScaledPowers, ..self }),
            (_, Route::Packed | Route::Sparse) if can_orthogonalise => Some(Self::packed_or_sparse(
                context,
                pairs,
                self.steps,
                (Precision::Double, Recurrence::Lanczos),
                Recurrence::Lanczos,
            )),
            _ => None,
        }
    }

    /// What its route estimates for so many steps, if it is packed, sparse or the reference.
    pub fn cost(self, context: Context<'_>, pairs: Pairs<'_>, steps: usize) -> Option<Cost> {
        match self.route {
            Route::Packed => {
                Some(packed::estimate(context.similarity(), pairs, steps, (self.precision, self.recurrence)))
            }
            Route::Sparse => sparse::estimate(context.similarity(), pairs, steps),
            Route::Reference => Some(reference::estimate(&pairs.get(0).0.source, &pairs.get(0).1.source)),
            _ => None,
        }
    }
}

/// Lanczos's recurrence wherever it applies, which the fast routes mostly do without.
fn surest(context: Context<'_>, pairs: Pairs<'_>) -> Recurrence {
    if lanczos_applies(context, pairs.form()) { Recurrence::Lanczos } else { powers_in_f64(context, pairs.form()) }
}

/// The packed or the sparse route for all the pairs of two sides, as if every pair were like `typical`.
pub(super) fn for_many(context: Context<'_>, all: Pairs<'_>, typical: Pairs<'_>) -> (Route, Precision, Cost) {
    let Iteration { steps, fits_f32, in_f64 } = Iteration::of(context, typical);
    let precision = if fits_f32 { Precision::Single } else { Precision::Double };
    // Most pairs settle a step before the estimate, which is for the worst spectrum.
    let steps = steps.saturating_sub(1).max(1);
    let packed = packed::estimate(context.similarity(), all, steps, (precision, in_f64));
    // They will be cut into blocks, so their size is no obstacle.
    match sparse::work(context.similarity(), all, steps)
        .filter(|&sparse| sparse_wins(context, sparse, packed, |_| true))
    {
        Some(sparse) => (Route::Sparse, Precision::Double, sparse),
        None => (Route::Packed, precision, packed),
    }
}
