//! T for one panel: one row for each class of the other strip, never a whole matrix.

use bytemuck::cast_slice_mut;

use crate::prepare::{Class, FeatureKernel, Key, Precision, Similarity};
use crate::routes::strip::{PANEL_VECTORS, Strip};
use crate::routes::vectors::{Real, Vectors};

/// For one class: the mask, the initial value, 1/|mask| and the start weight of each column.
pub(super) type Masks<V, const K: usize> = [[V; K]; 4];
pub(super) const MASK: usize = 0;
pub(super) const INITIAL: usize = 1;
pub(super) const INVERSE: usize = 2;
pub(super) const START: usize = 3;

/// In values, at AVX-512's sixteen a vector.
const WIDEST_PANEL: usize = 16 * PANEL_VECTORS;

/// The masks between `class` of `b` and the columns of `a` from `first` on.
#[inline(always)]
pub(super) fn fill<S: Vectors, const K: usize>(
    similarity: &Similarity,
    (a, first): (&Strip<S::Real>, usize),
    (b, class): (&Strip<S::Real>, &Class),
    masks: &mut Masks<S::Vector, K>,
) {
    let width = K * S::LANES;
    let (groups, positions) = (&a.groups[first..][..width], &a.positions[first..][..width]);
    let t = &mut [0.0; WIDEST_PANEL][..width];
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
    if let Some(kernel) = similarity.features {
        let (d, sums) = (similarity.dimensions, &mut [0.0; WIDEST_PANEL][..width]);
        let (columns, own) =
            (&a.features_by_vector[first * d..][..width * d], &b.features[class.start as usize * d..][..d]);
        for (vector, sums) in sums.chunks_exact_mut(S::LANES).enumerate() {
            let mut total = [0.0; 16];
            for (xs, y) in columns[vector * d * S::LANES..].chunks_exact(S::LANES).zip(own) {
                for lane in 0..S::LANES {
                    let x = xs[lane];
                    total[lane] += if kernel == FeatureKernel::Linear { x * y } else { (x - y) * (x - y) };
                }
            }
            sums.copy_from_slice(&total[..S::LANES]);
        }
        if let FeatureKernel::Gaussian(gamma) = kernel {
            sums.iter_mut().for_each(|sum| *sum *= gamma);
            exp_of_negatives::<S::Real>(sums);
        }
        for column in 0..width {
            t[column] *= sums[column];
        }
    }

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

/// Replaces each x ≥ 0 by e^(−x), to the precision of `R`. With no library call, the loops vectorise.
#[inline(always)]
fn exp_of_negatives<R: Real>(values: &mut [f64]) {
    /// Adding this rounds to a whole number and leaves it in the low bits.
    const ROUND: f64 = 6_755_399_441_055_744.0;
    const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
    const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
    const TAYLOR: [f64; 14] = {
        let (mut coefficients, mut order) = ([1.0; 14], 1);
        while order < 14 {
            coefficients[order] = coefficients[order - 1] / order as f64;
            order += 1;
        }
        coefficients
    };
    let series = &mut [R::of(0.0); WIDEST_PANEL][..values.len()];
    for (value, rest) in values.iter_mut().zip(series.iter_mut()) {
        let x = if *value < 700.0 { *value } else { 700.0 };
        let rounded = ROUND - x * std::f64::consts::LOG2_E;
        let halvings = ROUND - rounded;
        *rest = R::of((halvings * LN_2_HIGH - x) + halvings * LN_2_LOW);
        *value = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    }
    let terms = if R::PRECISION == Precision::Single { 8 } else { 14 };
    for series in series.iter_mut() {
        let (rest, last) = (*series, R::of(TAYLOR[terms - 1]));
        *series = TAYLOR[..terms - 1].iter().rev().fold(last, |sum, &coefficient| sum * rest + R::of(coefficient));
    }
    for (value, &series) in values.iter_mut().zip(series.iter()) {
        *value *= series.into();
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::exp_of_negatives;

    #[test]
    fn the_exponential_matches_the_library() {
        for x in (0..7000).map(|tenth| f64::from(tenth) / 10.0) {
            let (mut double, mut single) = ([x], [x]);
            exp_of_negatives::<f64>(&mut double);
            exp_of_negatives::<f32>(&mut single);
            assert_relative_eq!(double[0], (-x).exp(), epsilon = 0.0, max_relative = 1e-15);
            assert_relative_eq!(single[0], (-x).exp(), epsilon = 0.0, max_relative = 1.5e-7);
        }
    }
}
