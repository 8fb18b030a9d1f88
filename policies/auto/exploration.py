"""The one rule of exploration: an arm's η is raised by r · √(V · ln(1 + h·V)), where V is its variance."""

import math

from ..numeric.kernels import inlined
from .posterior.posterior import Posterior

RADIUS, SKEW = 0.78, 0.12
LINK_SHARE = 0.5  # the bonuses of a route's links add up
HEAD_START, PAYBACK = 100.0, 0.5
HALF_JITTER_LAG = 50


def radius(posterior: Posterior, is_conjunctive: bool) -> float:
    """r. It is wider where one outcome is rare, since a few of those can then mislead for long."""
    r = RADIUS * math.exp(SKEW * abs(posterior.scalars["pivot"].item()))
    return r * LINK_SHARE if is_conjunctive else r


def horizon(posterior: Posterior) -> float:
    """h: the information that an arm will get if it turns out good, going by the arms in use."""
    return HEAD_START + PAYBACK * posterior.scalars["typical"].item()


def jitter(lag: float) -> float:
    """The most that r is cut at random for an arm. Until feedback comes, it spreads a model's trials."""
    return lag / (lag + HALF_JITTER_LAG)


@inlined
def bonus(variance: float, r: float, h: float) -> float:
    return r * math.sqrt(variance * math.log(1 + h * variance))


@inlined
def bonus_slope(variance: float, r: float, h: float) -> float:
    """Its derivative in the variance. The bonus is concave, so it lies below each tangent."""
    log = math.log(1 + h * variance)
    return r * (log + h * variance / (1 + h * variance)) / (2 * math.sqrt(variance * log))
