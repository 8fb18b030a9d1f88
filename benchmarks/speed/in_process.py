"""The model with no server: lists, large catalogues, routes and edits."""

import itertools
from pathlib import Path

import networkx as nx
import numpy as np
import rivals
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from shop import Shop, Shopping
from standard import K, Load, costs, faster, seconds

from c3bandit.policies import Model
from c3bandit.protocol import (
    Columns,
    Edge,
    EdgeColumns,
    Feedback,
    GraphPatch,
    GraphPut,
    Item,
    ItemsPatch,
    ItemsPut,
    Recommend,
    Settings,
)
from c3bandit.replay.readers.network import read_network

ROCKETFUEL = Path(__file__).parents[3] / "shared/data/rocketfuel/1221.cch"
LINK_FEATURES = 15


def trained(load, k=K, rounds=2_000):
    """A model that has learned the load, and a job that decides and learns once more."""
    model, contexts = Model(Settings("list", k=k, seed=0)), itertools.cycle(load.contexts)
    model.apply(model.edit(ItemsPut(Columns.of(range(len(load.items)), load.items))))

    def step():
        decision = model.decide(Recommend("m", next(contexts)))
        click = load.click(ids := decision.arms.ids)
        model.learn(decision, Feedback("m", decision.id, [] if click is None else [ids[click]]))

    for _ in range(rounds):
        step()
    return model, step


def _stepper(rival, load):
    contexts = itertools.cycle(load.contexts)

    def step():
        ids, decision = rival.decide(next(contexts))
        rival.learn(decision, rivals.labels_of(load.click(ids)))

    return step


def peers():
    """Where a library has two ways, the faster counts."""
    libraries = {
        "Vowpal Wabbit CCB": [rivals.VowpalCcb],
        "Vowpal Wabbit cb_adf": [rivals.VowpalAdf],
        "MABWiser": [rivals.MabWiser, rivals.MabWiserShared],
        "bayesianbandits": [rivals.BayesianBandits],
    }
    for items in (100, 10_000):
        _, step = trained(load := Load(items))
        for name, ways in libraries.items():
            ours, *theirs = seconds(step, *(_stepper(way(load), load) for way in ways))
            yield faster(f"Decide and learn, {items:,} items", ours, name, min(theirs))


def catalogue():
    for items in (100_000, 1_000_000):
        model, _ = trained(load := Load(items, 32), k=10, rounds=500)
        contexts, weights = itertools.cycle(load.contexts), load.items[0].copy()
        ours, product = seconds(
            lambda: model.decide(Recommend("m", next(contexts))),  # noqa: B023
            lambda: load.items @ weights,  # noqa: B023
        )
        yield costs(f"Top 10 of {items:,} × 32", ours, "one float32 matrix-vector product", product)


def _shop_rows(size, rounds):
    shop, matrix = Shop(size), Load(size, 32).items
    plain, weights, work = Shopping(shop, is_full=False), matrix[0].copy(), f"Top 10 of {size:,} products"
    for state, training in (("new", 0), (f"after {rounds:,} decisions", rounds)):
        plain.train(training)
        ours, product = seconds(plain.decide, lambda: matrix @ weights)
        yield costs(f"{work}, {state}", ours, "one float32 product, 32 wide", product)
    some, everything = seconds(lambda: plain.decide(filter=shop.hundredth), plain.decide)
    yield costs(f"{work}, a filter that keeps 1%", some, "no filter", everything)

    full = Shopping(shop, is_full=True, catalogue=plain.model.catalogue)
    full.train(rounds // 2)
    ours, *theirs = seconds(full.decide, *rivals.als_ways(shop), budget_s=1.5)
    yield faster(f"{work}, the full shop load", ours, "`implicit` ALS", min(theirs))


def shop():
    yield from _shop_rows(100_000, 2_000)
    yield from _shop_rows(1_000_000, 600)


def learning():
    def learner(model, request, click):
        decisions = [model.decide(request()) for _ in range(500)]
        lessons = itertools.cycle(
            [(each, Feedback("m", each.id, click(each.arms.ids))) for each in decisions]
        )
        return lambda: model.learn(*next(lessons))

    (plain := Shopping(shop := Shop(10_000), is_full=False)).train(2_000)
    dense, _ = trained(load := Load(10_000), k=10)
    contexts = itertools.cycle(load.contexts)
    ours, other = seconds(
        learner(plain.model, lambda: shop.plain(*next(plain.visits)), lambda ids: shop.click(0, ids)),
        learner(dense, lambda: Recommend("m", next(contexts)), lambda ids: shop.click(0, ids)),
    )
    yield costs("Learning from 10 products", ours, "from arrays", other)


class Network:
    """A route model that has learned, and the same job done with NumPy and a library's Dijkstra."""

    def __init__(self, graph, rounds=400):
        self.rng = rng = np.random.default_rng(0)
        self.graph = nx.convert_node_labels_to_integers(graph)
        sources, targets = np.array(self.graph.edges).T
        nx.set_edge_attributes(self.graph, {link: i for i, link in enumerate(self.graph.edges)}, "row")
        self.nodes = list(max(nx.connected_components(self.graph), key=len))
        self.x = rng.standard_normal((len(sources), LINK_FEATURES))
        self.theta, self.inverse = rng.standard_normal(LINK_FEATURES) / 80, np.eye(LINK_FEATURES) / 1e4
        rows = np.arange(len(sources))
        self.matrix = csr_array((np.r_[rows, rows] + 1.0, (np.r_[sources, targets], np.r_[targets, sources])))
        self.entry_rows = self.matrix.data.astype(int) - 1

        self.model = Model(Settings("route", seed=0))
        edges = EdgeColumns.of(rows.tolist(), self.x, sources=sources.tolist(), targets=targets.tolist())
        self.model.apply(self.model.edit(GraphPut(False, edges)))
        for _ in range(rounds):
            ids = (decision := self.ours()).arms.ids
            failed = np.flatnonzero(rng.random(len(ids)) > 0.9 + self.x[ids] @ self.theta)
            report = {"failed_at": ids[failed[0]]} if len(failed) else {"delivered": True}
            self.model.learn(decision, Feedback("m", decision.id, **report))

    def ends(self):
        return [self.nodes[i] for i in self.rng.integers(len(self.nodes), size=2)]

    def costs(self):
        bonus = np.sqrt(np.einsum("ij,ij->i", self.x @ self.inverse, self.x))
        return 1e-9 - np.log((0.85 + self.x @ self.theta + bonus).clip(1e-9, 1))

    def ours(self):
        source, destination = self.ends()
        return self.model.decide(Recommend("m", source=source, destination=destination))

    def networkx(self):
        costs = self.costs().tolist()
        return nx.dijkstra_path(self.graph, *self.ends(), weight=lambda u, v, link: costs[link["row"]])

    def scipy(self):
        self.matrix.data = self.costs()[self.entry_rows]
        source, node = self.ends()
        _, before = dijkstra(self.matrix, indices=source, return_predecessors=True)
        path = [node]
        while path[-1] != source:
            path.append(before[path[-1]])
        return path


def routes():
    graphs = {"100,000 links": nx.gnm_random_graph(30_000, 100_000, seed=0)}
    if ROCKETFUEL.exists():
        read = read_network(str(ROCKETFUEL))
        graphs = {"1221.cch": nx.Graph(read.ends.tolist())} | graphs
        graphs["1221.cch"].remove_edges_from(list(nx.selfloop_edges(graphs["1221.cch"])))
    for name, graph in graphs.items():
        network = Network(graph)
        ours, by_networkx, by_scipy = seconds(network.ours, network.networkx, network.scipy, budget_s=2)
        yield faster(f"A route on {name}", ours, "NumPy and networkx", by_networkx)
        yield faster(f"A route on {name}", ours, "NumPy and SciPy", by_scipy)


def _editor(kind, size):
    """A job that changes one row, adds one and removes one."""
    features, model, numbers = Load(size).items, Model(Settings(kind)), itertools.count()
    ids, row = list(range(size)), features[0].tolist()
    whole = GraphPut(False, EdgeColumns.of(ids, features, sources=ids, targets=ids[::-1]))
    model.apply(model.edit(ItemsPut(Columns.of(ids, features)) if kind == "list" else whole))

    def edit():
        old, changed, new = (n := next(numbers)), n + 1, n + size
        items, edges = [Item(changed, row), Item(new, row)], [Edge(changed, row), Edge(new, row, 0, 1)]
        model.apply(model.edit(ItemsPatch(items, [old]) if kind == "list" else GraphPatch(edges, [old])))

    return edit


def edits():
    for kind, rows in (("list", "items"), ("route", "links")):
        large, small = seconds(_editor(kind, 1_000_000), _editor(kind, 1_000))
        yield costs(f"Editing among 1,000,000 {rows}", large, "among 1,000", small)


GROUPS = [peers, catalogue, shop, learning, routes, edits]
