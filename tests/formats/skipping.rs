//! `--on-refusal skip`

use ndarray::{Array2, Axis};

use crate::support::*;
use crate::writers;

/// Requires NaN in just these rows and columns, and elsewhere the values of `others`.
#[track_caller]
fn assert_skipped(found: &Array2<f64>, rows: &[usize], columns: &[usize], others: &Array2<f64>) {
    for ((row, column), value) in found.indexed_iter() {
        assert_eq!(value.is_nan(), rows.contains(&row) || columns.contains(&column), "{found}");
    }
    let kept =
        |axis: usize, gone: &[usize]| (0..found.len_of(Axis(axis))).filter(|at| !gone.contains(at)).collect::<Vec<_>>();
    assert_close(&found.select(Axis(0), &kept(0, rows)).select(Axis(1), &kept(1, columns)), others, 2e-6);
}

#[test]
fn an_unreadable_graph_keeps_its_place_and_name_in_every_format() {
    for (files, damaged, from, to) in [
        (writers::tu(), "x_node_labels.txt", "\n", "?\n"),
        (writers::ogb(), "raw/edge.csv", "\n", "00\n"),
        (writers::tables(), "edges.csv", "label\n", "label\ng0,a,b,heavy,1\n"),
        (writers::tables(), "classes.csv", "g0,0", "g0,"),
        (writers::csv_matrices(), "g0.csv", "\n", "x\n"),
        (writers::sdf(), "x.sdf", "V2000\n", "V2000\nrubbish\n"),
        (writers::graphml(), "g0.graphml", "</node>", "</mode>"),
    ] {
        let folder = Folder::of(&files);
        let whole = folder.data();
        folder.write(damaged, folder.text(damaged).replacen(from, to, 1));
        let refusal = folder.read("", &options(|_| {})).unwrap_err();
        let data = folder.data_with(|o| o.skip_unreadable = true);
        assert_eq!(
            data.unreadable.iter().map(|graph| (graph.index, &graph.error)).collect::<Vec<_>>(),
            [(0, &refusal)]
        );
        assert_eq!((names(&data), &data.graphs[1..]), (names(&whole), &whole.graphs[1..]));
    }
}

fn screening() -> Folder {
    let sound = "edge,1,2,1\npath,1,2,1\npath,2,3,0.5\n";
    let table = |rows: &str| format!("graph,source,target,weight\n{rows}");
    Folder::with(&[
        ("all.csv", &table(&format!("heavy,1,2,9\nbroken,1,2,NaN\n{sound}heavier,1,2,20\nhuge,1,2,1e99\n"))),
        ("sound.csv", &table(sound)),
    ])
}

#[test]
fn unreadable_and_divergent_graphs_cost_only_their_own_values() {
    let (folder, gone) = (screening(), [0, 1, 4, 5]);
    let others = folder.gram("sound.csv --lambda 0.1");
    let skipping = |arguments: &str| folder.gram(&format!("{arguments} --lambda 0.1 --on-refusal skip"));
    assert_skipped(&skipping("all.csv"), &gone, &gone, &others);
    assert_skipped(&skipping("all.csv --against sound.csv"), &gone, &[], &others);
    assert_skipped(&skipping("sound.csv --against all.csv"), &[], &gone, &others);
    assert_skipped(&skipping("all.csv --rows 1:4 --columns 2:5"), &[0], &[2], &others);
    assert_says(folder.susan("gram all.csv --lambda 0.1 -o out.npy").unwrap_err(), &["all.csv, line 3"]);
}

#[test]
fn an_automatic_lambda_skips_no_graph_for_diverging() {
    let found = screening().gram("all.csv --on-refusal skip");
    assert_eq!(found.diag().map(|value| value.is_nan()).to_vec(), [false, true, false, false, false, true]);
}

#[test]
fn skipped_graphs_are_listed_by_name() {
    let (folder, command) = (screening(), "gram all.csv --against sound.csv --lambda 0.1 --on-refusal skip -o out.csv");
    assert_says(
        folder.susan(command).unwrap(),
        &["skipped   \"heavy\" of DATA", "\"broken\" of DATA: all.csv, line 3"],
    );
    assert_says(folder.text("out.csv"), &["\nbroken,NaN,NaN\n"]);
    let json: serde_json::Value = serde_json::from_str(&folder.susan(&format!("{command} --json")).unwrap()).unwrap();
    let listed: Vec<_> =
        json["skipped"].as_array().unwrap().iter().map(|graph| graph["name"].as_str().unwrap()).collect();
    assert_eq!(listed, ["heavy", "broken", "heavier", "huge"]);
}

#[test]
fn a_run_that_would_skip_everything_fails() {
    let folder = screening();
    for data in ["sound.csv --lambda 5", "all.csv --against sound.csv --attribute label"] {
        assert_says(folder.susan(&format!("gram {data} --on-refusal skip -o out.npy")).unwrap_err(), &["refused too"]);
    }
}
