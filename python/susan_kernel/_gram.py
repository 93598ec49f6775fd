"""A matrix in one call."""

from collections.abc import Iterable
from typing import Any

from ._convert import convert
from ._errors import bad_option
from ._graph import Floats
from ._model import fit_kernel, progress, settle
from ._options import Options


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
    own = convert(graphs, chosen)
    fitted = own if against is None else convert(against, chosen)
    block = _span("rows", rows, len(own)), _span("columns", columns, len(fitted))
    model = fit_kernel(fitted, chosen)
    with progress(chosen) as show:
        outcome = model.here().block(None if against is None else own, *block, show)
    values, _ = settle(outcome, chosen.skip_refused)
    return values if chosen._has_lambda_axis() else values[0]


def _span(name: str, part: slice, count: int) -> tuple[int, int]:
    if not isinstance(part, slice) or part.step not in (None, 1):
        raise bad_option(name, "give a slice without a step, as in slice(0, 100)")
    start, stop, _ = part.indices(count)
    return start, max(start, stop)
