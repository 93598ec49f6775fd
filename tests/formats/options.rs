//! No option is ignored.

use crate::support::*;
use crate::writers::{self, molecule};

#[test]
fn an_option_for_another_format_is_refused_by_name() {
    let folder = Folder::of(&[writers::tu(), writers::sdf(), writers::npy()].concat());
    folder.write("e.csv", "graph,source,target\ng,1,2\n");
    for (data, option) in [
        (".", "--threshold 0.1"),
        (".", "--class-field y"),
        (".", "--label-by-id"),
        (".", "--vertex-table e.csv"),
        ("x.sdf", "--directed"),
        ("x.sdf", "--negative-weights keep"),
        ("x.sdf", "--class-field potency"),
        ("x.sdf", "--name-field id"),
        ("x.npy", "--drop-hydrogens"),
        ("x.npy", "--weight-field w"),
        ("x.npy", "--threshold -1"),
        ("x.npy", "--threshold NaN"),
        ("e.csv", "--keep-diagonal"),
        ("e.csv", "--threshold 0.1"),
        ("e.csv", "--elements"),
        ("e.csv", "--edge-label-field kind"),
        ("x.sdf --against .", "--class-field potency"),
        ("e.csv --against x.sdf", "--keep-diagonal"),
    ] {
        let refusal = folder.susan(&format!("gram {data} {option} -o out.npy")).unwrap_err();
        assert_says(refusal, &[option.split(' ').next().unwrap()]);
    }
}

#[test]
fn with_against_an_option_needs_only_one_of_the_sets() {
    let folder = Folder::of(&[writers::sdf(), writers::npy(), writers::tables()].concat());
    folder.write("new.sdf", molecule("new", &["C"], &[], "").replace("<class>", "<vendor>"));
    assert_eq!(folder.gram("new.sdf --against x.sdf --class-field class").dim(), (1, 4));
    let unaffected = folder.gram("new.sdf --against x.npy --threshold 0.5");
    assert_close(&unaffected, &ndarray::array![[6.0, 6.0, 6.0, 6.0]], 1e-9);
    let cross =
        folder.gram("edges.csv --vertex-table vertices.csv --against edges.csv --against-vertex-table vertices.csv");
    assert_close(&cross, &folder.gram("edges.csv --vertex-table vertices.csv"), 2e-6);
}

#[test]
fn sets_that_share_no_label_get_a_note() {
    let folder = Folder::of(&writers::sdf());
    folder.write("e.csv", "graph,source,target\ng,C,O\n");
    assert_says(folder.susan("gram e.csv --label-by-id --against x.sdf -o out.npy").unwrap(), &["--elements"]);
}
