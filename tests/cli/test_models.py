import json
import re
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from c3bandit.cli.main import app
from c3bandit.policies import make_policy
from c3bandit.protocol import Edge, Error, Feedback, Item, Recommend
from c3bandit.replay.evaluation.run import evaluate
from c3bandit.replay.readers.logs.events import Source
from support.processes import environment, eventually


@pytest.fixture
def models(server):
    """Runs a job in this process. A refusal is raised, as `main` would print it."""

    def invoke(*args):
        env = {"C3BANDIT_URL": server.url}
        result = CliRunner().invoke(app, ["models", *map(str, args)], env=env, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return invoke


def test_create_update_show_list_and_delete(models, name):
    models("create", name, "--k", 3, "--policy", "c3ucb:scale=0.1", "--random-rate", 0.1)
    with pytest.raises(Error, match="exists"):
        models("create", name)
    models(
        "update", name, "--random-rate", 0, "--value", "price", "--cost", "0.5", "--ignore-features", "a,b"
    )
    shown = json.loads(models("show", name).stdout)
    assert (shown["kind"], shown["k"], shown["random_rate"]) == ("list", 3, 0)
    assert (shown["value"], shown["cost"], shown["ignore_features"]) == ("price", 0.5, ["a", "b"])
    assert shown["policy"] == {"name": "c3ucb", "scale": 0.1}
    assert [name, "list", "c3ucb"] in [line.split()[:3] for line in models("list").stdout.splitlines()]
    models("delete", name)
    assert name not in [each["name"] for each in json.loads(models("list", "--json").stdout)["models"]]


def test_a_bad_file_leaves_the_catalogue_as_it_was(models, client, name, tmp_path):
    models("create", name)
    (file := tmp_path / "items.csv").write_text("ID;price\n007;19,90\n")
    models("load-items", name, file)
    file.write_text("id,price\nb,1\nb,2\n")
    with pytest.raises(Error, match="line 3"):
        models("load-items", name, file)
    assert client.get_items(name) == [Item("007", {"price": 19.9})]


def test_a_dry_run_needs_no_server_and_a_load_tells_what_each_column_became(models, client, name, tmp_path):
    (file := tmp_path / "items.csv").write_text("lamp;17;19,90 €;x\n")
    options = "--names", "code,shop,price,junk", "--column", "item=code", "--text", "shop", "--ignore", "junk"
    told = ["code    the id        'lamp'", "shop    category      '17'", "price   number (eur)  19.9"]
    assert models("load-items", name, file, *options, "--dry-run").stdout.splitlines()[1:4] == told
    models("create", name)
    assert models("load-items", name, file, *options).stderr.splitlines()[1:4] == told
    assert client.get_items(name) == [Item("lamp", {"shop": "17", "price": 19.9})]
    with pytest.raises(Error, match="a role of id, item"):
        models("load-items", name, file, "--column", "source=a")


def test_interactions_count_once_and_a_user_is_shown_and_erased(models, client, name, tmp_path):
    orders = "order_id,customer,sku\n1,al,tea\n1,al,mug\n2,bo,tea\n2,bo,mug\n"
    models("create", name)
    client.put_items(name, ["jam", "rug", "tea", "mug"])
    (file := tmp_path / "orders.csv").write_text(orders)
    assert "2 baskets in 4 rows" in models("load-interactions", name, file, "--dry-run").stdout
    assert "learned: 2; already known: 0" in models("load-interactions", name, file).stdout
    file.write_text(orders + "3,al,tea\n")
    assert "learned: 1; already known: 2" in models("load-interactions", name, file).stdout
    assert client.recommend(name, history=["tea"], k=1, record=False).ids == ["mug"]

    shown = json.loads(models("show-user", name, "al").stdout)
    assert [each["items"] for each in shown["interactions"]] == [["tea", "mug"], ["tea"]]
    models("delete-user", name, "al")
    with pytest.raises(Error, match="holds nothing"):
        models("show-user", name, "al")


@pytest.mark.parametrize("text", ["user,item\nu,a\nv,a\n", "item,clicked\na,1\na,1\n"])
def test_a_warm_start_learns_clicks_alone_as_interactions(models, client, name, tmp_path, text):
    models("create", name)
    (file := tmp_path / "log.csv").write_text(text)
    assert "Interactions learned: 2;" in models("warm-start", name, file).stdout
    assert "learned: 0; already known: 2" in models("warm-start", name, file).stdout
    assert client.get_model(name).stats.observations == 0


@pytest.mark.parametrize("kind", ["list", "route"])
def test_estimates_are_listed_and_forgotten(models, client, name, kind):
    models("create", name, "--kind", kind)
    if kind == "route":
        client.put_graph(name, [Edge("good", None, "a", "b"), Edge("[bad]", None, "b", "c")], directed=True)
    else:
        client.put_items(name, ["good", "[bad]"])
    for at in range(5):
        order = ["good", "[bad]"] if kind == "route" else ["[bad]", "good"]
        client.observe(name, decision_id=at, shown=order, outcomes={"good": 1, "[bad]": 0})
    worst = models("estimates", name).stdout.splitlines()[1].split()
    assert (worst[0], worst[-2:]) == ("[bad]", ["5", "5"])
    models("forget", name, "[bad]")
    trials = {each["id"]: each["trials"] for each in json.loads(models("estimates", name, "--json").stdout)}
    assert (trials.get("[bad]", 0), trials["good"]) == (0, 5)


def test_a_loaded_graph_routes(models, client, name, tmp_path):
    (file := tmp_path / "net.csv").write_text("id,source,target,km\n007,a,b,5\ne2,b,c,6\n")
    models("create", name, "--kind", "route")
    models("load-graph", name, file)
    assert client.recommend(name, source="c", destination="a").ids == ["e2", "007"]
    models("load-graph", name, file, "--directed")
    with pytest.raises(Error, match="No path"):
        client.recommend(name, source="c", destination="a")


def full_disk(_):
    raise OSError(28, "No space left on device")


def test_export_and_restore(models, client, name, tmp_path, monkeypatch):
    file = tmp_path / "model.c3b"
    models("create", name)
    client.observe(name, decision_id=1, shown=["a", "b"], clicked=["b"])
    models("export", name, file)
    good = file.read_bytes()
    with pytest.raises(Error, match="unknown-model"):
        models("export", "unknown-model", file)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("os.fsync", full_disk)
        client.observe(name, decision_id=2, shown=["c"], clicked=[])
        models("export", name, file)
    assert file.read_bytes() == good
    assert list(tmp_path.iterdir()) == [file]
    models("restore", f"{name}-copy", file)
    assert client.get_model(f"{name}-copy").stats.observations == 2
    client.put_items(name, ["new"])
    models("restore", name, file, "--learning-only")
    assert (client.get_model(name).stats.observations, client.get_items(name)) == (2, [Item("new")])


def test_everyday_jobs_need_no_replay_extra(server, name, tmp_path):
    (tmp_path / "items.csv").write_text("id\na\n")
    (tmp_path / "log.csv").write_text("item_id,click\na,0\n")
    script = f"""
import sys
from c3bandit.cli.main import _REPLAY_EXTRA, app
assert "numpy" not in sys.modules
sys.modules.update(dict.fromkeys(_REPLAY_EXTRA))
for job in ("create {name} --policy ucb1", "load-items {name} items.csv", "warm-start {name} log.csv"):
    app(["models", *job.split()], standalone_mode=False)
"""
    env = environment(C3BANDIT_URL=server.url)
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert "learned: 1;" in done.stdout, done.stderr


def settled(client, name):
    eventually(lambda: client.get_model(name).stats.pending == 0)


def test_the_log_of_a_live_model_is_evaluated_and_warms_another(models, client, name, tmp_path):
    """Only `good` is ever clicked, and for the middle third of the time it is not in the catalogue."""
    models("create", name, "--k", 2, "--random-rate", 0.5, "--feedback-window-s", 4, "--seed", 1)
    client.put_items(name, ["good", "b", "c", "d"])
    clicks = 0
    for phase, edit in enumerate(({}, {"remove": ["good"]}, {"items": ["good", Item("e", {"new": True})]})):
        client.patch_items(name, **edit)
        for part in range(7):
            requests = [Recommend(name, decision_id=f"{phase}-{part}-{at}") for at in range(50)]
            hits = [each.decision_id for each in client.recommend_batch(requests) if "good" in each.ids]
            receipts = client.feedback_batch([Feedback(name, each, ["good"]) for each in hits])
            clicks += sum(each.status == "learned" for each in receipts)
    settled(client, name)

    first = models("log", name)
    assert "Missed" not in first.stderr
    models("update", name, "--feedback-window-s", 0.1)
    client.recommend(name, items=["b", Item("inline", {"new": False})], k=1)
    settled(client, name)
    second = models("log", name, "--after", first.stderr.split()[-1])
    assert len(second.stdout.splitlines()) == 1
    (log := tmp_path / "log.jsonl").write_text(first.stdout + second.stdout)

    found = evaluate(Source(log), {each: make_policy(each) for each in ("random", "greedy")})
    assert (found.decisions, found.logged.estimate) == (1_051, pytest.approx(clicks / 1_051))
    truths = np.mean([2 / 4, 0, 2 / 5]), 2 / 3
    assert [each.estimate for each in found.results] == pytest.approx(truths, abs=0.06)

    assert "learned: 0; already known: 1,051" in models("warm-start", name, log).stdout
    models("create", f"{name}-next")
    assert "learned: 1,051;" in models("warm-start", f"{name}-next", log).stdout
    assert "learned: 0; already known: 1,051" in models("warm-start", f"{name}-next", log).stdout
    assert client.get_model(f"{name}-next").stats.observations == client.get_model(name).stats.observations


def test_missed_entries_are_told_and_a_log_without_exploration_is_refused(models, client, name, tmp_path):
    models("create", name, "--feedback-window-s", 0.1, "--log-retention-mb", 0.002)
    client.recommend_batch([Recommend(name, items=["a", "b"])] * 100)
    settled(client, name)
    done = models("log", name)
    gap, *kept = map(json.loads, done.stdout.splitlines())
    assert gap["missed"] + len(kept) == 100
    assert f"Missed {gap['missed']} decisions" in done.stderr
    (log := tmp_path / "log.jsonl").write_text(done.stdout)
    with pytest.raises(Error, match="set the model's `random_rate`"):
        evaluate(Source(log), {"random": make_policy("random")})


def test_a_model_knows_its_own_decisions_in_any_log(models, client, name, tmp_path):
    for each in (name, f"{name}-twin"):
        models("create", each, "--feedback-window-s", 0.1, "--seed", 1)
        made = client.recommend_batch(
            [Recommend(each, items=["a"], decision_id=1), Recommend(each, items=["a"])]
        )
        settled(client, each)

    def warm(model, text):
        (tmp_path / "log").write_text(text)
        return models("warm-start", model, tmp_path / "log").stdout

    log, twin = models("log", f"{name}-twin").stdout, f"{name}-twin"
    assert "learned: 0; already known: 2" in warm(twin, re.sub(r',"chain":"\w+"', "", log))
    assert "learned: 1; already known: 1" in warm(
        twin, f"request_id,item,click\n{made[1].decision_id},a,0\n1,a,0"
    )
    models("update", twin, "--log-retention-mb", 0)
    client.recommend(twin, items=["b"])
    settled(client, twin)
    assert made[1].decision_id not in models("log", twin).stdout
    assert "learned: 0; already known: 2" in warm(twin, log)
    assert "learned: 2; already known: 0" in warm(name, log)


def test_the_log_is_read_to_its_end_past_erased_decisions(models, client, name, monkeypatch):
    monkeypatch.setattr("c3bandit.replay.live.decision_log._PAGE_ENTRIES", 2)
    models("create", name, "--feedback-window-s", 0.1)
    for user in "aaaabbb":
        client.recommend(name, items=["x"], user=user)
    settled(client, name)
    models("delete-user", name, "a")
    assert len(models("log", name).stdout.splitlines()) == 3


def test_a_log_of_routes_warms_a_route_model(models, client, name, tmp_path):
    for each in (name, f"{name}-next"):
        models("create", each, "--kind", "route", "--feedback-window-s", 3)
        client.put_graph(
            each, [Edge("ab", {"km": 1}, "a", "b"), Edge("bc", {"km": 2}, "b", "c")], directed=True
        )
    for report in ({"delivered": True}, {"failed_at": "ab"}, {"delivered": False}, {}):
        decision = client.recommend(name, source="a", destination="c")
        if report:
            client.feedback(name, decision.decision_id, **report)
    settled(client, name)
    (log := tmp_path / "log.jsonl").write_text(models("log", name).stdout)
    assert (
        "learned: 3; already known: 0; without an outcome: 1"
        in models("warm-start", f"{name}-next", log).stdout
    )
    assert client.get_model(f"{name}-next").stats.observations == 5
    with pytest.raises(Error, match="only list policies"):
        evaluate(Source(log), {"random": make_policy("random")})
