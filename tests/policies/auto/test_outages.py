"""Links, nodes and providers that fail for a while."""

import numpy as np
import pytest
from scipy.special import ndtri
from scipy.stats import betabinom

from c3bandit.policies import snapshot
from c3bandit.policies.auto.posterior import spells
from c3bandit.policies.estimates import list_estimates
from c3bandit.protocol import Feedback, GraphPatch, Recommend
from support.models import list_model
from support.networks import ask, network, send
from support.visits import AUTO

RIM = "abcdefgh"


def test_a_count_is_beta_binomial():
    found, rates = np.empty(spells.STATES), 0.001 + 0.999 * spells.RATES[:-1]
    spells.likelihoods_of(found, 0.001, 0.0, 0.98, 10_000.0)
    size = 16 / (rates * (1 - rates)) - 1
    expected = betabinom.pmf(200, 10_000, size * rates, size * (1 - rates))
    assert found[:-1] == pytest.approx(expected / expected.max(), abs=1e-6)


@pytest.mark.parametrize(("every", "length"), [(300, 20), (3_000, 500)])
def test_how_often_spells_come_and_how_long_they_last_is_learned(every, length):
    rng, habits, row = np.random.default_rng(0), spells.first_habits(), np.zeros(spells.WIDTH)
    likelihoods, alone, end = np.empty(spells.STATES), np.ones(spells.STATES), 0
    for clock in range(1, 60 * every, every // 100):
        if clock > end and rng.random() < 0.01:
            end = clock + length * rng.pareto(spells.TAIL)
        spells.likelihoods_of(likelihoods, 0.001, 0.0, float(clock > end and rng.random() > 0.001), 1.0)
        step = spells.advance(row, habits, spells.NARROW, float(clock))
        spells.update(row, habits, spells.NARROW, *step, alone, likelihoods)
    hazard = np.exp(habits[spells.NARROW, 0]) / habits[spells.TYPICAL_GAP, 0]
    assert 0.4 < hazard * every < 4
    assert 0.3 < spells.youth_of(habits) / length < 3


@pytest.fixture
def wheel():
    """Opposite nodes of the rim are nearest through the hub. Gives the model and a sender of packets."""
    rim = {RIM[at - 1] + RIM[at]: 10 for at in range(8)}
    model, rng = network(rim | {node + "x": 5 for node in RIM}), np.random.default_rng(0)

    def ends():
        return RIM[at := rng.integers(8)] + RIM[at - 4]

    for _ in range(3_000):
        send(model, ends())
    return model, ends


def test_a_dead_node_is_learned_from_its_first_few_links(wheel):
    (model, ends), spokes = wheel, [node + "x" for node in RIM]
    assert sum("x" in send(model, ends(), spokes).nodes for _ in range(200)) <= 4
    model.apply(model.edit(GraphPatch(forget=spokes)))
    assert "x" in ask(model, ends()).nodes


def test_a_dead_link_leaves_its_nodes_in_use(wheel):
    model, ends = wheel
    replies = [send(model, ends(), ["ax"]) for _ in range(200)]
    assert sum("ax" in reply.ids for reply in replies) <= 3
    assert sum("x" in reply.nodes for reply in replies) > 190
    for _ in range(1_000):
        send(model, "bf")
    worst = list_estimates(model, "worst", 2).estimates
    assert (worst[0].id, worst[0].estimate < 0.7, worst[1].estimate > 0.99) == ("ax", True, True)


def test_a_node_that_is_named_is_avoided_on_all_its_links(wheel):
    model, ends = wheel
    for _ in range(2):
        model.learn(
            ask(model, "ae", exclude=["ab", "ha"], limits={"hops": 2}), Feedback("m", 0, failed_at_node="x")
        )
    assert not any("x" in ask(model, ends()).nodes for _ in range(20))
    decision = ask(model, "bx", explain=True)
    assert decision.explain[0]["(recent)"] < -1
    assert sum(decision.explain[0].values()) == pytest.approx(ndtri(decision.estimates[0]))
    twin = snapshot.load(snapshot.dump(model))
    assert [send(model, "cg") for _ in range(300)] == [send(twin, "cg") for _ in range(300)]


@pytest.mark.parametrize("down", [["EUR"], ["EUR", "USD", "GBP", "JPY"]], ids=["one currency", "all"])
def test_a_provider_is_left_within_a_few_calls_and_only_where_it_fails(down):
    model, rng = list_model(AUTO, list(range(3)), k=1), np.random.default_rng(0)

    def calls(count, down=()):
        made = []
        for currency in rng.choice(["EUR", "USD", "GBP", "JPY"], count).tolist():
            decision = model.decide(Recommend("m", {"currency": currency}, decision_id=model.version))
            [provider] = decision.arms.ids
            works = rng.random() < (0.98, 0.9, 0.9)[provider] and not (provider == 0 and currency in down)
            model.learn(decision, Feedback("m", 0, clicked=[provider] * works))
            made += [currency in down] * (provider == 0)
        return made

    calls(4_000)
    made = calls(200, down)
    assert sum(made) <= 8
    assert len(made) - sum(made) > 40 * (4 - len(down)) - 1


def pay(model, rng, balances, count):
    """Payments from s to t over parallel channels. Gives whether each went through at the first attempt."""
    for number in range(count):
        amount, limits = rng.lognormal(0, 1), balances(number)
        [link] = (decision := ask(model, context={"amount": amount})).arms.ids
        passes = amount <= limits[int(link[2:])]
        model.learn(decision, Feedback("m", 0, **{"delivered": True} if passes else {"failed_at": link}))
        yield passes, amount <= max(limits)


def test_a_channel_is_used_for_the_amounts_that_its_moving_balance_covers():
    model, rng = network({f"st{at}": 1 for at in range(8)}), np.random.default_rng(0)
    balances = np.exp(
        -0.7 + sum(np.sin(np.arange(3_000)[:, None] / rng.uniform(40, 200, 8)) for _ in range(2))
    )
    paid, possible = np.mean([*pay(model, rng, balances.__getitem__, 3_000)][1_000:], 0)
    assert model.estimator.headroom.is_active
    assert paid > 0.8 * possible  # without headroom: 0.75
    twin = snapshot.load(snapshot.dump(model))
    one, other = ([*pay(each, np.random.default_rng(1), balances.__getitem__, 100)] for each in (model, twin))
    assert (one, snapshot.dump(model)) == (other, snapshot.dump(twin))


def test_luck_that_does_not_persist_is_not_taken_for_headroom():
    model, rng = network({f"st{at}": 1 for at in range(8)}), np.random.default_rng(0)
    for _ in pay(model, rng, lambda _: rng.lognormal(1, 1, 8), 2_000):
        assert not model.estimator.headroom.is_active


@pytest.mark.parametrize("seed", range(3))
def test_a_dead_link_is_left_also_if_no_report_names_it(seed):
    rng, route, lost = np.random.default_rng(seed), None, 0
    model = network(
        {"sa": 2, "ab": 2, "bc": 2, "ct": 2, "ad": 3, "db": 3, "be": 3, "ec": 3, "sf": 9, "ft": 9}
    )
    for number in range(2_000):
        route = (decision := ask(model, current=route)).arms.ids
        lost += (is_lost := number >= 1_500 and "bc" in route)
        model.learn(decision, Feedback("m", 0, delivered=not is_lost and rng.random() > 0.001 * len(route)))
    assert lost < 12
