//! Kernel expressions, derivatives and shares, in every command.

use std::fs;

use approx::assert_relative_eq;
use ndarray::{Array2, Array3, Axis, s};
use ndarray_npy::read_npy;
use serde_json::json;
use susan_kernel::formats::{self, Destination, Output, ReadOptions};
use susan_kernel::{Device, Expression, Kernel, Monitor};

use crate::Scratch;

fn kernel(mismatch: f64) -> String {
    format!(
        "--attribute none --vertex-kernel delta(label,{mismatch}) --edge-kernel delta(label,0.5) \
         --start table(degree,1:2,*:1) --lambda 0.05 --tolerance 1e-10"
    )
}

#[track_caller]
fn assert_close(found: &Array2<f64>, expected: &Array2<f64>) {
    assert_eq!(found.dim(), expected.dim());
    found.iter().zip(expected).for_each(|(found, expected)| assert_relative_eq!(found, expected, max_relative = 1e-6));
}

/// Twelve edges whose `length` tells their class, as `edges.csv`.
fn write_edges(scratch: &Scratch, longest: f64) {
    let row = |graph: u8| {
        format!("{graph},a,b,{},{}\n", f64::from(graph % 2) * longest + f64::from(graph) / 100.0, graph % 2)
    };
    let rows: String = (0..12).map(row).collect();
    fs::write(scratch.path("edges.csv"), format!("graph,source,target,length,class\n{rows}")).unwrap();
}

#[test]
fn the_gradient_has_a_matrix_for_each_named_parameter() {
    let scratch = Scratch::new();
    let gram = |mismatch| scratch.matrix(&format!("gram solvents {}", kernel(mismatch)));
    let report = scratch.json(&format!("gram solvents {} --gradient d.npy --save-model m.json -o k.npy", kernel(0.3)));
    let names: Vec<_> = report["parameters"].as_array().unwrap().iter().map(|one| one["name"].clone()).collect();
    assert_eq!(names, ["lambda", "vertex delta(label)", "edge delta(label)", "start degree=1", "start degree=*"]);
    let whole: Array3<f64> = read_npy(scratch.path("d.npy")).unwrap();
    assert_close(&read_npy(scratch.path("k.npy")).unwrap(), &gram(0.3));
    let differences = (gram(0.301) - gram(0.299)) / 0.002;
    assert!((differences - whole.index_axis(Axis(0), 1)).iter().all(|gap| gap.abs() < 1e-3));

    let summary = scratch.run("gram solvents --model m.json --rows 1:3 --columns 4: --gradient d.npy -o k.csv");
    assert!(summary.contains("1  vertex delta(label) = 0.3"), "{summary}");
    let block: Array3<f64> = read_npy(scratch.path("d.npy")).unwrap();
    assert_eq!(block.dim(), (5, 2, 4));
    assert!((block - whole.slice(s![.., 1..3, 4..])).iter().all(|gap| gap.abs() < 1e-5));
}

#[test]
fn shares_add_up_to_their_entry() {
    let scratch = Scratch::new();
    let words = format!("gram solvents --against solvents {} --normalize", kernel(0.3));
    let gram = scratch.matrix(&words);
    let report = scratch.json(&format!("{words} --rows 2:5 --columns 1: --by-vertex -o shares.npy"));
    let shares: Array2<f64> = read_npy(scratch.path("shares.npy")).unwrap();
    let starts: Vec<usize> = serde_json::from_value(report["starts"].clone()).unwrap();
    assert_eq!(report["shape"], json!([starts[3], 7]));
    let sums =
        Array2::from_shape_fn((3, 7), |(row, column)| shares.slice(s![starts[row]..starts[row + 1], column]).sum());
    assert_close(&sums, &gram.slice(s![2..5, 1..]).to_owned());

    let alignment = scratch.matrix(&format!("{words} --alignment 2,5"));
    assert_eq!(alignment.ncols(), 6);
    assert_close(&alignment.sum_axis(Axis(1)).insert_axis(Axis(1)), &shares.slice(s![..starts[1], 4..5]).to_owned());
    scratch.run(&format!("{words} --alignment 2,5 -o pair.csv"));
    let table = fs::read_to_string(scratch.path("pair.csv")).unwrap();
    assert!(table.starts_with("graph,6:0,6:1,") && table.contains("\n3:1,"), "{table}");
}

#[test]
fn an_unreadable_graph_has_no_derivatives_and_no_shares() {
    let scratch = Scratch::new();
    fs::write(scratch.path("e.csv"), "graph,source,target,length\ng,a,b,\nh,a,b,1\n").unwrap();
    let words = "gram e.csv --edge-kernel rbf(length,1) --on-refusal skip";
    scratch.run(&format!("{words} --gradient d.npy -o k.npy"));
    let derivatives: Array3<f64> = read_npy(scratch.path("d.npy")).unwrap();
    assert!(derivatives.indexed_iter().all(|((_, row, column), value)| value.is_nan() == (row * column == 0)));
    let shares = scratch.matrix(&format!("{words} --by-vertex"));
    assert!(shares.nrows() == 2 && shares.indexed_iter().all(|((_, column), value)| value.is_nan() == (column == 0)));
    let pair = || scratch.command(&format!("{words} --alignment 1,0 -o pair.npy")).output().unwrap();
    scratch.assert_refused(pair, "one of the two graphs is refused");
}

#[test]
fn what_does_not_combine_is_refused_and_writes_nothing() {
    let scratch = Scratch::new();
    for (words, says) in [
        ("--gradient d.npy --by-vertex -o o.npy", "cannot be used with"),
        ("--gradient d.npy --tile-side 2 -o o.npy", "cannot be used with"),
        ("--by-vertex --plot p.svg -o o.npy", "cannot be used with"),
        ("--alignment 0,1 --rows 0:2 -o o.npy", "cannot be used with"),
        ("--gradient d.npy", "--output"),
        ("--gradient o.npy -o o.npy", "two outputs name the same file"),
        ("--gradient d.csv -o o.npy", "name it .npy"),
        ("--gradient missing/d.npy -o o.npy", "cannot be written"),
        ("--gradient d.npy --lambda 0.01,0.02 -o o.npy", "--gradient takes one value of --lambda"),
        ("--gradient d.npy --series exponential --lambda 30 --dtype f32 -o o.npy", "as f32"),
        ("--by-vertex -o o.libsvm", "write .npy or .csv"),
        ("--alignment 0,8 -o o.npy", "0,8 is outside the 8 × 8 matrix"),
        ("--alignment 3 -o o.npy", "as in 0,5"),
        ("--edge-kernel delta(label -o o.npy", ": --edge-kernel: "),
        ("--stop table(label,6) -o o.npy", ": --stop: "),
        ("--vertex-kernel delta(colour) -o o.npy", "Its vertex fields are label, degree, core"),
    ] {
        scratch.assert_refused(|| scratch.command(&format!("gram solvents {words}")).output().unwrap(), says);
    }
}

#[test]
fn evaluate_and_info_read_the_fields_of_their_kernels() {
    let scratch = Scratch::new();
    write_edges(&scratch, 3.0);
    let kernel = "--kernel=--edge-kernel='rbf(length,1)'\t--start='table(degree,1:2)'\t--stop='table(degree,1:2)'";
    let report = scratch.json(&format!("evaluate edges.csv --quick --folds 2 {kernel}"));
    let command = report["kernels"][0]["command"].as_str().unwrap();
    assert!(command.contains("'rbf(length,1)'") && command.contains("'table(degree,1:2)'"), "{command}");
    assert_eq!(report["kernels"][0]["mean"], 1.0, "{report}");
    assert!(!scratch.run("info edges.csv --edge-kernel rbf(length,1)").contains("unread"));
}

#[test]
fn a_streamed_run_resumes_only_on_the_same_fields() {
    let scratch = Scratch::new();
    write_edges(&scratch, 3.0);
    let monitor = Monitor::new();
    let cancelled = monitor.clone();
    let monitor = monitor.on_progress(move |at| {
        if at.done * 2 > at.total {
            cancelled.cancel();
        }
    });
    let kernel = Kernel::builder().edge_expression(Expression::rbf("length", 1.0)).lambda(0.1).device(Device::Cpu);
    let data = formats::read(scratch.path("edges.csv"), &ReadOptions::default().with_fields_of(&kernel)).unwrap();
    let fitted = kernel.build().unwrap().fit(&data.graphs).unwrap();
    let (expected, fitted) = (fitted.gram().unwrap().values, fitted.with_monitor(monitor));
    let output = Output::new(Destination::create(scratch.path("out.npy")).unwrap(), None).unwrap();
    output.stream(&fitted.tiles(None, .., ..).unwrap().with_side(2), [&[], &[]]).unwrap_err();

    let words = "gram edges.csv --edge-kernel rbf(length,1) --lambda 0.1 --tile-side 2 -o out.npy";
    write_edges(&scratch, 2.0);
    assert_eq!(scratch.json(words)["resumed_tiles"], 0);
    write_edges(&scratch, 3.0);
    assert!(scratch.json(words)["resumed_tiles"].as_u64().unwrap() > 0);
    assert_close(&read_npy(scratch.path("out.npy")).unwrap(), &expected);
}
