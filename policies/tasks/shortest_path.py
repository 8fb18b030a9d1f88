"""The oracle for routes: the path with the least Σ cost + value × −ln(score), by Dijkstra's search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..catalogue.adjacency import Adjacency
from ..numeric.arrays import Floats, Rows
from ..numeric.compilation import compiled
from ..numeric.heap import pop, push

LEAST_SCORE = 1e-9
_HOP_COST = 1e-11  # above the rounding error of a sum of weights, so that a tie goes to fewer hops
NO_COSTS = np.empty(0)


@compiled(inline="always")
def _weight(scores: Floats, costs: Floats, value: float, link: int) -> float:
    hop = _HOP_COST * (value if 0 < value < 1 else 1.0)
    risk = -np.log(min(max(scores[link], LEAST_SCORE), 1.0))
    return (costs[link] if len(costs) else 0.0) + value * risk + hop


@compiled()
def weights_of(scores: Floats, costs: Floats, value: float) -> Floats:
    """Each link's cost + value × −ln(score), with the score clipped to [1e-9, 1]. NaN stays NaN."""
    weights = np.empty(len(scores))
    for link in range(len(scores)):
        weights[link] = np.nan if np.isnan(scores[link]) else _weight(scores, costs, value, link)
    return weights


def best_route(
    network: Adjacency,
    scores: Floats,
    source: int,
    destination: int,
    costs: Floats = NO_COSTS,
    value: float = 1.0,
) -> Rows | None:
    """The links of the path of least weight, or None. A link whose score is NaN is closed.

    With no costs, that is the path with the greatest product of scores.
    """
    found, path = _search(network.starts, network.ways, scores, costs, value, source, destination)
    return path if found else None


@compiled()
def _search(
    starts: NDArray[np.int32],
    ways: NDArray[np.int32],
    scores: Floats,
    costs: Floats,
    value: float,
    source: int,
    destination: int,
) -> tuple[bool, Rows]:
    """Dijkstra's search from both ends. State v + nodes is node v as seen from the destination."""
    nodes = len(starts) // 2
    cost = np.full(2 * nodes, np.inf)
    came = np.empty((2 * nodes, 2), np.int32)  # the link and the node that a state was reached by
    heaps, sizes = np.empty((2, len(ways) // 2 + 2, 2)), np.ones(2, np.intp)  # entries of (cost, node)
    heaps[0, 0, 0], heaps[0, 0, 1], heaps[1, 0, 0], heaps[1, 0, 1] = 0.0, source, 0.0, destination
    cost[source] = cost[destination + nodes] = 0.0
    best, meeting = (0.0, source) if source == destination else (np.inf, -1)

    while sizes[0] and sizes[1] and heaps[0, 0, 0] + heaps[1, 0, 0] < best:
        side = 1 if sizes[1] < sizes[0] else 0
        heap, here, there = heaps[side], side * nodes, (1 - side) * nodes
        reached, node = heap[0, 0], int(heap[0, 1])
        sizes[side] -= 1
        pop(heap, sizes[side])
        if reached > cost[node + here]:
            continue
        for way in range(starts[node + here], starts[node + here + 1]):
            link, other = ways[way, 0], ways[way, 1]
            if cost[other + here] <= reached or np.isnan(scores[link]):
                continue
            total = reached + _weight(scores, costs, value, link)
            if total < cost[other + here]:
                cost[other + here], came[other + here, 0], came[other + here, 1] = total, link, node
                push(heap, sizes[side], total, other)
                sizes[side] += 1
                if total + cost[other + there] < best:
                    best, meeting = total + cost[other + there], other

    if meeting < 0:
        return False, np.empty(0, np.intp)
    path, first, last = np.empty(2 * nodes, np.intp), nodes, nodes
    node = meeting
    while node != source:
        first -= 1
        path[first], node = came[node, 0], came[node, 1]
    node = meeting
    while node != destination:
        path[last], node = came[node + nodes, 0], came[node + nodes, 1]
        last += 1
    return True, path[first:last].copy()


class Tree(NamedTuple):
    """The shortest paths between one root and the other nodes."""

    order: Rows  # the nodes that were reached, nearest first
    distances: Floats  # by node; for one that was not reached, the least that it could be
    came: Rows  # (nodes, 2): a reached node's link towards the root, and the node there


def tree(network: Adjacency, weights: Floats, root: int, goal: int = -1) -> Tree:
    """The paths out of `root`, as far as `goal` if there is one. A link whose weight is NaN is closed."""
    nodes = len(network.starts) // 2
    return Tree(*grow(network.starts[: nodes + 1], network.ways, weights, root, goal, np.inf, nodes))


@compiled()
def grow(
    starts: NDArray[np.int32],
    ways: NDArray[np.int32],
    weights: Floats,
    root: int,
    goal: int,
    radius: float,
    most: int,
) -> tuple[Rows, Floats, Rows]:
    """The fields of a `Tree`, over the ways out or the ways in as `starts` has them.

    It stops at the `goal`, past the `radius`, or with `most` nodes.
    """
    nodes = len(starts) - 1
    distances = np.full(nodes, np.inf)
    order, came = np.empty(nodes, np.intp), np.empty((nodes, 2), np.intp)
    heap, size, count = np.empty((starts[-1] - starts[0] + 1, 2)), 1, 0
    heap[0, 0], heap[0, 1], distances[root] = 0.0, root, 0.0
    while size:
        reached, node = heap[0, 0], int(heap[0, 1])
        size -= 1
        pop(heap, size)
        if reached > distances[node]:
            continue
        order[count] = node
        count += 1
        if node == goal or reached > radius or count == most:
            for other in range(nodes):
                distances[other] = min(distances[other], reached)
            break
        for way in range(starts[node], starts[node + 1]):
            link, other = ways[way, 0], ways[way, 1]
            total = reached + weights[link]
            if total < distances[other]:
                distances[other], came[other, 0], came[other, 1] = total, link, node
                push(heap, size, total, other)
                size += 1
    return order[:count], distances, came
