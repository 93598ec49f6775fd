//! From the derivatives by the similarities of groups to those by the numbers of an expression.

use crate::prepare::{Against, CHUNK, Evaluation, FieldKernel, Similarity, WIDEST};
use crate::routes::adjoint_strip::Groups;
use crate::simd::vectorized;

/// One thread's memory.
#[derive(Debug, Default)]
pub(super) struct Contraction {
    /// The derivative by the similarity of each row group and each column group.
    table: Vec<f64>,
    /// By row graph and parameter, the terms of a range of column groups.
    terms: Vec<[f64; CHUNK]>,
    evaluation: Evaluation,
}

impl Contraction {
    /// The zeroed rows of the table, for the caller to fill.
    pub fn rows(&mut self, [rows, columns]: [&Groups; 2]) -> impl Iterator<Item = &mut [f64]> {
        let stride = columns.owner.len().next_multiple_of(CHUNK);
        self.table.clear();
        self.table.resize(rows.owner.len() * stride, 0.0);
        self.table.chunks_mut(stride.max(1))
    }

    /// Calls `add` with a row graph, a column graph, a number of the kernel and a part of that derivative.
    pub fn contract(
        &mut self,
        (kernel, band): (&FieldKernel, &Similarity),
        [rows, columns]: [&Groups; 2],
        mut add: impl FnMut([usize; 2], usize, f64),
    ) {
        let (count, stride) = (kernel.parameter_count(), columns.owner.len().next_multiple_of(CHUNK));
        let graphs = rows.owner.last().map_or(0, |last| last + 1);
        for range in
            (0..columns.owner.len()).step_by(WIDEST).map(|first| first..columns.owner.len().min(first + WIDEST))
        {
            let chunks = range.len().div_ceil(CHUNK);
            self.terms.clear();
            self.terms.resize(graphs * count * chunks, [0.0; CHUNK]);
            for alike in &rows.alike {
                let mut weights = [1.0; WIDEST];
                if let Some(&key) = rows.keys.get(alike[0]) {
                    weights
                        .iter_mut()
                        .zip(&columns.keys[range.clone()])
                        .for_each(|(weight, &other)| *weight = band.of_keys(key, other));
                }
                let against =
                    Against { rows: &rows.fields, row: alike[0], columns: &columns.fields, range: range.clone() };
                vectorized(
                    #[inline(always)]
                    || {
                        for (parameter, slopes) in kernel.derive(&against, &weights, &mut self.evaluation).enumerate() {
                            for &group in alike {
                                let table = self.table[group * stride + range.start..].as_chunks::<CHUNK>().0;
                                let terms =
                                    &mut self.terms[(rows.owner[group] * count + parameter) * chunks..][..chunks];
                                for ((terms, by_similarity), slopes) in
                                    terms.iter_mut().zip(table).zip(slopes.as_chunks::<CHUNK>().0)
                                {
                                    *terms =
                                        std::array::from_fn(|lane| terms[lane] + by_similarity[lane] * slopes[lane]);
                                }
                            }
                        }
                    },
                );
            }
            let mut end = 0;
            for same in columns.owner[range].chunk_by(|a, b| a == b) {
                end += same.len();
                for (row, terms) in self.terms.chunks(count * chunks).enumerate() {
                    for (parameter, terms) in terms.chunks(chunks).enumerate() {
                        add([row, same[0]], parameter, terms.as_flattened()[end - same.len()..end].iter().sum());
                    }
                }
            }
        }
    }
}
