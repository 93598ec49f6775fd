"""The kernel that mgktools computes with GraphDot, for molecules from RDKit.

python examples/mgktools_kernel.py CCO 'CC(=O)O' c1ccccc1O
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator

import susan_kernel as sk

STOP_PROBABILITY = 0.01
# The difference of two molecules' own values at which their similarity has fallen by a factor of e.
SIZE_SCALE = 10_000
# What a mismatch in each field of an atom is worth.
MISMATCHES = {"element": 0.75} | dict.fromkeys(
    ["hydrogens", "rings", "ring_sizes", "morgan", "ends_1", "ends_2", "ends_3", "ends_4", "walks_1", "walks_2"], 0.9
)
OPTIONS: dict[str, Any] = {
    "attribute": "none",
    "matching": "per-visit",
    "matrix": "transition",
    "lam": (1 - STOP_PROBABILITY) ** 2,
    "vertex_kernel": " * ".join(f"delta({name}, {mismatch})" for name, mismatch in MISMATCHES.items()),
    "edge_kernel": "delta(order, 0.9)",
}


def walk_ends(atom: Any, longest: int) -> list[list[int]]:
    """For each length from 1, the elements at the ends of the walks that never step straight back."""
    walks, ends = [(-1, atom)], []
    for _ in range(longest):
        walks = [(at.GetIdx(), to) for before, at in walks for to in at.GetNeighbors() if to.GetIdx() != before]
        ends.append([at.GetAtomicNum() for _, at in walks] or [0])
    return ends


def morgan_identifiers(molecule: Any) -> dict[int, int]:
    """By atom, that of the largest radius up to 3 which lists it."""
    output = rdFingerprintGenerator.AdditionalOutput()
    output.AllocateBitInfoMap()
    rdFingerprintGenerator.GetMorganGenerator(radius=3).GetSparseCountFingerprint(molecule, additionalOutput=output)
    listed = [(radius, atom, code) for code, places in output.GetBitInfoMap().items() for atom, radius in places]
    return {atom: code for _, atom, code in sorted(listed)}


def atom_fields(molecule: Any) -> dict[str, list[Any]]:
    """Those of `MISMATCHES`, and two more for kernels of one's own."""
    atoms, morgan = list(molecule.GetAtoms()), morgan_identifiers(molecule)
    rings = [list(molecule.GetRingInfo().AtomRingSizes(atom.GetIdx())) for atom in atoms]
    ends = [walk_ends(atom, 4) for atom in atoms]
    return {
        "element": [atom.GetSymbol() for atom in atoms],
        "hydrogens": [atom.GetTotalNumHs() for atom in atoms],
        "rings": [len(sizes) for sizes in rings],
        "ring_sizes": [sizes or [0] for sizes in rings],
        "morgan": [morgan[atom.GetIdx()] for atom in atoms],
        **{f"ends_{length}": [own[length - 1] for own in ends] for length in (1, 2, 3, 4)},
        **{f"walks_{length}": [len(own[length - 1]) for own in ends] for length in (1, 2)},
        "aromatic": [atom.GetIsAromatic() for atom in atoms],
        "charge": [atom.GetFormalCharge() for atom in atoms],
    }


def bonds(molecule: Any) -> tuple[list[tuple[int, int]], list[str]]:
    """Their atoms, and their orders. Aromatic is an order of its own."""
    listed = list(molecule.GetBonds())
    ends = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in listed]
    return ends, [str(bond.GetBondType()) for bond in listed]


def graph_of(smiles: str) -> sk.Graph:
    molecule = Chem.MolFromSmiles(smiles)
    if molecule is None:
        raise ValueError(f"RDKit cannot read the SMILES {smiles!r}")
    ends, orders = bonds(molecule)
    fields = atom_fields(molecule)
    return sk.Graph(molecule.GetNumAtoms(), ends, name=smiles, vertex_fields=fields, edge_fields={"order": orders})


def similarities(graphs: list[sk.Graph], **options: Any) -> NDArray[np.float64]:
    """The normalised kernel, lowered for molecules whose sizes differ."""
    values = sk.gram(graphs, **OPTIONS | options)
    own = values.diagonal()
    by_size: NDArray[np.float64] = np.exp(-(((own[:, None] - own) / SIZE_SCALE) ** 2))
    return values / np.sqrt(own[:, None] * own) * by_size


if __name__ == "__main__":
    print(similarities([graph_of(smiles) for smiles in sys.argv[1:]]))
