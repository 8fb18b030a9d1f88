"""What a model's log says of how it is doing. Every worker derives the same, and snapshots store it."""

from bisect import bisect
from collections import deque
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, cast

import msgspec
from msgspec import Meta, field

from ...policies import Decision
from ...policies.feedback.reports import Lesson, Report
from ...policies.tasks import TASKS
from ...protocol import Error, Settings
from ...protocol.messages import Count
from ...protocol.settings import Share
from ..engine.model_copy import ModelCopy
from .lift import Lift, Sample, lift

STOPS = (*map(str, range(1, 11)), "later", "none")
"""Where a cascade may stop: at a position counted from 1, further down, or nowhere."""

# Finer at both ends, since clicks are rare and links are reliable.
_EDGES = (0.003, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.997)
_BINS = len(_EDGES) + 1
_LATER = STOPS.index("later")
_GROUPS = 64
_RECENT, _RECENT_BYTES = 64, 2**16

Sum = Annotated[float, Meta(ge=-1e18, le=1e18)]  # adding 1 to the largest leaves it as it is
Binned = Annotated[list[Sum], Meta(min_length=_BINS, max_length=_BINS)]
ByStop = Annotated[list[Sum], Meta(min_length=len(STOPS), max_length=len(STOPS))]


class Side(msgspec.Struct, array_like=True, gc=False):
    """The decisions of the policy, or of the baseline, whose outcome is known."""

    outcomes: Sum = 0.0
    reward: Sum = 0.0  # γ^position of the first click, or 1 for a delivery
    reward_squares: Sum = 0.0
    first: Sum = 0.0  # success at the first position
    first_squares: Sum = 0.0

    def add(self, sign: float, reward: float, first: float) -> None:
        self.outcomes += sign
        self.reward += sign * reward
        self.reward_squares += sign * reward * reward
        self.first += sign * first
        self.first_squares += sign * first * first

    def samples(self, groups: Iterable["Side"] = ()) -> tuple[Sample, Sample]:
        parts = [group.samples() for group in groups]
        return (
            Sample(self.outcomes, self.reward, self.reward_squares, [each[0] for each in parts]),
            Sample(self.outcomes, self.first, self.first_squares, [each[1] for each in parts]),
        )


Groups = dict[Annotated[int, Meta(ge=0, lt=_GROUPS)], Side]


def _sides() -> tuple[Side, Side]:
    return Side(), Side()


class Tally(msgspec.Struct, dict=True):
    """A pair of sides is the policy's, then the baseline's."""

    silent: Sum = 0.0
    sides: tuple[Side, Side] = field(default_factory=_sides)
    stops: ByStop = field(default_factory=lambda: [0.0] * len(STOPS))
    # Examined positions by their estimate: how many, the sum of their estimates, and of their outcomes.
    trials: Binned = field(default_factory=lambda: [0.0] * _BINS)
    predicted: Binned = field(default_factory=lambda: [0.0] * _BINS)
    actual: Binned = field(default_factory=lambda: [0.0] * _BINS)
    # Pooling over different holdouts would weigh good and bad days differently on the two sides.
    holdout: Share = 0.0
    compared: tuple[Side, Side] = field(default_factory=_sides)  # the decisions from version `since` on
    groups: tuple[Groups, Groups] = field(default_factory=lambda: ({}, {}))  # the same, by a hash of `unit`
    since: Count = 0
    unseen: Count = 0  # no lesson so far was about a decision of this version or a later one

    @staticmethod
    def load(attachments: Mapping[str, bytes]) -> "Tally":
        try:
            stored = attachments.get("tally")
            return msgspec.msgpack.decode(stored, type=Tally) if stored else Tally()
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Error("invalid_snapshot", f"The snapshot is damaged: {error}") from None

    def attachments(self) -> dict[str, bytes]:
        return {"tally": msgspec.msgpack.encode(self)}

    @cached_property
    def recent(self) -> deque[Decision]:
        """The latest decisions that were learned from, but for huge ones. They are not stored."""
        return deque(maxlen=_RECENT)

    def count(self, lesson: Lesson, settings: Settings) -> None:
        decision = lesson.decision
        if settings.holdout != self.holdout:
            self.holdout, self.compared, self.since = settings.holdout, _sides(), self.unseen
            self.groups = {}, {}
        if decision.version >= self.unseen:
            self.unseen = decision.version + 1
        if lesson.before is not None:
            self._add(-1.0, decision, lesson.before)
        elif len(decision.arms.matrix) < _RECENT_BYTES:
            self.recent.append(decision)
        self.silent += (lesson.after is None) - (lesson.before is not None and lesson.before.is_silence)
        self._add(1.0, decision, lesson.after)

    def _add(self, sign: float, decision: Decision, report: Report | None) -> None:
        task, estimates = TASKS[decision.kind], decision.estimates
        results, trials, predicted, actual = (
            task.examined(decision, report),
            self.trials,
            self.predicted,
            self.actual,
        )
        for arm, _, outcome, weight in results:
            at, weight = bisect(_EDGES, estimate := estimates[arm]), sign * weight
            trials[at] += weight
            predicted[at] += weight * estimate
            if outcome:
                actual[at] += weight * outcome
        if decision.observed or not results:
            return
        stops = task.stops([(each.position, each.outcome) for each in results])
        self.stops[-1] += sign
        for position, chance in stops:
            self.stops[min(position, _LATER)] += sign * chance
            self.stops[-1] -= sign * chance
        says_delivered = report is not None and report.delivered and not report.is_silence
        reward = 1.0 if says_delivered else task.objective(stops, decision.discount)
        first = results[0].outcome if results[0].position == 0 else 0.0
        self.sides[decision.holdout].add(sign, reward, first)
        if self.holdout and decision.version >= self.since:
            self.compared[decision.holdout].add(sign, reward, first)
            if decision.unit is not None:
                self.groups[decision.holdout].setdefault(decision.unit % _GROUPS, Side()).add(
                    sign, reward, first
                )

    def lifts(self, settings: Settings) -> dict[str, Lift]:
        """In "reward" and, for lists, at the "first_position", once both sides have an outcome."""
        measures = ("reward", "first_position") if settings.kind == "list" else ("reward",)
        sides = zip(self.compared, self.groups, strict=True)
        found = map(lift, *(side.samples(groups.values()) for side, groups in sides))
        is_current = settings.holdout == self.holdout
        return {name: each for name, each in zip(measures, found, strict=False) if each and is_current}


def tally_of(copy: ModelCopy) -> Tally:
    return cast(Tally, copy.follower)
