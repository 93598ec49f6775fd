"""A fitted model that survives pickling and forks, and what is common to all requests."""

import contextlib
import json
import os
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from . import _native
from ._errors import GraphError, warn
from ._graph import Floats
from ._options import FeatureOptions, Options

Report = dict[str, Any]
# Skipped graphs that a warning names.
NAMED = 5
# Cautions on the choice of kernel. They are said once, up front, or cannot be judged from one tile or one trial.
ADVICE = ("unused", "walks-negligible", "all-alike", "mostly-alike")


Native = TypeVar("Native", _native.Model, _native.Predictor)


class Portable(Generic[Native]):
    """Rebuilds itself from the library's saved form in any process but the one that fitted it.

    Stored pickles call the constructors of its subclasses, so their places and their arguments are fixed.
    """

    _type: type[Native]

    def __init__(self, source: Native | bytes, runtime: dict[str, Any]) -> None:
        self._source: Native | bytes = source
        self.runtime = runtime
        self._native: dict[int, Native] = {} if isinstance(source, bytes) else {source.process: source}
        # By process, because a fork may copy a lock that is held.
        self._locks: dict[int, threading.Lock] = {}

    def saved(self) -> bytes:
        if not isinstance(self._source, bytes):
            self._source = zlib.compress(self._source.to_json(), 1)
        return self._source

    def __reduce__(self) -> tuple[type, tuple[bytes, dict[str, Any]]]:
        return type(self), (self.saved(), self.runtime)

    def here(self, threads: int | None = None) -> Native:
        """`threads` counts where the model has to be rebuilt and names no number itself."""
        process = os.getpid()
        with self._locks.setdefault(process, threading.Lock()):
            if process not in self._native:
                runtime = self.runtime | {"threads": self.runtime["threads"] or threads}
                self._native[process] = self._type.from_json(zlib.decompress(self.saved()), runtime)
        return self._native[process]


class Model(Portable[_native.Model]):
    _type = _native.Model


class Trained(Portable[_native.Predictor]):
    _type = _native.Predictor


def runtime_of(options: Options) -> dict[str, Any]:
    return {"device": options.device, "verify": options.verify, "threads": options.threads, "memory": options.memory}


def fit_kernel(graphs: list[_native.Graph], options: Options) -> Model:
    native, refused = _native.Model.fit(graphs, options._for_library())
    pass_on(refused, options.skip_refused)
    return Model(native, runtime_of(options))


def fit_features(
    graphs: list[_native.Graph], options: FeatureOptions
) -> tuple[Model, Floats, Floats, Report, list[int]]:
    """With the graphs' features and bounds, the report, and the landmarks' positions."""
    with progress(options) as show:
        native, (outcome, bounds), landmarks = _native.Model.fit_features(graphs, options._for_library(), show)
    values, report = settle(outcome, options.skip_refused)
    flag(bounds, options.error)
    return Model(native, runtime_of(options)), values, bounds, report, landmarks


def settle(
    outcome: tuple[Floats, str, list[str], list[GraphError]], skip_refused: bool, quiet: Sequence[str] = ()
) -> tuple[Floats, Report]:
    """Raises a refusal, and turns cautions into warnings unless `quiet` has their kind or their message."""
    values, text, messages, refused = outcome
    pass_on(refused, skip_refused)
    report = json.loads(text)
    for caution, message in zip(report["cautions"], messages, strict=True):
        caution["message"] = message
        if caution["kind"] not in quiet and caution["message"] not in quiet:
            warn(caution["message"])
    return values, report


def pass_on(refused: list[GraphError], skip: bool) -> None:
    if refused and not skip:
        refused[0].add_note(
            f"{len(refused)} in all are refused. skip_refused=True gives them NaN and computes the others"
        )
        raise refused[0]
    if refused:
        warn(f"refused, and given NaN: {len(refused)} of the graphs. " + "; ".join(map(str, refused[:NAMED])))


def flag(bounds: Floats, error: float, first: int = 0) -> None:
    if len(flagged := np.flatnonzero(bounds > error)):
        warn(
            f"{len(flagged)} of the graphs are unlike the landmarks: their bounds reach {bounds[flagged].max():.1e}, "
            f"past error={error:g}. The first are at {(first + flagged[:NAMED]).tolist()}"
        )


@contextlib.contextmanager
def progress(options: Options, unit: str = " pairs") -> Iterator[Callable[[int, int], object] | None]:
    if callable(options.progress) or not options.progress:
        yield options.progress or None
        return
    from tqdm.auto import tqdm

    with tqdm(unit=unit, unit_scale=True) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show
