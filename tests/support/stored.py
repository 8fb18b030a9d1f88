"""Samples of stored data. To write them for a new format: PYTHONPATH=tests python -m support.stored FOLDER"""

import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec

from c3bandit.client import Client, Item
from support.models import LINKS
from support.processes import Server, eventually

MODELS = {"default": "list", "c3ucb": "list", "thompson": "list", "route": "route"}
ITEMS = [
    Item("a", {"price": 2.5, "kind": "tea"}),
    Item(7, {"price": 0.5, "tags": ["x"]}),
    Item("c", [1.0, 2.0]),
]


def request(name, country="DE"):
    ends = {"source": "s", "destination": "t"} if MODELS[name] == "route" else {}
    return {"context": {"country": country, "age": 0.3}, **ends}


def contents(client, name):
    """What a later release must still find in the model."""
    info, is_list = client.get_model(name), MODELS[name] == "list"
    if is_list:
        chosen = client.recommend(name, k=9, **request(name)).items
    else:
        chosen = client.recommend(name, exclude=["sb", "ab"], **request(name)).edges
    settings = {field: getattr(info, field) for field in ("kind", "policy", "k", "random_rate", "seed")}
    stored = client.get_items(name) if is_list else client.get_graph(name)
    facts = [settings, info.version, info.stats.feedback, info.stats.observations, stored]
    return {
        "facts": msgspec.to_builtins(facts),
        "estimates": {str(each.id): each.estimate for each in chosen},
    }


def teach(client, name, numbers):
    for number in numbers:
        rng = random.Random(number)
        reply = client.recommend(name, decision_id=number, **request(name, rng.choice(["DE", "FR"])))
        stops = [each for each in reply.ids if rng.random() < (0.7 if each in ("a", "at") else 0.1)][:1]
        if MODELS[name] == "route":
            client.feedback(name, number, failed_at=next(iter(stops), None), delivered=not stops)
        elif number % 5:
            client.feedback(name, number, clicked=[])
            client.feedback(name, number, clicked=stops)


def write(client, name, folder):
    is_list = MODELS[name] == "list"
    settings = {"kind": MODELS[name], "k": 2, "seed": 1, "feedback_window_s": 1, "random_rate": 0.2 * is_list}
    settings |= {} if name in ("default", "route") else {"policy": name}
    client.put_model(name, **settings)
    if is_list:
        client.put_items(name, ITEMS)
    else:
        client.put_graph(name, [{"id": i, "source": s, "target": t} for i, s, t in LINKS], directed=False)
    teach(client, name, range(20))
    client.observe(
        name, decision_id="old", shown=["a" if is_list else "at"], outcomes={"a" if is_list else "at": 1}
    )
    client.restore_model(
        name, client.export_model(name)
    )  # so that Redis holds a trained snapshot, then a log
    client.put_model(name, **settings | {"k": 3})
    teach(client, name, range(20, 26))
    if is_list:
        client.patch_items(name, ["new"], remove=["c"])
    eventually(lambda: client.read_log(name).lines.count(b'"decision"') == 6)
    (folder / f"{name}.c3b").write_bytes(client.export_model(name))
    (folder / f"{name}.jsonl").write_bytes(client.read_log(name).lines)


def shop_contents(client):
    """Of the model with users, placements and amounts, which samples have from format 2 on."""
    reply = client.recommend("shop", history=[1], placement="basket", record=False)
    return {str(each.id): [each.estimate, each.value] for each in reply.items}


def write_shop(client, folder):
    settings = {"value": "earned", "ignore_features": ["stock"], "user_retention_days": 36_500}
    client.put_model("shop", kind="list", k=4, seed=1, feedback_window_s=1, random_rate=0.1, **settings)
    client.put_items("shop", [Item(i, {"price": 1 + i, "aisle": str(i // 4), "stock": i}) for i in range(12)])
    for number in range(40):
        user, items = (
            f"u{number % 6}",
            [number % 3 * 4 + each for each in random.Random(number).sample(range(4), 3)],
        )
        reply = client.recommend(
            "shop", user=user, history=items[:1], placement="basket", max_per={"aisle": 3}
        )
        clicked = [each for each in reply.ids if each in items][:1]
        client.feedback("shop", reply.decision_id, clicked, earned={each: 1 + each for each in clicked})
        client.interact("shop", items, user, "purchase", earned={items[1]: 2}, interaction_id=number)
        if number == 30:
            client.patch_items("shop", [Item("new", {"price": 3})])
            client.delete_user("shop", "u5")
    eventually(lambda: client.read_log("shop").lines.count(b'"decision"') == 35)
    (folder / "shop.c3b").write_bytes(client.export_model("shop"))
    (folder / "shop.json").write_text(
        json.dumps([shop_contents(client), msgspec.to_builtins(client.get_user("shop", "u1").interactions)])
        + "\n"
    )


if __name__ == "__main__":
    (target := Path(sys.argv[1])).mkdir()
    with tempfile.TemporaryDirectory() as scratch, Server(scratch) as server, Client(server.url) as caller:
        for each in MODELS:
            write(caller, each, target)
        write_shop(caller, target)
        server.stop()
        shutil.copytree(server.data_dir / "redis/appendonlydir", target / "appendonlydir")
        server.start()
        (target / "contents.json").write_text(
            json.dumps({each: contents(caller, each) for each in MODELS}) + "\n"
        )
