//! One block of a table's lines, as columns. Blocks are read side by side, so a piece knows neither the
//! graphs' numbers nor the lines above it.

use super::columns::Columns;
use super::ids::{Spellings, VertexId};
use crate::formats::error::{FileError, Result};
use crate::formats::readers::classes;
use crate::formats::room::Room;
use crate::formats::syntax::cell::{self, Reals};
use crate::formats::syntax::value::Value;
use crate::formats::syntax::{LineNumbers, Records, Text};
use crate::graph::label;

/// The most that a row keeps beside its text: a run of its own, and a message or two long ids.
const ROW_BYTES: usize = 256;
/// Rows that are claimed at a time, so that threads seldom meet over claims.
const CLAIMED_ROWS: usize = 1024;

/// Stands for an empty cell among vertex labels. NaN does among weights.
pub(super) const NO_LABEL: i64 = i64::MIN;

/// The good rows of a block.
#[derive(Default)]
pub(super) struct Piece<const ENDS: usize> {
    pub ids: Vec<[VertexId; ENDS]>,
    pub weights: Vec<f64>,
    pub directions: Vec<Option<bool>>,
    pub labels: Vec<i64>,
    pub attributes: Vec<f64>,
    pub fields: Vec<Value>,
    pub lines: LineNumbers,
    pub long_ids: Spellings,
    pub text_labels: Spellings,
}

/// A piece, with what is needed to join it to those before.
#[derive(Default)]
pub(super) struct Parsed<const ENDS: usize> {
    pub piece: Piece<ENDS>,
    /// Rows of one graph in succession: where its name ends in `names`, and the first row.
    pub runs: Vec<(usize, usize)>,
    pub names: String,
    /// Each class that differs from the one before, with its run and line.
    pub classes: Vec<(usize, usize, String)>,
    /// The first bad row of each run that has one, with its line.
    pub flaws: Vec<(usize, usize, String)>,
    /// What ended the block early.
    pub failure: Option<FileError>,
    /// Whether the block ends within a quoted cell.
    pub open_quote: bool,
    pub line_count: usize,
    pub reals: Reals,
}

impl<const ENDS: usize> Parsed<ENDS> {
    pub fn new(block: &[u8], columns: &Columns<ENDS>, reals: Reals, room: &Room) -> Result<Self> {
        // A copy of the block, and one of its longest row that may double.
        room.claim(block.len().saturating_mul(3))?;
        if !columns.fields.is_empty() {
            // Lists are kept here, and again in their graph.
            room.grow(block.len().saturating_mul(2 * Value::EXPANSION))?;
        }
        let header = &columns.header;
        let mut rows = Records::new(Text::of_lines(&header.file, block), header.separator, 0);
        let mut parsed = Self { reals, ..Self::default() };
        parsed.failure = parsed.read(&mut rows, columns, room).err();
        room.check()?;
        (parsed.open_quote, parsed.line_count) = (parsed.failure.is_some() && rows.has_ended(), rows.lines_read());
        let piece = &mut parsed.piece;
        piece.ids.shrink_to_fit();
        piece.weights.shrink_to_fit();
        piece.labels.shrink_to_fit();
        Ok(parsed)
    }

    fn read(&mut self, rows: &mut Records<'_>, columns: &Columns<ENDS>, room: &Room) -> Result<()> {
        let (mut latest, mut count) = (Vec::new(), 0);
        while rows.advance()? {
            count += 1;
            if count % CLAIMED_ROWS == 0 {
                room.grow(CLAIMED_ROWS * (ROW_BYTES + 2 * size_of::<f64>() * columns.width()))?;
            }
            if columns.header.is_comment(rows)? {
                continue;
            }
            let name = match columns.graph {
                Some(column) => columns.header.id(rows, column).map_err(|problem| rows.error(problem))?,
                None => &[],
            };
            // Names are short, so comparing them here beats a call to memcmp.
            let begins_run =
                self.runs.is_empty() || name.len() != latest.len() || name.iter().zip(&latest).any(|(a, b)| a != b);
            if (begins_run || name.is_empty()) && columns.header.is_repeated_by(rows) {
                return Err(rows.error("repeats the header; remove the line"));
            }
            if begins_run {
                self.names.push_str(if name.is_empty() {
                    &columns.name
                } else {
                    cell::text(name).map_err(|problem| rows.error(problem))?
                });
                self.runs.push((self.names.len(), self.piece.ids.len()));
                name.clone_into(&mut latest);
            }
            if let Err(problem) = self.add_row(rows, columns) {
                let run = self.runs.len() - 1;
                self.piece.attributes.truncate(self.piece.ids.len() * columns.attributes.len());
                self.piece.fields.truncate(self.piece.ids.len() * columns.fields.len());
                if self.flaws.last().is_none_or(|flaw| flaw.0 != run) {
                    self.flaws.push((run, rows.line, problem));
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add_row(&mut self, row: &Records<'_>, columns: &Columns<ENDS>) -> Result<(), String> {
        let piece = &mut self.piece;
        columns.header.check_width(row)?;
        let mut ids = [VertexId::default(); ENDS];
        for (id, &column) in ids.iter_mut().zip(&columns.ids) {
            *id = VertexId::new(columns.header.id(row, column)?, &mut piece.long_ids);
        }
        let weight = match columns.weight.map(|column| columns.header.weight(row, column)) {
            Some([]) => Some(f64::NAN),
            Some(text) => Some(self.reals.finite(text)?),
            None => None,
        };
        for &column in &columns.attributes {
            piece.attributes.push(self.reals.finite(row.cell(column))?);
        }
        for (name, column) in &columns.fields {
            piece.fields.push(Value::read(name, row.cell(*column), &mut self.reals)?);
        }
        if let Some(column) = columns.class {
            let (run, class) = (self.runs.len() - 1, classes::target(row, column)?);
            if !class.is_empty() && self.classes.last().is_none_or(|latest| latest.0 != run || latest.2 != class) {
                self.classes.push((run, row.line, class));
            }
        }
        // Nothing can fail after the label, so all columns keep one length.
        if let Some(text) = columns.label.map(|column| row.cell(column)) {
            let code = match ENDS {
                1 if text.is_empty() => NO_LABEL,
                1 => cell::vertex_label(text, columns.elements)?,
                _ => cell::edge_label(text)?,
            };
            if label::is_text(code) {
                piece.text_labels.entry(code as u64).or_insert_with(|| text.into());
            }
            piece.labels.push(code);
        }
        if let Some(weight) = weight {
            piece.weights.push(weight);
        }
        if let Some((column, read)) = columns.direction {
            piece.directions.push(read(row.cell(column)));
        }
        piece.ids.push(ids);
        piece.lines.push(row.line);
        Ok(())
    }
}
