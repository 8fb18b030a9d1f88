"""Bodies and errors as HTTP carries them."""

import logging
from collections.abc import Callable
from functools import cache, lru_cache
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec
import numpy as np

from ...protocol import Code, Error, Problem
from . import counting

T = TypeVar("T")
Body = bytes | bytearray | msgspec.Raw

_STATUS: dict[Code, int] = {
    "malformed_body": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "unknown_model": 404,
    "unknown_decision": 404,
    "not_found": 404,
    "method_not_allowed": 405,
    "body_timeout": 408,
    "settings_conflict": 409,
    "decision_conflict": 409,
    "feedback_conflict": 409,
    "version_timeout": 409,
    "body_too_large": 413,
    "broken_model": 500,
    "internal_error": 500,
    "unavailable": 503,
    "overloaded": 503,
}
_ADVICE = {
    408: [(b"connection", b"close")],
    401: [(b"www-authenticate", b"Bearer")],
    503: [(b"retry-after", b"1")],
}

logger = logging.getLogger("c3bandit")


class Reply(msgspec.Struct, frozen=True, gc=False):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes


class Codec:
    """JSON or MessagePack."""

    def __init__(
        self, name: str, media_type: bytes, module: Any, count: Callable[[Any], counting.Count]
    ) -> None:
        self.name, self._content_type, self._count = name, (b"content-type", media_type), count
        self.encode, self._decoder = module.Encoder().encode, cache(module.Decoder)

    def count(self, body: Body) -> counting.Count:
        return self._count(np.frombuffer(memoryview(body).toreadonly(), np.uint8))

    def decode(self, body: Body, kind: type[T], path: str = "$") -> T:
        """`path` says where in the request this body lies."""
        try:
            return self._decoder(kind).decode(body)
        except msgspec.ValidationError as error:
            raise Error("invalid_request", _explain(str(error), path)) from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise Error("malformed_body", f"The body must be valid {self.name}: {error}") from None
        except MemoryError:
            raise Error("body_too_large", "The body holds too many values; send it in parts") from None
        except RecursionError:
            raise Error("limit_exceeded", "The body is nested too deeply") from None

    def reply(self, value: object, status: int = 200) -> Reply:
        body = self.encode(value)
        return Reply(status, [self._content_type, (b"content-length", b"%d" % len(body))], body)


JSON = Codec("JSON", b"application/json", msgspec.json, counting.in_json)
MSGPACK = Codec("MessagePack", b"application/msgpack", msgspec.msgpack, counting.in_msgpack)


def warm_up() -> None:
    """Has numba compile or load the counters."""
    for codec in (JSON, MSGPACK):
        codec.count(b"0")


def negotiate(headers: dict[bytes, bytes]) -> tuple[Codec, Codec]:
    """The request's codec and the reply's: the one that it accepts, or else its own."""
    return _negotiate(headers.get(b"content-type", b""), headers.get(b"accept", b""))


@lru_cache(64)
def _negotiate(content_type: bytes, accept: bytes) -> tuple[Codec, Codec]:
    given = MSGPACK if b"msgpack" in content_type.lower() else JSON
    return given, MSGPACK if b"msgpack" in accept else JSON if b"json" in accept else given


def _explain(message: str, path: str) -> str:
    if "matching regex" in message:
        return "A model's name takes letters, digits, '_', '.' and '-', and does not start with the last two"
    if path != "$":
        cause, at, place = message.rpartition(" - at `$")
        message = f"{cause}{at[:-1]}{path}{place}" if at else f"{message} - at `{path}`"
    return message if len(message) < 500 else f"{message[:200]} … {message[-200:]}"


def as_error(error: Exception) -> Error:
    """A fault of the server's is logged, and fails only the request that met it."""
    if isinstance(error, Error):
        return error
    logger.error("a request failed", exc_info=error)
    cause = "it ran out of memory" if isinstance(error, MemoryError) else "its log says why"
    return Error("internal_error", f"The server failed on this request: {cause}")


def problem(error: Error) -> Problem:
    status = _STATUS.get(error.code, 422)
    return Problem("about:blank", HTTPStatus(status).phrase, status, error.code, error.detail)


def refusal(error: Error) -> Reply:
    document = problem(error)
    reply, advice = JSON.reply(document, document.status), _ADVICE.get(document.status, ())
    return Reply(
        reply.status, [(b"content-type", b"application/problem+json"), reply.headers[1], *advice], reply.body
    )
