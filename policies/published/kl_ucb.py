"""KL-UCB (Garivier and Cappé, The KL-UCB Algorithm for Bounded Stochastic Bandits and Beyond, COLT 2011)."""

import math

import numpy as np

from ..counts import CountPolicy
from ..numeric.arrays import Floats
from ..numeric.compilation import compiled


class KlUcb(CountPolicy, tag="kl-ucb", frozen=True):
    """The largest q with n·KL(mean, q) ≤ ln t + 3 ln ln t."""

    def index(self, mean: Floats, trials: Floats, t: int) -> Floats:
        return _upper_bounds(mean, (math.log(t) + 3 * math.log(math.log(t))) / trials)


@compiled()
def _upper_bounds(means: Floats, budgets: Floats) -> Floats:
    """Newton's method in y = −ln(1 − q). KL is convex in y, so from above it descends to the root."""
    bounds = np.ones(len(means))
    for i in range(len(means)):
        p = means[i]
        if p >= 1:
            continue
        target = budgets[i] - p * math.log(max(p, 1e-300)) - (1 - p) * math.log1p(-p)
        y = step = target / (1 - p)
        while step > 1e-9 * y:
            q = -math.expm1(-y)
            step = ((1 - p) * y - p * math.log(q) - target) / (1 - p / q)
            y -= step
        bounds[i] = -math.expm1(-y)
    return bounds
