"""The links that one request may use, with their scores, their costs and what they take of its limits."""

import numpy as np
from numpy.typing import NDArray

from ...protocol import Error, Id
from ...protocol.errors import quote
from ..catalogue.arms import Arms
from ..catalogue.graph import Graph
from ..catalogue.links import Links
from ..catalogue.named import amounts, as_given
from ..decision import Path
from ..numeric.arrays import Floats, Rows
from .limited_path import Limits
from .shortest_path import NO_COSTS
from .task import Question, lay_over

HOPS = "hops"
"""The name in `limits` that counts links."""


class OpenLinks:
    """Its arrays have a value for each row of the graph. A link that is not open scores NaN."""

    def __init__(self, graph: Graph, question: Question, usable: NDArray[np.bool_]) -> None:
        self.graph, self.question, request, given = graph, question, question.request, question.given
        if request.exclude:
            check_stored(request.exclude, excluded := graph.find(request.exclude), "exclude")
            usable[excluded] = False
        for node in request.exclude_nodes:
            usable[graph.links_at(graph.node(node, "exclude_nodes"))] = False
        self.rows = stored = usable.nonzero()[0]
        # Where the features are: some arms, the open ones among them, and their rows in the graph.
        self._sources: list[tuple[Arms, Rows, Rows]] = []
        if given is not None:
            check_stored(given.arms.ids, given.rows, "edges")
            (places,) = usable[given.rows].nonzero()
            usable[rows := given.rows[places]] = False
            self._sources.append((graph.as_links(*given), places, rows))
            (stored,) = usable.nonzero()
        if len(stored):
            self._sources.append((graph, stored, stored))

        self.estimates, self.scores = np.empty(len(graph)), np.empty(len(graph))
        self.scores.fill(np.nan)
        for arms, places, rows in self._sources:
            _, self.estimates[rows], self.scores[rows] = question.score(arms, places, None)
        self.costs = NO_COSTS if (cost := question.cost) is None else self._amounts(cost, "cost")

    def _amounts(self, given: float | str, field: str) -> Floats:
        found = np.zeros(len(self.graph))
        for arms, places, rows in self._sources:
            found[rows] = amounts(arms, places, given, field)
        return found

    def limits(self) -> Limits | None:
        if not (caps := self.question.request.limits):
            return None
        usage = np.ones((len(caps), len(self.graph)))
        for at, name in enumerate(caps):
            if name != HOPS:
                # A fraction may have been rounded up to single precision, and 0.1 + 0.2 must fit in 0.3.
                found = self._amounts(name, "limits")
                usage[at] = np.where(found == np.floor(found), found, found * (1 - 2**-24))
        return Limits(usage, np.array([*caps.values()], float))

    def along(self, path: Rows) -> tuple[Links, Floats, Floats, list[Id] | None, list[float] | None]:
        """A path's links with this request's features, their estimates and scores, its nodes, its costs."""
        graph, given, source = self.graph, self.question.given, self.question.request.source
        if given is not None and given.rows is graph.live:
            arms = given.arms.take(path)
        else:
            lay_over(arms := graph.take(path), given)
        costs = None if self.costs is NO_COSTS else self.costs[path]
        if costs is not None:
            costs = as_given(costs) if isinstance(self.question.cost, str) else costs.tolist()
        nodes = graph.walk("" if source is None else source, path)
        return graph.as_links(arms, path), self.estimates[path], self.scores[path], nodes, costs

    def backup(self, path: Rows) -> Path:
        arms, estimates, scores, nodes, costs = self.along(path)
        chances = estimates.clip(0, 1).tolist(), scores.clip(max=1).tolist()
        return Path(arms.pack(), *chances, nodes or [], costs, arms.end_keys.tobytes())


def price_of_loss(question: Question) -> float:
    if isinstance(value := question.value, str):
        raise Error("invalid_request", "`value` of a route is a number: what a delivery is worth")
    return 1.0 if value is None else float(value)


def check_stored(ids: list[Id], rows: Rows, field: str) -> None:
    if rows.min(initial=0) < 0:
        stranger = quote(ids[rows.argmin()])
        raise Error("unknown_edge", f"`{field}` names {stranger}, which is not a link of the model's graph")
