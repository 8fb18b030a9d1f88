"""The one object that decides and learns."""

import os
import secrets
import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest as hash64

from ..protocol import Error, Feedback, Id, Interaction, Observe, Recommend, Settings, limits
from ..protocol.errors import quote
from ..protocol.items import Change
from .audience import Audience, Erase, Interacted, context_of
from .base import BY_SCORE, Draw, Merit, Policy, Query, Scores
from .behaviour.past import Past
from .behaviour.users import Users, note_of, note_of_interaction
from .behaviour.visit import key_of, mark_of
from .catalogue.arms import Arms, Packed
from .catalogue.features import Field, check_lengths
from .catalogue.items import Catalogue, Edit
from .catalogue.lengths import Lengths
from .catalogue.visible import visible
from .decision import Decision
from .earnings.earnings import Earning
from .entries import Configure, Entry
from .feedback.cascade import Examined
from .feedback.clicks import clicked_in
from .feedback.observations import observation
from .feedback.observed import Observed, fingerprint
from .feedback.reading import Reading
from .feedback.reports import Lesson, Report
from .feedback.track_record import TrackRecord
from .guest import Guest, is_plain
from .numeric.arrays import Floats, Rows
from .registry import make_policy
from .tasks import TASKS
from .tasks.task import Chosen, Inline, Question, lay_over

_PRUNE_EVERY = 2**16


class Model:
    """Joins a task, its catalogue or graph, a policy, and what that has learned.

    Only `apply` changes it, so copies that apply the same entries in the same order stay equal. `learn`,
    `interact` and `erase` apply their entry at once, and keep `users` as a server's Redis would. The other
    methods check a request and return the decision or log entry for it.
    """

    def __init__(self, settings: Settings, policy: Policy[Any] | None = None) -> None:
        """A `policy` stands in for that of the settings, and need not be registered."""
        if settings.seed is None:
            settings = msgspec.structs.replace(settings, seed=secrets.randbits(48))
        self.settings, self.policy = settings, policy or make_policy(settings.policy)
        self.estimator = self.policy.estimator()
        self.task = TASKS[settings.kind]
        self.catalogue: Catalogue = self.task.catalogue()
        self.observed, self.record = Observed(), TrackRecord()
        self.audience, self.users = Audience(), Users()
        # Lessons that a format-1 snapshot had counted but not yet learned, by the version they are due at.
        self.postponed: deque[tuple[int, Lesson]] = deque()
        self.lengths = Lengths(), Lengths()  # of the context's arrays, and of the items'
        self.version = 0
        self.edited = 0  # the version of the catalogue's last edit
        self.replaced = 0  # and of the last that replaced it
        self.feedback = 0
        self.observations = 0
        self._settled: tuple[tuple[Field, ...], ...] = ()  # the latest fields whose lengths are all fixed

    def reading(self, placement: str | None = None) -> Reading | None:
        """How deep people read, if the policy allows for that and they do not simply read to the end."""
        return None if self.estimator.decay is None else self.audience.placements.curve(placement).reading

    def decide(
        self, request: Recommend, given: Inline | None = None, past: Past | Packed | None = None
    ) -> Decision:
        """The list or route for a request.

        `given` is its `inline` candidates, if they are at hand, and `past` stands in for what `users` holds.
        """
        decision_id = os.urandom(10).hex() if request.decision_id is None else request.decision_id
        question, context = self._ask(request, decision_id, given or self.inline(request), past)
        return self._record(question, decision_id, context, self.task.choose(self.catalogue, question))

    def observe(
        self, request: Observe, given: Inline | None = None, past: Past | Packed | None = None
    ) -> Lesson | None:
        """The lesson in someone else's choice, or None if it has been learned."""
        if request.decision_id is None:
            raise Error("invalid_request", "An observation needs a `decision_id`, so that it counts once")
        if not request.record:
            raise Error("invalid_request", "An observation is always learned; leave out `record`")
        if earlier := self.observed.get(request.decision_id):
            if earlier != fingerprint(request):
                taken = quote(request.decision_id)
                raise Error("decision_conflict", f"`decision_id` {taken} names another observation")
            return None
        given = given or self.inline(request)
        question, context = self._ask(request, request.decision_id, given, past)
        if request.shown is not None:
            arms, rows = self.catalogue.overlay(list(request.shown), "shown")
            lay_over(arms, given)
        elif given and len(given.arms) <= limits.K:
            arms, rows = given
        else:
            raise Error("invalid_request", "An observation needs `shown`: up to 1,000 ids, in their order")
        chosen = self.task.follow(self.catalogue, question, arms, rows)
        decision = self._record(question, request.decision_id, context, chosen)
        return Lesson(decision, None, self.task.merge(decision, None, request))

    def draw(self, interaction: Interaction) -> Draw:
        given = interaction.interaction_id
        return Draw(self.settings.seed or 0, os.urandom(10).hex() if given is None else given)

    def interacted(self, request: Interaction, past: Past, draw: Draw) -> Interacted:
        """The entry for an interaction. The user's `past` is read only if the `audience` needs it."""
        if not self.task.has_readers:
            raise Error(
                "wrong_kind", f"Interactions are for list models, and this is a {self.task.kind} model"
            )
        return self.audience.interacted(request, past, draw, self.catalogue, self.settings)

    def inline(self, request: Recommend) -> Inline | None:
        """The request's own items or edges, encoded. This is the slow part of a large request."""
        if given := self.task.inline(self.catalogue, request):
            self._check_item_lengths(given.arms)
        return given

    def _check_item_lengths(self, arms: Arms) -> None:
        check_lengths(arms.table.fields, self.lengths[1].fixed | dict(self.catalogue.table.fields), "item")

    def estimates(self, context: Arms, arms: Arms) -> Floats:
        """Each arm's chance of success, once it is examined."""
        query = Query(context, self._visible(arms), np.arange(len(arms)), Draw(0, 0))
        return self.policy.score(self.estimator, query).estimate.clip(0, 1)

    def _visible(self, arms: Arms) -> Arms:
        return visible(arms, self.settings.ignore_features)

    def _ask(
        self, request: Recommend, decision_id: Id, given: Inline | None, past: Past | Packed | None
    ) -> tuple[Question, Arms]:
        """The question for the task, and the context."""
        settings, guest = self.settings, None
        draw, context = Draw(settings.seed or 0, decision_id), Arms.of_context(request.context)
        check_lengths(context.table.fields, self.lengths[0].fixed, "context")
        if self.task.has_readers and (
            past or self.audience.behaviour.baskets.count or not is_plain(request, settings)
        ):
            guest = Guest(self.audience, request, settings, past or self.users.past(request.user), draw)
            context = context if request.placement is None else context.with_placement(request.placement)
        is_conjunctive = not self.task.stopping_outcome
        rule = self.policy.score if request.record else self.policy.exploit

        def score(arms: Arms, rows: Rows, top: int | None, merit: Merit = BY_SCORE) -> Scores:
            query = Query(context, self._visible(arms), rows, draw, top, is_conjunctive, merit)
            if guest and self.estimator.takes_offsets:
                return guest.blended(partial(rule, self.estimator), query)
            return rule(self.estimator, query)

        explores = request.record and not isinstance(request, Observe)
        holdout = explores and settings.holdout > 0 and self._is_held_out(_unit(request), decision_id)
        random_rate = self.policy.random_rate if explores else 0.0
        question = Question(request, given, settings, score, draw, random_rate, holdout, self.record, guest)
        return question, context

    def _is_held_out(self, unit: Id | None, decision_id: Id) -> bool:
        unit = decision_id if unit is None else unit
        return hash64(f"holdout {unit}".encode(), self.settings.seed or 0) < self.settings.holdout * 2**64

    def _record(self, question: Question, decision_id: Id, context: Arms, chosen: Chosen) -> Decision:
        request, given, guest = question.request, question.given, question.guest
        self.estimator.admit(context, arms := self._visible(chosen.arms))
        terms = self.estimator.explain(context, arms) if request.explain else None
        sample = guest and guest.sample
        if guest and terms:
            guest.explain(terms)
        if given and given.arms and not sample:
            sample = given.arms.sample(question.draw.salt).pack()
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
            question.holdout,
            None if (unit := _unit(request)) is None else hash64(str(unit).encode()) >> 48,
            sample,
            terms,
            isinstance(request, Observe),
            self.settings.on_silence != "ignore" and not isinstance(request, Observe),
            self.reading(request.placement),
            chosen.values,
            chosen.costs,
            guest and guest.visit(),
            route=chosen.route,
        )

    def edit(self, change: Change) -> Edit:
        """The entry that changes the catalogue or graph."""
        entry, arms = self.task.edit(self.catalogue, change, is_first=not self.edited)
        if not entry.replace:
            self._check_item_lengths(arms)
        self.estimator.admit(Arms.of_context(None), self._visible(arms))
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
            if decision.visit:
                clicked = sorted(clicked_in(after) - clicked_in(before))
                self.users.add(note_of(decision, time.time(), before is None, clicked))
        if feedback.earned:
            amounts = {str(item): amount for item, amount in feedback.earned.items()}
            self.apply(Earning(decision.id, decision.version, amounts))
        return after

    def interact(self, request: Interaction) -> bool:
        """Learn an interaction at once; false if its `interaction_id` has been learned."""
        if (given := request.interaction_id) is not None and str(given) in self.users.interaction_ids:
            return False
        draw = Draw(self.settings.seed or 0, self.version if given is None else given)
        self.apply(self.interacted(request, self.users.past(request.user), draw))
        self.users.add(note_of_interaction(request, time.time()))
        self.users.interaction_ids.update(() if given is None else [str(given)])
        return True

    def erase(self, user: Id) -> None:
        """Forget all about a user."""
        self.apply(Erase(key_of(mark_of(user))))
        self.users.erase(user)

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
            self.estimator.survey(self._visible(arms), stored=True)
            self.audience.welcome(arms.keys, self.catalogue)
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
            if is_new := not policy.inherits(self.policy):
                self.estimator = policy.estimator()
            if is_new or entry.settings.ignore_features != self.settings.ignore_features:
                self.estimator.survey(
                    visible(self.catalogue.take(self.catalogue.live), entry.settings.ignore_features),
                    stored=True,
                )
            self.settings, self.policy = entry.settings, policy
        elif isinstance(entry, Interacted | Earning | Erase):
            self.audience.apply(entry, self.version)
        return True

    def _study(self, lesson: Lesson, time_s: float | None) -> bool:
        decision = lesson.decision
        if decision.observed and not self.observed.add(decision.id, decision.fingerprint):
            return False
        old, new = self._change(lesson)
        self.feedback += lesson.is_first_feedback
        self.observations += len(new) - len(old)
        if lesson.before is None and decision.sample:
            self.estimator.survey(self._visible(Arms.unpack(decision.sample)), stored=False)
        while self.postponed and self.postponed[0][0] <= self.version:
            _, due = self.postponed.popleft()
            self._teach(due, *self._change(due), time_s)
        self._teach(lesson, old, new, time_s)
        if decision.route:
            for backup in lesson.of_backups():
                self._teach(backup, *self._change(backup), time_s)
            if decision.route.changed is not None and lesson.before is None:
                self.record.jitter.watch(decision)
        if self.task.has_readers:
            self.audience.read(lesson, self.estimator)
        return True

    def _change(self, lesson: Lesson) -> tuple[Sequence[Examined], Sequence[Examined]]:
        """What was known to be examined before the lesson, and what is after it."""
        decision, before, examined = lesson.decision, lesson.before, self.task.examined
        return () if before is None else examined(decision, before), examined(decision, lesson.after)

    def _teach(
        self, lesson: Lesson, old: Sequence[Examined], new: Sequence[Examined], time_s: float | None
    ) -> None:
        decision, visit = lesson.decision, lesson.decision.visit
        has_depths = (
            self.task.has_readers and self.audience.placements.curve(visit and visit.placement).is_needed
        )
        if news := observation(lesson, old, new, self.version - 1 - decision.version, has_depths):
            if visit or self.settings.ignore_features:
                news = msgspec.structs.replace(
                    news, context=context_of(decision, news.context), arms=self._visible(news.arms)
                )
            if visit:
                self.audience.study(visit, news, self.version)
            fields = news.context.table.fields, news.arms.table.fields
            is_news = fields != self._settled and news.decisions > 0 and decision.version >= self.replaced
            if is_news and all([*map(Lengths.count, self.lengths, fields)]):
                self._settled = fields
            self.estimator.learn(news)
            self.record.count(news, time_s)


def _unit(request: Recommend) -> Id | None:
    return request.user if request.unit is None else request.unit
