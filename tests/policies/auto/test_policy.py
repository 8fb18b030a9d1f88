"""What the default policy promises, through a model."""

import copy
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from numba.extending import is_jitted
from scipy.special import expit, ndtr
from threadpoolctl import threadpool_limits

from c3bandit.policies import Observation, Query, snapshot
from c3bandit.policies.auto.posterior import ids, tokens
from c3bandit.policies.base import LONG_GONE, Draw
from c3bandit.policies.catalogue.arms import Arms
from c3bandit.policies.catalogue.features import token
from c3bandit.protocol import Columns, Feedback, Item, ItemsPatch, Observe, Recommend
from support import formulas
from support.models import list_model, request_for
from support.visits import AUTO, estimates, play


def rich_world(size, unit=1.0):
    """Items, and visits, with every kind of feature."""
    rng = np.random.default_rng(0)
    price, vectors, appeal = rng.lognormal(3, 1, size), rng.normal(size=(size, 64)), rng.normal(0, 0.5, size)
    items = [
        Item(
            i,
            {
                "price": price[i] * unit,
                "kind": f"k{i % 3}",
                "tags": [f"t{i // 2}"],
                "vector": vectors[i].tolist(),
            },
        )
        for i in range(size)
    ]

    def visit(rng, _):
        taste, user = rng.normal(size=64), rng.integers(400)
        context = {
            "user": f"u{user}",
            "odd": str(user % 2),
            "age": rng.uniform(18, 70) * unit,
            "taste": taste.tolist(),
        }
        return context, expit(appeal - np.log(price) / 2 + vectors @ taste / 8)

    return items, visit


@pytest.fixture(scope="module")
def rich():
    items, visit = rich_world(300)
    play(model := list_model(AUTO, items), 200, visit)
    return model, visit


def test_a_few_clicks_lift_an_item_with_no_features_at_once():
    model, before = list_model(AUTO, ["a", "b", "c"]), 0
    for number in range(5):
        model.learn(model.decide(request_for(model, number)), Feedback("m", number, clicked=["c"], seen=3))
        now = estimates(model)
        assert next(iter(now)) == "c"
        assert now["c"] - now["a"] > before
        before = now["c"] - now["a"]
    assert before > 0.2


def test_units_change_no_decision():
    def chosen(unit):
        items, visit = rich_world(30, unit)
        return [each.arms.ids for each in play(list_model(AUTO, items), 60, visit)[0]]

    assert chosen(1.0) == chosen(2.0**-40) == chosen(2.0**40)


@pytest.mark.parametrize("size", [40, 9_000, 160_000])
@pytest.mark.parametrize("lag", [0.0, 500.0])
@pytest.mark.parametrize("width", [0, 3])
def test_the_top_is_that_of_scoring_everything(size, lag, width):
    rng = np.random.default_rng(0)
    features, appeal = rng.normal(size=(size, 5)), rng.normal(size=size)
    model = list_model(AUTO, Columns.of(range(size), features))
    chances = expit(features[:, 0] + appeal - 4)

    def visit(rng, _):
        return rng.normal(size=width).tolist(), chances

    for stage in range(3):
        play(model, 4**stage * 10, visit, first=1_000 * stage)
        model.estimator.lag = lag
        assert_top_is_exact(model, visit(rng, 0)[0], np.flatnonzero(rng.random(size) < 0.9))


def assert_top_is_exact(model, context, rows):
    query = Query(Arms.of_context(context), model.catalogue, rows, Draw(0, 0))
    whole = model.policy.score(model.estimator, query)
    assert (whole.rows == rows).all()
    for top in (1, 10):
        some = model.policy.score(model.estimator, replace(query, top=top))
        wanted = whole.score >= np.sort(whole.score)[-top]
        is_top = np.flatnonzero(some.score >= np.sort(some.score)[-top])
        is_top = is_top[some.rows[is_top].argsort()]
        assert len(some.rows) <= wanted.sum() + model.estimator.outages.suspect_count
        assert [each[is_top].tolist() for each in some] == [each[wanted].tolist() for each in whole]


def test_the_top_is_exact_with_rare_tokens_and_embeddings(rich):
    model, visit = rich
    for seed in range(20):
        assert_top_is_exact(model, visit(np.random.default_rng(seed), 0)[0], model.catalogue.live)


def assert_follows_the_formulas(model, context, scale=1.0):
    context, posterior, catalogue = Arms.of_context(context), model.estimator.contest.serving, model.catalogue
    found = posterior.score(Query(context, catalogue, catalogue.live, Draw(0, 0)), scale, 0.0)
    plain = [formulas.arm(posterior, context, catalogue, row, scale) for row in catalogue.live]
    assert found.estimate == pytest.approx([each.estimate for each in plain], rel=2e-3, abs=1e-9)
    assert found.score == pytest.approx([each.score for each in plain], rel=2e-3, abs=1e-9)


@pytest.mark.parametrize("scale", [0.0, 1.0, 2.0])
def test_the_kernels_follow_the_formulas(rich, scale):
    for seed in range(2):
        assert_follows_the_formulas(rich[0], rich[1](np.random.default_rng(seed), 0)[0], scale)


def test_the_kernels_follow_the_formulas_through_every_kind_of_change():
    features = np.random.default_rng(0).normal(size=(12, 2))
    model, chances, spells = list_model(AUTO, Columns.of(range(12), features)), expit(features[:, 0]), 0
    for stage, factors in enumerate((1, 1, chances < chances.max(), 0.3, 0, 1.2, 1)):
        if stage == 6:
            model.apply(model.edit(ItemsPatch([Item(12, [0.5, 3.0])])))
        now = np.append(chances * factors, 0.1)
        play(model, 150, lambda rng, _, now=now: ([rng.random()], now), first=150 * stage)
        assert_follows_the_formulas(model, [0.9])
        spells += model.estimator.contest.incumbent.save()["ids"]["regimes"]["began_at"].any()
    assert spells


def test_explanations_use_the_callers_names_and_add_up_to_the_estimate(rich):
    model, visit = rich
    decision = model.decide(Recommend("m", context := visit(np.random.default_rng(0), 0)[0], explain=True))
    for item, estimate, terms in zip(decision.arms.ids, decision.estimates, decision.explain, strict=True):
        assert {"price", f"kind=k{item % 3}", "vector", "context.age × price"} < set(terms)
        assert (f"tags=t{item // 2}" in terms) >= ("(id)" in terms)  # an untried one adds nothing
        assert terms["(match)"] > 0
        assert ndtr(sum(terms.values())) == pytest.approx(estimate)
        plain = formulas.arm(model.estimator.contest.serving, Arms.of_context(context), model.catalogue, item)
        assert sum(terms.values()) - terms["(calibration)"] == pytest.approx(plain.mean, abs=1e-5)
    assert any("(id)" in terms for terms in decision.explain)


def test_a_restored_copy_on_more_threads_goes_on_bit_for_bit(rich):
    copies = []
    for threads, model in ((1, rich[0]), (2, snapshot.load(snapshot.dump(rich[0])))):
        with threadpool_limits(threads):
            copies.append((play(model, 70, rich[1], first=200)[0], snapshot.dump(model)))
    assert copies[0] == copies[1]


def test_a_deep_copy_learns_on_its_own(rich):
    before, twin = snapshot.dump(rich[0]), copy.deepcopy(rich[0])
    play(twin, 3, rich[1], first=900)
    assert snapshot.dump(rich[0]) == before != snapshot.dump(twin)


def test_bare_items_get_their_own_slopes_on_the_context():
    def visit(rng, _):
        u = rng.normal(size=4)
        return u.tolist(), expit(2 * u - 1)

    assert play(list_model(AUTO, list(range(4)), k=1), 1_200, visit)[1][-400:].mean() < 0.02  # blind: 0.33


def test_each_of_many_users_is_learned_by_id():
    def visit(rng, _):
        user = rng.integers(300)
        return {"user": f"u{user}"}, np.where(np.arange(6) % 2 == user % 2, 0.7, 0.05)

    model = list_model(AUTO, [Item(i, {"kind": f"k{i % 2}"}) for i in range(6)], k=1)
    assert play(model, 4_000, visit)[1][-1_000:].mean() < 0.08  # blind: 0.33


def test_a_name_that_first_appears_late_is_learned():
    def visit(rng, number):
        side = rng.integers(2) if number >= 5_000 else 0
        context = {"hour": rng.random()} | ({"side": float(side)} if number >= 5_000 else {})
        return context, np.where(np.arange(2) == side, 0.6, 0.1)

    assert play(list_model(AUTO, [0, 1], k=1), 8_000, visit)[1][-1_000:].mean() < 0.03  # blind: 0.25


def test_a_new_item_is_tried_and_kept_if_it_is_best():
    chances = np.append(np.linspace(0.02, 0.3, 10), 0.5)
    play(model := list_model(AUTO, list(range(10)), k=1), 2_000, lambda *_: (None, chances))
    model.apply(model.edit(ItemsPatch([10])))
    assert play(model, 1_000, lambda *_: (None, chances), first=2_000)[1][-300:].mean() < 0.02


def test_a_correction_ends_near_where_the_whole_report_does():
    models, rng = [list_model(AUTO, [0, 1], k=2) for _ in range(2)], np.random.default_rng(0)
    for number in range(500):
        clicked = np.flatnonzero(rng.random(2) < (0.2, 0.5)).tolist()
        for model, is_corrected in zip(models, (False, True), strict=True):
            decision = model.decide(request_for(model, number))
            before = model.learn(decision, Feedback("m", number, clicked=[])) if is_corrected else None
            model.learn(decision, Feedback("m", number, clicked=clicked, seen=2), before)
    assert estimates(models[1]) == pytest.approx(estimates(models[0]), abs=0.04)


def test_each_kernel_is_compiled_for_one_signature(rich):
    """Two processes that save different signatures of a kernel at once would corrupt numba's cache."""
    model = list_model(AUTO, Columns.of(range(9), np.eye(9)))
    play(model, 20, lambda rng, _: (rng.random(3).tolist(), np.full(9, 0.5)))
    model.decide(Recommend("m", items=Columns.of(range(3), np.ones((3, 9))), explain=True))
    modules = [module for name, module in sys.modules.items() if name.startswith("c3bandit.policies.auto.")]
    counts = [len(each.signatures) for module in modules for each in vars(module).values() if is_jitted(each)]
    assert max(counts) == 1


def test_long_gone_ids_and_tokens_are_dropped_but_stored_ids_stay():
    model = list_model(AUTO, [0, 1, 2])
    learner, posterior = model.estimator, model.estimator.contest.incumbent

    def visit(_, number):
        return {"user": f"u{number}"}, np.full(3, 0.1)

    play(model, 20, visit)
    learner.prune(model.catalogue.keys[:1])
    assert (len(posterior.ids.rows), len(posterior.context_tokens.rows)) == (3, 20)
    learner.now += LONG_GONE + 1
    model.apply(model.observe(Observe("m", {"user": "u7"}, decision_id=0, shown=[1], clicked=[])))
    learner.prune(model.catalogue.keys[:1])
    assert (posterior.ids.rows.find(model.catalogue.keys) >= 0).tolist() == [True, True, False]
    assert posterior.context_tokens.save()["keys"].tolist() == [token("user", "u7")]


@pytest.mark.parametrize("repeats", [1, 3])
def test_ever_new_numeric_names_take_little_room_and_hide_no_real_one(repeats):
    def visit(rng, number):
        side = rng.integers(2)
        junk = {f"name {number // repeats} {at}": rng.random() for at in range(10)}
        return junk | {"side": float(side)}, np.where(np.arange(2) == side, 0.6, 0.1)

    assert play(model := list_model(AUTO, [0, 1], k=1), 1_500, visit)[1][-300:].mean() < 0.03  # blind: 0.25
    assert len(model.estimator.context.sample.columns) < 40


def test_endless_new_ids_and_tokens_leave_the_state_bounded(monkeypatch):
    monkeypatch.setattr(ids, "MOST_CELLS", 2_000)
    monkeypatch.setattr(tokens, "MOST_CELLS", 200)
    model = list_model(AUTO)
    for number in range(600):
        request = Recommend(
            "m", {"x": number % 7, "user": f"u{number}"}, [Item(f"i{number}", {"tag": f"t{number}"})]
        )
        model.learn(model.decide(request), Feedback("m", 0, clicked=[f"i{number}"] * (number % 2)))
        posterior = model.estimator.contest.incumbent
        assert posterior.ids.values.size <= 4_000
        assert max(posterior.context_tokens.values.size, posterior.item_tokens.values.size) < 1_000
    assert snapshot.load(snapshot.dump(model)).estimator.now == 600


numbers = st.sampled_from([0, 1, -1, 0.3, 1e-44, 1e-30, 1e9, 3e38, -3e38])
features = st.fixed_dictionaries(
    {},
    optional={
        "a": numbers,
        "b": numbers,
        "c": st.sampled_from("xyz"),
        "d": st.lists(numbers, min_size=2, max_size=2),
    },
)
lessons = st.tuples(
    features, features, st.integers(0, 3), st.floats(0, 1), st.sampled_from([1, 1, 0.2, 0, -1])
)


@settings(max_examples=40)
@given(st.lists(lessons, min_size=5, max_size=30))
def test_any_lessons_leave_it_sound(lessons):
    model = list_model(AUTO, [0])
    for context, item, name, outcome, weight in lessons * 3:
        context, arms, one = Arms.of_context(context), Arms.of([name], [item]), np.ones(1)
        model.estimator.survey(arms, stored=False)
        model.estimator.learn(Observation(context, arms, one, one * outcome, one * weight, 1, 0))
        scores = model.policy.score(model.estimator, Query(context, arms, np.arange(1), Draw(0, 0)))
        assert 0 < scores.estimate[0] < 1 and 0 < scores.score[0] < 1
    assert snapshot.dump(snapshot.load(data := snapshot.dump(model))) == data


def test_a_score_is_not_below_its_estimate():
    features = np.random.default_rng(0).normal(size=(100, 5))
    model = list_model(AUTO, Columns.of(range(100), features))
    decisions, _ = play(model, 1_000, lambda rng, _: ([rng.random()], expit(features[:, 0] - 5)))
    assert min(np.subtract(each.scores, each.estimates).min() for each in decisions) >= 0
