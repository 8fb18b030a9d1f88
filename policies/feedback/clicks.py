"""Feedback on a list: how reports merge, and what they say was examined."""

from collections.abc import Sequence

from ...protocol import Error, Feedback, Id, Observe
from ...protocol.settings import EARNED
from ..catalogue.arms import check_distinct
from ..decision import Decision
from .cascade import Examined, run_of
from .reading import Reading
from .reports import Report, check_among, check_fields

_OWN = ("clicked", "seen", "outcomes")
_FOREIGN = ("failed_at", "delivered", "failed_at_node", "sent", "lost")


def merged(decision: Decision, known: Report, feedback: Feedback | Observe) -> Report:
    """All but `outcomes`. An item that has earned something was clicked."""
    if decision.observed:
        check_fields(feedback, "list", _OWN, _FOREIGN)
    else:
        check_fields(feedback, "list", (*_OWN, "shown", "earned"), (*_FOREIGN, "path"))
    if (
        isinstance(feedback, Feedback)
        and feedback.earned is not None
        and not (decision.visit and decision.visit.value == EARNED)
    ):
        raise Error(
            "invalid_feedback", "`earned` is for a decision whose `value` is 'earned'; set that first"
        )
    shown, clicked, seen = known.shown, known.clicked, known.seen
    if feedback.shown is not None:
        check_distinct(feedback.shown, "shown")
        shorter, shown = sorted((shown or [], list(map(str, feedback.shown))), key=len)
        if shown[: len(shorter)] != shorter or not {*(clicked or ()), *(known.outcomes or ())} <= set(shown):
            raise Error("feedback_conflict", "`shown` contradicts the earlier feedback on this decision")
    for field, ids in (("clicked", feedback.clicked), ("earned", getattr(feedback, "earned", None))):
        if ids is not None:
            clicked = sorted({*map(str, ids), *(clicked or ())})
        if ids:
            order = list(map(str, decision.arms.ids)) if shown is None else shown
            check_among([*ids], order[: feedback.seen], field)
    if feedback.seen is not None:
        seen = max(feedback.seen, seen or 0)
    return Report(clicked, seen, shown=shown)


def clicked_in(report: Report | None) -> set[str]:
    """The ids with a click, or with an outcome above 0."""
    if report is None:
        return set()
    return {*(report.clicked or ()), *(key for key, outcome in (report.outcomes or {}).items() if outcome)}


def examined(decision: Decision, report: Report) -> Sequence[Examined]:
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
    return _in_decision(decision, report, results)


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


def by_position(decision: Decision, report: Report) -> tuple[Sequence[Id], Sequence[float | None]]:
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
    for at, (each, estimate) in enumerate(zip(*by_position(decision, report), strict=True)):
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


def _in_decision(decision: Decision, report: Report, results: Sequence[Examined]) -> Sequence[Examined]:
    """Point each result at its arm. An id that was shown but not chosen is left out."""
    if (shown := report.shown) is None:
        return results
    arm_of = {str(each): arm for arm, each in enumerate(decision.arms.ids)}
    return [each._replace(arm=arm_of[key]) for each in results if (key := shown[each.position]) in arm_of]
