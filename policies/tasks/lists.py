"""Lists: the k items most likely to be clicked, read from the top until one is."""

from collections.abc import Sequence

import numpy as np

from ...protocol import Error, Feedback, Id, Item, Observe
from ...protocol.items import ItemsPage
from ..base import Draw
from ..catalogue.arms import Arms, check_distinct
from ..catalogue.features import keys_of
from ..catalogue.items import EMPTY, Catalogue, Edit
from ..decision import Decision
from ..feedback.cascade import Examined, Stops, discounted, run_of
from ..feedback.reading import Reading, ReadingCurve
from ..feedback.reports import SILENCE, Report, check_among, check_fields
from ..numeric.arrays import Rows
from .task import Chosen, Inline, Question, Scorer, Task, scored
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
        arms, rows = competing(catalogue, question.given, request.exclude)
        k = request.k or settings.k
        if question.holdout:
            return _baseline_list(question.score, arms, rows, k, request.baseline)
        random_rate = own_rate + (1 - own_rate) * settings.random_rate * request.record
        return _choose_list(question.score, arms, rows, k, question.draw, random_rate)

    def _merge(self, decision: Decision, known: Report, feedback: Feedback | Observe) -> Report:
        own = (
            ("clicked", "seen", "outcomes") if decision.observed else ("clicked", "seen", "outcomes", "shown")
        )
        check_fields(feedback, self.kind, own, ("failed_at", "delivered", "failed_at_node", "sent", "lost"))
        shown, clicked, seen = known.shown, known.clicked, known.seen
        if feedback.shown is not None:
            check_distinct(feedback.shown, "shown")
            shorter, shown = sorted((shown or [], list(map(str, feedback.shown))), key=len)
            if shown[: len(shorter)] != shorter or not {*(clicked or ()), *(known.outcomes or ())} <= set(
                shown
            ):
                raise Error("feedback_conflict", "`shown` contradicts the earlier feedback on this decision")
        if feedback.clicked is not None:
            clicked = sorted({*map(str, feedback.clicked), *(clicked or ())})
            if feedback.clicked:
                order = list(map(str, decision.arms.ids)) if shown is None else shown
                check_among(feedback.clicked, order[: feedback.seen], "clicked")
        if feedback.seen is not None:
            seen = max(feedback.seen, seen or 0)
        return Report(clicked, seen, shown=shown)

    def _examined(self, decision: Decision, report: Report) -> Sequence[Examined]:
        order = decision.arms.ids if report.shown is None else report.shown
        if decision.reading and report.seen is None and (clicks := clicks_in(decision, report)) is not None:
            results = _weighed(decision, decision.reading, report, clicks)
        elif not (report.clicked or report.outcomes is not None):
            results = run_of(len(order) if report.seen is None else min(report.seen, len(order)), 0.0)
        else:
            values = dict.fromkeys(report.clicked or (), 1.0)
            values = (report.outcomes or {}) | values  # no outcome is larger than a click
            given = {at: values[key] for at, key in enumerate(map(str, order)) if key in values}
            passed = dict.fromkeys(range(_depth(decision, report, order)), 0.0)
            results = [Examined(at, at, outcome) for at, outcome in sorted((passed | given).items())]
        return in_decision(decision, report, results)

    def count_reading(
        self, curve: ReadingCurve, decision: Decision, report: Report | None, sign: float
    ) -> None:
        report = report or SILENCE
        clicks = clicks_in(decision, report)
        curve.told = curve.told + 1 if report.seen is not None or clicks is None else 0
        if report.seen != 0 and clicks is not None:
            order, estimates = _by_position(decision, report)
            where = {
                at: clicks[key] for at, key in enumerate(map(str, order) if clicks else ()) if key in clicks
            }
            curve.count(estimates, where, sign)

    def says_stopped(self, report: Report | None) -> bool:
        return report is not None and bool(
            report.clicked or (report.outcomes and any(report.outcomes.values()))
        )

    def reward(self, stops: Stops, discount: float) -> float:
        """γ^position of the first click, or 0."""
        return discounted(stops, discount)


def clicks_in(decision: Decision, report: Report) -> dict[str, float] | None:
    """The clicks that a report tells of, by id and size. None if it only lists what was observed.

    Where silence means no click, outcomes that name only some items, and only successes, are clicks.
    """
    outcomes, clicks = report.outcomes, dict.fromkeys(report.clicked or (), 1.0)
    if outcomes is None:
        return clicks
    size = len(decision.arms.ids if report.shown is None else report.shown)
    if decision.learns_silence and 0 < len(outcomes) < size and all(outcomes.values()):
        return outcomes | clicks
    return None if report.clicked is None else clicks


def _by_position(decision: Decision, report: Report) -> tuple[Sequence[Id], Sequence[float | None]]:
    """The ids as they were shown, and the estimates of those that the model chose."""
    if report.shown is None:
        return decision.arms.ids, decision.estimates
    estimates = dict(zip(map(str, decision.arms.ids), decision.estimates, strict=True))
    return report.shown, [*map(estimates.get, report.shown)]


def _weighed(
    decision: Decision, reading: Reading, report: Report, clicks: dict[str, float]
) -> list[Examined]:
    """Every position, where one that nothing is said of counts by its chance of having been read."""
    results, clicks_above, outcomes = [], 0, (report.outcomes or {}) | clicks
    for at, (each, estimate) in enumerate(zip(*_by_position(decision, report), strict=True)):
        if outcomes and (key := str(each)) in outcomes:
            results.append(Examined(at, at, outcomes[key]))
            clicks_above += key in clicks
        elif weight := reading.weight(at, clicks_above, estimate or 0.0):
            results.append(Examined(at, at, 0.0, weight))
    return results


def _depth(decision: Decision, report: Report, order: Sequence[Id]) -> int:
    """How many positions count as passed over, unless they have an outcome of their own."""
    if (clicks := clicks_in(decision, report)) is None:
        return 0 if report.seen is None else min(report.seen, len(order))
    last = max((at + 1 for at, each in enumerate(order) if str(each) in clicks), default=0)
    if report.seen is None:
        return last or len(order)
    return max(last, min(report.seen, len(order)))


def in_decision(decision: Decision, report: Report, by_position: Sequence[Examined]) -> Sequence[Examined]:
    """Point each result at its arm. An id that was shown but not chosen is left out."""
    if (shown := report.shown) is None:
        return by_position
    arm_of = {str(each): arm for arm, each in enumerate(decision.arms.ids)}
    return [each._replace(arm=arm_of[key]) for each in by_position if (key := shown[each.position]) in arm_of]


def competing(catalogue: Catalogue, given: Inline | None, exclude: list[Id]) -> tuple[Arms, Rows]:
    """The candidates of a list, and those of their rows that are not excluded."""
    if given is not None:
        rows = np.arange(len(given.arms))
        return given.arms, rows[~np.isin(given.arms.keys, keys_of(exclude))] if exclude else rows
    if not catalogue.row_of:
        raise Error("no_items", "The model's catalogue is empty; send `items`, or store some first")
    rows = catalogue.live
    if exclude:
        excluded = catalogue.find(exclude)
        rows = np.delete(rows, rows.searchsorted(excluded[excluded >= 0]))
    return catalogue, rows


def _choose_list(score: Scorer, arms: Arms, rows: Rows, k: int, draw: Draw, random_rate: float) -> Chosen:
    """The k best, but each position goes with chance `random_rate` to any arm that is left."""
    scores = score(arms, rows, k)
    best = best_list(scores.score, arms.keys, scores.rows, draw.salt, k)
    if not random_rate:
        return Chosen(arms.take(scores.rows[best]), scores.estimate[best], scores.score[best])

    # The first unused arm of a random order is uniform among those that are left.
    ranked = iter(scores.rows[best].tolist())
    shuffled = iter(rows[draw.rng.choice(len(rows), len(best), replace=False)].tolist())
    picks: dict[int, float] = {}
    favourite = -1
    for is_random in (draw.rng.random(len(best)) < random_rate).tolist():
        if favourite < 0 or favourite in picks:
            favourite = next(row for row in ranked if row not in picks)
        pick = next(row for row in shuffled if row not in picks) if is_random else favourite
        picks[pick] = random_rate / (len(rows) - len(picks)) + (1 - random_rate) * (pick == favourite)
    picked = np.array(list(picks), np.intp)
    if len(scores.rows) < len(rows):
        scores = score(arms, np.sort(picked), None)
    at = scores.rows.searchsorted(picked)
    return Chosen(arms.take(picked), scores.estimate[at], scores.score[at], list(picks.values()))


def _baseline_list(score: Scorer, arms: Arms, rows: Rows, k: int, baseline: list[Id] | None) -> Chosen:
    """The first k of the `baseline` ids that compete, or of the candidates."""
    if baseline is not None:
        wanted = keys_of(baseline)
        rows = rows[np.isin(arms.keys[rows], wanted)]
        row_of = dict(zip(arms.keys[rows].tolist(), rows.tolist(), strict=True))
        rows = np.array([row_of[key] for key in dict.fromkeys(wanted.tolist()) if key in row_of], np.intp)
    return scored(score, arms.take(rows[:k]))
