import json

import pytest

from c3bandit.policies import make_policy
from c3bandit.protocol import Error, Item
from c3bandit.replay.evaluation.run import evaluate
from c3bandit.replay.readers.logs.events import Source
from c3bandit.replay.readers.logs.formats import read_log
from support.data import shared

RANDOM = {"random": make_policy("random")}
ACTIONS = [
    {"_tag": name, "i": {"constant": 1, "id": name}, "j": [{"price": price}, {"kind": {"hot": True}}]}
    for price, name in enumerate(["007", "tea", "cake"])
]


def single(action=2, cost=-1.0, chance=1 / 3, **more):
    context = {"FromUrl": [{"weather": "rain"}, {"user": {"age": 30}}], "_multi": ACTIONS}
    return {"_label_cost": cost, "a": [action], "p": [chance], "c": context} | more


def multi(**more):
    slots = [
        {"_label_cost": -0.5, "_a": [2, 0, 1], "_p": [1 / 3] * 3},
        {"_label_cost": -1, "_a": [0, 1], "_p": [0.5] * 2},
    ]
    return {"c": {"_multi": ACTIONS, "_slots": [{"_id": "top"}, {"_id": "side"} | more]}, "_outcomes": slots}


@pytest.fixture
def source(tmp_path):
    def write(*lines, **options):
        path = tmp_path / "log.json"
        path.write_text(
            "".join(f"{each if isinstance(each, str) else json.dumps(each)}\r\n" for each in lines)
        )
        return Source(path, **options)

    return write


def test_one_slot_counts_from_one_and_features_are_named_as_they_were_sent(source):
    [event] = read_log(source("", single(), {"RewardValue": 1, "EventId": "late"}))
    assert event.shown == [Item("tea", {"price": 1, "kind": {"hot": True}})]
    assert event.context == {"weather": "rain", "user": {"age": 30}}
    assert (event.outcomes, [each.id for each in event.candidates]) == ([1], ["007", "tea", "cake"])


def test_slots_count_from_zero_and_their_rewards_add_up(source):
    [event] = read_log(source(multi()))
    assert ([each.id for each in event.shown], event.outcomes) == (["cake", "007"], [0.5, 1])
    assert evaluate(source(*[multi()] * 20), RANDOM).results[0].estimate == pytest.approx(1.5)


def test_an_unnamed_action_keeps_its_id_when_it_moves(source):
    actions = [{"ns": {"f": "1"}}, {"ns": {"f": "2"}}]
    first, second = read_log(source(single(1, c={"_multi": actions}), single(2, c={"_multi": actions[::-1]})))
    assert first.shown == second.shown


def test_a_dropped_share_is_weighted_back(source):
    found = evaluate(source(*[single(cost=-1), single(cost=0, pdrop=0.75)] * 20), RANDOM)
    assert found.results[0].estimate == pytest.approx(1 / 5)


def test_what_cannot_be_scored_is_counted(source):
    found = evaluate(source(*[single()] * 10, single(_skipLearn=True), multi(_inc=[0]), single(p=[])), RANDOM)
    assert found.decisions == 10
    assert [each.split(":")[1].split()[:3] for each in found.notes] == [
        ["1", "have", "no"],
        ["1", "bar", "some"],
        ["1", "have", "no"],
    ]


def test_rewards_on_another_scale_need_their_range(source):
    with pytest.raises(Error, match=r"line 1: the reward -1.0 .*--reward-range"):
        list(read_log(source(single(cost=1))))
    [event] = read_log(source(single(cost=0), reward_range=(-1, 1)))
    assert event.outcomes == [0.5]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (single(action=4), "not among the 3"),
        (single(action=0), "not among the 3"),
        (single(chance=2), r"\$.p\[0\]"),
        (single(pdrop=1), "pdrop"),
        (single(c={}), "_multi"),
        (single(c={"_multi": [{"_slot_id": 0}]}), "slates"),
        (single(c={"_multi": ACTIONS, "mixed": [1, "a"]}), "mixed"),
    ],
)
def test_a_bad_line_is_named(source, line, cause):
    with pytest.raises(Error, match=f"line 2: .*{cause}"):
        evaluate(source(single(), line), RANDOM)


def test_checkpoints_and_torn_lines_are_left_out_with_a_note(source):
    log = source('0.5], "c": 1}', [{"offset": 5}], single(), '{"a": [1, {"c": {"_mul', single())
    log.path.write_bytes(log.path.read_bytes() + '{"c": {"town": "ü'.encode()[:-1])
    assert [event.line for event in read_log(log)] == [3, 5]
    assert [note.partition(": ")[2] for note in log.notes] == ["1", "3, from line 1 on"]
    with pytest.raises(Error, match="no line is one whole JSON object"):
        list(read_log(source(json.dumps(single(), indent=1))))


def test_in_apprentice_mode_the_original_cost_is_the_real_one(source):
    slots = multi()
    slots["_outcomes"][0]["_original_label_cost"] = 0
    log = source(single(cost=-1, _original_label_cost=0), single(cost=0, _original_label_cost=-1), slots)
    assert [event.outcomes for event in read_log(log)] == [[0], [1], [0, 1]]
    assert "apprentice" in log.notes[0]


def test_a_repeated_key_or_namespace_keeps_every_value(source):
    action = '{"_tag": "a", "j": [{"genre": "x"}, {"genre": "y"}], '
    action += '"n": {"k": "p", "k": "q"}, "n": {"m": 1, "m": 2}}'
    [event] = read_log(source(json.dumps(single(1, c={"_multi": ["?"]})).replace('"?"', action)))
    assert event.shown == [Item("a", {"genre": ["x", "y"], "n": {"k": ["p", "q"], "m": 3}})]


@pytest.mark.shared_data
def test_personalizers_own_logs():
    path = shared("dsjson/dsjson_cb.json")
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    direct = sum(-line["_label_cost"] / 4 / line["_label_probability"] for line in lines) / len(lines)
    assert evaluate(Source(path), RANDOM).results[0].estimators["ips"].estimate == pytest.approx(direct)

    path = shared("dsjson/ccb_data.json")
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    earned = sum(-slot["_label_cost"] for line in lines for slot in line["_outcomes"]) / len(lines)
    assert evaluate(Source(path), RANDOM).results[0].estimate == pytest.approx(earned)
