//! The cells of a table that may be a square of numbers, with or without names above and beside it.

use std::io::BufRead;

use csv::ByteRecord;

use super::cell::{self, Reals};
use super::header::{HEADER_WITHIN, cells_in, is_comment};
use super::{Records, Text, edge_list};
use crate::formats::error::Result;

/// The rows that are no comments or title, each with its line.
pub(crate) struct Grid {
    pub separator: u8,
    pub rows: Vec<ByteRecord>,
    pub lines: Vec<usize>,
    /// Whether one of the first lines names the two ends of an edge.
    pub has_edge_header: bool,
}

impl Grid {
    /// Stops early where there are clearly more rows than columns, unless asked for the `whole`.
    pub fn read(mut text: Text<'_>, whole: bool) -> Result<Self> {
        let head: Vec<&[u8]> = text.peek()?.split_inclusive(|&byte| byte == b'\n').take(HEADER_WITHIN).collect();
        let has_edge_header = edge_list::header_among(&head).is_some();
        let skipped = title_lines(&head);
        let separator = cell::separator_of(head.get(skipped).copied().unwrap_or_default());
        let bytes = head[..skipped].iter().map(|line| line.len()).sum();
        text.consume(bytes);
        let mut records = Records::new(text, separator, skipped);
        let mut grid = Self { separator, rows: Vec::new(), lines: Vec::new(), has_edge_header };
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

    pub fn is_number(&self, cell: &[u8]) -> bool {
        Reals::between(self.separator).any(cell).is_ok()
    }

    /// A number, or a sign that one is missing.
    pub fn is_entry(&self, cell: &[u8]) -> bool {
        self.is_number(cell) || cell::is_missing(cell)
    }

    pub fn are_words<'a>(&self, mut cells: impl Iterator<Item = &'a [u8]>) -> bool {
        cells.all(|cell| !self.is_entry(cell))
    }

    /// Words, or a count from 0 or 1.
    fn are_names(&self, cells: &[&[u8]]) -> bool {
        let counts_from = |first: i64| (first..).zip(cells).all(|(index, cell)| cell::whole(cell) == Ok(index));
        let is_name = |cell: &&[u8]| !cell.is_empty() && !self.is_number(cell);
        let are_words = cells.iter().all(is_name) && !cells.iter().all(|cell| cell::is_missing(cell));
        !cells.is_empty() && (are_words || counts_from(0) || counts_from(1))
    }

    fn left(&self) -> Vec<&[u8]> {
        self.rows.iter().map(|row| row.get(0).unwrap_or_default()).collect()
    }

    /// How many rows and columns of names stand before a square of numbers.
    pub fn margins(&self) -> Option<(usize, usize)> {
        let (top, width, height) = (self.rows.first()?, self.rows.last()?.len(), self.rows.len());
        let (top, left): (Vec<&[u8]>, _) = (top.iter().collect(), self.left());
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

    /// Whether the first row and column of a square could number the others: after the corner, both rise through the
    /// same whole numbers. Two such numbers are too few to tell, unless the corner is no entry of the diagonal.
    pub fn may_be_numbered(&self) -> bool {
        let (Some(top), left) = (self.rows.first(), self.left()) else { return false };
        let numbers =
            |cells: &mut dyn Iterator<Item = &[u8]>| cells.skip(1).map(cell::whole).collect::<Result<Vec<_>, _>>();
        let odd_corner = self.rows.get(1).and_then(|row| row.get(1)).is_some_and(|next| next != left[0])
            && cell::is_missing(left[0]);
        numbers(&mut top.iter()).is_ok_and(|above| {
            let counts = above.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]))
                && matches!(above[..], [0 | 1, ..]);
            let fewest = if odd_corner {
                2
            } else if counts {
                3
            } else {
                8
            };
            above.len() >= fewest && above.is_sorted_by(|a, b| a < b) && numbers(&mut left.iter().copied()) == Ok(above)
        })
    }

    /// The cells within the margins, each with its place.
    pub fn entries(&self, (above, beside): (usize, usize)) -> impl Iterator<Item = ((usize, usize), &[u8])> {
        let rows = self.rows.iter().skip(above).enumerate();
        rows.flat_map(move |(u, row)| row.iter().skip(beside).enumerate().map(move |(v, cell)| ((u, v), cell)))
    }
}

/// The comments, blank lines and title at the start. A title begins with a word, and has too few or too many cells to
/// be a row of the table that the last of these lines belongs to.
fn title_lines(head: &[&[u8]]) -> usize {
    let is_filler = |line: &&[u8]| line.trim_ascii().is_empty() || is_comment(line);
    let Some(last) = head.iter().rfind(|line| !is_filler(line)) else { return 0 };
    let separator = cell::separator_of(last);
    let cells = |line: &[u8]| cells_in(line, separator);
    let width = cells(last).len();
    let is_title = |line: &&[u8]| {
        let own = cells(line);
        let filled = own.iter().filter(|cell| !cell.is_empty()).count();
        let is_word = |cell: &String| {
            cell.parse::<f64>().is_err() && cell.contains(char::is_alphabetic) && !cell::is_missing(cell.as_bytes())
        };
        // Names above a matrix fill every column, but perhaps the corner.
        own.first().is_some_and(is_word)
            && width > 1
            && (filled == 1 || filled.abs_diff(width) > 1)
            && own.iter().filter(|cell| cell.parse::<f64>().is_ok()).count() * 2 <= filled
    };
    head.iter().take_while(|line| is_filler(line) || is_title(line)).count()
}
