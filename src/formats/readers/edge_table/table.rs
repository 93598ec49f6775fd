//! An edge or vertex table: its blocks are parsed in parallel and joined in order.

use std::collections::BTreeSet;

use ndarray::Array2;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::ids::{Names, VertexId};
use super::piece::{Columns, NO_LABEL, Parsed, Piece, ReadDirection};
use crate::Field;
use crate::formats::ReadOptions;
use crate::formats::error::{FileError, Result};
use crate::formats::listing::column;
use crate::formats::readers::classes;
use crate::formats::remarks::Remarks;
use crate::formats::room::{GRAPH_BYTES, Room, to_build};
use crate::formats::syntax::cell::{self, Reals};
use crate::formats::syntax::value::{self, Value};
use crate::formats::syntax::{Grouping, Groups, Header, Text, field};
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

/// The column that names each row's graph. A chosen one that is missing is judged later, since only one of two sets
/// needs it.
fn graph_column(header: &mut Header, options: &ReadOptions) -> Result<Option<usize>> {
    let chosen = options.graph_field.as_deref().filter(|&name| header.has(&field::GRAPH, Some(name)));
    header.column(&field::GRAPH, chosen)
}

impl Table<2> {
    /// Without a column for it, the table is one graph of this `name`.
    pub fn of_edges(
        mut text: Text<'_>,
        name: &str,
        graphs: &mut Graphs,
        options: &ReadOptions,
        room: &Room,
    ) -> Result<Self> {
        let mut header = Header::of_edges(&mut text, options.read_as)?;
        // The same holds for the class field.
        let class = options.class_field.as_deref();
        let find = |role: &field::Role, read: ReadDirection| Some((role.position(None, &header.headings)?, read));
        let columns = Columns {
            direction: find(&field::DIRECTED, cell::directedness).or(find(&field::EDGE_TYPE, cell::direction)),
            graph: graph_column(&mut header, options)?,
            name: name.into(),
            ids: [header.required(&field::SOURCE)?, header.required(&field::TARGET)?],
            class: if header.has(&field::CLASS, class) { header.column(&field::CLASS, class)? } else { None },
            attributes: header.columns(&field::EDGE_ATTRIBUTE, &options.edge_attribute_fields)?,
            weight: header.column(&field::WEIGHT, options.weight_field.as_deref())?,
            label: header.column(&field::EDGE_LABEL, options.edge_label_field.as_deref())?,
            fields: header.named(options.wanted_edge_fields())?,
            elements: false,
            header,
        };
        if columns.graph.is_none() {
            graphs.names.number(name);
        }
        let mut table = Self::read(text, columns, graphs, options, room)?;
        // A column that never gives a direction holds something else.
        let gives_one = table.pieces.iter().flat_map(|(piece, _)| &piece.directions).any(Option::is_some);
        table.columns.direction = table.columns.direction.filter(|_| gives_one);
        if options.edge_label_field.is_none() && !options.requires_edge_labels() {
            table.forget_labels_if_all(label::code(""));
        }
        Ok(table)
    }

    /// Whether the edge of a row goes one way, in a table that has a column for it.
    pub fn direction(&self, row: usize) -> Option<bool> {
        let (piece, at) = self.find(row);
        piece.directions[at]
    }
}

impl Table<1> {
    pub fn of_vertices(
        mut text: Text<'_>,
        name: &str,
        graphs: &mut Graphs,
        options: &ReadOptions,
        room: &Room,
    ) -> Result<Self> {
        let mut header = Header::read(&mut text, &[&field::GRAPH, &field::VERTEX], "graph,vertex,label")?;
        let columns = Columns {
            graph: graph_column(&mut header, options)?,
            name: name.into(),
            direction: None,
            ids: [header.required(&field::VERTEX)?],
            attributes: header.columns(&field::VERTEX_ATTRIBUTE, &options.vertex_attribute_fields)?,
            label: match options.label_by_id {
                true => None,
                false => header.column(&field::VERTEX_LABEL, options.vertex_label_field.as_deref())?,
            },
            fields: header.named(options.wanted_vertex_fields(&header.headings))?,
            weight: None,
            class: None,
            elements: options.elements,
            header,
        };
        let mut table = Self::read(text, columns, graphs, options, room)?;
        if options.vertex_label_field.is_none() {
            table.forget_labels_if_all(NO_LABEL);
        }
        Ok(table)
    }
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
    fn read(
        mut text: Text<'_>,
        columns: Columns<ENDS>,
        graphs: &mut Graphs,
        options: &ReadOptions,
        room: &Room,
    ) -> Result<Self> {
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
        Ok(Self { groups: joiner.grouping.finish(room)?, pieces: joiner.pieces, columns })
    }

    /// Gephi writes the column even if nothing is in it.
    fn forget_labels_if_all(&mut self, empty: i64) {
        let mut labels = self.pieces.iter().flat_map(|(piece, _)| &piece.labels).peekable();
        if labels.peek().is_some() && labels.all(|&label| label == empty) {
            self.columns.label = None;
        }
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
