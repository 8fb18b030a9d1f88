"""The scores of docs/default-policy.md, in plain NumPy and one arm at a time."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from c3bandit.policies.auto import exploration
from c3bandit.policies.auto.coordinates.basis import NORM
from c3bandit.policies.auto.posterior.regimes import OFFSETS


class Arm(NamedTuple):
    mean: float  # of η, with the offsets of the median regimes
    estimate: float
    score: float


def median_offset(chances):
    return OFFSETS[np.searchsorted(chances.cumsum(), 0.5)]


def token_weights(saved, basis, tokens):
    """The summed means and variances of the weights of the rare ones."""
    means, variances = np.zeros((2, saved["prior"].shape[1]))
    for token in set(tokens.tolist()) - set(basis.tokens.keys[: len(basis.tokens)].tolist()):
        row = saved["keys"] == token
        variance = 1 / (1 / saved["prior"][token >> 56] + saved["precisions"][row].sum(0))
        means, variances = means + saved["pulls"][row].sum(0) * variance, variances + variance
    return means, variances


def arm(posterior, context, arms, row, scale=1.0):
    saved = posterior.save()
    scalars, shared, ids, m = saved["scalars"], saved["shared"], saved["ids"], len(saved["ids"]["prior"])
    phi = posterior.context.encode(context.table)[0, :NORM].astype(float)
    psi = posterior.item.encode(arms.table)[row, :NORM].astype(float)
    mean, x = phi @ shared["mean"] @ psi, np.kron(phi, psi)

    chances, variance = (OFFSETS == 0).astype(float), ids["prior"] @ phi[:m] ** 2
    for at in np.flatnonzero(ids["keys"] == arms.keys[row]):
        p, chances = ids["covariances"][at], ids["regimes"]["chances"][at]
        prior = np.append(max(ids["prior"][0], ids["least_prior"][at]), ids["prior"][1:])
        kappa = phi[:m] - p @ phi[:m] / prior
        along = kappa[1:] @ phi[1:m] / (phi[1:] @ phi[1:] + 1e-4)
        x -= np.kron(np.append(kappa[0], along * phi[1:]), ids["centres"][at])
        mean, variance = mean + ids["means"][at] @ phi[:m], phi[:m] @ p @ phi[:m]
    variance += x @ shared["covariance"] @ x

    means, variances = token_weights(saved["item_tokens"], posterior.item, arms.table.tokens.row(row))
    mean, variance = mean + means @ phi[: len(means)], variance + variances @ phi[: len(means)] ** 2
    means, variances = token_weights(saved["context_tokens"], posterior.context, context.table.tokens.row(0))
    mean, variance = mean + means @ psi[: len(means)], variance + variances[1:] @ psi[1 : len(means)] ** 2
    common = variances[0]
    if len(matches := posterior.matches(context.table, arms.table)):
        mean += scalars["match"] * matches[row]

    def link(eta):
        away = eta - scalars["pivot"]
        root = np.sqrt(0.25 + away**2)
        return eta + scalars["bend"] * (root - 0.5 - scalars["usual_curve"]), 1 + scalars[
            "bend"
        ] * away / root

    level, shift = median_offset(saved["level"]["chances"][0]), median_offset(chances)
    linked, slopes = link(mean + level + OFFSETS)
    by_regime = ndtr(linked / np.sqrt(1 + slopes**2 * (variance + common)))
    is_unusual = ids["regimes"]["began_at"][ids["keys"] == arms.keys[row]].any()
    estimate = chances @ by_regime if is_unusual else by_regime[shift == OFFSETS].item()

    r = scale * exploration.RADIUS * np.exp(exploration.SKEW * abs(scalars["pivot"]))
    h = exploration.HEAD_START + exploration.PAYBACK * scalars["typical"]
    hope = link(mean + shift + max(level, 0) + r * np.sqrt(variance * np.log(1 + h * variance)))[0]
    return Arm(mean + shift + level, estimate, ndtr(max(hope, hope / np.sqrt(1 + common))))
