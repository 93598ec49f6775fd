//! The derivative by the edge kernel between each group of one strip's links and each slot of the other.

use bytemuck::{Zeroable, cast_slice_mut};

use crate::routes::adjoint_strip::LinkGroups;
use crate::routes::packed::layout::{Layout, Local, columns_of, with_width};
use crate::routes::packed::panel::{self, halfway_panels};
use crate::routes::vectors::{Buffer, Real, Vectors};

pub(super) struct LinkSums<'a, S: Vectors> {
    /// Those of `a` and of `b`.
    pub groups: [&'a LinkGroups<S::Real>; 2],
    /// A row for each group of `a`, with a value for each slot of `b`.
    pub sums: &'a mut [S::Vector],
    pub arriving: &'a mut Buffer,
}

impl<S: Vectors> LinkSums<'_, S> {
    /// Adds `factor` times the walks that take one step from `z` and go on as `adjoint`.
    pub fn add(&mut self, layout: &Layout<'_, S>, [z, adjoint]: [&[S::Vector]; 2], factor: f64, local: &mut Local) {
        let (&Layout { s, a, b, .. }, [our_groups, their_groups]) = (layout, self.groups);
        let Some((ours, theirs)) = a.layered.as_ref().zip(b.layered.as_ref()) else { return };
        for columns in halfway_panels::<S>(a, b) {
            let slots = columns.start..columns.end.min(theirs.slots.len());
            with_width!(s, columns.len() / S::LANES, K in [1, 2, 3, 4, 8] => {
                let arriving: &mut [[S::Vector; K]] = cast_slice_mut(self.arriving.take::<S::Vector>(a.size * K));
                for (panel, span) in a.panels.iter().zip(layout.spans) {
                    let rows = local.by_slot.take::<S::Vector>(K * S::LANES * panel.vectors);
                    gather(s, (&adjoint[span.values.clone()], span.rows.start, panel.vectors), (their_groups, slots.clone()), rows);
                    panel::transpose(s, (rows, 0..K * S::LANES), 0, &mut arriving[columns_of::<S>(panel)]);
                }
                let (transposed, live) = (layout.transpose_slots::<K>(z, &theirs.slots[slots], local), 0..a.size);
                for ((vertex, edges), group) in ours.rows.iter().zip(&our_groups.of_row) {
                    let sum = panel::row_sum(s, &ours.edges[edges.start as usize..edges.end as usize], transposed, &live);
                    let (weight, arriving) = (s.splat(S::Real::of(factor * a.mass[*vertex as usize])), &arriving[*vertex as usize]);
                    let sums = &mut self.sums[(group * b.slot_count + columns.start) / S::LANES..][..K];
                    for k in 0..K {
                        sums[k] = s.mul_add(s.mul(weight, arriving[k]), sum[k], sums[k]);
                    }
                }
            });
        }
    }
}

/// For each slot, the weighted sum of the rows that lead to it. `from` holds the rows from `first` on.
fn gather<S: Vectors>(
    s: S,
    (from, first, width): (&[S::Vector], usize, usize),
    (groups, slots): (&LinkGroups<S::Real>, std::ops::Range<usize>),
    to: &mut [S::Vector],
) {
    with_width!(s, width, K => {
        let (from, to) = (from.as_chunks::<K>().0, to.as_chunks_mut::<K>().0);
        to[slots.len()..].fill(Zeroable::zeroed());
        for (to, edges) in to.iter_mut().zip(&groups.into_slot[slots]) {
            let mut sum = [S::Vector::zeroed(); K];
            for edge in &groups.edges[edges.clone()] {
                let Some(row) = from.get((edge.source as usize).wrapping_sub(first)) else { continue };
                for k in 0..K {
                    sum[k] = s.mul_add(s.splat(edge.weight), row[k], sum[k]);
                }
            }
            *to = sum;
        }
    });
}
