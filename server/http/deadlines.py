"""Gives a request's body a deadline, so that a caller who stops sending does not keep its place."""

import asyncio
from typing import Any

from starlette.types import Message, Receive

from ...protocol import Error, limits

_TICK_S = 1.0


class Deadlines:
    """One clock ticks for all, since a timer for each request would slow them down."""

    def __init__(self) -> None:
        self._waiting: dict[Any, float] = {}  # each task that waits for its body, and how long it still may
        self._is_ticking = False

    def guard(self, receive: Receive) -> Receive:
        """Each `BODY_STEP_BYTES` of the body, or its end, must come within `BODY_STEP_S`."""
        left_s, left_bytes = limits.BODY_STEP_S, limits.BODY_STEP_BYTES

        async def guarded() -> Message:
            nonlocal left_s, left_bytes
            if not self._is_ticking:
                self._tick_later()
            task: Any = asyncio.current_task()
            self._waiting[task] = left_s
            try:
                message = await receive()
            except asyncio.CancelledError:
                if self._waiting[task] >= 0 or task.uncancel():
                    raise
                detail = f"The body stalled for {limits.BODY_STEP_S:g} s; send it again"
                raise Error("body_timeout", detail) from None
            finally:
                left_s = self._waiting.pop(task)
            if (left_bytes := left_bytes - len(message.get("body", b""))) <= 0:
                left_s, left_bytes = limits.BODY_STEP_S, limits.BODY_STEP_BYTES
            return message

        return guarded

    def _tick_later(self) -> None:
        self._is_ticking = True
        asyncio.get_running_loop().call_later(_TICK_S, self._tick)

    def _tick(self) -> None:
        self._is_ticking = False
        for task in self._waiting:
            self._waiting[task] -= _TICK_S
            if self._waiting[task] < 0:
                task.cancel()
        if self._waiting:
            self._tick_later()
