import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from c3bandit.protocol import Feedback, Recommend, Settings
from c3bandit.server.monitoring import notices
from c3bandit.server.monitoring.latency import BOUNDS_S, BUCKETS, quantile_s
from c3bandit.server.monitoring.network import layout
from c3bandit.server.monitoring.summaries import Progress, Reading, Summary
from c3bandit.server.monitoring.tally import Side, Tally
from c3bandit.server.storage.database import Health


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


def test_of_a_large_network_only_the_routes_are_drawn(http, client, name):
    client.put_model(name, kind="route", policy="ucb1")
    client.put_graph(name, [{"id": i, "source": i, "target": i + 1} for i in range(1_000)], directed=False)
    assert detail(http, name)["network"] is None
    client.feedback(name, client.recommend(name, source=5, destination=8).decision_id, failed_at=6)
    links = detail(http, name)["network"]["links"]
    assert [(link["id"], link["estimate"]) for link in links[:2]] == [("5", 1), ("6", 0)]
    assert len(links) == 3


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


WORSE = Tally(holdout=0.1, compared=(Side(5_000, 500, 500), Side(5_000, 1_500, 1_500)))


@pytest.mark.parametrize(
    ("decisions", "feedback", "progress", "tally", "titles"),
    [
        (1_100, 1_000, Progress(1_000, 1_000, 900), Tally(), ["Feedback has stopped"]),
        (1_100, 1_000, Progress(1_000, 1_000, 990), Tally(), []),  # it may still come
        (1_100, 20, Progress(1_000, 1_000, 900), Tally(), []),  # an application that reports clicks only
        (50, 0, Progress(1_000, 0, 900), Tally(), ["No feedback has come"]),
        (900, 900, Progress(50, 900, 50), Tally(), ["No traffic"]),
        (
            900,
            900,
            Progress(1_000, 900, 1_000),
            Tally(sides=(Side(900), Side())),
            ["Nothing has succeeded yet"],
        ),
        (900, 900, Progress(1_000, 900, 1_000), WORSE, ["The baseline is doing better"]),
    ],
)
def test_notices_about_a_model(decisions, feedback, progress, tally, titles):
    summary = Summary(Settings("list", holdout=0.1), 1, 1, feedback, 0, tally, None, None)
    reading = Reading("m", "", decisions, 0, summary, progress, [])
    assert [each.title for each in notices.about_model(reading, now_s=1_000)] == titles


def test_a_nearly_full_redis_is_a_problem():
    health = Health("single", "Valkey", "always", 0, 95, 100)
    assert [each.level for each in notices.about_redis(health)] == ["problem"]
    assert not list(notices.about_redis(health._replace(max_memory_bytes=0)))
