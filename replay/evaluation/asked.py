"""Shadowing a decision that had signals, rules or an objective. Each policy is given the same."""

from collections import Counter

import msgspec
import numpy as np

from ...policies import Decision, Model
from ...policies.catalogue.arms import Packed, ids_of
from ...policies.earnings.earnings import Earning
from ...policies.feedback.reports import Lesson, Report
from ...policies.numeric.arrays import Rows
from ...policies.tasks import Inline
from ...policies.tasks.lists import competing
from ...policies.tasks.rules import Caps, Group, without
from ...protocol import Id, Observe, Recommend
from ...protocol.log import Asked
from ..readers.logs.events import Event


class Repeat:
    def __init__(self, event: Event, asked: Asked, request: Recommend, given: Inline | None) -> None:
        """`request` has the context, `k` and `exclude`."""
        self._event, self._asked, self._given = event, asked, given
        # Where the candidates ran out, a pin moved up.
        pins = {
            str(each): at for at, each in enumerate(ids_of(event.shown)) if str(each) in (asked.pin or ())
        }
        same = {
            name: getattr(asked, name)
            for name in ("history", "placement", "value", "cost", "filter", "max_per")
        }
        self.request = msgspec.structs.replace(request, pin=pins or None, **same)
        signals = asked.signals or {}
        matrix = np.array([*signals.values()], "<f4").tobytes()
        self._signals = Packed([*signals], signals=matrix) if signals else None

    def decide(self, model: Model) -> Decision:
        return self._set(model).decide(self.request, self._given, self._signals)

    def look(self, model: Model, ids: list[Id]) -> Decision:
        """These items, with the model's estimates, values and costs."""
        request = Observe(**msgspec.structs.asdict(self.request), shown=ids, clicked=[])
        lesson = self._set(model).observe(request, self._given, self._signals)
        assert lesson, "a shadow remembers no observation"
        return lesson.decision

    def _set(self, model: Model) -> Model:
        if model.settings.ignore_features != (ignored := self._asked.ignore_features):
            model.settings = msgspec.structs.replace(model.settings, ignore_features=ignored)
        if model.settings.discount != self._event.discount:
            model.settings = msgspec.structs.replace(model.settings, discount=self._event.discount)
        return model

    def teach(self, model: Model, report: Report, sample: Packed | None) -> None:
        """The amounts come at once."""
        decision = self.look(model, ids_of(self._event.shown))
        visit = decision.visit and msgspec.structs.replace(
            decision.visit, value=self._asked.value, history=[]
        )
        model.apply(
            Lesson(
                msgspec.structs.replace(decision, observed=False, visit=visit, sample=sample), None, report
            )
        )
        if self._event.earned:
            model.apply(Earning(decision.id, decision.version, self._event.earned))

    def left(self, model: Model, shown: Rows) -> list[int]:
        """How many candidates the rules allowed at each position of the logged list; 0 at a pin."""
        request, pins = self.request, set((self.request.pin or {}).values())
        arms, rows = competing(model.catalogue, self._given, request.exclude + request.history, request)
        caps, counts, left = Caps(arms, request.max_per or {}), Counter[Group](), [0] * len(shown)
        for at in sorted(range(len(shown)), key=lambda at: at not in pins):
            left[at] = 0 if at in pins else len(rows)
            counts.update(groups := caps.groups(shown.item(at)))
            rows = caps.open(without(rows, shown[at : at + 1]), counts, groups)
        return left
