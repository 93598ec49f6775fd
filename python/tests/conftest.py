import csv
import json
import os
import subprocess
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def data():
    """The path of a public TU archive, by name."""
    if "SUSAN_DATA" not in os.environ:
        pytest.skip("SUSAN_DATA is not set")
    return lambda name: Path(os.environ["SUSAN_DATA"], f"{name}.zip")


@pytest.fixture(scope="session")
def table(data):
    """The rows of a file in the folder `molecules`, which lies beside that of the TU archives."""

    def read(name):
        with open(data("any").parents[1] / "molecules" / name) as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture(scope="session")
def binary():
    return Path(os.environ.get("SUSAN_BINARY", ROOT / "target/release/susan")).resolve()


@pytest.fixture(scope="session")
def command(binary):
    """Runs the `susan` binary with --json."""

    def run(*words):
        done = subprocess.run([binary, *map(str, words), "--json"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="session")
def networks():
    """Makes seeded, labelled NetworkX graphs. The odd ones are denser."""

    def make(count, seed=0, sizes=(5, 12), labelled=True):
        rng = np.random.default_rng(seed)
        graphs = [nx.gnp_random_graph(rng.integers(*sizes), (0.25, 0.55)[i % 2], seed=rng) for i in range(count)]
        for graph in graphs if labelled else []:
            nx.set_node_attributes(graph, dict(enumerate(rng.choice(["C", "N", "O"], len(graph)).tolist())), "label")
        return graphs

    return make


@pytest.fixture(scope="session")
def molecules(networks):
    """Makes seeded NetworkX graphs with every kind of field."""

    def make(count):
        rng, graphs = np.random.default_rng(1), networks(count, sizes=(3, 8), labelled=False)
        for graph in graphs:
            for data in graph.nodes.values():
                data["element"], data["charge"] = str(rng.choice(["C", "N", "O"])), rng.uniform(0.5, 2)
                data["rings"] = rng.integers(4, 7, rng.integers(1, 4)).tolist()
                data["place"] = tuple(rng.random(2).tolist())
            for data in graph.edges.values():
                data["length"], data["bond"] = rng.uniform(1, 2), str(rng.choice(["single", "double"]))
        return graphs

    return make
