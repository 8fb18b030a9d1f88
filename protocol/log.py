"""The lines of the decision log, format 1."""

from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from .fields import Features, Id
from .items import Item

LOG_FORMAT = 1
CURSOR_HEADER = "c3bandit-cursor"


class Line(msgspec.Struct, frozen=True, kw_only=True, tag_field="type"):
    format: int


class Shown(msgspec.Struct, frozen=True):
    """A chosen item or link, with its features at that moment. `outcome` is null if it was not examined."""

    id: Id
    features: Features | None
    score: float
    estimate: float
    propensity: float | None
    position: int | None = None  # where the user saw it, counted from 0
    outcome: float | None = None
    weight: float | None = None  # the chance that it was examined
    value: float | UnsetType = UNSET
    cost: float | UnsetType = UNSET
    signals: dict[str, float] | UnsetType = UNSET


class Asked(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the request and the settings said beside the context. `signals` needs `random_rate`."""

    user: Id | None = None
    history: list[Id] = []
    placement: str | None = None
    value: float | str | None = None
    cost: float | str | None = None
    filter: dict[str, Any] | None = None
    pin: dict[str, int] | None = None
    max_per: dict[str, int] | None = None
    ignore_features: list[str] = []
    signals: dict[str, list[float]] | None = None  # of each candidate that had some, by id


class Counted(msgspec.Struct, frozen=True, omit_defaults=True):
    """What only a route tells."""

    changed: bool | None = None
    sent: int | None = None
    lost: int | None = None
    failed_at_node: Id | None = None


class DecisionLine(Line, frozen=True, kw_only=True, tag="decision"):
    """A decision whose window has closed.

    Under a `random_rate`, what competed is `candidates`, or else the catalogue at the version `catalogue`,
    less `exclude`. `settled_by` is "nothing" if neither feedback nor silence taught anything.
    """

    sequence: int
    decision_id: Id
    time: float  # of the decision, in seconds since 1970
    kind: Literal["list", "route"]
    version: int
    discount: float
    holdout: bool
    context: Features | None
    chosen: list[Shown]
    settled_by: Literal["feedback", "silence", "nothing"]
    nodes: list[Id] | None = None
    random_rate: float = 0.0
    candidates: list[Item] | None = None
    catalogue: int | None = None
    exclude: list[Id] = []
    asked: Asked | UnsetType = UNSET
    route: Counted | UnsetType = UNSET
    chain: str = ""  # the same in all of a model's decisions, until it is restored or created anew


class CatalogueLine(Line, frozen=True, kw_only=True, tag="catalogue"):
    """The catalogue at `version`: all of it if `replace`, else its change since the line before."""

    version: int
    replace: bool
    items: list[Item]
    remove: list[Id] = []


class EarnedLine(Line, frozen=True, kw_only=True, tag="earned"):
    """Amounts for the clicks of a decision. They replace those of earlier feedback, unless it `adds`."""

    decision_id: Id
    version: int  # of that decision
    earned: dict[str, float]
    adds: bool


class GapLine(Line, frozen=True, kw_only=True, tag="gap"):
    """Decisions that the reader missed: past the retention, or an unknown number before a restore."""

    missed: int | None


LogLine = DecisionLine | CatalogueLine | EarnedLine | GapLine
