"""The scikit-learn transformers."""

import copy
import dataclasses
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from . import _native
from ._convert import convert
from ._errors import GraphError, bad_option
from ._graph import Floats
from ._model import Model, Report, fit_features, fit_kernel, flag, progress, settle
from ._options import FeatureOptions, Options

# All but those that say how one call is run.
_FROZEN = {field.name for field in dataclasses.fields(FeatureOptions)} - {"progress", "skip_refused"}


class _Transformer(Options, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    lambda_: float
    attribute_: str
    bandwidth_: int
    report_: Report
    _model: Model
    _n_features_out: int
    # The cautions of fitting, which later calls do not repeat.
    _said: list[str]
    # The parameters as they were at fitting, which decide how new graphs are converted.
    _frozen: dict[str, Any]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # The first release's pickles have only their current parameters.
        if "_model" in state and "_frozen" not in state:
            self._freeze()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _to_fit(self, X: Iterable[Any]) -> list[_native.Graph]:
        if self._has_lambda_axis():
            raise bad_option("lam", "give one value; susan_kernel.gram takes several, and GridSearchCV tries them")
        if not (graphs := convert(X, self)):
            raise GraphError("there are no graphs to fit on")
        return graphs

    def _freeze(self) -> None:
        # A list of keys may be changed in place, and a key may be equal only to itself.
        given = {name: value for name, value in vars(self).items() if name in _FROZEN}
        self._frozen = {name: copy.copy(value) if isinstance(value, list) else value for name, value in given.items()}

    def _as_fitted(self) -> FeatureOptions:
        check_is_fitted(self)
        return FeatureOptions(**self._frozen)

    def _keep(self, model: Model, width: int, report: Report) -> None:
        self._freeze()
        self._model, self._n_features_out, self.report_ = model, width, report
        self._said = [caution["message"] for caution in report["cautions"]]
        self.lambda_, self.attribute_, self.bandwidth_ = report["lambdas"][0], report["attribute"], report["bandwidth"]


class Susan(_Transformer):
    """Maps graphs to their kernel values with the fitted graphs, for `SVC(kernel="precomputed")` and its like.

    It takes the `Options`. Fitting freezes the automatic choices as `lambda_`, `attribute_` and `bandwidth_`.
    `report_` is the report of the latest call, whose cautions are also raised as warnings.
    """

    def fit(self, X: Iterable[Any], y: object = None) -> Self:
        self._fit(X, whole=False)
        return self

    def fit_transform(self, X: Iterable[Any], y: object = None) -> Floats:
        """The Gram matrix, at half the cost of `fit` and `transform`."""
        return self._fit(X, whole=True)

    def _fit(self, X: Iterable[Any], whole: bool) -> Floats:
        graphs = self._to_fit(X)
        model, span = fit_kernel(graphs, self), (0, len(graphs) if whole else 0)
        with progress(self if whole else Options()) as show:
            outcome = model.here().block(None, span, span, show)
        values, report = settle(outcome, self.skip_refused)
        self._keep(model, len(graphs), report)
        return values[0]  # type: ignore[no-any-return]

    def transform(self, X: Iterable[Any]) -> Floats:
        """A row for each of these graphs, and a column for each fitted one."""
        graphs = convert(X, self._as_fitted())
        with progress(self) as show:
            outcome = self._model.here().block(graphs, (0, len(graphs)), (0, self._n_features_out), show)
        values, self.report_ = settle(outcome, self.skip_refused, self._said)
        return values[0]  # type: ignore[no-any-return]

    def diagonal(self, X: Iterable[Any] | None = None) -> Floats:
        """Each fitted graph's value with itself, or that of each of these graphs under the frozen choices."""
        fitted = self._as_fitted()
        outcome = self._model.here().diagonal(None if X is None else convert(X, fitted))
        values, self.report_ = settle(outcome, self.skip_refused, self._said)
        return values[0]  # type: ignore[no-any-return]


class SusanFeatures(FeatureOptions, _Transformer):
    """Maps graphs to vectors whose inner products are the kernel, within a certified `error`.

    It takes the `Options`, `error` and `max_rank`. Beside the fitted attributes of `Susan` it has `rank_`, the
    positions `landmarks_`, and `bounds_`, each graph's own bound in the latest call. A new graph that is unlike
    every landmark has a bound above `error`, and is named in a warning.
    """

    rank_: int
    landmarks_: NDArray[np.intp]
    bounds_: Floats

    def fit(self, X: Iterable[Any], y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[Any], y: object = None) -> Floats:
        model, values, self.bounds_, report, landmarks = fit_features(self._to_fit(X), self)
        self._keep(model, values.shape[1], report)
        self.rank_, self.landmarks_ = len(landmarks), np.array(landmarks, np.intp)
        return values

    def transform(self, X: Iterable[Any]) -> Floats:
        graphs = convert(X, self._as_fitted())
        with progress(self) as show:
            outcome, bounds = self._model.here().transform(graphs, 0, show)
        (values, self.report_), self.bounds_ = settle(outcome, self.skip_refused, self._said), bounds
        flag(bounds, self._frozen["error"])
        return values


# Pickles name the classes by their public place.
Susan.__module__ = SusanFeatures.__module__ = "susan_kernel"
