"""How deep people read a list, learned from where they click.

A position is read with chance θ, given no click above it, and each click leaves the share λ of that. So a
position is clicked θ times as often as the estimates of its items say. θ is a power of the position, which
the estimator learns along with its weights, unless the clicks clearly show another shape.
"""

import math
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from ...protocol import limits
from ..numeric.arrays import Floats
from ..state import Saved, Tree
from .leaving import Leaving

_BIN_OF = [at if at < 16 else int(4 * math.log2(at)) for at in range(limits.K)]
"""Positions far down share a bin."""
_BINS = _BIN_OF[-1] + 1
_DEPTHS = np.log1p([_BIN_OF.index(each) for each in range(_BINS)])
_SHAPE = np.minimum.outer(_DEPTHS, _DEPTHS)
"""The covariance of how ln θ may stray from the power: a random walk."""

_MEMORY = 4_000  # clicks
_TOLD = 20
_NEGLIGIBLE, _LEAST_DECAY = 0.01, 0.1


class Reading(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The curve, as a decision stores it."""

    reach: list[float]  # θ for each bin; the last holds for all further ones
    after_click: float  # λ
    decay: float  # the power that `reach` includes

    def at(self, position: int) -> float:
        return self.reach[min(_BIN_OF[position], len(self.reach) - 1)]

    def weight(self, position: int, clicks_above: int, estimate: float) -> float:
        """The chance that a position was read, given that it was not clicked. 0 if that is negligible."""
        read = self.at(position) * self.after_click**clicks_above
        if read >= 1:
            return 1.0
        return read * (1 - estimate) / (1 - read * estimate) if read >= _NEGLIGIBLE else 0.0


class ReadingCurve:
    def __init__(self) -> None:
        # For each bin, and last for what follows a first click: the clicks, and those that were expected.
        self.clicks, self.expected = [0.0] * (_BINS + 1), [0.0] * (_BINS + 1)
        self.fresh = 0.0  # clicks since the last fit
        self.told = 0  # the latest reports in a row that said what was read
        self.reading: Reading | None = None  # None while all read down to their first click, and no further
        self.leaving = Leaving()

    @property
    def is_needed(self) -> bool:
        """If so, all reports teach the decay, since those with `seen` may be just the ones with clicks."""
        return self.told < _TOLD

    def reach(self, length: int) -> tuple[Floats, float]:
        """θ of each position and λ, by what `seen` has told or else by the clicks."""
        if not self.is_needed:
            return self.leaving.reach(length), 0.0
        if self.reading is None:
            return np.ones(length), 0.0
        return np.array([*map(self.reading.at, range(length))]), self.reading.after_click

    @property
    def is_due(self) -> bool:
        """The curve is fitted anew whenever the clicks have grown by a tenth."""
        return self.fresh > 5 and self.fresh > 5 + sum(self.clicks) / 10

    def count(self, estimates: Sequence[float | None], clicks: Mapping[int, float], sign: float) -> None:
        """Add a list, or take it back. An estimate is None for an item that the model did not choose."""
        above, reading, expected = 0, self.reading, self.expected
        if not clicks:
            for at, estimate in zip(_BIN_OF, estimates, strict=False):
                expected[at] += sign * (estimate or 0.0)
            return
        for position, estimate in enumerate(estimates):
            if estimate is not None:
                at = _BINS if above else _BIN_OF[position]
                expected[at] += sign * estimate * (reading.at(position) if above and reading else 1)
                if position in clicks:
                    self.clicks[at] += sign * clicks[position]
                    self.fresh += sign * clicks[position]
            if position in clicks and (above := above + 1) > 1:
                break

    def revise(self, decay: float) -> None:
        self._fit(round(decay, 4) if decay > _LEAST_DECAY else 0.0)
        # Early estimates were made under an early curve, so their weight fades.
        keep = 0.95 if sum(self.clicks) < _MEMORY else 0.9
        self.clicks, self.expected = ([keep * x for x in xs] for xs in (self.clicks, self.expected))
        self.fresh = 0.0

    def _fit(self, decay: float) -> None:
        clicks, expected = np.maximum([self.clicks, self.expected], 0)
        size = 1 + np.flatnonzero(expected[:-1]).max(initial=0)
        power = np.exp(-decay * _DEPTHS[:size])
        reach = power * _fit_shape(clicks[:size], power * expected[:size] + 1e-9)
        reach = np.minimum.accumulate(reach).clip(_NEGLIGIBLE, 1)
        after_click = min(clicks[-1] / (expected[-1] + 1), 1.0)
        is_plain = reach.min() == 1 and after_click < _NEGLIGIBLE
        self.reading = (
            None if is_plain else Reading(reach.round(4).tolist(), round(float(after_click), 4), decay)
        )

    def save(self) -> Tree:
        reading = self.reading or Reading([], 0.0, 0.0)
        sums = {"clicks": self.clicks, "expected": self.expected, "fresh": self.fresh, "told": self.told}
        return sums | {
            "reach": np.array(reading.reach, float),
            "after_click": reading.after_click,
            "decay": reading.decay,
            "leaving": self.leaving.save(),
        }

    def restore(self, saved: Saved) -> None:
        sums = (saved.array(name, _BINS + 1, low=-1e18, high=1e18) for name in ("clicks", "expected"))
        self.clicks, self.expected = (each.tolist() for each in sums)
        reach, after_click = saved.array("reach", None, low=0, high=1), saved.number("after_click", 0, 1)
        decay = saved.number("decay", 0)
        self.reading = Reading(reach.tolist(), after_click, decay) if len(reach) else None
        self.fresh, self.told = saved.number("fresh"), saved.count("told")
        self.leaving.restore(saved.part("leaving"))


def _fit_shape(clicks: Floats, expected: Floats) -> Floats:
    """A factor for each bin, by Poisson regression. They are all 1 unless a shape is clearly likelier."""
    size = len(clicks)
    expected = expected * (clicks.sum() + 1e-9) / expected.sum()

    def laplace(prior: Floats) -> tuple[Floats, float]:
        """The most likely ln factors, and the ln evidence."""
        logs, duals, spread = np.zeros(size), np.zeros(size), np.eye(size)
        for _ in range(20):
            rates = expected * np.exp(logs)
            spread = np.eye(size) + rates[:, None] * prior
            duals = np.linalg.solve(spread, clicks - rates + rates * logs)
            step = prior @ duals - logs
            logs += step / max(1.0, abs(step).max())
            if abs(step).max() < 1e-3:
                break
        fit = clicks @ logs - expected @ np.exp(logs) - duals @ logs / 2
        return logs, fit - np.linalg.slogdet(spread)[1] / 2

    # Both allow for a common factor and another power, since the estimates have changed over time.
    plain = 1 + np.outer(_DEPTHS[:size], _DEPTHS[:size]) / 4
    logs, evidence = laplace(plain + _SHAPE[:size, :size])
    if evidence < laplace(plain)[1] + 3:
        return np.ones(size)
    return np.exp(logs - logs[0])
