"""What users do outside a model's lists, and what is held about them."""

from typing import Annotated

import msgspec
from msgspec import Meta

from . import limits
from .fields import Id, Message, ModelName, Word, about

Credits = Annotated[
    dict[Id, Annotated[float, Meta(ge=-limits.AMOUNT, le=limits.AMOUNT)]], Meta(max_length=limits.K)
]


class Interaction(Message, frozen=True):
    """These items were viewed, bought or played together, outside the model's lists."""

    model: ModelName
    items: Annotated[list[Id], Meta(min_length=1, max_length=limits.INTERACTION_ITEMS), about("Their ids")]
    user: Annotated[Id | None, about("Who did it")] = None
    type: Annotated[Word | None, about("A word such as `view` or `purchase`")] = None
    time: Annotated[
        Annotated[float, Meta(ge=0, le=2**33)] | None, about("For history: when, in seconds since 1970")
    ] = None
    earned: Annotated[
        Credits | None,
        about("By id: added to what the user's latest click on it earned; negative for a refund"),
    ] = None
    interaction_id: Annotated[Id | None, about("Makes a retry count once")] = None


class Activity(msgspec.Struct, frozen=True, omit_defaults=True):
    """An interaction, a click, or a list that was shown."""

    time: Annotated[float, about("In seconds since 1970")]
    items: Annotated[list[Id], about("Their ids")]
    type: Annotated[str | None, about("Of an interaction")] = None
    decision_id: Annotated[Id | None, about("Of a click")] = None


class User(msgspec.Struct, frozen=True):
    """What a model remembers of one user, oldest first."""

    id: Annotated[str, about("The user")]
    interactions: Annotated[list[Activity], about("From `/interactions`")]
    clicks: Annotated[list[Activity], about("On the model's lists")]
    shown: Annotated[list[Activity], about("The latest lists")]
    open_decisions: Annotated[list[Id], about("Ids of decisions that still accept feedback or amounts")]
    logged_decisions: Annotated[list[Id], about("Ids of decisions in the decision log")]
