//! Borrowed graphs, the caller's arrays, another λ and stored specifications.

use std::assert_matches;
use std::sync::Arc;

use ndarray::{Array2, Array3, ArrayView, Dimension, ShapeBuilder, s};
use susan_kernel::{Attribute, Error, Fitted, Graph, Kernel, KernelBuilder, OptionName, Refusal, Series};

use crate::devices::{on_cpu, on_every_device};
use crate::examples::{clique, cycle};
use crate::random::{self, Style, molecules};

fn fit(builder: KernelBuilder, graphs: &[Graph]) -> Fitted {
    builder.build().unwrap().fit(graphs).unwrap()
}

/// Each keeps the promise, and f32 adds its rounding. NaN must meet NaN.
#[track_caller]
fn assert_close<T: Copy + Into<f64>, D: Dimension>(found: ArrayView<'_, T, D>, expected: ArrayView<'_, f64, D>) {
    assert_eq!(found.dim(), expected.dim());
    for (found, &expected) in found.iter().map(|&found| found.into()).zip(&expected) {
        let is_close = (found - expected).abs() <= 2.1e-6 * expected.abs();
        assert!(is_close || found.is_nan() && expected.is_nan(), "{found} for {expected}");
    }
}

fn indices(refused: &[Refusal]) -> Vec<usize> {
    refused.iter().map(|refusal| refusal.index).collect()
}

#[test]
fn borrowed_shared_and_owned_graphs_are_fitted_without_a_copy_of_their_data() {
    let (graphs, kernel) = (molecules(30, 5..15, 3), Kernel::builder().build().unwrap());
    let shared: Vec<Arc<Graph>> = graphs.iter().cloned().map(Arc::new).collect();
    let expected = kernel.fit(&graphs).unwrap().gram().unwrap().values;
    let address = |graph: &Graph| (graph.labels().unwrap().as_ptr(), graph.vertex_attributes().unwrap().as_ptr());
    for fitted in
        [kernel.fit(&graphs), kernel.fit_iter(&graphs), kernel.fit_iter(shared), kernel.fit_iter(graphs.clone())]
    {
        let fitted = fitted.unwrap();
        assert_eq!(fitted.gram().unwrap().values, expected);
        assert!(fitted.graphs().map(address).eq(graphs.iter().map(address)));
    }
}

/// `write` fills arrays in standard and column-major layout, backwards, and every other entry of a larger one.
fn assert_fills<T: Copy + Into<f64> + From<f32> + PartialEq>(
    expected: &Array2<f64>,
    write: impl Fn(ndarray::ArrayViewMut2<'_, T>),
) {
    let ((rows, columns), stale) = (expected.dim(), T::from(-7.0));
    for mut array in [Array2::from_elem((rows, columns), stale), Array2::from_elem((rows, columns).f(), stale)] {
        write(array.view_mut());
        assert_close(array.view(), expected.view());
        write(array.slice_mut(s![..;-1, ..]));
        assert_close(array.slice(s![..;-1, ..]), expected.view());
    }
    let mut larger = Array2::from_elem((2 * rows, 2 * columns), stale);
    write(larger.slice_mut(s![..;2, 1..;2]));
    assert_close(larger.slice(s![..;2, 1..;2]), expected.view());
    assert_eq!(larger.iter().filter(|&&entry| entry == stale).count(), 3 * rows * columns);
}

#[test]
fn results_go_into_the_callers_arrays_in_either_type_and_any_layout() {
    let (graphs, mut new) = (molecules(31, 0..9, 3), molecules(32, 4..8, 3));
    // It has no labels, which two of these kernels refuse.
    new.insert(1, cycle(4));
    let builder = Kernel::builder().lambda(0.02);
    for builder in [builder.clone(), builder.clone().core_framework(true), builder.attribute(Attribute::None)] {
        let fitted = fit(on_cpu(&builder), &graphs);
        let (gram, cross) = (fitted.gram().unwrap().values, fitted.cross(&new).unwrap());
        assert_fills::<f64>(&gram, |array| assert!(fitted.gram_into(array).unwrap().refused.is_empty()));
        assert_fills::<f32>(&gram, |array| assert!(fitted.gram_into(array).unwrap().refused.is_empty()));
        assert_fills::<f64>(&cross.values, |array| {
            assert_eq!(fitted.cross_into(&new, array).unwrap().refused, cross.refused)
        });
        assert_fills::<f32>(&cross.values, |array| {
            assert_eq!(fitted.cross_into(&new, array).unwrap().refused, cross.refused)
        });
    }
}

#[test]
fn a_block_at_several_lambdas_goes_into_an_array_tile_by_tile() {
    for builder in on_every_device(&Kernel::builder().lambdas(vec![0.01, 0.04])) {
        let fitted = fit(builder, &molecules(33, 4..15, 3));
        for (rows, columns) in [(0..11, 0..11), (2..9, 2..9), (1..10, 4..11)] {
            let tiles = fitted.tiles(None, rows, columns).unwrap().with_side(3);
            let (mut double, mut single) = (Array3::<f64>::ones(tiles.shape()), Array3::<f32>::ones(tiles.shape().f()));
            tiles.compute_into(double.view_mut()).unwrap();
            tiles.compute_into(single.view_mut()).unwrap();
            assert_eq!(double, tiles.compute().unwrap().values);
            assert_close(single.view(), double.view());
        }
    }
}

#[test]
fn an_array_that_cannot_hold_the_result_is_refused() {
    let is_refused = |builder: KernelBuilder, side: usize| {
        let outcome = fit(builder, &[cycle(4)]).gram_into(Array2::<f32>::zeros((side, side)).view_mut());
        matches!(outcome, Err(Error::InvalidOption { option: OptionName::Output, .. }))
    };
    assert!(!is_refused(Kernel::builder(), 1) && is_refused(Kernel::builder(), 2));
    assert!(is_refused(Kernel::builder().series(Series::Exponential).lambda(30.0), 1));
    assert!(is_refused(Kernel::builder().min_length(1).lambda(1e-50), 1));
}

#[test]
fn the_diagonal_of_new_graphs_is_under_the_frozen_lambda() {
    for (normalize, own) in [(false, 49.0 / (1.0 - 4.0 * 0.12)), (true, 1.0)] {
        for builder in on_every_device(&Kernel::builder().normalize(normalize)) {
            let new = [cycle(7), clique(5), Graph::from_edges(0, []).unwrap()];
            let diagonal = fit(builder, &[cycle(4)]).diagonal_of(&new).unwrap();
            assert_close(diagonal.values.view(), ndarray::aview1(&[own, f64::NAN, 0.0]));
            assert!(
                matches!(&diagonal.refused[..], [Refusal { index: 1, error: Error::Diverges { graph, .. }, .. }] if graph.new)
            );
        }
    }
}

#[test]
fn another_lambda_equals_a_fresh_fit() {
    for seed in 0..24 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let style = Style { weighted: rng.bool(), directed: seed % 3 == 0, ..Style::default() };
        let graphs: Vec<Graph> = random::graphs(rng, 5, 9, style).iter().map(|graph| graph.to_graph()).collect();
        let builder = on_cpu(&random::core_kernel(rng).builder().tolerance(1e-9).normalize(false));
        let fitted = fit(builder.clone(), &graphs);
        // What the first λ has left in the caches must not serve another.
        let first = fitted.gram().unwrap();
        let lambdas = [1.7, 1e-4, 0.4].map(|share| share * first.report.settings.lambdas[0]).to_vec();
        let fresh = fit(builder.lambdas(lambdas.clone()), &graphs);
        let (expected, all) =
            (fresh.per_lambda().gram().unwrap().values, fitted.with_lambdas(lambdas.clone()).unwrap());
        assert_eq!((all.spec(), all.settings()), (fresh.spec(), fresh.settings()));
        assert_close(all.per_lambda().gram().unwrap().values.view(), expected.view());
        assert_close(all.with_lambda(lambdas[1]).unwrap().gram().unwrap().values.view(), expected.slice(s![1, .., ..]));
        assert_eq!(fitted.gram().unwrap().values, first.values);
    }
}

#[test]
fn another_lambda_refuses_and_admits_as_a_fresh_fit_does() {
    let graphs = [cycle(4), clique(6), cycle(5)];
    let strict = fit(Kernel::builder(), &graphs);
    assert_matches!(strict.with_lambda(0.1), Err(Error::Diverges { bound, .. }) if (bound - 0.04).abs() < 1e-9);
    assert_matches!(strict.with_lambda(-1.0), Err(Error::InvalidOption { option: OptionName::Lambda, .. }));
    assert!(fit(Kernel::builder().marginalized(0.1), &graphs).with_lambda(0.1).is_err());
    let skipping = fit(Kernel::builder().lambda(0.1).skip_refused(true), &graphs);
    let admitting = skipping.with_lambda(0.01).unwrap();
    assert!(admitting.refused().is_empty());
    assert_eq!(admitting.with_lambda(0.1).unwrap().refused(), skipping.refused());
}

#[test]
fn every_request_lists_the_fitted_graphs_that_were_skipped() {
    let fitted = fit(Kernel::builder().lambda(0.1).skip_refused(true), &[cycle(4), clique(6), cycle(5)]);
    let lists = [
        fitted.gram().unwrap().refused,
        fitted.diagonal().unwrap().refused,
        fitted.pairs(&[(0, 1)]).unwrap().refused,
        fitted.per_lambda().block(1.., ..).unwrap().refused,
        fitted.gram_into(Array2::<f32>::zeros((3, 3)).view_mut()).unwrap().refused,
    ];
    assert!(lists.iter().all(|refused| indices(refused) == [1] && *refused == fitted.refused()));
    // With new graphs, the list is of those.
    assert_eq!(indices(&fitted.cross(&[clique(7), cycle(3)]).unwrap().refused), [0]);
}

#[test]
fn a_specification_survives_the_builder_and_serde() {
    for seed in 0..200 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let kernel = random::family_kernel(rng);
        let graphs: Vec<Graph> =
            random::graphs(rng, 2, 5, Style::default()).iter().map(|graph| graph.to_graph()).collect();
        let fitted = match kernel.builder().build().unwrap().fit(&graphs) {
            Err(Error::Diverges { .. }) if kernel.marginalized.is_some() => continue,
            fitted => fitted.unwrap(),
        };
        #[cfg(feature = "serde")]
        {
            let json = serde_json::to_string(fitted.spec()).unwrap();
            assert_eq!(&serde_json::from_str::<susan_kernel::KernelSpec>(&json).unwrap(), fitted.spec(), "{json}");
        }
        // Other graphs, which would lead to other automatic choices.
        assert_eq!(fit(Kernel::builder().min_length(9).spec(fitted.spec()), &graphs[..1]).spec(), fitted.spec());
    }
}

#[cfg(feature = "serde")]
#[test]
fn a_stored_specification_is_checked_when_it_is_read() {
    let read = |json: &str| serde_json::from_str::<susan_kernel::KernelSpec>(json).map_err(|error| error.to_string());
    assert_eq!(read(r#"{"attribute": "degree", "lambdas": [0.1]}"#).unwrap().bandwidth, 1);
    for (json, says) in [
        (r#"{"attribute": "degree"}"#, "nothing automatic"),
        (r#"{"lambdas": [0.1]}"#, "nothing automatic"),
        (r#"{"attribute": "degree", "lambdas": [-0.1]}"#, "lambda"),
        (r#"{"attribute": "degree", "lambdas": [0.1], "colour": 1}"#, "unknown field"),
    ] {
        assert!(read(json).unwrap_err().contains(says), "{json}");
    }
}
