"""The highest empirical mean, alone or with uniform exploration. Both have linear regret."""

from ...protocol.settings import Share
from ..counts import CountPolicy
from ..numeric.arrays import Floats


class Greedy(CountPolicy, tag="greedy", frozen=True):
    """Tries each id once, then trusts its mean."""

    def index(self, mean: Floats, trials: Floats, t: int) -> Floats:
        return mean


class EpsilonGreedy(Greedy, tag="epsilon-greedy", frozen=True):
    """Greedy, but with chance `epsilon` a list position, or a whole route, is picked at random."""

    epsilon: Share = 0.1

    @property
    def random_rate(self) -> float:
        return self.epsilon
