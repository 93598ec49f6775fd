//! Kernels between the vertices of one graph, against their defining series and equations.

use ndarray::Array2;
use susan_kernel::{EdgeWeight, Graph, Laplacian, VertexSimilarity};

use crate::examples::cycle;
use crate::random::molecules;

fn exponential(matrix: &Array2<f64>) -> Array2<f64> {
    (1..80).rev().fold(Array2::eye(matrix.nrows()), |sum, order| {
        Array2::eye(matrix.nrows()) + matrix.dot(&sum) / f64::from(order)
    })
}

#[test]
fn each_kernel_is_its_function_of_the_matrix() {
    let graph = &molecules(19, [14], 1)[0];
    let (mut a, identity) = (Array2::<f64>::zeros((14, 14)), Array2::<f64>::eye(14));
    graph.edges().for_each(|(u, v, weight)| (a[(u, v)], a[(v, u)]) = (weight, weight));
    let degrees = a.sum_axis(ndarray::Axis(1));
    for laplacian in [Laplacian::Plain, Laplacian::Normalized] {
        let normalized = laplacian == Laplacian::Normalized;
        let scale = Array2::from_diag(&degrees.powf(if normalized { -0.5 } else { 0.0 }));
        let l = scale.dot(&(Array2::from_diag(&degrees) - &a)).dot(&scale);
        let of = |similarity: VertexSimilarity| similarity.matrix(graph, EdgeWeight::Given).unwrap();
        let step = &identity - 0.1 * &l;
        for (found, expected) in [
            (
                of(VertexSimilarity::Diffusion { lambda: 0.4, normalized }),
                exponential(&(0.4 * scale.dot(&a).dot(&scale))),
            ),
            (of(VertexSimilarity::Heat { lambda: 0.4, laplacian }), exponential(&(-0.4 * &l))),
            (
                of(VertexSimilarity::RegularizedLaplacian { sigma: 2.0, laplacian }).dot(&(&identity + 4.0 * &l)),
                identity.clone(),
            ),
            (of(VertexSimilarity::PStep { lambda: 0.1, steps: 3, laplacian }), step.dot(&step).dot(&step)),
        ] {
            assert!((&found - &expected).iter().all(|error| error.abs() < 1e-13), "{found}\n{expected}");
        }
    }
}

#[test]
fn heat_spreads_evenly_in_the_end() {
    let heat = VertexSimilarity::Heat { lambda: 1e18, laplacian: Laplacian::Plain }
        .matrix(&cycle(5), EdgeWeight::Given)
        .unwrap();
    assert!(heat.iter().all(|entry| (entry - 0.2).abs() < 1e-14), "{heat}");
}

#[test]
fn what_is_no_kernel_is_refused() {
    let refusal = |similarity: VertexSimilarity, graph: &Graph| {
        similarity.matrix(graph, EdgeWeight::Given).unwrap_err().to_string()
    };
    let diffusion = |lambda| VertexSimilarity::Diffusion { lambda, normalized: false };
    assert!(
        refusal(VertexSimilarity::PStep { lambda: 0.3, steps: 1, laplacian: Laplacian::Plain }, &cycle(4))
            .contains("λ = 0.25")
    );
    assert!(refusal(diffusion(1000.0), &cycle(4)).contains("overflows"));
    assert!(refusal(diffusion(f64::NAN), &cycle(4)).contains("`lambda`"));
    assert!(refusal(diffusion(1.0), &Graph::builder(2, [(0, 1)]).directed(true).build().unwrap()).contains("directed"));
}
