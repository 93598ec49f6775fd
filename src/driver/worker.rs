//! One thread's way through a tile: step a backend until the judge is content.

use rayon::prelude::*;

use super::Context;
use super::finisher::Finisher;
use super::method::{MAX_SINGLE_STEPS, Method};
use crate::backend::cpu::{Packed, Sparse};
use crate::backend::{Origin, Own, Precision, Proceed, Tile, dense, reference};
use crate::limits::MAX_STEPS;
use crate::prepare::Walker;
use crate::series::{Trace, Verdict};
use crate::{Error, GraphId, Route, Solver};

/// What a solve is for, which sets how close it must be.
#[derive(Clone, Copy, Debug)]
pub(super) enum Purpose<'a> {
    Entry,
    /// A graph with itself, before anything is known of it but these shifts, one for each λ.
    Own(&'a [Own]),
}

/// Why a tile could not be solved: the pair and the index of λ.
#[derive(Clone, Copy, Debug)]
pub(super) enum Failure {
    Cancelled,
    Stuck { pair: usize, lambda: usize },
    OutOfSteps { pair: usize, lambda: usize },
    Inconsistent { pair: usize },
}

impl Failure {
    /// `blame` names a graph of the given pair.
    pub fn into_error(self, context: Context<'_>, blame: impl Fn(usize) -> GraphId) -> Error {
        let lambdas = &context.sum.lambdas;
        match self {
            Self::Cancelled => Error::Cancelled,
            Self::Stuck { pair, lambda } => Error::Overflow { lambda: lambdas[lambda], graph: blame(pair) },
            Self::OutOfSteps { pair, lambda } => {
                Error::NotConverged { lambda: lambdas[lambda], steps: MAX_STEPS, graph: blame(pair) }
            }
            Self::Inconsistent { pair } => {
                Error::Verification { graph: blame(pair), problem: "an entry breaks Cauchy–Schwarz".into() }
            }
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Backends {
    packed: Packed,
    sparse: Sparse,
}

impl Backends {
    /// The reference runs on `plain` graphs if they are given.
    pub fn run(
        &mut self,
        context: Context<'_>,
        (tile, plain): (Tile<'_>, Option<[&Walker; 2]>),
        method: Method,
        origin: Origin,
        trace: &mut Trace,
        proceed: Proceed<'_>,
    ) {
        let settings = (&context.model.similarity, &context.runtime.tuning);
        trace.reset(tile.len(), method.recurrence, tile.form());
        match method.route {
            Route::Reference => {
                let (a, b) = tile.pair(0);
                let [a_walker, b_walker] = plain.unwrap_or([&a.graph.walker, &b.graph.walker]);
                let unit = context.radius(a.unit(Precision::Double), b.unit(Precision::Double));
                reference::Pair::new(context.model, a_walker, b_walker).run(unit, origin, trace, proceed);
            }
            Route::Sparse => self.sparse.run(tile, settings, origin, trace, proceed),
            _ => self.packed.run(tile, settings, method.precision, origin, trace, proceed),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Worker {
    pub backends: Backends,
    pub trace: Trace,
    pub finisher: Finisher,
}

/// Applies `work` to every item with a worker each thread. Large pairs come last, one at a time and
/// with the threads inside them, so that scratch memory does not multiply by the cores.
pub(super) fn map_with_workers<T: Sync, U: Send>(
    context: Context<'_>,
    items: &[T],
    entries: impl Fn(&T) -> usize + Sync,
    work: impl Fn(&mut Worker, &T) -> U + Sync,
) -> Vec<U> {
    let is_small = |item: &T| entries(item) <= context.runtime.tuning.threaded_entries;
    let chunk = items.len().div_ceil(8 * rayon::current_num_threads()).max(1);
    let of_chunk = |chunk: &[T]| {
        let mut worker = Worker::default();
        chunk.iter().map(|item| is_small(item).then(|| work(&mut worker, item))).collect::<Vec<_>>()
    };
    let small: Vec<_> = items.par_chunks(chunk).map(of_chunk).collect();
    let mut worker = Worker::default();
    small.into_iter().flatten().zip(items).map(|(done, item)| done.unwrap_or_else(|| work(&mut worker, item))).collect()
}

impl Worker {
    /// Solves the tile, by `method` or by a more careful one if need be, and returns the one that worked.
    pub fn solve(
        &mut self,
        context: Context<'_>,
        (tile, plain): (Tile<'_>, Option<[&Walker; 2]>),
        mut method: Method,
        purpose: Purpose<'_>,
    ) -> Result<Method, Failure> {
        loop {
            let outcome = match method.route {
                Route::Dense => self.solve_densely(context, tile, method, purpose),
                _ => self.iterate(context, (tile, plain), method, purpose),
            };
            match outcome.and_then(|()| self.finisher.check(context, tile.len())) {
                Ok(()) => return Ok(method),
                Err(Failure::Cancelled) => return Err(Failure::Cancelled),
                Err(failure) => method = context.escalate(tile, method).ok_or(failure)?,
            }
        }
    }

    fn iterate(
        &mut self,
        context: Context<'_>,
        (tile, plain): (Tile<'_>, Option<[&Walker; 2]>),
        method: Method,
        purpose: Purpose<'_>,
    ) -> Result<(), Failure> {
        let Self { backends, trace, finisher } = self;
        let (mut outcome, precision) = (Ok(()), method.precision);
        let most = if precision == Precision::Single { MAX_SINGLE_STEPS } else { MAX_STEPS };
        // A look costs little beside a step of a large pair, and the budget is generous for a narrow band.
        let small = method.route == Route::Packed && tile.entries() < 2000 * tile.len();
        let mut next_look = if small { method.budget.saturating_sub(1).clamp(1, 4) } else { 1 };
        let strict = plain.is_some();
        backends.run(context, (tile, plain), method, Origin::Stops, trace, &mut |trace| {
            let steps = trace.steps();
            if steps == 0 {
                finisher.set_goals(context, tile, precision, purpose, strict, Some(trace));
            }
            if steps < next_look {
                return true;
            }
            next_look = most.min(steps + 1 + steps / 16);
            outcome = match finisher.judge.examine(context.sum, trace) {
                Verdict::Settled => Ok(()),
                _ if context.runtime.monitor.check().is_err() => Err(Failure::Cancelled),
                Verdict::Open { .. } if steps < most => return true,
                Verdict::Open { pair, lambda } => Err(Failure::OutOfSteps { pair, lambda }),
                Verdict::Stuck { pair, lambda } => Err(Failure::Stuck { pair, lambda }),
            };
            false
        });
        outcome
    }

    fn solve_densely(
        &mut self,
        context: Context<'_>,
        tile: Tile<'_>,
        method: Method,
        purpose: Purpose<'_>,
    ) -> Result<(), Failure> {
        let (model, sum, pair) = (context.model, context.sum, tile.pair(0));
        self.trace.reset(1, method.recurrence, tile.form());
        self.trace.begin_step();
        self.finisher.set_goals(context, tile, Precision::Double, purpose, false, None);
        for (index, &lambda) in sum.lambdas.iter().enumerate() {
            let walks = match sum.solver {
                _ if tile.entries() == 0 => 0.0,
                Solver::Spectral => {
                    dense::spectral(model, pair, sum.series, lambda, self.finisher.judge.shift(index, 0))
                }
                Solver::Sylvester => dense::sylvester(pair, lambda),
                _ => dense::direct(model, pair, lambda),
            } * (pair.0.graph.walker.gain * pair.1.graph.walker.gain);
            if !walks.is_finite() {
                return Err(Failure::Stuck { pair: 0, lambda: index });
            }
            self.finisher.judge.accept(index, 0, walks);
        }
        Ok(())
    }
}
