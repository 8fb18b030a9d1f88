import csv
import re

import pytest

from c3bandit.replay import reproduction
from c3bandit.replay.experiment import Experiment, run
from c3bandit.replay.reports.replay import replay_page, reproduction_page
from c3bandit.replay.simulators import make_scenario
from c3bandit.replay.summary import as_csv


def played(name, data=None, **options):
    return run(Experiment(make_scenario(name, **options), ["ucb1"], 20, range(2), data), jobs=1)


@pytest.mark.parametrize(
    ("name", "options", "shows", "figures"),
    [
        ("synthetic", {"form": "featureless"}, "·ln t", 2),
        ("isp", {"data": "topozoo/Abilene"}, "The network", 2),
        ("shop", {"drift": True}, "--set drift=true", 1),
    ],
)
def test_a_page_holds_all_that_it_shows(name, options, shows, figures):
    page = replay_page(played(name, **options))
    assert shows in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * figures


def test_text_stays_text():
    result, hostile = played("shop"), "=1+1,<script>$\\x$"
    result = result._replace(
        runs={hostile: result.runs["ucb1"], "baseline": result.runs["baseline"]},
        experiment=result.experiment._replace(data="<script>"),
    )
    page = replay_page(result)
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 2
    assert next(csv.DictReader(as_csv(result).splitlines()))["policy"] == f"'{hostile}"


def test_the_reproduction_tunes_on_other_seeds_and_shows_the_draft():
    done = reproduction.reproduce(
        lambda each: run(each, jobs=1), range(1), network="topozoo/Abilene", rounds=30
    )
    tuning, (movies, routes) = (document := reproduction.document(done))["tuning"], document["tables"]
    assert set(tuning["seeds"]).isdisjoint(movies["seeds"])
    best = max(tuning["results"][:-1], key=lambda row: row["reward"])["policy"]
    assert [row["policy"] for row in movies["results"]] == [*reproduction.NAMES, best, "baseline"]
    assert [row["name"] for row in routes["results"]] == [
        "Li",
        "Qin",
        "Kveton",
        "Monkey",
        "Perfect Play",
        None,
    ]
    assert "<td>7,677</td>" in reproduction_page(done)
