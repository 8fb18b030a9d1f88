"""The single numbers that the kernels keep, and the three weights among them.

Those weights are taken as independent of all else: a shift of every η, the weight of the embeddings' match,
and the bend of the link. Each is followed by its variance.
"""

import numpy as np

from ..numeric.arrays import Floats
from .kernels import inlined, scalar_step

LEVEL, MATCH, BEND = 0, 2, 4
PIVOT, USUAL_CURVE = 6, 7  # the running means of η, and of the curve around it
INFORMATION = 8  # the sum of ω so far
ROUTINE = 9  # the running mean of the variance that W gives the examined arms
DRIFT = 10  # from here on, what `drift` keeps

PRIOR = 0.1  # the variance of the match and the bend
_MOST_BEND = 0.6  # below 1, so that the link always rises
_PIVOT_MEMORY = 500.0  # in information
_ROUTINE_MEMORY = 30  # in outcomes


@inlined
def bent(gauges: Floats, eta: float) -> tuple[float, float, float]:
    """η + bend · curve(η), its derivative in η, and the curve: a hyperbola with mean 0.

    A list needs only the right order, but a route multiplies chances and so needs the link's true shape.
    """
    offset = eta - gauges[PIVOT]
    root = np.sqrt(0.25 + offset * offset)
    curve = root - 0.5 - gauges[USUAL_CURVE]
    return eta + gauges[BEND] * curve, 1 + gauges[BEND] * offset / root, curve


@scalar_step
def advance(gauges: Floats, eta: float, curve: float, shared_variance: float, omega: float) -> None:
    """Count an outcome's information, and move the running means."""
    gauges[INFORMATION] += omega
    share = omega / max(min(gauges[INFORMATION], _PIVOT_MEMORY), 1.0)
    gauges[PIVOT] += share * (eta - gauges[PIVOT])
    gauges[USUAL_CURVE] += share * curve
    gauges[ROUTINE] += (shared_variance - gauges[ROUTINE]) / _ROUTINE_MEMORY
    gauges[BEND] = min(max(gauges[BEND], -_MOST_BEND), _MOST_BEND)


def loosen(gauges: Floats, memory: float) -> None:
    """Keep the share `memory` of the certainty about the match and the bend."""
    at = [MATCH + 1, BEND + 1]
    gauges[at] = np.minimum(gauges[at] / memory, PRIOR)
