"""Kernels on fields as objects, and start and stop weights. All come down to the text that the library parses."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any


@dataclass(frozen=True, repr=False)
class Expression:
    """A kernel for `vertex_kernel` or `edge_kernel`. `*` and `+` join it with others and with numbers from 0.

    `delta`, `rbf` and `linear` make one, and `str` gives its text.
    """

    text: str

    # NumPy's numbers then leave the operation to this class.
    __array_ufunc__ = None

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __mul__(self, other: "Expression | float") -> "Expression":
        return _joined(self, "*", other)

    def __rmul__(self, other: float) -> "Expression":
        return _joined(other, "*", self)

    def __add__(self, other: "Expression | float") -> "Expression":
        return _joined(self, "+", other)

    def __radd__(self, other: float) -> "Expression":
        return _joined(other, "+", self)


def delta(field: str, mismatch: float | None = None, *, column: int | None = None) -> Expression:
    """1 where the field is equal, otherwise `mismatch`. For lists of labels, the mean over all pairs from the two.

    Without a `mismatch` it is 0, and no parameter.
    """
    return Expression(f"delta({_field(field, column)}{'' if mismatch is None else f', {_number(mismatch)}'})")


def rbf(field: str, gamma: float, *, column: int | None = None) -> Expression:
    """exp(−γ‖x − y‖²)."""
    return Expression(f"rbf({_field(field, column)}, {_number(gamma)})")


def linear(field: str, *, column: int | None = None) -> Expression:
    """⟨x, y⟩."""
    return Expression(f"linear({_field(field, column)})")


def field(name: str, *, column: int | None = None) -> str:
    """For `start` or `stop`: the number that each vertex has in this field."""
    return f"field({_field(name, column)})"


def table(field: str, weights: Mapping[Any, float], other: float | None = None, *, column: int | None = None) -> str:
    """For `start` or `stop`: a weight for each value of a field. Each weight is a parameter.

    `other` is the weight of all other values. Without it, a graph that has one is refused.
    """
    rows = [(_quoted(int(value) if isinstance(value, bool) else value), weight) for value, weight in weights.items()]
    rows += [] if other is None else [("*", other)]
    return f"table({_field(field, column)}{''.join(f', {value}: {_number(weight)}' for value, weight in rows)})"


def _joined(left: object, sign: str, right: object) -> Expression:
    def part(operand: object) -> str:
        if isinstance(operand, Real):
            return _number(float(operand))
        if not isinstance(operand, Expression):
            raise TypeError(f"{sign} joins expressions and numbers, not {operand!r}; Expression(text) makes one")
        return f"({operand})" if sign == "*" and _is_sum(operand.text) else operand.text

    return Expression(f"{part(left)} {sign} {part(right)}")


def _is_sum(text: str) -> bool:
    """Whether a + stands outside all quotes and parentheses."""
    depth = 0
    for sign in re.findall(r'"[^"]*"|[0-9.][eE]\+|[()+]', text):
        depth += (sign == "(") - (sign == ")")
        if sign == "+" and depth == 0:
            return True
    return False


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _quoted(name: object) -> str:
    text = str(name)
    return text if re.fullmatch(r"[A-Za-z0-9_.-]+", text) else '"' + text.replace('"', '""') + '"'


def _field(name: str, column: int | None) -> str:
    return _quoted(name) + ("" if column is None else f"[{column}]")
