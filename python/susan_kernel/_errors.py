"""Exceptions and warnings."""

import inspect
import warnings


class SusanError(Exception):
    """Any refusal of this package."""


class OptionError(SusanError, ValueError):
    """An option is out of range, or makes no sense beside another. `option` is its keyword."""

    option: str | None = None


class GraphError(SusanError, ValueError):
    """A graph cannot be used. `index` is its position among those that it was given with."""

    index: int | None = None
    name: str | None = None


class DivergenceError(GraphError):
    """The geometric series of this graph converges only for `lam` below `bound`."""

    bound: float


class AccuracyError(GraphError):
    """This graph's values overflow or underflow, or cannot be had to the tolerance."""


class FileError(SusanError, ValueError):
    """A file cannot be understood."""

    file: str
    line: int | None


class DeviceError(SusanError, RuntimeError):
    """The GPU was asked for and cannot be had."""


class TooLargeError(SusanError, MemoryError):
    """The result does not fit in memory, or the work on the graph that `index` and `name` give does not."""

    index: int | None = None
    name: str | None = None


class SusanWarning(UserWarning):
    """A result is less useful than it looks, or input was left unused."""


def bad_option(option: str, problem: str) -> OptionError:
    error = OptionError(f"{option}: {problem}")
    error.option = option
    return error


def from_library(kind: str, message: str, **fields: object) -> SusanError:
    error: SusanError = globals()[kind](message)
    vars(error).update(fields)
    return error


def warn(message: str) -> None:
    """Blames the first line outside this package and scikit-learn."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("susan_kernel", "sklearn", "joblib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SusanWarning, stacklevel=level)
