"""The best routes from one source to every node, by one search."""

import numpy as np

from ...protocol.routes import Destination
from ..catalogue.graph import Graph
from ..numeric.arrays import Floats, Rows
from ..numeric.compilation import compiled
from .shortest_path import tree


def routing_table(
    graph: Graph, source: int, weights: Floats, estimates: Floats, costs: Floats
) -> list[Destination]:
    """Every other node that can be reached, the best first. `costs` may be empty."""
    order, _, came = tree(graph.topology.adjacency, weights, source)
    nodes = order[1:]
    firsts, hops, chances, totals = _accumulate(nodes, came, source, estimates, costs)
    ids, names = graph.ids, graph.names
    columns = (
        map(names.__getitem__, nodes.tolist()),
        map(ids.__getitem__, firsts[nodes].tolist()),
        map(ids.__getitem__, came[nodes, 0].tolist()),
        map(names.__getitem__, came[nodes, 1].tolist()),
        hops[nodes].tolist(),
        chances[nodes].tolist(),
    )
    return list(map(Destination, *columns, *([_rounded(totals[nodes]).tolist()] if len(costs) else [])))


def _rounded(costs: Floats) -> Floats:
    """To the seven digits that a feature keeps."""
    scale = 10.0 ** (6 - np.floor(np.log10(costs.clip(1e-30, 1e6))))
    return np.round(costs * scale) / scale


@compiled()
def _accumulate(
    nodes: Rows, came: Rows, source: int, estimates: Floats, costs: Floats
) -> tuple[Rows, Rows, Floats, Floats]:
    """By node: its route's first link, hops, chance of delivery and cost."""
    size = len(came)
    firsts, hops, chances, totals = (
        np.empty(size, np.intp),
        np.zeros(size, np.intp),
        np.ones(size),
        np.zeros(size),
    )
    for node in nodes:
        link, before = came[node, 0], came[node, 1]
        firsts[node], hops[node] = link if before == source else firsts[before], hops[before] + 1
        chances[node] = chances[before] * min(max(estimates[link], 0.0), 1.0)
        totals[node] = totals[before] + (costs[link] if len(costs) else 0.0)
    return firsts, hops, chances, totals
