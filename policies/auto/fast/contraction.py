"""The posterior in one context, so that no candidate needs its own φ ⊗ ψ."""

from typing import NamedTuple

import numpy as np

from ...numeric.arrays import Floats, Keys
from ...numeric.kernels import Singles, dot, exact_step, kernel
from ..posterior import tokens
from ..posterior.tokens import TokenRows


class Contracted(NamedTuple):
    u: Singles  # the encoded context
    slopes: Singles  # (d,): the mean weights of ψ
    root: Singles  # R, where RᵀR is the covariance of (Wᵀφ, W's first row)
    doubts: Floats  # the variances that the context's rare tokens add to the slopes; empty if it has none
    squares: Floats  # over an id's weights, flattened: φφᵀ, and Λφφᵀ with a first row of 0
    sloped: float  # the sum of φ² over an id's slopes
    origin: Floats  # the start of ψ for an arm with no frequent token: 1, and what centres each of those
    first_number: int  # the coordinate after these
    # With y = ψ − origin, and apart from rare tokens, an untried id's η has the mean base + slopes·y, and a
    # variance of at most ceiling₀ + ceiling·y + steep·y².
    base: float
    ceiling: Floats
    steep: Floats
    untried: float  # the variance of a new id's own weights
    common: float  # a variance that no choice can avoid, and that so earns no bonus
    radius: float
    horizon: float


@exact_step
def _factorise(matrix: Floats, root: Singles) -> None:
    """Cholesky's factor of the upper triangle, which is used up. The matrix may be singular."""
    for j in range(len(matrix)):
        line = matrix[j, j:]
        for i in range(0, j - 3, 4):  # four rows in one pass
            p, q, r, s = matrix[i, j:], matrix[i + 1, j:], matrix[i + 2, j:], matrix[i + 3, j:]
            a, b, c, d = p[0], q[0], r[0], s[0]
            for k in range(len(line)):
                line[k] -= a * p[k] + b * q[k] + c * r[k] + d * s[k]
        for i in range(j - j % 4, j):
            p, a = matrix[i, j:], matrix[i, j]
            for k in range(len(line)):
                line[k] -= a * p[k]
        scale = 1 / np.sqrt(line[0]) if line[0] > 1e-12 else 0.0
        for k in range(len(line)):
            line[k] *= scale
            root[j, np.uint64(j + k)] = line[k]


@kernel
def _largest_eigenvalue(matrix: Singles, spare: Singles) -> float:
    """A bound on it, for a matrix C of correlations: ½ + (tr (C − ½)¹⁶)^(1/16). Both arrays are used up."""
    size, norm = len(matrix), 0.0
    for k in range(size):
        matrix[k, k] -= 0.5
        norm += dot(matrix[k], matrix[k])
    scale = np.float32(1 / np.sqrt(norm + 1e-30))
    for k in range(size):
        for i in range(size):
            matrix[k, i] *= scale
    for _ in range(3):
        np.dot(matrix, matrix, spare)
        matrix, spare = spare, matrix
    total = 0.0
    for k in range(size):
        for i in range(size):
            total += np.float64(matrix[k, i]) ** 2
    return 0.5 + total ** (1 / 16) / scale


@kernel
def contract(
    weights: Floats,
    covariance: Floats,
    id_prior: Floats,
    context_rows: TokenRows,
    u: Singles,
    context_tokens: Keys,
    origin: Floats,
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
    both, singles = np.zeros((size, size)), np.empty(d, np.float32)
    for k in range(d):
        singles[k], most_doubt = slopes[k], max(most_doubt, doubts[k])
        for j in range(m):
            for i in range(d):
                both[k, i] += phi[j] * half[np.uint64((k * m + j) * d + i)]
        for i in range(d if m > 1 else 0):
            both[k, d + i], both[d + k, d + i] = half[k * m * d + i], covariance[k, i]

    # W gives the variance ψᵀAψ. Of that, yᵀAy is at most Σ Aₖₖyₖ² times the correlations' largest eigenvalue.
    ceiling, steep, own = np.empty(d), np.empty(d), np.empty((2, d - 2, d - 2), np.float32)
    for k in range(d):
        ceiling[k] = dot(origin, both[k]) + (doubts[k] * origin[k] if k < len(origin) else 0.0)
        steep[k] = 1 / np.sqrt(max(both[k, k], 1e-30))
    for k in range(d - 2):  # y has no constant and no depth
        for i in range(d - 2):
            own[0, k, i] = both[1 + k, 1 + i] * steep[1 + k] * steep[1 + i]
    at_origin, largest = dot(origin, ceiling), _largest_eigenvalue(own[0], own[1]) if d > 2 else 1.0
    for k in range(d):
        ceiling[k], steep[k] = 2 * ceiling[k], largest * both[k, k] + doubts[k]
    ceiling[0], root = at_origin + untried, np.zeros((size, (size + 3) // 4 * 4), np.float32)
    _factorise(both, root)
    outline = origin, len(origin), dot(origin, slopes), ceiling, steep
    doubts = doubts[: d if most_doubt else 0]
    return Contracted(u, singles, root, doubts, products, sloped, *outline, untried, common, radius, horizon)
