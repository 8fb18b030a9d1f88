"""Tables of typed values: JSON Lines, a JSON array, and Parquet. A nested field is a column of its own."""

import math
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import msgspec

from ....protocol import limits
from ..files import DataFile, decode_line
from .grid import BLOCK_ROWS, Block, Fits, Grid, Name

Record = tuple[int, dict[str, Any]]

_COMMENT = ("#", "//", "```")
_WRAPPERS = ("edges", "links", "items", "products", "data", "rows", "records", "results")
_object, _any = msgspec.json.Decoder(dict[str, Any]), msgspec.json.Decoder()


def _lines(file: DataFile) -> Iterator[tuple[int, str]]:
    return (each for each in file.lines() if not each[1].lstrip().startswith(_COMMENT))


def is_json(file: DataFile) -> bool:
    _, first = next(_lines(file), (0, ""))
    return re.match(r'\s*(\[\s*)?(\{\s*("|$)|(?<=\[)\s*\]?\s*$)', first) is not None


def read_json(file: DataFile, fits: Fits) -> Grid:
    """An object on each line, or one array of them, which an outer object may hold."""
    [(_, first), *others] = islice(_lines(file), 2)
    if first.lstrip().startswith("{") and first.rstrip().endswith("}"):
        grid = of_records(lambda: ((at, _decode(_object, line, file, at)) for at, line in _lines(file)))
        if others or fits(grid.names):
            return grid
    rows = document = _decode(_any, "".join(line for _, line in _lines(file)), file, 0)
    if isinstance(document, dict):
        if isinstance(inner := document.get("graph"), dict) and "edges" in inner:  # the JSON Graph Format
            document = inner
        held = {key: each for key, each in document.items() if _is_rows(each)}
        key = next((key for key in (*_WRAPPERS, *held) if key in held), None)
        rows = held[key] if key and not fits(list(map(Name, document))) else [document]
    if not _is_rows(rows):
        raise file.refusal(0, "each entry of the array must be an object")
    file.unit = "row"
    return of_records(lambda: enumerate(rows, 1))._replace(document={} if rows is document else document)


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _decode(decoder: msgspec.json.Decoder[Any], text: str, file: DataFile, line: int) -> Any:
    if "NaN" in text:  # Python writes it for a missing number
        text = re.sub(r'("(?:[^"\\]|\\.)*")|NaN', lambda found: found[1] or "null", text)
    return decode_line(decoder, text, file, line)


def of_records(records: Callable[[], Iterable[Record]]) -> Grid:
    def blocks() -> Iterator[Block]:
        each = iter(records())
        while block := dict(islice(each, BLOCK_ROWS)):
            yield Block(list(block), dict(_fields((), list(block.values()))))

    return Grid(_names(blocks()), blocks, is_json=True)


def _names(blocks: Iterable[Block]) -> list[Name]:
    return list({name.path: name for block in blocks for name in block.columns}.values())


def _fields(path: tuple[str, ...], cells: Sequence[Any]) -> Iterator[tuple[Name, Sequence[Any]]]:
    if dict in set(map(type, cells)) and len(path) <= limits.NESTING:
        objects = [cell if isinstance(cell, dict) else {} for cell in cells]
        for key in dict.fromkeys(chain.from_iterable(objects)):
            yield from _fields((*path, key), [each.get(key, "") for each in objects])
        cells = ["" if isinstance(cell, dict | None) else cell for cell in cells]
        if cells.count("") == len(cells):
            return
    is_index = re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__", path[-1])
    yield Name(*path, declared="unnamed" if is_index else ""), cells


def read_parquet(file: DataFile) -> Grid:
    from pyarrow import parquet

    def blocks() -> Iterator[Block]:
        with file.open() as (content, _):
            table, done = parquet.ParquetFile(content), 0
            for batch in table.iter_batches(64 * BLOCK_ROWS):
                columns = (_fields((name,), _values(batch[name])) for name in batch.schema.names)
                yield Block(range(done + 1, done + 1 + len(batch)), dict(chain.from_iterable(columns)))
                file.progress((done := done + len(batch)) / table.metadata.num_rows)

    file.unit = "row"
    return Grid(_names(islice(blocks(), 1)), blocks)


def _values(array: Any) -> list[Any]:
    values = array.to_pylist()
    return values if set(map(type, values)) <= {str, int, bool} else list(map(_plain, values))


def _plain(value: Any) -> Any:
    """A value from Parquet, as JSON could hold it."""
    if isinstance(value, float | Decimal):
        return "" if math.isnan(value) else float(value)
    if isinstance(value, list):
        if value and isinstance(value[0], tuple):  # a map
            return {str(_plain(key)): _plain(each) for key, each in value}
        return [None if each == "" else each for each in map(_plain, value)]
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            if (text := value.decode()).isprintable():
                return text
        return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()
    return value if isinstance(value, str | int) else "" if value is None else str(value)
