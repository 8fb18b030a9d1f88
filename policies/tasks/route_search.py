"""One request's search: the best path or set of paths, within its limits."""

from functools import cached_property

import numpy as np

from ..catalogue.graph import Graph
from ..numeric.arrays import Floats, Rows
from .disjoint_paths import best_disjoint, best_disjoint_within, taken_by
from .limited_path import Budget, Limits, best_within
from .shortest_path import best_route, weights_of


class Search:
    """A link weighs its cost + value × −ln(score), and one whose score is NaN is closed."""

    def __init__(
        self,
        graph: Graph,
        ends: tuple[int, int],
        scores: Floats,
        costs: Floats,  # empty for none
        value: float,
        limits: Limits | None,
        by_nodes: bool,
    ) -> None:
        self.graph, self.ends, self.limits, self.by_nodes = graph, ends, limits, by_nodes
        self.scores, self.costs, self.value = scores, costs, value

    @cached_property
    def weights(self) -> Floats:
        return weights_of(self.scores, self.costs, self.value)

    @cached_property
    def budget(self) -> Budget:
        return Budget()

    def allows(self, path: Rows) -> bool:
        return not np.isnan(self.scores[path]).any() and (self.limits is None or self.limits.allow(path))

    def best(self, count: int) -> list[Rows]:
        """Up to `count` disjoint paths, best first."""
        if count > 1 and self.ends[0] != self.ends[1]:
            return self._best_set(self.weights, count)
        network = self.graph.topology.adjacency
        path = best_route(network, self.scores, *self.ends, self.costs, self.value)
        if path is not None and self.limits and not self.limits.allow(path):
            path = best_within(network, self.weights, self.limits, *self.ends, self.budget)
        return [] if path is None else [path]

    def with_backups(self, path: Rows, count: int) -> list[Rows]:
        """This path, and the best others that make up to `count` disjoint ones with it."""
        if count == 1 or not len(path):
            return [path]
        weights = self.weights.copy()
        weights[np.concatenate(taken_by(self.graph, path, *self.ends, self.by_nodes))] = np.nan
        return [path, *self._best_set(weights, count - 1)]

    def _best_set(self, weights: Floats, count: int) -> list[Rows]:
        problem = *self.ends, count, self.by_nodes
        if self.limits is None:
            return best_disjoint(self.graph, weights, *problem)
        return best_disjoint_within(self.graph, weights, self.limits, *problem, self.budget)
