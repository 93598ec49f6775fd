//! Files of bare numbers, one row a line, as TU and OGB sets have them.

use std::collections::BTreeMap;
use std::io::BufRead;

use ndarray::Array2;

use super::cell::{self, Reals};
use super::{LineNumbers, Text};
use crate::formats::error::{FileError, Result};
use crate::formats::source::Entry;
use crate::message::Message;

/// Any number of up to this many digits fits every [`Number`].
const SAFE_DIGITS: usize = 9;

pub(crate) trait Number: Copy + Default + From<u32> {
    fn read(cell: &[u8], reals: &mut Reals) -> Result<Self, String>;
}

/// An id or a count.
impl Number for u32 {
    fn read(cell: &[u8], _: &mut Reals) -> Result<Self, String> {
        let number = cell::whole(cell)?;
        number.try_into().map_err(|_| format!("{number} is no id or count, which lie within 0 to {}", u32::MAX))
    }
}

impl Number for i64 {
    fn read(cell: &[u8], _: &mut Reals) -> Result<Self, String> {
        cell::whole(cell)
    }
}

impl Number for f64 {
    fn read(cell: &[u8], reals: &mut Reals) -> Result<Self, String> {
        reals.finite(cell)
    }
}

#[derive(Default)]
pub(crate) struct Numbers<T> {
    pub file: String,
    /// Row after row.
    pub values: Vec<T>,
    pub width: usize,
    /// Whether the first row has commas with no space after them.
    pub bare_commas: bool,
    separator: u8,
    reals: Reals,
    lines: LineNumbers,
    /// The rows that could not be read, and why. They hold zeros.
    flaws: BTreeMap<usize, String>,
}

impl<T: Number> Numbers<T> {
    /// If `lenient`, a bad cell fails only the [`select`](Self::select) that takes its row.
    pub fn read(entry: &Entry, lenient: bool) -> Result<Self> {
        entry.text(|text| Self::parse(text, lenient))
    }

    /// Rows of `width` numbers, which mean `meaning`.
    pub fn read_exactly(entry: &Entry, width: usize, meaning: &str) -> Result<Self> {
        match Self::read(entry, false)? {
            table if table.len() == 0 || table.width == width => Ok(table),
            table => Err(table.error_at(0, format!("has {} values, but should hold {meaning}", table.width))),
        }
    }

    fn parse(mut text: Text<'_>, lenient: bool) -> Result<Self> {
        let (mut table, mut line) = (Self { file: text.file.into(), ..Self::default() }, 0);
        while let block @ [_, ..] = text.peek()? {
            let (mut rest, length) = (block, block.len());
            while !rest.is_empty() {
                line += 1;
                rest = match table.plain_row(rest) {
                    Some(rest) => {
                        table.lines.push(line);
                        rest
                    }
                    None => {
                        let end = rest.iter().position(|&byte| byte == b'\n').expect("blocks end with a line");
                        table.any_row(&rest[..end], line, lenient)?;
                        &rest[end + 1..]
                    }
                };
            }
            text.consume(length);
        }
        Ok(table)
    }

    /// Nearly every line is a few short runs of digits. Takes such a line, and returns what follows it.
    #[inline]
    fn plain_row<'a>(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let mut at = 0;
        for left in (0..self.width).rev() {
            let (start, mut value) = (at, 0u32);
            while let digit @ 0..=9 = text[at].wrapping_sub(b'0') {
                (value, at) = (value.wrapping_mul(10).wrapping_add(digit.into()), at + 1);
            }
            if !(1..=SAFE_DIGITS).contains(&(at - start)) || text[at] != if left == 0 { b'\n' } else { self.separator }
            {
                return None;
            }
            self.values.push(value.into());
            if left == 0 {
                return Some(&text[at + 1..]);
            }
            at += 1 + usize::from(text[at + 1] == b' ');
        }
        None
    }

    fn any_row(&mut self, line: &[u8], number: usize, lenient: bool) -> Result<()> {
        let row = self.len();
        self.values.truncate(row * self.width);
        let is_filler = |byte: &u8| byte.is_ascii_whitespace() || b",;".contains(byte);
        let Some(last) = line.iter().rposition(|byte| !is_filler(byte)) else { return Ok(()) };
        if row == 0 {
            self.separator = cell::separator_of(line);
            self.reals = Reals::between(self.separator);
            self.bare_commas = self.separator == b',' && !line.windows(2).any(|pair| pair == b", ");
        }
        self.lines.push(number);
        let (separator, mut flaw) = (self.separator, None);
        let cells = line[..=last].trim_ascii().split(|&byte| byte == separator);
        for cell in cells.filter(|cell| separator != b' ' || !cell.is_empty()).map(cell::trimmed) {
            let value = T::read(cell, &mut self.reals);
            self.values.push(value.as_ref().copied().unwrap_or_default());
            flaw = flaw.or(value.err());
        }
        let found = self.values.len() - row * self.width;
        if row == 0 {
            self.width = found;
        }
        match flaw {
            Some(problem) if !lenient => Err(self.error_at(row, problem)),
            _ if found != self.width => Err(self.error_at(
                row,
                format!(
                    "has {found} values where line {} has {}; give every line the same number, with decimal points",
                    self.lines.of(0),
                    self.width
                ),
            )),
            flaw => {
                self.flaws.extend(flaw.map(|problem| (row, problem)));
                Ok(())
            }
        }
    }

    pub fn select(&self, rows: &[usize]) -> Result<Array2<T>> {
        if !self.flaws.is_empty()
            && let Some((&row, problem)) = rows.iter().find_map(|row| self.flaws.get_key_value(row))
        {
            return Err(self.error_at(row, problem.as_str()));
        }
        let mut values = Vec::with_capacity(rows.len() * self.width);
        for run in rows.chunk_by(|row, next| row + 1 == *next) {
            values.extend_from_slice(&self.values[run[0] * self.width..][..run.len() * self.width]);
        }
        Ok(Array2::from_shape_vec((rows.len(), self.width), values).expect("every row has the width"))
    }
}

impl<T> Numbers<T> {
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn error_at(&self, row: usize, problem: impl Into<Message>) -> FileError {
        FileError::new(&self.file, problem).at(self.lines.of(row))
    }

    /// Requires `count` rows, as the file `other` says.
    pub fn expect_rows(&self, count: usize, other: &str) -> Result<()> {
        if self.len() == count {
            return Ok(());
        }
        let problem = format!("has {} rows, but {other} calls for {count}; export the files together", self.len());
        Err(self.error_at(count.min(self.len().saturating_sub(1)), problem))
    }
}
