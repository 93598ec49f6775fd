//! What a run did, and what its user should know.

use std::fmt;

use crate::config::{Attribute, EdgeKernel, Ends, Route, Series, Verify};
use crate::conventions::{Convention, Conventions};
use crate::error::GraphId;
use crate::message::{Message, OptionName, message};
use crate::routes::costs::Work;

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
    /// Thread-seconds that the host spent planning, submitting, reading back and finishing GPU batches.
    pub gpu_host_seconds: f64,
    /// Seconds spent mirroring the triangle and restoring the graphs' order.
    pub assembly_seconds: f64,
    /// Anything that makes the result less useful than it looks.
    pub cautions: Vec<Caution>,
    /// What the cost estimates counted, if the tuning asked for it.
    #[doc(hidden)]
    #[cfg_attr(feature = "serde", serde(skip))]
    pub work: Vec<(Work, f64)>,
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
    /// The median normalised entry is near 1, and `without` is what it would be without the length-0 term.
    MostlyAlike { lambda: f64, median: f64, without: f64 },
    /// New graphs are written in another way than the fitted ones.
    OtherConvention { convention: Convention },
    /// A graph's unnormalised values are too small for f64, and come out as 0.
    Underflow { lambda: f64, graph: GraphId },
    /// The GPU's results for these pairs failed the checks, and the CPU solved them again.
    RedoneOnCpu { pairs: u64 },
    /// A GPU failed, and the other devices finished the run.
    GpuFailed { cause: String },
    /// The job was long enough for a GPU, and the machine seems to have one, but it did not open.
    GpuUnavailable { cause: String },
    /// The reference disagreed, and the work was redone on the CPU in f64.
    Mismatch { entries: u64 },
    /// These pairs fit no binding of the GPU, or not the memory budget, and went to the CPU.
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

impl GraphData {
    /// Its name, with the options that would read it.
    fn message(self) -> Message {
        let (name, options): (_, Message) = match self {
            Self::VertexLabels => ("vertex labels", Attribute::Label.into()),
            Self::VertexAttributes => ("vertex attributes", OptionName::VertexKernel.into()),
            Self::EdgeLabels => ("edge labels", EdgeKernel::Delta.into()),
            Self::EdgeAttributes => ("edge attributes", message![OptionName::EdgeWeight, ", ", EdgeKernel::Linear]),
            Self::EdgeWeights => ("edge weights", OptionName::EdgeWeight.chosen("given", "EdgeWeight::Given").into()),
            Self::CustomAttribute => ("custom attributes", Attribute::Custom.into()),
            Self::StartWeights => ("start weights", Ends::Given.into()),
            Self::StopWeights => ("stop weights", OptionName::Stop.chosen("given", "Ends::Given").into()),
        };
        message!["{name} (", options, ")"]
    }
}

impl fmt::Display for GraphData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(f)
    }
}

impl Caution {
    /// The sentence, with the options that it names as data.
    pub fn message(&self) -> Message {
        match self {
            Self::Unused { data } => {
                message!["this kernel leaves unused: ", Message::join(data.iter().map(|data| data.message()), ", ")]
            }
            Self::WalksNegligible { lambda, share } => message![
                "at λ = {lambda}, walks are only {share:.1e} of the median graph's value, so the matrix shows little but sizes; ",
                OptionName::MinLength.set(1),
                " leaves out the length-0 term"
            ],
            Self::AllAlike { lambda } => message![
                "at λ = {lambda}, all graphs look alike: every normalised entry is nearly 1; try another ",
                OptionName::Attribute,
                ", a smaller ",
                OptionName::Bandwidth,
                " or a larger λ"
            ],
            Self::MostlyAlike { lambda, median, without } => message![
                "at λ = {lambda}, most graphs look alike: the median normalised entry is {median:.3}; ",
                OptionName::MinLength.set(1),
                " leaves out the length-0 term, and would bring it to about {without:.2}"
            ],
            Self::OtherConvention { convention } => convention.message(),
            Self::Underflow { lambda, graph } => message![
                "at λ = {lambda}, the values of {graph} are too small for f64 and come out as 0; ",
                OptionName::Normalize.switched(true),
                " keeps their digits"
            ],
            Self::RedoneOnCpu { pairs } => message![
                "the GPU's results for {pairs} pairs failed the checks, and the CPU solved them again; ",
                crate::config::Device::Cpu,
                " may be faster"
            ],
            Self::GpuFailed { cause } => message!["a GPU failed ({cause}); the run was finished without it"],
            Self::GpuUnavailable { cause } => {
                message!["no GPU was used: {cause}. ", crate::config::Device::Cpu, " does not look for one"]
            }
            Self::Mismatch { entries } => {
                message!["the reference disagreed with {entries} entries; the run was redone on the CPU in f64"]
            }
            Self::TooLargeForGpu { pairs } => message!["{pairs} pairs were too large for the GPU and went to the CPU"],
            Self::Unverified { route } => {
                message![
                    "the pairs on the {route} route were too large to sample; ",
                    Verify::All,
                    " checks them anyway"
                ]
            }
        }
    }

    pub(crate) fn of_conventions(new: &Conventions, fitted: &Conventions) -> Vec<Self> {
        new.differences_from(fitted).into_iter().map(|convention| Self::OtherConvention { convention }).collect()
    }

    /// Whether it says that the matrix tells little.
    pub(crate) fn is_degeneracy(&self) -> bool {
        matches!(
            self,
            Self::AllAlike { .. } | Self::MostlyAlike { .. } | Self::WalksNegligible { .. } | Self::Underflow { .. }
        )
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::WalksNegligible { lambda, .. }, Self::WalksNegligible { lambda: other, .. })
            | (Self::MostlyAlike { lambda, .. }, Self::MostlyAlike { lambda: other, .. })
            | (Self::Underflow { lambda, .. }, Self::Underflow { lambda: other, .. }) => lambda == other,
            _ => self == other,
        }
    }
}

impl fmt::Display for Caution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(f)
    }
}
