"""The weights W that all arms share, with their full covariance."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri  # pyright: ignore[reportAttributeAccessIssue]

from ...catalogue.features import PLACEMENT, TOKEN_VALUE_BITS, token
from ...numeric.arrays import Floats
from ...state import Saved, Tree
from ..coordinates.basis import KINDS, Basis
from .priors import LEAST_FITTED, LEAST_VARIANCE, Evidence, fit_variances, shares

_INTERCEPT_VARIANCE, _DECAY_VARIANCE, _PLACEMENT_VARIANCE = 4.0, 1.0, 0.25
_ITEM_GUESS, _CONTEXT_GUESS, _PRODUCT_GUESS = 0.2, 0.1, 0.18


def guessed_prior(context: Basis, item: Basis) -> Floats:
    """What item features, context features and their products are expected to explain before any data."""
    prior = np.outer(shares(context, 0, _PRODUCT_GUESS), shares(item, 0, 1))
    prior[0], prior[:, 0] = shares(item, 0, _ITEM_GUESS), shares(context, _INTERCEPT_VARIANCE, _CONTEXT_GUESS)
    prior[:, -1] = LEAST_FITTED
    prior[0, -1] = _DECAY_VARIANCE
    names = context.tokens.keys[: len(context.tokens)] >> np.uint64(TOKEN_VALUE_BITS)
    prior[1 + np.flatnonzero(names == token(PLACEMENT, "") >> TOKEN_VALUE_BITS), -1] = _PLACEMENT_VARIANCE
    return prior.ravel()


def _inverse(matrix: Floats) -> Floats | None:
    """None unless the matrix is positive definite."""
    root, failed = dpotrf(matrix)
    if failed:
        return None
    upper = dpotri(root)[0]
    whole = np.add(upper, upper.T, order="C")
    np.fill_diagonal(whole, upper.diagonal())
    return whole if np.isfinite(upper).all() else None


class Shared:
    def __init__(self) -> None:
        self.mean = np.zeros((1, 2))  # (context coordinates, item coordinates)
        self.prior = np.array([_INTERCEPT_VARIANCE, _DECAY_VARIANCE])
        self.covariance = np.diag(self.prior)

    def evidence_beyond(self, of_ids: Evidence) -> Evidence:
        """What the posterior holds beyond its prior and the evidence of the ids."""
        mean, whole = self.mean.ravel(), _inverse(self.covariance)
        if whole is None:
            whole = np.diag(1 / np.maximum(self.covariance.diagonal(), 1e-12))
        rest = Evidence(whole - np.diag(1 / self.prior) - of_ids.precision, whole @ mean - of_ids.pull)
        if not dpotrf(rest.precision + 1e-3 * np.eye(len(mean)))[1]:
            return rest
        # The ids' evidence is approximate where both sides vary. Drop what is negative, and keep the mean.
        values, vectors = np.linalg.eigh(rest.precision)
        excess = (vectors * np.minimum(values, 0)) @ vectors.T
        return Evidence(rest.precision - excess, rest.pull - excess @ mean)

    def solve(self, rest: Evidence, of_ids: Evidence, prior: Floats) -> None:
        """Become the posterior of this evidence and prior."""
        precision = rest.precision + of_ids.precision + np.diag(1 / prior)
        if (covariance := _inverse(precision)) is None:  # only rounding can do that
            values, vectors = np.linalg.eigh(precision)
            root = vectors / np.sqrt(np.maximum(values, 1 / prior.max()))
            covariance = root @ root.T
        self.prior, self.covariance = prior, covariance
        self.mean = (covariance @ (rest.pull + of_ids.pull)).reshape(self.mean.shape)

    def fitted_prior(self, context: Basis, item: Basis) -> Floats:
        certainty, cells = 1 / np.maximum(self.covariance.diagonal(), 1e-12), np.arange(len(self.prior))
        kinds = np.add.outer(context.kinds * len(KINDS), item.kinds).ravel()
        features = np.add.outer(context.groups * len(item), item.groups).ravel()
        prior = fit_variances(
            certainty - 1 / self.prior,
            certainty * self.mean.ravel(),
            cells,
            guessed_prior(context, item),
            (kinds, features, cells),
        )
        prior[0], at = _INTERCEPT_VARIANCE, len(item) - 1
        # Depth cannot help, so its weight is held near 0 unless the evidence is for a decay.
        errors = -certainty[at] * self.mean.item(at) / np.sqrt(max(certainty[at] - 1 / self.prior[at], 1e-9))
        prior[at] = _DECAY_VARIANCE if errors > 1 else 1e-4
        return prior

    def save(self) -> Tree:
        return {"mean": self.mean, "prior": self.prior, "covariance": self.covariance}

    def restore(self, saved: Saved, m: int, d: int) -> None:
        self.mean, self.covariance = saved.array("mean", m, d), saved.array("covariance", m * d, m * d)
        self.prior = saved.array("prior", m * d, low=LEAST_VARIANCE)
