//! A table with a row for each edge, and perhaps another with a row for each vertex.

mod columns;
mod ids;
mod piece;
mod table;

use columns::Columns;
use ids::VertexId;
use piece::NO_LABEL;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use table::{Graphs, Table};

use super::Classes;
use crate::formats::ReadOptions;
use crate::formats::dataset::{Found, Item};
use crate::formats::error::{FileError, Result, listed, quoted};
use crate::formats::file_names::subject_of;
use crate::formats::layout::Layout;
use crate::formats::listing::{Built, Listing, add_reverses, column};
use crate::formats::remarks::{Remark, Remarks};
use crate::formats::room::{GRAPH_BYTES, Room, to_build};
use crate::formats::source::Entry;
use crate::formats::syntax::{Header, cell, field};

/// For each vertex that the map of places holds when it is full: the doubled map, and as many vertices again.
const PLACE_BYTES: usize = 128;

/// Each table of a folder may call for the same note.
const MOST_NOTES: usize = 6;

struct Set<'a> {
    room: &'a Room,
    graphs: Graphs,
    vertices: Option<Table<1>>,
    edges: Table<2>,
}

/// Each vertex's number within one graph.
type Places = FxHashMap<VertexId, usize>;

pub(super) fn read(layout: &Layout, classes: Option<&Classes>, options: &ReadOptions) -> Result<Found> {
    let alone = layout.files.len() == 1;
    let tables = layout.files.par_iter().enumerate().map(|(place, file)| {
        // A class table may leave out the word "edges".
        let name = subject_of(file).filter(|name| classes.is_some_and(|classes| classes.of(name).is_some()));
        let name = name.unwrap_or(file.stem());
        match read_table((file, layout.vertex_table_of(place)), name, alone, classes, options) {
            // One row cannot stand for several graphs.
            Err(error) if alone || has_graph_column(file, options) => Err(error),
            Err(error) => {
                Ok((Found::of(vec![Item { name: name.into(), target: None, built: Err(error) }]), Vec::new()))
            }
            read => read,
        }
    });
    let (mut found, mut unused, mut notes) = (Found::default(), Vec::new(), Vec::new());
    for table in tables.collect::<Vec<_>>() {
        let (own, headings) = table?;
        found.graphs.extend(own.graphs);
        extend_distinct(&mut found.graph_fields, own.graph_fields);
        extend_distinct(&mut unused, headings);
        notes.extend(own.notes);
    }
    found.note_unused(&layout.path, unused);
    found.notes.extend(notes.into_iter().take(MOST_NOTES));
    Ok(found)
}

fn extend_distinct(all: &mut Vec<String>, more: Vec<String>) {
    let known: FxHashSet<String> = all.iter().cloned().collect();
    all.extend(more.into_iter().filter(|name| !known.contains(name)));
}

fn has_graph_column(file: &Entry, options: &ReadOptions) -> bool {
    let header = file.text(|mut text| Header::of_edges(&mut text, options.read_as));
    header.is_ok_and(|header| header.has(&field::GRAPH, options.graph_field.as_deref()))
}

/// The graphs of one edge table, and the headings that are left unread. Graphs are in the order of the class table,
/// then the vertex table, then the edge table: the earlier ones can list graphs that the later ones cannot.
fn read_table(
    (file, vertex_table): (&Entry, Option<&Entry>),
    name: &str,
    alone: bool,
    classes: Option<&Classes>,
    options: &ReadOptions,
) -> Result<(Found, Vec<String>)> {
    let (mut graphs, room) = (Graphs::default(), &*file.room);
    for name in classes.filter(|_| alone && has_graph_column(file, options)).iter().flat_map(|classes| &classes.names) {
        room.grow(GRAPH_BYTES + 2 * name.len())?;
        graphs.names.number(name);
    }
    let vertices = vertex_table
        .map(|file| file.text(|text| Table::read(text, Columns::of_vertices, name, &mut graphs, options, room)));
    let vertices = vertices.transpose()?;
    let edges = file.text(|text| Table::read(text, Columns::of_edges, name, &mut graphs, options, room))?;
    let has_graphs = edges.columns.graph.is_some();
    if let Some(table) = vertices.as_ref().filter(|table| table.columns.graph.is_some() != has_graphs) {
        let (with, without) =
            if has_graphs { (edges.file(), &table.columns.header) } else { (table.file(), &edges.columns.header) };
        return Err(without.error(format!("has no column for the graph, as {with} has; give both one, or neither")));
    }
    room.claim(graphs.names.list.iter().map(|name| GRAPH_BYTES + 2 * name.len()).sum())?;
    let set = Set { room, graphs, vertices, edges };
    let item = |places: &mut Places, (graph, own): (usize, &String)| Item {
        name: if has_graphs && !alone { format!("{name}/{own}") } else { own.clone() },
        target: set.graphs.targets.get(&graph).cloned(),
        built: room.lend(set.bytes_to_build(graph), || set.graph(graph, places, options)),
    };
    let mut found = Found::of(set.graphs.names.list.par_iter().enumerate().map_init(Places::default, item).collect());
    set.add_notes(&mut found);
    let header = &set.edges.columns.header;
    let mut unused = header.unused();
    unused.retain(|heading| set.edges.columns.direction.is_none_or(|(column, _)| *heading != header.headings[column]));
    unused.extend(set.vertices.iter().flat_map(|table| table.columns.header.unused()));
    Ok((Found { graph_fields: set.edges.columns.header.headings, ..found }, unused))
}

impl Set<'_> {
    fn add_notes(&self, found: &mut Found) {
        let (file, columns) = (self.edges.file(), &self.edges.columns);
        found.note_look_alikes(file, "graphs", self.graphs.names.list.iter().map(String::as_str));
        found.note_look_alikes(file, "labels", self.edges.text_labels().into_iter());
        self.vertices
            .iter()
            .for_each(|table| found.note_look_alikes(table.file(), "labels", table.text_labels().into_iter()));
        let is_empty = |item: &&Item| item.built.as_ref().is_ok_and(|built| built.graph.vertex_count() == 0);
        let empty: Vec<&String> = found.graphs.iter().filter(is_empty).map(|item| &item.name).collect();
        let notes = [
            (!empty.is_empty())
                .then(|| format!("no edge or vertex table has a row for {}, so these have no vertices", listed(empty))),
            (columns.header.preamble.headless && columns.weight.is_some()).then(|| {
                match columns.header.preamble.dictionaries {
                    true => format!("{file}: of each edge's dictionary, only 'weight' is read"),
                    false => format!("{file} has no header, so its columns are taken as source, target and weight"),
                }
            }),
        ];
        found.notes.extend(notes.into_iter().flatten().map(Into::into));
    }

    /// Whether the graph is directed, if the options or the file say. Where the file mixes directions, `rows` gains
    /// those that go both ways again.
    fn direction(&self, rows: &mut Vec<usize>, options: &ReadOptions) -> Result<Option<bool>> {
        let Columns { direction: Some((column, _)), header, .. } = &self.edges.columns else {
            let said = self.edges.columns.header.preamble.directed;
            return Ok(options.directed.or(said).or(options.assume_directed.then_some(true)));
        };
        match rows.iter().find(|&&row| self.edges.direction(row).is_none()) {
            _ if options.directed.is_some() => Ok(options.directed),
            Some(&row) => {
                let heading = quoted(&header.headings[*column]);
                Err(self.edges.error_at(
                    row,
                    format!("has no direction under {heading}, as other rows do; write Directed or Undirected"),
                ))
            }
            None => Ok(Some(add_reverses(rows, |row| self.edges.direction(row) == Some(true)))),
        }
    }

    /// Those of the vertex table, which has these `rows` for the first of the graph's `count` vertices.
    fn labels(
        &self,
        rows: &[usize],
        count: usize,
        remarks: &mut Remarks,
        options: &ReadOptions,
    ) -> Result<Option<Vec<i64>>> {
        let Some((table, listed)) = self.vertices.as_ref().and_then(|table| Some((table, table.labels(rows)?))) else {
            return Ok(None);
        };
        let mut labels: Vec<_> =
            listed.into_iter().map(|label| Some(label).filter(|&label| label != NO_LABEL)).collect();
        labels.resize(count, None);
        (remarks.complete(labels, Remark::UnlabelledVertices, options.requires_labels()))
            .map_err(|place| table.error_at(rows[place], "the vertex has no label; give every vertex one".into()))
    }

    fn bytes_to_build(&self, graph: usize) -> usize {
        let vertices =
            self.vertices.as_ref().map_or((0, 0), |table| (table.groups.count(graph), table.columns.width()));
        // An undirected edge among directed ones is listed twice.
        let edges = self.edges.groups.count(graph) * if self.edges.columns.direction.is_some() { 2 } else { 1 };
        to_build(vertices, (edges, self.edges.columns.width()))
    }

    fn graph(&self, graph: usize, places: &mut Places, options: &ReadOptions) -> Result<Built> {
        if let Some(flaw) = self.graphs.flaws.get(&graph) {
            return Err(flaw.clone());
        }
        places.clear();
        // Clearing takes as long as the largest graph so far needs.
        places.shrink_to(1024);
        let vertices =
            self.vertices.as_ref().map_or(Ok(Vec::new()), |table| listed_vertices(table, graph, places, self.room))?;
        let mut rows = self.edges.groups.rows(graph);
        let (listed_once, mut remarks) = (rows.len(), Remarks::default());
        let directed = self.direction(&mut rows, options)?;
        let mut edges = Vec::with_capacity(rows.len());
        for &row in &rows {
            make_room(places, self.room)?;
            let [u, v] = self.edges.ids(row).map(|id| {
                let next = places.len();
                *places.entry(id).or_insert(next)
            });
            edges.push(if edges.len() < listed_once { (u, v) } else { (v, u) });
        }
        if let Some(table) = self.vertices.as_ref().filter(|table| table.has_data(options))
            && let Some(edge) = edges.iter().position(|&(u, v)| u.max(v) >= vertices.len())
        {
            let id = quoted(&self.edges.spellings(rows[edge])[usize::from(edges[edge].0 < vertices.len())]);
            let problem = format!("names vertex {id}, which {} lacks; add it there", table.file());
            return Err(self.edges.error_at(rows[edge], problem));
        }
        let listing = Listing {
            vertices: places.len(),
            directed,
            lists_once: self.edges.columns.direction.is_some(),
            weights: self.edges.weights(&rows, &mut remarks),
            edge_labels: self.edges.labels(&rows),
            edge_attributes: self.edges.attributes(&rows),
            labels: match options.label_by_id {
                true => Some(column(self.ids_as_labels(&vertices, rows.iter().copied().zip(&edges), options)?)),
                false => self.labels(&vertices, places.len(), &mut remarks, options)?.map(column),
            },
            attributes: self.vertices.as_ref().and_then(|table| table.attributes(&vertices)),
            edge_fields: self.edges.fields(&rows)?,
            fields: self.vertices.as_ref().map_or(Ok(Vec::new()), |table| table.fields(&vertices))?,
            edges,
            remarks,
        };
        listing.build(options, |edge| match edge.map(|edge| rows[edge]) {
            Some(row) => self.edges.error_at(row, format!("the edge {}", listed(self.edges.spellings(row)))),
            None => FileError::new(self.edges.file(), format!("graph {}", quoted(&self.graphs.names.list[graph]))),
        })
    }

    /// From the `vertices`' rows, and then from the row of the edge that first names each other vertex.
    fn ids_as_labels<'a>(
        &self,
        vertices: &[usize],
        edges: impl Iterator<Item = (usize, &'a (usize, usize))>,
        options: &ReadOptions,
    ) -> Result<Vec<i64>> {
        fn label<const ENDS: usize>(table: &Table<ENDS>, row: usize, end: usize, elements: bool) -> Result<i64> {
            cell::vertex_label(&table.spellings(row)[end], elements).map_err(|problem| table.error_at(row, problem))
        }
        let listed =
            self.vertices.iter().flat_map(|table| vertices.iter().map(|&row| label(table, row, 0, options.elements)));
        let mut labels = listed.collect::<Result<Vec<_>>>()?;
        for (row, &(u, v)) in edges {
            for (end, place) in [u, v].into_iter().enumerate() {
                if place == labels.len() {
                    labels.push(label(&self.edges, row, end, options.elements)?);
                }
            }
        }
        Ok(labels)
    }
}

/// Makes room for the two ends of an edge.
#[inline]
fn make_room(places: &mut Places, room: &Room) -> Result<()> {
    if places.len() + 2 > places.capacity() {
        room.claim(places.len() * PLACE_BYTES)?;
        places.reserve(2);
    }
    Ok(())
}

/// Numbers the vertices that the vertex table lists, and returns the row of each.
fn listed_vertices(table: &Table<1>, graph: usize, places: &mut Places, room: &Room) -> Result<Vec<usize>> {
    let mut distinct = Vec::new();
    for row in table.groups.rows(graph) {
        make_room(places, room)?;
        let data = |row: usize| (table.labels(&[row]), table.attributes(&[row]), table.values(row));
        match distinct.get(*places.entry(table.ids(row)[0]).or_insert(distinct.len())) {
            None => distinct.push(row),
            Some(&first) if data(first) == data(row) => {}
            Some(_) => {
                let id = listed(table.spellings(row));
                return Err(table.error_at(row, format!("lists vertex {id} again, with other data; keep one row")));
            }
        }
    }
    Ok(distinct)
}
