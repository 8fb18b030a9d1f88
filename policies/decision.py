"""A decision as it is stored: all that is needed to repeat its reply and to learn from it later."""

import math
from typing import Literal

import msgspec

from ..protocol import Choice, Id, Recommendation
from .behaviour.visit import Visit
from .catalogue.arms import Packed
from .feedback.reading import Reading


class Route(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What only a route's decision holds."""

    value: float | None = None  # of a delivery


class Decision(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    id: Id
    version: int  # of the model that decided
    edited: int  # the version of the catalogue's last edit before then
    fingerprint: int  # of the request, if the caller chose the id
    discount: float  # kept, so that a correction takes back exactly what was learned
    context: Packed
    arms: Packed  # the chosen items or links in order, with their features at that moment
    estimates: list[float]
    scores: list[float]
    propensities: list[float] | None = None  # None for a route, and for a list where all are 1
    nodes: list[Id] | None = None  # None for a list
    holdout: bool = False
    unit: int | None = None  # a 16-bit hash of the request's `unit`
    sample: Packed | None = None  # a few inline candidates, drawn blind
    explain: list[dict[str, float]] | None = None
    observed: bool = False  # someone else chose it
    learns_silence: bool = False  # kept, as the discount is
    reading: Reading | None = None  # the curve by which feedback without `seen` is weighed
    values: list[float] | None = None  # of each item's success, if the list has a `value` or a `cost`
    costs: list[float] | None = None  # of trying each arm, if there is a `cost`
    visit: Visit | None = None
    secret: bytes = b""  # what a browser's token must hold
    route: Route | None = None

    @property
    def kind(self) -> Literal["list", "route"]:
        return "list" if self.nodes is None else "route"

    def reply(self, model: str, recorded: bool = True) -> Recommendation:
        ids, is_list = self.arms.ids, self.kind == "list"
        propensities = self.propensities or [1.0 if is_list else None] * len(ids)
        absent = [None] * len(ids)
        rest = self.explain or absent, self.values or absent, self.costs or absent
        choices = list(map(Choice, ids, self.scores, self.estimates, propensities, *rest))
        if is_list:
            return Recommendation(self.id, model, self.version, recorded, choices, holdout=self.holdout)
        delivery = float(math.prod(self.estimates))
        return Recommendation(
            self.id, model, self.version, recorded, None, delivery, self.nodes, choices, self.holdout
        )
