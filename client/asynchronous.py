"""The asyncio client."""

import asyncio
import io
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from . import calls
from .base import BaseClient
from .calls import Call, TryAgain

if TYPE_CHECKING:
    import aiohttp

P = ParamSpec("P")
T = TypeVar("T")


def _method(build: Callable[P, Call[T]]) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await client.send(build(*args, **kwargs))

    method.__doc__ = build.__doc__
    return method


class AsyncClient(BaseClient["aiohttp.ClientSession"]):
    """The calls of `Client`, to be awaited. Use it in one event loop of each process."""

    recommend = _method(calls.recommend)
    feedback = _method(calls.feedback)
    observe = _method(calls.observe)
    interact = _method(calls.interact)
    recommend_batch = _method(calls.recommend_batch)
    feedback_batch = _method(calls.feedback_batch)
    observe_batch = _method(calls.observe_batch)
    interact_batch = _method(calls.interact_batch)
    put_model = _method(calls.put_model)
    get_model = _method(calls.get_model)
    list_models = _method(calls.list_models)
    delete_model = _method(calls.delete_model)
    put_items = _method(calls.put_items)
    patch_items = _method(calls.patch_items)
    get_items = _method(calls.get_items)
    put_graph = _method(calls.put_graph)
    patch_graph = _method(calls.patch_graph)
    get_graph = _method(calls.get_graph)
    estimates = _method(calls.estimates)
    get_user = _method(calls.get_user)
    delete_user = _method(calls.delete_user)
    export_model = _method(calls.export_model)
    restore_model = _method(calls.restore_model)
    read_log = _method(calls.read_log)

    def _new_pool(self) -> "aiohttp.ClientSession":
        import aiohttp  # slow to import, and the blocking client does without

        return aiohttp.ClientSession(headers=self._headers, timeout=aiohttp.ClientTimeout())

    async def send(self, call: Call[T]) -> T:
        pauses = self._pauses()
        while True:
            try:
                return await self._try(call)
            except TryAgain:
                if (pause := next(pauses, None)) is None:
                    raise
                await asyncio.sleep(pause)

    async def _try(self, call: Call[T]) -> T:
        import aiohttp

        body = io.BytesIO(call.body) if call.body and len(call.body) > 2**20 else call.body  # sent in parts
        try:
            async with (
                asyncio.timeout(self._timeout_for(call)),
                self._pool.request(
                    call.method, self.url + call.path, data=body, allow_redirects=False
                ) as reply,
            ):
                return self._result(call, reply.status, await reply.read(), reply.headers)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unreachable(error) from error

    async def close(self) -> None:
        await self._pool.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
