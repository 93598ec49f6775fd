//! The same graphs give the same matrix from every format.

use susan_kernel::{Attribute, EdgeKernel, EdgeWeight, Graph, Kernel};

use crate::support::*;
use crate::writers::{self, Model, SIDE};

fn expected() -> Vec<Graph> {
    writers::models().iter().map(Model::graph).collect()
}

#[test]
fn elements_bonds_and_classes_agree() {
    let kernel = || Kernel::builder().edge_weight(EdgeWeight::None).edge_kernel(EdgeKernel::Delta).lambda(0.02);
    for files in [writers::tu(), writers::ogb(), writers::tables(), writers::sdf(), writers::graphml()] {
        let data = Folder::of(&files).data();
        assert_close(&gram(kernel(), &data.graphs), &gram(kernel(), &expected()), 1e-10);
        assert_eq!(
            data.graphs.iter().map(labels).collect::<Vec<_>>(),
            expected().iter().map(labels).collect::<Vec<_>>()
        );
        assert_eq!(data.targets.unwrap(), ["0", "1", "0", "1"]);
    }
}

#[test]
fn weights_agree() {
    let kernel = || Kernel::builder().attribute(Attribute::Degree).lambda(0.02);
    let expected = gram(kernel(), &expected());
    for files in [writers::tables(), writers::graphml(), writers::npy(), writers::csv_matrices()] {
        assert_close(&gram(kernel(), &Folder::of(&files).data().graphs), &expected, 1e-10);
    }
    let tu = Folder::of(&writers::tu()).data();
    assert_close(&gram(kernel().edge_weight(EdgeWeight::Column(0)), &tu.graphs), &expected, 1e-10);
}

#[test]
fn with_no_options_molecules_match_by_element_and_connectomes_by_region_and_weight() {
    let by_label = || Kernel::builder().attribute(Attribute::Label).bandwidth(0);
    let molecules = gram(by_label().edge_weight(EdgeWeight::None), &expected());
    assert_close(&Folder::of(&writers::sdf()).gram("x.sdf"), &molecules, 2e-6);
    let regions: Vec<_> = expected().into_iter().map(|graph| graph.with_labels(0..SIDE as i64).unwrap()).collect();
    assert_close(&Folder::of(&writers::npy()).gram("x.npy"), &gram(by_label(), &regions), 2e-6);
}

#[test]
fn labels_and_bonds_mean_the_same_against_another_format() {
    let folder = Folder::of(&[writers::sdf(), writers::ogb()].concat());
    assert_close(
        &folder.gram("x.sdf --against raw --edge-kernel delta"),
        &folder.gram("x.sdf --edge-kernel delta"),
        2e-6,
    );
}

#[test]
fn text_labels_mean_the_same_in_sets_that_meet_them_in_another_order() {
    let path = |labels: [&str; 3]| {
        let nodes = labels.map(|label| format!("<node id='{label}'><data key='n'>{label}</data></node>")).concat();
        writers::document(&format!("<graph>{nodes}<edge source='helix' target='turn'/></graph>"))
    };
    let folder = Folder::with(&[
        ("a.graphml", &path(["helix", "turn", "sheet"])),
        ("b.csv", "graph,source,target\ng,turn,helix\n"),
    ]);
    // Two matching edges of the product graph beside 3 × 2 vertex pairs: 6 + 2λ / (1 − λ).
    let cross = folder.gram("a.graphml --against b.csv --label-by-id --lambda 0.5");
    assert_close(&cross, &ndarray::array![[8.0]], 2e-6);
    let refusal = folder.susan("gram a.graphml --attribute label --bandwidth 1 -o out.npy").unwrap_err();
    assert_says(refusal, &["text labels", "no order", "--bandwidth 0"]);
}

#[test]
fn names_and_order_reach_the_csv_output() {
    let folder = Folder::with(&[("e.csv", "graph,source,target\nzebra,1,2\n\"ant, red\",1,2\nzebra,2,3\n")]);
    folder.susan("gram e.csv -o out.csv").unwrap();
    assert_says(folder.text("out.csv"), &["graph,zebra,\"ant, red\"\nzebra,", "\n\"ant, red\","]);
}

#[test]
fn the_files_of_a_folder_are_in_natural_order() {
    let folder = Folder::with(&["s/sub-10.csv", "s/sub-2.csv", "s/sub-1.csv"].map(|name| (name, "0,1\n1,0\n")));
    assert_eq!(names(&folder.data()), ["sub-1", "sub-2", "sub-10"]);
}
