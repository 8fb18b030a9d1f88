"""Routes: the path most likely to deliver a packet, which goes on until a link fails."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...protocol import Edge, Error, Feedback, GraphPatch, GraphPut, Id, Observe, Recommend
from ...protocol.errors import quote
from ...protocol.items import Change, GraphPage
from ..catalogue.arms import Arms, check_distinct
from ..catalogue.graph import Graph
from ..catalogue.items import EMPTY, Edit
from ..decision import Decision
from ..feedback.cascade import Examined, Stops, discounted, run_of
from ..feedback.reports import Report, check_among, check_fields
from ..numeric.arrays import Floats, Rows
from .shortest_path import best_route
from .task import Chosen, Inline, Question, Scorer, Task, lay_over, scored


class Routes(Task[Graph]):
    kind, part, field = "route", "graph", "edges"
    foreign_fields = (
        "items",
        "k",
        "user",
        "history",
        "exclude_interacted",
        "placement",
        "filter",
        "pin",
        "max_per",
    )
    stopping_outcome, has_readers = 0.0, False
    first_grace_s, least_grace_s = 1.0, 0.005

    def catalogue(self, whole: Edit = EMPTY) -> Graph:
        return Graph(whole)

    def page(self, catalogue: Graph, rows: Rows) -> GraphPage:
        packed = catalogue.take(rows).pack()
        ends = ([side[row] for row in rows.tolist()] for side in (catalogue.sources, catalogue.targets))
        return GraphPage(catalogue.directed, list(map(Edge, packed.ids, packed.features(), *ends)))

    def _complete(self, edit: Edit, base: Graph, change: Change, rows: Rows, is_first: bool) -> Edit:
        assert isinstance(change, GraphPut | GraphPatch)
        if is_first and not edit.replace:
            raise Error("invalid_request", "The model has no graph yet; PUT one first")
        directed = change.directed if isinstance(change, GraphPut) else base.directed
        sources, targets = base.ends_of(change.edges, rows)
        return msgspec.structs.replace(edit, directed=directed, sources=sources, targets=targets)

    def choose(self, catalogue: Graph, question: Question) -> Chosen:
        """The most reliable path or, for the holdout, the request's `baseline` or else the fewest hops."""
        graph, request, given, holdout = catalogue, question.request, question.given, question.holdout
        is_random = question.random_rate and question.draw.rng.random() < question.random_rate
        ends = graph.node(request.source, "source"), graph.node(request.destination, "destination")
        source = "" if request.source is None else request.source
        usable = graph.links_between(*ends)
        if request.exclude:
            excluded = graph.find(request.exclude)
            usable[excluded[excluded >= 0]] = False
        closed = [graph.node_of[node] for node in map(str, request.exclude_nodes) if node in graph.node_of]
        estimates, scores = _score_links(question.score, graph, given, usable)

        path = _baseline_route(graph, source, request)
        if not holdout or path is None or not usable[path].all():
            if is_random and not holdout:
                scores[usable] = np.exp(-question.draw.rng.random(usable.sum()))
            ranked = np.where(usable, 1.0, np.nan) if holdout else scores
            path = best_route(graph.topology.adjacency, ranked, *ends, np.array(closed, np.intp))
        if path is None:
            hint = "; exclude less" if request.exclude or request.exclude_nodes else ""
            raise Error(
                "no_route", f"No path leads from {quote(source)} to {quote(request.destination)}{hint}"
            )

        if given is not None and given.rows is graph.live:
            arms = given.arms.take(path)
        else:
            lay_over(arms := graph.take(path), given)
        return Chosen(arms, estimates[path], scores[path], nodes=graph.walk(source, path))

    def follow(self, score: Scorer, arms: Arms, rows: Rows) -> Chosen:
        _check_stored(arms, rows, "shown")
        return msgspec.structs.replace(scored(score, arms), nodes=[])

    def _merge(self, decision: Decision, known: Report, feedback: Feedback | Observe) -> Report:
        foreign = ("clicked", "seen") if decision.observed else ("clicked", "seen", "shown")
        check_fields(feedback, self.kind, ("delivered", "failed_at", "outcomes"), foreign)
        delivered, failed_at = feedback.delivered, None
        if feedback.failed_at is not None:
            check_among([feedback.failed_at], list(map(str, decision.arms.ids)), "failed_at")
            if delivered:
                raise Error("invalid_feedback", "`failed_at` contradicts `delivered: true`; send one of them")
            delivered, failed_at = False, str(feedback.failed_at)
        for now, earlier in ((delivered, known.delivered), (failed_at, known.failed_at)):
            if None not in (now, earlier) and now != earlier:
                said = f"failed at {quote(known.failed_at)}" if known.failed_at else "was not delivered"
                said = "was delivered" if known.delivered else said
                raise Error("feedback_conflict", f"Earlier feedback said that this route {said}")
        return Report(
            delivered=known.delivered if delivered is None else delivered,
            failed_at=failed_at or known.failed_at,
        )

    def _examined(self, decision: Decision, report: Report) -> Sequence[Examined]:
        links = decision.arms.ids
        if report.failed_at is not None:
            at = list(map(str, links)).index(report.failed_at)
            results = [*run_of(at, 1.0), Examined(at, at, 0.0)]
        elif report.delivered is False:
            results = _share_blame(decision.estimates)
        else:
            results = run_of(len(links) if report.delivered else 0, 1.0)
        if outcomes := report.outcomes:
            given = {
                at: Examined(at, at, outcomes[key])
                for at, key in enumerate(map(str, links))
                if key in outcomes
            }
            return sorted(({each.arm: each for each in results} | given).values())
        return results

    def says_stopped(self, report: Report | None) -> bool:
        return report is not None and (
            report.delivered is False or min((report.outcomes or {0: 1}).values()) < 1
        )

    def reward(self, stops: Stops, discount: float) -> float:
        """1 for a delivery, or 1 − γ^position of the first loss."""
        return 1 - discounted(stops, discount)

    def objective(self, stops: Stops, discount: float) -> float:
        """Delivery. A shortest path is exact only for that."""
        return self.reward(stops, 1.0)


def _share_blame(estimates: list[float]) -> list[Examined]:
    """Some link failed. Link i was examined if the one that failed was i or a later one."""
    blames, reach = [], 1.0
    for estimate in estimates:
        holds = min(max(estimate, 0.01), 0.999)  # no estimate is so sure that its link takes all or no blame
        blames.append(reach * (1 - holds))
        reach *= holds
    results, later, total = [], 0.0, sum(blames)
    for at in reversed(range(len(estimates))):
        if later := later + blames[at]:
            results.append(Examined(at, at, 1 - blames[at] / later, later / total))
    return results[::-1]


def _check_stored(arms: Arms, rows: Rows, field: str) -> None:
    if rows.min(initial=0) < 0:
        stranger = quote(arms.ids[rows.argmin()])
        raise Error("unknown_edge", f"`{field}` names {stranger}, which is not a link of the model's graph")


def _score_links(
    score: Scorer, graph: Graph, given: Inline | None, usable: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """Each row's estimate and score. A link that is not usable scores NaN."""
    estimates, scores, stored = np.empty(len(graph)), np.full(len(graph), np.nan), usable
    if given is not None:
        _check_stored(*given, "edges")
        (places,), stored = usable[given.rows].nonzero(), usable.copy()
        stored[rows := given.rows[places]] = False
        _, estimates[rows], scores[rows] = score(given.arms, places, None)
    if len(rows := stored.nonzero()[0]):
        _, estimates[rows], scores[rows] = score(graph, rows, None)
    return estimates, scores


def _baseline_route(graph: Graph, source: Id, request: Recommend) -> Rows | None:
    """The links of the request's baseline, unless one of them is gone or it passes an excluded node."""
    if request.baseline is None or (path := graph.find(request.baseline)).min(initial=0) < 0:
        return None
    check_distinct(request.baseline, "baseline")
    nodes = graph.walk(source, path)
    if nodes is None or str(nodes[-1]) != str(request.destination):
        raise Error("invalid_request", "`baseline` must be the links of a path from source to destination")
    return path if set(map(str, nodes)).isdisjoint(map(str, request.exclude_nodes)) else None
