import itertools
import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from c3bandit.policies import Model
from c3bandit.policies.catalogue.adjacency import adjacency
from c3bandit.policies.catalogue.features import keys_of
from c3bandit.policies.tasks.shortest_path import best_route
from c3bandit.policies.tasks.top_k import best_list
from c3bandit.protocol import Edge, Error, GraphPut, Observe, Recommend, Settings


def top(scores, k, salt=0):
    rows = np.arange(len(scores))
    return best_list(np.array(scores, float), keys_of(rows), rows, salt, k).tolist()


@given(st.lists(st.floats(0, 1), max_size=6), st.integers(1, 4), st.floats(0.1, 1))
def test_the_list_matches_brute_force(chances, k, discount):
    def reward(order):
        misses = [1 - chances[i] for i in order]
        return sum(discount**at * chances[i] * math.prod(misses[:at]) for at, i in enumerate(order))

    best = max(map(reward, itertools.permutations(range(len(chances)), min(k, len(chances)))))
    assert reward(top(chances, k)) == pytest.approx(best)


def test_a_long_list_matches_a_sort():
    scores = np.random.default_rng(0).integers(300, size=1_000)
    assert scores[top(scores, 100)].tolist() == sorted(scores, reverse=True)[:100]


def test_ties_are_a_fair_draw():
    orders = Counter(tuple(top([1, 1, 1, 0], 2, salt)) for salt in keys_of(range(6_000)))
    assert orders.keys() == set(itertools.permutations(range(3), 2))
    assert all(880 < count < 1_120 for count in orders.values())


NODES = st.integers(0, 7)
SCORES = st.sampled_from([-1, 0, 0.25, 0.5, 1, 3, math.nan]) | st.floats(0.01, 0.99)


@settings(max_examples=400)
@given(
    st.lists(st.tuples(NODES, NODES, SCORES), min_size=1, max_size=24),
    st.booleans(),
    NODES,
    NODES,
)
def test_the_route_matches_networkx(links, directed, source, destination):
    costs = [1e-11 - math.log(min(max(score, 1e-9), 1)) for *_, score in links]
    graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
    graph.add_nodes_from(range(8))
    graph.add_weighted_edges_from(
        (u, v, c) for (u, v, _), c in zip(links, costs, strict=True) if not math.isnan(c)
    )

    network = adjacency(np.array([link[:2] for link in links]), np.arange(len(links)), 8, directed)
    scores = np.array([link[2] for link in links], float)
    path = best_route(network, scores, source, destination)
    if not nx.has_path(graph, source, destination):
        assert path is None
        return
    # Within a tenth of a hop's cost, so ties must have gone to fewer hops.
    assert sum(costs[row] for row in path) == pytest.approx(
        nx.dijkstra_path_length(graph, source, destination), abs=1e-12
    )
    here = source
    for u, v, _ in (links[row] for row in path):
        assert here == u or (here == v and not directed)
        here = v if here == u else u
    assert here == destination


def test_routes_on_a_larger_graph_match_networkx():
    rng, graph = np.random.default_rng(0), nx.connected_watts_strogatz_graph(500, 4, 0.05, seed=0)
    scores = rng.uniform(0.3, 1, graph.number_of_edges())
    nx.set_edge_attributes(graph, dict(zip(graph.edges, -np.log(scores), strict=True)), "weight")
    network = adjacency(np.array(graph.edges), np.arange(len(scores)), 500, False)
    for source, destination in rng.integers(500, size=(40, 2)).tolist():
        cost = -np.log(scores[best_route(network, scores, source, destination)]).sum()
        assert cost == pytest.approx(nx.dijkstra_path_length(graph, source, destination))


@settings(max_examples=200)
@given(
    st.lists(st.tuples(NODES, NODES, st.floats(0.1, 0.9)), min_size=1, max_size=10), st.booleans(), st.data()
)
def test_leaving_out_dead_ends_never_changes_a_route(links, directed, data):
    model = Model(Settings("route", "greedy"))
    model.apply(model.edit(GraphPut(directed, [Edge(i, None, u, v) for i, (u, v, _) in enumerate(links)])))
    outcomes = {str(i): link[2] for i, link in enumerate(links)}
    model.apply(model.observe(Observe("m", decision_id=0, shown=list(outcomes), outcomes=outcomes)))
    graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
    graph.add_weighted_edges_from((u, v, -math.log(chance)) for u, v, chance in links)
    source, destination = (data.draw(st.sampled_from(list(graph))) for _ in range(2))
    request = Recommend("m", source=source, destination=destination)
    if nx.has_path(graph, source, destination):
        best = math.exp(-nx.dijkstra_path_length(graph, source, destination))
        assert model.decide(request).reply("m").estimate == pytest.approx(best)
    else:
        with pytest.raises(Error, match="No path"):
            model.decide(request)
