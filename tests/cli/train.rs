//! `susan train` and `susan predict`, and what `evaluate` and `gram` write about single graphs.

use std::collections::BTreeMap;
use std::fs;

use approx::assert_abs_diff_eq;
use ndarray::Array2;
use ndarray_npy::read_npy;

use crate::Scratch;

const SAMPLE: &str = include_str!("../../samples/boiling-points.csv");
const NEW: &str =
    "id,Canonical SMILES\n=nonane,CCCCCCCCC\n\"2-butanol, racemic\",CCC(C)O\nodd,[Pt](Br)(Br)(I)[Se][Se]Br\n";

type Row = BTreeMap<String, String>;

fn with_sample() -> Scratch {
    let scratch = Scratch::new();
    fs::write(scratch.path("known.csv"), SAMPLE).unwrap();
    fs::write(scratch.path("new.csv"), NEW).unwrap();
    scratch
}

fn table(scratch: &Scratch, name: &str) -> Vec<Row> {
    csv::Reader::from_path(scratch.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[test]
fn from_a_table_of_smiles_to_explained_predictions() {
    let scratch = with_sample();
    let said = scratch.run("train known.csv -o model.json");
    assert!(said.contains("40 with numeric targets") && said.contains("(the mean: 5"), "{said}");
    scratch.run("predict new.csv --model model.json -o out.csv --explain");
    let (rows, shares) = (table(&scratch, "out.csv"), table(&scratch, "out-shares.csv"));
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["graph"])), ["'=nonane", "2-butanol, racemic", "odd"]);
    assert_abs_diff_eq!(number(&rows[0], "prediction"), 151.0, epsilon = 5.0);
    assert!(["octane", "decane"].contains(&rows[0]["similar_1"].as_str()));
    assert!(number(&rows[2], "deviation") > 3.0 * number(&rows[0], "deviation"));
    for (place, (row, atoms)) in rows.iter().zip([9, 5, 7]).enumerate() {
        let own = Vec::from_iter(shares.iter().filter(|share| share["row"] == place.to_string()));
        assert_eq!(own.len(), atoms + 1);
        let sum: f64 = own.iter().map(|share| number(share, "share")).sum();
        assert_abs_diff_eq!(sum, number(row, "prediction"), epsilon = 1e-9);
    }
    assert!(scratch.run("predict new.csv --model model.json").starts_with("graph,prediction,deviation\n'=nonane,1"));
}

#[test]
fn the_printed_command_computes_the_models_kernel() {
    let scratch = with_sample();
    for options in
        ["known.csv", "solvents --marginalized 0.2", "solvents --attribute degree --series exponential --normalize"]
    {
        let found = scratch.json(&format!("train {options} -o model.json"));
        let words = shlex::split(found["command"].as_str().unwrap()).unwrap();
        let again =
            scratch.command(&words[1]).args(&words[2..]).args(["--save-model", "kernel.json"]).output().unwrap();
        assert!(again.status.success(), "{words:?}");
        let model: serde_json::Value = serde_json::from_slice(&fs::read(scratch.path("model.json")).unwrap()).unwrap();
        let gram: Array2<f64> = read_npy(scratch.path("gram.npy")).unwrap();
        for (own, stored) in gram.diag().iter().zip(model["diagonal"].as_array().unwrap()) {
            approx::assert_relative_eq!(*own, stored.as_f64().unwrap(), max_relative = 1e-9);
        }
    }
}

#[test]
fn classes_get_probabilities() {
    let scratch = Scratch::new();
    scratch.run("train solvents -o model.json --fix noise=0.1 --fix lambda");
    scratch.run("predict solvents --model model.json -o out.csv");
    for row in table(&scratch, "out.csv") {
        let probabilities = row.keys().filter(|name| name.starts_with("probability_")).map(|name| number(&row, name));
        assert_abs_diff_eq!(probabilities.sum::<f64>(), 1.0, epsilon = 1e-12);
        assert!(number(&row, &format!("probability_{}", row["class"])) >= 0.5);
    }
}

#[test]
fn rows_without_a_target_or_a_molecule_are_counted_or_named() {
    let scratch = with_sample();
    fs::write(scratch.path("gaps.csv"), format!("{SAMPLE}a,CCF,\nb,CCBr,NA\nc,C1CC,5\n")).unwrap();
    fs::write(scratch.path("word.csv"), format!("{SAMPLE}a,CCF,\nb,CCBr,>40\n")).unwrap();
    fs::write(scratch.path("two.csv"), "smiles,logp,logs\nC,1,2\n").unwrap();
    let found = scratch.json("train gaps.csv -o model.json --on-refusal skip");
    assert_eq!([&found["without_target"], &found["unreadable"], &found["validation"]["graphs"]], [2, 1, 40]);
    scratch.run("predict gaps.csv --model model.json -o out.csv --on-refusal skip --explain shares.csv");
    let rows = table(&scratch, "out.csv");
    assert!(rows.len() == 43 && rows[42]["prediction"].is_empty() && !rows[41]["prediction"].is_empty());

    scratch.run("gram solvents -o gram.npy --save-model kernel.json");
    let model = fs::read_to_string(scratch.path("model.json")).unwrap();
    fs::write(scratch.path("edited.json"), model.replace("propane", "butane")).unwrap();
    fs::write(scratch.path("later.json"), model.replace("\"version\":1", "\"version\":9")).unwrap();
    for (words, says) in [
        ("train gaps.csv -o m.json", "gaps.csv, line 44: the SMILES \"C1CC\""),
        ("train word.csv -o m.json", "word.csv, line 43: graph \"b\" (index 41) has the target \">40\""),
        ("train two.csv -o m.json", "--class-field, as one of \"logp\", \"logs\""),
        ("train known.csv -o known.csv", "is an input"),
        ("train known.csv -o m.json --fix colour", "--fix: \"colour\" is no parameter"),
        ("predict gaps.csv --model model.json -o out.csv --explain", "line 44"),
        ("predict solvents --model model.json -o out.csv", "--on-refusal skip"),
        ("predict new.csv --model kernel.json", "susan train"),
        ("predict new.csv --model edited.json", "checksum"),
        ("predict new.csv --model later.json", "upgrade"),
        ("predict new.csv --model model.json -o out.npy", "name it .csv"),
        ("gram new.csv --model model.json -o out.npy", "susan predict"),
    ] {
        scratch.assert_refused(|| scratch.command(words).output().unwrap(), says);
    }
}

#[test]
fn a_model_of_version_1_predicts_what_it_did() {
    let scratch = with_sample();
    fs::write(scratch.path("model.json"), include_str!("predictor-v1.json")).unwrap();
    fs::write(scratch.path("then.csv"), include_str!("predictor-v1.csv")).unwrap();
    scratch.run("predict new.csv --model model.json -o out.csv");
    let (now, then) = (table(&scratch, "out.csv"), table(&scratch, "then.csv"));
    assert_eq!(now.len(), then.len());
    for ((now, then), column) in now.iter().zip(&then).flat_map(|rows| [(rows, "prediction"), (rows, "deviation")]) {
        approx::assert_relative_eq!(number(now, column), number(then, column), max_relative = 1e-3);
    }
}

#[test]
fn evaluate_takes_a_column_of_folds_or_groups_and_writes_each_prediction() {
    let scratch = with_sample();
    let folded = SAMPLE.lines().enumerate().map(|(line, text)| match line {
        0 => format!("{text},part\nunknown,CCF,,\n"),
        _ => format!("{text},{}\n", line % 4),
    });
    fs::write(scratch.path("folded.csv"), folded.collect::<String>()).unwrap();
    let words = "evaluate folded.csv --quick --predictions held.csv";
    let found = scratch.json(&format!("{words} --split-field part --save-splits splits.json"));
    let kinds = Vec::from_iter(found["kernels"].as_array().unwrap().iter().map(|kernel| &kernel["kind"]));
    assert_eq!(kinds, ["kernel", "kernel", "model"]);
    let all = table(&scratch, "held.csv");
    let rows = Vec::from_iter(all.iter().filter(|row| row["kernel"] == "trained model"));
    assert!(rows.len() == 40 && rows.iter().all(|row| number(row, "row") % 4.0 == number(row, "split")));
    let squares = rows
        .iter()
        .filter(|row| row["split"] == "0")
        .map(|row| (number(row, "target") - number(row, "prediction")).powi(2));
    assert_abs_diff_eq!(
        (squares.sum::<f64>() / 10.0).sqrt(),
        found["kernels"][2]["metrics"]["rmse"]["scores"][0].as_f64().unwrap(),
        epsilon = 1e-9
    );
    scratch.run(&format!("{words} --splits splits.json --class-field boiling_point"));
    assert_eq!(table(&scratch, "held.csv"), all);

    scratch.run(&format!("{words} --group-field part --contenders wl --no-normalize"));
    let rows = table(&scratch, "held.csv");
    assert!(
        rows.chunks(10)
            .all(|split| split.iter().all(|row| (number(row, "row") - number(&split[0], "row")) % 4.0 == 0.0))
    );
    for (more, says) in [
        ("--group-field series --class-field boiling_point", "--group-field"),
        ("--splits known.csv --class-field part", "write it as"),
    ] {
        scratch.assert_refused(|| scratch.command(&format!("{words} {more}")).output().unwrap(), says);
    }
}

#[test]
fn the_nearest_graphs_are_those_of_the_whole_matrix() {
    let scratch = with_sample();
    let kernel =
        "--attribute none --vertex-kernel delta(element,0.3)*rbf(partial_charge,9) --lambda 0.02 --tolerance 1e-11";
    for (data, first_row) in
        [("known.csv", 0), ("known.csv --normalize --rows 7:", 7), ("known.csv --against known.csv", 99)]
    {
        let normalize = if data.contains("normalize") { " --normalize" } else { "" };
        let gram = scratch.matrix(&format!("gram known.csv {kernel}{normalize}"));
        scratch.run(&format!("gram {data} {kernel} --top 3 -o top.csv"));
        let rows = table(&scratch, "top.csv");
        assert_eq!(rows.len(), 3 * (40 - first_row % 99));
        for found in rows.chunks(3) {
            let row = number(&found[0], "row") as usize + first_row % 99;
            let distance =
                |column: usize| (gram[(row, row)] + gram[(column, column)] - 2.0 * gram[(row, column)]).max(0.0).sqrt();
            let mut all = Vec::from_iter((0..40).filter(|&column| column != row || first_row == 99).map(distance));
            all.sort_by(f64::total_cmp);
            for (near, wanted) in found.iter().zip(all) {
                let column = number(near, "column") as usize;
                assert!(SAMPLE.lines().nth(column + 1).unwrap().starts_with(&near["neighbour"]));
                assert!([number(near, "distance"), distance(column)].iter().all(|own| (own - wanted).abs() < 1e-3));
            }
        }
    }
    scratch.assert_refused(
        || scratch.command("gram known.csv --top 3 -o top.npy").output().unwrap(),
        "name the output .csv",
    );
}
