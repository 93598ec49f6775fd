//! A CSV file whose header names its columns.

use std::io::BufRead;

use super::field::{self, Role};
use super::records::dialect;
use super::{Records, Text, cell};
use crate::formats::error::{FileError, Result, listed, quoted};

/// Lines within which the header must stand, below a title or comments.
const HEADER_WITHIN: usize = 30;

pub(crate) struct Sheet<'a> {
    pub rows: Records<'a>,
    pub headings: Vec<String>,
    taken: Vec<bool>,
    /// Columns up to the last that has a heading.
    width: usize,
}

fn headings_in(line: &[u8]) -> Vec<String> {
    let separator = cell::separator_of(line);
    let record = dialect(separator).from_reader(line).into_byte_records().flatten().next().unwrap_or_default();
    let cells = record.iter().filter(|cell| separator != b' ' || !(cell.is_empty() || *cell == b"#"));
    cells.map(|cell| String::from_utf8_lossy(cell::trimmed(cell)).into_owned()).collect()
}

impl<'a> Sheet<'a> {
    /// The header is the first line that has a column for one of the `known` roles. `example` shows one.
    pub fn open(mut text: Text<'a>, known: &[&Role], example: &str) -> Result<Self> {
        let file = text.file;
        let lines: Vec<&[u8]> = text.peek()?.split_inclusive(|&byte| byte == b'\n').take(HEADER_WITHIN).collect();
        let cells: Vec<Vec<String>> = lines.iter().map(|line| headings_in(line)).collect();
        let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
        let roles = |cells: &[String]| known.iter().filter(|role| role.position(None, cells).is_some()).count();
        // A title may happen to hold one of the words.
        let fitness =
            |at: &usize| (roles(&cells[*at]), filled(&cells[*at]) == cells.get(at + 1).map_or(0, |row| filled(row)));
        let Some(header) = (0..cells.len()).rev().max_by_key(fitness).filter(|&at| roles(&cells[at]) > 0) else {
            return Err(match cells.iter().position(|cells| filled(cells) > 0) {
                Some(at) => {
                    let found = listed(&cells[at]);
                    FileError::new(file, format!("needs a header such as {example}, but begins {found}")).at(at + 1)
                }
                None => FileError::new(file, format!("is empty; it needs a header such as {example}, and rows")),
            });
        };
        let is_row = |at: usize| {
            let same_separator = cell::separator_of(lines[at]) == cell::separator_of(lines[header]);
            same_separator && !lines[at].starts_with(b"#") && filled(&cells[at]) == filled(&cells[header])
        };
        if let Some(at) = (0..header).find(|&at| is_row(at)) {
            let problem = format!("is a row above the header in line {}; move it below, or remove it", header + 1);
            return Err(FileError::new(file, problem).at(at + 1));
        }
        let (separator, bytes) = (cell::separator_of(lines[header]), lines[..=header].concat().len());
        text.consume(bytes);
        let headings = cells[header].clone();
        let width = headings.iter().rposition(|heading| !heading.is_empty()).map_or(0, |last| last + 1);
        Ok(Self {
            rows: Records::new(text, separator, header + 1),
            taken: vec![false; headings.len()],
            headings,
            width,
        })
    }

    /// The column of the `chosen` name, which must be there, or else one with a usual name for the role.
    pub fn column(&mut self, role: &Role, chosen: Option<&str>) -> Result<Option<usize>> {
        let found = role.find(chosen, &self.headings).map_err(|problem| self.rows.error(problem))?;
        let Some(column) = found.filter(|&column| chosen.is_some() || !self.taken[column]) else { return Ok(None) };
        let heading = &self.headings[column];
        let is_twin = |other: &&String| *other == heading || chosen.is_none() && field::alike(other, heading);
        if self.headings.iter().filter(is_twin).count() > 1 {
            return Err(self.rows.error(format!("has two columns named {}; rename one", quoted(heading))));
        }
        self.taken[column] = true;
        Ok(Some(column))
    }

    pub fn required(&mut self, role: &Role) -> Result<usize> {
        self.column(role, None)?.ok_or_else(|| {
            let (name, found) = (role.names[0], listed(&self.headings));
            self.rows.error(format!("has no column {name:?} among {found}; name or add one"))
        })
    }

    pub fn columns(&mut self, role: &Role, chosen: &[String]) -> Result<Vec<usize>> {
        chosen.iter().filter_map(|name| self.column(role, Some(name)).transpose()).collect()
    }

    pub fn unused(&self) -> Vec<String> {
        let unused = self.headings.iter().zip(&self.taken).filter(|(heading, taken)| !**taken && !heading.is_empty());
        unused.map(|(heading, _)| heading.clone()).collect()
    }

    /// Cells past the headings mean that the row's cells have slipped.
    #[inline]
    pub fn check_width(&self) -> Result<(), String> {
        let (cells, headings) = (self.rows.width(), self.width);
        if cells == headings || cells > headings && self.rows.cells().skip(headings).all(<[u8]>::is_empty) {
            return Ok(());
        }
        let remedy = if cells > headings { "quote any that hold the separator" } else { "fill in the rest" };
        Err(format!("has {cells} cells under {headings} headings; {remedy}"))
    }

    /// As where files were joined end to end. A byte-order mark may cling to the first cell.
    pub fn repeats_header(&self) -> bool {
        self.rows.cells().skip(1).eq(self.headings.iter().skip(1).map(String::as_bytes))
    }

    /// The id in a column that cannot be empty.
    #[inline]
    pub fn id(&self, column: usize) -> Result<&[u8], String> {
        match self.rows.cell(column) {
            [] => Err(format!("has nothing under {}; fill it in, or remove the row", quoted(&self.headings[column]))),
            id => Ok(cell::id(id)),
        }
    }
}
