//! From an edge list, as people write them, to checked and sorted arcs.

use ndarray::{Array1, Array2, Axis};

use super::field::{ArcField, Field};
use super::{ArcTable, Graph, Parts, label};
use crate::limits::{MAX_EDGES, MAX_VERTICES};
use crate::message::{Message, OptionName, message};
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
    fields: Vec<(String, Field)>,
}

/// Marks an arc that only the reverse edge implies.
const IMPLIED: u32 = 1 << 31;

/// Why a list of edges is no graph. Where there is an `edge`, the problem completes "The edge …".
pub(crate) struct Flaw {
    pub edge: Option<usize>,
    pub problem: Message,
}

/// How the edges of an undirected graph were listed, loops aside.
pub(crate) struct Directions {
    /// The first edge whose reverse is not listed.
    pub one_way: Option<usize>,
    /// The edges that are listed in both directions.
    #[cfg_attr(not(feature = "formats"), expect(dead_code))]
    pub two_way: usize,
    /// The listings that repeat another in the same direction, which a directed graph can have too.
    #[cfg_attr(not(feature = "formats"), expect(dead_code))]
    pub repeats: usize,
}

impl GraphBuilder {
    pub(super) fn new(vertices: usize, edges: Vec<(usize, usize)>) -> Self {
        Self { vertices, edges, directed: false, weights: None, labels: None, attributes: None, fields: Vec::new() }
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

    /// A named field with a value for each listed edge, for kernel expressions.
    pub fn edge_field(mut self, name: impl Into<String>, field: Field) -> Self {
        self.fields.push((name.into(), field));
        self
    }

    /// Checks the edges and merges repeats.
    pub fn build(self) -> Result<Graph> {
        self.assemble().map(|(graph, _)| graph).map_err(|flaw| self.error(flaw))
    }

    /// Like [`build`](Self::build), for a source that lists an undirected edge in both directions. An edge without
    /// its reverse then leaves open what is meant, and is refused.
    pub fn build_symmetric(self) -> Result<Graph> {
        let (graph, directions) = self.assemble().map_err(|flaw| self.error(flaw))?;
        let problem = message!["has no reverse. ", ask_for_direction()];
        directions.one_way.map_or(Ok(graph), |edge| Err(self.error(blame(edge, problem))))
    }

    fn error(&self, Flaw { edge, problem }: Flaw) -> Error {
        match edge {
            Some(at) => Error::InvalidGraph { edge, problem: message![format!("edge {:?} ", self.edges[at]), problem] },
            None => Error::graph(problem),
        }
    }

    /// For readers, which name edges in their file's own terms.
    pub(crate) fn assemble(&self) -> Result<(Graph, Directions), Flaw> {
        self.check()?;
        let (starts, listings) = self.listings_by_source();
        let mut offsets = Vec::with_capacity(self.vertices + 1);
        let (mut targets, mut origins) = (Vec::with_capacity(listings.len()), Vec::with_capacity(listings.len()));
        let (mut label_conflict, mut attribute_conflict) = (None, None);
        let mut field_conflicts = vec![None; self.fields.len()];
        let (mut first_one_way, mut two_way, mut repeated) = (usize::MAX, 0, 0);
        offsets.push(0);
        for (u, row) in starts.windows(2).enumerate() {
            for repeats in listings[row[0] as usize..row[1] as usize].chunk_by(|a, b| a.0 == b.0) {
                let (v, mut origin) = (repeats[0].0, repeats[0].1);
                let mut both_ways = false;
                for &(_, listing) in &repeats[1..] {
                    let (first, other) = ((origin & !IMPLIED) as usize, (listing & !IMPLIED) as usize);
                    self.expect_one_weight(first, other)?;
                    both_ways |= (origin ^ listing) & IMPLIED != 0;
                    if (origin | listing) & IMPLIED == 0 {
                        repeated += usize::from(u != v as usize);
                        if differ(&self.labels, first, other) {
                            label_conflict = Some((u, v as usize));
                        }
                        for (conflict, (_, field)) in field_conflicts.iter_mut().zip(&self.fields) {
                            *conflict = conflict.or(field.differs(first, other).then_some((u, v as usize)));
                        }
                        if differ(&self.attributes, first, other) {
                            attribute_conflict = Some((u, v as usize));
                        }
                    }
                    // An arc takes its data from its own first listing, if it has one.
                    origin = origin.min(listing);
                }
                let origin = origin & !IMPLIED;
                two_way += usize::from(both_ways && u < v as usize);
                if !both_ways && u != v as usize {
                    first_one_way = first_one_way.min(origin as usize);
                }
                targets.push(v);
                origins.push(origin);
            }
            offsets.push(targets.len() as u32);
        }
        let one_way = Some(first_one_way).filter(|&edge| edge != usize::MAX && !self.directed);
        targets.shrink_to_fit();
        let arc_field = |((name, field), conflict): (&(String, Field), _)| {
            let origins: Vec<usize> = origins.iter().map(|&edge| edge as usize).collect();
            (name.clone(), ArcField { values: field.select(&origins), conflict })
        };
        let arc_fields = self.fields.iter().zip(field_conflicts).map(arc_field).collect();
        let parts = Parts {
            name: None,
            directed: self.directed,
            offsets,
            targets,
            weights: self.weights.as_ref().map(|weights| origins.iter().map(|&edge| weights[edge as usize]).collect()),
            arc_labels: self.labels.as_ref().map(|rows| arc_table(rows, &origins, label_conflict)),
            arc_attributes: self.attributes.as_ref().map(|rows| arc_table(rows, &origins, attribute_conflict)),
            labels: None,
            attributes: None,
            custom_attribute: None,
            start: None,
            stop: None,
            fields: Default::default(),
            arc_fields,
        };
        Ok((Graph(parts.into()), Directions { one_way, two_way, repeats: repeated }))
    }

    fn check(&self) -> Result<(), Flaw> {
        let (vertices, edges) = (self.vertices, self.edges.len());
        if vertices > MAX_VERTICES || edges > MAX_EDGES {
            let problem = format!(
                "{vertices} vertices and {edges} edges are past the limits of {MAX_VERTICES} and {MAX_EDGES} a graph"
            );
            return Err(Flaw { edge: None, problem: problem.into() });
        }
        let counts = [
            ("weights", self.weights.as_ref().map(Vec::len)),
            ("labels", self.labels.as_ref().map(Array2::nrows)),
            ("attribute rows", self.attributes.as_ref().map(Array2::nrows)),
        ];
        for (what, count) in counts {
            if let Some(count) = count.filter(|&count| count != edges) {
                return Err(Flaw { edge: None, problem: message!["{count} {what} were given for {edges} edges"] });
            }
        }
        if let Some(problem) = self.fields.iter().find_map(|(name, field)| field.problem(name, edges, "edges")) {
            return Err(Flaw { edge: None, problem: problem.into() });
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

    #[inline]
    fn expect_one_weight(&self, first: usize, other: usize) -> Result<(), Flaw> {
        match &self.weights {
            Some(weights) if weights[first] != weights[other] => {
                let (earlier, later) = (first.min(other), first.max(other));
                let or_directed = if self.edges[first] == self.edges[other] {
                    Message::default()
                } else {
                    message![", or use ", OptionName::Directed.switched(true)]
                };
                let (one, another) = (weights[earlier], weights[later]);
                Err(blame(later, message!["has two weights, {one} and {another}; keep one", or_directed]))
            }
            _ => Ok(()),
        }
    }

    /// Where each vertex's listings start, and the listings as (target, edge) by target. Two counting sorts
    /// leave nothing to compare.
    fn listings_by_source(&self) -> (Vec<u32>, Vec<(u32, u32)>) {
        let mirrored = |u: usize, v: usize| !self.directed && u != v;
        let (mut sources, mut targets) = (vec![0; self.vertices + 1], vec![0; self.vertices + 1]);
        for &(u, v) in &self.edges {
            sources[u] += 1;
            targets[v] += 1;
            sources[v] += u32::from(mirrored(u, v));
            targets[u] += u32::from(mirrored(u, v));
        }
        // Each count becomes the end of its bucket, and falls to the start as the bucket fills.
        for vertex in 0..self.vertices {
            sources[vertex + 1] += sources[vertex];
            targets[vertex + 1] += targets[vertex];
        }
        let put = |ends: &mut [u32], listings: &mut [(u32, u32)], bucket: usize, other: usize, edge: u32| {
            ends[bucket] -= 1;
            listings[ends[bucket] as usize] = (other as u32, edge);
        };
        let mut by_target = vec![(0, 0); sources[self.vertices] as usize];
        let mut by_source = by_target.clone();
        for (edge, &(u, v)) in self.edges.iter().enumerate().rev() {
            put(&mut targets, &mut by_target, v, u, edge as u32);
            if mirrored(u, v) {
                put(&mut targets, &mut by_target, u, v, edge as u32 | IMPLIED);
            }
        }
        for (v, bucket) in targets.windows(2).enumerate().rev() {
            for &(u, edge) in by_target[bucket[0] as usize..bucket[1] as usize].iter().rev() {
                put(&mut sources, &mut by_source, u as usize, v, edge);
            }
        }
        (sources, by_source)
    }
}

/// The remedy for a list in which an edge has no reverse.
pub(crate) fn ask_for_direction() -> Message {
    let directed = |on| OptionName::Directed.switched(on);
    message!["Pass ", directed(true), " if edges go one way, or ", directed(false), " if each goes both ways"]
}

fn blame(edge: usize, problem: impl Into<Message>) -> Flaw {
    Flaw { edge: Some(edge), problem: problem.into() }
}

fn differ<T: PartialEq>(table: &Option<Array2<T>>, first: usize, other: usize) -> bool {
    table.as_ref().is_some_and(|rows| rows.row(first) != rows.row(other))
}

fn arc_table<T: Copy>(rows: &Array2<T>, origins: &[u32], conflict: Option<(usize, usize)>) -> ArcTable<T> {
    let rows =
        Array2::from_shape_fn((origins.len(), rows.ncols()), |(arc, column)| rows[(origins[arc] as usize, column)]);
    ArcTable { rows, conflict }
}
