//! Every refusal gives the file, the line and what to do.

use ndarray::Array3;

use crate::molecules::V3000;
use crate::support::*;
use crate::writers::{self, document, molecule, npy_of};

/// Puts `text` in the file `name` beside the `others`, and requires a refusal of that file.
#[track_caller]
fn assert_refused(others: &[(&str, &str)], name: &str, text: impl AsRef<[u8]>, line: Option<usize>, says: &str) {
    let folder = Folder::with(others);
    folder.write(name, text);
    let error = folder.read("", &options(|_| {})).expect_err(says);
    assert!(error.file.ends_with(name) && error.line == line && error.problem.contains(says), "{says}: {error}");
}

#[test]
fn tu() {
    let set = [("x_A.txt", "1, 2\n3, 4\n"), ("x_graph_indicator.txt", "1\n1\n2\n2\n")];
    for (name, text, line, says) in [
        ("x_A.txt", "1, 2\n\n2, 3\n", 3, "the edge 2, 3 joins graph 1 to graph 2"),
        ("x_A.txt", "0, 1\n", 1, "ids count from 1"),
        ("x_A.txt", "1, 2\n3, 4000000000\n", 2, "vertex 4000000000, but the graph indicator lists only 4"),
        ("x_A.txt", "1, 2\n3, -4\n", 2, "-4 is no id"),
        ("x_A.txt", "1, 2\n3\n", 2, "has 1 values where line 1 has 2"),
        ("x_A.txt", "1, 2\n3,, 4\n", 2, "is not a whole number"),
        ("x_A.txt", "1, 2, 3\n", 1, "two vertex ids a line"),
        ("x_A.txt", "3, 4\n4, 3\n2, 1\n", 3, "the edge 2, 1 has no reverse"),
        ("x_graph_indicator.txt", "0\n0\n1\n1\n", 1, "ids count from 1"),
        ("x_graph_indicator.txt", "1\n1\n4000000000\n2\n", 3, "number the graphs"),
        ("x_node_labels.txt", "1\n2\n3\n", 3, "x_graph_indicator.txt calls for 4"),
        ("x_graph_labels.txt", "class\n1\n0\n", 1, "not a number like the others"),
        ("x_edge_attributes.txt", "\"\"\n1\n", 1, "number is missing"),
        ("x_edge_attributes.txt", "1\nnan\n", 2, "not a finite number"),
    ] {
        assert_refused(&set, name, text, Some(line), says);
    }
    let spare_class = Folder::with(&[set[0], set[1], ("x_graph_labels.txt", "1\n0\n1\n")]).data();
    assert_says(&spare_class.notes[0], &["3 classes", "after 2"]);
    assert_refused(&[set[0], ("x_graph_labels.txt", "1\n")], set[1].0, set[1].1, Some(3), "lists only 1");
}

#[test]
fn ogb() {
    let set = [("num-node-list.csv", "2\n2\n"), ("num-edge-list.csv", "1\n1\n"), ("edge.csv", "0,1\n1,0\n")];
    assert_refused(&set, "edge.csv", "0,1\n2,3\n", Some(2), "the edge 2, 3 leaves the graph");
    assert_refused(&set, "edge.csv", "0,1\n", Some(1), "num-edge-list.csv calls for 2");
    assert_refused(&set, "num-node-list.csv", "2\n4000000000\n", Some(2), "past the limit");
    assert_refused(&set, "graph-label.csv", "1\n", None, "1 rows for 2 graphs");
    assert_refused(&set, "node-feat.csv.gz", &gzipped(b"1\n2\n3\n4\n")[..15], None, "cut short");
}

#[test]
fn edge_tables() {
    for (rows, line, says) in [
        ("g,a,b,NaN\n", 2, "not a finite number"),
        ("g,a,b,1\n\ng,b,c,-inf\n", 4, "not a finite number"),
        (
            "g,a,b,1\nh,a,b,3\ng,b,a,2\n",
            4,
            "the edge \"b\", \"a\" has two weights, 1 and 2; keep one, or use `directed = true`",
        ),
        ("g,a,b,0,5\n", 2, "5 columns under 4 headings"),
        ("g,a,b\n", 2, "3 columns under 4 headings"),
        ("Total,,,7\n", 2, "nothing under \"source\""),
        ("g,\"a\nb\",c,x\n", 2, "not a number"),
        ("g,a,b,1\ng,a,c,\"1\ng,a,d,1\n", 3, "never closed"),
        ("g,a,b,1\ngraph,source,target,weight\n", 3, "repeats the header"),
    ] {
        assert_refused(&[], "edges.csv", format!("graph,source,target,weight\n{rows}"), Some(line), says);
    }
    assert_refused(&[], "edges.csv", "1,1,2,7\n1,2,3,7\n", Some(1), "needs a header such as source,target");
    assert_refused(&[], "edges.csv", "a,1,2\ngraph,source,target\n", Some(1), "above the header");
    assert_refused(&[], "edges.csv", "graph,source,target,weight,Weight\n", Some(1), "two columns");
    assert_refused(&[], "edges.csv", b"graph,source,target\ncaf\xe9,1,2\n", Some(2), "save the file as UTF-8");
    assert_refused(&[], "edges.csv", "", None, "is empty");

    let set = [("edges.csv", "graph,source,target\ng,a,b\n"), ("nodes.csv", "graph,node,label\ng,a,1\n")];
    assert_refused(&set, set[0].0, set[0].1, Some(2), "names vertex \"b\", which");
    assert_refused(&set, "nodes.csv", "graph,node,label\ng,a,1\ng,a,2\n", Some(3), "vertex \"a\" again");
    assert_refused(&set, "nodes.csv", "graph,node,label\ng,a,\ng,b,1\n", Some(2), "no label");
    assert_refused(&set, "nodes.csv", "node,label\na,1\nb,1\n", Some(1), "no column for the graph");
    assert_refused(&set[..1], "classes.csv", "graph,class\ng,1\ng,2\n", Some(3), "two classes");
    assert_refused(&set[..1], "classes.csv", "graph,class\nG,1\n", None, "no class for graph \"g\"");
    assert_refused(&set[..1], "classes.csv", "graph,age,sex\ng,1,f\n", Some(1), "`class_field`");
}

#[test]
fn matrices() {
    let set = [("a.csv", "x,y\n0,1\n1,0\n")];
    for (text, line, says) in [
        ("0,1\n2,0\n", Some(1), "1 at [0, 1] and 2 at [1, 0], counting from 0. Pass `directed = true`"),
        ("\",\n", Some(1), "never closed"),
        ("0,1\nnan,0\n", Some(2), "NaN at [1, 0]"),
        ("0,5,2\n5,0,3\n", Some(2), "is square"),
        ("0,5\n5,0\n2,3\n", Some(3), "is square"),
        ("0,1,2\n1,0\n2,3,0\n", Some(2), "has 2 cells"),
        ("y,x\n0,1\n1,0\n", None, "one order"),
    ] {
        assert_refused(&set, "b.csv", text, line, says);
    }
    let array = |shape: (usize, usize, usize)| npy_of(&Array3::<f64>::zeros(shape)).remove(0).1;
    let with_header =
        |header: &str| [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    let declaring = |dtype: &str, shape: &str| {
        with_header(&format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}}}\n"))
    };
    for (bytes, says) in [
        (array((3, 3, 2)), "moveaxis"),
        (array((2, 3, 3))[..150].to_vec(), "do not make the shape"),
        (declaring("<f8", "(4000000000, 4000000000, 4000000000)"), "do not make the shape"),
        (declaring("<f8", "(4000000000, 0, 0)"), "square matrices"),
        (declaring("|O", "(2,)"), "astype"),
        (declaring("<f8", &"(".repeat(500)), "numpy.save"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "past the limit"),
    ] {
        assert_refused(&[], "x.npy", bytes, None, says);
    }
}

#[test]
fn sdf() {
    let sound = molecule("a", &["C", "C", "O"], &[(0, 1, 1), (1, 2, 1)], "1");
    let after_sound = |text: String| sound.clone() + &text;
    for (text, line, says) in [
        (sound.replace("  3  2  0", "  3  1  0"), 9, "a bond past the 1"),
        (sound.replace("  3  2  0", "  3  3  0"), 10, "counts line"),
        (sound.replace("  3  2  0", "  4  2  0"), 8, "counts line"),
        (after_sound(sound.replace("  2  3  1", "  2  9  1")), 23, "atom index 9"),
        (after_sound(format!("\n{sound}")), 18, "no counts line"),
        (sound[..sound.find("M  END").unwrap()].into(), 1, "cut short"),
        (V3000.replace("COUNTS 2 1", "COUNTS 2 4000000000"), 6, "the count 4000000000"),
        (V3000.replace("COUNTS 2 1", "COUNTS 2 40000-\nM  V30 00000"), 7, "the count 4000000000"),
        (sound.replace("$$$$\n", "") + &sound, 23, "put $$$$ between"),
    ] {
        assert_refused(&[], "x.sdf", text, Some(line), says);
    }
    let short_of_a_bond = Folder::with(&[("x.sdf", &V3000.replace("COUNTS 2 1", "COUNTS 2 2"))]);
    assert_says(short_of_a_bond.read("", &options(|_| {})).unwrap_err(), &["x.sdf, line", "count"]);
}

#[test]
fn graphml() {
    let weighing = |weight: &str| format!("<edge source='a' target='b'><data key='w'>{weight}</data></edge>");
    for (body, says) in [
        ("<edge source='a' target='z'/>".into(), "\"z\", which is no node's id"),
        ("<node id='a'/>".into(), "give each its own"),
        ("<node id='c'><graph/></node>".into(), "graph within a graph"),
        ("<hyperedge/>".into(), "hyperedge"),
        ("<node id='c'><data key='q'/></node>".into(), "declare it"),
        ("<node id='c'><data key='n'>&own;</data></node>".into(), "entity \"own\""),
        ("<node id='c'></edge>".into(), "not well-formed"),
        ("<x>".repeat(100_000), "limit of 64"),
        (weighing("INF"), "not a finite number"),
        (weighing("1") + &weighing("2"), "the edge \"a\", \"b\" has two weights"),
    ] {
        let text = document(&format!("<graph><node id='a'/><node id='b'/>\n{body}</graph>"));
        assert_refused(&[], "x.graphml", text, Some(3), says);
    }
    assert_refused(&[], "x.graphml", "<graphml>\n<graph>\n", Some(2), "cut short");
    assert_refused(&[], "x.graphml", "<gexf/>", Some(1), "not GraphML");
}

#[test]
fn archives_and_folders() {
    let whole = zipped(&writers::tu());
    let refusal =
        |bytes: &[u8]| Folder::of(&vec![("x.zip".into(), bytes.into())]).read("x.zip", &options(|_| {})).unwrap_err();
    assert_says(refusal(&whole[..whole.len() / 2]), &["x.zip", "not a whole zip archive"]);
    let mut damaged = whole.clone();
    damaged[45] ^= 0xff;
    assert_says(refusal(&damaged), &["x.zip/x_A.txt"]);
    assert_says(refusal(&zipped(&[writers::sdf(), writers::graphml()].concat())), &["mixes formats"]);
    assert_says(refusal(&zipped(&files(&[("a_A.txt", ""), ("b_A.txt", "")]))), &["several data sets"]);
    assert_says(refusal(&zipped(&files(&[("photo.jpg", "")]))), &["holds no graphs", ".graphml"]);
}

#[test]
fn sizes_past_the_limits_are_refused_at_once() {
    let folder = Folder::with(&[]);
    // Sparse, so that it takes no room.
    let file = std::fs::File::create(folder.path("edges.csv")).unwrap();
    for (size, says) in [(9 << 30, "limit of 8 GiB"), (1 << 30, "limit of 64 MiB")] {
        file.set_len(size).unwrap();
        assert_says(folder.read("", &options(|_| {})).unwrap_err(), &[says]);
    }
}
