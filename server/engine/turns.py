"""Runs jobs one at a time, without letting them hold up the event loop."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_SLOW_S = 0.01
_SLICE_S = 0.02


class Turns:
    """A quick job runs on the event loop, since a thread would cost more than the job does.

    A job goes to a thread if its caller says that it `is_large`, or if it was slow the last time. Once the
    jobs have taken `_SLICE_S` of one pass of the loop, the rest run one in each pass.
    """

    def __init__(self) -> None:
        self._queue, self._running = asyncio.Lock(), asyncio.Lock()
        self._was_slow: dict[str, bool] = {}  # by the job's name
        self._spent_s = 0.0  # in this pass

    async def run(self, job: Callable[..., T], *args: Any, is_large: bool = False) -> T:
        if is_large or self._spent_s > _SLICE_S or self._running.locked() or self._was_slow.get(job.__name__):
            async with self._queue:
                return await self.run_next(job, *args, is_large=is_large)
        return self._on_loop(job, args)

    async def run_next(self, job: Callable[..., T], *args: Any, is_large: bool = False) -> T:
        """Ahead of the jobs that are waiting."""
        async with self._running:
            if is_large or self._was_slow.get(job.__name__):
                return await asyncio.to_thread(self._in_thread, job, args)
            if self._spent_s > _SLICE_S:
                await asyncio.sleep(0)
            return self._on_loop(job, args)

    def _on_loop(self, job: Callable[..., T], args: tuple[Any, ...]) -> T:
        if not self._spent_s:
            asyncio.get_running_loop().call_soon(self._end_pass)
        began = time.perf_counter()
        try:
            return job(*args)
        finally:
            self._spent_s += (taken_s := time.perf_counter() - began)
            self._was_slow[job.__name__] = taken_s > _SLOW_S

    def _end_pass(self) -> None:
        self._spent_s = 0.0

    def _in_thread(self, job: Callable[..., T], args: tuple[Any, ...]) -> T:
        began = time.thread_time()  # which leaves out the waits for other threads
        try:
            return job(*args)
        finally:
            self._was_slow[job.__name__] = time.thread_time() - began > _SLOW_S
