import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from c3bandit.client import Columns, Error, Item, Observe
from support.processes import eventually


def teach(client, name, first, count):
    replies = []
    for number in range(first, first + count):
        replies.append(client.recommend(name, {"n": number % 5}, decision_id=number))
        client.feedback(name, number, clicked=[each for each in replies[-1].ids if each % 5 == number % 5])
    return [(each.version, each.items) for each in replies]


@pytest.fixture
def taught(client, name):
    client.put_model(name, kind="list", k=3, random_rate=0.1)
    client.put_items(name, Columns.of(range(20), np.random.default_rng(0).random((20, 3))))
    teach(client, name, 0, 30)
    return name


def test_restore_and_continue_equals_no_interruption(client, other_client, taught):
    restored = other_client.restore_model(f"{taught}.copy", client.export_model(taught))
    assert restored.stats == client.get_model(taught).stats
    assert teach(other_client, restored.name, 30, 30) == teach(client, taught, 30, 30)


def test_every_server_follows_a_restore_to_an_earlier_state(client, other_client, taught):
    earlier = client.export_model(taught)
    expected = teach(other_client, taught, 30, 10)
    client.restore_model(taught, earlier)
    assert teach(other_client, taught, 30, 10) == expected


def test_a_damaged_file_leaves_the_old_model(client, taught):
    data, before = client.export_model(taught), client.get_model(taught)
    for damaged in (b"", data[:-1], data[:99] + b"x" + data[100:], b"c3bandit\x63\0\0\0" + data[12:]):
        with pytest.raises(Error, match="snapshot"):
            client.restore_model(taught, damaged)
    assert client.get_model(taught) == before


def test_a_model_larger_than_a_body_travels_whole(client, other_client, name):
    client.put_model(name, kind="list", policy="thompson")
    for part in range(2):
        ids = range(part * 10_000, (part + 1) * 10_000)
        client.patch_items(name, Columns.of(ids, np.full((10_000, 900), part)))
    data = client.export_model(name)
    assert len(data) > 64 * 2**20
    client.delete_model(name)
    assert other_client.restore_model(name, data).size == 20_000
    client.delete_model(name)


def test_the_log_is_trimmed_and_a_worker_left_behind_reloads(redis_server, client, other_client, taught):
    other_client.get_model(taught)
    meta = f"c3bandit:{{{taught}}}:meta"
    numbers = iter(range(10**6))

    def write_until_trimmed():
        fields = {"context": {"note": "x" * 2_000}, "shown": [1], "clicked": []}
        client.observe_batch([Observe(taught, decision_id=next(numbers), **fields) for _ in range(200)])
        return int(redis_server.client.hget(meta, "base")) > 100

    eventually(write_until_trimmed)
    assert redis_server.client.llen(meta.replace("meta", "log")) < client.get_model(taught).version - 100
    assert other_client.export_model(taught) == client.export_model(taught)


def test_deleting_frees_every_key_and_the_next_model_inherits_nothing(
    redis_server, client, other_client, taught
):
    old = other_client.recommend(taught)
    client.patch_items(taught, remove=[0])
    client.delete_model(taught)
    assert redis_server.client.keys(f"*{taught}*") == []
    assert taught not in [each.name for each in client.list_models()]
    client.put_model(taught, kind="list")
    with pytest.raises(Error, match="unknown"):
        other_client.feedback(taught, old.decision_id, clicked=[])
    fresh = other_client.get_model(taught)
    assert (fresh.version, fresh.size, fresh.stats.decisions, fresh.stats.observations) == (0, 0, 0, 0)


def test_restoring_the_learning_keeps_the_catalogue_the_open_decisions_and_the_log(
    client, other_client, name
):
    def estimates():
        return {each.id: each.estimate for each in other_client.recommend(name).items}

    settings = {"kind": "list", "policy": "greedy", "on_silence": "ignore", "random_rate": 0.1}
    client.put_model(name, **settings, feedback_window_s=0.5)
    client.put_items(name, [{"id": "tea", "features": {"price": 1}}, "recalled"])
    client.observe(name, decision_id=0, shown=["tea"], clicked=["tea"])
    good = client.export_model(name)

    today = [Item("tea", {"price": 2}), Item("new")]
    client.put_items(name, today)
    client.feedback(name, client.recommend(name).decision_id, [])
    logged = eventually(lambda: client.read_log(name).lines)
    client.put_model(name, **settings, k=7)
    unanswered, answered = (other_client.recommend(name, items=["tea"]) for _ in range(2))
    before = client.feedback(name, answered.decision_id, []).version

    restored = client.restore_model(name, good, learning_only=True)
    assert (restored.k, restored.stats.observations, restored.version > before) == (7, 1, True)
    assert (client.get_items(name), client.read_log(name).lines) == (today, logged)
    assert estimates() == {"tea": 1, "new": 0}

    other_client.feedback(name, unanswered.decision_id, [])
    other_client.feedback(name, answered.decision_id, ["tea"])  # there is no miss left to take back
    assert estimates()["tea"] == pytest.approx(2 / 3)
    other_client.feedback(name, unanswered.decision_id, ["tea"])  # and here there is
    assert (estimates()["tea"], client.get_model(name).stats.observations) == (1, 3)


def test_the_learning_is_restored_while_feedback_keeps_coming(client, other_client, taught):
    earlier = client.export_model(taught)
    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(teach, other_client, taught, 1_000 * i, 150) for i in range(1, 4)]
        while not all(each.done() for each in callers):
            client.restore_model(taught, earlier, learning_only=True)
            time.sleep(0.05)
    for caller in callers:
        versions = [version for version, _ in caller.result()]
        assert versions == sorted(set(versions))
    assert client.export_model(taught) == other_client.export_model(taught)


def test_learning_that_does_not_fit_the_model_is_refused(client, taught):
    for field, settings in (("kind", {"kind": "route"}), ("policy", {"kind": "list", "policy": "ucb1"})):
        client.put_model(other := f"{taught}.{field}", **settings)
        with pytest.raises(Error, match=f"`{field}`"):
            client.restore_model(other, client.export_model(taught), learning_only=True)
    with pytest.raises(Error, match="no model"):
        client.restore_model("absent", client.export_model(taught), learning_only=True)


def test_large_edits_travel_in_parts_that_go_with_the_log(redis_server, client, other_client, name):
    def edit(caller, number):
        return caller.patch_items(
            name, Columns.of(range(number, number + 600), np.full((600, 1_000), number))
        )

    client.put_model(name, kind="list", policy="greedy")
    with ThreadPoolExecutor(2) as pool:  # the two servers' edits clash, and are sent again
        assert len({each.version for each in pool.map(edit, [client, other_client] * 3, range(6))}) == 6
    assert client.export_model(name) == other_client.export_model(name)
    numbers = iter(range(6, 100))

    def holds_only_what_the_log_refers_to():
        edit(client, next(numbers))
        reading = redis_server.client.pipeline()
        base, logged, fields = (
            reading.hget(f"c3bandit:{{{name}}}:meta", "base")
            .llen(f"c3bandit:{{{name}}}:log")
            .hlen(f"c3bandit:{{{name}}}:bulk")
            .execute()
        )
        assert fields == 4 * logged  # three parts and a version for each
        return int(base) > 6

    eventually(holds_only_what_the_log_refers_to)
    client.delete_model(name)
