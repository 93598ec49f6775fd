//! SDF and OGB beyond what they share with the other formats.

use crate::support::*;
use crate::writers::{self, molecule};

pub const V3000: &str = "methanol\n\n\n  0  0  0  0  0  0  0  0  0  0999 V3000\nM  V30 BEGIN CTAB\n\
    M  V30 COUNTS 2 1 0 0 0\nM  V30 BEGIN ATOM\nM  V30 1 C 0 0 0 0\nM  V30 7 O 1 0 0 0\nM  V30 END ATOM\n\
    M  V30 BEGIN BOND\nM  V30 1 1 1 7\nM  V30 END BOND\nM  V30 END CTAB\nM  END\n> <class>\n1\n\n$$$$\n";

#[test]
fn both_versions_in_one_file() {
    let text = molecule("", &["Cl", "BR", "D", "R#"], &[(0, 1, 1)], "2.5") + V3000;
    let data = Folder::with(&[("x.sdf", &text)]).data();
    assert_eq!(names(&data), ["1", "methanol"]);
    assert_eq!(labels(&data.graphs[0])[..3], [17, 35, 1]);
    assert!(data.graphs[0].has_text_labels());
    assert_eq!((labels(&data.graphs[1]), edges(&data.graphs[1])), (vec![6, 8], vec![(0, 1, 1.0)]));
    assert_eq!(data.targets.unwrap(), ["2.5", "1"]);
}

#[test]
fn hydrogens_can_be_dropped_and_a_field_can_name_the_molecule() {
    let folder = Folder::with(&[("x.sdf", &molecule("t", &["H", "C", "N"], &[(0, 1, 1), (1, 2, 3)], "prussic"))]);
    assert_eq!(labels(&folder.data().graphs[0]), [1, 6, 7]);
    let data = folder.data_with(|o| (o.drop_hydrogens, o.name_field) = (true, Some("class".into())));
    assert_eq!((labels(&data.graphs[0]), edges(&data.graphs[0])), (vec![6, 7], vec![(0, 1, 1.0)]));
    assert_eq!(names(&data), ["prussic"]);
}

#[test]
fn one_of_several_ogb_tasks_is_chosen_by_column() {
    let folder = Folder::of(&writers::ogb());
    folder.write("raw/graph-label.csv", "0,5\n,6\n1,7\n1,8\n");
    assert_eq!(folder.data().targets, None);
    assert_eq!(folder.data_with(|o| o.class_field = Some("1".into())).targets.unwrap(), ["5", "6", "7", "8"]);
    let refusal = folder.read("", &options(|o| o.class_field = Some("0".into())));
    assert_says(refusal.unwrap_err(), &["no class for graph \"1\""]);
}
