//! Tells an edge table from an adjacency matrix, and asks where a file could be either.

use super::error::Result;
use super::layout::Format;
use super::source::Entry;
use super::syntax::{Grid, Header, Text, cell};
use super::{ReadAs, ReadOptions};
use crate::message::message;

/// Files of a folder that are looked at for one that tells.
const LOOKED_AT: usize = 64;
/// An edge list without a header has two vertices and perhaps a weight.
const MOST_EDGE_COLUMNS: usize = 3;
/// Wider than this, a table of numbers is meant as a matrix even if it is not square.
const WIDEST_EDGE_TABLE: usize = 8;

enum Kind {
    Is(Format),
    Either { line: usize },
    Neither,
}

/// `None` where no file looks like either.
pub(super) fn of(files: &[Entry], options: &ReadOptions) -> Result<Option<Format>> {
    if let Some(kind) = options.read_as {
        return Ok(Some(if kind == ReadAs::EdgeList { Format::EdgeTable } else { Format::Matrices }));
    }
    let mut open = None;
    for file in files.iter().take(LOOKED_AT) {
        match file.text(|text| kind(text, options)) {
            Ok(Kind::Is(format)) => return Ok(Some(format)),
            Ok(Kind::Either { line }) => open = open.or(Some((file, line))),
            Err(error) if files.len() == 1 => return Err(error),
            // Its reader will blame it alone.
            Ok(Kind::Neither) | Err(_) => {}
        }
    }
    match open {
        Some(_) if options.keep_diagonal || options.missing_as_zero || options.symmetrize.is_some() => {
            Ok(Some(Format::Matrices))
        }
        Some((file, line)) => {
            let question = message![
                "could be an edge list or an adjacency matrix; say which with ",
                ReadAs::EdgeList,
                " or ",
                ReadAs::Matrix
            ];
            Err(file.error(question).at(line))
        }
        None => Ok(None),
    }
}

fn kind(mut text: Text<'_>, options: &ReadOptions) -> Result<Kind> {
    match Header::names_ends(&mut text)? {
        true => Ok(Kind::Is(Format::EdgeTable)),
        false => Grid::read(text, false, options.missing_as_zero).map(|grid| kind_of_cells(&grid)),
    }
}

fn kind_of_cells(grid: &Grid) -> Kind {
    let Some(last) = grid.rows.last() else { return Kind::Neither };
    let mostly_numbers = last.iter().filter(|cell| !grid.is_entry(cell)).count() <= 2;
    let is_edge = |row: &csv::ByteRecord| {
        let is_id = |id: &[u8]| !id.is_empty() && (!grid.is_number(id) || cell::whole(id).is_ok_and(|id| id >= 0));
        let has_weight = || row.len() <= MOST_EDGE_COLUMNS && grid.is_number(&row[2]);
        row.len() >= 2 && row.iter().take(2).all(is_id) && (row.len() == 2 || row[2].starts_with(b"{") || has_weight())
    };
    // The first row may be a header with names of its own.
    let as_edges =
        grid.rows.iter().skip(usize::from(grid.rows.len() > 1 && grid.are_words(grid.rows[0].iter()))).all(is_edge);
    match grid
        .margins()
        .filter(|&margins| mostly_numbers && (!as_edges || grid.entries(margins).all(|(_, cell)| grid.is_entry(cell))))
    {
        Some(margins) if as_edges && !is_plainly_matrix(grid, margins) => Kind::Either { line: grid.lines[0] },
        Some(_) => Kind::Is(Format::Matrices),
        None if as_edges => Kind::Is(Format::EdgeTable),
        None if mostly_numbers && last.len() > WIDEST_EDGE_TABLE => Kind::Is(Format::Matrices),
        None => Kind::Neither,
    }
}

/// Whether a square of at most three columns has what a list of edges hardly would by chance.
fn is_plainly_matrix(grid: &Grid, margins: (usize, usize)) -> bool {
    let entry = |u: usize, v: usize| grid.rows[margins.0 + u].get(margins.1 + v).unwrap_or_default();
    let is = |text: &[u8], number: i64| cell::whole(text) == Ok(number);
    let all = |test: &dyn Fn(usize, usize, &[u8]) -> bool| grid.entries(margins).all(|((u, v), text)| test(u, v, text));
    let side = grid.rows.len() - margins.0;
    let is_plain = side > 2 || all(&|u, v, text| text == entry(v, u) || is(text, 0) || is(entry(v, u), 0));
    let is_binary = margins == (0, 0) && all(&|_, _, text| is(text, 0) || is(text, 1));
    is_binary || side > 1 && is_plain && all(&|u, v, text| u != v || is(text, 0))
}
