"""`overlay`: flows on a real backbone, where latency counts and links and nodes fail for a while."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from ...policies.numeric.arrays import Floats, Rows
from ...protocol import Edge, Error, Feedback, GraphPut, Id, Item, Recommend
from ...protocol.settings import DEFAULT_POLICY
from ..readers.files import Readable
from ..readers.network import Link, Network, read_network
from .base import MODEL, Round, Scenario, Size, Spread
from .traffic import Played, TrafficWorld, Turn

KM_PER_MS = 200  # light in fibre
INCIDENTS = {
    "outage": (30_000, 500),
    "brownout": (40_000, 1_000),
    "flapping": (150_000, 2_000),
    "node": (100_000, 500),
}
"""For each link or node, the mean rounds between two of a kind; and their median length."""
FLAP = 100  # the mean rounds for which a flapping link stays up, or down


class Overlay(Scenario[Network], tag="overlay", frozen=True):
    """In each round one of the `flows` asks whether to keep its route, and sends `packets` along it."""

    default_rounds = 30_000
    policies = (DEFAULT_POLICY, "breaker")

    flows: Size = 20
    packets: Annotated[int, Meta(ge=1, le=10**9)] = 1  # more than 1 are reported as counts
    value: Annotated[float, Meta(ge=0, le=1e9)] = 1_000.0  # the price of a lost packet, in ms
    incidents: Spread = 1.0  # multiplies how often they come
    noise: Annotated[float, Meta(ge=0, le=2)] = (
        0.0  # if set, requests bring telemetry with this error in its ln
    )

    def read(self, path: Readable | None = None) -> Network:
        return read_network(path or "sndlib/janos-us-ca")

    def build(self, data: Network, seed: int) -> "OverlayWorld":
        return OverlayWorld(self, data, seed)


def latency_ms(link: Link) -> float:
    """From a link's own figure, as in Rocketfuel's files, or from its length, as in `topohub`."""
    for name, unit in (("latency_ms", 1), ("value", 1), ("dist", KM_PER_MS)):
        try:
            if 0 <= (found := float(link.attributes.get(name, "nan"))) < math.inf:
                return found / unit + 0.1 * (name == "dist")  # some sites share a city
        except ValueError:
            break
    raise Error(
        "invalid_request",
        f"The link from {link.source} to {link.target} needs a number `latency_ms`, or `dist` in km",
    )


class OverlayWorld(TrafficWorld[Overlay]):
    def __init__(self, scenario: Overlay, network: Network, seed: int) -> None:
        super().__init__(scenario, network, seed)
        self.costs, self.value = np.array([*map(latency_ms, network.links)]), scenario.value
        self.settings = replace(self.settings, value=self.value, cost="latency_ms")
        links = zip(self.costs.tolist(), network.ends.tolist(), strict=True)
        edges = [Edge(link, {"latency_ms": ms}, *ends) for link, (ms, ends) in enumerate(links)]
        self.catalogue, self._ends = GraphPut(network.directed, edges), network.ends
        self.flows = [self.ends() for _ in range(scenario.flows)]
        sizes = {kind: len(network.nodes if kind == "node" else self.ids) for kind in INCIDENTS}
        self._rates = np.array(
            [scenario.incidents * sizes[kind] / every for kind, (every, _) in INCIDENTS.items()]
        )
        self._spells: list[tuple[int, int, Rows, float]] = []  # the first and last round, the links, the loss
        self._turns: set[int] = set()  # the rounds in which one begins or ends
        self.change()

    def change(self) -> None:
        self.usual = 1 - np.exp(self.prior.uniform(math.log(1e-4), math.log(5e-3), len(self.ids)))
        self.chances = None

    def _begin(self, kind: str, number: int) -> None:
        rng = self.rng
        end = number + 1 + int(rng.lognormal(math.log(INCIDENTS[kind][1]), 1))
        links = np.array([rng.integers(len(self.ids))])
        if kind == "node":
            links = np.flatnonzero((self._ends == rng.integers(self._ends.max() + 1)).any(1))
        loss = math.exp(rng.uniform(math.log(0.02), math.log(0.3))) if kind == "brownout" else 1.0
        while number < end:
            last = min(number + int(rng.geometric(1 / FLAP)), end) if kind == "flapping" else end
            self._spells.append((number, last, links, loss))
            self._turns |= {number, last}
            number = last + int(rng.geometric(1 / FLAP))

    def deal(self, number: int) -> Round:
        rng, noise = self.rng, self.scenario.noise
        if rng.random() < -math.expm1(-(rate := self._rates.sum())):
            self._begin(str(rng.choice([*INCIDENTS], p=self._rates / rate)), number)
        if number in self._turns or self.chances is None:
            self._spells, self.chances = (
                [each for each in self._spells if each[1] > number],
                self.usual.copy(),
            )
            for first, _, links, loss in self._spells:
                self.chances[links] *= 1 - loss * (first <= number)
        edges: list[Id | Item] | None = None
        if noise:
            # A queue says something of a link's usual loss.
            readings = np.array([self.costs, 1e3 * np.sqrt(1 - self.usual)]) * rng.lognormal(
                0, noise, (2, len(self.ids))
            )
            self._told = readings[0]
            edges = [
                Item(link, {"latency_ms": ms, "queue": n}) for link, (ms, n) in enumerate(readings.T.tolist())
            ]
        source, destination = self.flows[rng.integers(len(self.flows))]
        request = Recommend(MODEL, source=source, destination=destination, edges=edges, decision_id=number)
        packets = self.scenario.packets
        outcomes = self.flip(self.chances) if packets == 1 else rng.binomial(packets, self.chances) / packets
        # Where every route is dead, the shortest is the best.
        self._least = min(
            self._loss(self.best(request, each), self.chances) for each in (self.chances, self._level)
        )
        return Round(request, self.chances, outcomes)

    def told_costs(self, request: Recommend) -> Floats:
        return self._told if request.edges else self.costs

    def _loss(self, route: list[Id], chances: Floats) -> float:
        """A packet's latency, plus the price of its loss."""
        rows = self.rows(route)
        return sum(self.costs[rows].tolist()) + self.value * (1 - math.prod(chances[rows].tolist()))

    def play(self, round: Round, turn: Turn) -> Played:
        request, sent = round.request, self.scenario.packets
        current = turn.routes.get(flow := (request.source, request.destination))
        route = turn.routes[flow] = turn.ask(round, current=current)
        lost, left, number = {}, sent, int(request.decision_id or 0)
        for link, passed in zip(route, round.outcomes[self.rows(route)].tolist(), strict=True):
            if count := left - int(left * passed + 0.5):
                lost[link], left = count, left - count
        turn.report(
            self.report(number, [*lost]) if sent == 1 else Feedback(MODEL, number, sent=sent, lost=lost)
        )
        latency, changed = sum(self.costs[self.rows(route)].tolist()), current not in (None, route)
        regret = self._loss(route, round.chances) - self._least
        return Played(
            self.value * left / sent - latency, regret, left / sent, latency if left else np.nan, changed
        )
