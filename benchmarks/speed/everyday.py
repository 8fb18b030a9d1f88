"""Everything else that users wait for, at a usual size and at ten or more times that."""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import urllib3
from over_http import create, ours_on, wrk
from standard import K, Load, costs, duration, named, once, seconds

from c3bandit.client import AsyncClient, Client, Columns, EdgeColumns, Item, Recommend
from c3bandit.server.process.private_redis import private_redis
from c3bandit.server.process.temporary import temporary_server

_NAMES = {"json": "JSON", "msgpack": "MessagePack"}
COMMAND = Path(sys.executable).with_name("c3bandit")


def _growth(work, job_of, small, large, timer=seconds):
    small_s, large_s = timer(job_of(small), job_of(large))
    return costs(work.format(f"{large:,}"), large_s, f"{small:,}", small_s)


def _once_each(*jobs):
    return map(once, jobs)


def _items(form, count):
    features = Load(count).items
    if form == "a raw matrix":
        return Columns.of(range(count), features)
    spell = named if form == "named features" else lambda row: row.astype(float).round(3).tolist()
    return [Item(i, spell(row)) for i, row in enumerate(features)]


def inline():
    with temporary_server() as url, Client(url) as client, urllib3.PoolManager() as pool:
        for codec, form in (
            ("json", "named features"),
            ("json", "arrays"),
            ("msgpack", "arrays"),
            ("msgpack", "a raw matrix"),
        ):
            client.put_model(codec, kind="list", k=K)

            def job_of(count, codec=codec, form=form):
                body = getattr(msgspec, codec).encode(Recommend(codec, [1.0], _items(form, count)))
                headers = {"content-type": f"application/{codec}"}

                def post():
                    assert pool.request("POST", f"{url}/recommend", body, headers=headers).status == 200

                return post

            yield _growth(f"{{}} inline candidates, {form} in {_NAMES[codec]}", job_of, 100, 10_000)


def uploads():
    with temporary_server() as url, Client(url) as client:
        client.put_model("list", kind="list")
        client.put_model("route", kind="route")
        for form, large in (("named features", 100_000), ("a raw matrix", 1_000_000)):

            def job_of(count, form=form):
                items = _items(form, count)
                return lambda: client.put_items("list", items)

            yield _growth(f"Storing {{}} items, {form}", job_of, large // 10, large, _once_each)

        def graph_job(count):
            ids = list(range(count))
            edges = EdgeColumns.of(ids, Load(count).items, sources=ids, targets=[i // 3 for i in ids])
            return lambda: client.put_graph("route", edges, directed=False)

        yield _growth("Storing {} links", graph_job, 100_000, 1_000_000, _once_each)


def models():
    load = Load(100)
    with temporary_server() as url, Client(url) as client:
        for i in range(1_000):
            create(url, load, f"m{i}")

        async def traffic(count):
            async with AsyncClient(url) as caller:

                async def visit(first):
                    for i in range(first, 4_000, 32):
                        reply = await caller.recommend(f"m{i % count}", load.contexts[i % 256])
                        await caller.feedback(reply.model, reply.decision_id, clicked=[])

                await asyncio.gather(*map(visit, range(32)))

        def job_of(count):
            return lambda: asyncio.run(traffic(count))

        yield _growth("4,000 decisions over {} new models", job_of, 1, 1_000, _once_each)
        trained = client.export_model("m0")
        for i in range(1_000):
            client.restore_model(f"m{i}", trained)
        yield _growth("4,000 decisions over {} trained models", job_of, 1, 1_000, _once_each)
        yield "Listing 1,000 models", duration(once(client.list_models)), "", ""


def start():
    load = Load()
    with (
        tempfile.TemporaryDirectory() as folder,
        private_redis(Path(folder)) as redis_url,
        ours_on(redis_url) as url,
    ):
        create(url, load, "short")
        create(url, load, "long")
        wrk(url, load, "short", run_s=1)
        wrk(url, load, "long", batch=100, connections=4, run_s=6)
        with ours_on(redis_url) as fresh_url, Client(fresh_url) as client:
            client.put_model("other", kind="list")
            long, short = (once(lambda name=name: client.recommend(name)) for name in ("long", "short"))
            versions = [f"{client.get_model(name).version:,}" for name in ("long", "short")]
    yield costs(f"A worker's first decision after {versions[0]} updates", long, f"after {versions[1]}", short)


def client():
    load = Load()
    with temporary_server() as url, Client(url) as caller:
        create(url, load)
        [ours] = seconds(lambda: caller.recommend("m", load.contexts[0]))
        yield costs("One request from `Client`", ours, "from wrk", wrk(url, load, connections=1).p50_s)


def _command(*args, **variables):
    return lambda: subprocess.run(args, capture_output=True, check=True, env=os.environ | variables)


def commands():
    ours, bare = seconds(_command(COMMAND, "--help"), _command(sys.executable, "-c", ""))
    yield costs("`c3bandit --help`", ours, "starting Python", bare)
    replay = COMMAND, "replay", "movielens", "--policy", "c3ucb-auto", "--seeds", "1", "--rounds", "3000"
    over_http, in_process = _once_each(_command(*replay), _command(*replay, "--in-process"))
    yield costs("`replay movielens` over HTTP, 3,000 rounds", over_http, "in process", in_process)


def first_start():
    warm_up = sys.executable, "-c", "from c3bandit.policies.warm_up import warm_up; warm_up()"
    with tempfile.TemporaryDirectory() as folder:
        first, later = _once_each(*[_command(*warm_up, NUMBA_CACHE_DIR=folder)] * 2)
    yield costs("The first start's kernels, which it compiles", first, "a later start's", later)


GROUPS = [first_start, inline, uploads, models, start, client, commands]
