"""Numbers as people write them: with either decimal mark, grouped digits, and a currency or a unit."""

import re
from typing import NamedTuple

_SCALES = (
    {"mg": 1e-3, "g": 1, "kg": 1e3, "oz": 28.349523125, "lb": 453.59237},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, '"': 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"ml": 1, "cl": 10, "l": 1e3},
    {"ns": 1e-9, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "second": 1}
    | {"min": 60, "minute": 60, "h": 3_600, "hr": 3_600, "hour": 3_600, "day": 86_400, "week": 604_800},
    {"kb": 1, "mb": 1e3, "gb": 1e6, "tb": 1e9},
    {"bps": 1, "kbps": 1e3, "mbps": 1e6, "gbps": 1e9, "kbit/s": 1e3, "mbit/s": 1e6, "gbit/s": 1e9},
    {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    {"w": 1, "kw": 1e3},
    {"km/h": 1, "kph": 1, "mph": 1.609344},
)
UNITS = {unit: scale for scale in _SCALES for unit in scale}
"""For each unit, the sizes of all that measure the same thing."""

_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
_SYMBOLS = {"$": "usd", "us$": "usd", "€": "eur", "£": "gbp"}
_CURRENCY = (
    r"(?:(?:[A-Z]{1,2} ?)?[$¢-¥₠-⃀฿円元]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|BRL|MXN|SEK|NOK|DKK|ISK"
    r"|PLN|CZK|HUF|RON|BGN|RUB|UAH|TRY|ILS|AED|SAR|EGP|ZAR|NGN|KES|PKR|KRW|SGD|HKD|TWD|THB|VND|IDR|MYR"
    r"|PHP|ARS|CLP|COP|[kK]r|zł|Kč|Rs|Rp|RM)"
)
_AMOUNT = re.compile(
    rf"(?P<sign>[-+−]?)(?:(?P<before>{_CURRENCY})\.? ?(?P<minus>[-−]?))?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,]|[ '’](?=[0-9]))*)(?P<power>[eE][-+]?[0-9]{1,2}(?![0-9]))?"
    r"(?:(?<=[.,])-)?"  # no cents, as in 12,-
    r"(?P<gap> ?)(?P<after>[^\s\d.,+\-:;|()\[\]][^\s,;|]{0,11}?)?\.?"
)
_KNOWN = re.compile(rf"|%|°[CF]?|{_CURRENCY}")
_MAY_BE_JOINED = re.compile(r"[VWL]|(?!st|nd|rd|th)[a-zA-Z]*[a-z][a-zA-Z]*[23]?")  # unlike 3XL, 5G and 1st


def _locale(point: str, thousands: str) -> re.Pattern[str]:
    """A leading zero makes a code, such as 007, and not a number."""
    in_threes = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    as_in_india = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return re.compile(rf"(0|[1-9]\d*|{in_threes}|{as_in_india}|(?=[{point}]\d))(?:[{point}](\d*))?")


_POINT, _COMMA = _locale(".", ","), _locale(",", ".")


class Number(NamedTuple):
    with_point: float | None  # its value if that is the decimal mark
    with_comma: float | None
    unit: str
    is_known: bool  # whether the unit is a usual one, and not just a word


def read_number(text: str) -> Number | None:
    if not (found := _AMOUNT.fullmatch(text)):
        return None
    before, digits, after = found["before"] or "", found["digits"], found["after"] or ""
    factor = -1.0 if {found["sign"], found["minus"]} & {"-", "−"} else 1.0
    if after in _MULTIPLES and (before or after == "k" or "." in digits):
        factor, after = factor * _MULTIPLES[after], ""
    unit = after.lower() if after.lower() in UNITS or len(after) < 3 else after.lower().removesuffix("s")
    is_known = bool(before or _KNOWN.fullmatch(after)) or (
        unit in UNITS and after not in ("G", "M", "S", "H")
    )
    if not (is_known or found["gap"] or _MAY_BE_JOINED.fullmatch(after)):
        return None
    unit = " ".join(
        dict.fromkeys(_SYMBOLS.get(each, each) for each in (before.lower().replace(" ", ""), unit) if each)
    )

    def value(locale: re.Pattern[str]) -> float | None:
        if not (parts := locale.fullmatch(digits)):
            return None
        whole = re.sub(r"\D", "", parts[1])
        return factor * float(f"{whole}.{parts[2] or 0}{found['power'] or ''}") / (100 if unit == "%" else 1)

    with_point, with_comma = value(_POINT), value(_COMMA)
    if before in ("$", "£") and "," in digits and with_point is not None:
        with_comma = None
    return (
        None if with_point is None and with_comma is None else Number(with_point, with_comma, unit, is_known)
    )
