"""What operators run in place of a learner. The defaults are tuned to the scenarios' own."""

import math
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from ..policies.numeric.arrays import Floats
from ..protocol import Error, Feedback, Id
from ..protocol.settings import Share
from .counting import CoOccurrence, OwnHistory, Popularity
from .players import Player
from .simulators import Round, World
from .simulators.overlay import OverlayWorld
from .simulators.payments import PaymentsWorld

Positive = Annotated[float, Meta(gt=0, le=1e12)]
Amount = Annotated[float, Meta(ge=0, le=1e12)]


class Breaker(Player):
    """For `overlay`: a moving average of each link's loss, with ejection, a growing pause and hysteresis."""

    class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
        gain: Share = 0.015  # the weight of one report in the average
        half_life: Positive = 370.0  # in rounds, of the average of a link that is not in use
        strikes: Positive = (
            2.0  # losses that eject a link; a report of counts is one if it passes `threshold`
        )
        window: Positive = 16.0  # the reports within which they must come
        threshold: Share = 0.0016
        pause: Positive = 440.0  # rounds, after a first ejection
        growth: Annotated[float, Meta(ge=1, le=100)] = 2.0
        pardon: Positive = 110.0  # good reports that take one ejection off a link's record
        margin: Amount = 0.0059  # the share by which a route must be better than the one in use
        smoothing: Share = 0.19  # the weight of one reading in the average of a link's latency

    def __init__(self, options: Options) -> None:
        self.options = options

    def setup(self, world: World[Any]) -> None:
        if not isinstance(world, OverlayWorld):
            raise Error("invalid_request", "The policy breaker plays only the scenario overlay")
        self.overlay, size, self.now = world, len(world.ids), 0
        self.loss, self.until, self.latency = np.zeros(size), np.zeros(size), world.costs.copy()
        self.reports, self.ejections = [0] * size, [0.0] * size
        self.strikes: list[list[int]] = [[] for _ in range(size)]  # the reports that were, of late
        self.pending: dict[Id | None, list[Id]] = {}

    def decide(self, round: Round) -> list[Id]:
        request, options, world, self.now = round.request, self.options, self.overlay, self.now + 1
        self.loss *= 0.5 ** (1 / options.half_life)
        self.latency += options.smoothing * (world.told_costs(request) - self.latency)
        # An ejected link is still used where there is no other way.
        weights = self.latency + world.value * (self.loss + (self.until > self.now))
        route = world.route(request, np.ones(len(weights)), weights, 0.0)
        old, new = (weights[world.rows(each)].sum() for each in (request.current or route, route))
        if request.current and old <= (1 + options.margin) * new:
            route = request.current
        self.pending[request.decision_id] = route
        return route

    def feedback(self, feedback: Feedback) -> None:
        left, lost = (
            feedback.sent or 1,
            feedback.lost if isinstance(feedback.lost, dict) else {feedback.failed_at: 1},
        )
        for link in map(int, self.pending.pop(feedback.decision_id)):
            if left:
                self._count(link, lost.get(link, 0) / left)
                left -= lost.get(link, 0)

    def _count(self, link: int, loss: float) -> None:
        options, strikes = self.options, self.strikes[link]
        self.reports[link] = reports = self.reports[link] + 1
        self.loss[link] += options.gain * (loss - self.loss[link])
        if loss <= options.threshold:
            self.ejections[link] = max(self.ejections[link] - 1 / options.pardon, 0.0)
            self.until[link] = 0
            return
        strikes[:] = [each for each in strikes if each > reports - options.window] + [reports]
        # The strikes stay, so one loss on its return ejects it again.
        if len(strikes) >= options.strikes and self.until[link] <= self.now:
            self.until[link] = self.now + options.pause * options.growth ** min(self.ejections[link], 8)
            self.ejections[link] += 1


class LiquidityBounds(Player):
    """For `payments`: bounds on each channel's balance that widen with time, as in LDK and lnd."""

    class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
        half_life: Positive = 1100.0  # in rounds, of what the bounds have narrowed by
        edges: Share = 0.22  # the share of the prior that lies near an empty or a full channel
        width: Annotated[float, Meta(ge=1e-3, le=1)] = 0.053  # of each of those two modes
        caution: Amount = 0.91  # multiplies an attempt's value, as the price of −ln(chance)
        last_caution: Amount = 0.31  # the same, for the last attempt
        hop_cost: Amount = 2.4

    def __init__(self, options: Options) -> None:
        self.options = options

    def setup(self, world: World[Any]) -> None:
        if not isinstance(world, PaymentsWorld):
            raise Error("invalid_request", "The policy liquidity-bounds plays only the scenario payments")
        self.network, self.round = world, -1
        self.low = np.zeros(len(world.ids))  # as a share of the capacity; the way back gives the upper bound
        self.pending: dict[Id | None, tuple[list[Id], float]] = {}

    def _below(self, shares: Floats) -> Floats:
        """The prior's distribution function, up to a constant: uniform, mixed with lnd's two modes."""
        edges, width = self.options.edges, self.options.width
        modes = (np.exp((shares - 1) / width) - np.exp(-shares / width)) / (2 - 2 * math.exp(-1 / width))
        return (1 - edges) * shares + edges * modes

    def decide(self, round: Round) -> list[Id]:
        request, options, world = round.request, self.options, self.network
        assert isinstance(request.context, dict)
        now, amount = int(request.decision_id or 0) // world.scenario.attempts, request.context["amount"]
        self.low *= 0.5 ** ((now - self.round) / options.half_life)
        self.round, high = now, 1 - np.roll(self.low, len(self.low) // 2)
        top = self._below(high)
        needed = self._below((amount / world.capacities).clip(self.low, high))
        chances = (top - needed + 1e-12) / (top - self._below(self.low) + 1e-9)
        price = float(request.value or 0) * (
            options.last_caution if request.value == world.value else options.caution
        )
        route = world.route(request, chances.clip(1e-3), world.costs + options.hop_cost, price)
        self.pending[request.decision_id] = route, amount
        return route

    def feedback(self, feedback: Feedback) -> None:
        (route, amount), low = self.pending.pop(feedback.decision_id), self.low
        for link in map(int, route):
            share, back = amount / self.network.capacities[link], (link + len(low) // 2) % len(low)
            # The news wins over a bound that contradicts it.
            near, far, share = (back, link, 1 - share) if link == feedback.failed_at else (link, back, share)
            low[near], low[far] = max(low[near], share), low[far] if low[far] < 1 - share else 0.0
            if link == feedback.failed_at:
                break


RIVALS = {
    "popularity": Popularity,
    "co-occurrence": CoOccurrence,
    "own-history": OwnHistory,
    "breaker": Breaker,
    "liquidity-bounds": LiquidityBounds,
}


def make_rival(name: str, options: dict[str, Any]) -> Player:
    """An option's value may be text, as on the command line."""
    rival: Any = RIVALS[name]
    try:
        return rival(msgspec.convert(options, rival.Options, strict=False))
    except msgspec.ValidationError as error:
        known = ", ".join(rival.Options.__struct_fields__)
        raise Error("invalid_request", f"`policy` {name}: {error}. Its options: {known}") from None
