//! Adjacency matrices, as connectome pipelines write them. A vertex's index is its label.

pub(super) mod npy;
mod text;

use ndarray::Array2;
use rayon::prelude::*;

use crate::formats::dataset::{Found, Item};
use crate::formats::error::{FileError, Result, quoted};
use crate::formats::layout::Layout;
use crate::formats::listing::{Built, Listing, column};
use crate::formats::room::{GRAPH_BYTES, Room, to_build};
use crate::formats::source::Entry;
use crate::formats::{ReadOptions, Symmetrize};
use crate::graph::ask_for_direction;
use crate::message::{Message, OptionName, message};

/// Mirrored entries that differ by at most this share of the largest weight differ by rounding.
const ROUNDING: f64 = 1e-5;

/// Gives the place of a row or of the whole matrix, with the matrix's name as the problem.
type Locate<'a> = &'a dyn Fn(Option<usize>) -> FileError;

pub(super) fn read(layout: &Layout, options: &ReadOptions) -> Result<Found> {
    if options.symmetrize.is_some() && options.directed == Some(true) {
        let directed = OptionName::Directed.switched(true);
        return Err(layout.error(message![
            OptionName::Symmetrize,
            " and ",
            directed,
            " contradict each other; give one"
        ]));
    }
    let mut found = Found::of(match layout.files[0].has_extension(&["npy"]) {
        true => {
            let stacks = layout.files.par_iter().map(|file| stack(file, layout.files.len() == 1, options));
            stacks.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()
        }
        false => tables(&layout.files, options),
    });
    let mut sizes =
        found.graphs.iter().filter_map(|item| Some((&item.name, item.built.as_ref().ok()?.graph.vertex_count())));
    if let Some((first, size)) = sizes.next()
        && let Some((other, other_size)) = sizes.find(|(_, other)| *other != size)
    {
        let (path, first, other) = (&layout.path, quoted(first), quoted(other));
        found
            .notes
            .push(message!["{path}: {first} has {size} regions and {other} has {other_size}; they match by index"]);
    }
    Ok(found)
}

fn stack(file: &Entry, alone: bool, options: &ReadOptions) -> Result<Vec<Item>> {
    let stack = match npy::Stack::read(file) {
        Ok(stack) => stack,
        Err(error) if alone => return Err(error),
        Err(error) => return Ok(vec![Item { name: file.stem().into(), target: None, built: Err(error) }]),
    };
    file.room.claim(stack.len().saturating_mul(GRAPH_BYTES))?;
    let item = |index: usize| {
        let name = match stack.is_single() {
            true => file.stem().into(),
            false if alone => index.to_string(),
            false => format!("{}/{index}", file.stem()),
        };
        let locate = |_| file.error(format!("matrix {index}"));
        let built = file.room.lend(stack.matrix_bytes(), || stack.matrix(index).map_err(|problem| file.error(problem)));
        Item { name, target: None, built: built.and_then(|matrix| graph(matrix, options, &file.room, &locate)) }
    };
    Ok((0..stack.len()).into_par_iter().map(item).collect())
}

fn tables(files: &[Entry], options: &ReadOptions) -> Vec<Item> {
    let read = |file: &Entry| {
        let (built, regions) = match text::Table::read(file, options) {
            Ok(table) => {
                let locate = |row: Option<usize>| file.error("the matrix").at(table.lines[row.unwrap_or(0)]);
                (graph(table.matrix, options, &file.room, &locate), table.regions)
            }
            Err(error) => (Err(error), Vec::new()),
        };
        (Item { name: file.stem().into(), target: None, built }, regions)
    };
    let (mut items, regions): (Vec<Item>, Vec<Vec<Vec<u8>>>) = files.par_iter().map(read).unzip();
    let Some(model) = regions.iter().position(|names| !names.is_empty()) else { return items };
    for ((item, file), names) in items.iter_mut().zip(files).zip(&regions) {
        if let Some((own, expected)) = names.iter().zip(&regions[model]).find(|(own, expected)| own != expected) {
            let (own, expected, model) = (quoted(own), quoted(expected), &files[model].file);
            let problem = format!("has the region {own} where {model} has {expected}; put them in one order");
            item.built = Err(file.error(problem));
        }
    }
    items
}

fn graph(mut matrix: Array2<f64>, options: &ReadOptions, room: &Room, locate: Locate<'_>) -> Result<Built> {
    if options.missing_as_zero {
        matrix.mapv_inplace(|value| if value.is_nan() { 0.0 } else { value });
    }
    let (side, entries) = (matrix.nrows(), matrix.fold(0, |count, &value| count + usize::from(value != 0.0)));
    let edges = if options.directed == Some(true) { entries } else { entries.min(side * (side + 1) / 2) };
    room.lend(to_build((side, 1), (edges, 1)), || build(&matrix, options, locate))
}

fn joined(rule: Symmetrize, value: f64, mirrored: f64) -> f64 {
    match rule {
        Symmetrize::Mean => value.midpoint(mirrored),
        Symmetrize::Max => value.max(mirrored),
        Symmetrize::Min => value.min(mirrored),
        Symmetrize::Sum => value + mirrored,
    }
}

fn build(matrix: &Array2<f64>, options: &ReadOptions, locate: Locate<'_>) -> Result<Built> {
    let blame = |row: usize, problem: Message| {
        let place = locate(Some(row));
        FileError { problem: message![place.problem, " ", problem], ..place }
    };
    let entries = || matrix.indexed_iter().filter(|((u, v), _)| u != v || options.keep_diagonal);
    if let Some(((u, v), value)) = entries().find(|(_, value)| !value.is_finite()) {
        let remedy = match () {
            () if u == v => message!["leave out ", OptionName::KeepDiagonal],
            () if value.is_nan() => {
                message!["pass ", OptionName::MissingAsZero.switched(true), " if a missing cell is no edge"]
            }
            () => "write 0 for no edge".into(),
        };
        let value = if value.is_nan() { "a missing cell or NaN".into() } else { value.to_string() };
        return Err(blame(
            u,
            message!["has {value} at [{u}, {v}], counting from 0; weights must be finite, so ", remedy],
        ));
    }
    let (mut edges, mut weights) = (Vec::new(), Vec::new());
    let directed = options.directed == Some(true);
    let off_diagonal = || entries().filter(|((u, v), value)| u != v && **value != 0.0);
    let slack = ROUNDING * off_diagonal().fold(0.0, |largest, (_, value)| value.abs().max(largest));
    let triangular = off_diagonal().all(|((u, v), _)| u < v) || off_diagonal().all(|((u, v), _)| u > v);
    let fills_in = triangular || options.directed == Some(false);
    for ((u, v), &value) in entries().filter(|((u, v), _)| directed || u <= v) {
        let weight = match matrix[(v, u)] {
            mirrored if let Some(rule) = options.symmetrize.filter(|_| u != v) => joined(rule, value, mirrored),
            mirrored if directed || mirrored == value => value,
            mirrored if fills_in && (value == 0.0 || mirrored == 0.0) => value + mirrored,
            mirrored if (value - mirrored).abs() <= slack => value.midpoint(mirrored),
            mirrored => {
                let remedy = match value == 0.0 || mirrored == 0.0 {
                    true => ask_for_direction(),
                    false => {
                        message![
                            "Pass ",
                            OptionName::Directed.switched(true),
                            " if edges go one way, or ",
                            Symmetrize::Mean,
                            " to average the two"
                        ]
                    }
                };
                return Err(blame(
                    u,
                    message![
                        "is not symmetric: it has {value} at [{u}, {v}] and {mirrored} at [{v}, {u}], counting from 0. ",
                        remedy
                    ],
                ));
            }
        };
        if weight != 0.0 {
            edges.push((u, v));
            weights.push(weight);
        }
    }
    let (vertices, labels) = (matrix.nrows(), Some(column(0..matrix.nrows() as i64)));
    let listing =
        Listing { vertices, edges, directed: Some(directed), weights: Some(weights), labels, ..Listing::default() };
    listing.build(options, |_| locate(None))
}
