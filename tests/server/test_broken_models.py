"""One model that cannot be loaded affects no other, and can be repaired."""

import pytest

from c3bandit.client import Error, Recommend
from c3bandit.policies import snapshot
from support.processes import RedisServer, Server, eventually, run

# While the file exists, the server runs out of memory on any edit or lesson that has the id "poison".
SHORTAGE = """
import os
from c3bandit.policies import Model

apply = Model.apply
def apply_unless_short(model, entry, *args, **more):
    arms = getattr(getattr(entry, "decision", entry), "arms", None)
    if arms and "poison" in arms.ids and os.path.exists(os.environ["SHORTAGE"]):
        model.version += 1
        raise MemoryError
    return apply(model, entry, *args, **more)
Model.apply = apply_unless_short
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("store"), "--save", "") as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, store):
    folder = tmp_path_factory.mktemp("short")
    (folder / "sitecustomize.py").write_text(SHORTAGE)
    env = {"PYTHONPATH": str(folder), "SHORTAGE": str(folder / "sitecustomize.py")}
    with Server(folder, "--redis-url", store.url, **env) as running:
        yield running


@pytest.fixture(scope="module")
def other_server(tmp_path_factory, store):
    """This one has the memory."""
    with Server(tmp_path_factory.mktemp("roomy"), "--redis-url", store.url) as running:
        yield running


def teach(client, name, clicks):
    for _ in range(clicks):
        client.feedback(name, client.recommend(name, items=["a"]).decision_id, ["a"])


@pytest.fixture
def taught(client, other_client, name):
    other_client.put_model(name, kind="list", random_rate=0.1)
    other_client.put_items(name, ["a", "b"])
    teach(other_client, name, 3)
    yield name
    other_client.delete_model(name)


@pytest.mark.parametrize("call", ["edit", "observe"])
def test_a_request_that_cannot_be_applied_does_not_stay_in_the_log(client, other_client, taught, call):
    other_client.recommend(taught)
    with pytest.raises(Error, match=r"out of memory\. Nothing has changed"):
        if call == "edit":
            client.patch_items(taught, ["poison"])
        else:
            client.observe(taught, decision_id=1, shown=["poison"], clicked=[])
    for each in (client, other_client):
        assert sorted(each.recommend(taught).ids) == ["a", "b"]
        teach(each, taught, 1)
    assert client.get_model(taught).stats.feedback == 5
    assert client.export_model(taught) == other_client.export_model(taught)


def poison_the_log(store, roomy, name):
    roomy.patch_items(name, ["poison"])
    teach(roomy, name, 1)


def damage(key, *command):
    def fault(store, roomy, name):
        roomy.restore_model(name, roomy.export_model(name))
        teach(roomy, name, 1)
        store.client.execute_command(command[0], f"c3bandit:{{{name}}}:{key}", *command[1:])

    return fault


def damage_an_entry(store, roomy, name):
    roomy.patch_items(name, ["c"])
    teach(roomy, name, 1)
    log = f"c3bandit:{{{name}}}:log"
    store.client.lset(log, -2, store.client.lindex(log, -2)[:-3])


# How it breaks, and whether it can then be exported, and be given a new catalogue.
FAULTS = {
    "an edit that fails": (poison_the_log, True, True),
    "a damaged entry": (damage_an_entry, True, True),
    "a damaged catalogue": (damage("catalogue", "HSET", 0, "junk"), False, True),
    "a lost catalogue": (damage("catalogue", "DEL"), False, True),
    "damaged learning": (damage("state", "HSET", 0, "junk"), False, False),
    "a key of another type": (damage("state", "SET", "junk"), False, False),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_model_affects_no_other_and_can_be_repaired(
    store, http, client, other_client, taught, fault
):
    make_it_break, exports, takes_items = FAULTS[fault]
    client.put_model("sound", kind="list")
    backup = other_client.export_model(taught)
    make_it_break(store, other_client, taught)
    waiting = other_client.recommend(taught, items=["a"])

    results = client.recommend_batch([Recommend(each, items=["a"]) for each in (taught, "sound")])
    assert (results[0].status, results[0].code, results[1].recorded) == (500, "broken_model", True)
    listed = http.get("/models").json()
    assert ([each["name"] for each in listed["models"]], list(listed["broken"])) == (["sound"], [taught])
    for path in ("/metrics", "/dashboard/models", "/dashboard/models/sound", f"/models/{taught}/log"):
        assert http.get(path).is_success

    if exports:
        assert snapshot.load(client.export_model(taught)).feedback == 4
    else:
        assert http.get(f"/models/{taught}/snapshot").json()["code"] == "broken_model"
    if takes_items:
        assert client.put_items(taught, ["new"]).size == 1
        client.feedback(taught, waiting.decision_id, ["a"])
        for each in (client, other_client):
            assert (each.recommend(taught).ids, each.get_model(taught).stats.feedback) == (["new"], 5)
    else:
        assert client.restore_model(taught, backup).stats.feedback == 3


def test_the_command_names_a_broken_model_and_deletes_it(store, server, client, other_client, taught):
    poison_the_log(store, other_client, taught)
    assert "out of memory" in run("models", "list", "--url", server.url).stderr
    assert "exists" in run("models", "create", taught, "--url", server.url).stderr
    client.delete_model(taught)
    assert client.put_model(taught, kind="list").version == 0


def test_damaged_counters_hide_no_other_model(store, http, client, taught):
    client.put_model("sound", kind="list")
    client.recommend(taught)
    store.client.set(f"c3bandit:{{{taught}}}:meta", "junk")
    assert 'c3bandit_model_decisions_total{model="sound"}' in http.get("/metrics").text
    assert eventually(lambda: list(http.get("/models").json().get("broken", ()))) == [taught]
