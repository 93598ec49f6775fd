"""Data sets from files."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import warn
from ._graph import Graph

Path = str | os.PathLike[str]


class Dataset(NamedTuple):
    """Graphs in the order of their file. The targets are integers, reals or text, or None if the file has none."""

    graphs: list[Graph]
    targets: NDArray[Any] | None


def load(
    path: Path,
    *,
    directed: bool | None = None,
    read_as: Literal["edge-list", "matrix", "named-matrix"] | None = None,
    graph_field: str | None = None,
    vertex_table: Path | None = None,
    class_table: Path | None = None,
    class_field: str | None = None,
    smiles_field: str | None = None,
    name_field: str | None = None,
    vertex_label_field: str | None = None,
    edge_label_field: str | None = None,
    weight_field: str | None = None,
    vertex_attribute_fields: Sequence[str] = (),
    edge_attribute_fields: Sequence[str] = (),
    vertex_fields: Sequence[str] = (),
    edge_fields: Sequence[str] = (),
    label_by_id: bool = False,
    elements: bool = False,
    threshold: float | None = None,
    negative_weights: Literal["keep", "abs", "drop"] | None = None,
    keep_diagonal: bool = False,
    missing_as_zero: bool = False,
    symmetrize: Literal["mean", "max", "min", "sum"] | None = None,
    needs_labels: bool = True,
    drop_hydrogens: bool = False,
    perceive: bool = False,
    skip_unreadable: bool = False,
    skip_missing_targets: bool = False,
) -> Dataset:
    """Reads a TU or OGB set, an edge table, adjacency matrices, SMILES, SDF or GraphML, from a file, folder or zip.

    The options are those of docs/formats.md. `vertex_fields` and `edge_fields` name the columns or GraphML keys that
    a kernel expression is to read. With `skip_unreadable`, a graph that cannot be read is left out together with its
    target, and named in a warning. With `skip_missing_targets`, those without a target are left out and counted.
    With `needs_labels=False`, a graph in which only some vertices have a label is read without labels, not refused.
    """
    options = dict(locals())
    os.stat(path)
    graphs, targets, unreadable, notes = _native.read(path, options)
    for note in notes + [f"skipped graph {graphs[index].name()!r}: {reason}" for index, reason in unreadable]:
        warn(note)
    skipped = dict(unreadable)
    kept = [index for index in range(len(graphs)) if index not in skipped]
    if targets and (missing := sum(not targets[index] for index in kept)) and skip_missing_targets:
        warn(f"left out {missing} of {len(graphs)} graphs, which have no target")
        kept = [index for index in kept if targets[index]]
    values = None if targets is None else typed([targets[index] for index in kept])
    return Dataset([Graph._of(graphs[index]) for index in kept], values)


def typed(texts: list[str]) -> NDArray[Any]:
    # Python would read 1_2 as twelve.
    for kind in () if any("_" in text for text in texts) else (np.int64, np.float64):
        with contextlib.suppress(ValueError, OverflowError):
            return np.array(texts, kind)
    return np.array(texts)
