//! The TUDataset format (Morris et al. 2020): all graphs share one numbering of vertices, from 1.

use rayon::prelude::*;

use super::classes;
use crate::formats::ReadOptions;
use crate::formats::dataset::{Found, Item};
use crate::formats::error::{FileError, Result};
use crate::formats::layout::Layout;
use crate::formats::limits::MAX_EMPTY_GRAPHS;
use crate::formats::listing::{Built, Listing};
use crate::formats::remarks::Remark;
use crate::formats::room::{GRAPH_BYTES, Room, to_build};
use crate::formats::source::Entry;
use crate::formats::syntax::{Grouping, Groups, Number, Numbers};
use crate::message::Message;

/// The ids in the file of vertices or of edges, and the data that go with its rows.
struct Part {
    ids: Numbers<u32>,
    labels: Option<Numbers<i64>>,
    attributes: Option<Numbers<f64>>,
}

struct Set {
    vertices: Part,
    edges: Part,
    /// Each vertex's number within its graph.
    places: Vec<u32>,
    vertex_rows: Groups,
    edge_rows: Groups,
}

pub(super) fn read(layout: &Layout, options: &ReadOptions) -> Result<Found> {
    let classes = layout.file_ending("_graph_labels.txt").or(layout.file_ending("_graph_attributes.txt"));
    let mut notes = Vec::new();
    let targets = classes.map(|file| classes::by_line(file, options, &mut notes)).transpose()?;
    let (edges, vertices) = rayon::join(
        || Part::read(layout, ("A", 2, "two vertex ids a line"), "edge", options),
        || Part::read(layout, ("graph_indicator", 1, "one graph id a line"), "node", options),
    );
    let (vertices, edges) = (vertices?, edges?);
    for attributes in [&vertices.attributes, &edges.attributes].into_iter().flatten() {
        refuse_decimal_commas(attributes, &edges.ids)?;
    }
    let count = count_graphs(&vertices.ids, classes.zip(targets.as_ref().map(Vec::len)))?;
    if let Some((file, last)) =
        classes.zip(vertices.ids.values.iter().max()).filter(|(_, last)| count > **last as usize)
    {
        notes.push(
            format!("{} has {count} classes, so the graphs after {last} count as having no vertices", file.file).into(),
        );
    }
    let room = &layout.room;
    let (vertex_rows, places) = group_vertices(&vertices.ids, count, room)?;
    let set =
        Set { edge_rows: group_edges(&edges.ids, &vertices.ids.values, room)?, vertices, edges, places, vertex_rows };
    let bytes = |graph: usize| {
        to_build((set.vertex_rows.count(graph), set.vertices.width()), (set.edge_rows.count(graph), set.edges.width()))
    };
    room.claim(count.saturating_mul(GRAPH_BYTES))?;
    let item = |graph: usize| Item {
        name: (graph + 1).to_string(),
        target: targets.as_ref().and_then(|targets| targets[graph].clone()),
        built: room.lend(bytes(graph), || set.graph(graph, options)),
    };
    let graphs: Vec<Item> = (0..count).into_par_iter().map(item).collect();
    notes.extend(set.restarting_ids(&graphs)?);
    Ok(Found { notes, ..Found::of(graphs) })
}

impl Part {
    fn read(layout: &Layout, ids: (&str, usize, &str), kind: &str, options: &ReadOptions) -> Result<Self> {
        fn data<T: Number>(layout: &Layout, ending: String, options: &ReadOptions) -> Result<Option<Numbers<T>>> {
            layout.file_ending(&ending).map(|file| Numbers::read(file, options.skip_unreadable)).transpose()
        }
        let (name, width, meaning) = ids;
        let file = layout.file_ending(&format!("_{name}.txt"));
        let file = file.ok_or_else(|| layout.error(format!("is a TU set that lacks NAME_{name}.txt; add it")))?;
        let (ids, (labels, attributes)) = rayon::join(
            || Numbers::read_exactly(file, width, meaning),
            || {
                let labels = data(layout, format!("_{kind}_labels.txt"), options);
                (labels, data(layout, format!("_{kind}_attributes.txt"), options))
            },
        );
        let part = Self { ids: ids?, labels: labels?, attributes: attributes? };
        part.labels.iter().try_for_each(|table| table.expect_rows(part.ids.len(), &part.ids.file))?;
        part.attributes.iter().try_for_each(|table| table.expect_rows(part.ids.len(), &part.ids.file))?;
        Ok(part)
    }

    /// The values that a row has.
    fn width(&self) -> usize {
        self.labels.as_ref().map_or(0, |table| table.width) + self.attributes.as_ref().map_or(0, |table| table.width)
    }
}

/// "0,5" is two columns only in a set whose edges are written that way too.
fn refuse_decimal_commas(attributes: &Numbers<f64>, edges: &Numbers<u32>) -> Result<()> {
    let could_be_one = |row: &[f64]| row[0].fract() == 0.0 && row[1].fract() == 0.0 && row[1] >= 0.0;
    if attributes.bare_commas
        && !edges.bare_commas
        && attributes.width == 2
        && attributes.values.chunks(2).all(could_be_one)
    {
        let problem = "could be two values or one with a decimal comma; write 0, 5 for two and 0.5 for one";
        return Err(attributes.error_at(0, problem));
    }
    Ok(())
}

fn count_graphs(indicator: &Numbers<u32>, classes: Option<(&Entry, usize)>) -> Result<usize> {
    let most = classes.map_or(indicator.len() + MAX_EMPTY_GRAPHS, |(_, count)| count);
    let Some(row) = indicator.values.iter().position(|&id| !(1..=most).contains(&(id as usize))) else {
        let largest =
            indicator.values.iter().max().ok_or_else(|| FileError::new(&indicator.file, "lists no vertices"))?;
        return Ok(classes.map_or(*largest as usize, |(_, count)| count));
    };
    let problem = match (indicator.values[row], classes) {
        (0, _) => "graph id 0 is too small; ids count from 1".into(),
        (id, Some((file, _))) => format!("names graph {id}, but {} lists only {most}; give each a class", file.file),
        (id, None) => format!("graph id {id} skips over {MAX_EMPTY_GRAPHS} ids; number the graphs 1, 2, 3, …"),
    };
    Err(indicator.error_at(row, problem))
}

fn group_vertices(indicator: &Numbers<u32>, graphs: usize, room: &Room) -> Result<(Groups, Vec<u32>)> {
    room.claim(size_of::<u32>() * (graphs + indicator.len()))?;
    let (mut grouping, mut sizes) = (Grouping::default(), vec![0; graphs]);
    let mut places = Vec::with_capacity(indicator.len());
    for &id in &indicator.values {
        let graph = id as usize - 1;
        grouping.push(graph, room)?;
        places.push(sizes[graph]);
        sizes[graph] += 1;
    }
    Ok((grouping.finish(room)?, places))
}

fn group_edges(edges: &Numbers<u32>, indicator: &[u32], room: &Room) -> Result<Groups> {
    let mut grouping = Grouping::default();
    for (row, &[u, v]) in edges.values.as_chunks().0.iter().enumerate() {
        let graph_of = |id: u32| indicator.get((id as usize).wrapping_sub(1));
        let problem = match (graph_of(u), graph_of(v)) {
            (Some(&graph), Some(&other)) if graph == other => {
                grouping.push(graph as usize - 1, room)?;
                continue;
            }
            (Some(graph), Some(other)) => format!(
                "the edge {u}, {v} joins graph {graph} to graph {other}; vertex ids run on across all graphs, from 1"
            ),
            _ if u.min(v) == 0 => "vertex id 0 is too small; ids count from 1".into(),
            _ => format!(
                "names vertex {}, but the graph indicator lists only {}; correct either",
                u.max(v),
                indicator.len()
            ),
        };
        return Err(edges.error_at(row, problem));
    }
    grouping.finish(room)
}

impl Set {
    /// Where ids start again in each graph, every edge seems to be the first graph's. If that makes edges repeat, it
    /// is refused, and otherwise noted.
    fn restarting_ids(&self, graphs: &[Item]) -> Result<Option<Message>> {
        let Some(first) = self.vertices.ids.values.first().map(|&id| id as usize - 1) else { return Ok(None) };
        let has_all_edges = self.edges.ids.len() > 0 && self.edge_rows.count(first) == self.edges.ids.len();
        if !has_all_edges || !(0..graphs.len()).any(|graph| graph != first && self.vertex_rows.count(graph) > 1) {
            return Ok(None);
        }
        let problem = format!(
            "has all its edges in graph {}, as if the vertex ids start again in each graph; they must run on across all graphs",
            first + 1
        );
        let error = FileError::new(&self.edges.ids.file, problem);
        match graphs[first].built.as_ref().is_ok_and(|built| built.remarks[Remark::Merged] > 0) {
            true => Err(error),
            false => Ok(Some(error.message())),
        }
    }

    fn graph(&self, graph: usize, options: &ReadOptions) -> Result<Built> {
        fn select<T: Number>(table: &Option<Numbers<T>>, rows: &[usize]) -> Result<Option<ndarray::Array2<T>>> {
            table.as_ref().map(|table| table.select(rows)).transpose()
        }
        let (vertices, edges) = (self.vertex_rows.rows(graph), self.edge_rows.rows(graph));
        let ends: &[[u32; 2]] = self.edges.ids.values.as_chunks().0;
        let place = |id: u32| self.places[id as usize - 1] as usize;
        let listing = Listing {
            vertices: vertices.len(),
            edges: edges.iter().map(|&row| ends[row].map(place).into()).collect(),
            directed: options.directed,
            edge_labels: select(&self.edges.labels, &edges)?,
            edge_attributes: select(&self.edges.attributes, &edges)?,
            labels: select(&self.vertices.labels, &vertices)?,
            attributes: select(&self.vertices.attributes, &vertices)?,
            ..Listing::default()
        };
        listing.build(options, |edge| match edge.map(|edge| edges[edge]) {
            Some(row) => self.edges.ids.error_at(row, format!("the edge {}, {}", ends[row][0], ends[row][1])),
            None => FileError::new(&self.vertices.ids.file, format!("graph {}", graph + 1)),
        })
    }
}
