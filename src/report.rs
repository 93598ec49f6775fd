//! What a run did, and what its user should know.

use std::fmt;

use crate::{Attribute, GraphId, Route, Series};

/// How a result came about.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Report {
    /// The CPU's vector instructions and threads, and the GPU's name if it solved any pair.
    pub device: String,
    /// What was fixed when the kernel was fitted.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub settings: Settings,
    /// Pairs solved. Mirrored entries and graphs that lump to the same thing count once.
    pub pairs: u64,
    /// Those of them that were solved in f64.
    pub f64_pairs: u64,
    /// Those of them that a GPU had taken and the CPU had to solve again.
    pub redone_on_cpu: u64,
    /// The pairs by route and precision.
    pub routes: Vec<RouteUse>,
    /// Banded products over all pairs.
    pub products: u64,
    /// The most products that one pair took.
    pub most_steps: usize,
    /// The largest error bound, on the tolerance's scale: certified truncation plus estimated rounding.
    pub error_bound: f64,
    /// Entries that the reference recomputed.
    pub verified: u64,
    /// Thread-seconds that the host spent planning, reading back and finishing GPU batches.
    pub gpu_host_seconds: f64,
    /// Seconds spent mirroring the triangle and restoring the graphs' order.
    pub assembly_seconds: f64,
    /// Anything that makes the result less useful than it looks.
    pub cautions: Vec<Caution>,
}

/// The choices that fitting made or confirmed.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Settings {
    /// The series.
    pub series: Series,
    /// The values of λ.
    pub lambdas: Vec<f64>,
    /// Whether λ was chosen automatically.
    pub automatic_lambda: bool,
    /// What an automatic λ was chosen from, unless no walk goes on for ever.
    pub lambda_set_by: Option<Radius>,
    /// The attribute.
    pub attribute: Attribute,
    /// Whether the attribute was chosen automatically.
    pub automatic_attribute: bool,
    /// The bandwidth δ.
    pub bandwidth: u32,
    /// Whether entries are normalised.
    pub normalize: bool,
    /// The tolerance.
    pub tolerance: f64,
}

/// The largest spectral radius r among a set's products. The geometric series converges for λ < 1/r.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Radius {
    /// r.
    pub radius: f64,
    /// The graph whose product with itself has it.
    pub graph: GraphId,
}

/// The work of one route in one precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RouteUse {
    /// The route.
    pub route: Route,
    /// f64, or else f32.
    pub f64: bool,
    /// Pairs solved.
    pub pairs: u64,
}

/// Something that the caller should pass on to the user. `Display` gives a sentence with the remedy.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(tag = "kind", rename_all = "kebab-case"))]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Caution {
    /// The graphs hold data that this kernel does not read.
    Unused { data: Vec<GraphData> },
    /// The length-0 term is nearly all of the median graph's value with itself.
    WalksNegligible { lambda: f64, share: f64 },
    /// Every normalised entry is nearly 1.
    AllAlike { lambda: f64 },
    /// The GPU failed, and the CPU finished the run.
    GpuFailed { cause: String },
    /// The reference disagreed, and the work was redone on the CPU in f64.
    Mismatch { entries: u64 },
    /// These pairs fit no binding of the GPU, and went to the CPU.
    TooLargeForGpu { pairs: u64 },
    /// Every pair of this route was too large for the reference's sample.
    Unverified { route: Route },
}

/// A kind of data that a graph can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum GraphData {
    VertexLabels,
    VertexAttributes,
    EdgeLabels,
    EdgeAttributes,
    EdgeWeights,
    CustomAttribute,
    StartWeights,
    StopWeights,
}

impl fmt::Display for GraphData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::VertexLabels => "vertex labels (--attribute label)",
            Self::VertexAttributes => "vertex attributes (--vertex-kernel)",
            Self::EdgeLabels => "edge labels (--edge-kernel delta)",
            Self::EdgeAttributes => "edge attributes (--edge-weight, --edge-kernel linear)",
            Self::EdgeWeights => "edge weights (--edge-weight given)",
            Self::CustomAttribute => "custom attributes (Attribute::Custom)",
            Self::StartWeights => "start weights (Ends::Given)",
            Self::StopWeights => "stop weights (Ends::Given)",
        })
    }
}

impl Caution {
    /// The sentence, with the options that it names as data.
    pub fn message(&self) -> crate::Message {
        self.to_string().into()
    }

    /// Whether it says that the matrix tells little.
    pub(crate) fn is_degeneracy(&self) -> bool {
        matches!(self, Self::AllAlike { .. } | Self::WalksNegligible { .. })
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::WalksNegligible { lambda, .. }, Self::WalksNegligible { lambda: other, .. }) => lambda == other,
            _ => self == other,
        }
    }
}

impl fmt::Display for Caution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unused { data } => {
                write!(
                    f,
                    "this kernel leaves unused: {}",
                    data.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
                )
            }
            Self::WalksNegligible { lambda, share } => write!(
                f,
                "at λ = {lambda}, walks are only {share:.1e} of the median graph's value, so the matrix shows \
                 little but sizes; --min-length 1 leaves out the length-0 term"
            ),
            Self::AllAlike { lambda } => write!(
                f,
                "at λ = {lambda}, all graphs look alike: every normalised entry is nearly 1; \
                 try another --attribute, a smaller --bandwidth or a larger λ"
            ),
            Self::GpuFailed { cause } => write!(f, "the GPU failed ({cause}); the CPU finished the run"),
            Self::Mismatch { entries } => {
                write!(f, "the reference disagreed with {entries} entries; the run was redone on the CPU in f64")
            }
            Self::TooLargeForGpu { pairs } => write!(f, "{pairs} pairs were too large for the GPU and went to the CPU"),
            Self::Unverified { route } => {
                write!(f, "the pairs on the {route} route were too large to sample; --verify all checks them anyway")
            }
        }
    }
}
