//! Named fields from tables and GraphML, and in saved models.

use ndarray::array;
use susan_kernel::formats::{Dataset, ReadOptions};
use susan_kernel::{Expression, Field, Graph, Kernel, label_code};

use crate::support::{Folder, assert_close, assert_says, gram, options};

const VERTICES: &str = "graph,vertex,element,charge,rings,place\n\
    g,a,C,0.5,\"[5, 6]\",\"(0, 1)\"\ng,b,N,1,[],[0.5 2]\ng,c,C,2,['x'],\"[3, 4]\"\n";
const EDGES: &str = "graph,source,target,length\ng,a,b,1.5\ng,b,c,1\n";
const KERNEL: &str = "--attribute none --vertex-kernel delta(element,0.3)*delta(rings,0.5)*rbf(place,0.1) \
    --edge-kernel rbf(length,2) --start field(charge) --stop field(charge) --lambda 0.1 --tolerance 1e-10";

fn wanting(vertices: &[&str], edges: &[&str]) -> ReadOptions {
    let names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    options(|options| (options.vertex_fields, options.edge_fields) = (names(vertices), names(edges)))
}

fn tables(vertices: &str, edges: &str) -> Folder {
    Folder::with(&[("set/vertices.csv", vertices), ("set/edges.csv", edges)])
}

fn expected() -> Graph {
    let graph = Graph::builder(3, [(0, 1), (1, 2)]).edge_field("length", Field::reals([1.5, 1.0])).build().unwrap();
    let fields = [
        ("element", Field::text(["C", "N", "C"])),
        ("charge", Field::reals([0.5, 1.0, 2.0])),
        ("rings", Field::lists([vec![5, 6], vec![], vec![label_code("x")]])),
        ("place", Field::Reals(array![[0.0, 1.0], [0.5, 2.0], [3.0, 4.0]])),
    ];
    let graph = fields.into_iter().fold(graph, |graph, (name, field)| graph.with_field(name, field).unwrap());
    graph.with_text_labels(["C", "N", "C"]).unwrap().with_name("g")
}

fn graphml(last_charge: &str) -> String {
    let keys = ["element", "charge", "rings", "place"].map(|key| format!("<key id='{key}' for='node'/>")).concat();
    let node = |id: &str, values: [&str; 4]| {
        let data = ["element", "charge", "rings", "place"].into_iter().zip(values);
        let data: String = data.map(|(key, value)| format!("<data key='{key}'>{value}</data>")).collect();
        format!("<node id='{id}'>{data}</node>\n")
    };
    let nodes = [
        node("a", ["C", "0.5", "[5, 6]", "(0, 1)"]),
        node("b", ["N", "1", "[]", "(0.5, 2)"]),
        node("c", ["C", last_charge, "x", "(3, 4)"]),
    ];
    format!(
        "<graphml>{keys}<key id='length' for='edge'><default>1</default></key><graph>\n{}\
         <edge source='a' target='b'><data key='length'>1.5</data></edge><edge source='b' target='c'/></graph></graphml>",
        nodes.concat()
    )
}

#[test]
fn tables_and_graphml_give_every_kind_of_field() {
    let folder = tables(VERTICES, EDGES);
    folder.write("g.graphml", graphml("2"));
    for path in ["set", "g.graphml"] {
        let all = wanting(&["element", "charge", "rings", "place", "label", "degree"], &["length"]);
        let Dataset { graphs, notes, .. } = folder.read(path, &all).unwrap();
        assert_eq!((&graphs[..], &notes[..]), (&[expected()][..], &[][..]));
        let unasked = folder.read(path, &ReadOptions::default()).unwrap();
        assert_eq!(unasked.graphs[0].fields().count(), 0);
    }
    let stored: Graph = serde_json::from_str(&serde_json::to_string(&expected()).unwrap()).unwrap();
    assert_eq!(stored, expected());
}

#[test]
fn decimal_commas_and_thresholds_apply_to_fields() {
    let folder = Folder::with(&[("e.csv", "graph;source;target;weight;length\ng;a;b;0,1;7\ng;b;c;1;1,5\n")]);
    let kernel = Kernel::builder().edge_expression(Expression::rbf("length", 1.0));
    let options = options(|options| options.threshold = Some(0.5)).with_fields_of(&kernel);
    let expected = Graph::builder(3, [(1, 2)]).weights([1.0]).edge_field("length", Field::reals([1.5]));
    assert_eq!(folder.read("e.csv", &options).unwrap().graphs, [expected.build().unwrap().with_name("g")]);
}

#[test]
fn a_bad_cell_is_refused_at_its_line_only_if_its_field_is_read() {
    for (rows, says) in [
        ("g,a,1\ng,b,\n", "has nothing under \"x\""),
        ("g,a,0.5\ng,b,0.7x\n", "has text under \"x\""),
        ("g,a,0.5\ng,b,NaN\n", "is not a finite number"),
        ("g,a,(1 2)\ng,b,(1 2 3)\n", "has 3 numbers under \"x\", where others have 2"),
        ("g,a,1\ng,a,2\n", "lists vertex \"a\" again"),
    ] {
        let folder = tables(&format!("graph,vertex,x\n{rows}"), "graph,source,target\ng,a,a\n");
        assert_says(folder.read("set", &wanting(&["x"], &[])).unwrap_err(), &["vertices.csv, line 3", says]);
        assert_eq!(folder.read("set", &ReadOptions::default()).unwrap().graphs.len(), 1);
    }
    let folder = tables(VERTICES, EDGES);
    folder.write("g.graphml", graphml("high"));
    assert_says(folder.read("g.graphml", &wanting(&["charge"], &[])).unwrap_err(), &["line 4", "has text under"]);
    for path in ["set", "g.graphml"] {
        let refusal = folder.susan(&format!("gram {path} --vertex-kernel delta(colour) -o out.npy")).unwrap_err();
        assert_says(refusal, &["has no field \"colour\"", "\"element\", \"charge\""]);
    }
}

#[test]
fn a_skipped_row_does_not_shift_the_fields_below() {
    let folder = Folder::with(&[("e.csv", "graph,source,target,x,y\ng,a,b,1,\nh,a,b,2,3\n")]);
    let mut options = wanting(&[], &["x", "y"]);
    options.skip_unreadable = true;
    let expected = Graph::builder(2, [(0, 1)]).edge_field("x", Field::labels([2])).edge_field("y", Field::labels([3]));
    assert_eq!(folder.read("e.csv", &options).unwrap().graphs[1], expected.build().unwrap().with_name("h"));
}

#[test]
fn commands_and_saved_models_read_the_fields_that_the_kernel_names() {
    let folder = tables(VERTICES, EDGES);
    folder.write("g.graphml", graphml("2"));
    let kernel = Kernel::builder()
        .attribute(susan_kernel::Attribute::None)
        .vertex_expression("delta(element, 0.3) * delta(rings, 0.5) * rbf(place, 0.1)".parse().ok())
        .edge_expression(Expression::rbf("length", 2.0))
        .start_weights("field(charge)".parse().ok())
        .stop_weights("field(charge)".parse().ok());
    let expected = gram(kernel.lambda(0.1), &[expected()]);
    assert_close(&folder.gram(&format!("set {KERNEL} --save-model kernel.json")), &expected, 1e-9);
    assert_close(&folder.gram(&format!("g.graphml --against set {KERNEL}")), &expected, 1e-9);
    assert_close(&folder.gram("g.graphml --model kernel.json"), &expected, 1e-9);

    folder.susan(&format!("embed set {KERNEL} --save-model map.json -o out.npy")).unwrap();
    folder.susan("embed g.graphml --model map.json -o out.npy").unwrap();
    let features: ndarray::Array2<f64> = ndarray_npy::read_npy(folder.path("out.npy")).unwrap();
    assert_close(&features.dot(&features.t()), &expected, 1e-4);
}

#[test]
fn a_column_named_degree_counts_only_if_the_models_graphs_had_one() {
    let folder = tables("graph,vertex,degree\ng,a,7\ng,b,7\ng,c,7\n", EDGES);
    folder.write("plain.csv", EDGES);
    let kernel = "--attribute none --max-length 0 --start field(degree)";
    assert_close(&folder.gram(&format!("set {kernel}")), &array![[21.0 * 21.0]], 1e-6);
    assert_close(&folder.gram(&format!("plain.csv {kernel} --save-model m.json")), &array![[16.0]], 1e-6);
    assert_close(&folder.gram("set --model m.json"), &array![[16.0]], 1e-6);
}
