"""From what a report changed to the observation that an estimator learns."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..base import Observation
from ..catalogue.arms import Arms
from ..catalogue.links import Links, node_keys
from ..numeric.arrays import Floats, Rows
from .cascade import Examined
from .reports import SILENCE, Lesson


def observation(
    lesson: Lesson, old: Sequence[Examined], new: Sequence[Examined], lag: int, has_depths: bool
) -> Observation | None:
    """What turns the knowledge of `old` into that of `new`, or None if they are the same."""
    if not (changes := _difference(old, new) if old else new):
        return None
    decision, report = lesson.decision, lesson.after or SILENCE
    context, arms = Arms.unpack(decision.context, is_context=True), Arms.unpack(decision.arms)
    rows, discounts, outcomes, weights, depths = _columns(tuple(changes), decision.discount, len(arms.ids))
    arms = arms if rows is None else arms.take(rows)
    if decision.route:
        ends = np.ndarray((len(decision.arms.ids), 2), np.uint64, bytearray(decision.route.end_keys))
        arms = Links(arms, ends if rows is None else ends.take(rows, 0))
    depths, decay = depths if has_depths else depths[:0], decision.reading.decay if decision.reading else 0.0
    return Observation(
        context,
        arms,
        discounts,
        outcomes,
        weights,
        bool(new) - bool(old),
        lag,
        depths,
        decay,
        node_keys([report.failed_at_node]).item() if report.failed_at_node else 0,
        report.delivered is False and not (report.failed_at or report.failed_at_node or report.outcomes),
    )


def _difference(old: Sequence[Examined], new: Sequence[Examined]) -> list[Examined]:
    """What is new, then what is taken back. The other order could leave a ridge matrix nearly singular."""
    same = set(old).intersection(new)
    gone, changes = {each.arm: each for each in old if each not in same}, []
    for each in (each for each in new if each not in same):
        if (before := gone.get(each.arm)) and (further := _further_packets(before, each)):
            each = further
            del gone[each.arm]
        changes.append(each)
    return changes + [each._replace(weight=-each.weight) for each in gone.values()]


def _further_packets(old: Examined, new: Examined) -> Examined | None:
    """The difference of two counts, unless some packets have changed from passed to lost, or back."""
    packets, passed = new.weight - old.weight, new.weight * new.outcome - old.weight * old.outcome
    if max(old.weight, new.weight) > 1 and abs(packets) > 1e-6 and -1e-6 < passed / packets < 1 + 1e-6:
        return new._replace(outcome=min(max(round(passed / packets, 12), 0.0), 1.0), weight=packets)
    return None


@lru_cache(64)  # a cascade can end in only a few ways
def _columns(
    changes: tuple[Examined, ...], discount: float, size: int
) -> tuple[Rows | None, Floats, Floats, Floats, Floats]:
    """The arms' rows, unless they are all `size` in order, and their columns of an `Observation`."""
    indexes, positions, outcomes, weights = zip(*changes, strict=True)
    depths = [*map(math.log1p, positions)]
    columns = np.array([[discount**each for each in positions], outcomes, weights, depths], float)
    return None if indexes == tuple(range(size)) else np.array(indexes), *columns  # pyright: ignore[reportReturnType]
