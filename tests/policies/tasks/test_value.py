from itertools import permutations

import numpy as np
import pytest

from c3bandit.policies import snapshot
from c3bandit.policies.tasks.objective import best_cascade
from c3bandit.protocol import Error, Feedback, Item, ItemsPatch
from support.shops import ask, best, shop, tell


def worth(order, gains, stops, reach):
    order = [*order]
    return (reach * gains[order] * np.append(1, np.cumprod(1 - stops[order]))[:-1]).sum()


@pytest.mark.parametrize(
    ("reach", "loss"), [(1.0 ** np.arange(4), 0), (0.6 ** np.arange(4), 0), (np.arange(1, 5) ** -0.7, 0.01)]
)
def test_the_oracle_against_brute_force(reach, loss):
    rng, losses = np.random.default_rng(0), []
    for case in range(80):
        stops = rng.random(6) ** (1 + case % 3)
        gains = stops * rng.lognormal(size=6) - case % 2 * rng.random(6) / 2
        most = max(worth(each, gains, stops, reach) for each in permutations(range(6), 4))
        found = best_cascade(gains, stops, reach)
        assert len({*found}) == 4
        losses.append((most - worth(found, gains, stops, reach)) / abs(gains).max())
    assert max(losses) <= loss + 1e-12


def test_a_chain_tries_the_cheaper_provider_first_unless_it_mostly_fails():
    fees, works = [1.0, 3.0, 0.5], [0.9, 0.99, 0.05]
    model, rng = (
        shop(3, lambda i: {"fee": fees[i]}, k=3, value=100, cost="fee", ignore_features=["fee"]),
        np.random.default_rng(0),
    )
    for _ in range(600):
        decision = ask(model)
        tried = [rng.random() < works[each] for each in decision.arms.ids]
        seen = tried.index(True) + 1 if any(tried) else 3
        model.learn(decision, Feedback("m", 0, decision.arms.ids[seen - 1 : seen] * any(tried), seen))
    assert [(each.id, each.value, each.cost) for each in ask(model, record=False).reply("m").items] == [
        (0, 100, 1),
        (1, 100, 3),
        (2, 100, 0.5),
    ]
    assert best(model, cost=0, value="fee")[0] == 1


@pytest.mark.parametrize(("reads_on", "first"), [(1.0, 1), (0.3, 0)])
def test_a_dear_item_goes_first_only_if_people_read_on(reads_on, first):
    model, rng = (
        shop(2, lambda i: {"price": [10, 19.9][i]}, k=2, value="price", random_rate=0.5),
        np.random.default_rng(0),
    )
    for _ in range(1_500):
        ids = (decision := ask(model)).arms.ids[: 1 + (rng.random() < reads_on)]
        clicked = [each for each in ids if rng.random() < [0.4, 0.05][each]][:1]
        model.learn(decision, Feedback("m", 0, clicked, ids.index(*clicked) + 1 if clicked else len(ids)))
    assert best(model)[0] == first
    assert sorted(ask(model).values) == [10, 19.9]


PRICES = np.geomspace(5, 200, 40)


def selling(rounds=4_000, delay=300):
    """A tenth of the clicks buy, much later, for about the price. Item 30 sells three times as well."""
    model, rng, due = (
        shop(40, lambda i: {"price": PRICES[i]}, k=1, value="earned", random_rate=1),
        np.random.default_rng(0),
        {},
    )
    for number in range(rounds):
        (item,) = (decision := ask(model, decision_id=number)).arms.ids
        report = model.learn(decision, Feedback("m", number, [item]))
        if rng.random() < (0.3 if item == 30 else 0.1):
            sale = Feedback("m", number, earned={item: PRICES[item] * rng.lognormal(-0.08, 0.4)})
            due.setdefault(number + int(rng.exponential(delay)) + 1, []).append((decision, sale, report))
        for each in due.pop(number, ()):
            model.learn(*each)
    return snapshot.dump(model)


@pytest.fixture(scope="module")
def _sold():
    return selling()


@pytest.fixture
def model(_sold):
    return snapshot.load(_sold)


def value_of(model, item):
    return ask(model, items=[item], record=False).values[0]


def click(model, item, earned=None, **fields):
    decision = ask(model, items=[item], **fields)
    return decision, model.learn(decision, Feedback("m", 0, [item], earned=earned))


def test_what_a_click_earns_is_learned_through_the_price(model):
    ratios = np.array([value_of(model, item) for item in range(40)]) / (0.1 * PRICES)
    assert 0.85 < np.median(ratios) < 1.25
    assert np.delete(ratios, 30).max() < ratios[30]
    assert 0.6 < value_of(model, Item("new", {"price": 100})) / 10 < 1.6


def test_an_item_whose_sales_are_still_to_come_does_not_look_worthless():
    model = snapshot.load(selling(6_000, delay=2_000))
    model.apply(model.edit(ItemsPatch([Item("new", {"price": 100})])))
    before = value_of(model, "new")
    for _ in range(300):
        click(model, "new")
    assert value_of(model, "new") > 0.65 * before


def test_one_huge_order_does_not_take_over(model):
    before = value_of(model, 3)
    click(model, 3, {3: 1e7})
    for item in range(300):
        click(model, item % 40)
    assert value_of(model, 3) < 1.6 * before


def test_refunds_take_the_amounts_back(model):
    before, sales = value_of(model, 10), []
    for number in range(80):
        sales.append(click(model, 10, {10: 30}, decision_id=f"sale-{number}"))
    assert value_of(model, 10) > 3 * before
    for decision, report in sales:
        model.learn(decision, Feedback("m", 0, earned={10: 0}), report)
    for item in range(300):
        click(model, item % 40)
    assert value_of(model, 10) < 1.2 * before


def test_an_interaction_credits_the_users_latest_click(model):
    before = value_of(model, 10)
    for user in range(80):
        click(model, 10, user=user)
        tell(model, [10, 11], user, earned={10: 30, 11: 1e6})
    assert value_of(model, 10) > 3 * before > value_of(model, 11)


def test_amounts_need_the_value_earned():
    with pytest.raises(Error, match="whose `value` is 'earned'"):
        click(shop(3), 1, {1: 5})
