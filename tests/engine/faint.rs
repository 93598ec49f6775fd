//! Values and radii that are tiny beside the bounds on them.

use std::assert_matches;

use approx::assert_relative_eq;
use ndarray::{Array2, array};
use susan_kernel::{Attribute, Ends, Error, Graph, Kernel, KernelBuilder, Matching, Matrix, Solver, VertexKernel};

use crate::devices::{assert_unrepaired, on_cpu, on_every_device};

/// One matrix from each device.
pub fn grams(builder: &KernelBuilder, graphs: &[Graph]) -> Vec<Array2<f64>> {
    let gram = |builder: KernelBuilder| {
        let gram = builder.build().unwrap().fit(graphs).unwrap().gram().unwrap();
        assert_unrepaired(&gram.report);
        gram.values
    };
    on_every_device(builder).into_iter().map(gram).collect()
}

fn directed(vertices: usize, arcs: &[(usize, usize, f64)]) -> Graph {
    let builder = Graph::builder(vertices, arcs.iter().map(|arc| (arc.0, arc.1)));
    builder.weights(arcs.iter().map(|arc| arc.2)).directed(true).build().unwrap()
}

#[test]
fn nearly_all_start_weight_on_a_vertex_that_no_walk_leaves() {
    for faint in [1e-8, 1e-25, 0.0] {
        let graph = Graph::from_edges(4, [(0, 1), (1, 2)]).unwrap().with_start(vec![faint, faint, faint, 1.0]).unwrap();
        let builder = Kernel::builder().attribute(Attribute::Morgan).depth(0).start(Ends::Given).min_length(1);
        // A path of three has 4, 6, 8, 12, … walks of the lengths from 1 on.
        let expected = faint * faint * (0.3 * 16.0 + 0.09 * 36.0) / (1.0 - 0.09 * 4.0);
        for solver in [Solver::Auto, Solver::ConjugateGradients] {
            for gram in grams(&builder.clone().lambda(0.3).solver(solver), std::slice::from_ref(&graph)) {
                assert_relative_eq!(gram[(0, 0)], expected, epsilon = 0.0, max_relative = 1e-6);
            }
        }
    }
}

#[test]
fn linear_features_that_are_tiny_or_zero_along_every_edge_allow_a_large_lambda() {
    let with = |x: f64, lone: f64| {
        Graph::from_edges(3, [(0, 1)]).unwrap().with_vertex_attributes(array![[x], [x], [lone]]).unwrap()
    };
    let linear = Kernel::builder().attribute(Attribute::None).vertex_kernel(VertexKernel::Linear).min_length(1);
    // The edge's four pairs have t = 1e-10, and λt² is a half.
    for gram in grams(&linear.clone().lambda(5e19), &[with(1e-5, 1.0), with(0.0, 1.0), with(0.0, 0.0)]) {
        assert_relative_eq!(gram[(0, 0)], 4.0, max_relative = 1e-6);
        assert_eq!(gram.sum(), gram[(0, 0)]);
    }
    let radius = linear.clone().build().unwrap().spectral_radius(&[with(1e-5, 1.0)]).unwrap().unwrap().radius;
    assert_relative_eq!(radius, 1e-20, epsilon = 0.0, max_relative = 1e-8);
    for gram in grams(&linear.matching(Matching::PerVisit).lambda(5e19), &[with(0.0, 0.0)]) {
        assert_eq!(gram, array![[0.0]]);
    }
}

#[test]
fn a_cycle_of_very_unequal_weights_takes_any_lambda_below_its_bound() {
    for n in 2..7 {
        let weight = |v: usize| if v == 0 { 1e-4f64.powi(n as i32 - 1) } else { 1e4 };
        let ring = [directed(n, &(0..n).map(|v| (v, (v + 1) % n, weight(v))).collect::<Vec<_>>())];
        let walks =
            |length: usize| (0..n).map(|v| (0..length).map(|k| weight((v + k) % n)).product::<f64>()).sum::<f64>();
        // A whole turn weighs 1.
        let turn: f64 = (0..n).map(|length| 0.6f64.powi(length as i32) * walks(length).powi(2)).sum();
        for gram in grams(&Kernel::builder().lambda(0.6), &ring) {
            assert_relative_eq!(gram[(0, 0)], turn / (1.0 - 0.6f64.powi(n as i32)), max_relative = 1e-6);
        }
    }
}

#[test]
fn a_length_that_cancels_does_not_make_the_next_one_vanish() {
    // The walks of length 1 sum to 0, and the one of length 2 weighs −1, far below the rounding of the others.
    let (graph, builder) = ([directed(3, &[(0, 1, 1.0), (1, 2, -1.0)])], Kernel::builder().min_length(1));
    for builder in on_every_device(&builder.clone().lambda(1e-60)) {
        let refusal = builder.build().unwrap().fit(&graph).unwrap().gram().unwrap_err();
        assert!(matches!(refusal, Error::TermsCancel { .. }), "{refusal}");
    }
    for gram in grams(&builder.lambda(0.1), &graph) {
        assert_relative_eq!(gram[(0, 0)], 0.01, max_relative = 1e-6);
    }
}

#[test]
fn every_solver_finds_that_a_laplacians_walks_cancel() {
    let graph = [Graph::builder(4, [(0, 1), (1, 2), (2, 0), (2, 3)]).weights([0.1, 0.7, 0.3, 0.9]).build().unwrap()];
    let builder = Kernel::builder().attribute(Attribute::None).matrix(Matrix::Laplacian).min_length(1).normalize(true);
    for solver in [Solver::Auto, Solver::ConjugateGradients, Solver::Spectral, Solver::Sylvester, Solver::Direct] {
        let fitted = on_cpu(&builder).solver(solver).build().unwrap().fit(&graph).unwrap();
        assert_eq!(fitted.gram().unwrap().values, array![[0.0]], "{solver}");
    }
}

#[test]
fn a_dense_solver_that_overflows_says_so() {
    let chain = [directed(6, &(0..5).map(|v| (v, v + 1, 1e50)).collect::<Vec<_>>())];
    for solver in [Solver::Sylvester, Solver::Direct] {
        let builder = on_cpu(&Kernel::builder().attribute(Attribute::None).lambda(1.0).solver(solver));
        let refusal = |normalize| builder.clone().normalize(normalize).build()?.fit(&chain)?.gram();
        assert_matches!(refusal(false), Err(Error::Overflow { .. }));
        assert!(refusal(true).unwrap_err().to_string().contains("Solver::Auto"));
    }
}

#[test]
fn walks_below_the_rounding_of_their_own_graph_still_bound_its_entries() {
    let edge = |vertices: usize, weight: f64, start: Vec<f64>| {
        Graph::builder(vertices, [(0, 1)]).weights([weight]).build().unwrap().with_start(start).unwrap()
    };
    let graphs = [edge(3, 1e-10, vec![1.0, 0.3, 0.7]), edge(2, 1.0, vec![1.0, 0.5])];
    let builder = Kernel::builder().attribute(Attribute::Morgan).depth(0).start(Ends::Given).lambda(0.98);
    for gram in grams(&builder, &graphs) {
        assert_relative_eq!(gram[(0, 1)] - 3.0, 1.3 * 1.5 * 0.98e-10, epsilon = 2e-15);
    }
}

#[test]
fn terms_that_cancel_exactly_are_zero_even_where_their_rounding_overflows() {
    let weighted =
        |weights: [f64; 4]| Graph::builder(4, [(0, 1), (1, 2), (2, 0), (2, 3)]).weights(weights).build().unwrap();
    let builder = Kernel::builder().attribute(Attribute::Morgan).depth(0).matrix(Matrix::Laplacian);
    let graphs = [weighted([0.1, 0.7, 0.3, 0.9]), weighted([1.9, 0.7, 0.3, 1.1])];
    for gram in grams(&builder.min_length(60).max_length(60).lambda(1e100), &graphs) {
        assert_eq!(gram, Array2::<f64>::zeros((2, 2)));
    }
}
