//! One thread's way through a block of pairs.

use super::criteria::{Criteria, Purpose};
use crate::config::{Route, Solver};
use crate::context::Context;
use crate::error::{Error, GraphId};
use crate::limits::MAX_STEPS;
use crate::memory::{Held, KEPT_SCRATCH, Shortage};
use crate::message::message;
use crate::plan::{Given, MAX_SINGLE_STEPS, Method};
use crate::prepare::{Precision, UniqueGraph};
use crate::routes::packed::{Packed, has_exact_length_0};
use crate::routes::reference::DefinedPair;
use crate::routes::sparse::Sparse;
use crate::routes::{Origin, Pairs, Proceed, cartesian, dense};
use crate::series::{Goal, KrylovScalars, Recurrence, Verdict};

/// Below this many entries a pair, a look at the scalars costs as much as a step.
const SMALL_PAIR: usize = 2000;
/// Such pairs are first looked at after this many steps at most. Their estimate is generous for a narrow band.
const LATEST_FIRST_LOOK: usize = 4;
/// A look reads every step so far. Spacing looks by this share of the steps keeps their cost linear.
const LOOK_SPACING: usize = 16;
/// Once more than one pair in so many is open, nearly every row and column has one.
const OPEN_SHARE: usize = 3;

/// Why some pairs could not be solved: the pair, and the index of λ.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Failure {
    Cancelled,
    OutOfMemory(Shortage),
    Stuck { pair: usize, lambda: usize },
    OutOfSteps { pair: usize, lambda: usize },
    DenseOverflow { lambda: usize },
    Inconsistent { pair: usize },
}

impl From<Shortage> for Failure {
    fn from(shortage: Shortage) -> Self {
        Self::OutOfMemory(shortage)
    }
}

impl Failure {
    /// `id` names a graph of the rows (side 0) or of the columns.
    pub fn into_error(
        self,
        context: Context<'_>,
        pairs: Pairs<'_>,
        id: impl Fn(usize, &UniqueGraph) -> GraphId,
    ) -> Error {
        let by = |pair: usize, size: fn(&UniqueGraph) -> f64| match pairs.get(pair) {
            (a, b) if size(a) >= size(b) => id(0, a),
            (_, b) => id(1, b),
        };
        let (faster_growing, lambdas) = (|pair| by(pair, |graph| graph.radius.root), &context.series.lambdas);
        match self {
            Self::Cancelled => Error::Cancelled,
            Self::OutOfMemory(shortage) => shortage.of_graph(by(0, |graph| graph.len() as f64)),
            Self::Stuck { pair, lambda } => {
                let (a, b) = pairs.get(pair);
                let mut self_kernels = [a, b].into_iter().filter_map(|graph| graph.self_kernels().get(lambda));
                let (lambda, graph) = (lambdas[lambda], faster_growing(pair));
                match !context.spec.normalize && self_kernels.any(|own| own.overflows()) {
                    true => Error::Overflow { lambda, graph },
                    false => Error::Stalled { lambda, graph },
                }
            }
            Self::DenseOverflow { .. } if context.spec.normalize => Error::UnsuitableGraph {
                graph: faster_growing(0),
                problem: message!["has values that overflow f64 under ", context.spec.solver, ". Use ", Solver::Auto],
            },
            Self::DenseOverflow { lambda } => Error::Overflow { lambda: lambdas[lambda], graph: faster_growing(0) },
            Self::OutOfSteps { pair, lambda } => {
                Error::NotConverged { lambda: lambdas[lambda], steps: MAX_STEPS, graph: faster_growing(pair) }
            }
            Self::Inconsistent { pair } => {
                Error::Verification { graph: faster_growing(pair), problem: "an entry breaks Cauchy–Schwarz".into() }
            }
        }
    }
}

/// The routes' scratch, and its place in the budget.
#[derive(Debug, Default)]
struct Scratch {
    packed: Packed,
    sparse: Sparse,
    held: Option<(Route, Held)>,
}

impl Scratch {
    fn reserve(&mut self, context: Context<'_>, method: Method) -> Result<(), Shortage> {
        let serves = |(route, held): &(Route, Held)| {
            held.bytes() >= method.scratch && (*route == method.route || held.bytes() <= KEPT_SCRATCH)
        };
        if self.held.as_ref().is_some_and(serves) {
            return Ok(());
        }
        match self.held.take() {
            Some((_, held)) if held.bytes().max(method.scratch) > KEPT_SCRATCH => *self = Self::default(),
            _ => {}
        }
        self.held = Some((method.route, context.runtime.budget.hold(method.scratch)?));
        Ok(())
    }

    /// Steps the pairs on a route that works on their operators.
    fn run(
        &mut self,
        context: Context<'_>,
        pairs: Pairs<'_>,
        (method, origin): (Method, Origin),
        krylov: &mut KrylovScalars,
        proceed: Proceed<'_>,
    ) -> Result<(), Shortage> {
        match method.route {
            Route::Cartesian => cartesian::run(pairs, &context.runtime.monitor, krylov, proceed),
            Route::Sparse => self.sparse.run(context, pairs, origin, krylov, proceed),
            _ => self.packed.run(context, pairs, method.precision, origin, krylov, proceed),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct PairSolver {
    scratch: Scratch,
    pub krylov: KrylovScalars,
    pub criteria: Criteria,
}

impl PairSolver {
    /// Solves the pairs, by `method` or by a more careful one if need be, and returns the one that worked.
    pub fn solve(
        &mut self,
        context: Context<'_>,
        pairs: Pairs<'_>,
        mut method: Method,
        purpose: Purpose,
    ) -> Result<Method, Failure> {
        loop {
            self.scratch.reserve(context, method)?;
            self.krylov.reset(pairs.len(), method.recurrence, pairs.form());
            let outcome = match method.route {
                Route::Dense => self.solve_densely(context, pairs, purpose),
                _ => self.iterate(context, pairs, method, purpose),
            };
            let consistent = |()| {
                self.criteria.first_inconsistent(context).map_or(Ok(()), |pair| Err(Failure::Inconsistent { pair }))
            };
            match outcome.and_then(consistent) {
                _ if context.runtime.monitor.is_cancelled() => return Err(Failure::Cancelled),
                Ok(()) => return Ok(method),
                Err(failure @ Failure::OutOfMemory(_)) => return Err(failure),
                Err(failure) => method = method.escalate(context, pairs).ok_or(failure)?,
            }
        }
    }

    /// Checks scalars that have come whole, from words or from a GPU, and are in `krylov`.
    pub fn check_given(&mut self, context: Context<'_>, pairs: Pairs<'_>, given: Given) -> Verdict {
        let length_0 = given.has_length_0.then(|| self.krylov.length_0());
        self.criteria.set(context, pairs, given.precision, Purpose::Entry, length_0);
        self.criteria.check.tolerances.rounding += given.more_rounding;
        match self.criteria.check.examine(context.series, &self.krylov) {
            Verdict::Settled if let Some(pair) = self.criteria.first_inconsistent(context) => {
                Verdict::Stuck { pair, lambda: 0 }
            }
            verdict => verdict,
        }
    }

    /// Goes on from the `verdict` on such scalars. It settles all pairs but those that it returns, unless some are stuck.
    pub fn settle_the_rest(&mut self, context: Context<'_>, mut verdict: Verdict) -> Option<Vec<usize>> {
        let mut open = Vec::new();
        while let Verdict::Open { pair, .. } = verdict {
            if open.contains(&pair) || open.len() * OPEN_SHARE > self.krylov.pairs() {
                return None;
            }
            open.push(pair);
            self.criteria.check.excuse(pair);
            verdict = self.criteria.check.examine(context.series, &self.krylov);
        }
        (verdict == Verdict::Settled && (open.is_empty() || self.criteria.first_inconsistent(context).is_none()))
            .then_some(open)
    }

    /// After such scalars have settled: the fewest of their steps that would have been enough. It spoils the values.
    #[cfg(feature = "gpu")]
    pub fn fewest_steps(&mut self, context: Context<'_>) -> usize {
        loop {
            let steps = self.krylov.steps();
            // Long series are left in larger strides, and are then known less closely.
            self.krylov.truncate(steps - 1 - steps / LOOK_SPACING);
            self.criteria.check.restart();
            if steps == 1 || self.criteria.check.examine(context.series, &self.krylov) != Verdict::Settled {
                return steps;
            }
        }
    }

    /// Steps a pair (G, G) from the identity, for its spectral radius.
    pub fn run_from_identity(
        &mut self,
        context: Context<'_>,
        pair: Pairs<'_>,
        method: Method,
        proceed: Proceed<'_>,
    ) -> Result<(), Shortage> {
        self.scratch.reserve(context, method)?;
        self.krylov.reset(1, method.recurrence, pair.form());
        self.scratch.run(context, pair, (method, Origin::Identity), &mut self.krylov, proceed)
    }

    fn iterate(
        &mut self,
        context: Context<'_>,
        pairs: Pairs<'_>,
        method: Method,
        purpose: Purpose,
    ) -> Result<(), Failure> {
        let (Self { scratch, krylov, criteria }, monitor) = (self, &context.runtime.monitor);
        let most = if method.precision == Precision::Single { MAX_SINGLE_STEPS } else { MAX_STEPS };
        let is_small = method.route == Route::Packed && pairs.entries() < SMALL_PAIR * pairs.len();
        let mut next_look = if is_small { method.steps.saturating_sub(1).clamp(1, LATEST_FIRST_LOOK) } else { 1 };
        let mut outcome = Err(Failure::Cancelled);
        let mut proceed = |criteria: &mut Criteria, krylov: &KrylovScalars| {
            let steps = krylov.steps();
            if steps < next_look || monitor.is_cancelled() {
                return !monitor.is_cancelled();
            }
            next_look = most.min(steps + 1 + steps / LOOK_SPACING);
            if purpose == Purpose::SelfKernel && method.recurrence == Recurrence::ScaledPowers {
                criteria.follow_terms(context, krylov);
            }
            outcome = match criteria.check.examine(context.series, krylov) {
                Verdict::Settled => Ok(()),
                Verdict::Open { .. } if steps < most => return true,
                Verdict::Open { pair, lambda } => Err(Failure::OutOfSteps { pair, lambda }),
                Verdict::Stuck { pair, lambda } => Err(Failure::Stuck { pair, lambda }),
            };
            false
        };

        if method.route == Route::Reference {
            let (a, b) = pairs.get(0);
            let scale = a.operator().scale * b.operator().scale;
            let defined =
                DefinedPair::new(context.spec, &a.source, &b.source).filter(|defined| defined.form() <= pairs.form());
            let defined = defined.ok_or(Failure::Inconsistent { pair: 0 })?;
            let (vectors, length_0) =
                (defined.vectors(krylov, scale)?, if scale > 0.0 { defined.length_0() / scale } else { 0.0 });
            criteria.set(context, pairs, method.precision, purpose, Some(&[length_0]));
            criteria.check.goal(Goal::StartNorm)[0] = vectors.start_norm();
            // That goal is for the lumped iterate.
            criteria.check.goal(Goal::Sensitivity)[0] = f64::INFINITY;
            let unit = criteria.check.goal(Goal::Unit)[0];
            defined.run(vectors, unit, monitor, krylov, &mut |krylov| proceed(criteria, krylov));
            return outcome;
        }
        // Under per-visit matching this term can dwarf the walks, so it never comes from f32.
        let measures_length_0 = context.spec.is_per_visit() && method.precision == Precision::Double
            || has_exact_length_0(context.similarity());
        scratch.run(context, pairs, (method, Origin::Stops), krylov, &mut |krylov| {
            if krylov.steps() == 0 {
                criteria.set(context, pairs, method.precision, purpose, measures_length_0.then(|| krylov.length_0()));
            }
            proceed(criteria, krylov)
        })?;
        outcome
    }

    fn solve_densely(&mut self, context: Context<'_>, pairs: Pairs<'_>, purpose: Purpose) -> Result<(), Failure> {
        let (series, pair) = (context.series, pairs.get(0));
        self.krylov.begin_step();
        self.criteria.set(context, pairs, Precision::Double, purpose, None);
        for (index, &lambda) in series.lambdas.iter().enumerate() {
            let (shift, scale) =
                (self.criteria.check.shift(index, 0), pair.0.operator().scale * pair.1.operator().scale);
            let shifted = |walks: f64| crate::series::times_power_of_two(walks, -shift);
            let walks = match series.solver {
                _ if pairs.entries() == 0 => 0.0,
                Solver::Spectral => dense::spectral(context, pair, series.kind, lambda, shift),
                Solver::Sylvester => shifted(dense::sylvester(context, pair, lambda)),
                _ => shifted(dense::direct(context, pair, lambda)),
            } * scale;
            if !walks.is_finite() {
                return Err(Failure::DenseOverflow { lambda: index });
            }
            self.criteria.check.accept(index, 0, walks);
        }
        Ok(())
    }
}
