"""Costs, limits, disjoint paths and routing tables, against brute force and networkx."""

import math

import networkx as nx
import numpy as np
import pytest

from c3bandit.policies import Model
from c3bandit.protocol import Edge, Error, GraphPut, Observe, Recommend, Settings


class Network:
    """Links of (source, target, features), where the feature `chance` is what the model has learned."""

    def __init__(self, links, directed=False, value=3.0):
        self.links, self.value = links, value
        self.model = model = Model(Settings("route", "greedy", cost="ms", value=value))
        edges = [Edge(i, features, u, v) for i, (u, v, features) in enumerate(links)]
        model.apply(model.edit(GraphPut(directed, edges)))
        for first in range(0, len(links), 1_000):
            outcomes = {i: each[2].get("chance", 1.0) for i, each in enumerate(links[first:][:1_000], first)}
            model.apply(model.observe(Observe("m", decision_id=first, shown=[*outcomes], outcomes=outcomes)))
        self.graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
        self.graph.add_edges_from(
            (u, v, i, {"weight": self.weight([i])}) for i, (u, v, _) in enumerate(links)
        )

    def total(self, path, name):
        return len(path) if name == "hops" else sum(self.links[i][2][name] for i in path)

    def weight(self, path):
        risk = -sum(math.log(self.links[i][2].get("chance", 1.0)) for i in path)
        return self.total(path, "ms") + self.value * risk

    def ask(self, source, destination, **fields):
        return self.model.decide(Recommend("m", source=source, destination=destination, **fields)).reply("m")

    def simple_paths(self, source, destination, limits):
        paths = (
            [key for *_, key in each] for each in nx.all_simple_edge_paths(self.graph, source, destination)
        )
        return [path for path in paths if all(self.total(path, name) <= cap for name, cap in limits.items())]

    def used_up(self, path, ends, disjoint):
        nodes = {("node", node) for i in path for node in self.links[i][:2] if node not in ends}
        return {*path, *(nodes if disjoint == "nodes" else ())}


def random_network(rng, nodes, links):
    def features():
        chance = float(rng.choice([1.0, rng.uniform(0.3, 1)]))
        return {"ms": int(rng.integers(6)), "fee": int(rng.integers(10)), "chance": chance}

    ends = [[0, 1], *rng.integers(nodes, size=(links, 2)).tolist()]
    return Network([(u, v, features()) for u, v in ends], bool(rng.integers(2)))


def are_disjoint(sets):
    return len(set().union(*sets)) == sum(map(len, sets))


@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize("names", [(), ("hops",), ("fee",), ("hops", "fee", "ms")], ids=str)
def test_the_paths_are_the_best_set_that_brute_force_finds(count, names):
    rng = np.random.default_rng([count, len(names)])
    for _ in range(25):
        network, disjoint = random_network(rng, 7, 14), str(rng.choice(["links", "nodes"]))
        ends = rng.choice(list(network.graph), 2, replace=False).tolist()
        limits = {name: int(rng.integers(2, 5) if name == "hops" else rng.integers(6, 20)) for name in names}
        allowed, fields = network.simple_paths(*ends, limits), {"paths": count, "disjoint": disjoint}
        if not allowed:
            with pytest.raises(Error, match="No path"):
                network.ask(*ends, limits=limits, **fields)
            continue
        parts, sets = [network.used_up(path, ends, disjoint) for path in allowed], [[]]
        for _ in range(count):
            larger = ([*each, at] for each in sets for at in range(max(each, default=-1) + 1, len(parts)))
            sets = [each for each in larger if are_disjoint([parts[at] for at in each])] or sets

        reply = network.ask(*ends, limits=limits, **fields)
        paths = [[link.id for link in each.edges] for each in (reply, *(reply.backups or ()))]
        weights = [*map(network.weight, paths)]
        assert len(paths) == len(sets[0])
        assert all(path in allowed for path in paths)
        assert are_disjoint([network.used_up(path, ends, disjoint) for path in paths])
        assert sum(weights) == pytest.approx(min(sum(network.weight(allowed[at]) for at in s) for s in sets))
        assert weights == pytest.approx(sorted(weights))
        assert [each.cost for each in (reply, *(reply.backups or ()))] == [
            network.total(p, "ms") for p in paths
        ]


def test_a_pair_is_found_where_the_best_path_would_leave_no_backup():
    lengths = {"sa": 1, "ab": 1, "bt": 1, "sb": 3, "at": 4}
    network = Network([(*ends, {"ms": ms}) for ends, ms in lengths.items()])
    assert network.ask("s", "t").nodes == [*"sabt"]
    with pytest.raises(Error, match="No path"):
        network.ask("s", "t", exclude=network.ask("s", "t").ids)
    reply = network.ask("s", "t", paths=4)
    assert (reply.nodes, [each.nodes for each in reply.backups]) == ([*"sbt"], [[*"sat"]])


@pytest.fixture(scope="module")
def large():
    rng, graph = np.random.default_rng(0), nx.connected_watts_strogatz_graph(4_200, 4, 0.2, seed=0)
    return Network([(u, v, {"ms": int(rng.integers(1, 100))}) for u, v in graph.edges])


def test_disjoint_paths_on_a_larger_graph_cost_what_the_cheapest_flow_does():
    rng, graph = np.random.default_rng(0), nx.connected_watts_strogatz_graph(150, 6, 0.2, seed=0)
    network, flows = (
        Network([(u, v, {"ms": int(rng.integers(1, 100))}) for u, v in graph.edges]),
        nx.DiGraph(),
    )
    for u, v, features in network.links:
        flows.add_edges_from([(u, v), (v, u)], weight=features["ms"], capacity=1)
    for source, destination in rng.permutation(150)[:12].reshape(-1, 2).tolist():
        reply = network.ask(source, destination, paths=3)
        nx.set_node_attributes(flows, dict.fromkeys(flows, 0) | {source: -3, destination: 3}, "demand")
        assert reply.cost + sum(each.cost for each in reply.backups) == nx.min_cost_flow_cost(flows)


def test_a_limit_on_hops_in_a_large_graph_matches_bellman_ford(large):
    ends, lengths = np.array([each[:2] for each in large.links]), [each[2]["ms"] for each in large.links]
    best = np.where(np.arange(4_200) == 0, 0, np.inf)
    for hops in range(1, 13):
        before, best = best, best.copy()
        for side in range(2):
            np.minimum.at(best, ends[:, side], before[ends[:, 1 - side]] + lengths)
        for node in np.flatnonzero(np.isinf(before) & np.isfinite(best))[:3].tolist():
            assert large.ask(0, node, limits={"hops": hops}).cost == best[node]
            with pytest.raises(Error, match="loosen `limits`"):
                large.ask(0, node, limits={"hops": hops - 1})


def test_a_limit_may_be_met_exactly():
    fees = {"sa": 0.1, "at": 0.2, "st": 0.31, "tu": 16_000_001}
    network = Network([(*ends, {"ms": 9 if "a" in ends else 1, "fee": fee}) for ends, fee in fees.items()])
    assert network.ask("s", "t", limits={"fee": 0.3}).nodes == [*"sat"]
    assert network.ask("t", "u", limits={"fee": 16_000_001}).nodes == [*"tu"]
    with pytest.raises(Error, match="No path"):
        network.ask("t", "u", limits={"fee": 16_000_000})


@pytest.mark.parametrize("count", [1, 2])
def test_a_search_that_would_blow_up_is_refused(count):
    """Subset sum: at each of 60 steps, one link has a fee and the other as much latency."""
    sizes = np.random.default_rng(0).integers(10**5, 10**6, 60).tolist()
    pairs = [({"ms": size, "fee": 0}, {"ms": 0, "fee": size}) for size in sizes]
    network = Network([(at, at + 1, features) for at, pair in enumerate(pairs) for features in pair])
    with pytest.raises(Error, match="tighter `limits`") as refusal:
        network.ask(0, 60, limits={"fee": sum(sizes) // 2}, paths=count)
    assert refusal.value.code == "limit_exceeded"


@pytest.mark.parametrize("seed", range(10))
def test_a_routing_table_matches_networkx(seed):
    network = random_network(np.random.default_rng(seed), 30, 60)
    routes = {each.destination: each for each in network.ask(0, None, record=False).routes}
    distances = nx.single_source_dijkstra_path_length(network.graph, 0)
    assert routes.keys() == distances.keys() - {0}
    for node, route in routes.items():
        path = [route.last_edge]
        while (node := routes[node].previous) != 0:
            path.append(routes[node].last_edge)
        assert network.weight(path) == pytest.approx(distances[route.destination])
        assert (route.first_edge, route.hops, route.cost) == (path[-1], len(path), network.total(path, "ms"))
        assert route.estimate == pytest.approx(math.prod(network.links[i][2]["chance"] for i in path))
