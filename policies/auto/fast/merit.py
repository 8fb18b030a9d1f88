"""From an optimistic η to a score, and to the merit that a query's top goes by."""

from typing import NamedTuple

import numpy as np

from ...numeric.arrays import Floats
from ...numeric.kernels import inlined, step
from ..posterior.probit import REACH, chance, clipped
from ..posterior.scalars import Scalars, bent

MARGIN = 2e-3
"""The share by which a caller's own chance may differ from the interpolated one."""


class Link(NamedTuple):
    level: float
    shrink: float  # by the variance that all arms share
    slope: float
    shift: float


@inlined
def _linked(scalars: Scalars, link: Link, eta: float) -> float:
    """It counts on a fallen level to recover. The common variance lifts low scores as it does estimates."""
    linked = bent(scalars, clipped(eta) + max(link.level, 0.0))[0]
    return clipped(max(linked, linked * link.shrink))


@inlined
def score_of(scalars: Scalars, link: Link, eta: float) -> float:
    return chance(_linked(scalars, link, eta))


@step
def ranked_chance(scalars: Scalars, link: Link, eta: float) -> float:
    """The score as the caller will have it. It rises with η."""
    return chance(link.slope * _linked(scalars, link, eta) + link.shift)


@inlined
def merit_of(
    scalars: Scalars, link: Link, values: Floats, costs: Floats, arm: int, eta: float, margin: float
) -> float:
    """Without values, η itself ranks as the score does."""
    if not len(values):
        return clipped(eta)
    return ranked_chance(scalars, link, eta) * (1 + margin) * values[arm] - (
        costs[arm] if len(costs) else 0.0
    )


@inlined
def eta_below(scalars: Scalars, link: Link, floor: float) -> float:
    """No lower η has a chance that reaches `floor`."""
    low, high = -REACH, REACH
    for _ in range(14 if floor > 0 else 0):
        middle = (low + high) / 2
        is_short = ranked_chance(scalars, link, middle) * (1 + MARGIN) < floor
        low, high = (middle, high) if is_short else (low, middle)
    return low if low > -REACH else -np.inf


@inlined
def raise_bar(best: Floats, value: float) -> None:
    """`best` is a heap of the highest values so far, whose first is the lowest."""
    if value > best[0]:
        place = 0
        while 2 * place + 1 < len(best):
            child = 2 * place + 1
            child += child + 1 < len(best) and best[child + 1] < best[child]
            if best[child] >= value:
                break
            best[place], place = best[child], child
        best[place] = value
