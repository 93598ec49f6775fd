//! Values that can be checked on paper, and what the report says about them.

use approx::assert_relative_eq;
use ndarray::array;
use susan_kernel::{Attribute, Caution, EdgeWeight, Graph, GraphData, Kernel, KernelBuilder, Report, Series};

use crate::devices::on_every_device;
use crate::random::molecules;

pub fn cycle(n: usize) -> Graph {
    Graph::from_edges(n, (0..n).map(|v| (v, (v + 1) % n))).unwrap()
}

pub fn clique(n: usize) -> Graph {
    Graph::from_edges(n, (0..n).flat_map(|u| (0..u).map(move |v| (u, v)))).unwrap()
}

pub fn report_of(builder: KernelBuilder, graphs: &[Graph]) -> Report {
    builder.build().unwrap().fit(graphs).unwrap().gram().unwrap().report
}

#[test]
fn regular_graphs_have_a_closed_value() {
    // Degrees 2 and 3 at bandwidth 1 give t = 1/2, so W·1 = 2 · 3 / 4 on all 5 · 4 pairs.
    for (series, expected) in [(Series::Geometric, 20.0 / (1.0 - 0.15)), (Series::Exponential, 20.0 * 0.15f64.exp())] {
        for builder in on_every_device(&Kernel::builder().attribute(Attribute::Degree).series(series).lambda(0.1)) {
            let gram = builder.build().unwrap().fit(&[cycle(5), clique(4)]).unwrap().gram().unwrap();
            assert_relative_eq!(gram.values[(0, 1)], expected, max_relative = 1e-6);
        }
    }
}

#[test]
fn the_length_0_term_counts_pairs_outside_the_band_and_empty_graphs_give_0() {
    let graphs = [cycle(5), clique(6), Graph::from_edges(0, []).unwrap()];
    for builder in on_every_device(&Kernel::builder().attribute(Attribute::Degree)) {
        let values = |builder: KernelBuilder| builder.build().unwrap().fit(&graphs).unwrap().gram().unwrap().values;
        assert_eq!(values(builder.clone()).row(0).to_vec()[1..], [30.0, 0.0]);
        assert_eq!(values(builder.normalize(true)).diag(), array![1.0, 1.0, 0.0]);
    }
}

#[test]
fn repeated_and_reversed_edges_count_once_and_a_matrix_gives_the_same_graph() {
    let once = Graph::from_edges(3, [(0, 1), (1, 2), (2, 2)]).unwrap();
    assert_eq!(Graph::from_edges(3, [(0, 1), (1, 0), (0, 1), (2, 1), (2, 2), (2, 2)]).unwrap(), once);
    assert_eq!(Graph::from_matrix(array![[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 1.0]].view()).unwrap(), once);
}

#[test]
fn automatic_choices_are_reported() {
    let report = report_of(Kernel::builder(), &[cycle(5), clique(5).with_name("K5"), clique(4)]);
    let set_by = report.settings.lambda_set_by.unwrap();
    assert_eq!(
        (report.settings.attribute, report.settings.bandwidth, &report.settings.lambdas[..]),
        (Attribute::Core, 1, &[0.031][..])
    );
    assert_eq!((set_by.graph.index, set_by.graph.name.as_deref()), (1, Some("K5")));
    assert_relative_eq!(set_by.radius, 16.0, max_relative = 0.01);
    assert_eq!(report_of(Kernel::builder().series(Series::Exponential), &[cycle(5)]).settings.lambdas, [0.5]);

    let labelled = molecules(1, [6, 7], 2);
    let attribute = |builder| report_of(builder, &labelled).settings.attribute;
    assert_eq!(
        [attribute(Kernel::builder()), attribute(Kernel::builder().bandwidth(1))],
        [Attribute::Label, Attribute::Core]
    );
}

#[test]
fn walks_that_end_take_any_lambda() {
    let path = [Graph::builder(40, (1..40).map(|v| (v - 1, v))).directed(true).build().unwrap()];
    let builder = Kernel::builder().attribute(Attribute::Degree).bandwidth(1_000_000_000);
    assert_eq!(report_of(builder.clone(), &path).settings.lambda_set_by, None);
    let expected: f64 = (0..40).map(|length| 3f64.powi(length) * f64::from(40 - length).powi(2)).sum();
    for builder in on_every_device(&builder.lambda(3.0)) {
        assert_relative_eq!(
            builder.build().unwrap().fit(&path).unwrap().gram().unwrap().values[(0, 0)],
            expected,
            max_relative = 1e-6
        );
    }
}

#[test]
fn unused_data_are_named() {
    let graph = Graph::builder(2, [(0, 1)]).weights([2.0]).build().unwrap().with_labels([1, 2]).unwrap();
    let unused = |builder| report_of(builder, std::slice::from_ref(&graph)).cautions;
    assert_eq!(unused(Kernel::builder()), []);
    let data = vec![GraphData::VertexLabels, GraphData::EdgeWeights];
    assert_eq!(
        unused(Kernel::builder().attribute(Attribute::Core).edge_weight(EdgeWeight::None)),
        [Caution::Unused { data }]
    );
}

#[test]
fn degenerate_matrices_are_named() {
    let cautions = report_of(Kernel::builder().lambda(1e-9), &[cycle(5), clique(4)]).cautions;
    assert!(
        matches!(cautions[..], [Caution::WalksNegligible { .. }])
            && cautions[0].to_string().contains("`min_length(1)`")
    );
    assert_eq!(report_of(Kernel::builder().lambda(1e-9).min_length(1), &[cycle(5), clique(4)]).cautions, []);
    assert_eq!(
        report_of(Kernel::builder().lambda(0.1), &[cycle(5), cycle(9)]).cautions,
        [Caution::AllAlike { lambda: 0.1 }]
    );
}

#[test]
fn the_marginalized_kernel_takes_the_steps_of_conjugate_gradients() {
    // The plain series would need ln(1e-6) / ln(0.99²), about 690.
    let builder = Kernel::builder()
        .attribute(Attribute::None)
        .vertex_kernel(susan_kernel::VertexKernel::Delta)
        .marginalized(0.01);
    let report = report_of(builder, &molecules(2, 10..30, 2));
    assert!((1..100).contains(&report.most_steps), "{report:?}");
}
