//! Which column of an edge or vertex table holds what.

use crate::formats::ReadOptions;
use crate::formats::error::Result;
use crate::formats::syntax::value::Value;
use crate::formats::syntax::{Header, Text, cell, field};

type ReadDirection = fn(&[u8]) -> Option<bool>;

/// Where a table has what. Each row has `ENDS` vertex ids.
pub(super) struct Columns<const ENDS: usize> {
    pub header: Header,
    /// Without one, the whole table is the graph that `name` names.
    pub graph: Option<usize>,
    pub name: String,
    pub ids: [usize; ENDS],
    pub weight: Option<usize>,
    /// The column that may say which edges go one way, and how to read it.
    pub direction: Option<(usize, ReadDirection)>,
    pub label: Option<usize>,
    pub attributes: Vec<usize>,
    pub fields: Vec<(String, usize)>,
    pub class: Option<usize>,
    /// Whether vertex labels are element symbols.
    pub elements: bool,
}

impl<const ENDS: usize> Columns<ENDS> {
    /// The values that a row has.
    pub fn width(&self) -> usize {
        self.weight.iter().chain(&self.label).chain(&self.attributes).count() + Value::WIDTH * self.fields.len()
    }
}

/// The column that names each row's graph. A chosen one that is missing is judged later, since only one of two sets
/// needs it.
fn graph_column(header: &mut Header, options: &ReadOptions) -> Result<Option<usize>> {
    let chosen = options.graph_field.as_deref().filter(|&name| header.has(&field::GRAPH, Some(name)));
    header.column(&field::GRAPH, chosen)
}

impl Columns<2> {
    pub fn of_edges(text: &mut Text<'_>, name: &str, options: &ReadOptions) -> Result<Self> {
        let mut header = Header::of_edges(text, options.read_as)?;
        // Like the graph field, the class field may be missing from one of two sets.
        let class = options.class_field.as_deref();
        let find = |role: &field::Role, read: ReadDirection| Some((role.position(None, &header.headings)?, read));
        Ok(Self {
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
        })
    }
}

impl Columns<1> {
    pub fn of_vertices(text: &mut Text<'_>, name: &str, options: &ReadOptions) -> Result<Self> {
        let mut header = Header::read(text, &[&field::GRAPH, &field::VERTEX], "graph,vertex,label")?;
        Ok(Self {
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
        })
    }
}
