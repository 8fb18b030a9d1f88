"""The posterior's single numbers, and the bend of the link."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...numeric.kernels import inlined, scalar_step

SCALARS = np.dtype(
    [
        (name, float)
        for name in (
            # Two weights that are taken as independent of all others.
            *("match", "match_variance"),
            *("bend", "bend_variance"),
            "pivot",  # the running mean of η
            "usual_curve",  # the running mean of the hyperbola around it
            "information",  # the sum of ω so far
            "clock",  # counts observations
            "succeeded_at",  # the clock at the last success
            "typical",  # the ids' mean information, weighted by itself, when the priors were last fitted
        )
    ]
)
Scalars = Any
"""One record of `SCALARS`."""

MATCH_PRIOR = BEND_PRIOR = 0.1  # variances
_MOST_BEND = 0.6  # below 1, so that the link always rises
_PIVOT_MEMORY = 500.0  # in information


def new_scalars() -> NDArray[Any]:
    scalars = np.zeros(1, SCALARS)
    scalars["match_variance"], scalars["bend_variance"] = MATCH_PRIOR, BEND_PRIOR
    return scalars


@inlined
def bent(scalars: Scalars, eta: float) -> tuple[float, float, float]:
    """η + bend · curve(η), its derivative in η, and the curve: a hyperbola with mean 0.

    A list needs only the right order, but a route multiplies chances and so needs the link's true shape.
    """
    offset = eta - scalars.pivot
    root = np.sqrt(0.25 + offset * offset)
    curve = root - 0.5 - scalars.usual_curve
    return eta + scalars.bend * curve, 1 + scalars.bend * offset / root, curve


@inlined
def bend_factor(scalars: Scalars, curve: float) -> float:
    """What the bend is learned with. It waits for some information, since at first η means little."""
    return curve * scalars.information / (scalars.information + _PIVOT_MEMORY / 5)


@scalar_step
def advance(scalars: Scalars, eta: float, curve: float, alpha: float, omega: float) -> None:
    """Learn the bend from an outcome, count its information, and move the running means."""
    reach = bend_factor(scalars, curve) * scalars.bend_variance
    scalars.bend = min(max(scalars.bend + alpha * reach, -_MOST_BEND), _MOST_BEND)
    scalars.bend_variance -= omega * reach**2
    scalars.information += omega
    share = omega / max(min(scalars.information, _PIVOT_MEMORY), 1.0)
    scalars.pivot += share * (eta - scalars.pivot)
    scalars.usual_curve += share * curve


def forget(scalars: NDArray[Any], memory: float) -> None:
    """Keep the share `memory` of the certainty about the match and the bend."""
    for name, prior in (("match_variance", MATCH_PRIOR), ("bend_variance", BEND_PRIOR)):
        scalars[name] = np.minimum(scalars[name] / memory, prior)
