"""Requests for decisions, feedback on them, and the replies."""

from typing import Annotated, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta

from . import limits
from .items import Columns, Features, Id, Item, Message
from .settings import ListLength, Name, Settings, Share

T = TypeVar("T")

Count = Annotated[int, Meta(ge=0, le=2**53)]
Ids = Annotated[list[Id], Meta(max_length=limits.CANDIDATES)]
Shown = Annotated[list[Id], Meta(max_length=limits.K)]
Candidates = Annotated[list[Id | Item], Meta(max_length=limits.CANDIDATES)] | Columns
Outcomes = Annotated[dict[Id, Share], Meta(max_length=limits.CANDIDATES)]


class Recommend(Message, frozen=True):
    """Asks for a list, or for a route from `source` to `destination`."""

    model: Name
    context: Features | None = None
    items: Candidates | None = None
    k: ListLength | None = None
    source: Id | None = None
    destination: Id | None = None
    edges: Candidates | None = None
    exclude: Ids = []
    exclude_nodes: Ids = []
    baseline: Ids | None = None
    unit: Id | None = None
    explain: bool = False
    decision_id: Id | None = None
    min_version: Count = 0


class Feedback(Message, frozen=True):
    """Says where a decision's cascade stopped. Later reports on the same decision merge."""

    model: Name
    decision_id: Id
    clicked: Ids | None = None
    seen: Count | None = None
    shown: Shown | None = None
    outcomes: Outcomes | None = None
    failed_at: Id | None = None
    delivered: bool | None = None


class Observe(Recommend, frozen=True):
    """A list or route that someone else chose: the request, what was `shown`, and the feedback."""

    shown: Shown | None = None
    clicked: Ids | None = None
    seen: Count | None = None
    outcomes: Outcomes | None = None
    failed_at: Id | None = None
    delivered: bool | None = None


class Batch(Message, Generic[T], frozen=True):
    """Requests that succeed or fail each on its own."""

    requests: Annotated[list[T], Meta(max_length=limits.BATCH_ENTRIES)]


class Choice(msgspec.Struct, frozen=True, omit_defaults=True):
    """A chosen item or link. `estimate` is its chance of success, `score` the value that was ranked."""

    id: Id
    score: float
    estimate: float
    propensity: float | None = None
    explain: dict[str, float] | None = None


class Recommendation(msgspec.Struct, frozen=True, omit_defaults=True):
    """A list (`items`) or a route (`nodes`, `edges` and the chance of delivery, `estimate`)."""

    decision_id: Id
    model: str
    version: int
    recorded: bool
    items: list[Choice] | None = None
    estimate: float | None = None
    nodes: list[Id] | None = None
    edges: list[Choice] | None = None
    holdout: bool = False

    @property
    def ids(self) -> list[Id]:
        """The chosen items or links, in order."""
        return [choice.id for choice in self.items or self.edges or ()]


class Receipt(msgspec.Struct, frozen=True):
    """The report is part of the model from `version` on."""

    status: Literal["learned", "duplicate"]
    version: int


class Stats(msgspec.Struct, frozen=True):
    """Decisions recorded, decisions with feedback, examined positions learned, decisions still waiting."""

    decisions: int
    feedback: int
    observations: int
    pending: int


class ModelInfo(Settings, frozen=True, kw_only=True, forbid_unknown_fields=False):
    """A model's settings, with its version, its number of items or links, and its counts."""

    name: str
    version: int
    size: int
    stats: Stats


class ModelList(msgspec.Struct, frozen=True, omit_defaults=True):
    """Every model, by name. `broken` says what is wrong with each that cannot be loaded."""

    models: list[ModelInfo]
    broken: dict[str, str] = {}
