//! `susan gram`

use std::ops::{Bound, RangeBounds};
use std::path::PathBuf;
use std::time::Instant;

use susan_kernel::formats::{Dataset, Headings, OutputFormat};
use susan_kernel::{Report, Settings};

use crate::{Failure, input, kernel, terminal};

type Span = (Bound<usize>, Bound<usize>);

#[derive(clap::Args)]
pub struct Arguments {
    /// The graphs: a TU folder or zip
    data: PathBuf,
    /// The fitted set, which gives the columns and the automatic choices; DATA gives the rows
    #[arg(long, value_name = "DATA2")]
    against: Option<PathBuf>,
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
    let output = terminal::create_output(&arguments.output, arguments.format)?;
    output.check_matrices(arguments.kernel.lambdas()?.map_or(1, |lambdas| lambdas.len()))?;

    let data = arguments.input.read(&arguments.data)?;
    let against = arguments.against.as_deref().map(|path| arguments.input.read(path)).transpose()?;
    let fitted = kernel.fit(&against.as_ref().unwrap_or(&data).graphs)?;
    let computed = match against {
        Some(_) => fitted.per_lambda().cross_block(&data.graphs, arguments.rows, arguments.columns)?,
        None => fitted.per_lambda().block(arguments.rows, arguments.columns)?,
    };
    bar.finish_and_clear();
    if let [first, others @ ..] = &computed.refused[..] {
        let others =
            if others.is_empty() { String::new() } else { format!(" ({} more graphs are refused)", others.len()) };
        return Err(format!("{}{others}", first.error).into());
    }

    let (rows, columns) = (names(&data, arguments.rows), names(against.as_ref().unwrap_or(&data), arguments.columns));
    let targets = data.targets.as_ref().map(|targets| &targets[arguments.rows]);
    output.write(computed.values.view(), Headings { rows: &rows, columns: &columns, targets })?;

    let (report, seconds) = (&computed.report, began.elapsed().as_secs_f64());
    let shape = &computed.values.shape()[usize::from(report.settings.lambdas.len() == 1)..];
    if arguments.json {
        let mut json = serde_json::to_value(report)?;
        json["output"] = arguments.output.display().to_string().into();
        json["shape"] = shape.into();
        json["seconds"] = seconds.into();
        terminal::print(format_args!("{json:#}"))?;
    } else {
        let shape: Vec<String> = shape.iter().map(usize::to_string).collect();
        terminal::say(format_args!("wrote {} ({}) in {seconds:.2} s", arguments.output.display(), shape.join(" × ")));
        terminal::say(summary(report));
    }
    report.cautions.iter().for_each(|caution| terminal::say(format_args!("note: {caution}")));
    Ok(())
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
