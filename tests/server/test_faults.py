"""Nothing acknowledged is lost or doubled. Pass --reports and --faults for a longer run."""

import contextlib
import itertools
import random
import shutil
import signal
import socket
import time

import numpy as np

from c3bandit.client import Client, Columns, Recommend
from support.processes import RedisServer, Server, eventually, free_port
from support.proxy import Proxy
from support.traffic import Traffic

DURABLE = "--appendonly", "yes", "--appendfsync", "always", "--save", ""


class Faults:
    def __init__(self, stack, store, servers, proxies, traffic, rng):
        self.stack = stack
        self.store, self.servers, self.proxies, self.traffic, self.rng = store, servers, proxies, traffic, rng

    def kill_a_worker(self):
        (server := self.rng.choice(self.servers)).kill()
        server.start()

    def kill_redis(self):
        self.store.kill()
        self.store.start()

    def _amid_a_snapshot(self, victim_of):
        """Kill as a worker's upload is on its way, and before it is committed."""
        victims = []

        def spring(server):
            if not victims:
                victims.append(victim := victim_of(server))
                victim.kill()

        for server, proxy in zip(self.servers, self.proxies, strict=True):
            proxy.traps[b":upload:"] = lambda server=server: spring(server)
        eventually(lambda: victims and victims[0].process.returncode is not None, 180)
        victims[0].start()

    def kill_a_worker_amid_a_snapshot(self):
        self._amid_a_snapshot(lambda server: server)

    def kill_redis_amid_a_snapshot(self):
        self._amid_a_snapshot(lambda _: self.store)

    def drop_replies(self):
        for proxy in self.proxies:
            proxy.replies_to_drop = 20
        eventually(lambda: not any(proxy.replies_to_drop > 0 for proxy in self.proxies))

    def flush_scripts(self):
        self.store.client.script_flush()

    def fill_memory(self):
        self.store.client.config_set("maxmemory", self.store.client.info()["used_memory"] + 50_000)
        errors = self.store.client.info("errorstats").get("errorstat_OOM")
        eventually(lambda: self.store.client.info("errorstats").get("errorstat_OOM") != errors)
        time.sleep(0.5)
        self.store.client.config_set("maxmemory", 0)

    def stall_a_worker_past_the_log(self):
        def meta(field):
            return int(self.store.client.hget("c3bandit:{counts}:meta", field))

        stalled = self.rng.randrange(len(self.servers))
        self.servers[stalled].process.send_signal(signal.SIGSTOP)
        version, self.traffic.avoided = meta("head"), self.traffic.clients[stalled]
        try:
            eventually(lambda: meta("base") > version, 180)
        finally:
            self.servers[stalled].process.send_signal(signal.SIGCONT)
            self.traffic.avoided = None

    # These have tests of their own, so only a longer run reaches them.

    def back_redis_up(self):
        with socket.create_connection(("127.0.0.1", self.store.port)) as backup:
            backup.sendall(b"SYNC\r\n")
            eventually(lambda: self.store.client.info("replication")["connected_slaves"])
            time.sleep(2.5)  # so that every server inspects Redis meanwhile

    def let_another_application_fill_redis(self):
        redis = self.store.client
        redis.config_set("maxmemory-policy", "volatile-lru")
        redis.config_set("maxmemory", redis.info()["used_memory"] + 2**23)
        redis.setrange("another application", 2**25, "x")
        time.sleep(1)
        redis.delete("another application")
        redis.config_set("maxmemory", 0)

    def fail_over_behind_the_address(self):
        """The old Redis hangs with its connections open, and a new one goes on from its files."""
        old, self.store = self.store, RedisServer(self.store.folder.with_name(f"{free_port()}"), *DURABLE)
        eventually(lambda: not old.client.info("persistence")["aof_rewrite_in_progress"])
        old.process.send_signal(signal.SIGSTOP)
        shutil.copytree(old.folder / "appendonlydir", self.store.folder / "appendonlydir")
        self.stack.enter_context(self.store)
        for proxy in self.proxies:
            proxy.target = self.store.port
        for server in self.servers:
            eventually(lambda server=server: server.http.get("/readyz").is_success)
        old.stop()
        shutil.rmtree(old.folder)

    def leave_bodies_half_sent(self):
        server = self.rng.choice(self.servers)
        with contextlib.ExitStack() as stack:
            for _ in range(1_024):
                caller = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 60))
                caller.sendall(b"POST /feedback HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
            assert caller.recv(12) in (b"HTTP/1.1 408", b"HTTP/1.1 503")
            eventually(lambda: server.http.get("/readyz").is_success)

    def load_a_heavy_model_and_break_it(self):
        items = Columns.of(range(10_000), np.random.default_rng(0).random((10_000, 256)))
        with Client(self.rng.choice(self.servers).url, retries=12) as client:
            client.put_model("heavy", kind="list")
            client.put_items("heavy", items)
            client.recommend_batch([Recommend("heavy", [1.0], k=200)] * 50)
            backup = client.export_model("heavy")
            client.restore_model("heavy", backup, learning_only=True)
            broken = self.store.client.pipeline().delete("c3bandit:{heavy}:state")
            broken.hset("c3bandit:{heavy}:meta", "hash", "0" * 16).execute()  # so that it is loaded anew
            assert "heavy" not in [each.name for each in client.list_models()]
            client.delete_model("heavy")


def test_every_acknowledged_report_is_learned_exactly_once(tmp_path, pytestconfig):
    reports, count, rng = pytestconfig.option.reports, pytestconfig.option.faults, random.Random(0)
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(RedisServer(tmp_path / "redis", *DURABLE))
        proxies = [stack.enter_context(Proxy(store.port)) for _ in range(3)]
        servers = [
            stack.enter_context(
                Server(tmp_path / str(proxy.port), "--redis-url", f"redis://127.0.0.1:{proxy.port}")
            )
            for proxy in proxies
        ]
        is_long = reports > 100_000
        with Traffic([each.url for each in servers], *((50, 0) if is_long else (10, 3_000))) as traffic:
            faults = Faults(stack, store, servers, proxies, traffic, rng)
            names = [name for name in vars(Faults) if not name.startswith("_")][:count]
            rng.shuffle(names)
            for name in itertools.islice(itertools.cycle(names), count):
                getattr(faults, name)()
                traffic.advance(reports // count)
    assert traffic.retries
    lines = [line for each in servers for line in each.log.splitlines() if '"model": "heavy"' not in line]
    assert [line for line in lines if "Traceback" in line] == []
    print(
        f"{traffic.reports:,} reports, {count} faults, {traffic.retries:,} retries: none lost, none doubled"
    )


def test_workers_are_replaced_even_while_redis_is_down(tmp_path):
    with (
        RedisServer(tmp_path / "redis") as store,
        Server(tmp_path, "--redis-url", store.url, "--workers", 2) as server,
    ):
        killed = eventually(lambda: len(server.workers) == 2 and server.workers)
        for each in (store, *killed):
            each.kill()
        eventually(lambda: len(set(server.workers) - set(killed)) == 2, 120)
        eventually(lambda: server.http.get("/models/m").status_code == 503)
        store.start()
        eventually(lambda: server.http.put("/models/m", json={"kind": "list"}).is_success)
    assert "Traceback" not in server.log
