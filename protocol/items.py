"""Items, edges and their features, one by one or as columns."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from . import limits

Id = (
    Annotated[str, Meta(min_length=1, max_length=limits.ID_CHARS)]
    | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
)
Features = Annotated[list[float], Meta(max_length=limits.FEATURES)] | dict[str, Any]

_CATALOGUE = Meta(max_length=limits.CATALOGUE_ROWS)


def plain(value: Any) -> Any:
    """An encoder's hook for NumPy's arrays and numbers."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be sent; use numbers, strings, lists and dicts")


class Message(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Base of what callers send: immutable, and an unknown field is an error."""


class Item(Message, frozen=True):
    """A candidate. Named features merge with the stored ones, null removes one, and an array replaces."""

    id: Id
    features: Features | None = None


class Edge(Item, frozen=True):
    """A link. An edit may leave out the ends of a link that is already stored."""

    source: Id | None = None
    target: Id | None = None


class Columns(Message, frozen=True):
    """Items in bulk. The matrix has a row for each id, and may be raw little-endian bytes of `dtype`."""

    ids: Annotated[list[Id], _CATALOGUE]
    features: list[list[float]] | bytes | None = None
    dtype: Literal["float32", "float64"] = "float32"

    @classmethod
    def of(cls, ids: Sequence[Id], matrix: Any, **more: Any) -> Self:
        """Columns that carry a NumPy matrix as raw bytes."""
        return cls(list(ids), matrix.astype("<f4", copy=False).tobytes(), **more)


class EdgeColumns(Columns, frozen=True):
    """Links in bulk."""

    sources: list[Id] | None = None
    targets: list[Id] | None = None


Items = Annotated[list[Id | Item], _CATALOGUE] | Columns
Edges = Annotated[list[Edge], _CATALOGUE] | EdgeColumns
Ids = Annotated[list[Id], _CATALOGUE]


class ItemsPut(Message, frozen=True):
    """A whole catalogue."""

    items: Items


class ItemsPatch(Message, frozen=True):
    """Items to add or change, and ids to remove."""

    items: Items = []
    remove: Ids = []


class GraphPut(Message, frozen=True):
    """A whole network."""

    directed: bool
    edges: Edges


class GraphPatch(Message, frozen=True):
    """Links to add or change, and ids to remove."""

    edges: Edges = []
    remove: Ids = []


Change = ItemsPut | ItemsPatch | GraphPut | GraphPatch


class ItemsPage(msgspec.Struct, frozen=True):
    """Part or all of a catalogue, in its order."""

    items: list[Item]


class GraphPage(msgspec.Struct, frozen=True):
    """Part or all of a network."""

    directed: bool
    edges: list[Edge]


class Edited(msgspec.Struct, frozen=True):
    """The model's version after an edit, and how many items or links it then holds."""

    version: int
    size: int
