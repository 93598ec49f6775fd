"""RDKit's molecules under GraphDot's kernel."""

import mgktools_kernel as mgktools
import numpy as np
import pytest
from peers.soft import compare


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_the_values_that_graphdot_computed(table, device):
    molecules, entries = table("freesolv.csv"), table("mgktools-values.csv")
    rows = sorted({int(entry[end]) for entry in entries for end in ("row_a", "row_b")})
    graphs = [mgktools.graph_of(molecules[row]["smiles"]) for row in rows]
    values = mgktools.similarities(graphs, tolerance=1e-9, device=device)
    found = [values[rows.index(int(entry["row_a"])), rows.index(int(entry["row_b"]))] for entry in entries]
    assert len(found) == 15
    np.testing.assert_allclose(found, [float(entry["kernel"]) for entry in entries], rtol=1e-6)


def test_the_benchmarks_peer_has_the_same_values_and_derivatives():
    smiles = ["C", "CCO", "CC(=O)[O-]", "c1ccccc1Cl", "C1CC2CCC1C2", "CC#N", "c1ccc2ccccc2c1"] * 4
    (_, _, _, of_values), (task, _, _, of_derivatives) = compare(smiles, len(smiles), rounds=1)
    assert task == "with 23 derivatives" and of_values < 2e-6 and of_derivatives < 1e-4
