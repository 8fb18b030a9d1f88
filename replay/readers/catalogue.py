"""Items with their features, from a table with a row for each."""

from typing import Any

from ...protocol import Id, Item
from ...protocol.errors import quote
from .files import DataFile, Readable
from .tables.columns import Features
from .tables.roles import ITEMS
from .tables.table import Table, read_table


def open_items(file: DataFile) -> Table:
    return read_table(file, ITEMS, ["id"])


def read_items(path: Readable) -> list[Item]:
    table = open_items(DataFile.of(path))
    table.check_options()
    return items_of(table)


def items_of(table: Table) -> list[Item]:
    """Every column but the id is a feature. In JSON, `features` may hold them all."""
    file, features = table.file, Features(table, keeps_json=True)
    rows: dict[str, tuple[int, Id, dict[str, Any]]] = {}
    repeats = 0
    for block in table.blocks():
        for row in zip(block.lines, table.ids(block, "id"), features.of(block), strict=True):
            if (first := rows.setdefault(str(row[1]), row)) is not row:
                _join(file, first, row[0], row[2])
                repeats += 1
    if not rows:
        raise file.refusal(0, "the file holds no items")
    if repeats:
        file.note(f"Rows that repeat an id, and were joined to its first row: {repeats:,}")
    return [
        Item(item_id, _unwrapped(row) if table.grid.is_json else row or None)
        for _, item_id, row in rows.values()
    ]


def _join(file: DataFile, first: tuple[int, Id, dict[str, Any]], line: int, later: dict[str, Any]) -> None:
    """A later row fills the gaps of the first. Where they differ, --repeats decides."""
    (first_line, item_id, kept), rule = first, file.layout.repeats
    for name, value in later.items():
        if (old := kept.get(name)) is None or rule == "last":
            kept[name] = value
        elif value not in (old, None) and rule is None:
            raise file.refusal(
                line,
                f"the id {quote(item_id)} is also on {file.unit} {first_line}, with another {quote(name)}; "
                "give --repeats first, --repeats last, or --repeats merge to gather categories as tags",
            )
        elif value != old and rule == "merge" and (tags := _tags(old)) and _tags(value):
            kept[name] = list(dict.fromkeys(tags + _tags(value)))


def _tags(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def _unwrapped(row: dict[str, Any]) -> Any:
    return row["features"] if row.keys() == {"features"} and not _tags(row["features"]) else row or None
