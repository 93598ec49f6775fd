//! Published files. `SUSAN_DATA` names the folder of TU sets, and `formats` beside it holds the others.

use ndarray::Axis;
use susan_kernel::{Attribute, EdgeKernel, Graph, Kernel, formats};

use crate::support::*;

fn total(graphs: &[Graph], count: fn(&Graph) -> usize) -> usize {
    graphs.iter().map(count).sum()
}

#[test]
fn tu_sets_have_their_published_sizes() {
    let Some(folder) = published("tu_sets_have_their_published_sizes") else { return };
    for (name, graphs, mean, most) in [
        ("MUTAG", 188, 18, 28),
        ("PTC_MR", 344, 14, 64),
        ("AIDS", 2000, 16, 95),
        ("NCI1", 4110, 30, 111),
        ("HIV", 41_913, 26, 222),
        ("ENZYMES", 600, 33, 126),
        ("PROTEINS", 1113, 39, 620),
        ("DD", 1178, 284, 5748),
        ("IMDB-BINARY", 1000, 20, 136),
        ("REDDIT-BINARY", 2000, 430, 3782),
        ("COLLAB_500", 500, 75, 441),
        ("KKI", 83, 27, 90),
        ("OHSU", 79, 82, 171),
        ("Peking_1", 85, 39, 134),
        ("Cuneiform", 267, 21, 36),
        ("Fingerprint", 2800, 5, 26),
    ] {
        let data = read(folder.join(format!("{name}.zip")));
        let sizes = || data.graphs.iter().map(Graph::vertex_count);
        let found = (data.graphs.len(), (sizes().sum::<usize>() + graphs / 2) / graphs, sizes().max().unwrap());
        assert_eq!((found, data.targets.as_ref().unwrap().len()), ((graphs, mean, most), graphs), "{name}");
        match name {
            "Fingerprint" => assert_eq!(sizes().filter(|&size| size == 0).count(), 651),
            // Every line of its edge list stands twice.
            "IMDB-BINARY" => assert_eq!(total(&data.graphs, Graph::edge_count), 96_531),
            _ => {}
        }
    }
    assert_eq!(read(folder.join("signed")).graphs.len(), 4);
    assert_says(
        formats::read(folder.join("arrows"), &options(|_| {})).unwrap_err(),
        &["`directed = true`", "`directed = false`"],
    );
}

#[test]
fn mutag_is_the_same_as_published_and_as_graphml() {
    let Some(folder) = published("mutag_is_the_same_as_published_and_as_graphml") else { return };
    let mutag = read(folder.join("MUTAG.zip"));
    assert_eq!(read(folder.join("../formats/tu/MUTAG.zip")), mutag);
    let graphml = read(folder.join("../formats/graphml"));
    assert_eq!(names(&graphml), ["MUTAG_0", "MUTAG_1", "MUTAG_2"]);
    let kernel = || Kernel::builder().attribute(Attribute::Label).edge_kernel(EdgeKernel::Delta).lambda(0.05);
    let (found, all) = (gram(kernel(), &graphml.graphs), gram(kernel(), &mutag.graphs));
    // The export numbers the graphs in its own way.
    let twin = |own: &f64| all.diag().iter().position(|other| (other - own).abs() < 1e-10 * own).unwrap();
    let twins: Vec<usize> = found.diag().iter().map(twin).collect();
    assert_close(&found, &all.select(Axis(0), &twins).select(Axis(1), &twins), 1e-10);
}

#[test]
fn molecules_have_atomic_numbers_in_sdf_ogb_and_hiv() {
    let Some(folder) = published("molecules_have_atomic_numbers_in_sdf_ogb_and_hiv") else { return };
    let by_value = options(|o| o.class_field = Some("value".into()));
    let sdf = formats::read(folder.join("../formats/sdf/example.sdf"), &by_value).unwrap();
    assert_eq!((sdf.graphs.len(), sdf.graphs[0].vertex_count(), sdf.graphs[0].edge_count()), (57, 28, 31));
    assert_eq!(sdf.targets.as_ref().unwrap()[0], "1.0");
    let ogb = read(folder.join("../formats/ogb/ogbg_molbace"));
    let totals = [Graph::vertex_count, Graph::edge_count].map(|count| total(&ogb.graphs, count));
    assert_eq!((ogb.targets.as_ref().unwrap().len(), totals), (1513, [51_577, 55_768]));
    for data in [sdf, ogb, read(folder.join("HIV.zip"))] {
        let carbons = total(&data.graphs, |graph| labels(graph).into_iter().filter(|&label| label == 6).count());
        assert!(2 * carbons > total(&data.graphs, Graph::vertex_count));
    }
}
