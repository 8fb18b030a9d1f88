"""The first thing that every request meets: access, limits and load shedding."""

import time
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...protocol import Error, limits
from ..config import Config
from ..service import Service
from . import browsers, codecs
from .access import Access
from .browsers import Browsers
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
        self._browsers = Browsers(config.allow_origins, service.decisions) if config.allow_origins else None
        self._strangers_room = max(config.max_in_flight // 4, 1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, path, headers = time.perf_counter(), scope["path"], dict(scope["headers"])
        body, call = bytearray(), CALLS.get(path)
        # A snapshot may be of any size, and a caller with no key must not hold a place by sending slowly.
        has_body = call or (path.startswith("/models/") and path.split("/")[3:] != ["snapshot"])
        self._room -= 1
        try:
            refusal = self._admit(scope, path, headers)
            read = self._read_small if refusal else self._read
            if has_body and not await read(self._deadlines.guard(receive), headers, body):
                return None
            given, accepted = codecs.negotiate(headers)
            if (
                self._browsers
                and path == browsers.PATH
                and self._browsers.takes(scope["method"], body, given)
            ):
                reply = await self._browsers.answer(scope["method"], headers, body)
            elif refusal:
                raise refusal
            elif call is None or scope["method"] != "POST" or scope["query_string"]:
                scope["body"] = body
                if not has_body and scope["method"] == "PUT":
                    receive = self._deadlines.guard(receive)
                return await self._pass_on(scope, receive, send, began)
            else:
                reply = accepted.reply(await self._calls.answer(call, body, given, accepted))
        except Exception as failure:
            if "router" in scope:
                raise  # FastAPI has answered it
            reply, path = codecs.refusal(error := codecs.as_error(failure)), path if call else "other"
            self._monitor.refused(path, error, body)
            if self._browsers and path == browsers.PATH:
                reply.headers.extend(self._browsers.headers(headers))
        finally:
            self._room += 1
            self._bytes_room += len(body)
        await send({"type": "http.response.start", "status": reply.status, "headers": reply.headers})
        await send({"type": "http.response.body", "body": reply.body})
        return self._monitor.served(path, reply.status, time.perf_counter() - began)

    def _admit(self, scope: Scope, path: str, headers: dict[bytes, bytes]) -> Error | None:
        """Raises a refusal, or returns it if a token in the body could still let the request in."""
        self._access.check_host(headers)
        refusal = None
        try:
            self._access.check_origin(headers)
            self._access.check_key(path, headers)
        except Error as error:
            if self._browsers and path == browsers.PATH:
                refusal = error
            elif path == "/dashboard":
                scope["lacks_key"] = True  # the page holds no data, and asks for the key
            else:
                raise
        if (self._room < 0 and path not in _ALWAYS_SERVED) or (refusal and self._strangers_room <= 0):
            raise Error("overloaded", "The server has too many requests in flight; retry shortly")
        return refusal

    async def _read_small(self, receive: Receive, headers: dict[bytes, bytes], body: bytearray) -> bool:
        """Callers with no key get little room, so that slow ones cannot keep the others out."""
        self._strangers_room -= 1
        try:
            return await self._read(receive, headers, body, browsers.BODY_BYTES)
        finally:
            self._strangers_room += 1

    async def _read(
        self, receive: Receive, headers: dict[bytes, bytes], body: bytearray, most: int = limits.BODY_BYTES
    ) -> bool:
        """False if the caller hung up."""
        size = int(headers.get(b"content-length", 0))
        while size <= most:
            message = await receive()
            body += (chunk := message.get("body", b""))
            self._bytes_room -= len(chunk)
            if (size := len(body)) <= most and not message.get("more_body"):
                return message["type"] == "http.request"
            if self._bytes_room < 0:
                raise Error("overloaded", "The server is reading too many large requests; retry shortly")
        if most < limits.BODY_BYTES:
            raise Error("body_too_large", "Without a key, feedback may take up to 64 KB")
        raise Error("body_too_large", "The body is over 64 MB; send it in parts, as with PATCH")

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send, began: float) -> None:
        async def watch(message: Message) -> None:
            if message["type"] == "http.response.start":
                route: Any = scope.get("route")
                path = getattr(route, "path", "other")
                self._monitor.served(path, message["status"], time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, watch)
