import csv
import json
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from c3bandit.cli.replay import app
from c3bandit.policies import POLICIES
from c3bandit.protocol import Error
from c3bandit.protocol.settings import DEFAULT_POLICY
from support.processes import COMMAND, environment, eventually, free_port, run

MANUAL = Path(__file__).parents[2] / "docs" / "replay.md"


def invoke(line):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_on_a_temporary_server_c3ucb_beats_random_and_the_command_repeats_it():
    done = run("replay", "isp", "--rounds", 200, "--policy", "c3ucb", "--policy", "random", "--json")
    assert done.returncode == 0, done.stderr
    document = json.loads(done.stdout)
    assert (document["scenario"], document["rounds"]) == ("isp", 200)
    assert document["graph"] == {"nodes": 160, "edges": 560}
    learner, monkey, _ = document["results"]
    assert learner["regret"] < 0.6 * monkey["regret"]
    assert json.loads(invoke(document["command"].removeprefix("c3bandit") + " --json")) == document


def test_table_csv_and_report(tmp_path):
    table = invoke(
        f"replay shop --rounds 10 --seeds 2 --seed 5 --jobs 1 --in-process "
        f"--csv {tmp_path}/a.csv --report {tmp_path}/a.html"
    )
    policies = [DEFAULT_POLICY, "c3ucb", "random", "baseline"]
    assert [line.split()[0] for line in table.splitlines() if "±" in line] == policies
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [(row["policy"], row["seed"]) for row in rows] == [
        (each, seed) for each in policies for seed in "56"
    ]
    assert "--seeds 2 --seed 5" in (tmp_path / "a.html").read_text()


def test_reproduce():
    table = invoke("reproduce --rounds 5 --seeds 1 --jobs 1")
    assert re.search(r"Monkey \(random\) +\d+ ", table)
    assert "5,429" not in table and "Not compared with the draft" in table


def test_the_manuals_own_policy(tmp_path):
    (plugin := tmp_path / "mine.py").write_text(
        re.search(r"```python\n(# moss.*?)```", MANUAL.read_text(), re.S)[1]
    )
    try:
        line = f"replay synthetic --set form=featureless --rounds 2000 --plugin {plugin} --in-process --json"
        mine, monkey, _ = json.loads(invoke(f"{line} --policy moss:scale=0.5 --policy random"))["results"]
    finally:
        POLICIES.pop("moss", None)
    assert mine["regret"] < monkey["regret"] / 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_replay_leaves_no_model(server, client, stop):
    def models():
        return [each for each in client.list_models() if each.name.startswith("replay-")]

    command = [COMMAND, "replay", "shop", "--policy", "ucb1", "--rounds", "1000000", "--url", server.url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as process:
        try:
            eventually(lambda: any(each.stats.feedback for each in models()))
        finally:
            process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert models() == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("replay shop --url http://127.0.0.1:1 --in-process", "not both"),
        ("replay shop --set k", "NAME=VALUE"),
        ("replay shop --policy best", "unknown"),
        ("replay shop --data x --in-process", "reads no data"),
        ("replay shop --report nowhere/a.html", "no folder"),
        ("replay shop --plugin x.py", "--in-process"),
        ("replay shop --plugin x.py --in-process", "no such Python file"),
        ("reproduce --network missing.cch", "missing.cch"),
    ],
)
def test_bad_input(line, cause):
    with pytest.raises(Error, match=cause):
        invoke(line)


def test_no_server_at_the_url():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(Error, match=url):
        invoke(f"replay shop --url {url}")
