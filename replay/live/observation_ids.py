"""Ids under which a model remembers logged decisions, so that it learns each once."""

import re
from datetime import datetime, timedelta
from typing import Any

import msgspec
from xxhash import xxh3_128_hexdigest as digest

from ..readers.interactions import UNIQUE_ID_CHARS
from ..readers.logs.events import Event
from ..readers.tables.times import MONTHS


class Names:
    """A decision that identifies itself has the same id in any file.

    Any other is known by all the decisions up to it. So equal rows stay apart, and a file that has grown
    keeps the ids of its earlier rows.
    """

    def __init__(self) -> None:
        self._chain = ""

    def next(self, event: Event) -> str:
        date, clock = _moment(event.time)
        facts: list[Any] = [str(event.id), date, clock, event.slot, [str(item.id) for item in event.shown]]
        if event.id is not None and (clock or len(str(event.id)) >= UNIQUE_ID_CHARS):
            return digest(msgspec.json.encode(facts))
        facts += self._chain, event.context, event.outcomes
        self._chain = digest(msgspec.json.encode(facts, order="sorted"))
        return self._chain


def _moment(time: float | str | None) -> tuple[list[int], list[int]]:
    """What is left of a date and a time of day, however a spreadsheet respells them."""
    text = str(time or "").lower()
    if re.fullmatch(r"\d{9,}(\.\d*)?", text):  # seconds since 1970, or finer
        return [], [int(text[:10].rstrip("."))]
    if re.fullmatch(r"[3-5]\d{4}\.\d+", text):  # a spreadsheet's count of days
        text = str(datetime(1899, 12, 30) + timedelta(seconds=round(float(text) * 86_400)))
    clock = re.search(r"(\d\d?):(\d\d)", text)
    date = text[: clock.start()] if clock else text
    months = [number for number, name in enumerate(MONTHS, 1) if name in date]
    numbers = sorted(months + [int(each[-2:]) for each in re.findall(r"\d+", date)])
    if not clock:
        return numbers, []
    hour = int(clock[1]) % 12 + 12 * text.endswith("pm") if text.endswith(("am", "pm")) else int(clock[1])
    return numbers, [hour, int(clock[2])]
