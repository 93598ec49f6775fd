//! Cholesky factors, made in the memory of their matrix.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Mat, MatMut, MatRef, Par};
use ndarray::Array2;
use rayon::prelude::*;

use crate::{Error, Monitor, OptionName, Result};

/// The right-hand sides that a thread takes at a time. A fixed number keeps results the same on any number of threads.
pub(super) const PANEL: usize = 128;

/// The lower triangular L of a matrix L Lᵀ.
#[derive(Clone, Debug)]
pub(crate) struct Cholesky {
    /// Row j has the column j of L, from the diagonal on.
    columns: Array2<f64>,
}

/// A matrix in standard layout as faer's, whose columns are its rows.
pub(super) fn transposed(rows: &Array2<f64>) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(rows.as_slice().expect("the layout is standard"), rows.ncols(), rows.nrows())
}

pub(super) fn transposed_mut(rows: &mut Array2<f64>) -> MatMut<'_, f64> {
    let (count, width) = rows.dim();
    MatMut::from_column_major_slice_mut(entries(rows), width, count)
}

pub(super) fn entries(rows: &mut Array2<f64>) -> &mut [f64] {
    rows.as_slice_mut().expect("the layout is standard")
}

impl Cholesky {
    /// Of a symmetric matrix. Where that is not definite, ever larger multiples of `errors` are added to its diagonal.
    pub(super) fn of(mut matrix: Array2<f64>, errors: &[f64]) -> Result<Self> {
        let (size, diagonal) = (matrix.nrows(), matrix.diag().to_vec());
        let scratch = llt::factor::cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default());
        let mut scratch = MemBuffer::new(scratch);
        // The errors of a whole row can add up, though they seldom do.
        for multiple in [0.0, 10.0, 1e2, 1e3, 1e4] {
            (0..size).for_each(|i| matrix[(i, i)] = diagonal[i] + multiple * errors[i]);
            let (lower, stack) = (transposed_mut(&mut matrix), MemStack::new(&mut scratch));
            if llt::factor::cholesky_in_place(lower, Default::default(), Par::Seq, stack, Default::default()).is_ok() {
                return Ok(Self { columns: matrix });
            }
            // The other triangle is untouched.
            (0..size).for_each(|i| (0..i).for_each(|j| matrix[(j, i)] = matrix[(i, j)]));
        }
        Err(Error::option(
            OptionName::Tolerance,
            "the covariance of these graphs is not positive definite; take a smaller one, or fix a larger noise",
        ))
    }

    pub fn size(&self) -> usize {
        self.columns.nrows()
    }

    pub(super) fn log_determinant(&self) -> f64 {
        2.0 * self.columns.diag().iter().map(|entry| entry.ln()).sum::<f64>()
    }

    /// Replaces each row x by L⁻¹x.
    pub(super) fn whiten(&self, rows: &mut Array2<f64>) {
        entries(rows).par_chunks_mut(PANEL * self.size()).for_each(|panel| {
            let count = panel.len() / self.size();
            let panel = MatMut::from_column_major_slice_mut(panel, self.size(), count);
            solve_lower_triangular_in_place(transposed(&self.columns), panel, Par::Seq);
        });
    }

    /// Replaces each row x by L⁻ᵀx.
    pub(super) fn solve_transposed(&self, rows: &mut Array2<f64>) {
        solve_upper_triangular_in_place(transposed(&self.columns).transpose(), transposed_mut(rows), Par::Seq);
    }

    /// Each row x as (L Lᵀ)⁻¹x.
    pub(super) fn solve(&self, mut rows: Array2<f64>) -> Array2<f64> {
        self.whiten(&mut rows);
        self.solve_transposed(&mut rows);
        rows
    }

    /// (L Lᵀ)⁻¹ in the triangle from the diagonal to the right, and 0 in the other.
    pub(super) fn inverse(&self) -> Array2<f64> {
        let mut inverse = Array2::zeros(self.columns.dim());
        let mut scratch = MemBuffer::new(llt::inverse::inverse_scratch::<f64>(self.size(), Par::Seq));
        let stack = MemStack::new(&mut scratch);
        llt::inverse::inverse(transposed_mut(&mut inverse), transposed(&self.columns), Par::Seq, stack);
        inverse
    }

    /// The diagonal of (L Lᵀ)⁻¹, without memory for the rest.
    pub(super) fn inverse_diagonal(&self, monitor: &Monitor) -> Result<Vec<f64>> {
        let of_panel = |first: usize| {
            monitor.check()?;
            let rest = self.size() - first;
            let mut panel = Mat::identity(rest, rest.min(PANEL));
            let lower = transposed(&self.columns).submatrix(first, first, rest, rest);
            solve_lower_triangular_in_place(lower, panel.as_mut(), Par::Seq);
            Ok(panel.col_iter().map(|column| column.squared_norm_l2()).collect())
        };
        let panels = (0..self.size()).into_par_iter().step_by(PANEL).with_max_len(1).map(of_panel);
        Ok(panels.collect::<Result<Vec<Vec<f64>>>>()?.concat())
    }

    /// With the digits that a file keeps, so that a saved model predicts what the trained one did.
    pub(super) fn rounded(mut self) -> Self {
        self.columns.mapv_inplace(|entry| f64::from(entry as f32));
        self
    }
}

#[cfg(feature = "formats")]
impl Cholesky {
    /// Column by column, from the diagonal down, as little-endian f32.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(2 * self.size() * (self.size() + 1));
        for (first, column) in self.columns.outer_iter().enumerate() {
            bytes.extend(column.iter().skip(first).flat_map(|&entry| (entry as f32).to_le_bytes()));
        }
        bytes
    }

    /// `None` unless the bytes are a factor of this size.
    pub fn from_bytes(size: usize, bytes: &[u8]) -> Option<Self> {
        let mut columns = (size > 0 && bytes.len() == 2 * size * (size + 1)).then(|| Array2::zeros((size, size)))?;
        let mut stored = bytes.as_chunks().0.iter().map(|&entry| f64::from(f32::from_le_bytes(entry)));
        for (first, column) in entries(&mut columns).chunks_mut(size).enumerate() {
            column[first..].iter_mut().zip(&mut stored).for_each(|(to, from)| *to = from);
        }
        columns.diag().iter().all(|&entry| entry > 0.0).then_some(Self { columns })
    }
}
