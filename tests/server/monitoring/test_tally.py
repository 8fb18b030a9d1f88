import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c3bandit.policies.behaviour.visit import key_of, mark_of
from c3bandit.policies.feedback.reports import Lesson
from c3bandit.protocol import Error, Feedback, Item, Observe
from c3bandit.server.monitoring.outcomes import STOPS
from c3bandit.server.monitoring.tally import Tally
from support.models import list_model, request_for, route_model


def teach(tally, model, decision, *reports):
    before = None
    for report in reports:
        after = (
            None
            if report is None
            else model.task.merge(decision, before, Feedback("m", decision.id, **report))
        )
        tally.count(Lesson(decision, before, after), model.settings)
        before = after
    return tally


def stops(tally):
    return {name: size for name, size in zip(STOPS, tally.stops, strict=True) if size}


def sums(tally):
    sides = [msgspec.structs.astuple(side) for side in (*tally.sides, *tally.compared)]
    return np.concatenate([*sides, tally.stops, tally.trials, tally.predicted, tally.actual])


def test_a_list_earns_the_discount_of_its_first_click():
    model = list_model(discount=0.5)
    decision = model.decide(request_for(model, 0))
    tally = teach(Tally(), model, decision, {"clicked": decision.arms.ids[1:]})
    assert msgspec.structs.astuple(tally.sides[0]) == (1, 0.5, 0.25, 0, 0, 1)
    assert stops(tally) == {"2": 1}
    assert (sum(tally.trials), sum(tally.actual)) == (3, 2)
    assert sum(tally.predicted) == pytest.approx(sum(decision.estimates))


def test_only_the_first_position_counts_as_first():
    decision = (model := list_model()).decide(request_for(model, 0))
    ids = decision.arms.ids
    reports = (
        {"outcomes": {ids[0]: 1}},
        {"outcomes": {ids[1]: 1, ids[2]: 0}},
        {"shown": ["ad", *ids], "clicked": ids[:1]},
    )
    assert [teach(Tally(), model, decision, report).sides[0].first for report in reports] == [1, 0, 0]


def test_silence_is_an_outcome_and_a_withdrawn_list_is_none():
    model = list_model()
    tally = teach(Tally(), model, model.decide(request_for(model, 0)), None)
    teach(tally, model, model.decide(request_for(model, 1)), {"seen": 0})
    assert (tally.silent, tally.sides[0].outcomes, stops(tally)) == (1, 1, {"none": 1})


def test_a_route_earns_its_delivery():
    model, tally = route_model(discount=0.5), Tally()
    decision = model.decide(request_for(model, 0))
    for report in ({"delivered": True}, None, {"failed_at": decision.arms.ids[1]}, {"delivered": False}):
        teach(tally, model, decision, report)
    assert (tally.sides[0].outcomes, tally.sides[0].reward) == (4, 2)
    assert tally.stops[-1] == pytest.approx(2)
    assert sum(tally.stops) == pytest.approx(4)


def test_an_observation_counts_for_calibration_alone():
    model, tally = list_model(holdout=0.5), Tally()
    tally.count(model.observe(Observe("m", decision_id=1, shown=[0, 1], clicked=[1])), model.settings)
    assert (sum(tally.trials), tally.sides[0].outcomes, stops(tally)) == (2, 0, {})


PLACES = st.integers(0, 11)
REPORTS = st.one_of(
    st.fixed_dictionaries({"clicked": st.lists(PLACES, max_size=2)}),
    st.fixed_dictionaries({"seen": PLACES}),
    st.fixed_dictionaries({"outcomes": st.dictionaries(PLACES.map(str), st.floats(0, 1), max_size=2)}),
    st.just({"shown": list(range(12))}),
)


@given(st.lists(REPORTS, min_size=2, max_size=4), st.integers(0, 9))
def test_corrections_leave_what_the_last_report_alone_would(reports, decision_id):
    model = list_model(items=12, k=12, discount=0.8, holdout=0.5)
    decision, merged = model.decide(request_for(model, decision_id)), None
    for report in reports:
        merged = model.task.merge(decision, merged, Feedback("m", decision_id, **report))
    at_once = Tally()
    at_once.count(Lesson(decision, None, merged), model.settings)
    assert sums(teach(Tally(), model, decision, *reports)) == pytest.approx(sums(at_once), abs=1e-9)


def test_a_new_holdout_starts_the_comparison_afresh():
    model, tally = list_model(holdout=0.5), Tally()
    early = [model.decide(request_for(model, number)) for number in range(20)]
    for decision in early:
        teach(tally, model, decision, {"clicked": []})
    assert tally.lifts(model.settings).keys() == {"reward", "first_position"}

    model.apply(model.configure(msgspec.structs.replace(model.settings, holdout=0.2)))
    assert tally.lifts(model.settings) == {}
    before = model.task.merge(early[0], None, Feedback("m", 0, clicked=[]))
    after = model.task.merge(early[0], before, Feedback("m", 0, clicked=early[0].arms.ids))
    tally.count(Lesson(early[0], before, after), model.settings)
    teach(tally, model, model.decide(request_for(model, 99)), {"clicked": []})
    assert [sum(side.outcomes for side in pair) for pair in (tally.sides, tally.compared)] == [21, 1]
    assert [sum(side.reward for side in pair) for pair in (tally.sides, tally.compared)] == [1, 0]


def test_a_stored_tally_loads_as_it_was():
    model = list_model(holdout=0.5)
    tally = teach(Tally(), model, model.decide(request_for(model, 0)), None)
    assert Tally.load(tally.attachments()) == tally != Tally.load({})


@pytest.mark.parametrize(
    "stored", [{"stops": [1.0]}, {"silent": float("nan")}, {"sides": [[1e300], []]}, {"since": -1}, "text"]
)
def test_a_damaged_tally_is_refused(stored):
    with pytest.raises(Error, match="snapshot is damaged"):
        Tally.load({"tally": msgspec.msgpack.encode(stored)})


def test_returning_units_widen_the_interval():
    model, widths = list_model("greedy", holdout=0.5), []
    for has_unit in (False, True):
        tally = Tally()
        for number in range(2_000):
            user = number % 40
            decision = model.decide(request_for(model, number, unit=user if has_unit else None))
            teach(tally, model, decision, {"clicked": decision.arms.ids[: user % 2]})
        found = Tally.load(tally.attachments()).lifts(model.settings)["reward"]
        widths.append(found.high - found.low)
    assert widths[1] > 4 * widths[0]


@pytest.mark.parametrize("grace_ms", [500, 30_000, 3_600_000])
def test_what_counts_is_always_all_the_decisions_up_to_some_time(grace_ms):
    """Every fourth decision is clicked at once, and the others are learned as silent after their grace."""
    model, tally, gap_ms = list_model("greedy"), Tally(), grace_ms / 100
    decision = model.decide(request_for(model, 0))
    click = model.task.merge(decision, None, Feedback("m", 0, clicked=decision.arms.ids))
    for now in range(1, 1_000):
        graced_ms = 1e12 + (ended := now - 100) * gap_ms
        if now % 4 == 0:
            tally.count(
                Lesson(decision, None, click, 1e12 + now * gap_ms, graced_ms - gap_ms), model.settings
            )
        if ended > 0 and ended % 4:
            tally.count(Lesson(decision, None, None, graced_ms, graced_ms), model.settings)
        if now % 7 == 0:
            tally = Tally.load(tally.attachments())
            counted = tally.until(graced_ms + 1)
            assert counted.sides[0].successes == counted.size // 4
            assert ended - max(50, 1_000 / gap_ms) <= counted.size <= max(ended, 0)
            assert len(tally.cohorts) < 25
    assert len(tally.cohorts) < 9
    assert tally.until(float("inf")).size == 999 // 4 + 899 - 899 // 4


@pytest.mark.parametrize("change", [{"on_silence": "ignore"}, {"value": 2.0}])
def test_other_settings_that_bend_a_comparison_restart_it_too(change):
    model, tally = list_model(holdout=0.5), Tally()
    for number in range(20):
        teach(tally, model, model.decide(request_for(model, number)), {"clicked": []})
    assert tally.lifts(msgspec.structs.replace(model.settings, k=2))
    assert not tally.lifts(msgspec.structs.replace(model.settings, **change))


def test_with_a_value_the_reward_is_what_was_earned_less_what_was_paid():
    items = [Item(name, {"price": price}) for name, price in (("a", 100.0), ("b", 40.0))]
    model = list_model("greedy", items, value="price", cost=3.0)
    decision = model.decide(request_for(model, 0, pin={"a": 0}, placement="home"))
    tally = teach(Tally(), model, decision, {"clicked": []}, {"clicked": ["b"]})
    assert (tally.sides[0].reward, tally.sides[0].successes) == (40 - 3 - 3, 1)
    assert tally.placements[0] == {"home": tally.sides[0]}

    model = route_model(value=50.0, cost=2.0)
    decision = model.decide(request_for(model, 0))
    tally = teach(Tally(), model, decision, {"sent": 10, "lost": 1})
    assert (tally.sides[0].reward, tally.sides[0].successes) == pytest.approx((0.9 * 50 - 2 - 2, 0.9))


def test_an_erased_user_leaves_the_recent_decisions():
    model, tally = list_model(), Tally()
    for number, user in enumerate(("ann", "bo", "ann", None)):
        teach(tally, model, model.decide(request_for(model, number, user=user)), None)
    tally.erase(key_of(mark_of("ann")))
    assert [each.id for each in tally.recent] == [1, 3]
