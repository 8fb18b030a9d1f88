"""The calls on a request's path: /recommend, /feedback, /observe and their batch forms."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec

from ...protocol import Error, Feedback, Observe, Problem, Receipt, Recommend, Recommendation, limits
from ...protocol.messages import Batch
from ..engine.decisions import Decisions
from ..service import Service
from .codecs import Codec, problem

_ENTRIES_AT_ONCE = 100
_MOST_WAITING_ENTRIES = 20 * limits.BATCH_ENTRIES


class Call(NamedTuple):
    summary: str
    request: Any
    reply: Any  # a type, or the types that each result of a batch may have
    method: Callable[[Decisions, Any], Awaitable[object]]
    single: str = ""  # for a batch, the path of the call that each entry is


CALLS = {
    "/recommend": Call("Get a list or a route", Recommend, Recommendation, Decisions.recommend),
    "/feedback": Call("Say where the cascade stopped", Feedback, Receipt, Decisions.feedback),
    "/observe": Call("Learn from someone else's choice", Observe, Receipt, Decisions.observe),
}
CALLS |= {
    f"{path}/batch": Call(f"{summary}, many at once", Batch[request], (reply, Problem), method, path)
    for path, (summary, request, reply, method, _) in CALLS.items()
}


class Calls:
    def __init__(self, service: Service) -> None:
        self._decisions, self._monitor = service.decisions, service.monitor
        self._turns, self._waiting = asyncio.Semaphore(3), 0

    def answer(self, call: Call, body: bytes | bytearray | msgspec.Raw, codec: Codec) -> Awaitable[object]:
        if call.single:
            return self._batch(call.single, codec.decode(body, Batch[msgspec.Raw]).requests, codec)
        return call.method(self._decisions, codec.decode(body, call.request))

    async def _batch(self, path: str, entries: list[msgspec.Raw], codec: Codec) -> object:
        """A part at a time, so that single requests get their turns in between."""
        if self._waiting > _MOST_WAITING_ENTRIES:
            raise Error("overloaded", "The server has too many batches waiting; retry shortly")
        self._waiting += len(entries)
        try:
            results, start_task = [], asyncio.get_running_loop().create_task
            for start in range(0, len(entries), _ENTRIES_AT_ONCE):
                async with self._turns:
                    part = entries[start : start + _ENTRIES_AT_ONCE]
                    for task in [start_task(self._entry(path, each, codec)) for each in part]:
                        results.append(await task)
            return {"results": results}
        finally:
            self._waiting -= len(entries)

    async def _entry(self, path: str, body: msgspec.Raw, codec: Codec) -> object:
        try:
            return await self.answer(CALLS[path], body, codec)
        except Error as error:
            self._monitor.refused(f"{path}/batch", error)
            return problem(error)
