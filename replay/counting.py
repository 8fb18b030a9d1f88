"""What a shop writes by hand in place of a learner: three ways of counting, for the scenario `baskets`."""

from collections import defaultdict
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from ..policies.numeric.arrays import Floats, Rows
from ..protocol import Error, Id, Interaction, Recommend
from .players import Player
from .simulators import Round, World
from .simulators.baskets import BasketWorld


class Popularity(Player):
    """The items of the latest baskets."""

    class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
        half_life: Annotated[float, Meta(ge=1, le=1e12)] = 500.0  # in baskets

    def __init__(self, options: Options) -> None:
        self.options = options

    def setup(self, world: World[Any]) -> None:
        if not isinstance(world, BasketWorld):
            raise Error("invalid_request", "The policies that count baskets play only the scenario baskets")
        self.world, self.popularity = world, np.zeros(len(world.ids))
        self.by_item: defaultdict[Id, list[Rows]] = defaultdict(list)
        self.by_user: defaultdict[Id | None, list[Rows]] = defaultdict(list)
        self.uses = self.repeats = 0

    def interact(self, interaction: Interaction) -> None:
        rows = np.array(interaction.items)
        self.popularity *= 0.5 ** (1 / self.options.half_life)
        self.popularity[rows] += 1
        for item in interaction.items:
            self.by_item[item].append(rows)
        if interaction.user is not None:
            if earlier := self.by_user[interaction.user]:
                self.uses += len(rows)
                self.repeats += int(np.isin(rows, np.concatenate(earlier)).sum())
            earlier.append(rows)

    def count(self, baskets: list[Rows], weights: Any) -> Floats:
        if not baskets:
            return np.zeros(len(self.popularity))
        weights = np.repeat(np.broadcast_to(weights, len(baskets)), [*map(len, baskets)])
        return np.bincount(np.concatenate(baskets), weights, len(self.popularity)).astype(float)

    def scores(self, request: Recommend) -> Floats:
        return self.popularity

    def decide(self, round: Round) -> list[Id]:
        """Popularity breaks ties. Where users do not come back for an item, their own are left out."""
        scores = self.scores(round.request) + 1e-9 * self.popularity
        if self.repeats < 0.01 * self.uses:
            scores[self.count(self.by_user[round.request.user], 1) > 0] = -1
        return self.world.best(round.request, scores)


class CoOccurrence(Popularity):
    """The share of each history item's latest baskets that hold the item."""

    def scores(self, request: Recommend) -> Floats:
        found = [self.by_item[item][-1_000:] for item in request.history]
        weights = [1 / (len(baskets) + 1) for baskets in found for _ in baskets]
        return self.count([each for baskets in found for each in baskets], weights)


class OwnHistory(Popularity):
    """What the user took before, the latest most."""

    def scores(self, request: Recommend) -> Floats:
        baskets = self.by_user[request.user]
        return self.count(baskets, 0.9 ** np.arange(len(baskets))[::-1])
