"""What replies say of routes, beside the best path, and of single links or items."""

from typing import Annotated, Literal

import msgspec

from .choice import Choice
from .fields import Id, Version, about

Order = Literal["worst", "best"]


class Backup(msgspec.Struct, frozen=True, omit_defaults=True):
    """A further path of a disjoint set."""

    nodes: Annotated[list[Id], about("From source to destination")]
    edges: Annotated[list[Choice], about("The links between them")]
    estimate: Annotated[float, about("The chance of delivery")]
    cost: Annotated[float | None, about("The sum of its links' costs")] = None


class Destination(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One line of a routing table. Following `previous` back to the source gives the whole route."""

    destination: Annotated[Id, about("The node that the route leads to")]
    first_edge: Annotated[Id, about("The link by which it leaves the source")]
    last_edge: Annotated[Id, about("The link by which it arrives")]
    previous: Annotated[Id, about("The node at the other end of that")]
    hops: Annotated[int, about("How many links it has")]
    estimate: Annotated[float, about("The chance of delivery")]
    cost: Annotated[float | None, about("The sum of its links' costs")] = None


class Estimate(msgspec.Struct, frozen=True):
    """What is known of one link or item."""

    id: Annotated[Id, about("The link or item")]
    estimate: Annotated[float, about("Its chance of success")]
    low: Annotated[float, about("The lower end of a 90% interval")]
    high: Annotated[float, about("The upper end")]
    trials: Annotated[float, about("How often it was tried")]
    failures: Annotated[float, about("How often it failed")]
    last_failed: Annotated[float | None, about("When it last failed, in seconds since 1970")]


class Estimates(msgspec.Struct, frozen=True):
    version: Version
    estimates: Annotated[list[Estimate], about("In the order that was asked for")]
