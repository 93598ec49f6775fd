//! What the text of one cell means. Problems are whole clauses; the caller adds the place.

use crate::formats::error::quoted;
use crate::graph::label;

/// The separator that a line uses. Beside semicolons or tabs, a comma is part of a cell.
pub(crate) fn separator_of(line: &[u8]) -> u8 {
    let outside_quotes: Vec<u8> = line.split(|&byte| byte == b'"').step_by(2).flatten().copied().collect();
    let line = outside_quotes.trim_ascii();
    let tabs_separate = line.contains(&b'\t') && !line.windows(2).any(|pair| pair == b",\t");
    match () {
        () if line.contains(&b';') => b';',
        () if tabs_separate => b'\t',
        () if line.contains(&b',') => b',',
        () if line.contains(&b'|') => b'|',
        () if outside_quotes.contains(&b'\t') => b'\t',
        () => b' ',
    }
}

/// Without the spaces and quotes around it.
#[inline(always)]
pub(crate) fn trimmed(cell: &[u8]) -> &[u8] {
    // Spaces and the quote are the lowest bytes of all.
    if let ([b'#'..=u8::MAX, ..], [.., b'#'..=u8::MAX]) = (cell, cell) {
        return cell;
    }
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] => inner.trim_ascii(),
        cell => cell,
    }
}

pub(crate) fn text(cell: &[u8]) -> Result<&str, String> {
    str::from_utf8(cell).map(str::trim).map_err(|_| format!("{} is not UTF-8; save the file as UTF-8", quoted(cell)))
}

/// Whether it is how spreadsheets, R or pandas write that a value is missing.
pub(crate) fn is_missing(cell: &[u8]) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null"].iter().any(|sign| cell.eq_ignore_ascii_case(sign.as_bytes()))
}

/// Whether an edge goes one way, if the word says.
pub(crate) fn direction(word: &[u8]) -> Option<bool> {
    let is = |known: &&str| word.eq_ignore_ascii_case(known.as_bytes());
    ["directed", "undirected", "mutual"].iter().position(is).map(|place| place == 0)
}

/// The same for a field that asks whether it does.
pub(crate) fn directedness(word: &[u8]) -> Option<bool> {
    direction(word).or_else(|| truth(word))
}

pub(crate) fn truth(word: &[u8]) -> Option<bool> {
    let is = |known: &&str| word.eq_ignore_ascii_case(known.as_bytes());
    ["true", "1", "false", "0"].iter().position(is).map(|place| place < 2)
}

/// An id, without the ".0" that a column of floats gives a whole number.
#[inline]
pub(crate) fn id(cell: &[u8]) -> &[u8] {
    match cell {
        [digits @ .., b'.', b'0'] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => digits,
        cell => cell,
    }
}

pub(crate) fn whole(cell: &[u8]) -> Result<i64, String> {
    let number = str::from_utf8(cell).ok().and_then(label::whole_number);
    number.ok_or_else(|| format!("{} is not a whole number; correct or remove it", quoted(cell)))
}

pub(crate) fn edge_label(cell: &[u8]) -> Result<i64, String> {
    text(cell).map(label::code)
}

/// Where labels are `elements`, a symbol becomes its atomic number.
pub(crate) fn vertex_label(cell: &[u8], elements: bool) -> Result<i64, String> {
    match text(cell)? {
        "" => Err("the vertex has no label; give every vertex one".into()),
        symbol if elements => Ok(element(symbol)),
        text => Ok(label::code(text)),
    }
}

/// The atomic number. A symbol that is no element, such as R or *, is a text label.
pub(crate) fn element(symbol: &str) -> i64 {
    match symbol {
        "D" | "T" => 1,
        _ => sdfrust::descriptors::get_element(symbol)
            .map_or_else(|| label::code(symbol), |found| found.atomic_number.into()),
    }
}

/// Reads the real numbers of one file. Between semicolons they may have a decimal comma, if all of them do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reals {
    commas_allowed: bool,
    mark: Option<u8>,
}

impl Reals {
    pub fn between(separator: u8) -> Self {
        Self { commas_allowed: separator == b';', mark: None }
    }

    /// Whether two parts of a file have the same decimal mark, if both have one.
    pub fn agrees_with(self, other: Self) -> bool {
        self.mark.zip(other.mark).is_none_or(|(own, other)| own == other)
    }

    pub fn learn_from(&mut self, other: Self) {
        self.mark = self.mark.or(other.mark);
    }

    /// NaN and the infinities too.
    #[inline]
    pub fn any(&mut self, cell: &[u8]) -> Result<f64, String> {
        let number = match self.commas_allowed {
            true => self.with_either_mark(cell)?,
            false => fast_float2::parse(cell).ok(),
        };
        number.ok_or_else(|| match cell {
            [] => "a number is missing; fill it in".into(),
            _ => format!("{} is not a number; write it as in -1234.5", quoted(cell)),
        })
    }

    #[inline]
    pub fn finite(&mut self, cell: &[u8]) -> Result<f64, String> {
        match self.any(cell)? {
            number if number.is_finite() => Ok(number),
            _ => Err(format!("{} is not a finite number; correct or remove it", quoted(cell))),
        }
    }

    fn with_either_mark(&mut self, cell: &[u8]) -> Result<Option<f64>, String> {
        let Some(at) = cell.iter().position(|byte| b".,".contains(byte)) else {
            return Ok(fast_float2::parse(cell).ok());
        };
        let number = fast_float2::parse([&cell[..at], b".", &cell[at + 1..]].concat()).ok();
        if number.is_some() && *self.mark.get_or_insert(cell[at]) != cell[at] {
            let cell = quoted(cell);
            return Err(format!(
                "{cell} has another decimal mark than the numbers above; use one, and none for thousands"
            ));
        }
        Ok(number)
    }
}
