"""The checks that every registered policy must pass."""

import math

import msgspec
import pytest

from c3bandit.policies import POLICIES, Model, snapshot
from c3bandit.protocol import Error, Feedback, Item, ItemsPatch, Recommend, Settings
from support.models import list_model, play, request_for, route_model

pytestmark = pytest.mark.parametrize("policy", POLICIES)
each_kind = pytest.mark.parametrize("make", [list_model, route_model])

MIXED = [
    Item("named", {"price": 3.5, "new": True, "kind": "tea", "tags": ["a", "b"], "size": {"w": 2}}),
    Item("array", [0.5, -1]),
    Item("embedded", {"vector": [1, 2, 3], "price": None}),
    "bare",
]


@each_kind
def test_the_first_decision_has_finite_scores(policy, make):
    model = make(policy)
    decision = model.decide(request_for(model, 0))
    assert decision.arms.ids
    assert all(math.isfinite(score) and score <= 1 for score in decision.scores)
    assert all(0 <= estimate <= 1 for estimate in decision.estimates)


@each_kind
def test_it_learns_what_is_best(policy, make):
    late = play(make(policy), 900)[-300:]
    good = [ids[0] == 4 if make is list_model else "at" not in ids for ids in late]
    assert (sum(good) > 0.75 * len(late)) == (policy != "random")


@each_kind
def test_the_seed_and_the_id_fix_the_decision(policy, make):
    assert play(make(policy), 60) == play(make(policy), 60)


@each_kind
def test_deciding_changes_nothing(policy, make):
    play(model := make(policy), 20)
    before = snapshot.dump(model)
    model.decide(request_for(model, "x", context={"unseen": "value"}, explain=True))
    assert snapshot.dump(model) == before


@each_kind
def test_restore_and_continue_equals_no_interruption(policy, make):
    play(model := make(policy), 80, context={"hour": 3, "country": "DE"})
    restored = snapshot.load(snapshot.dump(model))
    assert play(restored, 80, 80, context={"hour": 9}) == play(model, 80, 80, context={"hour": 9})
    assert snapshot.dump(restored) == snapshot.dump(model)


def test_a_restored_copy_agrees_after_edits_have_left_holes(policy):
    model = list_model(policy, [*MIXED, *range(6)])
    play(model, 30)
    model.apply(model.edit(ItemsPatch([Item("late", {"colour": "red", "weight": 7})], ["embedded", 0])))
    restored = snapshot.load(snapshot.dump(model))
    assert play(restored, 50, 30) == play(model, 50, 30)
    assert restored.decide(request_for(model, 0)).estimates == model.decide(request_for(model, 0)).estimates


@pytest.mark.parametrize("context", [None, [1.0, 0.0], [0.0, 0.0], {"age": 31, "country": "DE"}])
def test_it_takes_every_form_of_features(policy, context):
    model = Model(Settings("list", policy, seed=0))
    for number in range(12):
        decision = model.decide(Recommend("m", context, MIXED, decision_id=number, explain=True))
        model.learn(decision, Feedback("m", number, clicked=["array"]))
    assert sorted(decision.arms.ids) == ["array", "bare", "embedded", "named"]
    assert all(math.isfinite(term) for terms in decision.explain for term in terms.values())
    assert all(map(math.isfinite, decision.scores))


def test_it_takes_no_candidates_and_one(policy):
    model = list_model(policy)
    assert model.decide(Recommend("m", items=[])).arms.ids == []
    assert model.decide(Recommend("m", exclude=list(range(6)))).arms.ids == []
    assert model.decide(Recommend("m", items=["only"])).arms.ids == ["only"]


@each_kind
def test_corrections_leave_it_sound(policy, make):
    model = make(policy)
    for number in range(40):
        decision = model.decide(request_for(model, number))
        ids, is_list = decision.arms.ids, make is list_model
        first, then = (
            ({"clicked": []}, {"clicked": ids[:1]})
            if is_list
            else ({"delivered": False}, {"failed_at": ids[0]})
        )
        model.learn(decision, Feedback("m", 0, **then), model.learn(decision, Feedback("m", 0, **first)))
    assert model.observations == 40
    assert all(map(math.isfinite, snapshot.load(snapshot.dump(model)).decide(request_for(model, 0)).scores))


def test_an_unknown_option_is_refused(policy):
    with pytest.raises(Error, match="unknown field `speed`"):
        Model(Settings("list", {"name": policy, "speed": 2}))


def test_a_snapshot_with_misshapen_arrays_is_refused_or_harmless(policy):
    """Compiled kernels trust shapes, so each array in turn loses its last row."""
    play(model := list_model(policy), 30)
    learned = msgspec.msgpack.decode(snapshot.learned_section(model)[16:])
    refused = 0
    state = learned["estimator"]
    for name, (dtype, shape, data) in state["arrays"].items():
        if shape and shape[0]:
            cut = [dtype, [shape[0] - 1, *shape[1:]], data[: len(data) // shape[0] * (shape[0] - 1)]]
            section = snapshot.framed(
                learned | {"estimator": state | {"arrays": state["arrays"] | {name: cut}}}
            )
            try:
                damaged = snapshot.load(snapshot.header() + section + snapshot.catalogue_section(model))
            except Error:
                refused += 1
            else:
                assert len(play(damaged, 5)) == 5
    assert refused
