"""The scikit-learn regressor and classifier."""

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from . import _native
from ._convert import convert
from ._errors import GraphError, bad_option, warn
from ._graph import Floats
from ._load import Path, typed
from ._model import Trained, pass_on, progress, runtime_of
from ._options import Options


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class TrainingOptions(Options):
    """The `Options`, of which those that are not given are chosen and tuned, and the following.

    - `fix`: the parameters that are not tuned, as names or as {name: value}. "kernel" is all those of the walk kernel.
    - `sample`: about how many graphs the kernel is tuned on; by default 4096, or fewer if they are large.
    - `landmarks`: how many graphs it predicts through; by default 3000, where there are over 10,000.
    - `seed`: decides the sample and the landmarks.
    """

    fix: str | Sequence[str] | Mapping[str, float | None] = ()
    sample: int | None = None
    landmarks: int | None = None
    seed: int = 0


class Neighbour(NamedTuple):
    """A training graph that is like a new one. `position` is its place among those that the model keeps."""

    position: int
    name: str | None
    similarity: float
    target: Any


class Explanation(NamedTuple):
    """The `baseline` and the vertices' `shares` add up to the prediction, or to the score of the predicted class."""

    baseline: float
    shares: Floats
    neighbours: list[Neighbour]


class _Predictor(TrainingOptions, BaseEstimator):  # type: ignore[misc]
    validation_: dict[str, Any]
    options_: dict[str, Any]
    parameters_: dict[str, float]
    _model: Trained
    # The options that decide how new graphs are converted, as they were at fitting.
    _frozen: Options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def _train(self, X: Iterable[Any], targets: list[str] | list[float]) -> list[str]:
        if not (graphs := convert(X, self)):
            raise GraphError("there are no graphs to fit on")
        names = [self.fix] if isinstance(self.fix, str) else self.fix
        fixed = list(names.items()) if isinstance(names, Mapping) else [(name, None) for name in names]
        with progress(self, " steps") as show:
            return self._keep(_native.Predictor.train(graphs, targets, self._for_library(), fixed, show))

    def _keep(self, native: _native.Predictor) -> list[str]:
        """Returns the classes as the library spells and orders them."""
        found = json.loads(native.describe())
        self._model, self.validation_ = Trained(native, runtime_of(self)), found["validation"]
        self.parameters_ = {one["name"]: one["value"] for one in found["parameters"]} | found["covariance"]
        self.options_ = {name: value for name, value in found["kernel"].items() if value is not None}
        if "lambdas" in self.options_:
            (self.options_["lam"],) = self.options_.pop("lambdas")
        if isinstance(self.options_["edge_weight"], dict):
            (self.options_["edge_weight"],) = self.options_["edge_weight"].values()
        self._frozen = Options(**{field.name: getattr(self, field.name) for field in dataclasses.fields(Options)})
        self._frozen.progress = False
        return found["classes"] or []

    def _predict(self, graphs: list[_native.Graph]) -> tuple[Floats, Floats, Floats]:
        with progress(self, " steps") as show:
            values, deviations, probabilities, refused, cautions = self._model.here().predict(graphs, show)
        pass_on(refused, self.skip_refused)
        for caution in cautions:
            warn(caution)
        return values, deviations, probabilities

    def _convert(self, X: Iterable[Any]) -> list[_native.Graph]:
        check_is_fitted(self)
        return convert(X, self._frozen)

    def _target(self, value: float) -> Any:
        return value

    def explain(self, X: Iterable[Any], similar: int = 3) -> list[Explanation | None]:
        """Each vertex's share of its graph's prediction, and the most similar training graphs.

        A molecule's vertices are its heavy atoms, in their order. Under `skip_refused`, a refused graph gets None.
        """
        graphs = self._convert(X)
        if similar < 0:
            raise bad_option("similar", "must be at least 0")
        with progress(self, " steps") as show:
            found = self._model.here().explain(graphs, similar, show)
        if None in found:
            self._predict(graphs)
        return [
            one and Explanation(one[0], one[1], [Neighbour(*near[:3], self._target(near[3])) for near in one[2]])
            for one in found
        ]

    def save(self, path: Path) -> None:
        """Writes the file that `load_model` and `susan predict` open."""
        check_is_fitted(self)
        self._model.here().write(path)


class SusanRegressor(RegressorMixin, _Predictor):  # type: ignore[misc]
    """A Gaussian process on a walk kernel that it chooses and tunes itself, as `susan train` does.

    X is a list of SMILES, RDKit molecules or graphs. It takes the `TrainingOptions`, and needs none. Fitting sets
    `validation_`, the scores of leave-one-out cross-validation; `parameters_`, all tuned numbers by name; and
    `options_`, the tuned kernel as options of `gram`.
    """

    def fit(self, X: Iterable[Any], y: ArrayLike) -> Self:
        self._train(X, column_or_1d(y, dtype=np.float64, warn=True).tolist())
        return self

    @overload
    def predict(self, X: Iterable[Any], return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: Iterable[Any], return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: Iterable[Any], return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """With `return_std`, also the standard deviation of a new measurement, noise included."""
        values, deviations, _ = self._predict(self._convert(X))
        return (values, deviations) if return_std else values


class SusanClassifier(ClassifierMixin, _Predictor):  # type: ignore[misc]
    """Like `SusanRegressor`, for classes. Its probabilities are calibrated by leave-one-out cross-validation."""

    classes_: NDArray[Any]
    # For each of `classes_`, its place in the library's order.
    _places: NDArray[np.intp]

    def fit(self, X: Iterable[Any], y: ArrayLike) -> Self:
        check_classification_targets(y := column_or_1d(y, warn=True))
        classes, members = np.unique(y, return_inverse=True)
        texts = list(map(str, classes))
        names = self._train(X, [texts[member] for member in members])
        if len(names) < len(texts):
            raise bad_option("y", f"some of the classes {texts} are one number; spell them alike")
        self.classes_, self._places = classes, np.array([names.index(text) for text in texts])
        return self

    def _target(self, value: float) -> Any:
        return self.classes_[self._places == value][0]

    def predict_proba(self, X: Iterable[Any]) -> Floats:
        """A row for each graph, and a column for each of `classes_`."""
        return self._predict(self._convert(X))[2][:, self._places]

    @overload
    def predict(self, X: Iterable[Any], return_std: Literal[False] = False) -> NDArray[Any]: ...
    @overload
    def predict(self, X: Iterable[Any], return_std: Literal[True]) -> tuple[NDArray[Any], Floats]: ...
    def predict(self, X: Iterable[Any], return_std: bool = False) -> NDArray[Any] | tuple[NDArray[Any], Floats]:
        """The likeliest classes; None for a graph that `skip_refused` let pass.

        With `return_std`, also the deviation of a class's score, which grows for a graph that is unlike all others.
        """
        values, deviations, probabilities = self._predict(self._convert(X))
        classes = self.classes_[probabilities[:, self._places].argmax(axis=1)]
        if np.isnan(values).any():
            classes = np.where(np.isnan(values), np.array(None), classes)
        return (classes, deviations) if return_std else classes


def load_model(path: Path, **options: Any) -> SusanRegressor | SusanClassifier:
    """Opens what `susan train` or `save` wrote. `options` say where it runs, and how new graphs are converted."""
    os.stat(path)
    native = _native.Predictor.read(path, runtime_of(TrainingOptions(**options)))
    is_regressor = json.loads(native.describe())["classes"] is None
    model = SusanRegressor(**options) if is_regressor else SusanClassifier(**options)
    if names := model._keep(native):
        model.classes_, model._places = np.unique(typed(names), return_index=True)
    return model


# Pickles name the classes by their public place.
SusanRegressor.__module__ = SusanClassifier.__module__ = "susan_kernel"
