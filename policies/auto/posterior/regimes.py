"""Offsets of η that come and go: a hidden Markov model over a few regimes.

There is one for all arms together, the level, and one for each id. What a regime explains does not reach the
weights, so they are intact when it ends.
"""

import numpy as np

from ...numeric.arrays import Floats
from ...numeric.kernels import inlined, scalar_step
from ...state import Saved, Tree
from .probit import likelihood
from .scalars import Scalars, bent

USUAL, COUNT = 8, 13
OFFSETS = 0.3 * np.sinh((np.arange(COUNT) - USUAL) / 2)
"""From −8.2 to 1.1, and closest together around the usual 0."""

_BLACKOUT = -3.0
ID_HAZARD = 1e-4
"""The chance, at each of an id's outcomes, of a jump to any regime."""

_YOUTH, _TAIL = 100.0, 1.5
_SURE = 0.99

BEGAN_AT, AGED_AT, SHIFT, WIDTH = range(COUNT, COUNT + 4)
"""A filter is a row: the chance of each regime; the clock when its unusual spell began, or 0, and when that
was last aged; and the offset of its median regime."""


def usual() -> Floats:
    return np.eye(WIDTH)[USUAL].copy()


@inlined
def median(row: Floats) -> int:
    regime, below = 0, row[0]
    while below < 0.5 and regime < COUNT - 1:
        regime += 1
        below += row[regime]
    return regime


@inlined
def is_blackout(level: Floats, scalars: Scalars) -> bool:
    """Whether the level has fallen far, and nothing has succeeded since."""
    return level[SHIFT] < _BLACKOUT and scalars.succeeded_at < level[BEGAN_AT]


@scalar_step
def update(
    row: Floats, hazard: float, scalars: Scalars, eta: float, variance: float, outcome: float, weight: float
) -> float:
    """One step of the forward filter, where η is without its offset. Gives the likelihood of the outcome."""
    hazard, total = hazard * max(weight, 0.0), 0.0
    scale = 1 / np.sqrt(1 + bent(scalars, eta)[1] ** 2 * variance)
    for regime in range(COUNT):
        row[regime] += hazard * (1 / COUNT - row[regime])
        row[regime] *= likelihood(bent(scalars, eta + OFFSETS[regime])[0] * scale, outcome, weight)
        total += row[regime]
    for regime in range(COUNT):
        row[regime] /= total
    was, row[SHIFT] = row[SHIFT], OFFSETS[median(row)]
    # A failed retry, where the shift was 0, continues the spell. A steep further fall starts a new one.
    if (row[SHIFT] and not row[BEGAN_AT]) or (was and row[SHIFT] < was - 1):
        row[BEGAN_AT] = row[AGED_AT] = scalars.clock
    elif row[USUAL] > _SURE:
        row[BEGAN_AT] = 0
    return total


@scalar_step
def age(row: Floats, clock: float) -> None:
    """An unusual spell may have ended. Its length has a Pareto tail, so the younger it is, the likelier.

    A dead link is so retried at ages that grow by a constant factor.
    """
    if row[BEGAN_AT]:
        lasts = ((_YOUTH + row[AGED_AT] - row[BEGAN_AT]) / (_YOUTH + clock - row[BEGAN_AT])) ** _TAIL
        for regime in range(COUNT):
            row[regime] *= lasts
        row[USUAL] += 1 - lasts
        row[AGED_AT], row[SHIFT] = clock, OFFSETS[median(row)]


def save(rows: Floats) -> Tree:
    return {"chances": rows[:, :COUNT], "began_at": rows[:, BEGAN_AT], "aged_at": rows[:, AGED_AT]}


def restored(saved: Saved, count: int, clock: float) -> Floats:
    chances = saved.array("chances", count, COUNT, low=0, high=1 + 1e-9)
    began_at, aged_at = (saved.array(name, count, low=0, high=clock) for name in ("began_at", "aged_at"))
    if (abs(chances.sum(1) - 1) > 1e-6).any() or (began_at > aged_at).any():
        raise ValueError("its regimes make no sense")
    return np.column_stack((chances, began_at, aged_at, OFFSETS[(chances[:, :-1].cumsum(1) < 0.5).sum(1)]))
