"""Models that shadow a log: each answers a logged decision, and only then learns from it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ...policies import Decision, Model, Policy
from ...policies.auto import C3UcbAuto
from ...policies.catalogue.arms import Arms, Packed, check_distinct, ids_of
from ...policies.catalogue.features import check_lengths
from ...policies.catalogue.items import Edit
from ...policies.feedback.reports import Lesson, Report
from ...policies.numeric.arrays import Floats, Rows
from ...policies.tasks import Inline
from ...protocol import Error, Item, Recommend, Settings
from ...protocol.errors import quote
from ..readers.logs.events import Event
from .asked import Repeat


class Answers(NamedTuple):
    """Each array but the first is (1 + policies, k), and the logged list comes first."""

    left: Sequence[int]  # candidates that each position of the logged list could have had; 0 at a pin
    lists: Rows  # -1 past the end of a list
    chances: Floats  # by the click model
    values: Floats
    costs: Floats


class Shadows:
    """A model for each policy, and the click model, which is the default policy's."""

    def __init__(self, policies: Mapping[str, Policy[Any]], seed: int) -> None:
        default, settings = C3UcbAuto(), Settings("list", seed=seed)
        models = {policy: Model(settings, policy) for policy in (default, *policies.values())}
        self._click_model, self._models = models[default], list(models.values())
        self._targets = [models[policy] for policy in policies.values()]
        self._inline: Inline | None = None  # the last inline candidates, which the next may well repeat
        self._inlined: list[Item] = []
        self._inline_row_of: dict[str, int] = {}
        self._lengths: dict[str, dict[str, int]] = {"context": {}, "item": {}}
        self._number = 0

    def follow(self, event: Event) -> None:
        """Keep up with the catalogue."""
        for change in event.changes:
            edit = Edit(change.replace, self._encode(change.items).pack(), change.remove)
            for model in self._models:
                model.apply(edit)

    def watch(self, event: Event) -> None:
        """Learn from a decision that cannot be scored."""
        if event.asked:
            return  # without its signals, it would be mislearned
        context, shown = self._context(event), self._encode(event.shown)
        self._learn(event, context, shown, self._click_model.estimates(context, shown), None)

    def reach(self, event: Event) -> list[float]:
        """The chance that each position is read, where the log does not say how far the user got."""
        reading = (
            self._click_model.reading(event.asked and event.asked.placement) if event.hides_depth else None
        )
        return [reading.at(position) if reading else 1.0 for position in range(len(event.shown))]

    def answer(self, event: Event) -> Answers:
        self._number += 1
        context, catalogue = self._context(event), self._click_model.catalogue
        given = None if event.candidates is None else self._offer(event.candidates)
        arms, row_of = (catalogue, catalogue.row_of) if given is None else (given.arms, self._inline_row_of)
        count, k = (
            len(row_of) - len(row_of.keys() & set(map(str, event.exclude))),
            event.slot + len(event.shown),
        )
        check_distinct(ids := ids_of(event.shown), "chosen")
        if not all(str(each) in row_of for each in ids):
            raise Error("invalid_request", f"the shown items {quote(ids)} are not all among the candidates")
        if count < k:
            raise Error("invalid_request", f"{count} candidates cannot fill {k} positions")

        request = Recommend("shadow", event.context, k=k, exclude=event.exclude, decision_id=self._number)
        if event.asked:
            return self._repeat(event, Repeat(event, event.asked, request, given), arms, row_of)
        decisions = [model.decide(request, given) for model in self._targets]
        chosen = [each.arms.ids[event.slot :] for each in decisions]
        lists = np.array([[row_of[str(each)] for each in some] for some in (ids, *chosen)])
        distinct = np.array(sorted(set(lists.ravel().tolist())), np.intp)
        predicted = self._click_model.estimates(context, arms.take(distinct))[distinct.searchsorted(lists)]
        self._learn(event, context, arms.take(lists[0]), predicted[0], decisions[0].sample)
        return Answers(
            range(count, count - len(ids), -1), lists, predicted, np.ones(lists.shape), np.zeros(lists.shape)
        )

    def _repeat(self, event: Event, repeat: Repeat, arms: Arms, row_of: Mapping[str, int]) -> Answers:
        chosen = [ids_of(event.shown), *(repeat.decide(model).arms.ids for model in self._targets)]
        lists = np.full((len(chosen), len(event.shown)), -1)
        for line, ids in zip(lists, chosen, strict=True):
            line[: len(ids)] = [row_of[str(each)] for each in ids]
        distinct = np.unique(lists[lists >= 0])
        seen = repeat.look(self._click_model, [arms.ids[row] for row in distinct.tolist()])
        columns = seen.estimates, seen.values or [1.0] * len(distinct), seen.costs or [0.0] * len(distinct)
        left, report = repeat.left(self._click_model, lists[0]), _report(event)
        sample = Arms.unpack(seen.arms).sample(self._number).pack()
        for model in self._models:
            repeat.teach(model, report, sample)
        return Answers(left, lists, *(np.array(columns)[:, distinct.searchsorted(lists)] * (lists >= 0)))

    def _offer(self, candidates: list[Item]) -> Inline:
        if self._inline is None or candidates != self._inlined:
            self._inline = Inline(self._encode(candidates), np.full(len(candidates), -1))
            self._inlined = candidates
            self._inline_row_of = {str(item.id): row for row, item in enumerate(candidates)}
        return self._inline

    def _learn(
        self, event: Event, context: Arms, shown: Arms, estimates: Floats, sample: Packed | None
    ) -> None:
        """Teach every model the logged decision, as the server would have."""
        version, chances = self._click_model.version, estimates.tolist()
        decision = Decision(
            0, version, 0, 0, event.discount, context.pack(), shown.pack(), chances, chances, sample=sample
        )
        report = _report(event)
        for model in self._models:
            model.estimator.admit(context, shown)
            model.apply(Lesson(msgspec.structs.replace(decision, reading=model.reading()), None, report))

    def _context(self, event: Event) -> Arms:
        return self._checked(Arms.of_context(event.context), "context")

    def _encode(self, items: list[Item]) -> Arms:
        check_distinct(ids := ids_of(items), "candidates")
        return self._checked(Arms.of(ids, [item.features for item in items]), "item")

    def _checked(self, arms: Arms, side: str) -> Arms:
        check_lengths(arms.table.fields, self._lengths[side], side)
        self._lengths[side].update(arms.table.fields)
        return arms


def _report(event: Event) -> Report:
    if event.hides_depth:
        return Report(sorted(map(str, event.clicked)), shown=[*map(str, event.order or ())] or None)
    pairs = zip(map(str, ids_of(event.shown)), event.outcomes, strict=True)
    return Report(outcomes={key: value for key, value in pairs if value is not None})
