"""Each source of signals nominates a few candidates, so that the work does not grow with their number."""

import numpy as np

from ..numeric.arrays import Floats, Keys, Rows
from ..numeric.kernels import Buckets, Singles, find, inlined, kernel


@inlined
def _competes(rows: Rows, row: int) -> bool:
    """A binary search, over no more places than rows are left out."""
    low, high = max(row - (rows[-1] + 1 - len(rows)), 0), min(row, len(rows) - 1)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rows[middle] < row else (low, middle)
    return bool(low == high and rows[low] == row)


@kernel
def best(
    buckets: Buckets,
    known: Keys,
    row_of: Floats,
    rows: Rows,
    keys: Keys,
    picks: Rows,
    scores: Singles,
    count: int,
) -> Rows:
    """The rows of the `count` best of `keys[picks]` that are among `rows`. Ties go by key.

    The first three are the arrays of a `KeyIndex`. With no `scores`, the first are the best.
    """
    found, size = np.empty(count, np.intp), 0
    heap, heap_keys = np.empty(count, np.float32), np.empty(count, np.uint64)  # the worst is first
    for i, pick in enumerate(picks):
        score = scores[i] if len(scores) else np.float32(-i)
        if size == count and score < heap[0]:
            continue
        key = np.uint64(keys[pick])
        if size == count and (score, key) < (heap[0], heap_keys[0]):
            continue
        slot = find(buckets, known, key)
        row = int(row_of[slot, 0]) - 1 if len(row_of) else slot
        if pick < 0 or not _competes(rows, row):
            continue
        if size < count:
            at, size = size, size + 1
            while at and (score, key) < (heap[(at - 1) // 2], heap_keys[(at - 1) // 2]):
                up = (at - 1) // 2
                heap[at], heap_keys[at], found[at], at = heap[up], heap_keys[up], found[up], up
        else:
            at = 0
            while 2 * at + 1 < size:
                down = 2 * at + 1
                if down + 1 < size and (heap[down + 1], heap_keys[down + 1]) < (heap[down], heap_keys[down]):
                    down += 1
                if (score, key) < (heap[down], heap_keys[down]):
                    break
                heap[at], heap_keys[at], found[at], at = heap[down], heap_keys[down], found[down], down
        heap[at], heap_keys[at], found[at] = score, key, row
    return found[:size]
