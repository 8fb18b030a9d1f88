"""C³-UCB (Li, Wang, Zhang and Chen, Contextual Combinatorial Cascading Bandits, ICML 2016)."""

import math

import numpy as np

from ..base import Query, Scores
from ..ridge import Ridge, RidgePolicy

NOISE = 0.5  # R: an outcome in [0, 1] is ½-sub-Gaussian
FAILURE = 0.1  # δ: the chance that θ ever leaves the confidence ellipsoid


class C3Ucb(RidgePolicy, tag="c3ucb", frozen=True):
    """Scores θᵀx + scale·β·√(xᵀV⁻¹x). A scale of 1 is the theorem's radius, which assumes ‖θ‖, ‖x‖ ≤ 1."""

    def radius(self, estimator: Ridge) -> float:
        """β = R·√(ln(det V / (λ^d δ²))) + √λ."""
        evidence = max(estimator.log_det_ratio, 0) - 2 * math.log(FAILURE)
        return NOISE * math.sqrt(evidence) + math.sqrt(self.regularization)

    def score(self, estimator: Ridge, query: Query) -> Scores:
        posterior = estimator.posterior(query)
        mean, variance = posterior.apply(
            lambda v: v @ posterior.mean, lambda v: np.einsum("ij,ij->i", v @ posterior.covariance, v)
        )
        bonus = self.scale * self.radius(estimator) * np.sqrt(np.maximum(variance, 0))
        return Scores(query.rows, mean, mean + bonus)
