"""From what a report changed to the observation that an estimator learns."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..base import Observation
from ..catalogue.arms import Arms
from ..decision import Decision
from ..numeric.arrays import Floats, Rows
from .cascade import Examined


def observation(
    decision: Decision, old: Sequence[Examined], new: Sequence[Examined], lag: int, has_depths: bool
) -> Observation | None:
    """What turns the knowledge of `old` into that of `new`, or None if they are the same."""
    if not (changes := _difference(old, new) if old else new):
        return None
    context, arms = Arms.unpack(decision.context, is_context=True), Arms.unpack(decision.arms)
    rows, discounts, outcomes, weights, depths = _columns(tuple(changes), decision.discount, len(arms.ids))
    arms = arms if rows is None else arms.take(rows)
    depths, decay = depths if has_depths else depths[:0], decision.reading.decay if decision.reading else 0.0
    return Observation(context, arms, discounts, outcomes, weights, bool(new) - bool(old), lag, depths, decay)


def _difference(old: Sequence[Examined], new: Sequence[Examined]) -> list[Examined]:
    """What is new, then what is taken back. The other order could leave a ridge matrix nearly singular."""
    same = set(old).intersection(new)
    taken_back = [each._replace(weight=-each.weight) for each in old if each not in same]
    return [each for each in new if each not in same] + taken_back


@lru_cache(64)  # a cascade can end in only a few ways
def _columns(
    changes: tuple[Examined, ...], discount: float, size: int
) -> tuple[Rows | None, Floats, Floats, Floats, Floats]:
    """The arms' rows, unless they are all `size` in order, and their columns of an `Observation`."""
    indexes, positions, outcomes, weights = zip(*changes, strict=True)
    depths = [*map(math.log1p, positions)]
    columns = np.array([[discount**each for each in positions], outcomes, weights, depths], float)
    return None if indexes == tuple(range(size)) else np.array(indexes), *columns  # pyright: ignore[reportReturnType]
