"""The posterior in one context, so that no candidate needs its own φ ⊗ ψ."""

from typing import NamedTuple

import numpy as np

from ...numeric.arrays import Floats, Keys
from ...numeric.kernels import Singles, kernel, step
from ..posterior import tokens
from ..posterior.tokens import TokenRows


class Contracted(NamedTuple):
    u: Singles  # the encoded context
    slopes: Singles  # (d,): the mean weights of ψ
    root: Singles  # R, where RᵀR is the covariance of (Wᵀφ, W's first row)
    doubts: Floats  # the variances that the context's rare tokens add to the slopes; empty if it has none
    squares: Floats  # over an id's weights, flattened: φφᵀ, and Λφφᵀ with a first row of 0
    sloped: float  # the sum of φ² over an id's slopes
    ceiling: Singles  # an untried id's variance is at most ceiling·ψ + steep·‖ψ‖², apart from its rare tokens
    steep: float
    untried: float  # the variance of a new id's own weights
    common: float  # a variance that no choice can avoid, and that so earns no bonus
    radius: float
    horizon: float


@step
def _factorise(matrix: Floats, root: Singles) -> None:
    """Cholesky's factor of the upper triangle, which is used up. The matrix may be singular."""
    size = len(matrix)
    for j in range(size):
        pivots = matrix[j, j:]
        scale = 1 / np.sqrt(pivots[0]) if pivots[0] > 1e-12 else 0.0
        for k in range(len(pivots)):
            pivots[k] *= scale
            root[j, np.uint64(j + k)] = pivots[k]
        for i in range(1, len(pivots)):
            line, rest = matrix[j + i, j + i :], pivots[i:]
            factor = rest[0]
            for k in range(len(line)):
                line[k] -= factor * rest[k]


@kernel
def contract(
    weights: Floats,
    covariance: Floats,
    id_prior: Floats,
    context_rows: TokenRows,
    u: Singles,
    context_tokens: Keys,
    radius: float,
    horizon: float,
) -> Contracted:
    m, d = weights.shape
    size = d if m == 1 else 2 * d  # with no context, Wᵀφ is W's first row
    slopes, doubts, phi, half = np.zeros(d), np.zeros(d), np.empty(m), np.zeros(d * m * d)
    for j in range(m):
        phi[j] = u[j]
        for k in range(d):
            slopes[k] += phi[j] * weights[j, k]
    n, untried, sloped, most_doubt = len(id_prior), 0.0, -1.0, 0.0
    products = np.empty((2, n * n))
    for j in range(n):
        untried, sloped = untried + id_prior[j] * phi[j] ** 2, sloped + phi[j] ** 2
        factor = phi[j] / id_prior[j] if j else 0.0
        for k in range(n):
            products[0, np.uint64(j * n + k)], products[1, np.uint64(j * n + k)] = (
                phi[j] * phi[k],
                factor * phi[k],
            )
    tokens.add_weights(context_rows, context_tokens, slopes, doubts)
    common, doubts[0] = doubts[0], 0.0

    bands = covariance.reshape(m, len(half))
    for j in range(m):
        factor = phi[j]
        for i in range(len(half)):
            half[i] += factor * bands[j, i]
    both, own = np.zeros((size, size)), np.empty((d, d), np.float32)
    root, square = np.zeros((size, (size + 3) // 4 * 4), np.float32), np.empty((d, d), np.float32)
    singles = np.empty(d, np.float32)
    for k in range(d):
        singles[k], most_doubt = slopes[k], max(most_doubt, doubts[k])
        for j in range(m):
            for i in range(d):
                both[k, i] += phi[j] * half[np.uint64((k * m + j) * d + i)]
        for i in range(d):
            own[k, i] = both[k, i]
            if m > 1:
                both[k, d + i], both[d + k, d + i] = half[k * m * d + i], covariance[k, i]
    _factorise(both, root)

    # With ψ = (1, v), the variance is c + 2·bᵀv + vᵀAv, and A's largest eigenvalue is at most (tr A⁸)^⅛.
    ceiling, trace = np.empty(d, np.float32), 1e-30
    for k in range(d):
        ceiling[k] = own[0, k] * (2 if k else 1)
        own[0, k] = own[k, 0] = 0
        trace += own[k, k]
    own *= np.float32(1 / trace)
    np.dot(own, own.T, square)
    np.dot(square, square.T, own)
    eighths = 0.0
    for k in range(d):
        for i in range(d):
            eighths += np.float64(own[k, i]) ** 2
    steep = trace * eighths**0.125 + most_doubt
    ceiling[0] += untried - steep
    doubts = doubts[: d if most_doubt else 0]
    return Contracted(
        u, singles, root, doubts, products, sloped, ceiling, steep, untried, common, radius, horizon
    )
