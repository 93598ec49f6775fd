//! From the sums of two strips to each pair's derivatives.

use std::sync::Arc;

use super::contract::Contraction;
use crate::context::Context;
use crate::prepare::UniqueGraph;
use crate::routes::adjoint_strip::AdjointStrip;
use crate::routes::block::Pairs;
use crate::routes::slopes::{ParameterPlaces, factor_of_lambda};
use crate::routes::strip::Strip;
use crate::routes::vectors::Real;

/// The derivatives still lack what `complete_slopes` adds.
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
        let ([a, b], factor) = (self.forward(), factor_of_lambda(self.context));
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

    pub fn by_starts(&mut self, by_run: &[R]) {
        let ([a, b], mut end) = (self.forward(), 0);
        let first = |(row, _): (&UniqueGraph, _)| {
            end += row.len();
            end - row.len()
        };
        let firsts: Vec<usize> = self.pairs.iter().map(first).collect();
        for (run, sums) in b.runs.iter().zip(by_run.chunks(a.size.max(1))) {
            for ((&owner, &vertex), &sum) in a.owner.iter().zip(&a.vertex).zip(sums) {
                self.slopes[firsts[owner as usize * self.pairs.columns.len() + run.owner] + vertex as usize] +=
                    sum.into();
            }
        }
    }

    /// `by_run` has the derivatives by the weights of `a` for each run of `b`, and `by_row` those of `b` for each graph of `a`.
    pub fn by_table(&mut self, places: &ParameterPlaces, end: usize, by_run: &[R], by_row: &[f64]) {
        let ([a, b], pairs, first) = (self.forward(), self.pairs, places.of_table(self.context.spec, end).start);
        // For each vertex of a strip that has one: its graph, its parameter, and what its derivative counts for.
        let tabled = |strip: &Strip<R>, graphs: &[Arc<UniqueGraph>]| {
            let of_vertex = |(at, (&owner, &v)): (usize, (&u32, &u32))| {
                let (row, [factor, _]) = graphs[owner as usize].operator().tabled_end(v as usize, end)?;
                Some((at, owner as usize, first + usize::from(row), factor))
            };
            strip.owner.iter().zip(&strip.vertex).enumerate().filter_map(of_vertex).collect::<Vec<_>>()
        };
        for (at, row, parameter, factor) in tabled(a, &pairs.rows.graphs) {
            for (index, run) in b.runs.iter().enumerate() {
                self.of_pair(places, row, run.owner)[parameter] += factor * by_run[index * a.size + at].into();
            }
        }
        for (at, column, parameter, factor) in tabled(b, &pairs.columns.graphs) {
            for row in 0..pairs.rows.len() {
                self.of_pair(places, row, column)[parameter] += factor * by_row[row * b.size + at];
            }
        }
    }
}
