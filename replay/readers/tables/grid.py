"""A table as each format gives it, before any column has a role or a type."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from ....protocol.errors import quote

BLOCK_ROWS = 256  # larger blocks keep the garbage collector busy


class Name(str):
    """A column's name. That of a nested field joins its `path` with dots."""

    path: tuple[str, ...]
    declared: str  # the type that its header gives, or "unnamed"

    def __new__(cls, *path: str, declared: str = "") -> Self:
        name = super().__new__(cls, ".".join(path))
        name.path, name.declared = path, declared
        return name

    @property
    def quoted(self) -> str:
        return quote(str(self))


class Block(NamedTuple):
    """Some rows, by column. A cell is stripped text or a JSON value, and is "" where the row has none."""

    lines: Sequence[int]
    columns: dict[Name, Sequence[Any]]  # one that is empty in all these rows may be missing

    def cells(self, name: Name | None) -> Sequence[Any]:
        return self.columns[name] if name and name in self.columns else [""] * len(self.lines)


class Grid(NamedTuple):
    names: list[Name]
    blocks: Callable[[], Iterator[Block]]  # each call reads from the start
    delimiter: str = ""
    line: int = 0  # of the header
    preamble: str = ""  # the titles and comments above the rows
    document: Mapping[str, Any] = {}  # the JSON object that holds the rows
    is_json: bool = False


Fits = Callable[[Sequence[Name]], bool]
"""Whether these could be the names of the table that is wanted."""
