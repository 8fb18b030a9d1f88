"""Delimited text as people save it: where its header is, and which lines are its rows.

The csv module splits the lines. Unlike the parsers of pandas and Arrow, it can be strict about quotes, and it
tells on which line a row stands.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from typing import Any

from ....protocol.errors import quote
from ..files import DataFile
from .grid import BLOCK_ROWS, Block, Fits, Grid, Name

Guess = Callable[[list[list[str]]], list[str] | None]
"""Names the columns of a file with no header from its first rows, if these leave no doubt."""

Head = dict[int, str]
"""The first lines that are not blank, by their place from 0."""

Found = tuple[int, str, list[str]]
"""The place of a header or a first row, its delimiter, and the columns' names."""

_DELIMITERS = ("\t", ",", ";", "|", "::", " ")
_HEAD_LINES = 200
_RULE = r"[-+=|: ]*--[-+=|: ]*$"
_MARK = re.compile(rf"\s*(#|%|//|```|{_RULE})")  # may start a comment
_COMMENT = re.compile(rf"\s*((#+|%+|//)(\s|$)|{_RULE})")  # surely does, unlike #1001
_ODD_STARTS = frozenset("#%/`-+=|: \ufeff")
_TYPE = r"(token|float)(_seq)?|id|(string|text|u?int|integer|long|double|float|bool|boolean|date|datetime)\d*"
_TYPED_NAME = re.compile(rf"(?P<name>.*?):(?P<type>{_TYPE})(?P<array>\[\])?(\(.*\))?", re.I)
_TYPE_CELL = re.compile(rf"(\w+\()*({_TYPE}|decimal|uuid)(\(.*)?\)*", re.I)

csv.field_size_limit(2**24)


def read(file: DataFile, fits: Fits, guess: Guess | None) -> Grid | None:
    """None if no line is the header."""
    first = next((number for number, line in file.lines() if not _COMMENT.match(line)), 0)
    lines = enumerate(islice(file.text(), first + _HEAD_LINES))
    if not (head := {at: line[:100_000] for at, line in lines if line.strip()}):
        raise file.refusal(0, "the file is empty")
    # A title is made of words too, so spaces part a header only at the top, and if nothing else could.
    top = {at: line for at, line in head.items() if at < first and not re.search(r"[,;|]|\S\t", line)}
    found = _header(head, head, _DELIMITERS[:-1], fits) or _header(top, head, " ", fits)
    if found and not file.layout.names:
        at, delimiter, header = found
        skipped = at + 1
        if len(header) > 1 and all(map(_TYPE_CELL.fullmatch, _cells(head.get(skipped, "?"), delimiter))):
            skipped += 1
    elif found := _no_header(file, head, guess):
        skipped, delimiter, header = found
    else:
        return None
    preamble = "".join(head[at] for at in head if at < skipped)
    rows = _Rows(file, delimiter, header, skipped, head)
    return Grid(rows.names, rows.blocks, delimiter, found[0] + 1, preamble)


def _reader(lines: Iterable[str], delimiter: str, **options: Any) -> Any:
    if delimiter == " ":
        lines = (line.replace("\t", " ").partition(" # ")[0].strip(" \n") + "\n" for line in lines)
    elif delimiter == "::":  # the csv module takes one character
        lines, delimiter = (line.replace("::", "\t") for line in lines), "\t"
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **options)


def _cells(line: str, delimiter: str, **options: Any) -> list[str]:
    return [cell.strip() for cell in next(_reader([line], delimiter, **options))]


def _names(header: list[str]) -> list[Name]:
    """A name may declare a type, as `price:float` does. pandas leaves its index unnamed."""
    names = []
    for number, cell in enumerate(header, 1):
        if re.fullmatch(r"|Unnamed: \d+", cell):
            names.append(Name(f"column {number}", declared="unnamed"))
        elif typed := _TYPED_NAME.fullmatch(cell):
            declared = "array" if typed["array"] else typed["type"].lower()
            names.append(Name(typed["name"] or typed["type"], declared=declared))
        else:
            names.append(Name(cell))
    return names


def _header(lines: Head, head: Head, delimiters: Iterable[str], fits: Fits) -> Found | None:
    """The first of the lines that names the needed columns, unless it is a title above a wider one.

    It may be a comment, if the rows follow at once.
    """
    found = None
    for at, line in lines.items():
        above, below, is_comment = head.get(at - 1, ""), head.get(at + 1, ""), _COMMENT.match(line)
        if found and re.search(r"\w", above) and (_filled(found[2]) > 1 or at > found[0] + 1):
            continue
        for delimiter in () if is_comment and _COMMENT.match(below) else delimiters:
            cells = _cells(line.lstrip("#% " if is_comment else "#"), delimiter)
            if is_comment and len(_cells(below, delimiter)) != len(cells):
                continue
            if any(map(str.isdecimal, cells)) and _filled(_cells(above, delimiter)) >= _filled(cells):
                continue  # a row of a table whose header was not recognised
            if (not found or _filled(cells) > _filled(found[2])) and fits(_names(cells)):
                found = at, delimiter, cells
    return found


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _no_header(file: DataFile, head: Head, guess: Guess | None) -> Found | None:
    names = file.layout.names
    lines = {at: line for at, line in head.items() if not (_COMMENT if names else _MARK).match(line)}
    if not lines:
        return None
    widths = []
    for delimiter in _DELIMITERS:
        quoting = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
        rows = [_cells(line, delimiter, quoting=quoting) for line in lines.values()]
        widths.append(len(rows[0]))
        if names and len(names) in (len(rows[0]), _filled(rows[0])) and (len(names) > 1 or delimiter == ","):
            return min(lines), delimiter, names
        if not names and guess and len(rows[0]) > 1 and (guessed := guess(rows)):
            return min(lines), delimiter, guessed + [""] * (max(map(len, rows)) - len(guessed))
    if names:
        width = next((each for each in widths if each > 1), 1)
        raise file.refusal(min(lines) + 1, f"the row has {width} cells, but --names gives {len(names)} names")
    return None


class _Rows:
    def __init__(self, file: DataFile, delimiter: str, header: list[str], skipped: int, head: Head) -> None:
        self._file, self._delimiter, self._header, self._skipped = file, delimiter, header, skipped
        self.names = _names(header)
        self._quoting = csv.QUOTE_NONE if file.layout.quotes == "text" else csv.QUOTE_MINIMAL
        self._comments = 0
        top, first_row = next(iter(head.values())), head.get(skipped, "")
        self._has_comments = delimiter == " " or (top.startswith("#") and not first_row.startswith("#"))
        is_spaced = f"{delimiter} " in head.get(skipped - 1, first_row)
        # Prose has commas too, but with a space after them.
        self._parting = re.compile(re.escape(delimiter.replace("::", "\t")) + "(?! )" * (not is_spaced))

    def blocks(self) -> Iterator[Block]:
        lines, first, self._comments = islice(self._file.text(), self._skipped, None), self._skipped + 1, 0
        while block := list(islice(lines, BLOCK_ROWS)):
            numbers, columns = range(first, first + len(block)), self._at_once(block)
            if not columns and (rows := dict(self._one_by_one(block, lines, first))):
                numbers, columns = list(rows), list(zip(*rows.values(), strict=True))
            if columns:
                yield Block(numbers, dict(zip(self.names, columns, strict=True)))
            first += len(block)
        if self._comments:
            self._file.note(f"Lines among the rows that were skipped as comments: {self._comments:,}")

    def _at_once(self, block: list[str]) -> list[Any] | None:
        """The columns, if every line is a plain row."""
        if not _ODD_STARTS.isdisjoint([line[0] for line in block]):
            return None
        try:
            rows = list(_reader(block, self._delimiter, strict=True, quoting=self._quoting))
        except csv.Error:
            return None
        if len(rows) != len(block) or set(map(len, rows)) != {len(self.names)}:
            return None
        columns = [list(map(str.strip, column)) for column in zip(*rows, strict=True)]
        return None if "" in columns[0] or self._header[0] in columns[0] else columns

    def _one_by_one(self, block: list[str], more: Iterator[str], first: int) -> Iterator[tuple[int, Any]]:
        """The block grows from `more` while a quoted cell runs past its end."""

        def onward(start: int) -> Iterator[str]:
            for at in count(start):
                block.extend(islice(more, int(at == len(block))))
                if at == len(block):
                    return
                yield block[at].lstrip("\ufeff")  # files that were joined keep their byte-order marks

        at, width = 0, len(self.names)
        while at < len(block):
            if self._is_comment(block[at]):
                at, self._comments = at + 1, self._comments + 1
                continue
            cells, spanned = self._split(onward(at), block[at], first + at)
            if any(cells[width:]):
                cause = f"{len(cells)} cells under {width} columns; quote a cell that holds the delimiter"
                raise self._file.refusal(first + at, cause)
            if len(cells) == 1 < width and " " in cells[0]:
                raise self._file.refusal(first + at, f"{quote(cells[0])} is no row; start a remark with #")
            if any(cells) and (cells := (cells + [""] * width)[:width]) != self._header:
                yield first + at, cells
            at += spanned

    def _is_comment(self, line: str) -> bool:
        if not _MARK.match(line):
            return False
        if self._has_comments or _COMMENT.match(line):
            return True
        return not re.match(r"#\d", line) and len(_cells(line, self._delimiter)) != len(self.names)

    def _split(self, lines: Iterator[str], line: str, number: int) -> tuple[list[str], int]:
        """A row's cells, and how many lines it takes."""
        reader = _reader(lines, self._delimiter, strict=True, quoting=self._quoting)
        try:
            cells = next(reader)
            if self._file.layout.quotes == "csv" or not self._swallows(cells, line, reader.line_num):
                return [cell.strip() for cell in cells], reader.line_num
        except csv.Error:
            pass
        if self._delimiter in ",;" or self._file.layout.quotes == "csv":
            raise self._file.refusal(
                number,
                "a quotation mark opens a cell, but none closes it at the cell's end; correct it, or give "
                "--quotes text if such marks are plain text, or --quotes csv if the cell spans lines",
            )
        return _cells(line, self._delimiter, quoting=csv.QUOTE_NONE), 1  # tabs seldom come with quoting

    def _swallows(self, cells: list[str], line: str, spanned: int) -> bool:
        """Whether a quoted cell is really several cells or rows, between two stray quotation marks."""
        last = len(self.names) - 1
        if spanned == 1:
            return self._delimiter == "\t" and len(cells) <= last == line.count("\t")
        for at, cell in enumerate(cells):
            counts = [len(self._parting.findall(part)) for part in cell.split("\n")]
            if len(counts) > 1 and ((counts[0], counts[-1]) == (last - at, at) or last in counts[1:-1]):
                return True
        return len(cells) <= last or any(cells[last + 1 :])
