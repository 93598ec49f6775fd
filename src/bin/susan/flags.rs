//! The library's messages, with options as flags.

use std::str::FromStr;

use susan_kernel::evaluate::EvaluationError;
use susan_kernel::formats::{FileError, StreamError};
use susan_kernel::train::TrainingError;
use susan_kernel::{Error, Mention, Message, OptionName, OptionValue};

use crate::Failure;

pub fn flag(mention: &Mention) -> String {
    let name = match (mention.option, &mention.value) {
        (OptionName::Directed, Some(OptionValue::Switch(false))) => return "--undirected".into(),
        (OptionName::SkipRefused, Some(OptionValue::Switch(false))) => return "--on-refusal fail".into(),
        (OptionName::SkipRefused, _) => return "--on-refusal skip".into(),
        (OptionName::AutomaticLambda, _) => return "--lambda auto".into(),
        (OptionName::Matching, _) => "match".into(),
        (OptionName::Cs, _) => "c".into(),
        (option, _) => option.as_str().replace('_', "-"),
    };
    match &mention.value {
        None | Some(OptionValue::Switch(true)) => format!("--{name}"),
        Some(OptionValue::Switch(false)) => format!("no --{name}"),
        Some(OptionValue::Number(word) | OptionValue::Choice { word, .. }) => format!("--{name} {word}"),
    }
}

pub fn spelled(message: &Message) -> String {
    message.spelled(flag)
}

pub fn of_failure(failure: &Failure) -> String {
    let message = (failure.downcast_ref().map(Error::message))
        .or_else(|| failure.downcast_ref().map(FileError::message))
        .or_else(|| failure.downcast_ref().map(StreamError::message))
        .or_else(|| failure.downcast_ref().map(TrainingError::message))
        .or_else(|| failure.downcast_ref().map(EvaluationError::message));
    message.as_ref().map_or_else(|| failure.to_string(), spelled)
}

/// For clap, which would show the library's refusal of a value as it is worded for Rust.
pub fn parse<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: Error| spelled(&error.message()))
}

/// Like [`parse`], for a type that serves several options.
pub fn parse_for<T>(
    option: OptionName,
    parse: fn(OptionName, &str) -> Result<T, Error>,
) -> impl Fn(&str) -> Result<T, String> + Clone {
    move |text| parse(option, text).map_err(|error| spelled(&error.message()))
}
