"""Reads a table in any format, and finds the column that plays each role."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from ....protocol import Id, limits
from ....protocol.errors import quote
from ..files import DataFile
from . import delimited, records
from .grid import Block, Grid, Name
from .roles import Roles

BLANKS = ("", None)

_TOTAL = re.compile(r"(grand )?totals?:?", re.I)
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


def read_table(
    file: DataFile,
    roles: Roles,
    needed: Sequence[str],
    optional: Sequence[str] = (),
    guess: delimited.Guess | None = None,
) -> "Table":
    """In delimited text, the header is the line that names a column for each needed role."""

    def fits(names: Sequence[Name]) -> bool:
        return all(_candidates(file, names, roles, role) for role in needed)

    if file.suffix == ".parquet" or file.read_bytes(4) == b"PAR1":
        grid = records.read_parquet(file)
    elif records.is_json(file):
        grid = records.read_json(file, fits)
    elif not (grid := delimited.read(file, fits, guess)):
        grid = delimited.read(file, lambda names: len(names) > 1, None) or Grid([], lambda: iter(()))
    return Table(file, grid, roles, needed, optional)


@lru_cache(4_096)
def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name


def is_among(name: Name, typed: Sequence[str]) -> bool:
    """Whether an option means this column. Any part of a nested name stands for it."""
    return not set(map(_plain, typed)).isdisjoint(map(_plain, (name, *name.path)))


def _candidates(file: DataFile, names: Sequence[Name], roles: Roles, role: str) -> list[Name]:
    layout = file.layout
    if given := layout.column.get(role):
        return [name for name in names if name == given] or [
            name for name in names if is_among(name, [given])
        ]
    taken = [*layout.ignore, *layout.context, *layout.feature, *layout.column.values()]
    for group in roles[role]:
        usual = set(map(_plain, group.split()))
        if found := [name for name in names if _plain(name) in usual and not is_among(name, taken)]:
            return found
    return []


class Table:
    """It can be read any number of times. `file.columns` is told what each column is used for."""

    def __init__(
        self, file: DataFile, grid: Grid, roles: Roles, needed: Sequence[str], optional: Sequence[str] = ()
    ) -> None:
        self.file, self.grid = file, grid
        self.roles: dict[str, Name] = {}
        self._are_floats: dict[str, bool] = {}
        for name, count in Counter(grid.names).items():
            if count > 1 and not is_among(name, file.layout.ignore):
                raise file.refusal(
                    grid.line, f"{count} columns are named {name.quoted}; rename one, or --ignore both"
                )
        for role in (*needed, *optional):
            found = _candidates(file, [name for name in grid.names if self._is_free(name)], roles, role)
            if len(found) > 1:
                both = " and ".join(name.quoted for name in found)
                raise file.refusal(
                    grid.line, f"{both} could each be the {role}; say which with --column {role}=NAME"
                )
            if found:
                self.roles[role] = found[0]
            elif role in needed or role in file.layout.column:
                raise self.lacks(role, roles)
        uses = {name: f"the {role}" for role, name in self.roles.items()}
        file.columns.update({name: (uses.get(name, "not used"), "") for name in grid.names})

    def _is_free(self, name: Name) -> bool:
        return name not in self.roles.values()

    def release(self, role: str) -> None:
        """For a column that only has the name of a role."""
        name = self.roles.pop(role)
        self.file.columns[name] = "not used", self.file.columns[name][1]

    def lacks(self, role: str, roles: Roles) -> Exception:
        wanted = self.file.layout.column.get(role) or roles[role][0].split()[0]
        found = (
            f"the columns are {', '.join(name.quoted for name in self.grid.names[:20])}"
            if self.grid.names
            else ""
        )
        no_header = ", or, if there is no header, name all columns with --names" * (not self.grid.is_json)
        return self.file.refusal(
            self.grid.line,
            f"no column is named {quote(wanted)}{found and '; '}{found}. Say which holds the {role} with "
            f"--column {role}=NAME{no_header}",
        )

    def check_options(self, elsewhere: Sequence[Name] = ()) -> None:
        """Refuse an option that names no column."""
        for option in ("context", "feature", "ignore", "text", "tags", "number"):
            for typed in getattr(self.file.layout, option):
                if not any(is_among(name, [typed]) for name in (*self.grid.names, *elsewhere)):
                    raise self.file.refusal(0, f"the table has no column {quote(typed)}, as --{option} says")

    def is_spare(self, name: Name) -> bool:
        """Whether the column has a name but no role, and is not to be left out."""
        return (
            self._is_free(name) and name.declared != "unnamed" and not is_among(name, self.file.layout.ignore)
        )

    def blocks(self) -> Iterator[Block]:
        told, blocks = self.file.columns, self.grid.blocks()
        block = next(blocks, None)
        while block:
            for name, cells in block.columns.items():
                use, example = told.get(name, ("not used", ""))
                if example == "":
                    told[name] = use, next((cell for cell in cells if cell not in BLANKS), "")
            if not (following := next(blocks, None)) and self.grid.delimiter:
                first = next(filter(None, (cells[-1] for cells in block.columns.values())), "")
                if _TOTAL.fullmatch(first):
                    raise self.file.refusal(block.lines[-1], "the last row is a total; remove it")
            yield block
            block = following

    def ids(self, block: Block, role: str, may_lack: bool = False) -> Sequence[Id]:
        """A role's cells as ids, which stay as typed. One that is lacking is ""."""
        cells = block.cells(self.roles.get(role))
        if not self.grid.delimiter:
            cells = [self._id(cell, role, line) for line, cell in zip(block.lines, cells, strict=True)]
        if not may_lack and "" in cells:
            raise self.misfit(block.lines[cells.index("")], role, "", "filled in")
        texts: Any = cells if self.grid.delimiter else list(map(str, cells))
        if max(map(len, texts)) > limits.ID_CHARS or "E+" in "".join(texts):
            for line, text in zip(block.lines, texts, strict=True):
                if len(text) > limits.ID_CHARS:
                    raise self.misfit(line, role, text, f"an id of up to {limits.ID_CHARS} characters")
                if _ROUNDED.fullmatch(text):
                    cause = f"a spreadsheet has rounded the {role} to {quote(text)}; export it as text"
                    raise self.file.refusal(line, cause)
        if role not in self._are_floats and any(texts):  # pandas writes 12.0 in a column that has gaps
            self._are_floats[role] = all(re.fullmatch(r"|\d+\.0", text) for text in texts)
        return [text.removesuffix(".0") for text in texts] if self._are_floats.get(role) else cells

    def _id(self, cell: Any, role: str, line: int) -> Id:
        if isinstance(cell, str):
            return cell
        if isinstance(cell, list | dict | bool):
            raise self.misfit(line, role, cell, "text or a whole number")
        cell = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        return cell if isinstance(cell, int) and abs(cell) < 2**63 else "" if cell is None else str(cell)

    def misfit(self, line: int, role: str, cell: Any, wanted: str) -> Exception:
        found = "" if cell in BLANKS and wanted == "filled in" else f", not {quote(cell)}"
        return self.file.refusal(
            line,
            f"{self.roles[role].quoted} must be {wanted}{found}; correct the row or, if that column is not "
            f"the {role}, use --column {role}=NAME or --ignore",
        )
