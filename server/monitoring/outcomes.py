"""Sums over decisions whose outcome is known."""

from collections.abc import Iterable
from operator import add
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, field

from ...protocol.fields import Count
from .lift import Sample

K = TypeVar("K")

STOPS = (*map(str, range(1, 11)), "later", "none")
"""Where a cascade may stop: at a position counted from 1, further down, or nowhere."""

EDGES = (0.003, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.997)
"""Between the bins of estimates. They are finer at both ends, since clicks are rare and links reliable."""

GROUPS = 64
_BINS = len(EDGES) + 1

Sum = Annotated[float, Meta(ge=-1e100, le=1e100)]  # adding to the largest leaves it as it is
Binned = Annotated[list[Sum], Meta(min_length=_BINS, max_length=_BINS)]
ByStop = Annotated[list[Sum], Meta(min_length=len(STOPS), max_length=len(STOPS))]


class Side(msgspec.Struct, array_like=True, gc=False):
    """The decisions of the policy, or of the baseline."""

    outcomes: Sum = 0.0
    reward: Sum = 0.0  # in the model's objective
    reward_squares: Sum = 0.0
    first: Sum = 0.0  # success at the first position
    first_squares: Sum = 0.0
    successes: Sum = 0.0  # lists with a click, or deliveries

    def add(self, sign: float, reward: float, first: float, success: float) -> None:
        self.outcomes += sign
        if reward or first or success:
            self.reward += sign * reward
            self.reward_squares += sign * reward * reward
            self.first += sign * first
            self.first_squares += sign * first * first
            self.successes += sign * success

    def merge(self, other: "Side") -> None:
        self.outcomes += other.outcomes
        self.reward += other.reward
        self.reward_squares += other.reward_squares
        self.first += other.first
        self.first_squares += other.first_squares
        self.successes += other.successes

    def sample(self, measure: str, groups: Iterable["Side"] = ()) -> Sample:
        parts = [group.sample(measure) for group in groups]
        if measure == "reward":
            return Sample(self.outcomes, self.reward, self.reward_squares, parts)
        if measure == "first_position":
            return Sample(self.outcomes, self.first, self.first_squares, parts)
        return Sample(self.outcomes, self.successes, self.successes, parts)


Groups = dict[Annotated[int, Meta(ge=0, lt=GROUPS)], Side]


def _sides() -> tuple[Side, Side]:
    return Side(), Side()


class Outcomes(msgspec.Struct):
    """A pair is the policy's, then the baseline's."""

    lessons: Count = 0
    silent: Sum = 0.0
    sides: tuple[Side, Side] = field(default_factory=_sides)
    stops: ByStop = field(default_factory=lambda: [0.0] * len(STOPS))
    # Examined positions by their estimate: how many, the sum of their estimates, and of their outcomes.
    trials: Binned = field(default_factory=lambda: [0.0] * _BINS)
    predicted: Binned = field(default_factory=lambda: [0.0] * _BINS)
    actual: Binned = field(default_factory=lambda: [0.0] * _BINS)
    # The decisions of the present comparison: all, by a hash of their `unit`, and by their placement.
    compared: tuple[Side, Side] = field(default_factory=_sides)
    groups: tuple[Groups, Groups] = field(default_factory=lambda: ({}, {}))
    placements: tuple[dict[str, Side], dict[str, Side]] = field(default_factory=lambda: ({}, {}))

    @property
    def size(self) -> float:
        """The number of decisions."""
        return self.sides[0].outcomes + self.sides[1].outcomes

    def restart_comparison(self) -> None:
        self.compared, self.groups, self.placements = _sides(), ({}, {}), ({}, {})

    def merge(self, other: "Outcomes") -> None:
        self.lessons += other.lessons
        self.silent += other.silent
        for name in ("stops", "trials", "predicted", "actual"):
            setattr(self, name, list(map(add, getattr(self, name), getattr(other, name))))
        for at in range(2):
            self.sides[at].merge(other.sides[at])
            self.compared[at].merge(other.compared[at])
            for key, side in other.groups[at].items():
                side_in(self.groups[at], key).merge(side)
            for key, side in other.placements[at].items():
                side_in(self.placements[at], key).merge(side)


def side_in(sides: dict[K, Side], key: K) -> Side:
    return sides.get(key) or sides.setdefault(key, Side())
