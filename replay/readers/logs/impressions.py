"""Reads a table with a row for each shown item, such as the Open Bandit Dataset."""

import itertools
import math
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import msgspec

from ....protocol import Id, Item
from ....protocol.errors import quote
from ....protocol.log import LOG_FORMAT, CatalogueLine
from ..catalogue import read_items
from ..columns import Column, as_id, features, plain
from ..table import Table, open_table
from .events import Event, Source

_NEEDED = {"item_id": ("item", "action", "sku", "product_id"), "click": ("clicked", "reward", "outcome")}
_OPTIONAL = (
    ("decision_id", "request_id", "list_id", "slate_id", "impression_id", "event_id", "decision", "request"),
    ("position", "rank", "slot"),
    ("propensity", "propensity_score", "pscore", "probability"),
    ("timestamp", "time"),
)
# Only marked columns are features: any other might tell of what happened after the click.
_CONTEXT = re.compile(r"context[ ._-](.+)|(user[ ._-].+)", re.IGNORECASE)
_ITEM = re.compile(r"item[ ._-](.+)", re.IGNORECASE)
_IGNORED = re.compile(r"|user-item_affinity_\d+")  # unnamed, or the Open Bandit Dataset's for each item
_WORDS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}

_IN_ORDER = """
    SELECT min(line) OVER (PARTITION BY decision) AS first, row FROM rows ORDER BY first, position, line
"""


class _Row(NamedTuple):
    line: int
    decision: Id | None
    position: int | None
    item: Id
    outcome: float
    propensity: float | None
    time: str | None
    context: list[Any]
    features: list[Any]


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(_Row).decode


def read(source: Source) -> Iterator[Event]:
    """A decision's rows may be far apart, so they are sorted in a temporary database on disk."""
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE rows (line, decision, position, row)")
        with open_table(source.path, _NEEDED) as table:
            reader = _Reader(source, table)
            database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?)", reader.records())
        changes, done = [reader.catalogue()], 0
        for _, records in itertools.groupby(database.execute(_IN_ORDER), lambda record: record[0]):
            rows = [_decode(row) for _, row in records]
            yield reader.event(rows, changes)
            changes, done = [], done + len(rows)
            if done % 256 < len(rows):
                source.progress(done / reader.size)


class _Reader:
    def __init__(self, source: Source, table: Table) -> None:
        self._source, self._table, self.size = source, table, 0
        self._optional = [table.find(*names) for names in _OPTIONAL]
        taken = (*table.needed, *self._optional)
        rest = {
            at: name
            for at, name in enumerate(table.names)
            if at not in taken and not _IGNORED.fullmatch(name)
        }
        self._context, self._features = (
            {at: Column(found[found.lastindex or 0]) for at in rest if (found := form.fullmatch(rest[at]))}
            for form in (_CONTEXT, _ITEM)
        )
        self._items: dict[str, _Row] = {}  # each item's first row
        self._known: dict[str, Item] = {}
        self._top = 1  # positions count from 1, unless some are 0

        if unused := [name for at, name in rest.items() if at not in self._context | self._features]:
            names = ", ".join(map(quote, unused))
            source.notes.append(f"Unused columns: {names}. A feature's name starts with context_ or item_")
        if self._optional[0] is None:
            source.notes.append("The table has no decision_id, so each row counts as a decision of its own")

    def records(self) -> Iterator[tuple[int, Any, int | None, bytes]]:
        columns = self._context | self._features
        for line, cells in self._table:
            for at, column in columns.items():
                column.see(cells[at], line)
            row = self._row(line, cells)
            self._items.setdefault(str(row.item), row)
            self._top, self.size = 0 if row.position == 0 else self._top, self.size + 1
            yield line, line if row.decision is None else str(row.decision), row.position, _encode(row)
        for column in columns.values():
            column.check(self._source.path)

    def _row(self, line: int, cells: list[Any]) -> _Row:
        (item_at, click_at), (decision_at, position_at, propensity_at, time_at) = (
            self._table.needed,
            self._optional,
        )
        if decision_at is not None and plain(cells[decision_at]) in ("", None):
            raise self._misfit(line, cells, decision_at, "the id that the rows of one list share")
        position = propensity = None
        if position_at is not None:
            if not (0 <= (position := _number(cells[position_at])) < 1e9 and position.is_integer()):
                raise self._misfit(line, cells, position_at, "a whole number, counted from 0 or from 1")
            position = int(position)
        if propensity_at is not None and plain(cells[propensity_at]) not in ("", None):
            propensity = _number(cells[propensity_at])
            if not 0 < propensity <= 1:
                raise self._misfit(line, cells, propensity_at, "a chance above 0 and at most 1")
        if math.isnan(reward := _number(cells[click_at])):
            raise self._misfit(line, cells, click_at, "a number, or true or false")
        return _Row(
            line,
            None if decision_at is None else as_id(cells[decision_at]),
            position,
            as_id(cells[item_at]),
            self._source.outcome(reward, line),
            propensity,
            None if time_at is None else str(cells[time_at] or "") or None,
            [plain(cells[at]) for at in self._context],
            [plain(cells[at]) for at in self._features],
        )

    def _misfit(self, line: int, cells: list[Any], at: int, wanted: str) -> Exception:
        return self._source.refusal(
            line, f"{quote(self._table.names[at])} must be {wanted}, not {quote(cells[at])}"
        )

    def catalogue(self) -> CatalogueLine:
        """The items of the items file, or else all that the table shows."""
        beside = self._source.path.with_name("item_context.csv")  # the Open Bandit Dataset's
        if path := self._source.items or (beside if beside.is_file() else None):
            self._known = {str(item.id): item for item in read_items(path)}
            if strangers := [row for key, row in self._items.items() if key not in self._known]:
                raise self._source.refusal(strangers[0].line, f"{quote(strangers[0].item)} is not in {path}")
        items = self._known | {key: self._item(row) for key, row in self._items.items()}
        return CatalogueLine(
            format=LOG_FORMAT, version=0, replace=True, items=[items[key] for key in sorted(items)]
        )

    def _item(self, row: _Row) -> Item:
        known = self._known.get(str(row.item)) or Item(row.item)
        if not (own := features(self._features.values(), row.features)):
            return known
        return Item(known.id, (known.features if isinstance(known.features, dict) else {}) | own)

    def event(self, rows: list[_Row], changes: list[CatalogueLine]) -> Event:
        first = rows[0]
        for field in ("item", "position") if len(rows) > 1 else ():
            lines: dict[Any, int] = {}
            for row in rows:
                value = getattr(row, field)
                if value is not None and (other := lines.setdefault(value, row.line)) != row.line:
                    cause = (
                        f"decision {quote(row.decision)} has the {field} {quote(value)} also on line {other}"
                    )
                    raise self._source.refusal(row.line, f"{cause}; give each list an id of its own")
        outcomes: list[float | None] = [row.outcome for row in rows]
        if 1 in outcomes and set(outcomes) <= {0, 1}:  # nothing below the last click was examined
            below = outcomes[::-1].index(1)
            outcomes[len(rows) - below :] = [None] * below
        propensities = [row.propensity or 0.0 for row in rows]
        return Event(
            line=first.line,
            id=first.decision,
            time=first.time,
            context=features(self._context.values(), first.context),
            shown=list(map(self._item, rows)),
            outcomes=outcomes,
            propensities=propensities,
            changes=changes,
            slot=first.position - self._top if len(rows) == 1 and first.position is not None else 0,
            flaw=None if all(propensities) else _NO_PROPENSITY,
        )


_NO_PROPENSITY = "have no `propensity`; add that column, with each item's chance of being at its position"


def _number(cell: Any) -> float:
    """NaN if it is none. These columns hold no thousands, so a comma is a decimal mark."""
    try:
        return float(cell)
    except (ValueError, TypeError):
        text = str(cell).lower().replace(",", ".")
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return _WORDS.get(text, math.nan)
