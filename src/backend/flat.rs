//! The recurrences on plain f64 vectors, for any way of applying the operator.

use std::ops::Range;

use super::Proceed;
use crate::prepare::{Form, Similarity, Walker};
use crate::series::{Recurrence, Scalar, Trace};

/// The iterates Z of several pairs, end to end.
#[derive(Debug, Default)]
pub(crate) struct Flat {
    pub pairs: Vec<Range<usize>>,
    pub iterate: Vec<f64>,
    /// The weights of the inner product, and those that give ⟨p, x⟩.
    pub metric: Vec<f64>,
    pub probe: Vec<f64>,
    next: Vec<f64>,
    previous: Vec<f64>,
}

/// A smaller gate is taken for zero: its reciprocal would overflow.
pub(crate) const SMALLEST_GATE: f64 = 1e-290;

impl Flat {
    pub fn clear(&mut self) {
        self.pairs.clear();
        self.iterate.clear();
        self.metric.clear();
        self.probe.clear();
    }

    /// Appends the entries for vertex `i` of `a` against `columns` of `b`, which all have similarity `t`.
    #[inline(always)]
    pub fn extend(
        &mut self,
        similarity: &Similarity,
        form: Form,
        (a, i): (&Walker, usize),
        (b, columns): (&Walker, Range<usize>),
        t: f64,
    ) {
        let gate = similarity.gate(t);
        let (t, inverse) = if gate.abs() < SMALLEST_GATE { (0.0, 0.0) } else { (t, 1.0 / gate) };
        let (stop, mass, probe) = (t * a.stop[i], inverse.abs() * a.mass[i], t * inverse * a.probe[i]);
        self.iterate.extend(b.stop[columns.clone()].iter().map(|other| stop * other));
        self.metric.extend(b.mass[columns.clone()].iter().map(|other| mass * other));
        if form != Form::Symmetric {
            self.probe.extend(b.probe[columns].iter().map(|other| probe * other));
        }
    }

    /// Closes the pair whose entries were appended last.
    pub fn end_pair(&mut self) {
        self.pairs.push(self.pairs.last().map_or(0, |last| last.end)..self.iterate.len());
    }

    /// Replaces the iterate of a single pair (G, G) by the identity, given where its diagonal lies.
    pub fn start_at_identity(&mut self, diagonal: impl Iterator<Item = usize>) {
        self.iterate.fill(0.0);
        for entry in diagonal.filter(|&entry| self.metric[entry] > 0.0) {
            self.iterate[entry] = 1.0 / self.metric[entry].sqrt();
        }
    }

    /// Steps for as long as the host asks. `apply` overwrites its second argument with the next power.
    #[inline(always)]
    pub fn run(&mut self, trace: &mut Trace, mut apply: impl FnMut(&[f64], &mut [f64]), proceed: Proceed<'_>) {
        let lanczos = trace.recurrence == Recurrence::Lanczos;
        self.next.resize(self.iterate.len(), 0.0);
        self.previous.clear();
        self.previous.resize(if lanczos { self.iterate.len() } else { 0 }, 0.0);
        trace.begin_step();
        self.measure(trace);
        while proceed(trace) {
            trace.begin_step();
            apply(&self.iterate, &mut self.next);
            for (pair, entries) in self.pairs.iter().enumerate() {
                let (current, next) = (&self.iterate[entries.clone()], &mut self.next[entries.clone()]);
                trace.record(Scalar::Odd)[pair] = weighted_dot(current, next, &self.metric[entries.clone()]);
                if lanczos {
                    let [of_next, of_current, of_previous] = trace.lanczos_coefficients(pair);
                    for ((next, current), previous) in next.iter_mut().zip(current).zip(&self.previous[entries.clone()])
                    {
                        *next = of_next * *next + of_current * current + of_previous * previous;
                    }
                }
            }
            if lanczos {
                std::mem::swap(&mut self.previous, &mut self.iterate);
            }
            std::mem::swap(&mut self.iterate, &mut self.next);
            self.measure(trace);
        }
    }

    #[inline(always)]
    fn measure(&self, trace: &mut Trace) {
        for (pair, entries) in self.pairs.iter().enumerate() {
            let iterate = &self.iterate[entries.clone()];
            trace.record(Scalar::Even)[pair] = weighted_dot(iterate, iterate, &self.metric[entries.clone()]);
            if trace.form != Form::Symmetric {
                let probe = &self.probe[entries.clone()];
                trace.record(Scalar::Probe)[pair] = sum_of_products([iterate, probe]);
            }
        }
    }
}

#[inline(always)]
fn weighted_dot(x: &[f64], y: &[f64], weights: &[f64]) -> f64 {
    sum_of_products([x, weights, y])
}

/// Sums in blocks of eight running totals, so that millions of like terms lose no digits.
#[inline(always)]
fn sum_of_products<const N: usize>(factors: [&[f64]; N]) -> f64 {
    const BLOCK: usize = 4096;
    let (len, mut total) = (factors[0].len(), 0.0);
    for start in (0..len).step_by(BLOCK) {
        let parts = factors.map(|factor| factor[start..len.min(start + BLOCK)].as_chunks::<8>());
        let mut sums = [0.0; 8];
        for chunk in 0..parts[0].0.len() {
            for (lane, sum) in sums.iter_mut().enumerate() {
                *sum += parts.iter().fold(1.0, |product, part| product * part.0[chunk][lane]);
            }
        }
        let rest = (0..parts[0].1.len()).map(|at| parts.iter().fold(1.0, |product, part| product * part.1[at]));
        total += sums.iter().sum::<f64>() + rest.sum::<f64>();
    }
    total
}
