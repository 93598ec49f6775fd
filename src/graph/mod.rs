//! Graphs as the caller gives them.

mod builder;
mod csr;
mod field;
pub(crate) mod label;
#[cfg(feature = "petgraph")]
mod petgraph;

use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayView2, Axis};

pub use builder::GraphBuilder;
#[cfg(feature = "formats")]
pub(crate) use builder::ask_for_direction;
pub(crate) use field::ArcField;
pub use field::Field;

#[cfg(feature = "petgraph")]
pub use self::petgraph::PetgraphBuilder;
use crate::{Error, Result};

/// A graph with whatever labels, weights and attributes it has. The kernel decides which it uses.
///
/// Clones share their data, so cloning is cheap and a fitted kernel holds no copy. A `with_` method copies the
/// data only if they are shared.
///
/// ```
/// use susan_kernel::Graph;
///
/// let water = Graph::from_edges(3, [(0, 1), (0, 2)])?.with_labels([8, 1, 1])?;
/// assert_eq!((water.vertex_count(), water.edge_count()), (3, 2));
/// # Ok::<(), susan_kernel::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Graph(Arc<Parts>);

/// What a graph holds. It has no public name or field, and is `pub` only so that a graph can dereference to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Parts {
    pub(crate) name: Option<String>,
    pub(crate) directed: bool,
    /// Arcs in compressed rows, sorted by target. An undirected edge is two arcs, a loop one.
    pub(crate) offsets: Vec<u32>,
    pub(crate) targets: Vec<u32>,
    pub(crate) weights: Option<Vec<f64>>,
    pub(crate) arc_labels: Option<ArcTable<i64>>,
    pub(crate) arc_attributes: Option<ArcTable<f64>>,
    pub(crate) labels: Option<Array2<i64>>,
    pub(crate) attributes: Option<Array2<f64>>,
    pub(crate) custom_attribute: Option<Vec<i64>>,
    pub(crate) start: Option<Vec<f64>>,
    pub(crate) stop: Option<Vec<f64>>,
    pub(crate) fields: BTreeMap<String, Field>,
    pub(crate) arc_fields: BTreeMap<String, ArcField>,
}

#[doc(hidden)]
impl Deref for Graph {
    type Target = Parts;

    #[inline]
    fn deref(&self) -> &Parts {
        &self.0
    }
}

/// One row of data for each arc.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ArcTable<T> {
    pub rows: Array2<T>,
    /// An arc that was listed twice with different data. That matters only to a kernel that reads them.
    pub conflict: Option<(usize, usize)>,
}

impl Graph {
    /// An undirected graph on vertices `0..vertices`. An edge may be listed once, in both
    /// directions or repeatedly: it counts once.
    pub fn from_edges(vertices: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Result<Self> {
        Self::builder(vertices, edges).build()
    }

    /// Like [`from_edges`](Self::from_edges), for directed edges or edges with data.
    pub fn builder(vertices: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> GraphBuilder {
        GraphBuilder::new(vertices, edges.into_iter().collect())
    }

    /// An undirected graph whose weights are the non-zero entries of a symmetric matrix.
    pub fn from_matrix(matrix: ArrayView2<'_, f64>) -> Result<Self> {
        let graph = Self::from_directed_matrix(matrix)?;
        match matrix.indexed_iter().find(|&((u, v), &weight)| weight != matrix[(v, u)]) {
            None => Ok(graph.changed(|parts| parts.directed = false)),
            Some(((u, v), weight)) => Err(Error::graph(format!(
                "the matrix is not symmetric: entry ({u}, {v}) is {weight} and ({v}, {u}) is {}. \
                 Symmetrise it, or read it as directed",
                matrix[(v, u)]
            ))),
        }
    }

    /// A directed graph in which entry (u, v) is the weight of the edge u → v.
    pub fn from_directed_matrix(matrix: ArrayView2<'_, f64>) -> Result<Self> {
        if !matrix.is_square() {
            return Err(Error::graph(format!("an adjacency matrix is square, not {:?}", matrix.dim())));
        }
        let entries = matrix.indexed_iter().filter(|(_, weight)| **weight != 0.0);
        let (edges, weights): (Vec<_>, Vec<f64>) = entries.unzip();
        let builder = Self::builder(matrix.nrows(), edges).directed(true);
        if weights.iter().all(|&weight| weight == 1.0) { builder } else { builder.weights(weights) }.build()
    }

    /// Names the graph in reports and errors.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        self.changed(|parts| parts.name = Some(name.into()))
    }

    /// Gives every vertex an integer label.
    pub fn with_labels(self, labels: impl IntoIterator<Item = i64>) -> Result<Self> {
        self.with_label_columns(Array1::from_iter(labels).insert_axis(Axis(1)))
    }

    /// Gives every vertex a label that is text. The same text is the same label in every graph and every
    /// process, and a whole number is that integer label. Other text has no order, so it needs bandwidth 0.
    ///
    /// ```
    /// use susan_kernel::Graph;
    ///
    /// let edge = Graph::from_edges(2, [(0, 1)])?;
    /// assert!(edge.clone().with_text_labels(["helix", "sheet"])?.has_text_labels());
    /// assert_eq!(edge.clone().with_text_labels(["6", "8"])?, edge.with_labels([6, 8])?);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn with_text_labels(self, labels: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        self.with_labels(labels.into_iter().map(|text| label::code(text.as_ref())))
    }

    /// Gives every vertex a row of labels. Two vertices match when all columns agree.
    pub fn with_label_columns(self, labels: Array2<i64>) -> Result<Self> {
        self.expect_per_vertex("labels", labels.nrows(), [])?;
        Ok(self.changed(|parts| parts.labels = Some(labels)))
    }

    /// Gives every vertex a row of real attributes, for the linear and RBF vertex kernels.
    pub fn with_vertex_attributes(self, attributes: Array2<f64>) -> Result<Self> {
        self.expect_per_vertex("attribute rows", attributes.nrows(), &attributes)?;
        Ok(self.changed(|parts| parts.attributes = Some(attributes)))
    }

    /// Gives the vertices a named field, for kernel expressions and for start and stop weights. A field named `degree`
    /// or `core` takes the place of the one that every graph has.
    pub fn with_field(self, name: impl Into<String>, field: Field) -> Result<Self> {
        let name = name.into();
        match field.problem(&name, self.vertex_count(), "vertices") {
            Some(problem) => Err(Error::graph(problem)),
            None => Ok(self.changed(|parts| drop(parts.fields.insert(name, field)))),
        }
    }

    /// The vertices' named fields, by name.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Field)> {
        self.fields.iter().map(|(name, field)| (name.as_str(), field))
    }

    /// The names of the edges' fields.
    pub fn edge_field_names(&self) -> impl Iterator<Item = &str> {
        self.arc_fields.keys().map(String::as_str)
    }

    /// Gives every vertex the integer that [`Attribute::Custom`](crate::Attribute::Custom) compares.
    pub fn with_custom_attribute(self, values: Vec<i64>) -> Result<Self> {
        self.expect_per_vertex("attribute values", values.len(), [])?;
        Ok(self.changed(|parts| parts.custom_attribute = Some(values)))
    }

    /// Sets the start weights that [`Ends::Given`](crate::Ends::Given) uses.
    pub fn with_start(self, weights: Vec<f64>) -> Result<Self> {
        self.expect_per_vertex("start weights", weights.len(), &weights)?;
        Ok(self.changed(|parts| parts.start = Some(weights)))
    }

    /// Sets the stop weights that [`Ends::Given`](crate::Ends::Given) uses.
    pub fn with_stop(self, weights: Vec<f64>) -> Result<Self> {
        self.expect_per_vertex("stop weights", weights.len(), &weights)?;
        Ok(self.changed(|parts| parts.stop = Some(weights)))
    }

    pub(crate) fn changed(mut self, change: impl FnOnce(&mut Parts)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    fn expect_per_vertex<'a>(&self, what: &str, count: usize, reals: impl IntoIterator<Item = &'a f64>) -> Result<()> {
        if count != self.vertex_count() {
            return Err(Error::graph(format!("{count} {what} were given for {} vertices", self.vertex_count())));
        }
        match reals.into_iter().find(|value| !value.is_finite()) {
            Some(value) => Err(Error::graph(format!("the {what} hold {value}; they must be finite"))),
            None => Ok(()),
        }
    }

    /// The name, if one was given.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The number of vertices.
    pub fn vertex_count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of distinct edges, loops included.
    pub fn edge_count(&self) -> usize {
        self.edges().count()
    }

    /// Whether edges go one way.
    pub fn is_directed(&self) -> bool {
        self.directed
    }

    /// Every edge once, as (source, target, weight). An undirected edge has source ≤ target.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let listed = self.arcs().filter(|&(u, v, _)| self.directed || u <= v);
        listed.map(|(u, v, arc)| (u, v, self.weights.as_ref().map_or(1.0, |weights| weights[arc])))
    }

    /// The vertex labels, one row a vertex.
    pub fn labels(&self) -> Option<ArrayView2<'_, i64>> {
        self.labels.as_ref().map(|rows| rows.view())
    }

    /// Whether any vertex label stands for text, and so has no order.
    pub fn has_text_labels(&self) -> bool {
        self.labels.iter().flatten().any(|&code| label::is_text(code))
    }

    /// The real vertex attributes, one row a vertex.
    pub fn vertex_attributes(&self) -> Option<ArrayView2<'_, f64>> {
        self.attributes.as_ref().map(|rows| rows.view())
    }

    pub(crate) fn arcs_of(&self, vertex: usize) -> Range<usize> {
        self.offsets[vertex] as usize..self.offsets[vertex + 1] as usize
    }

    /// Every arc as (source, target, position in the arc tables).
    pub(crate) fn arcs(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        (0..self.vertex_count()).flat_map(move |u| self.arcs_of(u).map(move |arc| (u, self.targets[arc] as usize, arc)))
    }

    /// The position of the arc u → v.
    pub(crate) fn arc(&self, u: usize, v: usize) -> Option<usize> {
        let arcs = self.arcs_of(u);
        self.targets[arcs.clone()].binary_search(&(v as u32)).ok().map(|found| arcs.start + found)
    }

    /// The subgraph on the ascending vertices `kept`, with all their data.
    pub(crate) fn induced(&self, kept: &[usize]) -> Self {
        self.subgraph(kept, |_| true)
    }

    /// Like [`induced`](Self::induced), with only the arcs at the positions that `keeps_arc` accepts.
    pub(crate) fn subgraph(&self, kept: &[usize], keeps_arc: impl Fn(usize) -> bool) -> Self {
        let (mut offsets, mut targets, mut arcs) = (vec![0], Vec::new(), Vec::new());
        for &u in kept {
            for arc in self.arcs_of(u).filter(|&arc| keeps_arc(arc)) {
                if let Ok(v) = kept.binary_search(&(self.targets[arc] as usize)) {
                    targets.push(v as u32);
                    arcs.push(arc);
                }
            }
            offsets.push(targets.len() as u32);
        }
        fn pick<T: Copy>(values: &Option<Vec<T>>, at: &[usize]) -> Option<Vec<T>> {
            values.as_ref().map(|values| at.iter().map(|&index| values[index]).collect())
        }
        fn pick_arcs<T: Copy>(table: &Option<ArcTable<T>>, at: &[usize]) -> Option<ArcTable<T>> {
            table.as_ref().map(|table| ArcTable { rows: table.rows.select(Axis(0), at), conflict: table.conflict })
        }
        Self(Arc::new(Parts {
            name: self.name.clone(),
            directed: self.directed,
            offsets,
            targets,
            weights: pick(&self.weights, &arcs),
            arc_labels: pick_arcs(&self.arc_labels, &arcs),
            arc_attributes: pick_arcs(&self.arc_attributes, &arcs),
            labels: self.labels.as_ref().map(|rows| rows.select(Axis(0), kept)),
            attributes: self.attributes.as_ref().map(|rows| rows.select(Axis(0), kept)),
            custom_attribute: pick(&self.custom_attribute, kept),
            start: pick(&self.start, kept),
            stop: pick(&self.stop, kept),
            fields: self.fields.iter().map(|(name, field)| (name.clone(), field.select(kept))).collect(),
            arc_fields: (self.arc_fields.iter())
                .map(|(name, field)| (name.clone(), ArcField { values: field.values.select(&arcs), ..*field }))
                .collect(),
        }))
    }
}
