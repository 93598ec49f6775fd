//! Whatever makes no sense is refused by name.

use ndarray::{Array2, array};
use susan_kernel::{
    Attribute, EdgeKernel, EdgeWeight, Ends, Error, Graph, Kernel, KernelBuilder, Matrix, Product, Series, Solver,
    VertexKernel,
};

use crate::examples::{clique, cycle};

#[track_caller]
fn assert_names<T: std::fmt::Debug>(outcome: Result<T, Error>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

#[test]
fn options_out_of_range_or_at_odds() {
    let new = Kernel::builder;
    let none = || new().attribute(Attribute::None);
    let cases: [(KernelBuilder, &str); 24] = [
        (new().lambda(-1.0), "`lambda"),
        (new().lambda(f64::NAN), "`lambda"),
        (new().lambdas(vec![]), "`lambda"),
        (new().tolerance(f64::NAN), "`tolerance"),
        (new().tolerance(1e-20), "`tolerance"),
        (new().threads(0), "`threads"),
        (new().bandwidth(u64::MAX), "`bandwidth"),
        (none().bandwidth(1), "`bandwidth"),
        (new().attribute(Attribute::WeisfeilerLehman).bandwidth(1), "no order"),
        (new().depth(2), "`depth"),
        (new().bandwidth(4).shape(vec![1.0]), "takes 3 numbers"),
        (new().shape(vec![f64::NAN]), "`shape"),
        (new().vertex_kernel(VertexKernel::Rbf(0.0)), "`vertex_kernel"),
        (new().min_length(3).max_length(2), "`min_length"),
        (new().coefficients(vec![1.0, -1.0]), "negative"),
        (new().coefficients(vec![1.0]).max_length(3), "`max_length"),
        (new().marginalized(1.0), "`marginalized"),
        (new().marginalized(0.1).lambda(0.5), "`lambda"),
        (new().product(Product::Cartesian), "Product::Cartesian"),
        (none().product(Product::Cartesian).min_length(1), "`min_length"),
        (new().edge_kernel(EdgeKernel::Delta).matrix(Matrix::Laplacian), "Laplacian"),
        (new().solver(Solver::Spectral), "spectral"),
        (new().solver(Solver::Taylor), "Series::Exponential"),
        (none().solver(Solver::Direct).series(Series::Exponential), "geometric"),
    ];
    for (builder, words) in cases {
        assert_names(builder.build(), words);
    }
}

#[test]
fn data_that_the_graphs_lack() {
    let new = Kernel::builder;
    for (builder, words) in [
        (new().attribute(Attribute::Label), "no vertex labels"),
        (new().attribute(Attribute::Custom), "no custom attribute"),
        (new().vertex_kernel(VertexKernel::Delta), "no vertex labels"),
        (new().vertex_kernel(VertexKernel::Linear), "no vertex attributes"),
        (new().edge_kernel(EdgeKernel::Delta), "no edge labels"),
        (new().edge_kernel(EdgeKernel::Linear), "no edge attributes"),
        (new().edge_weight(EdgeWeight::Column(0)), "no edge attributes"),
        (new().stop(Ends::Given), "no stop weights"),
        (new().attribute(Attribute::Morgan).depth(100), "smaller `depth`"),
    ] {
        assert_names(builder.build().unwrap().fit(&[clique(4)]), words);
    }
    let two_columns = cycle(3).with_label_columns(Array2::zeros((3, 2))).unwrap();
    assert_names(new().attribute(Attribute::Label).bandwidth(1).build().unwrap().fit(&[two_columns]), "no order");
    let one_way = Graph::builder(2, [(0, 1)]).directed(true).build().unwrap();
    assert_names(new().solver(Solver::ConjugateGradients).build().unwrap().fit(&[one_way]), "not symmetric");
}

#[test]
fn edge_lists_and_matrices_that_are_no_graph() {
    assert_names(Graph::from_edges(2, [(0, 2)]), "leaves the graph");
    assert_names(Graph::from_edges(4_000_000_000, []), "limit");
    assert_names(Graph::builder(2, [(0, 1)]).weights([f64::NAN]).build(), "finite");
    assert_names(Graph::builder(2, [(0, 1), (1, 0)]).weights([1.0, 2.0]).build(), "two weights");
    assert_names(Graph::from_matrix(array![[0.0, 1.0], [2.0, 0.0]].view()), "not symmetric");
    assert_names(Graph::from_matrix(Array2::zeros((2, 3)).view()), "square");
    assert_names(cycle(3).with_labels([1]), "3 vertices");
}

#[test]
fn divergence_names_the_option_the_bound_and_the_graph() {
    let refusal = Kernel::builder().lambda(0.1).build().unwrap().fit(&[cycle(5), clique(5).with_name("K5"), clique(4)]);
    for words in ["`lambda", "below 0.0625,", "\"K5\" (index 1)"] {
        assert_names(refusal.clone(), words);
    }
    let ring = Graph::builder(5, (0..5).map(|v| (v, (v + 1) % 5)))
        .weights([1.0, 2.0, 4.0, 2.0, 2.0])
        .directed(true)
        .build()
        .unwrap();
    let fit = |lambda: f64| Kernel::builder().lambda(lambda).build().unwrap().fit(std::slice::from_ref(&ring));
    assert_names(fit(0.251), "below 0.249");
    assert!(fit(0.245).unwrap().gram().unwrap().values[(0, 0)] > 1000.0);
}

#[test]
fn requests_outside_the_set_or_the_memory() {
    let fitted = Kernel::builder().build().unwrap().fit(&[cycle(3), cycle(4)]).unwrap();
    assert_names(fitted.block(0..3, ..), "`rows");
    assert_names(fitted.pairs(&[(0, 2)]), "outside");
    let lambdas: Vec<f64> = (1..=1000).map(|step| f64::from(step) * 1e-4).collect();
    let many = Kernel::builder().lambdas(lambdas).build().unwrap().fit(&vec![cycle(3); 50_000]).unwrap();
    assert_names(many.gram(), "per_lambda");
    assert_names(many.per_lambda().gram(), "needs 20000.0 GB");
}
