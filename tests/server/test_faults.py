"""Nothing acknowledged is lost or doubled. Pass --reports and --faults for a longer run."""

import contextlib
import itertools
import random
import signal
import time

from support.processes import RedisServer, Server, eventually
from support.proxy import Proxy
from support.traffic import Traffic


class Faults:
    def __init__(self, store, servers, proxies, traffic, rng):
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


def test_every_acknowledged_report_is_learned_exactly_once(tmp_path, pytestconfig):
    reports, count, rng = pytestconfig.option.reports, pytestconfig.option.faults, random.Random(0)
    with contextlib.ExitStack() as stack:
        durable = "--appendonly", "yes", "--appendfsync", "always", "--save", ""
        store = stack.enter_context(RedisServer(tmp_path / "redis", *durable))
        proxies = [stack.enter_context(Proxy(store.port)) for _ in range(3)]
        servers = [
            stack.enter_context(
                Server(tmp_path / str(proxy.port), "--redis-url", f"redis://127.0.0.1:{proxy.port}")
            )
            for proxy in proxies
        ]
        is_long = reports > 100_000
        with Traffic([each.url for each in servers], *((50, 0) if is_long else (10, 3_000))) as traffic:
            faults = Faults(store, servers, proxies, traffic, rng)
            names = [name for name in vars(Faults) if not name.startswith("_")]
            rng.shuffle(names)
            for name in itertools.islice(itertools.cycle(names), count):
                getattr(faults, name)()
                traffic.advance(reports // count)
    assert traffic.retries
    assert not any("Traceback" in each.log for each in servers)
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
