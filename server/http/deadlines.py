"""Gives a request's body a deadline, so that a caller who stops sending does not keep its place."""

import asyncio
import time

from starlette.types import Message, Receive

from ...protocol import Error, limits

_SWEEP_S = 1.0


class Deadlines:
    """A timer for each request would slow the quick ones, so only those still waiting at a sweep get one."""

    def __init__(self) -> None:
        self._waiting: dict[asyncio.Timeout, float] = {}
        self._is_sweep_due = False

    def guard(self, receive: Receive) -> Receive:
        """Each `BODY_STEP_BYTES` of the body, or its end, must come within `BODY_STEP_S`."""
        left_s, left_bytes = limits.BODY_STEP_S, limits.BODY_STEP_BYTES

        async def guarded() -> Message:
            nonlocal left_s, left_bytes
            if not self._is_sweep_due:
                self._is_sweep_due = True
                asyncio.get_running_loop().call_later(_SWEEP_S, self._sweep)
            began, timeout = time.monotonic(), asyncio.timeout(None)
            try:
                async with timeout:
                    self._waiting[timeout] = began + left_s
                    message = await receive()
            except TimeoutError:
                raise Error(
                    "body_timeout", f"The body stalled for {limits.BODY_STEP_S:g} s; send it again"
                ) from None
            finally:
                self._waiting.pop(timeout, None)
            left_s, left_bytes = (
                left_s - (time.monotonic() - began),
                left_bytes - len(message.get("body", b"")),
            )
            if left_bytes <= 0:
                left_s, left_bytes = limits.BODY_STEP_S, limits.BODY_STEP_BYTES
            return message

        return guarded

    def _sweep(self) -> None:
        offset = asyncio.get_running_loop().time() - time.monotonic()
        for timeout, deadline in self._waiting.items():
            timeout.reschedule(deadline + offset)
        self._waiting.clear()
        self._is_sweep_due = False
