//! Under `--memory` or a limit on the address space, a run succeeds or names the size. It never aborts.

use std::fmt::Write;
use std::fs;
use std::process::{Command, Output};

use approx::assert_relative_eq;
use fastrand::Rng;
use ndarray::Array2;
use ndarray_npy::read_npy;

use crate::Scratch;

/// The cap that most of these run under, in kilobytes.
const CAP: usize = 1_500_000;

impl Scratch {
    /// Each thread sets address space aside, so their number is fixed.
    fn capped(&self, kilobytes: usize, words: &str) -> Output {
        let binary = self.command("").get_program().to_owned();
        let script = format!("ulimit -v {kilobytes} && exec \"$0\" {words}");
        let mut command = Command::new("sh");
        command.args(["-c", &script]).arg(binary).env("RAYON_NUM_THREADS", "2");
        command.current_dir(self.path("")).output().unwrap()
    }

    #[track_caller]
    fn capped_matrix(&self, words: &str) -> Array2<f64> {
        let output = self.capped(CAP, &format!("{words} --device cpu -o out.npy"));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        read_npy(self.path("out.npy")).unwrap()
    }

    fn write_table(&self, name: &str, header: &str, rows: impl IntoIterator<Item = String>) {
        let mut text = format!("{header}\n");
        rows.into_iter().for_each(|row| writeln!(text, "{row}").unwrap());
        fs::write(self.path(name), text).unwrap();
    }

    fn write_graph(&self, name: &str, edges: &[(usize, usize)]) {
        let rows = edges.iter().enumerate().map(|(label, (u, v))| format!("g,{u},{v},{label}"));
        self.write_table(name, "graph,source,target,kind", rows);
    }
}

/// A connected graph with so many distinct edges.
fn random_edges(rng: &mut Rng, vertices: usize, count: usize) -> Vec<(usize, usize)> {
    let mut edges: std::collections::BTreeSet<_> = (1..vertices).map(|v| (rng.usize(0..v), v)).collect();
    while edges.len() < count {
        let v = rng.usize(1..vertices);
        edges.insert((rng.usize(0..v), v));
    }
    edges.into_iter().collect()
}

/// The number of walks of each length from 0 to 59.
fn walk_counts(vertices: usize, edges: &[(usize, usize)]) -> Vec<f64> {
    let step = |x: &Vec<f64>| {
        let mut next = vec![0.0; vertices];
        edges.iter().flat_map(|&(u, v)| [(u, v), (v, u)]).for_each(|(u, v)| next[u] += x[v]);
        Some(next)
    };
    std::iter::successors(Some(vec![1.0; vertices]), step).take(60).map(|x| x.iter().sum()).collect()
}

fn power_series(x: f64, coefficients: impl DoubleEndedIterator<Item = f64>) -> f64 {
    coefficients.rfold(0.0, |sum, coefficient| coefficient + x * sum)
}

#[test]
fn a_path_of_200_000_vertices_beside_a_clique_near_its_bound() {
    let (scratch, path) = (Scratch::new(), (1..200_000).map(|v| (v - 1, v)).collect::<Vec<_>>());
    let clique = (0..4).flat_map(|u| (0..u).map(move |v| format!("k,{u},{v}")));
    scratch.write_table("e.csv", "graph,source,target", path.iter().map(|(u, v)| format!("p,{u},{v}")).chain(clique));
    let (gram, counts) =
        (scratch.capped_matrix("gram e.csv --attribute none --lambda 0.11"), walk_counts(200_000, &path));
    assert_relative_eq!(gram[(0, 0)], power_series(0.11, counts.iter().map(|c| c * c)), max_relative = 1e-6);
    assert_relative_eq!(gram[(0, 1)], 4.0 * power_series(0.33, counts.into_iter()), max_relative = 1e-6);
    assert_relative_eq!(gram[(1, 1)], 1600.0, max_relative = 1e-6);
}

/// Only an edge matches itself. Two walks therefore go side by side, or swap the ends of one edge for ever.
#[test]
fn ten_thousand_distinct_edge_labels() {
    let (scratch, edges) = (Scratch::new(), random_edges(&mut Rng::with_seed(1), 2000, 10_000));
    let x = |v: usize| (v % 7) as f64 / 4.0;
    scratch.write_graph("e.csv", &edges);
    scratch.write_table("v.csv", "graph,vertex,x", (0..2000).map(|v| format!("g,{v},{}", x(v))));
    let side_by_side = power_series(0.01, walk_counts(2000, &edges).into_iter()) - 2000.0;
    for (gamma, more) in [(0.0, ""), (1.0, "--vertex-table v.csv --vertex-attribute-fields x --vertex-kernel rbf:1")] {
        let steps = edges.iter().map(|&(u, v)| 0.01 * (-2.0 * gamma * (x(u) - x(v)).powi(2)).exp());
        let swapping: f64 = steps.map(|step| 2.0 * step / (1.0 - step)).sum();
        let options = "--attribute none --edge-label-field kind --edge-kernel delta --lambda 0.01";
        let gram = scratch.capped_matrix(&format!("gram e.csv {options} {more}"));
        assert_relative_eq!(gram[(0, 0)] - 4e6, side_by_side + swapping, max_relative = 1e-6);
    }
}

#[test]
fn a_graph_of_16_000_vertices_is_refused_with_its_size_by_whatever_forms_its_pair() {
    let scratch = Scratch::new();
    scratch.write_graph("e.csv", &random_edges(&mut Rng::with_seed(2), 16_000, 40_000));
    for words in [
        "gram e.csv --device cpu -o o.npy",
        "gram e.csv --device cpu --lambda 0.001 --core-framework -o o.csv",
        "gram e.csv --device reference --attribute none -o o.npy",
        "gram e.csv --device cpu --attribute none --verify all -o o.npy",
        "gram e.csv --attribute none --solver spectral -o o.npy",
        "embed e.csv --device cpu -o o.npy",
        "vertices e.csv --kernel heat --lambda 1 -o o.npy",
        "info e.csv",
    ] {
        scratch.assert_refused(|| scratch.capped(CAP, words), " GB and ");
    }
}

#[test]
fn an_evaluation_counts_its_fits_as_well_as_its_matrices() {
    let (scratch, rng) = (Scratch::new(), &mut Rng::with_seed(3));
    let edges =
        (0..500).flat_map(|graph| random_edges(rng, 8, 10).into_iter().map(move |(u, v)| format!("{graph},{u},{v}")));
    scratch.write_table("e.csv", "graph,source,target", edges.collect::<Vec<_>>());
    scratch.write_table("t.csv", "graph,class", (0..500).map(|graph| format!("{graph},{}", rng.f64())));
    let words = "evaluate e.csv --class-table t.csv --attribute none --lambda 0.01 -C 1 --repeats 2 --threads 3";
    // The matrix takes 2 MB, and each fit 2.56 MB.
    let scores = |memory: &str| scratch.json(&format!("{words} --memory {memory}"))["kernels"][0]["metrics"].clone();
    assert!(scores("1G").is_object() && scores("5M") == scores("1G"));
    let refused = || scratch.command(&format!("{words} --memory 4M")).output().unwrap();
    scratch.assert_refused(refused, "need at least 5 MB, and 4 MB");
}

#[test]
fn every_command_that_computes_takes_a_budget() {
    let scratch = Scratch::new();
    for words in [
        "gram solvents -o o.npy",
        "embed solvents -o o.npy",
        "info solvents",
        "evaluate solvents --folds 2 --repeats 2",
        "vertices solvents --graph 6 --kernel heat --lambda 1 -o o.npy",
    ] {
        for (memory, says) in [("1k", "1 kB of memory is available"), ("lots", "such as 500M"), ("0", "such as 500M")] {
            scratch.assert_refused(|| scratch.command(&format!("{words} --memory {memory}")).output().unwrap(), says);
        }
        scratch.run(&format!("{words} --memory 1.5GiB"));
    }
}

#[test]
fn a_result_larger_than_the_budget_is_streamed_as_npy_and_refused_as_text() {
    let scratch = Scratch::new();
    scratch.write_table("e.csv", "graph,source,target", (0..1000).map(|graph| format!("{graph},0,1")));
    let gram = scratch.matrix("gram e.csv --lambda 0.2 --memory 2M");
    assert!(gram.dim() == (1000, 1000) && gram.iter().all(|value| (value - 5.0).abs() < 5e-6));
    let as_text = || scratch.command("gram e.csv --memory 2M -o o.csv").output().unwrap();
    scratch.assert_refused(as_text, "needs 8 MB and 2 MB");
}
