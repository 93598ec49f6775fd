//! Cuts a request into units and has the pool's threads work through them.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::lexicon::Lexicon;
use super::lineup::Lineup;
use super::method::{Costs, Method};
use super::tally::Candidate;
use super::worker::{Purpose, Worker};
use super::{Context, Set, Tally};
use crate::backend::{Precision, Tile};
use crate::series::Verdict;
use crate::{Progress, Result, Route, hash};

/// One group of rows against a range of groups of columns: what a thread takes at a time.
#[derive(Clone, Debug)]
pub(super) struct Unit {
    pub row: usize,
    pub columns: Range<usize>,
    /// For a list of pairs, which of them this is.
    pub listed: Option<usize>,
}

/// Two lineups, and which of their pairs are wanted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Job<'a> {
    pub sets: [&'a Set; 2],
    pub rows: &'a Lineup,
    pub columns: &'a Lineup,
    /// Row i against column i only, instead of all against all.
    pub listed: bool,
}

impl Job<'_> {
    /// Whether one triangle is enough.
    pub fn is_mirrored(&self) -> bool {
        !self.listed && std::ptr::eq(self.rows, self.columns)
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.rows.parts.len(), if self.listed { 1 } else { self.columns.parts.len() })
    }

    pub fn tile(&self, row: usize, column: usize) -> Tile<'_> {
        Tile { rows: &self.rows.groups[row], columns: &self.columns.groups[column] }
    }

    pub fn pairs(&self) -> u64 {
        let (rows, columns) = (self.rows.firsts.len() as u64, self.columns.firsts.len() as u64);
        match self.listed {
            true => self.rows.parts.len() as u64,
            false if self.is_mirrored() => rows * (rows + 1) / 2,
            false => rows * columns,
        }
    }

    /// Estimated nanoseconds of one core.
    pub fn cost(&self) -> f64 {
        let all_pairs = (self.rows.firsts.len() * self.columns.firsts.len()).max(1);
        Costs::of(&self.rows.all, &self.columns.all, 3).least() * self.pairs() as f64 / all_pairs as f64
    }

    fn units(&self, most_entries: usize) -> Vec<Unit> {
        if self.listed {
            let pairs = self.rows.positions.iter().zip(&self.columns.positions).enumerate();
            return pairs
                .map(|(index, (&row, &column))| Unit { row, columns: column..column + 1, listed: Some(index) })
                .collect();
        }
        // Every pair costs something, however small its graphs.
        let size = |group: &crate::backend::Group| group.vertices + 4 * group.len();
        let mut ends = vec![0];
        self.columns.groups.iter().for_each(|group| ends.push(ends[ends.len() - 1] + size(group)));
        let entries = size(&self.rows.all) * size(&self.columns.all);
        let target = (entries / (64 * rayon::current_num_threads())).max(1 << 15).min(most_entries);
        let mut units = Vec::new();
        // The last groups are the costliest, and are best begun first.
        for (row, group) in self.rows.groups.iter().enumerate().rev() {
            let mut first = if self.is_mirrored() { row } else { 0 };
            while first < self.columns.groups.len() {
                let end = ends
                    .partition_point(|&end| end <= ends[first] + target / size(group))
                    .saturating_sub(1)
                    .max(first + 1);
                units.push(Unit { row, columns: first..end, listed: None });
                first = end;
            }
        }
        units
    }
}

/// Takes a unit's entries, by λ, row and column.
pub(super) type Sink<'a> = &'a (dyn Fn(&Unit, &[f64]) + Sync);

/// What all threads of a run share.
pub(super) struct Run<'a> {
    pub context: Context<'a>,
    pub job: Job<'a>,
    /// Whether f32 may be used.
    pub single: bool,
    pub lexicon: Option<Lexicon<'a>>,
    sink: Sink<'a>,
    units: Vec<Unit>,
    next: AtomicUsize,
    failed: AtomicBool,
    done: AtomicU64,
}

/// One thread's share of a run.
pub(super) struct Shift<'a> {
    pub run: &'a Run<'a>,
    pub worker: Worker,
    pub tally: Tally,
    entries: Vec<f64>,
    /// Pairs in `entries`.
    finished: u64,
    /// Large pairs, kept until the threads are free to share each of them.
    postponed: Vec<Unit>,
}

/// Solves every pair of the job. If `careful`, it does so on the CPU in f64.
pub(super) fn run(context: Context<'_>, job: Job<'_>, careful: bool, sink: Sink<'_>) -> Result<Tally> {
    let units = job.units(context.runtime.tuning.threaded_entries.min(1 << 22));
    let lexicon = (!careful).then(|| Lexicon::new(context, job)).flatten();
    let run = Run {
        context,
        job,
        single: !careful,
        lexicon,
        sink,
        units,
        next: 0.into(),
        failed: false.into(),
        done: 0.into(),
    };
    #[cfg(feature = "gpu")]
    let relay = super::relay::Relay::new(&run)?;
    let work = |_thread: usize| {
        let mut shift = Shift::new(&run);
        #[cfg(feature = "gpu")]
        let outcome = relay.work(&mut shift, _thread);
        #[cfg(not(feature = "gpu"))]
        let outcome = shift.work_while(|| true);
        run.failed.fetch_or(outcome.is_err(), Relaxed);
        outcome.map(|()| (shift.tally, shift.postponed))
    };
    let threads = rayon::current_num_threads().min(run.units.len());
    let shifts = (0..threads).into_par_iter().with_max_len(1).map(work).collect::<Result<Vec<_>>>()?;
    let mut last = Shift::new(&run);
    for (tally, postponed) in shifts {
        last.tally.merge(tally);
        postponed.iter().try_for_each(|unit| last.solve_now(unit))?;
    }
    #[cfg(feature = "gpu")]
    relay.report(&mut last.tally);
    Ok(Tally { cost: run.cost(), ..last.tally })
}

impl Run<'_> {
    /// Estimated nanoseconds of one core.
    pub fn cost(&self) -> f64 {
        self.lexicon.as_ref().map_or_else(|| self.job.cost(), |lexicon| lexicon.cost)
    }

    pub fn next_unit(&self) -> Result<Option<&Unit>> {
        self.context.runtime.monitor.check()?;
        Ok(self.units.get(self.next.fetch_add(1, Relaxed)).filter(|_| !self.failed.load(Relaxed)))
    }

    /// The distinct pairs in a tile.
    pub fn pairs_in(&self, row: usize, column: usize) -> u64 {
        let tile = self.job.tile(row, column);
        (if self.job.is_mirrored() && row == column { (tile.len() + tile.rows.len()) / 2 } else { tile.len() }) as u64
    }
}

impl<'a> Shift<'a> {
    fn new(run: &'a Run<'a>) -> Self {
        Self {
            run,
            worker: Worker::default(),
            tally: Tally::default(),
            entries: Vec::new(),
            finished: 0,
            postponed: Vec::new(),
        }
    }

    /// Solves units on the CPU until none is left or `wanted` says no.
    pub fn work_while(&mut self, mut wanted: impl FnMut() -> bool) -> Result<()> {
        while wanted()
            && let Some(unit) = self.run.next_unit()?
        {
            self.solve(unit)?;
        }
        Ok(())
    }

    pub fn solve(&mut self, unit: &Unit) -> Result<()> {
        let (context, tile) = (self.run.context, self.run.job.tile(unit.row, unit.columns.start));
        let spelled =
            self.run.lexicon.as_ref().is_some_and(|lexicon| lexicon.tile(unit.row, unit.columns.start).is_some());
        if tile.entries() > context.runtime.tuning.threaded_entries
            && !spelled
            && context.method(tile, self.run.single, false).route != Route::Sparse
        {
            self.postponed.push(unit.clone());
            return Ok(());
        }
        self.solve_now(unit)
    }

    fn solve_now(&mut self, unit: &Unit) -> Result<()> {
        let Run { context, job, single, .. } = *self.run;
        context.runtime.monitor.check()?;
        for column in unit.columns.clone() {
            if self.solve_by_words(unit, column) {
                continue;
            }
            let tile = job.tile(unit.row, column);
            let blame = |pair| match tile.pair(pair) {
                (a, b) if a.growth.root >= b.growth.root => job.sets[0].id(a.first),
                (_, b) => job.sets[1].id(b.first),
            };
            let method = self.worker.solve(context, (tile, None), context.method(tile, single, false), Purpose::Entry);
            self.finish_tile(unit, column, method.map_err(|failure| failure.into_error(context, blame))?);
        }
        self.deliver(unit);
        Ok(())
    }

    /// Whether the words route applied to the tile, and its words were long enough.
    fn solve_by_words(&mut self, unit: &Unit, column: usize) -> bool {
        let (context, tile) = (self.run.context, self.run.job.tile(unit.row, column));
        let Some(lexicon) = &self.run.lexicon else { return false };
        let method = Method { route: Route::Words, ..context.method(tile, true, true) };
        let Some((rows, columns)) = lexicon.tile(unit.row, column).filter(|_| method.precision == Precision::Single)
        else {
            return false;
        };
        let Worker { trace, finisher, .. } = &mut self.worker;
        trace.reset(tile.len(), method.recurrence, tile.form());
        rows.moments(columns, &lexicon.columns.vocabulary, context.runtime.tuning.instruction_set, trace);
        let settled = finisher.judge_all(context, tile, trace) == Verdict::Settled;
        if settled {
            self.finish_tile(unit, column, method);
        }
        settled
    }

    /// Takes the entries of a tile that the worker's judge has settled.
    pub fn finish_tile(&mut self, unit: &Unit, column: usize, method: Method) {
        let (context, job) = (self.run.context, &self.run.job);
        let tile = job.tile(unit.row, column);
        let (rows, columns) = (job.rows.span(unit.row..unit.row + 1), job.columns.span(unit.columns.clone()));
        let first = job.columns.span(column..column + 1).start;
        self.entries.resize(context.sum.lambdas.len() * rows.len() * columns.len(), 0.0);
        for (lambda, entries) in self.entries.chunks_mut(rows.len() * columns.len()).enumerate() {
            self.worker.finisher.write(context, tile, lambda, &mut entries[first - columns.start..], columns.len());
        }

        let (pairs, steps) = (self.run.pairs_in(unit.row, column), self.worker.trace.steps());
        self.finished += pairs;
        self.tally.products += pairs * steps as u64;
        self.tally.most_steps = self.tally.most_steps.max(steps);
        self.tally.error_bound = self.tally.error_bound.max(self.worker.finisher.judge.largest_bound());
        let route = self.tally.routes.entry((method.route, method.precision == Precision::Double)).or_default();
        route.pairs += pairs;
        let turn = hash::chain(unit.listed.unwrap_or(unit.row) as u64, column as u64);
        if route.wants(turn) {
            let pair = turn as usize % tile.len();
            let (row, column) = (
                job.rows.firsts[rows.start + pair / tile.columns.len()],
                job.columns.firsts[first + pair % tile.columns.len()],
            );
            route.offer(Candidate { turn, row: unit.listed.unwrap_or(row), column: unit.listed.unwrap_or(column) });
        }
    }

    /// Hands the finished tiles of the unit over. A tile that was left out must be delivered later.
    pub fn deliver(&mut self, unit: &Unit) {
        let finished = std::mem::take(&mut self.finished);
        if finished > 0 {
            (self.run.sink)(unit, &self.entries);
            let done = self.run.done.fetch_add(finished, Relaxed) + finished;
            self.run.context.runtime.monitor.report(Progress { done, total: self.run.job.pairs() });
        }
    }
}
