//! T for one panel: one row for each class of the other strip, never a whole matrix.

use bytemuck::cast_slice_mut;

use crate::prepare::{Against, Class, Evaluation, Key, Precision, Row, Similarity};
use crate::routes::strip::Strip;
use crate::routes::vectors::{Real, Vectors};

/// For one class: the mask, the initial value, 1/|mask| and the start weight of each column.
pub(super) type Masks<V, const K: usize> = [[V; K]; 4];
pub(super) const MASK: usize = 0;
pub(super) const INITIAL: usize = 1;
pub(super) const INVERSE: usize = 2;
pub(super) const START: usize = 3;

/// Fills `t` with T between `class` of `b` and the columns of `a` from `first` on.
#[inline(always)]
pub(super) fn similarities<R: Real>(
    similarity: &Similarity,
    (a, first): (&Strip<R>, usize),
    (b, class): (&Strip<R>, &Class),
    work: &mut Evaluation,
    t: &mut [f64],
) {
    let width = t.len();
    let (groups, positions) = (&a.groups[first..][..width], &a.positions[first..][..width]);
    if similarity.by_gap.is_some() {
        for column in 0..width {
            t[column] = similarity
                .of_keys(Key { group: groups[column], position: positions[column].min(1e12) as i64 }, class.key);
        }
    } else {
        let reach = f64::from(similarity.bandwidth) + 1.0;
        for column in 0..width {
            let overlap = reach - (positions[column] - class.key.position as f64).abs();
            t[column] =
                if (groups[column] == class.key.group) & (overlap > 0.0) { overlap * (1.0 / reach) } else { 0.0 };
        }
    }
    if let Some(kernel) = &similarity.vertex_kernel {
        // Under per-visit matching T also makes the walks of length 0, which need all of f64.
        let in_f32 = R::PRECISION == Precision::Single && !similarity.per_visit;
        let against =
            Against { rows: &b.fields, row: class.start as usize, columns: &a.fields, range: first..first + width };
        kernel.multiply(&against, in_f32, work, t);
    }
}

/// The masks for these values of T, in the columns of `a` from `first` on.
#[inline(always)]
pub(super) fn fill<S: Vectors, const K: usize>(
    similarity: &Similarity,
    (a, first): (&Strip<S::Real>, usize),
    t: &Row,
    masks: &mut Masks<S::Vector, K>,
) {
    let width = K * S::LANES;
    let [mask, initial, inverse, start] = masks.each_mut().map(|row| &mut cast_slice_mut::<_, S::Real>(row)[..width]);
    let (stops, start_weights) = (&a.stop[first..][..width], &a.start_per_mass[first..][..width]);
    let [zero, one, smallest] = [0.0, 1.0, S::Real::SMALLEST_MASK].map(S::Real::of);
    for column in 0..width {
        let rounded = S::Real::of(similarity.mask(t[column]));
        let size = if rounded < zero { -rounded } else { rounded };
        let t = if size < smallest { zero } else { S::Real::of(t[column]) };
        mask[column] = if size < smallest { zero } else { rounded };
        initial[column] = t * stops[column];
        inverse[column] = one / if size < smallest { one } else { size };
        start[column] = start_weights[column] * if similarity.per_visit { one } else { t * inverse[column] };
    }
}
