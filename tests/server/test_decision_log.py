import json

import msgspec
import numpy as np
import pytest

from c3bandit.client import Columns, Error, Item, Recommend
from c3bandit.protocol.log import CatalogueLine, DecisionLine, GapLine, LogLine
from c3bandit.server.storage.records import CATALOGUE_HEAD, COPY
from support.processes import eventually


def read(client, name, after="", limit=3):
    eventually(lambda: client.get_model(name).stats.pending == 0)
    lines = []
    while (page := client.read_log(name, after, limit)).lines:
        lines += msgspec.json.Decoder(LogLine).decode_lines(page.lines)
        after = page.cursor
    return lines, after


def test_the_log_gives_the_candidates_as_they_then_were(client, name):
    client.put_model(name, kind="list", k=2, feedback_window_s=0.2)
    client.put_items(name, [Item("a", {"price": 0}), "b"])
    client.put_model(name, kind="list", k=2, feedback_window_s=0.2, random_rate=0.5)
    expected = {}
    for number in range(8):
        client.patch_items(name, [Item("a", {"price": number}), number], remove=[number - 2])
        for repeat in "xy":
            client.recommend(name, decision_id=f"{number}{repeat}")
            expected[f"{number}{repeat}"] = client.get_items(name)
    client.recommend(name, items=["a", "z"], exclude=["z"], decision_id="inline")

    lines, _ = read(client, name)
    catalogue, versions = {}, {}
    for line in lines[:-1]:
        if isinstance(line, CatalogueLine):
            kept = (
                {}
                if line.replace
                else {key: item for key, item in catalogue.items() if key not in line.remove}
            )
            versions[line.version] = catalogue = kept | {item.id: item for item in line.items}
        else:
            assert list(versions[line.catalogue].values()) == expected.pop(line.decision_id)
    assert expected == {}
    assert [line.replace for line in lines if isinstance(line, CatalogueLine)] == [True] + [False] * 7
    assert (lines[-1].candidates, lines[-1].exclude) == ([Item("a", {"price": 7}), Item("z")], ["z"])


def test_a_reader_is_told_what_it_missed(client, name):
    client.put_model(name, kind="list", feedback_window_s=0.05, log_retention_mb=0.002)
    client.recommend(name, items=["a"])
    _, cursor = read(client, name)
    client.recommend_batch([Recommend(name, items=["a"])] * 100)
    (gap, *kept), cursor = read(client, name, cursor)
    assert gap.missed + len(kept) == 100
    assert all(isinstance(each, DecisionLine) for each in kept)
    assert [each.sequence for each in kept] == list(range(gap.missed + 1, 101))

    client.restore_model(name, client.export_model(name))
    assert read(client, name, cursor)[0] == [GapLine(format=1, missed=None)]


def test_a_large_catalogue_reaches_the_log_whole_past_a_copy_that_was_cut_short(redis_server, client, name):
    client.put_model(name, kind="list", k=1, random_rate=0.5, feedback_window_s=0.1)
    matrix = np.arange(900_000, dtype="f4").reshape(-1, 300)
    first = client.put_items(name, ["gone"]).version
    # As a worker leaves it that is killed after the first part of a copy.
    part, prefix = CATALOGUE_HEAD.pack(first, COPY) + b"half", f"c3bandit:{{{name}}}:"
    redis_server.client.rpush(prefix + "catalogues", part)
    state = {"keeping": first, "keeping_parts": 1, "catalogues_bytes": len(part)}
    redis_server.client.hset(prefix + "meta", mapping=state)

    client.put_items(name, Columns.of(range(3_000), matrix))
    assert all(reply.recorded for reply in client.recommend_batch([Recommend(name)] * 3))
    eventually(lambda: client.get_model(name).stats.pending == 0)
    catalogue, *decisions = map(json.loads, client.read_log(name).lines.splitlines())
    assert [item["features"] for item in catalogue["items"]] == matrix.tolist()
    assert [each["catalogue"] for each in decisions] == [catalogue["version"]] * 3
    assert redis_server.client.llen(prefix + "catalogues") == 4
    client.delete_model(name)


def test_a_decision_too_large_to_store_is_refused(client, name):
    client.put_model(name, kind="list", random_rate=0.1)
    with pytest.raises(Error, match="8 MB"):
        client.recommend(name, items=Columns.of(range(3_000), np.ones((3_000, 800))))
    assert client.get_model(name).stats.decisions == 0
