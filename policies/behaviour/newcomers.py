"""Trials. The signals favour what has been used, so new items and new pairs would else never be shown."""

import numpy as np

from ..base import Draw
from ..numeric.arrays import Keys, Rows
from ..numeric.slots import Slots
from ..state import Saved, Tree
from .behaviour import Shortlist
from .signals import Pool

SHARE = 10  # one list in so many holds a trial
_MOST, _SHOWINGS = 1_000, 30
_COMPANION_CLICKS = 20  # with so many, half the lists hold a trial


class Newcomers:
    def __init__(self) -> None:
        self._left: dict[int, int] = {}  # by key, the showings that it is still owed

    def welcome(self, keys: Keys) -> None:
        self._left |= dict.fromkeys(keys[-_MOST:].tolist(), _SHOWINGS)
        self._left = dict([*self._left.items()][-_MOST:])

    def count(self, shown: Keys) -> None:
        for key in self._left.keys() & shown.tolist() if self._left else ():
            self._left[key] -= 1
            if not self._left[key]:
                del self._left[key]

    def pick(self, pool: Pool, used: Slots, is_inline: bool, draw: Draw) -> int | None:
        """A row, if this list holds a trial. An inline candidate is new until somebody has `used` it."""
        if draw.salt % SHARE or not (is_inline or self._left):
            return None
        if is_inline:
            rows: Rows = pool.rows[used.find(pool.arms.keys[pool.rows]) < 0]
        else:
            rows = pool.keys.find(np.array([*self._left], np.uint64))
            rows = rows[pool.rows[pool.rows.searchsorted(rows).clip(max=len(pool.rows) - 1)] == rows]
        return rows.item(draw.salt // SHARE % len(rows)) if len(rows) else None

    def save(self) -> Tree:
        return {
            "keys": np.array([*self._left], np.uint64),
            "left": np.array([*self._left.values()], np.int64),
        }

    def restore(self, saved: Saved) -> None:
        keys = saved.keys("keys")
        left = saved.array("left", len(keys), dtype=np.int64, low=1)
        self._left = dict(zip(keys.tolist(), left.tolist(), strict=True))


def pick_companion(shortlist: Shortlist, draw: Draw) -> int | None:
    """With no interactions, only a trial can show what goes with a history. They thin out as clicks come."""
    rows, support = shortlist.rows, shortlist.source.support if shortlist.source else 0.0
    is_due = len(rows) and draw.salt % 1_000 * (1 + support / _COMPANION_CLICKS) < 1_000
    return rows.item(draw.salt // 1_000 % len(rows)) if is_due else None
