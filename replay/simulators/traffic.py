"""Route worlds with a price, where what a player asks next depends on what it was told."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ...policies.numeric.arrays import Floats
from ...policies.tasks.limited_path import Budget, Limits, best_within
from ...policies.tasks.shortest_path import best_route, weights_of
from ...protocol import Error, Feedback, Id, Recommend
from ..readers.network import Network
from .base import Round, S
from .routes import RouteWorld


class Turn(NamedTuple):
    """One player's side of a round."""

    decide: Callable[[Round], list[Id]]
    report: Callable[[Feedback], None]
    routes: dict[tuple[Id | None, Id | None], list[Id]]  # the player's last one between each two ends

    def ask(self, round: Round, **fields: Any) -> list[Id]:
        """The player's route for the round's request, with these fields changed."""
        return self.decide(round._replace(request=replace(round.request, **fields), is_private=True))


class Played(NamedTuple):
    """A round's values of a `Trace`."""

    reward: float
    regret: float
    success: float
    cost: float  # of the route that succeeded, if one did
    changed: float


class TrafficWorld(RouteWorld[S]):
    """A delivery is worth `value`, and its route has a cost. The baseline takes the cheapest path."""

    costs: Floats  # of each link
    value: float

    def __init__(self, scenario: S, network: Network, seed: int) -> None:
        if scenario.clicks_only:
            raise Error(
                "invalid_request", f"Scenario {scenario.name} reports every route; leave out clicks_only"
            )
        super().__init__(scenario, network, seed)

    def play(self, round: Round, turn: Turn) -> Played:
        raise NotImplementedError

    def told_costs(self, request: Recommend) -> Floats:
        """The costs as the request has them."""
        return self.costs

    def route(self, request: Recommend, scores: Floats, costs: Floats, value: float) -> list[Id]:
        """The exact oracle, within the request's `exclude` and its limit on hops."""
        scores = scores.copy()
        scores[request.exclude] = np.nan  # pyright: ignore[reportArgumentType, reportCallIssue]
        ends, hops = (
            (int(request.source or 0), int(request.destination or 0)),
            (request.limits or {}).get("hops"),
        )
        path = best_route(self._ways, scores, *ends, costs, float(value))
        if path is not None and hops is not None and len(path) > hops:
            limits = Limits(np.ones((1, len(scores))), np.array([hops], float))
            path = best_within(self._ways, weights_of(scores, costs, float(value)), limits, *ends, Budget())
        if path is None:
            raise Error("no_route", "No path is left")
        return path.tolist()

    def best(self, request: Recommend, scores: Floats) -> list[Id]:
        return self.route(request, scores, self.costs, self.value)

    def baseline(self, request: Recommend) -> list[Id]:
        return self.route(request, self._level, self.told_costs(request), self.value)
