"""The one object that decides and learns."""

import os
import secrets
from collections.abc import Sequence

import msgspec
from xxhash import xxh3_64_intdigest as hash64

from ..protocol import (
    Error,
    Feedback,
    GraphPatch,
    GraphPut,
    Id,
    ItemsPatch,
    ItemsPut,
    Observe,
    Recommend,
    Settings,
    limits,
)
from ..protocol.errors import quote
from ..protocol.items import plain
from . import cascade, choosing, teaching
from .arms import Arms, ids_of
from .base import Draw, Query, Scores
from .cascade import Examined, Lesson, Report
from .catalogue import Catalogue, Edit
from .decision import Decision
from .features import Field, Rows, check_lengths
from .graph import Graph
from .observed import Observed
from .registry import make_policy
from .routing import choose_route
from .waiting import Waiting

_PRUNE_EVERY = 2**16
_canonical = msgspec.msgpack.Encoder(enc_hook=plain, order="sorted").encode


class Configure(msgspec.Struct, frozen=True, array_like=True, tag=3):
    """A log entry: new settings."""

    settings: Settings


Entry = Lesson | Edit | Configure


def fingerprint(request: Recommend) -> int:
    """Equal for requests that ask the same."""
    if isinstance(request, Observe) and request.outcomes:
        request = msgspec.structs.replace(request, outcomes={str(k): v for k, v in request.outcomes.items()})
    try:
        return hash64(_canonical(msgspec.structs.replace(request, decision_id=None, min_version=0))) >> 11
    except (OverflowError, TypeError, RecursionError) as error:
        raise Error("invalid_features", f"A feature cannot be stored: {error}") from None


class Model:
    """Settings, a catalogue or graph, and what a policy has learned.

    Only `apply` changes it. The other methods check a request and return the decision or log entry for it,
    so copies that apply the same entries in the same order stay equal.
    """

    def __init__(self, settings: Settings) -> None:
        if settings.seed is None:
            settings = msgspec.structs.replace(settings, seed=secrets.randbits(48))
        self.settings, self.policy = settings, make_policy(settings.policy)
        self.estimator = self.policy.estimator()
        self.catalogue = Catalogue() if settings.kind == "list" else Graph()
        self.observed, self.waiting = Observed(), Waiting()
        self.lengths: dict[str, dict[str, int]] = {"context": {}, "item": {}}  # of the arrays learned from
        self.version = 0
        self.edited = 0  # the version of the catalogue's last edit
        self.feedback = 0
        self.observations = 0
        self.notes: dict[str, bytes] = {}  # whatever the model's owner wants stored with it
        self._noted: tuple[tuple[Field, ...], ...] = ()  # the latest fields whose lengths are known

    def decide(self, request: Recommend, given: choosing.Inline | None = None) -> Decision:
        """The list or route for a request. `given` is its `inline` candidates, if they are at hand."""
        settings, decision_id = self.settings, request.decision_id
        if decision_id is None:
            decision_id = os.urandom(10).hex()
        given = given or self.inline(request)
        draw, context, score = self._prepare(request, decision_id)
        unit = decision_id if request.unit is None else request.unit
        holdout, rate = settings.holdout > 0 and self._is_held_out(unit), self.policy.random_rate
        if isinstance(self.catalogue, Graph):
            stray = draw.rng if rate and draw.rng.random() < rate else None
            chosen = choose_route(score, self.catalogue, given, request, holdout, stray)
        else:
            arms, rows = choosing.competing(self.catalogue, given, request.exclude)
            k = request.k or settings.k
            if holdout:
                chosen = choosing.baseline_list(score, arms, rows, k, request.baseline)
            else:
                chosen = choosing.choose_list(
                    score, arms, rows, k, draw, rate + (1 - rate) * settings.random_rate
                )
        return self._record(request, decision_id, draw, context, chosen, given, holdout)

    def observe(self, request: Observe, given: choosing.Inline | None = None) -> Lesson | None:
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
            arms, rows = choosing.with_given(self.catalogue, request.shown, given)
        elif given and len(given.arms) <= limits.K:
            arms, rows = given
        else:
            raise Error("invalid_request", "An observation needs `shown`: up to 1,000 ids, in their order")
        chosen = choosing.scored(score, arms)
        if isinstance(self.catalogue, Graph):
            choosing.check_stored(arms, rows, "shown")
            chosen = msgspec.structs.replace(chosen, nodes=[])
        decision = self._record(request, request.decision_id, draw, context, chosen, given, holdout=False)
        return Lesson(decision, None, cascade.merge(decision, None, request))

    def inline(self, request: Recommend) -> choosing.Inline | None:
        """The request's own items or edges, encoded. This is the slow part of a large request."""
        if given := choosing.inline(self.catalogue, request):
            known = self.lengths["item"] | dict(self.catalogue.table.fields)
            check_lengths(given.arms.table.fields, known, "item")
        return given

    def _prepare(self, request: Recommend, decision_id: Id) -> tuple[Draw, Arms, choosing.Scorer]:
        draw, context = Draw(self.settings.seed or 0, decision_id), Arms.of_context(request.context)
        check_lengths(context.table.fields, self.lengths["context"], "context")

        def score(arms: Arms, rows: Rows, top: int | None) -> Scores:
            return self.policy.score(self.estimator, Query(context, arms, rows, draw, top))

        return draw, context, score

    def _is_held_out(self, unit: Id) -> bool:
        return hash64(f"holdout {unit}".encode(), self.settings.seed or 0) < self.settings.holdout * 2**64

    def _record(
        self,
        request: Recommend,
        decision_id: Id,
        draw: Draw,
        context: Arms,
        chosen: choosing.Chosen,
        given: choosing.Inline | None,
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
        )

    def edit(self, change: ItemsPut | ItemsPatch | GraphPut | GraphPatch) -> Edit:
        """The entry that changes the catalogue or graph."""
        is_graph = isinstance(change, GraphPut | GraphPatch)
        field, given = ("edges", change.edges) if is_graph else ("items", change.items)
        self.check_kind("route" if is_graph else "list")
        replace = isinstance(change, ItemsPut | GraphPut)
        base, remove = (type(self.catalogue)(), []) if replace else (self.catalogue, change.remove)
        if both := remove and set(map(str, remove)).intersection(map(str, ids_of(given))):
            raise Error("duplicate_id", f"The id {quote(min(both))} is in both `{field}` and `remove`")
        arms, rows = base.overlay(given, field)
        base.check_room(arms, rows, remove)
        check_lengths(arms.table.fields, self.lengths["item"], "item")
        self.estimator.admit(Arms.of_context(None), arms)
        if not (isinstance(base, Graph) and isinstance(change, GraphPut | GraphPatch)):
            return Edit(replace, arms.pack(), remove)
        if not replace and not self.edited:
            raise Error("invalid_request", "The model has no graph yet; PUT one first")
        directed = change.directed if isinstance(change, GraphPut) else base.directed
        return Edit(replace, arms.pack(), remove, directed, *base.ends_of(change.edges, rows))

    def check_kind(self, kind: str) -> None:
        if kind != self.settings.kind:
            holds = "items" if self.settings.kind == "list" else "graph"
            raise Error("wrong_kind", f"This is a {self.settings.kind} model; use its /{holds}")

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
        after = cascade.merge(decision, before, feedback)
        if after != before:
            self.apply(Lesson(decision, before, after))
        return after

    def unpack(self, edit: Edit) -> Arms:
        """The arms of an edit, as a whole new catalogue if they replace it. This is its slow part."""
        return type(self.catalogue)(edit) if edit.replace else Arms.unpack(edit.arms)

    def apply(self, entry: Entry, arms: Arms | None = None) -> bool:
        """Apply the log's next entry; false if it repeats an observation. `arms` is from `unpack`."""
        self.version += 1
        if self.version % _PRUNE_EVERY == 0:
            self.estimator.prune(self.catalogue.keys[self.catalogue.live])
        if isinstance(entry, Lesson):
            return self._study(entry)
        if isinstance(entry, Edit):
            arms = self.unpack(entry) if arms is None else arms
            self.estimator.survey(arms, stored=True)
            if isinstance(arms, Catalogue):
                self.catalogue = arms
            else:
                self.catalogue.patch(entry, arms)
            self.edited = self.version
        else:
            policy = make_policy(entry.settings.policy)
            if not policy.inherits(self.policy):
                self.estimator = policy.estimator()
                self.estimator.survey(self.catalogue.take(self.catalogue.live), stored=True)
            self.settings, self.policy = entry.settings, policy
        return True

    def _study(self, lesson: Lesson) -> bool:
        decision, before, after = lesson.decision, lesson.before, lesson.after
        if decision.observed and not self.observed.add(decision.id, decision.fingerprint):
            return False
        old, new = cascade.change(lesson)
        self.feedback += before is None and after is not None
        self.observations += len(new) - len(old)
        if before is None and decision.sample:
            self.estimator.survey(Arms.unpack(decision.sample), stored=False)
        if not (self.estimator.waits_for_silences and self.waiting.holds(lesson, self.version)):
            self._teach(decision, old, new)
        for due in self.waiting.due(self.version):
            self._teach(due.decision, *cascade.change(due))
        return True

    def _teach(self, decision: Decision, old: Sequence[Examined], new: Sequence[Examined]) -> None:
        if observation := teaching.observation(decision, old, new, self.version - 1 - decision.version):
            if (fields := (observation.context.table.fields, observation.arms.table.fields)) != self._noted:
                self._note_lengths(fields)
            self.estimator.learn(observation)

    def _note_lengths(self, sides: tuple[tuple[Field, ...], ...]) -> None:
        self._noted = sides
        for lengths, fields in zip((self.lengths["context"], self.lengths["item"]), sides, strict=True):
            for name, length in fields:
                if length and name not in lengths and len(lengths) < 1_024:
                    lengths[name] = length
