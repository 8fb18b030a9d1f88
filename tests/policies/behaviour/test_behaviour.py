import copy

import numpy as np
import pytest
from scipy.special import ndtri

from c3bandit.policies import POLICIES, snapshot
from c3bandit.policies.behaviour import baskets, past
from c3bandit.protocol import Error, Feedback, Interaction, Item, ItemsPatch
from support.shops import aisles, ask, best, orders, shop, tell, trained


@pytest.fixture(scope="module")
def _seasoned():
    return snapshot.dump(trained(features=lambda i: {"aisle": str(i // 10)}))


@pytest.fixture
def model(_seasoned):
    return snapshot.load(_seasoned)


def test_the_very_first_list_follows_the_history_and_leaves_it_out(model):
    for item in (3, 57, 214):
        ids = ask(model, history=["unknown", item]).arms.ids
        assert aisles(ids) == {item // 10}
        assert item not in ids


def test_one_interaction_is_enough():
    tell(model := shop(), [17, 300])
    assert ask(model, history=[17]).arms.ids[0] == 300


def test_a_known_user_needs_no_history_and_a_stranger_gets_what_is_popular(model):
    tell(model, [71, 72, 73], "ada")
    assert aisles(best(model, user="ada")) == {7}
    assert {71, 72, 73}.isdisjoint(best(model, user="ada", k=400, exclude_interacted=True))
    for number in range(150):
        tell(model, [5, 105], f"fan-{number}")
    assert {*best(model, user="stranger")[:2]} == {*best(model)[:2]} == {5, 105}


@pytest.mark.parametrize("comes_back", [True, False])
def test_it_learns_whether_repeats_are_good(comes_back):
    model, rng = shop(), np.random.default_rng(0)
    tastes = [rng.permutation(400) for _ in range(60)]
    for visit in range(10):
        for user, taste in enumerate(tastes):
            tell(
                model, rng.choice(taste[:6], 4, replace=False) if comes_back else taste[4 * visit :][:4], user
            )
    repeats = [
        np.isin(best(model, user=user), tastes[user][: 6 if comes_back else 40]).mean() for user in range(60)
    ]
    assert np.mean(repeats) > 0.8 if comes_back else np.mean(repeats) < 0.02


def test_viewed_items_rank_far_above_bought_ones_if_those_are_what_people_come_back_for():
    model, rng = shop(), np.random.default_rng(0)
    for user in range(500):
        viewed, bought = rng.choice(400, (2, 2), replace=False)
        for items, kind in rng.permutation(np.array([(viewed, "view"), (bought, "purchase")], object)):
            tell(model, items, user, type=kind)
        tell(model, viewed, user, type="purchase")
    tell(model, [1, 2], "ada", type="view")
    tell(model, [3, 4], "ada", type="purchase")
    decision = ask(model, user="ada", record=False)
    assert {*decision.arms.ids[:2]} == {1, 2}
    assert decision.estimates[2] < decision.estimates[1] / 5


def test_single_views_of_one_user_go_together():
    model = shop()
    for items, user in orders(500):
        for item in items:
            tell(model, [item], user)
    assert aisles(best(model, history=[42])) == {4}


def test_an_item_that_nobody_has_used_is_reached_through_its_features(model):
    assert aisles(best(model, history=[355])) == {35}


def test_a_site_that_sends_only_clicks_learns_what_goes_together():
    model, rng, hits = shop(40), np.random.default_rng(0), []
    for number in range(2_000):
        item = int(rng.integers(40))
        decision = ask(model, history=[item], decision_id=number)
        clicked = [each for each in decision.arms.ids if each // 4 == item // 4 and rng.random() < 0.5][:1]
        model.learn(decision, Feedback("m", number, clicked))
        hits.append(len(clicked))
    assert np.mean(hits[-300:]) > 0.7  # a blind list earns 0.2, and the best 0.875


def test_what_a_user_passed_over_gives_way():
    model, rng, firsts = shop(60, k=3), np.random.default_rng(0), []
    for user in range(300):
        seen = set()
        for _ in range(4):
            decision = ask(model, user=user, decision_id=len(firsts))
            fresh = [each for each in decision.arms.ids if each not in seen]
            chances = {each: 0.3 if each < 3 else 0.15 for each in fresh}
            model.learn(decision, Feedback("m", 0, [x for x in fresh if rng.random() < chances[x]][:1]))
            seen.update(decision.arms.ids)
            firsts.append(len(fresh))
    assert np.mean(firsts[-200:]) > 2.4  # the same list every time gives 0.75


def test_signals_follow_change(model):
    for number in range(200):
        tell(model, [3, 390, 391], f"new-{number}")
    assert {*best(model, history=[3])[:2]} == {390, 391}


def test_a_bot_and_a_huge_basket_do_not_take_over(model):
    for number in range(3_000):
        tell(model, [3, 399], "bot")
        if number % 100 == 0:
            tell(model, *next(orders(1, seed=number + 1)))
    tell(model, range(400), "hoarder")
    assert aisles(best(model, history=[3])) == {0}
    assert 399 not in best(model)


def test_a_new_item_is_tried_and_rises_if_it_is_clicked(model):
    model.apply(model.edit(ItemsPatch([Item(1_000, {"aisle": "new"})])))
    shown = []
    for number in range(400):
        decision = ask(model, decision_id=number)
        shown.append(1_000 in decision.arms.ids)
        model.learn(decision, Feedback("m", number, [1_000] if shown[-1] else []))
    assert shown.index(True) < 60
    assert np.mean(shown[-100:]) > 0.8


def test_an_explanation_names_the_history_item_and_adds_up(model):
    for choice in ask(model, history=[123], explain=True).reply("m").items:
        assert max(choice.explain, key=choice.explain.get) in ("(history) 123", "(similar)")
        assert choice.explain["(history) 123"] > 0
        assert sum(choice.explain.values()) == pytest.approx(ndtri(choice.estimate), abs=1e-4)


def test_inline_candidates_get_signals_with_no_catalogue():
    model = shop(0)
    for items, user in orders(400):
        tell(model, items, user)
    assert aisles(best(model, history=[12], items=[*range(300)])) == {1}


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_takes_them(policy):
    model = trained(30, items=50, features=lambda i: [i / 50, 1.0], policy=policy)
    for number in range(5):
        decision = ask(model, user="ada", history=[1], placement="home", explain=True, decision_id=number)
        model.learn(decision, Feedback("m", number, decision.arms.ids[1:2]))
    assert 1 not in decision.arms.ids
    assert snapshot.load(snapshot.dump(model)).observations == model.observations > 0


def test_a_restored_model_goes_on_exactly_through_erasure_and_trimming(monkeypatch):
    monkeypatch.setattr(baskets, "MOST_MEMBERS", 600)
    model, copies = shop(), []
    for number, (items, _) in enumerate(orders(500)):
        if number % 100 == 50:
            copies.append(snapshot.load(snapshot.dump(model)))
            copies[-1].users = copy.deepcopy(model.users)
        for each in (model, *copies):
            tell(each, items[: 1 + number % 4], number % 23)
            if number % 37 == 0:
                each.erase(number % 23)
    assert model.audience.behaviour.baskets.size <= 600
    assert {snapshot.dump(each) for each in copies} == {snapshot.dump(model)}
    assert all(best(each, history=[5]) == best(model, history=[5]) for each in copies)


def test_erasure_takes_a_users_baskets_out():
    model = shop()
    tell(model, [17, 300], "ada")
    tell(model, [17, 200], "bob")
    model.erase("ada")
    assert model.users.past("ada") == past.Past()
    terms = {each.id: each.explain for each in ask(model, history=[17], explain=True).reply("m").items}
    assert "(history) 17" in terms[200]
    assert "(history) 17" not in terms.get(300, {})


def test_a_users_past_is_bounded_and_an_id_counts_once():
    model = shop()
    for number in range(1_500):
        assert tell(model, [number % 400, 7], "ada", interaction_id=number)
    assert not tell(model, [1], "ada", interaction_id="1499")
    assert past.USES_BYTES - 100 < len(model.users.past("ada").uses) <= past.USES_BYTES
    model.interact(Interaction("m", [f"{at:0256}" for at in range(3_000)], "ada"))
    assert len(model.users.past("ada").uses) <= past.USES_BYTES


def test_each_placement_has_its_own_reading_depth():
    model, rng = shop(30, k=8), np.random.default_rng(0)
    decays = {"basket": 0.0, "home": 1.2}
    for number in range(3_000):
        placement = [*decays][number % 2]
        decision = ask(model, placement=placement, decision_id=number)
        read = decision.arms.ids[: (rng.random() < np.arange(1, 9) ** -decays[placement]).sum()]
        model.learn(decision, Feedback("m", number, [each for each in read if rng.random() < 0.12][:1]))
    home, basket = (
        snapshot.load(snapshot.dump(model)).audience.placements.curve(x).reach(8)[0]
        for x in ("home", "basket")
    )
    assert home[-1] < 0.25 < 0.5 < basket[-1]


def test_the_thirty_third_placement_is_refused():
    model = shop(5)
    for number in range(32):
        model.learn(ask(model, placement=f"p{number}"), Feedback("m", 0, []))
    assert ask(model, placement="p3").arms.ids
    with pytest.raises(Error, match="32 placements"):
        ask(model, placement="one more")
