"""Routes: the path with the least cost and risk. A packet goes on until a link fails."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from ...protocol import Edge, Error, Feedback, GraphPatch, GraphPut, Id, Observe, Recommend
from ...protocol.errors import quote
from ...protocol.items import Change, GraphPage
from ..catalogue.arms import Arms, check_distinct
from ..catalogue.graph import Graph
from ..catalogue.items import EMPTY, Edit
from ..decision import Decision, Route
from ..feedback.cascade import Examined, Stops, discounted
from ..feedback.reports import Report
from ..feedback.track_record import PROVEN, TRIALS
from ..numeric.arrays import Keys, Rows
from . import route_reports
from .route_links import OpenLinks, check_stored, price_of_loss
from .route_search import Search
from .routing_table import routing_table
from .shortest_path import weights_of
from .stability import Stability
from .task import Chosen, Question, Task, scored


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
        if edit.forget:
            written = set(map(str, (*edit.arms.ids, *edit.remove)))
            named = [link for link in edit.forget if str(link) not in written]
            check_stored(named, base.find(named), "forget")
        directed = change.directed if isinstance(change, GraphPut) else base.directed
        sources, targets = base.ends_of(change.edges, rows)
        return msgspec.structs.replace(edit, directed=directed, sources=sources, targets=targets)

    def forgotten(self, catalogue: Graph, ids: list[Id]) -> Keys:
        """The links' nodes too, or an outage that was put down to one of them would outlive the repair."""
        rows = catalogue.find(ids)
        return np.append(super().forgotten(catalogue, ids), catalogue.end_keys[rows[rows >= 0]])

    def choose(self, catalogue: Graph, question: Question) -> Chosen:
        """The best path or, for the holdout, the request's `baseline` or else the cheapest."""
        graph, request = catalogue, question.request
        if request.destination is None and not request.record:
            return _table(graph, question)
        ends = graph.node(request.source, "source"), graph.node(request.destination, "destination")
        links, count = OpenLinks(graph, question, graph.links_between(*ends)), request.paths or 1
        ranked, is_random = (
            links.scores,
            question.random_rate and question.draw.rng.random() < question.random_rate,
        )
        if question.holdout:
            ranked = np.where(np.isnan(ranked), np.nan, 1.0)
        elif is_random:
            ranked[links.rows] = np.exp(-question.draw.rng.random(len(links.rows)))
        value = price_of_loss(question)
        search = Search(graph, ends, ranked, links.costs, value, links.limits(), request.disjoint == "nodes")

        baseline, current = _path(graph, request, "baseline"), _path(graph, request, "current")
        if question.holdout and baseline is not None and search.allows(baseline):
            paths = search.with_backups(baseline, count)
        else:
            paths = search.best(count)
        if not paths or (ends[0] == ends[1] and str(request.source) in map(str, request.exclude_nodes)):
            raise _no_route(request)

        changed = cause = None
        if current is not None:
            stability = Stability(search, question.record.jitter, question.given is not None)
            if not (question.holdout or is_random):
                paths = stability.choose(current, paths, count)
            if changed := paths[0].tolist() != current.tolist():
                cause = graph.ids[stability.cause(current, paths[0])]
        elif request.current:
            changed, cause = True, request.current[graph.find(request.current).argmin()]

        arms, estimates, scores, nodes, costs = links.along(paths[0])
        route = Route(
            None if question.value is None and costs is None else value,
            arms.end_keys.tobytes(),
            _unproven(question, arms),
            changed,
            cause,
            [*map(links.backup, paths[1:])] if count > 1 else None,
        )
        return Chosen(arms, estimates, scores, nodes=nodes, costs=costs, route=route)

    def follow(self, catalogue: Graph, question: Question, arms: Arms, rows: Rows) -> Chosen:
        request, score = question.request, question.score
        check_stored(arms.ids, rows, "shown")
        links = catalogue.as_links(arms, rows)
        first = [side[row] for row in rows[:1].tolist() for side in (catalogue.sources, catalogue.targets)]
        starts = first if request.source is None else [request.source]
        nodes = next(filter(None, (catalogue.walk(start, rows) for start in starts)), [])
        return msgspec.structs.replace(
            scored(score, links), nodes=nodes, route=Route(None, links.end_keys.tobytes())
        )

    def merge(self, decision: Decision, before: Report | None, feedback: Feedback | Observe) -> Report:
        """Each backup has a report of its own, within that of the best path."""
        number, backups = getattr(feedback, "path", None), before.backups if before else None
        if not number:
            report = super().merge(decision, before, feedback)
            return msgspec.structs.replace(report, backups=backups) if backups else report
        count = len((decision.route and decision.route.backups) or ())
        if number > count:
            raise Error("invalid_feedback", f"`path` is {number}, but the decision's backups number {count}")
        backups = list(backups or [Report()] * count)
        backups[number - 1] = super().merge(decision.backup(number), backups[number - 1], feedback)
        return msgspec.structs.replace(
            Report() if before is None or before.is_silence else before, backups=backups
        )

    def _merge(self, decision: Decision, known: Report, feedback: Feedback | Observe) -> Report:
        return route_reports.merged(decision, known, feedback)

    def _examined(self, decision: Decision, report: Report) -> Sequence[Examined]:
        return route_reports.examined(decision, report)

    def says_stopped(self, report: Report | None) -> bool:
        return report is not None and (
            report.delivered is False
            or report.lost > 0
            or min((report.outcomes or {0: 1}).values()) < 1
            or any(map(self.says_stopped, report.backups or ()))
        )

    def reward(self, stops: Stops, discount: float) -> float:
        """1 for a delivery, or 1 − γ^position of the first loss."""
        return 1 - discounted(stops, discount)

    def worth(self, decision: Decision, report: Report | None) -> float:
        """For each packet: the value of a delivery, if it was one, less the cost of the whole route."""
        outcomes = [each.outcome for each in self.examined(decision, report)]
        delivered = 1.0 if report and report.delivered and not report.is_silence else math.prod(outcomes)
        value = 1.0 if decision.route is None or decision.route.value is None else decision.route.value
        return value * delivered - sum(decision.costs or ())

    def objective(self, stops: Stops, discount: float) -> float:
        """Delivery. A shortest path is exact only for that."""
        return self.reward(stops, 1.0)


def _table(graph: Graph, question: Question) -> Chosen:
    request = question.request
    for field in ("limits", "current", "paths", "baseline"):
        if getattr(request, field):
            raise Error("invalid_request", f"`{field}` needs a `destination`; a routing table has none")
    source, is_live = graph.node(request.source, "source"), np.zeros(len(graph), bool)
    is_live[graph.live] = True
    links, nothing = OpenLinks(graph, question, is_live), np.empty(0, np.intp)
    weights = weights_of(links.scores, links.costs, price_of_loss(question))
    route = Route(table=routing_table(graph, source, weights, links.estimates, links.costs))
    return Chosen(graph.take(nothing), np.empty(0), np.empty(0), nodes=[], route=route)


def _path(graph: Graph, request: Recommend, field: str) -> Rows | None:
    """The links that the request names there, unless there are none or one of them is gone."""
    if not (ids := getattr(request, field)) or (path := graph.find(ids)).min() < 0:
        return None
    check_distinct(ids, field)
    nodes = graph.walk("" if request.source is None else request.source, path)
    if nodes is None or str(nodes[-1]) != str(request.destination):
        raise Error("invalid_request", f"`{field}` must be the links of a path from source to destination")
    return path


def _unproven(question: Question, links: Arms) -> list[Id] | None:
    trials = question.record.of(links.keys)[:, TRIALS].tolist()
    if min(trials, default=PROVEN) >= PROVEN:
        return None
    return [link for link, count in zip(links.ids, trials, strict=True) if count < PROVEN]


def _no_route(request: Recommend) -> Error:
    mends = ["loosen `limits`"] * bool(request.limits)
    mends += ["exclude less"] * bool(request.exclude or request.exclude_nodes)
    hint = f"; {' or '.join(mends)}" if mends else ""
    return Error(
        "no_route", f"No path leads from {quote(request.source)} to {quote(request.destination)}{hint}"
    )
