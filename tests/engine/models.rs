//! Saved models give what the fitted ones gave.

use fastrand::Rng;
use proptest::prelude::*;
use serde_json::{Value, json};
use susan_kernel::formats::{Model, ReadOptions, SavedModel};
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

        let unchecked = as_version_1(&Model::Features(Box::new(map))).to_string();
        prop_assert_eq!(Model::read_from(unchecked.as_bytes(), Kernel::builder()).err(), None);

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
    assert!(refusal(&VERSION_1.replace("\"version\": 1", "\"version\": 3")).contains("upgrade"));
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

/// A feature map of version 2, fitted on an edge table. It must open in every later release.
const VERSION_2: &str = include_str!("model-v2.json");

#[test]
fn version_2_opens_and_reads_new_graphs_alike() {
    let saved = SavedModel::read_from(VERSION_2.as_bytes(), Kernel::builder()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("new.csv"), "graph,source,target,w\ng,1,2,-2\ng,2,3,0.1\n").unwrap();
    let data = saved.read_data(folder.path().join("new.csv"), &ReadOptions::default()).unwrap();
    let Model::Features(map) = saved.model else { panic!("it is a feature map") };
    // Nine pairs at length 0. One edge of weight 2 is left, so w = 4 · 0.4 / (1 − 0.4).
    let features = map.transform(&data.graphs).unwrap().values;
    approx::assert_relative_eq!(features.mapv(|value| value * value).sum(), 9.0 + 8.0 / 3.0, max_relative = 1e-8);
}

#[test]
fn any_edit_of_version_2_is_caught() {
    for (old, new) in [
        ("\"normalize\":false", "\"normalize\":true"),
        ("\"threshold\":0.5", "\"threshold\":0.6"),
        ("\"weights\":[2.0,2.0]", "\"weights\":[1.0,1.0]"),
        ("\"version\":2", "\"version\":1"),
        ("\"checksum\"", "\"sum\""),
    ] {
        let refusal = Model::read_from(VERSION_2.replace(old, new).as_bytes(), Kernel::builder()).expect_err(new);
        assert!(refusal.problem.contains("edited or damaged"), "{refusal}");
    }
    assert!(Model::read_from(VERSION_2.replace(',', ",\r\n  ").as_bytes(), Kernel::builder()).is_ok());
}

fn as_version_1(model: &Model) -> Value {
    let mut bytes = Vec::new();
    model.write(&mut bytes).unwrap();
    let mut document: Value = serde_json::from_slice(&bytes).unwrap();
    document.as_object_mut().unwrap().retain(|field, _| !["checksum", "reading"].contains(&field.as_str()));
    document["version"] = 1.into();
    document
}

#[test]
fn an_edited_feature_map_of_version_1_is_caught_by_its_factor() {
    let star = |n: usize| Graph::builder(n, (1..n).map(|v| (v / 3, v))).weights(vec![1.0; n - 1]).build().unwrap();
    let graphs: Vec<Graph> = (3..12).map(star).collect();
    let (map, _) = Kernel::builder().lambda(0.05).build().unwrap().fit_features(&graphs, 1e-6, None).unwrap();
    let document = as_version_1(&Model::Features(Box::new(map)));
    let open = |document: &Value| Model::read_from(document.to_string().as_bytes(), Kernel::builder());
    assert!(open(&document).is_ok());
    let doubled = vec![2.0; document["graphs"][1]["arcs"].as_array().unwrap().len()];
    for (place, value) in [
        ("/options/lambdas/0", json!(0.051)),
        ("/options/attribute", json!("degree")),
        ("/options/series", json!("exponential")),
        ("/options/min_length", json!(1)),
        ("/options/tolerance", json!(0.1)),
        ("/features/error", json!(1e-9)),
        ("/features/exact", json!(0)),
        ("/features/factor/1/0", json!(0.5)),
        ("/graphs/1/weights", json!(doubled)),
    ] {
        let mut edited = document.clone();
        *edited.pointer_mut(place).unwrap() = value;
        assert!(open(&edited).is_err(), "{place}");
    }
}
