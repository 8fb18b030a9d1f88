"""What a ranking skips, or a catalogue remembers, changes no list."""

import pytest
from msgspec.structs import replace

from c3bandit.policies.auto.fast.compiled_posterior import CompiledPosterior
from c3bandit.protocol import Bounds, Error, Feedback, Item, ItemsPatch
from support.shops import ask, best, shop, trained


def product(number):
    return {"brand": f"b{number * number % 211}", "price": 1.03 ** (number % 199), "fee": number % 7 / 50}


def test_a_list_is_that_of_scoring_everything(monkeypatch):
    model = trained(60, items=2_000, features=product)
    for number in range(40):
        decision = ask(model, history=[number], value="price", decision_id=number)
        model.learn(decision, Feedback("m", number, decision.arms.ids[: number % 2]))

    def lists():
        return [
            ask(model, history=history, decision_id=0, **rules, **objective)
            for history in ([], [3, 4], [1_500])
            for rules in ({}, {"max_per": {"brand": 1}, "filter": {"fee": Bounds(min=0.05)}, "pin": {7: 1}})
            for objective in ({}, {"value": "price"}, {"value": 2, "cost": "fee"})
        ]

    screened, score = lists(), CompiledPosterior.score
    monkeypatch.setattr(
        CompiledPosterior, "score", lambda self, query, *rest: score(self, replace(query, top=None), *rest)
    )
    assert screened == lists()


def test_a_filter_and_a_value_follow_each_edit():
    model = shop(20, lambda i: {"price": i}, k=1)
    request = {"filter": {"price": Bounds(max=10)}, "value": "price"}
    assert best(model, **request) == [10]
    model.apply(model.edit(ItemsPatch([Item(3, {"price": 9.5})], [10])))
    assert best(model, **request) == [3]
    model.apply(model.edit(ItemsPatch([Item("new", {"price": 10}), Item(15, {"price": None})])))
    assert best(model, **request) == ["new"]
    with pytest.raises(Error, match="15 lacks it"):
        best(model, value="price")
