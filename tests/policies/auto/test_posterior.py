"""The posterior, which never holds the ids' covariances with W, against one Gaussian over all weights."""

import numpy as np
import pytest
from scipy.special import ndtr

from c3bandit.policies import Observation, Query
from c3bandit.policies.auto.coordinates.basis import NORM
from c3bandit.policies.auto.learner import Learner
from c3bandit.policies.auto.posterior.ids import OFFSET_PRIOR
from c3bandit.policies.auto.posterior.probit import innovation
from c3bandit.policies.base import Draw
from c3bandit.policies.catalogue.arms import Arms

IDS = 6


class Dense:
    """Assumed-density filtering of (W, each id's weights), in natural parameters."""

    def __init__(self, posterior):
        self.posterior, self.m, self.size = posterior, len(posterior.ids.prior), posterior.shared.mean.size
        total = self.size + IDS * self.m
        self.precision, self.pull = np.zeros((total, total)), np.zeros(total)

    def moments(self):
        prior = np.append(self.posterior.shared.prior, np.tile(self.posterior.ids.prior, IDS))
        covariance = np.linalg.inv(self.precision + np.diag(1 / prior))
        return covariance @ self.pull, covariance

    def design(self, context, arm):
        u = self.posterior.context.encode(context.table)[0, :NORM].astype(float)
        v = self.posterior.item.encode(arm.table)[0, :NORM].astype(float)
        return np.append(np.kron(u, v), np.kron(np.eye(IDS)[arm.ids[0]], u))

    def learn(self, context, arm, outcome):
        x, (mean, covariance) = self.design(context, arm), self.moments()
        alpha, omega = innovation(x @ mean, variance := x @ covariance @ x, outcome, 1.0)
        self.precision += np.outer(x, x) * omega / (1 - omega * variance)
        self.pull += x * (alpha + omega * (x @ mean)) / (1 - omega * variance)


def trained(with_context, items_vary):
    rng, learner = np.random.default_rng(0), Learner()
    posterior = learner.contest.incumbent
    posterior.scalars["bend_variance"] = 0  # a straight link
    features = rng.normal(size=(IDS, 2))
    for _ in range(16 * with_context):
        learner.context.sample.add(Arms.of_context(rng.normal(size=2).tolist()).table)
    learner.survey(Arms.of(list(range(IDS)), features.tolist()), stored=True)
    dense = Dense(posterior)

    def deal(item):
        row = features[item] + items_vary * rng.normal(size=2)
        return Arms.of_context(rng.normal(size=2).tolist() if with_context else None), Arms.of(
            [item], [row.tolist()]
        )

    for step in range(60):
        (context, arm), outcome, one = (
            deal(step % IDS),
            float(rng.random() < 0.2 + step % IDS / 10),
            np.ones(1),
        )
        dense.learn(context, arm, outcome)
        learner.contest.learn(Observation(context, arm, one, one * outcome, one, 0, 0), 0)  # no time passes
    return posterior, dense, deal


def assert_equal(posterior, dense):
    mean, covariance = dense.moments()
    posterior.ids.follow(posterior.shared.mean)
    own = posterior.ids.means(Arms.of(list(range(IDS)), [None] * IDS).keys)
    assert np.append(posterior.shared.mean, own) == pytest.approx(mean, abs=1e-6)
    assert posterior.shared.covariance == pytest.approx(covariance[: dense.size, : dense.size], abs=1e-6)


exact_cases = pytest.mark.parametrize(("with_context", "items_vary"), [(True, False), (False, True)])


@exact_cases
def test_it_is_exact_unless_both_sides_vary(with_context, items_vary):
    posterior, dense, _ = trained(with_context, items_vary)
    assert_equal(posterior, dense)


@exact_cases
def test_new_priors_act_as_if_they_had_held_from_the_start(with_context, items_vary):
    posterior, dense, _ = trained(with_context, items_vary)
    before = posterior.ids.prior[0]
    posterior.revise()
    assert before != posterior.ids.prior[0] == posterior.ids.values[0, OFFSET_PRIOR]
    assert_equal(posterior, dense)


@exact_cases
def test_forgetting_scales_the_evidence_and_keeps_the_prior(with_context, items_vary):
    posterior, dense, _ = trained(with_context, items_vary)
    posterior.forget(0.25)
    dense.precision, dense.pull = dense.precision / 4, dense.pull / 4
    assert_equal(posterior, dense)


@pytest.mark.parametrize(
    ("with_context", "items_vary", "error"), [(False, True, 1e-4), (True, False, 0.02), (True, True, 0.06)]
)
def test_estimates_are_the_posterior_chances(with_context, items_vary, error):
    posterior, dense, deal = trained(with_context, items_vary)
    mean, covariance = dense.moments()
    for item in range(IDS):
        x = dense.design(*(pair := deal(item)))
        [estimate] = posterior.score(Query(*pair, np.arange(1), Draw(0, 0)), 1.0, 0.0).estimate
        assert estimate == pytest.approx(ndtr(x @ mean / np.sqrt(1 + x @ covariance @ x)), abs=error)
