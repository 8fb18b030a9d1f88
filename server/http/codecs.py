"""Bodies and errors as HTTP carries them."""

from functools import cache, lru_cache
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec

from ...protocol import Code, Error, Problem

T = TypeVar("T")

_STATUS: dict[Code, int] = {
    "malformed_body": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "unknown_model": 404,
    "unknown_decision": 404,
    "not_found": 404,
    "method_not_allowed": 405,
    "settings_conflict": 409,
    "decision_conflict": 409,
    "feedback_conflict": 409,
    "version_timeout": 409,
    "body_too_large": 413,
    "unavailable": 503,
    "overloaded": 503,
}
_ADVICE = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}


class Reply(msgspec.Struct, frozen=True, gc=False):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes


class Codec:
    """JSON or MessagePack."""

    def __init__(self, name: str, media_type: bytes, module: Any) -> None:
        self._name, self._content_type = name, (b"content-type", media_type)
        self._encode, self._decoder = module.Encoder().encode, cache(module.Decoder)

    def decode(self, body: bytes | bytearray | msgspec.Raw, kind: type[T]) -> T:
        try:
            return self._decoder(kind).decode(body)
        except msgspec.ValidationError as error:
            raise Error("invalid_request", _explain(str(error))) from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise Error("malformed_body", f"The body must be valid {self._name}: {error}") from None
        except MemoryError:
            raise Error("body_too_large", "The body holds too many values; send it in parts") from None
        except RecursionError:
            raise Error("limit_exceeded", "The body is nested too deeply") from None

    def reply(self, value: object, status: int = 200) -> Reply:
        body = self._encode(value)
        return Reply(status, [self._content_type, (b"content-length", b"%d" % len(body))], body)


JSON = Codec("JSON", b"application/json", msgspec.json)
MSGPACK = Codec("MessagePack", b"application/msgpack", msgspec.msgpack)


def negotiate(headers: dict[bytes, bytes]) -> tuple[Codec, Codec]:
    """The request's codec and the reply's: the one that it accepts, or else its own."""
    return _negotiate(headers.get(b"content-type", b""), headers.get(b"accept", b""))


@lru_cache(64)
def _negotiate(content_type: bytes, accept: bytes) -> tuple[Codec, Codec]:
    given = MSGPACK if b"msgpack" in content_type.lower() else JSON
    return given, MSGPACK if b"msgpack" in accept else JSON if b"json" in accept else given


def _explain(message: str) -> str:
    if "matching regex" in message:
        return "A model's name takes letters, digits, '_', '.' and '-', and does not start with the last two"
    return message if len(message) < 500 else f"{message[:200]} … {message[-200:]}"


def problem(error: Error) -> Problem:
    status = _STATUS.get(error.code, 422)
    return Problem("about:blank", HTTPStatus(status).phrase, status, error.code, error.detail)


def refusal(error: Error) -> Reply:
    document = problem(error)
    reply, advice = JSON.reply(document, document.status), _ADVICE.get(document.status, ())
    return Reply(
        reply.status, [(b"content-type", b"application/problem+json"), reply.headers[1], *advice], reply.body
    )
