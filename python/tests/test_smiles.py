"""The fields of molecules against RDKit's, however a molecule is written."""

import json

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import rdPartialCharges

import susan_kernel as sk
from susan_kernel._convert import convert

HYBRIDIZATIONS = ["SP", "SP2", "SP3", "SP3D", "SP3D2"]
ORDERS = {"SINGLE": 1, "DOUBLE": 2, "TRIPLE": 3, "AROMATIC": 4}
# sdfrust's conjugation or partial charges differ from RDKit's around boron, selenium and sulfoximines.
CONJUGATED_OTHERWISE = Chem.MolFromSmarts("[#5,#34,$(S(=O)=N)]")


@pytest.fixture(scope="module")
def smiles(table):
    names = ("freesolv.csv", "esol.csv", "lipophilicity.csv")
    return [row["smiles"] for name in names for row in table(name)]


def described(molecules):
    """For each molecule, its atoms' fields in order, and its bonds' fields by their ends."""
    for graph in convert(molecules, sk.Options()):
        stored = json.loads(graph.to_json())
        atoms = {name: values[:, 0].tolist() for name, values in graph.fields().items()}
        columns = [stored["arc_fields"][name][0]["labels"]["values"] for name in ("order", "in_ring", "conjugated")]
        yield atoms, {tuple(arc): bond for arc, *bond in zip(stored["arcs"], *columns, strict=True)}


def unordered(molecules):
    for atoms, bonds in described(molecules):
        rows = list(zip(*(atoms[name] for name in sorted(atoms)), strict=True))
        yield sorted(rows), sorted((rows[a], rows[b], bond) for (a, b), bond in bonds.items())


def test_the_fields_are_rdkits(smiles):
    for text, (atoms, bonds) in zip(smiles, described(smiles), strict=True):
        molecule = Chem.MolFromSmiles(text)
        rdPartialCharges.ComputeGasteigerCharges(molecule)
        rings, theirs = molecule.GetRingInfo(), list(molecule.GetAtoms())
        # Either oxygen of a nitro group may take the charge.
        arranged = sorted if "N(=O)" in text or "=N(" in text else list
        expected = {
            "element": sk._native.label_codes([atom.GetSymbol() for atom in theirs]).tolist(),
            "aromatic": [atom.GetIsAromatic() for atom in theirs],
            "hydrogens": [atom.GetTotalNumHs() for atom in theirs],
            "charge": [atom.GetFormalCharge() for atom in theirs],
            "rings": [rings.NumAtomRings(atom.GetIdx()) for atom in theirs],
            "ring_size": [rings.MinAtomRingSize(atom.GetIdx()) for atom in theirs],
        }
        ours = [bonds[bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()] for bond in molecule.GetBonds()]
        wanted = [
            [ORDERS[bond.GetBondType().name], bond.IsInRing(), bond.GetIsConjugated()] for bond in molecule.GetBonds()
        ]
        assert arranged(bond[:2] for bond in ours) == arranged(bond[:2] for bond in wanted), text
        if not molecule.HasSubstructMatch(CONJUGATED_OTHERWISE):
            assert arranged(ours) == arranged(wanted), text
            expected["hybridization"] = [1 + HYBRIDIZATIONS.index(atom.GetHybridization().name) for atom in theirs]
            charges = np.nan_to_num([atom.GetDoubleProp("_GasteigerCharge") for atom in theirs])
            np.testing.assert_allclose(arranged(atoms["partial_charge"]), arranged(charges), atol=6e-4, err_msg=text)
        for name, values in expected.items():
            assert arranged(atoms[name]) == arranged(values), (text, name)


def test_every_spelling_gives_the_same_fields(smiles, tmp_path):
    smiles = smiles[::5] + [text for text in smiles if "N(=O)" in text]
    molecules = [Chem.MolFromSmiles(text) for text in smiles]
    with_hydrogens = [Chem.AddHs(molecule) for molecule in molecules]
    for name, written in [("heavy.sdf", molecules), ("all.sdf", with_hydrogens)]:
        with Chem.SDWriter(str(tmp_path / name)) as writer:
            for molecule in written:
                # Given coordinates keep RDKit from laying the molecule out.
                (placed := Chem.Mol(molecule)).AddConformer(Chem.Conformer(molecule.GetNumAtoms()))
                writer.write(placed)
    spellings = {
        "RDKit": molecules,
        "RDKit with hydrogens": with_hydrogens,
        "shuffled": [Chem.MolToRandomSmilesVect(molecule, 1, randomSeed=1)[0] for molecule in molecules],
        "Kekulé": [
            Chem.MolToRandomSmilesVect(molecule, 1, randomSeed=2, kekuleSmiles=True)[0] for molecule in molecules
        ],
        "hydrogens": [Chem.MolToSmiles(molecule) for molecule in with_hydrogens],
        "nitro": [Chem.MolToSmiles(molecule).replace("[N+](=O)[O-]", "N(=O)=O") for molecule in molecules],
        "SDF": sk.load(tmp_path / "heavy.sdf", perceive=True).graphs,
        "SDF with hydrogens": sk.load(tmp_path / "all.sdf", perceive=True).graphs,
    }
    expected = list(unordered(smiles))
    for name, spelled in spellings.items():
        found = zip(smiles, unordered(spelled), expected, strict=True)
        assert [text for text, ours, wanted in found if ours != wanted] == [], name


def test_a_bad_molecule_is_named():
    with pytest.raises(sk.GraphError, match=r"'C1CC' \(index 2\): the SMILES cannot be read") as raised:
        sk.gram(["C", Chem.MolFromSmiles("CC"), "C1CC"])
    assert raised.value.index == 2
    with pytest.raises(sk.GraphError, match="index 1"):
        sk.gram(["C", None])
    with pytest.raises(TypeError, match="give a list"):
        sk.gram("CCO")
