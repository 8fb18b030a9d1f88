"""What one worker sees of its requests. The hooks only count; the jobs pass the counts on."""

import asyncio
import logging
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import msgspec

from ...policies import Decision
from ...protocol import Error, Feedback, Observe, Receipt
from ...protocol.fields import Name
from ..engine.copies import Copies
from ..engine.model_copy import ModelCopy
from ..engine.upkeep import repeat
from ..storage.database import TIMEOUT_S, Unreachable
from ..storage.store import ModelStore
from . import publishing
from .latency import BOUNDS_S, BUCKETS
from .publishing import Activity
from .workers import SHARE_S, Counters, Run, Served, Workers

_COUNTED_CALLS = ("/recommend", "/feedback", "/observe")
_PUBLISHED_AT_ONCE = 50
_FORGET_EVERY_S = 60.0
_MOST_UNHELD, _LARGEST_READ_BODY = 1_000, 2**20  # refused calls may name any model, in any body

logger = logging.getLogger("c3bandit")


class _Caller(msgspec.Struct):
    model: Name
    record: object = True


class Monitor:
    def __init__(self, copies: Copies) -> None:
        self._copies, self._counters = copies, Counters()
        self.workers = Workers(self._own_counters)
        self._logs_requests = logger.isEnabledFor(logging.DEBUG)
        self._activities: defaultdict[str, Activity] = defaultdict(Activity)  # by model
        self._answering: list[int] | None = None  # the latencies of the model whose decision is being sent
        self._published: WeakKeyDictionary[ModelCopy, tuple[float, int]] = (
            WeakKeyDictionary()
        )  # time, version

    def served(self, route: str, status: int, seconds: float) -> None:
        counts = self._counters.latencies.get((route, status))
        if counts is None:
            counts = self._counters.latencies[route, status] = [0.0] * (BUCKETS + 1)
        counts[bucket := bisect_left(BOUNDS_S, seconds)] += 1
        counts[-1] += seconds
        # No other request runs between `decided` and here, unless the caller is slow to read.
        if self._answering and route == "/recommend":
            self._answering[bucket] += 1
        self._answering = None

    def served_batch(self, models: set[str], seconds: float) -> None:
        """A call of /recommend/batch, with the models that it named."""
        for model in models.intersection(self._copies.held):
            self._activities[model].batch_latencies[bisect_left(BOUNDS_S, seconds)] += 1

    def refused(self, route: str, error: Error, body: bytes | bytearray | msgspec.Raw) -> None:
        refusals, key = self._counters.refusals, (route, error.code)
        refusals[key] = refusals.get(key, 0) + 1
        if self._logs_requests:  # without the detail, which may quote a feature
            logger.debug("refused", extra={"route": route, "code": error.code})
        if route == "other" or ((caller := _caller(body)) and caller.record is False):
            return
        has_room = len(self._activities) < len(self._copies.held) + _MOST_UNHELD
        if not (caller and has_room and route.startswith(_COUNTED_CALLS)) or error.code == "unknown_model":
            strays = self._counters.strays
            strays[error.code] = strays.get(error.code, Run()).extended(time.time())
        elif route.startswith("/recommend"):
            activity = self._activities[caller.model]
            activity.refused_decisions, activity.decision_code = activity.refused_decisions + 1, error.code
        else:
            activity = self._activities[caller.model]
            activity.refused_feedback, activity.feedback_code = activity.refused_feedback + 1, error.code

    def decided(self, model: str, decision: Decision, recorded: bool) -> None:
        served, activity = self._served(model), self._activities[model]
        if recorded:
            served.recorded += 1
        else:
            served.unrecorded += 1
            activity.unrecorded += 1
        self._answering = activity.latencies
        if self._logs_requests:
            fields = {"model": model, "decision_id": decision.id, "version": decision.version}
            logger.debug("decided", extra=fields | {"recorded": recorded, "holdout": decision.holdout})

    def received(self, feedback: Feedback | Observe, receipt: Receipt) -> None:
        served = self._served(feedback.model)
        if receipt.status == "learned":
            served.learned += 1
        else:
            served.duplicate += 1
        if self._logs_requests:
            fields = {"model": feedback.model, "decision_id": feedback.decision_id}
            logger.debug("received", extra=fields | {"version": receipt.version, "status": receipt.status})

    def _served(self, model: str) -> Served:
        served, copy = self._counters.models.get(model), self._copies.held.get(model)
        if served is None or (copy and copy.chain != served.chain):
            served = self._counters.models[model] = Served(copy.chain if copy else "", time.time())
        return served

    def _own_counters(self) -> Counters:
        counters, held = self._counters, self._copies.held.values()
        counters.lag_s = max([0.0, *(each.used_at - each.heard_at for each in held)])
        counters.lag_entries = max([0, *(each.head.version - each.at.version for each in held)])
        counters.diverged = sum(each.has_diverged for each in held)
        counters.time_s = time.time()
        return counters

    def jobs(self) -> list[Coroutine[Any, Any, NoReturn]]:
        return [
            repeat(self.workers.share, SHARE_S),
            repeat(self.publish_this_second, 0),
            repeat(self.forget_deleted_models, _FORGET_EVERY_S),
        ]

    async def publish_this_second(self) -> None:
        """At its end, so that every slot of the history covers the same span."""
        second = round(time.time())
        await asyncio.sleep(second + 1 - time.time())
        await self.publish(second)

    async def publish(self, time_s: float | None = None, most: int | None = _PUBLISHED_AT_ONCE) -> None:
        """Publish the models that have changed: the `most` that have waited longest."""
        never, held = (0.0, -1), self._copies.held
        changed = [
            copy
            for copy in held.values()
            if copy.name in self._activities or self._published.get(copy, never)[1] != copy.at.version
        ]
        for copy in sorted(changed, key=lambda each: self._published.get(each, never))[:most]:
            try:
                await self.publish_model(copy, time_s)
            except Unreachable:
                raise
            except Exception:  # one broken model must not hide the rest
                logger.exception("could not publish", extra={"model": copy.name})
                self._published[copy] = time.monotonic(), copy.at.version
        # A model whose calls are all refused may never have been loaded.
        for name in [each for each in self._activities if each not in held][:most]:
            if activity := self._activities.pop(name, None):
                with suppress(Error):
                    store = ModelStore(self._copies.store, name)
                    await publishing.publish(store, activity, time_s or time.time())

    async def publish_model(self, copy: ModelCopy, time_s: float | None = None) -> None:
        version, activity = copy.at.version, self._activities.pop(copy.name, None) or Activity()
        self._published[copy] = time.monotonic(), -1  # if its shard is down, the others go first next time
        if await publishing.publish_copy(copy, activity, time_s or time.time()):
            self._published[copy] = time.monotonic(), version

    async def forget_deleted_models(self) -> None:
        for name in set(self._counters.models).difference(await self._copies.store.names()):
            del self._counters.models[name]

    async def close(self) -> None:
        with suppress(Error, OSError):  # a timeout is an OSError
            await self.workers.share()
            async with asyncio.timeout(TIMEOUT_S):
                await self.publish(most=None)


def _caller(body: bytes | bytearray | msgspec.Raw) -> _Caller | None:
    """What a refused body says of itself, if it can be read at all."""
    for codec in (msgspec.json, msgspec.msgpack) if len(body) <= _LARGEST_READ_BODY else ():
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return codec.decode(body, type=_Caller)
    return None
