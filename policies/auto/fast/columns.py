"""Arms as the scoring kernels read them: a column of all arms for each number, and for each nth token.

A frequent token's coordinate is never written out, so a catalogue takes room only for what its items have.
"""

import numpy as np
from numpy.typing import NDArray

from ...catalogue.arms import Arms
from ...catalogue.features import Table
from ...numeric.arrays import Rows
from ...numeric.kernels import Singles, plain, step
from ...numeric.slots import Slots
from ..coordinates.basis import Basis, encode

Numerals = NDArray[np.uint32]

ABSENT, TOO_MANY, FIRST_TOKEN = range(3)
"""In a column of tokens: the arm has no more; it has more than there are columns; or the first slot."""
_AT_ONCE = 2_048  # rows
_NO_TOKENS, _NO_SPANS = Slots(0), np.zeros((_AT_ONCE, 2), np.intp)


def _widened(columns: NDArray[np.generic], size: int) -> NDArray[np.generic]:
    """With room for so many arms. It grows by half, so adding one costs O(1) on average."""
    lacking = size - columns.shape[1]
    return np.pad(columns, ((0, 0), (0, max(lacking, size // 2)))) if lacking > 0 else columns


class NumberColumns:
    """The item coordinates between the frequent tokens and the depth, and bounds on each one's range."""

    def __init__(self, arms: Arms) -> None:
        self._tag = None

    def of(self, arms: Arms, basis: Basis) -> tuple[Singles, Singles]:
        """(coordinates, at least the arms) and (coordinates, 2)."""
        if self._tag != basis.tag:
            self._tag, self._basis, count = basis.tag, basis, len(basis) - len(basis.tokens) - 2
            blank = basis.blank[len(basis.tokens) :]  # its first stands in for the constant
            self._view = basis.view._replace(
                buckets=_NO_TOKENS.buckets, frequent=_NO_TOKENS.keys, blank=blank
            )
            self._columns = np.empty((count, len(arms)), np.float32)
            self._ranges = np.empty((count, 2), np.float32)
            self._ranges[:] = np.inf, -np.inf
            self._write(arms.table, np.arange(len(arms)))
        return self._columns, self._ranges

    def update(self, arms: Arms, rows: Rows) -> None:
        if self._tag is not None:
            self._columns = _widened(self._columns, len(arms))
            self._write(arms.table.take(rows), rows)

    def _write(self, table: Table, rows: Rows) -> None:
        places = self._basis.places(table.fields)
        for start in range(0, len(rows), _AT_ONCE):
            numbers = plain(table.numbers[start : start + _AT_ONCE])
            encoded = encode(self._view, numbers, _NO_SPANS, _NO_TOKENS.keys, places)
            _transpose(encoded, rows[start:], self._columns, self._ranges)


@step
def _transpose(encoded: Singles, rows: Rows, columns: Singles, ranges: Singles) -> None:
    for k in range(len(columns)):
        low, high = ranges[k, 0], ranges[k, 1]
        for i in range(len(encoded)):
            x = columns[k, np.uint64(rows[i])] = encoded[i, 1 + k]
            low, high = min(low, x), max(high, x)
        ranges[k, 0], ranges[k, 1] = low, high


class TokenColumns:
    """Numbers the distinct tokens. There are enough columns for nearly all arms."""

    def __init__(self, arms: Arms) -> None:
        counts = arms.table.tokens.counts
        width = min(np.quantile(counts, 0.998, method="higher"), 4 * counts.mean() + 4) if counts.any() else 0
        self.slots, self.columns = Slots(0), np.zeros((int(width), len(arms)), np.uint32)
        self.most = 0  # tokens of one arm
        self._edits_left = len(arms) + len(arms) // 4  # until it is laid out anew, for the arms as they are
        for start in range(0, len(arms), 8 * _AT_ONCE):
            self.update(arms, np.arange(start, min(start + 8 * _AT_ONCE, len(arms))))

    def update(self, arms: Arms, rows: Rows) -> None:
        self._edits_left -= len(rows)
        if self._edits_left < 0:
            self.__init__(arms)
            return
        tokens = arms.table.tokens.take(rows)
        held, self.most = tokens.flat(), int(tokens.counts.max(initial=self.most))
        if len(held) and not len(self.columns):
            self.columns = np.zeros((1, len(arms)), np.uint32)
        self.columns = _widened(self.columns, len(arms))
        _number(tokens.spans, self.slots.add(held), rows, self.columns)


@step
def _number(spans: Rows, slots: Rows, rows: Rows, columns: Numerals) -> None:
    start = 0
    for i, row in enumerate(rows):
        for k in range(len(columns)):
            columns[k, row] = FIRST_TOKEN + slots[start + k] if k < spans[i, 1] else ABSENT
        if spans[i, 1] > len(columns):
            columns[0, row] = TOO_MANY
        start += spans[i, 1]
