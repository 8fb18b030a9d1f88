"""A model's stored items, and the edits that change them."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from ...protocol import Columns, Error, Features, Id, Item, limits
from ..numeric.arrays import Rows, grown
from .arms import Arms, Packed, check_distinct, ids_of
from .features import Field, Table, check_joined, keys_of, layout, merge
from .followers import Followed


class Edit(msgspec.Struct, frozen=True, array_like=True, tag=2):
    """A log entry: `arms` are written whole, after `remove` is removed or, with `replace`, everything."""

    replace: bool
    arms: Packed
    remove: list[Id] = []
    directed: bool = False
    sources: list[Id] = []
    targets: list[Id] = []
    lone_nodes: list[str] = []  # nodes whose links have all been removed
    forget: list[Id] = []  # ids about which all that was learned is dropped


EMPTY = Edit(True, Packed([]))


class Catalogue(Followed):
    """Arms that are edited in place, at a cost that does not grow with their number.

    New ids go to the end. A removed row stays as a hole until holes outnumber the rest.
    """

    __slots__ = ("_live", "_room", "_token_count", "_uses", "row_of")

    def __init__(self, whole: Edit = EMPTY) -> None:
        self._hold(whole)

    def _hold(self, whole: Edit) -> None:
        arms = Arms.unpack(whole.arms)
        super().__init__(list(arms.ids), arms.keys, arms.table, list(arms.named))
        self.row_of = {str(each): row for row, each in enumerate(arms.ids)}
        self._room = (
            arms.keys,
            arms.table.numbers,
        )  # what `keys` and the table's numbers are the first rows of
        self._live: Rows | None = None
        self._followers = {}
        self._uses = Counter[Field]()  # how many live rows have each field
        self._token_count = 0
        self._count(self.table, 1)
        self._drop_unused_fields()

    @property
    def live(self) -> Rows:
        """The rows in use, in order."""
        if self._live is None:
            self._live = np.fromiter(self.row_of.values(), np.intp, len(self.row_of))
        return self._live

    def find(self, ids: Sequence[Id]) -> Rows:
        """The row of each id, or -1."""
        if len(self.row_of) == len(ids) and ids == self.ids:
            return self.live
        return np.array([self.row_of.get(each, -1) for each in map(str, ids)], np.intp)

    def overlay(self, given: Sequence[Id | Item] | Columns, field: str) -> tuple[Arms, Rows]:
        """The arms that a request names, with their features laid over the stored ones, and their rows."""
        ids = ids_of(given)
        rows = self.find(ids)
        if rows is not self._live:
            check_distinct(ids, field)
        if isinstance(given, Columns):
            if given.features is not None:
                return Arms.of_columns(given, self.keys[rows] if rows is self._live else keys_of(ids)), rows
            features: list[Features | None] = [None] * len(ids)
        else:
            features = [each.features if isinstance(each, Item) else None for each in given]

        stored = rows.tolist()
        unchanged = [i for i, row in enumerate(stored) if row >= 0 and features[i] is None]
        if len(unchanged) == len(ids):
            arms = self.take(rows)
        else:
            for i, row in enumerate(stored):
                if isinstance(named := features[i], dict):
                    if row >= 0 and self.named and self.named[row]:
                        features[i] = merge(self.features(row), named)
                    elif type(None) in map(type, named.values()):
                        features[i] = merge(None, named)
            arms = Arms.of(list(ids), features)
            if unchanged:
                check_joined(len(ids), self.table, arms.table)
                arms.write(np.array(unchanged), self.take(rows[unchanged]))
        arms.ids = ids  # a reply spells an id as the request did
        return arms, rows

    def check_room(self, arms: Arms, rows: Rows, remove: Sequence[Id]) -> None:
        """Refuse an edit that would not fit, given the `overlay` of its items."""
        size = len(self.row_of) + int((rows < 0).sum()) - len(self.row_of.keys() & set(map(str, remove)))
        if size > limits.CATALOGUE_ROWS:
            raise Error("limit_exceeded", f"A model holds at most {limits.CATALOGUE_ROWS:,} items or links")
        added = arms.table.tokens.counts.sum() - self.table.tokens.counts[rows[rows >= 0]].sum()
        check_joined(size, self.table, arms.table, self._token_count + int(added))

    def patch(self, edit: Edit, arms: Arms) -> None:
        """Make an edit that does not replace everything; `arms` are its arms, unpacked."""
        rows = self.find([*dict.fromkeys(map(str, edit.remove)), *arms.ids])
        self._count(self.table.take(rows[rows >= 0]), -1)
        self._count(arms.table, 1)
        if removed := [self.row_of.pop(each) for each in map(str, edit.remove) if each in self.row_of]:
            self._live, self.table.tokens.spans[removed] = None, 0
            self._note_edit(np.array(removed))
        if arms:
            self._write(edit, arms)
        self._drop_unused_fields()
        if len(self) > 2 * len(self.row_of):
            self._hold(self.as_edit())

    def _count(self, table: Table, sign: int) -> None:
        self._token_count += sign * int(table.tokens.counts.sum())
        counts = (~np.isnan(table.numbers)).sum(0).tolist()
        for field, span in layout(table.fields)[0].items():
            self._uses[field] += sign * counts[span.start]

    def _drop_unused_fields(self) -> None:
        """So that a copy which was loaded from a snapshot has the same fields as one which saw every edit."""
        self._uses = +self._uses
        if len(self._uses) < len(self.table.fields):
            self.table = self.table.recast(tuple(sorted(self._uses)))
            self._room, self._followers = (self.keys, self.table.numbers), {}

    def _write(self, edit: Edit, arms: Arms) -> Rows:
        rows = self.find(arms.ids)
        if (fresh := np.flatnonzero(rows < 0)).size:
            rows[fresh] = np.arange(len(self), len(self) + fresh.size)
            self._append([arms.ids[i] for i in fresh])
        layout_before = self.table
        self.write(rows, arms)
        if self.table.numbers is not layout_before.numbers:
            self._room, self._followers = (self.keys, self.table.numbers), {}
        self._note_edit(rows)
        return rows

    def _append(self, ids: list[Id]) -> None:
        self.row_of.update(zip(map(str, ids), range(len(self), len(self) + len(ids)), strict=True))
        self.ids += ids
        if self.named:
            self.named += [b""] * len(ids)
        size, table = len(self), self.table
        keys, numbers = self._room = grown(self._room[0], size), grown(self._room[1], size)
        table.tokens.lengthen(size)
        self.keys, self.table, self._live = (
            keys[:size],
            Table(table.fields, numbers[:size], table.tokens),
            None,
        )

    def as_edit(self) -> Edit:
        """The edit that makes an empty catalogue equal to this one."""
        return Edit(True, self.take(self.live).pack())
