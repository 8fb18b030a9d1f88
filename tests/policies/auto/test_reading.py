"""Readers who stop early, and do not say where."""

import numpy as np
import pytest

from c3bandit.policies import snapshot
from c3bandit.protocol import Feedback, Recommend
from c3bandit.replay.game import Game
from c3bandit.replay.players import InProcess
from c3bandit.replay.simulators.shop import Shop
from support.models import list_model
from support.visits import AUTO, estimates, play


@pytest.mark.parametrize(
    "reader",
    [{"decay": 1.0}, {"decay": 0.7, "reader": "position-based"}, {"persistence": 0.6}, {}],
    ids=["abandoning", "position-based", "dependent-click", "to the end"],
)
def test_estimates_are_right_at_every_position(reader):
    class Watched(InProcess):
        def decide(self, round):
            ids = super().decide(round)
            pairs.append((self.pending[round.request.decision_id].estimates, round.chances[ids]))
            return ids

    pairs, world, player = [], Shop(k=10, **reader).build(None, 1), Watched(AUTO)
    for _ in Game(world, [player], 12_000):
        pass
    estimated, true = np.mean(pairs[-3_000:], 0)
    assert estimated == pytest.approx(true, rel=0.25)
    if reading := player.model.reading():
        assert reading.reach == pytest.approx(world.reach, abs=0.1)
        assert reading.after_click == pytest.approx(reader.get("persistence", 0), abs=0.15)
    assert reading or not reader
    assert snapshot.load(snapshot.dump(player.model)).reading() == reading


def shallow(policy):
    """A model whose users never got past the first two of five items."""
    model, rng = list_model(policy, list(range(20)), k=5, random_rate=0.5), np.random.default_rng(0)
    for number in range(1_500):
        ids = (decision := model.decide(Recommend("m", decision_id=number))).arms.ids
        model.learn(decision, Feedback("m", 0, clicked=[each for each in ids[:2] if rng.random() < 0.2][:1]))
    return model


def weights(model, **fields):
    decision = model.decide(Recommend("m"))
    report = model.task.merge(decision, None, Feedback("m", 0, **fields))
    return [each.weight for each in model.task.examined(decision, report)]


def test_a_fold_is_found_and_seen_stays_exact():
    model = shallow(AUTO)
    assert np.mean([*estimates(model).values()]) == pytest.approx(0.2, abs=0.04)
    assert weights(model, clicked=[])[:2] == pytest.approx([1, 1], abs=0.3)
    assert sum(weights(model, clicked=[])[2:]) < 0.3
    assert weights(model, seen=4) == [1, 1, 1, 1]


@pytest.mark.parametrize("tells", ["clicks", "half", "always"])
def test_it_makes_no_difference_which_reports_have_seen(tells):
    model, rng = list_model(AUTO, list(range(12)), k=6, random_rate=0.3), np.random.default_rng(0)
    chances = np.linspace(0.05, 0.2, 12)
    for number in range(6_000):
        ids = (decision := model.decide(Recommend("m", decision_id=number))).arms.ids
        read = ids[: (rng.random() < np.arange(1, 7) ** -0.7).sum()]
        clicked = [each for each in read if rng.random() < chances[each]][:1]
        is_told = {"clicks": clicked, "half": rng.random() < 0.5, "always": True}[tells]
        seen = read.index(clicked[0]) + 1 if clicked else len(read)
        model.learn(decision, Feedback("m", 0, clicked=clicked, seen=seen if is_told else None))
    found = estimates(model)
    assert np.mean([found[each] for each in range(12)] / chances) == pytest.approx(1, abs=0.2)
    assert model.audience.placements.curve(None).is_needed == (tells != "always")


def test_a_published_policy_keeps_its_rule():
    assert weights(shallow("kl-ucb"), clicked=[]) == [1] * 5


def test_clicks_sent_as_outcomes_teach_the_same():
    chances, dumps = np.linspace(0.02, 0.2, 8), []
    for field in ("clicked", "outcomes"):
        play(model := list_model(AUTO, list(range(8))), 300, lambda *_: (None, chances))
        rng = np.random.default_rng(1)
        for number in range(300, 1_000):
            ids = (decision := model.decide(Recommend("m", decision_id=number))).arms.ids
            clicked = [each for each in ids if rng.random() < chances[each]][:1]
            report = (
                {"outcomes": dict.fromkeys(clicked, 1)}
                if clicked and field == "outcomes"
                else {"clicked": clicked}
            )
            model.learn(decision, Feedback("m", number, **report))
        dumps.append(snapshot.dump(model))
    assert dumps[0] == dumps[1]
