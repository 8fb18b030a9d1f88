"""The sample bodies of the OpenAPI document. One for a path with a model's name is named after that model."""

from typing import Any

import msgspec

from ...protocol import (
    Feedback,
    GraphPatch,
    GraphPut,
    ItemsPatch,
    ItemsPut,
    ModelInfo,
    Observe,
    Problem,
    Receipt,
    Recommend,
    Recommendation,
    Settings,
    Stats,
)
from ...protocol.messages import Batch
from ...protocol.users import Interaction

Examples = dict[str, tuple[str, Any]]
"""By name: a summary, and the body."""

FROM_THE_REPLY = "paste the decision_id of the reply here"

_ITEMS = [
    {"id": "tea", "features": {"price": 19.9, "category": "drink"}},
    {"id": "mug", "features": {"price": 8.5, "category": "kitchen"}},
    {"id": "pot", "features": {"price": 34.0, "category": "kitchen"}},
]
_LINKS = [
    {"id": "e1", "source": "SEA", "target": "CHI", "features": {"latency_ms": 21}},
    {"id": "e2", "source": "CHI", "target": "NYC", "features": {"latency_ms": 9}},
    {"id": "e3", "source": "SEA", "target": "NYC", "features": {"latency_ms": 38}},
]
_LIST = {
    "decision_id": "5f0c1e9ab27d4c3e8a61",
    "model": "shop",
    "version": 412,
    "recorded": True,
    "items": [
        {"id": "tea", "score": 0.38, "estimate": 0.34, "propensity": 1.0},
        {"id": "pot", "score": 0.19, "estimate": 0.11, "propensity": 1.0},
        {"id": "mug", "score": 0.12, "estimate": 0.07, "propensity": 1.0},
    ],
}
_ROUTE = {
    "decision_id": "c41b7a02e6f95d38b0aa",
    "model": "backbone",
    "version": 9_310,
    "recorded": True,
    "estimate": 0.9702,
    "nodes": ["SEA", "CHI", "NYC"],
    "edges": [{"id": "e1", "score": 0.99, "estimate": 0.98}, {"id": "e2", "score": 1.0, "estimate": 0.99}],
}
_UNKNOWN = {
    "type": "about:blank",
    "title": "Not Found",
    "status": 404,
    "code": "unknown_model",
    "detail": "There is no model 'shop'; create it with PUT /models/shop",
}
UNAVAILABLE = {
    "type": "about:blank",
    "title": "Service Unavailable",
    "status": 503,
    "code": "unavailable",
    "detail": "Redis is unavailable: no reply within 2 s. A retry is safe",
}
_INFO = ModelInfo("list", k=3, seed=7, name="shop", version=412, size=3, stats=Stats(430, 140, 1_105, 19))

EXAMPLES: dict[Any, Examples] = {
    Settings: {
        "shop": ("shop: lists of 3", {"kind": "list", "k": 3}),
        "backbone": ("backbone: routes", {"kind": "route"}),
    },
    ItemsPut: {"shop": ("shop", {"items": _ITEMS})},
    ItemsPatch: {"shop": ("shop: a new price", {"items": [{"id": "tea", "features": {"price": 17.5}}]})},
    GraphPut: {"backbone": ("backbone", {"directed": False, "edges": _LINKS})},
    GraphPatch: {
        "backbone": ("backbone: new telemetry", {"edges": [{"id": "e1", "features": {"utilisation": 0.93}}]})
    },
    Recommend: {
        "shop": ("A list", {"model": "shop", "context": {"country": "DE", "age": 31}}),
        "backbone": ("A route", {"model": "backbone", "source": "SEA", "destination": "NYC"}),
        "user": ("A list for a user with a basket", {"model": "shop", "user": "u7", "history": ["pot"]}),
        "rules": (
            "A list by revenue, under rules",
            {"model": "shop", "value": "price", "filter": {"price": {"max": 25}}, "pin": {"mug": 0}},
        ),
        "cost": (
            "A quick route, with a backup",
            {"model": "backbone", "source": "SEA", "destination": "NYC"}
            | {"cost": "latency_ms", "value": 1_000, "paths": 2},
        ),
    },
    Feedback: {
        "shop": ("A click", {"model": "shop", "decision_id": FROM_THE_REPLY, "clicked": ["tea"]}),
        "backbone": ("A delivery", {"model": "backbone", "decision_id": FROM_THE_REPLY, "delivered": True}),
    },
    Observe: {
        "shop": (
            "A list from another ranker; each observation needs a new decision_id",
            {"model": "shop", "decision_id": "old-1", "shown": ["mug", "tea"], "clicked": ["tea"]},
        ),
        "backbone": (
            "A probe; each observation needs a new decision_id",
            {"model": "backbone", "decision_id": "probe-1", "shown": ["e1", "e2"], "failed_at": "e2"},
        ),
    },
    Interaction: {
        "shop": ("An order", {"model": "shop", "user": "u7", "items": ["pot", "tea"], "type": "purchase"})
    },
    Recommendation: {"list": ("A list", _LIST), "route": ("A route", _ROUTE)},
    ModelInfo: {"shop": ("shop", msgspec.to_builtins(_INFO))},
    Receipt: {"learned": ("Learned", {"status": "learned", "version": 413})},
    Problem: {"unknown_model": ("An unknown model", _UNKNOWN)},
}


def _batch(field: str, *kinds: Any) -> Examples:
    return {
        "batch": ("A batch", {field: [body for kind in kinds for _, body in [*EXAMPLES[kind].values()][:2]]})
    }


EXAMPLES |= {
    Batch[kind]: _batch("requests", kind)  # pyright: ignore[reportInvalidTypeArguments]
    for kind in (Recommend, Feedback, Observe, Interaction)
}
EXAMPLES |= {(kind, Problem): _batch("results", kind, Problem) for kind in (Recommendation, Receipt)}
