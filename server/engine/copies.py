"""The models that a worker holds: loaded on demand, and dropped when idle."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from ...protocol import Error
from ..storage.database import Unreachable
from ..storage.store import ModelStore, Store, broken_model
from .model_copy import FRESH_S, ModelCopy, OffChain
from .model_state import LoadFollower, Omissions, cause_of

T = TypeVar("T")

ATTEMPTS = 20
_BROKEN_S = 10.0

logger = logging.getLogger("c3bandit")


class _Broken(NamedTuple):
    """Why a model did not load. Loading can be costly, so it is tried again only later, or once repaired."""

    cause: str
    revision: bytes
    until: float


class Copies:
    def __init__(self, store: Store, load_follower: LoadFollower) -> None:
        self.store, self.load_follower = store, load_follower
        self.held: dict[str, ModelCopy] = {}
        self._loading: dict[str, asyncio.Task[ModelCopy]] = {}
        self._broken: dict[str, _Broken] = {}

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
            store = ModelStore(self.store, name)
            revision, broken = (await store.counts()).revision, self._broken.get(name)
            if not (broken and broken.revision == revision and time.monotonic() < broken.until):
                self._broken.pop(name, None)
                if isinstance(loaded := await self._try(store, Omissions()), str):
                    cause = loaded
                elif loaded.failure:
                    cause = f"entry {loaded.failure.at.version} of its log fails: {loaded.failure.cause}"
                else:
                    self.held[name] = loaded
                    return loaded
                broken = self._broken[name] = _Broken(cause, revision, time.monotonic() + _BROKEN_S)
            raise broken_model(name, broken.cause)
        finally:
            del self._loading[name]

    async def _try(self, store: ModelStore, omitted: Omissions) -> ModelCopy | str:
        """The copy, or else what is wrong with the model's snapshot."""
        try:
            return await ModelCopy.load(store, self.load_follower, omitted)
        except Exception as error:
            if isinstance(error, OffChain) or (isinstance(error, Error) and error.code != "invalid_snapshot"):
                raise
            logger.exception("could not load a snapshot", extra={"model": store.name})
            return cause_of(error)

    async def salvage(self, name: str, with_catalogue: bool) -> ModelCopy:
        """A copy of a broken model, less the log entries that fail. It is for a snapshot, and is not held."""
        store, omitted = ModelStore(self.store, name), Omissions(catalogue=not with_catalogue)
        for _ in range(ATTEMPTS):
            with contextlib.suppress(OffChain):
                if isinstance(loaded := await self._try(store, omitted), str):
                    raise broken_model(name, loaded)
                if not loaded.failure:
                    return loaded
                omitted = omitted._replace(versions=omitted.versions | {loaded.failure.at.version})
        raise broken_model(name, "too many entries of its log fail")
