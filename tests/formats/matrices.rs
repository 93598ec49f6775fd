//! Adjacency matrices as pipelines write them.

use ndarray::{Array3, ShapeBuilder, array};
use susan_kernel::formats::{NegativeWeights, ReadOptions};

use crate::support::*;
use crate::writers::npy_of;

fn edges_of(text: &str, set: impl FnOnce(&mut ReadOptions)) -> Vec<(usize, usize, f64)> {
    edges(&Folder::with(&[("m.csv", text)]).data_with(set).graphs[0])
}

#[test]
fn the_diagonal_is_dropped_whatever_it_holds() {
    for diagonal in ["1", "inf", "-Inf", "NaN", "1.2e-16", "", "NA"] {
        let text = "D,0.5,-2\n0.5,D,0\n-2,0,D\n".replace('D', diagonal);
        assert_eq!(edges_of(&text, |_| {}), [(0, 1, 0.5), (0, 2, -2.0)], "{diagonal:?}");
    }
    assert_eq!(edges_of(",0.5,-2\n0.5,1,0\n-2,0,1\n", |_| {}), [(0, 1, 0.5), (0, 2, -2.0)]);
    assert_eq!(edges_of("1,2\n2,0\n", |o| o.keep_diagonal = true), [(0, 0, 1.0), (0, 1, 2.0)]);
    let refusal = Folder::with(&[("m.csv", "inf,2\n2,0\n")]).read("", &options(|o| o.keep_diagonal = true));
    assert_says(refusal.unwrap_err(), &["line 1", "`keep_diagonal`"]);
}

#[test]
fn rounding_is_averaged_and_a_triangle_mirrored() {
    assert_eq!(edges_of("0,0.5\n0.500001,0\n", |_| {}), [(0, 1, 0.5f64.midpoint(0.500001))]);
    for triangle in ["0 4 5\n0 0 6\n0 0 0\n", "0 0 0\n4 0 0\n5 6 0\n"] {
        assert_eq!(edges_of(triangle, |_| {}), [(0, 1, 4.0), (0, 2, 5.0), (1, 2, 6.0)]);
    }
    assert_eq!(edges_of("0,4.5\n5,0\n", |o| o.directed = Some(true)), [(0, 1, 4.5), (1, 0, 5.0)]);
    assert_eq!(edges_of("0,4,0\n0,0,0\n0,5,0\n", |o| o.directed = Some(false)), [(0, 1, 4.0), (1, 2, 5.0)]);
}

#[test]
fn the_threshold_and_the_rule_for_negative_weights() {
    let with = |threshold, rule| {
        edges_of("1,0.1,-0.6\n0.1,1,0.3\n-0.6,0.3,1\n", |o| (o.threshold, o.negative_weights) = (threshold, Some(rule)))
    };
    assert_eq!(with(Some(0.3), NegativeWeights::Keep), [(0, 2, -0.6), (1, 2, 0.3)]);
    assert_eq!(with(Some(0.4), NegativeWeights::Abs), [(0, 2, 0.6)]);
    assert_eq!(with(None, NegativeWeights::Drop), [(0, 1, 0.1), (1, 2, 0.3)]);
}

#[test]
fn names_above_and_beside_are_no_entries() {
    for text in [
        "a,b,c\n0,1,2\n1,0,3\n2,3,0\n",
        "0,1,2\n0,1,2\n1,0,3\n2,3,0\n",
        "a,0,1,2\nb,1,0,3\nc,2,3,0\n",
        ",0,1,2\n0,0,1,2\n1,1,0,3\n2,2,3,0\n",
        ",2001,2002,2101\n2001,0,1,2\n2002,1,0,3\n2101,2,3,0\n",
        "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",0,1,2\n\"2\",1,0,3\n\"3\",2,3,0\n",
        "\"V1\" \"V2\" \"V3\"\n\"1\" 0 1 2\n\"2\" 1 0 3\n\"3\" 2 3 0\n",
        "# counts, by pair\n0 1 2\n1 0 3\n2 3 0\n",
        ",a,b,c\na,,1,2\nb,1,,3\nc,2,3,\n",
    ] {
        assert_eq!(edges_of(text, |_| {}), [(0, 1, 1.0), (0, 2, 2.0), (1, 2, 3.0)], "{text}");
    }
}

#[test]
fn arrays_of_any_number_type_and_order() {
    let stack = array![[[0u8, 1], [0, 0]], [[0, 0], [1, 0]]];
    let mut by_columns = Array3::zeros((2, 2, 2).f());
    by_columns.assign(&stack.mapv(f64::from));
    let (singles, integers, booleans) = (stack.mapv(f32::from), stack.mapv(i64::from), stack.mapv(|entry| entry > 0));
    for files in [npy_of(&stack), npy_of(&by_columns), npy_of(&singles), npy_of(&integers), npy_of(&booleans)] {
        let data = Folder::of(&files).data_with(|o| o.directed = Some(true));
        assert_eq!(data.graphs.iter().map(edges).collect::<Vec<_>>(), [[(0, 1, 1.0)], [(1, 0, 1.0)]]);
        assert_eq!((names(&data), labels(&data.graphs[1])), (vec!["0", "1"], vec![0, 1]));
    }
}

#[test]
fn a_class_table_in_the_folder_is_joined_by_name() {
    let data = Folder::with(&[
        ("sub-1.csv", "0,1\n1,0\n"),
        ("sub-2.csv", "0,1,0\n1,0,0\n0,0,0\n"),
        ("participants.tsv", "participant_id\tage\tgroup\nsub-2\t40\till\nsub-9\t31\till\nsub-1\t52\twell\n"),
        ("README.txt", "Two scans."),
    ])
    .data_with(|o| o.class_field = Some("group".into()));
    assert_says(&data.notes[0], &["has 2 regions", "has 3"]);
    assert_eq!(data.targets.unwrap(), ["well", "ill"]);
}

#[test]
fn the_output_never_replaces_a_matrix_of_the_folder() {
    let folder = Folder::with(&[("s/a.csv", "0,1\n1,0\n"), ("s/b.csv", "0,2\n2,0\n")]);
    assert_says(folder.susan("gram s -o s/b.csv").unwrap_err(), &["is an input"]);
    assert_eq!(folder.text("s/b.csv"), "0,2\n2,0\n");
}
