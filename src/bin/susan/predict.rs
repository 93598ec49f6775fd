//! `susan predict`

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Instant;

use susan_kernel::formats::{Atom, Destination, SavedPredictor, write_table};
use susan_kernel::train::{Explanation, Predictions, Predictor};
use susan_kernel::{Device, Field, Graph, Size, Verify, label_code};

use crate::job::{self, OnRefusal};
use crate::{Failure, flags, input, kernel, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// The graphs: a table of SMILES, or any input of susan gram. It is read the way that the model's graphs were
    data: PathBuf,
    /// What susan train wrote
    #[arg(long, value_name = "MODEL.json")]
    model: PathBuf,
    /// The table to write [default: standard output]
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// Write each vertex's share of its graph's prediction to this table, and give OUT the most similar training
    /// graphs [default: beside OUT, with -shares in its name]
    #[arg(long, value_name = "SHARES.csv", num_args = 0..=1)]
    explain: Option<Option<PathBuf>>,
    /// The similar training graphs that --explain lists
    #[arg(long, value_name = "N", default_value_t = 3, requires = "explain")]
    similar: usize,
    /// What a graph that cannot be read or compared does
    #[arg(long, value_name = "ACTION", default_value = "fail")]
    on_refusal: OnRefusal,
    #[command(flatten)]
    input: input::Arguments,
    /// Threads [default: all cores]
    #[arg(long, value_name = "N", help_heading = "Running")]
    threads: Option<usize>,
    /// The most memory for results and scratch, such as 500M or 2G [default: what the system and its limits leave]
    #[arg(long, value_name = "SIZE", value_parser = flags::parse::<Size>, help_heading = "Running")]
    memory: Option<Size>,
    /// Where pairs are solved
    #[arg(long, default_value_t, help_heading = "Running")]
    device: Device,
    /// Which results the reference recomputes
    #[arg(long, default_value_t, help_heading = "Running")]
    verify: Verify,
}

impl Arguments {
    fn shares_path(&self) -> Result<Option<PathBuf>, Failure> {
        match (&self.explain, &self.output) {
            (Some(None), None) => Err("--explain: name a file for the shares, or give --output".into()),
            (Some(None), Some(output)) => {
                let stem = output.file_stem().unwrap_or_default().display();
                Ok(Some(output.with_file_name(format!("{stem}-shares.csv"))))
            }
            (path, _) => Ok(path.clone().flatten()),
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (began, shares_path, skips) =
        (Instant::now(), arguments.shares_path()?, arguments.on_refusal == OnRefusal::Skip);
    let outputs: Vec<_> = arguments.output.iter().chain(&shares_path).collect();
    terminal::protect(&outputs, [&arguments.data, &arguments.model])?;
    let output = arguments.output.as_deref().map(terminal::table_destination).transpose()?;
    let shares = shares_path.as_deref().map(terminal::table_destination).transpose()?;
    let (bar, monitor) = terminal::progress("{percent}%");
    let runtime = kernel::with_threads(arguments.threads)?.memory(arguments.memory.map(|size| size.0));
    let runtime = runtime.device(arguments.device).verify(arguments.verify).monitor(monitor);
    let saved = SavedPredictor::read(&arguments.model, runtime)?;
    let mut options = arguments.input.options();
    (options.skip_unreadable, options.ignore_targets) = (skips, true);
    let data = saved.read_data(&arguments.data, &options)?;
    data.notes.iter().for_each(terminal::note);
    terminal::protect(&outputs, &data.files)?;

    let (predictor, names) = (&saved.predictor, job::names(&data.graphs, ..));
    let (found, mut explanations) = match shares {
        Some(_) => {
            predictor.predict_and_explain(&data.graphs, arguments.similar).map(|(found, all)| (found, Some(all)))?
        }
        None => (predictor.predict(&data.graphs)?, None),
    };
    let unreadable = data.unreadable.iter().map(|graph| (graph.index, graph.error.message()));
    let skipped: BTreeMap<_, _> =
        found.refused.iter().map(|graph| (graph.index, graph.error.message())).chain(unreadable).collect();
    if let Some(reason) = skipped.values().next().filter(|_| !skips) {
        return Err(format!("{}. --on-refusal skip predicts the other graphs", flags::spelled(reason)).into());
    }
    explanations.iter_mut().for_each(|all| skipped.keys().for_each(|&graph| all[graph] = None));
    bar.finish_and_clear();

    let similar = if explanations.is_some() { arguments.similar.min(predictor.kernel().graph_count()) } else { 0 };
    let (headings, trained) = (headings(predictor, similar), job::names(predictor.kernel().graphs(), ..));
    let row = |graph: usize| {
        let mut cells = vec![names[graph].clone()];
        cells
            .extend((!skipped.contains_key(&graph)).then(|| predicted(predictor, &found, graph)).into_iter().flatten());
        for other in explanations.iter().flat_map(|all| &all[graph]).flat_map(|explanation| &explanation.neighbours) {
            let target = predictor.targets().spelled(predictor.targets().values()[other.index]);
            cells.extend([trained[other.index].clone(), other.similarity.to_string(), target]);
        }
        cells.resize(headings.len(), String::new());
        cells
    };
    let rows = [headings.clone()].into_iter().chain((0..names.len()).map(row));
    // Neither file takes its place until both are whole.
    let stage = |(shares, all): (Destination, &Vec<_>)| {
        shares.stage(|file| write_table(file, share_rows(&data.graphs, &names, all)))
    };
    let staged = shares.zip(explanations.as_ref()).map(stage).transpose()?;
    match output {
        Some(destination) => destination.write(|file| write_table(file, rows))?,
        None => terminal::unless_unread(write_table(io::stdout().lock(), rows))?,
    }
    staged.map(|staged| staged.commit()).transpose()?;
    if arguments.output.is_some() {
        let files: Vec<String> = outputs.iter().map(|path| path.display().to_string()).collect();
        let seconds = began.elapsed().as_secs_f64();
        terminal::say(format_args!("wrote {} ({} graphs) in {seconds:.2} s", files.join(" and "), names.len()));
    }
    for (&graph, reason) in &skipped {
        terminal::say(format_args!("  skipped   {:?}: {}", names[graph], flags::spelled(reason)));
    }
    Ok(())
}

fn headings(predictor: &Predictor, similar: usize) -> Vec<String> {
    let first = ["graph", if predictor.classes().is_some() { "class" } else { "prediction" }].map(String::from);
    let probabilities = predictor.classes().into_iter().flatten().map(|class| format!("probability_{class}"));
    let neighbours =
        (1..=similar).flat_map(|rank| ["similar", "similarity", "target"].map(|name| format!("{name}_{rank}")));
    first.into_iter().chain(probabilities).chain(["deviation".into()]).chain(neighbours).collect()
}

fn predicted(predictor: &Predictor, found: &Predictions, graph: usize) -> Vec<String> {
    let numbers = found.probabilities.row(graph).into_iter().chain([&found.deviations[graph]]);
    [predictor.targets().spelled(found.values[graph])].into_iter().chain(numbers.map(f64::to_string)).collect()
}

/// A graph's rows add up to its prediction.
fn share_rows(
    graphs: &[Graph],
    names: &[String],
    explanations: &[Option<Explanation>],
) -> impl Iterator<Item = [String; 5]> {
    let explained = explanations.iter().enumerate().filter_map(|(graph, found)| Some((graph, found.as_ref()?)));
    let rows = explained.flat_map(move |(graph, Explanation { baseline, shares, .. })| {
        let row = move |vertex: String, label: String, share: &f64| {
            [graph.to_string(), names[graph].clone(), vertex, label, share.to_string()]
        };
        let label = move |vertex: usize| label(&graphs[graph], vertex).unwrap_or_default();
        let vertices =
            shares.iter().enumerate().map(move |(vertex, share)| row(vertex.to_string(), label(vertex), share));
        [row("baseline".into(), String::new(), baseline)].into_iter().chain(vertices)
    });
    [["row", "graph", "vertex", "label", "share"].map(String::from)].into_iter().chain(rows)
}

/// An atom's symbol, or a label that is one integer. A graph keeps no other text.
fn label(graph: &Graph, vertex: usize) -> Option<String> {
    let label = graph.labels().filter(|rows| rows.ncols() == 1 && !graph.has_text_labels())?[(vertex, 0)];
    let symbol = u8::try_from(label).map(|element| Atom { element, charge: 0, hydrogens: 0 }.symbol()).ok();
    let is_it = |symbol: &&str| {
        let elements = graph.fields().find(|&(name, _)| name == "element");
        matches!(elements, Some((_, Field::Labels(codes))) if codes.get((vertex, 0)) == Some(&label_code(symbol)))
    };
    Some(symbol.filter(is_it).map_or_else(|| label.to_string(), String::from))
}
