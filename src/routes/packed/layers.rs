//! The left product under an edge kernel, where links lie in layers.

use bytemuck::{Zeroable, cast_slice_mut};

use super::panel::{self, halfway_panels};
use crate::memory::Shortage;
use crate::prepare::{Against, Evaluation, Similarity, WIDEST};
use crate::routes::strip::{Layered, Strip};
use crate::routes::vectors::{Buffer, Real, Vectors};

/// For each of Y's panels, the edge kernel between each layer of `a` and its slots. Empty unless the kernel is soft.
pub(super) fn weigh_layers<'w, S: Vectors>(
    similarity: &Similarity,
    (a, b): (&Strip<S::Real>, &Strip<S::Real>),
    buffer: &'w mut Buffer,
    work: &mut Evaluation,
) -> Result<&'w [S::Vector], Shortage> {
    let [ours, theirs] = [a, b].map(|strip| strip.layered.as_ref().and_then(|layered| layered.fields.as_ref()));
    let (Some(kernel), Some([layers, _]), Some([_, slots])) = (&similarity.edge_kernel, ours, theirs) else {
        return Ok(&[]);
    };
    let weights = buffer.try_take::<S::Vector>(layers.len() * b.slot_count / S::LANES)?;
    let mut rest: &mut [S::Real] = cast_slice_mut(weights);
    for columns in halfway_panels::<S>(a, b) {
        for (row, first) in
            (0..layers.len()).flat_map(|row| columns.clone().step_by(WIDEST).map(move |first| (row, first)))
        {
            let range = first..columns.end.min(first + WIDEST);
            let out = rest.split_off_mut(..range.len()).expect("the lengths add up");
            let values = kernel.evaluate(&Against { rows: layers, row, columns: slots, range }, work);
            out.iter_mut().zip(values).for_each(|(out, &value)| *out = S::Real::of_similarity(value));
        }
    }
    Ok(weights)
}

/// The left product for some slots of `b`: each layer of `a` counts in the columns whose layer it matches.
#[inline(always)]
pub(super) fn add_layers<S: Vectors, const K: usize>(
    s: S,
    (a, b): (&Strip<S::Real>, &Strip<S::Real>),
    ours: &Layered<S::Real>,
    slots: &[(u32, u32)],
    transposed: &[[S::Vector; K]],
    y: &mut [[S::Vector; K]],
) {
    y.fill(Zeroable::zeroed());
    let mut end = 0;
    for same in slots.chunk_by(|a, b| a.0 == b.0) {
        end += same.len();
        let Ok(layer) = a.layers.binary_search(&b.layers[same[0].0 as usize]) else { continue };
        let mut weights = [S::Vector::zeroed(); K];
        cast_slice_mut(&mut weights)[end - same.len()..end].fill(S::Real::of(1.0));
        add_layer(s, ours, (layer, &weights), transposed, y);
    }
}

/// The same under a soft edge kernel, where every layer counts in every column by its row of `weights`.
#[inline(always)]
pub(super) fn add_weighted_layers<S: Vectors, const K: usize>(
    s: S,
    ours: &Layered<S::Real>,
    weights: &[[S::Vector; K]],
    transposed: &[[S::Vector; K]],
    y: &mut [[S::Vector; K]],
) {
    y.fill(Zeroable::zeroed());
    for layer in weights.iter().enumerate() {
        add_layer(s, ours, layer, transposed, y);
    }
}

#[inline(always)]
fn add_layer<S: Vectors, const K: usize>(
    s: S,
    ours: &Layered<S::Real>,
    (layer, weights): (usize, &[S::Vector; K]),
    transposed: &[[S::Vector; K]],
    y: &mut [[S::Vector; K]],
) {
    let live = 0..transposed.len();
    for (vertex, edges) in &ours.rows[ours.starts[layer]..ours.starts[layer + 1]] {
        let sum = panel::row_sum(s, &ours.edges[edges.start as usize..edges.end as usize], transposed, &live);
        let y = &mut y[*vertex as usize];
        for k in 0..K {
            y[k] = s.mul_add(weights[k], sum[k], y[k]);
        }
    }
}
