"""Turns columns into features. Each column is read as a whole, and in the light of the others."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ....protocol.errors import quote
from ..files import DataFile
from .cells import Reading, Shape, fraction, read
from .grid import Block, Name
from .numbers import UNITS
from .table import BLANKS, Table, is_among

Path = tuple[str, ...]

# These match a name's words, in lower case.
_CODE = re.compile(r"(^| )(id|osmid|uu?id|zip|zipcode|postcode|code|sku|ean|upc|gtin|isbn|barcode|phone)$")
_PROSE = re.compile(r"(^| )(name|title|label|note|description)$")
_TAGS = re.compile(r"(^| )(ids|tags)$")
_AMOUNT = re.compile(r"price|\b(cost|amount|revenue|rating|weight|length|stock|quantity|capacity|latency)\b")
_PRICE = re.compile(r"price$|\b(cost|amount)$")
_MOSTLY = 0.9  # past this share, the other cells are mistakes
_WHOLE, _FIGURES = Shape("number", "whole"), Shape("text", "figures")
_DECLARED = {
    "token": "category",
    "string": "category",
    "id": "category",
    "token_seq": "tags",
    "array": "tags",
}


class Column:
    """It sees every cell, then settles on a `type`, and only then gives values."""

    def __init__(self, name: Name, file: DataFile, as_written: bool) -> None:
        self.name, self._file = name, file
        self._words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()
        layout = file.layout
        options = {"category": layout.text, "tags": layout.tags, "number": layout.number}
        self._told = next((kind for kind, typed in options.items() if is_among(name, typed)), "")
        self.type = self._told or ("as written" if as_written else _DECLARED.get(name.declared, ""))
        self.shapes = Counter[Shape]()
        self._first: dict[Shape, tuple[int, Any]] = {}  # the line and the cell
        self._has_comma, self._unit = False, ""

    def _read(self, cell: Any) -> Reading:
        return read(f"[{cell}]" if self.name.declared == "float_seq" and cell else cell)

    def see(self, lines: Sequence[int], column: Sequence[Any]) -> None:
        shapes = [self._read(cell).shape for cell in column]
        self.shapes.update(shapes)
        for shape in set(shapes) - self._first.keys():
            self._first[shape] = lines[at := shapes.index(shape)], column[at]

    @property
    def examples(self) -> list[Any]:
        return [cell for _, cell in sorted(self._first.values(), key=lambda first: first[0])]

    def _of(self, *kinds: str) -> list[Shape]:
        return [shape for shape in self.shapes if shape.kind in kinds]

    def _refusal(self, shapes: Iterable[Shape], cause: str, mend: str) -> Exception:
        line, cell = min((self._first[shape] for shape in shapes), key=lambda first: first[0])
        told = {"{cell}": quote(cell), "{name}": self.name.quoted, "NAME": shlex.quote(self.name[:80])}
        message = f"{cause}; {mend}, --text NAME or --ignore NAME"
        return self._file.refusal(line, re.sub("{cell}|{name}|NAME", lambda found: told[found[0]], message))

    def settle_type(self, are_quotes_codes: bool) -> None:
        numbers = self._of("number")
        if self._of("nested") and not self._of("text"):
            self.type = "left out"
            self._file.note(f"{self.name.quoted} was left out, as it holds lists of objects or of lists")
        elif self.type:
            pass
        elif _TAGS.search(self._words):
            self.type = "tags"
        elif self._of("list"):
            self.type = self._list_type()
        elif self._of("boolean") and len(self._of("boolean", "missing")) == len(self.shapes):
            self.type = "boolean"
        elif _PRICE.search(self._words) and _FIGURES in self.shapes:
            mend = "correct it, or give --number NAME to take such cells as empty"
            raise self._refusal([_FIGURES], "{name} holds {cell}, which is not one amount", mend)
        elif not numbers or _CODE.search(self._words) or (are_quotes_codes and numbers == [_WHOLE]):
            self.type = "category"
        else:
            self.type = self._number_type(numbers)

    def _list_type(self) -> str:
        lists, numbers = self._of("list"), self._of("number")
        forms = {shape.form for shape in lists if shape.size or shape.form == "text"}
        if "gap" in forms:
            gaps = (shape for shape in lists if shape.form == "gap")
            raise self._refusal(
                gaps, "{cell} in {name} lacks some entries", "export whole arrays, or give --tags NAME"
            )
        if doubts := [shape for shape in numbers if shape.groups or self._is_amount]:
            raise self._refusal(
                doubts, "{name} holds lists, but also {cell}", "give --tags NAME, --number NAME"
            )
        if not forms or "text" in forms or _CODE.search(self._words):
            return "tags"
        usual = max(lists, key=lambda shape: shape.size and self.shapes[shape])
        others = [shape for shape in self.shapes if shape.kind != "missing" and shape.size != usual.size]
        odd = [shape for shape in others if shape.kind != "list" or shape.size or "real" not in forms]
        if not odd:
            return "embedding"
        if "real" in forms or any(shape.form not in ("whole", "bare") for shape in numbers):
            cause = f"{{name}} holds lists of {usual.size} numbers, but also {{cell}}"
            raise self._refusal(odd, cause, "correct it, or give --tags NAME, --number NAME")
        return "tags"

    @property
    def _is_amount(self) -> bool:
        return _AMOUNT.search(self._words) is not None

    def _number_type(self, numbers: list[Shape]) -> str:
        words, measures = self._of("text", "boolean"), Counter[str]()
        if _PRICE.search(self._words) and not words:
            return "number"
        for shape in numbers:
            if shape.unit in UNITS or not shape.is_known:
                measures[min(UNITS.get(shape.unit, [shape.unit]))] += self.shapes[shape]
        if measures and max(measures.values()) < _MOSTLY * measures.total():
            return "category"  # such as the sizes of packs: 500 g, 1 l, 12 rolls
        if len({shape.unit for shape in numbers}) > 1:  # a strange word is a unit only if all cells have it
            words += [shape for shape in numbers if not shape.is_known]
        in_words = sum(self.shapes[shape] for shape in words)
        if _PROSE.search(self._words) and (words or any(shape.unit for shape in numbers)):
            return "category"
        if 0 < in_words < sum(self.shapes[shape] for shape in {*numbers} - {*words}):
            mend = "correct it, or give --number NAME to take such cells as empty"
            raise self._refusal(words, "{name} holds numbers, but also {cell}", mend)
        return "category" if words or self._of("code") else "number"

    @property
    def marks(self) -> set[str]:
        """The decimal marks that its cells leave no doubt of."""
        return {shape.form for shape in self._of("number")} & {"point", "comma"}

    @property
    def may_be_lists(self) -> bool:
        groups = {shape.groups for shape in self.shapes} - {""}
        if not groups or self._told or self._is_amount or self._file.layout.decimal:
            return False
        return "sure" not in groups if "comma" in self.marks else groups == {"even"}

    def settle_numbers(self, marks: set[str], is_continental: bool) -> None:
        """`marks` are the decimal marks that the whole file shows."""
        numbers = self._of("number")
        commas = [shape for shape in numbers if shape.groups]
        if len(self.marks) > 1:
            cause = "{cell} in {name} has a decimal comma, but other cells have a point"
            raise self._refusal(
                (each for each in numbers if each.form == "comma"),
                cause,
                "write them alike, or give --tags NAME",
            )
        if self.may_be_lists and (marks != {"comma"} or "point" in self.marks):
            cause = "{cell} in {name} may be a number or a list"
            raise self._refusal(commas, cause, "give --number NAME, --tags NAME")
        marks, open_ = self.marks or marks, [shape for shape in numbers if shape.form == "either"]
        # With no other sign, 1.200 is a fraction, but not in euros or beside a plain 35.
        is_odd = is_continental or any(each.unit == "eur" or each.form == "whole" for each in numbers)
        if open_ and len(marks) != 1 and (marks or commas or is_odd):
            mend = "give --decimal point, --decimal comma"
            raise self._refusal(open_, "{cell} in {name} can be read two ways", mend)
        self._has_comma = marks == {"comma"}

        units = Counter[str]()
        for shape in numbers:
            units[shape.unit] += self.shapes[shape] * bool(shape.unit)
        self._unit = max(sorted(units), key=units.__getitem__, default="")
        alike = {"", self._unit, *UNITS.get(self._unit, ())}
        if not self._told and (odd := [shape for shape in numbers if shape.unit not in alike]):
            cause = f"{{name}} is mostly in {self._unit}, but holds {{cell}}"
            raise self._refusal(odd, cause, "convert it, or give --number NAME to drop the units")

    def __str__(self) -> str:
        return self.type + f" ({self._unit})" * (self._unit not in ("", "%"))

    def value(self, cell: Any) -> Any:
        """The feature, or None."""
        if cell in BLANKS or self.type == "left out":
            return None
        if self.type == "as written":
            return cell
        if self.type == "category" and not isinstance(cell, list):
            return self._label(cell)
        shape, value, with_comma = self._read(cell)
        if shape.kind in ("missing", "nested"):
            return None
        if self.type == "number" and shape.kind == "number":
            scale, number = UNITS.get(self._unit, {}), with_comma if self._has_comma else value
            return number * scale[shape.unit] / scale[self._unit] if self._is_other(shape.unit) else number
        if self.type == "number":
            return fraction(cell) if shape.kind == "code" else None
        if self.type in ("boolean", "embedding"):
            return None if value == [] else value
        entries = self._split(cell) if shape.kind != "list" or self.name.declared == "token_seq" else value
        return [self._label(each) for each in entries if each not in BLANKS] or None

    def _is_other(self, unit: str) -> bool:
        return unit != self._unit and unit in UNITS.get(self._unit, ())

    def _split(self, cell: Any) -> list[Any]:
        """A column that is known to hold tags may part them with any mark."""
        if not (isinstance(cell, str) and (self._told or self.name.declared or _TAGS.search(self._words))):
            return [cell]
        return cell.split() if self.name.declared == "token_seq" else re.split(r"\s*[,;|]\s*", cell)

    def _label(self, value: Any) -> str:
        if not isinstance(value, str):
            return str(value).lower().removesuffix(".0")
        if value.endswith(".0") and value[:-2].isdecimal() and _CODE.search(self._words):
            return value[:-2]  # pandas writes 12.0 in a column that has gaps
        return unicodedata.normalize("NFC", value)


class Features:
    """The features in a table's spare columns. `path` says where in them a column goes, if anywhere."""

    def __init__(
        self,
        table: Table,
        path: Callable[[Name], Path | None] = lambda name: name.path,
        keeps_json: bool = False,
    ) -> None:
        """With `keeps_json`, JSON is trusted as a request is: `features` stay as written, a null stays to
        remove a stored feature, and where the file has bare numbers, whole numbers in quotes are categories.
        """
        file, keeps_json = table.file, keeps_json and table.grid.is_json
        self._keeps_null = keeps_json
        self.paths: dict[str, Path | None] = {}
        self._columns: dict[Name, Column] = {}
        for block in table.blocks():
            for name, column in block.columns.items():
                if name not in self.paths:
                    self.paths[name] = path(name) if table.is_spare(name) else None
                    if self.paths[name]:
                        self._columns[name] = Column(name, file, keeps_json and name.path[0] == "features")
                if name in self._columns:
                    self._columns[name].see(block.lines, column)

        columns = self._columns.values()
        has_bare = any(Shape("number", "bare") in each.shapes for each in columns)
        for column in columns:
            column.settle_type(keeps_json and has_bare)
        numbers = [each for each in columns if each.type == "number"]
        is_continental = table.grid.delimiter == ";"
        marks = {mark for each in numbers if not each.may_be_lists for mark in each.marks}
        if not marks and is_continental:  # spreadsheets save semicolons where the comma is the decimal mark
            marks = {mark for each in numbers for mark in each.marks} & {"comma"}
        for column in numbers:
            column.settle_numbers({file.layout.decimal} if file.layout.decimal else marks, is_continental)
        for name, column in self._columns.items():
            example = next((each for each in map(column.value, column.examples) if each is not None), "")
            file.columns[name] = str(column), example

    def of(self, block: Block) -> list[dict[str, Any]]:
        """Each row's features."""
        rows: list[dict[str, Any]] = [{} for _ in block.lines]
        for name, cells in block.columns.items():
            if path := self.paths.get(name):
                value_of, (*outer, key) = self._columns[name].value, path
                for row, cell in zip(rows, cells, strict=True):
                    if (value := value_of(cell)) is not None or (cell is None and self._keeps_null):
                        for step in outer:
                            row = row.setdefault(step, {})
                        row[key] = value
        return rows
