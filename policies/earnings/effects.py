"""Regressions on an item's numbers, tokens and id, each shrunk towards 0."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import LinearOperator, cg

from ..numeric.arrays import Floats, Rows

CONSTANT, NUMBER, TOKEN, ID = range(4)
"""The kinds of effect. Each has a prior variance."""

_GUESSES = np.array([100.0, 0.5, 0.1, 0.15])
_GUESS_WORTH = 3.0  # effects that are fully known
_ROUNDS = 6

Likelihood = Callable[[Floats], tuple[Floats, Floats]]
"""Given each item's prediction: the slope of its ln likelihood, and its curvature."""


class Fit(NamedTuple):
    means: Floats
    variances: Floats
    priors: Floats  # variances


def fit(design: csr_array, kinds: Rows, start: float, likelihood: Likelihood) -> Fit:
    """The effects' posterior, by Newton's method. Empirical Bayes fits their priors."""
    across, squares = design.T.tocsr(), (design * design).T.tocsr()
    weights, priors, size = np.zeros(len(kinds)), _GUESSES.copy(), len(kinds)
    weights[0], diagonal, shrink = start, np.ones(size), np.ones(size)
    for _ in range(_ROUNDS):
        slopes, curvatures = likelihood(design @ weights)
        shrink = 1 / priors[kinds]
        diagonal = squares @ curvatures + shrink

        def hessian(x: Floats, curvatures: Floats = curvatures, shrink: Floats = shrink) -> Floats:
            return across @ (curvatures * (design @ x)) + shrink * x

        operator = LinearOperator((size, size), hessian)  # pyright: ignore[reportCallIssue]
        pull = across @ slopes - shrink * weights
        step, _ = cg(operator, pull, rtol=0.01, maxiter=25, M=diags_array(1 / diagonal))
        weights += step * min(1.0, 3 / (abs(design @ step).max() + 1e-9))
        known = np.bincount(kinds, 1 - shrink / diagonal, len(priors))
        fitted = (np.bincount(kinds, weights**2, len(priors)) + _GUESS_WORTH * _GUESSES) / (
            known + _GUESS_WORTH
        )
        priors[TOKEN:] = fitted[TOKEN:]
    return Fit(weights, 1 / diagonal, 1 / shrink)
