from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c3bandit.policies import snapshot
from c3bandit.protocol import Bounds, Error, Feedback, Item, ItemsPatch
from support.shops import ask, best, shop, tell

BRANDS, TAGS = ["acme", "bolt", "7"], ["red", "eco", "new"]
some = lambda values: st.lists(st.sampled_from(values), max_size=2, unique=True)  # noqa: E731
features = st.fixed_dictionaries(
    {},
    optional={
        "brand": st.sampled_from(BRANDS),
        "tags": some(TAGS),
        "in_stock": st.booleans(),
        "price": st.sampled_from([0.1, 5, 19.9]),
        "seller": st.sampled_from([2**40, 2**40 + 1]),
    },
)
EVERYTHING = {"brand": "acme", "tags": ["red"], "in_stock": True, "price": 5, "seller": 2**40}
filters = st.fixed_dictionaries(
    {},
    optional={
        "brand": st.sampled_from([*BRANDS, 7]) | some(BRANDS) | st.builds(Bounds, not_=some(BRANDS)),
        "tags": st.sampled_from(TAGS) | st.builds(Bounds, not_=st.sampled_from(TAGS)),
        "in_stock": st.booleans(),
        "price": st.builds(Bounds, min=st.sampled_from([None, 0.1, 5]), max=st.sampled_from([None, 5, 19.9])),
        "seller": st.sampled_from([2**40, Bounds(min=2**40 + 1)]),
    },
).filter(lambda each: len(each) < 3)
caps = st.dictionaries(st.sampled_from(["brand", "tags", "price", "seller"]), st.integers(1, 2), max_size=2)


def held(item, name):
    value = item.get(name, [])
    return value if isinstance(value, list) else [value]


def passes(item, conditions):
    def meets(values, condition):
        if not isinstance(condition, Bounds):
            wanted = condition if isinstance(condition, list) else [condition]
            return any(x == y or x == str(y) for x in values for y in wanted)
        low, high = condition.min, condition.max
        is_within = low is high is None or any((low or 0) <= x <= (high or np.inf) for x in values)
        return is_within and not (condition.not_ is not None and meets(values, condition.not_))

    return all(meets(held(item, name), condition) for name, condition in conditions.items())


def fits(items, most):
    counts = Counter((name, value) for item in items for name in most for value in held(item, name))
    return all(count <= most[name] for (name, _), count in counts.items())


@given(st.lists(features, min_size=2, max_size=12), st.lists(features, max_size=4), filters, caps, st.data())
def test_no_list_breaks_a_rule_or_stops_short(items, edits, conditions, most, data):
    items = [EVERYTHING, *items]
    value, is_inline = data.draw(st.sampled_from([None, 2])), data.draw(st.booleans())
    model = shop(len(items), items.__getitem__, random_rate=0.4, holdout=0.3, k=4, value=value)
    tell(model, [0, 1, 2])
    ask(model, filter={"brand": "acme", "price": 5})
    for at, each in enumerate(edits, 1):  # replaces the first few, and may add one
        model.apply(model.edit(ItemsPatch(remove=[at] if at % 2 else [])))
        model.apply(model.edit(ItemsPatch([Item(at, dict.fromkeys(EVERYTHING) | each)])))
        items[at : at + 1] = [each]
    pin = data.draw(st.dictionaries(st.integers(0, len(items) - 1), st.integers(0, 3), max_size=1))
    inline = [Item(i, each) for i, each in enumerate(items)] if is_inline else None
    for number in range(8):
        ids = ask(model, items=inline, filter=conditions, pin=pin, max_per=most, decision_id=number).arms.ids
        assert len(set(ids)) == len(ids) <= 4
        assert all(ids.index(each) == min(position, len(ids) - 1) for each, position in pin.items())
        assert all(passes(items[each], conditions) for each in ids if each not in pin)
        assert fits(shown := [items[each] for each in ids], most)
        left = (item for i, item in enumerate(items) if i not in ids and passes(item, conditions))
        assert len(ids) == 4 or not any(fits([*shown, item], most) for item in left)


@pytest.mark.parametrize("value", [None, "price"])
def test_propensities_are_the_frequencies_under_rules(value):
    model = shop(7, lambda i: {"brand": "aaabbcd"[i], "price": i + 1}, random_rate=0.5, k=4, value=value)
    for number in range(60):  # so that no two scores tie
        model.learn(
            decision := ask(model), Feedback("m", 0, [x for x in decision.arms.ids if x == number % 9])
        )
    rules, counts, chances = (
        {"pin": {3: 1}, "max_per": {"brand": 1}, "filter": {"price": Bounds(max=6)}},
        Counter(),
        {},
    )
    for number in range(3_000):
        decision = ask(model, decision_id=number, **rules)
        counts[ids := tuple(decision.arms.ids)] += 1
        assert chances.setdefault(ids, np.prod(decision.propensities)) == pytest.approx(
            np.prod(decision.propensities)
        )
    assert sum(chances.values()) == pytest.approx(1)
    assert all(abs(counts[ids] - 3_000 * p) < 4 * np.sqrt(3_000 * p) for ids, p in chances.items())


def test_a_cap_reaches_past_a_brand_that_fills_the_top():
    model = shop(2_000, lambda i: {"brand": "big" if i > 2 else str(i), "price": i}, value="price")
    assert sorted(best(model, max_per={"brand": 2}))[:3] == [0, 1, 2]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"filter": {"colour": "red"}}, "'colour', but no candidate has it"),
        ({"filter": {"brand": Bounds(min=1)}}, "are for numbers"),
        ({"filter": {"price": "5"}}, "is a number"),
        ({"max_per": {"colour": 1}}, "`max_per` names the feature 'colour'"),
        ({"pin": {"nobody": 0}}, "not among the candidates"),
        ({"pin": {1: 5}}, "a list of 5 ends at 4"),
        ({"pin": {1: 0, 2: 0}}, "which another item has"),
        ({"pin": {1: 0}, "exclude": ["1"]}, "also in `exclude`"),
        ({"pin": {1: 0, 2: 1}, "max_per": {"brand": 1}}, "than `max_per` allows"),
        ({"value": "margin"}, "but 0 lacks it"),
        ({"cost": "price"}, "but 0 has -1 there"),
        ({"exclude_interacted": True}, "needs a `user`"),
    ],
)
def test_a_rule_that_cannot_be_met_is_refused(rules, cause):
    with pytest.raises(Error, match=cause):
        ask(shop(8, lambda i: {"brand": "acme", "price": i - 1}), **rules)


def test_a_filter_may_leave_nothing():
    model = shop(8, lambda i: {"brand": "acme"}, value=1, random_rate=0.5)
    tell(model, [1, 2])
    model.learn(decision := ask(model, filter={"brand": "other"}, user="ada"), Feedback("m", 0, []))
    assert decision.arms.ids == []


@pytest.mark.parametrize("policy", ["c3ucb-auto", "c3ucb"])
def test_ignored_features_are_filtered_by_but_never_learned(policy):
    def run(extra, **settings):
        model = shop(30, lambda i: {"size": i % 5, "kind": str(i % 3)} | extra(i), policy=policy, **settings)
        for number in range(150):
            model.apply(model.edit(ItemsPatch([Item(number % 35, {"size": number % 4} | extra(number))])))
            decision = ask(model, decision_id=number, placement="home")
            model.learn(decision, Feedback("m", 0, [x for x in decision.arms.ids if x % 7 == 0][:1]))
        return snapshot.load(snapshot.dump(model)), decision.estimates

    model, estimates = run(
        lambda i: {"stock": i % 7, "seller": {"id": str(i % 7)}}, ignore_features=["stock", "seller.id"]
    )
    assert estimates == run(lambda i: {})[1]
    assert all(each % 7 == 2 for each in best(model, filter={"seller.id": "2", "stock": Bounds(min=1)}))
