//! What `susan gram` can write beside the values or in their place: derivatives, shares by vertex, an alignment.

use std::io;
use std::path::PathBuf;

use ndarray_npy::WriteNpyExt;
use serde_json::json;
use susan_kernel::formats::{Destination, Headings, Output, OutputFormat};
use susan_kernel::ndarray::{ArrayView2, Axis};
use susan_kernel::{Graph, Tiles};

use crate::gram::{Block, Written};
use crate::{Failure, terminal};

#[derive(clap::Args)]
#[command(next_help_heading = "Derivatives and shares")]
#[group(id = "explain", multiple = false, requires = "output", conflicts_with_all = ["plot", "tile_side"])]
pub struct Arguments {
    /// Also write the derivatives by the kernel's numbers: a .npy of f64, by parameter, row and column
    #[arg(long, value_name = "FILE")]
    pub gradient: Option<PathBuf>,
    /// Give each row's graph a row for each vertex: the share of the walks that start there
    #[arg(long)]
    by_vertex: bool,
    /// Split one entry by the pair of vertices that walks start at; ROW and COLUMN count from 0
    #[arg(long, value_name = "ROW,COLUMN", value_parser = entry, conflicts_with_all = ["rows", "columns"])]
    pub alignment: Option<(usize, usize)>,
}

fn entry(text: &str) -> Result<(usize, usize), String> {
    let entry = text.split_once(',').and_then(|(row, column)| row.trim().parse().ok().zip(column.trim().parse().ok()));
    entry.ok_or_else(|| "give the positions of two graphs, as in 0,5".into())
}

/// One of them, with its files known to be writable.
pub enum Explanation {
    Gradient(PathBuf, Destination),
    ByVertex,
    Alignment(usize, usize),
}

impl Arguments {
    pub fn open(&self, output: Option<&Output>) -> Result<Option<Explanation>, Failure> {
        if let Some(path) = &self.gradient {
            if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) {
                return Err(
                    format!("--gradient: {} will hold a stack of matrices; name it .npy", path.display()).into()
                );
            }
            return Ok(Some(Explanation::Gradient(path.clone(), terminal::destination(path)?)));
        }
        let alignment = self.alignment.map(|(row, column)| Explanation::Alignment(row, column));
        let explanation = alignment.or(self.by_vertex.then_some(Explanation::ByVertex));
        if explanation.is_some() && output.is_some_and(|output| output.format() == OutputFormat::Libsvm) {
            return Err("--output: rows of vertices are no input for LIBSVM; write .npy or .csv".into());
        }
        Ok(explanation)
    }
}

impl Explanation {
    /// Refuses what can be seen before the block is prepared.
    pub fn check(&self, lambdas: usize, (rows, columns): (usize, usize)) -> Result<(), Failure> {
        let flag = match self {
            Self::Gradient(..) => "--gradient",
            Self::ByVertex => "--by-vertex",
            Self::Alignment(..) => "--alignment",
        };
        match *self {
            _ if lambdas > 1 => Err(format!("{flag} takes one value of --lambda, not {lambdas}").into()),
            Self::Alignment(row, column) if row >= rows || column >= columns => {
                Err(format!("{flag}: {row},{column} is outside the {rows} × {columns} matrix; count from 0").into())
            }
            _ => Ok(()),
        }
    }

    pub fn write(self, block: &Block<'_>, tiles: &Tiles<'_>, output: Output) -> Result<Written, Failure> {
        match self {
            Self::Gradient(path, destination) => gradient(block, tiles, output, (path, destination)),
            Self::ByVertex => by_vertex(block, tiles, output),
            Self::Alignment(row, column) => alignment(block, tiles, output, (row, column)),
        }
    }
}

fn gradient(
    block: &Block<'_>,
    tiles: &Tiles<'_>,
    output: Output,
    (path, destination): (PathBuf, Destination),
) -> Result<Written, Failure> {
    let mut found = tiles.gradient()?;
    let mut values = found.values.insert_axis(Axis(0));
    block.blank_out(&mut values);
    block.blank_out(&mut found.derivatives);
    // Neither file takes its place until both are whole.
    let derivatives = found.derivatives.as_standard_layout();
    let staged = destination.stage(|file| derivatives.write_npy(file).map_err(io::Error::other))?;
    output.write(values.view(), block.headings())?;
    staged.commit()?;

    let mut lines = vec![format!("gradient  {}, by", path.display())];
    let parameters = found.parameters.iter().enumerate();
    lines.extend(parameters.map(|(index, parameter)| format!("{index:>8}  {} = {}", parameter.name, parameter.value)));
    let json = json!({ "gradient": path.display().to_string(), "parameters": found.parameters });
    Ok(Written { shape: values.shape()[1..].to_vec(), report: found.report, json, lines })
}

fn by_vertex(block: &Block<'_>, tiles: &Tiles<'_>, output: Output) -> Result<Written, Failure> {
    let mut found = tiles.by_vertex()?;
    block.blank[1].iter().for_each(|&column| found.shares.column_mut(column).fill(f64::NAN));
    let counts = found.starts.windows(2).map(|pair| pair[1] - pair[0]);
    let rows: Vec<_> = block.row_names.iter().zip(counts).flat_map(|(name, count)| vertex_names(name, count)).collect();
    let shape = write_by_vertices(output, found.shares.view(), &rows, &block.column_names)?;
    Ok(Written { shape, report: found.report, json: json!({ "starts": found.starts }), lines: Vec::new() })
}

fn alignment(
    block: &Block<'_>,
    tiles: &Tiles<'_>,
    output: Output,
    (row, column): (usize, usize),
) -> Result<Written, Failure> {
    let entry = tiles.compute()?;
    let value = entry.values[(0, 0, 0)];
    let other = block.fitted.graphs().nth(column);
    let Some(other) = other.filter(|_| block.blank.iter().all(Vec::is_empty) && !value.is_nan()) else {
        return Err("--alignment: one of the two graphs is refused; --on-refusal fail says why".into());
    };
    let own = &block.row_graphs[row];
    let shares = block.fitted.alignment(own, other)?;
    let names = |names: &[String], graph: &Graph| Vec::from_iter(vertex_names(&names[0], graph.vertex_count()));
    let (rows, columns) = (names(&block.row_names, own), names(&block.column_names, other));
    let shape = write_by_vertices(output, shares.view(), &rows, &columns)?;
    Ok(Written {
        shape,
        report: entry.report,
        json: json!({ "value": value }),
        lines: vec![format!("entry     {value}")],
    })
}

fn vertex_names(graph: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |vertex| format!("{graph}:{vertex}"))
}

/// Returns the shape.
fn write_by_vertices(
    output: Output,
    shares: ArrayView2<'_, f64>,
    rows: &[String],
    columns: &[String],
) -> Result<Vec<usize>, Failure> {
    output.write(shares.as_standard_layout().view().insert_axis(Axis(0)), Headings { rows, columns, targets: None })?;
    Ok(shares.shape().to_vec())
}
