"""What a model learns of its lists' users, beside its policy: how deep they read, what they do and spend."""

import time

import msgspec
import numpy as np

from ..protocol import Error, Id, Interaction, Settings
from ..protocol.settings import EARNED
from .base import Draw, Estimator, Observation
from .behaviour import past
from .behaviour.behaviour import Basket, Behaviour
from .behaviour.blend import Blend
from .behaviour.newcomers import Newcomers
from .behaviour.past import Past
from .behaviour.signals import Pool
from .behaviour.users import kind_of
from .behaviour.visit import Visit, key_of, mark_of
from .catalogue.arms import Arms
from .catalogue.features import Table
from .catalogue.indexes import KeyIndex, TokenIndex
from .catalogue.items import Catalogue
from .decision import Decision
from .earnings.earnings import Earning, Earnings
from .feedback.clicks import clicked_in
from .feedback.placements import Placements
from .feedback.reports import Lesson
from .numeric.arrays import Keys
from .state import Saved, Tree


class Interacted(msgspec.Struct, frozen=True, array_like=True, tag=5, gc=False):
    """A log entry: an interaction, and the clicks that its amounts are credited to."""

    basket: Basket
    earnings: list[Earning] = []


class Erase(msgspec.Struct, frozen=True, array_like=True, tag=7):
    """A log entry: a user's baskets go."""

    user: int


class Audience:
    def __init__(self) -> None:
        self.placements, self.behaviour = Placements(), Behaviour()
        self.newcomers, self.earnings = Newcomers(), Earnings()
        self.blend = Blend()

    def interacted(
        self, request: Interaction, own: Past, draw: Draw, catalogue: Catalogue, settings: Settings
    ) -> Interacted:
        behaviour = self.behaviour
        basket = behaviour.basket(request.items, key_of(mark_of(request.user)), kind_of(request), draw)
        if behaviour.trains_on(draw):
            basket = behaviour.with_examples(basket, self._everything(catalogue, settings), own, draw)
        return Interacted(basket, _credited(request, own, settings.earnings_window_s))

    def needs_past(self, request: Interaction, draw: Draw) -> bool:
        return request.user is not None and (bool(request.earned) or self.behaviour.trains_on(draw))

    def _everything(self, catalogue: Catalogue, settings: Settings) -> Pool:
        """The catalogue or, where candidates come inline, all the items that have been used."""
        if catalogue.row_of:
            return Pool.of(catalogue, catalogue.live, settings.ignore_features)
        size = len(items := self.behaviour.baskets.items)
        arms = Arms([], items.keys[:size], Table.of_matrix(np.empty((size, 0), np.float32)), [])
        return Pool(arms, np.arange(size), size, KeyIndex(items), TokenIndex(arms))

    def apply(self, entry: Interacted | Earning | Erase, version: int) -> None:
        if isinstance(entry, Erase):
            self.behaviour.baskets.erase(entry.user)
        elif isinstance(entry, Earning):
            self.earnings.credit(entry, version)
        else:
            self.behaviour.learn(entry.basket)
            for earning in entry.earnings:
                self.earnings.credit(earning, version)

    def welcome(self, keys: Keys, catalogue: Catalogue) -> None:
        """Before these are written to the catalogue."""
        if catalogue.row_of and len(used := self.behaviour.baskets.items):
            keys = keys[used.find(keys) < 0]
            self.newcomers.welcome(keys[catalogue.follower(KeyIndex).find(keys) < 0])

    def read(self, lesson: Lesson, estimator: Estimator) -> None:
        """Learn what a lesson tells of how deep people read."""
        decision = lesson.decision
        curve = self.placements.count(lesson, decision.visit and decision.visit.placement)
        if lesson.after and curve.is_due:
            decay = estimator.decay_in(context_of(decision, Arms.unpack(decision.context, is_context=True)))
            curve.revise(decay or 0.0)
        if (
            decision.visit
            and decision.visit.blend
            and decision.arms.signals
            and not clicked_in(lesson.before)
        ):
            clicked, is_as_chosen = clicked_in(lesson.after), not (lesson.after and lesson.after.shown)
            places = (
                at for at, each in enumerate(decision.arms.ids) if is_as_chosen and str(each) in clicked
            )
            self.blend.learn(decision, *decision.visit.blend, next(places, None))

    def study(self, visit: Visit, news: Observation, version: int) -> None:
        if news.decisions > 0:
            self.newcomers.count(news.arms.keys)
        if not len(rows := news.outcomes.nonzero()[0]):
            return
        clicks = news.outcomes[rows] * news.weights[rows]
        if visit.value == EARNED:
            self.earnings.count_clicks(news.arms.take(rows), clicks, version)
        if (visit.mark or visit.history) and clicks.sum() > 0:
            clicked = [news.arms.ids[row] for row in rows[clicks > 0].tolist()]
            self.behaviour.learn_click(visit.history, clicked, key_of(visit.mark))

    def save(self) -> Tree:
        return {name: part.save() for name, part in vars(self).items()}

    def restore(self, saved: Saved) -> None:
        for name, part in vars(self).items():
            part.restore(saved.part(name))


def context_of(decision: Decision, context: Arms) -> Arms:
    """The decision's stored `context`, as the policy sees it."""
    placement = decision.visit and decision.visit.placement
    return context.with_placement(placement) if placement else context


def _credited(request: Interaction, own: Past, window_s: float) -> list[Earning]:
    """Each amount goes to the user's latest click on its item, if that is recent enough."""
    if not request.earned:
        return []
    if request.user is None:
        raise Error("invalid_request", "`earned` is credited to a user's clicks; send `user` with it")
    now_s, latest = time.time() if request.time is None else request.time, dict[str, tuple[Id, int]]()
    for kind, time_s, event in past.events(own.uses):
        if (
            kind == past.CLICK
            and event.decision_id is not None
            and event.version is not None
            and -60 < now_s - time_s < window_s
        ):
            latest |= dict.fromkeys(map(str, event.items), (event.decision_id, event.version))
    return [
        Earning(*latest[item], {item: amount}, adds=True)
        for item, amount in zip(map(str, request.earned), request.earned.values(), strict=True)
        if item in latest
    ]
