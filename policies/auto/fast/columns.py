"""Arms as the scoring kernels read them: a column of all arms for each number, and for each nth token.

A frequent token's coordinate is never written out, so a catalogue takes room only for what its items have.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...catalogue.arms import Arms
from ...numeric.arrays import Rows
from ...numeric.kernels import Singles, kernel, plain, step
from ...numeric.slots import Slots
from ..coordinates.basis import Basis, Coordinates, encode
from .belief import Box

Numerals = NDArray[np.uint32]

ABSENT, TOO_MANY, FIRST_TOKEN = range(3)
"""In a column of tokens: the arm has no more; it has more than there are columns; or the first slot."""
_AT_ONCE = 512  # rows


def _widened(columns: NDArray[Any], size: int) -> NDArray[Any]:
    """With room for so many arms. It grows by half, so adding one costs O(1) on average."""
    lacking = size - columns.shape[1]
    return np.pad(columns, ((0, 0), (0, max(lacking, size // 2)))) if lacking > 0 else columns


@kernel
def number_columns(box: Box, numbers: Singles, places: Rows) -> tuple[Singles, Singles]:
    """The item coordinates between the frequent tokens and the depth, as (those, arms), and their ranges."""
    item = box.belief.item
    count = len(item.scales) - item.axes.shape[1] + len(item.axes) + len(item.flagged) + len(item.curved)
    blank = item.blank[len(item.blank) - count - 2 :]  # its first stands in for the constant
    basis = Coordinates(
        item.scales, item.axes, item.flagged, item.curved, item.buckets, item.frequent, blank, item.has_depth
    )
    columns, ranges = np.empty((count, len(numbers)), np.float32), np.empty((count, 2), np.float32)
    no_tokens = np.zeros((min(len(numbers), _AT_ONCE), 2), np.intp)
    for k in range(count):
        ranges[k, 0], ranges[k, 1] = np.inf, -np.inf
    for start in range(0, len(numbers), _AT_ONCE):
        encoded = encode(basis, numbers[start : start + _AT_ONCE], no_tokens, item.frequent, places)
        for k in range(count):
            low, high, column = ranges[k, 0], ranges[k, 1], columns[k, start:]
            for i in range(len(encoded)):
                x = column[i] = encoded[i, 1 + k]
                low, high = x if x < low else low, x if x > high else high
            ranges[k, 0], ranges[k, 1] = low, high
    return columns, ranges


class NumberColumns:
    """A catalogue's `number_columns`. There may be room for more arms, and edits only widen the ranges."""

    def __init__(self, arms: Arms) -> None:
        self._tag, self._edited = None, set[int]()

    def update(self, arms: Arms, rows: Rows) -> None:
        self._edited.update(rows.tolist())

    def of(self, arms: Arms, basis: Basis, box: Box) -> tuple[Singles, Singles]:
        table = arms.table
        if self._tag != basis.tag:
            self._columns, self._ranges = number_columns(
                box, plain(table.numbers), basis.places(table.fields)
            )
        elif self._edited:
            rows, ranges = np.fromiter(self._edited, np.intp), self._ranges
            self._columns = _widened(self._columns, len(arms))
            self._columns[:, rows], new = number_columns(box, table.numbers[rows], basis.places(table.fields))
            ranges[:, 0], ranges[:, 1] = np.minimum(ranges, new)[:, 0], np.maximum(ranges, new)[:, 1]
        self._tag = basis.tag
        self._edited.clear()
        return self._columns, self._ranges


class TokenColumns:
    """Numbers the distinct tokens. There are enough columns for nearly all arms."""

    def __init__(self, arms: Arms) -> None:
        counts = arms.table.tokens.counts
        width = min(np.quantile(counts, 0.998, method="higher"), 4 * counts.mean() + 4) if counts.any() else 0
        self.slots, self.columns = Slots(0), np.zeros((int(width), len(arms)), np.uint32)
        self.most = 0  # tokens of one arm
        self._edits_left = len(arms) + len(arms) // 4  # until it is laid out anew, for the arms as they are
        for start in range(0, len(arms), 32 * _AT_ONCE):
            self.update(arms, np.arange(start, min(start + 32 * _AT_ONCE, len(arms))))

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
