"""What the route worlds share: a real network, ends that are connected, and the oracle."""

import networkx as nx
import numpy as np

from ...policies.catalogue.adjacency import adjacency
from ...policies.numeric.arrays import Floats
from ...policies.tasks.shortest_path import best_route
from ...protocol import EdgeColumns, Error, Feedback, GraphPut, Id, Recommend, Settings
from ..readers.network import Network
from .base import MODEL, S, World


class RouteWorld(World[S]):
    """Nodes and links are known by their numbers. The baseline takes the fewest hops."""

    def __init__(self, scenario: S, network: Network, seed: int) -> None:
        super().__init__(scenario, seed)
        self.settings = Settings("route", discount=scenario.discount, seed=seed)
        self.ids = list(range(len(network.ends)))
        sources, targets = network.ends.T.tolist()
        self.catalogue = GraphPut(network.directed, EdgeColumns(self.ids, sources=sources, targets=targets))
        self._ways = adjacency(network.ends, np.arange(len(self.ids)), len(network.nodes), network.directed)
        self._level = np.ones(len(self.ids))

        graph = nx.Graph(network.ends.tolist())
        self._parts: list[list[int]] = sorted(map(sorted, nx.connected_components(graph)))
        self._pairs = np.cumsum([len(part) * (len(part) - 1) for part in self._parts])
        if not self._pairs.any():
            raise Error("invalid_request", "The network has no link between two different nodes")

    def ends(self) -> tuple[int, int]:
        """A source and a destination, uniform among the pairs that a path joins."""
        while True:  # only one-way links can make it draw again
            pair = int(self.rng.integers(self._pairs[-1]))
            at = self._pairs.searchsorted(pair, "right")
            part = self._parts[at]
            first, step = divmod(int(self._pairs[at]) - 1 - pair, len(part) - 1)
            ends = part[first], part[(first + 1 + step) % len(part)]
            if best_route(self._ways, self._level, *ends) is not None:
                return ends

    def best(self, request: Recommend, scores: Floats) -> list[Id]:
        path = best_route(self._ways, scores, int(request.source or 0), int(request.destination or 0))
        assert path is not None
        return path.tolist()

    def baseline(self, request: Recommend) -> list[Id]:
        return self.best(request, self._level)

    def report(self, number: int, stops: list[Id]) -> Feedback:
        return (
            Feedback(MODEL, number, failed_at=stops[0]) if stops else Feedback(MODEL, number, delivered=True)
        )
