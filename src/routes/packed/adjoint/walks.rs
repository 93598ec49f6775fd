//! Sums the walks from both ends, and with them the derivatives by T, by the edge kernel and by λ.

use bytemuck::{Zeroable, cast_slice};

use super::links::LinkSums;
use super::passes::{Mix, Passes, RowSums, START, STOP};
use crate::routes::packed::layout::Local;
use crate::routes::slopes::{Summation, chebyshev_weights};
use crate::routes::vectors::{Real, Vectors};
use crate::series::SeriesSpec;

/// The planes that every summation has: U, Ũ, and two to work in.
const FIXED_PLANES: usize = 4;

/// A search for a narrower interval takes one power for so many steps that are left, and at least so many in all.
const STEPS_A_POWER: usize = 6;
const LEAST_POWERS: usize = 4;
/// Below this, f32 may have lost a power's entries.
const SMALLEST_POWER: f64 = 1e-20;
/// What rounding can take from the root of a power.
const ROUNDING_ROOM: f64 = 1.0 + 1e-5;

fn largest<R: Real>(values: &[R]) -> f64 {
    let mut lanes = [R::of(0.0); 16];
    for chunk in values.chunks(lanes.len()) {
        lanes.iter_mut().zip(chunk).for_each(|(most, &value)| *most = if value > *most { value } else { *most });
    }
    lanes.into_iter().map(Into::into).fold(0.0, f64::max)
}

/// Those that a summation needs, with or without the way back.
pub(super) fn planes(summation: Summation, goes_back: bool) -> usize {
    FIXED_PLANES
        + match summation {
            Summation::Solve { .. } => 0,
            Summation::Terms { steps } => 1 + if goes_back { steps } else { 0 },
        }
}

pub(super) struct Walks<'a, S: Vectors> {
    pub passes: &'a Passes<'a, S>,
    pub series: &'a SeriesSpec,
    pub halfway: &'a mut [S::Vector],
    pub local: &'a mut Local,
    /// By segment, the derivative by T. By run, λ times that by λ.
    pub sums: RowSums<'a, S::Vector>,
    pub links: Option<LinkSums<'a, S>>,
}

/// The walks that arrive at each entry, before its mask, by the end that they come from.
pub(super) type Arrivals<'p, V> = [&'p [V]; 2];

impl<S: Vectors> Walks<'_, S> {
    /// `planes` are zeroed. Unless it `goes_back`, only the walks from the stops are summed. Also returns a free plane.
    pub fn sum<'p>(
        &mut self,
        summation: Summation,
        (goes_back, is_symmetric): (bool, bool),
        planes: &'p mut [S::Vector],
    ) -> (Arrivals<'p, S::Vector>, &'p mut [S::Vector]) {
        let len = planes.len() / self::planes(summation, goes_back);
        let (fixed, basis) = planes.split_at_mut(FIXED_PLANES * len);
        let mut fixed = fixed.chunks_mut(len.max(1));
        let [forth, back, z, adjoint] = std::array::from_fn(|_| fixed.next().unwrap_or_default());
        match summation {
            Summation::Solve { steps, interval } => {
                let (z, forth) = self.solve(STOP, (steps, interval), z, forth);
                let (adjoint, back) = match goes_back && !is_symmetric {
                    true => self.solve(START, (steps, interval), adjoint, back),
                    false => (adjoint, forth),
                };
                if goes_back {
                    self.add_term([back, forth], (1.0, true), adjoint);
                    self.add_links(z, adjoint, 1.0);
                }
                ([back, forth], z)
            }
            Summation::Terms { steps } => {
                self.go_forth(steps, (z, basis), forth);
                if goes_back {
                    self.go_back(steps, (z, basis), adjoint, back);
                }
                ([back, forth], z)
            }
        }
    }

    /// A shorter summation, where the pairs' radius lies far below the bound from their graphs alone. W must have no
    /// negative entry: the k-th root of the largest entry of Wᵏ 1 then bounds it. `planes` are zeroed, and stay so.
    pub fn narrow(&mut self, mut summation: Summation, solves: usize, planes: &mut [S::Vector]) -> Summation {
        let Summation::Solve { steps, interval } = summation else { return summation };
        let is_long = |summation: Summation, powers: usize| solves * summation.steps() >= STEPS_A_POWER * powers;
        if interval == 0.0 || !is_long(summation, LEAST_POWERS) {
            return summation;
        }
        let (len, one) = (planes.len() / FIXED_PLANES, self.passes.splat(1.0));
        let (mut from, mut to) = planes[..2 * len].split_at_mut(len);
        self.passes.each(
            #[inline(always)]
            |entry| from[entry.at] = one,
        );
        for power in 1.. {
            self.passes.product(STOP, (from, self.halfway), Mix { masked: 1.0, ..Mix::default() }, to, self.local);
            std::mem::swap(&mut from, &mut to);
            if power < LEAST_POWERS {
                continue;
            }
            let bound =
                largest(cast_slice::<_, S::Real>(from)).max(SMALLEST_POWER).powf(1.0 / power as f64) * ROUNDING_ROOM;
            let fewer = (steps as f64 * (1.0 / interval).acosh() / (1.0 / bound).acosh()).ceil() as usize;
            if bound < interval && fewer < summation.steps() {
                summation = Summation::Solve { steps: fewer, interval: bound };
            }
            if bound >= interval || !is_long(summation, power + 1) || self.is_cancelled() {
                break;
            }
        }
        planes[..2 * len].fill(Zeroable::zeroed());
        summation
    }

    fn is_cancelled(&self) -> bool {
        self.passes.layouts[STOP].monitor.is_cancelled()
    }

    /// Solves X = initial + mask ∘ product(X). Returns X and its product.
    fn solve<'p>(
        &mut self,
        end: usize,
        (steps, interval): (usize, f64),
        mut latest: &'p mut [S::Vector],
        mut earlier: &'p mut [S::Vector],
    ) -> (&'p mut [S::Vector], &'p [S::Vector]) {
        self.passes.initialise(end, latest);
        for (_, weight) in (1..steps).zip(chebyshev_weights(interval)) {
            if self.is_cancelled() {
                break;
            }
            let mix = Mix { masked: weight, initial: weight, kept: 1.0 - weight, unmasked: 0.0 };
            self.passes.product(end, (latest, self.halfway), mix, earlier, self.local);
            std::mem::swap(&mut latest, &mut earlier);
        }
        self.passes.product(end, (latest, self.halfway), Mix { unmasked: 1.0, ..Mix::default() }, earlier, self.local);
        (latest, earlier)
    }

    /// Adds up the terms in `total`. If `basis` has room, it keeps each in the plane of its length.
    fn go_forth(&mut self, steps: usize, (z, basis): (&mut [S::Vector], &mut [S::Vector]), total: &mut [S::Vector]) {
        let (passes, s, len) = (self.passes, self.passes.layouts[STOP].s, z.len());
        passes.initialise(STOP, z);
        for length in 1..=steps {
            if self.is_cancelled() {
                break;
            }
            let first = (length * len).min(basis.len() - len);
            let (term, weight) = (&mut basis[first..][..len], passes.splat(self.series.weight(length)));
            passes.product(
                STOP,
                (z, self.halfway),
                Mix { unmasked: self.series.ratio(length), ..Mix::default() },
                term,
                self.local,
            );
            passes.each(
                #[inline(always)]
                |entry| {
                    (z[entry.at], total[entry.at]) =
                        (s.mul(entry.mask, term[entry.at]), s.mul_add(weight, term[entry.at], total[entry.at]))
                },
            );
        }
    }

    /// Horner's rule from the longest walks down. `back` has the walks from the starts that can follow each term.
    fn go_back(
        &mut self,
        steps: usize,
        (z, basis): (&mut [S::Vector], &[S::Vector]),
        adjoint: &mut [S::Vector],
        back: &mut [S::Vector],
    ) {
        let (passes, s, len) = (self.passes, self.passes.layouts[STOP].s, z.len());
        let term = |length: usize| &basis[length * len..][..len];
        for length in (1..=steps).rev() {
            if self.is_cancelled() {
                break;
            }
            let (ratio, shorter) = (self.series.ratio(length), term(length - 1));
            self.add_term([back, term(length)], (self.series.weight(length), false), adjoint);
            match self.links {
                Some(_) if length == 1 => passes.initialise(STOP, z),
                Some(_) => passes.each(
                    #[inline(always)]
                    |entry| z[entry.at] = s.mul(entry.mask, shorter[entry.at]),
                ),
                None => {}
            }
            self.add_links(z, adjoint, ratio);
            passes.product(START, (adjoint, self.halfway), Mix { unmasked: ratio, ..Mix::default() }, back, self.local);
        }
        self.add_term([back, term(0)], (0.0, true), adjoint);
    }

    /// Adds the derivatives of the walks that arrive from the stops and then either end, with this `weight`, or go on
    /// as those from the starts. `with_stops` adds those of the walks that stop here. `adjoint` gets all that go on.
    fn add_term(
        &mut self,
        [back, forth]: Arrivals<'_, S::Vector>,
        (weight, with_stops): (f64, bool),
        adjoint: &mut [S::Vector],
    ) {
        let (passes, s) = (self.passes, self.passes.layouts[STOP].s);
        let per_visit = f64::from(passes.layouts[STOP].similarity.per_visit);
        let [weight, with_stops, length_0] =
            [weight, with_stops.into(), per_visit * self.series.weight(0)].map(|factor| passes.splat(factor));
        // The mask's derivative is 1 or 2t.
        let (constant, of_t) = (passes.splat(per_visit), passes.splat(2.0 - 2.0 * per_visit));
        passes.sweep(
            Some(RowSums { by_segment: self.sums.by_segment, by_run: self.sums.by_run }),
            #[inline(always)]
            |entry| {
                let (back, forth) = (back[entry.at], forth[entry.at]);
                let starts = s.mul(entry.row[START], entry.columns[START]);
                let stops = s.mul(s.mul(with_stops, entry.row[STOP]), entry.columns[STOP]);
                let (ending, slope) = (s.mul(weight, starts), s.mul_add(of_t, entry.t, constant));
                adjoint[entry.at] = s.mul_add(entry.t, ending, s.mul(entry.mask, back));
                let by_t =
                    s.mul_add(forth, s.mul_add(slope, back, ending), s.mul(stops, s.mul_add(length_0, starts, back)));
                [by_t, s.mul(adjoint[entry.at], forth)]
            },
        );
    }

    fn add_links(&mut self, z: &[S::Vector], adjoint: &[S::Vector], factor: f64) {
        if let Some(links) = &mut self.links {
            links.add(&self.passes.layouts[STOP], [z, adjoint], factor, self.local);
        }
    }

    /// The derivatives by the weights at one `end`, the stops' without their mass, from the walks that arrive from the
    /// other end. It leaves the columns' in the sums by run, and in `plane` what the rows' are the column sums of.
    pub fn by_end(&mut self, end: usize, arrivals: Arrivals<'_, S::Vector>, plane: &mut [S::Vector]) {
        let (passes, s, other) = (self.passes, self.passes.layouts[STOP].s, 1 - end);
        let length_0 = passes.splat(f64::from(passes.layouts[STOP].similarity.per_visit) * self.series.weight(0));
        self.sums.by_run.fill(Zeroable::zeroed());
        passes.sweep(
            Some(RowSums { by_segment: &mut [], by_run: self.sums.by_run }),
            #[inline(always)]
            |entry| {
                let all = s.mul_add(s.mul(length_0, entry.row[other]), entry.columns[other], arrivals[other][entry.at]);
                let matched = s.mul(entry.t, all);
                plane[entry.at] = s.mul(matched, entry.columns[end]);
                [Zeroable::zeroed(), s.mul(matched, entry.row[end])]
            },
        );
    }
}
