//! The rows of a CSV file that are not blank, each with its line.

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::{Text, cell};
use crate::formats::error::{FileError, Result};
use crate::message::Message;

pub(crate) struct Records<'a> {
    pub file: &'a str,
    pub separator: u8,
    /// Of the current row.
    pub line: usize,
    /// Whether a line of nothing but separators is a row.
    pub keeps_empty_cells: bool,
    reader: Reader<Text<'a>>,
    record: ByteRecord,
    lines_above: usize,
}

pub(super) fn dialect(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator);
    builder
}

impl<'a> Records<'a> {
    /// `lines_above` have been consumed from the text.
    pub fn new(text: Text<'a>, separator: u8, lines_above: usize) -> Self {
        let (file, reader) = (text.file, dialect(separator).from_reader(text));
        Self {
            file,
            separator,
            line: lines_above,
            keeps_empty_cells: false,
            reader,
            record: ByteRecord::new(),
            lines_above,
        }
    }

    /// Moves to the next row, if there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        while self.reader.read_byte_record(&mut self.record).map_err(|error| FileError::unreadable(self.file, error))? {
            // Every line has its end, so only an open quote makes the parser look past the last one.
            let (bytes, unclosed) = (self.record.as_slice(), self.has_ended());
            let last_line = self.lines_read() + usize::from(unclosed);
            let breaks =
                if last_line > self.line + 1 { bytes.iter().filter(|&&byte| byte == b'\n').count() } else { 0 };
            self.line = last_line - breaks;
            if unclosed {
                return Err(self.error("opens a quote that is never closed; close or remove it"));
            }
            if !bytes.trim_ascii_start().is_empty() || self.keeps_empty_cells && self.record.len() > 1 {
                if self.separator == b' ' && self.record.iter().any(<[u8]>::is_empty) {
                    self.record = self.record.iter().filter(|cell| !cell.is_empty()).collect();
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn has_ended(&self) -> bool {
        self.reader.get_ref().has_ended()
    }

    #[inline]
    pub fn lines_read(&self) -> usize {
        self.lines_above + self.reader.position().line() as usize - 1
    }

    #[inline]
    pub fn width(&self) -> usize {
        self.record.len()
    }

    /// Empty past the end of the row.
    #[inline(always)]
    pub fn cell(&self, column: usize) -> &[u8] {
        self.record.get(column).map_or(&[], cell::trimmed)
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator {
        (0..self.width()).map(|column| self.cell(column))
    }

    pub fn error(&self, problem: impl Into<Message>) -> FileError {
        FileError::new(self.file, problem).at(self.line)
    }
}
