"""The ways in which one cell can be read. Its column then settles on one of them."""

import math
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec

from .numbers import Number, read_number

MISSING = frozenset(
    ("", "-", "—", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "(not set)")
)

_DIGITS = r"(0|[1-9]\d*)"
_REAL = r"-?\d+\.\d+(e[-+]?\d+)?"
_ENTRY = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,\s]+)""")


class Shape(NamedTuple):
    """What a column needs to know of a cell. Most of its cells have the same shape."""

    kind: Literal["missing", "number", "code", "boolean", "list", "nested", "text"]
    form: str = ""
    """Of a number: `bare` in JSON or Parquet, `whole`, or its decimal mark: `point`, `comma` or `either`.
    Of a list: whether its entries are `whole`, `real` or `text`, or it has a `gap`.
    Of text: `figures`, if it has any."""
    unit: str = ""
    is_known: bool = True  # whether the unit is
    groups: Literal["", "sure", "loose", "even"] = ""
    """How digits with commas look: 1,000 is no list, 1,200 and 38,40 may be, and 101,102 is likely one."""
    size: int = 0


class Reading(NamedTuple):
    shape: Shape
    value: Any = None
    with_comma: Any = None  # a number's value if the comma is the decimal mark


def read(cell: Any) -> Reading:
    if isinstance(cell, str):
        return _cached(cell) if len(cell) < 100 else _text(cell)
    if isinstance(cell, list):
        return _list(cell)
    if isinstance(cell, bool):
        return Reading(Shape("boolean"), cell)
    if isinstance(cell, int | float):
        return Reading(Shape("number", "bare"), cell, cell) if abs(cell) < 1e38 else Reading(Shape("text"))
    return Reading(Shape("missing" if cell is None else "nested"))


def _text(text: str) -> Reading:
    lower = (text := text.strip()).lower()
    if lower in MISSING:
        return Reading(Shape("missing"))
    if lower in ("true", "false"):
        return Reading(Shape("boolean"), lower == "true")
    if (entries := _entries(text)) is not None:
        return _list(entries)
    if len(text) < 60 and (number := read_number(unicodedata.normalize("NFKC", text))):
        return _number(text, number)
    if re.fullmatch(rf"{_REAL}((, ?| ){_REAL})+", text):
        return _list(list(map(float, re.split(", ?| ", text))))
    if re.fullmatch(rf"{_DIGITS}(, ?{_DIGITS})+", text):
        return _list(re.split(", ?", text))
    if text.isdecimal():
        return Reading(Shape("code"))
    return Reading(Shape("text", "figures" if re.search(r"\d", text) else ""))


_cached = lru_cache(65_536)(_text)


def _number(text: str, number: Number) -> Reading:
    point, comma, unit, is_known = number
    form = "comma" if point is None else "point" if comma is None else "whole" if point == comma else "either"
    groups = "sure" if "," in text else ""
    if groups and re.fullmatch(rf"{_DIGITS}(,{_DIGITS})+", text):
        groups = "even" if re.fullmatch(r"\d{3}(,\d{3})+", text) else "loose"
    return Reading(Shape("number", form, unit, is_known, groups), point, comma)


def _entries(text: str) -> list[Any] | None:
    """Those of a list as JSON, Python, NumPy, Spark or Postgres prints it, or with bars between them."""
    if wrapped := re.fullmatch(r"(?:array|tensor)\((\[.*\])[^\]]*\)", text, re.S):
        text = wrapped[1]
    ends, inner = text[0] + text[-1], text[1:-1].strip()
    is_quoted = inner.startswith(("'", '"', "np.str_("))
    if ends == "[]":
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(text)
        if inner.startswith(("[", "{", "(")):
            return [[]]
    elif not ((ends == "{}" and ":" not in inner) or (ends == "()" and (is_quoted or ", " in inner))):
        return text.split("|") if re.fullmatch(r"[^|\n]*[^|\s](\|[^|\s][^|\n]*)+", text) else None
    inner = re.sub(r"\bnp\.\w+\((.*?)\)(?=,|$)", r"\1", inner)
    if not is_quoted and re.search(r"[\[\]]", inner):
        return None  # [Sale] Lamp [red]
    if not is_quoted and "," in inner and '"' not in inner:
        return [_bare(each.strip()) for each in inner.split(",") if each.strip()]
    return [
        _bare(bare) if bare else re.sub(r"\\(.)", r"\1", single or double)
        for single, double, bare in _ENTRY.findall(inner)
    ]


def _bare(word: str) -> Any:
    if word.lower() in ("...", "nan", "null", "none", "inf", "-inf"):
        return math.nan if word == "..." else None
    if re.fullmatch(r"[-+]?(0|[1-9]\d{0,17})", word):
        return int(word)
    return float(word) if re.fullmatch(r"[-+]?(?!0\d)(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?", word, re.I) else word


def _list(entries: list[Any]) -> Reading:
    kinds = set(map(type, entries))
    if kinds & {list, dict}:
        return Reading(Shape("nested"))
    form = "real" if float in kinds else "whole"
    if math.nan in entries or (None in entries and kinds & {int, float}):  # NumPy shortens arrays with ...
        form = "gap"
    elif not kinds <= {int, float}:
        form = "text"
    return Reading(Shape("list", form, size=len(entries) if form != "text" else 0), entries)


def fraction(cell: Any) -> float:
    """A click, a chance or the like; NaN if it is none. These hold no thousands, so any mark is decimal."""
    try:
        return float(cell)
    except (ValueError, TypeError, OverflowError):
        shape, value, with_comma = read(
            {"yes": 1, "y": 1, "t": 1, "no": 0, "n": 0, "f": 0}.get(str(cell).lower(), cell)
        )
    if shape.kind not in ("number", "boolean"):
        return math.nan
    return float(value if with_comma is None else with_comma)
