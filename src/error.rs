use std::fmt;

use crate::limits::MAX_TOLERANCE;
use crate::message::{Message, OptionName, message};

/// The result of anything in this crate that can be refused.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Which graph an error or a report means.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct GraphId {
    /// Its position, from 0, in the slice it was given in.
    pub index: usize,
    /// Its name, if it has one.
    pub name: Option<String>,
    /// Whether it is a new graph, not one of the fitted set.
    pub new: bool,
}

impl fmt::Display for GraphId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let new = if self.new { "new " } else { "" };
        match &self.name {
            Some(name) => write!(f, "{new}graph {name:?} (index {})", self.index),
            None => write!(f, "the {new}graph at index {}", self.index),
        }
    }
}

/// Why a result cannot be given. `Display` names options as a Rust caller writes them, and
/// [`message`](Self::message) lets a front end spell them its own way.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// The data given for a graph do not describe one. `edge` is the position in the edge list.
    InvalidGraph { edge: Option<usize>, problem: Message },
    /// An option is out of range, or makes no sense beside another.
    InvalidOption { option: OptionName, problem: Message },
    /// A graph lacks data that the kernel asks for, or is past a limit.
    UnsuitableGraph { graph: GraphId, problem: Message },
    /// The geometric series does not converge at this λ.
    Diverges { lambda: f64, bound: f64, graph: GraphId },
    /// Rounding alone would break the accuracy promise, even in f64.
    Inaccurate { lambda: f64, tolerance: f64, attainable: f64, graph: GraphId },
    /// A graph's walks of both signs cancel until too little but rounding is left.
    TermsCancel { lambda: f64, tolerance: f64, attainable: f64, graph: GraphId },
    /// An unnormalised value is too large for f64.
    Overflow { lambda: f64, graph: GraphId },
    /// A graph's walks weigh too little for f64 to scale them.
    Underflow { lambda: f64, graph: GraphId },
    /// The series used up its steps.
    NotConverged { lambda: f64, steps: usize, graph: GraphId },
    /// Rounding has spoilt a solve so that more steps would not help.
    Stalled { lambda: f64, graph: GraphId },
    /// The memory for the result cannot be had. Both sizes are in bytes.
    TooLarge { needed: u128, available: u64 },
    /// The memory to work on a graph, or on a pair with it, cannot be had.
    OutOfMemory { needed: u128, available: u64, graph: GraphId },
    /// The GPU was asked for and cannot be had.
    NoGpu(String),
    /// The f64 CPU path and the reference disagree.
    Verification { graph: GraphId, problem: String },
    /// The caller cancelled the run.
    Cancelled,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(f)
    }
}

impl std::error::Error for Error {}

impl Error {
    /// The cause and the remedy, with the options that they name as data.
    pub fn message(&self) -> Message {
        use OptionName::{Columns, Device, Lambda, Memory, MinLength, Normalize, Rows, Series, Tolerance};

        let at = |lambda: &f64| message!["at ", Lambda.set(shortest(*lambda))];
        let can_be_met = |attainable: &f64| match *attainable <= MAX_TOLERANCE {
            true => message![Tolerance.set(format!("{attainable:.0e}")), " can be met, or take"],
            false => message!["take"],
        };
        match self {
            Self::InvalidGraph { problem, .. } => problem.clone(),
            Self::InvalidOption { option, problem } => message![*option, ": ", problem],
            Self::UnsuitableGraph { graph, problem } => message!["{graph} ", problem],
            Self::Diverges { lambda, bound, graph } => {
                let bound = round_down(*bound, 6);
                message![
                    Lambda.set(shortest(*lambda)),
                    " is too large: the geometric series converges only below {bound}, a bound set by {graph}. \
                     Take a smaller λ or ",
                    Series.chosen("exponential", "Series::Exponential")
                ]
            }
            Self::Inaccurate { lambda, tolerance, attainable, graph } => message![
                at(lambda),
                ", f64 cannot hold ",
                Tolerance.set(format!("{tolerance:e}")),
                " for {graph}; ",
                can_be_met(attainable),
                " a smaller λ"
            ],
            Self::TermsCancel { lambda, tolerance, attainable, graph } => message![
                at(lambda),
                ", the positive and negative walks of {graph} cancel, and that cancellation leaves too few digits for ",
                Tolerance.set(format!("{tolerance:e}")),
                "; ",
                can_be_met(attainable),
                " a smaller λ or a smaller ",
                MinLength
            ],
            Self::Overflow { lambda, graph } => message![
                at(lambda),
                " a value of {graph} overflows f64. Use ",
                Normalize.switched(true),
                " or a smaller λ"
            ],
            Self::Underflow { lambda, graph } => {
                message![at(lambda), " the walks of {graph} underflow f64. Take a larger λ, or rescale its weights"]
            }
            Self::NotConverged { lambda, steps, graph } => {
                message![at(lambda), " the series for {graph} did not settle in {steps} steps. Take a smaller λ"]
            }
            Self::Stalled { lambda, graph } => message![
                at(lambda),
                " rounding keeps the series for {graph} from settling. Take a smaller λ or a larger ",
                Tolerance
            ],
            Self::TooLarge { needed, available } => {
                let (needed, available) = (Bytes(*needed), Bytes((*available).into()));
                message![
                    "the result needs {needed} and {available} of memory is available. Compute it in blocks with ",
                    Rows,
                    " and ",
                    Columns,
                    ", or for fewer values of λ"
                ]
            }
            Self::OutOfMemory { needed, available, graph } => {
                let (needed, available) = (Bytes(*needed), Bytes((*available).into()));
                message![
                    "solving {graph} needs {needed} and {available} of memory is available. Leave the graph out, or \
                     raise the limit that the system or ",
                    Memory,
                    " sets"
                ]
            }
            Self::NoGpu(cause) => message![
                "no GPU can be used: {cause}. Use ",
                Device.chosen("cpu", "Device::Cpu"),
                " or ",
                Device.chosen("auto", "Device::Auto")
            ],
            Self::Verification { graph, problem } => message![
                "verification failed for {graph}: {problem}. This is a fault in susan; ",
                Device.chosen("reference", "Device::Reference"),
                " avoids it"
            ],
            Self::Cancelled => message!["cancelled"],
        }
    }

    pub(crate) fn option(option: OptionName, problem: impl Into<Message>) -> Self {
        Self::InvalidOption { option, problem: problem.into() }
    }

    /// The graph at fault, if the error has one. It can be renumbered, for graphs that were given in batches.
    pub fn graph_mut(&mut self) -> Option<&mut GraphId> {
        match self {
            Self::UnsuitableGraph { graph, .. }
            | Self::Diverges { graph, .. }
            | Self::Inaccurate { graph, .. }
            | Self::TermsCancel { graph, .. }
            | Self::Overflow { graph, .. }
            | Self::Underflow { graph, .. }
            | Self::Stalled { graph, .. }
            | Self::OutOfMemory { graph, .. }
            | Self::NotConverged { graph, .. }
            | Self::Verification { graph, .. } => Some(graph),
            _ => None,
        }
    }

    /// The same refusal, for graphs that were taken from these places among the caller's.
    pub(crate) fn among(mut self, places: &[usize]) -> Self {
        self.graph_mut().into_iter().for_each(|graph| (graph.index, graph.new) = (places[graph.index], false));
        self
    }

    /// The same refusal for another graph that lumps to the same thing.
    pub(crate) fn about(mut self, other: GraphId) -> Self {
        if let Some(graph) = self.graph_mut() {
            *graph = other;
        }
        self
    }

    pub(crate) fn graph(problem: impl Into<Message>) -> Self {
        Self::InvalidGraph { edge: None, problem: problem.into() }
    }
}

/// The positive `value` cut to `digits` significant digits, as the decimal that a person would type.
pub(crate) fn round_down(value: f64, digits: i32) -> f64 {
    let exponent = value.log10().floor() as i32 + 1 - digits;
    // The nudge keeps an exact 0.0625 that was computed as 0.06249999999 from printing as 0.0624999.
    let mantissa = (value / 10f64.powi(exponent) * (1.0 + 1e-9)).floor();
    format!("{mantissa}e{exponent}").parse().unwrap_or(value)
}

/// A number without hundreds of zeros.
fn shortest(value: f64) -> String {
    if (1e-9..1e15).contains(&value) { value.to_string() } else { format!("{value:e}") }
}

/// A size as a message gives it.
pub(crate) struct Bytes(pub u128);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 as f64 {
            bytes if bytes >= 1e9 => write!(f, "{:.1} GB", bytes / 1e9),
            bytes if bytes >= 1e6 => write!(f, "{:.0} MB", bytes / 1e6),
            bytes => write!(f, "{:.0} kB", bytes / 1e3),
        }
    }
}
