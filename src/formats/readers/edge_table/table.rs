//! An edge or vertex table: its blocks are parsed in parallel and joined in order.

use std::collections::BTreeSet;

use ndarray::Array2;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::columns::Columns;
use super::ids::{Names, VertexId};
use super::piece::{NO_LABEL, Parsed, Piece};
use crate::Field;
use crate::formats::ReadOptions;
use crate::formats::error::{FileError, Result};
use crate::formats::listing::column;
use crate::formats::readers::classes;
use crate::formats::remarks::Remarks;
use crate::formats::room::{GRAPH_BYTES, Room, to_build};
use crate::formats::syntax::cell::Reals;
use crate::formats::syntax::value::{self, Value};
use crate::formats::syntax::{Grouping, Groups, Text};
use crate::graph::label;

/// Blocks that are held as text at a time.
const BATCH: usize = 64;
/// A row is known by its piece, above its position in this many bits.
const ROW_BITS: u32 = usize::BITS / 2;

/// What the tables of one set say about its graphs.
#[derive(Default)]
pub(super) struct Graphs {
    pub names: Names,
    pub targets: FxHashMap<usize, String>,
    /// The first bad row of each graph that has one.
    pub flaws: FxHashMap<usize, FileError>,
}

pub(super) struct Table<const ENDS: usize> {
    pub columns: Columns<ENDS>,
    pub groups: Groups,
    /// Each with the number of lines above it.
    pieces: Vec<(Piece<ENDS>, usize)>,
}

/// The pieces so far.
struct Joiner<'a, const ENDS: usize> {
    columns: &'a Columns<ENDS>,
    graphs: &'a mut Graphs,
    room: &'a Room,
    skip_unreadable: bool,
    /// The rows of each graph so far, and of the largest.
    sizes: Vec<usize>,
    largest: usize,
    pieces: Vec<(Piece<ENDS>, usize)>,
    grouping: Grouping,
    lines_above: usize,
    reals: Reals,
    /// Blocks whose last cell runs on into the next, and their length when they were last parsed.
    unfinished: Vec<u8>,
    tried: usize,
}

impl<const ENDS: usize> Joiner<'_, ENDS> {
    /// A block was `parsed` as if it began the file, which is wrong after an open quote or another decimal mark.
    fn take(&mut self, block: &[u8], parsed: Parsed<ENDS>) -> Result<()> {
        if self.unfinished.is_empty() && !parsed.open_quote && self.reals.agrees_with(parsed.reals) {
            return self.join(parsed);
        }
        self.room.reserve(&mut self.unfinished, block.len())?;
        self.unfinished.extend_from_slice(block);
        // Doubling keeps the work linear where a quote is never closed.
        if self.unfinished.len() >= 2 * self.tried {
            self.tried = self.unfinished.len();
            let parsed = Parsed::new(&self.unfinished, self.columns, self.reals, self.room)?;
            if !parsed.open_quote {
                (self.unfinished, self.tried) = (Vec::new(), 0);
                return self.join(parsed);
            }
        }
        Ok(())
    }

    fn join(&mut self, parsed: Parsed<ENDS>) -> Result<()> {
        self.room.grow(parsed.runs.len() * GRAPH_BYTES + 2 * parsed.names.len())?;
        let (first_row, mut name_start) = (self.pieces.len() << ROW_BITS, 0);
        let mut graph_of_run = Vec::with_capacity(parsed.runs.len());
        for (run, &(name_end, start)) in parsed.runs.iter().enumerate() {
            let graph = self.graphs.names.number(&parsed.names[name_start..name_end]);
            let end = parsed.runs.get(run + 1).map_or(parsed.piece.ids.len(), |next| next.1);
            self.grouping.push_rows(graph, first_row + start..first_row + end);
            self.sizes.resize(self.sizes.len().max(graph + 1), 0);
            self.sizes[graph] += end - start;
            self.largest = self.largest.max(self.sizes[graph]);
            graph_of_run.push(graph);
            name_start = name_end;
        }
        let mut flaws = parsed.flaws;
        for (run, line, class) in parsed.classes {
            let graph = graph_of_run[run];
            let earlier = self.graphs.targets.entry(graph).or_insert_with(|| class.clone());
            let conflict = classes::expect_one_class(&self.graphs.names.list[graph], earlier, &class);
            flaws.extend(conflict.err().map(|problem| (run, line, problem)));
        }
        for (run, line, problem) in flaws {
            let error = FileError::new(&self.columns.header.file, problem).at(self.lines_above + line);
            if !self.skip_unreadable {
                return Err(error);
            }
            self.graphs.flaws.entry(graph_of_run[run]).or_insert(error);
        }
        if let Some(failure) = parsed.failure {
            return Err(FileError { line: failure.line.map(|line| self.lines_above + line), ..failure });
        }
        self.pieces.push((parsed.piece, self.lines_above));
        self.lines_above += parsed.line_count;
        self.reals.learn_from(parsed.reals);
        Ok(())
    }
}

impl<const ENDS: usize> Table<ENDS> {
    /// Without a column for the graph, the table is one graph of this `name`.
    pub fn read(
        mut text: Text<'_>,
        columns: fn(&mut Text<'_>, &str, &ReadOptions) -> Result<Columns<ENDS>>,
        name: &str,
        graphs: &mut Graphs,
        options: &ReadOptions,
        room: &Room,
    ) -> Result<Self> {
        let columns = columns(&mut text, name, options)?;
        if columns.graph.is_none() {
            graphs.names.number(name);
        }
        let mut joiner = Joiner {
            columns: &columns,
            graphs,
            room,
            sizes: Vec::new(),
            largest: 0,
            skip_unreadable: options.skip_unreadable,
            pieces: Vec::new(),
            grouping: Grouping::default(),
            lines_above: columns.header.line,
            reals: Reals::between(columns.header.separator),
            unfinished: Vec::new(),
            tried: 0,
        };
        let mut blocks = vec![Vec::new(); BATCH];
        loop {
            blocks.iter_mut().try_for_each(|block| text.take_block(block))?;
            blocks.retain(|block| !block.is_empty());
            if blocks.is_empty() {
                break;
            }
            let reals = joiner.reals;
            let parsed: Vec<_> = blocks.par_iter().map(|block| Parsed::new(block, &columns, reals, room)).collect();
            blocks.iter().zip(parsed).try_for_each(|(block, parsed)| joiner.take(block, parsed?))?;
            // A graph that can no longer be built is refused now, not after the rest of the file.
            let rows = (joiner.largest, columns.width());
            room.claim(if ENDS == 1 { to_build(rows, (0, 0)) } else { to_build((0, 0), rows) })?;
        }
        joiner.join(Parsed::new(&joiner.unfinished, &columns, joiner.reals, room)?)?;
        let mut table = Self { groups: joiner.grouping.finish(room)?, pieces: joiner.pieces, columns };
        table.forget_idle_columns(options);
        Ok(table)
    }

    /// Gephi writes a column of labels even if nothing is in it, and a column that never gives a direction holds
    /// something else.
    fn forget_idle_columns(&mut self, options: &ReadOptions) {
        let (empty, is_wanted) = match ENDS {
            1 => (NO_LABEL, options.vertex_label_field.is_some()),
            _ => (label::code(""), options.edge_label_field.is_some() || options.requires_edge_labels()),
        };
        let mut labels = self.pieces.iter().flat_map(|(piece, _)| &piece.labels).peekable();
        if !is_wanted && labels.peek().is_some() && labels.all(|&label| label == empty) {
            self.columns.label = None;
        }
        if self.pieces.iter().flat_map(|(piece, _)| &piece.directions).all(Option::is_none) {
            self.columns.direction = None;
        }
    }

    /// Whether the edge of a row goes one way, in a table that has a column for it.
    pub fn direction(&self, row: usize) -> Option<bool> {
        let (piece, at) = self.find(row);
        piece.directions[at]
    }

    #[inline]
    fn find(&self, row: usize) -> (&Piece<ENDS>, usize) {
        (&self.pieces[row >> ROW_BITS].0, row & ((1 << ROW_BITS) - 1))
    }

    pub fn file(&self) -> &str {
        &self.columns.header.file
    }

    pub fn error_at(&self, row: usize, problem: String) -> FileError {
        let (piece, at) = self.find(row);
        FileError::new(self.file(), problem).at(self.pieces[row >> ROW_BITS].1 + piece.lines.of(at))
    }

    #[inline]
    pub fn ids(&self, row: usize) -> [VertexId; ENDS] {
        let (piece, at) = self.find(row);
        piece.ids[at]
    }

    pub fn spellings(&self, row: usize) -> [Vec<u8>; ENDS] {
        self.ids(row).map(|id| id.spelling(&self.find(row).0.long_ids))
    }

    pub fn text_labels(&self) -> BTreeSet<&str> {
        let labels = self.pieces.iter().flat_map(|(piece, _)| piece.text_labels.values());
        labels.filter_map(|label| str::from_utf8(label).ok()).collect()
    }

    /// Whether it has data that no vertex may lack.
    pub fn has_data(&self, options: &ReadOptions) -> bool {
        self.columns.label.is_some() && options.requires_labels()
            || !self.columns.attributes.is_empty()
            || !self.columns.fields.is_empty()
    }

    fn found<'a>(&'a self, rows: &'a [usize]) -> impl Iterator<Item = (&'a Piece<ENDS>, usize)> {
        rows.iter().map(|&row| self.find(row))
    }

    pub fn weights(&self, rows: &[usize], remarks: &mut Remarks) -> Option<Vec<f64>> {
        let weights = self.found(rows).map(|(piece, at)| Some(piece.weights[at]).filter(|weight| !weight.is_nan()));
        self.columns.weight.map(|_| remarks.weights(weights))
    }

    pub fn labels(&self, rows: &[usize]) -> Option<Array2<i64>> {
        self.columns.label.map(|_| column(self.found(rows).map(|(piece, at)| piece.labels[at])))
    }

    /// What a row has in each named field.
    pub fn values(&self, row: usize) -> &[Value] {
        let ((piece, at), count) = (self.find(row), self.columns.fields.len());
        &piece.fields[at * count..][..count]
    }

    pub fn fields(&self, rows: &[usize]) -> Result<Vec<(String, Field)>> {
        let field = |(index, (name, _)): (usize, &(String, usize))| {
            let values: Vec<&Value> = rows.iter().map(|&row| &self.values(row)[index]).collect();
            let field = value::field(name, &values).map_err(|(place, problem)| self.error_at(rows[place], problem))?;
            Ok((name.clone(), field))
        };
        self.columns.fields.iter().enumerate().map(field).collect()
    }

    pub fn attributes(&self, rows: &[usize]) -> Option<Array2<f64>> {
        let width = Some(self.columns.attributes.len()).filter(|&width| width > 0)?;
        let values = self.found(rows).flat_map(|(piece, at)| &piece.attributes[at * width..][..width]);
        Array2::from_shape_vec((rows.len(), width), values.copied().collect()).ok()
    }
}
