//! Parsed options, turned back into the words that give them.

use std::path::Path;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};

/// An option that the user gave.
#[derive(Clone)]
pub struct Given {
    pub name: String,
    /// `None` for a switch.
    pub value: Option<String>,
}

impl Given {
    pub fn new(name: &str, value: impl ToString) -> Self {
        Self { name: name.into(), value: Some(value.to_string()) }
    }

    pub fn switch(name: &str) -> Self {
        Self { name: name.into(), value: None }
    }

    /// Those of the group `A` that stood on the command line.
    pub fn all<A: Args>(matches: &ArgMatches) -> Vec<Self> {
        let command = A::augment_args(Command::new(""));
        let given = command
            .get_arguments()
            .filter(|option| matches.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine));
        let spell = |option: &clap::Arg| {
            let values: Vec<_> =
                matches.get_raw(option.get_id().as_str())?.map(|value| value.to_string_lossy()).collect();
            let name = option.get_long()?;
            Some(match (option.get_action().takes_values(), option.get_value_delimiter()) {
                (false, _) => vec![Self::switch(name)],
                (true, Some(_)) => vec![Self::new(name, values.join(","))],
                (true, None) => values.iter().map(|value| Self::new(name, value)).collect(),
            })
        };
        given.filter_map(spell).flatten().collect()
    }

    pub fn words(&self) -> Vec<String> {
        match &self.value {
            Some(value) if value.starts_with('-') => vec![format!("--{}={value}", self.name)],
            value => [format!("--{}", self.name)].into_iter().chain(value.clone()).collect(),
        }
    }
}

pub fn gram_command(data: &Path, options: impl IntoIterator<Item = Given>) -> Result<String, shlex::QuoteError> {
    command("gram", data, options, "gram.npy")
}

/// A whole command, as a POSIX shell takes it.
pub fn command(
    name: &str,
    data: &Path,
    options: impl IntoIterator<Item = Given>,
    output: &str,
) -> Result<String, shlex::QuoteError> {
    let data = data.display().to_string();
    let start = ["susan".into(), name.into(), if data.starts_with('-') { format!("./{data}") } else { data }];
    let words = start.into_iter().chain(options.into_iter().flat_map(|option| option.words()));
    shlex::try_join(words.collect::<Vec<_>>().iter().map(String::as_str).chain(["-o", output]))
}
