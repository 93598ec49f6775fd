//! The raw layout of the Open Graph Benchmark (Hu et al. 2020): counts say which rows belong to each graph,
//! and each graph numbers its vertices from 0.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;

use super::classes;
use crate::formats::ReadOptions;
use crate::formats::dataset::{Found, Item};
use crate::formats::error::Result;
use crate::formats::layout::Layout;
use crate::formats::listing::{Built, Listing, column};
use crate::formats::room::{GRAPH_BYTES, to_build};
use crate::formats::source::Entry;
use crate::formats::syntax::Numbers;
use crate::limits::MAX_VERTICES;

/// Molecules have this many features an atom and a bond. The first is the element or bond type, less 1.
const MOLECULE_WIDTHS: [usize; 2] = [9, 3];

/// Vertices or edges: how many each graph has, and their features.
struct Part {
    counts: Numbers<u32>,
    /// Each graph's first row, and an end marker.
    starts: Vec<usize>,
    features: Option<Numbers<f64>>,
    whole_numbers: bool,
}

struct Set {
    vertices: Part,
    edges: Part,
    ends: Numbers<u32>,
    molecules: bool,
}

pub(super) fn read(layout: &Layout, options: &ReadOptions) -> Result<Found> {
    let set = Set::read(layout, options)?;
    let count = set.vertices.counts.len();
    let (classes, mut notes) = (find(layout, "graph-label.csv"), Vec::new());
    let targets = classes.map(|file| classes::by_line(file, options, &mut notes)).transpose()?;
    if let Some((file, targets)) = classes.zip(targets.as_ref()).filter(|(_, targets)| targets.len() != count) {
        return Err(file.error(format!("has {} rows for {count} graphs; export the files together", targets.len())));
    }
    layout.room.claim(count.saturating_mul(GRAPH_BYTES))?;
    let bytes = |graph| to_build(set.vertices.size(graph), set.edges.size(graph));
    let item = |graph: usize| Item {
        name: graph.to_string(),
        target: targets.as_ref().and_then(|targets| targets[graph].clone()),
        built: layout.room.lend(bytes(graph), || set.graph(graph, options)),
    };
    Ok(Found { notes, ..Found::of((0..count).into_par_iter().map(item).collect()) })
}

fn find<'a>(layout: &'a Layout, name: &str) -> Option<&'a Entry> {
    layout.files.iter().find(|file| file.name.eq_ignore_ascii_case(name))
}

fn require<'a>(layout: &'a Layout, name: &str) -> Result<&'a Entry> {
    find(layout, name).ok_or_else(|| layout.error(format!("is an OGB set that lacks {name}.gz; add it")))
}

impl Part {
    fn read(layout: &Layout, kind: &str, options: &ReadOptions) -> Result<Self> {
        let counts =
            Numbers::<u32>::read_exactly(require(layout, &format!("num-{kind}-list.csv"))?, 1, "one count a line")?;
        let mut starts = vec![0];
        layout.room.reserve(&mut starts, counts.len())?;
        counts.values.iter().for_each(|&count| starts.push(starts[starts.len() - 1] + count as usize));
        let features = find(layout, &format!("{kind}-feat.csv"));
        let features = features.map(|file| Numbers::<f64>::read(file, options.skip_unreadable)).transpose()?;
        features.iter().try_for_each(|table| table.expect_rows(starts[counts.len()], &counts.file))?;
        let whole_numbers = features.iter().flat_map(|table| &table.values).all(|&value| value as i64 as f64 == value);
        Ok(Self { counts, starts, features, whole_numbers })
    }

    fn total(&self) -> usize {
        self.starts[self.counts.len()]
    }

    fn rows(&self, graph: usize) -> Range<usize> {
        self.starts[graph]..self.starts[graph + 1]
    }

    /// A graph's rows, and the values of each: features are kept as attributes and as labels.
    fn size(&self, graph: usize) -> (usize, usize) {
        (self.rows(graph).len(), 2 * self.features.as_ref().map_or(0, |table| table.width))
    }

    fn features(&self, graph: usize) -> Result<Option<Array2<f64>>> {
        self.features.as_ref().map(|table| table.select(&Vec::from_iter(self.rows(graph)))).transpose()
    }

    fn labels(&self, features: &Option<Array2<f64>>, molecules: bool) -> Option<Array2<i64>> {
        features.as_ref().filter(|_| self.whole_numbers).map(|features| match molecules {
            true => column(features.column(0).iter().map(|&first| (first + 1.0) as i64)),
            false => features.mapv(|value| value as i64),
        })
    }
}

impl Set {
    fn read(layout: &Layout, options: &ReadOptions) -> Result<Self> {
        let (vertices, edges) =
            rayon::join(|| Part::read(layout, "node", options), || Part::read(layout, "edge", options));
        let (vertices, edges) = (vertices?, edges?);
        let ends = Numbers::read_exactly(require(layout, "edge.csv")?, 2, "two vertex ids a line")?;
        edges.counts.expect_rows(vertices.counts.len(), &vertices.counts.file)?;
        ends.expect_rows(edges.total(), &edges.counts.file)?;
        // Vertices that no other file has rows for cost memory on the word of one number.
        let most = if vertices.features.is_some() { usize::MAX } else { 2 * ends.len() + MAX_VERTICES };
        if let Some(row) = vertices.starts[1..].iter().position(|&total| total > most) {
            let problem = format!("counts past the limit of {MAX_VERTICES} vertices without edges; correct the count");
            return Err(vertices.counts.error_at(row, problem));
        }
        let molecules = [&vertices, &edges].into_iter().zip(MOLECULE_WIDTHS).all(|(part, width)| {
            part.whole_numbers && part.features.as_ref().is_some_and(|table| table.width == width)
        });
        Ok(Self { vertices, edges, ends, molecules })
    }

    fn graph(&self, graph: usize, options: &ReadOptions) -> Result<Built> {
        let rows = self.edges.rows(graph);
        let ends: &[[u32; 2]] = &self.ends.values.as_chunks().0[rows.clone()];
        let (attributes, edge_attributes) = (self.vertices.features(graph)?, self.edges.features(graph)?);
        let listing = Listing {
            vertices: self.vertices.rows(graph).len(),
            edges: ends.iter().map(|&[u, v]| (u as usize, v as usize)).collect(),
            directed: options.directed,
            labels: self.vertices.labels(&attributes, self.molecules),
            edge_labels: self.edges.labels(&edge_attributes, self.molecules),
            attributes,
            edge_attributes,
            ..Listing::default()
        };
        listing.build(options, |edge| match edge {
            Some(edge) => {
                self.ends.error_at(rows.start + edge, format!("the edge {}, {}", ends[edge][0], ends[edge][1]))
            }
            None => self.vertices.counts.error_at(graph, format!("graph {graph}")),
        })
    }
}
