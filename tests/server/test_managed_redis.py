"""Redis as people run it: backed up, shared, locked down, full, and failed over behind one address."""

import asyncio
import contextlib
import signal
import socket
import threading

import pytest

from c3bandit.client import Client, Columns, Error, Recommend
from c3bandit.server.storage.database import Database
from support.processes import RedisServer, Server, eventually, free_port, run
from support.proxy import Proxy

QUICK_SYNC = "--save", "", "--repl-diskless-sync-delay", 0
RESTRICTED = "--user", "app", "on", ">pw", "~staging:*", "+@all", "-@dangerous"


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(kind, *options, **more):
            folder = () if kind in (Client, Proxy) else (tmp_path / str(free_port()),)
            return stack.enter_context(kind(*folder, *options, **more))

        yield start
    assert not any("Traceback" in log.read_text() for log in tmp_path.glob("*/log"))


def connect(start, url, *options):
    server = start(Server, "--redis-url", url, *options)
    return server, start(Client, server.url, retries=0)


def learns(client, name="m"):
    with contextlib.suppress(Error):
        reply = client.recommend(name, items=["a"])
        return client.feedback(name, reply.decision_id, ["a"]).status == "learned"


def inspected(url):
    async def inspect():
        try:
            return await database.open()
        finally:
            await database.close()

    database = Database(url)
    return asyncio.run(inspect()), database.replicas


def follow(replica, primary):
    replica.client.replicaof("127.0.0.1", primary.port)
    eventually(lambda: primary.client.info("replication").get("slave0", {}).get("state") == "online")


@pytest.mark.parametrize("greeting", [b"REPLCONF rdb-only 1\r\n", b""], ids=["--rdb", "--replica"])
def test_a_backup_is_not_taken_for_a_replica(start, greeting):
    store = start(RedisServer, "--save", "")
    with socket.create_connection(("127.0.0.1", store.port)) as backup:
        backup.sendall(greeting)  # as redis-cli does
        assert not greeting or backup.recv(5) == b"+OK\r\n"
        backup.sendall(b"SYNC\r\n")
        eventually(lambda: store.client.info("replication")["connected_slaves"])
        health, waited_for = inspected(store.url)
    assert (health.replicas, waited_for) == (0, 0)


def test_it_is_not_ready_while_feedback_lacks_its_replica(start):
    primary, replica = start(RedisServer, *QUICK_SYNC), start(RedisServer, *QUICK_SYNC)
    follow(replica, primary)
    server, client = connect(start, primary.url)
    client.put_model("m", kind="list")
    replica.client.replicaof("NO", "ONE")
    eventually(lambda: "0 of 1 replicas" in server.http.get("/readyz").text, 10)
    assert not learns(client)
    follow(replica, primary)
    eventually(lambda: server.http.get("/readyz").is_success and learns(client), 10)


@pytest.mark.parametrize(
    ("fate", "login"),
    [("demoted", ""), ("forgotten", ""), ("hung", ""), ("demoted", "app:pw@"), ("hung", "app:pw@")],
)
def test_it_follows_a_failover_behind_one_address(start, fate, login):
    old, new = (start(RedisServer, *QUICK_SYNC, *RESTRICTED) for _ in range(2))
    address = start(Proxy, old.port)
    url = f"redis://{login}127.0.0.1:{address.port}"
    _, client = connect(start, url, "--redis-replicas", 0, "--redis-prefix", "staging")
    follow(new, old)
    client.put_model("m", kind="list")
    assert learns(client)
    meta = "staging:{m}:meta"
    eventually(lambda: new.client.hget(meta, "head") == b"1")

    new.client.replicaof("NO", "ONE")
    if fate == "demoted":
        old.client.replicaof("127.0.0.1", new.port)
    elif fate == "hung":
        old.process.send_signal(signal.SIGSTOP)
    address.target = new.port
    eventually(lambda: learns(client) and int(new.client.hget(meta, "head")) > 1, 15)


def test_a_restricted_user_and_a_prefix_share_a_redis_with_production(start):
    store = start(RedisServer, "--maxmemory-policy", "volatile-lru", *RESTRICTED)
    _, production = connect(start, store.url)
    server, staging = connect(start, store.url.replace("//", "//app:pw@"), "--redis-prefix", "staging")
    production.put_model("m", kind="route")
    assert staging.list_models() == []
    staging.put_model("m", kind="list")
    assert learns(staging)
    assert staging.restore_model("m", staging.export_model("m")).stats.feedback == 1
    for path in ("/readyz", "/metrics", "/dashboard/models", "/dashboard/models/m", "/models/m/log"):
        assert server.http.get(path).is_success
    assert [key for key in store.client.scan_iter() if store.client.ttl(key) >= 0] == []
    staging.delete_model("m")
    assert production.get_model("m").kind == "route"
    assert "maxmemory-policy" in server.log
    assert (
        "--redis-prefix"
        in run("serve", "--port", 0, "--redis-url", store.url, "--redis-prefix", "{a}").stderr
    )


def test_a_restricted_user_finds_the_replicas(start):
    primary = start(RedisServer, *QUICK_SYNC, *RESTRICTED)
    url = primary.url.replace("//", "//app:pw@")
    assert inspected(url)[1] == 0
    follow(start(RedisServer, *QUICK_SYNC), primary)
    assert inspected(url)[1] == 1


def test_an_info_with_nothing_but_the_version_will_do():
    def answer():
        for _ in range(2):
            with listener.accept()[0] as connection:
                threading.Thread(target=serve, args=[connection.dup()], daemon=True).start()

    def serve(connection):
        with connection, connection.makefile("rb") as lines:
            for line in lines:
                if line in (b"INFO\r\n", b"CLIENT\r\n"):
                    connection.sendall(b"$19\r\nredis_version:7.2.0\r\n" if b"INFO" in line else b"+OK\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        health, _ = inspected(f"redis://127.0.0.1:{listener.getsockname()[1]}")
    assert (health.version, health.persistence, health.used_memory_bytes) == ("Redis 7.2.0", "unknown", None)


def test_a_restore_whose_upload_is_evicted_says_so(start):
    store = start(RedisServer, "--maxmemory-policy", "volatile-lru")
    _, client = connect(start, store.url)
    client.put_model("m", kind="list", policy="greedy")
    client.put_items("m", Columns(list(range(3_000)), bytes(4 * 1_000 * 3_000)))
    large = client.export_model("m")
    client.delete_model("m")
    client.put_model("m", kind="list")
    assert learns(client)
    eventually(lambda: store.client.info()["used_memory"] < 5 * 2**20)
    store.client.config_set("maxmemory", 30 * 2**20)
    store.client.setrange("another application", 15 * 2**20, "x")
    with pytest.raises(Error, match="memory"):
        client.restore_model("m", large)
    store.client.config_set("maxmemory", 0)
    assert client.get_model("m").stats.feedback == 1


def test_a_redis_that_another_application_filled_recovers_as_windows_close(start):
    store = start(RedisServer, "--save", "")
    _, client = connect(start, store.url)
    client.put_model("m", kind="list", feedback_window_s=4)
    for _ in range(3):
        client.recommend_batch([Recommend("m", {"note": "x" * 4_000}, ["a"])] * 1_000)
    store.client.config_set("maxmemory", store.client.info()["used_memory"] + 2**20)
    store.client.setrange("another application", 4 * 2**20, "x")
    assert not client.recommend("m", items=["a"]).recorded
    eventually(lambda: learns(client), 20)
    eventually(lambda: client.get_model("m").stats.observations > 3_000, 20)


def test_a_full_redis_takes_the_settings_that_free_it(start):
    store = start(RedisServer, "--save", "")
    _, client = connect(start, store.url)
    settings = {"kind": "list", "on_silence": "ignore", "feedback_window_s": 0.5}
    client.put_model("m", **settings)
    for _ in range(3):
        client.recommend_batch([Recommend("m", {"note": "x" * 4_000}, ["a"])] * 1_000)
    eventually(lambda: not client.get_model("m").stats.pending)
    store.client.config_set("maxmemory", store.client.info()["used_memory"] - 6 * 2**20)
    assert not learns(client)
    client.put_model("m", **settings, log_retention_mb=1)
    eventually(lambda: learns(client), 20)
