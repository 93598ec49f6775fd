"""The engine's own graph."""

import itertools
import operator
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import GraphError

Floats = NDArray[np.float64]
_SEQUENCES = (list, tuple, set, frozenset, np.ndarray)


class Graph:
    """A graph on the vertices 0 to `vertices` − 1, with whatever data it has. The kernel decides which it uses.

    An undirected edge may be listed once, in both directions or repeatedly, and counts once. With `directed=None`
    every edge must be listed in both directions. Edge data have an entry or a row for each listed edge, and vertex
    data for each vertex. Labels are integers or text; rows of them match when all columns agree.
    `custom_attribute`, `start` and `stop` serve `attribute="custom"`, `start="given"` and `stop="given"`.

    `vertex_fields` and `edge_fields` hold named data for kernel expressions. Each vertex or edge has a label, a real
    number, a row of either (a tuple, an array's row, or a list with floats), or any number of labels (a list or set).
    """

    __slots__ = ("_native",)

    def __init__(
        self,
        vertices: int,
        edges: Iterable[Any] = (),
        *,
        directed: bool | None = False,
        name: str | None = None,
        weights: ArrayLike | None = None,
        edge_labels: ArrayLike | None = None,
        edge_attributes: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        vertex_attributes: ArrayLike | None = None,
        custom_attribute: ArrayLike | None = None,
        start: ArrayLike | None = None,
        stop: ArrayLike | None = None,
        vertex_fields: Mapping[str, Iterable[Any]] | None = None,
        edge_fields: Mapping[str, Iterable[Any]] | None = None,
    ) -> None:
        ends = edges if isinstance(edges, np.ndarray) else np.asarray(list(edges))
        natural = ends.dtype.kind == "u" or (ends.dtype.kind == "i" and ends.min(initial=0) >= 0)
        if ends.size and not (natural and ends.shape[1:] == (2,)):
            raise GraphError("edges must be pairs of whole numbers from 0, in the shape (edges, 2)")
        if vertices < 0:
            raise GraphError(f"a graph cannot have {vertices} vertices")
        custom = None if custom_attribute is None else [operator.index(value) for value in np.ravel(custom_attribute)]
        self._native = _native.Graph(
            vertices,
            ends.astype(np.uintp).reshape(-1, 2),
            directed,
            name,
            (_reals(weights, "weights", 1), _labels(edge_labels), _reals(edge_attributes, "edge attributes", 2)),
            (
                _labels(labels),
                _reals(vertex_attributes, "vertex attributes", 2),
                custom,
                _reals(start, "start weights", 1),
                _reals(stop, "stop weights", 1),
            ),
            (_fields(vertex_fields), _fields(edge_fields)),
        )

    @classmethod
    def _of(cls, native: _native.Graph) -> Self:
        graph = cls.__new__(cls)
        graph._native = native
        return graph

    @property
    def name(self) -> str | None:
        return self._native.name()

    @property
    def vertex_count(self) -> int:
        return self._native.vertex_count()

    @property
    def directed(self) -> bool:
        return self._native.is_directed()

    @property
    def edges(self) -> list[tuple[int, int, float]]:
        """Every edge once, as (source, target, weight)."""
        return self._native.edges()

    @property
    def labels(self) -> NDArray[np.int64] | None:
        """A row for each vertex. Text stands as its code."""
        return self._native.labels()

    @property
    def vertex_attributes(self) -> Floats | None:
        return self._native.vertex_attributes()

    @property
    def vertex_fields(self) -> dict[str, NDArray[np.int64] | Floats | list[list[int]]]:
        """By name, a row or a list for each vertex. Text stands as its code."""
        return self._native.fields()

    @property
    def edge_field_names(self) -> list[str]:
        return self._native.edge_field_names()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._native == other._native

    def __hash__(self) -> int:
        return hash((self.name, self.vertex_count))

    def __repr__(self) -> str:
        name = "" if self.name is None else f" {self.name!r}"
        return f"<Graph{name} with {self.vertex_count} vertices and {len(self.edges)} edges>"

    def __getstate__(self) -> str:
        return self._native.to_json()

    def __setstate__(self, state: str) -> None:
        self._native = _native.Graph.from_json(state)


def _shaped(values: NDArray[Any], what: str, axes: int) -> NDArray[Any]:
    if not 1 <= values.ndim <= axes:
        raise GraphError(f"the {what} have the shape {values.shape}; give one {'row' if axes > 1 else 'number'} each")
    return values if values.ndim == axes else values[:, None]


def _reals(values: ArrayLike | None, what: str, axes: int) -> Floats | None:
    if values is None:
        return None
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise GraphError(f"the {what} are complex; they must be real")
    return _shaped(np.require(array, np.float64, ["C", "A"]), what, axes)


def _labels(values: ArrayLike | None) -> NDArray[np.int64] | None:
    if values is None:
        return None
    array = _shaped(np.asarray(values), "labels", 2)
    if np.can_cast(array.dtype, np.int64):
        return array.astype(np.int64, order="C")
    # As floats, large integers would run together.
    cells = (np.asarray(values, object) if array.dtype.kind == "f" else array).ravel().tolist()
    if any(cell is None or cell != cell for cell in cells):
        raise GraphError("a label is None or NaN; give every vertex or edge one")
    return _native.label_codes([str(cell) for cell in cells]).reshape(array.shape)


def _fields(fields: Mapping[str, Iterable[Any]] | None) -> list[tuple[str, Any]]:
    converted = []
    for name, values in (fields or {}).items():
        try:
            converted.append((name, _field(values)))
        except (ValueError, TypeError) as cause:
            raise GraphError(f"the field {name!r}: {cause}") from None
    return converted


def _field(values: Iterable[Any]) -> Any:
    """Rows of labels or of reals, or else the labels of all lists and the length of each."""
    if isinstance(values, str | Mapping):
        raise GraphError(f"give a sequence with a value for each vertex or edge, not a {type(values).__name__}")
    if isinstance(values, np.ndarray) and values.dtype != object:
        return _reals(values, "values", 2) if values.dtype.kind in "fc" else _labels(values)
    items = list(values)
    kinds = set(map(type, items))
    rows = None
    if any(issubclass(kind, _SEQUENCES) for kind in kinds):
        rows = [list(item) if isinstance(item, _SEQUENCES) and np.iterable(item) else [item] for item in items]
    cells = items if rows is None else list(itertools.chain.from_iterable(rows))
    cell_kinds = set(map(type, cells))
    if any(issubclass(kind, (list, tuple, set, frozenset, Mapping)) for kind in cell_kinds):
        raise GraphError("a value is nested; give each a label, a number, or a flat sequence of them")
    is_real = any(issubclass(kind, Real) and not issubclass(kind, Integral) for kind in cell_kinds)
    if is_real and any(issubclass(kind, str) for kind in cell_kinds):
        raise GraphError("it has both text and real numbers; give all as text, or all as numbers")
    if rows is not None and not is_real and any(issubclass(kind, list | set | frozenset) for kind in kinds):
        codes = _labels(cells)
        return [] if codes is None else codes.ravel().tolist(), list(map(len, rows))
    if rows is not None and len(set(map(len, rows))) > 1:
        raise GraphError("its rows differ in length; give any number of labels as a list of integers or text")
    return _reals(rows or items, "values", 2) if is_real else _labels(rows or items)
