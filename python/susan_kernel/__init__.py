"""Random-walk graph kernels, fast and within a stated error, on any GPU or none."""

from typing import TYPE_CHECKING

from ._errors import (
    AccuracyError,
    DeviceError,
    DivergenceError,
    FileError,
    GraphError,
    OptionError,
    SusanError,
    SusanWarning,
    TooLargeError,
)
from ._explain import ByVertex, Gradient, Parameter, alignment, by_vertex, gradient, parameters, weighted_gradient
from ._expression import Expression, delta, field, linear, rbf, table
from ._gram import gram
from ._graph import Graph
from ._load import Dataset, load
from ._native import __version__
from ._options import Options

if TYPE_CHECKING:
    from ._estimators import Susan, SusanFeatures
    from ._gaussian import GraphKernel
else:

    def __getattr__(name: str) -> object:
        # Importing scikit-learn takes longer than most Gram matrices.
        if name == "GraphKernel":
            from ._gaussian import GraphKernel

            return GraphKernel
        if name not in ("Susan", "SusanFeatures"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _estimators

        return getattr(_estimators, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "AccuracyError",
    "ByVertex",
    "Dataset",
    "DeviceError",
    "DivergenceError",
    "Expression",
    "FileError",
    "Gradient",
    "Graph",
    "GraphError",
    "GraphKernel",
    "OptionError",
    "Options",
    "Parameter",
    "Susan",
    "SusanError",
    "SusanFeatures",
    "SusanWarning",
    "TooLargeError",
    "__version__",
    "alignment",
    "by_vertex",
    "delta",
    "field",
    "gradient",
    "gram",
    "linear",
    "load",
    "parameters",
    "rbf",
    "table",
    "weighted_gradient",
]
