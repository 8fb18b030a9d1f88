"""Applications that report only clicks, or only losses."""

import json
import random
import signal
import struct
import time

import pytest

from c3bandit.client import Client, Feedback, Recommend
from support.models import LINKS
from support.processes import Server, eventually, run

DAY_S = 86_400


def visits(client, name, numbers, chance=lambda _: 0.05):
    """Gives the items that were shown, and the number of clicks."""
    rng = random.Random(numbers[0])
    replies = client.recommend_batch([Recommend(name, decision_id=number) for number in numbers])
    shown = [reply.ids[0] for reply in replies]
    clicks = [
        Feedback(name, n, [each])
        for n, each in zip(numbers, shown, strict=True)
        if rng.random() < chance(each)
    ]
    assert all(receipt.status == "learned" for receipt in client.feedback_batch(clicks))
    return shown, len(clicks)


def create(client, name, **settings):
    client.put_model(name, kind="list", k=1, seed=1, **settings)
    client.put_items(name, ["a", "b", "c"])


def settle(client, name):
    eventually(lambda: (stats := client.get_model(name).stats).observations == stats.decisions)


def test_restarts_and_pauses_that_outlast_the_window_bias_nothing(tmp_path):
    with Server(tmp_path) as server, Client(server.url, retries=12) as client:
        create(client, "m", feedback_window_s=2, random_rate=0.5, holdout=0.3)
        clicks = 0
        for turn, interruption in enumerate(("stop", "pause", "kill", None)):
            clicks += visits(client, "m", range(800 * turn, 800 * (turn + 1)))[1]
            if interruption == "pause":
                server.process.send_signal(signal.SIGSTOP)
                time.sleep(2.2)
                server.process.send_signal(signal.SIGCONT)
            elif interruption:
                getattr(server, interruption)()
                time.sleep(2)
                server.start()
        settle(client, "m")
        rate = clicks / 3_200
        estimates = [each.estimate for each in client.recommend("m", k=3, unit="in").items]
        assert estimates == pytest.approx([rate] * 3, abs=0.02)

        card = server.http.get("/dashboard/models/m").json()["card"]
        assert card["lifts"]["reward"]["low"] < 0 < card["lifts"]["reward"]["high"]
        assert card["lifts"]["reward"]["policy"] == pytest.approx(rate, abs=0.01)

        eventually(lambda: client.get_model("m").stats.pending == 0)
        time.sleep(2.2)
        (log := tmp_path / "log.jsonl").write_text(run("models", "log", "m", "--url", server.url).stdout)
    [result] = json.loads(run("evaluate", log, "--policy", "thompson", "--json").stdout)["results"]
    assert result["estimate"] == pytest.approx(rate, abs=0.025)


def test_a_clock_that_was_set_back_holds_up_no_silence(redis_server, client, name):
    create(client, name, feedback_window_s=DAY_S)
    visits(client, name, range(10), lambda _: 0.5)
    tomorrow, prefix = (time.time() + DAY_S) * 1000, f"c3bandit:{{{name}}}:"
    redis_server.client.lpush(prefix + "graces", struct.pack("<d", tomorrow) + b"made tomorrow")
    redis_server.client.hset(prefix + "meta", "graced_to", int(tomorrow))
    visits(client, name, range(10, 200))
    settle(client, name)
    assert client.get_model(name).stats.observations == 200


def test_a_hit_is_found_long_before_a_window_of_a_day_closes(client, name):
    def chance(item):
        return 0.5 if item == "hit" else 0.05

    create(client, name, feedback_window_s=DAY_S)
    for turn in range(5):
        shown, _ = visits(client, name, range(300 * turn, 300 * (turn + 1)), chance)
        settle(client, name)
        if turn == 1:
            client.patch_items(name, ["hit"])
    assert shown.count("hit") > 290


def test_a_click_waits_for_the_silences_of_its_time_and_a_late_one_corrects_them(client, name):
    create(client, name, feedback_window_s=DAY_S, policy="greedy")
    client.put_items(name, ["a"])
    clicks = visits(client, name, range(200), lambda _: 0.1)[1]
    settle(client, name)

    clicks += visits(client, name, range(200, 400), lambda _: 0.5)[1]
    stats, estimate = (
        client.get_model(name).stats,
        client.recommend(name, decision_id="probe").items[0].estimate,
    )
    # However far the graces have come, the clicks are not ahead of the silences.
    assert estimate < (clicks / 400 + 0.02 if stats.observations > 200 else 0.2)
    settle(client, name)

    assert client.feedback(name, "probe", clicked=["a"]).status == "learned"
    assert client.get_model(name).stats.observations == 401
    assert client.recommend(name).items[0].estimate == pytest.approx((clicks + 1) / 401)


def test_a_dead_link_is_left_at_once_though_deliveries_are_silent(client, name):
    client.put_model(name, kind="route", on_silence="delivered", seed=1)
    client.put_graph(name, [{"id": i, "source": s, "target": t} for i, s, t in LINKS], directed=False)
    ends = {"source": "s", "destination": "t"}
    for first in range(0, 2_000, 500):
        client.recommend_batch([Recommend(name, decision_id=first + i, **ends) for i in range(500)])
        eventually(lambda first=first: client.get_model(name).version > first + 500)

    dead, losses = client.recommend(name, **ends).ids[-1], 0
    for _ in range(40):
        if dead in (reply := client.recommend(name, **ends)).ids:
            client.feedback(name, reply.decision_id, failed_at=dead)
            losses += 1
    assert 1 <= losses <= 3
