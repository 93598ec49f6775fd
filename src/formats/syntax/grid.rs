//! The cells of a table that may be a square of numbers, with or without names above and beside it.

use std::io::BufRead;

use csv::ByteRecord;

use super::cell::{self, Reals};
use super::header::{HEADER_WITHIN, cells_in, filled, is_comment};
use super::{Records, Text};
use crate::formats::error::Result;

/// The rows that are no comments or title, each with its line.
#[derive(Clone)]
pub(crate) struct Grid {
    pub separator: u8,
    pub rows: Vec<ByteRecord>,
    pub lines: Vec<usize>,
}

impl Grid {
    /// Stops early where there are clearly more rows than columns, unless asked for the `whole`. Rows and last columns
    /// with nothing in them are left out, unless the square needs them or, being square too, `has_missing_cells`.
    pub fn read(mut text: Text<'_>, whole: bool, has_missing_cells: bool) -> Result<Self> {
        let head: Vec<&[u8]> = text.peek()?.split_inclusive(|&byte| byte == b'\n').take(HEADER_WITHIN).collect();
        let skipped = title_lines(&head);
        let separator = cell::separator_of(head.get(skipped).copied().unwrap_or_default());
        let bytes = head[..skipped].iter().map(|line| line.len()).sum();
        text.consume(bytes);
        let mut records = Records::new(text, separator, skipped);
        records.keeps_empty_cells = separator != b' ';
        let (mut grid, mut empty) = (Self { separator, rows: Vec::new(), lines: Vec::new() }, 0);
        while records.advance()? && (whole || grid.rows.len() - empty <= records.width() + 2) {
            let is_empty = records.cells().all(<[u8]>::is_empty);
            // More empty rows than columns are in no square.
            if !is_comment(records.cell(0)) && (!is_empty || empty < records.width()) {
                grid.rows.push(records.cells().collect());
                grid.lines.push(records.line);
                empty += usize::from(is_empty);
            }
        }
        let is_square = empty > 0 && grid.margins().is_some_and(|(above, beside)| above == beside);
        let as_given = is_square.then(|| grid.clone());
        grid.leave_out_empty();
        Ok(as_given.filter(|_| has_missing_cells || grid.margins().is_none()).unwrap_or(grid))
    }

    fn leave_out_empty(&mut self) {
        let used = |row: &ByteRecord| row.len() - row.iter().rev().take_while(|cell| cell.is_empty()).count();
        let width = self.rows.iter().map(used).max().unwrap_or(0);
        let rows = self.rows.drain(..).zip(self.lines.drain(..));
        (self.rows, self.lines) = rows.filter(|(row, _)| used(row) > 0).unzip();
        self.rows.iter_mut().for_each(|row| row.truncate(width));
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
    /// same whole numbers.
    pub fn may_be_numbered(&self) -> bool {
        fn numbers<'a>(cells: impl IntoIterator<Item = &'a [u8]>) -> Option<Vec<i64>> {
            cells.into_iter().skip(1).map(|cell| cell::whole(cell).ok()).collect()
        }
        let Some(above) = self.rows.first().and_then(numbers).filter(|above| above.is_sorted_by(|a, b| a < b)) else {
            return false;
        };
        let (left, inner) = (self.left(), || self.entries((1, 1)));
        let counts = matches!(above[..], [first @ (0 | 1), .., last] if last - first == above.len() as i64 - 1);
        let has_odd_corner = cell::is_missing(left[0]) && inner().next().is_some_and(|(_, next)| next != left[0]);
        let has_fractions = || inner().any(|(_, cell)| !cell::is_missing(cell) && cell::whole(cell).is_err());
        // The fewer the numbers, the more else must set them apart from weights that rise by chance.
        let fewest = match () {
            () if has_odd_corner || counts && has_fractions() => 2,
            () if counts || has_fractions() => 3,
            () => 8,
        };
        above.len() >= fewest && numbers(left) == Some(above)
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
    let is_number = |cell: &&String| cell.parse::<f64>().is_ok();
    let is_title = |line: &&[u8]| {
        let separator = cell::separator_of(last);
        let (own, width) = (cells_in(line, separator), cells_in(last, separator).len());
        let begins_with_word =
            own.first().is_some_and(|first| !is_number(&first) && !cell::is_missing(first.as_bytes()));
        // Names above a matrix fill every column, but perhaps the corner.
        let is_no_row = filled(&own) == 1 || !(width.saturating_sub(1)..=width).contains(&filled(&own));
        begins_with_word && width > 1 && is_no_row && 2 * own.iter().filter(is_number).count() <= filled(&own)
    };
    let begins_with_digit = |line: &&[u8]| matches!(line.trim_ascii_start(), [b'0'..=b'9' | b'-', ..]);
    head.iter().take_while(|line| is_filler(line) || !begins_with_digit(line) && is_title(line)).count()
}
