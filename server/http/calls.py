"""The calls on a request's path: /recommend, /feedback, /observe, /interactions and their batch forms."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from ...protocol import (
    Error,
    Feedback,
    Interaction,
    Observe,
    Problem,
    Receipt,
    Recommend,
    Recommendation,
    limits,
)
from ...protocol.messages import Batch
from ..engine.decisions import Decisions
from ..service import Service
from .codecs import Body, Codec, as_error, problem
from .parsing import LARGE_BYTES, SMALL_BYTES, Parser

_ENTRIES_AT_ONCE = 100
_LONGEST_TURN_S = 0.05
_MOST_WAITING_ENTRIES = 20 * limits.BATCH_ENTRIES


class Call(NamedTuple):
    summary: str
    request: Any
    reply: Any  # a type, or the types that each result of a batch may have
    method: Callable[[Decisions, Any, bool], Awaitable[object]]
    single: str = ""  # for a batch, the path of the call that each entry is


CALLS = {
    "/recommend": Call("Get a list or a route", Recommend, Recommendation, Decisions.recommend),
    "/feedback": Call("Say where the cascade stopped", Feedback, Receipt, Decisions.feedback),
    "/observe": Call("Learn from someone else's choice", Observe, Receipt, Decisions.observe),
    "/interactions": Call("Tell what a user did outside the lists", Interaction, Receipt, Decisions.interact),
}
CALLS |= {
    f"{path}/batch": Call(f"{summary}, many at once", Batch[request], (reply, Problem), method, path)
    for path, (summary, request, reply, method, _) in CALLS.items()
}


class Calls:
    def __init__(self, service: Service, parser: Parser) -> None:
        self._decisions, self._monitor, self._parser = service.decisions, service.monitor, parser
        self._waiting = 0
        self._turns = asyncio.Semaphore(3)

    def answer(self, call: Call, body: Body, given: Codec, accepted: Codec) -> Awaitable[object]:
        if len(body) <= SMALL_BYTES and not call.single:
            return call.method(self._decisions, given.decode(body, call.request), False)
        return self._answer_in_turns(call, body, given, accepted)

    async def _answer_in_turns(self, call: Call, body: Body, given: Codec, accepted: Codec) -> object:
        if call.single:
            batch = await self._parser.parse(body, Batch[msgspec.Raw], given)
            return await self._batch(call.single, batch.requests, given, accepted)
        request = await self._parser.parse(body, call.request, given)
        return await call.method(self._decisions, request, len(body) > LARGE_BYTES)

    async def _batch(self, path: str, entries: list[msgspec.Raw], given: Codec, accepted: Codec) -> object:
        """A part at a time, so that single requests get their turns in between."""
        if self._waiting > _MOST_WAITING_ENTRIES:
            raise Error("overloaded", "The server has too many batches waiting; retry shortly")
        self._waiting += len(entries)
        try:
            results, start_task = [], asyncio.get_running_loop().create_task
            began, models = time.perf_counter(), set[str]()
            for start in range(0, len(entries), _ENTRIES_AT_ONCE):
                # A part is decoded first, so that its entries reach their models in order.
                part = entries[start : start + _ENTRIES_AT_ONCE]
                requests = [await self._parse_entry(path, each, given) for each in part]
                models.update(each.model for each in requests if type(each) is Recommend)
                if path == "/interactions":
                    results += await self._interactions(requests, part, accepted)
                    continue
                async with self._turns:
                    tasks = [
                        start_task(self._entry(path, request, body, accepted))
                        for request, body in zip(requests, part, strict=True)
                    ]
                    await asyncio.wait(tasks[-1:], timeout=_LONGEST_TURN_S)  # then other batches may start
                for task in tasks:
                    results.append(await task)
            self._monitor.served_batch(models, time.perf_counter() - began)
            return {"results": results}
        finally:
            self._waiting -= len(entries)

    async def _interactions(
        self, requests: list[Any], bodies: list[msgspec.Raw], accepted: Codec
    ) -> list[msgspec.Raw]:
        """Those in a row for one model go together, since a history is loaded by the million."""
        results, is_large = [], sum(map(len, bodies)) > LARGE_BYTES
        for name, alike in groupby(requests, lambda each: getattr(each, "model", None)):
            some = list(alike)
            try:
                results += await self._decisions.interact_many(some, is_large) if name else some
            except Exception as error:
                results += [as_error(error)] * len(some)
        for at, result in enumerate(results):
            if isinstance(result, Error):
                self._monitor.refused("/interactions/batch", result, bodies[at])
                results[at] = problem(result)
        return [msgspec.Raw(accepted.encode(each)) for each in results]

    async def _parse_entry(self, path: str, body: msgspec.Raw, given: Codec) -> object:
        try:
            return await self._parser.parse(body, CALLS[path].request, given)
        except Error as error:
            return error

    async def _entry(self, path: str, request: object, body: msgspec.Raw, accepted: Codec) -> msgspec.Raw:
        """Encoded here, since all the replies of a batch at once could take long."""
        try:
            if isinstance(request, Error):
                raise request
            result = await CALLS[path].method(self._decisions, request, len(body) > LARGE_BYTES)
        except Exception as error:
            self._monitor.refused(f"{path}/batch", refused := as_error(error), body)
            result = problem(refused)
        return msgspec.Raw(accepted.encode(result))
