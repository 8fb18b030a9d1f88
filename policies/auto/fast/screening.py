"""Cheap bounds on the scores, which rule out most candidates before any variance is computed."""

import numpy as np

from ...numeric.arrays import Rows
from ...numeric.kernels import Singles, dot, inlined, kernel, step
from ..coordinates.basis import NORM, RARE
from ..exploration import bonus, bonus_slope
from ..posterior.ids import MEAN, OFFSET_PRIOR, IdRows
from ..posterior.regimes import SHIFT
from .contraction import Contracted

_SLACK = 1e-3  # above the rounding error of a bound


@inlined
def lead(at: Contracted, ids: IdRows, row: int) -> float:
    """The most that an id's own weights can add to the bound of an untried id."""
    line = ids.values[row]
    wider = line[OFFSET_PRIOR] - ids.prior[0]  # for a newcomer
    more = bonus(wider, at.radius, at.horizon) if wider > 0 else 0.0
    return dot(line[MEAN : MEAN + len(ids.prior)], at.u) + line[SHIFT] + more


@step
def screen(at: Contracted, out: Singles) -> None:
    """Weights whose product with an encoded row bounds its score if its id is untried.

    The bonus is replaced by its tangent at the variance of a typical row.
    """
    d = len(at.slopes)
    typical = max(at.ceiling[0] + at.steep * d, 1e-9)
    tangent = bonus_slope(typical, at.radius, at.horizon)
    for k in range(d):
        out[k] = at.slopes[k] + tangent * at.ceiling[k]
    out[0] += bonus(typical, at.radius, at.horizon) - tangent * typical + _SLACK
    out[NORM], out[RARE] = tangent * at.steep, 1e6


@step
def bound(encoded: Singles, rows: Rows, weights: Singles, out: Singles) -> None:
    """Each row's product with `weights`. Four quarters side by side beat BLAS on such short rows."""
    size = (len(rows) + 3) // 4
    last = np.uint64(len(rows) - size)
    second, third = min(np.uint64(size), last), min(np.uint64(2 * size), last)
    for i in range(np.uint64(size)):
        p, q = encoded[np.uint64(rows[i])], encoded[np.uint64(rows[second + i])]
        r, s = encoded[np.uint64(rows[third + i])], encoded[np.uint64(rows[last + i])]
        a = b = c = d = np.float32(0)
        for k in range(len(weights)):
            weight = weights[k]
            a, b, c, d = a + p[k] * weight, b + q[k] * weight, c + r[k] * weight, d + s[k] * weight
        out[i], out[second + i], out[third + i], out[last + i] = a, b, c, d


@kernel
def promising(rows: Rows, bounds: Singles, count: int) -> tuple[Rows, Singles]:
    """Deal the rows into `count` hands. Gives each hand's row with the highest bound, and that bound."""
    places, highest = np.zeros(count, np.int32), np.empty(count, np.float32)
    for k in range(count):
        highest[k] = bounds[k]
    for start in range(count, len(rows) - count, count):
        line = bounds[start : start + count]
        for k in range(count):
            places[k] = np.int32(start) if line[k] > highest[k] else places[k]
            highest[k] = line[k] if line[k] > highest[k] else highest[k]
    found = np.empty(count, np.intp)
    for k in range(count):
        found[k] = rows[places[k] + k]
    return found, highest


@step
def sift(rows: Rows, bounds: Singles, least: float, out: Rows) -> int:
    """Keep the rows whose bound reaches `least`, and move their bounds to the front."""
    count, bar = np.uint64(0), np.float32(least)
    for i in range(len(rows)):
        if bounds[i] >= bar:
            out[count], bounds[count] = rows[i], bounds[i]
            count += np.uint64(1)
    return np.int64(count)  # pyright: ignore[reportReturnType]
