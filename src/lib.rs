//! Random-walk graph kernels, fast and within a stated error, on any GPU or none.
//!
//! The core is SUSAN (Kalofolias, Welke and Vreeken, SDM 2021), which counts the walks that two graphs
//! share while their vertices' coreness, degree or labels stay within a band of each other.
//!
//! ```
//! use susan_kernel::{Attribute, Graph, Kernel};
//!
//! let triangle = Graph::from_edges(3, [(0, 1), (1, 2), (2, 0)])?;
//! let path = Graph::from_edges(3, [(0, 1), (1, 2)])?;
//! let kernel = Kernel::builder().attribute(Attribute::Degree).lambda(0.1).build()?;
//! let gram = kernel.fit(&[triangle, path])?.gram()?;
//!
//! // All nine pairs of a triangle's vertices match, and each has four neighbours: 9 / (1 − 0.4).
//! assert!((gram.values[(0, 0)] - 15.0).abs() < 1e-5);
//! assert!(gram.report.error_bound <= 1e-6);
//! # Ok::<(), susan_kernel::Error>(())
//! ```
//!
//! Build a [`Kernel`], [`fit`](Kernel::fit) it on some [`Graph`]s, and ask the [`Fitted`] kernel for
//! matrices. The library never prints: what a user should know is in each [`Report`].
//!
//! | feature | adds |
//! |---|---|
//! | `gpu` (default) | the wgpu backend and `Gpu` |
//! | `formats` | reading data sets, writing matrices and saving models, with `serde` |
//! | `petgraph` | graphs from any of petgraph's types |
//! | `serde` | `Serialize` for reports, and both directions for [`KernelSpec`] |
//! | `evaluate` | models that predict (`train`), model selection and scoring, and heat maps |
//! | `cli` (default) | the `susan` binary, with `evaluate` and `formats` |

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod accuracy;
mod computed;
mod config;
mod context;
mod conventions;
mod derivatives;
mod error;
#[cfg(feature = "evaluate")]
pub mod evaluate;
mod exec;
mod expression;
mod features;
mod fitted;
#[cfg(feature = "formats")]
pub mod formats;
#[cfg(feature = "gpu")]
mod gpu;
mod graph;
mod hash;
mod kernel;
#[cfg(feature = "gpu")]
mod layouts;
pub mod limits;
mod memory;
mod message;
mod nearest;
mod plan;
mod prepare;
mod report;
mod requests;
mod routes;
mod series;
mod shares;
mod simd;
mod size;
mod solve;
mod tiles;
#[cfg(feature = "evaluate")]
pub mod train;
mod vertices;

pub use computed::{Computed, Element, Written};
pub use config::{
    Attribute, Device, EdgeKernel, EdgeWeight, Ends, KernelBuilder, KernelSpec, Matching, Matrix, Monitor, Parameter,
    ParameterKind, Product, Progress, Route, Series, Solver, Verify, VertexKernel,
};
#[doc(hidden)]
pub use config::{Fault, InstructionSet, Tuning};
pub use conventions::Convention;
pub use derivatives::Gradient;
pub use error::{Error, GraphId, Result};
pub use expression::{EndWeights, Expression, FieldName};
pub use features::{FeatureMap, Features};
pub use fitted::{Fitted, Refusal};
#[cfg(feature = "gpu")]
pub use gpu::{AdapterSummary, Gpu};
#[cfg(feature = "petgraph")]
pub use graph::PetgraphBuilder;
pub use graph::label::code as label_code;
pub use graph::{Field, Graph, GraphBuilder};
pub use kernel::Kernel;
pub use message::{Mention, Message, OptionName, OptionValue};
pub use ndarray;
pub use nearest::{Near, Nearest};
pub use report::{Caution, GraphData, Radius, Report, RouteUse, Settings};
pub use requests::PerLambda;
#[doc(hidden)]
pub use routes::costs::Work;
#[cfg(feature = "gpu")]
#[doc(hidden)]
pub use routes::gpu::TileLayout;
pub use shares::ByVertex;
pub use size::Size;
pub use tiles::{Tile, Tiles};
pub use vertices::{Laplacian, VertexSimilarity};
#[cfg(feature = "gpu")]
pub use wgpu;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;
