"""What the model itself adds to a request: a forecast for each item, and the list's placement."""

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.special import ndtr

from c3bandit.policies.auto import C3UcbAuto
from c3bandit.policies.base import Draw, Observation, Query
from c3bandit.policies.catalogue.arms import Arms
from c3bandit.policies.catalogue.features import FORECAST, PLACEMENT, tabulate


def test_a_forecast_is_an_offset_in_scoring_and_in_learning():
    rng, learner, context = np.random.default_rng(0), C3UcbAuto().estimator(), Arms.of_context(None)

    def items(offsets):
        arms = Arms.of(list(range(len(offsets))), [None] * len(offsets))
        arms.table = replace(arms.table, fields=(FORECAST,), numbers=np.float32(offsets)[:, None])
        return arms

    for _ in range(600):
        offsets = rng.normal(-1, 1, 5)
        outcomes = (rng.random(5) < ndtr(offsets - 0.5)).astype(float)
        learner.learn(Observation(context, items(offsets), np.ones(5), outcomes, np.ones(5), 1, 0))
    offsets = np.linspace(-1.5, 1, 5)
    scores = C3UcbAuto().score(learner, Query(context, items(offsets), np.arange(5), Draw(0, 0)))
    assert scores.estimate == pytest.approx(ndtr(offsets - 0.5), abs=0.06)


def test_each_placement_has_its_own_decay():
    rng, learner, decays = np.random.default_rng(0), C3UcbAuto().estimator(), {"home": 0.2, "basket": 1.2}
    contexts = {name: Arms.of_context(None) for name in decays}
    for name, context in contexts.items():
        context.table = tabulate([((), [], [(PLACEMENT, name)])])
    items, ones, depths = Arms.of(list(range(8)), [None] * 8), np.ones(8), np.log1p(np.arange(8))
    for name in [*decays] * 1_500:
        outcomes = (rng.random(8) < 0.08 * np.exp(-decays[name] * depths)).astype(float)
        shown = items.take(rng.permutation(8))
        learner.learn(Observation(contexts[name], shown, ones, outcomes, ones, 1, 0, depths))
    assert {name: learner.decay_in(each) for name, each in contexts.items()} == pytest.approx(decays, abs=0.3)
