//! Structural attributes, all of the simple undirected graph: no loops, weights or directions.

use std::borrow::Cow;

use crate::graph::Graph;
use crate::hash::{chain, label, mix};

pub(crate) struct Simple<'a>(Cow<'a, Graph>);

impl<'a> Simple<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        if !graph.directed {
            return Self(Cow::Borrowed(graph));
        }
        let undirected = Graph::from_edges(graph.vertex_count(), graph.arcs().map(|(u, v, _)| (u, v)));
        Self(Cow::Owned(undirected.expect("the arcs of a graph are valid edges")))
    }

    fn neighbours(&self, u: usize) -> impl Iterator<Item = usize> {
        self.0.targets[self.0.arcs_of(u)].iter().map(|&v| v as usize).filter(move |&v| v != u)
    }

    fn each_vertex<T>(&self, value: impl FnMut(usize) -> T) -> Vec<T> {
        (0..self.0.vertex_count()).map(value).collect()
    }

    pub fn degrees(&self) -> Vec<i64> {
        self.each_vertex(|u| self.neighbours(u).count() as i64)
    }

    /// Peels level by level. A vertex is scanned once per level that it survives, and a vertex of
    /// coreness c has c edges, so the cost is linear in the edges.
    pub fn coreness(&self) -> Vec<i64> {
        let mut degree = self.degrees();
        let (mut remaining, mut peeled) = (self.each_vertex(|u| u), Vec::with_capacity(degree.len()));
        while let Some(level) = remaining.iter().map(|&u| degree[u]).min() {
            peeled.extend(remaining.iter().copied().filter(|&u| degree[u] == level));
            while let Some(u) = peeled.pop() {
                for v in self.neighbours(u) {
                    if degree[v] > level {
                        degree[v] -= 1;
                        if degree[v] == level {
                            peeled.push(v);
                        }
                    }
                }
            }
            remaining.retain(|&u| degree[u] > level);
        }
        degree
    }

    pub fn weisfeiler_lehman(&self, depth: u32) -> Vec<i64> {
        let colours = (0..depth).fold(self.each_vertex(|_| 0), |colours, _| self.refined(&colours, false));
        colours.into_iter().map(|colour| colour as i64).collect()
    }

    /// The same from the labels of `graph`, which this is the simple form of. Edge labels count unless it is directed.
    pub fn labelled_colours(&self, graph: &Graph, depth: u32) -> Vec<i64> {
        let colours = (0..depth).fold(label_colours(graph), |colours, _| self.refined(&colours, true));
        colours.into_iter().map(|colour| colour as i64).collect()
    }

    /// One round of Weisfeiler–Lehman refinement.
    pub fn refined(&self, colours: &[u64], by_edge_label: bool) -> Vec<u64> {
        let labels = self.0.arc_labels.as_ref().filter(|_| by_edge_label);
        let seen = |arc: usize| {
            let colour = colours[self.0.targets[arc] as usize];
            labels.map_or(mix(colour), |table| chain(colour, label(table.rows.row(arc).iter().copied())))
        };
        self.each_vertex(|u| {
            let arcs = self.0.arcs_of(u).filter(|&arc| self.0.targets[arc] as usize != u);
            // Without the outer mix, a vertex with one neighbour would get the colour that the two have when swapped.
            chain(colours[u], mix(arcs.map(seen).fold(0, u64::wrapping_add)))
        })
    }

    /// Walks of length `depth` from each vertex, or `None` if a count overflows.
    pub fn morgan(&self, depth: u32) -> Option<Vec<i64>> {
        (0..depth).try_fold(self.each_vertex(|_| 1), |walks: Vec<i64>, _| {
            (0..walks.len()).map(|u| self.neighbours(u).try_fold(0i64, |sum, v| sum.checked_add(walks[v]))).collect()
        })
    }
}

/// A colour for each vertex's labels, or one colour for all.
pub(crate) fn label_colours(graph: &Graph) -> Vec<u64> {
    let of_vertex = |u: usize| graph.labels.as_ref().map_or(0, |rows| label(rows.row(u).iter().copied()));
    (0..graph.vertex_count()).map(of_vertex).collect()
}
