"""SMILES and RDKit's molecules. The library gives both their fields, so RDKit is never imported."""

from typing import Any

from . import _native


def is_rdkit(graph: Any) -> bool:
    return hasattr(graph, "GetNumAtoms")


def from_rdkit(molecule: Any) -> _native.Graph:
    if molecule.NeedsUpdatePropertyCache():
        molecule = type(molecule)(molecule)
        molecule.UpdatePropertyCache(strict=False)
    # Indexing is several times as fast as RDKit's iterators.
    atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    bonds = map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    return _native.from_atoms(
        [(atom.GetAtomicNum(), atom.GetFormalCharge(), atom.GetTotalNumHs()) for atom in atoms],
        [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType().name) for bond in bonds],
        molecule.GetProp("_Name") or None if molecule.HasProp("_Name") else None,
    )
