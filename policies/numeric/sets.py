"""Sets of rows, as ascending arrays."""

import numpy as np

from .arrays import Rows
from .kernels import inlined, kernel


@inlined
def place_of(rows: Rows, row: int) -> int:
    """Where it stands among `rows`, or -1."""
    low, size = 0, len(rows)
    while size > 1:  # with no branch to mispredict
        half = size // 2
        low, size = low + half * (rows[np.uint64(low + half)] <= row), size - half
    return low if size and rows[low] == row else -1


def including(rows: Rows, added: Rows) -> Rows:
    rows, added = without(rows, added), np.unique(added)
    return np.insert(rows, rows.searchsorted(added), added)


def without(rows: Rows, dropped: Rows) -> Rows:
    """`dropped` may hold any numbers, in any order."""
    return _without(rows, np.sort(dropped)) if len(dropped) else rows


@kernel
def _without(rows: Rows, dropped: Rows) -> Rows:
    left, start, size = np.empty(len(rows), np.intp), 0, 0
    for turn in range(len(dropped) + 1):
        end = place_of(rows, dropped[turn]) if turn < len(dropped) else len(rows)
        if end >= start:
            source, target = rows[start:end], left[size:]
            for i in range(len(source)):
                target[i] = source[i]
            start, size = end + 1, size + len(source)
    return left[:size]
