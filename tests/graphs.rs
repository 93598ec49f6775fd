//! Graphs from other libraries' structures, and what their clones share.

use susan_kernel::{Error, Graph, Kernel};

#[test]
fn clones_and_fitted_kernels_share_a_graph_until_it_changes() {
    let graph = Graph::from_edges(3, [(0, 1), (1, 2)]).unwrap().with_labels([6, 8, 6]).unwrap();
    let place = |graph: &Graph| graph.labels().unwrap().as_ptr();
    let fitted = Kernel::builder().build().unwrap().fit(std::slice::from_ref(&graph)).unwrap();
    assert_eq!(place(fitted.graphs().next().unwrap()), place(&graph));

    let changed = graph.clone().with_labels([1, 1, 1]).unwrap().with_name("other");
    assert_eq!((graph.name(), graph.labels().unwrap().sum()), (None, 20));
    let before = place(&changed);
    assert_eq!(place(&changed.with_name("not shared")), before);
}

#[test]
fn compressed_rows_give_the_graph_of_their_edges() {
    let path = Graph::builder(4, [(0, 1), (1, 2)]).weights([0.5, 2.0]);
    let both_ways = Graph::from_csr(&[0_usize, 1, 3, 4, 4], &[1_u32, 2, 0, 1], Some(&[0.5, 2.0, 0.5, 2.0]), false);
    assert_eq!(both_ways, path.clone().build());
    for directed in [false, true] {
        let upper = Graph::from_csr(&[0, 1, 2, 2, 2], &[1, 2], Some(&[0.5, 2.0]), directed);
        assert_eq!(upper, path.clone().directed(directed).build());
    }
    assert_eq!(Graph::from_csr(&[0], &[0; 0], None, false), Graph::from_edges(0, []));
}

#[test]
fn broken_compressed_rows_are_refused() {
    let refusal = |offsets: &[i32], targets: &[i32], weights: Option<&[f64]>, says: &str| {
        let error = Graph::from_csr(offsets, targets, weights, false).unwrap_err();
        assert!(matches!(error, Error::InvalidGraph { .. }) && error.to_string().contains(says), "{error}");
    };
    refusal(&[], &[], None, "no offsets");
    refusal(&[0], &[0], None, "0 at position 0");
    refusal(&[1, 2], &[0, 0], None, "1 at position 0");
    refusal(&[0, 2, 1, 2], &[0, 1], None, "1 at position 2");
    refusal(&[0, -1, 2], &[0, 1], None, "-1 at position 1");
    refusal(&[0, 3, 2], &[0, 1], None, "3 at position 1");
    refusal(&[0, 1, 1], &[0, 1], None, "1 at position 2");
    refusal(&[0, 1], &[-1], None, "target -1");
    refusal(&[0, 1], &[1], None, "leaves the graph");
    refusal(&[0, 1], &[0], Some(&[]), "0 weights");
    refusal(&[0, 1, 2], &[1, 0], Some(&[1.0, 2.0]), "two weights");
}

#[cfg(feature = "petgraph")]
#[test]
fn every_kind_of_petgraph_graph_is_taken() {
    use petgraph::graphmap::UnGraphMap;
    use petgraph::stable_graph::StableDiGraph;
    use petgraph::visit::{NodeFiltered, Reversed};

    let mut stable = StableDiGraph::new();
    let nodes = [6, 1, 7, 8].map(|element| stable.add_node(element));
    stable.extend_with_edges([(0, 1, (1.0, 1)), (0, 2, (0.5, 2)), (3, 2, (2.0, 3))]);
    let arrows = |edges: [(usize, usize); 2]| Graph::builder(3, edges).directed(true);
    let filtered = NodeFiltered::from_fn(&stable, |node| node != nodes[1]);
    assert_eq!(Graph::from_petgraph(&filtered), arrows([(0, 1), (2, 1)]).build());

    stable.remove_node(nodes[1]);
    let found = Graph::petgraph_builder(&stable).labels(|&element| element).weights(|bond| bond.0);
    let expected = arrows([(0, 1), (2, 1)]).weights([0.5, 2.0]).edge_labels([2, 3]).build().unwrap();
    assert_eq!(found.edge_labels(|bond| bond.1).build(), expected.with_labels([6, 7, 8]));
    assert_eq!(Graph::from_petgraph(Reversed(&stable)), arrows([(1, 0), (1, 2)]).build());

    let map = UnGraphMap::<_, ()>::from_edges([("a", "b"), ("b", "c")]);
    assert_eq!(Graph::from_petgraph(&map), Graph::from_edges(3, [(0, 1), (1, 2)]));
}
