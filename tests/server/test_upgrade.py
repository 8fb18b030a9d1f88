"""Data that an earlier release left in Redis, or in files, of models with a past."""

import asyncio
import json
import lzma
import struct
import tarfile
import time
from pathlib import Path

import pytest

from c3bandit.client import Client, Error, Observe
from c3bandit.policies import snapshot
from c3bandit.policies.entries import LEARNER
from c3bandit.server.storage import store as storage
from c3bandit.server.storage.database import Database
from support.processes import RedisServer, Server, eventually
from support.seasoned import PLAIN_COMMANDS, SETTINGS, contents, visit

SAMPLES = sorted(Path(__file__).parent.glob("seasoned-*"))


@pytest.fixture(params=SAMPLES, ids=lambda folder: folder.name)
def sample(request):
    return request.param


def expected(sample, name):
    return json.loads((sample / "contents.json").read_text())[name]


def key(name, part):
    return f"c3bandit:{{{name}}}:{part}"


@pytest.mark.parametrize("name", SETTINGS)
def test_a_snapshot_opens_whole_and_goes_on(client, sample, name):
    client.restore_model(name, lzma.decompress((sample / f"{name}.c3b.xz").read_bytes()))
    found, then = contents(client, name), expected(sample, name)
    assert (found["counts"], found["decisions"]) == (then["counts"], then["decisions"])
    assert found["estimates"] == pytest.approx(then["estimates"], rel=0.1)
    visit(client, name, 20_000)
    assert client.export_model(name).startswith(snapshot.header())
    client.delete_model(name)


def test_clicks_that_waited_are_learned_as_the_silences_come():
    model = snapshot.load(lzma.decompress((SAMPLES[0] / "users.c3b.xz").read_bytes()))
    waiting, learned = len(model.postponed), model.estimator.save()["now"]
    assert waiting > 500
    for number in range(1, 3_000):
        clicked = [0] * (number % 10 == 0)
        model.apply(model.observe(Observe("m", decision_id=f"new {number}", shown=[0], clicked=clicked)))
        assert number > 100 or len(model.postponed) > waiting / 2
    assert (len(model.postponed), model.estimator.save()["now"]) == (0, learned + number + waiting)


@pytest.fixture
def old_redis(sample, tmp_path):
    """With the windows of the decisions named "open" ending a day from now, whenever that is."""
    with tarfile.open(sample / "redis.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with RedisServer(tmp_path, *PLAIN_COMMANDS) as running:
        redis, deadline = running.client, round(time.time() + 86_400) * 1000
        for name in ("wide", "network"):
            stored = redis.hget(key(name, "decisions"), "open")
            redis.hset(key(name, "decisions"), "open", stored[:8] + struct.pack("<d", deadline) + stored[16:])
            redis.zadd(key(name, "due"), {"open": deadline})
        yield running


async def first_step(url, name):
    """As far as a server gets that is killed at once."""
    await (store := storage.Store(Database(url))).open()
    reply = await storage.ModelStore(store, name).run(storage.library.UPGRADE)
    await store.database.close()
    return reply


@pytest.mark.parametrize("was_cut_short", [False, True])
def test_redis_is_upgraded_with_all_that_it_holds(old_redis, sample, tmp_path, was_cut_short):
    redis = old_redis.client
    history = {name: redis.hgetall(key(name, "monitor")) for name in SETTINGS}
    logged = redis.llen(key("wide", "history"))
    if was_cut_short:
        assert asyncio.run(first_step(old_redis.url, "users"))[2] == (sample.name != "seasoned-1")
    with Server(tmp_path, "--redis-url", old_redis.url) as server, Client(server.url) as client:
        for name, link in (("wide", None), ("network", "sb")):
            (version, size, feedback, _), info = expected(sample, name)["counts"], client.get_model(name)
            assert (info.size, info.stats.feedback, info.stats.pending) == (size, feedback, 1)
            assert info.version - version in (0, 1)  # the grace of "open" has ended
            assert contents(client, name)["estimates"] == pytest.approx(
                expected(sample, name)["estimates"], rel=0.3
            )
            report = {"failed_at": link} if link else {"clicked": []}
            assert client.feedback(name, "open", **report).status == "learned"
        assert client.read_log("wide").lines.count(b'"type":"decision"') >= logged > 30

        # Each decision is learned in the end, the silent ones too.
        eventually(lambda: client.get_model("users").stats.pending == 0)
        info = client.get_model("users")
        assert (info.version, info.stats.feedback) == (7_001, expected(sample, "users")["counts"][2])

        for name, rows in history.items():
            slots = [field for field in rows if field.startswith(b"3600:")]
            assert slots and set(slots) <= set(redis.hkeys(key(name, "monitor")))
            eventually(
                lambda name=name: int(redis.hget(key(name, "state"), "tag").split()[2]) == snapshot.FORMAT
            )
            assert not redis.hexists(key(name, "meta"), "version")  # by which a format-1 worker would go on
        assert (
            'c3bandit_model_outcomes{model="users",side="policy"} 7000.0' in server.http.get("/metrics").text
        )
    assert int(redis.get("c3bandit:format")) == snapshot.FORMAT
    assert redis.type("c3bandit:pulse") != b"hash"  # so a format-1 worker is no longer ready
    assert "Traceback" not in server.log


def test_a_worker_stops_serving_a_model_that_a_later_learner_took(redis_server, client, name):
    client.put_model(name, kind="list")
    reply = client.recommend(name, items=["a"])
    redis_server.client.hset(key(name, "meta"), "learner", LEARNER + 1)
    for call in (
        lambda: client.recommend(name, items=["a"]),
        lambda: client.feedback(name, reply.decision_id, []),
    ):
        with pytest.raises(Error, match=f"learner {LEARNER + 1}"):
            call()
    client.delete_model(name)


def test_a_worker_takes_over_from_an_earlier_learner(redis_server, client, name):
    client.put_model(name, kind="list")
    reply = client.recommend(name, items=["a"])
    redis_server.client.hset(key(name, "meta"), "learner", LEARNER - 1)
    assert client.feedback(name, reply.decision_id, ["a"]).version == 1
    assert int(redis_server.client.hget(key(name, "meta"), "learner")) == LEARNER


def test_workers_whose_estimates_differ_say_so(redis_server, tmp_path, client, name):
    def learn(first):
        for start in (first, first + 512):
            client.observe_batch(
                [Observe(name, decision_id=start + i, shown=[1], clicked=[]) for i in range(512)]
            )

    with Server(tmp_path, "--redis-url", redis_server.url) as other, Client(other.url) as caller:
        client.put_model(name, kind="list")
        caller.get_model(name)
        learn(0)
        for each in (client, caller):
            each.recommend(name, items=[1], min_version=1_024)
        assert "c3bandit_diverged_copies 0.0" in other.http.get("/metrics").text

        learn(1_024)
        client.recommend(name, items=[1])
        redis_server.client.hincrby(key(name, "meta"), "digest", 1)  # as another learner would have left it
        caller.recommend(name, items=[1], min_version=2_048)
        assert "c3bandit_diverged_copies 1.0" in other.http.get("/metrics").text
        assert "differ from another's" in other.log
