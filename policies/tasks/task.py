"""What lists and routes have in common, and what each must supply."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

import msgspec
import numpy as np

from ...protocol import Columns, Error, Feedback, Id, Item, Observe, Recommend, Settings, limits
from ...protocol.errors import quote
from ...protocol.items import Change, GraphPage, GraphPut, ItemsPage, ItemsPatch, ItemsPut
from ..base import BY_SCORE, Draw, Merit, Scores
from ..catalogue.arms import Arms, count_of, ids_of
from ..catalogue.features import check_joined, keys_of
from ..catalogue.items import EMPTY, Catalogue, Edit
from ..decision import Decision, Route
from ..feedback import cascade
from ..feedback.cascade import Examined, Stops
from ..feedback.reports import SILENCE, Report, check_among
from ..feedback.track_record import TrackRecord
from ..guest import Guest
from ..numeric.arrays import Floats, Keys, Rows

C = TypeVar("C", bound=Catalogue)

_UNSET = msgspec.structs.asdict(Recommend(""))


class Scorer(Protocol):
    """The policy in one request's context. Only the `top` best rows by `merit` matter."""

    def __call__(self, arms: Arms, rows: Rows, top: int | None, merit: Merit = BY_SCORE) -> Scores: ...


class Inline(NamedTuple):
    """A request's own items or edges laid over the stored ones, and their rows there or -1."""

    arms: Arms
    rows: Rows


class Question(msgspec.Struct, frozen=True, gc=False):
    """A request, with all that a task needs to answer it."""

    request: Recommend
    given: Inline | None
    settings: Settings
    score: Scorer
    draw: Draw
    random_rate: float  # the policy's own
    holdout: bool
    record: TrackRecord
    guest: Guest | None  # unless it is a route, or a list that uses nothing but features

    @property
    def value(self) -> float | str | None:
        return self.settings.value if self.request.value is None else self.request.value

    @property
    def cost(self) -> float | str | None:
        return self.settings.cost if self.request.cost is None else self.request.cost


class Chosen(msgspec.Struct, frozen=True, gc=False):
    arms: Arms
    estimates: Floats
    scores: Floats
    propensities: list[float] | None = None
    nodes: list[Id] | None = None
    values: list[float] | None = None
    costs: list[float] | None = None
    route: Route | None = None


class Task(Generic[C]):
    """A kind of decision. It holds no state: the model passes its catalogue in."""

    kind: ClassVar[str]
    part: ClassVar[str]  # what the API calls its catalogue
    field: ClassVar[str]  # of a request or an edit, that holds its arms
    foreign_fields: ClassVar[tuple[str, ...]]  # of a request, that are for other tasks
    stopping_outcome: ClassVar[float]  # the outcome that ends its cascade
    has_readers: ClassVar[bool]  # an audience, who may leave before the cascade ends
    first_grace_s: ClassVar[float]  # how long silence is waited out, until a report has been timed
    least_grace_s: ClassVar[float]

    def catalogue(self, whole: Edit = EMPTY) -> C:
        raise NotImplementedError

    def page(self, catalogue: C, rows: Rows) -> ItemsPage | GraphPage:
        """These rows, as the API shows them."""
        raise NotImplementedError

    def forgotten(self, catalogue: C, ids: list[Id]) -> Keys:
        """The keys under which something may have been learned of these ids."""
        return keys_of(ids)

    def check_part(self, part: str) -> None:
        if part != self.part:
            raise Error("wrong_kind", f"This is a {self.kind} model; use its /{self.part}")

    def edit(self, catalogue: C, change: Change, is_first: bool) -> tuple[Edit, Arms]:
        """The log entry for a change, and the arms that it writes."""
        self.check_part("items" if isinstance(change, ItemsPut | ItemsPatch) else "graph")
        given, replace = getattr(change, self.field), isinstance(change, ItemsPut | GraphPut)
        base, remove = self.catalogue() if replace else catalogue, getattr(change, "remove", [])
        if both := remove and set(map(str, remove)).intersection(map(str, ids_of(given))):
            raise Error("duplicate_id", f"The id {quote(min(both))} is in both `{self.field}` and `remove`")
        arms, rows = base.overlay(given, self.field)
        base.check_room(arms, rows, remove)
        return self._complete(
            Edit(replace, arms.pack(), remove, forget=getattr(change, "forget", [])),
            base,
            change,
            rows,
            is_first,
        ), arms

    def _complete(self, edit: Edit, base: C, change: Change, rows: Rows, is_first: bool) -> Edit:
        """Add what an edit holds beside its arms."""
        return edit

    def inline(self, catalogue: C, request: Recommend) -> Inline | None:
        for name in self.foreign_fields:
            if getattr(request, name) is not None and getattr(request, name) != _UNSET[name]:
                raise Error("wrong_kind", f"`{name}` does not apply to a {self.kind} model")
        given: Sequence[Id | Item] | Columns | None = getattr(request, self.field)
        if given is None:
            return None
        if count_of(given) > limits.CANDIDATES:
            raise Error(
                "limit_exceeded", f"`{self.field}` has more than {limits.CANDIDATES:,} entries; store them"
            )
        return Inline(*catalogue.overlay(given, self.field))

    def choose(self, catalogue: C, question: Question) -> Chosen:
        """The best answer under the policy's scores, or the baseline's for the holdout."""
        raise NotImplementedError

    def follow(self, catalogue: C, question: Question, arms: Arms, rows: Rows) -> Chosen:
        """Someone else's choice of these arms, whose rows in the catalogue are `rows`."""
        raise NotImplementedError

    def merge(self, decision: Decision, before: Report | None, feedback: Feedback | Observe) -> Report:
        """The report with `feedback` added. Raises `Error` if that does not fit or contradicts."""
        known = Report() if before is None or before.is_silence else before
        report = self._merge(decision, known, feedback)
        if feedback.outcomes is None and known.outcomes is None:
            return report
        outcomes = dict(known.outcomes or {})
        for key, value in (feedback.outcomes or {}).items():
            outcomes[str(key)] = max(value, outcomes.get(str(key), 0))
        order = list(map(str, decision.arms.ids)) if report.shown is None else report.shown
        check_among(list(outcomes), order, "outcomes")
        return msgspec.structs.replace(report, outcomes=outcomes)

    def _merge(self, decision: Decision, known: Report, feedback: Feedback | Observe) -> Report:
        """Merge all but `outcomes`."""
        raise NotImplementedError

    def examined(self, decision: Decision, report: Report | None) -> Sequence[Examined]:
        """The arms that were examined, in order. With no report, the cascade ran to its end."""
        return self._examined(decision, report or SILENCE)

    def _examined(self, decision: Decision, report: Report) -> Sequence[Examined]:
        raise NotImplementedError

    def says_stopped(self, report: Report | None) -> bool:
        """Whether the report tells of a click or a loss, which silence never does."""
        raise NotImplementedError

    def stops(self, outcomes: Iterable[tuple[int, float]]) -> Stops:
        """Where the cascade stops, given positions with their outcomes, or with their chances."""
        if self.stopping_outcome:
            return cascade.stops(outcomes)
        return cascade.stops([(position, 1 - outcome) for position, outcome in outcomes])

    def reward(self, stops: Stops, discount: float) -> float:
        """C³-UCB's reward for a cascade."""
        raise NotImplementedError

    def worth(self, decision: Decision, report: Report | None) -> float:
        """What a decision turned out to give, by its own `value` and `cost`."""
        raise NotImplementedError

    def objective(self, stops: Stops, discount: float) -> float:
        """What the oracle maximises, and so what regret and lift are measured in."""
        return self.reward(stops, discount)


def scored(score: Scorer, arms: Arms) -> Chosen:
    _, estimates, scores = score(arms, np.arange(len(arms)), None)
    return Chosen(arms, estimates, scores)


def lay_over(arms: Arms, given: Inline | None) -> None:
    """Put the features that the request gave in place of the stored ones."""
    if given is not None:
        _, mine, theirs = np.intersect1d(arms.keys, given.arms.keys, assume_unique=True, return_indices=True)
        check_joined(len(arms), arms.table, given.arms.table)
        arms.write(mine, given.arms.take(theirs))
