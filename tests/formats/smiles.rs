//! SMILES, and the fields of molecules. `python/tests/test_smiles.py` holds those to RDKit's.

use susan_kernel::formats::Molecule;
use susan_kernel::formats::limits::{MAX_ATOMS, MAX_SMILES_BYTES};

use crate::support::*;
use crate::writers::molecule;

fn graph(smiles: &str) -> susan_kernel::Graph {
    Molecule::from_smiles(smiles)
        .and_then(|molecule| molecule.graph())
        .unwrap_or_else(|error| panic!("{smiles} {error}"))
}

#[test]
fn one_molecule_has_one_graph_however_it_is_written() {
    for spellings in [
        &["c1ccccc1N(=O)=O", "C1=CC=CC=C1[N+](=O)[O-]", "C1C=CC=CC=1N(=O)=O", "[H]c1ccccc1[N+](=O)[O-]"][..],
        &["c1cc[nH]c1", "C=1C=CNC=1", "c1ccn([H])c1"],
        &["c1ccccc1c1ccccc1", "c1ccccc1-c2ccccc2"],
        &["Cn1c(=O)on(C)c1=O", "CN1C(=O)ON(C)C1=O"],
        &["O=n1ccccc1", "[O-][n+]1ccccc1"],
        &["CC(N)O", "C[C@H](N)O", "[13CH3][C@@]([2H])(N)O", "CC(N)O ethanolamine |$;;$|"],
    ] {
        spellings.iter().for_each(|other| assert_eq!(graph(other), graph(spellings[0]), "{other}"));
    }
    assert_ne!(graph("C[O-]"), graph("CO"));
}

#[test]
fn an_sdf_record_is_perceived_as_its_smiles_is() {
    let atoms = ["C", "C", "C", "C", "C", "N", "H"];
    let ring = |orders: [usize; 2]| {
        let bonds = (0..6).map(|atom| (atom, (atom + 1) % 6, orders[atom % 2] as _)).chain([(0, 6, 1)]);
        molecule("pyridine", &atoms, &Vec::from_iter(bonds), "1")
    };
    let folder = Folder::with(&[("x.sdf", &[ring([1, 2]), ring([2, 1]), ring([4, 4])].concat())]);
    for data in
        [folder.data_with(|o| o.perceive = true), folder.data_with(|o| o.vertex_fields = vec!["aromatic".into()])]
    {
        assert_eq!(data.graphs, vec![graph("c1ccccn1").with_name("pyridine"); 3]);
    }
    assert_eq!(folder.data().graphs[0].vertex_count(), 7);
}

#[test]
fn tables_as_people_save_them_give_the_same_molecules() {
    let clean = Folder::with(&[("x.csv", "name,smiles,y\nethanol,CCO,1.5\nethyne,C#C,2\n")]).data();
    assert_eq!(clean.graphs, [graph("CCO").with_name("ethanol"), graph("C#C").with_name("ethyne")]);
    for (name, text) in [
        ("x.csv", "\u{feff}Name;SMILES;logS\r\nethanol; CCO ;1,5\r\n\r\nethyne;C#C;2\r\n;;\r\n"),
        ("x.csv", "Exported SMILES table\n,ID,canonical_smiles,pIC50\n0,ethanol,\"CCO\",1.5\n1,ethyne,C#C,2"),
        ("x.tsv", "value\tLigand SMILES\tCompound ID\n1.5\tCCO\tethanol\n2\tC#C\tethyne\n"),
        ("x.smi", "SMILES Name logp\nCCO ethanol 1.5\nC#C ethyne 2\n"),
        ("x.smi", "# SMILES and names\nCCO\tethanol\t1.5\nC#C\tethyne\t2\n"),
    ] {
        let data = Folder::with(&[(name, text)]).data_with(|o| o.keep_missing_targets = true);
        assert_eq!((&data.graphs, &data.targets), (&clean.graphs, &clean.targets), "{text}");
    }
    let bare = Folder::with(&[("x.smi", "CCO ethyl alcohol\nC#C\n")]).data();
    assert_eq!((names(&bare), &bare.targets), (vec!["ethyl alcohol", "C#C"], &None));
    let other = Folder::with(&[("x.csv", "structure,y\nCCO,1\n")]);
    assert_eq!(names(&other.read("x.csv", &options(|o| o.smiles_field = Some("structure".into()))).unwrap()), ["CCO"]);
}

#[test]
fn what_is_no_molecule_is_named_with_its_line() {
    let (long, large) = ("C".repeat(MAX_SMILES_BYTES + 1), "C".repeat(MAX_ATOMS + 1));
    for (smiles, says) in [
        ("CC(C", "cannot be read at character"),
        ("ethanol", "character 1"),
        ("", "is empty"),
        ("c1cccc1", "aromatic ring"),
        ("c1ccnc1", "[nH]"),
        ("Cc", "outside any ring"),
        ("C(C)(C)(C)(C)C", "5 bonds at atom 1"),
        (&long, "limit"),
        (&large, "limit"),
    ] {
        let folder = Folder::with(&[("x.csv", &format!("smiles,y\nC,1\n\n{smiles},2\n"))]);
        assert_says(folder.read("x.csv", &Default::default()).unwrap_err(), &["x.csv, line 4", says]);
        assert_eq!(folder.data_with(|o| o.skip_unreadable = true).unreadable[0].index, 1);
    }
}
