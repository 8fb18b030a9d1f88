"""Each id's trials and failures, whatever the policy."""

import numpy as np

from ..base import LONG_GONE, Observation
from ..numeric.arrays import Floats, Keys
from ..numeric.kernels import Buckets, find, scalar_step
from ..numeric.slots import Slots
from ..state import Saved, Tree
from .jitter import Jitter

_COLUMNS = ("trials", "failures", "failed_at_s", "streak", "seen")
TRIALS, FAILURES, FAILED_AT_S, STREAK, _SEEN = range(len(_COLUMNS))

PROVEN = 5
"""With fewer trials than this, an estimate rests on next to nothing of the id's own."""


@scalar_step
def _count(
    buckets: Buckets,
    known: Keys,
    values: Floats,
    keys: Keys,
    outcomes: Floats,
    weights: Floats,
    time_s: float,
    now: int,
) -> bool:
    """False, and nothing is counted, if an id has no row."""
    for key in keys:
        if find(buckets, known, key) < 0:
            return False
    for at, key in enumerate(keys):
        row, failures = values[find(buckets, known, key)], weights[at] * (1 - outcomes[at])
        row[TRIALS], row[FAILURES], row[_SEEN] = row[TRIALS] + weights[at], row[FAILURES] + failures, now
        if failures > 0:
            row[FAILED_AT_S] = max(row[FAILED_AT_S], time_s)
        if weights[at] > 0:  # a share of the blame for one packet adds to a streak, and any success ends it
            has_held = outcomes[at] == 1 or (outcomes[at] > 0 and weights[at] > 1)
            row[STREAK] = 0.0 if has_held else row[STREAK] + failures
    return True


class TrackRecord:
    def __init__(self) -> None:
        self.ids, self.jitter = Slots(len(_COLUMNS)), Jitter()
        self.now = 0  # observations

    def count(self, observation: Observation, time_s: float | None) -> None:
        ids, keys, self.now = self.ids, observation.arms.keys, self.now + 1
        news = keys, observation.outcomes, observation.weights, time_s or 0.0, self.now
        if not _count(ids.buckets, ids.keys, ids.values, *news):
            ids.add(keys)
            _count(ids.buckets, ids.keys, ids.values, *news)

    def of(self, keys: Keys) -> Floats:
        """A row for each id. `FAILED_AT_S` is 0 if no time is known, and `STREAK` is failures in a row."""
        return self.ids.values.take(self.ids.find(keys), 0)

    def forget(self, keys: Keys) -> None:
        for table in (self.ids, self.jitter.links):
            table.keep(~np.isin(table.keys[: len(table)], keys))

    def prune(self, stored: Keys) -> None:
        """Forget long-gone ids, but none of the `stored` ones."""
        size = len(self.ids)
        if (is_old := self.ids.values[:size, _SEEN] < self.now - LONG_GONE).any():
            self.forget(np.setdiff1d(self.ids.keys[:size][is_old], stored))

    def save(self) -> Tree:
        size = len(self.ids)
        columns = dict(zip(_COLUMNS, self.ids.values[:size].T, strict=True))
        return columns | {"ids": self.ids.keys[:size], "now": self.now, "jitter": self.jitter.save()}

    def restore(self, saved: Saved) -> None:
        keys = saved.keys("ids")
        self.ids.reset(keys, np.column_stack([saved.array(name, len(keys)) for name in _COLUMNS]))
        self.now = saved.count("now")
        self.jitter.restore(saved.part("jitter"))
