//! Saved models give what the fitted ones gave.

use fastrand::Rng;
use proptest::prelude::*;
use susan_kernel::formats::Model;
use susan_kernel::{Graph, Kernel};

use crate::kronecker::{Definition, Dense};
use crate::random::{self, Style, cases};

fn reopened(model: &Model) -> Model {
    let mut bytes = Vec::new();
    model.write(&mut bytes).unwrap();
    Model::read_from(&bytes[..], Kernel::builder()).unwrap()
}

fn bits(values: ndarray::Array2<f64>) -> ndarray::Array2<u64> {
    values.mapv(f64::to_bits)
}

proptest! {
    #![proptest_config(cases(30))]

    #[test]
    fn a_saved_model_gives_the_same_values(seed: u64) {
        let rng = &mut Rng::with_seed(seed);
        let kernel = Definition { marginalized: None, matrix: susan_kernel::Matrix::Adjacency, ..random::family_kernel(rng) }.builder().build().unwrap();
        let style = Style { signed: false, ..Style::random(rng) };
        let graphs: Vec<Graph> = random::graphs(rng, 12, 7, style).iter().map(Dense::to_graph).collect();

        let (map, _) = kernel.fit_features(&graphs[..9], 1e-3, None).unwrap();
        let Model::Features(loaded) = reopened(&Model::Features(Box::new(map.clone()))) else { panic!("it was a feature map") };
        prop_assert_eq!(bits(loaded.transform(&graphs).unwrap().values), bits(map.transform(&graphs).unwrap().values));

        let fitted = kernel.fit(&graphs).unwrap();
        let Model::Kernel(loaded) = reopened(&Model::Kernel(fitted.clone())) else { panic!("it was a kernel") };
        prop_assert!(loaded.graphs().eq(&graphs) && loaded.settings().lambdas == fitted.settings().lambdas);
        let (before, after) = (fitted.gram().unwrap().values, loaded.gram().unwrap().values);
        let allowed = |(a, b): (usize, usize)| 4.0 * fitted.settings().tolerance * (before[(a, a)] * before[(b, b)]).sqrt();
        prop_assert!(before.indexed_iter().all(|(at, value)| (value - after[at]).abs() <= allowed(at)));
    }
}

/// A file of version 1 with every field. It must open in every later release.
const VERSION_1: &str = include_str!("model-v1.json");

#[test]
fn version_1_opens() {
    let Model::Features(map) = Model::read_from(VERSION_1.as_bytes(), Kernel::builder()).unwrap() else {
        panic!("it is a feature map")
    };
    let edge =
        Graph::builder(2, [(0, 1)]).weights([2.0]).edge_labels([4]).build().unwrap().with_labels([6, 6]).unwrap();
    // The landmark itself: n = 2, and w = 4 · 0.4 / (1 − 0.4).
    let features = map.transform(&[edge]).unwrap().values;
    approx::assert_relative_eq!(features[(0, 0)], 2.0);
    approx::assert_relative_eq!(features[(0, 1)], (8.0f64 / 3.0).sqrt(), max_relative = 1e-8);
}

#[test]
fn a_damaged_or_later_model_is_refused() {
    let refusal = |text: &str| Model::read_from(text.as_bytes(), Kernel::builder()).unwrap_err().to_string();
    assert!(refusal(&VERSION_1.replace("\"version\": 1", "\"version\": 2")).contains("upgrade"));
    assert!(refusal(&VERSION_1[..200]).contains("not a whole susan model"));
    assert!(refusal(&VERSION_1.replace("[[1.0]]", "[[1.0, 2.0]]")).contains("disagree"));
    assert!(refusal(&VERSION_1.replace("\"vertices\": 2", "\"vertices\": 4000000000")).contains("limit"));
    assert!(refusal(&VERSION_1.replace("[0.1]", "[-0.1]")).contains("`lambda`"));
    assert!(
        Model::read_from(VERSION_1.as_bytes(), Kernel::builder().lambda(0.2))
            .unwrap_err()
            .to_string()
            .contains("fixes")
    );
}
