//! `susan evaluate`

mod kernels;

use std::path::PathBuf;
use std::time::Instant;

use clap::ArgMatches;
use susan_kernel::evaluate::{Contender, Metric, Protocol, Targets, Task, evaluate};
use susan_kernel::formats;

use self::kernels::Recipe;
use crate::spelling::Given;
use crate::{Failure, flags, input, kernel, terminal};

#[derive(clap::Args)]
#[command(
    mut_arg("attribute", |option| option.help(
        "The integer by which vertices are compared [default: core; and label too, where susan gram would take it]"
    )),
    mut_arg("bandwidth", |option| option.value_name("δ,…").help(
        "The bandwidths to try [default: 0,1,2,3,4,5,10,15; 0 for label and wl]"
    )),
    mut_arg("lambda", |option| option.help(
        "The values of λ to try [default: 15 from 1e-5 to 1, or from 1e-6 to 5 for the exponential series]"
    )),
    mut_arg("normalize", |option| option.hide(true)),
)]
pub struct Arguments {
    /// The graphs, with a class or a numeric target each
    data: PathBuf,
    /// A kernel to compare, as options of susan gram on top of this command's; may be repeated
    #[arg(long = "kernel", value_name = "'[NAME:] OPTIONS'", allow_hyphen_values = true)]
    kernels: Vec<String>,
    /// A Gram matrix to compare, or a stack of them to choose from; may be repeated
    #[arg(long = "gram", value_name = "FILE.npy")]
    grams: Vec<PathBuf>,
    /// Evaluate the files of --gram and no kernel of susan's
    #[arg(long, requires = "grams", conflicts_with = "kernels")]
    only_grams: bool,
    /// Write a self-contained HTML report
    #[arg(short = 'o', long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write every split's test graphs and folds as JSON
    #[arg(long, value_name = "FILE")]
    save_splits: Option<PathBuf>,
    /// Print the results as JSON on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    protocol: ProtocolArguments,
    #[command(flatten)]
    input: input::Arguments,
    #[command(flatten)]
    kernel: kernel::Arguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Protocol")]
struct ProtocolArguments {
    /// For large sets: 5 splits, 3 to 5 values of λ, bandwidths 0, 1 and 3, and C from 1 to 1e5
    #[arg(long)]
    quick: bool,
    /// Random splits into a training and a test part [default: 30]
    #[arg(long, value_name = "N")]
    repeats: Option<usize>,
    /// The test part's share of the graphs [default: 0.2]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    test_share: Option<f64>,
    /// Folds of the cross-validation on each training part [default: 3]
    #[arg(long, value_name = "N")]
    folds: Option<usize>,
    /// The values of C to try; the ridge of a regression is 1/C [default: the powers of ten from 1e-3 to 1e5]
    #[arg(short = 'C', long, value_name = "X,…", value_delimiter = ',', allow_negative_numbers = true)]
    c: Option<Vec<f64>>,
    /// What settings are chosen by and kernels compared on [default: accuracy, or r2]
    #[arg(long)]
    metric: Option<Metric>,
    /// What the targets are [default: numbers if any has a fraction, or if more than 20 values include a unique one]
    #[arg(long)]
    task: Option<Task>,
    /// Decides the splits
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Steps after which an SVM fit counts as not converged [default: 10,000 plus 100 for each graph]
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,
}

impl ProtocolArguments {
    fn protocol(&self) -> Protocol {
        let mut protocol = if self.quick { Protocol::quick() } else { Protocol::default() };
        protocol.repeats = self.repeats.unwrap_or(protocol.repeats);
        protocol.test_share = self.test_share.unwrap_or(protocol.test_share);
        protocol.folds = self.folds.unwrap_or(protocol.folds);
        protocol.cs = self.c.clone().unwrap_or(protocol.cs);
        (protocol.metric, protocol.seed, protocol.max_iterations) = (self.metric, self.seed, self.max_iterations);
        protocol
    }
}

pub fn run(mut arguments: Arguments, matches: &ArgMatches) -> Result<(), Failure> {
    let began = Instant::now();
    // This starts the threads. The recipes take the other options, several bandwidths among them, from `matches`.
    arguments.kernel.operator.bandwidth = None;
    drop(arguments.kernel.builder()?);
    let recipes = if arguments.only_grams { Vec::new() } else { Recipe::all(matches, &arguments.kernels)? };

    let outputs: Vec<_> = arguments.report.iter().chain(&arguments.save_splits).collect();
    terminal::protect(&outputs, arguments.grams.iter().chain([&arguments.data]))?;
    let report = arguments.report.as_deref().map(terminal::destination).transpose()?;
    let splits = arguments.save_splits.as_deref().map(terminal::destination).transpose()?;
    let kernels = recipes.iter().map(Recipe::builder).collect::<Result<Vec<_>, _>>()?;
    let data = arguments.input.read(&arguments.data, &kernels)?;
    terminal::protect(&outputs, &data.files)?;
    let path = arguments.data.display();
    let texts =
        data.targets.as_ref().ok_or_else(|| format!("{path} has no classes; give --class-table or --class-field"))?;
    let task = arguments.protocol.task.or(arguments.protocol.metric.map(Metric::task));
    let source = arguments.input.options().class_table.unwrap_or_else(|| arguments.data.clone());
    let targets = Targets::parse(&data.graphs, texts, task)
        .map_err(|error| format!("{}: {}", source.display(), flags::spelled(&error.message())))?;

    let labelled = data.graphs.iter().any(|graph| graph.labels().is_some());
    let recipes: Vec<Recipe> = recipes.into_iter().flat_map(|recipe| recipe.by_attribute(labelled)).collect();
    let mut contenders = recipes.iter().map(Recipe::contender).collect::<Result<Vec<_>, _>>()?;
    for file in &arguments.grams {
        contenders.push(Contender::matrices(file.display().to_string(), formats::read_matrices(file)?));
    }

    let (bar, mut protocol);
    protocol = arguments.protocol.protocol();
    (bar, protocol.monitor) = terminal::progress("{percent}%");
    let mut evaluation = evaluate(&data.graphs, &targets, &contenders, &protocol)?.spelled(flags::flag);
    bar.finish_and_clear();
    let input = Given::all::<input::Arguments>(matches);
    for (recipe, outcome) in recipes.iter().zip(&mut evaluation.kernels) {
        outcome.command = Some(recipe.command(&arguments.data, &input, outcome.settings.setting)?);
    }

    // The results come first, so that a full disk does not cost them.
    if arguments.json {
        let mut json = serde_json::to_value(&evaluation)?;
        json["seconds"] = began.elapsed().as_secs_f64().into();
        json["notes"] = data.notes.iter().map(flags::spelled).collect();
        terminal::print(format_args!("{json:#}"))?;
    } else {
        terminal::print(&evaluation)?;
    }
    evaluation.cautions.iter().for_each(|caution| terminal::note(&caution.message()));
    if let Some(destination) = report {
        let title = arguments.data.file_name().map_or_else(|| path.to_string(), |name| name.display().to_string());
        destination.write(|file| file.write_all(evaluation.html(&title).as_bytes()))?;
    }
    if let Some(destination) = splits {
        destination.write(|file| Ok(serde_json::to_writer(file, &evaluation.splits)?))?;
    }
    Ok(())
}
