"""Feedback from web pages, by token. It needs no key, and opens nothing else."""

import msgspec

from ...protocol import Error
from ...protocol.messages import TokenFeedback
from ..engine.decisions import Decisions
from . import codecs
from .codecs import Body, Codec, Reply

PATH = "/feedback"
BODY_BYTES = 2**16


class _Peek(msgspec.Struct):
    token: object = None


class Browsers:
    def __init__(self, origins: tuple[str, ...], decisions: Decisions) -> None:
        self._origins, self._decisions = {each.encode() for each in origins}, decisions

    def takes(self, method: str, body: Body, codec: Codec) -> bool:
        """Whether a request to `PATH` is a preflight, or has a token."""
        if method != "POST" or len(body) > BODY_BYTES or b"token" not in bytes(body):
            return method == "OPTIONS"
        return codec.decode(body, _Peek).token is not None

    async def answer(self, method: str, headers: dict[bytes, bytes], body: Body) -> Reply:
        """A request with no `Origin` is not from a page of another site, so its token alone decides."""
        origin = headers.get(b"origin")
        if origin is not None and origin not in self._origins:
            raise Error("forbidden", "The `Origin` header is a site that --allow-origin does not name")
        if method == "OPTIONS":
            allowed = (b"access-control-allow-headers", b"content-type"), (b"access-control-max-age", b"7200")
            return Reply(204, [*allowed, *self.headers(headers)], b"")
        given, accepted = codecs.negotiate(headers)
        reply = accepted.reply(await self._decisions.feedback_by_token(given.decode(body, TokenFeedback)))
        reply.headers.extend(self.headers(headers))
        return reply

    def headers(self, request: dict[bytes, bytes]) -> list[tuple[bytes, bytes]]:
        """What lets an allowed page read the reply. `sendBeacon` always asks to send credentials."""
        if (origin := request.get(b"origin")) not in self._origins:
            return []
        return [
            (b"access-control-allow-origin", origin or b""),
            (b"access-control-allow-credentials", b"true"),
        ]
