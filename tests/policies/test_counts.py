import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr

from c3bandit.policies import counts, make_policy
from c3bandit.policies.catalogue.features import keys_of
from c3bandit.protocol import Feedback, Recommend
from support.models import list_model, play, route_model


def taught(policy, successes, trials):
    model = list_model(policy, ["a", "new"])
    for trial in range(trials):
        model.learn(
            model.decide(Recommend("m", items=["a"])), Feedback("m", 0, ["a"] if trial < successes else [])
        )
    return model


@pytest.mark.parametrize(("policy", "constant"), [("ucb1", 2), ("combcascade", 1.5), ("greedy", 0)])
def test_the_index_and_untried_ids_first(policy, constant):
    decision = taught(policy, 10, 100).decide(Recommend("m"))
    assert decision.arms.ids == ["new", "a"]
    assert decision.scores == pytest.approx([1, 0.1 + math.sqrt(constant * math.log(100) / 100)])


@pytest.mark.parametrize("mean", [0, 1e-4, 0.1, 0.5, 0.97])
@pytest.mark.parametrize(("trials", "t"), [(30, 50), (1_000, 3), (1e7, 1e8)])
def test_kl_ucb_matches_a_root_finder(mean, trials, t):
    def excess(q):
        return (
            trials * (rel_entr(mean, q) + rel_entr(1 - mean, 1 - q)) - math.log(t) - 3 * math.log(math.log(t))
        )

    index = make_policy("kl-ucb").index(np.array([float(mean), 1]), np.array([float(trials)] * 2), t)
    assert index == pytest.approx([brentq(excess, mean, 1 - 1e-16, xtol=1e-15), 1], rel=1e-6)


def test_thompson_draws_from_the_beta_posterior():
    model = taught("thompson", 5, 20)
    draws = [model.decide(Recommend("m", items=["a"], decision_id=i)).scores[0] for i in range(2_000)]
    assert (np.mean(draws), np.var(draws)) == pytest.approx((6 / 22, 6 * 16 / (22**2 * 23)), rel=0.1)


def test_epsilon_greedy_strays_at_its_rate():
    policy = {"name": "epsilon-greedy", "epsilon": 0.3}
    firsts = [ids[0] for ids in play(list_model(policy, k=1), 2_000)[500:]]
    assert firsts.count(4) / len(firsts) == pytest.approx(0.7 + 0.3 / 6, abs=0.04)
    assert 0.08 < np.mean(["at" in ids for ids in play(route_model(policy), 1_000)[200:]]) < 0.22


def test_long_gone_ids_are_dropped_but_stored_ones_stay(monkeypatch):
    monkeypatch.setattr(counts, "LONG_GONE", 10)
    model = list_model("ucb1", ["stored"])
    for items in [["stored", "gone"]] + [["recent"]] * 20:
        model.learn(model.decide(Recommend("m", items=items)), Feedback("m", 0, []))
    model.estimator.prune(model.catalogue.keys)
    assert model.estimator.of(keys_of(["stored", "gone", "recent"]))[1].tolist() == [1, 0, 20]
