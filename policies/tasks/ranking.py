"""The policy's view of one request's candidates: their scores, with the signals of those that have some."""

from collections import Counter
from itertools import islice

import numpy as np

from ..base import Draw, Scores
from ..behaviour.behaviour import Shortlist
from ..catalogue.arms import Arms
from ..numeric.arrays import Floats, Rows
from .objective import Objective
from .rules import Caps, Group, without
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

    def _scores(self, rows: Rows, top: int | None) -> Scores:
        """Of at least the `top` best of these rows, in no order."""
        if self._signalled is None:
            return self._score(self._arms, rows, top)
        listed = self._signalled.rows
        is_here = rows[rows.searchsorted(listed).clip(max=len(rows) - 1)] == listed
        mine = Scores(listed[is_here], self._signalled.estimate[is_here], self._signalled.score[is_here])
        if len(mine.rows) == len(rows):
            return mine
        others = self._score(self._arms, without(rows, mine.rows), top)
        return Scores._make(map(np.concatenate, zip(mine, others, strict=True)))

    def plan(self, rows: Rows, positions: list[int], counts: Counter[Group]) -> list[int]:
        objective, caps, k = self._objective, self._caps, len(positions)
        size = max(_POOL, 2 * k) if objective else 4 * k if caps else k
        found = self._scores(rows, None if objective else size)
        chances = found.score if objective is None else found.score.clip(0, 1)
        merit = chances if objective is None else objective.gains(found.rows, chances)
        best = best_list(merit, self._arms.keys, found.rows, self._salt, size)
        if caps:
            place = dict(zip(found.rows[best].tolist(), best.tolist(), strict=True))
            admitted = islice(caps.admitted(place, counts), 2 * k + 8 if objective else k)
            best = np.array([place[row] for row in admitted], np.intp)
        if objective:
            best = best[objective.best(found.rows[best], chances[best], positions)]
        planned, *results = (each[best].tolist() for each in found)
        self._known.update(zip(planned, zip(*results, strict=True), strict=True))
        return planned

    def results(self, rows: list[int]) -> tuple[Floats, Floats]:
        """The estimates and the scores."""
        if unknown := sorted(set(rows) - self._known.keys()):
            found, *results = (each.tolist() for each in self._scores(np.array(unknown, np.intp), None))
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
