"""The policy's view of one request's candidates: their scores, with the signals of those that have some."""

from collections import Counter
from itertools import islice

import numpy as np

from ..base import BY_SCORE, Draw, Merit, Scores
from ..behaviour.behaviour import Shortlist
from ..catalogue.arms import Arms
from ..numeric.arrays import Floats, Rows
from ..numeric.sets import without
from .objective import Objective
from .rules import Caps, Group
from .task import Scorer
from .top_k import best_list

_POOL = 256  # candidates that a list with a value or a cost is put together from


class Ranking:
    def __init__(
        self,
        score: Scorer,
        arms: Arms,
        shortlist: Shortlist | None,
        objective: Objective | None,
        caps: Caps,
        draw: Draw,
    ) -> None:
        self._score, self._arms, self._shortlist = score, arms, shortlist
        self._objective, self._caps, self._salt = objective, caps, draw.salt
        self._known: dict[int, tuple[float, float]] = {}  # a planned row's estimate and score
        self._signalled: Scores | None = None
        if shortlist is not None and len(rows := shortlist.rows):
            _, *results = score(arms.take(rows).with_signals(shortlist.signals), np.arange(len(rows)), None)
            self._signalled = Scores(rows, *results)

    def _listed(self, rows: Rows) -> Scores | None:
        """Of those among these rows that have signals."""
        if (known := self._signalled) is None:
            return None
        is_here = rows.take(rows.searchsorted(known.rows), mode="clip") == known.rows
        return known if is_here.all() else Scores._make(each[is_here] for each in known)

    def _scores(self, rows: Rows, listed: Scores | None, top: int | None, merit: Merit = BY_SCORE) -> Scores:
        """Of at least the `top` best of these rows, in no order."""
        if listed is None:
            return self._score(self._arms, rows, top, merit)
        if len(listed.rows) == len(rows):
            return listed
        others = self._score(self._arms, without(rows, listed.rows), top, merit)
        return (
            Scores._make(map(np.concatenate, zip(listed, others, strict=True)))
            if len(others.rows)
            else listed
        )

    def _leaders(
        self, found: Scores, size: int, wanted: int, counts: Counter[Group], floor: float = -np.inf
    ) -> tuple[Rows, Floats]:
        """Where the first `wanted` that the caps admit of the `size` best stand, and the merit of all."""
        objective = self._objective
        merits = objective.gains(found.rows, _chances(found)) if objective else found.score
        best = best_list(merits, self._arms.keys, found.rows, self._salt, size)
        best = best[merits[best] >= floor]
        if self._caps:
            place = dict(zip(found.rows[best].tolist(), best.tolist(), strict=True))
            best = np.array(
                [place[row] for row in islice(self._caps.admitted(place, counts), wanted)], np.intp
            )
        return best, merits

    def plan(self, rows: Rows, positions: list[int], counts: Counter[Group]) -> list[int]:
        objective, caps, k = self._objective, self._caps, len(positions)
        wanted = k if not objective else 2 * k + 8 if caps else max(_POOL, 2 * k)
        size = 4 * wanted if caps else wanted
        listed, best, floor = self._listed(rows), None, -np.inf
        if listed:  # the others must beat the last of these that is wanted
            best, merits = self._leaders(listed, size, wanted, counts)
            floor = merits.item(best[-1]) if len(best) == wanted else floor
        amounts = (np.ascontiguousarray(objective.hopes), objective.costs) if objective else (None, None)
        merit = Merit(*amounts, floor)
        found = self._scores(rows, listed, size, merit)
        if best is None or found is not listed:
            best, _ = self._leaders(found, size, wanted, counts, floor)
        if objective:
            best = best[objective.best(found.rows[best], _chances(found)[best], positions)]
        planned, *results = (each[best].tolist() for each in found)
        self._known.update(zip(planned, zip(*results, strict=True), strict=True))
        return planned

    def results(self, rows: list[int]) -> tuple[Floats, Floats]:
        """The estimates and the scores."""
        if unknown := sorted(set(rows) - self._known.keys()):
            others = np.array(unknown, np.intp)
            found, *results = (each.tolist() for each in self._scores(others, self._listed(others), None))
            self._known.update(zip(found, zip(*results, strict=True), strict=True))
        estimates, scores = np.array([self._known[row] for row in rows]).reshape(-1, 2).T
        return estimates, scores

    def take(self, rows: Rows) -> Arms:
        """With their signals, which are NaN for a row that has none."""
        arms, shortlist = self._arms.take(rows), self._shortlist
        if shortlist is None or not len(shortlist.rows):
            return arms
        at = shortlist.rows.searchsorted(rows).clip(max=len(shortlist.rows) - 1)
        signals = shortlist.signals[at]
        signals[shortlist.rows[at] != rows] = np.nan
        return arms.with_signals(signals)


def _chances(found: Scores) -> Floats:
    return np.minimum(np.maximum(found.score, 0.0), 1.0)
