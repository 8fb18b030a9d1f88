"""Scores a block of candidates side by side, one in each lane of the processor's vectors."""

import numpy as np

from ..numeric.arrays import Floats
from .basis import NORM
from .contraction import Contracted
from .gauges import bent
from .ids import MEAN, OFFSET_PRIOR, IdRows, layout
from .kernels import Singles, dot, exact_step, inlined

LANES = 64  # always this many, so that no score depends on the other candidates, even in its rounding
CENTRE, OWN, CAP, RADIUS, _SHARED, _SUM, ROWS = range(7)
"""The rows of a block: the mean and the variance of η apart from W, the most variance from W that earns a
bonus, the radius, and room to work in."""


@inlined
def bonus(variance: np.float32, radius: np.float32, horizon: np.float32) -> np.float32:
    """radius · √(variance · ln(1 + horizon · variance)), with the faster 8 (x^⅛ − 1) for ln x."""
    root = np.sqrt(np.sqrt(np.sqrt(np.float32(1) + horizon * variance)))
    return radius * np.sqrt(variance * np.float32(8) * (root - np.float32(1)))


@inlined
def correct(at: Contracted, ids: IdRows, row: int, z: Singles, lane: np.uint64) -> tuple[float, float]:
    """Turn ψ in `z` into what a tried id's η depends on W through. Gives the mean and variance to add.

    κ = φ − ΛPφ is taken as along·φ + across·(1, 0, …), since the contracted posterior has those two.
    """
    u, prior, line, d = at.u, ids.prior, ids.values[row], len(at.slopes)
    at_p, at_h, _, at_centre = layout(len(prior))
    p = line[at_p:at_h]
    mean, own = dot(line[MEAN:at_p], u), dot(p, at.squares[0])
    across = 1 - dot(p[: len(prior)], u) / line[OFFSET_PRIOR]
    along = (at.sloped - dot(p, at.squares[1])) / (u[NORM] - 1 + 1e-4) if len(at.root) > d else across
    centre = line[at_centre:]
    for k in range(d):
        z[k, lane] -= along * centre[k]
    for k in range(len(at.root) - d):
        z[np.uint64(d + k), lane] = (along - across) * centre[k]
    return mean + along * dot(centre, at.slopes), max(own, 0.0)


@exact_step
def finish(at: Contracted, gauges: Floats, size: int, z: Singles, lanes: Singles) -> None:
    """Leave the probit of each lane's estimate in its centre, and that of its score in its radius.

    Only the first `size` rows of `z` count.
    """
    means, owns, caps, radii, shareds = lanes[CENTRE], lanes[OWN], lanes[CAP], lanes[RADIUS], lanes[_SHARED]
    sums = lanes[_SUM]
    for k in range(len(at.slopes)):
        slope = at.slopes[k]
        for lane in range(len(sums)):
            means[lane] += slope * z[k, lane]
            shareds[lane] = 0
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
            shareds[lane] += sums[lane] * sums[lane]
    for lane in range(len(sums)):
        shared = min(max(shareds[lane] - np.float32(at.routine), np.float32(0)), caps[lane])
        radii[lane] = means[lane] + bonus(owns[lane] + shared, radii[lane], at.horizon)
        shareds[lane] += owns[lane]
    for lane in range(len(sums)):
        linked, slope, _ = bent(gauges, np.float64(means[lane]))
        means[lane] = linked / np.sqrt(1 + slope * slope * (at.common + shareds[lane]))
