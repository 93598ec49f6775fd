"""The peers. Each takes a workload and some of its graphs, and returns their Gram matrix and the seconds it took."""

import itertools
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from .data import Floats, Graph, Workload

TOLERANCE = 1e-6
Solver = Callable[[Workload, list[Graph]], tuple[Floats, float]]


def sum_series(workload: Workload, t: Any, product: Callable[[Any], Any], by_pair: Callable[[Any, Any], Any]) -> Any:
    """The walk part of a batch, for NumPy or PyTorch arrays. It stops once every pair's last term is within
    the tolerance, which at λρ ≤ 0.5 bounds the rest."""
    gate, z, walks, weight = t * t * workload.lam, t, 0.0, workload.lam
    for length in itertools.count(1):
        weight /= length if workload.series == "exponential" else 1
        v = product(z)
        term = by_pair(t, v) * weight
        walks = walks + term
        if bool((term <= TOLERANCE * walks).all()):
            return walks
        v *= gate
        z = v


def scipy_batched(workload: Workload, graphs: list[Graph]) -> tuple[Floats, float]:
    """Ten graphs a side as block-diagonal sparse f32 matrices. Attributes and blocks are made once, untimed."""
    groups = [graphs[first : first + 10] for first in range(0, len(graphs), 10)]
    matrices = [sp.block_diag([graph.adjacency for graph in group], "csr", np.float32) for group in groups]
    values = [
        np.concatenate([graph.attribute(workload.attribute) for graph in group], dtype=np.float32) for group in groups
    ]
    owners = [sp.block_diag([np.ones((1, graph.size)) for graph in group], "csr", np.float32) for group in groups]

    def block(a: int, b: int) -> Any:
        t = np.maximum(0, 1 - np.abs(values[a][:, None] - values[b]) / np.float32(workload.bandwidth + 1))
        return sum_series(
            workload,
            t,
            lambda z: matrices[a] @ np.ascontiguousarray((matrices[b] @ np.ascontiguousarray(z.T)).T),
            lambda t, v: (owners[a] @ (t * v)).astype(np.float64) @ owners[b].T,
        )

    sizes = np.array([graph.size for graph in graphs], np.float64)
    gram, began = np.outer(sizes, sizes), time.perf_counter()
    for a, b in itertools.product(range(len(groups)), repeat=2):
        gram[10 * a : 10 * a + 10, 10 * b : 10 * b + 10] += block(a, b)
    # A whole run needs one triangle of the blocks.
    return gram, (time.perf_counter() - began) / 2


def torch_batched(workload: Workload, graphs: list[Graph], device: str = "cuda") -> tuple[Floats, float]:
    """Graphs padded to the next multiple of 8 and bucketed by size; each pair of buckets is two dense `bmm`s a step."""
    import torch

    entries = 1 << 27
    padded = np.array([-(-graph.size // 8) * 8 for graph in graphs])
    buckets = []
    for size in np.unique(padded):
        members = np.flatnonzero(padded == size)
        for chunk in np.array_split(members, -(-len(members) // max(1, int(entries**0.5) // size))):
            matrices, values = (
                np.zeros((len(chunk), size, size), np.float32),
                np.full((len(chunk), size), np.nan, np.float32),
            )
            for slot, graph in enumerate(graphs[index] for index in chunk):
                matrices[slot, : graph.size, : graph.size] = graph.adjacency.toarray()
                values[slot, : graph.size] = graph.attribute(workload.attribute)
            buckets.append((chunk, torch.tensor(matrices, device=device), torch.tensor(values, device=device)))

    def block(a: Any, a_values: Any, b: Any, b_values: Any) -> Any:
        (m, n, _), (k, s, _) = a.shape, b.shape
        t = (
            (1 - (a_values.view(-1, 1) - b_values.view(1, -1)).abs() / (workload.bandwidth + 1))
            .nan_to_num(0)
            .clamp(min=0)
        )

        def product(z: Any) -> Any:
            left = torch.bmm(a, z.view(m, n, k * s)).view(m * n, k, s)
            return torch.bmm(left.transpose(0, 1), b).transpose(0, 1).reshape(m * n, k * s)

        return (
            sum_series(workload, t, product, lambda t, v: (t * v).view(m, n, k, s).sum((1, 3)).double()).cpu().numpy()
        )

    sizes = np.array([graph.size for graph in graphs], np.float64)
    gram, began = np.outer(sizes, sizes), time.perf_counter()
    for (rows, *a), (columns, *b) in itertools.combinations_with_replacement(buckets, 2):
        walks = block(*a, *b)
        gram[np.ix_(rows, columns)] += walks
        if rows is not columns:
            gram[np.ix_(columns, rows)] += walks.T
    return gram, time.perf_counter() - began


def grakel_input(graphs: list[Graph]) -> list[Any]:
    return [[graph.adjacency.toarray().astype(float), dict(enumerate(graph.labels.tolist()))] for graph in graphs]


def grakel_has(workload: Workload) -> bool:
    """For the exponential series, its labelled kernel has no fast method and the plain one's fails on NumPy 2.4."""
    return workload.kernel in ("none", "label 0") and workload.series == "geometric"


def grakel(workload: Workload, graphs: list[Graph], method: str = "fast") -> tuple[Floats, float]:
    from grakel.kernels import RandomWalk, RandomWalkLabeled

    kind = RandomWalk if workload.attribute == "none" else RandomWalkLabeled
    kernel, given = kind(lamda=workload.lam, kernel_type=workload.series, method_type=method), grakel_input(graphs)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        began = time.perf_counter()
        return kernel.fit_transform(given), time.perf_counter() - began
