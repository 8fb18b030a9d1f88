"""How much the links' costs and risks jump about as their telemetry changes."""

import math

import numpy as np
from xxhash import xxh3_64_intdigest as hash64

from ..catalogue.features import keys_of
from ..decision import Decision
from ..numeric.arrays import Floats, Keys
from ..numeric.slots import Slots
from ..state import Saved, Tree

_JUMPS, _SAMPLES, _LAST, _READING, _USUAL_COST, _WIDTH = slice(0, 2), 2, slice(3, 5), 5, 6, 7
"""A row holds the fading sums of the jumps in ln cost and in ln risk, and their number; the last cost and
risk; 53 bits of a hash of the features that gave those; and the running mean of the cost."""

_MEMORY, _POOLED_MEMORY, _STILL_MEMORY = 0.98, 0.998, 0.999
_GUESS, _GUESS_SAMPLES, _MOST_JUMP = 0.2, 3.0, 3.0
_TINY = 1e-30


class Jitter:
    """Learned from the decisions that had a `current` route. Only a new reading counts as a sample: many
    flows may ask between two readings.
    """

    def __init__(self) -> None:
        self.links = Slots(_WIDTH)
        self.pooled = np.zeros(_SAMPLES + 1)  # over all links

    def watch(self, decision: Decision) -> None:
        arms, context, pooled = decision.arms, decision.context, self.pooled
        seed, costs = hash64(b"".join((context.matrix, *context.named))), decision.costs
        rows, arrays = self.links.add(keys_of(arms.ids)).tolist(), arms.arrays
        for at, row in enumerate(map(self.links.values.__getitem__, rows)):
            reading = hash64(arrays[at].tobytes() + (arms.named[at] if arms.named else b""), seed) >> 11
            now = costs[at] if costs else 0.0, -math.log(max(decision.scores[at], _TINY))
            if not row[_READING]:
                row[_USUAL_COST] = now[0]
            elif reading == row[_READING]:
                row[_JUMPS] *= _STILL_MEMORY
                pooled[_JUMPS] *= _STILL_MEMORY ** (1 / len(rows))
            else:
                sample = np.array([*map(_jump, now, row[_LAST].tolist()), 1.0])
                row[: _SAMPLES + 1] = _MEMORY * row[: _SAMPLES + 1] + sample
                pooled[:] = _POOLED_MEMORY * pooled + sample
            row[_LAST], row[_READING] = now, reading
            row[_USUAL_COST] += (1 - _MEMORY) * (now[0] - row[_USUAL_COST])

    def of(self, keys: Keys, has_telemetry: bool) -> Floats:
        """(links, 2): the standard deviations of ln cost and of ln risk. A new link is like the others."""
        rows, pooled = self.links.values.take(self.links.find(keys), 0), self.pooled
        others = (pooled[_JUMPS] + _GUESS_SAMPLES * _GUESS * has_telemetry) / (
            pooled[_SAMPLES] + _GUESS_SAMPLES
        )
        jumps = (rows[:, _JUMPS] + _GUESS_SAMPLES * others) / (rows[:, _SAMPLES, None] + _GUESS_SAMPLES)
        return jumps * math.sqrt(math.pi) / 2  # from the mean distance between two normal draws

    def surcharges(self, keys: Keys, costs: Floats) -> Floats:
        """How far these costs lie above the links' usual ones, where those are known."""
        rows = self.links.find(keys)
        return np.where(rows < 0, 0.0, costs - self.links.values[rows, _USUAL_COST])

    def save(self) -> Tree:
        size = len(self.links)
        return {"links": self.links.keys[:size], "rows": self.links.values[:size], "pooled": self.pooled}

    def restore(self, saved: Saved) -> None:
        keys = saved.keys("links")
        self.links.reset(keys, saved.array("rows", len(keys), _WIDTH, low=0))
        self.pooled = saved.array("pooled", _SAMPLES + 1, low=0)


def _jump(now: float, before: float) -> float:
    return min(abs(math.log((now + _TINY) / (before + _TINY))), _MOST_JUMP)
