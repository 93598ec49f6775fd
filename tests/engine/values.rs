//! The files in `tests/inputs`, each of which stands for a kind of value that is easy to get wrong.

use approx::assert_relative_eq;
use ndarray::Array2;
use susan_kernel::formats::{self, ReadOptions};
use susan_kernel::{Attribute, Caution, Graph, Kernel, Matrix, VertexKernel};

use crate::devices::{assert_unrepaired, on_every_device};
use crate::examples::report_of;
use crate::faint::grams;
use crate::real_data;

fn input(name: &str, options: &ReadOptions) -> Vec<Graph> {
    formats::read(format!("tests/inputs/{name}"), options).unwrap().graphs
}

#[test]
fn timestamps_are_subtracted_before_anything_rounds_them() {
    let mut options = ReadOptions::default();
    options.vertex_table = Some("tests/inputs/timestamps-vertices.csv".into());
    options.vertex_attribute_fields = vec!["t".into()];
    let builder = Kernel::builder().attribute(Attribute::None).vertex_kernel(VertexKernel::Rbf(0.3));
    // Each of the four pairs has one neighbour, and t² = exp(−0.6).
    let step = 0.1 * (-0.6f64).exp();
    for gram in grams(&builder.lambda(0.1).min_length(1), &input("timestamps-edges.csv", &options)) {
        assert_relative_eq!(gram[(0, 1)], 4.0 * step / (1.0 - step), max_relative = 1e-6);
    }
}

#[test]
fn long_walks_on_weights_of_two_scales_keep_their_digits() {
    let graphs = input("two-scales.csv", &ReadOptions::default());
    for length in [15, 30] {
        let builder = Kernel::builder().attribute(Attribute::Degree).normalize(true).min_length(length);
        let all = grams(&builder, &graphs);
        for gram in &all {
            assert_eq!(gram.diag().to_vec(), [1.0; 2]);
            assert!(gram[(0, 1)] > 0.0 && (gram[(0, 1)] - all[1][(0, 1)]).abs() <= 4e-6, "{gram}");
        }
    }
}

#[test]
fn values_below_the_range_of_f64_come_with_a_caution() {
    let graphs = input("two-scales.csv", &ReadOptions::default());
    for builder in on_every_device(&Kernel::builder().attribute(Attribute::Degree).min_length(30)) {
        let cautions = report_of(builder, &graphs).cautions;
        assert!(matches!(&cautions[..], [Caution::Underflow { graph, .. }] if graph.index == 1), "{cautions:?}");
    }
}

#[test]
fn long_walks_on_dense_graphs_of_every_size_have_a_diagonal_of_ones() {
    let Some(graphs) = real_data::read("COLLAB_500") else { return };
    let builder = Kernel::builder().min_length(60).normalize(true);
    // The graph that sets λ dwarfs these, which are small enough for the reference.
    let lambdas = builder.clone().build().unwrap().fit(&graphs).unwrap().settings().lambdas.clone();
    let small: Vec<Graph> = graphs.iter().filter(|graph| graph.vertex_count() <= 36).take(6).cloned().collect();
    for gram in grams(&builder.clone().lambdas(lambdas), &small) {
        assert_eq!(gram.diag().to_vec(), [1.0; 6]);
    }
    let diagonal = builder.build().unwrap().fit(&graphs).unwrap().diagonal().unwrap();
    assert_unrepaired(&diagonal.report);
    assert_eq!(diagonal.values.to_vec(), [1.0; 500]);
}

#[test]
fn a_tiny_shape_gives_a_tiny_entry_to_the_relative_promise() {
    let builder = Kernel::builder().attribute(Attribute::Degree).bandwidth(2).shape(vec![1.0, 1e-8]).min_length(1);
    // Degrees 2 and 4 overlap in the window's two ends, so t = 1e-16 on all 6 · 5 pairs.
    for gram in grams(&builder.lambda(0.03), &input("ring-and-clique.csv", &ReadOptions::default())) {
        assert_relative_eq!(gram[(0, 1)], 30.0 * 0.03 * 8.0 * 1e-32, epsilon = 0.0, max_relative = 1e-6);
    }
}

#[test]
fn a_laplacians_walks_from_an_even_start_cancel_to_zero() {
    let builder = Kernel::builder().attribute(Attribute::Core).matrix(Matrix::Laplacian).min_length(5);
    for normalize in [true, false] {
        for gram in grams(&builder.clone().normalize(normalize), &input("laplacian.csv", &ReadOptions::default())) {
            assert_eq!(gram, Array2::<f64>::zeros((3, 3)));
        }
    }
}
