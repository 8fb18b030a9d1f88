"""The oracle for lists with a value or a cost: the most expected value less expected cost."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Rows
from ..numeric.kernels import kernel


class Objective(NamedTuple):
    """Each array but `reach` has a number for each arm."""

    values: Floats
    hopes: Floats  # the values, optimistic where they are learned
    costs: Floats | None
    reach: (
        Floats  # what each position counts, given no success above it: its chance of being read × γ^position
    )
    after_success: float  # the share of that which a success leaves

    def gains(self, rows: Rows, chances: Floats) -> Floats:
        """What each is worth once it is examined."""
        return chances * self.hopes[rows] - (0.0 if self.costs is None else self.costs[rows])

    def best(self, rows: Rows, chances: Floats, positions: list[int]) -> Rows:
        """Which of these arms take these positions, in order."""
        reach = self.reach[positions[: len(rows)]]
        return best_cascade(self.gains(rows, chances), chances * (1 - self.after_success), reach)


@kernel
def best_cascade(gains: Floats, stops: Floats, reach: Floats) -> Rows:
    """The list with the highest Σ reach_i · gain_i · Π_{j<i} (1 − stop_j). Earlier arms win ties.

    If `reach` falls by a constant factor γ, the best list is in order of gain / (1 − γ(1 − stop)), and a
    dynamic program finds it exactly. Otherwise the best for a few such factors is improved by swaps.
    """
    k, best, most = len(reach), np.arange(len(reach)), -np.inf
    falls = np.ones(max(k - 1, 1))
    for i in range(k - 1):
        falls[i] = reach[i + 1] / max(reach[i], 1e-300)
    is_constant = falls.max() - falls.min() < 1e-9
    for fall in (falls.mean(), falls.min(), falls.max()):
        order = np.argsort(-gains / np.maximum(1 - fall * (1 - stops), 1e-12), kind="mergesort")
        picks = _best_in_order(gains, stops, reach, order)
        worth = _swap_neighbours(gains, stops, reach, picks)
        if worth > most:
            best, most = picks, worth
        if is_constant:
            break
    return best


@kernel
def _best_in_order(gains: Floats, stops: Floats, reach: Floats, order: Rows) -> Rows:
    k = len(reach)
    ahead, takes = np.full(k + 1, -1e300), np.zeros((len(order), k), np.bool_)
    ahead[k] = 0  # the most that the positions from each one on can give
    for i in range(len(order) - 1, -1, -1):
        for position in range(max(k - len(order) + i, 0), min(k, i + 1)):
            worth = reach[position] * gains[order[i]] + (1 - stops[order[i]]) * ahead[position + 1]
            if worth >= ahead[position]:
                ahead[position], takes[i, position] = worth, True
    picks, position = np.empty(k, np.intp), 0
    for i, arm in enumerate(order):
        if position < k and takes[i, position]:
            picks[position], position = arm, position + 1
    return picks


@kernel
def _swap_neighbours(gains: Floats, stops: Floats, reach: Floats, picks: Rows) -> float:
    """Until no swap helps. Gives the list's worth."""
    for _ in picks:
        is_done = True
        for i in range(len(picks) - 1):
            a, b = picks[i], picks[i + 1]
            kept = reach[i] * gains[a] + reach[i + 1] * (1 - stops[a]) * gains[b]
            if reach[i] * gains[b] + reach[i + 1] * (1 - stops[b]) * gains[a] > kept + 1e-12 * abs(kept):
                picks[i], picks[i + 1], is_done = b, a, False
        if is_done:
            break
    worth = 0.0
    for i in range(len(picks) - 1, -1, -1):
        worth = reach[i] * gains[picks[i]] + (1 - stops[picks[i]]) * worth
    return worth
