import csv
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.stats import ttest_rel

from c3bandit.replay import reproduction
from c3bandit.replay.evaluation.leads import LOGGED, Pairing
from c3bandit.replay.evaluation.run import Findings, Result
from c3bandit.replay.evaluation.sums import Sums
from c3bandit.replay.experiment import Experiment, run
from c3bandit.replay.reports.evaluation import render
from c3bandit.replay.reports.replay import replay_page, reproduction_page
from c3bandit.replay.simulators import make_scenario
from c3bandit.replay.summary import as_csv, as_json
from support.browser import PHONE, browser, cut_off, page  # noqa: F401
from support.data import shared


def played(name, data=None, **options):
    return run(Experiment(make_scenario(name, **options), ["ucb1"], 20, range(2), data), jobs=1)


@pytest.mark.parametrize(
    ("name", "options", "shows", "figures"),
    [
        ("synthetic", {"form": "featureless"}, "·ln t", 3),
        ("isp", {"data": "topozoo/Abilene"}, "The network", 4),
        ("shop", {"drift": True}, "--set drift=true", 2),
    ],
)
def test_a_page_holds_all_that_it_shows(name, options, shows, figures):
    text = replay_page(played(name, **options))
    assert shows in text
    assert re.findall(r'(?:src|href)="(\w+)', text) == ["data"] * figures


def test_text_stays_text():
    result, hostile = played("shop"), "=1+1,<script>$\\x$"
    result = result._replace(
        runs={hostile: result.runs["ucb1"], "baseline": result.runs["baseline"]},
        experiment=result.experiment._replace(data="<script>"),
    )
    text = replay_page(result)
    assert "<script" not in text
    assert "=1+1,&lt;script&gt;$" in text
    assert next(csv.DictReader(as_csv(result).splitlines()))["policy"] == f"'{hostile}"


def earning(**rewards):
    """A result in which each policy ends with these rewards, one a seed."""
    result = played("movielens", unseen=0)
    like = result.runs["baseline"][0]
    runs = {
        policy: [like._replace(reward=np.linspace(0, each, len(like.reward))) for each in ends]
        for policy, ends in rewards.items()
    }
    seeds = range(len(rewards["baseline"]))
    return result._replace(runs=runs, experiment=result.experiment._replace(seeds=seeds))


def test_a_paired_lead_names_a_winner_that_the_intervals_hide():
    ours, theirs = [500, 660, 560, 630, 535], [450, 590, 520, 550, 480]
    result = earning(theirs=theirs, ours=ours, perfect=[900] * 5, baseline=[300, 400, 350, 380, 310])
    document, (low, high) = as_json(result), ttest_rel(ours, theirs).confidence_interval()
    rival, winner = document["results"][:2]
    assert winner["reward_interval"][0] < rival["reward"]
    assert (document["winner"], rival["behind_best"]) == ("ours", 59)
    assert rival["behind_best_interval"] == pytest.approx([low, high])
    sentence = (
        f"ours wins: in reward it leads the runner-up, theirs, by 59 (95% interval: {low:.0f} to {high:.0f})."
    )
    assert document["conclusion"].startswith(sentence)
    assert f'class="conclusion"><p>{sentence}' in replay_page(result)


@pytest.mark.parametrize(
    ("rewards", "words"),
    [
        ({"a": [10, 30, 20], "baseline": [12, 20, 22]}, "cannot tell it from baseline"),
        ({"a": [50, 51], "close": [49, 50], "wild": [0, 90], "baseline": [0, 1]}, "cannot tell it from wild"),
        ({"a": [5, 5], "baseline": [5, 5]}, "cannot tell"),
        ({"a": [90], "baseline": [5]}, "one seed cannot tell"),
    ],
)
def test_no_winner_is_named_where_the_data_cannot_tell(rewards, words):
    document = as_json(earning(**rewards))
    assert document["winner"] is None
    assert words in document["conclusion"]


def evaluated(rng, size, gain):
    """Two policies whose terms share most of their noise, as those of one log do."""
    theirs = (rng.random(size) < 0.2) * 1.0
    terms = {"ours": np.where(rng.random(size) < 0.1, rng.random(size) < 0.2 + 10 * gain, theirs)}
    terms |= {"theirs": theirs, LOGGED: (rng.random(size) < 0.1) * 1.0}
    pairing, ones, estimates = Pairing(terms), np.ones(size), {}
    pairing.add(ones, list(terms.values()))
    for name, values in terms.items():
        (sums := Sums(normalised=False)).add(ones, ones, values)
        estimates[name] = sums.estimate(1.0)
    results = [
        Result(
            each.estimate,
            each.interval,
            size,
            policy=name,
            estimator="",
            estimators={"ips": each},
            leads=pairing.leads(name, estimates),
        )
        for name, each in estimates.items()
        if name != LOGGED
    ]
    return Findings(size, estimates[LOGGED], results, [])


def test_a_lead_on_a_log_covers_the_truth_and_is_narrower_than_either_estimate():
    rng = np.random.default_rng(0)
    found = [evaluated(rng, 2_000, 0.02).results[0] for _ in range(200)]
    leads = np.array([each.leads["theirs"].interval for each in found])
    assert ((leads[:, 0] < 0.02) & (leads[:, 1] > 0.02)).mean() > 0.92
    assert np.ptp(leads, 1).mean() < 0.7 * np.ptp([each.interval for each in found], 1).mean()


def reproduced(network, is_full_length):
    """A short run, which may pass for one of the draft's length."""

    def play(experiment):
        result = run(experiment._replace(rounds=10), jobs=1)
        if not is_full_length:
            return result
        runs = {
            p: [r._replace(reward=np.linspace(0, 5_000, 200)) for r in rs] for p, rs in result.runs.items()
        }
        return result._replace(runs=runs, experiment=experiment.checked())

    return reproduction.reproduce(play, range(1), network=network, rounds=0 if is_full_length else 10)


def test_a_short_reproduction_tunes_on_other_seeds_and_is_not_compared():
    done = reproduced("topozoo/Abilene", is_full_length=False)
    tuning, (movies, routes) = (document := reproduction.document(done))["tuning"], document["tables"]
    assert set(tuning["seeds"]).isdisjoint(movies["seeds"])
    best = max(tuning["results"][:-1], key=lambda row: row["reward"])["policy"]
    assert [row["policy"] for row in movies["results"]] == [*reproduction.NAMES, best, "baseline"]
    assert [row["name"] for row in routes["results"]] == [*reproduction.NAMES.values(), None]
    assert {
        row[key] for table in (movies, routes) for row in table["results"] for key in ("draft", "difference")
    } == {None}
    assert "10,000 rounds, not 10" in movies["not_compared"]
    text = reproduction_page(done)
    assert "c3bandit reproduce --network topozoo/Abilene --rounds 10 --seeds 1" in text
    assert not re.search("4,343|7,677|Triangles|>Difference<", text)


@pytest.mark.parametrize(
    ("network", "compared"),
    [
        ("topozoo/Abilene", [5, 0]),
        pytest.param("rocketfuel/1221.cch", [5, 4], marks=pytest.mark.shared_data),
    ],
)
def test_at_full_length_the_page_and_the_json_compare_the_same(network, compared):
    done = reproduced(str(shared(network)) if network.endswith(".cch") else network, is_full_length=True)
    tables = [
        [row for row in each["results"] if row["draft"]] for each in reproduction.document(done)["tables"]
    ]
    assert list(map(len, tables)) == compared
    shown = re.findall(r'"Draft">([\d,]+)</td><td data-title="Difference">([^<]+)', reproduction_page(done))
    assert shown == [(f"{row['draft']:,.0f}", f"{row['difference']:+.1%}") for rows in tables for row in rows]
    assert shown[0] == ("4,343", "+15.1%")


def test_ten_policies_can_be_read_on_a_phone(page):  # noqa: F811
    names = [f"epsilon-greedy:epsilon=0.0{number}" for number in range(10)]
    rewards = {name: [1e6 + 1e3 * at, 2e6 + 2e3 * at] for at, name in enumerate([*names, "baseline"][::-1])}
    page.set_viewport_size(PHONE)
    page.set_content(replay_page(earning(**rewards)))
    expect(page.locator(".legend li")).to_have_text([*names, "baseline"])
    assert len(set(page.locator(".legend svg").evaluate_all("all => all.map(each => each.innerHTML)"))) == 11
    assert cut_off(page, "td, li, p, pre, img") == []
    shrunk = page.locator("img").evaluate_all("all => all.map(each => each.width / each.naturalWidth)")
    assert min(shrunk) > 0.7  # so type of 14 px keeps 10
    for term in ("Reward", "Lead", "Seed", "baseline"):
        expect(page.locator("dt").get_by_text(term, exact=True)).to_be_visible()

    page.set_content(
        render("log.csv", evaluated(np.random.default_rng(0), 9_000, 0.02), "c3bandit evaluate log.csv")
    )
    expect(page.locator("section").first).to_contain_text("ours wins: in reward a decision it leads")
    expect(page.locator("section").first).to_contain_text("ours would have earned more than was logged")
    expect(page.locator("pre")).to_have_text("c3bandit evaluate log.csv")
    assert cut_off(page, "td, li, p, pre") == []
