"""Gram matrices and features as lazy Dask arrays, for many machines and for results larger than memory."""

import dataclasses
import hashlib
import itertools
import pickle
import warnings
from collections.abc import Iterable
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Alias, DataNode, Task, TaskRef
from distributed import get_worker

from . import _native
from ._convert import convert
from ._errors import SusanWarning, bad_option
from ._gram import Span
from ._graph import Floats, Graph
from ._model import ADVICE, Model, fit_features, fit_kernel, flag, settle
from ._options import FeatureOptions, Options

__all__ = ["features", "gram"]

# A sample that has missed graphs is fitted to this share of the error, so that one more look at all is mostly enough.
MARGIN = 0.5
# The library refuses a smaller error.
LEAST_ERROR = 1e-10


def gram(graphs: Iterable[Any], against: Iterable[Any] | None = None, *, chunk: int = 2048, **options: Any) -> da.Array:
    """Like `susan_kernel.gram`, in tiles of `chunk` graphs a side.

    This call fits λ and checks every graph; the pairs are left to the workers. Each worker gets the fitted graphs
    once, and a tile below the diagonal is the transpose of the one above.
    """
    chosen = Options(**options)
    own = convert(graphs, chosen)
    fitted = own if against is None else convert(against, chosen)
    rows, columns = _spans(len(own), chunk), _spans(len(fitted), chunk)
    model = fit_kernel(fitted, chosen)
    nothing, _ = settle(
        model.here().block(None if against is None else own, (0, len(own)), (0, 0), None), chosen.skip_refused
    )
    batches = [] if against is None else _batches(own, rows)
    has_axis = chosen._has_lambda_axis()
    name, tasks = _start("gram", model, batches, chunk, has_axis)

    lead = (0,) if has_axis else ()
    for (i, row_span), (j, column_span) in itertools.product(enumerate(rows), enumerate(columns)):
        key, batch = (name, *lead, i, j), TaskRef((f"graphs-{name}", i)) if batches else None
        if batches or i <= j:
            # Under a name of their own, the scheduler spreads the tiles instead of keeping them with the model.
            tile = (f"tile-{name}", i, j)
            tasks[tile] = Task(tile, _tile, TaskRef(f"model-{name}"), batch, row_span, column_span, has_axis)
            tasks[key] = Alias(key, tile)
        else:
            tasks[key] = Task(key, np.swapaxes, TaskRef((f"tile-{name}", j, i)), -1, -2)
    chunks = ((len(nothing),),) * has_axis + (_sizes(rows), _sizes(columns))
    return da.Array(tasks, name, chunks, meta=np.empty((0,) * len(chunks)))


def features(
    graphs: Iterable[Any], against: Iterable[Any] | None = None, *, chunk: int = 2048, **options: Any
) -> da.Array:
    """The features of `SusanFeatures`, in blocks of `chunk` rows.

    This call fits the map on `against`, or else on all the graphs, with the help of the workers. They then apply it.
    Only a map that was fitted on a graph is certain to hold `error` for it; a worker warns of any other.
    """
    chosen = FeatureOptions(**options)
    own = convert(graphs, chosen)
    rows = _spans(len(own), chunk)
    model, width = _fit_map(own if against is None else convert(against, chosen), chosen, chunk)
    name, tasks = _start("features", model, _batches(own, rows), chunk, chosen.skip_refused)
    for i, (first, _) in enumerate(rows):
        inputs = TaskRef(f"model-{name}"), TaskRef((f"graphs-{name}", i))
        tasks[name, i, 0] = Task((name, i, 0), _rows, *inputs, first, chosen.error, chosen.skip_refused)
    return da.Array(tasks, name, (_sizes(rows), (width,)), meta=np.empty((0, 0)))


def _fit_map(graphs: list[_native.Graph], options: FeatureOptions, chunk: int) -> tuple[Model, int]:
    """The map and its width. It is fitted here, on a sample to which the workers add the graphs that it misses."""
    if len(graphs) <= chunk:
        model, values, *_ = fit_features(graphs, options)
        return model, values.shape[1]
    spans, for_sample = _spans(len(graphs), chunk), _frozen(graphs, options)
    batches, sample = _batches(graphs, spans), np.linspace(0, len(graphs) - 1, chunk, dtype=int)
    for turn in itertools.count():
        # Those would name graphs by their places in the sample. The workers give them again.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SusanWarning)
            model, values, _, _, landmarks = fit_features([graphs[place] for place in sample], for_sample)
        if turn > 0 and len(landmarks) == options.max_rank:
            break
        name, tasks = _start("bounds", model, batches)
        for i in range(len(spans)):
            tasks[name, i] = Task((name, i), _bounds, TaskRef(f"model-{name}"), TaskRef((f"graphs-{name}", i)))
        bounds = np.nan_to_num(da.Array(tasks, name, (_sizes(spans),), meta=np.empty(0)).compute())
        bounds[sample] = 0
        if bounds.max() <= options.error:
            break
        for_sample.error = max(MARGIN * options.error, LEAST_ERROR)
        worst = np.argsort(-bounds)[: len(sample)]
        sample = np.union1d(sample, worst[bounds[worst] > for_sample.error])
    return model, values.shape[1]


def _frozen(graphs: list[_native.Graph], options: FeatureOptions) -> FeatureOptions:
    """Checks all the graphs, and returns the options under which a sample has their kernel."""
    nothing = fit_kernel(graphs, options).here().block(None, (0, len(graphs)), (0, 0), None)
    settings = settle(nothing, options.skip_refused)[1]
    lam = settings["lambdas"][0] if settings["automatic_lambda"] else options.lam
    attribute = {name: settings[name] for name in ("attribute", "bandwidth") if settings["automatic_attribute"]}
    return dataclasses.replace(options, lam=lam, skip_refused=True, progress=False, **attribute)


def _spans(count: int, chunk: int) -> list[Span]:
    if not isinstance(chunk, int | np.integer) or chunk < 1:
        raise bad_option("chunk", f"{chunk!r} is not a whole number from 1")
    return [(start, min(start + chunk, count)) for start in range(0, max(count, 1), chunk)]


def _sizes(spans: list[Span]) -> tuple[int, ...]:
    return tuple(stop - start for start, stop in spans)


def _batches(graphs: list[_native.Graph], spans: list[Span]) -> list[bytes]:
    return [pickle.dumps([Graph._of(graph) for graph in graphs[start:stop]]) for start, stop in spans]


def _start(kind: str, model: Model, batches: list[bytes], *settings: object) -> tuple[str, dict[Any, Any]]:
    """A name, and the inputs as tasks. The scheduler keeps those, so unlike scattered data they outlive a worker."""
    digest = hashlib.sha256(pickle.dumps((model.saved(), model.runtime, batches, settings)))
    name = f"susan-{kind}-{digest.hexdigest()[:32]}"
    inputs: dict[Any, object] = {(f"graphs-{name}", i): batch for i, batch in enumerate(batches)}
    inputs[f"model-{name}"] = Model(model.saved(), model.runtime)
    return name, {key: DataNode(key, value) for key, value in inputs.items()}


def _on_worker(model: Model) -> _native.Model:
    """A worker's tasks share one pool with as many threads as the worker has."""
    try:
        threads = get_worker().state.nthreads
    except ValueError:
        threads = None
    return model.here(threads)


def _unpacked(batch: bytes) -> list[_native.Graph]:
    return [graph._native for graph in pickle.loads(batch)]


def _tile(model: Model, batch: bytes | None, rows: Span, columns: Span, has_axis: bool) -> Floats:
    new, rows = (None, rows) if batch is None else (_unpacked(batch), (0, rows[1] - rows[0]))
    values, report, cautions, _refused_up_front = _on_worker(model).block(new, rows, columns, None)
    settle((values, report, cautions, []), True, ADVICE)
    return values if has_axis else values[0]


def _bounds(model: Model, batch: bytes) -> Floats:
    return _on_worker(model).transform(_unpacked(batch), 0, None)[1]


def _rows(model: Model, batch: bytes, first: int, error: float, skip_refused: bool) -> Floats:
    outcome, bounds = _on_worker(model).transform(_unpacked(batch), first, None)
    values, _ = settle(outcome, skip_refused, ADVICE)
    flag(bounds, error, first)
    return values
