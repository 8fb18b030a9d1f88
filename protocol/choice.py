"""One entry of a list or a route."""

from typing import Annotated

import msgspec

from .fields import Id, about


class Choice(msgspec.Struct, frozen=True, omit_defaults=True):
    """A chosen item or link."""

    id: Annotated[Id, about("As it was supplied")]
    score: Annotated[float, about("The optimistic chance of success that was ranked, capped at 1")]
    estimate: Annotated[float, about("The chance of success, once examined")]
    propensity: Annotated[float | None, about("Its chance of this position, given those above it")] = None
    explain: Annotated[dict[str, float] | None, about("What each feature and signal contributes")] = None
    value: Annotated[float | None, about("What its success is worth")] = None
    cost: Annotated[float | None, about("What trying it costs")] = None
