"""One caller's heavy or stalled requests leave room for the others. The timings are in benchmarks/."""

import asyncio
import contextlib
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c3bandit.client import Columns, Error, Item, Observe, Recommend
from c3bandit.protocol import GraphPut, ItemsPatch, ItemsPut, limits
from c3bandit.server.engine.turns import Turns
from c3bandit.server.http.codecs import JSON, MSGPACK
from c3bandit.server.http.parsing import Parser
from support.processes import Server, eventually

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(0, 1)
    | st.text('a"\\,:[{é', max_size=40),
    lambda inner: st.lists(inner, min_size=1, max_size=20) | st.dictionaries(st.text(), inner, min_size=1),
)


def counted(value):
    if not isinstance(value, list | dict):
        return 1, 0
    inside = [counted(each) for each in ([*value, *value.values()] if isinstance(value, dict) else value)]
    return 1 + sum(each[0] for each in inside), 1 + sum(each[1] for each in inside)


@pytest.mark.parametrize("codec", [JSON, MSGPACK], ids=lambda codec: codec.name)
@given(VALUES)
def test_values_are_counted_as_they_would_be_decoded(codec, value):
    value = [value, b"\x90" * 300, "[" * 70_000, [0] * 70_000]
    assert codec.count(codec.encode(value)) == (*counted(value), 70_000)


ROWS = 60_000
ITEMS = [{"id": i, "features": {"a": 1, "b": ["x"]}} for i in range(ROWS)]
MATRIX = {"ids": [*range(ROWS)], "features": [[1, 2.5, 3, 4, 5]] * ROWS}
LARGE = [
    (Recommend, {"model": "m", "items": [*ITEMS, "bare"], "context": {"a": 1}, "k": 3, "unit": None}),
    (Observe, {"model": "m", "items": MATRIX, "outcomes": {"1": 0.5}}),
    (ItemsPatch, {"remove": [*range(300_000)]}),
    (GraphPut, {"directed": True, "edges": [each | {"source": 1, "target": 2} for each in ITEMS]}),
    (Recommend, {"items": ITEMS}),
    (Recommend, {"model": "m", "items": ITEMS, "colour": 1}),
    (Recommend, {"model": "m", "items": ITEMS * 2}),
    (Recommend, {"model": "m", "items": ITEMS, "k": 0}),
    (ItemsPut, {"items": [*ITEMS, {"id": 1.5}]}),
    (ItemsPut, {"items": MATRIX | {"features": [*MATRIX["features"], ["x"]]}}),
]


@pytest.mark.parametrize("codec", [JSON, MSGPACK], ids=lambda codec: codec.name)
@pytest.mark.parametrize(("kind", "value"), LARGE, ids=range(len(LARGE)))
def test_decoding_in_pieces_equals_decoding_at_once(codec, kind, value):
    def outcome(decode):
        try:
            return decode()
        except Error as error:
            return error.detail

    assert codec.count(body := codec.encode(value)).values > limits.VALUES_IN_ONE_PLACE
    assert outcome(lambda: asyncio.run(Parser().parse(body, kind, codec))) == outcome(
        lambda: codec.decode(body, kind)
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (lambda: {"items": {"ids": [1], "features": [[0] * 4_000] * 2_501}}, "10,000,000 values"),
        (lambda: {"items": [{"id": 1, "features": {"a": [{}] * 1_000}}] * 3_000}, "3,000,000 arrays"),
        (lambda: {"exclude": [0] * 1_000_001}, "1,000,000 entries"),
        (lambda: {"items": ["a", {"id": 1, "features": {"a": [{}] * 300_000}}]}, "$.items[1]"),
        (lambda: {"context": {"a": [{}] * 300_000}}, "$.context"),
    ],
)
def test_too_many_values_are_refused_before_they_are_built(http, fields, cause):
    body = msgspec.msgpack.encode({"model": "m", **fields()})
    problem = http.post("/recommend", content=body, headers={"content-type": "application/msgpack"}).json()
    assert (problem["code"], cause in problem["detail"]) == ("limit_exceeded", True)


def test_an_explanation_of_too_many_terms_is_refused(client, name):
    client.put_model(name, kind="list")
    client.put_items(name, [Item(i, {f"f{j}": j for j in range(100)}) for i in range(100)])
    context = {f"c{j}": j for j in range(100)}
    assert len(client.recommend(name, context, k=10, explain=True).items) == 10
    with pytest.raises(Error, match="250,000 terms"):
        client.recommend(name, context, k=100, explain=True)


def test_jobs_never_overlap_and_a_large_one_leaves_the_loop_free():
    async def use():
        turns, order, may_end = Turns(), [], threading.Event()

        def large():
            assert may_end.wait(30)
            order.append("large")

        jobs = [
            turns.run(large, is_large=True),
            turns.run(order.append, 1),
            turns.run_next(order.append, "next"),
        ]
        running = asyncio.gather(*jobs)
        await asyncio.sleep(0.05)
        may_end.set()
        await running
        return order

    assert asyncio.run(use()) == ["large", "next", 1]


def test_another_model_is_served_in_the_midst_of_a_heavy_batch(client, name):
    client.put_model(name, kind="list")
    client.put_model(other := f"{name}.other", kind="list")
    client.put_items(name, Columns.of(range(10_000), np.random.default_rng(0).random((10_000, 256))))
    seen = set()
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(
            client.recommend_batch, [Recommend(name, [1.0], k=1_000, explain=i == 0) for i in range(10)]
        )
        while not batch.done():
            assert client.recommend(other, items=["a"]).recorded
            seen.add(client.get_model(other).stats.decisions)
    assert all(each.recorded for each in batch.result())
    assert len(seen) > 20
    client.delete_model(name)


def test_stalled_bodies_lose_their_places(tmp_path, redis_server):
    heads = [
        b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n",
        b"POST /feedback HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n",
        b"PUT /models/m/snapshot HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nc3bandit",
        b"PUT /models/m HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n{",
    ]
    options = "--redis-url", redis_server.url, "--max-in-flight", len(heads)
    with Server(tmp_path, *options) as server, contextlib.ExitStack() as stack:
        callers = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30)) for _ in heads
        ]
        for caller, head in zip(callers, heads, strict=True):
            caller.sendall(head)
        time.sleep(0.5)  # a request that came between them would take one of their places
        eventually(lambda: server.http.get("/readyz").status_code == 503, 5)

        def has_ended_despite_a_trickle():
            if select.select(callers[-1:], [], [], 0.3)[0]:
                return True
            callers[-1].sendall(b" ")
            return False

        eventually(has_ended_despite_a_trickle, 30)
        for caller in callers:
            assert caller.recv(1_000).startswith(b"HTTP/1.1 408")
        assert server.http.get("/readyz").is_success
    assert "Traceback" not in server.log
