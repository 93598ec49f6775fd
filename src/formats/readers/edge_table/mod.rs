//! A table with a row for each edge, and perhaps another with a row for each vertex.

mod ids;
mod scan;

use ids::VertexId;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use scan::{Scan, Table};

use super::Classes;
use crate::formats::ReadOptions;
use crate::formats::dataset::{Found, Item};
use crate::formats::error::{FileError, Result, listed, quoted};
use crate::formats::layout::Layout;
use crate::formats::listing::{Built, Listing, column};
use crate::formats::syntax::cell;

struct Set {
    scan: Scan,
    vertices: Table<1>,
    edges: Table<2>,
}

/// Each vertex's number within one graph.
type Places = FxHashMap<VertexId, usize>;

/// Graphs are in the order of the class table, then the vertex table, then the edge table: the earlier
/// ones can list graphs that the later ones cannot.
pub(super) fn read(layout: &Layout, classes: Option<&Classes>, options: &ReadOptions) -> Result<Found> {
    let mut scan = Scan::default();
    for name in classes.iter().flat_map(|classes| &classes.names) {
        scan.graphs.number(name.as_bytes());
    }
    let vertices =
        layout.vertex_table.as_ref().map(|file| file.text(|text| scan.vertices(text, options))).transpose()?;
    let edges = layout.files[0].text(|text| scan.edges(text, options))?;
    let set = Set { scan, vertices: vertices.unwrap_or_default(), edges };
    let item = |places: &mut Places, (graph, name): (usize, &[u8])| Item {
        name: String::from_utf8_lossy(name).into(),
        target: set.scan.targets.get(&graph).cloned(),
        built: set.graph(graph, places, options),
    };
    let names = set.scan.graphs.list.par_iter().map(|name| &**name);
    let mut found = Found::of(names.enumerate().map_init(Places::default, item).collect());
    found.note_unused(&set.edges.file, &set.edges.unused);
    found.note_unused(&set.vertices.file, &set.vertices.unused);
    let is_empty = |item: &&Item| item.built.as_ref().is_ok_and(|built| built.graph.vertex_count() == 0);
    let empty: Vec<&String> = found.graphs.iter().filter(is_empty).map(|item| &item.name).collect();
    if !empty.is_empty() {
        found.notes.push(format!("only the class table lists {}, so these have no vertices", listed(empty)));
    }
    Ok(Found { graph_fields: set.edges.headings, ..found })
}

impl Set {
    fn graph(&self, graph: usize, places: &mut Places, options: &ReadOptions) -> Result<Built> {
        if let Some(flaw) = self.scan.flaws.get(&graph) {
            return Err(flaw.clone());
        }
        let (vertices, rows) = (self.listed_vertices(graph, places)?, self.edges.groups.rows(graph));
        let mut edges = Vec::with_capacity(rows.len());
        for &row in &rows {
            let ends = self.edges.ids[row];
            let [u, v] = ends.map(|id| {
                let next = places.len();
                *places.entry(id).or_insert(next)
            });
            if places.len() > vertices.len() && self.vertices.has_data() {
                let (id, file) = (self.spelled(ends[usize::from(u < vertices.len())]), &self.vertices.file);
                return Err(self.edges.error_at(row, format!("names vertex {id}, which {file} lacks; add it there")));
            }
            edges.push((u, v));
        }
        let listing = Listing {
            vertices: places.len(),
            edges,
            directed: options.directed,
            weights: self.edges.weights(&rows),
            edge_labels: self.edges.labels(&rows),
            edge_attributes: self.edges.attributes(&rows),
            labels: if options.label_by_id {
                Some(column(self.ids_as_labels(places, options)?))
            } else {
                self.vertices.labels(&vertices)
            },
            attributes: self.vertices.attributes(&vertices),
        };
        listing.build(options, |edge| match edge.map(|edge| rows[edge]) {
            Some(row) => self
                .edges
                .error_at(row, format!("the edge {}", self.edges.ids[row].map(|id| self.spelled(id)).join(", "))),
            None => FileError::new(&self.edges.file, format!("graph {}", quoted(&self.scan.graphs.list[graph]))),
        })
    }

    /// Numbers the vertices that the vertex table lists, and returns the row of each.
    fn listed_vertices(&self, graph: usize, places: &mut Places) -> Result<Vec<usize>> {
        places.clear();
        // Clearing takes as long as the largest graph so far needs.
        places.shrink_to(1024);
        let (table, mut distinct) = (&self.vertices, Vec::new());
        for row in table.groups.rows(graph) {
            let [id] = table.ids[row];
            let data = |row: usize| (table.labels(&[row]), table.attributes(&[row]));
            match distinct.get(*places.entry(id).or_insert(distinct.len())) {
                None => distinct.push(row),
                Some(&first) if data(first) == data(row) => {}
                Some(_) => {
                    let problem = format!("lists vertex {} again, with other data; keep one row", self.spelled(id));
                    return Err(table.error_at(row, problem));
                }
            }
        }
        Ok(distinct)
    }

    fn ids_as_labels(&self, places: &Places, options: &ReadOptions) -> Result<Vec<i64>> {
        let mut labels = vec![0; places.len()];
        for (id, &place) in places {
            let label = cell::vertex_label(&id.spelling(&self.scan.long_ids), options.elements);
            labels[place] = label.map_err(|problem| FileError::new(&self.edges.file, problem))?;
        }
        Ok(labels)
    }

    fn spelled(&self, id: VertexId) -> String {
        quoted(id.spelling(&self.scan.long_ids))
    }
}
