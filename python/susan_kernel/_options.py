"""The options that all entry points share."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ._expression import Expression
from ._graph import Floats


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    """The library's options under the same names, with `lam` for λ. None is the library's default.

    The kernel (docs/kernels.md has the definitions):

    - `lam`: the decay. "auto" is 0.5/r, or 2/r for the exponential series; r is the fitted graphs' spectral radius.
    - `series`, `coefficients`, `min_length`, `max_length`: the weight of a walk by its length.
    - `attribute`, `bandwidth`, `depth`, `shape`: which vertices match. By default equal labels, if the graphs have
      labels and neither `bandwidth` nor `vertex_kernel` is given; otherwise coreness within 1.
    - `vertex_kernel`, `edge_kernel`: an `Expression`, or its text, as in "delta(element, 0.3) * rbf(charge, 2)".
      "delta", "linear" and "rbf:γ" compare the labels or the attributes.
    - `start`, `stop`: "ones", "uniform", "given", or weights from a `field` or a `table`.
    - `edge_weight`: "given", "none" or a column of the edge attributes.
    - `matrix`, `matching`, `marginalized`, `product`, `core_framework`: the rest of the family.
    - `normalize`: divides each entry by √(k(G′,G′) k(G″,G″)).

    The run:

    - `tolerance`: the relative error allowed in every entry; by default 1e-6.
    - `solver`, `device`, `verify`, `threads`: how and where it is computed.
    - `memory`: the most that results and scratch may take at a time, in bytes or as "500M" or "2G". Each process that
      uses a fitted model has this budget to itself. The system's free memory and limits count in any case.
    - `skip_refused`: a graph that cannot be compared gets NaN and a warning, in place of an exception.
    - `progress`: True for a bar in the terminal or notebook, or a function of (done, total).

    Reading other libraries' graphs (docs/python.md has the rules):

    - `vertex_label`, `edge_label`, `weight`: a NetworkX key, or a field of a PyTorch Geometric `Data`.
    - `vertex_attributes`, `edge_attributes`: one such name, or a list of them.
    - `directed`: whether edges go one way, where the graph does not say.
    """

    lam: float | Sequence[float] | Floats | Literal["auto"] | None = "auto"
    series: Literal["geometric", "exponential"] | None = None
    coefficients: Sequence[float] | None = None
    min_length: int | None = None
    max_length: int | None = None
    attribute: Literal["core", "degree", "label", "none", "wl", "morgan", "custom"] | None = None
    bandwidth: int | None = None
    depth: int | None = None
    shape: Sequence[float] | None = None
    vertex_kernel: str | Expression | None = None
    edge_kernel: str | Expression | None = None
    edge_weight: int | Literal["given", "none"] | None = None
    matrix: Literal["adjacency", "transition", "normalized", "laplacian", "normalized-laplacian"] | None = None
    start: str | None = None
    stop: str | None = None
    matching: Literal["per-edge", "per-visit"] | None = None
    marginalized: float | None = None
    product: Literal["direct", "cartesian"] | None = None
    core_framework: bool = False
    normalize: bool = False

    tolerance: float | None = None
    solver: Literal["auto", "cg", "taylor", "fixed-point", "spectral", "sylvester", "direct"] | None = None
    device: Literal["auto", "cpu", "gpu", "reference"] = "auto"
    verify: Literal["sample", "all", "off"] = "sample"
    threads: int | None = None
    memory: float | str | None = None
    skip_refused: bool = False
    progress: bool | Callable[[int, int], object] = False

    vertex_label: Hashable | None = None
    edge_label: Hashable | None = None
    weight: Hashable | None = None
    vertex_attributes: Hashable | list[Hashable] | None = None
    edge_attributes: Hashable | list[Hashable] | None = None
    directed: bool | None = None

    def _has_lambda_axis(self) -> bool:
        return np.ndim(self.lam) > 0  # type: ignore[arg-type]

    def _for_library(self) -> dict[str, Any]:
        automatic = self.lam is None or (isinstance(self.lam, str) and self.lam == "auto")
        lambdas = self.lam if self._has_lambda_axis() or isinstance(self.lam, str) else [self.lam]
        texts = {name: str(value) for name, value in vars(self).items() if isinstance(value, Expression)}
        return vars(self) | texts | {"lam": None if automatic else lambdas}


@dataclass(kw_only=True, eq=False, repr=False)
class FeatureOptions(Options):
    """With the `error` allowed in every inner product of features, and the most landmarks, `max_rank`."""

    error: float = 1e-4
    max_rank: int | None = None
