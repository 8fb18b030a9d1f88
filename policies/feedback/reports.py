"""What is known of a decision: its merged feedback, and the log entry that records a change of it."""

from collections.abc import Sequence

import msgspec

from ...protocol import Error, Feedback, Id, Observe
from ...protocol.errors import quote
from ..decision import Decision


class Report(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """All the feedback on one decision so far. The order in which it came makes no difference."""

    clicked: list[str] | None = None  # sorted
    seen: int | None = None
    delivered: bool | None = None
    failed_at: str | None = None
    shown: list[str] | None = None
    outcomes: dict[str, float] | None = None
    is_silence: bool = False
    failed_at_node: str | None = None
    sent: int | None = None
    lost: int = 0  # in all
    lost_at: dict[str, int] | None = None  # those of them whose link is known
    backups: "list[Report] | None" = None  # of a route's other paths


SILENCE = Report(clicked=[], delivered=True, is_silence=True)
"""What a decision with no feedback is taken to say: its cascade ran to the end."""


class Lesson(msgspec.Struct, frozen=True, array_like=True, tag=1, gc=False):
    """A log entry: what is known of a decision went from `before` to `after`. No `after` means silence."""

    decision: Decision
    before: Report | None  # None if nothing has been learned from the decision yet
    after: Report | None
    # For monitoring, by Redis's clock: when it was decided, and up to when decisions have had their grace.
    decided_ms: float = 0
    graced_ms: float = 0

    @property
    def is_first_feedback(self) -> bool:
        return self.after is not None and (self.before is None or self.before.is_silence)

    def of_backups(self) -> "list[Lesson]":
        """What it says of each of a route's backups."""
        if self.after is None or not (afters := self.after.backups):
            return []
        befores = (self.before and self.before.backups) or [None] * len(afters)
        pairs = enumerate(zip(befores, afters, strict=True), 1)
        return [Lesson(self.decision.backup(number), *pair) for number, pair in pairs if pair[0] != pair[1]]


def check_fields(feedback: Feedback | Observe, kind: str, own: Sequence[str], foreign: Sequence[str]) -> None:
    """Refuse feedback that has a `foreign` field, or none of its `own`."""
    for field in foreign:
        if getattr(feedback, field, None) is not None:
            raise Error("wrong_kind", f"`{field}` is not feedback on a {kind}; send `{own[0]}` or `{own[1]}`")
    for field in own:
        if getattr(feedback, field, None) is not None:
            return
    raise Error("invalid_feedback", f"The feedback says nothing; send `{own[0]}`, `{own[1]}` or `{own[2]}`")


def check_among(ids: list[str] | list[Id], shown: list[str], field: str) -> None:
    if strangers := set(map(str, ids)).difference(shown):
        raise Error(
            "invalid_feedback", f"`{field}` names {quote(min(strangers))}, which is not among {quote(shown)}"
        )
