//! From `--kernel` to a contender, and from its best setting back to a `susan gram` command.

use std::path::Path;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use susan_kernel::KernelBuilder;
use susan_kernel::evaluate::{Contender, Setting};

use crate::spelling::{Given, command, gram_command};
use crate::{Failure, kernel};

/// The options that one contender can have.
#[derive(Args)]
#[group(id = "contender")]
pub struct Arguments {
    #[command(flatten)]
    pub kernel: kernel::Arguments,
    /// Leave the kernel unnormalised, so that it sees the graphs' sizes
    #[arg(long, help_heading = "Series", conflicts_with = "normalize")]
    pub no_normalize: bool,
}

/// The command's options that the trained model takes too. The others belong to the grid.
const OF_THE_MODEL: [&str; 9] =
    ["vertex-kernel", "edge-kernel", "edge-weight", "start", "stop", "tolerance", "device", "verify", "memory"];

/// A kernel as the options of `susan gram` that were given for it.
#[derive(Clone)]
pub struct Recipe {
    name: Option<String>,
    /// The command's own, which all recipes share.
    shared: Vec<Given>,
    /// Those of its `--kernel`, which override them.
    own: Vec<Given>,
    /// Whether it is one of two that differ in an attribute which was not given.
    twin: bool,
}

fn parse(words: impl IntoIterator<Item = String>) -> Result<ArgMatches, Failure> {
    let command = Arguments::augment_args(Command::new("--kernel").no_binary_name(true).disable_help_flag(true));
    let first_line =
        |error: clap::Error| error.to_string().split("\n\n").next().unwrap_or_default().replacen("error: ", "", 1);
    Ok(command.try_get_matches_from(words).map_err(first_line)?)
}

impl Recipe {
    /// One for each `--kernel`, or the command's own options alone.
    pub fn all(matches: &ArgMatches, specifications: &[String]) -> Result<Vec<Self>, Failure> {
        let mut shared = Given::all::<Arguments>(matches);
        shared.retain(|option| option.name != "threads");
        let recipe = |text: &String| -> Result<Self, Failure> {
            let named = text.split_once(':').filter(|_| !text.trim_start().starts_with('-'));
            let words = shlex::split(named.map_or(text, |(_, options)| options)).ok_or("a quotation is not closed")?;
            let own = Given::all::<Arguments>(&parse(words)?);
            if own.iter().any(|option| option.name == "threads") {
                return Err("--threads is for the whole command; give it outside".into());
            }
            Ok(Self { name: named.map(|(name, _)| name.trim().into()), shared: shared.clone(), own, twin: false })
        };
        let plain = [String::new()];
        let texts = if specifications.is_empty() { &plain } else { specifications };
        texts.iter().map(|text| recipe(text).map_err(|error| format!("--kernel {text:?}: {error}").into())).collect()
    }

    /// What the trained model starts from.
    pub fn of_model(matches: &ArgMatches) -> Self {
        let mut shared = Given::all::<Arguments>(matches);
        shared.retain(|option| OF_THE_MODEL.contains(&option.name.as_str()));
        Self { name: None, shared, own: Vec::new(), twin: false }
    }

    fn options(&self) -> impl Iterator<Item = &Given> {
        self.shared.iter().filter(|option| self.own.iter().all(|own| own.name != option.name)).chain(&self.own)
    }

    fn has(&self, name: &str) -> bool {
        self.options().any(|option| option.name == name)
    }

    /// The paper's protocol is on coreness. Where `susan gram` would compare labels, they are tried too.
    pub fn by_attribute(self, labelled: bool) -> Vec<Self> {
        if self.has("attribute") {
            return vec![self];
        }
        let twin = labelled && !["bandwidth", "vertex-kernel", "shape"].into_iter().any(|name| self.has(name));
        let with = |attribute: &str| Self {
            own: [Given::new("attribute", attribute)].into_iter().chain(self.own.clone()).collect(),
            twin,
            ..self.clone()
        };
        ["core"].into_iter().chain(twin.then_some("label")).map(with).collect()
    }

    fn name(&self) -> String {
        let attribute = self.options().filter(|option| option.name == "attribute");
        let others = self.own.iter().filter(|option| option.name != "attribute");
        let word = |option: &Given| match &option.value {
            Some(value) if ["attribute", "series"].contains(&option.name.as_str()) => value.clone(),
            Some(value) => format!("{} {value}", option.name),
            None => option.name.clone(),
        };
        let words: Vec<String> = match &self.name {
            Some(name) => [name.clone()].into_iter().chain(attribute.filter(|_| self.twin).map(word)).collect(),
            None => attribute.chain(others).map(word).collect(),
        };
        words.join(", ")
    }

    /// With the bandwidths apart, since a builder takes only one.
    fn arguments(&self) -> Result<(kernel::Arguments, Option<Vec<u64>>), Failure> {
        let mut arguments = kernel::Arguments::from_arg_matches(&parse(self.options().flat_map(Given::words))?)?;
        let bandwidths = arguments.operator.bandwidth.take();
        Ok((arguments, bandwidths))
    }

    pub fn builder(&self) -> Result<KernelBuilder, Failure> {
        self.arguments()?.0.builder()
    }

    pub fn contender(&self) -> Result<Contender, Failure> {
        let (arguments, bandwidths) = self.arguments()?;
        let automatic = arguments.lambda.as_deref() == Some("auto");
        Ok(Contender::kernel(self.name(), arguments.builder()?)
            .bandwidths(bandwidths)
            .automatic_lambda(automatic)
            .normalize(!self.has("no-normalize")))
    }

    pub fn command(&self, data: &Path, input: &[Given], setting: Setting) -> Result<String, Failure> {
        let chosen = [
            setting.bandwidth.map(|bandwidth| Given::new("bandwidth", bandwidth)),
            setting.lambda.filter(|_| !self.has("marginalized")).map(|lambda| Given::new("lambda", lambda)),
        ];
        let fixed = self
            .options()
            .filter(|option| !["bandwidth", "lambda", "normalize", "no-normalize"].contains(&option.name.as_str()));
        let options = input.iter().chain(fixed).chain(chosen.iter().flatten()).cloned();
        Ok(gram_command(data, options.chain((!self.has("no-normalize")).then(|| Given::switch("normalize"))))?)
    }

    /// For the trained model. `others` are the options for its input and its tuning.
    pub fn train_command(&self, data: &Path, others: Vec<Given>) -> Result<String, Failure> {
        Ok(command("train", data, others.into_iter().chain(self.options().cloned()), "model.json")?)
    }
}
