"""How much the links' costs and risks jump about as their telemetry changes."""

import math

import numpy as np
from xxhash import xxh3_64_intdigest as hash64

from ..catalogue.features import keys_of
from ..decision import Decision
from ..numeric.arrays import Floats, Keys
from ..numeric.slots import Slots
from ..state import Saved, Tree

_JUMPS, _SAMPLES, _SUMS = slice(0, 2), 2, slice(0, 3)
_LAST, _READING, _USUAL_COST, _WIDTH = slice(3, 5), 5, 6, 7
"""A row holds the fading sums of the jumps in ln cost and in ln risk, and their number; the last cost and
risk; 53 bits of a hash of the features that gave those; and the running mean of the cost."""

_MEMORY, _POOLED_MEMORY = 0.98, 0.998  # of a sample, at each further one
_STILL_MEMORY = 0.9995  # of a sample, at each decision that brings no new reading
_GUESS, _GUESS_SAMPLES, _GUESS_MEMORY = 0.2, 3.0, 0.99
_TINY = 1e-30


class Jitter:
    """Learned from the decisions that had a `current` route. Only a new reading counts as a sample, since
    many flows may ask between two readings.
    """

    def __init__(self) -> None:
        self.links = Slots(_WIDTH)
        self.pooled = np.zeros(3)  # the sums over all links
        self.guess = _GUESS  # the mean jump of a request's own telemetry, until there are samples

    def watch(self, decision: Decision) -> None:
        arms, context, costs = decision.arms, decision.context, decision.costs
        seed, arrays, keys = (
            hash64(b"".join((context.matrix, *context.named))),
            arms.arrays,
            keys_of(arms.ids),
        )
        rows, is_still = self.links.add(keys).tolist(), True
        for at, row in enumerate(map(self.links.values.__getitem__, rows)):
            reading = hash64(arrays[at].tobytes() + (arms.named[at] if arms.named else b""), seed) >> 11
            now = costs[at] if costs else 0.0, -math.log(max(decision.scores[at], _TINY))
            if not row[_READING]:
                row[_USUAL_COST] = now[0]
            elif reading == row[_READING]:
                row[_SUMS] *= _STILL_MEMORY
            else:
                # A jump far beyond the usual ones is a real change, and counts little.
                most, is_still = 4 * self._mean_jumps(row, self.guess) + 0.05, False
                sample = np.append(
                    np.minimum(abs(np.log(np.add(now, _TINY) / (row[_LAST] + _TINY))), most), 1.0
                )
                row[_SUMS] = _MEMORY * row[_SUMS] + sample
                self.pooled = _POOLED_MEMORY * self.pooled + sample
            row[_LAST], row[_READING] = now, reading
            row[_USUAL_COST] += (1 - _MEMORY) * (now[0] - row[_USUAL_COST])
        if is_still:
            self.pooled, self.guess = _STILL_MEMORY * self.pooled, _GUESS_MEMORY * self.guess

    def _mean_jumps(self, rows: Floats, guess: float) -> Floats:
        """A link with few samples is taken to be like the others."""
        others = (self.pooled[_JUMPS] + _GUESS_SAMPLES * guess) / (self.pooled[_SAMPLES] + _GUESS_SAMPLES)
        return (rows[..., _JUMPS] + _GUESS_SAMPLES * others) / (rows[..., _SAMPLES, None] + _GUESS_SAMPLES)

    def of(self, keys: Keys, has_telemetry: bool) -> Floats:
        """(links, 2): the standard deviations of ln cost and of ln risk."""
        jumps = self._mean_jumps(self.links.values.take(self.links.find(keys), 0), self.guess * has_telemetry)
        return jumps * (math.sqrt(math.pi) / 2)  # from the mean distance between two normal draws

    def surcharges(self, keys: Keys, costs: Floats) -> Floats:
        """How far these costs lie above the links' usual ones, where those are known."""
        rows = self.links.find(keys)
        return np.where(rows < 0, 0.0, costs - self.links.values[rows, _USUAL_COST])

    def save(self) -> Tree:
        size = len(self.links)
        table = {"links": self.links.keys[:size], "rows": self.links.values[:size]}
        return table | {"pooled": self.pooled, "guess": self.guess}

    def restore(self, saved: Saved) -> None:
        keys = saved.keys("links")
        self.links.reset(keys, saved.array("rows", len(keys), _WIDTH, low=0))
        self.pooled, self.guess = saved.array("pooled", 3, low=0), saved.number("guess", low=0)
