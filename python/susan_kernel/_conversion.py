"""What all conversions of other libraries' graphs share."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _native
from ._errors import warn


class Wanted(NamedTuple):
    """The names of the fields that the kernel reads."""

    of_vertices: list[str]
    of_edges: list[str]

    def named(self, has: Callable[[str], bool]) -> tuple[list[str], list[str]]:
        """Those to be looked up by name. Structural ones, such as the degree, count only where the input `has` them."""
        of_vertices, of_edges = ([name for name in names if name not in ("label", "attributes")] for names in self)
        return [name for name in of_vertices if name not in _native.STRUCTURAL or has(name)], of_edges


@dataclass
class Remarks:
    """What was merged or passed over, to be said once for all graphs."""

    unread: set[Hashable] = field(default_factory=set)
    sentences: set[str] = field(default_factory=set)

    def say(self) -> None:
        if self.unread:
            keys = ", ".join(sorted(map(repr, self.unread)))
            warn(f"left unread: {keys}; vertex_label, weight and their like choose keys")
        for sentence in sorted(self.sentences):
            warn(sentence)


def name_of(graph: Any) -> str | None:
    name = getattr(graph, "name", None)
    return str(name) if isinstance(name, str | int) and name != "" else None


def listed_keys(keys: Hashable | list[Hashable] | None) -> Sequence[Hashable]:
    return () if keys is None else keys if isinstance(keys, list | tuple) else [keys]
