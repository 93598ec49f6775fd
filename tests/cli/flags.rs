//! The command names options as flags, wherever the library's messages show.

use std::fs;

use crate::Scratch;

#[test]
fn refusals_name_flags() {
    let scratch = Scratch::new();
    fs::write(scratch.path("mixed.csv"), "graph,source,target\ng,1,2\ng,2,1\ng,2,3\n").unwrap();
    for (words, says) in [
        ("gram mixed.csv -o o.npy", "Pass --directed if edges go one way, or --undirected if each"),
        ("gram mixed.csv --weight-field w -o o.npy", "no field \"w\" for --weight-field;"),
        ("gram solvents --lambda 5 -o o.npy", "error: --lambda 5 is too large"),
        ("gram solvents --lambda 5 --on-refusal skip -o o.npy", "or --series exponential. Every other"),
        ("gram solvents --marginalized 0.1 --match per-edge -o o.npy", "--match"),
        ("gram solvents --vertex-kernel cubic -o o.npy", ": --vertex-kernel: "),
        ("gram solvents --dtype f32 -o o.csv", "--dtype f32 is for .npy"),
        (
            "gram solvents --series exponential --lambda 30 --dtype f32 --tile-side 2 -o o.npy",
            "--dtype f64 or --normalize",
        ),
        ("evaluate solvents -C 0", "error: --c: "),
        ("evaluate solvents --test-share 0.99", "change --test-share or --folds"),
        ("evaluate solvents --folds 2 --lambda 5", "; --lambda auto finds one"),
    ] {
        scratch.assert_refused(|| scratch.command(words).output().unwrap(), says);
    }
}

#[test]
fn notes_and_reports_name_flags() {
    let scratch = Scratch::new();
    let table = "graph,source,target,weight,kind\ng,1,2,1,a\nh,1,2,1,a\nh,2,1,2,a\n";
    fs::write(scratch.path("e.csv"), table).unwrap();
    let words = "gram e.csv --on-refusal skip -o o.npy";
    let (summary, json) = (scratch.run(words), scratch.json(words));
    for (says, field) in [
        ("; --weight-field, --graph-field and", &json["notes"][0]),
        ("or use --directed", &json["skipped"][0]["reason"]),
    ] {
        assert!(summary.contains(says) && field.as_str().unwrap().contains(says), "{summary}\n{field}");
    }

    let words = "evaluate solvents --folds 2 --repeats 2 --attribute label --lambda 0.01,5 -o report.html";
    let json = scratch.json(words);
    assert!(json["kernels"][0]["left_out"][0]["reason"].as_str().unwrap().starts_with("--lambda 5 is too large"));
    assert!(fs::read_to_string(scratch.path("report.html")).unwrap().contains("edge labels (--edge-kernel delta)"));
}
