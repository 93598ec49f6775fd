//! The line that names a table's columns.

use std::io::BufRead;

use super::edge_list::Preamble;
use super::field::{self, Role};
use super::records::dialect;
use super::{Records, Text, cell};
use crate::formats::error::{FileError, Result, listed, quoted};
use crate::message::Message;

/// Lines within which the header must stand, below a title or comments.
pub(super) const HEADER_WITHIN: usize = 30;

#[derive(Default)]
pub(crate) struct Header {
    pub file: String,
    pub line: usize,
    pub separator: u8,
    pub headings: Vec<String>,
    /// What an edge table's first lines say beside its headings.
    pub preamble: Preamble,
    taken: Vec<bool>,
    /// Columns up to the last that has a heading.
    width: usize,
}

/// For a line or its first cell. Excel reads the separator from a line that begins with `sep=`.
pub(super) fn is_comment(start: &[u8]) -> bool {
    matches!(start, [b'#' | b'%', ..]) && !start.get(..4).is_some_and(cell::is_missing) || start.starts_with(b"sep=")
}

pub(super) fn headings_in(line: &[u8]) -> Vec<String> {
    cells_in(line, cell::separator_of(line))
}

pub(super) fn cells_in(line: &[u8], separator: u8) -> Vec<String> {
    let record = dialect(separator).from_reader(line).into_byte_records().flatten().next().unwrap_or_default();
    let cells = record.iter().filter(|cell| separator != b' ' || !(cell.is_empty() || matches!(cell, [b'#' | b'%'])));
    cells.map(|cell| String::from_utf8_lossy(cell::trimmed(cell)).into_owned()).collect()
}

pub(super) fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

impl Header {
    /// Consumes the text up to the line that names most of the `known` roles. `example` shows such a line.
    pub fn read(text: &mut Text<'_>, known: &[&Role], example: &str) -> Result<Self> {
        Self::find(text, |cells, _| known.iter().filter(|role| role.position(None, cells).is_some()).count(), example)
    }

    /// Consumes the text up to the first line of the highest `score` above 0, which goes by its cells and separator.
    pub fn find(text: &mut Text<'_>, score: impl Fn(&[String], u8) -> usize, example: &str) -> Result<Self> {
        let file = text.file;
        let lines: Vec<&[u8]> = text.peek()?.split_inclusive(|&byte| byte == b'\n').take(HEADER_WITHIN).collect();
        let cells: Vec<Vec<String>> = lines.iter().map(|line| headings_in(line)).collect();
        let roles = |at: usize| score(&cells[at], cell::separator_of(lines[at]));
        let Some(header) = (0..cells.len()).rev().max_by_key(|&at| roles(at)).filter(|&at| roles(at) > 0) else {
            return Err(match cells.iter().position(|cells| filled(cells) > 0) {
                Some(at) => {
                    let found = listed(&cells[at]);
                    FileError::new(file, format!("begins {found}, but needs a header such as {example}")).at(at + 1)
                }
                None => FileError::new(file, format!("is empty; it needs a header such as {example}")),
            });
        };
        let (header, bytes) = Self::at(file, &lines, header)?;
        text.consume(bytes);
        Ok(header)
    }

    /// The header in one of the first `lines`, and the bytes up to its end.
    pub(super) fn at(file: &str, lines: &[&[u8]], header: usize) -> Result<(Self, usize)> {
        let (separator, headings) = (cell::separator_of(lines[header]), headings_in(lines[header]));
        let is_row = |line: &&[u8]| {
            !is_comment(line)
                && cell::separator_of(line) == separator
                && filled(&headings_in(line)) == filled(&headings)
        };
        if let Some(at) = lines[..header].iter().position(is_row) {
            let problem = format!("is a row above the header in line {}; move it below, or remove it", header + 1);
            return Err(FileError::new(file, problem).at(at + 1));
        }
        Ok((Self::new(file, header + 1, separator, headings), lines[..=header].concat().len()))
    }

    /// The rows begin below the `line`.
    pub(super) fn new(file: &str, line: usize, separator: u8, headings: Vec<String>) -> Self {
        let width = headings.iter().rposition(|heading| !heading.is_empty()).map_or(0, |last| last + 1);
        let (taken, preamble) = (vec![false; headings.len()], Preamble::default());
        Self { file: file.into(), line, separator, taken, headings, width, preamble }
    }

    /// Whether there is a column of the `chosen` name, or else one with a usual name for the role.
    pub fn has(&self, role: &Role, chosen: Option<&str>) -> bool {
        role.position(chosen, &self.headings).is_some()
    }

    /// The column of the `chosen` name, which must be there, or else one with a usual name for the role.
    pub fn column(&mut self, role: &Role, chosen: Option<&str>) -> Result<Option<usize>> {
        let found = role.find(chosen, &self.headings).map_err(|problem| self.error(problem))?;
        let Some(column) = found.filter(|&column| chosen.is_some() || !self.taken[column]) else { return Ok(None) };
        let heading = &self.headings[column];
        let is_twin = |other: &&String| *other == heading || chosen.is_none() && field::alike(other, heading);
        if self.headings.iter().filter(is_twin).count() > 1 {
            return Err(self.error(format!("has two columns named {}; rename one", quoted(heading))));
        }
        self.taken[column] = true;
        Ok(Some(column))
    }

    pub fn required(&mut self, role: &Role) -> Result<usize> {
        self.column(role, None)?.ok_or_else(|| {
            let (name, found) = (role.names[0], listed(&self.headings));
            self.error(format!("has no column {name:?} among {found}; name or add one"))
        })
    }

    pub fn columns(&mut self, role: &Role, chosen: &[String]) -> Result<Vec<usize>> {
        chosen.iter().filter_map(|name| self.column(role, Some(name)).transpose()).collect()
    }

    /// The column of each named field. It may play another role too.
    pub fn named(&mut self, names: Vec<String>) -> Result<Vec<(String, usize)>> {
        let columns = self.columns(&field::NAMED, &names)?;
        Ok(names.into_iter().zip(columns).collect())
    }

    pub fn unused(&self) -> Vec<String> {
        let unused = self.headings.iter().zip(&self.taken).filter(|(heading, taken)| !**taken && !heading.is_empty());
        unused.map(|(heading, _)| heading.clone()).collect()
    }

    pub fn error(&self, problem: impl Into<Message>) -> FileError {
        FileError::new(&self.file, problem).at(self.line + usize::from(self.preamble.headless))
    }

    /// Another number of cells than of headings means that they have slipped.
    #[inline]
    pub fn check_width(&self, row: &Records<'_>) -> Result<(), String> {
        if row.width() == self.width { Ok(()) } else { self.check_other_width(row) }
    }

    fn check_other_width(&self, row: &Records<'_>) -> Result<(), String> {
        let (cells, headings) = (row.width(), self.width);
        let remedy = match cells > headings {
            _ if self.preamble.headless
                && (cells == 2 || self.preamble.dictionaries && row.cell(2).starts_with(b"{")) =>
            {
                return Ok(());
            }
            true if row.cells().skip(headings).all(<[u8]>::is_empty) => return Ok(()),
            true => "quote any that hold the separator, and use decimal points",
            false => "fill in the rest, or remove the line",
        };
        Err(format!("fills {cells} columns under {headings} headings ({}); {remedy}", listed(row.cells())))
    }

    /// As where files were joined end to end. A byte-order mark may cling to the first cell.
    pub fn is_repeated_by(&self, row: &Records<'_>) -> bool {
        let begins_it = |heading: &String| row.cell(0).ends_with(heading.as_bytes());
        row.cells().skip(1).eq(self.headings.iter().skip(1).map(String::as_bytes))
            && (self.headings.len() > 2 || self.headings.first().is_some_and(begins_it))
    }

    /// The id in a column that cannot be empty.
    #[inline(always)]
    pub fn id<'a>(&self, row: &'a Records<'_>, column: usize) -> Result<&'a [u8], String> {
        match row.cell(column) {
            [] => Err(self.missing(column)),
            id => Ok(cell::id(id)),
        }
    }

    #[cold]
    fn missing(&self, column: usize) -> String {
        format!("has nothing under {}; fill it in, or remove the row", quoted(&self.headings[column]))
    }
}
