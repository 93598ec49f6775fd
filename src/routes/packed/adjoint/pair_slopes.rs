//! From the sums of two strips to each pair's derivatives.

use std::ops::Range;
use std::sync::Arc;

use super::contract::Contraction;
use super::passes::{START, STOP};
use crate::context::Context;
use crate::prepare::{TabledEnds, UniqueGraph};
use crate::routes::adjoint_strip::AdjointStrip;
use crate::routes::block::Pairs;
use crate::routes::slopes::ParameterPlaces;
use crate::routes::strip::Strip;
use crate::routes::vectors::Real;

/// The parameters that the rows of one end's table are. Q is the stop weight, and comes first.
pub(super) fn table_places(context: Context<'_>, places: &ParameterPlaces, end: usize) -> Range<usize> {
    if end == STOP && context.spec.marginalized.is_some() { 0..1 } else { places.ends[end].clone() }
}

/// The derivatives by parameters still lack the pairs' scales.
pub(super) struct PairSlopes<'a, R> {
    pub context: Context<'a>,
    pub pairs: Pairs<'a>,
    pub strips: [&'a AdjointStrip<R>; 2],
    pub slopes: &'a mut [f64],
}

impl<'a, R: Real> PairSlopes<'a, R> {
    fn forward(&self) -> [&'a Strip<R>; 2] {
        self.strips.map(|strip| &strip.forward)
    }

    #[inline]
    fn of_pair(&mut self, places: &ParameterPlaces, row: usize, column: usize) -> &mut [f64] {
        &mut self.slopes[(row * self.pairs.columns.len() + column) * places.count()..][..places.count()]
    }

    pub fn by_lambda(&mut self, places: &ParameterPlaces, by_run: &[R]) {
        let [a, b] = self.forward();
        // λ = (1 − Q)².
        let factor =
            self.context.spec.marginalized.map_or(1.0, |stop| 2.0 * (stop - 1.0)) / self.context.series.lambdas[0];
        for (run, sums) in b.runs.iter().zip(by_run.chunks(a.size.max(1))) {
            for ((&owner, mass), &sum) in a.owner.iter().zip(&a.mass).zip(sums) {
                self.of_pair(places, owner as usize, run.owner)[0] += factor * mass * sum.into();
            }
        }
    }

    pub fn by_vertex_kernel(&mut self, places: &ParameterPlaces, by_segment: &[R], contraction: &mut Contraction) {
        let ([a, _], similarity) = (self.forward(), self.context.similarity());
        let (Some(kernel), [Some(ours), Some(theirs)]) =
            (&similarity.vertex_kernel, self.strips.map(|strip| strip.vertices.as_ref()))
        else {
            return;
        };
        for (table, sums) in contraction.rows([theirs, ours]).zip(by_segment.chunks(a.size.max(1))) {
            for ((&group, mass), &sum) in ours.of_member.iter().zip(&a.mass).zip(sums) {
                table[group] += mass * sum.into();
            }
        }
        contraction.contract((kernel, similarity), [theirs, ours], |[column, row], parameter, slope| {
            self.of_pair(places, row, column)[places.vertex.start + parameter] += slope;
        });
    }

    pub fn by_edge_kernel(&mut self, places: &ParameterPlaces, by_links: &[R], contraction: &mut Contraction) {
        let ([_, b], similarity) = (self.forward(), self.context.similarity());
        let (Some(kernel), [Some(ours), Some(theirs)]) =
            (&similarity.edge_kernel, self.strips.map(|strip| strip.links.as_ref()))
        else {
            return;
        };
        let groups = [&ours.groups, &theirs.groups];
        for (table, sums) in contraction.rows(groups).zip(by_links.chunks(b.slot_count.max(1))) {
            theirs.groups.of_member.iter().zip(sums).for_each(|(&group, &sum)| table[group] += sum.into());
        }
        contraction.contract((kernel, similarity), groups, |[row, column], parameter, slope| {
            self.of_pair(places, row, column)[places.edge.start + parameter] += slope;
        });
    }

    /// The weight of the walks of length 0 where they compare no vertices. The passes leave those out.
    fn unmatched_length_0(&self) -> f64 {
        if self.context.spec.is_per_visit() { 0.0 } else { self.context.series.weight(0) }
    }

    pub fn by_starts(&mut self, by_run: &[R]) {
        let ([a, b], length_0, mut firsts) = (self.forward(), self.unmatched_length_0(), Vec::new());
        let mut end = 0;
        for (row, column) in self.pairs.iter() {
            firsts.push((end, row.operator().scale * column.operator().scale));
            let factor = length_0 * column.prepared.ends * row.operator().scale * column.operator().scale;
            self.slopes[end..].iter_mut().zip(&row.operator().stop).for_each(|(slope, stop)| *slope = factor * stop);
            end += row.len();
        }
        for (run, sums) in b.runs.iter().zip(by_run.chunks(a.size.max(1))) {
            for ((&owner, &vertex), &sum) in a.owner.iter().zip(&a.vertex).zip(sums) {
                let (first, scale) = firsts[owner as usize * self.pairs.columns.len() + run.owner];
                self.slopes[first + vertex as usize] += scale * sum.into();
            }
        }
    }

    /// `by_run` has the derivatives by the weights of `a` for each run of `b`, and `by_row` those of `b` for each graph of `a`.
    pub fn by_table(&mut self, places: &ParameterPlaces, end: usize, by_run: &[R], by_row: &[f64]) {
        let ([a, b], pairs, first, length_0) =
            (self.forward(), self.pairs, table_places(self.context, places, end).start, self.unmatched_length_0());
        // For each vertex of a strip that has one: its graph, its parameter, and what its derivative counts for.
        let tabled = |strip: &Strip<R>, graphs: &[Arc<UniqueGraph>]| {
            let of_vertex = |(at, (&owner, &v)): (usize, (&u32, &u32))| {
                let (operator, v) = (graphs[owner as usize].operator(), v as usize);
                let tabled = operator.tabled.as_ref().filter(|tabled| tabled.rows[v][end] != TabledEnds::NO_ROW)?;
                let [of_walks, of_length_0] = if end == START {
                    [tabled.counts[v], tabled.counts[v] * operator.stop[v]]
                } else {
                    [operator.mass[v], operator.start[v]]
                };
                Some((
                    at,
                    owner as usize,
                    first + usize::from(tabled.rows[v][end]),
                    [of_walks, length_0 * of_length_0].map(|factor| factor / tabled.sizes[end]),
                ))
            };
            strip.owner.iter().zip(&strip.vertex).enumerate().filter_map(of_vertex).collect::<Vec<_>>()
        };
        for (at, row, parameter, [of_walks, of_length_0]) in tabled(a, &pairs.rows.graphs) {
            for (index, run) in b.runs.iter().enumerate() {
                self.of_pair(places, row, run.owner)[parameter] += of_walks * by_run[index * a.size + at].into();
            }
            for (column, other) in pairs.columns.graphs.iter().enumerate().filter(|_| of_length_0 != 0.0) {
                self.of_pair(places, row, column)[parameter] += of_length_0 * other.prepared.ends;
            }
        }
        for (at, column, parameter, [of_walks, of_length_0]) in tabled(b, &pairs.columns.graphs) {
            for (row, other) in pairs.rows.graphs.iter().enumerate() {
                self.of_pair(places, row, column)[parameter] +=
                    of_walks * by_row[row * b.size + at] + of_length_0 * other.prepared.ends;
            }
        }
    }
}
