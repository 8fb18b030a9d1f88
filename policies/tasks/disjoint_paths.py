"""The set of disjoint paths with the least total weight. The best single path need not be among them."""

import heapq
from collections import Counter
from functools import cache
from itertools import count as serial_numbers

import numpy as np

from ..catalogue.adjacency import adjacency
from ..catalogue.graph import Graph
from ..numeric.arrays import Floats, Rows
from .limited_path import Budget, Limits, best_within
from .shortest_path import tree

_SEARCH_STEPS, _BRANCH_STEPS = 10_000, 2_000  # Python's part of the work, in the budget's unit


def best_disjoint(
    graph: Graph, weights: Floats, source: int, destination: int, count: int, by_nodes: bool
) -> list[Rows]:
    """Up to `count` paths, best first, that share no link or, `by_nodes`, no node between the ends.

    They are a flow of least cost, by successive shortest paths (Suurballe and Tarjan, 1984).
    """
    links, nodes = np.flatnonzero(~np.isnan(weights)), len(graph.node_of)
    arcs, ways = graph.ends[links], 1 if graph.directed else 2
    arcs = arcs if graph.directed else np.concatenate((arcs, arcs[:, ::-1]))
    lengths, start, size = np.tile(weights[links], ways), source, nodes
    if by_nodes:  # a node is entered as v and left as v + nodes, with one arc between
        through = np.add.outer(np.arange(nodes), [0, nodes])
        arcs, lengths = np.concatenate((arcs + np.array([nodes, 0]), through)), np.pad(lengths, (0, nodes))
        start, size = source + nodes, 2 * nodes
    flow = _cheapest_flow(arcs, lengths, size, start, destination, count)
    flow = flow[: ways * len(links)].reshape(ways, -1)
    flow &= flow.sum(0) == 1  # a link that is used both ways is not needed

    used = np.flatnonzero(flow)
    rows = links[used % max(len(links), 1)]
    ends = np.where((used < len(links))[:, None], graph.ends[rows], graph.ends[rows, ::-1])
    network, left, paths = adjacency(ends, np.arange(len(rows)), nodes, True), weights[rows], []
    while (found := tree(network, left, source, destination)).order[-1] == destination:
        paths.append(rows[path := _way_back(found.came, source, destination)])
        left[path] = np.nan
    return paths


def _cheapest_flow(
    arcs: Rows, lengths: Floats, nodes: int, source: int, sink: int, amount: int
) -> np.ndarray:
    """Which arcs are used, where each carries at most 1."""
    both, lengths = np.concatenate((arcs, arcs[:, ::-1])), np.concatenate((lengths, -lengths))
    network = adjacency(both, np.arange(len(both)), nodes, True)
    is_open, potentials = np.arange(len(both)) < len(arcs), np.zeros(nodes)
    for _ in range(amount):
        reduced = np.maximum(lengths + potentials[both[:, 0]] - potentials[both[:, 1]], 0)
        found = tree(network, np.where(is_open, reduced, np.nan), source, sink)
        if found.order[-1] != sink:
            break
        path = _way_back(found.came, source, sink)
        is_open[path], is_open[(path + len(arcs)) % len(both)] = False, True
        potentials += found.distances
    return ~is_open[: len(arcs)]


def _way_back(came: Rows, root: int, node: int) -> Rows:
    """The links of a tree from its root to `node`."""
    path = []
    while node != root:
        link, node = came[node].tolist()
        path.append(link)
    return np.array(path[::-1], np.intp)


def taken_by(graph: Graph, path: Rows, source: int, destination: int, by_nodes: bool) -> list[Rows]:
    """What a disjoint path may not share with this one: groups of links, each a link or all at one node."""
    between = [node for node in graph.ends[path].ravel().tolist() if node not in (source, destination)]
    return [*map(graph.links_at, dict.fromkeys(between if by_nodes else ())), *path[:, None]]


def best_disjoint_within(
    graph: Graph,
    weights: Floats,
    limits: Limits,
    source: int,
    destination: int,
    count: int,
    by_nodes: bool,
    budget: Budget,
) -> list[Rows]:
    """As `best_disjoint`, with each path within the limits, by conflict-based search (Sharon et al., 2015).

    Each path is the best that avoids its own banned links. Where two share a link or node, one of them may
    keep it and it is banned for all others. The lightest such plan without a conflict is the best set.
    """
    paths = best_disjoint(graph, weights, source, destination, count, by_nodes)
    if all(map(limits.allow, paths)):
        return paths

    @cache
    def best(banned: frozenset[int]) -> tuple[float, Rows, list[frozenset[int]]] | None:
        budget.spend(_SEARCH_STEPS + 4 * len(weights))
        (left := weights.copy())[list(banned)] = np.nan
        if (path := best_within(graph.topology.adjacency, left, limits, source, destination, budget)) is None:
            return None
        parts = taken_by(graph, path, source, destination, by_nodes)
        return weights[path].sum(), path, [frozenset(part.tolist()) for part in parts]

    serial = serial_numbers()
    for size in range(len(paths), 0, -1):
        plans, seen = [(0.0, 0, [frozenset[int]()] * size)], set()
        while plans and best(frozenset()):
            plan = heapq.heappop(plans)[2]
            found = sorted(filter(None, map(best, plan)), key=lambda each: each[0])
            shared, uses = Counter(part for *_, parts in found for part in parts).most_common(1)[0]
            if uses == 1:
                return [path for _, path, _ in found]
            for keeper in range(size):
                budget.spend(_BRANCH_STEPS)
                branch = [banned if at == keeper else banned | shared for at, banned in enumerate(plan)]
                if (key := frozenset(Counter(branch).items())) not in seen and all(map(best, branch)):
                    seen.add(key)
                    total = sum(each[0] for each in filter(None, map(best, branch)))
                    heapq.heappush(plans, (total, next(serial), branch))
    return []
