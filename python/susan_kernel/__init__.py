"""Random-walk graph kernels, fast and within a stated error, on any GPU or none."""

import importlib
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
    from ._predictors import Explanation, Neighbour, SusanClassifier, SusanRegressor, TrainingOptions, load_model
else:
    # Importing scikit-learn takes longer than most Gram matrices.
    _LAZY = {
        "._estimators": ("Susan", "SusanFeatures"),
        "._gaussian": ("GraphKernel",),
        "._predictors": (
            "Explanation",
            "Neighbour",
            "SusanClassifier",
            "SusanRegressor",
            "TrainingOptions",
            "load_model",
        ),
    }

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                return getattr(importlib.import_module(module, __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "AccuracyError",
    "ByVertex",
    "Dataset",
    "DeviceError",
    "DivergenceError",
    "Explanation",
    "Expression",
    "FileError",
    "Gradient",
    "Graph",
    "GraphError",
    "GraphKernel",
    "Neighbour",
    "OptionError",
    "Options",
    "Parameter",
    "Susan",
    "SusanClassifier",
    "SusanError",
    "SusanFeatures",
    "SusanRegressor",
    "SusanWarning",
    "TooLargeError",
    "TrainingOptions",
    "__version__",
    "alignment",
    "by_vertex",
    "delta",
    "field",
    "gradient",
    "gram",
    "linear",
    "load",
    "load_model",
    "parameters",
    "rbf",
    "table",
    "weighted_gradient",
]
