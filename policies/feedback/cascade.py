"""The cascade: arms are examined in order until one stops it, as a click does a list and a loss a route."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple


class Examined(NamedTuple):
    """What is known of one arm of a decision."""

    arm: int  # its index in the decision
    position: int  # as it was shown
    outcome: float  # from 0 (bad) to 1 (good)
    weight: float = 1.0  # the chance that it was examined or, past 1, the packets that it was offered


Stops = list[tuple[int, float]]
"""Positions, each with the chance that the cascade stopped there."""


@lru_cache(256)
def run_of(count: int, outcome: float) -> tuple[Examined, ...]:
    """The first `count` positions, all with one outcome."""
    return tuple(Examined(at, at, outcome) for at in range(count))


def stops(chances: Iterable[tuple[int, float]]) -> Stops:
    """Where a cascade stops, given each position and its chance of stopping it once reached."""
    found, reach = [], 1.0
    for position, chance in chances:
        if chance:
            found.append((position, reach * chance))
            reach *= 1 - chance
    return found


def discounted(stopped: Stops, discount: float) -> float:
    """The expected γ^position of the stop, where a cascade that never stops counts 0."""
    return sum([chance * discount**position for position, chance in stopped])
