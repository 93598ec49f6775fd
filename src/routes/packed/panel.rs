//! The inner loops of the packed route, each on one panel that is K vectors wide.
//!
//! A sparse matrix times a dense one vectorises only from the left. So each product first transposes its
//! panel of the other product's output into a small local buffer, and then adds up rows of that.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice};

use super::masks::{INITIAL, INVERSE, MASK, Masks, START};
use crate::routes::strip::{Edge, Panel, Row, RowRun, SHORT_ROW, Strip};
use crate::routes::vectors::{Real, Vectors};

/// Where one panel of the iterate lies. Rows outside the band are neither stored nor computed.
#[derive(Clone, Debug)]
pub(super) struct Span {
    /// The other strip's classes in band, and their rows rounded out to whole vectors.
    pub classes: Range<usize>,
    pub rows: Range<usize>,
    /// Its vectors in the iterate and in the table of masks.
    pub values: Range<usize>,
    pub masks: Range<usize>,
}

/// Two classes that are in band, and their similarity.
#[derive(Clone, Copy, Debug)]
pub(super) struct ClassMatch {
    pub a: usize,
    pub b: usize,
    pub t: f64,
}

/// The columns of Y's panels, which are the vertices or slots of `b`.
pub(super) fn halfway_panels<S: Vectors>(
    a: &Strip<S::Real>,
    b: &Strip<S::Real>,
) -> impl Iterator<Item = Range<usize>> + use<S> {
    // This pass has one accumulator a vector, so it can be twice as wide while its panel stays in cache.
    let (size, width) = (b.slot_count, if a.size * S::LANES <= 4096 { 8 } else { 4 });
    let mut end = 0;
    std::iter::from_fn(move || {
        let vectors = match (size - end) / S::LANES {
            0 => return None,
            left if left >= width => width,
            left => left.min(4),
        };
        end += vectors * S::LANES;
        Some(end - vectors * S::LANES..end)
    })
}

/// Copies the K · LANES rows of `from` that start at row `first` into columns of `to`. Both hold
/// whole rows; `from` has those in `stored`, and the others are zero.
#[inline(always)]
pub(super) fn transpose<S: Vectors, const K: usize>(
    s: S,
    (from, stored): (&[S::Vector], Range<usize>),
    first: usize,
    to: &mut [[S::Vector; K]],
) {
    let from_width = to.len() / S::LANES;
    for k in 0..K {
        let row = first + k * S::LANES;
        if stored.contains(&row) {
            let from = &from[(row - stored.start) * from_width..];
            for (vector, block) in to.chunks_exact_mut(S::LANES).enumerate() {
                s.transpose(&from[vector..], from_width, &mut block.as_flattened_mut()[k..], K);
            }
        } else {
            to.iter_mut().for_each(|row| row[k] = Zeroable::zeroed());
        }
    }
}

/// Fills `to` with the row of each slot's vertex. `from` holds the rows from `first` on, and the others are zero.
#[inline(always)]
pub(super) fn pick_rows<V: Pod, const K: usize>((from, first): (&[V], usize), slots: &[(u32, u32)], to: &mut [V]) {
    let (from, (to, padding)) = (from.as_chunks::<K>().0, to.as_chunks_mut::<K>().0.split_at_mut(slots.len()));
    let zero = Zeroable::zeroed();
    for (row, &(_, vertex)) in to.iter_mut().zip(slots) {
        // Choosing between references keeps the row off the stack.
        *row = *from.get((vertex as usize).wrapping_sub(first)).unwrap_or(&zero);
    }
    padding.fill(zero);
}

/// What the left product would leave for a vertex of each class of `b`, in the columns from `first` on.
#[inline(always)]
pub(super) fn left_product_by_class<S: Vectors, const K: usize>(
    s: S,
    (a, first): (&Strip<S::Real>, usize),
    matches: &[ClassMatch],
    transposed: &mut [[S::Vector; K]],
) {
    let dense = a.by_class.as_ref().map_or(&[][..], |by_class| &by_class.dense);
    transposed.fill(Zeroable::zeroed());
    for found in matches {
        let row: [S::Vector; K] =
            bytemuck::pod_read_unaligned(cast_slice(&dense[found.a * a.size + first..][..K * S::LANES]));
        let (sum, t) = (&mut transposed[found.b], s.splat(S::Real::of(found.t)));
        for k in 0..K {
            sum[k] = s.mul_add(t, row[k], sum[k]);
        }
    }
}

#[inline(always)]
fn add_rows<S: Vectors, const K: usize>(s: S, edges: &[Edge<S::Real>], rows: &[[S::Vector; K]]) -> [S::Vector; K] {
    let mut sum = [Zeroable::zeroed(); K];
    for edge in edges {
        let (row, weight) = (&rows[edge.source as usize], s.splat(edge.weight));
        for k in 0..K {
            sum[k] = s.mul_add(weight, row[k], sum[k]);
        }
    }
    sum
}

/// Σ weight · rows[source]. Rows outside `live` are zero, which a long sum takes the time to skip.
#[inline(always)]
pub(super) fn row_sum<S: Vectors, const K: usize>(
    s: S,
    edges: &[Edge<S::Real>],
    rows: &[[S::Vector; K]],
    live: &Range<usize>,
) -> [S::Vector; K] {
    if edges.len() <= SHORT_ROW {
        return add_rows(s, edges, rows);
    }
    std::hint::cold_path();
    // Slots are not in order, but all of them are live.
    let edges = &edges[..edges.partition_point(|edge| (edge.source as usize) < live.end)];
    let edges = &edges[edges.partition_point(|edge| (edge.source as usize) < live.start)..];
    let (mut sum, one) = ([Zeroable::zeroed(); K], s.splat(S::Real::of(1.0)));
    for part in edges.chunks(SHORT_ROW) {
        let part = add_rows(s, part, rows);
        for k in 0..K {
            sum[k] = s.mul_add(one, part[k], sum[k]);
        }
    }
    sum
}

/// One panel of the iterate, with the strip that gives it its rows.
pub(super) struct PanelValues<'a, S: Vectors, const K: usize> {
    pub b: &'a Strip<S::Real>,
    pub span: &'a Span,
    pub masks: &'a [Masks<S::Vector, K>],
    pub values: &'a mut [[S::Vector; K]],
}

/// Two sums for each run of rows, column by column.
type Dots<V, const K: usize> = [[V; K]; 2];

/// Visits the in-band rows of `$run` with their masks.
macro_rules! each_row {
    ($block:ident, $run:expr, |$at:pat_param, $row:ident, $masks:ident, $values:ident| $body:block) => {
        for segment in &$block.b.segments[$run.segments.clone()] {
            let Some($masks) = $block.masks.get(segment.class.wrapping_sub($block.span.classes.start)) else { continue };
            let stored = segment.rows.start - $block.span.rows.start..segment.rows.end - $block.span.rows.start;
            let rows = $block.b.rows[segment.rows.clone()].iter().zip(&mut $block.values[stored.clone()]);
            for ($at, ($row, $values)) in stored.zip(rows) $body
        }
    };
}

impl<S: Vectors, const K: usize> PanelValues<'_, S, K> {
    /// The right product: V = B · `transposed`, Z ← mask ∘ V, and the odd and even scalars. In the `FIRST`
    /// product, `transposed` has a row for each class and Z₀ is not stored.
    #[inline(always)]
    pub fn right_product<const FIRST: bool>(
        &mut self,
        s: S,
        transposed: &[[S::Vector; K]],
        dots: &mut [Dots<S::Vector, K>],
    ) {
        let (by_class, all_edges) = match &self.b.by_class {
            Some(by_class) if FIRST => (&by_class.rows[self.span.rows.start..], &by_class.edges[..]),
            _ => (&[][..], &self.b.edges[..]),
        };
        let live = 0..transposed.len();
        for (run, dots) in self.b.runs.iter().zip(dots) {
            let [mut odd, mut even]: Dots<S::Vector, K> = Zeroable::zeroed();
            each_row!(self, run, |at, row, masks, values| {
                let edges = if FIRST { &by_class[at] } else { &row.edges };
                let sum = row_sum(s, &all_edges[edges.start as usize..edges.end as usize], transposed, &live);
                let (mass, stop) = (s.splat(row.mass), s.splat(row.stop));
                for k in 0..K {
                    let (weighted, next) = (s.mul(mass, sum[k]), s.mul(masks[MASK][k], sum[k]));
                    odd[k] =
                        s.mul_add(weighted, if FIRST { s.mul(stop, masks[INITIAL][k]) } else { values[k] }, odd[k]);
                    even[k] = s.mul_add(weighted, next, even[k]);
                    values[k] = next;
                }
            });
            *dots = [odd, even];
        }
    }

    /// For one run: V = B · `transposed`, the odd scalar with the `latest` iterate, and Z ← a · mask ∘ V + b · Z.
    #[inline(always)]
    pub fn lanczos_product(
        &mut self,
        s: S,
        run: &RowRun,
        transposed: &[[S::Vector; K]],
        latest: &[[S::Vector; K]],
        [a, b]: &[[S::Vector; K]; 2],
    ) -> Dots<S::Vector, K> {
        let ([mut odd, none], live): (Dots<S::Vector, K>, _) = (Zeroable::zeroed(), 0..transposed.len());
        each_row!(self, run, |at, row, masks, values| {
            let sum = row_sum(s, &self.b.edges[row.edges.start as usize..row.edges.end as usize], transposed, &live);
            let mass = s.splat(row.mass);
            for k in 0..K {
                odd[k] = s.mul_add(s.mul(mass, sum[k]), latest[at][k], odd[k]);
                values[k] = s.mul_add(a[k], s.mul(masks[MASK][k], sum[k]), s.mul(b[k], values[k]));
            }
        });
        [odd, none]
    }

    /// The squared norm and the start of one run's rows of Z₀, without forming them.
    #[inline(always)]
    pub fn measure_initial(&self, s: S, run: &RowRun) -> Dots<S::Vector, K> {
        let [mut norm, mut start]: Dots<S::Vector, K> = Zeroable::zeroed();
        for segment in &self.b.segments[run.segments.clone()] {
            let Some(masks) = self.masks.get(segment.class.wrapping_sub(self.span.classes.start)) else { continue };
            let (squares, start_weights) =
                (s.splat(S::Real::of(segment.ends[0])), s.splat(S::Real::of(segment.ends[1])));
            for k in 0..K {
                norm[k] =
                    s.mul_add(s.mul(masks[INITIAL][k], masks[INVERSE][k]), s.mul(masks[INITIAL][k], squares), norm[k]);
                start[k] = s.mul_add(s.mul(masks[INITIAL][k], masks[START][k]), start_weights, start[k]);
            }
        }
        [norm, start]
    }

    /// Lets `update` rewrite the rows of one run, and finds their squared norm and, if `WITH_START`, start.
    #[inline(always)]
    pub fn measure<const WITH_START: bool>(
        &mut self,
        s: S,
        run: &RowRun,
        update: impl Fn(usize, &Row<S::Real>, &Masks<S::Vector, K>, &mut [S::Vector; K]),
    ) -> Dots<S::Vector, K> {
        let [mut norm, mut start]: Dots<S::Vector, K> = Zeroable::zeroed();
        each_row!(self, run, |at, row, masks, values| {
            update(at, row, masks, values);
            let (mass, row_start) = (s.splat(row.mass), s.splat(row.start));
            for k in 0..K {
                norm[k] = s.mul_add(s.mul(values[k], masks[INVERSE][k]), s.mul(values[k], mass), norm[k]);
                if WITH_START {
                    start[k] = s.mul_add(s.mul(values[k], masks[START][k]), row_start, start[k]);
                }
            }
        });
        [norm, start]
    }
}

/// Adds each graph's columns of `dots`, weighted by mass, to its row of `sums`, in f64.
#[inline(always)]
pub(super) fn reduce<S: Vectors, const K: usize>(
    s: S,
    (a, panel): (&Strip<S::Real>, &Panel),
    dots: &[[S::Vector; K]],
    transposed: &mut [[S::Vector; 1]],
    sums: &mut [f64],
) {
    let (transposed, mass) = (&mut transposed[..K * S::LANES], &a.mass[panel.first..][..K * S::LANES]);
    for first in (0..dots.len()).step_by(S::LANES) {
        transpose(s, (dots.as_flattened(), 0..dots.len()), first, transposed);
        for (owner, columns) in &a.owners[panel.owners.clone()] {
            let total = &mut [0.0; 16][..S::LANES];
            for (values, mass) in transposed[columns.clone()].iter().zip(&mass[columns.clone()]) {
                let values: &[S::Real] = cast_slice(values);
                for lane in 0..S::LANES {
                    total[lane] += mass * values[lane].into();
                }
            }
            let sums = &mut sums[owner * dots.len() + first..][..S::LANES];
            for lane in 0..S::LANES {
                sums[lane] += total[lane];
            }
        }
    }
}
