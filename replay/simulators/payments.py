"""`payments`: a network of payment channels, whose balances are hidden and move."""

import math
from typing import Annotated

import networkx as nx
import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from scipy.special import ndtr

from ...protocol import Edge, Error, GraphPut, Id, Recommend
from ...protocol.settings import DEFAULT_POLICY
from ..readers.files import Readable
from ..readers.network import Link, Network, read_network
from .base import MODEL, Round, Scenario, Size, Spread
from .traffic import Played, TrafficWorld, Turn


class Payments(Scenario[Network], tag="payments", frozen=True):
    """A channel forwards an amount if its balance on that side covers it. Fees are in millionths.

    A payment that fails is tried again without the channel that refused it. So an attempt's `value` is the
    `delay_cost`, and only the last one's is the payment's. Others' payments move the balances.
    """

    default_rounds = 10_000
    policies = (DEFAULT_POLICY, "liquidity-bounds")

    senders: Size = 3
    hops: Size = 6
    attempts: Annotated[int, Meta(ge=1, le=100)] = 3
    value: Annotated[float, Meta(ge=0, le=1e9)] = 3_000.0  # what a payment is worth, in the fees' unit
    delay_cost: Annotated[float, Meta(ge=0, le=1e9)] = 300.0  # of each retry
    memory: Size = 1_000  # the median rounds in which a balance forgets where it was
    tilt: Spread = 0.7  # how far channels lean to one side for good

    def read(self, path: Readable | None = None) -> Network:
        """By default 200 nodes that grew by preferential attachment, as the Lightning Network did."""
        if path:
            return read_network(path)
        graph = nx.barabasi_albert_graph(200, 3, seed=0)
        links = [Link(str(source), str(target), {}) for source, target in graph.edges]
        return Network([*map(str, graph)], links, np.array(graph.edges), False)

    def build(self, data: Network, seed: int) -> "PaymentsWorld":
        return PaymentsWorld(self, data, seed)


class PaymentsWorld(TrafficWorld[Payments]):
    """Channel i is the one-way links i and i + the number of channels."""

    def __init__(self, scenario: Payments, network: Network, seed: int) -> None:
        ends, size = np.concatenate((network.ends, network.ends[:, ::-1])), len(network.ends)
        super().__init__(scenario, network._replace(ends=ends, directed=True), seed)
        degrees = np.bincount(ends[:, 0])
        # Channels between larger nodes are larger.
        sizes = 1e6 * np.sqrt(degrees[network.ends].min(1) / 3) * self.prior.lognormal(0, 1, size)
        self.capacities = np.tile(sizes.round(), 2)
        self.costs, self.value = self.prior.lognormal(math.log(100), 1.2, 2 * size).round(), scenario.value
        self.settings = replace(self.settings, value=self.value, cost="fee_ppm")
        links = enumerate(zip(self.costs.tolist(), self.capacities.tolist(), ends.tolist(), strict=True))
        edges = [Edge(link, {"fee_ppm": fee, "capacity": most}, *pair) for link, (fee, most, pair) in links]
        self.catalogue = GraphPut(True, edges)
        self.nodes = max(self._parts, key=len)
        weights = degrees[self.nodes] / degrees[self.nodes].sum()
        self.senders = self.prior.choice(self.nodes, scenario.senders, p=weights).tolist()
        self.kept = np.exp(-1 / self.prior.lognormal(math.log(scenario.memory), 1, size))
        self.swings = self.prior.standard_normal(size)
        self.change()

    def change(self) -> None:
        self.tilts = self.prior.normal(0, self.scenario.tilt, len(self.swings))

    def deal(self, number: int) -> Round:
        rng = self.rng
        self.swings = self.kept * self.swings + np.sqrt(1 - self.kept**2) * rng.standard_normal(
            len(self.kept)
        )
        self.shares = ndtr(np.concatenate((self.tilts + self.swings, -self.tilts - self.swings)))
        amount, source = (
            round(rng.lognormal(math.log(1e5), 1.2)) + 1,
            self.senders[rng.integers(len(self.senders))],
        )
        while (destination := self.nodes[rng.integers(len(self.nodes))]) == source:
            pass
        request = Recommend(
            MODEL,
            {"amount": amount},
            source=source,
            destination=destination,
            exclude=[*np.flatnonzero(self.capacities < amount).tolist()],
            limits={"hops": self.scenario.hops},
            decision_id=number,
        )
        forwards = (self.shares * self.capacities >= amount).astype(float)
        try:
            self._most = max(self.value - self._fee(self.best(request, forwards)), 0.0)
        except Error:
            self._most = 0.0
        return Round(request, forwards, forwards)

    def best(self, request: Recommend, scores: np.ndarray) -> list[Id]:
        """A channel that is sure to refuse is of no use."""
        return super().best(request, np.where(scores > 0, scores, np.nan))

    def _fee(self, route: list[Id]) -> float:
        return float(self.costs[self.rows(route)].sum())

    def play(self, round: Round, turn: Turn) -> Played:
        scenario, exclude, reward = self.scenario, round.request.exclude, 0.0
        for attempt in range(scenario.attempts):
            number = int(round.request.decision_id or 0) * scenario.attempts + attempt
            value = self.value if attempt + 1 == scenario.attempts else scenario.delay_cost
            try:
                route = turn.ask(round, decision_id=number, exclude=exclude, value=value)
            except Error as error:
                if error.code != "no_route":
                    raise
                break
            refused = [link for link in route if not round.outcomes[int(link)]][:1]
            turn.report(self.report(number, refused))
            reward -= scenario.delay_cost * (attempt > 0)
            if not refused:
                reward += self.value - (fee := self._fee(route))
                return Played(reward, self._most - reward, 1.0, fee, np.nan)
            exclude = [*exclude, *refused]
        return Played(reward, self._most - reward, 0.0, np.nan, np.nan)
