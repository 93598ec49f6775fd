"""A kernel for scikit-learn's Gaussian processes."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.gaussian_process.kernels import GenericKernelMixin, Hyperparameter, Kernel

from . import _native
from ._convert import convert
from ._errors import bad_option
from ._explain import Parameter
from ._gram import fit_block
from ._graph import Floats, Graph
from ._model import ADVICE, fit_kernel, settle
from ._options import Options

Bounds = tuple[float, float] | Literal["fixed"]

# A line search and a Cholesky factor both need values that are smoother than the usual 1e-6.
TOLERANCE = 1e-9
# The least of a mismatch, a number or Q, and how far γ and λ may move.
SMALL = 1e-3
# The share of the way to divergence that λ may go.
MARGIN = 0.95


class GraphKernel(GenericKernelMixin, Kernel):  # type: ignore[misc]
    """A walk kernel whose `parameters` the optimiser of a `GaussianProcessRegressor` or classifier can tune.

    `for_graphs` makes one. `options` are the `Options` at the current θ, with nothing left automatic, so that
    `susan_kernel.gram(graphs, **kernel.options)` is the same kernel. `parameter_bounds` has each parameter's range or
    "fixed", by name. As everywhere in scikit-learn, θ holds the logarithms of the parameters that are not fixed.
    """

    def __init__(self, options: dict[str, Any], parameter_bounds: dict[str, Bounds]) -> None:
        self.options = options
        self.parameter_bounds = parameter_bounds

    @classmethod
    def for_graphs(cls, graphs: Iterable[Any], *, bounds: Mapping[str, Bounds] | None = None, **options: Any) -> Self:
        """Makes the automatic choices on these graphs, and bounds λ or Q so that their series converge wherever the
        other parameters go. No target is used, so give the graphs to be predicted too.

        It takes the `Options`. `bounds` gives parameters, by name, another range or "fixed".
        """
        options, given = {"tolerance": TOLERANCE} | options, dict(bounds or {})
        chosen = Options(**options)
        if chosen._has_lambda_axis():
            raise bad_option("lam", "give one value, which the optimiser starts from")
        if chosen.skip_refused:
            raise bad_option("skip_refused", "a Gaussian process cannot use NaN; leave such graphs out")
        converted = convert(graphs, chosen)
        model = fit_kernel(converted, chosen).here()
        _, report = settle(model.block(None, (0, 0), (0, 0), None), False)
        options |= {"attribute": report["attribute"], "bandwidth": report["bandwidth"]}
        first, *others = parameters = [Parameter(*parameter) for parameter in model.parameters()]
        _check(given, parameters)
        ranges = {parameter.name: given.get(parameter.name, _usual_bounds(parameter)) for parameter in others}

        radius = 0.0
        if chosen.series != "exponential" and chosen.max_length is None and chosen.coefficients is None:
            widest = [first.value, *(_most_alike(parameter, ranges[parameter.name]) for parameter in others)]
            radius = _native.spectral_radius(converted, _for_library(_with_values(options, widest)))
        if report["automatic_lambda"] and radius and first.name not in given:
            first = first._replace(value=min(first.value, 0.5 / radius))
        ranges = {first.name: _convergent_bounds(first, radius, given.get(first.name))} | ranges
        return cls(_with_values(options, [parameter.value for parameter in (first, *others)]), ranges)

    def inputs(self, graphs: Iterable[Any]) -> NDArray[np.object_]:
        """The graphs as an array for `fit` and `predict`, converted once. NumPy would take NetworkX graphs apart."""
        return np.fromiter(map(Graph._of, convert(graphs, Options(**self.options))), object)

    @property
    def parameters(self) -> list[Parameter]:
        """All of them, fixed or not, at their current values."""
        return [Parameter(*parameter) for parameter in _native.parameters(_for_library(self.options))]

    @property
    def hyperparameters(self) -> list[Hyperparameter]:
        return [
            Hyperparameter(parameter.name, "numeric", self.parameter_bounds.get(parameter.name, "fixed"))
            for parameter in self.parameters
        ]

    @property
    def theta(self) -> Floats:
        return np.log(self._values()[self._free()])

    @theta.setter
    def theta(self, theta: Floats) -> None:
        values, free = self._values(), self._free()
        if np.shape(theta) != (free.sum(),):
            raise ValueError(f"theta has the shape {np.shape(theta)}, and {free.sum()} parameters are free")
        values[free] = np.exp(theta)
        self.options = _with_values(self.options, values.tolist())

    def __call__(
        self, X: Iterable[Any], Y: Iterable[Any] | None = None, eval_gradient: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """The matrix, and with `eval_gradient` its derivatives by row, column and θ."""
        if eval_gradient and Y is not None:
            raise ValueError("the gradient can be evaluated only when Y is None; susan_kernel.gradient takes two sets")
        model, block = fit_block(X, Y, slice(None), slice(None), Options(**self.options))
        if not eval_gradient:
            return settle(model.block(*block, None), False, ADVICE)[0][0]  # type: ignore[no-any-return]
        (outcome, derivatives), free = model.gradient(*block, None), self._free()
        by_logarithm = derivatives[free]
        by_logarithm *= self._values()[free, None, None]
        return settle(outcome, False, ADVICE)[0], np.moveaxis(by_logarithm, 0, -1)

    def diag(self, X: Iterable[Any]) -> Floats:
        chosen = Options(**self.options)
        values, _ = settle(fit_kernel(convert(X, chosen), chosen).here().diagonal(None), False, ADVICE)
        return values[0]  # type: ignore[no-any-return]

    def is_stationary(self) -> bool:
        return False

    def __repr__(self) -> str:
        return f"GraphKernel({', '.join(f'{name}: {value:.3g}' for name, value, _ in self.parameters)})"

    def _values(self) -> Floats:
        return np.array([parameter.value for parameter in self.parameters])

    def _free(self) -> NDArray[np.bool_]:
        return np.array([not hyperparameter.fixed for hyperparameter in self.hyperparameters])


def _for_library(options: dict[str, Any]) -> dict[str, Any]:
    return Options(**options)._for_library()


def _with_values(options: dict[str, Any], values: list[float]) -> dict[str, Any]:
    return options | _native.with_parameters(_for_library(options), values)


def _check(bounds: dict[str, Bounds], parameters: list[Parameter]) -> None:
    known = {parameter.name: parameter for parameter in parameters}
    for name, span in bounds.items():
        if name not in known:
            raise bad_option("bounds", f"{name!r} is no parameter; they are {', '.join(map(repr, known))}")
        if isinstance(span, str) and span == "fixed":
            continue
        _, value, kind = known[name]
        most = {"mismatch": 1.0, "stop-probability": math.nextafter(1, 0)}.get(kind, 1e60)
        if isinstance(span, str) or np.shape(span) != (2,) or not 0 < span[0] <= value <= span[1] <= most:
            problem = f'{name!r} needs "fixed" or (low, high) with 0 < low ≤ {value:g} ≤ high ≤ {most:g}, not {span!r}'
            raise bad_option("bounds", problem)
        bounds[name] = float(span[0]), float(span[1])


def _usual_bounds(parameter: Parameter) -> Bounds:
    _, value, kind = parameter
    if value <= 0:
        # It has no logarithm.
        return "fixed"
    if kind in ("mismatch", "number"):
        return min(value, SMALL), max(value, 1.0)
    return value * SMALL, value / SMALL


def _most_alike(parameter: Parameter, bounds: Bounds) -> float:
    """The value that makes every similarity largest, and with them the spectral radius."""
    if isinstance(bounds, str):
        return parameter.value
    return bounds[0] if parameter.kind == "gamma" else bounds[1]


def _convergent_bounds(parameter: Parameter, radius: float, given: Bounds | None) -> Bounds:
    """For λ or Q. `radius` is the largest within the other bounds, and 0 where any λ converges."""
    name, value, kind = parameter
    if kind == "lambda":
        bounds = given or (value * SMALL, max(value, MARGIN / radius) if radius else 10 * value)
        largest = value if isinstance(bounds, str) else bounds[1]
    else:
        least = SMALL if (1 - SMALL) ** 2 * radius < 1 else 1 - math.sqrt(MARGIN / radius)
        bounds = given or (min(value, least), max(value, 1 - SMALL))
        largest = (1 - (value if isinstance(bounds, str) else bounds[0])) ** 2
    if largest * radius >= 1:
        limit = f"below {1 / radius:.3g}" if kind == "lambda" else f"above {1 - radius**-0.5:.3g}"
        raise bad_option(
            "bounds",
            f"for the series to converge wherever the other parameters may go, {name!r} must stay {limit}; "
            "change its value and bounds, or narrow the bounds of the others",
        )
    return bounds


# Pickles name the class by its public place.
GraphKernel.__module__ = "susan_kernel"
