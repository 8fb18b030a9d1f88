import json

import pytest

from support.processes import run

ROWS = [f"{item},{int(item == 'a' and at % 2 == 0)},0.25" for at in range(100) for item in "abcd"]


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "<b>log.csv"
    path.write_text("\n".join(["item_id,click,propensity,<script>", *ROWS]))
    return path


def test_json_and_the_report(log, tmp_path):
    policies = "--policy", "c3ucb-auto:scale=0.5", "--policy", "random"
    done = run("evaluate", log, *policies, "--json", "--report", tmp_path / "report.html")
    learner, uniform = json.loads(done.stdout)["results"]
    assert (uniform["policy"], uniform["estimate"]) == ("random", pytest.approx(0.125))
    assert learner["interval"][0] < learner["estimate"] < learner["interval"][1]
    assert learner["interval"][0] > uniform["interval"][1]
    assert 50 < learner["effective_sample_size"] < 200
    assert list(learner["estimators"]) == ["doubly-robust", "ips", "snips", "rips", "replay"]

    page = (tmp_path / "report.html").read_text()
    assert f"{learner['estimate']:.3f}" in page
    assert "&lt;b&gt;log.csv" in page
    assert "<script>" not in page


def test_the_table_shows_the_default_policy_beside_random_and_the_log(log):
    done = run("evaluate", log)
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["random", "doubly-robust", "0.125", "0.093", "to", "0.161", "400"] in rows
    assert [row[0] for row in rows[3:6]] == ["c3ucb-auto", "random", "(as"]
    assert "each row counts as a decision" in done.stderr


def test_too_little_data_gets_one_line_and_no_number(log):
    log.write_text("item_id,click,propensity\na,1,0.5\nb,0,0.5\n")
    done = run("evaluate", log, "--policy", "random", "--json")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "Log more decisions" in done.stderr
