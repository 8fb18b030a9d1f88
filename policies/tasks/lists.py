"""Lists, which are read from the top until an item is clicked.

A decision goes: candidates → filter → signals → chance of success → objective and rules → oracle.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from ...protocol import Error, Feedback, Id, Item, Observe, Recommend
from ...protocol.items import ItemsPage
from ...protocol.settings import EARNED
from ..catalogue.arms import Arms
from ..catalogue.features import keys_of
from ..catalogue.filters import rows_meeting
from ..catalogue.items import EMPTY, Catalogue, Edit
from ..catalogue.named import amounts_by_row, as_given
from ..decision import Decision
from ..feedback import clicks
from ..feedback.cascade import Examined, Stops, discounted
from ..feedback.reports import Report
from ..numeric.arrays import Rows
from ..numeric.sets import including, without
from .objective import Objective
from .ranking import Ranking
from .rules import Caps, Group, fill, pinned
from .task import Chosen, Inline, Question, Task, scored
from .top_k import best_list


class Lists(Task[Catalogue]):
    kind, part, field = "list", "items", "items"
    foreign_fields = (
        "exclude_nodes",
        "source",
        "destination",
        "edges",
        "limits",
        "current",
        "paths",
        "disjoint",
    )
    stopping_outcome, has_readers = 1.0, True
    first_grace_s, least_grace_s = 30.0, 1.0

    def catalogue(self, whole: Edit = EMPTY) -> Catalogue:
        return Catalogue(whole)

    def page(self, catalogue: Catalogue, rows: Rows) -> ItemsPage:
        packed = catalogue.take(rows).pack()
        return ItemsPage(list(map(Item, packed.ids, packed.features())))

    def choose(self, catalogue: Catalogue, question: Question) -> Chosen:
        request, settings, own_rate = question.request, question.settings, question.random_rate
        excluded = request.exclude + request.history
        if request.exclude_interacted:
            excluded += question.guest.past.used() if question.guest else []
        arms, rows = competing(catalogue, question.given, excluded, request)
        k = request.k or settings.k
        random_rate = (
            0.0 if question.holdout else own_rate + (1 - own_rate) * settings.random_rate * request.record
        )
        if not (question.guest or random_rate or question.holdout):  # the same as below, only quicker
            found = question.score(arms, rows, k)
            best = best_list(found.score, arms.keys, found.rows, question.draw.salt, k)
            return Chosen(arms.take(found.rows[best]), found.estimate[best], found.score[best])

        pins, caps = pinned(arms, request, k), Caps(arms, request.max_per or {})
        everyone = including(rows, np.array([*pins.values()], np.intp)) if pins else rows
        objective = _objective(question, arms, everyone, k)
        ranking = _ranking(question, catalogue, arms, everyone, k, objective, caps)
        plan = partial(_baseline, arms, request.baseline, caps) if question.holdout else ranking.plan
        if not question.holdout and question.guest and (trial := question.guest.trial) is not None:
            plan = partial(_with_trial, ranking, [trial])
        picks = fill(plan, rows, k, pins, caps, random_rate, question.draw)
        return _chosen(question, ranking, objective, [*picks], [*picks.values()] if random_rate else None)

    def follow(self, catalogue: Catalogue, question: Question, arms: Arms, rows: Rows) -> Chosen:
        rows = np.arange(len(arms))
        if not question.guest:
            return scored(question.score, arms)
        objective = _objective(question, arms, rows, len(arms))
        ranking = _ranking(question, catalogue, arms, rows, len(arms), objective, Caps(arms, {}))
        return _chosen(question, ranking, objective, rows.tolist(), None)

    def _merge(self, decision: Decision, known: Report, feedback: Feedback | Observe) -> Report:
        return clicks.merged(decision, known, feedback)

    def _examined(self, decision: Decision, report: Report) -> Sequence[Examined]:
        return clicks.examined(decision, report)

    def says_stopped(self, report: Report | None) -> bool:
        return report is not None and bool(
            report.clicked or (report.outcomes and any(report.outcomes.values()))
        )

    def reward(self, stops: Stops, discount: float) -> float:
        """γ^position of the first click, or 0."""
        return discounted(stops, discount)

    def worth(self, decision: Decision, report: Report | None) -> float:
        total, reach = 0.0, 1.0
        for arm, position, outcome, weight in self.examined(decision, report):
            value, cost = (
                decision.values[arm] if decision.values else 1,
                decision.costs[arm] if decision.costs else 0,
            )
            total += reach * decision.discount**position * (outcome * value - weight * cost)
            reach *= 1 - outcome
        return total


def competing(
    catalogue: Catalogue, given: Inline | None, excluded: list[Id], request: Recommend
) -> tuple[Arms, Rows]:
    """The candidates of a list, and those of their rows that pass its filter and are not `excluded`."""
    if given is None and not catalogue.row_of:
        raise Error("no_items", "The model's catalogue is empty; send `items`, or store some first")
    arms, rows = (catalogue, catalogue.live) if given is None else (given.arms, np.arange(len(given.arms)))
    if request.filter:
        rows = rows_meeting(arms, rows, request.filter)
    if excluded and given is not None:
        return arms, rows[~np.isin(arms.keys[rows], keys_of(excluded))]
    return arms, without(rows, catalogue.find(excluded)) if excluded else rows


def _objective(question: Question, arms: Arms, rows: Rows, k: int) -> Objective | None:
    value, cost, guest = question.value, question.cost, question.guest
    if not guest or (value is None and cost is None):
        return None

    by_row = partial(amounts_by_row, arms, rows)
    if value == EARNED:
        values, hopes = guest.earnings(arms)
    else:
        values = hopes = by_row(1 if value is None else value, "value")
    reach, after_click = guest.curve.reach(max(k, 1))
    reach = reach * question.settings.discount ** np.arange(len(reach))
    return Objective(values, hopes, None if cost is None else by_row(cost, "cost"), reach, after_click)


def _ranking(
    question: Question,
    catalogue: Catalogue,
    arms: Arms,
    rows: Rows,
    k: int,
    objective: Objective | None,
    caps: Caps,
) -> Ranking:
    guest = question.guest
    shortlist = guest and guest.look_at(catalogue, arms, rows, k, objective and objective.hopes)
    return Ranking(question.score, arms, shortlist, objective, caps, question.draw)


def _chosen(
    question: Question,
    ranking: Ranking,
    objective: Objective | None,
    picks: list[int],
    propensities: list[float] | None,
) -> Chosen:
    rows = np.array(picks, np.intp)
    values = objective and as_given(objective.values[rows])
    costs = as_given(objective.costs[rows]) if objective and objective.costs is not None else None
    if question.guest:
        question.guest.keep(rows, ranking.take)
    return Chosen(ranking.take(rows), *ranking.results(picks), propensities, values=values, costs=costs)


def _baseline(
    arms: Arms,
    baseline: list[Id] | None,
    caps: Caps,
    rows: Rows,
    positions: list[int],
    counts: Counter[Group],
) -> list[int]:
    """The first of the `baseline` ids that compete, or of the candidates."""
    if baseline is not None:
        wanted = keys_of(baseline)
        rows = rows[np.isin(arms.keys[rows], wanted)]
        row_of = dict(zip(arms.keys[rows].tolist(), rows.tolist(), strict=True))
        rows = np.array([row_of[key] for key in dict.fromkeys(wanted.tolist()) if key in row_of], np.intp)
    return [*islice(caps.admitted(rows[: 4 * len(positions)].tolist(), counts), len(positions))]


def _with_trial(
    ranking: Ranking, trial: list[int], rows: Rows, positions: list[int], counts: Counter[Group]
) -> list[int]:
    """The first plan gets a new item in its middle."""
    planned = ranking.plan(rows, positions, counts)
    if trial and (row := trial.pop()) not in planned and row in rows:
        planned.insert(len(planned) // 2, row)
    return planned
