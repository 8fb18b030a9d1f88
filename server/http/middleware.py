"""The first thing that every request meets: access, limits and load shedding."""

import time
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...protocol import Error, limits
from ..config import Config
from ..service import Service
from . import codecs
from .access import Access
from .calls import CALLS, Calls
from .deadlines import Deadlines

_BYTES_IN_FLIGHT = 4 * limits.BODY_BYTES
_ALWAYS_SERVED = ("/healthz", "/metrics")


class Middleware:
    """Reads the body into `scope["body"]`. It answers `CALLS` itself, as routing would double their cost."""

    def __init__(self, app: ASGIApp, config: Config, service: Service, calls: Calls) -> None:
        self._app, self._monitor, self._calls, self._access = app, service.monitor, calls, Access(config)
        self._room, self._bytes_room = config.max_in_flight, _BYTES_IN_FLIGHT
        self._deadlines = Deadlines()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, path, headers = time.perf_counter(), scope["path"], dict(scope["headers"])
        body, call = bytearray(), CALLS.get(path)
        # A snapshot may be of any size, and a caller with no key must not hold a place by sending slowly.
        has_body = call or (path.startswith("/models/") and path.split("/")[3:] != ["snapshot"])
        self._room -= 1
        try:
            self._admit(scope, path, headers)
            if has_body and not await self._read(self._deadlines.guard(receive), headers, body):
                return None
            if call is None or scope["method"] != "POST" or scope["query_string"]:
                scope["body"] = body
                if not has_body and scope["method"] == "PUT":
                    receive = self._deadlines.guard(receive)
                return await self._pass_on(scope, receive, send, began)
            given, accepted = codecs.negotiate(headers)
            reply = accepted.reply(await self._calls.answer(call, body, given, accepted))
        except Exception as failure:
            if "router" in scope:
                raise  # FastAPI has answered it
            reply, path = codecs.refusal(error := codecs.as_error(failure)), path if call else "other"
            self._monitor.refused(path, error, body)
        finally:
            self._room += 1
            self._bytes_room += len(body)
        await send({"type": "http.response.start", "status": reply.status, "headers": reply.headers})
        await send({"type": "http.response.body", "body": reply.body})
        return self._monitor.served(path, reply.status, time.perf_counter() - began)

    def _admit(self, scope: Scope, path: str, headers: dict[bytes, bytes]) -> None:
        self._access.check_origin(headers)
        try:
            self._access.check_key(path, headers)
        except Error:
            if path != "/dashboard":
                raise
            scope["lacks_key"] = True  # the page holds no data, and asks for the key
        if self._room < 0 and path not in _ALWAYS_SERVED:
            raise Error("overloaded", "The server has too many requests in flight; retry shortly")

    async def _read(self, receive: Receive, headers: dict[bytes, bytes], body: bytearray) -> bool:
        """False if the caller hung up."""
        size = int(headers.get(b"content-length", 0))
        while size <= limits.BODY_BYTES:
            message = await receive()
            body += (chunk := message.get("body", b""))
            self._bytes_room -= len(chunk)
            if (size := len(body)) <= limits.BODY_BYTES and not message.get("more_body"):
                return message["type"] == "http.request"
            if self._bytes_room < 0:
                raise Error("overloaded", "The server is reading too many large requests; retry shortly")
        raise Error("body_too_large", "The body is over 64 MB; send it in parts, as with PATCH")

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send, began: float) -> None:
        async def watch(message: Message) -> None:
            if message["type"] == "http.response.start":
                route: Any = scope.get("route")
                path = getattr(route, "path", "other")
                self._monitor.served(path, message["status"], time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, watch)
