//! Edge tables, GraphML's keys, and the rules for direction.

use susan_kernel::Graph;

use crate::support::*;
use crate::writers::document;

#[test]
fn side_tables_add_vertices_graphs_and_order() {
    let folder = Folder::with(&[
        ("e.csv", "graph,source,target\nb,4000000000,1.0\na,x,y\n"),
        ("v.csv", "graph,vertex,label\na,alone,3\na,x,1\na,y,2\nb,1,5\nb,4000000000,6\nb,1,5\n"),
        ("c.csv", "id;potency\nb;1,5\nvoid;0\na;2\n"),
    ]);
    let both = options(|o| (o.vertex_table, o.class_table) = (Some(folder.path("v.csv")), Some(folder.path("c.csv"))));
    let data = folder.read("e.csv", &both).unwrap();
    assert_eq!(names(&data), ["b", "void", "a"]);
    assert_eq!(data.graphs.iter().map(labels).collect::<Vec<_>>(), [vec![5, 6], vec![], vec![3, 1, 2]]);
    assert_eq!(edges(&data.graphs[2]), [(1, 2, 1.0)]);
    assert_says(&data.notes[0], &["\"void\"", "no vertices"]);
    assert_eq!(data.targets.unwrap(), ["1.5", "0", "2"]);
}

#[test]
fn fields_can_be_chosen_and_the_rest_are_noted() {
    let folder = Folder::with(&[
        ("edges.tsv", "graph\tfrom\tto\tFA\tkind\tlength\tgroup\ng\ta\tb\t0.5\tU fibre\t7\till\n"),
        ("nodes.tsv", "graph\tid\tatom\tx\ty\ng\ta\tCl\t1\t2\ng\tb\tC\t3\t4\n"),
    ]);
    assert_says(&folder.data().notes[0], &["\"FA\", \"kind\"", "`weight_field`"]);
    let data = folder.data_with(|o| {
        (o.weight_field, o.edge_label_field) = (Some("fa".into()), Some("kind".into()));
        (o.vertex_label_field, o.class_field, o.elements) = (Some("atom".into()), Some("group".into()), true);
        (o.vertex_attribute_fields, o.edge_attribute_fields) = (vec!["y".into(), "x".into()], vec!["length".into()]);
    });
    let builder = Graph::builder(2, [(0, 1)]).weights([0.5]).edge_text_labels(["U fibre"]);
    let expected = builder.edge_attributes(ndarray::array![[7.0]]).build().unwrap().with_labels([17, 6]).unwrap();
    let expected = expected.with_vertex_attributes(ndarray::array![[2.0, 1.0], [4.0, 3.0]]).unwrap();
    assert_eq!(data.graphs, [expected.with_name("g")]);
    assert_eq!((data.targets.unwrap(), data.notes), (vec!["ill".to_owned()], vec![]));
}

#[test]
fn edges_listed_once_twice_or_repeatedly_count_once_and_a_mixture_is_ambiguous() {
    let tu = |edges: &str| Folder::with(&[("x_A.txt", edges), ("x_graph_indicator.txt", "1\n1\n1\n")]);
    let table = |edges: &str| {
        let rows: String = edges.lines().map(|line| format!("g,{line}\n")).collect();
        Folder::with(&[("edges.csv", &format!("graph,source,target\n{rows}"))])
    };
    let path = [(0, 1, 1.0), (1, 2, 1.0)];
    for (folder, line) in [(&tu as &dyn Fn(&str) -> Folder, "line 3"), (&table, "line 4")] {
        for listed in ["1,2\n3,2\n", "1,2\n2,1\n2,3\n3,2\n", "1,2\n1,2\n2,3\n2,3\n"] {
            assert_eq!(edges(&folder(listed).data().graphs[0]), path);
        }
        let mixed = folder("1,2\n2,1\n2,3\n");
        assert_says(
            mixed.read("", &options(|_| {})).unwrap_err(),
            &[line, "no reverse", "`directed = true`", "`directed = false`"],
        );
        assert_eq!(edges(&mixed.data_with(|o| o.directed = Some(false)).graphs[0]), path);
        assert_eq!(edges(&mixed.data_with(|o| o.directed = Some(true)).graphs[0]), [path[0], (1, 0, 1.0), path[1]]);
    }
}

#[test]
fn graphml_gives_directions_defaults_entities_and_several_graphs() {
    let nodes =
        "<node id='a'><data key='n'>R&amp;D</data></node><node id='b'><data key='n'><![CDATA[R&D]]></data></node>";
    let text = document(&format!(
        "<key id='w2' for='edge' attr.name='weight'><default>3</default></key>\
         <graph id='arrow' edgedefault='directed'><edge source='b' target='a'/>{nodes}</graph>\
         <graph id='mixed' edgedefault='undirected'>{nodes}<edge source='a' target='a' directed='true'/>\
         <edge source='a' target='b'><data key='w2'> 2 </data></edge></graph>"
    ));
    let folder = Folder::with(&[("x.graphml", &text)]);
    let data = folder.data();
    assert_eq!(names(&data), ["arrow", "mixed"]);
    assert_eq!(edges(&data.graphs[0]), [(1, 0, 3.0)]);
    assert_eq!(edges(&data.graphs[1]), [(0, 0, 3.0), (0, 1, 2.0), (1, 0, 2.0)]);
    let expected = Graph::from_edges(2, []).unwrap().with_text_labels(["R&D"; 2]).unwrap();
    assert_eq!(labels(&data.graphs[0]), labels(&expected));
    assert!(!folder.data_with(|o| o.directed = Some(false)).graphs[0].is_directed());
}

#[test]
fn names_that_look_alike_are_kept_apart_and_noted() {
    for other in ["Café", "café.", "cafe\u{301}", "ｃafé"] {
        let text = format!("graph,source,target,label\ncafé,1,2,café\n{other},1,2,{other}\n");
        let data = Folder::with(&[("edges.csv", &text)]).data();
        assert_eq!(names(&data), ["café", other]);
        assert_says(data.notes.iter().map(ToString::to_string).collect::<String>(), &["two graphs", "two labels"]);
    }
}

#[test]
fn a_long_table_is_read_as_one_whatever_its_blocks_cut() {
    // Every remark holds lines that would be rows of their own outside its quotes.
    let row = |at: usize| format!("g{};vertex-{at};vertex-{};{at},5;\"\nx;1;2;3;\nx;1;2;3;\n\"\n", at % 3, at + 3);
    let text = "graph;source;target;weight;remark\n".to_owned() + &(0..30_000).map(row).collect::<String>();
    let folder = Folder::with(&[("edges.csv", &text)]);
    let data = folder.data();
    assert_eq!(names(&data), ["g0", "g1", "g2"]);
    assert_eq!(edges(&data.graphs[1]), (0..10_000).map(|at| (at, at + 1, 3.0 * at as f64 + 1.5)).collect::<Vec<_>>());
    for (last, says) in [("g;a;b;1.250;", "decimal mark"), ("g0;vertex-0;vertex-3;7;", "\"vertex-3\" has two weights")]
    {
        folder.write("edges.csv", text.clone() + last);
        assert_says(folder.read("", &options(|_| {})).unwrap_err(), &["line 120002", says]);
    }
}
