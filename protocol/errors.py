"""The one family of errors, and its form on the wire (RFC 9457)."""

import reprlib
from typing import Annotated, Literal

import msgspec

from .fields import about

Code = Literal[
    "malformed_body",
    "invalid_request",
    "invalid_features",
    "invalid_feedback",
    "invalid_snapshot",
    "duplicate_id",
    "wrong_kind",
    "no_items",
    "no_route",
    "unknown_node",
    "unknown_edge",
    "limit_exceeded",
    "body_too_large",
    "unknown_model",
    "unknown_decision",
    "not_found",
    "method_not_allowed",
    "settings_conflict",
    "decision_conflict",
    "feedback_conflict",
    "unsupported_format",
    "unauthorized",
    "forbidden",
    "unavailable",
    "overloaded",
    "version_timeout",
    "body_timeout",
    "broken_model",
    "internal_error",
]


class Problem(msgspec.Struct, frozen=True):
    """Why a request was refused."""

    type: Annotated[str, about("Always `about:blank`")]
    title: Annotated[str, about("The name of the status")]
    status: Annotated[int, about("The HTTP status")]
    code: Annotated[Code, about("Stable, for programs")]
    detail: Annotated[str, about("The cause and the mend, for people")]


class Error(Exception):
    """A refusal. The detail names the field at fault and the mend."""

    def __init__(self, code: Code, detail: str) -> None:
        super().__init__(code, detail)
        self.code: Code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


_brief = reprlib.Repr()
_brief.maxstring = 80
quote = _brief.repr
"""A user's value as it appears in a message: escaped, and cut short."""
