"""The standard load over HTTP, from wrk on loopback to one worker."""

import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import redis
from scipy.special import expit
from shop import EDIT_EVERY, Shop
from shop import K as SHOP_K
from standard import K, Load, costs, duration, named

from c3bandit.client import Client, Columns, Item, Recommend
from c3bandit.server.process.port import listen
from c3bandit.server.process.private_redis import private_redis
from c3bandit.server.process.temporary import temporary_server

HERE = Path(__file__).parent
CONNECTIONS, RUN_S, TURNS = 32, 1, 3


class Result(NamedTuple):
    rate: float
    p50_s: float
    p99_s: float


@cache
def _shop_requests(shop):
    """The decisions, and the method, path and body of what comes with them."""

    def text(message):
        return msgspec.json.encode(message).decode()

    others = []
    for number, (user, _) in enumerate(shop.visits):
        others.append(("POST", "/interactions", text(shop.interaction(user))))
        if number % EDIT_EVERY == 0:
            others.append(("PATCH", "/models/m/items", text(shop.edit())))
    return [text(shop.full(*each)) for each in shop.visits], others


def _listed(texts):
    return "{" + ",".join(f"'{each}'" for each in texts) + "}"


def wrk(url, load, model="m", spell=list, batch=0, pause_ms=0.0, run_s=RUN_S, connections=CONNECTIONS):
    if isinstance(load, Shop):
        requests, others, chances = *_shop_requests(load), expit(load.logits)
    else:
        requests = [json.dumps({"model": model, "context": spell(each)}) for each in load.contexts]
        others, chances = [], load.chances
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as inputs:
        lists = (
            f"others={{{','.join(map(_listed, others))}}}, chances={{{','.join(map(str, chances.tolist()))}}}"
        )
        print(f"return {{model='{model}', requests={_listed(requests)}, {lists}}}", file=inputs, flush=True)
        options = ["-t1", f"-c{connections}", f"-d{run_s}", "--timeout", "60", "-s", HERE / "load.lua"]
        command = ["wrk", *options, url, "--", inputs.name, str(batch), str(pause_ms)]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return Result(*map(float, output.splitlines()[-1].split()))


def in_turns(*runs):
    """Each run's median result. They take turns after a first one to warm up."""
    results = [[run() for run in runs] for _ in range(TURNS + 1)][1:]
    return [Result(*map(statistics.median, zip(*each, strict=True))) for each in zip(*results, strict=True)]


def create(url, load, model="m", is_named=False, **settings):
    with Client(url) as client:
        client.put_model(model, kind="list", k=K, **settings)
        items = [Item(i, named(row)) for i, row in enumerate(load.items)]
        client.put_items(model, items if is_named else Columns.of(range(len(items)), load.items))


@contextmanager
def running(*command):
    """Run a server, with a free port for the `{port}` in its command."""
    with listen("127.0.0.1", 0) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([str(part).replace("{port}", str(port)) for part in command]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def rival(items):
    return running(sys.executable, HERE / "rivals.py", "{port}", items)


def ours_on(redis_url):
    command = Path(sys.executable).with_name("c3bandit")
    return running(command, "serve", "--port", "{port}", "--redis-url", redis_url, "--log-level", "error")


def rates(work, ours, other, theirs, unit="requests/s"):
    return work, f"{ours:,.0f} {unit}", f"{other}: {theirs:,.0f}", f"{ours / theirs:.3g}× the rate"


def throughput():
    load = Load()
    with temporary_server() as url, rival(0) as empty_url:
        create(url, load)
        create(url, load, "named", is_named=True)
        ours, empty, by_name, batches = in_turns(
            lambda: wrk(url, load),
            lambda: wrk(empty_url, load),
            lambda: wrk(url, load, "named", named),
            lambda: wrk(url, load, batch=100, connections=4),
        )
    yield rates("Standard load", ours.rate, "an empty FastAPI endpoint", empty.rate)
    latencies = (f"p50 {duration(each.p50_s)}, p99 {duration(each.p99_s)}" for each in (ours, empty))
    yield "Its latency at full load", next(latencies), f"the empty endpoint: {next(latencies)}", ""
    yield rates("Named features", by_name.rate, "arrays", ours.rate)
    yield rates("Batches of 100", batches.rate * 50, "single requests", ours.rate / 2, "decisions/s")


def vowpal_wabbit():
    for items in (100, 1_000):
        load = Load(items)
        with temporary_server() as url, rival(items) as vw_url:
            create(url, load)
            ours, vw = in_turns(partial(wrk, url, load), partial(wrk, vw_url, load))
        yield rates(
            f"Standard load, {items:,} items", ours.rate, "Vowpal Wabbit cb_adf behind FastAPI", vw.rate
        )


def _at_half_load(work, run, full):
    pause_ms = 2_000 * CONNECTIONS / full.rate
    pause_ms -= 1_000 * run(pause_ms=pause_ms).p50_s
    half = run(pause_ms=pause_ms, run_s=8)
    return costs(f"{work}: p99 at {half.rate / full.rate:.0%} of full load", half.p99_s, "p50", half.p50_s)


def shop_and_latency():
    """The windows are short, so that decisions expire as fast as they are made."""
    load, shop = Load(), Shop(10_000)
    with temporary_server() as url, Client(url) as client:
        create(url, load, "dense", feedback_window_s=2)
        client.put_model("m", kind="list", k=SHOP_K, feedback_window_s=2)
        client.put_items("m", shop.items())
        run_shop, run_dense = partial(wrk, url, shop), partial(wrk, url, load, "dense")
        run_shop(run_s=3)
        ours, dense = in_turns(run_shop, run_dense)
        yield rates("The full shop load, 10,000 products", ours.rate, "the standard load", dense.rate)
        yield _at_half_load("The full shop load", run_shop, ours)
        yield _at_half_load("Standard load", run_dense, dense)


def memory():
    load, count = Load(), 10_000
    with ExitStack() as stack:
        redis_url = stack.enter_context(
            private_redis(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        )
        create(url := stack.enter_context(ours_on(redis_url)), load)
        client, store = stack.enter_context(Client(url)), stack.enter_context(redis.Redis.from_url(redis_url))
        before = store.info("memory")["used_memory"]
        for _ in range(count // 100):
            client.recommend_batch([Recommend("m", context) for context in load.contexts[:100]])
        size = (store.info("memory")["used_memory"] - before) / count
    yield "Redis memory for a pending decision", f"{size:.0f} bytes", "1 KB", f"{size / 1_000:.2f}× the size"


GROUPS = [throughput, vowpal_wabbit, shop_and_latency, memory]
