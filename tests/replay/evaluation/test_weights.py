import itertools

import numpy as np
import pytest

from c3bandit.replay.evaluation.weights import item_weights


def mean_weights(chances_of, n, k, exposure):
    """Each item's expected weight, and its mean square, over every possible list."""
    lists = np.array(list(itertools.permutations(range(n), k)))
    propensities = np.array([[chances_of(each[:at])[each[at]] for at in range(k)] for each in lists.tolist()])
    weights = item_weights(
        propensities, np.full(propensities.shape, n) - np.arange(propensities.shape[1]), exposure
    )
    chance = propensities.prod(1, keepdims=True)
    return [np.bincount(lists.ravel(), (chance * weights**power).ravel()) for power in (1, 2)]


def epsilon_greedy(n, rate):
    def chances_of(above):
        left = [item for item in range(n) if item not in above]
        return {item: rate / len(left) + (1 - rate) * (item == left[0]) for item in left}

    return chances_of


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5, 0.8, 1.0])
@pytest.mark.parametrize(("n", "k"), [(7, 1), (7, 4), (4, 2), (4, 4)])
def test_every_item_weighs_one_on_average(n, k, rate):
    means, _ = mean_weights(epsilon_greedy(n, rate), n, k, 0.8 ** np.arange(k))
    assert means == pytest.approx(np.ones(n))


def test_all_positions_and_the_favourites_lower_the_variance():
    _, squares = mean_weights(epsilon_greedy(12, 0.1), 12, 3, np.ones(3))
    first_position_alone = 12 / 0.1
    assert squares[0] < 1.2
    assert squares[1] < squares[2] < squares[-1] < first_position_alone / 3


def test_a_softmax_logger_is_weighed_right_too():
    appeal = np.exp(np.random.default_rng(0).normal(size=15))

    def chances_of(above):
        return appeal / (appeal.sum() - appeal[above].sum())

    means, _ = mean_weights(chances_of, 15, 3, np.ones(3))
    assert means == pytest.approx(np.ones(15), abs=0.03)
