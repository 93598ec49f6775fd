"""How a kernel's values depend on its numbers, and which vertices make them."""

import itertools
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._convert import convert
from ._errors import bad_option
from ._gram import fit_block
from ._graph import Floats
from ._model import fit_kernel, progress, settle
from ._options import Options


class Parameter(NamedTuple):
    """A number of the kernel. The `name` is such as "lambda", "vertex delta(element)" or "start element=C"."""

    name: str
    value: float
    kind: Literal["lambda", "stop-probability", "number", "mismatch", "gamma", "end-weight"]


class Gradient(NamedTuple):
    """A matrix, and its derivatives by parameter, row and column."""

    values: Floats
    derivatives: Floats
    parameters: list[Parameter]


class ByVertex(NamedTuple):
    """A matrix, and for each row's graph an array by vertex and column, which adds up to that row."""

    values: Floats
    shares: list[Floats]


def parameters(graphs: Iterable[Any], **options: Any) -> list[Parameter]:
    """The numbers that derivatives are taken by, for the kernel fitted on these graphs.

    They are λ, or Q for the marginalized kernel; each number written in the vertex kernel, and then in the edge
    kernel; and the weights of a start and of a stop table.
    """
    chosen = _with_one_lambda(options)
    return [Parameter(*parameter) for parameter in fit_kernel(convert(graphs, chosen), chosen).here().parameters()]


def gradient(
    graphs: Iterable[Any],
    against: Iterable[Any] | None = None,
    *,
    rows: slice = slice(None),
    columns: slice = slice(None),
    **options: Any,
) -> Gradient:
    """Like `gram`, with the derivative of each entry by each of the `parameters`."""
    chosen = _with_one_lambda(options)
    model, block = fit_block(graphs, against, rows, columns, chosen)
    with progress(chosen) as show:
        outcome, derivatives = model.gradient(*block, show)
    values, _ = settle(outcome, chosen.skip_refused)
    return Gradient(values, derivatives, [Parameter(*parameter) for parameter in model.parameters()])


def weighted_gradient(
    graphs: Iterable[Any],
    against: Iterable[Any] | None = None,
    *,
    weights: ArrayLike,
    rows: slice = slice(None),
    columns: slice = slice(None),
    **options: Any,
) -> Floats:
    """Σ weights[i, j] ∂K[i, j]/∂θ for each of the `parameters`, in memory that does not grow with their number."""
    chosen, matrix = _with_one_lambda(options), np.asarray(weights)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise bad_option("weights", f"give a matrix of real numbers, not {matrix.dtype} in the shape {matrix.shape}")
    model, block = fit_block(graphs, against, rows, columns, chosen)
    with progress(chosen) as show:
        outcome = model.weighted_gradient(*block, np.require(matrix, np.float64, ["C", "A"]), show)
    return settle(outcome, chosen.skip_refused)[0]


def by_vertex(
    graphs: Iterable[Any],
    against: Iterable[Any] | None = None,
    *,
    rows: slice = slice(None),
    columns: slice = slice(None),
    **options: Any,
) -> ByVertex:
    """Like `gram`, with each entry split by the vertex of the row's graph that walks start at, in the input's order."""
    chosen = _with_one_lambda(options)
    model, block = fit_block(graphs, against, rows, columns, chosen)
    with progress(chosen) as show:
        outcome, shares, starts = model.by_vertex(*block, show)
    values, _ = settle(outcome, chosen.skip_refused)
    return ByVertex(values, [shares[start:stop] for start, stop in itertools.pairwise(starts)])


def alignment(first: Any, second: Any, **options: Any) -> Floats:
    """The value of two graphs, split by the pair of vertices that walks start at: a row for each vertex of `first`,
    and a column for each of `second`. The two decide the automatic choices."""
    chosen = _with_one_lambda(options)
    pair = convert([first, second], chosen)
    return fit_kernel(pair, chosen).here().alignment(*pair)


def _with_one_lambda(options: dict[str, Any]) -> Options:
    chosen = Options(**options)
    if chosen._has_lambda_axis():
        raise bad_option("lam", "derivatives and shares take one value")
    return chosen
