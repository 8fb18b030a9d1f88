"""Gathers concurrent calls into one."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_SMALL_CROWD, _LARGE_CROWD = 8, 256


class Gatherer(Generic[T, R]):
    """One call of `handle` runs at a time, on what was submitted while the one before ran.

    A crowd is split in two, so that the worker serves one half while the other waits for Redis.
    A result that is an exception is raised to its caller alone.
    """

    def __init__(self, handle: Callable[[list[T]], Awaitable[Sequence[R]]]) -> None:
        self._handle = handle
        self._items: list[T] = []
        self._futures: list[asyncio.Future[R]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, item: T) -> asyncio.Future[R]:
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._items.append(item)
        self._futures.append(future)
        if self._task is None:
            self._task = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        try:
            items = []
            while self._items:
                count = min(max(_SMALL_CROWD, (len(self._items) + len(items) + 1) // 2), _LARGE_CROWD)
                items, futures = self._items[:count], self._futures[:count]
                del self._items[:count], self._futures[:count]
                try:
                    results = await self._handle(items)
                except Exception as error:
                    results = [error] * len(futures)
                for future, result in zip(futures, results, strict=True):
                    if future.done():
                        continue
                    if isinstance(result, Exception):
                        future.set_exception(result)
                    else:
                        future.set_result(result)
        finally:
            self._task = None
