"""A bounded sample of the feature rows that a model has met, from which it learns names and scales."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...catalogue.features import Field, Table, column_keys
from ...numeric.arrays import Keys, Rows
from ...numeric.kernels import Singles, kernel, mixed, plain, step
from ...state import Saved, Tree

SIZE = 512
MEMORY = 4_096  # rows older than this many are replaced as time passes
MOST_COLUMNS = 4_096
MOST_TOKENS = 64  # of one row
_MOST_RARE = 16  # columns, so that ever-new names cannot fill the sample


@kernel
def _reservoir(seen: int, numbers: Singles, spans: Rows) -> tuple[int, Rows]:
    """How many rows have a feature, and for each place of the sample the row that takes it, or -1.

    It gives no places if no row enters. A hash of a row's number is its lot.
    """
    sources, count, entered = np.empty(SIZE, np.intp), 0, False
    for row in range(len(numbers)):
        has_feature = spans[row, 1] > 0
        for column in range(numbers.shape[1]):
            has_feature |= not np.isnan(numbers[row, column])
        if has_feature:
            met = min(seen, MEMORY) + count
            place = met if met < SIZE else np.int64(mixed(np.uint64(seen + count)) % np.uint64(met + 1))
            count += 1
            if place < SIZE:
                for each in range(0 if entered else SIZE):
                    sources[each] = -1
                sources[place], entered = row, True
    return count, sources[: SIZE * entered]


@step
def _copy(
    numbers: Singles,
    spans: Rows,
    tokens: Keys,
    sources: Rows,
    columns: Rows,
    values: Singles,
    present: NDArray[np.bool_],
    held: Keys,
) -> int:
    """Write the rows `sources` into the sample's arrays, at `columns`. Gives their number."""
    count = 0
    for place, row in enumerate(sources):
        if row >= 0:
            count += 1
            for at in range(values.shape[1]):
                values[place, at], present[place, at] = 0, False
            for column, at in enumerate(columns):
                if at >= 0 and not np.isnan(numbers[row, column]):
                    values[place, at], present[place, at] = numbers[row, column], True
            for at in range(held.shape[1]):
                held[place, at] = tokens[spans[row, 0] + at] if at < spans[row, 1] else np.uint64(0)
    return count


class Sample:
    """Rows without any feature are left out: they say nothing about scales."""

    def __init__(self) -> None:
        self.columns = np.empty(0, np.uint64)  # sorted keys
        self.fields = np.empty(0, np.uint64)  # for each column, a key of the feature that it is part of
        self.values: NDArray[Any] = np.empty((0, 0), np.float32)  # (rows, columns)
        self.present: NDArray[Any] = np.empty((0, 0), np.bool_)
        self.tokens = np.empty((0, 0), np.uint64)  # (rows, most in a row), padded with 0
        self.seen = 0
        self.fresh = 0  # rows that entered since `is_due` last said so
        self._latest: tuple[tuple[Field, ...], Rows] | None = None  # fields that all have columns, and those

    def __len__(self) -> int:
        return len(self.values)

    @property
    def numbers(self) -> Singles:
        """(rows, columns), NaN where absent."""
        return np.where(self.present, self.values, np.float32("nan"))

    def add(self, table: Table) -> None:
        numbers, tokens = plain(table.numbers), table.tokens
        count, sources = _reservoir(self.seen, numbers, tokens.spans)
        self.seen += count
        if len(sources):
            longest = min(int(tokens.counts.max()), MOST_TOKENS) if len(tokens.pool) else 0
            self._widen(min(self.seen, SIZE) - len(self), longest - self.tokens.shape[1])
            columns = self._columns_of(table, sources)
            self.fresh += _copy(
                numbers, tokens.spans, tokens.pool, sources, columns, self.values, self.present, self.tokens
            )

    def is_due(self, patience: int) -> bool:
        """True once each time that an eighth of the rows are new, and more than `patience`."""
        if is_due := self.fresh > patience and self.fresh > len(self) // 8:
            self.fresh = 0
        return is_due

    def _widen(self, rows: int, tokens: int) -> None:
        if rows > 0:
            self.values, self.present = _lengthened(self.values, rows), _lengthened(self.present, rows)
            self.tokens = _lengthened(self.tokens, rows)
        if tokens > 0:
            self.tokens = np.pad(self.tokens, ((0, 0), (0, tokens)))

    def _columns_of(self, table: Table, sources: Rows) -> Rows:
        """Where each of the table's columns stands, or -1. Those of the rows `sources` are admitted."""
        if self._latest and self._latest[0] == table.fields:
            return self._latest[1]
        at = places_in(self.columns, keys := column_keys(table.fields))
        if (is_new := (at < 0) & ~np.isnan(table.numbers[sources[sources >= 0]]).all(0)).any():
            widths = [max(length, 1) for _, length in table.fields]
            self._admit(
                keys[is_new], np.repeat(keys[np.cumsum([0, *widths[:-1]])], widths)[is_new], at[at >= 0]
            )
            at = places_in(self.columns, keys)
        self._latest = (table.fields, at) if at.min(initial=0) == 0 else None
        return at

    def _admit(self, keys: Keys, fields: Keys, in_use: Rows) -> None:
        """Add columns as far as there is room. Of the rare ones that are not `in_use`, only a few stay."""
        counts = self.present.sum(0)
        is_kept = counts > 1 + len(self) // 100
        is_kept[in_use] = True
        rare = np.flatnonzero(~is_kept & (counts > 0))
        is_kept[rare[np.argsort(-counts[rare], kind="stable")[:_MOST_RARE]]] = True
        kept = np.flatnonzero(is_kept)
        room = MOST_COLUMNS - len(kept)
        self.columns, order = np.unique(np.append(self.columns[kept], keys[:room]), return_index=True)
        self.fields = np.append(self.fields[kept], fields[:room])[order]
        self.values, self.present = (
            np.hstack((a.take(kept, 1), np.zeros((len(a), len(keys)), a.dtype))).take(order, 1)
            for a in (self.values, self.present)
        )

    def save(self) -> Tree:
        names = ("columns", "fields", "values", "present", "tokens", "seen", "fresh")
        return {name: getattr(self, name) for name in names}

    def restore(self, saved: Saved) -> None:
        self.columns, self.seen, self.fresh = saved.keys("columns"), saved.count("seen"), saved.count("fresh")
        rows, columns = min(self.seen, SIZE), len(self.columns)
        self.fields = saved.array("fields", columns, dtype=np.uint64)
        self.values = saved.array("values", rows, columns, dtype=np.float32)
        self.present = saved.array("present", rows, columns, dtype=np.bool_)
        self.tokens = saved.array("tokens", rows, None, dtype=np.uint64)


def _lengthened(array: NDArray[Any], rows: int) -> NDArray[Any]:
    return np.concatenate((array, np.zeros((rows, array.shape[1]), array.dtype)))


def places_in(sorted_keys: Keys, wanted: Keys) -> Rows:
    """Where each wanted key stands, or -1."""
    if not len(sorted_keys):
        return np.full(len(wanted), -1)
    at = np.minimum(sorted_keys.searchsorted(wanted), len(sorted_keys) - 1)
    return np.where(sorted_keys[at] == wanted, at, -1)
