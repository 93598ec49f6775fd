//! The passes over iterates that derivatives need. A *plane* is one iterate of the layout.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut, pod_read_unaligned};

use crate::prepare::WIDEST;
use crate::routes::packed::layout::{Layout, Local, columns_of, with_width};
use crate::routes::packed::masks::{Masks, similarities};
use crate::routes::packed::panel;
use crate::routes::strip::Strip;
use crate::routes::vectors::{Real, Vectors};

/// The rows of a class's masks: the mask, T, and T times each column's weight at either end.
const MASK: usize = 0;
const T: usize = 1;
const T_AT_END: usize = 2;

/// An end of the walks, as an index. Start weights are divided by the mass.
pub(super) const START: usize = 0;
pub(super) const STOP: usize = 1;

fn end_weights<R>(strip: &Strip<R>, end: usize) -> &[R] {
    if end == START { &strip.start_per_mass } else { &strip.stop }
}

/// What a product leaves in a plane: the sum of these multiples.
#[derive(Clone, Copy, Default)]
pub(super) struct Mix {
    /// Of the product with its mask, and without.
    pub masked: f64,
    pub unmasked: f64,
    /// Of T times the weights at the end that the walks come from.
    pub initial: f64,
    /// Of what the plane held.
    pub kept: f64,
}

/// One vector of a plane.
#[derive(Clone, Copy)]
pub(super) struct Entry<V> {
    pub at: usize,
    pub mask: V,
    pub t: V,
    /// By end, the weight of the row and those of the columns.
    pub row: [V; 2],
    pub columns: [V; 2],
}

/// Sums over rows, weighted by their mass, with a value for each column: for each segment, and for each run.
pub(super) struct RowSums<'a, V> {
    pub by_segment: &'a mut [V],
    pub by_run: &'a mut [V],
}

pub(super) struct Passes<'a, S: Vectors> {
    /// By the end that the walks come from.
    pub layouts: [Layout<'a, S>; 2],
    pub masks: &'a [S::Vector],
}

pub(super) fn fill_masks<S: Vectors>(layout: &Layout<'_, S>, masks: &mut [S::Vector], local: &mut Local) {
    let Layout { s, a, b, similarity, .. } = *layout;
    for (panel, span) in a.panels.iter().zip(layout.spans) {
        s.enable(
            #[inline(always)]
            || {
                let (width, all) =
                    (panel.vectors * S::LANES, cast_slice_mut::<_, S::Real>(&mut masks[span.masks.clone()]));
                let [starts, stops] = [START, STOP].map(|end| &end_weights(a, end)[panel.first..][..width]);
                let values = &mut [0.0; WIDEST][..width];
                for (class, masks) in b.classes[span.classes.clone()].iter().zip(all.chunks_exact_mut(4 * width)) {
                    similarities(similarity, (a, panel.first), (b, class), &mut local.evaluation, values);
                    let [mask, t, at_start, at_stop] = masks
                        .get_disjoint_mut([0, 1, 2, 3].map(|row| row * width..(row + 1) * width))
                        .expect("a class has four rows");
                    for column in 0..width {
                        (mask[column], t[column]) = (
                            S::Real::of_similarity(similarity.mask(values[column])),
                            S::Real::of_similarity(values[column]),
                        );
                        (at_start[column], at_stop[column]) = (t[column] * starts[column], t[column] * stops[column]);
                    }
                }
            },
        );
    }
}

impl<S: Vectors> Passes<'_, S> {
    pub fn splat(&self, value: f64) -> S::Vector {
        self.layouts[STOP].s.splat(S::Real::of(value))
    }

    /// Takes the walks in `from`, which come from `end`, one step further, and mixes them into `to`.
    pub fn product(
        &self,
        end: usize,
        (from, halfway): (&[S::Vector], &mut [S::Vector]),
        mix: Mix,
        to: &mut [S::Vector],
        local: &mut Local,
    ) {
        let layout @ Layout { s, a, b, .. } = &self.layouts[end];
        let halfway = &mut halfway[..a.size * b.slot_count / S::LANES];
        layout.left_product(from, halfway, local);
        for (panel, span) in a.panels.iter().zip(layout.spans).filter(|(_, span)| !span.classes.is_empty()) {
            with_width!(s, panel.vectors, K => {
                let [masked, unmasked, initial, kept] = [mix.masked, mix.unmasked, mix.initial, mix.kept].map(|factor| s.splat(S::Real::of(factor)));
                let transposed: &mut [[S::Vector; K]] = cast_slice_mut(local.transposed.take::<S::Vector>(b.slot_count * K));
                layout.transpose_halfway(halfway, panel, transposed);
                let (all, live): (&[Masks<S::Vector, K>], _) = (cast_slice(&self.masks[span.masks.clone()]), 0..transposed.len());
                let values: &mut [[S::Vector; K]] = cast_slice_mut(&mut to[span.values.clone()]);
                for (class, masks) in b.classes[span.classes.clone()].iter().zip(all) {
                    let (mut of_sum, mut of_end) = (masks[MASK], masks[T_AT_END + end]);
                    for k in 0..K {
                        (of_sum[k], of_end[k]) = (s.mul_add(masked, of_sum[k], unmasked), s.mul(initial, of_end[k]));
                    }
                    let rows = b.rows[class.vertices()].iter().zip(&end_weights(b, end)[class.vertices()]);
                    for ((row, &weight), values) in rows.zip(&mut values[class.start as usize - span.rows.start..]) {
                        let sum = panel::row_sum(*s, &b.edges[row.edges.start as usize..row.edges.end as usize], transposed, &live);
                        let weight = s.splat(weight);
                        for k in 0..K {
                            values[k] = s.mul_add(of_sum[k], sum[k], s.mul_add(weight, of_end[k], s.mul(kept, values[k])));
                        }
                    }
                }
            });
        }
    }

    /// Visits every vector of a plane that is in band.
    #[inline(always)]
    pub fn each(&self, mut visit: impl FnMut(Entry<S::Vector>)) {
        self.sweep(
            None,
            #[inline(always)]
            |entry| {
                visit(entry);
                Zeroable::zeroed()
            },
        );
    }

    /// The same, adding the two values of each visit to the two kinds of `sums`.
    #[inline(always)]
    pub fn sweep(
        &self,
        mut sums: Option<RowSums<'_, S::Vector>>,
        mut visit: impl FnMut(Entry<S::Vector>) -> [S::Vector; 2],
    ) {
        let Layout { s, a, b, spans, .. } = self.layouts[STOP];
        s.enable(
            #[inline(always)]
            || {
                let (one, across) = (s.splat(S::Real::of(1.0)), a.size / S::LANES);
                for (panel, span) in a.panels.iter().zip(spans) {
                    let width = panel.vectors;
                    for (k, first) in columns_of::<S>(panel).step_by(S::LANES).enumerate() {
                        let columns = [START, STOP]
                            .map(|end| pod_read_unaligned(cast_slice(&end_weights(a, end)[first..][..S::LANES])));
                        for (index, run) in b.runs.iter().enumerate() {
                            let mut of_run = S::Vector::zeroed();
                            for (number, segment) in run.segments.clone().zip(&b.segments[run.segments.clone()]) {
                                if !span.classes.contains(&segment.class) {
                                    continue;
                                }
                                let masks = span.masks.start + 4 * width * (segment.class - span.classes.start) + k;
                                let (mask, t, mut of_segment) = (
                                    self.masks[masks + MASK * width],
                                    self.masks[masks + T * width],
                                    S::Vector::zeroed(),
                                );
                                for j in segment.rows.clone() {
                                    let (at, mass) = (
                                        span.values.start + (j - span.rows.start) * width + k,
                                        s.splat(b.rows[j].mass),
                                    );
                                    let [first, second] = visit(Entry {
                                        at,
                                        mask,
                                        t,
                                        row: [s.splat(b.start_per_mass[j]), s.splat(b.stop[j])],
                                        columns,
                                    });
                                    (of_segment, of_run) =
                                        (s.mul_add(mass, first, of_segment), s.mul_add(mass, second, of_run));
                                }
                                if let Some(sum) = sums
                                    .as_mut()
                                    .and_then(|sums| sums.by_segment.get_mut(number * across + first / S::LANES))
                                {
                                    *sum = s.mul_add(one, of_segment, *sum);
                                }
                            }
                            if let Some(sum) =
                                sums.as_mut().map(|sums| &mut sums.by_run[index * across + first / S::LANES])
                            {
                                *sum = s.mul_add(one, of_run, *sum);
                            }
                        }
                    }
                }
            },
        );
    }

    /// Sets a plane to T times the weights at one end.
    pub fn initialise(&self, end: usize, plane: &mut [S::Vector]) {
        let s = self.layouts[STOP].s;
        self.each(
            #[inline(always)]
            |entry| plane[entry.at] = s.mul(entry.t, s.mul(entry.row[end], entry.columns[end])),
        );
    }

    /// For each graph of `a` and each row, the sum over that graph's columns of a plane, weighted by their mass.
    pub fn column_sums(&self, plane: &[S::Vector], local: &mut Local, (of_panel, sums): (&mut Vec<f64>, &mut [f64])) {
        let Layout { s, a, b, spans, .. } = self.layouts[STOP];
        sums.fill(0.0);
        for (panel, span) in a.panels.iter().zip(spans).filter(|(_, span)| !span.rows.is_empty()) {
            of_panel.clear();
            of_panel.resize(sums.len() / b.size * span.rows.len(), 0.0);
            with_width!(s, panel.vectors, K => {
                let transposed = cast_slice_mut(local.transposed.take::<S::Vector>(K * S::LANES));
                panel::reduce::<S, K>(s, (a, panel), cast_slice(&plane[span.values.clone()]), transposed, of_panel);
            });
            for (sums, own) in sums.chunks_mut(b.size).zip(of_panel.chunks(span.rows.len())) {
                sums[span.rows.clone()].iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
            }
        }
    }
}
