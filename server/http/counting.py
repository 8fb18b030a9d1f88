"""Counts what a body holds without building any of it, since one byte can stand for a hundred in memory.

A malformed body gives some count, and is refused when it is decoded.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...policies.numeric.compilation import compiled

_QUOTE, _BACKSLASH, _COMMA, _COLON, _OPEN_ARRAY, _CLOSE_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\,:[]{}'
_DEEPEST = 63  # arrays below this depth count as one


class Count(NamedTuple):
    values: int  # the keys of objects included
    containers: int  # arrays and objects
    longest: int  # the most entries in one of those


@compiled()
def in_json(body: NDArray[np.uint8]) -> Count:
    entries = np.zeros(_DEEPEST + 1, np.int64)  # of each open container
    values, containers, longest, depth, at = 1, 0, 0, 0, 0
    while at < len(body):
        byte = body[at]
        if byte == _QUOTE:
            at += 1
            while at < len(body) and body[at] != _QUOTE:
                at += 2 if body[at] == _BACKSLASH else 1
        elif byte == _COMMA:
            values += 1
            entries[min(depth, _DEEPEST)] += 1
            longest = max(longest, entries[min(depth, _DEEPEST)])
        elif byte == _COLON:
            values += 1
        elif byte == _OPEN_ARRAY or byte == _OPEN_OBJECT:  # noqa: SIM109  # numba compiles this form best
            values, containers, depth = values + 1, containers + 1, depth + 1
            entries[min(depth, _DEEPEST)] = 1
        elif byte == _CLOSE_ARRAY or byte == _CLOSE_OBJECT:  # noqa: SIM109
            depth = max(depth - 1, 0)
        at += 1
    return Count(values, containers, longest)


def _msgpack_formats() -> NDArray[np.int64]:
    """For each first byte: the bytes of its length, the length if it has none, the further bytes to skip, and
    1 for an array or a map, whose length is not in bytes.
    """
    table = np.zeros((256, 4), np.int64)
    table[0x80:0xA0, 1], table[0xA0:0xC0, 1] = np.arange(32) % 16, np.arange(32)  # fixmap, fixarray; fixstr
    table[0xC4:0xCA, 0], table[0xD9:0xE0, 0] = (
        (1, 2, 4, 1, 2, 4),
        (1, 2, 4, 2, 4, 2, 4),
    )  # bin, ext; str, array, map
    table[0xC7:0xD9, 2] = (
        1,
        1,
        1,
        4,
        8,
        1,
        2,
        4,
        8,
        1,
        2,
        4,
        8,
        2,
        3,
        5,
        9,
        17,
    )  # ext, float, uint, int, fixext
    table[0x80:0xA0, 3] = table[0xDC:0xE0, 3] = 1
    return table


_FORMATS = _msgpack_formats()


@compiled()
def in_msgpack(body: NDArray[np.uint8]) -> Count:
    values = containers = longest = at = 0
    while at < len(body):
        byte = body[at]
        length, start = _FORMATS[byte, 1], at + 1
        at = start + _FORMATS[byte, 0]
        for place in range(start, min(at, len(body))):
            length = length << 8 | body[place]
        values += 1
        if _FORMATS[byte, 3]:
            containers, longest = containers + 1, max(longest, length)
        else:
            at += length + _FORMATS[byte, 2]
    return Count(values, containers, longest)
