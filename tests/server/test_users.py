import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from c3bandit.policies import snapshot
from c3bandit.protocol import Error, Interaction
from support.processes import eventually
from support.shops import aisles, orders


def lines(client, name):
    return [json.loads(each) for each in client.read_log(name).lines.splitlines()]


def test_interactions_count_once_and_all_workers_agree(client, other_client, name):
    client.put_model(name, kind="list", k=5)
    client.put_items(name, [*range(300)])
    sent = [Interaction(name, items, user, interaction_id=user) for items, user in orders(600)]
    with ThreadPoolExecutor() as pool:
        results = [
            x
            for some in pool.map(lambda each: each.interact_batch(sent), (client, other_client))
            for x in some
        ]
    assert sum(each.status == "learned" for each in results) == 600
    stats = client.get_model(name).stats
    assert (stats.interactions, stats.users) == (600, 600)
    assert client.export_model(name) == other_client.export_model(name)

    version = client.interact(name, [71, 72], "ada").version
    replies = [
        each.recommend(name, user="ada", record=False, min_version=version, decision_id=1)
        for each in (client, other_client)
    ]
    assert replies[0] == replies[1]
    assert aisles(replies[0].ids) == {7}
    assert not replies[0].recorded
    assert (client.get_model(name).stats.decisions, client.get_user(name, "ada").shown) == (0, [])


def test_a_batch_refuses_each_entry_on_its_own(http, client, name):
    client.put_model(name, kind="list")
    client.put_model(f"{name}-net", kind="route")
    entries = [{}, {"model": "nowhere"}, {"items": []}, {"earned": {"a": 1}}, {"model": f"{name}-net"}, {}]
    reply = http.post(
        "/interactions/batch", json={"requests": [{"model": name, "items": ["a"]} | x for x in entries]}
    )
    found = [each.get("code", each["status"]) for each in reply.json()["results"]]
    assert found == [
        "learned",
        "unknown_model",
        "invalid_request",
        "invalid_request",
        "wrong_kind",
        "learned",
    ]


@pytest.mark.parametrize("user", ["ada", 7, "a/b c?%2F#é", "..", "{x}:*"])
def test_all_that_is_held_about_a_user_is_shown(client, other_client, name, user):
    client.put_model(name, kind="list", k=2)
    client.interact(name, ["mug", 5], user, "purchase", time=1e9)
    reply = client.recommend(name, items=["a", "b", "mug"], user=user, exclude_interacted=True)
    other_client.feedback(name, reply.decision_id, ["b"])
    found = client.get_user(name, user)
    assert [(each.time, each.items, each.type) for each in found.interactions] == [
        (1e9, ["mug", 5], "purchase")
    ]
    assert [(each.items, each.decision_id) for each in found.clicks] == [(["b"], reply.decision_id)]
    assert ([each.items for each in found.shown], found.open_decisions) == ([reply.ids], [reply.decision_id])
    assert client.recommend(name, items=["a", "b", "mug"], user=user, exclude_interacted=True).ids == ["a"]


def stored(redis_server, name):
    with redis.Redis.from_url(redis_server.url) as connection:
        read = {
            b"hash": connection.hgetall,
            b"list": lambda key: connection.lrange(key, 0, -1),
            b"zset": lambda key: connection.zrange(key, 0, -1),
            b"set": connection.smembers,
        }
        return repr(
            [read.get(connection.type(key), str)(key) for key in connection.scan_iter(f"*{{{name}}}*")]
        )


def test_erasure_leaves_nothing_of_a_user_and_all_of_the_others(client, other_client, redis_server, name):
    def visit(user):
        reply = client.recommend(name, {"town": f"town-of-{user}"}, items=["a", "b"], user=user)
        client.feedback(name, reply.decision_id, ["a"], earned={"a": 5})
        client.interact(name, ["a", f"item-of-{user}"], user)
        return reply.decision_id

    client.put_model(name, kind="list", value="earned", feedback_window_s=1)
    settled = {user: visit(user) for user in ("private-ada", "bob")}
    eventually(lambda: sum(each["type"] == "decision" for each in lines(client, name)) == 2)
    client.put_model(name, kind="list", value="earned")
    still_open = {user: visit(user) for user in settled}
    client.recommend(name, items=["a"], user="private-ada")
    assert client.get_user(name, "private-ada").logged_decisions == [settled["private-ada"]]

    for _ in range(2):
        other_client.delete_user(name, "private-ada")
    with pytest.raises(Error, match="holds nothing"):
        client.get_user(name, "private-ada")
    with pytest.raises(Error, match="unknown"):
        client.feedback(name, still_open["private-ada"], ["b"])
    assert client.feedback(name, still_open["bob"], ["b"]).status == "learned"
    assert {each["decision_id"] for each in lines(client, name)} == {settled["bob"], still_open["bob"]}
    stats = client.get_model(name).stats
    assert (stats.pending, stats.users) == (0, 1)
    eventually(lambda: "private-ada" not in stored(redis_server, name))
    assert "item-of-bob" in stored(redis_server, name)
    assert b"private-ada" not in client.export_model(name)


def test_users_outlive_a_restore_and_expire(client, name):
    client.put_model(name, kind="list")
    client.interact(name, ["mug"], "ada")
    client.restore_model(name, client.export_model(name))
    assert client.get_user(name, "ada").interactions
    client.put_model(name, kind="list", user_retention_days=1e-5)
    eventually(lambda: client.get_model(name).stats.users == 0)


def test_amounts_are_taken_after_the_feedback_window_until_their_own_ends(client, other_client, name):
    client.put_model(name, kind="list", value="earned", feedback_window_s=1)
    clicked, silent = (client.recommend(name, items=["a", "b"], user="ada").decision_id for _ in range(2))
    client.feedback(name, clicked, ["a"])
    eventually(lambda: len(lines(client, name)) == 2)
    statuses = [other_client.feedback(name, clicked, earned={"a": amount}).status for amount in (50, 50, 20)]
    assert statuses == ["learned", "duplicate", "learned"]
    for _ in range(2):
        client.interact(name, ["a", "b"], "ada", earned={"a": 7, "b": 9}, interaction_id="order")
    told = [(each["earned"], each["adds"]) for each in lines(client, name)[2:]]
    assert told == [({"a": 50}, False), ({"a": 20}, False), ({"a": 7}, True)]
    assert snapshot.load(client.export_model(name)).audience.earnings.sales.values[0, 1:3].sum() == 27

    for decision, amounts, cause in ((silent, {"a": 1}, "had no click"), (clicked, {"z": 1}, "not among")):
        with pytest.raises(Error, match=cause):
            client.feedback(name, decision, earned=amounts)
    client.put_model(name, kind="list", value="earned", earnings_window_s=0.5)
    with pytest.raises(Error, match="earnings window"):
        client.feedback(name, clicked, earned={"a": 1})


def test_the_log_records_rules_values_and_signals(http, client, name):
    client.put_model(name, kind="list", k=2, value="price", random_rate=0.1, feedback_window_s=0.2)
    client.put_items(name, [{"id": x, "features": {"price": 19.9, "brand": x}} for x in "abcd"])
    client.interact(name, ["a", "b"])
    asked = {
        "user": "ada",
        "history": ["a"],
        "placement": "basket",
        "pin": {"d": 0},
        "max_per": {"brand": 1},
        "filter": {"brand": {"not": ["c"]}},
    }
    reply = http.post("/recommend", json={"model": name} | asked).json()
    assert [(each["id"], each["value"]) for each in reply["items"]] == [("d", 19.9), ("b", 19.9)]
    line = eventually(lambda: lines(client, name))[-1]
    assert line["asked"].pop("signals").keys() == {"b", "d"}
    assert line["asked"] == asked | {"value": "price"}
    assert [each["signals"]["history"] > 0 for each in line["chosen"]] == [False, True]
