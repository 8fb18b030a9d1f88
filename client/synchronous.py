"""The blocking client."""

import time
from collections.abc import Callable
from typing import Concatenate, ParamSpec, Self, TypeVar

import urllib3

from . import calls
from .base import BaseClient
from .calls import Call, TryAgain

P = ParamSpec("P")
T = TypeVar("T")


def _method(build: Callable[P, Call[T]]) -> Callable[Concatenate["Client", P], T]:
    def method(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return client.send(build(*args, **kwargs))

    method.__doc__ = build.__doc__
    return method


class Client(BaseClient[urllib3.HTTPConnectionPool]):
    """Safe across threads and forks. A refusal raises `Error`, with the server's `code` and `detail`."""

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

    def _new_pool(self) -> urllib3.HTTPConnectionPool:
        return urllib3.connection_from_url(self.url, maxsize=32, headers=self._headers, retries=False)

    def send(self, call: Call[T]) -> T:
        pauses = self._pauses()
        while True:
            try:
                return self._try(call)
            except TryAgain:
                if (pause := next(pauses, None)) is None:
                    raise
                time.sleep(pause)

    def _try(self, call: Call[T]) -> T:
        path = self._base_path + call.path
        try:
            reply = self._pool.urlopen(call.method, path, call.body, timeout=self._timeout_for(call))
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(error) from error
        return self._result(call, reply.status, reply.data, reply.headers)

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
