"""What one worker sees of its requests. The hooks only count; the jobs pass the counts on."""

import asyncio
import logging
import time
from bisect import bisect_left
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from ...policies import Decision
from ...protocol import Error, Feedback, Observe, Receipt
from ..engine.copies import Copies
from ..engine.model_copy import ModelCopy
from ..engine.upkeep import repeat
from ..storage.database import TIMEOUT_S, Unreachable
from . import summaries
from .latency import BOUNDS_S, BUCKETS
from .workers import SHARE_S, Counters, Served, Workers

_PUBLISHED_AT_ONCE = 50
_FORGET_EVERY_S = 60.0

logger = logging.getLogger("c3bandit")


class Monitor:
    def __init__(self, copies: Copies) -> None:
        self._copies, self._counters = copies, Counters()
        self.workers = Workers(self._own_counters)
        self._logs_requests = logger.isEnabledFor(logging.DEBUG)
        self._latencies: dict[str, list[int]] = {}  # by chain, since its model was last published
        self._answering: list[int] | None = None  # of the model whose decision is being sent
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

    def refused(self, route: str, error: Error, body: object) -> None:
        refusals, key = self._counters.refusals, (route, error.code)
        refusals[key] = refusals.get(key, 0) + 1
        if self._logs_requests:  # without the detail, which may quote a feature
            logger.debug("refused", extra={"route": route, "code": error.code})

    def decided(self, model: str, decision: Decision, recorded: bool) -> None:
        served = self._served(model)
        if recorded:
            served.recorded += 1
        else:
            served.unrecorded += 1
        self._answering = self._latencies.get(served.chain)
        if self._answering is None:
            self._answering = self._latencies[served.chain] = [0] * BUCKETS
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
        never = (0.0, -1)
        changed = [
            copy
            for copy in self._copies.held.values()
            if copy.chain in self._latencies or self._published.get(copy, never)[1] != copy.at.version
        ]
        for copy in sorted(changed, key=lambda each: self._published.get(each, never))[:most]:
            try:
                await self.publish_model(copy, time_s)
            except Unreachable:
                raise
            except Exception:  # one broken model must not hide the rest
                logger.exception("could not publish", extra={"model": copy.name})
                self._published[copy] = time.monotonic(), copy.at.version

    async def publish_model(self, copy: ModelCopy, time_s: float | None = None) -> None:
        version, latencies = copy.at.version, self._latencies.pop(copy.chain, [0] * BUCKETS)
        self._published[copy] = time.monotonic(), -1  # if its shard is down, the others go first next time
        await summaries.publish(copy, latencies, time_s or time.time())
        self._published[copy] = time.monotonic(), version

    async def forget_deleted_models(self) -> None:
        for name in set(self._counters.models).difference(await self._copies.store.names()):
            del self._counters.models[name]
        for chain in set(self._latencies).difference(each.chain for each in self._copies.held.values()):
            del self._latencies[chain]

    async def close(self) -> None:
        with suppress(Error, OSError):  # a timeout is an OSError
            await self.workers.share()
            async with asyncio.timeout(TIMEOUT_S):
                await self.publish(most=None)
