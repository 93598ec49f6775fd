"""A matrix in one call."""

from collections.abc import Iterable
from typing import Any

from . import _native
from ._convert import convert
from ._errors import bad_option
from ._graph import Floats
from ._model import fit_kernel, progress, settle
from ._options import Options

Span = tuple[int, int]


def gram(
    graphs: Iterable[Any],
    against: Iterable[Any] | None = None,
    *,
    rows: slice = slice(None),
    columns: slice = slice(None),
    **options: Any,
) -> Floats:
    """The Gram matrix of `graphs`, or a row for each of them and a column for each graph of `against`.

    It takes the `Options`. The columns' graphs decide the automatic choices, whatever block is asked for.
    A sequence for `lam` is computed in one run, and gives the result a leading axis.
    """
    chosen = Options(**options)
    model, block = fit_block(graphs, against, rows, columns, chosen)
    with progress(chosen) as show:
        outcome = model.block(*block, show)
    values, _ = settle(outcome, chosen.skip_refused)
    return values if chosen._has_lambda_axis() else values[0]


def fit_block(
    graphs: Iterable[Any], against: Iterable[Any] | None, rows: slice, columns: slice, options: Options
) -> tuple[_native.Model, tuple[list[_native.Graph] | None, Span, Span]]:
    """The kernel fitted on the columns' graphs, and the block as its methods take it."""
    own = convert(graphs, options)
    fitted = own if against is None else convert(against, options)
    block = None if against is None else own, _span("rows", rows, len(own)), _span("columns", columns, len(fitted))
    return fit_kernel(fitted, options).here(), block


def _span(name: str, part: slice, count: int) -> Span:
    if not isinstance(part, slice) or part.step not in (None, 1):
        raise bad_option(name, "give a slice without a step, as in slice(0, 100)")
    start, stop, _ = part.indices(count)
    return start, max(start, stop)
