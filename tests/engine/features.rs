//! Explicit features keep their bound.

use std::assert_matches;

use fastrand::Rng;
use ndarray::{Array1, Array2, Axis, concatenate, s};
use proptest::prelude::*;
use susan_kernel::{Attribute, Device, Error, Graph, Kernel, KernelBuilder, Refusal, Series, Verify};

use crate::devices::{assert_unrepaired, on_every_device, tuned};
use crate::examples::{clique, cycle};
use crate::kronecker::{Definition, Dense};
use crate::random::{self, Style, cases, molecules};

fn exactly(builder: KernelBuilder, graphs: &[Graph]) -> Array2<f64> {
    builder
        .tolerance(1e-12)
        .device(Device::Cpu)
        .verify(Verify::Off)
        .build()
        .unwrap()
        .fit(graphs)
        .unwrap()
        .gram()
        .unwrap()
        .values
}

/// `scale` is each graph's w(G, G), on the same footing as `kernel`.
#[track_caller]
fn assert_within_bounds(
    features: &Array2<f64>,
    bounds: &Array1<f64>,
    kernel: &Array2<f64>,
    scale: &Array1<f64>,
    rounding: f64,
) {
    for ((a, b), product) in features.dot(&features.t()).indexed_iter() {
        let allowed =
            (bounds[a] * bounds[b] * scale[a] * scale[b]).sqrt() + rounding * (kernel[(a, a)] * kernel[(b, b)]).sqrt();
        assert!(
            (product - kernel[(a, b)]).abs() <= allowed,
            "({a}, {b}): {product} against {}, allowed {allowed:e}",
            kernel[(a, b)]
        );
    }
}

proptest! {
    #![proptest_config(cases(60))]

    #[test]
    fn the_bound_holds_for_any_kernel_on_fitted_and_new_graphs(seed: u64) {
        let rng = &mut Rng::with_seed(seed);
        let kernel = Definition { marginalized: None, ..random::family_kernel(rng) };
        let style = Style { signed: false, ..Style::random(rng) };
        let graphs: Vec<Graph> = random::graphs(rng, 40, 7, style).iter().map(Dense::to_graph).collect();
        // Where a value with itself cancels to nothing, there is no scale to hold a bound to.
        prop_assume!(!matches!(kernel.matrix, susan_kernel::Matrix::Laplacian | susan_kernel::Matrix::NormalizedLaplacian));
        let lambda = kernel.builder().build().unwrap().fit(&graphs).unwrap().settings().lambdas[0];
        let (builder, error, max_rank) = (kernel.builder().lambda(lambda), [1e-2, 1e-5][rng.usize(0..2)], rng.bool().then(|| rng.usize(1..6)));
        let (map, fitted) = builder.clone().verify(Verify::All).build().unwrap().fit_features(&graphs[..30], error, max_rank).unwrap();
        let new = map.transform(&graphs[30..]).unwrap();
        assert_unrepaired(&fitted.report);
        prop_assert!(map.rank() <= max_rank.unwrap_or(30) && new.refused.is_empty(), "{:?}", new.refused);
        prop_assert!(fitted.bounds.iter().all(|&bound| bound <= error) || Some(map.rank()) == max_rank);

        let whole = exactly(builder.clone().normalize(false), &graphs).into_diag();
        let mut walks = Definition { normalize: false, ..kernel.clone() };
        match &mut walks.coefficients {
            _ if kernel.per_visit || kernel.cartesian => {}
            Some(coefficients) => coefficients[0] = 0.0,
            None if kernel.max_length == Some(0) => walks = Definition { coefficients: Some(vec![0.0]), ..Definition::default() },
            None => walks.min_length = walks.min_length.max(1),
        }
        let walks = exactly(walks.builder().lambda(lambda), &graphs).into_diag().mapv(|own| own.max(0.0));
        let scale = if kernel.normalize { walks / whole.mapv(|own| own.max(f64::MIN_POSITIVE)) } else { walks };
        // The values that normalise have the columns' tolerance.
        let rounding = 3e-12 + if kernel.normalize { fitted.report.settings.tolerance } else { 0.0 };
        let bounds = concatenate![Axis(0), fitted.bounds, new.bounds];
        let certified: Vec<usize> = (0..graphs.len()).filter(|&graph| bounds[graph].is_finite()).collect();
        let (features, exact) = (concatenate![Axis(0), fitted.values, new.values], exactly(builder, &graphs));
        let exact = exact.select(Axis(0), &certified).select(Axis(1), &certified);
        assert_within_bounds(&features.select(Axis(0), &certified), &bounds.select(Axis(0), &certified), &exact, &scale.select(Axis(0), &certified), rounding);
    }
}

#[test]
fn many_graphs_need_few_landmarks_on_every_device() {
    let graphs = molecules(20, (0..700).map(|index| 6 + index % 9), 2);
    let builder = Kernel::builder().lambda(0.03);
    let (exact, walks) =
        (exactly(builder.clone(), &graphs), exactly(builder.clone().min_length(1), &graphs).into_diag());
    for builder in on_every_device(&builder) {
        let (map, features) =
            builder.verify(Verify::Sample).build().unwrap().fit_features(&graphs, 1e-4, None).unwrap();
        assert!((5..60).contains(&map.rank()) && features.flagged.is_empty(), "rank {}", map.rank());
        assert_within_bounds(&features.values, &Array1::from_elem(700, 1e-4), &exact, &walks, 3e-12);
        assert_eq!(
            features.values.column(0).to_vec(),
            graphs.iter().map(|graph| graph.vertex_count() as f64).collect::<Vec<_>>()
        );
        let again = map.transform(&graphs).unwrap();
        assert!((again.values - features.values).iter().all(|difference| difference.abs() < 1e-4));
    }
}

#[test]
fn a_graph_unlike_any_seen_is_flagged_and_a_diverging_one_refused() {
    let seen = molecules(21, [10; 200], 2);
    let (map, _) = Kernel::builder().build().unwrap().fit_features(&seen, 1e-3, None).unwrap();
    let new = map
        .transform(&[seen[3].clone(), cycle(5).with_labels([9; 5]).unwrap(), clique(9).with_labels([0; 9]).unwrap()])
        .unwrap();
    assert_eq!(new.flagged, [1]);
    assert!(new.bounds[1] > 0.99 && new.values.row(2).iter().all(|feature| feature.is_nan()));
    assert_matches!(new.refused[..], [Refusal { index: 2, error: Error::Diverges { .. }, .. }]);
}

#[test]
fn normalised_features_survive_overflow_and_plain_ones_are_refused() {
    let (graphs, builder) = (
        molecules(22, 8..20, 1),
        Kernel::builder().attribute(Attribute::Degree).series(Series::Exponential).lambda(400.0),
    );
    assert_matches!(builder.clone().build().unwrap().fit_features(&graphs, 1e-3, None), Err(Error::Overflow { .. }));
    let kernel = builder.normalize(true).build().unwrap();
    let (features, gram) = (
        kernel.fit_features(&graphs, 1e-3, None).unwrap().1.values,
        kernel.fit(&graphs).unwrap().gram().unwrap().values,
    );
    assert!((features.dot(&features.t()) - gram).iter().all(|error| error.abs() <= 1e-3));
}

#[test]
fn sets_of_several_chunks_keep_their_rows_in_order() {
    let distinct = molecules(25, (0..50).map(|index| 5 + index % 7), 2);
    let mut graphs: Vec<Graph> = distinct.iter().cycle().take(4500).cloned().collect();
    let (builder, refused) = (Kernel::builder().lambda(0.05).skip_refused(true), 4321);
    let (exact, walks) = (exactly(builder.clone(), &distinct), exactly(builder.clone().min_length(1), &distinct));
    graphs[refused] = clique(9).with_labels([0; 9]).unwrap();
    // A small pool misses some landmarks in each round.
    for pool_graphs in [1 << 14, 8] {
        let kernel = builder.clone().tuning(tuned(|tuning| tuning.pool_graphs = pool_graphs)).build().unwrap();
        let (map, fitted) = kernel.fit_features(&graphs, 1e-4, None).unwrap();
        for features in [&fitted, &map.transform(&graphs).unwrap()] {
            assert!(features.flagged.is_empty() && features.values[(refused, 0)].is_nan());
            assert!(
                matches!(&features.refused[..], [Refusal { error: Error::Diverges { graph, .. }, .. }] if graph.index == refused)
            );
            let products = features.values.dot(&fitted.values.slice(s![..50, ..]).t());
            for ((row, j), product) in products.indexed_iter().filter(|((row, _), _)| *row != refused) {
                let i = row % 50;
                assert!((product - exact[(i, j)]).abs() <= 1e-4 * (walks[(i, i)] * walks[(j, j)]).sqrt());
            }
        }
    }
}
