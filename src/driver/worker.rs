//! One thread's way through a tile: step a backend until the judge is content, then finish the entries.

use rayon::prelude::*;

use super::Context;
use super::method::{MAX_SINGLE_STEPS, Method};
use crate::backend::cpu::{Packed, Sparse};
use crate::backend::{Member, Origin, Own, Precision, Proceed, Tile, dense, reference};
use crate::limits::MAX_STEPS;
use crate::prepare::Walker;
use crate::series::{Goal, Judge, Scalar, Standard, Trace, Verdict};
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

/// Tells the judge what each pair must meet, and turns settled walk parts into entries.
#[derive(Debug, Default)]
pub(super) struct Finisher {
    pub judge: Judge,
    /// The length-0 term of each pair.
    pub bases: Vec<f64>,
    column_values: Vec<f64>,
}

/// Fills a row-major table with `combine` of each row's and each column's value.
#[inline(always)]
fn tabulate(
    table: &mut [f64],
    (tile, scratch): (Tile<'_>, &mut Vec<f64>),
    value: impl Fn(&Member) -> f64,
    combine: impl Fn(f64, f64) -> f64,
) {
    scratch.clear();
    scratch.extend(tile.columns.members.iter().map(|member| value(member)));
    for (row, member) in table.chunks_mut(scratch.len()).zip(&tile.rows.members) {
        let own = value(member);
        row.iter_mut().zip(&*scratch).for_each(|(cell, &other)| *cell = combine(own, other));
    }
}

impl Finisher {
    /// `strict` asks for the accuracy of a check. `start` is a trace that has its step 0.
    pub fn set_goals(
        &mut self,
        context: Context<'_>,
        tile: Tile<'_>,
        precision: Precision,
        purpose: Purpose<'_>,
        strict: bool,
        start: Option<&Trace>,
    ) {
        let (sum, options, similarity) = (context.sum, &context.model.options, &context.model.similarity);
        let signed = tile.rows.signed || tile.columns.signed || options.is_cartesian();
        let rounding = context.rounding(tile, precision);
        let truncation = sum.tolerance * if strict || matches!(purpose, Purpose::Own(_)) { 1.0 / 16.0 } else { 0.5 };
        let total = sum.tolerance.min(2.0 * truncation + rounding);
        let has_norm = !similarity.has_negative_gates();
        let standard = Standard { truncation, total, rounding, roundoff: precision.roundoff(), signed, has_norm };
        let Self { judge, bases, column_values } = self;
        judge.reset(tile.len(), sum.lambdas.len(), standard);
        macro_rules! fill {
            ($table:expr, |$member:ident| $value:expr) => {
                fill!($table, |$member| $value, |a, b| a * b)
            };
            ($table:expr, |$member:ident| $value:expr, $combine:expr) => {
                tabulate($table, (tile, column_values), |$member| $value, $combine)
            };
        }
        fill!(judge.goal(Goal::Radius), |member| member.growth.root, |a, b| context.radius(a, b));
        fill!(judge.goal(Goal::Unit), |member| member.unit(precision), |a, b| context.radius(a, b));
        fill!(judge.goal(Goal::Gain), |member| member.graph.walker.gain);
        if tile.form() != crate::prepare::Form::Symmetric {
            fill!(judge.goal(Goal::ProbeNorm), |member| member.graph.probe_norm);
            fill!(judge.goal(Goal::Envelope), |member| member.graph.probe_norm
                * member.graph.stop_norm
                * member.growth.transient);
        }

        bases.clear();
        bases.resize(tile.len(), 0.0);
        if sum.weight(0) != 0.0 && !similarity.per_visit {
            fill!(bases, |member| member.graph.walker.gain * member.graph.ends, |a, b| a * b * sum.weight(0));
        } else if sum.weight(0) != 0.0 {
            // This term can dwarf the walks, so it never comes from f32.
            let scalar = if tile.form() == crate::prepare::Form::Symmetric { Scalar::Even } else { Scalar::Probe };
            let measured = start.filter(|_| precision == Precision::Double).map(|trace| trace.get(0, scalar));
            for (pair, (a, b)) in tile.pairs().enumerate() {
                let matched =
                    measured.map_or_else(|| a.graph.matched_ends(&b.graph, similarity), |measured| measured[pair]);
                bases[pair] = matched * judge.goal(Goal::Gain)[pair] * sum.weight(0);
            }
        }
        let absolute = signed || options.normalize;
        for (pair, base) in bases.iter().enumerate() {
            // The promise allows f64's rounding of the result; and no bound reaches an exact zero.
            judge.goal(Goal::Slack)[pair] =
                base.abs() * (f64::EPSILON / sum.tolerance) + 1e-150 * judge.goal(Goal::Gain)[pair];
            judge.goal(Goal::Floor)[pair] = match purpose {
                Purpose::Entry if absolute => f64::INFINITY,
                Purpose::Own(own) if !signed || own.iter().any(|own| own.shift > 0.0) => 0.0,
                _ => base.abs(),
            };
        }

        for lambda in 0..sum.lambdas.len() {
            if let Purpose::Own(own) = purpose {
                judge.ceilings(lambda)[0] = f64::INFINITY;
                if own[lambda].shift > 0.0 {
                    judge.shifts(lambda)[0] = 2.0 * own[lambda].shift;
                }
                continue;
            }
            let root = |member: &Member| {
                if signed { member.own()[lambda].total_root } else { member.own()[lambda].walks_root }
            };
            let shift = |member: &Member| member.own()[lambda].shift;
            if !tile.rows.members.iter().chain(&tile.columns.members).any(|member| shift(member) > 0.0) {
                fill!(judge.ceilings(lambda), |member| root(member));
            } else if options.normalize {
                fill!(judge.ceilings(lambda), |member| root(member));
                fill!(judge.shifts(lambda), |member| shift(member), |a, b| a + b);
            } else {
                fill!(judge.ceilings(lambda), |member| (root(member) * shift(member).exp()).min(1e150));
            }
        }
    }

    /// Cauchy–Schwarz, which every entry of a positive semi-definite kernel obeys.
    pub fn check(&self, context: Context<'_>, pairs: usize) -> Result<(), Failure> {
        let (room, signed) = (1.0 + 4.0 * context.sum.tolerance, f64::from(self.judge.standard.signed));
        for lambda in 0..context.sum.lambdas.len() {
            let entries = self.judge.walks(lambda)[..pairs].iter().zip(self.judge.ceilings_of(lambda)).zip(&self.bases);
            let obeys = |((walks, ceiling), base): ((&f64, &f64), &f64)| {
                walks.abs() <= ceiling * room + base.abs() * (signed + 1e-14) + 1e-140 || *ceiling >= 1e140
            };
            if !entries.clone().fold(true, |all, entry| all & obeys(entry)) {
                return Err(Failure::Inconsistent { pair: entries.take_while(|&entry| obeys(entry)).count() });
            }
        }
        Ok(())
    }

    /// The settled value of one pair, divided by e^shift and not normalised.
    #[inline]
    pub fn value(&self, lambda: usize, pair: usize) -> f64 {
        let shift = self.judge.shift(lambda, pair);
        self.judge.walks(lambda)[pair] + if shift > 0.0 { self.bases[pair] * (-shift).exp() } else { self.bases[pair] }
    }

    /// Writes the tile's entries at one λ into rows that are `stride` apart.
    pub fn write(&self, context: Context<'_>, tile: Tile<'_>, lambda: usize, entries: &mut [f64], stride: usize) {
        let columns = &tile.columns.members;
        for (row, (a, entries)) in tile.rows.members.iter().zip(entries.chunks_mut(stride)).enumerate() {
            for (column, (b, entry)) in columns.iter().zip(entries).enumerate() {
                let value = self.value(lambda, row * columns.len() + column);
                *entry = match context.model.options.normalize {
                    true => normalised(value, (a, b), lambda),
                    false => value,
                };
            }
        }
    }
}

#[inline]
pub(super) fn normalised(value: f64, (a, b): (&Member, &Member), lambda: usize) -> f64 {
    let factor = a.own()[lambda].normaliser * b.own()[lambda].normaliser;
    if std::ptr::eq(a, b) && factor > 0.0 { 1.0 } else { (value * factor).clamp(-1.0, 1.0) }
}
