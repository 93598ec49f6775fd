use std::fmt;

use crate::error::Bytes;
use crate::message::{Message, OptionName, message};
use crate::{Error, GraphId};

/// Why an evaluation cannot be given. `Display` names options as a Rust caller writes them, and
/// [`message`](Self::message) lets a front end spell them its own way.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum EvaluationError {
    /// A setting of the protocol is out of range.
    InvalidProtocol { option: OptionName, problem: String },
    /// The targets as a whole cannot be learnt from, or split.
    UnsuitableTargets(Message),
    /// One graph's target is missing or is no number.
    InvalidTarget { graph: GraphId, problem: Message },
    /// A matrix that was given is no Gram matrix of these graphs.
    InvalidMatrix { name: String, problem: String },
    /// A contender's Gram matrix was refused.
    Kernel { name: String, error: Error },
    /// The caller cancelled the run.
    Cancelled,
}

impl fmt::Display for EvaluationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(f)
    }
}

impl std::error::Error for EvaluationError {}

impl EvaluationError {
    /// The cause and the remedy, with the options that they name as data.
    pub fn message(&self) -> Message {
        match self {
            Self::InvalidProtocol { option, problem } => message![*option, ": {problem}"],
            Self::UnsuitableTargets(problem) => problem.clone(),
            Self::InvalidTarget { graph, problem } => message!["{graph} ", problem],
            Self::InvalidMatrix { name, problem } => message!["{name}: {problem}"],
            Self::Kernel { name, error } => message!["kernel {name:?}: ", for_a_grid(error)],
            Self::Cancelled => "cancelled".into(),
        }
    }
}

/// Some remedies for one matrix do not help a search over many.
fn for_a_grid(error: &Error) -> Message {
    match error {
        Error::TooLarge { needed, available } => {
            let (needed, available) = (Bytes(*needed), Bytes((*available).into()));
            message![
                "its Gram matrices and fits need at least {needed}, and {available} of memory is available. Take fewer values of ",
                OptionName::Lambda,
                ", as ",
                OptionName::Quick,
                " does, or fewer graphs"
            ]
        }
        Error::Diverges { .. } => message![
            error.message(),
            ". No λ of the grid is left; ",
            OptionName::AutomaticLambda.switched(true),
            " finds one"
        ],
        error => error.message(),
    }
}
