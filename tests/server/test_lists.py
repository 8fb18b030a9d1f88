import msgspec
import numpy as np
import pytest

from c3bandit.client import Columns, Error, Feedback, Item, Observe, Problem, Recommend
from c3bandit.policies import Model
from c3bandit.protocol import ItemsPut, Settings
from support.processes import eventually


@pytest.fixture
def shop(client, name):
    client.put_model(name, kind="list", k=2)
    client.put_items(name, [{"id": "a", "features": {"price": 19.9}}, "b", 42])
    return name


def test_the_documented_shapes(http, name):
    created = http.put(f"/models/{name}", json={"kind": "list"})
    assert (created.status_code, created.json()["k"], created.json()["on_silence"]) == (201, 10, "no_click")
    items = [{"id": "a", "features": {"price": 19.9, "category": "tea"}}, 7, "c"]
    request = {"model": name, "context": {"country": "DE"}, "k": 5, "items": items, "exclude": ["c"]}
    reply = http.post("/recommend", json=request).json()
    assert reply.keys() == {"decision_id", "model", "version", "recorded", "items"}
    assert {item["id"] for item in reply["items"]} == {"a", 7}
    assert reply["items"][0].keys() == {"id", "score", "estimate", "propensity"}

    feedback = {"model": name, "decision_id": reply["decision_id"], "clicked": [str(reply["items"][1]["id"])]}
    assert http.post("/feedback", json=feedback).json() == {"status": "learned", "version": 1}
    assert http.post("/feedback", json=feedback).json() == {"status": "duplicate", "version": 1}
    replaced = http.put(f"/models/{name}", json={"kind": "list", "k": 3})
    assert (replaced.status_code, replaced.json()["seed"]) == (200, created.json()["seed"])
    assert replaced.json()["stats"] == {"decisions": 1, "feedback": 1, "observations": 2, "pending": 0}
    assert name in [each["name"] for each in http.get("/models").json()["models"]]


def test_two_servers_and_a_model_in_process_make_the_same_decisions(client, other_client, name):
    rng, settings = np.random.default_rng(0), Settings("list", k=3, seed=5, random_rate=0.2, holdout=0.1)
    model, items = Model(settings), Columns.of(range(30), rng.standard_normal((30, 4)))
    model.apply(model.edit(ItemsPut(items)))
    client.put_model(name, settings)
    version = client.put_items(name, items).version
    for number in range(150):
        asked, told = rng.choice([client, other_client], 2)
        request = {"context": {"x": rng.random()}, "decision_id": number}
        decision = model.decide(Recommend(name, **request))
        assert asked.recommend(name, min_version=version, **request) == decision.reply(name)
        clicked = [each for each in decision.arms.ids if each % 4 == 0]
        model.learn(decision, Feedback(name, number, clicked))
        version = told.feedback(name, number, clicked).version


def test_a_callers_id_returns_the_same_decision_or_conflicts(client, other_client, shop):
    first = client.recommend(shop, {"a": 1, "b": 2}, decision_id=42, explain=True)
    client.feedback(shop, "42", clicked=first.ids[:1])
    client.put_items(shop, [])
    assert other_client.recommend(shop, {"b": 2, "a": 1}, decision_id=42, explain=True) == first
    with pytest.raises(Error, match="another request"):
        client.recommend(shop, items=["a"], decision_id=42)
    assert client.get_model(shop).stats.decisions == 1


def test_reports_through_different_servers_merge(client, other_client, shop):
    reply = client.recommend(shop, k=3)
    other_client.feedback(shop, reply.decision_id, shown=["ad", *reply.ids], clicked=reply.ids[:1])
    assert client.feedback(shop, reply.decision_id, clicked=["ad", reply.ids[1]]).status == "learned"
    assert other_client.feedback(shop, reply.decision_id, clicked=reply.ids[:2]).status == "duplicate"
    stats = client.get_model(shop).stats
    assert (stats.feedback, stats.observations) == (1, 2)


def test_feedback_meets_the_features_of_its_moment(client, name):
    client.put_model(name, kind="list", policy="c3ucb")
    client.put_items(name, [Item("a", [1, 0])])
    reply = client.recommend(name)
    client.patch_items(name, [Item("a", [0, 1])])
    client.feedback(name, reply.decision_id, clicked=["a"])
    later = client.recommend(name, items=["a", Item("as it was", [1, 0])])
    assert {each.id: each.estimate for each in later.items} == pytest.approx({"a": 0, "as it was": 0.5})


def test_a_removal_or_new_settings_bind_every_server_at_once(client, other_client, name):
    client.put_model(name, kind="list", k=30)
    client.put_items(name, list(range(30)))
    for item in range(20):
        other_client.recommend(name)
        client.patch_items(name, remove=[item])
        assert min(other_client.recommend(name).ids) == item + 1
    for k in range(1, 9):
        client.put_model(name, kind="list", k=k)
        assert len(other_client.recommend(name).ids) == k


def test_silence_teaches_once_and_the_window_closes(client, other_client, name):
    client.put_model(name, kind="list", feedback_window_s=1.5)
    silent, withdrawn = (each.recommend(name, items=["a", "b"]) for each in (client, other_client))
    client.feedback(name, withdrawn.decision_id, seen=0)
    assert client.get_model(name).stats.pending == 1
    eventually(lambda: client.read_log(name).lines.count(b"\n") == 2)
    assert msgspec.structs.astuple(other_client.get_model(name).stats)[:4] == (2, 1, 2, 0)
    with pytest.raises(Error, match=r"window of 1\.5 s"):
        client.feedback(name, silent.decision_id, clicked=["a"])


def test_silence_can_be_ignored(client, name):
    client.put_model(name, kind="list", feedback_window_s=0.05, on_silence="ignore")
    client.recommend(name, items=["a"])
    eventually(lambda: client.get_model(name).stats.pending == 0)
    assert client.get_model(name).version == 0


def test_the_catalogue_reads_back_as_it_was_given(http, client, shop):
    client.patch_items(shop, [Item("a", {"price": None, "id": 123456789012}), Item("007", [0.1, 2])], ["b"])
    expected = [
        {"id": "a", "features": {"id": 123456789012}},
        {"id": 42},
        {"id": "007", "features": [0.1, 2]},
    ]
    assert http.get(f"/models/{shop}/items").json() == {"items": expected}
    assert http.get(f"/models/{shop}/items?offset=1&limit=1").json() == {"items": expected[1:2]}


def test_every_spelling_of_a_matrix_gives_one_answer(http, client, name):
    client.put_model(name, kind="list", policy="c3ucb", seed=0)
    matrix, ids = np.array([[0.25, 0], [0, 0.125]]), ["a", "b"]
    forms = [
        [{"id": each, "features": row} for each, row in zip(ids, matrix.tolist(), strict=True)],
        {"ids": ids, "features": matrix.tolist()},
        {"ids": ids, "features": matrix.astype("<f4").tobytes()},
        {"ids": ids, "features": matrix.tobytes(), "dtype": "float64"},
    ]
    answers = [http.post("/recommend", json={"model": name, "items": forms[1]}).json()["items"]]
    for items in forms:
        body = msgspec.msgpack.encode({"model": name, "items": items})
        reply = http.post("/recommend", content=body, headers={"content-type": "application/msgpack"})
        answers.append(msgspec.msgpack.decode(reply.content)["items"])
    assert answers == answers[:1] * 5
    assert answers[0][0]["score"] == pytest.approx(2 * answers[0][1]["score"])


def test_each_entry_of_a_batch_stands_alone(http, client, shop):
    requests = [{"model": shop}, {"model": shop, "k": "two"}, {"model": "absent"}, 5]
    results = http.post("/recommend/batch", json={"requests": requests}).json()["results"]
    assert [each.get("code") for each in results] == [
        None,
        "invalid_request",
        "unknown_model",
        "invalid_request",
    ]
    report = Feedback(shop, results[0]["decision_id"], [])
    receipts = client.feedback_batch([report, Feedback(shop, "absent", []), report])
    assert [each.status for each in receipts] == ["learned", 404, "duplicate"]


def test_observations_count_once_across_servers_and_restores(client, other_client, shop):
    fields = {
        "decision_id": "old",
        "items": [Item("z", {"price": 3})],
        "shown": ["b", "z", "a"],
        "clicked": ["z"],
    }
    receipts = client.observe_batch([Observe(shop, **fields)] * 2 + [Observe(shop, decision_id="empty")])
    assert [each.status for each in receipts[:2]] == ["learned", "duplicate"]
    assert isinstance(receipts[2], Problem)
    rivals = [Observe(shop, decision_id="same", shown=[each], seen=0) for each in "ab"]
    assert [each.status for each in client.observe_batch(rivals)] == ["learned", 409]
    client.restore_model(shop, client.export_model(shop))
    assert other_client.observe(shop, **fields).status == "duplicate"
    assert client.get_model(shop).stats.observations == 2


def test_many_inline_candidates(client, shop):
    reply = client.recommend(shop, items=[Item(i, {"price": i}) for i in range(5_000)], k=1_000)
    assert len(set(reply.ids)) == 1_000
    assert client.feedback(shop, reply.decision_id, outcomes=dict.fromkeys(reply.ids, 0)).status == "learned"
