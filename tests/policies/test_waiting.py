"""An application that reports only clicks, so that silences come a whole window later."""

from collections import deque

import numpy as np
import pytest

from c3bandit.policies import snapshot, waiting
from c3bandit.policies.cascade import Lesson
from c3bandit.protocol import Feedback, Recommend
from support.models import list_model

CHANCES = np.linspace(0.02, 0.15, 12)


class Shop:
    def __init__(self, policy="c3ucb-auto", window=1_500):
        self.model = list_model(policy, list(range(len(CHANCES))), k=1)
        self.window, self.open, self.rng, self.visits = window, deque(), np.random.default_rng(0), 0

    def run(self, rounds):
        """Gives each decision's item and estimate."""
        shown = []
        for _ in range(rounds):
            self.visits += 1
            decision = self.model.decide(Recommend("m", decision_id=self.visits))
            shown.append((item := decision.arms.ids[0], decision.estimates[0]))
            if self.rng.random() < CHANCES[item]:
                self.model.learn(decision, Feedback("m", 0, clicked=[item]))
            else:
                self.open.append(decision)
            while self.open and self.open[0].id <= self.visits - self.window:
                self.model.apply(Lesson(self.open.popleft(), None, None))
        return shown

    def click_changes_estimate(self):
        before = self.model.decide(request := Recommend("m", items=[0]))
        self.model.learn(before, Feedback("m", 0, clicked=[0]))
        return self.model.decide(request).estimates != before.estimates


def test_a_long_window_leaves_the_estimates_calibrated_and_the_choices_good():
    items, estimates = map(np.array, zip(*Shop().run(20_000)[10_000:], strict=True))
    assert CHANCES[items].mean() > 0.11  # blind: 0.085
    assert estimates.mean() == pytest.approx(CHANCES[items].mean(), rel=0.1)


@pytest.mark.parametrize(
    ("policy", "window", "waits"),
    [("c3ucb-auto", 600, True), ("c3ucb-auto", 100, False), ("ucb1", 600, False)],
)
def test_a_click_waits_only_under_the_default_policy_and_a_long_lag(policy, window, waits):
    (shop := Shop(policy, window)).run(1_500)
    assert shop.click_changes_estimate() != waits


def test_each_decision_is_learned_once_and_a_correction_after_what_it_corrects(monkeypatch):
    (shop := Shop(window=600)).run(1_500)
    model, taught = shop.model, []
    decision = model.decide(Recommend("m", items=["a", "b"], k=2))
    first = model.learn(decision, Feedback("m", 0, clicked=decision.arms.ids[:1]))
    model.learn(decision, Feedback("m", 0, clicked=decision.arms.ids), first)
    learn = model.estimator.learn
    monkeypatch.setattr(model.estimator, "learn", lambda each: (taught.append(each), learn(each)))
    shop.window = 0
    shop.run(500)
    assert [each.arms.ids for each in taught if each.arms.ids[0] in ("a", "b")] == [
        [i] for i in decision.arms.ids
    ]
    assert not model.waiting.stored
    assert model.estimator.now == 2_001


def test_waiting_clicks_survive_a_snapshot():
    shops = [Shop(window=600) for _ in range(2)]
    for shop in shops:
        shop.run(1_500)
    shops[1].model = snapshot.load(snapshot.dump(shops[1].model))
    assert shops[1].model.waiting.stored
    assert shops[0].run(700) == shops[1].run(700)
    assert snapshot.dump(shops[0].model) == snapshot.dump(shops[1].model)


def test_past_the_limit_the_oldest_clicks_are_learned_early(monkeypatch):
    monkeypatch.setattr(waiting, "MOST_BYTES", 1_000)
    (shop := Shop(window=600)).run(1_500)
    assert 500 < sum(map(len, held := shop.model.waiting.stored)) <= 1_000
    assert shop.model.estimator.now == 1_500 - len(shop.open) - len(held)
