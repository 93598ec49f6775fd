//! The start of an edge table: its comments, and its header or the lack of one.

use std::io::BufRead;

use super::header::{HEADER_WITHIN, cells_in, filled, headings_in, is_comment};
use super::{Header, Records, Text, cell, field};
use crate::formats::ReadAs;
use crate::formats::error::{FileError, Result, listed, quoted};
use crate::message::{Message, message};

const EXAMPLE: &str = "source,target,weight";

#[derive(Clone, Copy, Default)]
pub(crate) struct Preamble {
    /// Whether no line names the columns.
    pub headless: bool,
    /// Whether each row ends in a Python dictionary, as NetworkX writes it.
    pub dictionaries: bool,
    /// What a comment says of the direction, as in the files of SNAP and KONECT.
    pub directed: Option<bool>,
    /// Whether comments may stand among the rows, and whether the first row's ids are numbers.
    comments: bool,
    numbered: bool,
}

fn is_row(line: &[u8]) -> bool {
    !line.trim_ascii().is_empty() && !is_comment(line)
}

/// The place of the line that names the two ends of an edge. A comment does only if the row below it fits it.
fn header_among(lines: &[&[u8]]) -> Option<usize> {
    let names_ends = |&at: &usize| {
        let headings = headings_in(lines[at]);
        [&field::SOURCE, &field::TARGET].iter().all(|role| role.position(None, &headings).is_some())
    };
    let fits = |&at: &usize| {
        lines[at + 1..].iter().find(|line| is_row(line)).is_none_or(|row| {
            cell::separator_of(row) == cell::separator_of(lines[at])
                && headings_in(row).len() == headings_in(lines[at]).len()
        })
    };
    // A title may have the words "from" and "to".
    let candidates = || (0..lines.len().min(HEADER_WITHIN)).filter(names_ends);
    candidates().find(fits).or_else(|| candidates().rfind(|&at| !is_comment(lines[at])))
}

impl Header {
    /// Whether one of the first lines is the header of an edge table.
    pub fn names_ends(text: &mut Text<'_>) -> Result<bool> {
        Ok(header_among(&Vec::from_iter(text.peek()?.split_inclusive(|&byte| byte == b'\n'))).is_some())
    }

    /// Consumes the text up to the first edge. Without a header, the columns are the two ends and perhaps a weight.
    pub fn of_edges(text: &mut Text<'_>, read_as: Option<ReadAs>) -> Result<Self> {
        let file = text.file;
        let lines: Vec<&[u8]> = text.peek()?.split_inclusive(|&byte| byte == b'\n').collect();
        let (mut header, bytes) = match header_among(&lines) {
            Some(at) => Self::at(file, &lines, at)?,
            None => headless(file, &lines, read_as.is_some())?,
        };
        let (above, below) = lines.split_at(header.line);
        let first_row = below.iter().find(|line| is_row(line)).map(|line| headings_in(line)).unwrap_or_default();
        header.preamble.numbered = first_row.first().is_some_and(|id| id.parse::<i64>().is_ok());
        header.preamble.comments = header.preamble.headless || above.last().is_some_and(|line| is_comment(line));
        for (line, comment) in (1..).zip(above).filter(|(_, line)| is_comment(line)) {
            let blame = |problem: String| FileError::new(file, problem).at(line);
            let cells = cells_in(comment, header.separator);
            if header.preamble.headless && header.could_be_edge(comment, cells.len()) {
                return Err(blame(comment_or_edge(comment.trim_ascii())));
            }
            let words = String::from_utf8_lossy(&comment[1..]).to_lowercase();
            match words.split(|letter: char| !letter.is_alphabetic()).find(|word| !word.is_empty()) {
                Some("directed" | "asym") => header.preamble.directed = Some(true),
                Some("undirected" | "sym") => header.preamble.directed = Some(false),
                Some("bip") => {
                    return Err(blame("is bipartite, so each column numbers its own vertices; give all vertices distinct ids, and remove this line".into()));
                }
                _ => {}
            }
        }
        text.consume(bytes);
        Ok(header)
    }

    /// A hashtag is an id as well as a way to begin a comment.
    fn could_be_edge(&self, start: &[u8], cells: usize) -> bool {
        let is_tag = matches!(start, [b'#' | b'%', next, ..] if !next.is_ascii_whitespace() && !b"#%".contains(next));
        is_tag && cells == self.headings.len() && !self.preamble.numbered
    }

    /// Whether a row among the edges is a comment.
    #[inline]
    pub fn is_comment(&self, row: &Records<'_>) -> Result<bool> {
        let start = row.cell(0);
        if !matches!(start, [b'#' | b'%', ..]) || !is_comment(start) {
            return Ok(false);
        }
        if !self.preamble.comments {
            // Below a plain header, only what cannot be meant as a row is a comment.
            return Ok(start == b"#" && self.separator == b' ' || start.starts_with(b"# ") && row.width() == 1);
        }
        match self.could_be_edge(start, row.width()) {
            true if self.preamble.headless => Err(row.error(comment_or_edge(start))),
            is_edge => Ok(!is_edge),
        }
    }

    /// The text of a row's weight, which is empty where it has none.
    #[inline(always)]
    pub fn weight<'a>(&self, row: &'a Records<'_>, column: usize) -> &'a [u8] {
        if !self.preamble.dictionaries {
            return row.cell(column);
        }
        let key = (column..row.width()).find(|&at| matches!(row.cell(at), b"{'weight':" | b"'weight':"));
        key.and_then(|at| row.cell(at + 1).split_last()).map_or(&[], |(_comma_or_brace, number)| number)
    }
}

fn comment_or_edge(start: &[u8]) -> String {
    format!(
        "{} could begin a comment or an edge; put a space after its first sign, or add the header {EXAMPLE}",
        quoted(start)
    )
}

/// Headings for a list that has none, and the bytes above its first row. Unless the list is `confirmed` to be one, a
/// first row that is unlike the others may be a header with names of its own.
fn headless(file: &str, lines: &[&[u8]], confirmed: bool) -> Result<(Header, usize)> {
    let Some(first) = lines.iter().position(|line| is_row(line)) else {
        return Err(FileError::new(file, format!("is empty; it needs edges, or a header such as {EXAMPLE}")));
    };
    let separator = cell::separator_of(lines[first]);
    let mut rows = lines[first..].iter().filter(|line| is_row(line)).map(|line| plain_cells(line, separator));
    let top = cells_in(lines[first], separator);
    let blame = |problem: Message| Err(FileError::new(file, message!["begins ", listed(&top), problem]).at(first + 1));
    let is_number = |text: &str| cell::Reals::between(separator).any(text.as_bytes()).is_ok();
    let dictionaries = separator == b' ' && top.get(2).is_some_and(|third| third.starts_with('{'));
    let has_weight = filled(&top) == 3 && is_number(&top[2]);
    let is_real = |id: &String| is_number(id) && cell::whole(id.as_bytes()).is_err();
    if !(filled(&top) == 2 || has_weight || dictionaries) || top.iter().take(2).any(is_real) {
        return blame(message![", but needs a header such as {EXAMPLE}, or else only a square matrix of numbers"]);
    }
    let mut others = rows.clone().skip(1).peekable();
    let is_data = match (is_number(&top[0]) && is_number(&top[1]), others.peek()) {
        (true, Some(second)) => top[..2] != ["0", "1"] || second.first().is_none_or(|id| cell::whole(id).is_ok()),
        (true, None) => true,
        (false, _) => {
            has_weight
                || dictionaries
                || others.any(|row| row.iter().any(|id| top[..2].iter().any(|own| own.as_bytes() == *id)))
        }
    };
    if !is_data && !confirmed {
        return blame(message![
            ", which could be a header or an edge; name the columns source and target, or pass ",
            ReadAs::EdgeList,
            " if it is an edge"
        ]);
    }
    let counts: Vec<i64> = top.iter().map_while(|cell| cell.parse().ok()).collect();
    if let [vertices, .., edges @ (2..)] = counts[..]
        && !confirmed
        && rows.clone().count() as i64 - 1 == edges
        && rows.clone().skip(1).all(|row| row.iter().take(2).all(|id| cell::whole(id).is_ok_and(|id| id <= vertices)))
    {
        return blame(message![
            ", which could count the vertices and edges; remove the line, or pass ",
            ReadAs::EdgeList,
            " if it is an edge"
        ]);
    }
    let width = if rows.any(|row| row.len() > 2) { 3 } else { 2 };
    let mut header = Header::new(file, first, separator, EXAMPLE.split(',').take(width).map(String::from).collect());
    (header.preamble.headless, header.preamble.dictionaries) = (true, dictionaries);
    Ok((header, lines[..first].concat().len()))
}

/// The filled cells of a line, without the cost of a CSV reader for each.
fn plain_cells(line: &[u8], separator: u8) -> Vec<&[u8]> {
    line.split(|&byte| byte == separator).map(cell::trimmed).filter(|cell| !cell.is_empty()).collect()
}
