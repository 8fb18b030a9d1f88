from collections import Counter

import pytest

from c3bandit.policies.feedback import observed
from c3bandit.protocol import Error, Item, Observe, Recommend, Settings
from c3bandit.protocol.settings import DEFAULT_POLICY
from support.models import list_model, play, request_for, route_model


@pytest.mark.parametrize("policy", ["c3ucb", DEFAULT_POLICY])
def test_propensities_are_the_true_chances(policy):
    """Each list's frequency must be the product of its propensities."""
    model = list_model(policy, [Item(i, [i + 1.0]) for i in range(2, 6)], k=2, random_rate=0.5)
    play(model, 100)
    counts, chances = Counter(), {}
    for number in range(8_000):
        decision = model.decide(Recommend("m", decision_id=number))
        counts[tuple(decision.arms.ids)] += 1
        chances[tuple(decision.arms.ids)] = decision.propensities[0] * decision.propensities[1]
    assert sum(chances.values()) == pytest.approx(1)
    assert {ids: count / 8_000 for ids, count in counts.items()} == pytest.approx(chances, abs=0.015)


def test_the_holdout_gets_its_share_and_the_baseline():
    model = list_model(holdout=0.25)
    decisions = [model.decide(Recommend("m", decision_id=i, exclude=[1])) for i in range(2_000)]
    held = [each for each in decisions if each.holdout]
    assert len(held) == pytest.approx(500, abs=60)
    assert {tuple(each.arms.ids) for each in held} == {(0, 2, 3)}
    request = Recommend("m", decision_id=held[0].id, baseline=[5, "gone", 1, "0"], exclude=[1])
    assert model.decide(request).arms.ids == [5, 0]


def test_a_unit_stays_on_one_side():
    model = list_model(holdout=0.5)
    sides = [{model.decide(Recommend("m", unit=unit)).holdout for _ in range(5)} for unit in range(30)]
    assert {len(each) for each in sides} == {1}
    assert set().union(*sides) == {True, False}


def test_the_route_baseline_is_the_requests_or_the_fewest_hops():
    model = route_model(holdout=1.0)
    play(model, 50)
    assert model.decide(request_for(model, 0, exclude=["sb"])).arms.ids == ["sa", "at"]
    assert model.decide(request_for(model, 0, baseline=["sa", "ab", "bt"])).nodes == ["s", "a", "b", "t"]
    assert model.decide(request_for(model, 0, baseline=["sa", "at"], exclude_nodes=["a"])).nodes == [
        "s",
        "b",
        "t",
    ]
    with pytest.raises(Error, match="path from source"):
        model.decide(request_for(model, 0, baseline=["sa", "bt"]))


def test_a_route_is_scored_and_stored_with_this_moments_features():
    model = route_model({"name": "c3ucb", "scale": 0.1})
    play(model, 200)
    like_at, like_sa = [0, 1.0, 0, 0, 0], [1.0, 0, 0, 0, 0]
    decision = model.decide(request_for(model, 0, edges=[Item("bt", like_at), Item("at", like_sa)]))
    assert decision.arms.ids[-1] == "at"
    assert decision.arms.features()[-1] == like_sa


def test_settings_change_only_if_nothing_is_lost():
    model = list_model("ucb1")
    model.apply(model.configure(Settings("list", "c3ucb")))
    play(model, 5)
    theta = model.estimator.theta
    model.apply(model.configure(Settings("list", {"name": "lin-ts", "scale": 0.5}, k=2)))
    assert (model.estimator.theta == theta).all()
    assert (model.settings.seed, model.settings.k) == (1, 2)
    for settings in (
        Settings("route", "c3ucb"),
        Settings("list", "c3ucb", seed=2),
        Settings("list", "ucb1"),
        Settings("list", "c2ucb"),
        Settings("list", {"name": "c3ucb", "regularization": 2}),
    ):
        with pytest.raises(Error, match="cannot change"):
            model.configure(settings)


def test_an_observation_counts_once_while_it_is_remembered(monkeypatch):
    monkeypatch.setattr(observed, "REMEMBERED", 3)
    model = list_model()
    requests = [Observe("m", decision_id=i, shown=[0, 1], clicked=[1]) for i in range(7)]
    for request in requests:
        lesson = model.observe(request)
        assert (model.apply(lesson), model.apply(lesson)) == (True, False)
    assert model.observations == 14
    assert [model.observe(each) is None for each in requests] == [False] * 3 + [True] * 4
    with pytest.raises(Error, match="another observation"):
        model.observe(Observe("m", decision_id=6, shown=[0], clicked=[]))
