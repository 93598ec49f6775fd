//! A model that predicts a number or a class for each graph.
//!
//! A [`Trainer`] chooses a walk kernel for the fields that the graphs have, tunes it, and fits a Gaussian process on
//! it. `docs/predict.md` has the details.
//!
//! ```
//! use susan_kernel::Graph;
//! use susan_kernel::evaluate::Targets;
//! use susan_kernel::train::Trainer;
//!
//! let path = |n: usize| Graph::from_edges(n, (1..n).map(|v| (v - 1, v)));
//! let sizes = (2..30).step_by(2);
//! let graphs: Vec<Graph> = sizes.clone().map(path).collect::<Result<_, _>>()?;
//! let predictor = Trainer::default().train(&graphs, &Targets::numbers(sizes.map(|n| n as f64 / 2.0)))?;
//!
//! let found = predictor.predict(&[path(15)?])?;
//! assert!((found.values[0] - 7.5).abs() < 0.1 && found.deviations[0] < 0.5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blocks;
mod calibration;
mod cholesky;
mod covariance;
mod error;
mod explain;
mod landmarks;
mod likelihood;
mod predictor;
mod process;
mod recipe;
mod responses;
mod sample;
mod space;
mod totals;
mod trainer;
mod tuning;
mod validation;

pub use covariance::Covariance;
pub use error::TrainingError;
pub use explain::{Explanation, Neighbour};
pub use predictor::{Predictions, Predictor};
pub use trainer::Trainer;
pub use validation::Validation;
#[cfg(feature = "formats")]
pub(crate) use {calibration::Calibration, cholesky::Cholesky, process::Process, responses::Scaling, totals::Totals};
