//! From an edge list, as people write them, to checked and sorted arcs.

use ndarray::{Array1, Array2, Axis};

use super::{ArcTable, Graph, label};
use crate::limits::{MAX_EDGES, MAX_VERTICES};
use crate::{Error, Result};

/// An edge list with data for each listed edge. See [`Graph::builder`].
///
/// ```
/// use susan_kernel::Graph;
///
/// let graph = Graph::builder(3, [(0, 1), (1, 2)]).weights([0.5, 2.0]).directed(true).build()?;
/// assert_eq!(graph.edges().last(), Some((1, 2, 2.0)));
/// # Ok::<(), susan_kernel::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GraphBuilder {
    vertices: usize,
    edges: Vec<(usize, usize)>,
    directed: bool,
    weights: Option<Vec<f64>>,
    labels: Option<Array2<i64>>,
    attributes: Option<Array2<f64>>,
}

/// Marks an arc that only the reverse edge implies, so that it sorts after one that was listed.
const IMPLIED: u32 = 1 << 31;

/// Why a list of edges is no graph. Where there is an `edge`, the problem completes "The edge …".
pub(crate) struct Flaw {
    pub edge: Option<usize>,
    pub problem: String,
}

/// How the edges of an undirected graph were listed, loops aside.
#[derive(Default)]
pub(crate) struct Directions {
    /// The first edge whose reverse is not listed.
    pub one_way: Option<usize>,
    /// Whether any edge has its reverse listed.
    pub two_way: bool,
}

impl GraphBuilder {
    pub(super) fn new(vertices: usize, edges: Vec<(usize, usize)>) -> Self {
        Self { vertices, edges, directed: false, weights: None, labels: None, attributes: None }
    }

    /// Whether edges go one way, as listed. They are undirected by default.
    pub fn directed(mut self, directed: bool) -> Self {
        self.directed = directed;
        self
    }

    /// One weight for each listed edge.
    pub fn weights(mut self, weights: impl IntoIterator<Item = f64>) -> Self {
        self.weights = Some(weights.into_iter().collect());
        self
    }

    /// One label for each listed edge.
    pub fn edge_labels(self, labels: impl IntoIterator<Item = i64>) -> Self {
        self.edge_label_columns(Array1::from_iter(labels).insert_axis(Axis(1)))
    }

    /// One text label for each listed edge. See [`Graph::with_text_labels`].
    pub fn edge_text_labels(self, labels: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.edge_labels(labels.into_iter().map(|text| label::code(text.as_ref())))
    }

    /// One row of labels for each listed edge.
    pub fn edge_label_columns(mut self, labels: Array2<i64>) -> Self {
        self.labels = Some(labels);
        self
    }

    /// One row of real attributes for each listed edge. The two directions of an edge may differ.
    pub fn edge_attributes(mut self, attributes: Array2<f64>) -> Self {
        self.attributes = Some(attributes);
        self
    }

    /// Checks the edges and merges repeats.
    pub fn build(self) -> Result<Graph> {
        self.assemble().map(|(graph, _)| graph).map_err(|Flaw { edge, problem }| match edge {
            Some(at) => Error::InvalidGraph { edge, problem: format!("edge {:?} {problem}", self.edges[at]) },
            None => Error::graph(problem),
        })
    }

    /// For readers, which name edges in their file's own terms.
    pub(crate) fn assemble(&self) -> Result<(Graph, Directions), Flaw> {
        self.check()?;
        let (starts, listings) = self.listings_by_source();
        let mut offsets = Vec::with_capacity(self.vertices + 1);
        let (mut targets, mut origins) = (Vec::with_capacity(listings.len()), Vec::with_capacity(listings.len()));
        let (mut label_conflict, mut attribute_conflict) = (None, None);
        let mut directions = Directions::default();
        offsets.push(0);
        for (u, row) in starts.windows(2).enumerate() {
            for repeats in listings[row[0]..row[1]].chunk_by(|a, b| a.0 == b.0) {
                let (v, first) = (repeats[0].0, (repeats[0].1 & !IMPLIED) as usize);
                for &(_, listing) in &repeats[1..] {
                    let other = (listing & !IMPLIED) as usize;
                    self.expect_one_weight(first, other)?;
                    if listing & IMPLIED == 0 && differ(&self.labels, first, other) {
                        label_conflict = Some((u, v as usize));
                    }
                    if listing & IMPLIED == 0 && differ(&self.attributes, first, other) {
                        attribute_conflict = Some((u, v as usize));
                    }
                }
                match (repeats[0].1 & IMPLIED, repeats[repeats.len() - 1].1 & IMPLIED) {
                    (0, IMPLIED) => directions.two_way = true,
                    (IMPLIED, _) => directions.one_way = Some(directions.one_way.map_or(first, |edge| edge.min(first))),
                    _ => {}
                }
                targets.push(v);
                origins.push(first);
            }
            offsets.push(targets.len() as u32);
        }
        targets.shrink_to_fit();
        let graph = Graph {
            name: None,
            directed: self.directed,
            offsets,
            targets,
            weights: self.weights.as_ref().map(|weights| origins.iter().map(|&edge| weights[edge]).collect()),
            arc_labels: self.labels.as_ref().map(|rows| arc_table(rows, &origins, label_conflict)),
            arc_attributes: self.attributes.as_ref().map(|rows| arc_table(rows, &origins, attribute_conflict)),
            labels: None,
            attributes: None,
            custom_attribute: None,
            start: None,
            stop: None,
        };
        Ok((graph, directions))
    }

    fn check(&self) -> Result<(), Flaw> {
        let (vertices, edges) = (self.vertices, self.edges.len());
        if vertices > MAX_VERTICES || edges > MAX_EDGES {
            let problem = format!(
                "{vertices} vertices and {edges} edges are past the limits of {MAX_VERTICES} and {MAX_EDGES} a graph"
            );
            return Err(Flaw { edge: None, problem });
        }
        let counts = [
            ("weights", self.weights.as_ref().map(Vec::len)),
            ("labels", self.labels.as_ref().map(Array2::nrows)),
            ("attribute rows", self.attributes.as_ref().map(Array2::nrows)),
        ];
        for (what, count) in counts {
            if let Some(count) = count.filter(|&count| count != edges) {
                return Err(Flaw { edge: None, problem: format!("{count} {what} were given for {edges} edges") });
            }
        }
        if let Some(edge) = self.edges.iter().position(|&(u, v)| u.max(v) >= vertices) {
            return Err(blame(edge, format!("leaves the graph, whose {vertices} vertices count from 0")));
        }
        let weights = self.weights.iter().flat_map(|weights| weights.iter().enumerate());
        let attributes =
            self.attributes.iter().flat_map(|rows| rows.indexed_iter()).map(|((edge, _), value)| (edge, value));
        match weights.chain(attributes).find(|(_, value)| !value.is_finite()) {
            Some((edge, value)) => Err(blame(edge, format!("has the value {value}; it must be finite"))),
            None => Ok(()),
        }
    }

    fn expect_one_weight(&self, first: usize, other: usize) -> Result<(), Flaw> {
        match &self.weights {
            Some(weights) if weights[first] != weights[other] => {
                let (earlier, later) = (first.min(other), first.max(other));
                let or_directed = if self.edges[first] == self.edges[other] { "" } else { ", or use --directed" };
                let (one, another) = (weights[earlier], weights[later]);
                Err(blame(later, format!("has two weights, {one} and {another}; keep one{or_directed}")))
            }
            _ => Ok(()),
        }
    }

    /// Where each vertex's listings start, and the listings as sorted (target, edge).
    fn listings_by_source(&self) -> (Vec<usize>, Vec<(u32, u32)>) {
        let each_listing = |visit: &mut dyn FnMut(usize, usize, u32)| {
            for (edge, &(u, v)) in self.edges.iter().enumerate() {
                visit(u, v, edge as u32);
                if !self.directed && u != v {
                    visit(v, u, edge as u32 | IMPLIED);
                }
            }
        };
        let mut starts = vec![0; self.vertices + 1];
        each_listing(&mut |u, _, _| starts[u + 1] += 1);
        for u in 0..self.vertices {
            starts[u + 1] += starts[u];
        }
        let (mut next, mut listings) = (starts.clone(), vec![(0, 0); starts[self.vertices]]);
        each_listing(&mut |u, v, edge| {
            listings[next[u]] = (v as u32, edge);
            next[u] += 1;
        });
        for row in starts.windows(2) {
            listings[row[0]..row[1]].sort_unstable_by_key(|&(v, edge)| u64::from(v) << 32 | u64::from(edge));
        }
        (starts, listings)
    }
}

fn blame(edge: usize, problem: String) -> Flaw {
    Flaw { edge: Some(edge), problem }
}

fn differ<T: PartialEq>(table: &Option<Array2<T>>, first: usize, other: usize) -> bool {
    table.as_ref().is_some_and(|rows| rows.row(first) != rows.row(other))
}

fn arc_table<T: Copy>(rows: &Array2<T>, origins: &[usize], conflict: Option<(usize, usize)>) -> ArcTable<T> {
    let rows = Array2::from_shape_fn((origins.len(), rows.ncols()), |(arc, column)| rows[(origins[arc], column)]);
    ArcTable { rows, conflict }
}
