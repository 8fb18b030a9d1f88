"""The scenarios with prices, and their rivals."""

from itertools import pairwise

import numpy as np
import pytest

from c3bandit.protocol import Error
from c3bandit.replay.experiment import Experiment, run
from c3bandit.replay.game import Game, play
from c3bandit.replay.players import Baseline, InProcess, Perfect
from c3bandit.replay.rivals import make_rival
from c3bandit.replay.simulators import make_scenario
from c3bandit.replay.summary import as_json

AUTO = "c3ucb-auto"


def world(name, data=None, **options):
    scenario = make_scenario(name, **options)
    return scenario.build(scenario.read(data), 0)


def test_overlay_has_every_kind_of_incident_on_top_of_small_losses():
    overlay = world("overlay", incidents=10)
    losses = 1 - np.array([round.chances for round in overlay.rounds(2_000)])
    assert 1e-4 <= losses.min() < np.median(losses) < 5e-3
    assert ((losses > 0.02) & (losses < 0.3)).any()
    assert np.diff((losses == 1).astype(int), axis=0).clip(0).sum(0).max() >= 4  # a link flaps
    assert np.diff((losses == 1).sum(1)).max() >= 2  # a node's links fail together


@pytest.mark.parametrize("packets", [1, 1_000])
def test_overlay_rewards_add_up_and_learning_beats_the_cheapest_path(packets):
    players = [Perfect(), InProcess(AUTO), make_rival("breaker", {}), Baseline()]
    perfect, ours, breaker, cheapest = play(world("overlay", incidents=3, packets=packets), players, 2_000)
    assert perfect.regret.mean() < 0.1 < ours.regret.mean()
    assert max(ours.regret.sum(), breaker.regret.sum()) < 0.5 * cheapest.regret.sum()
    assert perfect.reward.mean() - cheapest.reward.mean() == pytest.approx(cheapest.regret.mean(), rel=0.1)
    assert cheapest.changed.sum() == 0 < ours.changed.sum()


def test_overlay_takes_latencies_from_a_file_or_says_that_there_are_none(tmp_path):
    (path := tmp_path / "links.csv").write_text("source,target,latency_ms\na,b,7\nb,c,2.5\n")
    assert world("overlay", str(path)).costs.tolist() == [7, 2.5]
    path.write_text("source,target\na,b\n")
    with pytest.raises(Error, match="from a to b needs a number `latency_ms`"):
        world("overlay", str(path))


def test_payments_keep_to_the_limit_and_retry_without_what_refused():
    class Watched(InProcess):
        def decide(self, round):
            asked.append((round, route := super().decide(round)))
            return route

    asked, players = [], [Perfect(), Watched(AUTO), make_rival("liquidity-bounds", {}), Baseline()]
    perfect, ours, bounds, cheapest = play(world("payments", hops=4), players, 600)
    assert perfect.regret.mean() < 5
    assert perfect.success.mean() > min(ours.success.mean(), bounds.success.mean()) > cheapest.success.mean()
    assert max(len(route) for _, route in asked) == 4
    for (first, route), (second, _) in pairwise(asked):
        if second.request.decision_id % 3:
            refused = next(link for link in route if not first.outcomes[link])
            assert second.request.exclude == [*first.request.exclude, refused]


def test_the_bounds_hold_the_balance_while_it_stands_still():
    payments, rival = world("payments", memory=100_000), make_rival("liquidity-bounds", {"half_life": 1e12})
    payments.kept[:] = 1
    for _ in Game(payments, [rival], 300):
        pass
    assert (rival.low <= payments.shares + 1e-12).all()
    assert (rival.low > 0).sum() > 200


def test_rivals_are_policies_of_an_experiment():
    results = as_json(run(Experiment(make_scenario("overlay"), ["breaker:pause=50"], 200), jobs=1))["results"]
    assert [(each["policy"], each["cost"] > 0) for each in results] == [
        ("breaker:pause=50", True),
        ("baseline", True),
    ]
    for scenario, policy, words in (
        ("overlay", "breaker:nap=1", "Its options: gain"),
        ("shop", "breaker", "only"),
    ):
        with pytest.raises(Error, match=words):
            run(Experiment(make_scenario(scenario), [policy], 10), jobs=1)
