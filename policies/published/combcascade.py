"""CombCascade (Kveton, Wen, Ashkan and Szepesvári, Combinatorial Cascading Bandits, NeurIPS 2015)."""

import math

import numpy as np

from ..counts import CountPolicy
from ..numeric.arrays import Floats


class CombCascade(CountPolicy, tag="combcascade", frozen=True):
    """mean + √(1.5 ln t / n)."""

    def index(self, mean: Floats, trials: Floats, t: int) -> Floats:
        return mean + np.sqrt(1.5 * math.log(t) / trials)
