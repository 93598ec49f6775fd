//! `susan gram`

mod screen;

use std::ops::{Bound, RangeBounds};
use std::path::PathBuf;
use std::time::Instant;

use screen::{OnRefusal, Screened};
use susan_kernel::formats::{Dataset, Headings, Output, OutputFormat};
use susan_kernel::{Report, Settings};

use crate::{Failure, input, kernel, terminal};

type Span = (Bound<usize>, Bound<usize>);

#[derive(clap::Args)]
pub struct Arguments {
    /// The graphs: a TU or OGB set, an edge table, adjacency matrices, SDF or GraphML; a file, folder or zip
    data: PathBuf,
    /// The fitted set, which gives the columns and the automatic choices; DATA gives the rows
    #[arg(long, value_name = "DATA2")]
    against: Option<PathBuf>,
    /// The vertex table of DATA2
    #[arg(long, value_name = "FILE", requires = "against")]
    against_vertex_table: Option<PathBuf>,
    /// The class table of DATA2
    #[arg(long, value_name = "FILE", requires = "against")]
    against_class_table: Option<PathBuf>,
    /// What a graph that cannot be read or compared does
    #[arg(long, value_name = "ACTION", default_value = "fail")]
    on_refusal: OnRefusal,
    /// The file to write: .npy, .csv or .libsvm
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The output's format, whatever its name
    #[arg(long)]
    format: Option<OutputFormat>,
    /// Only these rows, from 0 and without B
    #[arg(long, value_name = "A:B", value_parser = span, default_value = ":", hide_default_value = true)]
    rows: Span,
    /// Only these columns
    #[arg(long, value_name = "A:B", value_parser = span, default_value = ":", hide_default_value = true)]
    columns: Span,
    /// Print the report as JSON on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: input::Arguments,
    #[command(flatten)]
    kernel: kernel::Arguments,
}

fn span(text: &str) -> Result<Span, String> {
    let bound = |text: &str, bound: fn(usize) -> Bound<usize>| {
        if text.is_empty() { Some(Bound::Unbounded) } else { text.parse().ok().map(bound) }
    };
    let span =
        text.split_once(':').and_then(|(start, end)| bound(start, Bound::Included).zip(bound(end, Bound::Excluded)));
    span.ok_or_else(|| "give A:B, as in 0:100; either end may be left out".into())
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let began = Instant::now();
    let (bar, monitor) = terminal::progress();
    let kernel = arguments.kernel.builder()?.monitor(monitor).build()?;
    terminal::protect_inputs(&arguments.output, arguments.against.as_deref().into_iter().chain([&*arguments.data]))?;
    let output = Output::create(&arguments.output, arguments.format)?;
    output.check_matrices(arguments.kernel.lambdas()?.map_or(1, |lambdas| lambdas.len()))?;
    terminal::clean_up_on_interrupt(&output)?;

    let (mut fitted, mut new) = read(arguments)?;
    let files = [&fitted].into_iter().chain(&new).flat_map(|set| &set.data.files);
    terminal::protect_inputs(&arguments.output, files.map(PathBuf::as_path))?;
    let block = (arguments.rows, arguments.columns);
    let computed = screen::compute(&kernel, &mut fitted, new.as_mut(), block, arguments.on_refusal)?;
    bar.finish_and_clear();

    let data = &new.as_ref().unwrap_or(&fitted).data;
    let (rows, columns) = (names(data, arguments.rows), names(&fitted.data, arguments.columns));
    // LIBSVM's convention for a class that is not known.
    let known = |target: &String| if target.is_empty() { "0".into() } else { target.clone() };
    let targets: Option<Vec<_>> =
        data.targets.as_ref().map(|targets| targets[arguments.rows].iter().map(known).collect());
    output.write(computed.values.view(), Headings { rows: &rows, columns: &columns, targets: targets.as_deref() })?;

    let skipped: Vec<_> = match &new {
        Some(new) => new.skipped("DATA").chain(fitted.skipped("DATA2")).collect(),
        None => fitted.skipped("DATA").collect(),
    };
    let (report, seconds) = (&computed.report, began.elapsed().as_secs_f64());
    let shape = &computed.values.shape()[usize::from(report.settings.lambdas.len() == 1)..];
    if arguments.json {
        let mut json = serde_json::to_value(report)?;
        json["output"] = arguments.output.display().to_string().into();
        json["shape"] = shape.into();
        json["seconds"] = seconds.into();
        json["skipped"] = serde_json::to_value(&skipped)?;
        terminal::print(format_args!("{json:#}"))?;
    } else {
        let shape: Vec<String> = shape.iter().map(usize::to_string).collect();
        terminal::say(format_args!("wrote {} ({}) in {seconds:.2} s", arguments.output.display(), shape.join(" × ")));
        terminal::say(summary(report));
        for graph in &skipped {
            terminal::say(format_args!("  skipped   {:?} of {}: {}", graph.name, graph.set, graph.reason));
        }
    }
    report.cautions.iter().for_each(|caution| terminal::say(format_args!("note: {caution}")));
    Ok(())
}

/// The fitted set and, with `--against`, the new graphs.
fn read(arguments: &Arguments) -> Result<(Screened, Option<Screened>), Failure> {
    let mut options = arguments.input.options();
    options.skip_unreadable = arguments.on_refusal == OnRefusal::Skip;
    let Some(against) = &arguments.against else {
        return input::read_together([(&arguments.data, &options)]).map(|[data]| (Screened::new(data), None));
    };
    let mut fitted_options = options.clone();
    fitted_options.vertex_table = arguments.against_vertex_table.clone();
    fitted_options.class_table = arguments.against_class_table.clone();
    let [new, fitted] = input::read_together([(&arguments.data, &options), (against, &fitted_options)])?;
    Ok((Screened::new(fitted), Some(Screened::new(new))))
}

fn names(data: &Dataset, span: impl RangeBounds<usize>) -> Vec<String> {
    let chosen = data.graphs.iter().enumerate().filter(|(index, _)| span.contains(index));
    chosen.map(|(index, graph)| graph.name().map_or_else(|| index.to_string(), str::to_owned)).collect()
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
