"""A decision as it is stored: all that is needed to repeat its reply and to learn from it later."""

import math
from typing import Literal

import msgspec

from ..protocol import Choice, Id, Recommendation
from ..protocol.routes import Backup, Destination
from .behaviour.visit import Visit
from .catalogue.arms import Packed
from .feedback.reading import Reading


class Path(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A backup of a route. Its fields are as in `Decision` and `Route`."""

    arms: Packed
    estimates: list[float]
    scores: list[float]
    nodes: list[Id]
    costs: list[float] | None
    end_keys: bytes

    def reply(self) -> Backup:
        absent = [None] * len(self.scores)
        columns = self.scores, self.estimates, absent, absent, absent, self.costs or absent
        links = list(map(Choice, self.arms.ids, *columns))
        return Backup(self.nodes, links, float(math.prod(self.estimates)), _total(self.costs))


def _total(costs: list[float] | None) -> float | None:
    return None if costs is None else float(f"{sum(costs):.15g}")


class Route(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What only a route's decision holds."""

    value: float | None = None  # of a delivery, if there is a `value` or a `cost`
    end_keys: bytes = b""  # of each link's two nodes
    unproven: list[Id] | None = None
    changed: bool | None = None  # None unless the request had a `current` route
    changed_by: Id | None = None
    backups: list[Path] | None = None
    table: list[Destination] | None = None  # in place of a path; such a decision is never stored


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
        route = self.route or Route()
        if route.table is not None:
            return Recommendation(self.id, model, self.version, recorded, routes=route.table)
        return Recommendation(
            self.id,
            model,
            self.version,
            recorded,
            estimate=float(math.prod(self.estimates)),
            nodes=self.nodes,
            edges=choices,
            holdout=self.holdout,
            cost=_total(self.costs),
            changed=route.changed,
            changed_by=route.changed_by,
            backups=None if route.backups is None else [each.reply() for each in route.backups],
            unproven=route.unproven,
        )

    def backup(self, number: int) -> "Decision":
        """This decision as if it had chosen the backup of that number, from 1."""
        assert self.route
        assert self.route.backups
        fields = msgspec.structs.asdict(self.route.backups[number - 1])
        route = Route(self.route.value, fields.pop("end_keys"))
        return msgspec.structs.replace(self, **fields, route=route, explain=None)
