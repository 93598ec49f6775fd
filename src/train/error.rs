use std::fmt;

use crate::Error;
use crate::error::Bytes;
use crate::evaluate::EvaluationError;
use crate::message::{Message, OptionName, message};

/// Why no model can be trained. `Display` names options as a Rust caller writes them, and
/// [`message`](Self::message) lets a front end spell them its own way.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum TrainingError {
    /// The targets cannot be learnt from.
    Targets(EvaluationError),
    /// An option or a graph was refused, or the caller cancelled the run.
    Kernel(Error),
}

impl fmt::Display for TrainingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(f)
    }
}

impl std::error::Error for TrainingError {}

impl TrainingError {
    /// The cause and the remedy, with the options that they name as data.
    pub fn message(&self) -> Message {
        match self {
            Self::Targets(error) => error.message(),
            Self::Kernel(Error::TooLarge { needed, available }) => {
                let (needed, available) = (Bytes(*needed), Bytes((*available).into()));
                message![
                    "the model needs {needed} and {available} of memory is available. Keep fewer graphs in it with ",
                    OptionName::Landmarks
                ]
            }
            Self::Kernel(error) => error.message(),
        }
    }
}
