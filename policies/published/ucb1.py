"""UCB1 (Auer, Cesa-Bianchi and Fischer, Finite-time Analysis of the Multiarmed Bandit Problem, 2002)."""

import math

import numpy as np

from ..counts import CountPolicy
from ..numeric.arrays import Floats


class Ucb1(CountPolicy, tag="ucb1", frozen=True):
    """mean + √(2 ln t / n): by Hoeffding's inequality, the truth lies above it with chance at most t⁻⁴."""

    def index(self, mean: Floats, trials: Floats, t: int) -> Floats:
        return mean + np.sqrt(2 * math.log(t) / trials)
