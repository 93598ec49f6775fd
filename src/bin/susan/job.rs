//! What `gram` and `embed` share: the data sets, the saved model, refused graphs and the summary.

use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::path::PathBuf;
use std::time::Instant;

use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::Value;
use susan_kernel::formats::{Dataset, Destination, Model, Output, OutputFormat, SavedModel};
use susan_kernel::{Error, Graph, Kernel, KernelBuilder, Refusal, Report, Settings};

use crate::{Failure, flags, input, kernel, terminal};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum OnRefusal {
    /// End the run
    Fail,
    /// Go on without its values, and list it
    Skip,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Dtype {
    F64,
    F32,
}

#[derive(clap::Args)]
#[group(id = "job")]
pub struct Arguments {
    /// The graphs: a TU or OGB set, an edge table, adjacency matrices, SMILES, SDF or GraphML; a file, folder or zip
    data: PathBuf,
    /// The file to write: .npy, .csv or .libsvm
    #[arg(short, long, value_name = "OUT", required = true)]
    output: Option<PathBuf>,
    /// The output's format, whatever its name
    #[arg(long, requires = "output")]
    format: Option<OutputFormat>,
    /// The numbers in a .npy output; f32 adds a relative error of 6e-8
    #[arg(long, default_value = "f64", requires = "output")]
    dtype: Dtype,
    /// The fitted set, which decides the columns and the automatic choices; DATA gives the rows
    #[arg(long, value_name = "DATA2")]
    against: Option<PathBuf>,
    /// The vertex table of DATA2
    #[arg(long, value_name = "FILE", requires = "against")]
    against_vertex_table: Option<PathBuf>,
    /// The class table of DATA2
    #[arg(long, value_name = "FILE", requires = "against")]
    against_class_table: Option<PathBuf>,
    /// Apply a saved model to DATA, instead of fitting; DATA is read the way that the model's graphs were
    #[arg(long, value_name = "FILE", conflicts_with_all = ["against", "save_model"])]
    model: Option<PathBuf>,
    /// Save what was fitted, for --model
    #[arg(long, value_name = "FILE")]
    save_model: Option<PathBuf>,
    /// What a graph that cannot be read or compared does
    #[arg(long, value_name = "ACTION", default_value = "fail")]
    on_refusal: OnRefusal,
    /// Print the report as JSON on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: input::Arguments,
    #[command(flatten)]
    kernel: kernel::Arguments,
}

/// A command whose outputs are known to be writable and whose inputs have been read.
pub struct Job<'a> {
    arguments: &'a Arguments,
    /// The file that the summary names.
    written: PathBuf,
    builder: KernelBuilder,
    pub model: Option<Model>,
    pub data: Dataset,
    pub against: Option<Dataset>,
    model_destination: Option<Destination>,
    bar: ProgressBar,
    began: Instant,
    skipped: Vec<Skipped>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Skipped {
    /// `DATA`, `DATA2` or `MODEL`.
    set: &'static str,
    index: usize,
    name: String,
    reason: String,
}

impl<'a> Job<'a> {
    /// `other` is one more output, which the summary names if there is no `--output`.
    pub fn open(arguments: &'a Arguments, other: Option<&PathBuf>) -> Result<(Self, Option<Output>), Failure> {
        let (began, (bar, monitor), skip) = (
            Instant::now(),
            terminal::progress("{human_pos}/{human_len} pairs"),
            arguments.on_refusal == OnRefusal::Skip,
        );
        let builder = arguments.kernel.builder()?.monitor(monitor).skip_refused(skip);
        let kernel = builder.clone().build()?;
        let outputs: Vec<_> = arguments.save_model.iter().chain(&arguments.output).chain(other).collect();
        terminal::protect(&outputs, [&arguments.data].into_iter().chain(&arguments.against).chain(&arguments.model))?;
        let open = |path: &PathBuf| -> Result<Output, Failure> {
            let output = Output::new(terminal::destination(path)?, arguments.format)?;
            output.check_matrices(arguments.kernel.lambdas()?.map_or(1, |lambdas| lambdas.len()))?;
            Ok(if arguments.dtype == Dtype::F32 { output.in_f32()? } else { output })
        };
        let output = arguments.output.as_ref().map(open).transpose()?;
        let model_destination = arguments.save_model.as_deref().map(terminal::destination).transpose()?;

        let saved = arguments.model.as_ref().map(|path| SavedModel::read(path, builder.clone())).transpose()?;
        let mut options = arguments.input.options().with_fields_of(&builder);
        options.skip_unreadable = skip;
        let (data, against) = match (&saved, &arguments.against) {
            (Some(saved), _) => {
                let data = saved.read_data(&arguments.data, &options)?;
                data.notes.iter().for_each(terminal::note);
                (data, None)
            }
            (None, None) => input::read_together([(&arguments.data, &options)]).map(|[data]| (data, None))?,
            (None, Some(against)) => {
                let mut fitted_options = options.clone();
                fitted_options.vertex_table.clone_from(&arguments.against_vertex_table);
                fitted_options.class_table.clone_from(&arguments.against_class_table);
                let [mut data, against] =
                    input::read_together([(&arguments.data, &options), (against, &fitted_options)])?;
                // They are said now, as they may explain why the run is refused.
                for caution in kernel.other_conventions(&data.graphs, &against.graphs) {
                    terminal::note(&caution.message());
                    data.notes.push(caution.message());
                }
                (data, Some(against))
            }
        };
        let notes =
            data.notes.iter().chain(against.iter().flat_map(|against| &against.notes)).map(flags::spelled).collect();
        terminal::protect(&outputs, data.files.iter().chain(against.iter().flat_map(|against| &against.files)))?;
        let written = arguments.output.as_ref().or(other).cloned().unwrap_or_default();
        Ok((
            Self {
                arguments,
                written,
                builder,
                model: saved.map(|saved| saved.model),
                data,
                against,
                model_destination,
                bar,
                began,
                skipped: Vec::new(),
                notes,
            },
            output,
        ))
    }

    /// The set to fit on, where no model is given.
    pub fn fitted_set(&self) -> &Dataset {
        self.against.as_ref().unwrap_or(&self.data)
    }

    /// Fits on that set. Under `--on-refusal skip`, a graph ends the run only when none is left.
    pub fn fit<T>(&self, fit: impl FnOnce(&Kernel, &[Graph]) -> Result<T, Error>) -> Result<T, Failure> {
        fit(&self.builder.clone().build()?, &self.fitted_set().graphs).map_err(|error| match error {
            Error::UnsuitableGraph { .. } | Error::Diverges { .. } if self.skips_refused() => {
                flags::spelled(&error.message().then(". Every other graph of its set is refused too")).into()
            }
            error => error.into(),
        })
    }

    /// DATA, unless it is the fitted set itself.
    pub fn new_graphs(&self) -> Option<&[Graph]> {
        (self.against.is_some() || self.arguments.model.is_some()).then_some(&self.data.graphs)
    }

    /// Says it now, and in the JSON.
    pub fn note(&mut self, note: String) {
        self.bar.suspend(|| terminal::say(format_args!("note: {note}")));
        self.notes.push(note);
    }

    pub fn skips_refused(&self) -> bool {
        self.arguments.on_refusal == OnRefusal::Skip
    }

    pub fn saves_model(&self) -> bool {
        self.model_destination.is_some()
    }

    /// Notes the graphs of DATA and of the fitted set that have no values, or fails if any is not to be skipped.
    pub fn screen(&mut self, new: &[Refusal], fitted: &[Refusal]) -> Result<(), Failure> {
        if let ([first, others @ ..], OnRefusal::Fail) = (new, self.arguments.on_refusal) {
            let others =
                if others.is_empty() { String::new() } else { format!(" ({} more graphs are refused)", others.len()) };
            let first = flags::spelled(&first.error.message());
            return Err(format!("{first}{others}. --on-refusal skip computes the other rows").into());
        }
        let sets = match (&self.against, &self.arguments.model) {
            (Some(against), _) => vec![("DATA", Some(&self.data), new), ("DATA2", Some(against), fitted)],
            (_, Some(_)) => vec![("DATA", Some(&self.data), new), ("MODEL", None, fitted)],
            _ => vec![("DATA", Some(&self.data), fitted)],
        };
        for (set, data, refused) in sets {
            let unreadable =
                data.iter().flat_map(|data| &data.unreadable).map(|graph| (graph.index, graph.error.message()));
            let reasons: BTreeMap<_, _> =
                refused.iter().map(|graph| (graph.index, graph.error.message())).chain(unreadable).collect();
            let name = |index: usize| {
                data.and_then(|data| data.graphs[index].name()).map_or_else(|| index.to_string(), str::to_owned)
            };
            self.skipped.extend(reasons.into_iter().map(|(index, reason)| Skipped {
                set,
                index,
                name: name(index),
                reason: flags::spelled(&reason),
            }));
        }
        Ok(())
    }

    /// The classes of some rows.
    pub fn targets(&self, rows: impl RangeBounds<usize>) -> Option<Vec<String>> {
        // LIBSVM's convention for a class that is not known.
        let known = |target: &String| if target.is_empty() { "0".into() } else { target.clone() };
        Some(
            self.data
                .targets
                .as_ref()?
                .iter()
                .enumerate()
                .filter(|(index, _)| rows.contains(index))
                .map(|(_, target)| known(target))
                .collect(),
        )
    }

    /// Saves the model if that was asked for, and reports. `more` is added to the JSON, and `lines` to the summary.
    pub fn finish(
        self,
        model: Model,
        shape: &[usize],
        report: &Report,
        (more, lines): (Value, Vec<String>),
    ) -> Result<(), Failure> {
        self.bar.finish_and_clear();
        let saved = SavedModel::new(model, self.fitted_set());
        self.model_destination.map(|destination| destination.write(|file| saved.write(file))).transpose()?;
        let (output, seconds) = (self.written.display(), self.began.elapsed().as_secs_f64());
        // Those on conventions were said when the graphs were read.
        let cautions = report.cautions.iter().map(|caution| caution.message());
        let cautions: Vec<_> = cautions.filter(|caution| !self.notes.contains(&flags::spelled(caution))).collect();
        if self.arguments.json {
            let mut json = serde_json::to_value(report)?;
            json["output"] = output.to_string().into();
            json["shape"] = shape.into();
            json["seconds"] = seconds.into();
            json["skipped"] = serde_json::to_value(&self.skipped)?;
            json["notes"] = self.notes.into();
            more.as_object().into_iter().flatten().for_each(|(key, value)| json[key] = value.clone());
            terminal::print(format_args!("{json:#}"))?;
        } else {
            let shape: Vec<String> = shape.iter().map(usize::to_string).collect();
            terminal::say(format_args!(
                "wrote {output} ({}) in {seconds:.2} s\n{}",
                shape.join(" × "),
                summary(report)
            ));
            lines.iter().for_each(|line| terminal::say(format_args!("  {line}")));
            for graph in &self.skipped {
                terminal::say(format_args!("  skipped   {:?} of {}: {}", graph.name, graph.set, graph.reason));
            }
        }
        cautions.iter().for_each(terminal::note);
        Ok(())
    }
}

/// The names of the graphs in `span`.
pub fn names<'a>(graphs: impl IntoIterator<Item = &'a Graph>, span: impl RangeBounds<usize>) -> Vec<String> {
    let chosen = graphs.into_iter().enumerate().filter(|(index, _)| span.contains(index));
    chosen.map(|(index, graph)| graph.name().map_or_else(|| index.to_string(), str::to_owned)).collect()
}

/// The places within `span` of the graphs that could not be read. Empty graphs stand in for them.
pub fn unreadable(data: &Dataset, span: impl RangeBounds<usize>) -> Vec<usize> {
    let first = (0..data.graphs.len()).find(|index| span.contains(index)).unwrap_or(0);
    data.unreadable.iter().filter(|graph| span.contains(&graph.index)).map(|graph| graph.index - first).collect()
}

fn summary(report: &Report) -> String {
    let Settings { series, lambdas, attribute, bandwidth, .. } = &report.settings;
    let lambdas: Vec<String> = lambdas.iter().map(f64::to_string).collect();
    let chosen = match (&report.settings.lambda_set_by, report.settings.automatic_lambda) {
        (Some(largest), _) => format!(" (automatic, set by {})", largest.graph),
        (None, true) => " (automatic)".into(),
        (None, false) => String::new(),
    };
    let routes: Vec<String> = report
        .routes
        .iter()
        .map(|used| format!("{} {} {}", used.pairs, used.route, if used.f64 { "f64" } else { "f32" }))
        .collect();
    format!(
        "  kernel    attribute {attribute}{}, bandwidth {bandwidth}, {series}, λ = {}{chosen}\n  \
         device    {}\n  \
         pairs     {}; at most {} steps\n  \
         accuracy  error bound {:.1e}; {} verified on the reference",
        if report.settings.automatic_attribute { " (automatic)" } else { "" },
        lambdas.join(", "),
        report.device,
        if routes.is_empty() { "none".into() } else { routes.join(", ") },
        report.most_steps,
        report.error_bound,
        report.verified,
    )
}
