"""What a model's log says of how it is doing. Every worker derives the same, and snapshots store it.

A click is often learned before the silences of its time, so a rate over all lessons would flatter a list and
slander a route. The latest decisions are therefore kept apart, in cohorts by the time they were made, and a
cohort counts only once all its decisions have had their time.
"""

from bisect import bisect
from collections import deque
from collections.abc import Mapping
from functools import cached_property
from typing import cast

import msgspec
from msgspec import field

from ...policies import Decision
from ...policies.behaviour.visit import key_of
from ...policies.feedback.reports import Lesson, Report
from ...policies.tasks import TASKS
from ...protocol import Error, Settings, limits
from ...protocol.fields import Count, Share
from ..engine.model_copy import ModelCopy
from .lift import Lift, design_effect, lift
from .outcomes import EDGES, GROUPS, STOPS, Outcomes, Side, Sum, side_in

_LATER = STOPS.index("later")
_RECENT, _RECENT_BYTES = 64, 2**16
_LEAST_COHORT_MS = 1_000
_COHORTS = 4  # in a steady grace, however long


def is_valued(settings: Settings) -> bool:
    return settings.value is not None or settings.cost is not None


def _objective(settings: Settings) -> str:
    return f"{settings.value!r} {settings.cost!r}" if is_valued(settings) else ""


class Cohort(Outcomes, kw_only=True):
    """The decisions from `start_ms` until the next cohort's."""

    start_ms: Sum
    latest_ms: Sum  # of those that it holds
    end_ms: Sum  # from then on, a decision opens the next cohort


class Tally(Outcomes, dict=True):
    """Its own sums are of the decisions up to `folded_ms`, and the `cohorts` hold the later ones."""

    folded_ms: Sum = 0.0
    cohorts: list[Cohort] = field(default_factory=list)
    # A comparison holds under these settings. Pooling over others would weigh days differently on each side.
    holdout: Share = 0.0
    on_silence: str | None = None
    objective: str = ""
    since: Count = 0  # it covers the decisions of this version and later ones
    unseen: Count = 0  # no lesson so far was about a decision of this version or a later one
    rates_ms: Sum = 0.0  # rates from before this time are of another objective, or of other outcomes
    names: list[str] = field(default_factory=list)  # of the placements that are counted
    least: Sum = 0.0  # the range of the rewards so far, if the objective is a value
    most: Sum = 0.0

    def __post_init__(self) -> None:
        self._settings: Settings | None = None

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
        decision, before, after = lesson.decision, lesson.before, lesson.after
        if settings is not self._settings:
            self._follow(settings, lesson.decided_ms)
        if decision.version >= self.unseen:
            self.unseen = decision.version + 1
        sums = self._cohort(lesson) if lesson.decided_ms > self.folded_ms else self
        sums.lessons += 1
        if before is not None:
            self._add(sums, -1.0, decision, before)
            sums.silent -= before.is_silence
        elif len(decision.arms.matrix) < _RECENT_BYTES:
            self.recent.append(decision)
        if after is None:
            sums.silent += 1
        self._add(sums, 1.0, decision, after)

    def erase(self, user: int) -> None:
        for decision in [each for each in self.recent if each.visit and key_of(each.visit.mark) == user]:
            self.recent.remove(decision)

    def is_current(self, settings: Settings) -> bool:
        """Whether the comparison is under these settings."""
        is_same = self.holdout == settings.holdout and self.objective == _objective(settings)
        return is_same and self.on_silence in (None, settings.on_silence)

    def _follow(self, settings: Settings, time_ms: float) -> None:
        if not self.is_current(settings):
            self.since = self.unseen
            for sums in (self, *self.cohorts):
                sums.restart_comparison()
        if self.objective != (objective := _objective(settings)):
            self.least = self.most = 0.0
        if self.unseen and (
            self.objective != objective or self.on_silence not in (None, settings.on_silence)
        ):
            self.rates_ms = time_ms
        self.holdout, self.on_silence, self.objective = settings.holdout, settings.on_silence, objective
        self._settings = settings

    def _cohort(self, lesson: Lesson) -> Cohort:
        cohorts, time_ms = self.cohorts, lesson.decided_ms
        if not cohorts or time_ms >= cohorts[-1].end_ms:
            while cohorts and cohorts[0].latest_ms < lesson.graced_ms:
                self.merge(oldest := cohorts.pop(0))
                self.folded_ms = oldest.latest_ms
            width_ms = max((time_ms - cohorts[0].start_ms) / _COHORTS if cohorts else 0, _LEAST_COHORT_MS)
            cohorts.append(Cohort(start_ms=time_ms, latest_ms=time_ms, end_ms=time_ms + width_ms))
        at = len(cohorts) - 1
        while at and time_ms < cohorts[at].start_ms:
            at -= 1
        if time_ms > (cohort := cohorts[at]).latest_ms:
            cohort.latest_ms = time_ms
        return cohort

    def _add(self, sums: Outcomes, sign: float, decision: Decision, report: Report | None) -> None:
        task, estimates = TASKS[decision.kind], decision.estimates
        results, passing, stopping = task.examined(decision, report), 1.0 - task.stopping_outcome, []
        trials, predicted, actual = sums.trials, sums.predicted, sums.actual
        for arm, position, outcome, weight in results:
            at, weight = bisect(EDGES, estimate := estimates[arm]), sign * weight
            trials[at] += weight
            predicted[at] += weight * estimate
            if outcome:
                actual[at] += weight * outcome
            if outcome != passing:
                stopping.append((position, outcome))
        if decision.observed or not results:
            return
        stops, missed = task.stops(stopping) if stopping else [], 1.0
        for position, chance in stops:
            sums.stops[min(position, _LATER)] += sign * chance
            missed -= chance
        sums.stops[-1] += sign * missed
        if report is not None and report.delivered and not report.is_silence:
            reward = success = 1.0
        elif stops:
            reward, success = task.objective(stops, decision.discount), missed if passing else 1 - missed
        else:
            reward = success = passing
        if self.objective:
            reward = self._worth(decision, report, success)
        first = results[0].outcome if results[0].position == 0 else 0.0

        sums.sides[side := decision.holdout].add(sign, reward, first, success)
        if decision.version < self.since:
            return
        if self.holdout:
            sums.compared[side].add(sign, reward, first, success)
            if decision.unit is not None:
                side_in(sums.groups[side], decision.unit % GROUPS).add(sign, reward, first, success)
        if placement := decision.visit and decision.visit.placement:
            if len(self.names) < limits.PLACEMENTS and placement not in self.names:
                self.names.append(placement)
            if placement in self.names:
                side_in(sums.placements[side], placement).add(sign, reward, first, success)

    def _worth(self, decision: Decision, report: Report | None, success: float) -> float:
        if decision.kind == "list":
            worth = TASKS["list"].worth(decision, report)
        else:
            value = decision.route and decision.route.value
            worth = success * (1.0 if value is None else value) - sum(decision.costs or ())
        self.least, self.most = min(self.least, worth), max(self.most, worth)
        return worth

    def until(self, time_ms: float) -> "Tally":
        """A copy with no cohorts, whose sums take in those that hold only decisions from before that time."""
        empty = msgspec.structs.asdict(Outcomes())
        counted = msgspec.structs.replace(self, cohorts=[], **empty)
        for sums in (self, *(each for each in self.cohorts if each.latest_ms < time_ms)):
            counted.merge(sums)
        return counted

    def lifts(self, settings: Settings) -> dict[str, Lift]:
        """In "reward", the model's objective, and in one more measure, once both sides have an outcome."""
        more = ["success"] if is_valued(settings) else ["first_position"] if settings.kind == "list" else []
        found = {}
        for measure in ["reward", *more] if self.is_current(settings) else ():
            pairs = zip(self.compared, self.groups, strict=True)
            policy, baseline = (side.sample(measure, groups.values()) for side, groups in pairs)
            if each := lift(policy, baseline, self._range(measure)):
                found[measure] = each
        return found

    def placement_lift(self, placement: str) -> Lift | None:
        """Units are not grouped within a placement, so the interval widens as the whole model's does."""
        policy, baseline = (each.get(placement, Side()).sample("reward") for each in self.placements)
        pairs = zip(self.compared, self.groups, strict=True)
        wholes = [side.sample("reward", groups.values()) for side, groups in pairs]
        bounds = self._range("reward")
        return lift(policy, baseline, bounds, design_effect(wholes, bounds))

    def _range(self, measure: str) -> tuple[float, float]:
        is_value = measure == "reward" and self.objective and self.least < self.most
        return (self.least, self.most) if is_value else (0.0, 1.0)


def tally_of(copy: ModelCopy) -> Tally:
    return cast(Tally, copy.follower)
