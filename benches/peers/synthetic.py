"""Random sets in the TU format, of shapes that the public ones lack."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from .data import Floats, Graph, Ints

# A graph's vertices, and its arcs as rows of two.
Arcs = tuple[int, Ints]


def write_tu(folder: Path, graphs: Iterable[Arcs], **columns: Floats | Ints) -> Path:
    """Each keyword is one more file, such as `node_attributes`."""
    sizes, arcs = zip(*graphs, strict=True)
    firsts = np.cumsum([1, *sizes[:-1]])
    columns["A"] = np.concatenate([own + first for own, first in zip(arcs, firsts, strict=True)])
    columns["graph_indicator"] = np.repeat(np.arange(1, len(sizes) + 1), sizes)
    folder.mkdir(parents=True, exist_ok=True)
    for part, values in columns.items():
        line = ", ".join(["%d" if values.dtype.kind == "i" else "%.4f"] * values[:1].size) + "\n"
        # `savetxt` formats each line by itself, and would take minutes for a million graphs.
        with open(folder / f"{folder.name}_{part}.txt", "w") as file:
            for lines in np.array_split(values, 1 + len(values) // 100_000):
                file.write(line * len(lines) % tuple(lines.ravel().tolist()))
    return folder


def random_arcs(rng: np.random.Generator, vertices: int, count: int, directed: bool = False) -> Arcs:
    """About `count` edges, without loops or repeats."""
    ends = rng.integers(vertices, size=(count, 2))
    ends = ends[ends[:, 0] != ends[:, 1]]
    return vertices, np.unique(ends if directed else np.concatenate([ends, ends[:, ::-1]]), axis=0)


def directed(scratch: Path) -> Path:
    """300 directed graphs of 30 vertices and about 90 arcs, with three labels."""
    rng = np.random.default_rng(1)
    graphs = [random_arcs(rng, 30, 100, directed=True) for _ in range(300)]
    return write_tu(scratch / "directed", graphs, node_labels=rng.integers(3, size=30 * len(graphs)))


def one_large(scratch: Path) -> Path:
    """300 graphs of 30 vertices and one of 15,000, all of mean degree 4."""
    rng = np.random.default_rng(2)
    return write_tu(scratch / "one_large", (random_arcs(rng, size, 2 * size) for size in [30] * 300 + [15_000]))


def connectomes(scratch: Path) -> Path:
    """20 complete graphs on 400 numbered regions, weighted by the size of the correlations of random signals."""
    rng, regions, count = np.random.default_rng(3), 400, 20
    arcs, loadings = np.argwhere(~np.eye(regions, dtype=bool)), rng.normal(size=(regions, 7))
    signals = (loadings @ rng.normal(size=(7, 200)) + 3 * rng.normal(size=(regions, 200)) for _ in range(count))
    weights = np.concatenate([np.abs(np.corrcoef(one))[*arcs.T] for one in signals])
    labels = np.tile(np.arange(regions), count)
    return write_tu(scratch / "connectomes", [(regions, arcs)] * count, edge_attributes=weights, node_labels=labels)


def attributed(scratch: Path) -> Path:
    """500 graphs of 30 vertices and mean degree 4, with 100 normal attributes a vertex."""
    rng = np.random.default_rng(4)
    graphs = [random_arcs(rng, 30, 60) for _ in range(500)]
    return write_tu(scratch / "attributed", graphs, node_attributes=rng.normal(size=(30 * len(graphs), 100)))


def arcs_of(graph: Graph) -> Ints:
    return np.transpose(graph.adjacency.nonzero()).astype(np.int64)


def subset(folder: Path, graphs: list[Graph], chosen: Ints) -> Path:
    return write_tu(folder, ((graphs[index].size, arcs_of(graphs[index])) for index in chosen))


def variants(folder: Path, graphs: list[Graph], count: int) -> Path:
    """The graphs by turns, each with two more vertices that hang on random ones, so that few are alike."""
    rng, arcs = np.random.default_rng(5), [arcs_of(graph) for graph in graphs]

    def variant(index: int) -> Arcs:
        size = graphs[index].size
        added = np.column_stack([rng.integers(size, size=2), [size, size + 1]])
        return size + 2, np.concatenate([arcs[index], added, added[:, ::-1]])

    return write_tu(folder, (variant(turn % len(graphs)) for turn in range(count)))
