"""Each call of the API as a request to send and a way to read its reply, for both clients."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from ..protocol import (
    Columns,
    Edge,
    EdgeColumns,
    Error,
    Feedback,
    Id,
    Interaction,
    Item,
    ModelInfo,
    Observe,
    Problem,
    Receipt,
    Recommend,
    Recommendation,
    Settings,
    User,
)
from ..protocol.items import Edited, GraphPage, ItemsPage, plain
from ..protocol.log import CURSOR_HEADER
from ..protocol.messages import ModelList
from ..protocol.routes import Estimate, Estimates, Order

P = ParamSpec("P")
T = TypeVar("T")

GivenItems = Sequence[Id | Item | Mapping[str, Any]] | Columns
GivenEdges = Sequence[Edge | Mapping[str, Any]] | EdgeColumns


_encode = msgspec.msgpack.Encoder(enc_hook=plain).encode
_decoder: Any = cache(msgspec.msgpack.Decoder)


class TryAgain(Error):
    """The outcome is unknown. Every call is safe to repeat."""


class Call(NamedTuple, Generic[T]):
    method: str
    path: str
    body: bytes | None
    read: Callable[[bytes, Mapping[str, str]], T]
    is_bulk: bool = True  # it may take long, so the timeout for decisions does not apply


class LogPage(NamedTuple):
    """JSON Lines, empty at the end of the log, and the cursor to go on from."""

    lines: bytes
    cursor: str


def _reading(kind: type[T]) -> Callable[[bytes, Mapping[str, str]], T]:
    return lambda body, _: _decoder(kind).decode(body)


def _model(name: str, part: str = "") -> str:
    return f"/models/{quote(name, safe='')}{part}"


def _identified(request: Recommend) -> Recommend:
    """With an id of the caller's, a request that is sent again gets the same decision."""
    if request.decision_id is not None:
        return request
    return msgspec.structs.replace(request, decision_id=secrets.token_urlsafe(12))


def _identified_interaction(request: Interaction) -> Interaction:
    if request.interaction_id is not None:
        return request
    return msgspec.structs.replace(request, interaction_id=secrets.token_urlsafe(12))


def _single(
    path: str, message: Callable[P, Any], reply: type[T], prepare: Any = None
) -> Callable[P, Call[T]]:
    read = _reading(reply)

    def call(*args: P.args, **kwargs: P.kwargs) -> Call[T]:
        request = message(*args, **kwargs)
        return Call("POST", path, _encode(prepare(request) if prepare else request), read, is_bulk=False)

    call.__doc__ = message.__doc__
    return call


recommend = _single("/recommend", Recommend, Recommendation, _identified)
feedback = _single("/feedback", Feedback, Receipt)
observe = _single("/observe", Observe, Receipt)
interact = _single("/interactions", Interaction, Receipt, _identified_interaction)


def _batch(path: str, requests: Sequence[Any], reply: type[T]) -> Call[list[T | Problem]]:
    def read(body: bytes, _: Mapping[str, str]) -> list[T | Problem]:
        results = msgspec.msgpack.decode(body)["results"]
        for each in results:
            if each.get("status") == 503:  # the other entries come to no harm by being sent again
                raise TryAgain(each["code"], each["detail"])
        return [msgspec.convert(each, Problem if "code" in each else reply) for each in results]

    return Call("POST", f"{path}/batch", _encode({"requests": requests}), read)


def recommend_batch(requests: Sequence[Recommend]) -> Call[list[Recommendation | Problem]]:
    return _batch("/recommend", list(map(_identified, requests)), Recommendation)


def feedback_batch(requests: Sequence[Feedback]) -> Call[list[Receipt | Problem]]:
    return _batch("/feedback", requests, Receipt)


def observe_batch(requests: Sequence[Observe]) -> Call[list[Receipt | Problem]]:
    return _batch("/observe", requests, Receipt)


def interact_batch(requests: Sequence[Interaction]) -> Call[list[Receipt | Problem]]:
    return _batch("/interactions", list(map(_identified_interaction, requests)), Receipt)


def put_model(name: str, settings: Settings | None = None, /, **fields: Any) -> Call[ModelInfo]:
    """Create a model or replace its settings, given as `Settings` or by name, as in `kind="list"`."""
    given = msgspec.structs.asdict(settings) if settings else {}
    return Call("PUT", _model(name), _encode(given | fields), _reading(ModelInfo))


def get_model(name: str) -> Call[ModelInfo]:
    return Call("GET", _model(name), None, _reading(ModelInfo))


def model_list() -> Call[ModelList]:
    """The models, and what is wrong with those that cannot be loaded."""
    return Call("GET", "/models", None, _reading(ModelList))


def list_models() -> Call[list[ModelInfo]]:
    return Call("GET", "/models", None, lambda body, _: _decoder(ModelList).decode(body).models)


def delete_model(name: str) -> Call[None]:
    return Call("DELETE", _model(name), None, lambda *_: None)


def put_items(name: str, items: GivenItems) -> Call[Edited]:
    return Call("PUT", _model(name, "/items"), _encode({"items": items}), _reading(Edited))


def patch_items(
    name: str, items: GivenItems = (), remove: Sequence[Id] = (), forget: Sequence[Id] = ()
) -> Call[Edited]:
    return Call(
        "PATCH",
        _model(name, "/items"),
        _encode({"items": items, "remove": remove, "forget": forget}),
        _reading(Edited),
    )


def get_items(name: str) -> Call[list[Item]]:
    return Call("GET", _model(name, "/items"), None, lambda body, _: _decoder(ItemsPage).decode(body).items)


def put_graph(name: str, edges: GivenEdges, *, directed: bool) -> Call[Edited]:
    return Call(
        "PUT", _model(name, "/graph"), _encode({"directed": directed, "edges": edges}), _reading(Edited)
    )


def patch_graph(
    name: str, edges: GivenEdges = (), remove: Sequence[Id] = (), forget: Sequence[Id] = ()
) -> Call[Edited]:
    return Call(
        "PATCH",
        _model(name, "/graph"),
        _encode({"edges": edges, "remove": remove, "forget": forget}),
        _reading(Edited),
    )


def get_graph(name: str) -> Call[GraphPage]:
    return Call("GET", _model(name, "/graph"), None, _reading(GraphPage))


def estimates(name: str, order: Order = "worst", limit: int = 20) -> Call[list[Estimate]]:
    """What is known of single links or items."""
    path = _model(name, f"/estimates?{urlencode({'order': order, 'limit': limit})}")
    return Call("GET", path, None, lambda body, _: _decoder(Estimates).decode(body).estimates)


def _user(name: str, user: Id) -> str:
    # Dots are escaped too, or the user ".." would name the model.
    return _model(name, f"/users/{quote(str(user), safe='').replace('.', '%2E')}")


def get_user(name: str, user: Id) -> Call[User]:
    """All that the model holds about a user."""
    return Call("GET", _user(name, user), None, _reading(User))


def delete_user(name: str, user: Id) -> Call[None]:
    """Erase it."""
    return Call("DELETE", _user(name, user), None, lambda *_: None)


def export_model(name: str) -> Call[bytes]:
    return Call("GET", _model(name, "/snapshot"), None, lambda body, _: body)


def restore_model(name: str, snapshot: bytes, *, learning_only: bool = False) -> Call[ModelInfo]:
    """With `learning_only`, the model keeps its settings, catalogue, open decisions and decision log."""
    path = _model(name, "/snapshot?learning_only=true" if learning_only else "/snapshot")
    return Call("PUT", path, snapshot, _reading(ModelInfo))


def read_log(name: str, after: str = "", limit: int = 1_000) -> Call[LogPage]:
    path = _model(name, f"/log?{urlencode({'after': after, 'limit': limit})}")
    return Call("GET", path, None, lambda body, headers: LogPage(body, headers[CURSOR_HEADER]))
