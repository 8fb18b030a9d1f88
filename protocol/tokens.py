"""A token names a decision, and holds a random secret that was stored with it. So it needs no signing key."""

import base64
from typing import NamedTuple

import msgspec

from .errors import Error
from .fields import Id, Name

SECRET_BYTES = 16


def bad_token() -> Error:
    """One answer for every cause, so that it tells a stranger nothing."""
    return Error("unknown_decision", "The token is not valid, or its decision's feedback window has closed")


class Token(NamedTuple):
    model: Name
    decision_id: Id
    secret: bytes

    def __str__(self) -> str:
        return base64.urlsafe_b64encode(msgspec.msgpack.encode(self)).decode().rstrip("=")

    @staticmethod
    def parse(text: str) -> "Token":
        try:
            token = msgspec.msgpack.decode(base64.urlsafe_b64decode(text + "=="), type=Token)
        except (ValueError, msgspec.DecodeError):
            raise bad_token() from None
        if len(token.secret) != SECRET_BYTES or str(token) != text:
            raise bad_token()
        return token
