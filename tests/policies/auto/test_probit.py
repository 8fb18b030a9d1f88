import numpy as np
import pytest
from scipy.special import ndtr

from c3bandit.policies.auto.posterior.probit import chance, innovation


def test_the_table_follows_the_normal_distribution_and_rises_strictly():
    z = np.linspace(-7, 7, 4_001)
    values = np.array([chance(each) for each in z])
    assert values == pytest.approx(ndtr(z), rel=4e-4)
    assert (np.diff(values) > 0).all()
    assert 0 < chance(-np.inf) == chance(np.nan) < chance(np.inf) < 1


@pytest.mark.parametrize("outcome", [0.0, 1.0])
@pytest.mark.parametrize(("mean", "variance"), [(0.0, 1.0), (-2.5, 0.1), (3.0, 4.0)])
def test_an_innovation_gives_the_moments_that_quadrature_does(mean, variance, outcome):
    grid = np.linspace(-8, 8, 4_001)
    eta = mean + variance**0.5 * grid
    density = np.exp(-(grid**2) / 2) * ndtr(eta if outcome else -eta)
    first = np.average(eta, weights=density)
    alpha, omega = innovation(mean, variance, outcome, 1.0)
    assert mean + alpha * variance == pytest.approx(first)
    assert variance - omega * variance**2 == pytest.approx(np.average((eta - first) ** 2, weights=density))


def test_a_fraction_equal_to_the_estimate_is_no_surprise():
    assert innovation(-1.0, 0.44, float(ndtr(-1 / 1.2)), 1.0)[0] == pytest.approx(0, abs=1e-12)


def test_a_weight_multiplies_the_precision_that_is_gained():
    def gained(weight):
        return 1 / (0.5 - innovation(-1.0, 0.5, 1.0, weight)[1] * 0.25) - 2

    assert gained(0.3) == pytest.approx(0.3 * gained(1.0))
