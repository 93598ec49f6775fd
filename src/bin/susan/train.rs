//! `susan train`

use std::path::PathBuf;
use std::time::Instant;

use clap::ArgMatches;
use serde_json::json;
use susan_kernel::evaluate::{Metric, Task};
use susan_kernel::formats::SavedPredictor;
use susan_kernel::train::{Covariance, Predictor, Trainer};
use susan_kernel::{Attribute, EdgeWeight, KernelBuilder, KernelSpec};

use crate::job::OnRefusal;
use crate::labelled::{Labelled, Use};
use crate::spelling::{Given, gram_command};
use crate::{Failure, flags, input, kernel, terminal};

#[derive(clap::Args)]
#[command(
    mut_arg("attribute", |option| option.help("An integer by which vertices are compared [default: none]")),
    mut_arg("matrix", |option| option.help("The matrix that stands for a graph [default: adjacency for molecules, otherwise normalized]")),
    mut_arg("matching", |option| option.help("How often a visited pair's similarity weighs a walk [default: per-visit]")),
    mut_arg("max_length", |option| option.help("Count only walks of at most this length [default: 6, unless --series is given]")),
    mut_arg("lambda", |option| option.value_name("X").help("The decay λ [default: tuned]")),
    mut_arg("start", |option| option.help(
        "Start weights: ones, uniform, field(FIELD) or table(FIELD, VALUE: X, …, *: X) [default: a table by label]"
    )),
    mut_arg("stop", |option| option.help("Stop weights, written like --start [default: the start weights]")),
)]
pub struct Arguments {
    /// The graphs, with a number or a class each: a table of SMILES, or any input of susan gram
    data: PathBuf,
    /// The model to write, for susan predict
    #[arg(short, long, value_name = "MODEL.json")]
    output: PathBuf,
    /// What the targets are [default: numbers if any has a fraction, or if more than 20 values include a unique one]
    #[arg(long)]
    task: Option<Task>,
    /// Decides the sample and the landmarks
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// What a graph that cannot be read does
    #[arg(long, value_name = "ACTION", default_value = "fail")]
    on_refusal: OnRefusal,
    /// Print the results as JSON on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    input: input::Arguments,
    #[command(flatten)]
    kernel: kernel::Arguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
#[group(id = "tuning")]
pub struct ModelArguments {
    /// Keep a parameter from being tuned, as in 'vertex delta(element)=0.3' or noise=0.1; `kernel` stands for all
    /// numbers of the walk kernel. May be repeated
    #[arg(long, value_name = "NAME[=X]")]
    fix: Vec<String>,
    /// Tune the kernel on about so many graphs [default: 4096, or fewer if they are large]
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// Predict through so many of the graphs [default: 3000, where there are over 10,000]
    #[arg(long, value_name = "N")]
    landmarks: Option<usize>,
}

impl ModelArguments {
    pub fn trainer(&self, kernel: KernelBuilder, seed: u64) -> Trainer {
        let trainer = Trainer::new(kernel).sample(self.sample).landmarks(self.landmarks).seed(seed);
        self.fix.iter().fold(trainer, |trainer, text| {
            // The name of a start weight has an equals sign of its own, as in `start label=6`.
            let own = usize::from(text.starts_with("start ") || text.starts_with("stop "));
            let split = text.rsplit_once('=').filter(|_| text.matches('=').count() > own);
            match split.and_then(|(name, value)| Some((name, value.trim().parse::<f64>().ok()?))) {
                Some((name, value)) => trainer.fix(name.trim(), value),
                None => trainer.fix(text, None),
            }
        })
    }
}

pub fn run(arguments: &Arguments, matches: &ArgMatches) -> Result<(), Failure> {
    let (began, builder) = (Instant::now(), arguments.kernel.builder()?);
    terminal::protect(&[&arguments.output], [&arguments.data])?;
    let destination = terminal::destination(&arguments.output)?;
    let mut options = arguments.input.options().with_fields_of(&builder);
    options.skip_unreadable = arguments.on_refusal == OnRefusal::Skip;
    let set = Labelled::read(&arguments.data, options, arguments.task, Use::Training)?;
    terminal::protect(&[&arguments.output], &set.data.files)?;

    let (bar, monitor) = terminal::progress("{percent}%");
    let predictor =
        arguments.model.trainer(builder.monitor(monitor), arguments.seed).train(&set.graphs, &set.targets)?;
    bar.finish_and_clear();
    let saved = SavedPredictor::new(predictor, Some(&set.data));
    destination.write(|file| saved.write(file))?;

    let (predictor, seconds) = (&saved.predictor, began.elapsed().as_secs_f64());
    let options = Given::all::<input::Arguments>(matches).into_iter().chain(options_of(predictor.kernel().spec()));
    let command = gram_command(&arguments.data, options)?;
    if !arguments.json {
        let output = arguments.output.display();
        return terminal::print(format_args!(
            "wrote {output} in {seconds:.2} s\n{}\n  kernel    {command}",
            summary(predictor)
        ));
    }
    let json = json!({
        "output": arguments.output.display().to_string(),
        "task": predictor.task(),
        "classes": predictor.classes(),
        "without_target": set.without_target,
        "unreadable": set.data.unreadable.len(),
        "kept": predictor.kernel().graph_count(),
        "validation": predictor.validation(),
        "parameters": predictor.kernel().parameters(),
        "covariance": predictor.covariance(),
        "command": command,
        "seconds": seconds,
        "notes": set.data.notes.iter().map(flags::spelled).collect::<Vec<_>>(),
    });
    terminal::print(format_args!("{json:#}"))
}

fn summary(predictor: &Predictor) -> String {
    let (validation, kept) = (predictor.validation(), predictor.kernel().graph_count());
    let (targets, baseline) = match predictor.classes() {
        Some(classes) => (format!("in {} classes", classes.len()), "the majority class"),
        None => ("with numeric targets".into(), "the mean"),
    };
    let landmarks = if kept < validation.graphs { format!("; {kept} landmarks") } else { String::new() };
    let mut lines = vec![
        format!("graphs    {} {targets}; tuned on {}{landmarks}", validation.graphs, validation.tuned_on),
        format!("scores    by leave-one-out cross-validation on {}", validation.scored),
    ];
    for (metric, &score) in &validation.scores {
        let usual = validation.baseline.get(metric).map(|&usual| format!(" ({baseline}: {})", metric.show(usual)));
        lines.push(format!("          {} {}{}", metric.title(), metric.show(score), usual.unwrap_or_default()));
    }
    let held = |share: f64| format!("          the 95% intervals hold {} of the targets", Metric::Accuracy.show(share));
    lines.extend(validation.coverage.map(held));
    let numbers = Covariance::NAMES.into_iter().zip(predictor.covariance().values());
    let numbers: Vec<String> = numbers.map(|(name, value)| format!("{name} {value:.2e}")).collect();
    lines.push(format!("process   {}", numbers.join(", ")));
    lines.iter().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

/// The options of `susan gram` that give a kernel. Those that it has by default are left out.
fn options_of(spec: &KernelSpec) -> Vec<Given> {
    let (is_free, listed) = (spec.marginalized.is_none(), |numbers: &Vec<f64>| {
        numbers.iter().map(f64::to_string).collect::<Vec<_>>().join(",")
    });
    fn unless_default<T: Default + PartialEq + ToString>(value: &T) -> Option<String> {
        (*value != T::default()).then(|| value.to_string())
    }
    let edge_weight = match spec.edge_weight {
        EdgeWeight::Column(column) => Some(column.to_string()),
        other => (other != EdgeWeight::default()).then(|| "none".into()),
    };
    let values = [
        ("attribute", Some(spec.attribute.to_string())),
        ("bandwidth", (spec.attribute != Attribute::None).then(|| spec.bandwidth.to_string())),
        ("depth", spec.depth.map(|depth| depth.to_string())),
        ("shape", spec.shape.as_ref().map(listed)),
        ("edge-weight", edge_weight),
        ("product", unless_default(&spec.product)),
        ("series", unless_default(&spec.series)),
        ("min-length", unless_default(&spec.min_length)),
        ("max-length", spec.max_length.map(|length| length.to_string())),
        ("marginalized", spec.marginalized.map(|stop| stop.to_string())),
        ("matrix", unless_default(&spec.matrix).filter(|_| is_free)),
        ("match", unless_default(&spec.matching).filter(|_| is_free)),
        ("lambda", is_free.then(|| listed(&spec.lambdas))),
        ("vertex-kernel", spec.vertex_kernel.as_ref().map(ToString::to_string)),
        ("edge-kernel", spec.edge_kernel.as_ref().map(ToString::to_string)),
        ("start", unless_default(&spec.start).filter(|_| is_free)),
        ("stop", unless_default(&spec.stop)),
    ];
    let switches = [("core-framework", spec.core_framework), ("normalize", spec.normalize)];
    let switches = switches.into_iter().filter(|&(_, on)| on).map(|(name, _)| Given::switch(name));
    values.into_iter().filter_map(|(name, value)| Some(Given::new(name, value?))).chain(switches).collect()
}
