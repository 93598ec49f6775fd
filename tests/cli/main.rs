//! The `susan` command, as a user runs it.

#![cfg(feature = "cli")]

mod evaluate;
mod expressions;
mod flags;
#[cfg(target_os = "linux")]
mod memory;
mod partial;
mod train;
mod values;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use approx::assert_relative_eq;
use ndarray::{Array2, Array3};
use ndarray_npy::read_npy;
use serde_json::Value;
use tempfile::TempDir;

/// A scratch folder that the command runs in, with a copy of the sample as `solvents`.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(TempDir::new().unwrap());
        fs::create_dir(scratch.path("solvents")).unwrap();
        for file in fs::read_dir("samples/solvents").unwrap().map(Result::unwrap) {
            fs::copy(file.path(), scratch.path("solvents").join(file.file_name())).unwrap();
        }
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, words: &str) -> Command {
        // The GPU kit runs prebuilt tests from another folder than they were built in.
        let binary = std::env::var_os("SUSAN_BINARY").map_or(env!("CARGO_BIN_EXE_susan").into(), PathBuf::from);
        let mut command = Command::new(binary);
        command.current_dir(self.0.path()).args(words.split(' '));
        command
    }

    #[track_caller]
    fn run(&self, words: &str) -> String {
        let output = self.command(words).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    fn json(&self, words: &str) -> Value {
        serde_json::from_slice(&self.command(words).arg("--json").output().unwrap().stdout).unwrap()
    }

    fn matrix(&self, words: &str) -> Array2<f64> {
        self.run(&format!("{words} -o out.npy"));
        read_npy(self.path("out.npy")).unwrap()
    }

    fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> =
            paths.filter(|path| path.is_file()).filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect();
        files.sort();
        files
    }

    /// The command fails with these words, and changes no file.
    #[track_caller]
    fn assert_refused(&self, run: impl FnOnce() -> Output, words: &str) {
        let (before, output) = (self.files(), run());
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(words) && !said.contains("panicked"), "{said}");
        assert!(self.files() == before, "a file changed");
    }

    /// Paths with `shortest` vertices and more, as the set `paths`.
    fn write_paths(&self, count: usize, shortest: usize) {
        let owners: Vec<usize> = (0..count).flat_map(|graph| vec![graph + 1; shortest + graph]).collect();
        let edges = (1..owners.len()).filter(|&v| owners[v - 1] == owners[v]).map(|v| format!("{v}, {}\n", v + 1));
        fs::create_dir_all(self.path("paths")).unwrap();
        fs::write(self.path("paths/paths_A.txt"), edges.collect::<String>()).unwrap();
        let indicator: Vec<String> = owners.iter().map(usize::to_string).collect();
        fs::write(self.path("paths/paths_graph_indicator.txt"), indicator.join("\n")).unwrap();
    }
}

#[test]
fn every_output_format_holds_the_same_numbers() {
    let scratch = Scratch::new();
    let gram = scratch.matrix("gram solvents --lambda 0.1");
    // Benzene with itself: all 36 pairs are carbons with four neighbours.
    assert_relative_eq!(gram[(5, 5)], 36.0 / 0.6, max_relative = 1e-6);

    scratch.run("gram solvents --lambda 0.1 -o out.csv");
    scratch.run("gram solvents --lambda 0.1 -o out.txt --format libsvm");
    let [csv, libsvm] = ["out.csv", "out.txt"].map(|name| fs::read_to_string(scratch.path(name)).unwrap());
    assert_eq!(csv.lines().next(), Some("graph,1,2,3,4,5,6,7,8"));
    assert_eq!((csv.lines().count(), libsvm.lines().count()), (9, 8));
    for (index, ((row, csv), libsvm)) in
        gram.rows().into_iter().zip(csv.lines().skip(1)).zip(libsvm.lines()).enumerate()
    {
        assert_eq!(csv.split(',').skip(1).map(|cell| cell.parse().unwrap()).collect::<Vec<f64>>(), row.to_vec());
        assert!(libsvm.starts_with(&format!("{} 0:{} 1:", u8::from(index < 4), index + 1)));
        assert_eq!(
            libsvm
                .split(':')
                .skip(2)
                .map(|cell| cell.split(' ').next().unwrap().parse().unwrap())
                .collect::<Vec<f64>>(),
            row.to_vec()
        );
    }
}

#[test]
fn blocks_cross_matrices_and_lists_of_lambda_have_their_shapes() {
    let scratch = Scratch::new();
    let gram = scratch.matrix("gram solvents");
    for words in ["gram solvents --rows 2:5 --columns :3", "gram solvents --against solvents --rows 2:5 --columns 0:3"]
    {
        let block = scratch.matrix(words);
        assert_eq!(block.dim(), (3, 3));
        block.indexed_iter().for_each(|((row, column), entry)| {
            assert_relative_eq!(*entry, gram[(row + 2, column)], max_relative = 2e-6)
        });
    }
    scratch.run("gram solvents --lambda 0.01,0.1 --rows 1: -o grid.npy");
    assert_eq!(read_npy::<_, Array3<f64>>(scratch.path("grid.npy")).unwrap().dim(), (2, 7, 8));
}

#[test]
fn the_summary_and_the_json_report_say_what_was_done() {
    let scratch = Scratch::new();
    let summary = scratch.run("gram solvents -o out.npy");
    for words in ["8 × 8", "attribute label (automatic)", "set by graph \"7\"", "verified", "unused: edge labels"] {
        assert!(summary.contains(words), "{summary}");
    }
    let report = scratch.json("gram solvents -o out.npy --verify all --threads 1");
    assert_eq!(
        (&report["lambdas"][0], &report["verified"], &report["shape"][1]),
        (&0.11.into(), &36.into(), &8.into())
    );
    assert!(
        report["device"].as_str().unwrap().contains("1 thread)") && report["error_bound"].as_f64().unwrap() <= 1e-6
    );
}

#[test]
fn info_shows_a_bound_that_gram_keeps_to() {
    let scratch = Scratch::new();
    let info = scratch.json("info solvents --attribute degree");
    assert_eq!((&info["graphs"], &info["vertices"]["most"], &info["classes"]["1"]), (&8.into(), &7.into(), &4.into()));
    // 34 carbons, 3 oxygens, 3 chlorines and a nitrogen.
    assert_relative_eq!(info["attributes"][2]["fill"]["0"].as_f64().unwrap(), (34.0 * 34.0 + 19.0) / (41.0 * 41.0));
    let bound = info["lambda_bound"].as_f64().unwrap();
    let gram = |share: f64| format!("gram solvents --attribute degree --lambda {} -o out.npy", share * bound);
    scratch.assert_refused(|| scratch.command(&gram(1.0001)).output().unwrap(), "--lambda");
    scratch.run(&gram(0.9999));
    assert!(scratch.run("info solvents").contains("band fill"));
}

#[test]
fn vertices_writes_one_graphs_kernel() {
    let heat = Scratch::new().matrix("vertices solvents --graph 5 --kernel heat --lambda 0.3");
    assert_eq!(heat.dim(), (6, 6));
    assert_relative_eq!(heat.sum(), 6.0, max_relative = 1e-13);
}

#[test]
fn a_refusal_names_its_cause_and_leaves_the_old_output() {
    let scratch = Scratch::new();
    fs::write(scratch.path("out.npy"), "precious").unwrap();
    for (words, cause) in [
        ("gram solvents -o out.npy --lambda 0.5", "converges only below"),
        ("gram solvents -o out.npy --lambda -1", "--lambda"),
        ("gram solvents -o out.npy --lambda fast", "--lambda"),
        ("gram solvents -o out.npy --rows 0:9", "--rows"),
        ("gram solvents -o out.npy --series exponential --lambda 500", "overflows"),
        ("gram solvents -o out.npy --vertex-kernel linear", "no vertex attributes"),
        ("gram solvents -o out.npy --threads 0", "--threads"),
        ("gram nowhere -o out.npy", "nowhere"),
        ("gram solvents -o out.csv --lambda 0.1,0.01", "as .npy"),
        ("gram solvents -o out.xlsx", "--format"),
        ("gram out.npy -o out.npy", "is an input"),
        ("vertices solvents -o out.npy --kernel heat --lambda 1", "--graph"),
        ("vertices solvents -o out.npy --graph 0 --kernel heat --lambda 1 --sigma 1", "--sigma"),
    ] {
        scratch.assert_refused(|| scratch.command(words).output().unwrap(), cause);
    }
}

#[test]
fn an_unwritable_output_is_found_before_the_data_are_read() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("folder.npy")).unwrap();
    for output in ["missing/out.npy", "folder.npy"] {
        scratch.assert_refused(
            || scratch.command(&format!("gram nowhere -o {output}")).output().unwrap(),
            "choose another output",
        );
    }
}

#[cfg(feature = "gpu")]
#[test]
fn without_an_adapter_gpu_is_an_error_and_auto_takes_the_cpu() {
    let scratch = Scratch::new();
    let without = |words: &str| scratch.command(words).env("WGPU_ADAPTER_NAME", "no such adapter").output().unwrap();
    scratch.assert_refused(|| without("gram solvents -o out.npy --device gpu"), "no GPU");
    scratch.assert_refused(|| without("gram solvents -o out.npy --device gpu --attribute none"), "no GPU");
    assert!(String::from_utf8(without("devices").stdout).unwrap().contains("no GPU adapter"));
    assert!(without("gram solvents -o out.npy").status.success());
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_old_output() {
    let scratch = Scratch::new();
    fs::write(scratch.path("out.csv"), "precious").unwrap();
    // A limit on file size makes writes fail part of the way through, as a full disk does.
    let susan = scratch.command("gram solvents -o out.csv");
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$@\"", "sh"])
        .arg(susan.get_program())
        .args(susan.get_args());
    scratch.assert_refused(|| limited.current_dir(scratch.path("")).output().unwrap(), "nothing was changed");
}

#[cfg(unix)]
#[test]
fn ctrl_c_leaves_the_old_output_and_no_other_file() {
    let scratch = Scratch::new();
    scratch.write_paths(300, 100);
    fs::write(scratch.path("out.npy"), "precious").unwrap();
    let interrupted = || {
        let mut command = scratch.command("gram paths -o out.npy --device reference --threads 1");
        let child = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
        while scratch.files().len() < 2 {
            std::thread::yield_now();
        }
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
        child.wait_with_output().unwrap()
    };
    scratch.assert_refused(interrupted, "interrupted");
}

#[cfg(unix)]
#[test]
fn an_output_that_is_a_link_stays_one() {
    let scratch = Scratch::new();
    fs::write(scratch.path("real.npy"), "old").unwrap();
    std::os::unix::fs::symlink("real.npy", scratch.path("out.npy")).unwrap();
    assert_eq!(scratch.matrix("gram solvents").dim(), (8, 8));
    assert_eq!(fs::read_link(scratch.path("out.npy")).unwrap(), Path::new("real.npy"));
}

#[test]
fn a_matrix_written_in_tiles_is_the_same_matrix() {
    let scratch = Scratch::new();
    for words in
        ["gram solvents", "gram solvents --rows 1:8 --columns 2:7", "gram solvents --against solvents --normalize"]
    {
        let (whole, tiled) = (scratch.matrix(words), scratch.matrix(&format!("{words} --tile-side 3")));
        assert!((tiled / &whole).iter().all(|ratio| (ratio - 1.0).abs() < 2e-6));
        for side in [3, 100] {
            scratch.run(&format!("{words} --tile-side {side} --dtype f32 -o single.npy"));
            let single: Array2<f32> = read_npy(scratch.path("single.npy")).unwrap();
            assert!((single.mapv(f64::from) / &whole).iter().all(|ratio| (ratio - 1.0).abs() < 2e-6));
        }
    }
    scratch.run("gram solvents --lambda 0.01,0.1 --tile-side 3 -o grid.npy");
    assert_relative_eq!(
        read_npy::<_, Array3<f64>>(scratch.path("grid.npy")).unwrap()[(1, 5, 5)],
        60.0,
        max_relative = 1e-6
    );
    for side in [3, 100] {
        let huge = format!("gram solvents --series exponential --lambda 30 --dtype f32 --tile-side {side} -o out.npy");
        scratch.assert_refused(|| scratch.command(&huge).output().unwrap(), "as f32");
    }
}

#[test]
fn skipped_graphs_are_blank_in_every_tile() {
    let scratch = Scratch::new();
    fs::write(scratch.path("set.csv"), "graph,source,target,weight\na,1,2,1\nb,1,2,nan\nc,1,2,2\nd,1,2,9\ne,1,2,1\n")
        .unwrap();
    for side in [2, 100] {
        let gram = scratch.matrix(&format!("gram set.csv --lambda 0.1 --on-refusal skip --tile-side {side}"));
        assert!(
            gram.indexed_iter().all(|((row, column), value)| value.is_nan() == (row % 2 == 1 || column % 2 == 1)),
            "{gram}"
        );
        assert_relative_eq!(gram[(4, 2)], 4.0 / 0.8, max_relative = 1e-6);
    }
}

#[test]
fn a_killed_run_goes_on_only_with_the_same_data_and_options() {
    let scratch = Scratch::new();
    scratch.write_paths(24, 40);
    let words = "gram paths --attribute degree --device reference --threads 1 --tile-side 2 -o out.npy";
    let partial = || {
        scratch.files().into_iter().find(|(path, _)| path.extension().is_some_and(|extension| extension == "partial"))
    };
    let mut child = scratch.command(words).spawn().unwrap();
    // The journal's count of tiles follows its 24 + 32 bytes of name and fingerprint.
    while partial().is_none_or(|(_, bytes)| bytes.get(56).is_none_or(|&tiles| tiles < 2)) {
        assert!(child.try_wait().unwrap().is_none(), "the run ended before it could be killed");
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!scratch.path("out.npy").exists() && read_npy::<_, Array2<f64>>(partial().unwrap().0).is_err());

    assert!(scratch.run(&format!("{words} --lambda 0.01")).contains("other data or options"));
    assert_eq!(scratch.json(&format!("{words} --normalize"))["resumed_tiles"], 0);
    scratch.write_paths(24, 41);
    assert_eq!(scratch.json(words)["resumed_tiles"], 0);
    scratch.write_paths(24, 40);
    assert!((2..78).contains(&scratch.json(words)["resumed_tiles"].as_u64().unwrap()) && partial().is_none());
    let resumed: Array2<f64> = read_npy(scratch.path("out.npy")).unwrap();
    assert!((resumed / scratch.matrix("gram paths --attribute degree")).iter().all(|ratio| (ratio - 1.0).abs() < 2e-6));
}

#[test]
fn saved_models_are_applied_later() {
    let scratch = Scratch::new();
    let gram = scratch.matrix("gram solvents --save-model kernel.json");
    assert!(
        (scratch.matrix("gram solvents --model kernel.json") / &gram).iter().all(|ratio| (ratio - 1.0).abs() < 2e-6)
    );
    let features = scratch.matrix("embed solvents --error 1e-5 --save-model map.json");
    assert!((features.dot(&features.t()) / &gram).iter().all(|ratio| (ratio - 1.0).abs() < 1e-5));
    assert_eq!(
        scratch.matrix("embed solvents --model map.json"),
        scratch.matrix("embed solvents --against solvents --error 1e-5")
    );
    assert!(
        (scratch.matrix("embed solvents --model map.json") - features).iter().all(|difference| difference.abs() < 1e-5)
    );

    let short = scratch.json("embed solvents --max-rank 2 -o out.npy");
    assert!(
        short["rank"] == 2
            && short["bound"].as_f64().unwrap() > 1e-4
            && !short["flagged"].as_array().unwrap().is_empty()
    );
    for (words, cause) in [
        ("gram solvents --model map.json -o out.npy", "susan embed"),
        ("embed solvents --model kernel.json -o out.npy", "susan gram"),
        ("gram solvents --model kernel.json --lambda 0.01 -o out.npy", "fixes"),
        ("embed solvents --error 0 -o out.npy", "--error"),
        ("embed solvents --lambda 0.1,0.01 -o out.npy", "one value"),
        ("gram solvents -o out.npy --save-model out.npy", "same file"),
    ] {
        scratch.assert_refused(|| scratch.command(words).output().unwrap(), cause);
    }
}

/// The noise comes from Mesa's drivers, which .ci/run installs.
#[test]
fn looking_for_a_gpu_prints_nothing_on_standard_error() {
    let scratch = Scratch::new();
    let mut command = scratch.command("devices");
    for name in ["XDG_RUNTIME_DIR", "NODEVICE_SELECT", "VK_DRIVER_FILES"] {
        command.env_remove(name);
    }
    let output = command.output().unwrap();
    assert!(output.status.success() && !output.stdout.is_empty());
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}
