"""Features that a request or a setting names: prices, costs, and what rules look at."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...protocol import Error, limits
from ...protocol.errors import quote
from ..numeric.arrays import Floats, Rows, grown
from .arms import Arms
from .features import escaped, layout


def spellings(name: str) -> tuple[str, str]:
    """How a table may spell it: a dot may be part of the name, or lead into an object."""
    return escaped(name), name


def numbers_of(arms: Arms, name: str) -> NDArray[np.float32] | None:
    """Each row's single number of this name or NaN. None if no row has one."""
    spans = layout(arms.table.fields)[0]
    for each in spellings(name):
        if span := spans.get((each, 0)):
            return arms.derived(span.start, lambda some: some.table.numbers[:, span.start].copy(), (each, 0))
    return None


def given_value(named: bytes, name: str) -> Any:
    """A feature exactly as it was given, or None. `named` is one row of `Arms.named`."""
    found: Any = msgspec.msgpack.decode(named) if named else {}
    if name in found:
        return found[name]
    for key in name.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    return found


def amounts(arms: Arms, rows: Rows, given: float | str, field: str) -> Floats:
    """For each row the number `given`, or its feature of that name. `field` is what the caller called it."""
    if not isinstance(given, str):
        return np.full(len(rows), float(given))
    column = numbers_of(arms, given)
    found = np.full(len(rows), np.nan) if column is None else column[rows].astype(float)
    if len(rows) and not 0 <= found.min() <= found.max() <= limits.AMOUNT:
        at = int(((found >= 0) & (found <= limits.AMOUNT)).argmin())
        fault = "lacks it as a number" if np.isnan(found[at]) else f"has {found[at]:g} there"
        raise Error(
            "invalid_features",
            f"`{field}` names the feature {quote(given)}, but {quote(arms.ids[rows[at]])} {fault}; "
            f"every candidate needs a number from 0 to {limits.AMOUNT:g}",
        )
    return found


class _Amounts:
    """A feature's number for each arm, with 0 for any that is no amount."""

    def __init__(self, arms: Arms, name: str) -> None:
        self._name, self.numbers, self._is_bad = name, np.empty(0), np.empty(0, np.bool_)
        self.update(arms, np.arange(len(arms)))

    def update(self, arms: Arms, rows: Rows) -> None:
        column = numbers_of(arms, self._name)
        found = np.full(len(rows), np.nan) if column is None else column[rows].astype(float)
        self.numbers, self._is_bad = grown(self.numbers, len(arms)), grown(self._is_bad, len(arms))
        is_good = (found >= 0) & (found <= limits.AMOUNT)
        self.numbers[rows], self._is_bad[rows] = np.where(is_good, found, 0), ~is_good
        self.has_bad = bool(self._is_bad.any())


def amounts_by_row(arms: Arms, rows: Rows, given: float | str, field: str) -> Floats:
    """As `amounts`, but for all arms, of which only `rows` need one. A catalogue keeps the result."""
    if not isinstance(given, str):
        return arms.derived(given, lambda some: np.full(len(some), float(given)), field)
    if (kept := arms.follower(_Amounts, given)).has_bad:
        amounts(arms, rows, given, field)
    return kept.numbers


def as_given(numbers: NDArray[np.floating]) -> list[float]:
    """Features are kept in single precision. These are the shortest numbers that round the same."""
    return [float(str(each)) for each in numbers.astype(np.float32)]
