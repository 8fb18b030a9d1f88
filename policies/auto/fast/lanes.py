"""Scores a block of candidates side by side, one in each lane of the processor's vectors."""

import numpy as np

from ...numeric.kernels import Singles, dot, exact_step, inlined
from ..coordinates.basis import NORM
from ..posterior.ids import MEAN, OFFSET_PRIOR, IdRows, layout
from ..posterior.regimes import SHIFT
from .contraction import Contracted

LANES = 64  # always this many, so that no score depends on the other candidates, even in its rounding
CENTRE, VARIANCE, CEILING, _SUM, ROWS = range(5)
"""The rows of a block: the mean of η, its variance, what screening took as the most of that, and room."""


@inlined
def correct(at: Contracted, ids: IdRows, row: int, z: Singles, lane: np.uint64) -> tuple[float, float]:
    """Turn ψ in `z` into what a tried id's η depends on W through. Gives the mean and variance to add.

    κ = φ − ΛPφ is taken as along·φ + across·(1, 0, …), since the contracted posterior has those two.
    """
    u, prior, line, d = at.u, ids.prior, ids.values[row], len(at.slopes)
    at_p, at_h, _, at_centre = layout(len(prior))
    p = line[at_p:at_h]
    mean, own = dot(line[MEAN:at_p], u) + line[SHIFT], dot(p, at.squares[0])
    across = 1 - dot(p[: len(prior)], u) / line[OFFSET_PRIOR]
    along = (at.sloped - dot(p, at.squares[1])) / (u[NORM] - 1 + 1e-4) if len(at.root) > d else across
    centre = line[at_centre:]
    for k in range(d):
        z[k, lane] -= along * centre[k]
    for k in range(len(at.root) - d):
        z[np.uint64(d + k), lane] = (along - across) * centre[k]
    return mean + along * dot(centre, at.slopes), max(own, 0.0)


@exact_step
def finish(at: Contracted, size: int, z: Singles, lanes: Singles) -> None:
    """Add W's part to each lane's mean and variance. Only the first `size` rows of `z` count."""
    means, variances, sums = lanes[CENTRE], lanes[VARIANCE], lanes[_SUM]
    for k in range(len(at.slopes)):
        slope = at.slopes[k]
        for lane in range(len(sums)):
            means[lane] += slope * z[k, lane]
    for k in range(size, (size + 3) // 4 * 4):
        for lane in range(len(sums)):
            z[k, lane] = 0
    for j in range(size):
        for lane in range(len(sums)):
            sums[lane] = 0
        for k in range(j - j % 4, size, 4):  # the root is triangular, and padded to a multiple of 4
            a, b, c, d = at.root[j, k], at.root[j, k + 1], at.root[j, k + 2], at.root[j, k + 3]
            p, q, r, s = z[k], z[k + 1], z[k + 2], z[k + 3]
            for lane in range(len(sums)):
                sums[lane] = sums[lane] + a * p[lane] + b * q[lane] + c * r[lane] + d * s[lane]
        for lane in range(len(sums)):
            variances[lane] += sums[lane] * sums[lane]
