import numpy as np
import pytest

from c3bandit.policies.auto.posterior.priors import fit_variances


def test_it_recovers_the_variance_of_each_group():
    rng, truth = np.random.default_rng(0), np.array([0.002, 0.1, 2.0])
    cells, precisions = rng.integers(3, size=9_000), rng.uniform(100, 1_000, 9_000)
    measured = rng.normal(0, np.sqrt(truth[cells] + 1 / precisions))
    fitted = fit_variances(precisions, precisions * measured, cells, np.full(3, 0.05), [np.arange(3)])
    assert fitted == pytest.approx(truth, rel=0.12)


def test_a_group_with_no_evidence_follows_the_level_above():
    cells, precisions = np.zeros(2_000, np.intp), np.full(2_000, 1e4)
    measured = np.random.default_rng(0).normal(0, 1, 2_000)
    levels = [np.zeros(2, np.intp), np.arange(2)]
    fitted = fit_variances(precisions, precisions * measured, cells, np.full(2, 0.01), levels)
    assert fitted == pytest.approx([1, 1], rel=0.1)
