"""Loads a catalogue or a network of any size into a live model: all of it, or none."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import msgspec

from ...client import Client
from ...policies import Model
from ...protocol import Edge, Error, GraphPut, Item, ItemsPut, Settings, limits
from ...protocol.items import Edited

T = TypeVar("T")

PART_BYTES = limits.BODY_BYTES // 2


def parts(entries: Iterable[T], most_bytes: int, most: int = limits.CATALOGUE_ROWS) -> Iterator[list[T]]:
    """The entries in lists that each fit a request."""
    part, size = [], 0
    for entry in entries:
        part.append(entry)
        size += len(msgspec.msgpack.encode(entry))
        if len(part) == most or size >= most_bytes:
            yield part
            part, size = [], 0
    if part:
        yield part


def partly_learned(error: Error) -> Error:
    advice = "What was learned until then is kept, and will not count twice when you run this again"
    return Error(error.code, f"{error.detail}. {advice}")


def check_items(items: list[Item]) -> None:
    """Refuses what a server would, before anything is sent."""
    Model(Settings("list")).edit(ItemsPut([*items]))


def check_graph(edges: list[Edge], directed: bool) -> None:
    Model(Settings("route")).edit(GraphPut(directed, edges))


def load_items(client: Client, name: str, items: list[Item], merge: bool = False) -> int:
    """Gives the size of the catalogue."""

    def put(whole: Sequence[Item]) -> Edited:
        return _send(whole, lambda part: client.put_items(name, part), patch)

    def patch(part: Sequence[Item]) -> Edited:
        return client.patch_items(name, part)

    if len(first := next(parts(items, PART_BYTES))) == len(items):
        return (patch(first) if merge else client.put_items(name, first)).size
    check_items(items)
    before = client.get_items(name)
    return _or_undo(lambda: _send(items, patch, patch) if merge else put(items), lambda: put(before))


def load_graph(client: Client, name: str, edges: list[Edge], directed: bool) -> int:
    """Gives the number of links."""

    def put(whole: Sequence[Edge], directed: bool) -> Edited:
        return _send(
            whole,
            lambda part: client.put_graph(name, part, directed=directed),
            lambda part: client.patch_graph(name, part),
        )

    if len(next(parts(edges, PART_BYTES))) == len(edges):
        return client.put_graph(name, edges, directed=directed).size
    check_graph(edges, directed)
    before = client.get_graph(name)
    return _or_undo(lambda: put(edges, directed), lambda: put(before.edges, before.directed))


def _send(
    entries: Sequence[T], first: Callable[[list[T]], Edited], later: Callable[[list[T]], Edited]
) -> Edited:
    each = parts(entries, PART_BYTES)
    edited = first(next(each, []))
    for part in each:
        edited = later(part)
    return edited


def _or_undo(load: Callable[[], Edited], undo: Callable[[], object]) -> int:
    try:
        return load().size
    except (Error, KeyboardInterrupt):
        undo()
        raise
