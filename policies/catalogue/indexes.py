"""Finding arms by key, and by category or tag."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from ..numeric.arrays import Floats, Keys, Rows, grown
from ..numeric.kernels import kernel, row_of, step
from ..numeric.slots import Slots
from .arms import Arms
from .features import TOKEN_VALUE_BITS
from .ragged import Ragged

Ints = NDArray[np.int32]

HEAD, COUNT = range(2)
"""What is kept for a token: its latest posting plus one, and the rows that have it."""
ROW, NEXT, EDITION = range(3)
"""A posting. It holds while its edition is that of its row."""

_AT_ONCE = 2**14


class KeyIndex:
    """Each key's row. That of a removed id is its hole."""

    def __init__(self, arms: Arms | Slots) -> None:
        """A table of slots is its own index."""
        self._is_own, self._slots = isinstance(arms, Slots), arms if isinstance(arms, Slots) else Slots(1)
        if isinstance(arms, Arms):
            self.update(arms, np.arange(len(arms)))

    def update(self, arms: Arms, rows: Rows) -> None:
        slots = self._slots.add(arms.keys[rows])
        np.maximum.at(self._slots.values[:, 0], slots, rows + 1.0)

    @property
    def arrays(self) -> tuple[Ints, Keys, Floats]:
        """For a kernel: the buckets, the keys, and each one's row plus one unless that is its place."""
        slots = self._slots
        return slots.buckets, slots.keys, slots.values[:0] if self._is_own else slots.values

    def find(self, keys: Keys) -> Rows:
        """Or -1."""
        found = self._slots.find(keys)
        return found if self._is_own else self._slots.values[found, 0].astype(np.intp) - 1


class TokenIndex:
    """An inverted index: for each token, a linked list of the rows that have it."""

    def __init__(self, arms: Arms) -> None:
        self.tokens, self.names = Slots(2), Counter[int]()
        self.postings, self.editions = np.empty((0, 3), np.int32), np.empty(0, np.int32)
        self._indexed = Ragged.empty(0)
        self._size = self._outdated = 0  # postings
        for start in range(0, len(arms), _AT_ONCE):
            self.update(arms, np.arange(start, min(start + _AT_ONCE, len(arms))))
        self.postings = _side_by_side(self.tokens.values, self.postings)

    def update(self, arms: Arms, rows: Rows) -> None:
        now, was = arms.table.tokens, self._indexed
        was.lengthen(len(arms))
        self.editions = grown(self.editions, len(arms))
        if not len(rows := _differing(rows, was.spans, was.pool, now.spans, now.pool)):
            return
        old, new = was.take(rows).flat(), (written := now.take(rows)).flat()
        np.subtract.at(self.tokens.values[:, COUNT], self.tokens.find(old), 1)
        for tokens, sign in ((old, -1), (new, 1)):
            names, counts = np.unique(tokens >> np.uint64(TOKEN_VALUE_BITS), return_counts=True)
            self.names.update(dict(zip(names.tolist(), (sign * counts).tolist(), strict=True)))
        self.editions[rows] += 1
        slots, self.postings = self.tokens.add(new), grown(self.postings, self._size + len(new))
        owners = np.repeat(rows, written.counts)
        _post(self.tokens.values, self.postings, self._size, self.editions, slots, owners)
        was.write(rows, written)
        self._size, self._outdated = self._size + len(new), self._outdated + len(old)
        if 2 * self._outdated > self._size + _AT_ONCE:
            self.__init__(arms)

    def mark(self, tokens: Keys, marks: NDArray[np.bool_]) -> None:
        """Set the marks of the rows that have any of these."""
        _mark(self.tokens.values, self.postings, self.editions, self.tokens.find(tokens), marks)


@kernel
def _differing(rows: Rows, old_spans: Rows, old_pool: Keys, spans: Rows, pool: Keys) -> Rows:
    found, count = np.empty_like(rows), 0
    for row in rows:
        old, new = row_of(old_spans, old_pool, row), row_of(spans, pool, row)
        differs = len(old) != len(new)
        for at in range(0 if differs else len(new)):
            differs |= old[at] != new[at]
        found[count] = row
        count += differs
    return found[:count]


@step
def _post(tokens: Floats, postings: Ints, first: int, editions: Ints, slots: Rows, rows: Rows) -> None:
    for i, slot in enumerate(slots):
        posting = postings[first + i]
        posting[ROW], posting[NEXT], posting[EDITION] = rows[i], tokens[slot, HEAD] - 1, editions[rows[i]]
        tokens[slot, HEAD] = first + i + 1
        tokens[slot, COUNT] += 1


@kernel
def _side_by_side(tokens: Floats, postings: Ints) -> Ints:
    """The same lists, each in one piece, so that reading one does not wait for memory at every step."""
    ordered, size = np.empty_like(postings), 0
    for token in tokens:
        at = int(token[HEAD]) - 1
        token[HEAD] = size + 1 if at >= 0 else 0
        while at >= 0:
            ordered[size, ROW], ordered[size, EDITION] = postings[at, ROW], postings[at, EDITION]
            at, size = postings[at, NEXT], size + 1
            ordered[size - 1, NEXT] = size if at >= 0 else -1
    return ordered


@step
def _mark(tokens: Floats, postings: Ints, editions: Ints, slots: Rows, marks: NDArray[np.bool_]) -> None:
    for slot in slots:
        at = int(tokens[slot, HEAD]) - 1
        while at >= 0:
            row = postings[at, ROW]
            marks[row] |= postings[at, EDITION] == editions[row]
            at = postings[at, NEXT]
