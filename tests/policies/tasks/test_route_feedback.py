"""Counts, nodes and backups in feedback, for every policy."""

import numpy as np
import pytest

from c3bandit.policies import POLICIES, snapshot
from c3bandit.policies.estimates import list_estimates
from c3bandit.protocol import Error, Feedback, GraphPatch, ItemsPatch, Observe
from support.models import list_model, play, request_for, route_model

UPPER = {"exclude": ["sb", "ab"]}  # leaves s, a, t


def learn(model, decision, *reports):
    known = None
    for fields in reports:
        known = model.learn(decision, Feedback("m", decision.id, **fields), known)
    return known


def records(model):
    found = list_estimates(model, "worst", 100).estimates
    return {each.id: (each.trials, each.failures) for each in found if each.trials}


def losses(model):
    return {each.id: 1 - each.estimate for each in list_estimates(model, "worst", 100).estimates}


def after(*reports, policy="kl-ucb"):
    model = route_model(policy)
    learn(model, model.decide(request_for(model, 0, **UPPER)), *reports)
    return model


def test_a_link_is_offered_what_those_before_it_passed():
    assert records(after({"sent": 1_000, "lost": {"sa": 100, "at": 9}})) == {
        "sa": (1_000, 100),
        "at": (900, 9),
    }
    assert records(after({"sent": 10, "lost": {"sa": 10}})) == {"sa": (10, 10)}
    assert records(after({"sent": 10})) == {"sa": (10, 0), "at": (10, 0)}
    assert records(after({"sent": 0})) == {}


def test_losses_with_no_place_go_by_the_links_estimates():
    model = route_model("kl-ucb")
    model.apply(
        model.observe(Observe("m", decision_id=1, shown=["sa", "at"], sent=10**6, lost={"sa": 10**4}))
    )
    learn(model, model.decide(request_for(model, 0, **UPPER)), {"sent": 1_000, "lost": 20})
    (_, first), (_, second) = records(model)["sa"], records(model)["at"]
    assert first - 10**4 + second == pytest.approx(20)
    assert 0 < second < 2


def test_totals_merge_in_any_order_and_a_repeat_changes_nothing():
    reports = [
        {"sent": 100, "lost": 2},
        {"sent": 500, "lost": {"sa": 4, "at": 1}},
        {"sent": 500, "lost": {"sa": 4, "at": 7}},
        {"sent": 900, "lost": {"at": 8}},
    ]
    whole = after({"sent": 900, "lost": {"sa": 4, "at": 8}})
    for order in (reports, reports[::-1], reports * 2):
        assert records(model := after(*order)) == records(whole)
        assert losses(model) == pytest.approx(losses(whole))
    assert after(*reports, *reports).version == after(*reports).version


def test_larger_totals_teach_what_a_new_report_of_the_difference_does():
    running = after(
        {"sent": 10**6, "lost": {"at": 100}},
        {"sent": 10**6 + 10**4, "lost": {"at": 300}},
        policy="c3ucb-auto",
    )
    apart = after({"sent": 10**6, "lost": {"at": 100}}, policy="c3ucb-auto")
    learn(apart, apart.decide(request_for(apart, 1, **UPPER)), {"sent": 10**4, "lost": {"at": 200}})
    assert losses(running)["at"] == pytest.approx(losses(apart)["at"], rel=0.05)
    assert losses(running)["at"] == pytest.approx(0.02, rel=0.3)


def test_losses_that_are_found_late_are_not_an_outage():
    model = after({"sent": 100_000}, {"sent": 100_000, "lost": {"at": 50}}, policy="c3ucb-auto")
    assert losses(model)["at"] == pytest.approx(5e-4, rel=0.4)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("sent", [10**6, 10**12])
def test_every_policy_weighs_counts(policy, sent):
    model = route_model(policy)
    for number in range(3):
        lost = {"sa": sent // 100, "at": sent // 10_000}
        model.apply(model.observe(Observe("m", decision_id=number, shown=["sa", "at"], sent=sent, lost=lost)))
    assert [losses(model)[link] for link in ("sa", "at")] == pytest.approx([0.01, 0.0001], rel=0.1)
    assert np.isfinite(model.decide(request_for(model, 9)).scores).all()
    assert snapshot.dump(snapshot.load(snapshot.dump(model))) == snapshot.dump(model)


@pytest.mark.parametrize(
    ("before", "now"), [(1e-4, 0.02), (0.05, 1e-4), (0.01, 0.005), (1e-3, 2e-3), (1, 1e-3)]
)
def test_millions_of_packets_do_not_freeze_the_default_policy(before, now):
    model, rng = route_model("c3ucb-auto"), np.random.default_rng(0)
    for number in range(203):
        lost = {"sa": 500, "at": int(rng.binomial(10**6 - 500, before if number < 200 else now))}
        model.apply(
            model.observe(Observe("m", decision_id=number, shown=["sa", "at"], sent=10**6, lost=lost))
        )
    assert 1 / 1.5 < losses(model)["at"] / now < 1.5
    assert 1 / 1.5 < losses(model)["sa"] / 5e-4 < 1.5


@pytest.mark.parametrize(
    ("reports", "code", "words"),
    [
        ([{"lost": 1}], "invalid_feedback", "needs `sent`"),
        ([{"sent": 1, "lost": 2}], "invalid_feedback", "more than `sent`"),
        ([{"sent": 3, "lost": {"sa": 2, "at": 2}}], "invalid_feedback", "more than `sent`"),
        ([{"sent": 3, "lost": {"sb": 2}}], "invalid_feedback", "`lost` names 'sb'"),
        ([{"sent": 3, "failed_at": "sa"}], "invalid_feedback", "one packet"),
        ([{"sent": 3}, {"delivered": True}], "feedback_conflict", "counts"),
        ([{"delivered": True}, {"sent": 3}], "feedback_conflict", "one packet"),
        (
            [{"sent": 3, "lost": {"sa": 2}}, {"sent": 3, "lost": {"at": 2}}],
            "feedback_conflict",
            "more packets",
        ),
        ([{"failed_at_node": "b"}], "invalid_feedback", "`failed_at_node` names 'b'"),
        ([{"failed_at_node": "a", "delivered": True}], "invalid_feedback", "contradicts"),
        ([{"failed_at_node": "a", "failed_at": "sa"}], "invalid_feedback", "one place"),
        ([{"failed_at": "sa"}, {"failed_at_node": "a"}], "feedback_conflict", "failed at 'sa'"),
        ([{"failed_at_node": "a"}, {"delivered": True}], "feedback_conflict", "failed at 'a'"),
        ([{"path": 1, "delivered": True}], "invalid_feedback", "`path` is 1"),
    ],
)
def test_feedback_that_does_not_fit_is_refused(reports, code, words):
    with pytest.raises(Error, match=words) as refusal:
        after(*reports)
    assert refusal.value.code == code


def test_a_loss_at_a_node_counts_against_the_link_into_it():
    assert (
        records(after({"failed_at_node": "s"})) == records(after({"failed_at_node": "a"})) == {"sa": (1, 1)}
    )
    assert records(after({"delivered": False}, {"failed_at_node": "t"})) == {"sa": (1, 0), "at": (1, 1)}


def test_an_observation_finds_the_nodes_of_its_path():
    model = route_model("kl-ucb")
    model.apply(model.observe(Observe("m", decision_id=0, shown=["at", "sa"], failed_at_node="s")))
    assert records(model) == {"at": (1, 0), "sa": (1, 1)}
    with pytest.raises(Error, match="links of a path"):
        model.observe(Observe("m", decision_id=1, shown=["at", "sb"], failed_at_node="s"))


def test_each_path_of_a_set_has_its_own_feedback():
    model = route_model("kl-ucb", on_silence="delivered")
    decision = model.decide(request_for(model, 0, paths=2))
    (first, second), (third, fourth) = decision.arms.ids, decision.backup(1).arms.ids
    reports = [
        {"path": 1, "sent": 5},
        {"path": 0, "failed_at": second},
        {"path": 1, "sent": 9, "lost": {fourth: 2}},
    ]
    learn(model, decision, *reports, *reports)
    assert records(model) == {first: (1, 0), second: (1, 1), third: (9, 0), fourth: (9, 2)}
    with pytest.raises(Error, match="not among"):
        learn(model, decision, {"path": 1, "failed_at": first})


def test_estimates_come_in_order_with_intervals_and_times():
    for policy in ("c3ucb-auto", "thompson", "c3ucb"):
        model = route_model(policy)
        for number, (link, lost) in enumerate({"sa": 10, "at": 300, "sb": 0}.items()):
            lesson = model.observe(Observe("m", decision_id=number, shown=[link], sent=1_000, lost=lost))
            model.apply(lesson, time_s=1e9 + number)
        worst, best = (list_estimates(model, order, 3).estimates for order in ("worst", "best"))
        assert [(each.id, each.last_failed) for each in worst] == [("at", 1e9 + 1), ("sa", 1e9), ("sb", None)]
        assert best == worst[::-1]
        assert all(each.low <= each.estimate <= each.high < each.low + 0.3 for each in worst)
        assert all(each.low < 1 - each.failures / 1_000 < each.high for each in worst[:2])


@pytest.mark.parametrize("policy", ["c3ucb-auto", "kl-ucb"])
def test_what_is_forgotten_is_tried_again(policy):
    play(model := route_model(policy), 300)
    assert "at" not in model.decide(request_for(model, "before")).arms.ids
    others = records(model)
    model.apply(model.edit(GraphPatch(forget=["at"])))
    assert records(model) == {link: record for link, record in others.items() if link != "at"}
    assert model.decide(request_for(model, "after", exclude=["sb", "ab"])).scores[1] > 0.8
    with pytest.raises(Error, match="`forget` names 'ta'"):
        model.edit(GraphPatch(forget=["ta"]))

    play(shop := list_model(policy, list(range(6))), 300)
    assert list_estimates(shop, "best", 1).estimates[0].id == 4
    shop.apply(shop.edit(ItemsPatch(forget=[4])))
    assert (last := list_estimates(shop, "best", 6).estimates[-1]).id == 4
    assert last.estimate < 0.5


def test_a_route_names_the_links_that_it_knows_next_to_nothing_of():
    model = route_model("c3ucb-auto")
    assert model.decide(request_for(model, 0, **UPPER)).reply("m").unproven == ["sa", "at"]
    model.apply(model.observe(Observe("m", decision_id=1, shown=["sa"], sent=5)))
    assert model.decide(request_for(model, 2, **UPPER)).reply("m").unproven == ["at"]
    model.apply(model.observe(Observe("m", decision_id=3, shown=["at"], sent=5)))
    assert model.decide(request_for(model, 4, **UPPER)).reply("m").unproven is None
