//! The recurrences on plain f64 vectors, for any way of applying the operator.

use crate::memory::{Shortage, clear_and_reserve};
use crate::prepare::Form;
use crate::series::{KrylovScalars, Recurrence, Scalar};

/// Where the iteration starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// At the stop vector, for a kernel value.
    Stops,
    /// At the identity matrix of a pair (G, G), for its spectral radius.
    Identity,
}

/// The host's answer, after each step, to whether it wants another.
pub(crate) type Proceed<'a> = &'a mut dyn FnMut(&KrylovScalars) -> bool;

/// A smaller mask is taken for zero: its reciprocal would overflow.
pub(crate) const SMALLEST_MASK: f64 = 1e-290;
/// Running totals for each pair, so that neighbouring entries do not wait for each other.
const TOTALS: usize = 4;
/// The totals are emptied this often, so that millions of like terms lose no digits.
const BLOCK: usize = 1 << 13;

/// What is fixed about one entry of an iterate Z.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weights {
    pub mask: f64,
    /// Its weight in the inner product, and in ⟨p, x⟩.
    pub metric: f64,
    pub start: f64,
    pub pair: u32,
}

impl Weights {
    /// For two vertices of similarity 1 whose weights are all 1.
    pub const ONE: (f64, Self) = (1.0, Self { mask: 1.0, metric: 1.0, start: 1.0, pair: 0 });

    /// The initial value and the entry for two vertices of similarity `t` whose weights are all 1.
    #[inline(always)]
    pub fn new(t: f64, mask: f64) -> (f64, Self) {
        let (t, mask, inverse) = if mask.abs() < SMALLEST_MASK { (0.0, 0.0, 0.0) } else { (t, mask, 1.0 / mask) };
        (t, Self { mask, metric: inverse.abs(), start: t * inverse, pair: 0 })
    }

    /// Weighs an initial value and entry with a vertex's stop weight, mass and start.
    #[inline(always)]
    pub fn weighted((initial, entry): (f64, Self), [stop, mass, start]: [f64; 3], pair: u32) -> (f64, Self) {
        (
            initial * stop,
            Self { mask: entry.mask, metric: entry.metric * mass, start: entry.start * start, pair: entry.pair + pair },
        )
    }
}

/// The iterates of one or more pairs, with their entries in any order.
#[derive(Debug, Default)]
pub(crate) struct FlatIterate {
    pub entries: Vec<Weights>,
    pub iterate: Vec<f64>,
    next: Vec<f64>,
    previous: Vec<f64>,
    totals: Vec<[f64; 2]>,
    coefficients: Vec<[f64; 3]>,
    factors: Vec<f64>,
}

impl FlatIterate {
    /// The most that one entry takes: its weights and three iterates.
    pub const ENTRY_BYTES: f64 = (size_of::<Weights>() + 3 * size_of::<f64>()) as f64;

    /// Empties it, and makes room for so many entries.
    pub fn clear(&mut self, entries: usize, recurrence: Recurrence) -> Result<(), Shortage> {
        clear_and_reserve(&mut self.entries, entries)?;
        clear_and_reserve(&mut self.iterate, entries)?;
        clear_and_reserve(&mut self.next, entries)?;
        clear_and_reserve(&mut self.previous, if recurrence == Recurrence::Lanczos { entries } else { 0 })
    }

    /// Appends the entry of two vertices, each given by its stop weight, mass and start.
    pub fn push(&mut self, plain: (f64, Weights), a: [f64; 3], b: [f64; 3], pair: u32) {
        let (initial, entry) = Weights::weighted(Weights::weighted(plain, a, pair), b, 0);
        self.iterate.push(initial);
        self.entries.push(entry);
    }

    /// ‖p‖ in the inner product of the iteration, for a single pair.
    pub fn start_norm(&self) -> f64 {
        let in_band = self.entries.iter().filter(|entry| entry.metric > 0.0);
        in_band.map(|entry| entry.start / entry.metric * entry.start).sum::<f64>().sqrt()
    }

    /// Replaces the iterate of a single pair (G, G) by the identity, given where its diagonal lies.
    pub fn start_at_identity(&mut self, diagonal: impl Iterator<Item = usize>) {
        self.iterate.fill(0.0);
        for at in diagonal.filter(|&at| self.entries[at].metric > 0.0) {
            self.iterate[at] = 1.0 / self.entries[at].metric.sqrt();
        }
    }

    /// Steps for as long as the host asks. `apply` overwrites its second argument with the product
    /// before the mask, which is then divided by `unit`.
    #[inline(always)]
    pub fn run(
        &mut self,
        krylov: &mut KrylovScalars,
        unit: f64,
        mut apply: impl FnMut(&[f64], &mut [f64]),
        proceed: Proceed<'_>,
    ) {
        let Self { entries, iterate, next, previous, totals, coefficients, factors } = self;
        let (lanczos, len, shrink) = (krylov.recurrence == Recurrence::Lanczos, entries.len(), 1.0 / unit);
        next.resize(len, 0.0);
        previous.clear();
        previous.resize(if lanczos { len } else { 0 }, 0.0);
        totals.clear();
        totals.resize(TOTALS * krylov.pairs(), [0.0; 2]);
        let measured = |entry: &Weights, z: f64| [z * entry.metric * z, z * entry.start];
        krylov.begin_step();
        sum_by_pair(entries, totals, krylov, [Scalar::Even, Scalar::WithStart].map(Some), |at, entry| {
            measured(entry, iterate[at])
        });
        while proceed(krylov) {
            if krylov.rescale(factors) {
                iterate.iter_mut().zip(&*entries).for_each(|(z, entry)| *z *= factors[entry.pair as usize]);
            }
            krylov.begin_step();
            apply(iterate, next);
            let (z, masked) = (&iterate[..len], &mut next[..len]);
            sum_by_pair(
                entries,
                totals,
                krylov,
                [Some(Scalar::Odd), (!lanczos).then_some(Scalar::Even)],
                |at, entry| {
                    masked[at] *= entry.mask * shrink;
                    [masked[at] * entry.metric * z[at], masked[at] * entry.metric * masked[at]]
                },
            );
            if lanczos {
                coefficients.clear();
                coefficients.extend((0..krylov.pairs()).map(|pair| krylov.lanczos_coefficients(pair)));
                sum_by_pair(entries, totals, krylov, [Scalar::Even, Scalar::WithStart].map(Some), |at, entry| {
                    let [of_masked, of_current, of_previous] = coefficients[entry.pair as usize];
                    masked[at] = of_masked * masked[at] + of_current * z[at] + of_previous * previous[at];
                    measured(entry, masked[at])
                });
                std::mem::swap(previous, iterate);
            } else if krylov.form != Form::Symmetric {
                sum_by_pair(entries, totals, krylov, [None, Some(Scalar::WithStart)], |at, entry| {
                    measured(entry, masked[at])
                });
            }
            std::mem::swap(iterate, next);
        }
    }
}

/// Adds each entry's two terms to its pair's scalars in the open step.
#[inline(always)]
fn sum_by_pair(
    entries: &[Weights],
    totals: &mut [[f64; 2]],
    krylov: &mut KrylovScalars,
    scalars: [Option<Scalar>; 2],
    mut terms: impl FnMut(usize, &Weights) -> [f64; 2],
) {
    for (block, entries) in entries.chunks(BLOCK).enumerate() {
        for (at, entry) in (block * BLOCK..).zip(entries) {
            let (terms, total) = (terms(at, entry), &mut totals[TOTALS * entry.pair as usize + at % TOTALS]);
            *total = [total[0] + terms[0], total[1] + terms[1]];
        }
        for (slot, scalar) in scalars.into_iter().enumerate() {
            let Some(scalar) = scalar else { continue };
            for (sum, totals) in krylov.record(scalar).iter_mut().zip(totals.as_chunks::<TOTALS>().0) {
                *sum += totals.iter().map(|total| total[slot]).sum::<f64>();
            }
        }
        totals.fill([0.0; 2]);
    }
}
