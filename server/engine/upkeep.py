"""A worker's background work: ending graces and windows, snapshots, and dropping idle models."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

from ...protocol import Error
from ..storage.store import ModelStore
from .copies import Copies
from .model_copy import ModelCopy, OffChain

IDLE_S = 600.0
_TICK_S = 0.2
_FOLLOW_S = 5.0
_INSPECT_S = 2.0

logger = logging.getLogger("c3bandit")


async def repeat(job: Callable[[], Awaitable[object]], every_s: float) -> NoReturn:
    """Run a job for ever. A failure is logged when it begins and when it ends, not each time."""
    failure = None
    while True:
        try:
            await job()
            if failure:
                logger.info("recovered", extra={"job": job.__name__})
            failure = None
        except Error as error:
            if not failure:
                logger.warning(error.detail, extra={"job": job.__name__})
            failure = error
        except Exception:
            logger.exception("background job failed", extra={"job": job.__name__})
        await asyncio.sleep(every_s)


class Upkeep:
    def __init__(self, copies: Copies) -> None:
        self._copies, self._store = copies, copies.store
        self._busy: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._turns = asyncio.Semaphore(8)

    def jobs(self) -> list[Coroutine[Any, Any, NoReturn]]:
        return [
            repeat(self._store.open, _TICK_S),
            repeat(self.tend_held_models, _TICK_S),
            repeat(self.load_due_models, _FOLLOW_S),
            repeat(self._store.database.inspect, _INSPECT_S),
        ]

    async def tend_held_models(self) -> None:
        now = time.monotonic()
        for name, copy in list(self._copies.held.items()):
            if copy.is_off_chain or now - copy.used_at > IDLE_S:
                del self._copies.held[name]
            elif copy.needs_probe:
                self._start(copy, ModelCopy.probe)
            elif now >= copy.due_at or now - copy.heard_at > _FOLLOW_S:
                self._start(copy, self._close_due)
            if copy.needs_snapshot and not copy.needs_probe:
                self._start(copy, ModelCopy.save)

    def _start(self, copy: ModelCopy, job: Callable[[ModelCopy], Awaitable[None]]) -> None:
        """Each model's jobs run apart, so that one slow shard holds up no other."""

        async def run() -> None:
            try:
                await job(copy)
            except (Error, OffChain):
                pass  # the copy remembers it, and the next tick acts on that
            finally:
                del self._busy[key]

        if (key := (copy.store.name, job.__name__)) not in self._busy:
            self._busy[key] = asyncio.create_task(run())

    async def _close_due(self, copy: ModelCopy) -> None:
        async with self._turns:
            await copy.sync()
        while time.monotonic() >= copy.due_at:
            await copy.sync()

    async def load_due_models(self) -> None:
        """A model that no worker holds may still have decisions to close."""
        for name in await self._store.names():
            with suppress(Error):  # one shard or model must not hold up the rest
                if name not in self._copies.held and (await ModelStore(self._store, name).counts()).is_due:
                    await self._copies.current(name)
