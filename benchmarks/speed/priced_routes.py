"""Routes with a cost, limits, backups or a whole table, in process."""

import itertools

import networkx as nx
import numpy as np
from in_process import LINK_FEATURES, ROCKETFUEL
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from standard import costs, faster, seconds

from c3bandit.policies import Model
from c3bandit.protocol import Edge, Feedback, GraphPut, Recommend, Settings
from c3bandit.replay.readers.network import read_network

PRICED = {"cost": "ms", "value": 100}


class PricedNetwork:
    """A route model that has learned, whose links have a latency among their features."""

    def __init__(self, graph):
        rng, graph = np.random.default_rng(0), nx.convert_node_labels_to_integers(graph)
        ends, nodes = np.array(graph.edges), list(max(nx.connected_components(graph), key=len))
        self.x, self.ms = rng.standard_normal((len(ends), LINK_FEATURES)), rng.lognormal(1, 1, len(ends))
        self.theta, self.inverse = rng.standard_normal(LINK_FEATURES) / 80, np.eye(LINK_FEATURES) / 1e4
        self.matrix = csr_array((np.tile(np.arange(len(ends)) + 1.0, 2), np.r_[ends, ends[:, ::-1]].T))
        self.entry_rows = self.matrix.data.astype(int) - 1

        self.model = model = Model(Settings("route", seed=0))
        links = enumerate(zip(self.ms.tolist(), self.x[:, 1:].tolist(), ends.tolist(), strict=True))
        model.apply(model.edit(GraphPut(False, [Edge(i, {"ms": ms, "x": x}, *e) for i, (ms, x, e) in links])))
        pairs = rng.choice(nodes, (300, 2)).tolist()
        for pair in pairs:
            ids = (decision := self.ask(pair)).arms.ids
            failed = np.flatnonzero(rng.random(len(ids)) > 0.97 + self.x[ids] @ self.theta)
            report = {"failed_at": ids[failed[0]]} if len(failed) else {"delivered": True}
            model.learn(decision, Feedback("m", decision.id, **report))
        self.pairs = itertools.cycle(pairs)
        # Only limits that the best path breaks, and that another one meets.
        hops = [(pair, len(self.ask(pair, **PRICED).arms.ids) - 1) for pair in pairs[:100]]
        self.tight = itertools.cycle(
            [each for each in hops if nx.shortest_path_length(graph, *each[0]) <= each[1]]
        )

    def ask(self, pair=None, **fields):
        source, destination = pair or next(self.pairs)
        return self.model.decide(Recommend("m", source=source, destination=destination, **fields))

    def limited(self):
        pair, hops = next(self.tight)
        return self.ask(pair, limits={"hops": hops, "ms": 1_000}, **PRICED)

    def table(self):
        return self.ask((next(self.pairs)[0], None), record=False, **PRICED)

    def scipy(self):
        bonus = np.sqrt(np.einsum("ij,ij->i", self.x @ self.inverse, self.x))
        risks = -np.log((0.85 + self.x @ self.theta + bonus).clip(1e-9, 1))
        self.matrix.data = (self.ms + PRICED["value"] * risks)[self.entry_rows]
        source, node = next(self.pairs)
        _, before = dijkstra(self.matrix, indices=source, return_predecessors=True)
        path = [node]
        while path[-1] != source:
            path.append(before[path[-1]])
        return path


def _rows(name, network):
    plain, priced, by_scipy, *others = seconds(
        network.ask,
        lambda: network.ask(**PRICED),
        network.scipy,
        network.limited,
        lambda: network.ask(paths=2, **PRICED),
        network.table,
        budget_s=6,
    )
    yield faster(f"A route with a cost on {name}", priced, "NumPy and SciPy", by_scipy)
    for work, taken in zip(
        ("A route within two limits", "Two disjoint paths", "A routing table"), others, strict=True
    ):
        yield costs(f"{work} on {name}", taken, "a plain route", plain)


def priced_routes():
    if ROCKETFUEL.exists():
        ends = read_network(str(ROCKETFUEL)).ends
        yield from _rows("1221.cch", PricedNetwork(nx.Graph(ends[ends[:, 0] != ends[:, 1]].tolist())))
    yield from _rows("100,000 links", PricedNetwork(nx.gnm_random_graph(30_000, 100_000, seed=0)))


GROUPS = [priced_routes]
