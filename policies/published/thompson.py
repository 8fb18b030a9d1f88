"""Thompson sampling (Thompson, 1933)."""

from ..base import Query, Scores
from ..counts import CountPolicy, Counts


class Thompson(CountPolicy, tag="thompson", frozen=True):
    """A draw from each id's Beta posterior, under a uniform prior."""

    def score(self, estimator: Counts, query: Query) -> Scores:
        mean, trials = estimator.of(query.arms.keys[query.rows])
        return Scores(query.rows, mean, query.draw.rng.beta(1 + mean * trials, 1 + (1 - mean) * trials))
