//! A table with a row for each edge, and perhaps another with a row for each vertex.

mod ids;
mod piece;
mod table;

use ids::VertexId;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use table::{Graphs, Table};

use super::Classes;
use crate::formats::ReadOptions;
use crate::formats::dataset::{Found, Item};
use crate::formats::error::{FileError, Result, listed, quoted};
use crate::formats::layout::Layout;
use crate::formats::listing::{Built, Listing, column};
use crate::formats::room::{GRAPH_BYTES, Room, to_build};
use crate::formats::syntax::cell;

/// For each vertex that the map of places holds when it is full: the doubled map, and as many vertices again.
const PLACE_BYTES: usize = 128;

struct Set<'a> {
    room: &'a Room,
    graphs: Graphs,
    vertices: Option<Table<1>>,
    edges: Table<2>,
}

/// Each vertex's number within one graph.
type Places = FxHashMap<VertexId, usize>;

/// Graphs are in the order of the class table, then the vertex table, then the edge table: the earlier
/// ones can list graphs that the later ones cannot.
pub(super) fn read(layout: &Layout, classes: Option<&Classes>, options: &ReadOptions) -> Result<Found> {
    let (mut graphs, room) = (Graphs::default(), &*layout.room);
    for name in classes.iter().flat_map(|classes| &classes.names) {
        room.grow(GRAPH_BYTES + 2 * name.len())?;
        graphs.names.number(name);
    }
    let vertices = layout.vertex_table.as_ref();
    let vertices =
        vertices.map(|file| file.text(|text| Table::of_vertices(text, &mut graphs, options, room))).transpose()?;
    let edges = layout.files[0].text(|text| Table::of_edges(text, &mut graphs, options, room))?;
    room.claim(graphs.names.list.iter().map(|name| GRAPH_BYTES + 2 * name.len()).sum())?;
    let set = Set { room, graphs, vertices, edges };
    let item = |places: &mut Places, (graph, name): (usize, &String)| Item {
        name: name.clone(),
        target: set.graphs.targets.get(&graph).cloned(),
        built: room.lend(set.bytes_to_build(graph), || set.graph(graph, places, options)),
    };
    let mut found = Found::of(set.graphs.names.list.par_iter().enumerate().map_init(Places::default, item).collect());

    found.note_look_alikes(set.edges.file(), "graphs", set.graphs.names.list.iter().map(String::as_str));
    note_table(&mut found, &set.edges);
    set.vertices.iter().for_each(|table| note_table(&mut found, table));
    let is_empty = |item: &&Item| item.built.as_ref().is_ok_and(|built| built.graph.vertex_count() == 0);
    let empty: Vec<&String> = found.graphs.iter().filter(is_empty).map(|item| &item.name).collect();
    if !empty.is_empty() {
        found.notes.push(format!("only the class table lists {}, so these have no vertices", listed(empty)).into());
    }
    Ok(Found { graph_fields: set.edges.columns.header.headings, ..found })
}

fn note_table<const ENDS: usize>(found: &mut Found, table: &Table<ENDS>) {
    found.note_unused(table.file(), table.columns.header.unused());
    found.note_look_alikes(table.file(), "labels", table.text_labels().into_iter());
}

impl Set<'_> {
    fn bytes_to_build(&self, graph: usize) -> usize {
        let vertices =
            self.vertices.as_ref().map_or((0, 0), |table| (table.groups.count(graph), table.columns.width()));
        to_build(vertices, (self.edges.groups.count(graph), self.edges.columns.width()))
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
        let rows = self.edges.groups.rows(graph);
        let mut edges = Vec::with_capacity(rows.len());
        for &row in &rows {
            make_room(places, self.room)?;
            let [u, v] = self.edges.ids(row).map(|id| {
                let next = places.len();
                *places.entry(id).or_insert(next)
            });
            edges.push((u, v));
        }
        if let Some(table) = self.vertices.as_ref().filter(|table| table.has_data())
            && let Some(edge) = edges.iter().position(|&(u, v)| u.max(v) >= vertices.len())
        {
            let id = quoted(&self.edges.spellings(rows[edge])[usize::from(edges[edge].0 < vertices.len())]);
            let problem = format!("names vertex {id}, which {} lacks; add it there", table.file());
            return Err(self.edges.error_at(rows[edge], problem));
        }
        let listing = Listing {
            vertices: places.len(),
            directed: options.directed,
            weights: self.edges.weights(&rows),
            edge_labels: self.edges.labels(&rows),
            edge_attributes: self.edges.attributes(&rows),
            labels: match options.label_by_id {
                true => Some(column(self.ids_as_labels(&vertices, rows.iter().copied().zip(&edges), options)?)),
                false => self.vertices.as_ref().and_then(|table| table.labels(&vertices)),
            },
            attributes: self.vertices.as_ref().and_then(|table| table.attributes(&vertices)),
            edge_fields: self.edges.fields(&rows)?,
            fields: self.vertices.as_ref().map_or(Ok(Vec::new()), |table| table.fields(&vertices))?,
            edges,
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
