//! What a saved model and a skipped graph do to the values and the summary.

use std::fs;

use crate::Scratch;

#[test]
fn a_model_drops_the_hydrogens_of_new_molecules_too() {
    let scratch = Scratch::new();
    fs::copy("tests/inputs/methanol-with-hydrogens.sdf", scratch.path("m.sdf")).unwrap();
    for device in ["cpu", "reference"].into_iter().chain(std::env::var_os("SUSAN_REQUIRE_GPU").map(|_| "gpu")) {
        for options in ["--drop-hydrogens --lambda 0.1 --save-model m.json", "--model m.json"] {
            // Two of the four pairs match, and each has one neighbour.
            let gram = scratch.matrix(&format!("gram m.sdf {options} --device {device}"));
            approx::assert_relative_eq!(gram[(0, 0)], 4.0 + 2.0 / 9.0, max_relative = 1e-6);
        }
    }
}

#[test]
fn a_skipped_graph_is_listed_once() {
    let (scratch, words) = (Scratch::new(), "gram solvents --lambda 0.24 --on-refusal skip -o o.npy");
    assert_eq!(scratch.run(words).matches("skipped ").count(), 1);
    assert_eq!(scratch.json(words)["skipped"].as_array().unwrap().len(), 1);
}
