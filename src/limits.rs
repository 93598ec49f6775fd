//! Stated limits. Input past one is refused before any work is done on it.

/// Vertices of one graph.
pub const MAX_VERTICES: usize = 10_000_000;
/// Edges listed for one graph.
pub const MAX_EDGES: usize = 1_000_000_000;
/// Vertices of one graph after lumping, where the kernel needs pair solves.
pub const MAX_PAIR_VERTICES: usize = 16_384;
/// The bandwidth δ.
pub const MAX_BANDWIDTH: u32 = 2_000_000_000;
/// The magnitude of a vertex's attribute when δ > 0.
pub const MAX_ATTRIBUTE: i64 = 1_000_000_000;
/// Entries of a shape vector.
pub const MAX_SHAPE: usize = 4096;
/// Numbers and factors of a kernel expression, and values in a table of start or stop weights.
pub const MAX_FACTORS: usize = 256;
/// Rounds of Weisfeiler–Lehman or Morgan refinement.
pub const MAX_DEPTH: u32 = 1000;
/// Banded products for one pair, and so also the length of a finite series.
pub const MAX_STEPS: usize = 100_000;
/// Values of λ in one run.
pub const MAX_LAMBDAS: usize = 1000;
/// A graph's largest weight, feature, start or stop value lies between the reciprocal of this and this.
pub const MAX_MAGNITUDE: f64 = 1e60;
/// The tightest tolerance.
pub const MIN_TOLERANCE: f64 = 1e-13;
/// The smallest error of explicit features.
pub const MIN_FEATURE_ERROR: f64 = 1e-10;
/// The loosest tolerance.
pub const MAX_TOLERANCE: f64 = 0.1;
/// Unknowns of one pair under the direct solver, whose matrix has the square of this many entries.
pub const MAX_DIRECT_UNKNOWNS: usize = 10_000;
/// Vertices of a graph whose vertices are compared with each other.
pub const MAX_DENSE_VERTICES: usize = 20_000;
/// Splits of an evaluation.
pub const MAX_REPEATS: usize = 10_000;
/// Folds of its cross-validation.
pub const MAX_FOLDS: usize = 100;
/// Its values of C, and its bandwidths.
pub const MAX_GRID: usize = 100;
/// A value of C.
pub const C_RANGE: std::ops::RangeInclusive<f64> = 1e-12..=1e12;
/// Threads.
pub const MAX_THREADS: usize = 4096;
