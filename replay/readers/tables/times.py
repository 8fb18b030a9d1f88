"""A column of times in any usual spelling, as seconds since 1970. One with no zone is taken as UTC."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....protocol.errors import quote
from .cells import MISSING, fraction
from .grid import Block
from .table import Table

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_CLOCK = re.compile(
    r"(?<![\d+-])(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*(?:([ap])\.?m\.?)?\s*(?:utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?"
)
_LATEST = 2**33
_SERIAL_1970 = 25_569  # a spreadsheet counts days from 1900


class Times:
    """Of a table's `time`, its `date`, or both. It sees every block, since any row may show which of the day
    and the month comes first.
    """

    def __init__(self, table: Table) -> None:
        self._table, self._role = table, "time" if "time" in table.roles else "date"
        self._parts: list[NDArray[np.float64]] = []  # each (2, rows): with the day first, and the month
        self._are_numbers = True
        self._misfits: dict[
            int, tuple[int, Any]
        ] = {}  # the first cell that each of the two orders cannot read
        self._in_doubt: tuple[int, Any] | None = None

    def see(self, block: Block) -> None:
        roles = self._table.roles
        cells = block.cells(roles[self._role])
        if "date" in roles and "time" in roles:
            pairs = zip(block.cells(roles["date"]), cells, strict=True)
            cells = [f"{date} {time}" if _CLOCK.match(str(time)) else time for date, time in pairs]
        try:
            both = np.broadcast_to(_scaled(np.array(cells, float)), (2, len(cells)))
        except (ValueError, TypeError, OverflowError):
            readings = {cell: _read(cell) for cell in set(map(str, cells))}
            both = np.array([readings[str(cell)] for cell in cells]).T
            self._are_numbers &= not any(re.search(r"[/: ]|\d-", cell) for cell in readings)
        for order, is_bad in enumerate(~((both >= 0) & (both < _LATEST))):
            for at in np.flatnonzero(is_bad).tolist() if order not in self._misfits else ():
                if str(cells[at]).lower() not in MISSING:
                    self._misfits[order] = block.lines[at], cells[at]
                    break
        if not self._in_doubt and (differ := np.flatnonzero(abs(both[0] - both[1]) > 0)).size:
            self._in_doubt = block.lines[differ[0]], cells[differ[0]]
        self._parts.append(both)

    def seconds(self) -> NDArray[np.float64]:
        """NaN where a row has no time."""
        told = self._table.file.layout.dates
        allowed = [0, 1] if told is None else [int(told == "month-first")]
        if not (orders := [order for order in allowed if order not in self._misfits]):
            line, cell = max((self._misfits[order] for order in allowed), key=lambda misfit: misfit[0])
            raise self._table.misfit(line, self._role, cell, "a time since 1970, written as the others are")
        if len(orders) > 1 and self._in_doubt:
            line, cell = self._in_doubt
            mend = "give --dates day-first or --dates month-first"
            raise self._table.file.refusal(line, f"{quote(cell)} can be read two ways; {mend}")
        times = np.concatenate([part[orders[0]] for part in self._parts])
        known = times[~np.isnan(times)]
        if self._are_numbers and known.size and 30_000 < known.min() <= known.max() < 60_000:
            return ((times - _SERIAL_1970) * 86_400).round()
        return times


def _scaled(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Seconds from seconds, milliseconds or finer, or from dates such as 20260131 and 20260131235959."""
    is_date = (numbers > 1990e4) & (numbers < 2100e4) | (numbers > 1990e10) & (numbers < 2100e10)
    if is_date.all():
        spelled = (
            re.sub(r"(....)(..)(..)(..)(..)(..).*", r"\1-\2-\3 \4:\5:\6", f"{n:.0f}000000") for n in numbers
        )
        if not np.isnan(dates := np.array([_read(each)[0] for each in spelled])).any():
            return dates
    for _ in range(3):
        numbers = np.where(numbers > 1e11, numbers / 1e3, numbers)
    return numbers


def _read(text: str) -> tuple[float, ...]:
    """With the day before the month, and with the month first."""
    if text[4:5] == "-":
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp(),) * 2
    if not (clock := _CLOCK.search(text := text.lower())):
        number = fraction(text) if re.fullmatch(r"\d+([.,]\d*)?(e\+?\d+)?", text) else math.nan
        return _days(text) if math.isnan(number) else (float(_scaled(np.array([number]))[0]),) * 2
    hour, minute, second, half, sign, zone_hours, zone_minutes = clock.groups()
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    zone = int(f"{sign or ''}1") * (int(zone_hours or 0) * 60 + int(zone_minutes or 0))
    seconds = (hours * 60 + int(minute) - zone) * 60 + float(second or 0)
    day_first, month_first = _days(f"{text[: clock.start()]} {text[clock.end() :]}")
    return day_first + seconds, month_first + seconds


@lru_cache(16_384)
def _days(text: str) -> tuple[float, ...]:
    numbers = [int(each) for each in re.findall(r"\d{1,8}", text)]
    months = [number for number, name in enumerate(MONTHS, 1) if name in text]
    if len(numbers) == 2 and len(months) == 1:
        numbers.insert(1, months[0])
    if len(numbers) != 3:
        return math.nan, math.nan
    first, second, third = numbers
    if first > 31:
        return (_midnight(first, second, third),) * 2
    day_first = _midnight(third, second, first)
    return day_first, day_first if months or "." in text else _midnight(third, first, second)


def _midnight(year: int, month: int, day: int) -> float:
    try:
        return datetime(
            year + (1900 if year >= 70 else 2000) * (year < 100), month, day, tzinfo=UTC
        ).timestamp()
    except ValueError:
        return math.nan
