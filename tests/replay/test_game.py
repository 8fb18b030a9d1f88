import itertools

import numpy as np
import pytest

from c3bandit.replay.game import play, settle
from c3bandit.replay.players import Baseline
from c3bandit.replay.readers.network import read_network
from c3bandit.replay.simulators.isp import Isp
from c3bandit.replay.simulators.shop import Shop
from c3bandit.replay.simulators.synthetic import Synthetic


class Recorder(Baseline):
    def __init__(self):
        self.decisions, self.heard = [], []

    def decide(self, round):
        ids = super().decide(round)
        self.decisions.append(dict(zip(ids, round.outcomes[self.world.rows(ids)], strict=True)))
        return ids

    def feedback(self, feedback):
        self.heard.append((len(self.decisions) - 1, feedback))


def route_world(**options):
    return Isp(**options).build(read_network("topozoo/Abilene"), 0)


def test_rewards_are_discounted_by_position():
    assert settle(Shop(discount=0.5).build(None, 0), [0, 0, 1, 1]) == ([2, 3], 0.25, True)
    assert settle(Shop().build(None, 0), [0, 0]) == ([], 0, False)
    assert settle(route_world(discount=0.5), [1, 1, 0]) == ([2], 0.75, False)
    assert settle(route_world(discount=0.5), [1, 1]) == ([], 1, True)


@pytest.mark.parametrize(("world", "measure"), [(Shop(discount=0.8).build(None, 0), 1), (route_world(), 2)])
def test_expected_is_the_mean_over_all_outcomes(world, measure):
    chances = np.array([0.3, 0.6, 0.1])
    mean = sum(
        np.where(outcomes, chances, 1 - chances).prod() * settle(world, list(outcomes))[measure]
        for outcomes in itertools.product((0, 1), repeat=3)
    )
    assert world.expected(chances.tolist()) == pytest.approx(mean)


def test_clicks_come_late_and_silence_later():
    play(
        Synthetic(form="featureless", delay=3, clicks_only=True, window=20).build(None, 0),
        [player := Recorder()],
        100,
    )
    assert sorted(feedback.decision_id for _, feedback in player.heard) == list(range(100))
    waits = {(bool(each.clicked), now - each.decision_id) for now, each in player.heard if now < 99}
    assert waits == {(True, 3), (False, 20)}


def test_a_route_reports_its_first_failure():
    play(route_world(), [player := Recorder()], 50)
    for outcomes, (_, feedback) in zip(player.decisions, player.heard, strict=True):
        assert feedback.failed_at == next((link for link, held in outcomes.items() if not held), None)
        assert bool(feedback.delivered) == all(outcomes.values())


@pytest.mark.parametrize("persistence", [0, 0.9])
def test_only_persistent_users_click_again(persistence):
    play(Shop(k=50, persistence=persistence).build(None, 0), [player := Recorder()], 200)
    assert any(len(feedback.clicked) > 1 for _, feedback in player.heard) == bool(persistence)


def test_a_semi_bandit_sees_every_outcome():
    player = Recorder()
    player.sees_all = True
    play(Synthetic().build(None, 0), [player], 5)
    assert [list(each.outcomes.values()) for _, each in player.heard] == [
        list(each.values()) for each in player.decisions
    ]
