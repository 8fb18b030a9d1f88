"""Empirical Bayes: the prior variances under which what was seen is most likely."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...numeric.arrays import Floats, Rows
from ...numeric.kernels import kernel
from ..coordinates.basis import Basis

LEAST_VARIANCE = 1e-12
LEAST_FITTED, _MOST_FITTED = 1e-7, 9.0
_DOUBTS = (1.7, 1.5, 0.4)
"""How far, in ln variance, a level may stray from the one above: a kind of weight, a feature, one weight."""
_HOPE = 0.1
"""Standard errors added at the top level. Too small a prior stops the exploration that would correct it."""
_CURVE_SHARE = 0.07


class Evidence(NamedTuple):
    """The likelihood exp(pullᵀw − wᵀ·precision·w/2) of the flattened W."""

    precision: Floats
    pull: Floats


def halfway(old: Floats, fitted: Floats) -> Floats:
    """Each variance is fitted as if the others stayed, so a full step would overshoot."""
    return np.sqrt(old * fitted)


def shares(basis: Basis, constant: float, features: float) -> Floats:
    """A variance for each coordinate's weight, such that all the features together explain `features`."""
    each = features / basis.energy
    return np.array([constant, each, _CURVE_SHARE * each, LEAST_FITTED])[basis.kinds]


def fit_variances(
    precisions: Floats, pulls: Floats, cells: Rows, guess: Floats, levels: Sequence[Rows]
) -> Floats:
    """A prior variance for each cell, where the data give weight i of `cells[i]` the likelihood
    exp(pull·w − precision·w²/2). Each of `levels` groups the cells, and a group scales the level above.
    """
    variances = guess.copy()
    for groups, doubt, hope in zip(levels, _DOUBTS, (_HOPE, 0.0, 0.0), strict=False):
        count = int(groups.max()) + 1
        factors = _fit_factors(precisions, pulls, variances[cells], groups[cells], count, doubt, hope)
        variances = (variances * factors[groups]).clip(LEAST_FITTED, _MOST_FITTED)
    return variances


@kernel
def _fit_factors(
    precisions: Floats, pulls: Floats, variances: Floats, groups: Rows, count: int, doubt: float, hope: float
) -> Floats:
    """Fisher scoring on each group's ln factor, whose own prior is N(0, doubt²)."""
    factors, slopes, curvatures = np.empty(count), np.empty(count), np.empty(count)
    for group in range(count):
        factors[group] = 1.0
    for step in range(12):
        for group in range(count):
            slopes[group], curvatures[group] = -math.log(factors[group]) / doubt**2, 1 / doubt**2
        for i in range(len(groups)):
            variance = variances[i] * factors[groups[i]]
            unknown = 1 / (1 + variance * max(precisions[i], 0.0))
            known, size = 1 - unknown, variance * (pulls[i] * unknown) ** 2
            slopes[groups[i]] += (size - known) / 2
            curvatures[groups[i]] += known * max(known, size) / 2
        limit = 1.5 if step < 8 else 0.3
        for group in range(count):
            factors[group] *= math.exp(min(max(slopes[group] / curvatures[group], -limit), limit))
    for group in range(count):
        factors[group] *= math.exp(hope / math.sqrt(curvatures[group]))
    return factors
