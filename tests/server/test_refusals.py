"""Bad input gets a problem document that names the cause, and changes nothing."""

import math
import socket

import msgspec
import pytest

from c3bandit.client import Client, Item, Observe


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as connected:
        connected.put_model("list", kind="list")
        connected.put_items("list", [Item("a", [1, 2]), "b"])
        connected.recommend("list", [1.0], decision_id="done")
        connected.feedback("list", "done", clicked=[])
        connected.observe_batch(
            [Observe("list", [1.0], decision_id=i, shown=["a"], seen=1) for i in range(100)]
        )
        connected.put_model("route", kind="route")
        connected.put_graph("route", [{"id": "e", "source": "s", "target": "t"}], directed=True)
        connected.put_model("empty", kind="list")
        yield connected


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


ENDS = {"model": "route", "source": "s", "destination": "t"}
DONE = {"model": "list", "decision_id": "done"}
WIDE = {"id": "z", "features": {"wide": [1] * 4_096}}
CASES = [
    ("POST /recommend", {}, 422, "invalid_request", "model"),
    ("POST /recommend", {"model": "absent"}, 404, "unknown_model", "PUT /models/absent"),
    ("POST /recommend", {"model": "a}b"}, 422, "invalid_request", "letters"),
    ("POST /recommend", {"model": "list", "colour": 1}, 422, "invalid_request", "colour"),
    ("POST /recommend", {"model": "list", "k": 0}, 422, "invalid_request", "$.k"),
    ("POST /recommend", {"model": "list", "k": 1_001}, 422, "invalid_request", "1000"),
    ("POST /recommend", {"model": "list", "items": [42, "42"]}, 422, "duplicate_id", "42"),
    ("POST /recommend", {"model": "list", "items": [1.5]}, 422, "invalid_request", "items[0]"),
    ("POST /recommend", {"model": "list", "items": ["x" * 257]}, 422, "invalid_request", "256"),
    ("POST /recommend", {"model": "list", "items": [*range(100_001)]}, 422, "invalid_request", "100000"),
    (
        "POST /recommend",
        {"model": "list", "items": {"ids": [*range(100_001)]}},
        422,
        "limit_exceeded",
        "100,000",
    ),
    (
        "POST /recommend",
        {"model": "list", "items": {"ids": [1, 2], "features": [[1, 2]]}},
        422,
        "invalid_features",
        "row",
    ),
    (
        "POST /recommend",
        {"model": "list", "items": {"ids": [1], "features": b"123"}},
        422,
        "invalid_features",
        "row",
    ),
    (
        "POST /recommend",
        {"model": "list", "items": {"ids": [1], "features": b"\xff" * 8}},
        422,
        "invalid_features",
        "NaN",
    ),
    (
        "POST /recommend",
        {"model": "list", "items": [{"id": 1, "features": [1]}]},
        422,
        "invalid_features",
        "array of 2",
    ),
    ("POST /recommend", {"model": "list", "context": [1, 2]}, 422, "invalid_features", "context"),
    ("POST /recommend", {"model": "list", "context": {"x": math.nan}}, 422, "invalid_features", "NaN"),
    ("POST /recommend", {"model": "list", "context": nested(9)}, 422, "limit_exceeded", "8"),
    ("POST /recommend", {"model": "list", "source": "s"}, 422, "wrong_kind", "source"),
    ("POST /recommend", {"model": "list", "min_version": 999}, 409, "version_timeout", "999"),
    ("POST /recommend", {"model": "empty"}, 422, "no_items", "items"),
    ("POST /recommend", {"model": "route"}, 422, "invalid_request", "source"),
    ("POST /recommend", ENDS | {"destination": "x"}, 422, "unknown_node", "destination"),
    ("POST /recommend", ENDS | {"exclude_nodes": ["t"]}, 422, "no_route", "exclude"),
    ("POST /recommend", ENDS | {"edges": ["x"]}, 422, "unknown_edge", "'x'"),
    ("POST /recommend/batch", {"requests": [{}] * 1_001}, 422, "invalid_request", "1000"),
    ("POST /feedback", DONE | {"decision_id": "x", "clicked": []}, 404, "unknown_decision", "600 s"),
    ("POST /feedback", DONE | {"clicked": ["x"]}, 422, "invalid_feedback", "clicked"),
    ("POST /feedback", DONE | {"outcomes": {"a": 2}}, 422, "invalid_request", "outcomes"),
    ("POST /feedback", DONE | {"outcomes": {"a": math.nan}}, 422, "invalid_request", "outcomes"),
    (
        "POST /observe",
        {"model": "list", "shown": ["a"], "clicked": []},
        422,
        "invalid_request",
        "decision_id",
    ),
    ("POST /observe", DONE | {"clicked": []}, 422, "invalid_request", "shown"),
    ("POST /observe", DONE | {"shown": ["a"]}, 422, "invalid_feedback", "clicked"),
    ("POST /observe", DONE | {"items": [*range(1_001)], "clicked": []}, 422, "invalid_request", "1,000"),
    (
        "POST /observe",
        DONE | {"items": [WIDE], "shown": ["a", "z"], "clicked": []},
        422,
        "limit_exceeded",
        "4,096",
    ),
    ("PUT /models/snapshot", {"kind": "tree"}, 422, "invalid_request", "kind"),
    ("PUT /models/list", {"kind": "route"}, 409, "settings_conflict", "kind"),
    ("PUT /models/list", {"kind": "list", "policy": "ucb1"}, 409, "settings_conflict", "policy"),
    ("PUT /models/new", {"kind": "list", "policy": "best"}, 422, "invalid_request", "c3ucb"),
    ("PUT /models/new", {"kind": "route", "on_silence": "no_click"}, 422, "invalid_request", "on_silence"),
    ("PUT /models/a%20b", {"kind": "list"}, 422, "invalid_request", "letters"),
    ("PUT /models/list/graph", {"directed": True, "edges": []}, 422, "wrong_kind", "/items"),
    ("PUT /models/route/graph", {"edges": []}, 422, "invalid_request", "directed"),
    ("PATCH /models/route/graph", {"edges": [{"id": "new"}]}, 422, "invalid_request", "source"),
    (
        "PATCH /models/list/items",
        {"items": ["c", {"id": "d", "features": [1]}]},
        422,
        "invalid_features",
        "array of 2",
    ),
    ("PATCH /models/list/items", {"items": ["a"], "remove": ["a"]}, 422, "duplicate_id", "remove"),
    ("PUT /models/list/snapshot", {"not": "one"}, 422, "invalid_snapshot", "not a c3bandit"),
    ("GET /models/list/log?after=x", None, 422, "invalid_request", "after"),
    ("GET /models/list/items?limit=0", None, 422, "invalid_request", "limit"),
    ("GET /models/list/items?category=tea", None, 422, "invalid_request", "category"),
    ("GET /models/list/items?limit=1&limit=2", None, 422, "invalid_request", "twice"),
    ("POST /recommend?k=1", {"model": "list"}, 422, "invalid_request", "'k'"),
    ("DELETE /models/list?dry_run=1", None, 422, "invalid_request", "dry_run"),
    ("PUT /models/list/snapshot?learning-only=1", None, 422, "invalid_request", "`learning_only`"),
    ("GET /models/absent/log", None, 404, "unknown_model", "absent"),
    ("DELETE /models/absent", None, 404, "unknown_model", "absent"),
    ("GET /recommend", None, 405, "method_not_allowed", "POST"),
    ("GET /nowhere", None, 404, "not_found", "/docs"),
]


@pytest.mark.parametrize(
    ("call", "body", "status", "code", "cause"), CASES, ids=[f"{c[0]} {c[4]}" for c in CASES]
)
def test_refusal(http, client, call, body, status, code, cause):
    before = [client.get_model(each) for each in ("list", "route")]
    content = body is not None and msgspec.msgpack.encode(body)
    reply = http.request(
        *call.split(), content=content or None, headers={"content-type": "application/msgpack"}
    )
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert (reply.json()["status"], reply.json()["code"]) == (status, code)
    assert cause in reply.json()["detail"]
    assert [client.get_model(each) for each in ("list", "route")] == before


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b'{"model": "list", "context": [NaN]}',
        b'{"model": "list", "context": [1e999]}',
        b'{"model": "list", "context": {"a": ' + b"9" * 400 + b"}}",
        b'{"model": "list", "context": {"a": "\\ud800"}}',
        b'{"model": "list", "context": {"a": "\xff"}}',
        b'{"model": "list", "context": {"a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}}",
    ],
    ids=range(8),
)
def test_broken_json(http, client, body):
    assert http.post("/recommend", content=body).status_code in (400, 422)


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 70000000\r\n\r\n")
        assert connection.recv(1_000).startswith(b"HTTP/1.1 413")


def test_a_streamed_body_past_the_limit_is_refused(http):
    assert http.post("/recommend", content=(b" " * 2**20 for _ in range(65))).status_code == 413


def test_sparse_names_cannot_blow_up_the_matrix(http, client):
    items = [{"id": i, "features": {f"n{i % 4_000}": 1}} for i in range(40_000)]
    reply = http.put("/models/empty/items", json={"items": items})
    assert (reply.status_code, reply.json()["code"]) == (422, "limit_exceeded")
