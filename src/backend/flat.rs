//! The recurrences on plain f64 vectors, for any way of applying the operator.

use super::Proceed;
use crate::prepare::{Form, Similarity};
use crate::series::{Recurrence, Scalar, Trace};

/// A smaller gate is taken for zero: its reciprocal would overflow.
pub(crate) const SMALLEST_GATE: f64 = 1e-290;
/// Running totals for each pair, so that neighbouring entries do not wait for each other.
const TOTALS: usize = 4;
/// The totals are emptied this often, so that millions of like terms lose no digits.
const BLOCK: usize = 1 << 13;

/// What is fixed about one entry of an iterate Z.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub gate: f64,
    /// Its weight in the inner product, and in ⟨p, x⟩.
    pub metric: f64,
    pub probe: f64,
    pub pair: u32,
}

impl Entry {
    /// For two vertices of similarity 1 whose weights are all 1.
    pub const ONE: (f64, Self) = (1.0, Self { gate: 1.0, metric: 1.0, probe: 1.0, pair: 0 });

    /// The start value and the entry for two vertices of similarity `t` whose weights are all 1.
    #[inline(always)]
    pub fn new(similarity: &Similarity, t: f64) -> (f64, Self) {
        let gate = similarity.gate(t);
        let (t, gate, inverse) = if gate.abs() < SMALLEST_GATE { (0.0, 0.0, 0.0) } else { (t, gate, 1.0 / gate) };
        (t, Self { gate, metric: inverse.abs(), probe: t * inverse, pair: 0 })
    }

    /// Weighs a start value and entry with a vertex's stop weight, mass and probe.
    #[inline(always)]
    pub fn weighted((start, entry): (f64, Self), [stop, mass, probe]: [f64; 3], pair: u32) -> (f64, Self) {
        (
            start * stop,
            Self { gate: entry.gate, metric: entry.metric * mass, probe: entry.probe * probe, pair: entry.pair + pair },
        )
    }
}

/// The iterates of one or more pairs, with their entries in any order.
#[derive(Debug, Default)]
pub(crate) struct Flat {
    pub entries: Vec<Entry>,
    pub iterate: Vec<f64>,
    next: Vec<f64>,
    previous: Vec<f64>,
    totals: Vec<[f64; 2]>,
    coefficients: Vec<[f64; 3]>,
}

impl Flat {
    /// Appends the entry of two vertices, each given by its stop weight, mass and probe.
    pub fn push(&mut self, plain: (f64, Entry), a: [f64; 3], b: [f64; 3], pair: u32) {
        let (start, entry) = Entry::weighted(Entry::weighted(plain, a, pair), b, 0);
        self.iterate.push(start);
        self.entries.push(entry);
    }

    /// Replaces the iterate of a single pair (G, G) by the identity, given where its diagonal lies.
    pub fn start_at_identity(&mut self, diagonal: impl Iterator<Item = usize>) {
        self.iterate.fill(0.0);
        for at in diagonal.filter(|&at| self.entries[at].metric > 0.0) {
            self.iterate[at] = 1.0 / self.entries[at].metric.sqrt();
        }
    }

    /// Steps for as long as the host asks. `apply` overwrites its second argument with the product
    /// before the gate, which is then divided by `unit`.
    #[inline(always)]
    pub fn run(
        &mut self,
        trace: &mut Trace,
        unit: f64,
        mut apply: impl FnMut(&[f64], &mut [f64]),
        proceed: Proceed<'_>,
    ) {
        let Self { entries, iterate, next, previous, totals, coefficients } = self;
        let (lanczos, len, shrink) = (trace.recurrence == Recurrence::Lanczos, entries.len(), 1.0 / unit);
        next.resize(len, 0.0);
        previous.clear();
        previous.resize(if lanczos { len } else { 0 }, 0.0);
        totals.clear();
        totals.resize(TOTALS * trace.pairs(), [0.0; 2]);
        let measured = |entry: &Entry, z: f64| [z * entry.metric * z, z * entry.probe];
        trace.begin_step();
        sum_by_pair(entries, totals, trace, [Scalar::Even, Scalar::Probe].map(Some), |at, entry| {
            measured(entry, iterate[at])
        });
        while proceed(trace) {
            trace.begin_step();
            apply(iterate, next);
            let (z, gated) = (&iterate[..len], &mut next[..len]);
            sum_by_pair(
                entries,
                totals,
                trace,
                [Some(Scalar::Odd), (!lanczos).then_some(Scalar::Even)],
                |at, entry| {
                    gated[at] *= entry.gate * shrink;
                    [gated[at] * entry.metric * z[at], gated[at] * entry.metric * gated[at]]
                },
            );
            if lanczos {
                coefficients.clear();
                coefficients.extend((0..trace.pairs()).map(|pair| trace.lanczos_coefficients(pair)));
                sum_by_pair(entries, totals, trace, [Scalar::Even, Scalar::Probe].map(Some), |at, entry| {
                    let [of_gated, of_current, of_previous] = coefficients[entry.pair as usize];
                    gated[at] = of_gated * gated[at] + of_current * z[at] + of_previous * previous[at];
                    measured(entry, gated[at])
                });
                std::mem::swap(previous, iterate);
            } else if trace.form != Form::Symmetric {
                sum_by_pair(entries, totals, trace, [None, Some(Scalar::Probe)], |at, entry| {
                    measured(entry, gated[at])
                });
            }
            std::mem::swap(iterate, next);
        }
    }
}

/// Adds each entry's two terms to its pair's scalars in the open step.
#[inline(always)]
fn sum_by_pair(
    entries: &[Entry],
    totals: &mut [[f64; 2]],
    trace: &mut Trace,
    scalars: [Option<Scalar>; 2],
    mut terms: impl FnMut(usize, &Entry) -> [f64; 2],
) {
    for (block, entries) in entries.chunks(BLOCK).enumerate() {
        for (at, entry) in (block * BLOCK..).zip(entries) {
            let (terms, total) = (terms(at, entry), &mut totals[TOTALS * entry.pair as usize + at % TOTALS]);
            *total = [total[0] + terms[0], total[1] + terms[1]];
        }
        for (slot, scalar) in scalars.into_iter().enumerate() {
            let Some(scalar) = scalar else { continue };
            for (sum, totals) in trace.record(scalar).iter_mut().zip(totals.as_chunks::<TOTALS>().0) {
                *sum += totals.iter().map(|total| total[slot]).sum::<f64>();
            }
        }
        totals.fill([0.0; 2]);
    }
}
