//! `susan evaluate`

mod kernels;
mod splits;

use std::path::PathBuf;
use std::time::Instant;

use clap::ArgMatches;
use susan_kernel::evaluate::{Contender, Metric, Protocol, Task, evaluate};
use susan_kernel::formats::{self, ReadOptions};

use self::kernels::Recipe;
use crate::labelled::{Labelled, Use};
use crate::spelling::Given;
use crate::train::ModelArguments;
use crate::{Failure, flags, input, terminal};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// The walk kernels, with the paper's grid search
    Walks,
    /// What susan train makes, tuned inside each training part
    Model,
    /// The Weisfeiler–Lehman subtree kernel, as a baseline
    Wl,
}

#[derive(clap::Args)]
#[command(
    mut_arg("attribute", |option| option.help(
        "The integer by which vertices are compared [default: core; and label too, where susan gram would take it]"
    )),
    mut_arg("bandwidth", |option| option.value_name("δ,…").help(
        "The bandwidths to try [default: 0,1,2,3,4,5,10,15; 0 for label and wl]"
    )),
    mut_arg("lambda", |option| option.help(
        "The values of λ to try [default: 15 from 1e-5 to 1, or from 1e-6 to 5 for the exponential series, \
         moved by a power of ten for a kernel of another scale]"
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
    /// What to compare [default: walks; for numeric targets without --kernel, walks,model]
    #[arg(long, value_name = "KIND,…", value_delimiter = ',')]
    contenders: Option<Vec<Kind>>,
    /// Evaluate the files of --gram and no kernel of susan's
    #[arg(long, requires = "grams", conflicts_with_all = ["kernels", "contenders"])]
    only_grams: bool,
    /// Write a self-contained HTML report
    #[arg(short = 'o', long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write every split's test graphs and folds as JSON
    #[arg(long, value_name = "FILE")]
    save_splits: Option<PathBuf>,
    /// Write what each contender predicted for each test graph of each split
    #[arg(long, value_name = "FILE.csv")]
    predictions: Option<PathBuf>,
    /// Print the results as JSON on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    protocol: ProtocolArguments,
    #[command(flatten)]
    splits: splits::Arguments,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    input: input::Arguments,
    #[command(flatten)]
    shared: kernels::Arguments,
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

impl Arguments {
    /// Whether a kind of contender takes part.
    fn has(&self, kind: Kind, task: Task) -> bool {
        match (&self.contenders, kind) {
            (Some(kinds), _) => kinds.contains(&kind) || kind == Kind::Walks && !self.kernels.is_empty(),
            _ if self.only_grams => false,
            (None, Kind::Model) => task == Task::Regression && self.kernels.is_empty(),
            (None, kind) => kind == Kind::Walks,
        }
    }
}

pub fn run(mut arguments: Arguments, matches: &ArgMatches) -> Result<(), Failure> {
    let began = Instant::now();
    // This starts the threads. The recipes take the other options, several bandwidths among them, from `matches`.
    arguments.shared.kernel.operator.bandwidth = None;
    drop(arguments.shared.kernel.builder()?);
    let recipes = if arguments.only_grams { Vec::new() } else { Recipe::all(matches, &arguments.kernels)? };

    let outputs: Vec<_> = arguments.report.iter().chain(&arguments.save_splits).chain(&arguments.predictions).collect();
    terminal::protect(&outputs, arguments.grams.iter().chain(&arguments.splits.splits).chain([&arguments.data]))?;
    let report = arguments.report.as_deref().map(terminal::destination).transpose()?;
    let saved_splits = arguments.save_splits.as_deref().map(terminal::destination).transpose()?;
    let predictions = arguments.predictions.as_deref().map(terminal::table_destination).transpose()?;
    let kernels = recipes.iter().map(Recipe::builder).collect::<Result<Vec<_>, _>>()?;
    let of_model = Recipe::of_model(matches);
    let options =
        kernels.iter().chain([&of_model.builder()?]).fold(arguments.input.options(), ReadOptions::with_fields_of);
    let task = arguments.protocol.task.or(arguments.protocol.metric.map(Metric::task));
    let set =
        Labelled::read(&arguments.data, options.clone(), task, Use::Evaluation { taken: arguments.splits.field() })?;
    terminal::protect(&outputs, &set.data.files)?;
    let mut protocol = arguments.protocol.protocol();
    arguments.splits.apply(&mut protocol, &arguments.data, &options, &set)?;

    let (has, normalize) = (|kind| arguments.has(kind, set.targets.task()), !arguments.shared.no_normalize);
    let labelled = set.graphs.iter().any(|graph| graph.labels().is_some());
    let recipes = recipes.into_iter().filter(|_| has(Kind::Walks));
    let recipes: Vec<Recipe> = recipes.flat_map(|recipe| recipe.by_attribute(labelled)).collect();
    let mut contenders = recipes.iter().map(Recipe::contender).collect::<Result<Vec<_>, _>>()?;
    for file in &arguments.grams {
        let matrices = Contender::matrices(file.display().to_string(), formats::read_matrices(file)?);
        contenders.push(matrices.normalize(normalize));
    }
    let trainer = arguments.model.trainer(of_model.builder()?, protocol.seed);
    contenders.extend(has(Kind::Wl).then(|| Contender::subtree("WL subtree").normalize(normalize)));
    contenders.extend(has(Kind::Model).then(|| Contender::model("trained model", trainer)));
    let (input, tuning) = (Given::all::<input::Arguments>(matches), Given::all::<ModelArguments>(matches));
    if let Some(option) = tuning.first().filter(|_| !has(Kind::Model)) {
        return Err(format!("--{} is for the trained model; add it with --contenders walks,model", option.name).into());
    }
    if has(Kind::Model)
        && set.data.reading.as_ref().is_some_and(|reading| reading.is_sdf() && !reading.options().perceive)
    {
        terminal::say("note: --perceive gives the model the fields of atoms and bonds, as susan train does");
    }

    let bar;
    (bar, protocol.monitor) = terminal::progress("{percent}%");
    let mut evaluation = evaluate(&set.graphs, &set.targets, &contenders, &protocol)?.spelled(flags::flag);
    bar.finish_and_clear();
    for (recipe, outcome) in recipes.iter().zip(&mut evaluation.kernels) {
        outcome.command = Some(recipe.command(&arguments.data, &input, outcome.settings.setting)?);
    }
    if let Some(outcome) = evaluation.kernels.last_mut().filter(|_| has(Kind::Model)) {
        outcome.command = Some(of_model.train_command(&arguments.data, [input, tuning].concat())?);
    }

    // The results come first, so that a full disk does not cost them.
    if arguments.json {
        let mut json = serde_json::to_value(&evaluation)?;
        json["seconds"] = began.elapsed().as_secs_f64().into();
        json["notes"] = set.data.notes.iter().map(flags::spelled).collect();
        terminal::print(format_args!("{json:#}"))?;
    } else {
        terminal::print(&evaluation)?;
    }
    evaluation.cautions.iter().for_each(|caution| terminal::note(&caution.message()));
    if let Some(destination) = report {
        let title = arguments.data.file_name().unwrap_or(arguments.data.as_os_str()).display().to_string();
        destination.write(|file| file.write_all(evaluation.html(&title).as_bytes()))?;
    }
    if let Some(destination) = saved_splits {
        destination.write(|file| Ok(serde_json::to_writer(file, &splits::as_in_data(&evaluation.splits, &set))?))?;
    }
    if let Some(destination) = predictions {
        destination.write(|file| formats::write_table(file, splits::prediction_rows(&evaluation, &set)))?;
    }
    Ok(())
}
