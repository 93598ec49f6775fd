//! Blocked pivoted Cholesky factorisation of a correlation matrix C whose columns are costly and slightly wrong.
//!
//! With R the factor of the landmarks' block and c a graph's entries against them, the graph's row is
//! l = R⁻¹c. If every entry is within ε, then C − LLᵀ differs from a positive semi-definite matrix by at most
//! ε (1 + ‖α‖₁)(1 + ‖α′‖₁) in each entry, where α = R⁻ᵀl holds the weights that interpolate the graph from
//! the landmarks. So with b = 1 − ‖l‖² + 2ε (1 + ‖α‖₁)², no entry of LLᵀ is off by more than √(b b′).

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, Mat, MatRef, Par};
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use crate::error::Result;
use crate::memory::{Budget, Held, Shortage};

/// Graphs whose rows are stored, updated and freed together.
pub(super) const CHUNK: usize = 2048;
/// Room for this many columns is set aside, untouched. A chunk then grows without moving, and is so large that
/// allocators give it back to the system as soon as it is freed.
const RESERVED_COLUMNS: usize = 2100;
/// The graphs of largest residual are tried among themselves before any gets a whole column.
const CANDIDATES: usize = 192;
/// Landmarks that are added at a time: enough for the matrix products to reach their speed.
const BLOCK: usize = 64;
/// A pivot this far below the largest residual would make α, and with it the bound, large.
const WEAKEST_PIVOT: f64 = 0.2;

#[derive(Debug)]
pub(super) struct Factorisation {
    pub landmarks: Vec<usize>,
    /// R, lower triangular.
    pub factor: Mat<f64>,
    /// L, with a row for each graph, in chunks.
    pub chunks: Vec<Mat<f64>>,
    residuals: Vec<f64>,
    budget: Budget,
    held: Vec<Held>,
}

impl Factorisation {
    /// `diagonal` is 1, or 0 for a graph with nothing to factor.
    pub fn new(diagonal: Vec<f64>, budget: &Budget) -> Self {
        // Untouched or not, the room counts against a limit on the address space, and the result needs as much again.
        let reserved = RESERVED_COLUMNS.min(diagonal.len());
        let has_room = budget.has_room_for((2 * diagonal.len() * reserved * size_of::<f64>()) as f64);
        let empty = |chunk: &[f64]| {
            let mut rows = Mat::with_capacity(chunk.len(), if has_room { reserved } else { 0 });
            rows.resize_with(chunk.len(), 0, |_, _| 0.0);
            rows
        };
        let chunks = diagonal.chunks(CHUNK).map(empty).collect();
        Self {
            landmarks: Vec::new(),
            factor: Mat::new(),
            chunks,
            residuals: diagonal,
            budget: budget.clone(),
            held: Vec::new(),
        }
    }

    /// The landmarks, R and L. They no longer count against the budget.
    pub fn into_parts(self) -> (Vec<usize>, Mat<f64>, Vec<Mat<f64>>) {
        (self.landmarks, self.factor, self.chunks)
    }

    /// Adds landmarks until no residual exceeds `goal` or there are `most`. `entries` gives C between some
    /// graphs and others.
    pub fn grow(
        &mut self,
        goal: f64,
        most: usize,
        mut entries: impl FnMut(&[usize], &[usize]) -> Result<Array2<f64>>,
    ) -> Result<()> {
        while self.landmarks.len() < most {
            let candidates = self.worst(goal, CANDIDATES);
            if candidates.is_empty() {
                break;
            }
            let among = entries(&candidates, &candidates)?;
            let floor = goal.max(WEAKEST_PIVOT * self.residuals[candidates[0]]);
            let first = self.landmarks.len();
            self.choose(&candidates, among.view(), floor, BLOCK.min(most - first));
            self.hold_columns(first)?;
            let all = Vec::from_iter(0..self.residuals.len());
            self.eliminate((0, first), entries(&self.landmarks[first..], &all)?.view());
        }
        Ok(())
    }

    /// The same for more graphs than can be prepared at once. Landmarks are chosen within a `pool` of graphs, and only then
    /// compared with all others, so a few rounds are enough. `entries_among` prepares some graphs, and gives C by their places.
    pub fn grow_by_pools<E: FnMut(&[usize], &[usize]) -> Result<Array2<f64>>>(
        &mut self,
        (goal, most): (f64, usize),
        pool: usize,
        entries_among: impl Fn(&[usize]) -> Result<E>,
    ) -> Result<()> {
        while self.landmarks.len() < most {
            let (graphs, first) = (self.worst(goal, pool), self.landmarks.len());
            if graphs.is_empty() {
                break;
            }
            let mut part = Self {
                landmarks: self.landmarks.clone(),
                factor: self.factor.clone(),
                chunks: graphs.chunks(CHUNK).map(|graphs| self.rows_of(graphs)).collect(),
                residuals: graphs.iter().map(|&graph| self.residuals[graph]).collect(),
                budget: self.budget.clone(),
                held: Vec::new(),
            };
            part.grow(goal, most, entries_among(&graphs)?)?;
            let (landmarks, factor, _) = part.into_parts();
            self.landmarks.extend(landmarks[first..].iter().map(|&place| graphs[place]));
            self.factor = factor;
            self.hold_columns(first)?;
            let (count, step) = (self.landmarks.len() - first, pool.next_multiple_of(CHUNK));
            for top in (0..self.residuals.len()).step_by(step) {
                let others = top..self.residuals.len().min(top + step);
                let both = Vec::from_iter(self.landmarks[first..].iter().copied().chain(others));
                let places = Vec::from_iter(0..both.len());
                self.eliminate((top, first), entries_among(&both)?(&places[..count], &places[count..])?.view());
            }
        }
        Ok(())
    }

    /// Up to `count` of the graphs whose residuals exceed `goal`, the largest first. Equal ones come from all over the set.
    fn worst(&self, goal: f64, count: usize) -> Vec<usize> {
        let mut graphs = Vec::from_iter((0..self.residuals.len()).filter(|&graph| self.residuals[graph] > goal));
        let step = if self.landmarks.is_empty() { graphs.len().div_ceil(count).max(1) } else { 1 };
        graphs.sort_by(|&a, &b| self.residuals[b].total_cmp(&self.residuals[a]));
        graphs.into_iter().step_by(step).take(count).collect()
    }

    /// Takes the columns from `first` on out of the budget.
    fn hold_columns(&mut self, first: usize) -> Result<()> {
        let bytes = |columns: usize| (self.residuals.len() * columns * size_of::<f64>()) as u64;
        let whole = |Shortage { needed, available }| Shortage {
            needed: needed + u128::from(bytes(first)),
            available: available + bytes(first),
        };
        let held = self.budget.hold(bytes(self.landmarks.len() - first) as f64);
        self.held.push(held.map_err(|shortage| whole(shortage).of_result())?);
        Ok(())
    }

    /// Makes `graph`, which has nothing to factor, a landmark whose column is zero.
    pub fn add_idle_landmark(&mut self, graph: usize) {
        self.landmarks.push(graph);
        let rank = self.landmarks.len();
        self.factor.resize_with(rank, rank, |row, column| f64::from(row == column));
        self.chunks.iter_mut().for_each(|rows| rows.resize_with(rows.nrows(), rank, |_, _| 0.0));
    }

    fn rows_of(&self, graphs: &[usize]) -> Mat<f64> {
        Mat::from_fn(graphs.len(), self.landmarks.len(), |row, column| {
            self.chunks[graphs[row] / CHUNK][(graphs[row] % CHUNK, column)]
        })
    }

    /// Pivots among the candidates alone, and extends R by the winners. The first always wins.
    fn choose(&mut self, candidates: &[usize], among: ArrayView2<'_, f64>, floor: f64, most: usize) {
        let (known, count, first) = (self.rows_of(candidates), candidates.len(), self.landmarks.len());
        let mut rest = Mat::from_fn(count, count, |a, b| among[(a, b)]);
        matmul(&mut rest, Accum::Add, &known, known.transpose(), -1.0, Par::Seq);
        let (mut columns, mut winners) = (Mat::<f64>::zeros(count, most), Vec::new());
        let mut next = Some(0);
        while let Some(pivot) = next.filter(|_| winners.len() < most) {
            let column = rest.col(pivot) / rest[(pivot, pivot)].sqrt();
            matmul(&mut rest, Accum::Add, column.as_mat(), column.transpose().as_mat(), -1.0, Par::Seq);
            columns.col_mut(winners.len()).copy_from(&column);
            winners.push(pivot);
            next =
                (0..count).filter(|&at| rest[(at, at)] > floor).max_by(|&a, &b| rest[(a, a)].total_cmp(&rest[(b, b)]));
        }
        self.landmarks.extend(winners.iter().map(|&winner| candidates[winner]));
        let rank = self.landmarks.len();
        self.factor.resize_with(rank, rank, |row, column| match row.checked_sub(first) {
            _ if column > row => 0.0,
            Some(new) if column < first => known[(winners[new], column)],
            new => columns[(winners[new.unwrap_or(0)], column - first)],
        });
    }

    /// Appends the columns of the landmarks from `first` on, given their entries against the graphs from `top` on.
    fn eliminate(&mut self, (top, first): (usize, usize), entries: ArrayView2<'_, f64>) {
        let (rank, factor) = (self.landmarks.len(), &self.factor);
        let residuals = self.residuals[top..top + entries.ncols()].par_chunks_mut(CHUNK);
        let chunks = self.chunks[top / CHUNK..].par_iter_mut().zip(residuals);
        chunks.enumerate().for_each(|(chunk, (rows, residuals))| {
            rows.resize_with(residuals.len(), rank, |row, column| entries[(column - first, chunk * CHUNK + row)]);
            let (old, mut new) = rows.as_mut().split_at_col_mut(first);
            matmul(&mut new, Accum::Add, &old, factor.get(first.., ..first).transpose(), -1.0, Par::Seq);
            solve_lower_triangular_in_place(factor.get(first.., first..), new.as_mut().transpose_mut(), Par::Seq);
            for column in new.as_ref().col_iter() {
                residuals.iter_mut().zip(column.iter()).for_each(|(residual, entry)| *residual -= entry * entry);
            }
        });
    }
}

/// The rows of new graphs, from their entries against the landmarks.
pub(super) fn project(factor: MatRef<'_, f64>, entries: ArrayView2<'_, f64>) -> Mat<f64> {
    let mut rows = Mat::from_fn(entries.nrows(), entries.ncols(), |row, column| entries[(row, column)]);
    solve_lower_triangular_in_place(factor, rows.as_mut().transpose_mut(), Par::Seq);
    rows
}

/// Each row's b, for entries that are within `noise`.
pub(super) fn bounds(factor: MatRef<'_, f64>, rows: MatRef<'_, f64>, noise: f64) -> Vec<f64> {
    let mut weights = rows.transpose().to_owned();
    let residuals: Vec<f64> = weights.col_iter().map(|row| (1.0 - row.squared_norm_l2()).max(0.0)).collect();
    solve_upper_triangular_in_place(factor.transpose(), weights.as_mut(), Par::Seq);
    residuals
        .into_iter()
        .zip(weights.col_iter())
        .map(|(residual, weights)| residual + 2.0 * noise * (1.0 + weights.norm_l1()).powi(2))
        .collect()
}
