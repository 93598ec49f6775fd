"""Other libraries' graphs, recognised by their methods so that none of those libraries is imported."""

import itertools
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._conversion import Remarks, Wanted, listed_keys, name_of
from ._errors import GraphError
from ._graph import Graph
from ._keyed import from_keyed, is_keyed
from ._load import Dataset
from ._molecule import from_rdkit, is_rdkit
from ._options import Options

# A matrix this close to its transpose, as `numpy.corrcoef` returns it, is meant to be symmetric.
ASYMMETRY = 1e-5


def convert(graphs: Iterable[Any], options: Options) -> list[_native.Graph]:
    if isinstance(graphs, Dataset):
        graphs = graphs.graphs
    if isinstance(graphs, str | os.PathLike):
        raise TypeError("give a list of graphs or SMILES, not a path or one text; susan_kernel.load(path) reads a file")
    if tuple(getattr(graphs, "shape", ()))[1:] == (1,) and np.asarray(graphs).dtype.kind in "OU":
        # One column of a table, as scikit-learn passes it on.
        column = np.asarray(graphs)[:, 0]
        graphs = column if all(isinstance(cell, str) or is_rdkit(cell) for cell in column) else graphs
    elif hasattr(graphs, "columns"):
        raise TypeError("give one column of the table, such as table['smiles']")
    is_matrix = len(getattr(graphs, "shape", ())) == 2 and getattr(graphs, "dtype", object) != np.dtype(object)
    if (
        is_matrix
        or isinstance(graphs, Graph)
        or is_rdkit(graphs)
        or is_keyed(graphs)
        or hasattr(type(graphs), "edge_index")
    ):
        raise TypeError("give a list of graphs; for a single one, [graph]")
    converted, remarks = [], Remarks()
    wanted = Wanted(*_native.field_names(options._for_library()))
    for index, graph in enumerate(_with_smiles_parsed(graphs, options)):
        try:
            converted.append(_native_of(graph, options, wanted, remarks))
        except (ValueError, TypeError, OverflowError) as cause:
            name = name_of(graph)
            error = GraphError(
                f"{f'graph {name!r} (index {index})' if name else f'the graph at index {index}'}: {cause}"
            )
            error.index, error.name = index, name
            raise error from None
    remarks.say()
    return converted


class _BadSmiles(NamedTuple):
    name: str
    problem: str


def _with_smiles_parsed(graphs: Iterable[Any], options: Options) -> Iterator[Any]:
    """Runs of SMILES are parsed together, on all threads."""
    for is_text, run in itertools.groupby(graphs, lambda graph: isinstance(graph, str)):
        if is_text:
            for text, found in zip(texts := list(run), _native.from_smiles(texts, options.threads), strict=True):
                yield _BadSmiles(str(text[:60]), found) if isinstance(found, str) else Graph._of(found)
        else:
            yield from run


def _native_of(graph: Any, options: Options, wanted: Wanted, remarks: Remarks) -> _native.Graph:
    if isinstance(graph, _BadSmiles):
        raise GraphError(f"the SMILES {graph.problem}")
    if is_rdkit(graph):
        return from_rdkit(graph)
    return (graph if isinstance(graph, Graph) else _one(graph, options, wanted, remarks))._native


def _is_matrix(graph: Any) -> bool:
    if isinstance(graph, list):
        return bool(graph) and all(isinstance(row, list) and row and isinstance(row[0], Number) for row in graph)
    return hasattr(graph, "tocsr") or (hasattr(graph, "__array__") and np.ndim(graph) == 2)


def _one(graph: Any, options: Options, wanted: Wanted, remarks: Remarks) -> Graph:
    if is_keyed(graph):
        return from_keyed(graph, options, wanted, remarks)
    if hasattr(graph, "edge_index"):
        return _from_geometric(graph, options, wanted, remarks)
    if hasattr(graph, "get_adjacency_matrix"):
        labels = [
            graph.get_labels(label_type=kind, purpose="adjacency", return_none=True) for kind in ("vertex", "edge")
        ]
        return _from_grakel(options, wanted, graph.get_adjacency_matrix(), *labels)
    if _is_matrix(graph):
        return _from_grakel(options, wanted, graph)
    is_short = isinstance(graph, list | tuple | np.ndarray) and 1 <= len(graph) <= 3
    # A bare list of edges is no graph: it does not say which vertices have none.
    if is_short and (isinstance(graph[-1], Mapping) or not isinstance(graph[0], tuple | Number)):
        return _from_grakel(options, wanted, *graph)
    raise GraphError(
        f"this {type(graph).__name__} is no graph; give a SMILES, an RDKit molecule, a NetworkX or igraph graph, an "
        "adjacency matrix, a PyTorch Geometric Data, GraKeL's [edges, labels] or a susan_kernel.Graph"
    )


def _one_hot_decoded(table: NDArray[Any]) -> NDArray[Any]:
    is_one_hot = (
        table.ndim == 2
        and table.dtype.kind == "f"
        and ((table == 0) | (table == 1)).all()
        and (table.sum(1) == 1).all()
    )
    return table.argmax(axis=1) if is_one_hot and table.shape[1] > 1 else table


def _unnamed(values: Any, wants_reals: bool) -> tuple[Any, Any]:
    """Labels and attributes from data that may be either. What the kernel asks for decides, and then their type."""
    if values is None or wants_reals:
        return None, values
    table = _one_hot_decoded(np.asarray(values))
    is_real = table.dtype.kind == "f" and (table.ndim > 1 or (table % 1 > 0).any())
    return (None, table) if is_real else (table, None)


def _wants_reals(options: Options, wanted: Wanted) -> tuple[bool, bool]:
    by_column = options.edge_weight not in (None, "given", "none")
    return "attributes" in wanted.of_vertices, "attributes" in wanted.of_edges or by_column


def _ends_in_one_hot(table: NDArray[Any]) -> bool:
    """As `TUDataset` joins real attributes and labels."""
    if table.ndim != 2 or table.dtype.kind != "f":
        return False
    backwards = table[:, ::-1]
    is_binary = np.logical_and.accumulate(((backwards == 0) | (backwards == 1)).all(0))
    sums_to_one = (backwards.cumsum(1) == 1).all(0)
    # A column of ones is no set of labels.
    return bool((is_binary & sums_to_one & (backwards.any(0).cumsum() > 1)).any())


def _from_geometric(data: Any, options: Options, wanted: Wanted, remarks: Remarks) -> Graph:
    def field(name: Hashable, needed: bool = True) -> Any:
        values = getattr(data, str(name), None)
        if values is None and needed:
            known = f"; its fields are {sorted(data.keys())}" if callable(getattr(data, "keys", None)) else ""
            raise GraphError(f"it has no field {name!r}{known}")
        if hasattr(values, "detach"):
            return values.detach().cpu().numpy()  # type: ignore[union-attr]
        return None if values is None else np.asarray(values)

    def named(names: list[str]) -> dict[str, Any]:
        # Lists of labels differ in length, so they are no array.
        return {
            name: values if isinstance(values := getattr(data, name, None), list) else field(name) for name in names
        }

    def pair(usual: str, label: Hashable, attributes: Sequence[Hashable], wants_reals: bool) -> tuple[Any, Any]:
        labels, reals = _unnamed(field(usual, needed=False), wants_reals)
        if reals is not None and not wants_reals and label is None and _ends_in_one_hot(reals):
            remarks.sentences.add(
                f"the last columns of {usual} look like one-hot labels behind real ones, and all are read as reals; "
                "put the labels in a field of their own, and name it with vertex_label or edge_label"
            )
        return (
            labels if label is None else _one_hot_decoded(field(label)),
            np.column_stack([field(name) for name in attributes]) if attributes else reals,
        )

    of_vertices, of_edges = _wants_reals(options, wanted)
    labels, attributes = pair("x", options.vertex_label, listed_keys(options.vertex_attributes), of_vertices)
    edge_labels, edge_attributes = pair("edge_attr", options.edge_label, listed_keys(options.edge_attributes), of_edges)
    weights = field("edge_weight", needed=False) if options.weight is None else field(options.weight)
    # These are where `from_networkx` leaves the keys that count in a NetworkX graph.
    for key, is_replaced in [
        ("weight", weights is not None),
        ("label", options.vertex_label is not None),
        ("edge_label", options.edge_label is not None),
    ]:
        is_named = key in (options.vertex_label, options.edge_label) or (key != "label" and key in wanted.of_edges)
        if getattr(data, key, None) is not None and not is_replaced and not is_named:
            remarks.unread.add(key)
    vertex_fields, edge_fields = map(named, wanted.named(lambda name: getattr(data, name, None) is not None))
    return Graph(
        data.num_nodes or 0,
        field("edge_index").T,
        directed=options.directed,
        name=name_of(data),
        weights=None if weights is None else weights.ravel(),
        labels=labels,
        vertex_attributes=attributes,
        edge_labels=edge_labels,
        edge_attributes=edge_attributes,
        vertex_fields=vertex_fields,
        edge_fields=edge_fields,
    )


def _matrix_edges(matrix: Any, directed: bool | None) -> tuple[int, NDArray[Any], NDArray[Any]]:
    matrix = matrix.tocsr() if hasattr(matrix, "tocsr") else np.asarray(np.ma.filled(matrix, 0))
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise GraphError(f"an adjacency matrix is square, not {matrix.shape}; edges are given as tuples")
    ends, weights = _entries(matrix)
    if not directed and weights.dtype.kind == "f" and (weights != weights[:1]).any() and np.isfinite(weights).all():
        gap = abs(matrix - matrix.T).max()
        if 0 < gap <= ASYMMETRY * abs(weights).max():
            ends, weights = _entries(matrix / 2 + matrix.T / 2)
    return matrix.shape[0], ends, weights


def _entries(matrix: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The places and values of those that are not zero, in an array or in compressed rows."""
    if isinstance(matrix, np.ndarray):
        return np.argwhere(matrix), matrix[matrix != 0]
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    sources, kept = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr)), matrix.data != 0
    return np.column_stack([sources, matrix.indices])[kept], matrix.data[kept]


def _listed_edges(structure: Any) -> tuple[list[Hashable], list[tuple[Any, ...]]]:
    """The vertices that GraKeL's dictionaries name apart from edges, and edges as (u, v) or (u, v, weight)."""
    if not isinstance(structure, Mapping):
        edges = list(structure)
        if not all(isinstance(edge, tuple) and len(edge) in (2, 3) for edge in edges):
            raise GraphError("edges are tuples (u, v) or (u, v, weight)")
        return [], edges
    if all(isinstance(value, Number) for value in structure.values()):
        return [], [(u, v, weight) for (u, v), weight in structure.items()]
    rows = structure.items()
    return list(structure), [(u, v, row[v]) if isinstance(row, Mapping) else (u, v) for u, row in rows for v in row]


def _from_grakel(
    options: Options, wanted: Wanted, structure: Any, labels: Any = None, edge_labels: Any = None
) -> Graph:
    labels = {} if labels is None else labels if isinstance(labels, Mapping) else dict(enumerate(labels))
    vertices: Sequence[Hashable]
    if _is_matrix(structure):
        count, ends, weights = _matrix_edges(structure, options.directed)
        vertices = range(count)
        if len(labels) > count:
            raise GraphError(f"{len(labels)} labels were given for {count} vertices")
    else:
        named, edges = _listed_edges(structure)
        listed = [end for edge in edges for end in edge[:2]]
        vertices = list(dict.fromkeys(itertools.chain(labels, named, listed)))
        index = {vertex: place for place, vertex in enumerate(vertices)}
        ends = np.array([index[end] for end in listed], np.intp).reshape(-1, 2)
        weights = np.array([edge[2] if len(edge) > 2 else 1 for edge in edges])
    try:
        vertex_values = [labels[vertex] for vertex in vertices] if labels else None
        pairs = [(vertices[u], vertices[v]) for u, v in ends.tolist()] if edge_labels else []
        edge_values = [edge_labels[(v, u) if (u, v) not in edge_labels else (u, v)] for u, v in pairs] or None
    except KeyError as missing:
        raise GraphError(f"{missing} has no label, though others have") from None
    of_vertices, of_edges = _wants_reals(options, wanted)
    vertex_data, edge_data = _unnamed(vertex_values, of_vertices), _unnamed(edge_values, of_edges)
    return Graph(
        len(vertices),
        ends,
        directed=options.directed,
        weights=None if (weights == 1).all() else weights,
        labels=vertex_data[0],
        vertex_attributes=vertex_data[1],
        edge_labels=edge_data[0],
        edge_attributes=edge_data[1],
    )
