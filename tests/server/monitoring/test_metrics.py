import asyncio
import json
import signal

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from c3bandit.client import Client
from c3bandit.protocol import Error
from c3bandit.server.config import Config
from c3bandit.server.monitoring import metrics
from c3bandit.server.service import Service
from support.processes import RedisServer, Server, eventually

BOUNDS = ("low", "estimate", "high")


def scrape(server):
    """A function that sums a metric's samples with the given labels. Each scrape may meet another worker."""
    reply = httpx.get(f"{server.url}/metrics", timeout=60)
    assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")
    samples = [each for family in text_string_to_metric_families(reply.text) for each in family.samples]

    def value(name, **labels):
        found = [
            s.value for s in samples if s.name == f"c3bandit_{name}" and labels.items() <= s.labels.items()
        ]
        return sum(found) if found else None

    return value


def test_a_scrape_tells_what_happened(server, client, name, visit):
    replies = visit(client, name, 10, holdout=0.0)
    visit(client, name, 3, feedback=False)
    client.feedback(name, replies[0].decision_id, clicked=[])
    client.feedback(name, replies[2].decision_id, clicked=replies[2].ids[1:])
    with pytest.raises(Error):
        client.feedback(name, "never made", clicked=[])

    value = scrape(server)
    assert value("decisions_total", model=name) == value("model_decisions_total", model=name) == 13
    assert [value("feedback_total", model=name, status=each) for each in ("learned", "duplicate")] == [11, 1]
    assert value("model_pending_decisions", model=name) == 3
    assert value("model_outcomes", model=name, side="policy") == 10
    assert value("model_reward", model=name) == value("model_actual_successes", model=name) == 6
    assert [value("model_stops", model=name, position=each) for each in ("1", "2", "none")] == [5, 1, 4]
    assert value("model_examined", model=name) == client.get_model(name).stats.observations
    assert 0 < value("model_uncertainty", model=name) <= 1
    assert 0 <= value("model_concentration", model=name) <= 1
    assert value("model_lift", model=name) is None
    assert value("refusals_total", route="/feedback", code="unknown_decision") >= 1
    assert value("request_duration_seconds_bucket", route="/recommend", le="0.0005") is not None
    assert value("request_duration_seconds_count", route="/recommend") == value(
        "requests_total", route="/recommend"
    )


def test_a_path_or_an_unknown_model_never_becomes_a_label(http, name):
    http.get(f"/{name}")
    http.get(f"/models/{name}")
    http.post("/recommend", json={"model": name})
    assert name not in http.get("/metrics").text


def test_silence_and_lift_are_reported(server, client, name, visit):
    visit(client, name, 30, feedback=False, holdout=0.5, feedback_window_s=0.1)
    eventually(lambda: scrape(server)("model_pending_decisions", model=name) == 0)
    eventually(lambda: visit(client, name, 5, False) and scrape(server)("model_lift", model=name) is not None)
    value = scrape(server)
    assert value("model_silent_decisions_total", model=name) == value("model_outcomes", model=name) > 0
    low, estimate, high = (value("model_lift", model=name, measure="reward", bound=b) for b in BOUNDS)
    assert low < estimate == 0 < high


def test_servers_count_their_own_replies_and_agree_on_the_model(
    server, other_server, client, other_client, name, visit
):
    visit(client, name, 4, k=2)
    assert scrape(server)("model_outcomes", model=name) == 4
    assert scrape(other_server)("model_outcomes", model=name) == 4  # which has not loaded the model
    visit(other_client, name, 6)
    there, here = scrape(other_server), scrape(server)
    assert [each("decisions_total", model=name) for each in (here, there)] == [4, 6]
    assert [each("model_outcomes", model=name) for each in (here, there)] == [10, 10]


def test_a_new_model_of_the_same_name_inherits_nothing(
    server, client, other_client, redis_server, name, visit
):
    visit(client, name, 4, k=2)
    assert scrape(server)("decisions_total", model=name) == 4
    other_client.delete_model(name)
    assert scrape(server)("decisions_total", model=name) is None
    assert not redis_server.client.keys(f"*{name}*")

    visit(other_client, name, 0, k=2)
    assert scrape(server)("decisions_total", model=name) == 0
    visit(client, name, 1)
    value = scrape(server)
    assert value("decisions_total", model=name) == value("model_outcomes", model=name) == 1


def test_counts_outlive_a_worker_and_redis(tmp_path, visit):
    with (
        RedisServer(tmp_path / "redis", "--appendonly", "yes", "--appendfsync", "always") as redis,
        Server(tmp_path, "--redis-url", redis.url, "--workers", 2) as server,
    ):
        eventually(lambda: scrape(server)("workers") == 2, 180)
        for worker in server.workers:  # while one is stopped, the other takes every connection
            worker.send_signal(signal.SIGSTOP)
            try:
                with Client(server.url, timeout_s=60) as client:
                    visit(client, "shop", 5, k=2)
            finally:
                worker.send_signal(signal.SIGCONT)
        eventually(lambda: scrape(server)("decisions_total") == 10)

        with Client(server.url, timeout_s=60) as client:
            visit(client, "shop", 1)
            redis.kill()
            assert not client.recommend("shop").recorded
        eventually(lambda: scrape(server)("unrecorded_decisions_total") == 1)
        value = scrape(server)
        assert (value("redis_up"), value("decisions_total"), value("model_decisions_total")) == (0, 12, None)

        redis.start()
        server.workers[0].kill()
        assert [scrape(server)("decisions_total") for _ in range(2)] == [12, 12]


def test_a_restart_keeps_the_history_and_logs_hold_no_secret(tmp_path, visit):
    key = {"authorization": "Bearer key-of-the-admin"}
    server = Server(tmp_path, "--log-level", "debug", C3BANDIT_ADMIN_KEY="key-of-the-admin")
    with server, Client(server.url, "key-of-the-admin", timeout_s=60) as client:
        visit(client, "shop", 6, k=2)
        client.recommend("shop", {"email": "someone@example.org"}, decision_id='visit\n"1"')
        client.feedback("shop", 'visit\n"1"', clicked=[])
        with pytest.raises(Error, match="someone"):
            client.recommend("shop", {"email": ["someone@example.org", 1]})
    with server:
        assert (
            'c3bandit_model_reward{model="shop",side="policy"} 3.0'
            in server.http.get("/metrics", headers=key).text
        )
        [card] = server.http.get("/dashboard/models", headers=key).json()["cards"]
    assert [sum(card["history"][each]) for each in ("decisions", "feedback", "policy_reward")] == [7, 7, 3]

    lines = list(map(json.loads, server.log.splitlines()))
    assert all(line.keys() >= {"time", "level", "message"} for line in lines)
    assert [line["message"] for line in lines if line.get("decision_id") == 'visit\n"1"'] == [
        "decided",
        "received",
    ]
    assert "invalid_features" in [line.get("code") for line in lines]
    assert "someone" not in server.log
    assert "key-of" not in server.log


def test_a_scrape_loads_no_model(redis_server, client, name, visit):
    async def scraped():
        service = Service(Config(redis_url=redis_server.url))
        async with service.running():
            return await metrics.scrape(service), set(service.copies.held)

    visit(client, name, 2, k=2)
    line = f'c3bandit_model_feedback_total{{model="{name}"}} 2.0'.encode()
    _, held = eventually(lambda: (found := asyncio.run(scraped())) and line in found[0] and found)
    assert name not in held
