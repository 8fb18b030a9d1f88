import json

import pytest

from c3bandit.protocol import Error
from c3bandit.replay.live.warm_start import warm_start
from c3bandit.replay.readers.logs.events import Source

from .market import Market, early_regret


def test_a_warm_model_has_less_early_regret(client, name, tmp_path):
    cold, warm = early_regret(client, name, tmp_path, seed=0, history=4_000, rounds=600)
    assert warm < 0.75 * cold


def test_a_decision_counts_once_whichever_file_it_is_in(client, name, tmp_path):
    client.put_model(name, kind="list")
    assert warm_start(client, name, Source(Market(0).write(tmp_path / "a", 30))) == {"learned": 30}
    counts = warm_start(client, name, Source(Market(0).write(tmp_path / "b", 50)))
    assert counts == {"learned": 20, "duplicate": 30}
    examined = sum(outcome is not None for event in Market(0).events(50) for outcome in event.outcomes)
    assert client.get_model(name).stats.observations == examined


def test_other_features_do_not_make_a_decision_new(client, name, tmp_path):
    client.put_model(name, kind="list")
    for price, status in ((1, "learned"), (2, "duplicate")):
        (tmp_path / "log.csv").write_text(f"item_id,click,item_price\na,0,{price}\n")
        assert warm_start(client, name, Source(tmp_path / "log.csv")) == {status: 1}


def test_a_refused_decision_is_named_and_a_second_run_goes_on(client, name, tmp_path):
    def write(*contexts):
        lines = [
            {"_label_cost": 0, "a": [1], "p": [1], "c": {"x": x, "_multi": [{"_tag": "a"}]}} for x in contexts
        ]
        (tmp_path / "log").write_text("\n".join(map(json.dumps, lines)))
        return Source(tmp_path / "log")

    client.put_model(name, kind="list")
    with pytest.raises(Error, match=r"line 2: Feature 'x'.*will not count twice"):
        warm_start(client, name, write(1, [1, "a"]))
    assert warm_start(client, name, write(1, 2)) == {"duplicate": 1, "learned": 1}


def test_a_log_of_lists_does_not_train_a_route_model(client, name, tmp_path):
    client.put_model(name, kind="route")
    with pytest.raises(Error, match=r"this is a list, but .* is a route model"):
        warm_start(client, name, Source(Market(0).write(tmp_path / "log", 1)))
