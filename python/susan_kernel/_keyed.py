"""Graphs whose vertices and edges each have a dictionary of data: those of NetworkX and igraph."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._conversion import Remarks, Wanted, listed_keys, name_of
from ._errors import GraphError
from ._graph import Graph
from ._options import Options

Rows = list[Mapping[Hashable, Any]]


class _Keyed(NamedTuple):
    name: str | None
    nodes: Sequence[Hashable]
    ends: NDArray[np.uintp]
    vertex_data: Rows
    edge_data: Rows
    has_parallel_edges: bool


def is_keyed(graph: Any) -> bool:
    return hasattr(graph, "is_multigraph") or hasattr(graph, "get_edgelist")


def _of_networkx(graph: Any) -> _Keyed:
    # The edge view is slower than these rows, which list an undirected edge from both ends.
    adjacency, nodes, flat = dict(graph.adjacency()), dict(graph.nodes(data=True)), itertools.chain.from_iterable
    index = dict(zip(nodes, itertools.count()))
    neighbours = [adjacency[node] for node in nodes]
    edge_data = list(flat([row.values() for row in neighbours]))
    ends = np.empty((len(edge_data), 2), np.uintp)
    ends[:, 0] = np.arange(len(nodes)).repeat(list(map(len, neighbours)))
    ends[:, 1] = list(map(index.__getitem__, flat(neighbours)))
    distinct = len(ends)
    if graph.is_multigraph():
        ends = ends.repeat(list(map(len, edge_data)), axis=0)
        edge_data = list(flat(parallel.values() for parallel in edge_data))
    return _Keyed(name_of(graph), list(nodes), ends, list(nodes.values()), edge_data, len(ends) > distinct)


def _of_igraph(graph: Any) -> _Keyed:
    def rows(sequence: Any) -> Rows:
        columns = {key: sequence[key] for key in sequence.attributes()}
        # igraph fills the gaps of a column with None, or with NaN when it reads a file.
        return [
            {key: values[at] for key, values in columns.items() if values[at] is not None and values[at] == values[at]}
            for at in range(len(sequence))
        ]

    name = str(graph["name"]) if "name" in graph.attributes() else None
    ends = np.array(graph.get_edgelist(), np.uintp).reshape(-1, 2)
    return _Keyed(name, range(graph.vcount()), ends, rows(graph.vs), rows(graph.es), graph.has_multiple())


def from_keyed(graph: Any, options: Options, wanted: Wanted, remarks: Remarks) -> Graph:
    is_networkx = hasattr(graph, "is_multigraph")
    name, nodes, ends, vertex_data, edge_data, has_parallel_edges = (_of_networkx if is_networkx else _of_igraph)(graph)
    if has_parallel_edges:
        remarks.sentences.add(
            "parallel edges were merged, so each counts once; give one a weight if their number matters"
        )

    def column(rows: Rows, key: Hashable) -> list[Any]:
        try:
            return [row[key] for row in rows]
        except KeyError:
            place = next(place for place, row in enumerate(rows) if key not in row)
            owner = (
                f"node {nodes[place]!r}" if rows is vertex_data else f"edge {tuple(nodes[end] for end in ends[place])}"
            )
            raise GraphError(f"{owner} has no {key!r}; its keys are {list(rows[place])}") from None

    def labels(rows: Rows, key: Hashable, keys: set[Hashable], needed: bool) -> list[Any] | None:
        if key is not None:
            return column(rows, key)
        return column(rows, "label") if "label" in keys and (needed or all("label" in row for row in rows)) else None

    def attributes(rows: Rows, keys: Sequence[Hashable]) -> NDArray[Any] | None:
        return np.column_stack([column(rows, key) for key in keys]) if keys else None

    vertex_keys, edge_keys = set[Hashable]().union(*vertex_data), set[Hashable]().union(*edge_data)
    weights = None if options.weight is None else column(edge_data, options.weight)
    if weights is None and "weight" in edge_keys:
        weights = [row.get("weight", 1) for row in edge_data]
    vertex_fields, edge_fields = wanted.named(vertex_keys.__contains__)
    # Whoever names a key has looked at the keys.
    if (
        "label" not in vertex_keys
        and not vertex_fields
        and options.vertex_label is None
        and options.vertex_attributes is None
    ):
        # igraph keeps the vertices' ids among their data.
        remarks.unread |= vertex_keys if is_networkx else vertex_keys - {"name", "id", "_nx_name"}
    if (
        not {"label", "weight"} & edge_keys
        and not edge_fields
        and (options.edge_label, options.weight, options.edge_attributes) == (None,) * 3
    ):
        remarks.unread |= edge_keys
    by_label = (
        options.attribute == "label" or (options.attribute, options.bandwidth, options.vertex_kernel) == (None,) * 3
    )
    return Graph(
        len(nodes),
        ends,
        directed=graph.is_directed() and options.directed in (None, True),
        name=name,
        weights=weights,
        labels=labels(vertex_data, options.vertex_label, vertex_keys, by_label or "label" in wanted.of_vertices),
        edge_labels=labels(edge_data, options.edge_label, edge_keys, "label" in wanted.of_edges),
        vertex_attributes=attributes(vertex_data, listed_keys(options.vertex_attributes)),
        edge_attributes=attributes(edge_data, listed_keys(options.edge_attributes)),
        vertex_fields={key: column(vertex_data, key) for key in vertex_fields},
        edge_fields={key: column(edge_data, key) for key in edge_fields},
    )
