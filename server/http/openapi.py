"""The OpenAPI document, with schemas from the very types that check the requests."""

from typing import Any

import msgspec
from fastapi import FastAPI, Response

from ...protocol import (
    Feedback,
    GraphPatch,
    GraphPut,
    ItemsPatch,
    ItemsPut,
    Observe,
    Problem,
    Recommend,
    Settings,
)
from ...protocol.messages import Batch

BINARY = "application/octet-stream"

_REFERENCE = "#/components/schemas/{name}"
_LIST = {"model": "shop", "context": {"country": "DE", "age": 31}, "k": 2, "decision_id": "visit-1"}
_ROUTE = {"model": "backbone", "source": "SEA", "destination": "NYC", "decision_id": "packet-1"}
_LINKS = [("e1", "SEA", "CHI"), ("e2", "CHI", "NYC"), ("e3", "SEA", "NYC")]

_EXAMPLES: dict[Any, dict[str, Any]] = {
    Settings: {"shop": {"kind": "list", "k": 2}, "backbone": {"kind": "route"}},
    ItemsPut: {
        "shop": {"items": [{"id": "tea", "features": {"price": 19.9, "category": "drink"}}, "mug", "pot"]}
    },
    ItemsPatch: {"shop": {"items": [{"id": "tea", "features": {"price": 17.5}}], "remove": ["pot"]}},
    GraphPut: {
        "backbone": {"directed": False, "edges": [{"id": i, "source": s, "target": t} for i, s, t in _LINKS]}
    },
    GraphPatch: {"backbone": {"edges": [{"id": "e1", "features": {"utilisation": 0.93}}]}},
    Recommend: {"shop": _LIST, "backbone": _ROUTE},
    Feedback: {
        "shop": {"model": "shop", "decision_id": "visit-1", "clicked": ["tea"]},
        "backbone": {"model": "backbone", "decision_id": "packet-1", "delivered": True},
    },
    Observe: {
        "shop": {"model": "shop", "decision_id": "old-1", "shown": ["mug", "tea"], "clicked": ["tea"]},
        "backbone": {"model": "backbone", "decision_id": "probe-1", "shown": ["e1", "e2"], "failed_at": "e2"},
    },
}
_EXAMPLES |= {
    Batch[kind]: {"both": {"requests": list(_EXAMPLES[kind].values())}}  # pyright: ignore[reportInvalidTypeArguments]
    for kind in (Recommend, Feedback, Observe)
}

_components: dict[str, Any] = {}


def _content(kind: Any, media_type: str = "application/json") -> dict[str, Any]:
    if isinstance(kind, str):
        return {kind: {}}
    is_batch = isinstance(kind, tuple)
    schemas, components = msgspec.json.schema_components(
        kind if is_batch else [kind], ref_template=_REFERENCE
    )
    _components.update(components)
    results = {"results": {"type": "array", "items": {"anyOf": list(schemas)}}}
    schema = {"type": "object", "properties": results, "required": ["results"]} if is_batch else schemas[0]
    examples = {name: {"value": value} for name, value in _EXAMPLES.get(kind, {}).items()}
    return {media_type: {"schema": schema, **({"examples": examples} if examples else {})}}


def described(
    tag: str, reply: Any, request: Any = None, statuses: tuple[int, ...] = (200,)
) -> dict[str, Any]:
    """The arguments that document a route. A body is a type, a media type, or None."""
    refused = {"description": "Refused", "content": _content(Problem, "application/problem+json")}
    success = {"description": "Done", **({"content": _content(reply)} if reply else {})}
    body = {"requestBody": {"required": True, "content": _content(request)}} if request else {}
    return {
        "tags": [tag],
        "status_code": statuses[0],
        "response_class": Response,
        "responses": {**dict.fromkeys(statuses, success), "4XX": refused, "5XX": refused},
        "openapi_extra": body,
    }


def complete(app: FastAPI) -> None:
    """Add the schemas that the routes refer to, and the bearer key."""
    document = app.openapi()
    components = document.setdefault("components", {})
    components["schemas"] = components.get("schemas", {}) | _components
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{}, {"key": []}]
