//! Small files that unpack to more than memory holds are refused, and never abort the process.

use std::process::Command;

use crate::support::*;
use crate::writers::molecule;

/// For `ulimit -v`. The command itself takes about a third of it.
const CAP_KB: usize = 600_000;

/// `start`, so many megabytes of `unit`, and `end`. The members of a gzip file are read as one stream.
fn repeated(start: impl AsRef<[u8]>, unit: &str, megabytes: usize, end: &str) -> Vec<u8> {
    let member = gzipped(unit.repeat(1_000_000 / unit.len()).as_bytes());
    [gzipped(start.as_ref()), member.repeat(megabytes), gzipped(end.as_bytes())].concat()
}

/// The exit code and standard error.
fn capped(folder: &Folder, arguments: &str) -> (Option<i32>, String) {
    let script = format!("ulimit -v {CAP_KB} && exec \"$0\" gram {arguments} --device cpu --threads 2 -o out.npy");
    let mut command = Command::new("sh");
    let output =
        command.args(["-c", &script, env!("CARGO_BIN_EXE_susan")]).current_dir(folder.path("")).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into())
}

#[track_caller]
fn assert_refused(files: &[(&str, Vec<u8>)], arguments: &str) {
    let folder = Folder::with(&[]);
    files.iter().for_each(|(name, bytes)| folder.write(name, bytes));
    let (code, said) = capped(&folder, arguments);
    assert_eq!(code, Some(1), "{said}");
    assert_says(said, &["B of memory or more to be read", "is available; split it"]);
    assert!(!folder.path("out.npy").exists());
}

#[test]
fn tables() {
    let header = "graph,source,target\n";
    let edges = repeated(header, "g,1,2\n", 2000, "");
    assert_refused(&[("e.zip", zipped(&vec![("edges.csv.gz".into(), edges.clone())]))], "e.zip");
    assert_refused(&[("e.csv.gz", edges)], "e.csv.gz");
    assert_refused(&[("e.csv.gz", repeated(header, "g,1,2\nh,1,2\n", 2000, ""))], "e.csv.gz");
    assert_refused(&[("e.csv.gz", repeated(format!("{header}g,1,2\n\""), "g,1,2\n", 2000, ""))], "e.csv.gz");
    assert_refused(&[("e.csv.gz", repeated(header, ",", 60, "\n"))], "e.csv.gz");
    let vertices = ("v.csv.gz", repeated("graph,vertex\n", "g,1\n", 2000, ""));
    assert_refused(&[("e.csv", b"graph,source,target\ng,1,2\n".into()), vertices], "e.csv --vertex-table v.csv.gz");
}

#[test]
fn graphml() {
    for unit in [" ", "\n", "<graph/>"] {
        assert_refused(&[("g.graphml.gz", repeated("<graphml>", unit, 2000, ""))], "g.graphml.gz");
    }
    // The text fits, and its elements do not.
    let nodes = repeated("<graphml><graph>", "<node/>", 60, "</graph></graphml>");
    let sound = b"<graphml><graph><node id='a'/></graph></graphml>".to_vec();
    assert_refused(&[("set/a.graphml", sound), ("set/b.graphml.gz", nodes)], "set --on-refusal skip");
}

#[test]
fn molecules() {
    assert_refused(&[("m.sdf.gz", repeated("", "text\n", 2000, ""))], "m.sdf.gz");
    assert_refused(&[("m.sdf.gz", repeated("", &molecule("m", &["C"], &[], "a"), 2000, ""))], "m.sdf.gz");
    assert_refused(&[("m.sdf.gz", repeated("", "$$$$\n", 2000, ""))], "m.sdf.gz --on-refusal skip");
}

#[test]
fn matrices() {
    let npy = |shape: &str, megabytes| {
        let fields = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}");
        repeated([b"\x93NUMPY\x01\x00\x76\x00", format!("{fields:117}\n").as_bytes()].concat(), "\x01", megabytes, "")
    };
    for (shape, megabytes) in
        [("(40000, 40000)", 1600), ("(9000, 9000)", 81), ("(5000, 5000)", 25), ("(9000000, 1, 1)", 9)]
    {
        assert_refused(&[("m.npy.gz", npy(shape, megabytes))], "m.npy.gz");
    }
    assert_refused(&[("m.csv.gz", repeated("", &("1,".repeat(30_000) + "1\n"), 2000, ""))], "m.csv.gz");
}

#[test]
fn tu_and_ogb_sets() {
    let indicator = || ("set/x_graph_indicator.txt", b"1\n1\n2\n2\n".to_vec());
    for (unit, megabytes) in [("1,2\n", 2000), ("1,2\n", 40), ("1,2\n3,4\n", 60)] {
        assert_refused(&[("set/x_A.txt.gz", repeated("", unit, megabytes, "")), indicator()], "set");
    }
    let classes = ("set/x_graph_labels.txt.gz", repeated("", "1\n", 4, ""));
    assert_refused(&[("set/x_A.txt", b"1,2\n".into()), indicator(), classes], "set");
    let counts = |name| (name, repeated("", "0\n", 10, ""));
    let files = [counts("set/num-node-list.csv.gz"), counts("set/num-edge-list.csv.gz"), ("set/edge.csv", Vec::new())];
    assert_refused(&files, "set");
}

#[test]
fn what_fits_under_the_cap_is_read() {
    let folder = Folder::with(&[]);
    folder.write("e.csv.gz", repeated("graph,source,target\n", "g,1,2\n", 6, ""));
    let graph = "<graph><node id='a'/><node id='b'/><edge source='a' target='b'/></graph></graphml>";
    folder.write("g.graphml.gz", repeated("<graphml>", " ", 60, graph));
    for name in ["e.csv.gz", "g.graphml.gz"] {
        let (code, said) = capped(&folder, &format!("{name} --lambda 0.5"));
        assert_eq!(code, Some(0), "{said}");
        // Four pairs of vertices with one neighbour each: 4 / (1 − 0.5).
        assert_close(&ndarray_npy::read_npy(folder.path("out.npy")).unwrap(), &ndarray::array![[8.0]], 2e-6);
    }
}
