"""The models that a worker holds: loaded on demand, and dropped when idle."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ..storage.database import Unreachable
from ..storage.store import ModelStore, Store
from .model_copy import FRESH_S, LoadFollower, ModelCopy, OffChain

T = TypeVar("T")

ATTEMPTS = 20


class Copies:
    def __init__(self, store: Store, load_follower: LoadFollower) -> None:
        self.store, self.load_follower = store, load_follower
        self.held: dict[str, ModelCopy] = {}
        self._loading: dict[str, asyncio.Task[ModelCopy]] = {}

    async def use(self, name: str, job: Callable[..., Awaitable[T]], *args: Any) -> T:
        """Run `job(copy, *args)`, again on a new copy if this one turns out to be off the chain."""
        for _ in range(ATTEMPTS):
            try:
                copy = self.held.get(name)
                if copy is None or copy.is_off_chain:
                    copy = await self._load(name)
                copy.used_at = now = time.monotonic()
                if now - copy.heard_at > FRESH_S:
                    with contextlib.suppress(Unreachable):  # the job decides whether an old copy will do
                        await copy.sync()
                return await job(copy, *args)
            except OffChain:
                continue
        raise Unreachable("the model keeps changing under this worker")

    async def current(self, name: str) -> ModelCopy:
        """The model with all that has been acknowledged so far."""

        async def sync(copy: ModelCopy) -> ModelCopy:
            await copy.sync()
            return copy

        return await self.use(name, sync)

    async def _load(self, name: str) -> ModelCopy:
        if name not in self._loading:
            self._loading[name] = asyncio.create_task(self._fetch(name))
        return await asyncio.shield(self._loading[name])

    async def _fetch(self, name: str) -> ModelCopy:
        self.held.pop(name, None)
        try:
            self.held[name] = await ModelCopy.load(ModelStore(self.store, name), self.load_follower)
            return self.held[name]
        finally:
            del self._loading[name]
