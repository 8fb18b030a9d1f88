import asyncio
import subprocess
import sys

import numpy as np
import pytest

from c3bandit.client import AsyncClient, Client, Columns, Error
from support.processes import free_port
from support.proxy import Proxy


def test_a_lost_reply_is_retried_and_counts_once(server, client, name):
    client.put_model(name, kind="list")
    with Proxy(server.port) as proxy, Client(f"http://127.0.0.1:{proxy.port}") as flaky:
        proxy.replies_to_drop = 2
        reply = flaky.recommend(name, items=["a"])
        proxy.replies_to_drop = 1
        assert flaky.feedback(name, reply.decision_id, clicked=["a"]).status == "duplicate"
        proxy.replies_to_drop = 1
        assert flaky.observe(name, decision_id=1, shown=["a"], clicked=[]).status == "duplicate"
    stats = client.get_model(name).stats
    assert (stats.decisions, stats.observations) == (1, 2)


def test_the_async_client(server, name):
    async def use(proxy):
        async with AsyncClient(f"http://127.0.0.1:{proxy.port}") as client:
            await client.put_model(name, kind="list", k=1)
            await client.put_items(name, Columns.of(range(3_000), np.ones((3_000, 100))))
            proxy.replies_to_drop = 3
            replies = await asyncio.gather(*(client.recommend(name, np.arange(2.0)) for _ in range(20)))
            await asyncio.gather(*(client.feedback(name, each.decision_id, each.ids) for each in replies))
            with pytest.raises(Error, match="no model"):
                await client.recommend("absent")
            return (await client.get_model(name)).stats

    with Proxy(server.port) as proxy:
        stats = asyncio.run(use(proxy))
    assert (stats.decisions, stats.observations) == (20, 20)


FORKING = """
import asyncio, os, sys
from c3bandit.client import AsyncClient, Client

url, name = sys.argv[1:]
blocking, awaited = Client(url, retries=0), AsyncClient(url, retries=0)

def ask(loop, who):
    for number in range(100):
        own = f"{who}-{number}"
        assert blocking.recommend(name, items=[own]).ids == [own]
        assert loop.run_until_complete(awaited.recommend(name, items=[own])).ids == [own]

ask(loop := asyncio.new_event_loop(), "before")
for child in range(3):
    if not os.fork():
        ask(asyncio.new_event_loop(), child)
        blocking.close()
        os._exit(0)
ask(loop, "parent")
assert [os.wait()[1] for _ in range(3)] == [0, 0, 0]
"""


def test_each_process_gets_its_own_replies_after_a_fork(client, name):
    client.put_model(name, kind="list")
    result = subprocess.run(
        [sys.executable, "-c", FORKING, client.url, name], capture_output=True, timeout=60
    )
    assert result.returncode == 0, result.stderr


def test_no_server_and_a_bad_address_are_clear_errors():
    with (
        Client(f"http://127.0.0.1:{free_port()}", retries=1) as client,
        pytest.raises(Error, match="Cannot reach"),
    ):
        client.list_models()
    with pytest.raises(Error, match="must look like"):
        Client("localhost:8000")


def test_a_name_cannot_reach_another_path(client, name):
    client.put_model(name, kind="list")
    with pytest.raises(Error):
        client.delete_model(f"other/../{name}")
    assert client.get_model(name).name == name


def test_importing_it_is_light():
    script = "import sys, c3bandit.client; print({'fastapi', 'scipy', 'numpy', 'redis'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
