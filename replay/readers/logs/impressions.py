"""Reads a table with a row for each shown item, such as the Open Bandit Dataset."""

import itertools
import math
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import msgspec

from ....protocol import Error, Id, Item
from ....protocol.errors import quote
from ....protocol.log import LOG_FORMAT, CatalogueLine
from ..catalogue import items_of, open_items
from ..files import DataFile
from ..interactions import check_items
from ..tables.cells import MISSING, fraction
from ..tables.columns import Features
from ..tables.grid import Block, Name
from ..tables.roles import EVENTS, IMPRESSION_ROLES
from ..tables.table import Table, is_among, read_table
from .events import Event, Source

ITEMS_BESIDE = "item_context.csv"  # the Open Bandit Dataset's

# Only marked columns are features: any other might tell of what happened after the click.
_MARKED = re.compile(r"(?P<place>context|item)[ ._-](?P<name>.+)|user(?!-item_affinity)[ ._-].+", re.I)
_FEW_GRADES = 3  # so few different rewards, all above 0, are kinds of success and not a measurement

_IN_ORDER = """
    SELECT min(line) OVER (PARTITION BY decision) AS first, row FROM rows ORDER BY first, position, line
"""


class NoNegatives(Error):
    """The table tells what people took up, but not what they passed over."""


class _Row(NamedTuple):
    line: int
    decision: Id | None
    position: int | None
    item: Id
    outcome: float
    propensity: float | None
    time: str | None
    context: dict[str, Any] | None
    features: dict[str, Any] | None


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(_Row).decode


def read(source: Source) -> Iterator[Event]:
    """A decision's rows may be far apart, so they are sorted in a temporary database on disk."""
    reader = _Reader(source)
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE rows (line, decision, position, row)")
        database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?)", reader.records())
        changes, done = [reader.catalogue()], 0
        for _, records in itertools.groupby(database.execute(_IN_ORDER), lambda record: record[0]):
            rows = [_decode(row) for _, row in records]
            yield reader.event(rows, changes)
            changes, done = [], done + len(rows)
            if done % 256 < len(rows):
                source.progress(done / reader.size)


def _no_negatives(source: Source, why: str) -> NoNegatives:
    cause = f"{why}, so the table does not tell what was shown and passed over"
    mend = "name the outcome with --column click=NAME, or load it with `models load-interactions`"
    return NoNegatives("unsupported_format", f"{source}: {cause}; {mend}")


def _without_clicks(source: Source, table: Table) -> Exception:
    """It may be impressions whose outcome has an unusual name, which must not pass for interactions."""
    values: dict[Name, set[float]] = {name: set() for name in table.grid.names if table.is_spare(name)}
    for block in table.blocks():
        for name in list(values):
            values[name] |= {fraction(cell or 0) for cell in block.cells(name)}
            if not values[name] <= {0, 1}:
                del values[name]
    flags = [name.quoted for name, seen in values.items() if 0 in seen and source.columns[name][1] != ""]
    error = _no_negatives(
        source, "no column is named 'click'" + f" (is it {' or '.join(flags)}?)" * bool(flags)
    )
    return (
        Error(error.code, error.detail) if flags or table.roles.keys() & {"position", "propensity"} else error
    )


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source, self._table, self.size = (
            source,
            read_table(source, EVENTS, ["item"], IMPRESSION_ROLES[1:]),
            0,
        )
        if "click" not in self._table.roles:
            raise _without_clicks(source, self._table)
        beside = source.path.with_name(ITEMS_BESIDE)
        path = source.items or (beside if beside.is_file() else None)
        own = {role: name for role, name in source.layout.column.items() if role == "id"}
        layout = msgspec.structs.replace(source.layout, column=own, names=[], context=[], feature=[])
        self._listed = path and open_items(DataFile(path, layout=layout, notes=source.notes))
        self._table.check_options(self._listed.grid.names if self._listed else ())
        self._features = Features(self._table, self._path)
        self._items: dict[str, _Row] = {}  # each item's first row
        self._known: dict[str, Item] = {}
        self._top = 1  # positions count from 1, unless some are 0

    def _path(self, name: Name) -> tuple[str, ...] | None:
        """Where a column goes in {"context": ..., "item": ...}."""
        marked, layout = _MARKED.fullmatch(name), self._source.layout
        told = (
            "context" if is_among(name, layout.context) else "item" if is_among(name, layout.feature) else ""
        )
        if not (marked and marked["place"]):
            return (told or "context", *name.path) if told or marked else None
        is_nested = name.path[0] == marked["place"]
        return told or marked["place"].lower(), *(name.path[1:] if is_nested else [marked["name"]])

    def records(self) -> Iterator[tuple[int, Any, int | None, bytes]]:
        source, outcomes = self._source, set[float]()
        for block in self._table.blocks():
            for row in self._rows(block):
                self._items.setdefault(str(row.item), row)
                self._top, self.size = 0 if row.position == 0 else self._top, self.size + 1
                if len(outcomes) <= _FEW_GRADES:
                    outcomes.add(row.outcome)
                yield (
                    row.line,
                    row.line if row.decision is None else str(row.decision),
                    row.position,
                    _encode(row),
                )
        check_items(self._table, self._items)
        if 0 < len(outcomes) <= _FEW_GRADES and min(outcomes) > 0:
            raise _no_negatives(source, f"every row's {self._table.roles['click'].quoted} is positive")
        for name, (use, example) in source.columns.items():
            if path := self._features.paths.get(name):
                source.columns[name] = f"{use}, of the {path[0]}", example
        if any(use == "not used" and example != "" for use, example in source.columns.values()):
            source.note(
                "To use a column that was known before the click, name it with --context or --feature"
            )
        if "decision" not in self._table.roles:
            source.note("The table has no decision_id, so each row counts as a decision of its own")

    def _rows(self, block: Block) -> Iterator[_Row]:
        table, roles = self._table, self._table.roles
        decisions = table.ids(block, "decision") if "decision" in roles else [None] * len(block.lines)
        cells = (block.cells(roles.get(role)) for role in ("click", "position", "propensity", "time"))
        for line, decision, item, features, click, place, chance, time in zip(
            block.lines, decisions, table.ids(block, "item"), self._features.of(block), *cells, strict=True
        ):
            position = propensity = None
            if "position" in roles:
                if not (0 <= (position := fraction(place)) < 1e9 and position.is_integer()):
                    raise table.misfit(line, "position", place, "a whole number, counted from 0 or from 1")
                position = int(position)
            if str(chance).lower() not in MISSING and not 0 < (propensity := fraction(chance)) <= 1:
                raise table.misfit(line, "propensity", chance, "a chance above 0 and at most 1")
            if math.isnan(reward := fraction(click)):
                raise table.misfit(line, "click", click, "a number, or true or false")
            outcome, when = self._source.outcome(reward, line), str(time or "") or None
            yield _Row(
                line,
                decision,
                position,
                item,
                outcome,
                propensity,
                when,
                *map(features.get, ("context", "item")),
            )

    def catalogue(self) -> CatalogueLine:
        """The items of the items file, or else all that the table shows."""
        if listed := self._listed:
            self._known = {str(item.id): item for item in items_of(listed)}
            self._source.columns |= {
                f"{listed.file.path.name}: {name}": use for name, use in listed.file.columns.items()
            }
            if strangers := [row for key, row in self._items.items() if key not in self._known]:
                raise self._source.refusal(
                    strangers[0].line, f"{quote(strangers[0].item)} is not in {listed.file}"
                )
        items = self._known | {key: self._item(row) for key, row in self._items.items()}
        return CatalogueLine(
            format=LOG_FORMAT, version=0, replace=True, items=[items[key] for key in sorted(items)]
        )

    def _item(self, row: _Row) -> Item:
        known = self._known.get(str(row.item)) or Item(row.item)
        if not row.features:
            return known
        return Item(known.id, (known.features if isinstance(known.features, dict) else {}) | row.features)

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
            context=first.context,
            shown=list(map(self._item, rows)),
            outcomes=outcomes,
            propensities=propensities,
            changes=changes,
            slot=first.position - self._top if len(rows) == 1 and first.position is not None else 0,
            flaw=None if all(propensities) else _NO_PROPENSITY,
        )


_NO_PROPENSITY = "have no `propensity`; add that column, with each item's chance of being at its position"
