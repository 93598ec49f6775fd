//! `susan gram`

use std::ops::Bound;
use std::path::PathBuf;

use serde_json::json;
use susan_kernel::Kernel;
use susan_kernel::formats::{Headings, Model, OutputFormat};
use susan_kernel::ndarray::Axis;

use crate::job::{self, Job};
use crate::plot::{Canvas, Plot};
use crate::{Failure, terminal};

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
    #[command(flatten)]
    job: job::Arguments,
}

fn span(text: &str) -> Result<Span, String> {
    let bound = |text: &str, bound: fn(usize) -> Bound<usize>| {
        if text.is_empty() { Some(Bound::Unbounded) } else { text.parse().ok().map(bound) }
    };
    let span =
        text.split_once(':').and_then(|(start, end)| bound(start, Bound::Included).zip(bound(end, Bound::Excluded)));
    span.ok_or_else(|| "give A:B, as in 0:100; either end may be left out".into())
}

pub fn run(&Arguments { rows, columns, tile_side, ref plot, ref job }: &Arguments) -> Result<(), Failure> {
    let canvas = plot.as_deref().map(Canvas::new).transpose()?;
    let (mut job, output) = Job::open(job, plot.as_ref())?;
    let streams = output.as_ref().is_some_and(|output| output.format() == OutputFormat::Npy);
    if tile_side.is_some() && !streams {
        return Err("--tile-side: only a .npy output is written in tiles".into());
    }
    if job.saves_model() && !job.fitted_set().unreadable.is_empty() {
        return Err("--save-model: a model cannot hold the fitted set's unreadable graphs; mend or remove them".into());
    }
    let (fitted, blank_columns) = match job.model.take() {
        Some(Model::Kernel(fitted)) => (fitted, Vec::new()),
        Some(_) => return Err("--model: this is a feature map, which susan embed applies".into()),
        None => (job.fit(Kernel::fit)?, job::unreadable(job.fitted_set(), columns)),
    };
    let mut tiles = fitted.tiles(job.new_graphs(), rows, columns)?;
    if let Some(side) = tile_side {
        tiles = tiles.with_side(side.get());
    }
    job.screen(&tiles.refused(), &fitted.refused())?;
    let (blank, (lambdas, height, width)) = ([job::unreadable(&job.data, rows), blank_columns], tiles.shape());
    output.iter().try_for_each(|output| output.check_matrices(lambdas))?;
    let plot = canvas.map(|canvas| Plot::compute(canvas, &job, &fitted, rows, columns)).transpose()?;
    let (row_names, targets) = (job::names(&job.data.graphs, rows), job.targets(rows));

    let Some(output) = output else {
        let report = plot.ok_or("give --output or --plot")?.write()?;
        return job.finish(Model::Kernel(fitted), &[height, width], &report, (json!({}), Vec::new()));
    };
    let (report, resumed) = if streams && tiles.count() > 1 {
        let streamed = output.stream(&tiles, [&blank[0], &blank[1]])?;
        for path in &streamed.abandoned {
            terminal::say(format_args!(
                "note: {} is from a run with other data or options, and can be deleted",
                path.display()
            ));
        }
        if streamed.damaged {
            job.note(format!(
                "the unfinished file was damaged in tile {} of {}, and was computed again from there",
                streamed.resumed_tiles + 1,
                tiles.count()
            ));
        }
        (streamed.report, streamed.resumed_tiles)
    } else {
        let mut computed = tiles.compute()?;
        for (axis, places) in [Axis(1), Axis(2)].into_iter().zip(&blank) {
            places.iter().for_each(|&place| computed.values.index_axis_mut(axis, place).fill(f64::NAN));
        }
        let headings =
            Headings { rows: &row_names, columns: &job::names(fitted.graphs(), columns), targets: targets.as_deref() };
        output.write(computed.values.view(), headings)?;
        (computed.report, 0)
    };
    plot.map(Plot::write).transpose()?;
    let lines =
        (resumed > 0).then(|| format!("resumed   after {resumed} of {} tiles", tiles.count())).into_iter().collect();
    let shape = &[lambdas, height, width][usize::from(lambdas == 1)..];
    job.finish(Model::Kernel(fitted), shape, &report, (json!({ "resumed_tiles": resumed }), lines))
}
