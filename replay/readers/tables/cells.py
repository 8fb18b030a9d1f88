"""The ways in which one cell can be read. Its column then settles on one of them."""

import math
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec

MISSING = frozenset(("", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "(not set)"))

_SCALES = (
    {"mg": 1e-3, "g": 1, "kg": 1e3, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"ml": 1, "cl": 10, "l": 1e3},
    {"ns": 1e-9, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600, "hr": 3600},
    {"kb": 1, "mb": 1e3, "gb": 1e6, "tb": 1e9},
    {"bps": 1, "kbps": 1e3, "mbps": 1e6, "gbps": 1e9, "kbit/s": 1e3, "mbit/s": 1e6, "gbit/s": 1e9},
    {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    {"w": 1, "kw": 1e3},
    {"km/h": 1, "kph": 1, "mph": 1.609344},
)
UNITS = {unit: scale for scale in _SCALES for unit in scale}
"""For each unit, the sizes of all that measure the same thing."""

_SYMBOLS = {"$": "usd", "us$": "usd", "€": "eur", "£": "gbp"}
_CURRENCY = (
    r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₫₴₦₱円元]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK"
    r"|HUF|RON|RUB|TRY|ZAR|KRW|SGD|HKD|AED|kr|zł|Kč|Rs|Rp)"
)
_AMOUNT = re.compile(
    rf"(?P<sign>[-+−]?)(?:(?P<before>{_CURRENCY})\.? ?(?P<minus>[-−]?))?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,]|[ '’](?=[0-9]))*)(?P<power>[eE][-+]?[0-9]{1,2}(?![0-9]))?"
    r"(?:(?<=[.,])-)?(?P<gap> ?)(?P<after>[^\s\d.,+\-:;|()\[\]][^\s,;|]{0,11}?)?\.?"
)
_ENTRY = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,\s]+)""")


class Shape(NamedTuple):
    """What a column needs to know of a cell. Most of its cells have the same shape."""

    kind: Literal["missing", "number", "code", "boolean", "list", "nested", "text"]
    form: str = ""
    """Of a number: `bare` in JSON or Parquet, `whole`, or its decimal mark: `point`, `comma` or `either`.
    Of a list: whether its entries are `whole`, `real` or `text`, or it has a `gap`."""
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
    number = len(text) < 60 and _number(unicodedata.normalize("NFKC", text))
    return number or Reading(Shape("code" if text.isdecimal() else "text"))


_cached = lru_cache(65_536)(_text)


def _locale(point: str, thousands: str) -> re.Pattern[str]:
    """A leading zero makes a code, such as 007, and not a number. India groups digits in twos."""
    grouped = (
        rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    )
    return re.compile(rf"(0|[1-9]\d*|{grouped}|(?=[{point}]\d))(?:[{point}](\d*))?")


_LOCALES = _locale(".", ","), _locale(",", ".")


def _number(text: str) -> Reading | None:
    if not (found := _AMOUNT.fullmatch(text)):
        return None
    before, after, digits = found["before"] or "", found["after"] or "", found["digits"]
    unit = after.lower() if after.lower() in UNITS or len(after) < 3 else after.lower().removesuffix("s")
    is_known = bool(before or re.fullmatch(rf"|%|°[CF]?|{_CURRENCY}", after)) or unit in UNITS
    if not (before or found["gap"]) and (not is_known or re.fullmatch("[A-Z]", after)):
        return None  # 3XL and 5G are names
    unit = " ".join(dict.fromkeys(_SYMBOLS.get(each, each) for each in (before.lower(), unit) if each))
    sign = -1 if {found["sign"], found["minus"]} & {"-", "−"} else 1
    point, comma = (
        parts
        and sign
        * float(re.sub(r"\D", "", parts[1]) + f".{parts[2] or 0}{found['power'] or ''}")
        / (100 if unit == "%" else 1)
        for parts in (locale.fullmatch(digits) for locale in _LOCALES)
    )
    if point is None and comma is None:
        return None
    form = "comma" if point is None else "point" if comma is None else "whole" if point == comma else "either"
    if form == "either" and "," in digits and before in ("$", "£"):
        form = "point"
    groups = "" if "," not in digits else "sure"
    if groups and re.fullmatch(r"(0|[1-9]\d*)(,(0|[1-9]\d*))+", text):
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
