//! Learns from finished jobs how many steps the next ones need. A GPU cannot stop when a pair has had enough.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::iteration::lambda_rho;
use super::program::more_steps;
use crate::context::Context;
use crate::routes::Pairs;
use crate::routes::gpu::{Computation, Program};

/// The latest jobs of a kind that count.
const REMEMBERED: usize = 16;
/// Once a kind has those, one job in so many is looked at. A look costs about two more checks of the job.
const SPACING: usize = 32;
/// Kinds for each doubling of λρ. The steps grow by one at most from one kind to the next.
const KINDS_AN_OCTAVE: f64 = 8.0;

/// Jobs that converge alike: by precision, recurrence, form and λρ.
type Kind = [i32; 4];

#[derive(Debug, Default)]
struct Record {
    needed: VecDeque<usize>,
    best: Option<usize>,
    seen: usize,
}

#[derive(Debug, Default)]
pub(crate) struct LearntSteps(Mutex<FxHashMap<Kind, Record>>);

fn kind(context: Context<'_>, pairs: Pairs<'_>, Program { precision, computation, .. }: Program) -> Kind {
    let recurrence = if let Computation::Values { recurrence, .. } = computation { recurrence as i32 } else { -1 };
    [precision as i32, recurrence, pairs.form() as i32, (lambda_rho(context, pairs).log2() * KINDS_AN_OCTAVE) as i32]
}

/// The first try that makes all tries together the shortest.
fn best_first_try(needed: &VecDeque<usize>) -> Option<usize> {
    fn total(steps: usize, needed: usize) -> usize {
        steps + if steps < needed { total(more_steps(steps), needed) } else { 0 }
    }
    needed.iter().copied().min_by_key(|&first| needed.iter().map(|&needed| total(first, needed)).sum::<usize>())
}

impl LearntSteps {
    fn records(&self) -> MutexGuard<'_, FxHashMap<Kind, Record>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The program with the steps that such pairs have needed, once some have finished.
    pub fn apply(&self, context: Context<'_>, pairs: Pairs<'_>, mut program: Program) -> Program {
        let best = self.records().get(&kind(context, pairs, program)).and_then(|record| record.best);
        if let (Computation::Values { steps, .. }, Some(best)) = (&mut program.computation, best) {
            *steps = best;
        }
        program
    }

    /// Takes note of a settled job. `needed` finds the fewest steps that would have done.
    pub fn note(&self, context: Context<'_>, pairs: Pairs<'_>, program: Program, needed: impl FnOnce() -> usize) {
        let kind = kind(context, pairs, program);
        let seen = {
            let mut records = self.records();
            let record = records.entry(kind).or_default();
            record.seen += 1;
            record.seen
        };
        if seen <= REMEMBERED || seen.is_multiple_of(SPACING) {
            let (needed, mut records) = (needed(), self.records());
            let record = records.entry(kind).or_default();
            record.needed.push_front(needed);
            record.needed.truncate(REMEMBERED);
            record.best = best_first_try(&record.needed);
        }
    }
}
