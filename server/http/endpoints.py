"""The endpoints for models, and for health."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from ...policies import snapshot
from ...protocol import Error, GraphPatch, GraphPut, ItemsPatch, ItemsPut, ModelInfo, Settings, User, limits
from ...protocol.errors import quote
from ...protocol.fields import Name
from ...protocol.items import Edited, GraphPage, ItemsPage
from ...protocol.log import CURSOR_HEADER
from ...protocol.messages import ModelList
from ...protocol.routes import Estimates, Order
from ..engine import decision_log
from ..service import Service
from ..storage.database import Unreachable
from ..storage.store import ModelStore
from . import codecs
from .calls import CALLS, Call
from .openapi import BINARY, described
from .parsing import LARGE_BYTES

T = TypeVar("T")

_CHUNK_BYTES = 2**20


async def _check_query(request: Request) -> None:
    """A misspelt parameter, or a filter that does not exist, must not pass for one that was obeyed."""
    known = [each.alias for each in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            takes = " and ".join(f"`{each}`" for each in known) or "none"
            raise Error(
                "invalid_request", f"The query parameter {quote(name)} is unknown; this call takes {takes}"
            )
        if len(request.query_params.getlist(name)) > 1:
            raise Error("invalid_request", f"The query parameter {quote(name)} is given twice; give it once")


router = APIRouter(dependencies=[Depends(_check_query)])
health = APIRouter()  # probes add parameters of their own


def service_of(request: Request) -> Service:
    return request.app.state.service


async def _valid_name(name: Annotated[str, Path(examples=["shop", "backbone"])]) -> str:
    return codecs.JSON.decode(msgspec.json.encode(name), Name)  # pyright: ignore[reportArgumentType]


ModelName = Annotated[str, Depends(_valid_name)]
Offset = Annotated[int, Query(ge=0, le=limits.CATALOGUE_ROWS)]
Limit = Annotated[int, Query(ge=1, le=limits.CATALOGUE_ROWS)]


def _codecs(request: Request) -> tuple[codecs.Codec, codecs.Codec]:
    return codecs.negotiate(dict(request.scope["headers"]))


async def _body(request: Request, kind: type[T]) -> T:
    return await request.app.state.parser.parse(request.scope["body"], kind, _codecs(request)[0])


def respond(request: Request, value: object, status: int = 200) -> Response:
    return as_response(_codecs(request)[1].reply(value, status))


def as_response(reply: codecs.Reply) -> Response:
    response = Response(reply.body, reply.status)
    response.raw_headers = reply.headers
    return response


def _add_call(path: str, call: Call) -> None:
    """The middleware answers these before FastAPI sees them; here they get their place in the document."""

    async def endpoint(request: Request) -> Response:
        calls = request.app.state.calls
        return respond(request, await calls.answer(call, request.scope["body"], *_codecs(request)))

    name = path[1:].replace("/", "_")
    router.post(path, name=name, summary=call.summary, **described("decisions", call.reply, call.request))(
        endpoint
    )


for _path, _call in CALLS.items():
    _add_call(_path, _call)


@router.get("/models", **described("models", ModelList))
async def list_models(request: Request) -> Response:
    return respond(request, await service_of(request).models.all())


@router.put("/models/{name}", **described("models", ModelInfo, Settings, statuses=(200, 201)))
async def put_model(request: Request, name: ModelName) -> Response:
    """Creates a model (201), or replaces its settings (200) and keeps its seed and what it has learned."""
    models = service_of(request).models
    created = await models.put(name, await _body(request, Settings))
    return respond(request, await models.info(name), 201 if created else 200)


@router.get("/models/{name}", **described("models", ModelInfo))
async def get_model(request: Request, name: ModelName) -> Response:
    return respond(request, await service_of(request).models.info(name))


@router.delete("/models/{name}", **described("models", None, statuses=(204,)))
async def delete_model(request: Request, name: ModelName) -> Response:
    await service_of(request).models.delete(name)
    return Response(status_code=204)


def _add_contents(part: str, page: Any, put: Any, patch: Any) -> None:
    async def read(
        request: Request, name: ModelName, offset: Offset = 0, limit: Limit = limits.CATALOGUE_ROWS
    ) -> Response:
        models, encode = service_of(request).models, _codecs(request)[1].encode
        return respond(request, await models.contents(name, part, slice(offset, offset + limit), encode))

    async def edit(request: Request, name: ModelName) -> Response:
        change = await _body(request, put if request.method == "PUT" else patch)
        is_large = len(request.scope["body"]) > LARGE_BYTES
        return respond(request, await service_of(request).models.edit(name, change, is_large))

    path = f"/models/{{name}}/{part}"
    router.put(path, name=f"replace_{part}", **described(part, Edited, put))(edit)
    router.patch(path, name=f"edit_{part}", **described(part, Edited, patch))(edit)
    router.get(path, name=f"get_{part}", **described(part, page))(read)


_add_contents("items", ItemsPage, ItemsPut, ItemsPatch)
_add_contents("graph", GraphPage, GraphPut, GraphPatch)


@router.get("/models/{name}/estimates", **described("models", Estimates))
async def list_estimates(
    request: Request,
    name: ModelName,
    order: Order = "worst",
    limit: Annotated[int, Query(ge=1, le=10_000)] = 20,
) -> Response:
    """What is known of single links or items."""
    return respond(request, await service_of(request).models.estimates(name, order, limit))


UserId = Annotated[str, Path(min_length=1, max_length=limits.ID_CHARS, examples=["u7"])]


@router.get("/models/{name}/users/{id:path}", **described("users", User))
async def get_user(request: Request, name: ModelName, id: UserId) -> Response:
    """All that the model holds about one user."""
    return respond(request, await service_of(request).users.get(name, id))


@router.delete("/models/{name}/users/{id:path}", **described("users", None, statuses=(204,)))
async def delete_user(request: Request, name: ModelName, id: UserId) -> Response:
    """Erases the user's past, their baskets, their open decisions and their entries in the decision log."""
    await service_of(request).users.erase(name, id)
    return Response(status_code=204)


@router.get("/models/{name}/snapshot", **described("models", BINARY))
async def export_snapshot(request: Request, name: ModelName) -> Response:
    """The whole model as one file."""
    sections = await service_of(request).snapshots.export(name)

    async def chunks() -> AsyncIterator[bytes]:
        for section in sections:
            for start in range(0, len(section), _CHUNK_BYTES):
                yield section[start : start + _CHUNK_BYTES]

    return StreamingResponse(
        chunks(), headers={"content-length": str(sum(map(len, sections)))}, media_type=BINARY
    )


@router.put("/models/{name}/snapshot", **described("models", ModelInfo, BINARY))
async def restore_snapshot(request: Request, name: ModelName, learning_only: bool = False) -> Response:
    """Replaces or creates the model from an exported file. Decisions that wait for feedback are dropped.

    With `learning_only`, the model keeps its settings, catalogue, open decisions and decision log.
    """
    data, service = bytearray(), service_of(request)
    async for chunk in request.stream():
        data += chunk
        if len(data) >= len(snapshot.MAGIC) and not data.startswith(snapshot.MAGIC):
            break  # it will be refused, whatever follows
    await (service.snapshots.restore_learning if learning_only else service.snapshots.restore)(name, data)
    return respond(request, await service.models.info(name))


@router.get("/models/{name}/log", **described("models", "application/x-ndjson"))
async def read_log(
    request: Request,
    name: ModelName,
    after: str | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1_000,
) -> Response:
    """Settled decisions as JSON Lines. Pass the `c3bandit-cursor` header as `after` for the next page."""
    store = ModelStore(service_of(request).store, name)
    page, cursor = await decision_log.read_page(store, decision_log.Cursor.parse(after), limit)
    return Response(page, headers={CURSOR_HEADER: str(cursor)}, media_type="application/x-ndjson")


@health.get("/healthz", **described("health", dict[str, str]))
async def liveness(request: Request) -> Response:
    return respond(request, {"status": "ok"})


@health.get("/readyz", **described("health", dict[str, Any]))
async def readiness(request: Request) -> Response:
    """Whether Redis takes writes, and how durable they are."""
    store = service_of(request).store
    await store.test_write()
    if (found := store.database.health) is None:
        raise Unreachable("it has not been inspected yet")
    redis = {"topology": found.topology, "persistence": found.persistence, "replicas": found.replicas}
    return respond(request, {"status": "ready", "redis": redis})
