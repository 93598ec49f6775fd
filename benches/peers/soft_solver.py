"""GraphDot's kernel with soft matches and all its derivatives, batched in SciPy.

With V the vertex kernel, D the products of degrees and M the product graph under the edge kernel, a value is pᵀx for
S x = D q, where S = D / V − λM is symmetric. Conjugate gradients solve a block of pairs at once, and one more solve,
S y = p, gives every derivative.
"""

import itertools
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .data import Floats

# Vertices a side of a block, which keep its arrays in the cache.
BLOCK_VERTICES = 128
# How far a residual falls. On FreeSolv this leaves values within about 1e-6, and a smaller one only slows the peer.
RESIDUAL = 1e-5


@dataclass(frozen=True)
class Molecule:
    fields: dict[str, list[Any]]
    bonds: list[tuple[int, int]]
    orders: list[str]

    @property
    def size(self) -> int:
        return len(self.fields["element"])


@dataclass(frozen=True)
class SoftKernel:
    """Its numbers, in the order of its derivatives. Start and stop weights go by element."""

    lam: float
    mismatches: dict[str, float]
    order_mismatch: float
    start: dict[str, float]
    stop: dict[str, float]

    @property
    def parameter_count(self) -> int:
        return 2 + len(self.mismatches) + len(self.start) + len(self.stop)


class Side:
    """Some molecules as one graph."""

    def __init__(self, molecules: list[Molecule], kernel: SoftKernel, codes: dict[str, dict[Any, int]]) -> None:
        self.sizes = np.array([molecule.size for molecule in molecules])
        count, self.firsts = self.sizes.sum(), self.sizes.cumsum() - self.sizes
        bonds = np.concatenate(
            [np.array(one.bonds, int).reshape(-1, 2) + at for one, at in zip(molecules, self.firsts, strict=True)]
        )
        sources, self.targets = bonds.T.ravel(), bonds[:, ::-1].T.ravel()
        self.orders = np.array([codes["order"][order] for one in molecules for order in one.orders] * 2, int)
        self.leaving = sp.csr_array((np.ones(len(sources)), (sources, np.arange(len(sources)))), (count, len(sources)))
        self.degrees = np.maximum(1, np.bincount(sources, minlength=count))
        atoms = {name: [value for one in molecules for value in one.fields[name]] for name in kernel.mismatches}
        self.fields = {name: _encoded(values, codes[name]) for name, values in atoms.items()}
        # For the start and the stop table: which row each vertex has, and its weight.
        self.rows = [np.equal.outer(list(table), atoms["element"]) * 1.0 for table in (kernel.start, kernel.stop)]
        self.ends = [np.array([table[atom] for atom in atoms["element"]]) for table in (kernel.start, kernel.stop)]


def _encoded(values: list[Any], codes: dict[Any, int]) -> Any:
    """A code for each label, or a row of shares for each list."""
    if not isinstance(values[0], list):
        return np.array([codes[value] for value in values])
    shares = np.zeros((len(values), len(codes)))
    for row, labels in enumerate(values):
        for label, count in Counter(labels).items():
            shares[row, codes[label]] = count / len(labels)
    return shares


def _codes(molecules: list[Molecule], kernel: SoftKernel) -> dict[str, dict[Any, int]]:
    def labels(name: str) -> list[Any]:
        values = [value for one in molecules for value in (one.orders if name == "order" else one.fields[name])]
        return [label for value in values for label in (value if isinstance(value, list) else [value])]

    return {name: dict(zip(dict.fromkeys(labels(name)), itertools.count())) for name in [*kernel.mismatches, "order"]}


class Block:
    """All pairs of two sides. An array has a row for each vertex of one, and a column for each of the other."""

    def __init__(self, a: Side, b: Side, kernel: SoftKernel) -> None:
        self.a, self.b, self.kernel = a, b, kernel
        self.differ, self.factors = [], []
        for name, mismatch in kernel.mismatches.items():
            own, other = a.fields[name], b.fields[name]
            self.differ.append(own[:, None] != other if own.ndim == 1 else 1 - own @ other.T)
            self.factors.append(1 - (1 - mismatch) * self.differ[-1])
        self.degrees = np.outer(a.degrees, b.degrees)
        self.diagonal = self.degrees / np.prod(self.factors, axis=0)
        self.orders_differ = a.orders[:, None] != b.orders
        self.edges = np.where(self.orders_differ, kernel.order_mismatch, 1.0)

    def by_pair(self, values: Floats) -> Any:
        return np.add.reduceat(np.add.reduceat(values, self.b.firsts, axis=1), self.a.firsts)

    def ratio(self, top: Floats, bottom: Floats) -> Any:
        """Each pair's, at all its entries. A pair that is solved exactly has 0 / 0."""
        return (top / np.maximum(bottom, 1e-300)).repeat(self.b.sizes, axis=1).repeat(self.a.sizes, axis=0)

    def step(self, x: Floats, edges: Any) -> Any:
        along = x.take(self.b.targets, axis=1).take(self.a.targets, axis=0)
        along *= edges
        return np.ascontiguousarray((self.b.leaving @ (self.a.leaving @ along).T).T)

    def solve(self, right: Floats) -> Floats:
        """Until every pair's residual has fallen far enough, with the diagonal as preconditioner."""
        x, residual, edges = np.zeros_like(right), right.copy(), self.kernel.lam * self.edges
        direction = residual / self.diagonal
        norm = first = self.by_pair(residual * direction)
        while (norm > RESIDUAL**2 * first).any():
            image = self.diagonal * direction - self.step(direction, edges)
            length = self.ratio(norm, self.by_pair(direction * image))
            x += length * direction
            residual -= length * image
            scaled = residual / self.diagonal
            norm, before = self.by_pair(residual * scaled), norm
            direction *= self.ratio(norm, before)
            direction += scaled
        return x

    def matrices(self, derivatives: bool) -> Any:
        """The values, and then any derivatives."""
        a, b = self.a, self.b
        start, stop = (np.outer(own, other) for own, other in zip(a.ends, b.ends, strict=True))
        x = self.solve(self.degrees * stop)
        found = [self.by_pair(start * x)]
        if not derivatives:
            return found
        y = self.solve(start)
        found.append(self.by_pair(y * self.step(x, self.edges)))
        visits = x * y * self.diagonal
        found += [self.by_pair(visits * one / factor) for one, factor in zip(self.differ, self.factors, strict=True)]
        found.append(self.kernel.lam * self.by_pair(y * self.step(x, self.orders_differ)))
        for end, solution in enumerate([x, y * self.degrees]):
            of_rows = np.add.reduceat(solution * b.ends[end], b.firsts, axis=1)
            of_columns = np.add.reduceat(solution * a.ends[end][:, None], a.firsts)
            found.extend(
                np.add.reduceat(a.rows[end][:, :, None] * of_rows, a.firsts, axis=1)
                + np.add.reduceat(b.rows[end][:, None] * of_columns, b.firsts, axis=2)
            )
        return found


def scipy_soft(molecules: list[Molecule], kernel: SoftKernel, derivatives: bool) -> tuple[Floats, float]:
    """The Gram matrix above any derivatives, and the seconds for each pair of vertices. Sides are made untimed."""
    codes, order = _codes(molecules, kernel), np.argsort([molecule.size for molecule in molecules])
    # Molecules of like size need about as many steps.
    side_of = np.cumsum([molecules[index].size for index in order]) // BLOCK_VERTICES
    members = [order[side_of == side] for side in np.unique(side_of)]
    sides = [(indices, Side([molecules[index] for index in indices], kernel, codes)) for indices in members]
    found = np.empty((1 + derivatives * kernel.parameter_count, len(molecules), len(molecules)))
    entries, began = 0, time.perf_counter()
    for (rows, a), (columns, b) in itertools.combinations_with_replacement(sides, 2):
        block = np.array(Block(a, b, kernel).matrices(derivatives))
        found[:, rows[:, None], columns], found[:, columns[:, None], rows] = block, block.swapaxes(1, 2)
        entries += a.sizes.sum() * b.sizes.sum()
    return found, (time.perf_counter() - began) / entries
