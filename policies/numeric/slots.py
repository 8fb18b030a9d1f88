"""A table of numbers with a row for each 64-bit key: what a policy keeps about ids and feature values."""

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Keys, Rows, grown
from .compilation import compiled


@compiled(inline="always")
def probe(buckets: NDArray[np.int32], keys: Keys, key: np.uint64) -> int:
    """The bucket that holds the row of `key`, or else the free one (-1) where it would go."""
    mask = len(buckets) - 1
    bucket = np.int64(key & np.uint64(mask))
    while buckets[bucket] >= 0 and keys[buckets[bucket]] != key:
        bucket = (bucket + 1) & mask
    return bucket  # pyright: ignore[reportReturnType]


@compiled()
def _find(buckets: NDArray[np.int32], keys: Keys, wanted: Keys) -> Rows:
    rows = np.empty(len(wanted), np.intp)
    for i in range(len(wanted)):
        rows[i] = buckets[probe(buckets, keys, wanted[i])]
    return rows


@compiled()
def _add(buckets: NDArray[np.int32], keys: Keys, count: int, wanted: Keys) -> tuple[Rows, int]:
    rows = np.empty(len(wanted), np.intp)
    for i in range(len(wanted)):
        bucket = probe(buckets, keys, wanted[i])
        if buckets[bucket] < 0:
            buckets[bucket], keys[count] = count, wanted[i]
            count += 1
        rows[i] = buckets[bucket]
    return rows, count


class Slots:
    """Rows are numbered in order of arrival and start as zeros.

    Only the first `count` rows of `keys` and `values` are in use. The last row of `values` never is, so
    the -1 of an unknown key reads zeros. A compiled kernel finds a row as `buckets[probe(...)]`.
    """

    __slots__ = ("buckets", "count", "keys", "values")

    def __init__(self, width: int) -> None:
        self.reset(np.empty(0, np.uint64), np.empty((0, width)))

    def __len__(self) -> int:
        return self.count

    def reset(self, keys: Keys, values: Floats) -> None:
        """Hold exactly these rows."""
        self.count, self.buckets = 0, np.empty(0, np.int32)
        self.keys, self.values = np.empty(0, np.uint64), np.empty((0, values.shape[1]))
        rows = self.add(keys)
        self.values[rows] = values

    def find(self, keys: Keys) -> Rows:
        """The row of each key, or -1."""
        return _find(self.buckets, self.keys, keys)

    def add(self, keys: Keys) -> Rows:
        """The row of each key, made if need be. This may replace the arrays."""
        needed = self.count + len(keys) + 1
        if needed > len(self.keys):
            self.keys, self.values = grown(self.keys, needed), grown(self.values, needed)
            self.buckets = np.full(2 << len(self.keys).bit_length(), -1, np.int32)
            _add(self.buckets, self.keys, 0, self.keys[: self.count].copy())
        rows, self.count = _add(self.buckets, self.keys, self.count, keys)
        return rows

    def keep(self, wanted: NDArray[np.bool_]) -> None:
        """Drop the rows where `wanted` is false. The others keep their order."""
        self.reset(self.keys[: self.count][wanted], self.values[: self.count][wanted])
