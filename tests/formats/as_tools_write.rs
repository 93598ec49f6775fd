//! Files as Gephi, Cytoscape, yEd, SNAP and connectome pipelines write them: those in tests/inputs, and others of each
//! kind.

use susan_kernel::formats::{self, Dataset, FileError, ReadAs, ReadOptions, Symmetrize};

use crate::molecules::V3000;
use crate::support::*;
use crate::writers::{document, molecule};

const INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inputs");
const PLAIN: &str = "--attribute none --lambda 0.1";

fn input(name: &str, set: impl FnOnce(&mut ReadOptions)) -> Result<Dataset, FileError> {
    formats::read(format!("{INPUTS}/{name}"), &options(set))
}

fn one(name: &str, text: &str, set: impl FnOnce(&mut ReadOptions)) -> Result<Dataset, FileError> {
    Folder::with(&[(name, text)]).read(name, &options(set))
}

fn edges_in(name: &str, text: &str) -> Vec<(usize, usize, f64)> {
    edges(&one(name, text, |_| {}).unwrap_or_else(|error| panic!("{text}: {error}")).graphs[0])
}

fn notes(data: &Dataset) -> String {
    data.notes.iter().map(|note| format!("{note}\n")).collect()
}

/// A folder with copies of some inputs.
fn with_inputs(names: &[&str]) -> Folder {
    Folder::of(
        &names.iter().map(|name| (name.to_string(), std::fs::read(format!("{INPUTS}/{name}")).unwrap())).collect(),
    )
}

#[test]
fn the_inputs_have_their_values() {
    for (name, more, right) in [
        ("type-directed.csv", PLAIN, 9.4),
        ("triangle.txt", "--read-as edge-list --attribute none --lambda 0.1", 15.0),
        ("key-for-node.graphml", PLAIN, 6.6667),
        ("yed-labels.graphml", "--lambda 0.1", 4.2222),
        ("text-labels.graphml", "--lambda 0.1", 4.2222),
        ("one-graph.csv", PLAIN, 16.4133),
        ("ring.txt", PLAIN, 41.6667),
        ("some-weights.graphml", PLAIN, 16.4133),
    ] {
        let found = with_inputs(&[name]).gram(&format!("{name} {more}"));
        assert!(found.len() == 1 && (found[(0, 0)] - right).abs() < 1e-4, "{name}: {found}");
    }
}

#[test]
fn the_inputs_have_their_graphs() {
    let sizes = |data: Result<Dataset, FileError>| -> Vec<_> {
        data.unwrap().graphs.iter().map(|graph| (graph.vertex_count(), graph.edge_count())).collect()
    };
    assert_eq!(sizes(input("numbered-regions.csv", |o| o.read_as = Some(ReadAs::NamedMatrix))), [(3, 3)]);
    assert_eq!(sizes(input("file-a-graph", |_| {})), [(3, 2), (2, 1)]);
    assert_eq!(sizes(input("by-book.csv", |o| o.graph_field = Some("book".into()))), [(3, 2), (2, 1)]);
    assert_eq!(sizes(input("repeated-key.graphml", |_| {})), [(2, 1)]);
    assert_eq!(sizes(input("missing-cells.tsv", |o| o.missing_as_zero = true)), [(3, 1)]);
    assert_eq!(sizes(input("zero-bond.sdf", |_| {})), [(2, 1)]);
    for (rule, weights) in [
        (Symmetrize::Mean, [500.0, 21.5, 10.0]),
        (Symmetrize::Max, [510.0, 23.0, 11.0]),
        (Symmetrize::Min, [490.0, 20.0, 9.0]),
        (Symmetrize::Sum, [1000.0, 43.0, 20.0]),
    ] {
        let data = input("streamline_counts", |o| o.symmetrize = Some(rule)).unwrap();
        assert_eq!(edges(&data.graphs[0]), [(0, 1, weights[0]), (0, 2, weights[1]), (1, 2, weights[2])]);
    }
}

#[test]
fn the_inputs_that_leave_something_open_say_so() {
    for (name, says) in [
        ("triangle.txt", &["line 1", "edge list or an adjacency matrix", "ReadAs::EdgeList"][..]),
        ("numbered-regions.csv", &["line 1", "first row", "ReadAs::NamedMatrix"]),
        ("peptide.mol", &["line 8", "residues"]),
        ("ids-restart", &["restart_A.txt", "start again in each graph"]),
        ("streamline_counts", &["not symmetric", "Symmetrize::Mean"]),
        ("missing-cells.tsv", &["line 2", "missing_as_zero"]),
    ] {
        assert_says(input(name, |_| {}).expect_err(name), says);
    }
    assert_says(notes(&input("parallel-edges.graphml", |_| {}).unwrap()), &["parallel edges were merged", "1 in all"]);
    assert_says(notes(&input("by-book.csv", |_| {}).unwrap()), &["\"book\"", "`graph_field`"]);
    assert_says(
        input("by-book.csv", |o| o.graph_field = Some("volume".into())).unwrap_err(),
        &["\"volume\"", "\"book\""],
    );
    let folder = with_inputs(&["methanol.sdf", "methanol-with-hydrogens.sdf"]);
    for (new, fitted) in [("methanol", "methanol-with-hydrogens"), ("methanol-with-hydrogens", "methanol")] {
        let said = |more: &str| folder.susan(&format!("gram {new}.sdf {more} -o out.npy")).unwrap();
        assert_says(
            said(&format!("--against {fitted}.sdf --lambda 0.1 --save-model m.json")),
            &["lists its hydrogens", "--drop-hydrogens"],
        );
        assert_eq!(said("--model m.json").matches("lists its hydrogens").count(), 1);
        assert!(!said(&format!("--against {fitted}.sdf --drop-hydrogens")).contains("hydrogens"));
    }
}

#[test]
fn an_edge_list_gives_its_graph_however_it_is_laid_out() {
    let mut dice = Dice(17);
    for round in 0..200 {
        let (count, weighted) = (6 + dice.below(30), dice.below(2) == 1);
        // A tree, whose vertices appear in their order.
        let weight = |dice: &mut Dice| if weighted { (1 + dice.below(8)) as f64 / 4.0 } else { 1.0 };
        let mut expected: Vec<_> =
            (1..count).map(|v| (if v == 2 { 0 } else { dice.below(v) }, v, weight(&mut dice))).collect();
        let (separator, prefix) = ([" ", "\t", ",", ";", "  "][dice.below(5)], ["", "n"][dice.below(2)]);
        let names = &[["Source", "Target", "Weight"], ["# FromNodeId", "ToNodeId", "weight"]][dice.below(2)]
            [..2 + usize::from(weighted)];
        let header = [String::new(), names.join(separator) + "\n"][dice.below(2)].clone();
        let mut text = ["", "# a graph, from here to there\n", "% 12 7\n\n"][dice.below(3)].to_owned() + &header;
        for (u, v, weight) in &expected {
            text += &format!("{prefix}{u}{separator}{prefix}{v}");
            text += &if weighted { format!("{separator}{weight}\n") } else { "\n".into() };
            text += if dice.below(8) == 0 { "# more follow\n" } else { "" };
        }
        expected.sort_by_key(|&(u, v, _)| (u, v));
        assert_eq!(edges_in(["x.txt", "x.csv", "x.edges", "x"][round % 4], &text), expected, "{text}");
    }
}

#[test]
fn a_weight_that_is_missing_is_1() {
    for text in
        ["source,target,weight\na,b,\n# so far\nb,c,2\n", "a b\nb c 2\n", "a b {}\nb c {'kind': 'x y', 'weight': 2}\n"]
    {
        assert_eq!(edges_in("x.txt", text), [(0, 1, 1.0), (1, 2, 2.0)], "{text}");
        assert_says(notes(&one("x.txt", text, |_| {}).unwrap()), &["given the weight 1"]);
    }
}

#[test]
fn what_could_be_two_things_is_asked_about() {
    for (text, says) in [
        ("0 1 5\n1 2 3\n2 0 4\n", "edge list or an adjacency matrix"),
        ("1,2\n2,3\n", "edge list or an adjacency matrix"),
        ("giver,taker\nann,bo\nbo,cy\n", "header or an edge"),
        ("0,1\nann,bo\nbo,cy\ncy,di\n", "header or an edge"),
        ("ann bo\nbo cy\n#tag ann\n", "comment or an edge"),
        ("% bip unweighted\n1 1\n1 2\n2 2\n3 1\n", "bipartite"),
        ("0,1,2,3\n1,0,5,6\n2,5,0,7\n3,6,7,0\n", "first row"),
        ("0,1,2\n1,0,0.5\n2,0.5,0\n", "first row"),
        ("5 4\n0 1\n1 2\n2 3\n3 4\n", "count the vertices and edges"),
        ("giver,taker,sum\n1,2,1\n2,3,1\n3,4,1\n", "edge list or an adjacency matrix"),
        ("NA,10,20\n10,0,0.5\n20,0.5,0\n", "first row"),
    ] {
        assert_says(one("x.txt", text, |_| {}).expect_err(text), &[says]);
    }
    let matrix = one("x.txt", "0 1\n1 2\n2 0\n", |o| o.read_as = Some(ReadAs::Matrix)).unwrap();
    assert_eq!(edges(&matrix.graphs[0]), [(0, 1, 2.0)]);
    let folder = Folder::with(&[("a.txt", "0 1\n1 2\n2 0\n"), ("b.txt", "0 1\n1 2\n2 3\n3 4\n")]);
    assert_eq!(folder.data().graphs.iter().map(|graph| graph.edge_count()).collect::<Vec<_>>(), [3, 4]);
}

#[test]
fn a_table_s_own_direction_counts() {
    let mixed = "Source,Target,Type\na,b,Directed\nb,c,undirected\n";
    assert_eq!(edges_in("x.csv", mixed), [(0, 1, 1.0), (1, 2, 1.0), (2, 1, 1.0)]);
    assert_eq!(one("x.csv", mixed, |_| {}).unwrap().notes, []);
    assert!(!one("x.csv", mixed, |o| o.directed = Some(false)).unwrap().graphs[0].is_directed());
    for (text, directed) in [
        ("source,target,directed\na,b,TRUE\n", true),
        ("# Directed graph: votes.txt\n# FromNodeId\tToNodeId\n30\t14\n", true),
        ("% asym unweighted\n1 2\n2 3\n3 4\n4 5\n", true),
        ("source,target,type\na,b,friend\n", false),
        ("Source,Target,Type\na,b,Undirected\nb,a,Undirected\nb,c,Undirected\n", false),
    ] {
        assert_eq!(one("x.csv", text, |_| {}).unwrap().graphs[0].is_directed(), directed, "{text}");
    }
    assert_says(
        one("x.csv", "source,target,type\na,b,Directed\nb,c,\n", |_| {}).unwrap_err(),
        &["line 3", "no direction"],
    );

    let folder = Folder::with(&[
        ("arrow.csv", "Source,Target,Type\na,b,Directed\n"),
        ("line.csv", "Source,Target,Type\na,b,Undirected\n"),
        ("bare.csv", "Source,Target\na,b\n"),
    ]);
    let own = folder.gram(&format!("arrow.csv {PLAIN} --save-model m.json"));
    assert_close(&folder.gram("bare.csv --model m.json"), &own, 1e-6);
    assert_close(&folder.gram("line.csv --model m.json"), &ndarray::array![[4.2]], 1e-6);
}

#[test]
fn a_folder_has_a_graph_in_each_table() {
    let folder = Folder::with(&[
        ("s10 [Edges].csv", "Source,Target\n1,2\n"),
        ("s10 [Nodes].csv", "Id,Label\n1,5\n2,6\n3,7\n"),
        ("s2 [Edges].csv", "Source,Target\n2,1\n"),
        ("s2 [Nodes].csv", "Id,Label\n1,8\n2,9\n"),
        ("classes.csv", "graph,class\ns10,a\ns2,b\n"),
    ]);
    let data = folder.data();
    assert_eq!(names(&data), ["s2", "s10"]);
    assert_eq!(data.graphs.iter().map(labels).collect::<Vec<_>>(), [vec![8, 9], vec![5, 6, 7]]);
    assert_eq!(data.targets.unwrap(), ["b", "a"]);
    folder.write("s3 [Edges].csv", "Source,Target\n2,1\n");
    assert_says(folder.read("", &options(|_| {})).unwrap_err(), &["s3 [Edges].csv", "no vertex table"]);

    let folder = Folder::with(&[("a.csv", "source,target\n1,2\n"), ("b.csv", "source,target\n1,\n")]);
    assert_eq!(folder.data_with(|o| o.skip_unreadable = true).unreadable[0].index, 1);
}

#[test]
fn a_model_remembers_how_tables_and_matrices_were_read() {
    let folder = with_inputs(&["by-book.csv", "streamline_counts", "missing-cells.tsv"]);
    for (name, option) in [
        ("by-book.csv", "--graph-field book"),
        ("missing-cells.tsv", "--missing-as-zero"),
        ("streamline_counts", "--symmetrize max"),
    ] {
        let fitted = folder.gram(&format!("{name} {option} --save-model m.json"));
        assert_close(&folder.gram(&format!("{name} --model m.json")), &fitted, 2e-6);
    }
    assert_says(
        folder.susan("gram streamline_counts --model m.json --symmetrize min -o out.npy").unwrap_err(),
        &["contradicts"],
    );
}

#[test]
fn labels_may_be_incomplete_unless_the_kernel_reads_them() {
    let graphml = document(
        "<graph><node id='a'><data key='n'>C</data></node><node id='b'/><edge source='a' target='b'/></graph>",
    );
    for files in [
        &[("x.graphml", graphml.as_str())][..],
        &[("edges.csv", "source,target\na,b\n"), ("nodes.csv", "id,label\na,C\nb,\n")],
        &[("edges.csv", "source,target\na,b\n"), ("nodes.csv", "id,label\na,C\n")],
    ] {
        let folder = Folder::with(files);
        assert_says(folder.susan("gram . -o .out.npy").unwrap_err(), &["line"]);
        assert_says(folder.susan("gram . --attribute degree -o .out.npy").unwrap(), &["without vertex labels"]);
    }
    let empty = Folder::with(&[("edges.csv", "source,target\na,b\n"), ("nodes.csv", "id,label\na,\nb,\n")]);
    assert!(empty.data().graphs[0].labels().is_none());
}

#[test]
fn graphml_keys_count_wherever_they_are_declared_and_by_their_type() {
    let two = |kind: &str, [a, b]: [&str; 2]| {
        let node = |id: &str, label: &str| format!("<node id='{id}'><data key='k'>{label}</data></node>");
        let text = format!(
            "<graphml><graph>{}{}</graph><key id='k' for='node' attr.name='label' attr.type='{kind}'/></graphml>",
            node("a", a),
            node("b", b)
        );
        one("x.graphml", &text, |_| {}).map(|data| labels(&data.graphs[0]))
    };
    for (kind, values, equal) in [
        ("string", ["1.0", "1"], false),
        ("int", ["007", "7"], true),
        ("double", ["1.50", "1.5"], true),
        ("boolean", ["True", "1"], true),
    ] {
        let found = two(kind, values).unwrap();
        assert_eq!(found[0] == found[1], equal, "{kind}");
    }
    assert_eq!(two("string", ["6", "8"]).unwrap(), [6, 8]);
    assert_says(two("int", ["6", "six"]).unwrap_err(), &["\"six\" is not a number"]);

    let body = "<graph><node id='a'><data key='k'>3</data></node><edge source='a' target='a'><data key='k'>2</data></edge></graph>";
    let keys = |second: &str| {
        format!(
            "<graphml><key id='k' for='node' attr.name='label'/><key id='k' for='{second}' attr.name='weight'/>{body}</graphml>"
        )
    };
    let data = one("x.graphml", &keys("edge"), |_| {}).unwrap();
    assert_eq!((labels(&data.graphs[0]), edges(&data.graphs[0])), (vec![3], vec![(0, 0, 2.0)]));
    assert_says(one("x.graphml", &keys("node"), |_| {}).unwrap_err(), &["declares the key \"k\" again"]);
}

#[test]
fn a_matrix_may_have_a_title_and_missing_cells() {
    for title in [
        "Connectivity of subject 1\n",
        "Streamlines,,\n\n",
        "Counts\nfrom run 2, smoothed twice, by hand, again, today\n",
    ] {
        for matrix in ["0,1,2\n1,0,3\n2,3,0\n", ",a,b,c\na,0,1,2\nb,1,0,3\nc,2,3,0\n"] {
            assert_eq!(edges_in("m.csv", &format!("{title}{matrix}")), [(0, 1, 1.0), (0, 2, 2.0), (1, 2, 3.0)]);
        }
    }
    for missing in ["", "NA", "nan", "#N/A"] {
        let text = "0,X,0.5,2\nX,0,X,X\n0.5,X,0,X\n2,X,X,0\n".replace('X', missing);
        assert_says(one("m.csv", &text, |_| {}).unwrap_err(), &["line 1", "`missing_as_zero = true`"]);
        assert_eq!(
            edges(&one("m.csv", &text, |o| o.missing_as_zero = true).unwrap().graphs[0]),
            [(0, 2, 0.5), (0, 3, 2.0)]
        );
    }
    for (text, last) in [("0,,2\n,,\n2,,0\n", 2), ("0,2,\n2,0,\n,,\n", 1), (",,\n,0,2\n,2,0\n", 2)] {
        let graph = one("m.csv", text, |o| o.missing_as_zero = true).unwrap().graphs.remove(0);
        assert_eq!((graph.vertex_count(), graph.edge_count(), edges(&graph)[0].1), (3, 1, last), "{text}");
    }
    let scans = Folder::with(&[
        ("s1/fdt_network_matrix", "0  4\n4  0\n"),
        ("s1/waytotal", "4\n4\n"),
        ("s2/fdt_network_matrix", "0  5\n5  0\n"),
    ]);
    assert_eq!(
        scans.data_with(|o| o.skip_unreadable = true).graphs.iter().map(|graph| graph.edge_count()).sum::<usize>(),
        2
    );
}

#[test]
fn sdf_with_atom_lists_bonds_of_order_0_and_molecules_in_its_fields() {
    let plain = molecule("a", &["C", "L"], &[(0, 1, 1)], "1");
    let listed = |list: &str| {
        labels(
            &one("x.sdf", &plain.replace("M  END", &format!("M  ALS   2  2 {list}\nM  END")), |_| {}).unwrap().graphs
                [0],
        )[1]
    };
    let v3000 = |atom: &str, order: u8| {
        let text = format!(
            "\n\n\n  0  0  0  0  0  0  0  0  0  0999 V3000\nM  V30 BEGIN CTAB\nM  V30 COUNTS 2 1 0 0 0\nM  V30 BEGIN ATOM\n\
             M  V30 1 C 0 0 0 0\nM  V30 2 {atom} 0 0 0 0\nM  V30 END ATOM\nM  V30 BEGIN BOND\nM  V30 1 {order} 1 2\n\
             M  V30 END BOND\nM  V30 END CTAB\nM  END\n"
        );
        one("x.sdf", &text, |_| {}).unwrap().graphs.remove(0)
    };
    assert_eq!(labels(&v3000("[N,O]", 1))[1], listed("F N   O   "));
    for negated in ["NOT [N,O]", "\"NOT [N,O]\"", "NOT[N,O]"] {
        assert_eq!(labels(&v3000(negated, 1))[1], listed("T N   O   "));
    }
    assert_ne!(listed("F N   O   "), listed("T N   O   "));
    let zero = one("x.sdf", &molecule("", &["C", "O"], &[(0, 1, 0)], "1"), |_| {}).unwrap();
    assert_eq!(zero.graphs, [v3000("O", 0)]);
    assert_ne!(v3000("O", 0), v3000("O", 9));

    let inner = &V3000[..V3000.find("M  END").unwrap()];
    for value in [format!("{inner}M  END"), "see\nM  END".into()] {
        let data =
            one("x.sdf", &plain.replace("M  END\n", &format!("M  END\n> <source>\n{value}\n\n")), |_| {}).unwrap();
        assert_eq!((data.graphs.len(), data.targets), (1, Some(vec!["1".to_owned()])));
    }
}

#[test]
fn a_tu_file_whose_name_is_nearly_right_is_noted() {
    for name in
        ["x_node_label.txt", "x_node_labels.csv", "X_node_labels.txt", "x_nodes_labels.txt", "x_node_labels.txt.txt"]
    {
        let folder = Folder::with(&[
            ("x_A.txt", "1, 2\n"),
            ("x_graph_indicator.txt", "1\n1\n"),
            (name, "1\n2\n"),
            ("README.txt", ""),
        ]);
        assert_says(notes(&folder.data()), &[&format!("not read: {name:?};")]);
    }
}

#[test]
fn other_formats_are_refused_by_name_with_a_way_in() {
    for (name, text, says) in [
        ("x.gml", "graph [ ]", ["GML", "read_gml"]),
        ("x.mat", "MATLAB 5.0 MAT-file", ["MATLAB", "loadmat"]),
        ("x.gxl", "<gxl/>", ["GXL", "ElementTree"]),
        ("x.xml", "<?xml version='1.0'?><gexf/>", ["GEXF", "read_gexf"]),
        ("x.g6", "Bw", ["graph6", "read_graph6"]),
        ("x.net", "*Vertices 2", ["Pajek", "read_pajek"]),
        ("x.txt", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 1\n", ["Matrix Market", "mmread"]),
    ] {
        let folder = Folder::with(&[(name, text)]);
        for path in [name, ""] {
            assert_says(folder.read(path, &options(|_| {})).unwrap_err(), &says);
        }
    }
    let parts = ["indices", "indptr", "format", "shape", "data"].map(|name| (format!("{name}.npy"), Vec::new()));
    let folder = Folder::of(&vec![("x.npz".into(), zipped(&parts.into()))]);
    assert_says(folder.read("x.npz", &options(|_| {})).unwrap_err(), &["sparse", "load_npz"]);
}
