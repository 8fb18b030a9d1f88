"""What is wrong, in plain words."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from ..storage.health import Health
from .summaries import Reading

_ENOUGH = 20  # decisions with no feedback, or times as many as there usually are between two reports
_PATIENCE_S = 60.0
_IDLE_S = 900.0
_ENOUGH_OUTCOMES = 500


class Notice(msgspec.Struct, frozen=True):
    level: Literal["problem", "note"]
    title: str
    text: str


def about_redis(health: Health) -> Iterator[Notice]:
    if 0 < 0.9 * health.max_memory_bytes < (health.used_memory_bytes or 0):
        yield Notice(
            "problem",
            "Redis is nearly full",
            "Once it is, nothing is recorded or learned. Raise its maxmemory, or lower a model's "
            "feedback_window_s or log_retention_mb.",
        )
    if health.persistence == "none":
        yield Notice(
            "note",
            "Redis keeps no append-only file",
            "A crash of Redis would lose what was learned. Set appendonly yes and appendfsync always.",
        )


def about_model(reading: Reading, now_s: float) -> Iterator[Notice]:
    summary, progress = reading.summary, reading.progress
    if summary is None or progress is None:
        return
    settings, policy = summary.settings, summary.tally.sides[0]
    unanswered, waited_s = int(reading.decisions - progress.fed_after), now_s - progress.waiting_s
    usual = max(progress.fed_after / max(summary.feedback, 1), 1)
    if unanswered >= _ENOUGH * usual and waited_s > min(window_s := settings.feedback_window_s, _PATIENCE_S):
        effect = "nothing" if settings.on_silence == "ignore" else f"each as '{settings.on_silence}'"
        yield Notice(
            "problem",
            "Feedback has stopped" if summary.feedback else "No feedback has come",
            f"The last {unanswered:,} decisions got none in {_span(waited_s)}, and the model learns "
            f"{effect}. Check that the application calls /feedback within {_span(window_s)}.",
        )
    elif policy.outcomes >= _ENOUGH_OUTCOMES and policy.reward < 1e-6:
        event = "a click" if settings.kind == "list" else "a delivery"
        yield Notice(
            "problem",
            "Nothing has succeeded yet",
            f"None of {policy.outcomes:,.0f} decisions led to {event}. Check what the feedback reports.",
        )
    if (lift := summary.tally.lifts(settings).get("reward")) and lift.high < 0:
        yield Notice(
            "problem",
            "The baseline is doing better",
            f"The policy earns {lift.policy:.3f} a decision, and the baseline {lift.baseline:.3f}. That is "
            "usual while a model is young; if it lasts, give it the features that the baseline uses.",
        )
    if progress.decided_s and (idle_s := now_s - progress.decided_s) > _IDLE_S:
        yield Notice("note", "No traffic", f"The last decision was {_span(idle_s)} ago.")


def _span(seconds: float) -> str:
    for unit, length_s in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds / length_s:.0f} {unit}"
    return f"{seconds:.3g} s"
