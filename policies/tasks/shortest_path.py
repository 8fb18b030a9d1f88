"""The oracle for routes: the path with the greatest product of scores."""

import numpy as np
from numpy.typing import NDArray

from ..catalogue.adjacency import Adjacency
from ..numeric.arrays import Floats, Rows
from ..numeric.compilation import compiled

LEAST_SCORE = 1e-9
_HOP_COST = 1e-11  # above the rounding error of a sum of costs, so that a tie goes to fewer hops


def best_route(
    network: Adjacency, scores: Floats, source: int, destination: int, closed_nodes: Rows | None = None
) -> Rows | None:
    """The links of the path with the greatest product of scores, each clipped to [1e-9, 1], or None.

    That is the shortest path on −ln(score). A link whose score is NaN is closed.
    """
    closed = np.empty(0, np.intp) if closed_nodes is None else closed_nodes
    found, path = _search(network.starts, network.ways, scores, source, destination, closed)
    return path if found else None


@compiled()
def _search(
    starts: NDArray[np.int32],
    ways: NDArray[np.int32],
    scores: Floats,
    source: int,
    destination: int,
    closed: Rows,
) -> tuple[bool, Rows]:
    """Dijkstra's search from both ends. State v + nodes is node v as seen from the destination."""
    nodes = len(starts) // 2
    cost = np.full(2 * nodes, np.inf)
    came = np.empty((2 * nodes, 2), np.int32)  # the link and the node that a state was reached by
    for node in closed:
        cost[node] = cost[node + nodes] = -1.0  # nothing improves on this
    if cost[source] < 0 or cost[destination] < 0:
        return False, np.empty(0, np.intp)
    heaps, sizes = np.empty((2, len(ways) // 2 + 2, 2)), np.ones(2, np.intp)  # entries of (cost, node)
    heaps[0, 0, 0], heaps[0, 0, 1], heaps[1, 0, 0], heaps[1, 0, 1] = 0.0, source, 0.0, destination
    cost[source] = cost[destination + nodes] = 0.0
    best, meeting = (0.0, source) if source == destination else (np.inf, -1)

    while sizes[0] and sizes[1] and heaps[0, 0, 0] + heaps[1, 0, 0] < best:
        side = 1 if sizes[1] < sizes[0] else 0
        heap, here, there = heaps[side], side * nodes, (1 - side) * nodes
        reached, node = heap[0, 0], int(heap[0, 1])
        sizes[side] -= 1
        _sink(heap, sizes[side])
        if reached > cost[node + here]:
            continue
        for way in range(starts[node + here], starts[node + here + 1]):
            link, other = ways[way, 0], ways[way, 1]
            if cost[other + here] <= reached or np.isnan(scores[link]):
                continue
            total = reached + _HOP_COST - np.log(min(max(scores[link], LEAST_SCORE), 1.0))
            if total < cost[other + here]:
                cost[other + here], came[other + here, 0], came[other + here, 1] = total, link, node
                _float(heap, sizes[side], total, other)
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


# A heap of our own, since it must compare costs alone: node numbers differ between copies of one graph.
@compiled()
def _float(heap: Floats, at: int, cost: float, node: int) -> None:
    while at and heap[(at - 1) // 2, 0] > cost:
        heap[at, 0], heap[at, 1] = heap[(at - 1) // 2, 0], heap[(at - 1) // 2, 1]
        at = (at - 1) // 2
    heap[at, 0], heap[at, 1] = cost, node


@compiled()
def _sink(heap: Floats, size: int) -> None:
    """Drop the top, and let the entry at `size` take its place."""
    cost, node, at = heap[size, 0], heap[size, 1], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and heap[child + 1, 0] < heap[child, 0]:
            child += 1
        if heap[child, 0] >= cost:
            break
        heap[at, 0], heap[at, 1], at = heap[child, 0], heap[child, 1], child
    heap[at, 0], heap[at, 1] = cost, node
