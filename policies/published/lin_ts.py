"""CascadeLinTS (Zong et al., Cascading Bandits for Large-Scale Recommendation Problems, UAI 2016)."""

import numpy as np

from ..base import Query, Scores
from ..ridge import Ridge, RidgePolicy
from .c3ucb import NOISE


class LinTs(RidgePolicy, tag="lin-ts", frozen=True):
    """Scores by one draw of θ from the ridge posterior N(V⁻¹b, (scale·R)² V⁻¹)."""

    def score(self, estimator: Ridge, query: Query) -> Scores:
        posterior = estimator.posterior(query)
        variances, axes = np.linalg.eigh(posterior.covariance)  # singular in a context of zeros
        error = axes @ (np.sqrt(variances.clip(0)) * query.draw.rng.standard_normal(len(variances)))
        drawn = posterior.mean + self.scale * NOISE * error
        return Scores(query.rows, *posterior.apply(lambda v: v @ posterior.mean, lambda v: v @ drawn))
