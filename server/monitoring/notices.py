"""What is wrong, in plain words."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

import msgspec

from ..storage.database import Full, Unreachable
from ..storage.health import Health
from .summaries import Reading, Summary
from .trend import Trend
from .workers import Counters

_PATIENCE_S = 60.0
_IDLE_S = 900.0
_ENOUGH_OUTCOMES = 500
_ENOUGH_REFUSALS, _REFUSED_SHARE = 10, 0.05
_MENDS = {
    "invalid_request": "A field is misspelt, missing or of the wrong type",
    "no_items": "The catalogue is empty, and the requests bring no `items`",
    "unknown_node": "They name a node that the graph lacks",
    "no_route": "No path joins their nodes",
    "wrong_kind": "They are meant for another kind of model",
    "unknown_decision": "It comes after `feedback_window_s`, or with another id",
    "broken_model": "The model cannot be loaded; restore it, or delete it",
    "unavailable": "Redis does not take writes",
}


class Notice(msgspec.Struct, frozen=True):
    level: Literal["problem", "note"]
    code: str  # stable, for metrics
    title: str
    text: str


def about_writes(failure: Unreachable) -> Notice:
    if isinstance(failure, Full):
        text = (
            "Decisions are answered but not recorded, and feedback is refused. Raise its maxmemory, or lower "
            "a model's `feedback_window_s` or `log_retention_mb`."
        )
        return Notice("problem", "redis_full", "Redis is full", text)
    text = f"Feedback is refused: {failure.cause}."
    return Notice("problem", "redis_read_only", "Redis does not confirm writes", text)


def about_redis(health: Health, is_full: bool = False) -> Iterator[Notice]:
    if not is_full and 0 < 0.9 * health.max_memory_bytes < (health.used_memory_bytes or 0):
        text = (
            "Once it is, nothing is recorded or learned. Raise its maxmemory, or lower a model's "
            "`feedback_window_s` or `log_retention_mb`."
        )
        yield Notice("problem", "redis_nearly_full", "Redis is nearly full", text)
    if health.persistence == "none":
        text = "A crash of Redis would lose what was learned. Set appendonly yes and appendfsync always."
        yield Notice("note", "no_persistence", "Redis keeps no append-only file", text)


def about_strays(workers: list[Counters], now_s: float) -> Iterator[Notice]:
    """Refused calls that cannot be put down to a model."""
    counts: Counter[str] = Counter()
    for worker in workers:
        counts.update({code: run.count for code, run in worker.strays.items() if run.is_on(now_s)})
    if counts:
        causes = ", ".join(f"{count:,} with `{code}`" for code, count in counts.most_common())
        text = f"This server has lately refused {causes}. Each reply's `detail` names the cause."
        yield Notice("note", "strays", "Some calls reach no model", text)


def about_model(reading: Reading, now_s: float) -> Iterator[Notice]:
    """The most urgent first."""
    if reading.damage:
        yield Notice("problem", "damaged", "The model is damaged", f"{reading.damage}.")
    yield from _refusals(reading)
    if unrecorded := reading.lately.unrecorded:
        text = f"Redis did not store {unrecorded:,.0f} in the last few minutes, so they teach nothing."
        yield Notice("problem", "unrecorded", "Decisions went unrecorded", text)
    if summary := reading.summary:
        if fault := _one_sided(summary) or _few_reports(summary, now_s) or _few_successes(summary, now_s):
            yield fault
        elif (lift := summary.lifts.get("reward")) and lift.high < 0:
            text = (
                f"The policy earns {lift.policy:.3g} a decision, and the baseline {lift.baseline:.3g}. That "
                "is usual while a model is young; if it lasts, give it the features that the baseline uses."
            )
            yield Notice("problem", "worse_than_baseline", "The baseline is doing better", text)
    if reading.decided_s and (idle_s := now_s - reading.decided_s) > _IDLE_S:
        yield Notice("note", "idle", "No traffic", f"The last decision was {_span(idle_s)} ago.")


def _refusals(reading: Reading) -> Iterator[Notice]:
    lately, fed = reading.lately, reading.summary.feedback if reading.summary else 0
    for what, code, refused, accepted, ever in (
        ("decisions", reading.refusals[0], lately.refused_decisions, lately.decisions, reading.decisions),
        ("feedback", reading.refusals[1], lately.refused_feedback, lately.feedback, fed),
    ):
        calls = refused + accepted + (lately.unrecorded if what == "decisions" else 0)
        is_common = refused >= max(_ENOUGH_REFUSALS, _REFUSED_SHARE * calls) or 0 < refused == calls
        if code and (is_common or not ever):
            count = f"{refused:,.0f} of {calls:,.0f} in the last few minutes" if refused else "All so far"
            mend = _MENDS.get(code, "Its reply's `detail` names the cause")
            title = "Requests are refused" if what == "decisions" else "Feedback is refused"
            yield Notice("problem", f"refused_{what}", title, f"{count}, the latest with `{code}`. {mend}.")


def _one_sided(summary: Summary) -> Notice | None:
    if not summary.one_sided:
        return None
    if summary.settings.kind == "list":
        heard, unheard = "clicks", "that an item is not clicked"
        mend = 'Set `on_silence` to `no_click`, or report the others with `"clicked": []`'
    elif summary.one_sided == "stops":
        heard, unheard = "losses", "that a route delivers"
        mend = 'Set `on_silence` to `delivered`, or report the others with `"delivered": true`'
    else:
        heard, unheard = "deliveries", "that a link fails"
        mend = 'If silence may mean a loss, report it with `"delivered": false` or `failed_at`'
    text = (
        f"The {summary.tally.size:,.0f} reports tell of {heard}, and the {summary.unlearned:,.0f} decisions "
        f"without one are ignored. So the model can never learn {unheard}, and no rate or lift can be known. "
        f"{mend}."
    )
    return Notice("problem", "one_sided", f"Only {heard} are reported", text)


def _has_lapsed(trend: Trend, summary: Summary, now_s: float) -> bool:
    """For longer than reports take. Where silence is learned, the rates show it from then on."""
    patience_s = max(2 * summary.grace_s, _PATIENCE_S if summary.settings.on_silence == "ignore" else 0)
    patience_s = min(patience_s, summary.settings.feedback_window_s)
    return trend.lapsed_s is not None and now_s - trend.lapsed_s > patience_s


def _few_reports(summary: Summary, now_s: float) -> Notice | None:
    if not _has_lapsed(trend := summary.reports, summary, now_s):
        return None
    settings, lapse = summary.settings, trend.lapse
    if lapse.events >= 1:
        title, got = "Feedback has dropped", f"Only {lapse.events:,.0f}"
    else:
        title, got = "Feedback has stopped" if summary.feedback else "No feedback has come", "None"
    usual = f", where {_percent(trend.usual.share)} used to" if trend.usual.events else ""
    effect = (
        "nothing from silence" if settings.on_silence == "ignore" else f"silence as `{settings.on_silence}`"
    )
    text = (
        f"{got} of the last {lapse.trials:,.0f} decisions got any{usual}. The model learns {effect}. "
        f"Check that the application calls /feedback within {_span(settings.feedback_window_s)}."
    )
    return Notice("problem", "few_reports", title, text)


def _few_successes(summary: Summary, now_s: float) -> Notice | None:
    trend, is_list = summary.successes, summary.settings.kind == "list"
    event, lapse = "a click" if is_list else "a delivery", trend.lapse
    if trend.latest.trials >= _ENOUGH_OUTCOMES and trend.latest.events < 1e-6:
        text = (
            f"None of {trend.latest.trials:,.0f} decisions led to {event}. Check what the feedback reports."
        )
        return Notice("problem", "few_successes", "Nothing has succeeded yet", text)
    if trend.usual.events and _has_lapsed(trend, summary, now_s):
        text = (
            f"{max(lapse.events, 0):,.0f} of the last {lapse.trials:,.0f} decisions led to {event}, where "
            f"{_percent(trend.usual.share)} used to."
        )
        return Notice(
            "problem", "few_successes", f"{'Clicks' if is_list else 'Deliveries'} have dropped", text
        )
    return None


def _percent(share: float) -> str:
    return f"{100 * min(share, 1):.3g}%"


def _span(seconds: float) -> str:
    for unit, length_s in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds / length_s:.0f} {unit}"
    return f"{seconds:.3g} s"
