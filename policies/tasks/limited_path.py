"""The best path within caps on sums: label setting with dominance (Desrochers, 1988), in the order of A*."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...protocol import Error
from ..catalogue.adjacency import Adjacency
from ..numeric.arrays import Floats, Rows
from ..numeric.compilation import compiled
from ..numeric.heap import pop, push
from .shortest_path import grow

MOST_STEPS = 20_000_000
"""The work that one request may take, in comparisons of two partial paths: about a tenth of a second."""

_LABEL_STEPS, _WAY_STEPS = 40, 2  # the work of a partial path, and of a way in Dijkstra's search
_FOUND, _NONE, _GAVE_UP = range(3)
_NEARBY = 1_000  # nodes


class Limits(NamedTuple):
    usage: Floats  # (limits, links): what each link adds to each sum, at least 0
    caps: Floats

    def passed_by(self, path: Rows) -> Rows:
        """The limits that a path breaks."""
        return (self.usage.take(path, 1).sum(1) > self.caps).nonzero()[0]

    def allow(self, path: Rows) -> bool:
        return not len(self.passed_by(path))


class Budget:
    """The steps that are left to a request. The problem is NP-hard, so some searches must be refused."""

    def __init__(self) -> None:
        self.steps = MOST_STEPS

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise Error(
                "limit_exceeded",
                "Too many routes trade one of `limits` against another, or against the cost, to compare them "
                "all; send fewer or tighter `limits`, or ask for fewer `paths`",
            )


def best_within(
    network: Adjacency, weights: Floats, limits: Limits, source: int, destination: int, budget: Budget
) -> Rows | None:
    """The links of the path of least weight within the limits, or None. NaN closes a link."""
    (starts, ways), (usage, caps), nodes = network, limits, len(network.starts) // 2
    # In a large network, bounds from around the destination are far cheaper, and mostly enough.
    for nearby in (_NEARBY, nodes) if nodes > 4 * _NEARBY else (nodes,):
        most = budget.steps if nearby == nodes else min(budget.steps, _LABEL_STEPS * nodes)
        outcome, path, steps = _search(starts, ways, weights, usage, caps, source, destination, nearby, most)
        budget.spend(steps)
        if outcome == _FOUND:
            return path
        if outcome == _NONE:
            break
    return None


@compiled(inline="always")
def _is_dominated(sums: Floats, label: int, other: int, links: Rows) -> tuple[bool, int]:
    """Whether one of the labels chained from `other` has used no more of any limit, and the steps it took."""
    steps = 0
    while other >= 0:
        steps, at = steps + 1, 1
        while at < sums.shape[1] and sums[other, at] <= sums[label, at]:
            at += 1
        if at == sums.shape[1]:
            return True, steps
        other = links[other, 3]
    return False, steps


@compiled()
def _search(
    starts: NDArray[np.int32],
    ways: NDArray[np.int32],
    weights: Floats,
    usage: Floats,
    caps: Floats,
    source: int,
    destination: int,
    nearby: int,
    most_steps: int,
) -> tuple[int, Rows, int]:
    """The outcome, the path, and the steps taken. A label is a partial path from the source.

    Labels leave the heap in the order of the least weight that a whole path through them could have. So
    each is at least as heavy as those that were settled at its node, and is dropped unless it has used less.
    """
    nodes, nothing = len(starts) // 2, np.empty(0, np.intp)
    # The least that is still to come from each node: of the weight, and then of each sum.
    to_come = np.empty((1 + len(caps), nodes))
    for at in range(len(caps)):
        opened = usage[at] + 0 * weights
        to_come[1 + at] = grow(starts[nodes:], ways, opened, destination, source, caps[at], nearby)[1]
        if to_come[1 + at, source] > caps[at] * (1 + 1e-12):
            return _NONE, nothing, 0
    to_come[0] = grow(starts[nodes:], ways, weights, destination, source, np.inf, nearby)[1]

    room = most_steps // _LABEL_STEPS + 2
    sums, heap = np.empty((room, len(to_come))), np.empty((room, 2))
    # A label's node, its last link, the label before that link, and the one settled at its node before it.
    links, settled = np.empty((room, 4), np.intp), np.full(nodes, -1, np.intp)
    sums[0], links[0, 0], heap[0] = 0.0, source, 0.0
    count, size, steps = 1, 1, 0
    while size:
        label, size = int(heap[0, 1]), size - 1
        pop(heap, size)
        node = links[label, 0]
        if node == destination:
            path, first = np.empty(nodes, np.intp), nodes
            while label:
                first -= 1
                path[first], label = links[label, 1], links[label, 2]
            return _FOUND, path[first:].copy(), steps
        is_dominated, spent = _is_dominated(sums, label, int(settled[node]), links)
        steps += spent
        if is_dominated:
            continue
        links[label, 3], settled[node] = settled[node], label
        for way in range(starts[node], starts[node + 1]):
            link, other = ways[way, 0], ways[way, 1]
            sums[count, 0], steps = sums[label, 0] + weights[link], steps + _WAY_STEPS
            fits = sums[count, 0] + to_come[0, other] < np.inf
            for at in range(len(caps) if fits else 0):
                used = sums[count, 1 + at] = sums[label, 1 + at] + usage[at, link]
                fits &= used <= caps[at] and used + to_come[1 + at, other] <= caps[at] * (1 + 1e-12)
            if fits:
                is_dominated, spent = _is_dominated(sums, count, int(settled[other]), links)
                steps += spent + (0 if is_dominated else _LABEL_STEPS)
                if steps > most_steps:
                    return _GAVE_UP, nothing, steps
                if not is_dominated:
                    links[count, 0], links[count, 1], links[count, 2] = other, link, label
                    push(heap, size, sums[count, 0] + to_come[0, other], count)
                    count, size = count + 1, size + 1
    return _NONE, nothing, steps
