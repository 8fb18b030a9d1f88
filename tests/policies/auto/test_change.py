"""Crawlers, dead links, slow hours and shifts in taste."""

import copy

import numpy as np
import pytest
from scipy.special import expit, ndtr

from c3bandit.policies import Model, snapshot
from c3bandit.policies.auto.posterior import regimes
from c3bandit.policies.auto.posterior.scalars import new_scalars
from c3bandit.protocol import Columns, Feedback, Recommend
from c3bandit.replay.game import play as play_game
from c3bandit.replay.players import InProcess
from c3bandit.replay.simulators.shop import Shop
from support.models import list_model, request_for, route_model
from support.visits import AUTO, play


def test_the_filter_is_the_forward_algorithm():
    rng, row, scalars = np.random.default_rng(0), regimes.usual(), new_scalars()[0]
    chances = row[: regimes.COUNT].copy()
    jumps = 0.99 * np.eye(regimes.COUNT) + 0.01 / regimes.COUNT
    for outcome in rng.choice([0, 0, 0, 1, 0.4], 50):
        eta = rng.normal()
        good = ndtr(np.clip((eta + regimes.OFFSETS) / np.sqrt(1.2), -7, 7))
        joint = chances @ jumps * good**outcome * (1 - good) ** (1 - outcome)
        assert regimes.update(row, 0.01, scalars, eta, 0.2, outcome, 1.0) == pytest.approx(
            joint.sum(), rel=0.01
        )
        chances = joint / joint.sum()
    assert row[: regimes.COUNT] == pytest.approx(chances, abs=1e-3)


@pytest.fixture(scope="module")
def shop():
    """A trained model, its next 1,000 visits, and their clicks."""
    world, player = Shop().build(None, 0), InProcess(AUTO)
    play_game(world, [player], 6_000)
    rounds = [world.deal(6_000 + number) for number in range(1_000)]

    def clicks(model: Model):
        total = 0
        for each in rounds:
            ids = (decision := model.decide(each.request)).arms.ids
            model.learn(decision, Feedback("m", 0, clicked=[i for i in ids if each.outcomes[i]][:1]))
            total += world.expected(each.chances[ids].tolist())
        return total

    return player.model, rounds, clicks, clicks(copy.deepcopy(player.model))


@pytest.mark.parametrize("size", [100, 2_000, 15_000])
@pytest.mark.parametrize("is_tracker", [False, True])
def test_a_crawler_or_a_broken_tracker_costs_next_to_nothing(shop, size, is_tracker):
    trained, rounds, clicks, usual = shop
    model = copy.deepcopy(trained)
    for number in range(size):
        context = (
            rounds[number % 1_000].request.context if is_tracker else {"age": 30, "session": str(number)}
        )
        model.learn(model.decide(Recommend("m", context, decision_id=-number)), Feedback("m", 0, clicked=[]))
    assert len(model.estimator.contest.incumbent.context_tokens.rows) < 200
    assert clicks(model) > 0.95 * usual


def test_a_contest_goes_on_bit_for_bit_after_a_restore():
    chances = np.linspace(0.05, 0.5, 8)
    play(model := list_model(AUTO, list(range(8)), k=2), 1_000, lambda *_: (None, chances))
    first = 1_000
    while not model.estimator.contest.rival:
        play(model, 1, lambda *_: (None, chances[::-1]), first := first + 1)
    twin = snapshot.load(snapshot.dump(model))
    one, other = (play(each, 500, lambda *_: (None, chances[::-1]), 5_000)[0] for each in (model, twin))
    assert (one, snapshot.dump(model)) == (other, snapshot.dump(twin))


def test_a_shift_in_taste_is_followed():
    features = np.random.default_rng(0).normal(size=(40, 3))

    def visit(_, number):
        return None, expit(features[:, 0 if number < 5_000 else 1] - 3)

    regrets = play(list_model(AUTO, Columns.of(range(40), features), k=2), 7_000, visit)[1]
    assert regrets[5_000:5_010].mean() > 0.1
    assert regrets[-500:].mean() < 0.02


def test_a_shift_that_leaves_one_item_with_any_clicks_is_followed():
    def visit(_, number):
        return None, 0.5 * (np.arange(30) == (0 if number < 3_000 else 17))

    assert play(list_model(AUTO, list(range(30)), k=1), 6_000, visit)[1][-500:].mean() < 0.05


def test_a_base_rate_that_swings_is_followed():
    appeal = np.linspace(-3, -1, 10)

    def visit(_, number):
        return None, expit(appeal + 0.7 * np.sin(number / 300))

    decisions, regrets = play(list_model(AUTO, list(range(10)), k=2), 10_000, visit)
    chances = [visit(None, each.id)[1][each.arms.ids[0]] for each in decisions[5_000:]]
    assert np.corrcoef(chances, [each.estimates[0] for each in decisions[5_000:]])[0, 1] > 0.7
    assert regrets[5_000:].mean() < 0.02  # blind: 0.14


def test_a_still_world_causes_no_forgetting():
    chances = expit(np.linspace(-3, -1, 10))
    play(model := list_model(AUTO, list(range(10)), k=2), 10_000, lambda *_: (None, chances))
    assert model.estimator.contest.incumbent.decisions > 9_900


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("link", "loss", "outage"), [("at", 1, 300), ("sa", 1, 5_000), ("at", 0.7, 2_000)])
def test_a_dead_link_is_left_at_once_and_used_again_when_it_heals(seed, link, loss, outage):
    model, rng = route_model(AUTO), np.random.default_rng(seed)

    def uses(rounds, broken=False):
        losses, used = {"sa": 0.001, "at": 0.001} | ({link: loss} if broken else {}), []
        for _ in range(rounds):
            path = (decision := model.decide(request_for(model, model.version))).arms.ids
            failed = [each for each in path if rng.random() < losses.get(each, 0.05)]
            model.learn(
                decision, Feedback("m", 0, **{"failed_at": failed[0]} if failed else {"delivered": True})
            )
            used.append(link in path)
        return sum(used)

    assert uses(5_000) > 4_700
    assert uses(40, broken=True) <= 4 / loss**2
    # The detour loses 0.1 a packet, for which the best schedule makes about √(0.3·outage) retries.
    assert uses(outage - 40, broken=True) < (0.6 * outage) ** 0.5 / loss**2
    uses(outage // 5 + 50)
    assert uses(200) > 190


@pytest.mark.parametrize("seed", range(6))
def test_a_provider_that_nearly_always_fails_is_soon_left(seed):
    chances = np.random.default_rng(seed).uniform(0.85, 0.98, 4)
    play(model := list_model(AUTO, list(range(4)), k=1), 1_500, lambda *_: (None, chances), 10_000 * seed)
    chances[np.argsort(chances)[-2:]] = 0.02
    assert play(model, 600, lambda *_: (None, chances), 10_000 * seed + 1_500)[1].sum() < 50
