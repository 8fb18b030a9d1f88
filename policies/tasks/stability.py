"""Keeps the route in use, unless another is better by more than noise can explain."""

import math
from typing import NamedTuple

import numpy as np

from ..feedback.jitter import Jitter
from ..numeric.arrays import Floats, Rows
from .route_search import Search
from .shortest_path import LEAST_SCORE

ERRORS = 3.5
"""The standard errors by which a route must be better. Noise makes an equal one so once in 4,000 times."""
LEAST_DOUBT = 0.15
"""The standard error of a link's ln risk, with no noise at all: no rate of loss is known more closely."""


class Stability(NamedTuple):
    search: Search
    jitter: Jitter
    has_telemetry: bool

    def choose(self, current: Rows, best: list[Rows], count: int) -> list[Rows]:
        """`current` with its backups, or else the `best` set."""
        if not self.search.allows(current) or best[0].tolist() == current.tolist():
            return best
        kept = self.search.with_backups(current, count)
        is_beaten = (
            len(kept) < len(best)
            or self._beats(np.concatenate(best), np.concatenate(kept))
            or (len(kept) > 1 and self._beats(kept[1], current))
        )
        return best if is_beaten else kept

    def _beats(self, new: Rows, old: Rows) -> bool:
        """A z-test on the ln weight of the links in which they differ."""
        (light, light_error), (heavy, heavy_error) = (
            self._weigh(_only(new, old)),
            self._weigh(_only(old, new)),
        )
        return heavy > light * math.exp(ERRORS * math.hypot(light_error, heavy_error))

    def _weigh(self, links: Rows) -> tuple[float, float]:
        """Their total weight, and its relative standard error."""
        parts, errors = self._parts(links), self.jitter.of(self.search.graph.keys[links], self.has_telemetry)
        errors[:, 1] = np.hypot(errors[:, 1], LEAST_DOUBT)
        total = float(parts.sum())
        return total, float(np.linalg.norm(parts * errors)) / total if total else 0.0

    def _parts(self, links: Rows) -> Floats:
        """(links, 2): each one's cost, and its risk at the price of a loss."""
        search, parts = self.search, np.empty((len(links), 2))
        parts[:, 0] = search.costs[links] if len(search.costs) else 0.0
        parts[:, 1] = -search.value * np.log(search.scores[links].clip(LEAST_SCORE, 1))
        return parts

    def cause(self, current: Rows, new: Rows) -> int:
        """The link behind a change: one that is closed; or one that was left, or else one that was joined,
        whose risk and change of cost are half the gain; or the heaviest that was left.
        """
        search, left, joined = self.search, _only(current, new), _only(new, current)
        if not len(left):  # the same links, in another order
            return current.item(0)
        if (is_closed := np.isnan(search.scores[left])).any():
            return left.item(is_closed.argmax())
        if search.limits and len(passed := search.limits.passed_by(current)):
            return left.item(search.limits.usage[passed[0], left].argmax())
        weights = self._parts(left).sum(1)
        gain = weights.sum() - self._parts(joined).sum()
        for links, sign in ((left, 1), (joined, -1)):
            costs, risks = self._parts(links).T
            moves = risks + sign * self.jitter.surcharges(search.graph.keys[links], costs)
            if len(links) and moves.max() >= gain / 2:
                return links.item(moves.argmax())
        return left.item(weights.argmax())


def _only(links: Rows, others: Rows) -> Rows:
    """Those of `links` that are not among `others`."""
    shared = set(others.tolist())
    return np.array([link for link in links.tolist() if link not in shared], np.intp)
