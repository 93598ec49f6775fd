//! Parameters at the edge of what f64 can hold: within the promise, or refused.

use std::assert_matches;

use approx::assert_relative_eq;
use susan_kernel::{Attribute, Device, Error, Graph, Kernel, KernelBuilder, Matrix, Product, Series, Solver, Verify};

use crate::devices::{assert_unrepaired, on_cpu, on_every_device};
use crate::examples::{clique, cycle, report_of};
use crate::random::molecules;

fn by_degree() -> KernelBuilder {
    Kernel::builder().attribute(Attribute::Degree)
}

fn entry(builder: KernelBuilder, graphs: &[Graph], at: (usize, usize)) -> Result<f64, Error> {
    let block = builder.build()?.fit(graphs)?.block(at.0..=at.0, at.1..=at.1)?;
    assert_unrepaired(&block.report);
    Ok(block.values[(0, 0)])
}

#[test]
fn lambda_near_its_bound() {
    let graphs = molecules(8, [20, 25, 30], 2);
    for attribute in [Attribute::Label, Attribute::None] {
        let builder = Kernel::builder().attribute(attribute);
        let radius = builder.clone().build().unwrap().spectral_radius(&graphs).unwrap().unwrap().radius;
        for builder in on_every_device(&builder.lambda(0.999 / radius)) {
            let report = report_of(builder, &graphs);
            assert_unrepaired(&report);
            assert!(report.f64_pairs > 0 && report.most_steps < 200);
        }
    }
    for builder in on_every_device(&by_degree().lambda(0.999 / 4.0)) {
        assert_relative_eq!(entry(builder, &[cycle(7)], (0, 0)).unwrap(), 49_000.0, max_relative = 1e-6);
    }
}

#[test]
fn a_lambda_too_near_for_f64_names_the_tolerance_that_can_be_met() {
    let builder = on_cpu(&by_degree().lambda((1.0 - 1e-7) / 4.0));
    let Err(Error::Inaccurate { attainable, .. }) = entry(builder.clone().tolerance(1e-12), &[cycle(7)], (0, 0)) else {
        panic!()
    };
    assert_relative_eq!(
        entry(builder.tolerance(attainable), &[cycle(7)], (0, 0)).unwrap(),
        49e7,
        max_relative = attainable
    );
}

#[test]
fn a_tiny_lambda_keeps_the_digits_of_the_walks() {
    for series in [Series::Geometric, Series::Exponential] {
        for builder in on_every_device(&by_degree().series(series).lambda(1e-12)) {
            let graphs = [cycle(5), clique(4)];
            assert_relative_eq!(
                entry(builder.clone(), &graphs, (0, 1)).unwrap(),
                20.0 + 30e-12,
                epsilon = 4e-15,
                max_relative = 0.0
            );
            assert_relative_eq!(
                entry(builder.min_length(1), &graphs, (0, 1)).unwrap(),
                30e-12,
                epsilon = 0.0,
                max_relative = 1e-6
            );
        }
    }
}

#[test]
fn huge_and_tiny_weights_only_rescale_lambda() {
    let plain = molecules(9, [11, 14], 2);
    let weighted = |scale: f64| {
        let rebuilt = |graph: &Graph| {
            let builder = Graph::builder(graph.vertex_count(), graph.edges().map(|(u, v, _)| (u, v)));
            builder.weights(graph.edges().map(|(u, v, _)| scale * (1.0 + (u + v) as f64 / 16.0))).build().unwrap()
        };
        plain.iter().map(rebuilt).collect::<Vec<_>>()
    };
    let expected = entry(on_cpu(&by_degree().lambda(0.01).tolerance(1e-12)), &weighted(1.0), (0, 1)).unwrap();
    for scale in [1e30, 1e-30] {
        for builder in on_every_device(&by_degree()) {
            assert_relative_eq!(
                entry(builder.clone().lambda(0.01 / scale / scale), &weighted(scale), (0, 1)).unwrap(),
                expected,
                max_relative = 1e-6
            );
            assert_unrepaired(&report_of(builder, &[weighted(scale), weighted(1.0)].concat()));
        }
    }
    assert_matches!(entry(by_degree(), &weighted(1e200), (0, 1)), Err(Error::UnsuitableGraph { .. }));
}

#[test]
fn a_bandwidth_of_a_billion_is_nearly_no_attribute() {
    let graphs = molecules(10, [15, 22], 2);
    let plain =
        entry(on_cpu(&Kernel::builder().attribute(Attribute::None).lambda(0.03).tolerance(1e-12)), &graphs, (0, 1))
            .unwrap();
    for builder in on_every_device(&by_degree().bandwidth(1_000_000_000).lambda(0.03)) {
        assert_relative_eq!(entry(builder, &graphs, (0, 1)).unwrap(), plain, max_relative = 1e-6);
    }
}

#[test]
fn normalisation_survives_overflow() {
    // k = n′n″ exp(λ t² d′d″), and here t = 1 − 1/1000.
    let (graphs, lambda) = ([clique(30), clique(31)], 5.0);
    let exponent = lambda * (0.999f64.powi(2) * 29.0 * 30.0 - (29.0 * 29.0 + 30.0 * 30.0) / 2.0);
    let builder = by_degree().bandwidth(999).series(Series::Exponential).lambda(lambda).tolerance(1e-9);
    for builder in on_every_device(&builder) {
        assert_relative_eq!(
            entry(builder.clone().normalize(true), &graphs, (0, 1)).unwrap(),
            exponent.exp(),
            epsilon = 2e-9
        );
        assert_matches!(entry(builder, &graphs, (0, 1)), Err(Error::Overflow { .. }));
    }
    let mixed = [molecules(11, [12, 13, 14], 1), molecules(11, [12], 1)].concat();
    for solver in [Solver::Auto, Solver::Taylor, Solver::Spectral] {
        let builder =
            Kernel::builder().attribute(Attribute::None).series(Series::Exponential).lambda(130.0).solver(solver);
        assert_unrepaired(&report_of(on_cpu(&builder.clone().normalize(true)), &mixed));
        assert_unrepaired(&report_of(on_cpu(&builder.normalize(true).core_framework(true)), &mixed));
    }
}

#[test]
fn an_entry_that_fits_is_given_even_if_a_diagonal_one_would_overflow() {
    let builder = by_degree().bandwidth(1_000_000_000).series(Series::Exponential).lambda(2.0);
    assert_relative_eq!(
        entry(on_cpu(&builder), &[clique(31), cycle(4)], (0, 1)).unwrap(),
        124.0 * 120f64.exp(),
        max_relative = 1e-5
    );
}

#[test]
fn heat_on_the_cartesian_product_is_conserved_for_any_lambda() {
    let builder = Kernel::builder().attribute(Attribute::None).product(Product::Cartesian).matrix(Matrix::Laplacian);
    let graphs = molecules(12, [9, 12], 1);
    for lambda in [0.1, 10.0, 1000.0] {
        assert_relative_eq!(
            entry(on_cpu(&builder.clone().series(Series::Exponential).lambda(lambda)), &graphs, (0, 1)).unwrap(),
            108.0,
            max_relative = 1e-6
        );
    }
}

#[test]
fn a_graph_too_large_for_pair_solves_is_refused_but_has_a_closed_form() {
    let n = 20_000;
    let path = [Graph::from_edges(n, (1..n).map(|v| (v - 1, v))).unwrap()];
    assert!(by_degree().build().unwrap().fit(&path).unwrap_err().to_string().contains("at most 16384"));
    let builder = Kernel::builder().attribute(Attribute::None).lambda(0.1).max_length(1);
    let expected = (n as f64).powi(2) + 0.1 * (2.0 * (n - 1) as f64).powi(2);
    assert_relative_eq!(entry(builder, &path, (0, 0)).unwrap(), expected, max_relative = 1e-12);
}

/// A product of such graphs has only a few eigenvalues, and the moments past those are nothing but rounding.
#[test]
fn weighted_stars_and_rings_in_their_hundred_thousands_of_pairs() {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut graph = |index: usize| {
        let (n, weight, spread) = (rng.usize(3..9), 0.5 + 1.5 * rng.f64(), 10f64.powi(-rng.i32(2..8)));
        let edges =
            (1..n).map(|v| [(0, v), (v, (v + 1) % n), (v, v - 1)][index % 3]).chain((index % 3 == 1).then_some((0, 1)));
        let edges: Vec<_> = edges.collect();
        let weights: Vec<f64> =
            edges.iter().map(|_| weight * (1.0 + if index % 3 == 1 { spread * rng.f64() } else { 0.0 })).collect();
        Graph::builder(n, edges).weights(weights).build().unwrap()
    };
    let graphs: Vec<Graph> = (0..900).map(&mut graph).collect();
    for series in [Series::Exponential, Series::Geometric] {
        let walks = Kernel::builder().series(series).min_length(1).device(Device::Cpu).verify(Verify::Off);
        let gram = |builder: KernelBuilder| builder.build().unwrap().fit(&graphs).unwrap().gram().unwrap();
        // At depth 0 all vertices match, so the closed form gives the same kernel by another way.
        let found = gram(walks.clone().attribute(Attribute::Morgan).depth(0));
        let exact = gram(walks.attribute(Attribute::None).lambdas(found.report.settings.lambdas).tolerance(1e-12));
        let wrong = (found.values / exact.values).into_iter().find(|ratio| !(-1e-6..=1e-6).contains(&(ratio - 1.0)));
        assert_eq!(wrong, None, "{series}");
    }
}
