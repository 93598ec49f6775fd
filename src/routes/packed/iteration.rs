//! The recurrences on the packed route.

use bytemuck::Zeroable;
use ndarray::Array2;

use super::layers::weigh_layers;
use super::layout::{Layout, Local, Pass, Update, lay_out};
use super::panel::{ClassMatch, Span};
use crate::context::Context;
use crate::memory::Shortage;
use crate::prepare::{Form, Precision, Similarity};
use crate::routes::block::Pairs;
use crate::routes::flat::{Origin, Proceed};
use crate::routes::vectors::{Buffer, Vectors, WithVectors, dispatch};
use crate::series::{KrylovScalars, Recurrence, Scalar};

/// One thread's memory, kept from one block of pairs to the next.
#[derive(Debug, Default)]
pub(crate) struct Packed {
    iterate: Buffer,
    halfway: Buffer,
    masks: Buffer,
    layer_weights: Buffer,
    matched: Vec<f64>,
    earlier: Buffer,
    local: Local,
    spans: Vec<Span>,
    matches: Vec<ClassMatch>,
    sums: Vec<f64>,
    weights: Vec<[f64; 2]>,
    factors: Vec<f64>,
}

enum Action<'a, 'b> {
    Iterate(Origin, &'a mut KrylovScalars, Proceed<'b>),
    Apply(&'a mut Array2<f64>),
}

struct Call<'a, 'b> {
    memory: &'a mut Packed,
    context: Context<'a>,
    pairs: Pairs<'a>,
    action: Action<'a, 'b>,
}

/// Whether the first scalars hold the walks of length 0 to f64's precision in f32 too. Classes alone do not give them.
pub(crate) fn has_exact_length_0(similarity: &Similarity) -> bool {
    similarity.per_visit && similarity.vertex_kernel.is_some()
}

impl Packed {
    /// Steps the pairs for as long as the host asks.
    pub fn run(
        &mut self,
        context: Context<'_>,
        pairs: Pairs<'_>,
        precision: Precision,
        origin: Origin,
        krylov: &mut KrylovScalars,
        proceed: Proceed<'_>,
    ) -> Result<(), Shortage> {
        let call = Call { memory: self, context, pairs, action: Action::Iterate(origin, krylov, proceed) };
        dispatch(context.runtime.tuning.instruction_set, precision, call)
    }

    /// Z ← mask ∘ (A Z Bᵀ) / unit for a single pair, in f64.
    pub fn apply(&mut self, context: Context<'_>, pair: Pairs<'_>, z: &mut Array2<f64>) -> Result<(), Shortage> {
        let call = Call { memory: self, context, pairs: pair, action: Action::Apply(z) };
        dispatch(context.runtime.tuning.instruction_set, Precision::Double, call)
    }
}

impl WithVectors for Call<'_, '_> {
    type Output = Result<(), Shortage>;

    fn run<S: Vectors>(self, s: S) -> Self::Output {
        let Self { memory, context, pairs, action } = self;
        let Packed {
            iterate,
            halfway,
            masks,
            layer_weights,
            matched,
            earlier,
            local,
            spans,
            matches,
            sums,
            weights,
            factors,
        } = memory;
        let similarity = context.similarity();
        let (a, b) = (pairs.rows.strip(similarity, S::LANES), pairs.columns.strip(similarity, S::LANES));
        let (iterate_len, masks_len) = lay_out::<S>(a, b, similarity, spans);
        let layout = Layout {
            s,
            a,
            b,
            similarity,
            spans,
            layer_weights: weigh_layers::<S>(similarity, (a, b), layer_weights, &mut local.evaluation)?,
            columns: pairs.columns.len(),
            sums_each: (2 * b.runs.len()).next_multiple_of(S::LANES),
            threaded: pairs.entries() > context.runtime.tuning.threaded_entries,
            monitor: &context.runtime.monitor,
        };
        let (mut z, masks) = (iterate.try_take::<S::Vector>(iterate_len)?, masks.try_take::<S::Vector>(masks_len)?);
        let y = halfway.try_take::<S::Vector>(a.size * b.slot_count / S::LANES)?;
        sums.clear();
        sums.resize(pairs.rows.len() * layout.sums_each, 0.0);
        matched.clear();
        matched.resize(if has_exact_length_0(similarity) { pairs.rows.len() * b.classes.len() } else { 0 }, 0.0);
        layout.fill_masks(masks, local, matched);
        layout.clear_margins(z);

        let (origin, krylov, proceed) = match action {
            Action::Iterate(origin, krylov, proceed) => (origin, krylov, proceed),
            Action::Apply(matrix) => {
                layout.load(z, matrix.view());
                layout.left_product(z, y, local);
                layout.pass(Pass::FromHalfway(y), masks, z, local, sums);
                matrix.fill(0.0);
                layout.each_entry(z, |i, j, entry| matrix[(i, j)] = (*entry).into());
                return Ok(());
            }
        };
        let (unequal_ends, lanczos) = (krylov.form != Form::Symmetric, krylov.recurrence == Recurrence::Lanczos);
        let by_class = origin == Origin::Stops && !lanczos && layout.match_classes(matches);
        let update = match origin {
            Origin::Stops if by_class => Update::Imagine,
            Origin::Stops => Update::Initialise,
            Origin::Identity => {
                layout.load_identity(z);
                Update::Keep
            }
        };
        let norm_and_start = [Scalar::Even, Scalar::WithStart].map(Some);
        krylov.begin_step();
        layout.pass(Pass::Sweep(update, unequal_ends), masks, z, local, sums);
        layout.collect(sums, krylov, norm_and_start);
        if origin == Origin::Stops && !matched.is_empty() {
            layout.length_0(matched, krylov.record(if unequal_ends { Scalar::WithStart } else { Scalar::Even }));
        }

        let mut earlier = earlier.try_take(if lanczos { iterate_len } else { 0 })?;
        earlier.fill(Zeroable::zeroed());
        while proceed(krylov) {
            // Where the first product works from classes, the first iterate is never formed.
            if !(by_class && krylov.steps() == 0) && krylov.rescale(factors) {
                layout.pass(Pass::Sweep(Update::Rescale(factors), false), masks, z, local, sums);
                sums.fill(0.0);
            }
            krylov.begin_step();
            let is_by_class = by_class && krylov.steps() == 1;
            if !is_by_class {
                layout.left_product(z, y, local);
            }
            let product = match () {
                () if is_by_class => Pass::FromClasses(matches),
                // The next iterate takes the place of the one before the last.
                () if lanczos => {
                    weights.clear();
                    weights.extend((0..krylov.pairs()).map(|pair| krylov.lanczos_weights(pair)));
                    std::mem::swap(&mut z, &mut earlier);
                    Pass::Lanczos { halfway: y, weights, latest: earlier }
                }
                () => Pass::FromHalfway(y),
            };
            layout.pass(product, masks, z, local, sums);
            // The product's own even scalar is no norm under a negative mask, where a sweep follows anyway.
            let swept = lanczos || unequal_ends;
            layout.collect(sums, krylov, [Some(Scalar::Odd), (!swept).then_some(Scalar::Even)]);
            if swept {
                factors.clear();
                let by_pair = weights.iter().enumerate().filter(|_| lanczos);
                factors.extend(by_pair.map(|(pair, &[normaliser, _])| krylov.complete_alpha(pair, normaliser)));
                let update = if lanczos { Update::Add(factors, earlier) } else { Update::Keep };
                layout.pass(Pass::Sweep(update, unequal_ends), masks, z, local, sums);
                layout.collect(sums, krylov, norm_and_start);
            }
        }
        Ok(())
    }
}
