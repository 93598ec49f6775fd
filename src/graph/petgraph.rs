//! Graphs from any type that has petgraph's visit traits.

use petgraph::visit::{EdgeRef, GraphProp, IntoEdgeReferences, IntoNodeReferences, NodeIndexable, NodeRef};

use super::{Graph, GraphBuilder};
use crate::Result;

/// A petgraph graph, with the data that are taken from it. See [`Graph::petgraph_builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct PetgraphBuilder<G> {
    source: G,
    edges: GraphBuilder,
    labels: Option<Vec<i64>>,
}

impl Graph {
    /// The vertices, edges and direction of a petgraph graph, without its data. Vertices are numbered in the order
    /// of `node_references`, and parallel edges count once.
    ///
    /// ```
    /// use petgraph::graph::UnGraph;
    /// use susan_kernel::Graph;
    ///
    /// let path = UnGraph::<(), ()>::from_edges([(0, 1), (1, 2)]);
    /// assert_eq!(Graph::from_petgraph(&path)?, Graph::from_edges(3, [(0, 1), (1, 2)])?);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn from_petgraph<G>(source: G) -> Result<Self>
    where
        G: IntoNodeReferences + IntoEdgeReferences + NodeIndexable + GraphProp,
    {
        Self::petgraph_builder(source).build()
    }

    /// Like [`from_petgraph`](Self::from_petgraph), with weights and labels from the data of its nodes and edges.
    ///
    /// ```
    /// use petgraph::graph::UnGraph;
    /// use susan_kernel::{Graph, label_code};
    ///
    /// let mut molecule = UnGraph::new_undirected();
    /// let (carbon, oxygen) = (molecule.add_node("C"), molecule.add_node("O"));
    /// molecule.add_edge(carbon, oxygen, 3_u8);
    /// let graph = Graph::petgraph_builder(&molecule)
    ///     .labels(|element| label_code(element))
    ///     .weights(|&order| order.into())
    ///     .build()?;
    /// assert_eq!(graph.edges().next(), Some((0, 1, 3.0)));
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn petgraph_builder<G>(source: G) -> PetgraphBuilder<G>
    where
        G: IntoNodeReferences + IntoEdgeReferences + NodeIndexable + GraphProp,
    {
        // Removed and filtered nodes leave gaps among the indices.
        let (mut places, mut vertices) = (vec![usize::MAX; source.node_bound()], 0);
        for node in source.node_references() {
            places[source.to_index(node.id())] = vertices;
            vertices += 1;
        }
        let place = |node| places[source.to_index(node)];
        let edges = source.edge_references().map(|edge| (place(edge.source()), place(edge.target())));
        PetgraphBuilder { edges: Self::builder(vertices, edges).directed(source.is_directed()), source, labels: None }
    }
}

impl<G: IntoNodeReferences + IntoEdgeReferences> PetgraphBuilder<G> {
    /// Each edge's weight.
    pub fn weights(self, mut weight: impl FnMut(&G::EdgeWeight) -> f64) -> Self {
        Self { edges: self.edges.weights(self.source.edge_references().map(|edge| weight(edge.weight()))), ..self }
    }

    /// Each edge's label. [`label_code`](crate::label_code) gives one for text.
    pub fn edge_labels(self, mut label: impl FnMut(&G::EdgeWeight) -> i64) -> Self {
        Self { edges: self.edges.edge_labels(self.source.edge_references().map(|edge| label(edge.weight()))), ..self }
    }

    /// Each vertex's label. [`label_code`](crate::label_code) gives one for text.
    pub fn labels(self, mut label: impl FnMut(&G::NodeWeight) -> i64) -> Self {
        Self { labels: Some(self.source.node_references().map(|node| label(node.weight())).collect()), ..self }
    }

    /// Checks the edges and merges repeats.
    pub fn build(self) -> Result<Graph> {
        self.labels.into_iter().try_fold(self.edges.build()?, Graph::with_labels)
    }
}
