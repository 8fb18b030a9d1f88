"""The cascade: what the feedback on a decision says about each of its positions."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec

from ..protocol import Error, Feedback, Id, Observe
from ..protocol.errors import quote
from .arms import check_distinct
from .decision import Decision


class Report(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """All the feedback on one decision so far. The order in which it came makes no difference."""

    clicked: list[str] | None = None  # sorted
    seen: int | None = None
    delivered: bool | None = None
    failed_at: str | None = None
    shown: list[str] | None = None
    outcomes: dict[str, float] | None = None


_SILENCE = Report(clicked=[], delivered=True)


class Lesson(msgspec.Struct, frozen=True, array_like=True, tag=1, gc=False):
    """A log entry: what is known of a decision went from `before` to `after`. No `after` means silence."""

    decision: Decision
    before: Report | None
    after: Report | None


Examined = tuple[int, int, float, float]
"""An arm's index in its decision, its position as shown, its outcome, and the chance that it was examined."""


def merge(decision: Decision, before: Report | None, feedback: Feedback | Observe) -> Report:
    """The report with `feedback` added. Raises `Error` if that does not fit the decision or contradicts."""
    known, chosen = before or Report(), list(map(str, decision.arms.ids))
    if decision.nodes is None:
        own = (
            ("clicked", "seen", "outcomes") if decision.observed else ("clicked", "seen", "outcomes", "shown")
        )
        _check_fields(feedback, "list", own, ("failed_at", "delivered"))
        report = _merge_list(chosen, known, feedback)
    else:
        foreign = ("clicked", "seen") if decision.observed else ("clicked", "seen", "shown")
        _check_fields(feedback, "route", ("delivered", "failed_at", "outcomes"), foreign)
        report = _merge_route(chosen, known, feedback)
    if feedback.outcomes is None:
        return report
    _check_among(list(feedback.outcomes), report.shown or chosen, "outcomes")
    earlier = known.outcomes or {}
    outcomes = earlier | {
        str(key): max(value, earlier.get(str(key), 0)) for key, value in feedback.outcomes.items()
    }
    return msgspec.structs.replace(report, outcomes=outcomes)


def _check_fields(
    feedback: Feedback | Observe, kind: str, own: tuple[str, ...], foreign: tuple[str, ...]
) -> None:
    for field in foreign:
        if getattr(feedback, field) is not None:
            raise Error("wrong_kind", f"`{field}` is not feedback on a {kind}; send `{own[0]}` or `{own[1]}`")
    for field in own:
        if getattr(feedback, field) is not None:
            return
    raise Error("invalid_feedback", f"The feedback says nothing; send `{own[0]}`, `{own[1]}` or `{own[2]}`")


def _check_among(ids: list[str] | list[Id], shown: list[str], field: str) -> None:
    if strangers := set(map(str, ids)).difference(shown):
        raise Error(
            "invalid_feedback", f"`{field}` names {quote(min(strangers))}, which is not among {quote(shown)}"
        )


def _merge_list(chosen: list[str], known: Report, feedback: Feedback | Observe) -> Report:
    shown, clicked, seen = known.shown, known.clicked, known.seen
    if feedback.shown is not None:
        check_distinct(feedback.shown, "shown")
        given = list(map(str, feedback.shown))
        shorter, shown = sorted((shown or [], given), key=len)
        if shown[: len(shorter)] != shorter or not set(clicked or ()) <= set(shown):
            raise Error("feedback_conflict", "`shown` contradicts the earlier feedback on this decision")
    order = chosen if shown is None else shown
    if feedback.clicked is not None:
        clicked = sorted({*map(str, feedback.clicked), *(clicked or ())})
        if feedback.clicked:
            _check_among(feedback.clicked, order[: feedback.seen], "clicked")
    if feedback.seen is not None:
        seen = max(feedback.seen, seen or 0)
    return Report(clicked, seen, shown=shown, outcomes=known.outcomes)


def _merge_route(chosen: list[str], known: Report, feedback: Feedback | Observe) -> Report:
    delivered, failed_at = feedback.delivered, None
    if feedback.failed_at is not None:
        _check_among([feedback.failed_at], chosen, "failed_at")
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
        outcomes=known.outcomes,
    )


def change(lesson: Lesson) -> tuple[Sequence[Examined], Sequence[Examined]]:
    """What was known to be examined before the lesson, and what is after it."""
    decision, before = lesson.decision, lesson.before
    return () if before is None else examined(decision, before), examined(decision, lesson.after)


def examined(decision: Decision, report: Report | None) -> Sequence[Examined]:
    """The arms that were examined, in order. With no report, the cascade ran to its end."""
    report = report or _SILENCE
    order = decision.arms.ids if report.shown is None else report.shown
    if decision.nodes is None:
        results = _list_results(order, report)
    else:
        results = _route_results(order, decision.estimates, report)
    if outcomes := report.outcomes:
        given = {
            at: (at, at, outcomes[key], 1.0) for at, key in enumerate(map(str, order)) if key in outcomes
        }
        results = sorted(({each[0]: each for each in results} | given).values())
    if report.shown is None:
        return results
    index = {str(each): i for i, each in enumerate(decision.arms.ids)}
    return [(index[key], at, w, weight) for _, at, w, weight in results if (key := report.shown[at]) in index]


def _list_results(order: Sequence[Id], report: Report) -> Sequence[Examined]:
    if not report.clicked:
        depth = 0 if report.clicked is None and report.outcomes is not None else len(order)
        return _alike(depth if report.seen is None else min(report.seen, len(order)), 0.0)
    clicked = set(report.clicked)
    clicks = [at for at, each in enumerate(order) if str(each) in clicked]
    results = list(_alike(max(clicks[-1] + 1, min(report.seen or 0, len(order))), 0.0))
    for at in clicks:
        results[at] = (at, at, 1.0, 1.0)
    return results


@lru_cache(256)
def _alike(count: int, outcome: float) -> tuple[Examined, ...]:
    return tuple((at, at, outcome, 1.0) for at in range(count))


def _route_results(order: Sequence[Id], estimates: list[float], report: Report) -> Sequence[Examined]:
    if report.failed_at is not None:
        at = list(map(str, order)).index(report.failed_at)
        return [*_alike(at, 1.0), (at, at, 0.0, 1.0)]
    if report.delivered is not False:
        return _alike(len(order) if report.delivered else 0, 1.0)
    # Some link failed. Link i was the one if all before it held, and was examined if it or a later one was.
    blames, reach = [], 1.0
    for estimate in estimates:
        holds = min(max(estimate, 0.01), 0.999)  # no estimate is so sure that its link takes all or no blame
        blames.append(reach * (1 - holds))
        reach *= holds
    results, later, total = [], 0.0, sum(blames)
    for at in reversed(range(len(order))):
        if later := later + blames[at]:
            results.append((at, at, 1 - blames[at] / later, later / total))
    return results[::-1]
