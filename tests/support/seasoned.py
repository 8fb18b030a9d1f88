"""Stored data of models with a past. To write it: PYTHONPATH=tests python -m support.seasoned FOLDER

`wide` has principal axes. `users` has rare tokens on both sides, reports only clicks, and is stopped in full
flow. `network` has a link that died. Redis holds a snapshot of each, a log since, and open decisions.
"""

import json
import lzma
import random
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from c3bandit.client import Client, Item
from support.models import LINKS
from support.processes import RedisServer, Server, eventually

MONTH_S = 30 * 86_400
PLAIN_COMMANDS = ("--appendonly", "yes", "--aof-use-rdb-preamble", "no", "--save", "")
SETTINGS = {
    "wide": {"kind": "list", "k": 3, "random_rate": 0.1, "holdout": 0.2},
    "users": {"kind": "list", "k": 3, "feedback_window_s": 1.5, "log_retention_mb": 0.02},
    "network": {"kind": "route", "on_silence": "delivered", "log_retention_mb": 0.02},
}


def request(name, number):
    rng = random.Random(number)
    return {
        "wide": {},
        "users": {"context": {"user": f"u{rng.randrange(300)}", "age": rng.randrange(18, 70)}},
        "network": {"source": "s", "destination": "t"},
    }[name]


def visit(client, name, number):
    rng, reply = random.Random(-number), client.recommend(name, decision_id=number, **request(name, number))
    if name == "network":
        loss = {"sa": 0.002, "at": 0.9 if number > 500 else 0.002}
        lost = [each for each in reply.ids if rng.random() < loss.get(each, 0.1)]
        client.feedback(name, number, failed_at=next(iter(lost), None), delivered=not lost)
    elif (clicked := [each for each in reply.ids if rng.random() < each / 150][:1]) or name == "wide":
        client.feedback(name, number, clicked=clicked)


def contents(client, name):
    """What a later release must still find in the model."""
    info = client.get_model(name)
    asked = request(name, 0) | {"unit": "in"} | ({} if name == "network" else {"k": 99})
    reply = client.recommend(name, **asked)
    return {
        "counts": [info.version, info.size, info.stats.feedback, info.stats.observations],
        "decisions": info.stats.decisions,
        "estimates": {str(each.id): each.estimate for each in reply.items or reply.edges},
    }


def create(client, name):
    rng = random.Random(0)
    client.put_model(name, seed=1, **{"feedback_window_s": 0.5} | SETTINGS[name])
    if name == "network":
        client.put_graph(name, [{"id": i, "source": s, "target": t} for i, s, t in LINKS], directed=False)
    elif name == "wide":
        client.put_items(name, [Item(i, [round(rng.gauss(0, 1), 1) for _ in range(140)]) for i in range(30)])
    else:
        client.put_items(name, [Item(i, {"price": i + 1, "brand": f"b{i % 25}"}) for i in range(30)])


def write(client, name, rounds):
    create(client, name)
    for number in range(rounds):
        visit(client, name, number)
        if number == rounds * 3 // 4 and name != "users":  # that one is busy enough to get a snapshot
            client.restore_model(name, client.export_model(name))
    if name != "users":
        time.sleep(1)
        client.put_model(name, feedback_window_s=MONTH_S, **SETTINGS[name])
        visit(client, name, 10_000)
        client.recommend(name, decision_id="open", **request(name, 0))
    return client.export_model(name)


if __name__ == "__main__":
    (target := Path(sys.argv[1])).mkdir()
    with tempfile.TemporaryDirectory() as scratch, RedisServer(scratch, *PLAIN_COMMANDS) as store:
        with Server(scratch, "--redis-url", store.url) as server, Client(server.url) as caller:
            for each, count in (("wide", 150), ("network", 600), ("users", 7_000)):
                (target / f"{each}.c3b.xz").write_bytes(lzma.compress(write(caller, each, count)))
        store.client.bgrewriteaof()
        eventually(lambda: not store.client.info()["aof_rewrite_in_progress"])
        with tarfile.open(target / "redis.tar.xz", "w:xz") as archive:
            archive.add(Path(scratch, "appendonlydir"), "appendonlydir")
        with Server(scratch, "--redis-url", store.url) as server, Client(server.url) as caller:
            found = {}
            for each in SETTINGS:
                caller.restore_model(each, lzma.decompress((target / f"{each}.c3b.xz").read_bytes()))
                found[each] = contents(caller, each)
    (target / "contents.json").write_text(json.dumps(found) + "\n")
