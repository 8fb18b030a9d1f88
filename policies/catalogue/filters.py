"""Which arms meet conditions on their features."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import eq, ge, le
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...protocol import Bounds, Error
from ...protocol.errors import quote
from ...protocol.messages import Scalar
from ..numeric.arrays import Rows
from .arms import Arms
from .features import name_bits, token
from .indexes import TokenIndex
from .named import given_value, numbers_of, spellings

Mask = NDArray[np.bool_]

_EXACT = 2**24  # single precision holds every whole number below this
_LARGEST = float(np.finfo(np.float32).max)
_MOST_FILTERS = 8


def _values(named: bytes, name: str) -> tuple[Scalar, ...]:
    found = given_value(named, name)
    if isinstance(found, int | float):
        return (found if abs(found) >= _EXACT else float(np.float32(found)),)
    return tuple(
        {each: 0 for each in (found if isinstance(found, list) else [found]) if isinstance(each, str)}
    )


_values_often = lru_cache(8_192)(_values)  # the same items lead again and again


class Feature:
    """A feature that a rule names. Some arms may have it as a number, and others as text."""

    def __init__(self, arms: Arms, index: TokenIndex, name: str, field: str) -> None:
        self._arms, self._index, self._name, self._field = arms, index, name, field
        self._numbers = numbers_of(arms, name)
        self._spellings = [each for each in spellings(name) if index.names[name_bits(each)]]
        if self._numbers is None and not self._spellings and len(arms):
            raise self._refusal("no candidate has it as a number, a category or tags")

    def _refusal(self, cause: str) -> Error:
        return Error("invalid_request", f"`{self._field}` names the feature {quote(self._name)}, but {cause}")

    def values(self, row: int) -> tuple[Scalar, ...]:
        """One arm's value or tags. A number is as it is compared."""
        named = self._arms.named[row] if self._arms.named else b""
        return (_values_often if len(named) < 512 else _values)(named, self._name)

    def among(self, values: Sequence[Scalar], is_exact: bool = False) -> Mask:
        """As with ids, a number also matches its text, unless it `is_exact`."""
        marks, numbers = np.zeros(len(self._arms), np.bool_), [x for x in values if not isinstance(x, str)]
        if self._spellings:
            texts = [
                str(each).lower() if isinstance(each, bool) else str(each)
                for each in values
                if isinstance(each, str) or not is_exact
            ]
            tokens = [token(name, text) for name in self._spellings for text in texts]
            self._index.mark(np.array(tokens, np.uint64), marks)
        elif len(numbers) < len(values) and len(marks):
            raise self._refusal("that is a number, and the condition gives text")
        for number in numbers if self._numbers is not None else ():
            marks |= self._compared(eq, number)
        return marks

    def meets(self, condition: Any) -> Mask:
        """An arm that lacks the feature meets only `not`."""
        if not isinstance(condition, Bounds):
            return self.among(condition if isinstance(condition, list) else [condition])
        marks = np.ones(len(self._arms), np.bool_) if condition.not_ is None else ~self.meets(condition.not_)
        for compare, bound in ((ge, condition.min), (le, condition.max)):
            if bound is not None and len(marks):
                marks &= self._compared(compare, bound)
        return marks

    def _compared(self, compare: Callable[[Any, Any], Any], bound: float) -> Mask:
        if self._numbers is None:
            raise self._refusal("that is text, and `min` and `max` are for numbers")
        rounded = np.float32(min(max(bound, -_LARGEST), _LARGEST))
        marks = compare(self._numbers, rounded)
        if abs(bound) >= _EXACT:  # such as an id or a time, whose neighbours round to the same
            for row in np.flatnonzero(self._numbers == rounded).tolist():
                marks[row] = compare(self.values(row)[0], bound)
        return marks


def meeting(arms: Arms, conditions: Mapping[str, Any]) -> Mask:
    """The arms that meet them all. There must be at least one."""
    index, marks = arms.follower(TokenIndex), None
    for name, condition in conditions.items():
        if isinstance(condition, dict):  # from a caller in this process
            condition = msgspec.convert(condition, Bounds)
        found = Feature(arms, index, name, "filter").meets(condition)
        marks = found if marks is None else marks & found
    assert marks is not None
    return marks


class _Passes:
    """The rows that met the latest few filters, since the last edit."""

    def __init__(self, arms: Arms) -> None:
        self.rows: dict[str, Rows] = {}

    def update(self, arms: Arms, rows: Rows) -> None:
        self.rows.clear()


def rows_meeting(arms: Arms, in_use: Rows, conditions: Mapping[str, Any]) -> Rows:
    """Those of the arms' rows `in_use` that meet them all. The result must not be changed."""
    known = arms.follower(_Passes).rows
    if (rows := known.pop(key := repr(conditions), None)) is None:
        marks = meeting(arms, conditions)
        rows = marks.nonzero()[0] if len(in_use) == len(marks) else in_use[marks[in_use]]
    known[key] = rows
    if len(known) > _MOST_FILTERS:
        del known[next(iter(known))]
    return rows
