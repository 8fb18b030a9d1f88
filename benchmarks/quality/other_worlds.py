"""Worlds beyond the benchmark's, which check that the default policy does not suit those alone."""

from functools import cache
from typing import NamedTuple

import networkx as nx
import numpy as np
from scenarios import Case
from scipy.special import expit

from c3bandit.protocol import Columns, Item, ItemsPatch, ItemsPut, Recommend
from c3bandit.replay.readers.network import Network
from c3bandit.replay.simulators import Round, Scenario, make_scenario
from c3bandit.replay.simulators.base import MODEL, ListWorld, unit
from c3bandit.replay.simulators.routes import RouteWorld


class Custom(ListWorld):
    """`rules(rng)` gives k, the stored items, and a function from a round to its context and chances.

    That may add (row, features) for a new item that takes the place of an old one.
    """

    def __init__(self, rules, seed, delay=0):
        k, items, self.visit = rules(np.random.default_rng(seed))
        super().__init__(
            Scenario(delay=delay), seed, len(items.ids if isinstance(items, Columns) else items), k
        )
        self.catalogue = ItemsPut(items)

    def deal(self, number):
        (context, chances, *new), edit = self.visit(number), None
        for row, features in new:
            edit = ItemsPatch([Item(self.ids[row] + len(self.ids), features)], [self.ids[row]])
            self.ids[row] += len(self.ids)
        return Round(Recommend(MODEL, context, decision_id=number), chances, self.flip(chances), edit)


class OtherCase(NamedTuple):
    rules: object
    rounds: int
    delay: int = 0

    def world(self, seed):
        return Custom(self.rules, seed, self.delay)

    result = Case.result


@cache
def _dataset(name):
    from sklearn import datasets

    return getattr(datasets, f"load_{name}")(return_X_y=True)


def classes(name):
    """A classification data set, in one pass: the regret is the number of mistakes."""

    def rules(rng):
        x, y = _dataset(name)
        order, right = rng.permutation(len(y)), np.eye(y.max() + 1)
        return 1, list(range(len(right))), lambda t: (x[order[t]].tolist(), right[y[order[t]]])

    return rules


def user_tastes(rng):
    """Each of 500 users, known by an id alone, has a taste for each of 6 genres."""
    genre, taste, quality = rng.integers(6, size=60), rng.normal(0, 1, (500, 6)), rng.normal(-3, 0.3, 60)

    def visit(_):
        user = rng.integers(500)
        return {"user": f"u{user}"}, expit(quality + taste[user, genre])

    return 3, [Item(i, {"genre": f"g{g}"}) for i, g in enumerate(genre)], visit


def wide_category(rng):
    """5,000 items of 10,000 brands, a few of which are large. The brand matters most."""
    brand, price = (rng.zipf(1.15, 5_000) - 1) % 10_000, rng.lognormal(8, 1, 5_000)
    chances = expit(
        -4 + rng.normal(0, 0.8, 10_000)[brand] - 0.3 * np.log(price / 3e3) + rng.normal(0, 0.2, 5_000)
    )
    items = [Item(i, {"brand": f"b{brand[i]}", "cents": price[i]}) for i in range(5_000)]
    return 4, items, lambda _: (None, chances)


def embeddings(rank):
    """768 numbers on both sides that vary along `rank` directions. A click follows their dot product."""

    def rules(rng):
        directions = np.linalg.qr(rng.normal(size=(768, rank)))[0].T
        common = unit(rng.normal(size=768))

        def embed(latent):
            return unit(latent @ directions + common + 0.01 * rng.normal(size=(*latent.shape[:-1], 768)))

        latents = unit(rng.normal(size=(300, rank)))

        def visit(_):
            user = unit(rng.normal(size=rank))
            return embed(user).tolist(), expit(-3.5 + rank**0.5 * latents @ user)

        return 3, Columns.of(range(300), embed(latents)), visit

    return rules


def curved(rng):
    """A price and an hour have a best value, and the hour's differs by item."""
    price, hour = rng.uniform(5, 100, 40), rng.uniform(0, 24, 40)

    def visit(_):
        now = rng.uniform(0, 24)
        return {"hour": now}, expit(-1.5 - ((price - 40) / 30) ** 2 - ((now - hour) / 8) ** 2)

    return 2, [Item(i, {"price": p}) for i, p in enumerate(price.tolist())], visit


def providers(rng):
    """A fallback chain: 6 providers that nearly always succeed, some less so in some regions."""
    chances = expit(rng.normal(2.5, 0.8, 6) + rng.normal(0, 0.8, (3, 6)))

    def visit(_):
        region = rng.integers(3)
        return {"region": f"r{region}"}, chances[region]

    return 1, list(range(6)), visit


def bare(size, spread, season=0.0, wander=0.0):
    """Ids alone. The base rate may swing, and each item's appeal may wander."""

    def rules(rng):
        appeal = rng.normal(0, spread, size)

        def visit(t):
            appeal[:] = (1 - wander**2) ** 0.5 * appeal + wander * spread * rng.normal(size=size)
            return None, expit(-3.5 + appeal + season * np.sin(t / 500))

        return 3, list(range(size)), visit

    return rules


class Lossy(RouteWorld):
    """Links with no features, most of which lose little, and a twentieth much."""

    def __init__(self, network, seed):
        super().__init__(Scenario(), network, seed)
        size = len(self.ids)
        self.chances = expit(self.prior.normal(5, 1, size) - 3 * (self.prior.random(size) < 0.05))

    def deal(self, number):
        source, destination = self.ends()
        request = Recommend(MODEL, source=source, destination=destination, decision_id=number)
        return Round(request, self.chances, self.flip(self.chances))


class NetworkCase(NamedTuple):
    """A small world of `nodes` nodes, with `degree` links at each."""

    nodes: int
    degree: int
    rounds: int
    simulator: str | None = None  # that says what the links do, if they are not `Lossy`

    def world(self, seed):
        graph = nx.connected_watts_strogatz_graph(self.nodes, self.degree, 0.2, seed=seed)
        network = Network(list(graph), [], np.array(graph.edges), False)
        return make_scenario(self.simulator).build(network, seed) if self.simulator else Lossy(network, seed)

    result = Case.result


OTHER_CASES = {
    "digits": OtherCase(classes("digits"), 1_797),
    "breast-cancer": OtherCase(classes("breast_cancer"), 569),
    "user-ids": OtherCase(user_tastes, 20_000),
    "10,000-brands": OtherCase(wide_category, 10_000),
    "embeddings-12": OtherCase(embeddings(12), 3_000),
    "embeddings-200": OtherCase(embeddings(200), 3_000),
    "curved": OtherCase(curved, 10_000),
    "providers": OtherCase(providers, 10_000),
    "bare-2,000": OtherCase(bare(2_000, 0.7), 10_000),
    "bare-seasons": OtherCase(bare(50, 0.7, season=0.7), 20_000),
    "bare-wandering": OtherCase(bare(50, 0.7, wander=0.01), 20_000),
    "late-reports": Case("shop", 20_000, {"clicks_only": True, "delay": 500}),
    "2,000-links": NetworkCase(1_000, 4, 10_000),
    "40-links": NetworkCase(20, 4, 20_000),
    "featureless": Case("synthetic", 10_000, {"form": "featureless"}),
}
