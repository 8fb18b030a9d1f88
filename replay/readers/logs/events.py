"""A logged decision, in the one form that every reader gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ....protocol import Features, Id, Item
from ....protocol.errors import quote
from ....protocol.log import Asked, CatalogueLine
from ..files import DataFile


class Event(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    line: int
    id: Id | None
    time: float | str | None
    context: Features | None
    shown: list[Item]
    outcomes: list[float | None]  # None where it was not examined
    propensities: list[float] = []  # of each item at its position, given the items above it
    candidates: list[Item] | None = None  # what competed; None for the catalogue
    changes: Sequence[CatalogueLine] = ()  # to the catalogue, since the event before
    exclude: list[Id] = []
    order: list[Id] | None = None  # as the user saw them, if that differs
    discount: float = 1.0
    slot: int = 0  # the position of a row that stands alone
    weight: float = 1.0  # how many decisions it stands for
    cascades: bool = True  # if not, every position is examined and the reward is their sum
    hides_depth: bool = False  # it tells the clicks, but not how far the user read
    asked: Asked | None = None  # the user's history, the rules and the objective, if it had any
    earned: dict[str, float] = {}  # by id, in the end
    is_route: bool = False
    failed_somewhere: bool = False  # a route, at an unknown link
    chain: str = ""  # of the model of ours that made it
    flaw: str | None = None  # why no policy can be scored on it, as it follows "12 decisions"

    @property
    def clicked(self) -> list[Id]:
        return [item.id for item, outcome in zip(self.shown, self.outcomes, strict=True) if outcome]


@dataclass
class Source(DataFile):
    """A log file, and how to read it."""

    items: Path | None = None  # the candidates of an impression table
    reward_range: tuple[float, float] = (0.0, 1.0)

    def outcome(self, reward: float, line: int) -> float:
        low, high = self.reward_range
        if not low <= reward <= high:
            raise self.refusal(
                line,
                f"the reward {quote(reward)} is outside {low:g} to {high:g}; give --reward-range LOW HIGH",
            )
        return (reward - low) / (high - low)
