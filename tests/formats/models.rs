//! A saved model reads new graphs the way that its own were read.

use crate::support::*;
use crate::writers::molecule;

const EDGES: &str =
    "graph,source,target,w,kind,p,q\ng,a,b,-0.9,x,1,2\ng,b,c,0.2,y,3,1\ng,c,a,0.7,y,0,1\nh,a,c,0.6,x,2,2\n";
const VERTICES: &str = "graph,vertex,atom,s,t\ng,a,C,1,0\ng,b,O,0.5,2\ng,c,C,0,1\nh,a,C,1,1\nh,c,N,2,0\n";
/// The graph h, under other names.
const GRAPHML: &str = "<graphml><key id='strength' for='edge'/><graph edgedefault='undirected'><node id='a'/><node id='c'/>\
                       <edge source='a' target='c'><data key='strength'>0.6</data></edge></graph></graphml>";

fn folder() -> Folder {
    Folder::with(&[
        ("e.csv", EDGES),
        ("v.csv", VERTICES),
        ("h.graphml", GRAPHML),
        ("plain.csv", "graph,source,target\ng,C,O\n"),
        ("m.csv", "1,0.5,0\n0.5,0,0.1\n0,0.1,2\n"),
        ("x.sdf", &molecule("methanol", &["C", "O", "H", "H"], &[(0, 1, 1), (1, 2, 1), (0, 3, 1)], "a")),
    ])
}

#[test]
fn every_option_that_shapes_graphs_is_saved_and_applied() {
    let folder = folder();
    for (data, reading, kernel) in [
        ("x.sdf", "--drop-hydrogens", ""),
        ("m.csv", "--keep-diagonal --threshold 0.3", ""),
        ("e.csv", "--directed --label-by-id", ""),
        ("e.csv", "--weight-field w --negative-weights drop", ""),
        ("e.csv", "--edge-label-field kind", " --edge-kernel delta"),
        ("e.csv", "--edge-attribute-fields q,p", " --edge-weight 0"),
        ("e.csv --vertex-table v.csv", "--vertex-label-field atom --elements", ""),
        ("e.csv --vertex-table v.csv", "--vertex-attribute-fields t,s", " --vertex-kernel rbf:0.5"),
    ] {
        let run = |command: &str, more: String| {
            folder.susan(&format!("{command} {data} {more} -o out.npy")).unwrap();
            ndarray_npy::read_npy::<_, ndarray::Array2<f64>>(folder.path("out.npy")).unwrap()
        };
        for command in ["gram", "embed"] {
            let fitted = run(command, format!("{reading}{kernel} --save-model m.json"));
            for more in ["--model m.json".into(), format!("--model m.json {reading}")] {
                let gaps = run(command, more) - &fitted;
                assert!(gaps.iter().all(|gap| gap.abs() < 1e-4), "{command} {reading}: {gaps}");
            }
        }
    }
}

#[test]
fn an_option_that_contradicts_the_model_is_refused_by_name() {
    let folder = folder();
    folder.gram("e.csv --weight-field w --threshold 0.5 --edge-attribute-fields p,q --save-model m.json");
    for (data, option, saved) in [
        ("e.csv", "--threshold 0.1", "with --threshold 0.5"),
        ("m.csv", "--threshold 0.1", "with --threshold 0.5"),
        ("e.csv", "--weight-field p", "with --weight-field w"),
        ("e.csv", "--edge-attribute-fields q,p", "with --edge-attribute-fields p,q"),
        ("e.csv", "--negative-weights abs", "without it"),
        ("e.csv", "--directed", "without it"),
        ("e.csv", "--label-by-id", "without it"),
    ] {
        let refusal = folder.susan(&format!("gram {data} --model m.json {option} -o out.npy")).unwrap_err();
        assert_says(refusal, &[&format!("{option} contradicts the model"), saved]);
    }
    let spelt_out = folder.gram("e.csv --model m.json --undirected --negative-weights keep");
    assert_eq!(spelt_out, folder.gram("e.csv --model m.json"));
}

#[test]
fn tables_and_classes_belong_to_one_run() {
    let folder = folder();
    folder.write("c.csv", "graph,age\ng,1\nh,2\n");
    let fitted = folder.gram("e.csv --class-table c.csv --class-field age --save-model m.json");
    std::fs::remove_file(folder.path("c.csv")).unwrap();
    assert_close(&folder.gram("e.csv --model m.json"), &fitted, 2e-6);
    assert_eq!(folder.gram("x.sdf --model m.json --class-field class").dim(), (1, 2));
}

#[test]
fn another_format_names_its_own_fields_and_ignores_what_it_lacks() {
    let folder = folder();
    let fitted = folder.gram("e.csv --weight-field w --threshold 0.5 --lambda 0.1 --save-model m.json");
    let refusal = folder.susan("gram h.graphml --model m.json -o out.npy").unwrap_err();
    assert_says(refusal, &["no field \"w\" for --weight-field", "The name is the model's"]);
    let row = folder.gram("h.graphml --model m.json --weight-field strength");
    assert_close(&row, &fitted.slice(ndarray::s![1.., ..]).to_owned(), 2e-6);
    assert_says(folder.susan("gram x.sdf --model m.json -o out.npy").unwrap(), &["--threshold 0.5, which cannot"]);

    folder.gram("x.sdf --drop-hydrogens --save-model m.json");
    let said = folder.susan("gram plain.csv --model m.json --label-by-id -o out.npy").unwrap();
    assert_says(said, &["--drop-hydrogens, which cannot", "labels that the fitted graphs hardly have"]);
}

#[test]
fn the_direction_that_graphml_gave_holds_for_a_table() {
    let folder = folder();
    folder.write("h.graphml", GRAPHML.replace("undirected", "directed"));
    folder.gram("h.graphml --attribute none --lambda 0.5 --save-model m.json");
    // Four pairs of vertices, and one pair of arcs.
    assert_close(&folder.gram("plain.csv --model m.json"), &ndarray::array![[4.5]], 2e-6);
}

#[test]
fn a_model_that_does_not_record_its_reading_says_so() {
    let folder = folder();
    folder.write("old.json", include_str!("../engine/model-v1.json"));
    let said = folder.susan("embed x.sdf --model old.json --drop-hydrogens -o out.npy").unwrap();
    assert_says(said, &["does not record how its graphs were read"]);
}
