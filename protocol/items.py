"""Items, edges and their features, one by one or as columns."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from . import limits
from .fields import Features, Id, Message, Version, about

_CATALOGUE = Meta(max_length=limits.CATALOGUE_ROWS)


def plain(value: Any) -> Any:
    """An encoder's hook for NumPy's arrays and numbers."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be sent; use numbers, strings, lists and dicts")


class Item(Message, frozen=True):
    """A candidate. Named features merge with the stored ones, null removes one, and an array replaces."""

    id: Annotated[Id, about("Text or a whole number; 42 and its text are the same id")]
    features: Annotated[Features | None, about("Numbers, categories, tags and embeddings")] = None


class Edge(Item, frozen=True):
    """A link. An edit may leave out the ends of a link that is already stored."""

    source: Annotated[Id | None, about("The node where it starts")] = None
    target: Annotated[Id | None, about("The node where it ends")] = None


class Columns(Message, frozen=True):
    """Items in bulk."""

    ids: Annotated[list[Id], _CATALOGUE, about("One for each row")]
    features: Annotated[
        list[list[float]] | bytes | None, about("A row for each id; in MessagePack, also little-endian bytes")
    ] = None
    dtype: Annotated[Literal["float32", "float64"], about("What those bytes hold")] = "float32"

    @classmethod
    def of(cls, ids: Sequence[Id], matrix: Any, **more: Any) -> Self:
        """Columns that carry a NumPy matrix as raw bytes."""
        return cls(list(ids), matrix.astype("<f4", copy=False).tobytes(), **more)


class EdgeColumns(Columns, frozen=True):
    """Links in bulk."""

    sources: Annotated[list[Id] | None, about("The node where each starts")] = None
    targets: Annotated[list[Id] | None, about("The node where each ends")] = None


Items = Annotated[Annotated[list[Id | Item], _CATALOGUE] | Columns, about("Ids, items, or columns")]
Edges = Annotated[Annotated[list[Edge], _CATALOGUE] | EdgeColumns, about("Links, or columns")]
Directed = Annotated[bool, about("Whether a link leads only from its source to its target")]
Removed = Annotated[list[Id], _CATALOGUE, about("Ids to remove; an unknown one is no error")]
Forgotten = Annotated[list[Id], _CATALOGUE, about("Ids about which all that was learned is dropped")]


class ItemsPut(Message, frozen=True):
    """A whole catalogue."""

    items: Items


class ItemsPatch(Message, frozen=True):
    """Items to add or change, and ids to remove."""

    items: Items = []
    remove: Removed = []
    forget: Forgotten = []


class GraphPut(Message, frozen=True):
    """A whole network."""

    directed: Directed
    edges: Edges


class GraphPatch(Message, frozen=True):
    """Links to add or change, and ids to remove."""

    edges: Edges = []
    remove: Removed = []
    forget: Forgotten = []


Change = ItemsPut | ItemsPatch | GraphPut | GraphPatch


class ItemsPage(msgspec.Struct, frozen=True):
    """Part or all of a catalogue."""

    items: Annotated[list[Item], about("In the catalogue's order")]


class GraphPage(msgspec.Struct, frozen=True):
    """Part or all of a network."""

    directed: Directed
    edges: Annotated[list[Edge], about("In the order that they were stored")]


class Edited(msgspec.Struct, frozen=True):
    """The model after an edit."""

    version: Version
    size: Annotated[int, about("How many items or links it holds")]
