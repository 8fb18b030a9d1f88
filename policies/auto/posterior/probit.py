"""The link: an outcome is good with chance Φ(η), and what one outcome says about a Gaussian η."""

import math

import numpy as np
from scipy.special import ndtr

from ...numeric.kernels import inlined, scalar_step

REACH = 7.0
"""Beyond ±REACH, Φ counts as constant, so that no chance is exactly 0 or 1."""

DISPERSION = 0.05
"""How far η strays between reports of counts. So one report tells η no better, however many its packets."""

_STEPS = 128  # to a unit
_TABLE = ndtr(np.arange(-REACH * _STEPS, REACH * _STEPS + 2) / _STEPS)


@inlined
def clipped(z: float) -> float:
    return min(z, REACH) if z > -REACH else -REACH


@inlined
def chance(z: float) -> float:
    """Φ(z), interpolated: strictly increasing, within 0.04% of it, and several times as fast as erfc."""
    place = (clipped(z) + REACH) * _STEPS
    below = int(place)
    return _TABLE[below] + (place - below) * (_TABLE[below + 1] - _TABLE[below])


@inlined
def likelihood(z: float, outcome: float, weight: float) -> float:
    if weight == 1 and (outcome == 0 or outcome == 1):
        return chance(z if outcome else -z)
    return chance(z) ** (weight * outcome) * chance(-z) ** (weight * (1 - outcome))


@scalar_step
def innovation(mean: float, variance: float, outcome: float, weight: float) -> tuple[float, float]:
    """(α, ω) such that, after the outcome, η has mean + α·variance and variance − ω·variance².

    For an outcome of 0 or 1 at weight 1 these are the exact moments. A fraction is that share of each, and a
    weight multiplies the evidence. A negative one moves the mean back and leaves the variance, since what
    the outcome once took off it is no longer known, and guessing too much would make it unsound.
    """
    spread = math.sqrt(1 + variance if weight > 0 else 1.0)
    slope, curvature = _derivatives(clipped(mean / spread), outcome)
    slope, curvature = slope / spread, curvature / spread**2
    if weight <= 0:
        return weight * slope / max(1.0, -weight * abs(slope) * variance / 2), 0.0
    damping = 1 + (weight - 1) * curvature * variance
    return weight * slope / damping, weight * curvature / damping


@scalar_step
def _derivatives(z: float, outcome: float) -> tuple[float, float]:
    """The slope and the negated curvature at z of the ln likelihood of one outcome."""
    slope, curvature = 0.0, 0.0
    for sign, share in ((1.0, outcome), (-1.0, 1 - outcome)):
        ratio = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(-sign * z / math.sqrt(2))
        slope += share * sign * ratio
        curvature += share * ratio * (ratio + sign * z)
    return slope, curvature


@scalar_step
def count_innovation(mean: float, variance: float, outcome: float, count: float) -> tuple[float, float]:
    """As `innovation`, where the share `outcome` of `count` packets passed: Laplace's approximation.

    The binomial likelihood is of this report's own η, which has the further variance `DISPERSION`². A count
    is not taken back: the one that corrects it comes first, and outweighs it if they differ much.
    """
    if count < 0:
        return 0.0, 0.0
    variance += DISPERSION**2
    z, curvature = clipped(mean), 0.0
    for _ in range(100):  # Newton's method, on a concave function
        slope, curvature = _derivatives(z, outcome)
        step = (count * slope - (z - mean) / variance) / (count * curvature + 1 / variance)
        z, was = clipped(z + min(max(step, -1.0), 1.0)), z
        if abs(z - was) < 1e-6:
            break
    return (z - mean) / variance, count * curvature / (1 + count * curvature * variance)
