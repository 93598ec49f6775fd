"""Soft matches and their derivatives on molecules, through Python, beside a batched SciPy solver."""

import csv
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .data import Floats
from .measure import Bench, duration, figure, header, row
from .python_package import ROUNDS, seconds
from .soft_solver import Molecule, SoftKernel, scipy_soft

# The molecules that the peer solves. Its time is scaled to all by the pairs of vertices.
SAMPLE = 200


def compare(smiles: list[str], sample: int, rounds: int) -> list[tuple[str, float, float, float]]:
    """For the values, and then with all derivatives: the task, susan's seconds, the peer's, and their difference."""
    import mgktools_kernel as mgktools
    from rdkit import Chem

    import susan_kernel as sk

    parsed = [Chem.MolFromSmiles(text) for text in smiles]
    molecules = [Molecule(mgktools.atom_fields(molecule), *mgktools.bonds(molecule)) for molecule in parsed]
    graphs = [mgktools.graph_of(text) for text in smiles]
    elements = sorted({element for molecule in molecules for element in molecule.fields["element"]})
    # Unequal weights, so that neither solver can use one solve for both ends.
    start = {element: 1 + place / 10 for place, element in enumerate(elements)}
    stop = {element: 1 / weight for element, weight in start.items()}
    mismatches = mgktools.MISMATCHES | {"aromatic": 0.9, "charge": 0.9}
    kernel = SoftKernel(mgktools.OPTIONS["lam"], mismatches, 0.9, start, stop)
    options: dict[str, Any] = mgktools.OPTIONS | {
        "vertex_kernel": " * ".join(str(sk.delta(*factor)) for factor in mismatches.items()),
        "start": sk.table("element", start),
        "stop": sk.table("element", stop),
        "device": "cpu",
    }
    chosen = np.random.default_rng(2021).permutation(len(smiles))[:sample]
    vertex_pairs = sum(molecule.size for molecule in molecules) ** 2 / 2
    rows = []
    for derivatives in (False, True):
        ours: Callable[..., Any] = partial(sk.gradient, **options) if derivatives else partial(sk.gram, **options)
        theirs, each = scipy_soft([molecules[index] for index in chosen], kernel, derivatives)
        found = ours([graphs[index] for index in chosen])
        stack = np.concatenate([[found.values], found.derivatives]) if isinstance(found, sk.Gradient) else found[None]
        task = f"with {kernel.parameter_count} derivatives" if derivatives else "values"
        taken = statistics.median(seconds(ours, graphs) for _ in range(rounds))
        rows.append((task, taken, each * vertex_pairs, difference(stack, theirs)))
    return rows


def difference(ours: Floats, theirs: Floats) -> float:
    """The largest, on the scale of the accuracy promise: the entry's size plus √(k(G′,G′) k(G″,G″))."""
    own = np.sqrt(ours[0].diagonal())
    return float(np.max(np.abs(ours - theirs) / (np.abs(ours) + np.outer(own, own))))


def soft_matches(bench: Bench) -> None:
    with open(bench.data.parent / "molecules/freesolv.csv") as table:
        smiles = [molecule["smiles"] for molecule in csv.DictReader(table)]
    header(f"FreeSolv, {len(smiles)} molecules", "susan", "SciPy (projected)", "ratio", "largest difference")
    for task, ours, theirs, largest in compare(smiles, SAMPLE, ROUNDS):
        row(task, duration(ours), duration(theirs), figure(theirs / ours), f"{largest:.0e}")
