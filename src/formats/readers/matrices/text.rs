//! A matrix as CSV or plain text, with or without the regions' names above and beside it.

use csv::ByteRecord;
use ndarray::Array2;

use crate::formats::error::{Result, quoted};
use crate::formats::source::Entry;
use crate::formats::syntax::cell::{self, Reals};
use crate::formats::syntax::field::{SOURCE, TARGET};
use crate::formats::syntax::{Records, Text};

pub(super) struct Table {
    pub matrix: Array2<f64>,
    /// The line of each row.
    pub lines: Vec<usize>,
    /// Empty unless the file names them in words.
    pub regions: Vec<Vec<u8>>,
}

/// The rows that are no comments, each with its line.
struct Grid {
    separator: u8,
    rows: Vec<ByteRecord>,
    lines: Vec<usize>,
}

impl Grid {
    /// Stops early where there are clearly more rows than columns, unless asked for the `whole`.
    fn read(mut text: Text<'_>, whole: bool) -> Result<Self> {
        let is_comment = |start: &[u8]| start.starts_with(b"#") || start.starts_with(b"sep=");
        let mut lines = text.peek()?.split(|&byte| byte == b'\n');
        let first = lines.find(|line| !line.trim_ascii().is_empty() && !is_comment(line));
        let separator = cell::separator_of(first.unwrap_or_default());
        let (mut records, mut grid) =
            (Records::new(text, separator, 0), Self { separator, rows: Vec::new(), lines: Vec::new() });
        while records.advance()? && (whole || grid.rows.len() <= records.width() + 2) {
            if !is_comment(records.cell(0)) {
                grid.rows.push(records.cells().collect());
                grid.lines.push(records.line);
            }
        }
        // A separator at the end of every line makes no column.
        let filled = |row: &ByteRecord| row.len() - row.iter().rev().take_while(|cell| cell.is_empty()).count();
        let width = grid.rows.iter().map(filled).max().unwrap_or(0);
        grid.rows.iter_mut().for_each(|row| row.truncate(width));
        Ok(grid)
    }

    fn is_number(&self, cell: &[u8]) -> bool {
        Reals::between(self.separator).any(cell).is_ok()
    }

    fn are_words<'a>(&self, mut cells: impl Iterator<Item = &'a [u8]>) -> bool {
        cells.all(|cell| !cell.is_empty() && !self.is_number(cell))
    }

    /// Words, or a count from 0 or 1.
    fn are_names(&self, cells: &[&[u8]]) -> bool {
        let counts_from = |first: i64| (first..).zip(cells).all(|(index, cell)| cell::whole(cell) == Ok(index));
        !cells.is_empty() && (self.are_words(cells.iter().copied()) || counts_from(0) || counts_from(1))
    }

    /// How many rows and columns of names stand before a square of numbers.
    fn margins(&self) -> Option<(usize, usize)> {
        let (top, width, height) = (self.rows.first()?, self.rows.last()?.len(), self.rows.len());
        let top: Vec<&[u8]> = top.iter().collect();
        let left: Vec<&[u8]> = self.rows.iter().map(|row| row.get(0).unwrap_or_default()).collect();
        match height.checked_signed_diff(width)? {
            0 => {
                // R leaves out the corner above the names, and pandas leaves it empty.
                let above = &top[top.len().saturating_sub(width - 1)..];
                let has_corner = top.len() < width || !self.is_number(top[0]);
                let numbered = left[0].is_empty()
                    && above == &left[1..]
                    && above.iter().all(|id| cell::whole(id).is_ok())
                    && self.rows.get(1).and_then(|row| row.get(1)).is_some_and(|cell| self.is_number(cell));
                let named = has_corner && (numbered || self.are_names(above) && self.are_names(&left[1..]));
                Some(if named { (1, 1) } else { (0, 0) })
            }
            1 => self.are_names(&top).then_some((1, 0)),
            -1 => self.are_names(&left).then_some((0, 1)),
            _ => None,
        }
    }
}

/// Whether a table on its own is a matrix, and so no edge table.
pub(crate) fn looks_like_matrix(file: &Entry) -> Result<bool> {
    let grid = file.text(|text| Grid::read(text, false))?;
    let is_edge_header = |row: &ByteRecord| {
        let headings: Vec<_> = row.iter().map(String::from_utf8_lossy).collect();
        SOURCE.position(None, &headings).is_some() && TARGET.position(None, &headings).is_some()
    };
    let mostly_numbers = |row: &ByteRecord| row.iter().filter(|cell| !grid.is_number(cell)).count() <= 2;
    // Wider than any edge table, it is a matrix even if it is not square.
    let shaped = grid.margins().is_some() || grid.rows.last().is_some_and(|row| row.len() > 8);
    Ok(shaped && grid.rows.last().is_some_and(mostly_numbers) && !grid.rows.iter().take(30).any(is_edge_header))
}

impl Table {
    pub fn read(file: &Entry) -> Result<Self> {
        let grid = file.text(|text| Grid::read(text, true))?;
        let width = grid.rows.last().map(ByteRecord::len).ok_or_else(|| file.error("is empty; remove it"))?;
        let margins = grid.margins();
        let rows = || grid.rows.iter().zip(&grid.lines).skip(margins.map_or(0, |(above, _)| above));
        if let Some((row, &line)) = rows().find(|(row, _)| row.len() != width) {
            let (cells, start) = (row.len(), quoted(row.get(0).unwrap_or_default()));
            let problem =
                format!("has {cells} cells from {start} on, where the last row has {width}; keep only the matrix");
            return Err(file.error(problem).at(line));
        }
        let Some((above, beside)) = margins else {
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
                matrix[(u, v)] = match cell {
                    b"" | b"NA" if u == v => f64::NAN,
                    _ => reals.any(cell).map_err(|problem| file.error(problem).at(line))?,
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
