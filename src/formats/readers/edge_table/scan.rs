//! One pass over the edge table and one over the vertex table, into columns.

use std::collections::hash_map::Entry as Slot;

use ndarray::Array2;
use rustc_hash::FxHashMap;

use super::ids::{Names, VertexId};
use crate::formats::ReadOptions;
use crate::formats::error::{FileError, Result};
use crate::formats::listing::column;
use crate::formats::readers::classes;
use crate::formats::syntax::cell::{self, Reals};
use crate::formats::syntax::{Grouping, Groups, LineNumbers, Sheet, Text, field};

/// What the tables of one set share.
#[derive(Default)]
pub(super) struct Scan {
    pub graphs: Names,
    pub long_ids: Names,
    pub targets: FxHashMap<usize, String>,
    /// The first bad row of each graph that has one.
    pub flaws: FxHashMap<usize, FileError>,
}

/// The good rows of a table. Each has `ENDS` vertex ids.
#[derive(Default)]
pub(super) struct Table<const ENDS: usize> {
    pub file: String,
    pub headings: Vec<String>,
    pub unused: Vec<String>,
    pub groups: Groups,
    pub ids: Vec<[VertexId; ENDS]>,
    lines: LineNumbers,
    weights: Option<Vec<f64>>,
    labels: Option<Vec<i64>>,
    attributes: Vec<f64>,
    attribute_count: usize,
}

/// Where a table has what.
struct Columns<const ENDS: usize> {
    graph: usize,
    ids: [usize; ENDS],
    weight: Option<usize>,
    label: Option<usize>,
    attributes: Vec<usize>,
    class: Option<usize>,
}

impl Scan {
    pub fn edges(&mut self, text: Text<'_>, options: &ReadOptions) -> Result<Table<2>> {
        let mut sheet = Sheet::open(text, &[&field::GRAPH, &field::SOURCE, &field::TARGET], "graph,source,target")?;
        let (graph, ids) =
            (sheet.required(&field::GRAPH)?, [sheet.required(&field::SOURCE)?, sheet.required(&field::TARGET)?]);
        // Only one of two sets needs the class field, so its absence is judged later.
        let class = options.class_field.as_deref();
        let has_class = field::CLASS.position(class, &sheet.headings).is_some();
        let columns = Columns {
            graph,
            ids,
            class: if has_class { sheet.column(&field::CLASS, class)? } else { None },
            attributes: sheet.columns(&field::EDGE_ATTRIBUTE, &options.edge_attribute_fields)?,
            weight: sheet.column(&field::WEIGHT, options.weight_field.as_deref())?,
            label: sheet.column(&field::EDGE_LABEL, options.edge_label_field.as_deref())?,
        };
        self.table(sheet, &columns, cell::edge_label, options)
    }

    pub fn vertices(&mut self, text: Text<'_>, options: &ReadOptions) -> Result<Table<1>> {
        let mut sheet = Sheet::open(text, &[&field::GRAPH, &field::VERTEX], "graph,vertex,label")?;
        let columns = Columns {
            graph: sheet.required(&field::GRAPH)?,
            ids: [sheet.required(&field::VERTEX)?],
            attributes: sheet.columns(&field::VERTEX_ATTRIBUTE, &options.vertex_attribute_fields)?,
            label: match options.label_by_id {
                true => None,
                false => sheet.column(&field::VERTEX_LABEL, options.vertex_label_field.as_deref())?,
            },
            weight: None,
            class: None,
        };
        self.table(sheet, &columns, |label| cell::vertex_label(label, options.elements), options)
    }

    fn table<const ENDS: usize>(
        &mut self,
        mut sheet: Sheet<'_>,
        columns: &Columns<ENDS>,
        read_label: impl Fn(&[u8]) -> Result<i64, String>,
        options: &ReadOptions,
    ) -> Result<Table<ENDS>> {
        let mut table = Table {
            file: sheet.rows.file.into(),
            headings: sheet.headings.clone(),
            unused: sheet.unused(),
            weights: columns.weight.map(|_| Vec::new()),
            labels: columns.label.map(|_| Vec::new()),
            attribute_count: columns.attributes.len(),
            ..Table::default()
        };
        let (mut grouping, mut reals) = (Grouping::default(), Reals::between(sheet.rows.separator));
        while sheet.rows.advance()? {
            let graph = self.graph_of(&sheet, columns.graph).map_err(|problem| sheet.rows.error(problem))?;
            let mut add_row = || {
                sheet.check_width()?;
                let mut ids = [VertexId::default(); ENDS];
                for (id, &column) in ids.iter_mut().zip(&columns.ids) {
                    *id = VertexId::new(sheet.id(column)?, &mut self.long_ids);
                }
                let weight = columns.weight.map(|column| reals.finite(sheet.rows.cell(column))).transpose()?;
                let label = columns.label.map(|column| read_label(sheet.rows.cell(column))).transpose()?;
                for &column in &columns.attributes {
                    table.attributes.push(reals.finite(sheet.rows.cell(column))?);
                }
                columns.class.map_or(Ok(()), |column| self.note_class(graph, classes::target(&sheet, column)?))?;
                table.ids.push(ids);
                table.weights.iter_mut().zip(weight).for_each(|(weights, weight)| weights.push(weight));
                table.labels.iter_mut().zip(label).for_each(|(labels, label)| labels.push(label));
                table.lines.push(sheet.rows.line);
                grouping.push(graph);
                Ok::<_, String>(())
            };
            match add_row() {
                Ok(()) => {}
                Err(problem) if !options.skip_unreadable => return Err(sheet.rows.error(problem)),
                Err(problem) => {
                    table.attributes.truncate(table.ids.len() * table.attribute_count);
                    self.flaws.entry(graph).or_insert_with(|| sheet.rows.error(problem));
                }
            }
        }
        Ok(Table { groups: grouping.finish(), ..table })
    }

    #[inline]
    fn graph_of(&mut self, sheet: &Sheet<'_>, column: usize) -> Result<usize, String> {
        let (name, known) = (sheet.id(column)?, self.graphs.list.len());
        let graph = self.graphs.number(name);
        if graph == known && field::alike(cell::text(name)?, &sheet.headings[column]) && sheet.repeats_header() {
            return Err("repeats the header; remove the line".into());
        }
        Ok(graph)
    }

    fn note_class(&mut self, graph: usize, class: String) -> Result<(), String> {
        match self.targets.entry(graph) {
            _ if class.is_empty() => Ok(()),
            Slot::Occupied(earlier) => {
                classes::expect_one_class(&String::from_utf8_lossy(&self.graphs.list[graph]), earlier.get(), &class)
            }
            Slot::Vacant(slot) => {
                slot.insert(class);
                Ok(())
            }
        }
    }
}

impl<const ENDS: usize> Table<ENDS> {
    pub fn error_at(&self, row: usize, problem: String) -> FileError {
        FileError::new(&self.file, problem).at(self.lines.of(row))
    }

    pub fn has_data(&self) -> bool {
        self.labels.is_some() || self.attribute_count > 0
    }

    pub fn weights(&self, rows: &[usize]) -> Option<Vec<f64>> {
        self.weights.as_ref().map(|weights| rows.iter().map(|&row| weights[row]).collect())
    }

    pub fn labels(&self, rows: &[usize]) -> Option<Array2<i64>> {
        self.labels.as_ref().map(|labels| column(rows.iter().map(|&row| labels[row])))
    }

    pub fn attributes(&self, rows: &[usize]) -> Option<Array2<f64>> {
        let width = self.attribute_count;
        (width > 0)
            .then(|| Array2::from_shape_fn((rows.len(), width), |(row, at)| self.attributes[rows[row] * width + at]))
    }
}
