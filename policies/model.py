"""The one object that decides and learns."""

import os
import secrets
from collections import deque
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest as hash64

from ..protocol import Error, Feedback, Id, Observe, Recommend, Settings, limits
from ..protocol.errors import quote
from ..protocol.items import Change, plain
from .base import Draw, Policy, Query, Scores
from .catalogue.arms import Arms
from .catalogue.features import Field, check_lengths
from .catalogue.items import Catalogue, Edit
from .catalogue.lengths import Lengths
from .decision import Decision
from .feedback.cascade import Examined
from .feedback.observations import observation
from .feedback.observed import Observed
from .feedback.reading import Reading, ReadingCurve
from .feedback.reports import Lesson, Report
from .feedback.track_record import TrackRecord
from .numeric.arrays import Floats, Rows
from .registry import make_policy
from .tasks import TASKS
from .tasks.task import Chosen, Inline, Question, Scorer, lay_over

LEARNER = 2
"""Raised by any change to what a log entry teaches. Workers share a model only if theirs are equal."""

_PRUNE_EVERY = 2**16
_canonical = msgspec.msgpack.Encoder(enc_hook=plain, order="sorted").encode


class Configure(msgspec.Struct, frozen=True, array_like=True, tag=3):
    """A log entry: new settings."""

    settings: Settings


class Held(msgspec.Struct, frozen=True, array_like=True, tag=4):
    """A log entry that teaches nothing. It puts on the chain that a report was stored for a later lesson."""


Entry = Lesson | Edit | Configure | Held


def fingerprint(request: Recommend) -> int:
    """Equal for requests that ask the same."""
    if isinstance(request, Observe) and request.outcomes:
        request = msgspec.structs.replace(request, outcomes={str(k): v for k, v in request.outcomes.items()})
    try:
        return hash64(_canonical(msgspec.structs.replace(request, decision_id=None, min_version=0))) >> 11
    except (OverflowError, TypeError, RecursionError) as error:
        raise Error("invalid_features", f"A feature cannot be stored: {error}") from None


class Model:
    """Joins a task, its catalogue or graph, a policy, and what that has learned.

    Only `apply` changes it. The other methods check a request and return the decision or log entry for it,
    so copies that apply the same entries in the same order stay equal.
    """

    def __init__(self, settings: Settings, policy: Policy[Any] | None = None) -> None:
        """A `policy` stands in for that of the settings, and need not be registered."""
        if settings.seed is None:
            settings = msgspec.structs.replace(settings, seed=secrets.randbits(48))
        self.settings, self.policy = settings, policy or make_policy(settings.policy)
        self.estimator = self.policy.estimator()
        self.task = TASKS[settings.kind]
        self.catalogue: Catalogue = self.task.catalogue()
        self.observed, self.curve, self.record = Observed(), ReadingCurve(), TrackRecord()
        # Lessons that a format-1 snapshot had counted but not yet learned, by the version they are due at.
        self.postponed: deque[tuple[int, Lesson]] = deque()
        self.lengths = Lengths(), Lengths()  # of the context's arrays, and of the items'
        self.version = 0
        self.edited = 0  # the version of the catalogue's last edit
        self.replaced = 0  # and of the last that replaced it
        self.feedback = 0
        self.observations = 0
        self._settled: tuple[tuple[Field, ...], ...] = ()  # the latest fields whose lengths are all fixed

    @property
    def reading(self) -> Reading | None:
        """How deep people read, if the policy allows for that and they do not simply read to the end."""
        return None if self.estimator.decay is None else self.curve.reading

    def decide(self, request: Recommend, given: Inline | None = None) -> Decision:
        """The list or route for a request. `given` is its `inline` candidates, if they are at hand."""
        settings, decision_id = self.settings, request.decision_id
        if decision_id is None:
            decision_id = os.urandom(10).hex()
        given = given or self.inline(request)
        draw, context, score = self._prepare(request, decision_id)
        unit = decision_id if request.unit is None else request.unit
        holdout = request.record and settings.holdout > 0 and self._is_held_out(unit)
        random_rate = self.policy.random_rate if request.record else 0.0
        question = Question(request, given, settings, score, draw, random_rate, holdout, self.record)
        chosen = self.task.choose(self.catalogue, question)
        return self._record(request, decision_id, draw, context, chosen, given, holdout)

    def observe(self, request: Observe, given: Inline | None = None) -> Lesson | None:
        """The lesson in someone else's choice, or None if it has been learned."""
        if request.decision_id is None:
            raise Error("invalid_request", "An observation needs a `decision_id`, so that it counts once")
        if earlier := self.observed.get(request.decision_id):
            if earlier != fingerprint(request):
                taken = quote(request.decision_id)
                raise Error("decision_conflict", f"`decision_id` {taken} names another observation")
            return None
        given = given or self.inline(request)
        draw, context, score = self._prepare(request, request.decision_id)
        if request.shown is not None:
            arms, rows = self.catalogue.overlay(list(request.shown), "shown")
            lay_over(arms, given)
        elif given and len(given.arms) <= limits.K:
            arms, rows = given
        else:
            raise Error("invalid_request", "An observation needs `shown`: up to 1,000 ids, in their order")
        chosen = self.task.follow(self.catalogue, request, score, arms, rows)
        decision = self._record(request, request.decision_id, draw, context, chosen, given, holdout=False)
        return Lesson(decision, None, self.task.merge(decision, None, request))

    def inline(self, request: Recommend) -> Inline | None:
        """The request's own items or edges, encoded. This is the slow part of a large request."""
        if given := self.task.inline(self.catalogue, request):
            self._check_item_lengths(given.arms)
        return given

    def _check_item_lengths(self, arms: Arms) -> None:
        check_lengths(arms.table.fields, self.lengths[1].fixed | dict(self.catalogue.table.fields), "item")

    def estimates(self, context: Arms, arms: Arms) -> Floats:
        """Each arm's chance of success, once it is examined."""
        query = Query(context, arms, np.arange(len(arms)), Draw(0, 0))
        return self.policy.score(self.estimator, query).estimate.clip(0, 1)

    def _prepare(self, request: Recommend, decision_id: Id) -> tuple[Draw, Arms, Scorer]:
        draw, context = Draw(self.settings.seed or 0, decision_id), Arms.of_context(request.context)
        check_lengths(context.table.fields, self.lengths[0].fixed, "context")

        is_conjunctive = not self.task.stopping_outcome
        rule = self.policy.score if request.record else self.policy.exploit

        def score(arms: Arms, rows: Rows, top: int | None) -> Scores:
            return rule(self.estimator, Query(context, arms, rows, draw, top, is_conjunctive))

        return draw, context, score

    def _is_held_out(self, unit: Id) -> bool:
        return hash64(f"holdout {unit}".encode(), self.settings.seed or 0) < self.settings.holdout * 2**64

    def _record(
        self,
        request: Recommend,
        decision_id: Id,
        draw: Draw,
        context: Arms,
        chosen: Chosen,
        given: Inline | None,
        holdout: bool,
    ) -> Decision:
        self.estimator.admit(context, chosen.arms)
        return Decision(
            decision_id,
            self.version,
            self.edited,
            0 if request.decision_id is None else fingerprint(request),
            self.settings.discount,
            context.pack(),
            chosen.arms.pack(),
            [0.0 if each < 0 else each if each < 1 else 1.0 for each in chosen.estimates.tolist()],
            [each if each < 1 else 1.0 for each in chosen.scores.tolist()],
            chosen.propensities,
            chosen.nodes,
            holdout,
            None if request.unit is None else hash64(str(request.unit).encode()) >> 48,
            given.arms.sample(draw.salt).pack() if given and given.arms else None,
            self.estimator.explain(context, chosen.arms) if request.explain else None,
            isinstance(request, Observe),
            self.settings.on_silence != "ignore" and not isinstance(request, Observe),
            self.reading,
            chosen.values,
            chosen.costs,
            route=chosen.route,
        )

    def edit(self, change: Change) -> Edit:
        """The entry that changes the catalogue or graph."""
        entry, arms = self.task.edit(self.catalogue, change, is_first=not self.edited)
        if not entry.replace:
            self._check_item_lengths(arms)
        self.estimator.admit(Arms.of_context(None), arms)
        return entry

    def configure(self, settings: Settings) -> Configure:
        """The entry that replaces the settings. It keeps the seed and all that was learned, or is refused."""
        old, policy = self.settings, make_policy(settings.policy)
        for lost, field in (
            (settings.kind != old.kind, "kind"),
            (settings.seed not in (None, old.seed), "seed"),
            (self.observations and not policy.inherits(self.policy), "policy"),
        ):
            if lost:
                raise Error(
                    "settings_conflict",
                    f"The model cannot change its `{field}` from {quote(getattr(old, field))} and keep "
                    "what it holds; delete it first, or use another name",
                )
        return Configure(msgspec.structs.replace(settings, seed=old.seed))

    def learn(self, decision: Decision, feedback: Feedback, before: Report | None = None) -> Report:
        """Learn feedback at once. For more feedback on the same decision, pass the result as `before`."""
        after = self.task.merge(decision, before, feedback)
        if after != before:
            self.apply(Lesson(decision, before, after))
        return after

    def unpack(self, edit: Edit) -> Arms:
        """The arms of an edit, as a whole new catalogue if they replace it. This is its slow part."""
        return self.task.catalogue(edit) if edit.replace else Arms.unpack(edit.arms)

    def apply(self, entry: Entry, arms: Arms | None = None, time_s: float | None = None) -> bool:
        """Apply the log's next entry; false if it repeats an observation.

        `arms` is from `unpack`, and `time_s` is when the entry was logged.
        """
        self.version += 1
        if self.version % _PRUNE_EVERY == 0:
            self.estimator.prune(stored := self.catalogue.keys[self.catalogue.live])
            self.record.prune(stored)
        if isinstance(entry, Lesson):
            return self._study(entry, time_s)
        if isinstance(entry, Edit):
            arms = self.unpack(entry) if arms is None else arms
            self.estimator.survey(arms, stored=True)
            if isinstance(arms, Catalogue):
                self.catalogue, self.replaced = arms, self.version
                self.lengths, self._settled = (Lengths(), Lengths()), ()
            else:
                self.catalogue.patch(entry, arms)
            if entry.forget:
                self.estimator.forget(keys := self.task.forgotten(self.catalogue, entry.forget))
                self.record.forget(keys)
            self.edited = self.version
        elif isinstance(entry, Configure):
            policy = make_policy(entry.settings.policy)
            if not policy.inherits(self.policy):
                self.estimator = policy.estimator()
                self.estimator.survey(self.catalogue.take(self.catalogue.live), stored=True)
            self.settings, self.policy = entry.settings, policy
        return True

    def _study(self, lesson: Lesson, time_s: float | None) -> bool:
        decision = lesson.decision
        if decision.observed and not self.observed.add(decision.id, decision.fingerprint):
            return False
        old, new = self._change(lesson)
        self.feedback += lesson.is_first_feedback
        self.observations += len(new) - len(old)
        if lesson.before is None and decision.sample:
            self.estimator.survey(Arms.unpack(decision.sample), stored=False)
        while self.postponed and self.postponed[0][0] <= self.version:
            _, due = self.postponed.popleft()
            self._teach(due, *self._change(due), time_s)
        self._teach(lesson, old, new, time_s)
        if decision.route:
            for backup in lesson.of_backups():
                self._teach(backup, *self._change(backup), time_s)
            if decision.route.changed is not None and lesson.before is None:
                self.record.jitter.watch(decision)
        if self.task.has_readers and (decay := self.estimator.decay) is not None:
            if lesson.before is not None:
                self.task.count_reading(self.curve, decision, lesson.before, -1.0)
            self.task.count_reading(self.curve, decision, lesson.after, 1.0)
            if lesson.after is not None and self.task.says_stopped(lesson.after):
                self.curve.revise(decay)
        return True

    def _change(self, lesson: Lesson) -> tuple[Sequence[Examined], Sequence[Examined]]:
        """What was known to be examined before the lesson, and what is after it."""
        decision, before, examined = lesson.decision, lesson.before, self.task.examined
        return () if before is None else examined(decision, before), examined(decision, lesson.after)

    def _teach(
        self, lesson: Lesson, old: Sequence[Examined], new: Sequence[Examined], time_s: float | None
    ) -> None:
        decision = lesson.decision
        lag, has_depths = self.version - 1 - decision.version, self.task.has_readers and self.curve.is_needed
        if news := observation(lesson, old, new, lag, has_depths):
            fields = news.context.table.fields, news.arms.table.fields
            is_news = fields != self._settled and news.decisions > 0 and decision.version >= self.replaced
            if is_news and all([*map(Lengths.count, self.lengths, fields)]):
                self._settled = fields
            self.estimator.learn(news)
            self.record.count(news, time_s)
