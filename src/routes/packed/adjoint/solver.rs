//! One block of pairs: its memory, and the order of the work.

use bytemuck::{Zeroable, cast_slice};

use super::contract::Contraction;
use super::links::LinkSums;
use super::pair_slopes::PairSlopes;
use super::passes::{Passes, RowSums, START, STOP, fill_masks};
use super::walks::{Walks, planes};
use crate::context::Context;
use crate::memory::{KEPT_SCRATCH, Shortage};
use crate::prepare::{Form, Precision};
use crate::routes::adjoint_strip::AdjointStrip;
use crate::routes::block::Pairs;
use crate::routes::packed::layers::weigh_layers;
use crate::routes::packed::layout::{Layout, Local, lay_out};
use crate::routes::packed::panel::Span;
use crate::routes::slopes::{Summation, Wanted, complete_slopes};
use crate::routes::vectors::{Buffer, Vectors, WithVectors, dispatch};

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
    summation: &'a mut Summation,
    wanted: &'a Wanted,
    slopes: &'a mut [f64],
}

impl Adjoint {
    /// Adds what is `wanted` to the zeroed `slopes`. It shortens the summation where the pairs allow that.
    pub fn run(
        &mut self,
        context: Context<'_>,
        pairs: Pairs<'_>,
        (precision, summation): (Precision, &mut Summation),
        wanted: &Wanted,
        slopes: &mut [f64],
    ) -> Result<(), Shortage> {
        let call = Call { memory: self, context, pairs, summation, wanted, slopes };
        let outcome = dispatch(context.runtime.tuning.instruction_set, precision, call);
        if !outcome.is_ok_and(|bytes| bytes <= KEPT_SCRATCH) {
            *self = Self::default();
        }
        outcome.map(|_| complete_slopes(context, pairs, wanted, slopes))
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
            planes(*summation, goes_back) * plane_len,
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
        let is_symmetric = pairs.form() == Form::Symmetric;
        if !(pairs.rows.signed || pairs.columns.signed) {
            *summation = walks.narrow(*summation, 1 + usize::from(goes_back && !is_symmetric), all_planes);
        }
        let (arrivals, plane) = walks.sum(*summation, (goes_back, is_symmetric), all_planes);

        let mut found = PairSlopes { context, pairs, strips, slopes };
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
        for end in [START, STOP].into_iter().filter(|&end| !places.of_table(context.spec, end).is_empty()) {
            let [of_panel, by_row] = &mut *column_sums;
            by_row.resize(pairs.rows.len() * b.size, 0.0);
            walks.by_end(end, arrivals, plane);
            passes.column_sums(plane, walks.local, (of_panel, by_row));
            found.by_table(places, end, cast_slice(walks.sums.by_run), by_row);
        }
        Ok(held.bytes())
    }
}
