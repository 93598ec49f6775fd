//! A block of pairs, from its strips to each pair's derivatives.

use bytemuck::{Zeroable, cast_slice};

use super::contract::Contraction;
use super::links::LinkSums;
use super::passes::{Passes, RowSums, START, STOP, fill_masks};
use super::walks::{Walks, planes};
use crate::context::Context;
use crate::memory::Shortage;
use crate::prepare::{Form, Precision, TabledEnds, UniqueGraph};
use crate::routes::adjoint_strip::AdjointStrip;
use crate::routes::block::Pairs;
use crate::routes::packed::layout::{Layout, Local, lay_out, weigh_layers};
use crate::routes::packed::panel::Span;
use crate::routes::slopes::{ParameterPlaces, Summation, Wanted};
use crate::routes::strip::Strip;
use crate::routes::vectors::{Buffer, Real, Vectors, WithVectors, dispatch};

/// Scratch of more bytes than this is given back after its block, since the budget no longer counts it.
const KEPT_SCRATCH: f64 = (4 << 20) as f64;

/// One thread's memory, kept from one block of pairs to the next.
#[derive(Debug, Default)]
pub(crate) struct Adjoint {
    zeroed: Buffer,
    halfway: Buffer,
    masks: Buffer,
    layer_weights: [Buffer; 2],
    arriving: Buffer,
    local: Local,
    spans: Vec<Span>,
    contraction: Contraction,
    column_sums: [Vec<f64>; 2],
}

struct Call<'a> {
    memory: &'a mut Adjoint,
    context: Context<'a>,
    pairs: Pairs<'a>,
    summation: Summation,
    wanted: &'a Wanted,
    slopes: &'a mut [f64],
}

impl Adjoint {
    /// Adds what is `wanted` to the zeroed `slopes`.
    pub fn run(
        &mut self,
        context: Context<'_>,
        pairs: Pairs<'_>,
        (precision, summation): (Precision, Summation),
        wanted: &Wanted,
        slopes: &mut [f64],
    ) -> Result<(), Shortage> {
        let call = Call { memory: self, context, pairs, summation, wanted, slopes };
        let outcome = dispatch(context.runtime.tuning.instruction_set, precision, call);
        if !outcome.is_ok_and(|bytes| bytes <= KEPT_SCRATCH) {
            *self = Self::default();
        }
        outcome.map(drop)
    }
}

impl WithVectors for Call<'_> {
    /// The bytes that it took.
    type Output = Result<f64, Shortage>;

    fn run<S: Vectors>(self, s: S) -> Self::Output {
        let Self { memory, context, pairs, summation, wanted, slopes } = self;
        let Adjoint { zeroed, halfway, masks, layer_weights, arriving, local, spans, contraction, column_sums } =
            memory;
        let (similarity, series, goes_back) =
            (context.similarity(), context.series, matches!(wanted, Wanted::Parameters(_)));
        let strips = [pairs.rows, pairs.columns]
            .map(|block| block.adjoint_strip::<S::Real>(similarity, series.lambdas[0], S::LANES));
        let ([a, b], backward) = (strips.map(|strip| &strip.forward), strips.map(AdjointStrip::backward));
        let link_groups = strips[0].links.as_ref().zip(strips[1].links.as_ref()).filter(|_| goes_back);

        let (plane_len, masks_len) = lay_out::<S>(a, b, similarity, spans);
        let (across, slots) = (a.size / S::LANES, b.slot_count.max(backward[1].slot_count) / S::LANES);
        let segments = if goes_back && strips[1].vertices.is_some() { b.segments.len() } else { 0 };
        let link_rows = link_groups.map_or(0, |(ours, _)| ours.groups.owner.len());
        let lengths = [
            planes(summation, goes_back) * plane_len,
            segments * across,
            b.runs.len() * across,
            link_rows * b.slot_count / S::LANES,
        ];
        let layers = if similarity.edge_kernel.is_some() { 2 * a.layers.len() } else { 0 };
        // The table of the contraction is in f64, and no longer than the sums that it is made from.
        let vectors =
            lengths.iter().sum::<usize>() + 2 * lengths[1].max(lengths[3]) + masks_len + (a.size + layers) * slots;
        let held = context.runtime.budget.hold(vectors as f64 * size_of::<S::Vector>() as f64)?;
        let mut rest = zeroed.try_take::<S::Vector>(lengths.iter().sum())?;
        rest.fill(Zeroable::zeroed());
        let [all_planes, by_segment, by_run, by_links] =
            lengths.map(|len| rest.split_off_mut(..len).expect("the lengths add up"));

        let [turned_weights, weights] = layer_weights;
        let weights = weigh_layers::<S>(similarity, (a, b), weights, &mut local.evaluation)?;
        let turned_weights = match pairs.form() {
            Form::General => weigh_layers::<S>(similarity, backward.into(), turned_weights, &mut local.evaluation)?,
            _ => weights,
        };
        let (monitor, columns, spans) = (&context.runtime.monitor, pairs.columns.len(), &spans[..]);
        let layout = |([a, b], layer_weights): ([_; 2], _)| Layout {
            s,
            a,
            b,
            similarity,
            spans,
            layer_weights,
            columns,
            sums_each: 0,
            threaded: false,
            monitor,
        };
        let (layouts, masks) =
            ([(backward, turned_weights), ([a, b], weights)].map(layout), masks.try_take(masks_len)?);
        fill_masks(&layouts[STOP], masks, local);
        let passes = Passes { layouts, masks };
        let mut walks = Walks {
            passes: &passes,
            series,
            halfway: halfway.try_take(a.size * slots)?,
            local,
            sums: RowSums { by_segment, by_run },
            links: link_groups.map(|groups| LinkSums { groups: groups.into(), sums: by_links, arriving }),
        };
        let (arrivals, plane) = walks.sum(summation, (goes_back, pairs.form() == Form::Symmetric), all_planes);

        let mut found = Found { context, pairs, strips, slopes };
        let Wanted::Parameters(places) = wanted else {
            walks.by_end(START, arrivals, plane);
            found.by_starts(cast_slice(walks.sums.by_run));
            return Ok(held.bytes());
        };
        found.by_lambda(places, cast_slice(walks.sums.by_run));
        found.by_vertex_kernel(places, cast_slice(walks.sums.by_segment), contraction);
        if let Some(links) = &walks.links {
            found.by_edge_kernel(places, cast_slice(links.sums), contraction);
        }
        for end in [START, STOP].into_iter().filter(|&end| !table_places(context, places, end).is_empty()) {
            let [of_panel, by_row] = &mut *column_sums;
            by_row.resize(pairs.rows.len() * b.size, 0.0);
            walks.by_end(end, arrivals, plane);
            passes.column_sums(plane, walks.local, (of_panel, by_row));
            found.by_table(places, end, cast_slice(walks.sums.by_run), by_row);
        }
        for (slopes, (a, b)) in slopes.chunks_mut(places.count()).zip(pairs.iter()) {
            slopes.iter_mut().for_each(|slope| *slope *= a.operator().scale * b.operator().scale);
        }
        Ok(held.bytes())
    }
}

/// The parameters that the rows of one end's table are. Q is the stop weight, and comes first.
fn table_places(context: Context<'_>, places: &ParameterPlaces, end: usize) -> std::ops::Range<usize> {
    if end == STOP && context.spec.marginalized.is_some() { 0..1 } else { places.ends[end].clone() }
}

/// Turns the sums of two strips into each pair's derivatives. Those by parameters still lack the scales.
struct Found<'a, R> {
    context: Context<'a>,
    pairs: Pairs<'a>,
    strips: [&'a AdjointStrip<R>; 2],
    slopes: &'a mut [f64],
}

impl<'a, R: Real> Found<'a, R> {
    fn forward(&self) -> [&'a Strip<R>; 2] {
        self.strips.map(|strip| &strip.forward)
    }

    #[inline]
    fn of_pair(&mut self, places: &ParameterPlaces, row: usize, column: usize) -> &mut [f64] {
        &mut self.slopes[(row * self.pairs.columns.len() + column) * places.count()..][..places.count()]
    }

    fn by_lambda(&mut self, places: &ParameterPlaces, by_run: &[R]) {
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

    fn by_vertex_kernel(&mut self, places: &ParameterPlaces, by_segment: &[R], contraction: &mut Contraction) {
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

    fn by_edge_kernel(&mut self, places: &ParameterPlaces, by_links: &[R], contraction: &mut Contraction) {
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

    fn by_starts(&mut self, by_run: &[R]) {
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
    fn by_table(&mut self, places: &ParameterPlaces, end: usize, by_run: &[R], by_row: &[f64]) {
        let ([a, b], pairs, first, length_0) =
            (self.forward(), self.pairs, table_places(self.context, places, end).start, self.unmatched_length_0());
        // For each vertex of a strip that has one: its graph, its parameter, and what its derivative counts for.
        let tabled = |strip: &Strip<R>, graphs: &[std::sync::Arc<UniqueGraph>]| {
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
