//! A matrix as CSV or plain text, with or without the regions' names above and beside it.

use csv::ByteRecord;
use ndarray::Array2;

use crate::formats::error::{Result, listed, quoted};
use crate::formats::source::Entry;
use crate::formats::syntax::Grid;
use crate::formats::syntax::cell::{self, Reals};
use crate::formats::{ReadAs, ReadOptions};
use crate::message::message;

pub(super) struct Table {
    /// NaN where a cell is missing.
    pub matrix: Array2<f64>,
    /// The line of each row.
    pub lines: Vec<usize>,
    /// Empty unless the file names them in words.
    pub regions: Vec<Vec<u8>>,
}

/// How many rows and columns of names the matrix has, if it is square.
fn margins(file: &Entry, grid: &Grid, read_as: Option<ReadAs>) -> Result<Option<(usize, usize)>> {
    match (grid.margins(), read_as) {
        (Some((0, 0)), Some(ReadAs::NamedMatrix)) => Ok(Some((1, 1))),
        (Some((0, 0)), None) if grid.may_be_numbered() => {
            let question = message![
                "the first row, ",
                listed(&grid.rows[0]),
                ", and the first column could number the regions or hold weights; pass ",
                ReadAs::NamedMatrix,
                " if they number them, or else ",
                ReadAs::Matrix
            ];
            Err(file.error(question).at(grid.lines[0]))
        }
        (margins, _) => Ok(margins),
    }
}

impl Table {
    pub fn read(file: &Entry, options: &ReadOptions) -> Result<Self> {
        let grid = file.text(|text| Grid::read(text, true, options.missing_as_zero))?;
        let width = grid.rows.last().map(ByteRecord::len).ok_or_else(|| file.error("is empty; remove it"))?;
        let margins = margins(file, &grid, options.read_as)?;
        let rows = || grid.rows.iter().zip(&grid.lines).skip(margins.map_or(0, |(above, _)| above));
        if let Some((row, &line)) = rows().find(|(row, _)| row.len() != width) {
            let (cells, start) = (row.len(), quoted(row.get(0).unwrap_or_default()));
            let problem =
                format!("has {cells} cells from {start} on, where the last row has {width}; keep only the matrix");
            return Err(file.error(problem).at(line));
        }
        let Some((above, beside)) = margins.filter(|&(above, _)| above < grid.rows.len()) else {
            let problem = format!(
                "has {} rows of {width} cells; an adjacency matrix is square, so keep only it and its regions' names",
                grid.rows.len()
            );
            return Err(file.error(problem).at(grid.lines[grid.lines.len() - 1]));
        };
        let (side, mut reals) = (width - beside, Reals::between(grid.separator));
        file.room.claim(side * side * size_of::<f64>())?;
        let mut matrix = Array2::zeros((side, side));
        for (u, (row, &line)) in rows().enumerate() {
            for (v, cell) in row.iter().skip(beside).enumerate() {
                matrix[(u, v)] = match reals.any(cell) {
                    Err(_) if cell::is_missing(cell) => f64::NAN,
                    entry => entry.map_err(|problem| file.error(problem).at(line))?,
                };
            }
        }
        let regions: Vec<&[u8]> = match (above, beside) {
            (0, 0) => Vec::new(),
            (_, 0) => grid.rows[0].iter().collect(),
            _ => rows().map(|(row, _)| &row[0]).collect(),
        };
        let regions = if grid.are_words(regions.iter().copied()) {
            regions.into_iter().map(Vec::from).collect()
        } else {
            Vec::new()
        };
        Ok(Self { matrix, lines: grid.lines[above..].to_vec(), regions })
    }
}
