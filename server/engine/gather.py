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
                    for future, result in zip(futures, await self._handle(items), strict=True):
                        if not future.done():
                            future.set_result(result)
                except Exception as error:
                    for future in futures:
                        if not future.done():
                            future.set_exception(error)
        finally:
            self._task = None
