"""Rows of keys that may differ in length, in memory that follows their total."""

import msgspec
import numpy as np

from ..numeric.arrays import Keys, Rows, grown

_NO_KEYS = np.empty(0, np.uint64)


class Ragged(msgspec.Struct, gc=False):
    """Row i is `pool[start : start + count]`, where `spans[i]` is (start, count).

    What a span covers never changes, so rows that are taken share the pool.
    """

    spans: Rows
    pool: Keys
    free: int = 0  # places at the end of the pool that this one may fill
    room: Rows | None = None  # the array that `spans` is the first rows of

    @staticmethod
    def empty(rows: int) -> "Ragged":
        return Ragged(np.zeros((rows, 2), np.intp), _NO_KEYS)

    @staticmethod
    def of(counts: Rows, keys: Keys) -> "Ragged":
        spans = np.empty((len(counts), 2), np.intp)
        spans[:, 0], spans[:, 1] = counts.cumsum() - counts, counts
        return Ragged(spans, keys)

    @staticmethod
    def of_padded(keys: Keys) -> "Ragged":
        """From a matrix whose rows end in zeros."""
        return Ragged.of(np.count_nonzero(keys, 1), keys[keys > 0])

    @property
    def counts(self) -> Rows:
        return self.spans[:, 1]

    def row(self, row: int) -> Keys:
        start = self.spans.item(row, 0)
        return self.pool[start : start + self.spans.item(row, 1)]

    def flat(self) -> Keys:
        """The keys of all rows, in order."""
        if not len(self.pool):
            return _NO_KEYS
        starts, counts = self.spans.T
        return self.pool[np.repeat(starts + counts - counts.cumsum(), counts) + np.arange(counts.sum())]

    def take(self, rows: Rows | slice) -> "Ragged":
        return Ragged(
            self.spans[rows].copy() if isinstance(rows, slice) else self.spans.take(rows, 0), self.pool
        )

    def lengthen(self, rows: int) -> None:
        """Add empty rows, up to so many."""
        self.room = grown(self.spans if self.room is None else self.room, rows)
        self.spans = self.room[:rows]

    def write(self, rows: Rows, other: "Ragged") -> None:
        """Replace these rows, at a cost that on average follows the size of `other`."""
        keys, self.spans[rows] = other.flat(), 0
        if len(keys) > self.free:
            kept = Ragged.of(self.counts, self.flat())
            self.free = len(keys) + (len(kept.pool) + len(self.spans)) // 2
            self.spans[:], self.pool = kept.spans, np.pad(kept.pool, (0, self.free))
        start, self.free = len(self.pool) - self.free, self.free - len(keys)
        self.pool[start : start + len(keys)] = keys
        self.spans[rows] = Ragged.of(other.counts, keys).spans + np.array([start, 0])
