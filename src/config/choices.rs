//! The named values of options. Each parses from and prints as its command-line spelling.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;
use crate::expression::{EndWeights, Expression};
use crate::message::OptionName;

macro_rules! choice {
    ($(#[$meta:meta])* $name:ident for $option:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])*
            #[cfg_attr(feature = "serde", serde(rename = $text))]
            #[cfg_attr(feature = "cli", value(name = $text))]
            $variant,)+
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $text,)+ })
            }
        }

        impl From<$name> for $crate::message::Message {
            fn from(value: $name) -> Self {
                let rust = format!("{}::{value:?}", stringify!($name));
                $crate::message::OptionName::$option.chosen(value, rust).into()
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text {
                    $($text => Ok(Self::$variant),)+
                    _ => Err(Self::Err::option(
                        $crate::message::OptionName::$option,
                        format!("{text:?} is not one of {}", [$($text),+].join(", ")),
                    )),
                }
            }
        }
    };
}
#[cfg(any(feature = "evaluate", feature = "formats"))]
pub(crate) use choice;

choice! {
    /// The weight μ(ν) of walks of length ν.
    #[derive(Default)]
    Series for Series {
        /// λ^ν
        #[default]
        Geometric = "geometric",
        /// λ^ν / ν!
        Exponential = "exponential",
    }
}

choice! {
    /// The integer by which vertices are compared.
    Attribute for Attribute {
        /// The vertex's coreness
        Core = "core",
        /// The vertex's degree
        Degree = "degree",
        /// The vertex's label
        Label = "label",
        /// All vertices match: the plain random walk kernel
        None = "none",
        /// The Weisfeiler–Lehman colour after `depth` rounds
        WeisfeilerLehman = "wl",
        /// The number of walks of length `depth` from the vertex
        Morgan = "morgan",
        /// Integers that a program attached to each graph (library only)
        #[cfg_attr(feature = "cli", value(hide = true))]
        Custom = "custom",
    }
}

impl Attribute {
    /// Whether a difference of two values means anything unless the user says so.
    pub(crate) fn is_ordered(self) -> bool {
        !matches!(self, Self::Label | Self::WeisfeilerLehman | Self::None)
    }

    pub(crate) fn has_depth(self) -> bool {
        matches!(self, Self::WeisfeilerLehman | Self::Morgan)
    }
}

choice! {
    /// Short names for the commonest edge [`Expression`]s.
    EdgeKernel for EdgeKernel {
        /// 1 for equal edge labels, otherwise 0
        Delta = "delta",
        /// The inner product of the edge attributes
        Linear = "linear",
    }
}

choice! {
    /// The matrix that stands for a graph. D holds the row sums of |A|.
    #[derive(Default)]
    Matrix for Matrix {
        /// A
        #[default]
        Adjacency = "adjacency",
        /// D⁻¹A
        Transition = "transition",
        /// D^-½ A D^-½
        Normalized = "normalized",
        /// −(D − A)
        Laplacian = "laplacian",
        /// −D^-½ (D − A) D^-½
        NormalizedLaplacian = "normalized-laplacian",
    }
}

choice! {
    /// The weight of starting, or of stopping, at each vertex.
    #[derive(Default)]
    Ends for Start {
        /// 1
        #[default]
        Ones = "ones",
        /// 1/n
        Uniform = "uniform",
        /// Weights that a program attached to each graph (library only)
        #[cfg_attr(feature = "cli", value(hide = true))]
        Given = "given",
    }
}

choice! {
    /// How often the similarity of a visited pair of vertices weighs a walk.
    #[derive(Default)]
    Matching for Matching {
        /// At both ends of every edge
        #[default]
        PerEdge = "per-edge",
        /// Once for each visit
        PerVisit = "per-visit",
    }
}

choice! {
    /// The product graph on which walks are counted.
    #[derive(Default)]
    Product for Product {
        /// Both graphs step at once
        #[default]
        Direct = "direct",
        /// One graph steps at a time
        Cartesian = "cartesian",
    }
}

choice! {
    /// The method that sums the series. All give the same value.
    #[derive(Default)]
    Solver for Solver {
        /// The fastest that applies
        #[default]
        Auto = "auto",
        /// Conjugate gradients (geometric)
        ConjugateGradients = "cg",
        /// The truncated Taylor series (exponential)
        Taylor = "taylor",
        /// The fixed-point iteration x ← q + λWx (geometric)
        FixedPoint = "fixed-point",
        /// One eigendecomposition a graph (no attribute)
        Spectral = "spectral",
        /// The Sylvester equation of each pair (geometric, no attribute)
        Sylvester = "sylvester",
        /// LU factorisation of the Kronecker system (geometric)
        Direct = "direct",
    }
}

choice! {
    /// Where pairs are solved.
    #[derive(Default)]
    Device for Device {
        /// The CPU, joined by a hardware GPU when the job is long enough to repay opening it
        #[default]
        Auto = "auto",
        /// Vector instructions on all cores
        Cpu = "cpu",
        /// The best adapter, a software one included
        Gpu = "gpu",
        /// Plain f64 with no optimisation
        Reference = "reference",
    }
}

choice! {
    /// Which results the reference recomputes.
    #[derive(Default)]
    Verify for Verify {
        /// A seeded sample from every route in use
        #[default]
        Sample = "sample",
        /// Every entry
        All = "all",
        /// None; convergence, finiteness and Cauchy–Schwarz are still checked
        Off = "off",
    }
}

choice! {
    /// The way in which a pair was solved.
    Route for Route {
        /// Vector instructions on strips of graphs, skipping blocks outside the band
        Packed = "packed",
        /// The product graph's edges, listed once, for a band that is nearly empty
        Sparse = "sparse",
        /// Inner products of each graph's counts of short words of labels, at bandwidth 0
        Words = "words",
        /// A matrix product of each graph's walk counts
        ClosedForm = "closed-form",
        /// A matrix product of a low-rank factor, whose bounds certify each entry
        LowRank = "low-rank",
        /// A shader that keeps the pair in workgroup memory
        GpuResident = "gpu-resident",
        /// Shaders that the host steps over storage buffers
        GpuStorage = "gpu-storage",
        /// The same on the band alone, where that is narrow
        GpuBand = "gpu-band",
        /// A shader for the matrix product of words or of the closed form
        GpuProduct = "gpu-product",
        /// Plain f64 steps on the Cartesian product
        Cartesian = "cartesian",
        /// A spectral, Sylvester or direct solver
        Dense = "dense",
        /// The plain f64 reference
        Reference = "reference",
    }
}

impl Route {
    /// Whether it runs in shaders.
    pub fn is_on_gpu(self) -> bool {
        matches!(self, Self::GpuResident | Self::GpuStorage | Self::GpuBand | Self::GpuProduct)
    }
}

/// Short names for the commonest vertex [`Expression`]s.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum VertexKernel {
    /// 1 for equal labels, otherwise 0.
    Delta,
    /// The inner product of the vertex attributes.
    Linear,
    /// exp(−γ‖x − y‖²) of the vertex attributes, with this γ.
    Rbf(f64),
}

impl fmt::Display for VertexKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delta => f.write_str("delta"),
            Self::Linear => f.write_str("linear"),
            Self::Rbf(gamma) => write!(f, "rbf:{gamma}"),
        }
    }
}

impl From<VertexKernel> for Expression {
    fn from(kernel: VertexKernel) -> Self {
        match kernel {
            VertexKernel::Delta => Self::delta("label"),
            VertexKernel::Linear => Self::linear("attributes"),
            VertexKernel::Rbf(gamma) => Self::rbf("attributes", gamma),
        }
    }
}

impl From<EdgeKernel> for Expression {
    fn from(kernel: EdgeKernel) -> Self {
        if kernel == EdgeKernel::Delta { VertexKernel::Delta } else { VertexKernel::Linear }.into()
    }
}

impl From<Ends> for EndWeights {
    fn from(ends: Ends) -> Self {
        match ends {
            Ends::Ones => Self::Ones,
            Ends::Uniform => Self::Uniform,
            Ends::Given => Self::Given,
        }
    }
}

impl FromStr for VertexKernel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match (text, text.strip_prefix("rbf:").map(str::parse)) {
            ("delta", _) => Ok(Self::Delta),
            ("linear", _) => Ok(Self::Linear),
            (_, Some(Ok(gamma))) => Ok(Self::Rbf(gamma)),
            _ => Err(Error::option(
                OptionName::VertexKernel,
                format!("{text:?} is not delta, linear or rbf:γ, as in rbf:0.1"),
            )),
        }
    }
}

/// Where edge weights come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum EdgeWeight {
    /// The graph's own weights, or 1 where it has none.
    #[default]
    Given,
    /// This column of the edge attributes, from 0.
    Column(usize),
    /// 1 for every edge.
    None,
}

impl FromStr for EdgeWeight {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match (text, text.parse()) {
            ("given", _) => Ok(Self::Given),
            ("none", _) => Ok(Self::None),
            (_, Ok(column)) => Ok(Self::Column(column)),
            _ => Err(Error::option(OptionName::EdgeWeight, format!("{text:?} is not a column number, given or none"))),
        }
    }
}
