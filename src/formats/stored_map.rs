//! A feature map as a saved model holds it, and the checks that it belongs to its options and graphs.

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::config::Options;
use crate::limits::{MAX_PAIR_VERTICES, MIN_FEATURE_ERROR};
use crate::{FeatureMap, Fitted, Result};

/// Entries that are recomputed to check a factor: all up to a rank of 256, which takes a fraction of a second.
const CHECKED_ENTRIES: usize = 1 << 16;
/// Whole columns that are checked at any rank. Every landmark and every row of the factor shows in each.
const LEAST_COLUMNS: usize = 8;
/// An entry and the two values that normalise it err by 1.5 tolerances, both when fitted and now. This is twice that.
const TOLERANCES_APART: f64 = 6.0;
/// Version 1 computed its columns to at most this share of the error, or else to `FINEST_COLUMNS`.
const COLUMN_SHARE: f64 = 1.001e-5;
const FINEST_COLUMNS: f64 = 1.001e-12;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredMap {
    error: f64,
    exact: usize,
    landmarks: Vec<usize>,
    /// The rows of the lower triangle.
    factor: Vec<Vec<f64>>,
}

impl StoredMap {
    pub fn of(map: &FeatureMap) -> Self {
        let factor = (0..map.rank()).map(|row| (0..=row).map(|column| map.factor[(row, column)]).collect()).collect();
        Self { error: map.error, exact: map.exact, landmarks: map.indices.clone(), factor }
    }

    /// Whether its sizes are those of a map with these options and landmarks.
    pub fn has_shape_of(&self, options: &Options, landmarks: &Fitted) -> bool {
        let rank = landmarks.graph_count();
        let is_triangular = self.factor.iter().enumerate().all(|(row, all)| all.len() == row + 1 && all[row] > 0.0);
        let has_exact_term = options.factored_part() != Options { normalize: true, ..options.clone() };
        let most_exact = if options.core_framework { MAX_PAIR_VERTICES } else { 1 };
        is_triangular
            && (self.factor.len(), self.landmarks.len()) == (rank, rank)
            && if has_exact_term { self.exact <= most_exact && (self.exact > 0 || rank == 0) } else { self.exact == 0 }
            && landmarks.settings().lambdas.len() == 1
            && (MIN_FEATURE_ERROR..1.0).contains(&self.error)
    }

    /// Whether the factor gives the landmarks' own entries. It stands in for the checksum that version 1 lacks.
    pub fn reproduces(&self, landmarks: &Fitted) -> Result<bool> {
        let (rank, tolerance) = (self.factor.len(), landmarks.settings().tolerance);
        if tolerance > (COLUMN_SHARE * self.error).max(FINEST_COLUMNS) {
            return Ok(false);
        }
        // Where no graph had a walk, the only landmark has none either, and still the factor 1.
        if rank == 0 || self.factor == [[1.0]] {
            return Ok(true);
        }
        let columns = (0..rank).rev().step_by(rank.div_ceil((CHECKED_ENTRIES / rank).max(LEAST_COLUMNS)));
        let others = columns.flat_map(|column| (0..rank).map(move |row| (row, column)));
        let pairs: Vec<_> = (0..rank).map(|row| (row, row)).chain(others).collect();
        let allowed = TOLERANCES_APART * tolerance + rank as f64 * f64::EPSILON;
        Ok(pairs.iter().zip(landmarks.pairs(&pairs)?.values).all(|(&(row, column), entry)| {
            let product: f64 = self.factor[row].iter().zip(&self.factor[column]).map(|(a, b)| a * b).sum();
            (product - entry).abs() <= allowed
        }))
    }

    pub fn into_map(self, options: Options, landmarks: Fitted) -> FeatureMap {
        let (Self { error, exact, landmarks: indices, factor }, rank) = (self, landmarks.graph_count());
        let factor = Mat::from_fn(rank, rank, |row, column| factor[row].get(column).copied().unwrap_or(0.0)).into();
        FeatureMap { options, error, exact, indices, landmarks, factor }
    }
}
