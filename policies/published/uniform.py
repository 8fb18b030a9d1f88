"""The Monkey: no learning at all."""

import numpy as np

from ..base import Query, Scores
from ..counts import CountPolicy, Counts


class Random(CountPolicy, tag="random", frozen=True):
    """A uniform list, or the shortest path under fresh uniform weights. Counts give its estimates."""

    def score(self, estimator: Counts, query: Query) -> Scores:
        mean, _ = estimator.of(query.arms.keys[query.rows])
        return Scores(query.rows, mean, np.exp(-query.draw.rng.random(len(mean))))
