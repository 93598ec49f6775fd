//! `susan gram`

use std::ops::Bound;
use std::path::PathBuf;

use serde_json::{Value, json};
use susan_kernel::formats::{Headings, Model, Output, OutputFormat, Streamed};
use susan_kernel::ndarray::{Array3, Axis};
use susan_kernel::{Fitted, Graph, Kernel, Report, Tiles};

use crate::job::{self, Job};
use crate::plot::{Canvas, Plot};
use crate::{Failure, explain, terminal};

pub type Span = (Bound<usize>, Bound<usize>);

#[derive(clap::Args)]
#[command(mut_arg("output", |output| output.required(false).required_unless_present("plot")))]
pub struct Arguments {
    /// Only these rows, from 0 and without B
    #[arg(long, value_name = "A:B", value_parser = span, default_value = ":", hide_default_value = true)]
    rows: Span,
    /// Only these columns
    #[arg(long, value_name = "A:B", value_parser = span, default_value = ":", hide_default_value = true)]
    columns: Span,
    /// Write a .npy output in tiles of so many graphs a side; a killed run goes on from its last [default: 170 MB]
    #[arg(long, value_name = "N")]
    tile_side: Option<std::num::NonZeroUsize>,
    /// Draw the matrix, sorted by class, as .svg or .png; --output may then be left out
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Write only each row's K nearest columns, as a .csv table with their names; the matrix is never held
    #[arg(long, value_name = "K", requires = "output", conflicts_with_all = ["plot", "tile_side", "explain"])]
    top: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    job: job::Arguments,
    #[command(flatten)]
    explain: explain::Arguments,
}

fn span(text: &str) -> Result<Span, String> {
    let bound = |text: &str, bound: fn(usize) -> Bound<usize>| {
        if text.is_empty() { Some(Bound::Unbounded) } else { text.parse().ok().map(bound) }
    };
    let span =
        text.split_once(':').and_then(|(start, end)| bound(start, Bound::Included).zip(bound(end, Bound::Excluded)));
    span.ok_or_else(|| "give A:B, as in 0:100; either end may be left out".into())
}

/// The graphs behind the rows and columns that are written.
pub struct Block<'a> {
    pub fitted: &'a Fitted,
    /// All of DATA, inside the block or not.
    pub row_graphs: &'a [Graph],
    pub row_names: Vec<String>,
    pub column_names: Vec<String>,
    targets: Option<Vec<String>>,
    /// The rows and the columns of graphs that could not be read.
    pub blank: [Vec<usize>; 2],
}

impl Block<'_> {
    pub fn headings(&self) -> Headings<'_> {
        Headings { rows: &self.row_names, columns: &self.column_names, targets: self.targets.as_deref() }
    }

    pub fn blank_out(&self, matrices: &mut Array3<f64>) {
        for (axis, places) in [Axis(1), Axis(2)].into_iter().zip(&self.blank) {
            places.iter().for_each(|&place| matrices.index_axis_mut(axis, place).fill(f64::NAN));
        }
    }
}

/// What the summary says of an output. `json` is added to the report, and `lines` to its text.
pub struct Written {
    pub shape: Vec<usize>,
    pub report: Report,
    pub json: Value,
    pub lines: Vec<String>,
}

pub fn run(
    &Arguments { rows, columns, tile_side, top, ref plot, ref job, ref explain }: &Arguments,
) -> Result<(), Failure> {
    let canvas = plot.as_deref().map(Canvas::new).transpose()?;
    let (mut job, output) = Job::open(job, plot.as_ref().or(explain.gradient.as_ref()))?;
    let explanation = explain.open(output.as_ref())?;
    let streams = output.as_ref().is_some_and(|output| output.format() == OutputFormat::Npy);
    if tile_side.is_some() && !streams {
        return Err("--tile-side: only a .npy output is written in tiles".into());
    }
    if top.is_some() && output.as_ref().is_some_and(|output| output.format() != OutputFormat::Csv) {
        return Err("--top gives a table with the graphs' names; name the output .csv".into());
    }
    if job.saves_model() && !job.fitted_set().unreadable.is_empty() {
        return Err("--save-model: a model cannot hold the fitted set's unreadable graphs; mend or remove them".into());
    }
    let only = |place: usize| (Bound::Included(place), Bound::Included(place));
    let (rows, columns) = explain.alignment.map_or((rows, columns), |(row, column)| (only(row), only(column)));
    let (fitted, blank_columns) = match job.model.take() {
        Some(Model::Kernel(fitted)) => (fitted, Vec::new()),
        Some(_) => return Err("--model: this is a feature map, which susan embed applies".into()),
        None => (job.fit(Kernel::fit)?, job::unreadable(job.fitted_set(), columns)),
    };
    if let Some(explanation) = &explanation {
        explanation.check(fitted.settings().lambdas.len(), (job.data.graphs.len(), fitted.graph_count()))?;
    }
    let mut tiles = fitted.tiles(job.new_graphs(), rows, columns)?;
    if let Some(side) = tile_side {
        tiles = tiles.with_side(side.get());
    }
    job.screen(&tiles.refused(), &fitted.refused())?;
    let (lambdas, height, width) = tiles.shape();
    output.iter().try_for_each(|output| output.check_matrices(lambdas))?;
    let plot = canvas.map(|canvas| Plot::compute(canvas, &job, &fitted, rows, columns)).transpose()?;

    let Some(output) = output else {
        let report = plot.ok_or("give --output or --plot")?.write()?;
        return job.finish(Model::Kernel(fitted), &[height, width], &report, (json!({}), Vec::new()));
    };
    let block = Block {
        fitted: &fitted,
        row_graphs: &job.data.graphs,
        row_names: job::names(&job.data.graphs, rows),
        column_names: job::names(fitted.graphs(), columns),
        targets: job.targets(rows),
        blank: [job::unreadable(&job.data, rows), blank_columns],
    };
    let Written { shape, report, json, lines } = match explanation {
        Some(explanation) => explanation.write(&block, &tiles, output)?,
        None if let Some(count) = top => write_nearest(&block, tiles, count.get(), output)?,
        None if streams && tiles.count() > 1 => {
            let streamed = output.stream(&tiles, [&block.blank[0], &block.blank[1]])?;
            note_earlier_runs(&mut job, &streamed, tiles.count());
            values_written(&tiles, streamed.report, streamed.resumed_tiles)
        }
        None => {
            let mut computed = tiles.compute()?;
            block.blank_out(&mut computed.values);
            output.write(computed.values.view(), block.headings())?;
            values_written(&tiles, computed.report, 0)
        }
    };
    plot.map(Plot::write).transpose()?;
    job.finish(Model::Kernel(fitted), &shape, &report, (json, lines))
}

fn write_nearest(block: &Block<'_>, tiles: Tiles<'_>, count: usize, output: Output) -> Result<Written, Failure> {
    let mut found = tiles.nearest(count, &block.blank[1])?;
    block.blank[0].iter().for_each(|&row| found.rows[row].clear());
    let rows = found.rows.iter().enumerate().flat_map(|(row, nearest)| {
        nearest.iter().zip(1_usize..).map(move |(near, rank)| {
            let names = [&block.row_names[row], &block.column_names[near.column]];
            let cells: [&dyn ToString; 7] =
                [names[0], &rank, names[1], &near.value, &near.distance, &row, &near.column];
            cells.map(ToString::to_string)
        })
    });
    let headings = ["graph", "rank", "neighbour", "value", "distance", "row", "column"].map(String::from);
    output.write_table([headings].into_iter().chain(rows))?;
    let shape = vec![found.rows.len(), found.rows.iter().map(Vec::len).max().unwrap_or(0)];
    Ok(Written { shape, report: found.report, json: json!({}), lines: Vec::new() })
}

fn note_earlier_runs(job: &mut Job<'_>, streamed: &Streamed, tiles: usize) {
    for path in &streamed.abandoned {
        terminal::say(format_args!(
            "note: {} is from a run with other data or options, and can be deleted",
            path.display()
        ));
    }
    if streamed.damaged {
        let tile = streamed.resumed_tiles + 1;
        job.note(format!(
            "the unfinished file was damaged in tile {tile} of {tiles}, and was computed again from there"
        ));
    }
}

fn values_written(tiles: &Tiles<'_>, report: Report, resumed: usize) -> Written {
    let (lambdas, height, width) = tiles.shape();
    Written {
        shape: [lambdas, height, width][usize::from(lambdas == 1)..].to_vec(),
        report,
        json: json!({ "resumed_tiles": resumed }),
        lines: Vec::from_iter((resumed > 0).then(|| format!("resumed   after {resumed} of {} tiles", tiles.count()))),
    }
}
