//! A product of soft matches and Gaussians, which every trained kernel is, evaluated in registers.
//!
//! The vector instructions are spelled out, since the compiler turns the comparisons into branches.

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use pulp::{Simd, WithSimd};

use super::field_columns::FieldColumns;
use crate::simd::exp_of_negatives;

#[derive(Clone, Debug, Default)]
pub(super) struct FactorProduct {
    /// Each dimension under a Gaussian, with its γ.
    pub gaussians: Vec<(usize, f64)>,
    /// Each dimension that is matched, with the value of a mismatch.
    pub deltas: Vec<(usize, f64)>,
}

/// Some columns, and the place of one of their items.
type Item<'a> = (&'a FieldColumns, usize);

impl FactorProduct {
    /// Compares `row` with the items from `first` on, as many as `values` is long. That must be whole vectors.
    pub fn evaluate(&self, row: Item<'_>, first: Item<'_>, values: &mut [f64]) {
        pulp::Arch::new().dispatch(Comparison { product: self, row, first, values });
    }

    #[inline(always)]
    fn in_registers<S: Simd, const K: usize>(&self, s: S, (rows, row): Item<'_>, first: Item<'_>) -> [S::f64s; K] {
        let (rows, columns) = (rows.items_from(row), first.0.items_from(first.1));
        let others = |at: usize| -> [S::f64s; K] {
            pod_read_unaligned(cast_slice(columns.run(at, size_of::<[S::f64s; K]>() / size_of::<f64>())))
        };
        let one = s.splat_f64s(1.0);
        let mut product = [one; K];
        // All Gaussians share one exponential.
        if !self.gaussians.is_empty() {
            product = [s.splat_f64s(0.0); K];
            for &(at, gamma) in &self.gaussians {
                let (own, others, gamma) = (s.splat_f64s(rows.run(at, 1)[0]), others(at), s.splat_f64s(gamma));
                for k in 0..K {
                    let difference = s.sub_f64s(own, others[k]);
                    product[k] = s.mul_add_e_f64s(s.mul_f64s(gamma, difference), difference, product[k]);
                }
            }
            exp_of_negatives::<false>(cast_slice_mut(&mut product));
        }
        for &(at, mismatch) in &self.deltas {
            let (own, others, mismatch) =
                (s.splat_u64s(rows.run(at, 1)[0].to_bits()), others(at), s.splat_f64s(mismatch));
            for k in 0..K {
                let is_equal = s.equal_u64s(own, s.transmute_u64s_f64s(others[k]));
                product[k] = s.mul_f64s(product[k], s.select_f64s(is_equal, one, mismatch));
            }
        }
        product
    }
}

struct Comparison<'a> {
    product: &'a FactorProduct,
    row: Item<'a>,
    first: Item<'a>,
    values: &'a mut [f64],
}

impl WithSimd for Comparison<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, s: S) {
        let Self { product, row, first: (columns, mut first), mut values } = self;
        macro_rules! in_pieces_of {
            ($($vectors:literal),+) => {$(
                while let Some(piece) = values.split_off_mut(..$vectors * size_of::<S::f64s>() / size_of::<f64>()) {
                    piece.copy_from_slice(cast_slice(&product.in_registers::<S, $vectors>(s, row, (columns, first))));
                    first += piece.len();
                }
            )+};
        }
        // Four are a panel of the packed route.
        in_pieces_of!(4, 2, 1);
    }
}
