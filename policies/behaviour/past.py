"""One user's past, as events that a store only has to append and trim, and what they add up to."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from ...protocol import Id
from ..catalogue.features import keys_of
from ..numeric.arrays import Floats, Keys
from ..numeric.kernels import empty_buckets, enter, find, kernel

USES_BYTES, SHOWN_BYTES = 2**16, 2**13
"""How much is kept of a user's interactions and clicks, and of the lists that they were shown."""

CLICK, INTERACTION, SHOWN = range(3)
"""An event's kind. That of an interaction with a `type` is the key of that."""

_HEAD = struct.Struct("<IIdQ")  # the event's bytes, its items, its time and its kind; then the items' keys
_HEAD_WORDS = _HEAD.size // 8
_MOST_ITEMS, _MOST_SHOWN = 2_000, 20  # of one event
TYPES = 3
"""So many types of interaction are told apart."""

USES, RECENT, LASTING, LATEST, TOGETHER, PASSES, CLICKS, BY_TYPE = range(8)
"""The columns of a `Summary`. `RECENT` and `LASTING` are the item's shares of the uses, fading at two rates.
`TOGETHER` counts its uses together with the history, and `PASSES` its showings since its last use."""
WIDTH = BY_TYPE + TYPES


class Event(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """What is told of an event when its user is looked up."""

    items: list[Id]
    type: str | None = None
    decision_id: Id | None = None  # of a click
    version: int | None = None  # of that decision, if its clicks take amounts

    def pack(self, kind: int, time_s: float) -> bytes:
        """With as many of its first items as fit."""
        items = self.items[: _MOST_SHOWN if kind == SHOWN else _MOST_ITEMS]
        text = msgspec.msgpack.encode(msgspec.structs.replace(self, items=items))
        padding = -(len(text) + 1) % 8
        body = keys_of(items).tobytes() + bytes([padding]) + text + bytes(padding)
        if _HEAD.size + len(body) > USES_BYTES:
            return msgspec.structs.replace(self, items=items[: len(items) // 2]).pack(kind, time_s)
        return _HEAD.pack(_HEAD.size + len(body), len(items), time_s, kind) + body


def events(stream: bytes) -> Iterator[tuple[int, float, Event]]:
    """Each event's kind and time, in the order that they came."""
    at = 0
    while at < len(stream):
        size, count, time_s, kind = _HEAD.unpack_from(stream, at)
        text = stream[at + _HEAD.size + 8 * count : at + size]
        yield kind, time_s, msgspec.msgpack.decode(text[1 : len(text) - text[0]], type=Event)
        at += size


def appended(stream: bytes, event: bytes, room: int) -> bytes:
    """The oldest events go when there is no room. users.lua does the same."""
    at = 0
    while at < len(stream) and len(stream) - at + len(event) > room:
        at += _HEAD.unpack_from(stream, at)[0]
    return stream[at:] + event


class Summary(NamedTuple):
    keys: Keys
    columns: Floats  # (keys, WIDTH)
    uses: int  # events
    latest: Keys  # the items of the last few, latest last


class Past(NamedTuple):
    uses: bytes = b""
    shown: bytes = b""

    def used(self) -> list[Id]:
        return list({str(each): each for _, _, event in events(self.uses) for each in event.items}.values())

    def summary(self, history: Keys, types: Sequence[int], before_visit: bool = False) -> Summary:
        """With `before_visit`, clicks and lists since the last interaction are left out.

        They belong to the visit that the next interaction ends, and so would give it away.
        """
        words = np.frombuffer(bytearray(self.uses + self.shown), np.uint64)
        return Summary(*_summarise(words, history, np.array(types, np.uint64), before_visit))


@kernel
def _summarise(words: Keys, history: Keys, types: Keys, before_visit: bool) -> tuple[Keys, Floats, int, Keys]:
    starts, count, total, at = np.empty(len(words) // _HEAD_WORDS, np.intp), 0, 0, 0
    halves, times, until = words.view(np.uint32), words.view(np.float64), -np.inf if before_visit else np.inf
    while at < len(words):
        starts[count], count, total = at, count + 1, total + halves[2 * at + 1]
        if words[at + 2] != CLICK and words[at + 2] != SHOWN:
            until = max(until, times[at + 1])
        at += halves[2 * at] // 8
    for i in range(count):  # in order of time, which they mostly are
        start = starts[i]
        while i and times[starts[i - 1] + 1] > times[start + 1]:
            starts[i], i = starts[i - 1], i - 1
        starts[i] = start

    keys, columns, size = np.empty(total, np.uint64), np.zeros((total, WIDTH)), 0
    buckets = empty_buckets(total)
    latest, known = np.empty(8, np.uint64), 0
    uses, recent, lasting, recents, lastings = 0, 1.0, 1.0, 1e-9, 1e-9
    for start in starts[:count][::-1]:
        if times[start + 1] > until:
            continue
        items, kind = words[start + _HEAD_WORDS :][: halves[2 * start + 1]], words[start + 2]
        share, shared = 1 / np.sqrt(len(items)), 0
        for position, key in enumerate(items):
            for other in history:
                shared += key == other
            row, size = enter(buckets, keys, size, key)
            line = columns[row]
            if kind == SHOWN:
                line[PASSES] += (line[USES] == 0) / np.sqrt(1 + position)
                continue
            line[USES] += 1
            line[RECENT] += recent * share
            line[LASTING] += lasting * share
            line[LATEST] = max(line[LATEST], 1 / (1 + uses))
            line[CLICKS] += kind == CLICK
            for place, each in enumerate(types):
                line[BY_TYPE + place] += kind == each
            if known < len(latest):
                latest[known], known = key, known + 1
        if kind != SHOWN:
            for key in items[: len(items) * (shared > 0)]:
                columns[find(buckets, keys, key), TOGETHER] += shared * lasting * share
            recents, lastings = recents + recent / share, lastings + lasting / share
            # A small event ages the past less than a whole basket does.
            step = min(len(items) / 4, 1.0)
            uses, recent, lasting = uses + 1, recent * 0.7**step, lasting * 0.95**step
    for row in range(size):
        columns[row, RECENT] /= recents
        columns[row, LASTING] /= lastings
    return keys[:size], columns[:size], uses, latest[:known][::-1].copy()
