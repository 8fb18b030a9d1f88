"""Cheap bounds on the scores, which rule out most candidates before any variance is computed."""

import numpy as np

from ..numeric.arrays import Rows
from .basis import NORM, RARE
from .contraction import Contracted
from .ids import MEAN, OFFSET_PRIOR, IdRows
from .kernels import Singles, dot, inlined, kernel, step
from .lanes import bonus

_SLACK = 1e-3  # above the rounding error of a bound


@inlined
def lead(at: Contracted, ids: IdRows, row: int, radius: float) -> float:
    """The most that an id's own weights can add to the bound of an untried id."""
    m, line = len(ids.prior), ids.values[row]
    offset, slopes = abs(line[MEAN + m]), at.untried - ids.prior[0]
    variance = min(offset + 2 * np.sqrt(offset * slopes), line[OFFSET_PRIOR]) - ids.prior[0]
    more = bonus(np.float32(variance), np.float32(radius), at.horizon) if variance > 0 else 0.0
    return dot(line[MEAN : MEAN + m], at.u) + float(more)


@step
def screen(at: Contracted, radius: float, out: Singles) -> None:
    """Weights whose product with an encoded row bounds its score if its id is untried."""
    # The bonus is concave in the row's squared length, so it lies below its tangent.
    d = len(at.slopes)
    typical = at.untried + at.flat + at.steep * 1.2 * d
    value = bonus(np.float32(typical), np.float32(radius), at.horizon)
    further = bonus(np.float32(1.05 * typical), np.float32(radius), at.horizon)
    tangent = (further - value) / (0.05 * typical)
    for k in range(d):
        out[k] = at.slopes[k]
    out[0] += value * 1.001 + tangent * (at.untried + at.flat - typical) + _SLACK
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
