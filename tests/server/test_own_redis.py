"""A Redis of the user's own: what is refused at start, and what happens when it fails."""

import signal
import time

import pytest

from c3bandit.client import Client, Error, Feedback
from c3bandit.policies.snapshot import FORMAT
from support.processes import RedisServer, Server, eventually, free_port, run


def refusal(url):
    result = run("serve", "--port", free_port(), "--redis-url", url)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    return result.stderr


def test_what_is_refused_at_start(tmp_path):
    assert "not valid" in refusal("localhost")
    with RedisServer(tmp_path, "--maxmemory-policy", "allkeys-lru", password="s3cret") as store:
        assert "CONFIG SET maxmemory-policy noeviction" in refusal(store.url)
        assert "wr0ng" not in refusal(store.url.replace("s3cret", "wr0ng"))
        store.client.config_set("maxmemory-policy", "noeviction")
        store.client.set("c3bandit:format", FORMAT + 1)
        assert f"format {FORMAT + 1}" in refusal(store.url)
    assert "Cannot use the Redis" in refusal(store.url)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with RedisServer(
        tmp_path_factory.mktemp("store"), "--appendonly", "yes", "--appendfsync", "always"
    ) as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, store):
    with Server(tmp_path_factory.mktemp("server"), "--redis-url", store.url) as running:
        yield running
    assert "Traceback" not in running.log


FAULTS = {
    "killed": (lambda store: store.kill(), lambda store: store.start()),
    "hung": (
        lambda store: store.process.send_signal(signal.SIGSTOP),
        lambda store: store.process.send_signal(signal.SIGCONT),
    ),
    "full": (
        lambda store: store.client.config_set("maxmemory", 1),
        lambda store: store.client.config_set("maxmemory", 0),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_it_decides_unrecorded_and_refuses_feedback_until_redis_is_back(store, http, client, name, fault):
    begin, end = FAULTS[fault]
    client.put_model(name, kind="list")
    client.put_items(name, ["a"])
    feedback = {"model": name, "decision_id": client.recommend(name).decision_id, "clicked": ["a"]}
    begin(store)
    try:
        time.sleep(0.1)
        for _ in range(2):
            reply = client.recommend(name)
            assert (reply.recorded, reply.ids) == (False, ["a"])
            refused = http.post("/feedback", json=feedback)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        with Client(client.url, retries=1) as hasty, pytest.raises(Error, match="retry is safe"):
            hasty.feedback_batch([Feedback(**feedback)])
        assert (http.get("/readyz").status_code, http.get("/healthz").status_code) == (503, 200)
    finally:
        end(store)
    eventually(lambda: http.post("/feedback", json=feedback).is_success)
    assert client.get_model(name).stats.observations == 1


def test_a_worker_follows_a_log_that_was_rolled_back_and_written_anew(store, client, name, tmp_path):
    client.put_model(name, kind="list", policy="greedy")
    kept = {key: store.client.dump(key) for key in store.client.keys(f"*{name}*")}
    client.observe(name, decision_id=1, shown=["lost"], clicked=["lost"])
    with Server(tmp_path, "--redis-url", store.url) as other, Client(other.url) as other_client:
        rollback = store.client.pipeline().delete(*store.client.keys(f"*{name}*"))
        for key, value in kept.items():
            rollback.restore(key, 0, value, replace=True)
        rollback.execute()
        other_client.observe(name, decision_id=2, shown=["kept"], clicked=["kept"])
    reply = client.recommend(name, items=["lost", "kept"])
    assert (reply.version, {each.id: each.estimate for each in reply.items}) == (1, {"lost": 0, "kept": 1})
