import re
import time

import msgspec
import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from c3bandit.protocol import Feedback, Recommend
from c3bandit.server.monitoring.history import Slot, Sums, as_row
from c3bandit.server.monitoring.latency import BOUNDS_S, BUCKETS, quantile_s
from c3bandit.server.monitoring.layout import layout
from support.processes import eventually


def detail(http, name, **query):
    return http.get(f"/dashboard/models/{name}", params=query).raise_for_status().json()


@pytest.mark.parametrize("span", ["15m", "6h", "7d"])
def test_the_history_adds_up_over_servers(http, client, other_server, other_client, name, visit, span):
    visit(client, name, 6, holdout=0.5)
    visit(other_client, name, 4)
    detail(other_server.http, name)
    found = detail(http, name, span=span)
    total = {column: sum(values) for column, values in found["card"]["history"].items()}
    assert (
        total["decisions"] == total["feedback"] == total["policy_outcomes"] + total["baseline_outcomes"] == 10
    )
    assert total["policy_reward"] + total["baseline_reward"] == 5
    assert any(found["latency_s"]["p50"])


def test_a_restore_keeps_the_lift_and_starts_a_new_history(http, client, name, visit):
    visit(client, name, 30, holdout=0.5, seed=1)
    before = detail(http, name)
    client.restore_model(name, client.export_model(name))
    after = detail(http, name)
    assert after["card"]["lifts"] == before["card"]["lifts"] != {}
    assert after["card"]["history"]["time_s"] == []


def test_the_feature_and_the_items_that_earn_clicks_come_first(http, client, name):
    client.put_model(name, kind="list", k=2, seed=0)
    noise = np.random.default_rng(0).random(12).tolist()
    client.put_items(name, [{"id": i, "features": {"sale": i < 3, "noise": noise[i]}} for i in range(12)])
    for _ in range(20):
        replies = client.recommend_batch([Recommend(name)] * 10)
        client.feedback_batch(
            [Feedback(name, r.decision_id, [i for i in r.ids if i < 3][:1]) for r in replies]
        )
    found = detail(http, name)
    assert "sale" in found["features"][0]["name"]
    assert found["favourites"][0]["id"] in ("0", "1", "2")


def test_no_look_at_a_model_that_hears_only_clicks_is_false(http, client, name, crowd):
    """From the first click until the last silence is learned, in the page's data and in the metrics."""
    replies, clicked = crowd(client, name, 2_000, feedback_window_s=600)

    def is_settled():
        found = detail(http, name)
        assert sum(found["account"].values()) == len(replies)
        assert (found["account"]["void"], found["card"]["notices"]) == (0, [])
        if (lift := found["card"]["lifts"].get("reward")) and found["counts"]["compared"] > 200:
            assert 0.3 < lift["policy"] < 0.5
            assert lift["low"] < 0.36 < lift["high"]
        sums = re.findall(
            rf'_model_(?:outcomes|reward){{model="{name}",side="policy"}} (.*)', http.get("/metrics").text
        )
        outcomes, reward = map(float, sums)
        assert reward <= 0.5 * outcomes + 5
        return not found["account"]["waiting"] and found

    assert eventually(is_settled)["account"]["reported"] == len(clicked)


@pytest.mark.parametrize(
    ("report", "title"),
    [
        ({"delivered": False}, "Only losses are reported"),
        ({"delivered": True}, "Only deliveries are reported"),
    ],
)
def test_a_route_model_that_hears_one_side_has_no_rate(http, client, name, report, title):
    client.put_model(name, kind="route", policy="ucb1", holdout=0.5)
    client.put_graph(name, [{"id": 1, "source": "A", "target": "B"}], directed=False)
    replies = client.recommend_batch([Recommend(name, source="A", destination="B")] * 200)
    client.feedback_batch([Feedback(name, each.decision_id, **report) for each in replies[::2]])
    card = eventually(lambda: (card := detail(http, name)["card"])["notices"] and card)
    assert [each["title"] for each in card["notices"]] == [title]
    assert (card["lifts"], sum(card["history"]["policy_outcomes"])) == ({}, 0)
    metrics = http.get("/metrics").text
    assert f'c3bandit_model_problem{{model="{name}",problem="one_sided"}} 1.0' in metrics
    assert f'c3bandit_model_reward{{model="{name}"' not in metrics

    client.feedback_batch(
        [Feedback(name, each.decision_id, delivered=not report["delivered"]) for each in replies[1::2]]
    )
    found = detail(http, name)
    assert (found["card"]["notices"], found["account"]["reported"]) == ([], 200)


def test_mended_feedback_does_not_pass_for_a_collapse(http, client, name):
    def play(share_reported, clicks):
        replies = client.recommend_batch([Recommend(name, items=["a"])] * 500)
        reported = replies[: int(500 * share_reported)]
        client.feedback_batch(
            [Feedback(name, r.decision_id, ["a"][: at < clicks]) for at, r in enumerate(reported)]
        )

    client.put_model(name, kind="list", policy="greedy", on_silence="ignore", feedback_window_s=2)
    play(0.1, clicks=50)
    eventually(lambda: detail(http, name)["card"]["notices"])
    play(1, clicks=50)
    eventually(lambda: detail(http, name)["account"]["reported"] == 550)
    time.sleep(2.1)
    assert detail(http, name)["card"]["notices"] == []


def test_refusals_are_put_down_to_their_model_even_if_it_was_never_loaded(other_server, http, client, name):
    def titles(view):
        return {each["title"]: each["text"] for each in view["notices"]}

    client.put_model(name, kind="list")
    post = other_server.http.post
    post("/recommend", json={"model": name, "contxt": {}})
    post(
        "/recommend/batch",
        json={"requests": [{"model": name, "k": "x"}, {"model": name, "k": 0, "record": False}]},
    )
    post(
        "/feedback",
        content=msgspec.msgpack.encode({"model": name}),
        headers={"content-type": "application/msgpack"},
    )
    post("/recommend", json={"model": f"{name}-misspelt"})
    post("/recommend", content=b"\xff[")
    strays = titles(other_server.http.get("/dashboard/models", params={"match": name}).json())[
        "Some calls reach no model"
    ]
    assert "unknown_model" in strays and "malformed_body" in strays
    found = eventually(lambda: titles(detail(http, name)["card"]))
    assert list(found) == ["Requests are refused", "Feedback is refused"]
    assert found["Requests are refused"].startswith(
        "2 of 2 in the last few minutes, the latest with `invalid_request`"
    )


def test_a_network_too_large_to_draw_still_lists_and_finds_its_links(http, client, name):
    client.put_model(name, kind="route", policy="ucb1")
    client.put_graph(
        name, [{"id": i, "source": f"n{i}", "target": f"n{i + 1}"} for i in range(6_000)], directed=False
    )
    for _ in range(4):
        client.feedback(name, client.recommend(name, source="n5", destination="n9").decision_id, failed_at=8)
    network = detail(http, name, link="n5000")["network"]
    links, nodes = network["links"], network["nodes"]
    [weakest] = (links[at] for at in network["weakest"])
    assert (weakest["id"], weakest["state"], weakest["streak"], nodes[weakest["source"]][0]) == (
        "8",
        "bad",
        4,
        "n8",
    )
    assert [links[at]["id"] for at in network["found"]] == ["4999", "5000"]
    assert len(links) < 100 < network["size"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("models/absent", 404),
        ("models/a b", 422),
        ("models?span=1y", 422),
        ("static/absent.js", 404),
        ("static/%2E%2E", 404),
    ],
)
def test_a_bad_address_is_a_problem_document(http, path, status):
    reply = http.get(f"/dashboard/{path}")
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")


def test_the_layout_follows_the_hops_also_of_a_network_in_parts():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 7))
    hops = squareform(nx.floyd_warshall_numpy(grid))
    assert np.corrcoef(pdist(layout(tuple(grid.edges))), hops)[0, 1] > 0.95
    assert pdist(layout(((0, 1), (2, 3), (4, 4)))).min() > 0.5
    assert np.isfinite(layout(((0, 0),))).all()


def test_a_quantile_lies_in_its_bucket():
    counts = [0, 0, 98, 0, 2] + [0] * (BUCKETS - 5)
    assert BOUNDS_S[1] < quantile_s(counts, 0.5) < BOUNDS_S[2]
    assert quantile_s(counts, 0.99) == pytest.approx((BOUNDS_S[3] + BOUNDS_S[4]) / 2)
    assert quantile_s([0] * BUCKETS, 0.5) is None


def test_a_row_of_the_history_reads_back_and_so_does_one_of_format_1():
    sums, latencies = Sums(*range(len(Sums._fields))), list(range(BUCKETS))
    row = msgspec.msgpack.decode(as_row(sums, latencies, latencies[::-1]))
    assert Slot.of(0, row) == (0, sums, latencies, latencies[::-1])
    old = Slot.of(0, [9, 8, 7, 6, 5, 4, *latencies])
    assert (old.sums, old.latencies, any(old.batch_latencies)) == (
        Sums(9, 8, 7, 6, 5, 4, 6, 4),
        latencies,
        False,
    )
