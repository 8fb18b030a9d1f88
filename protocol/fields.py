"""The kinds of value that many messages share."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from . import limits

Id = (
    Annotated[str, Meta(min_length=1, max_length=limits.ID_CHARS)]
    | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
)
Features = Annotated[list[float], Meta(max_length=limits.FEATURES)] | dict[str, Any]

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*\Z", max_length=128)]
Word = Annotated[str, Meta(min_length=1, max_length=64)]
FeatureName = Annotated[str, Meta(min_length=1, max_length=limits.ID_CHARS * limits.NESTING)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Amount = Annotated[float, Meta(ge=0, le=limits.AMOUNT)]
ListLength = Annotated[int, Meta(ge=1, le=limits.K)]
Earned = Annotated[dict[Id, Amount], Meta(max_length=limits.K)]


class Message(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Base of what callers send: immutable, and an unknown field is an error."""


def about(description: str) -> Meta:
    """A field's line in the OpenAPI document."""
    return Meta(description=description)


ModelName = Annotated[Name, about("The model's name")]
Version = Annotated[int, about("The number of entries in the model's log")]
