"""The posterior of η for each candidate, and its optimistic value.

The posterior is contracted with the context once. One matrix-vector product then bounds every score, which
rules out the candidates that cannot reach the top, and the rest are scored in lanes.
"""

from typing import NamedTuple

import numpy as np

from ..features import Floats, Keys, Rows
from . import tokens
from .basis import NORM, RARE, encode
from .belief import Box
from .contraction import Contracted, contract
from .gauges import bent
from .ids import MEAN, OFFSET_PRIOR, IdRows
from .kernels import Singles, dot, find, inlined, kernel, mixed, step
from .lanes import CAP, CENTRE, LANES, OWN, RADIUS, ROWS, bonus, correct, finish
from .probit import REACH, chance, clipped
from .tokens import TokenRows

_ZERO: int = np.int64(0)  # pyright: ignore  # a literal 0 would compile a kernel of its own
_CHUNK = 4_096
_SLACK = 1e-3  # above the rounding error of a bound


class Chunk(NamedTuple):
    """Some candidates. The first four arrays have a row for each arm, and the rest one for each of `rows`."""

    encoded: Singles
    keys: Keys
    tokens: Keys
    lifts: Singles  # added to the mean of η; empty for none
    rows: Rows
    id_rows: Rows  # -1 for an untried id
    bounds: Singles  # on the score, if the id is untried


@inlined
def _lead(at: Contracted, ids: IdRows, row: int, radius: float) -> float:
    """The most that an id's own weights can add to the bound of an untried id."""
    m, line = len(ids.prior), ids.values[row]
    offset, slopes = abs(line[MEAN + m]), at.untried - ids.prior[0]
    variance = min(offset + 2 * np.sqrt(offset * slopes), line[OFFSET_PRIOR]) - ids.prior[0]
    more = bonus(np.float32(variance), np.float32(radius), at.horizon) if variance > 0 else 0.0
    return dot(line[MEAN : MEAN + m], at.u) + float(more)


@step
def _screen(at: Contracted, radius: float, out: Singles) -> None:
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
def _sift(rows: Rows, bounds: Singles, least: float, out: Rows) -> int:
    """Keep the rows whose bound reaches `least`, and move their bounds to the front, with no branch to
    mispredict. The bounds run from the first row to the last.
    """
    count, first, bar = np.uint64(0), rows[0], np.float32(least)
    for arm in rows:
        out[count], bounds[count] = arm, bounds[np.uint64(arm - first)]
        count += np.uint64(bounds[count] >= bar)
    return np.int64(count)  # pyright: ignore[reportReturnType]


@step
def _line_up(
    at: Contracted, ids: IdRows, chunk: Chunk, tried: bool, bar: float, radius: float, queue: Rows
) -> int:
    """Queue the places of the tried or the untried candidates that may reach `bar`. Gives their number."""
    count, is_open = np.uint64(0), bar <= -REACH
    for place in range(len(chunk.rows)):
        row, queue[count] = chunk.id_rows[place], place
        if not tried:
            count += np.uint64((row < 0) & (is_open | (chunk.bounds[place] >= bar)))
        elif row >= 0 and (is_open or chunk.bounds[place] + _lead(at, ids, row, radius) >= bar):
            count += np.uint64(1)
    return np.int64(count)  # pyright: ignore[reportReturnType]


@step
def _fill(
    at: Contracted,
    ids: IdRows,
    item_rows: TokenRows,
    chunk: Chunk,
    places: Rows,
    z: Singles,
    lanes: Singles,
    scratch: Floats,
) -> None:
    """Give the candidate at each of `places` a lane."""
    d = len(at.slopes)
    for lane in range(len(places)):
        place: int = places[lane]
        arm = np.uint64(chunk.rows[place])
        v, row = chunk.encoded[arm], chunk.id_rows[place]
        mean, own, cap = 0.0, 0.0, at.flat + at.steep * v[d]
        if v[d + 1]:
            mean, own = tokens.predict(item_rows, chunk.tokens[arm], at.u, scratch)
        if len(chunk.lifts):
            mean += chunk.lifts[arm]
        for k in range(len(at.doubts)):
            own, cap = own + at.doubts[k] * v[k] * v[k], cap - at.doubts[k] * v[k] * v[k]
        for k in range(d):
            z[k, lane] = v[k]
        more = correct(at, ids, row, z, np.uint64(lane)) if row >= 0 else (0.0, at.untried)
        lanes[CENTRE, lane], lanes[OWN, lane], lanes[CAP, lane] = mean + more[0], own + more[1], cap


@inlined
def _raise_bar(best: Floats, value: float) -> None:
    """`best` holds the highest values so far, in ascending order."""
    place = 0
    while place + 1 < len(best) and best[place + 1] < value:
        best[place] = best[place + 1]
        place += 1
    best[place] = value


@kernel
def score(
    box: Box,
    context_numbers: Singles,
    context_tokens: Keys,
    context_places: Rows,
    encoded: Singles,
    keys: Keys,
    arm_tokens: Keys,
    lifts: Singles,
    rows: Rows,
    top: int,
    radius: float,
    horizon: float,
    jitter: float,
    salt: np.uint64,
) -> tuple[Rows, Floats, Floats]:
    """The rows that are among the `top` best, their estimates and their scores.

    Each arm's radius is cut at random, by up to the share `jitter`.
    """
    context, _, weights, covariance, ids, context_rows, item_rows, gauges, _ = box.belief
    u = encode(context, context_numbers, context_tokens, context_places)[0]
    at = contract(weights, covariance, ids.prior, context_rows, gauges, u, context_tokens[0], horizon)
    count, is_pruned, d = len(rows), top < len(rows), len(at.slopes)
    found, estimates, scores = np.empty(count, np.intp), np.empty(count), np.empty(count)
    best, screen = np.empty(top if is_pruned else 1), np.empty(d + 2, np.float32)
    for i in range(len(best)):
        best[i] = -REACH
    _screen(at, radius, screen)
    lead = 0.0 if is_pruned and count > max(_CHUNK, 8 * len(ids.keys)) else np.inf
    for row in range(0 if lead else len(ids.keys)):
        lead = max(lead, _lead(at, ids, row, radius))
    z, lanes = np.zeros((at.root.shape[1], LANES), np.float32), np.zeros((ROWS, LANES), np.float32)
    work, scratch, done = np.empty((2, min(count, _CHUNK)), np.intp), np.empty((2, len(u))), _ZERO

    for start in range(0, count, _CHUNK):
        part = rows[start : start + _CHUNK]
        first, end = part[0], part[-1] + 1
        bounds = np.zeros(end - first, np.float32)
        if is_pruned:
            np.dot(encoded[first:end], screen, bounds)
            for i in range(len(bounds) if len(lifts) else 0):
                bounds[i] += lifts[first + i]
        size = _sift(part, bounds, best[0] - lead if best[0] > -REACH else -np.inf, found[done:])
        chunk = Chunk(encoded, keys, arm_tokens, lifts, found[done : done + size], work[0], bounds)
        for place, arm in enumerate(chunk.rows):
            chunk.id_rows[place] = find(ids.buckets, ids.keys, keys[np.uint64(arm)])
            scores[np.uint64(done + place)] = -np.inf
        for tried in (True, False):  # the tried ones raise the bar fastest
            queue = work[1, : _line_up(at, ids, chunk, tried, best[0], radius, work[1])]
            for block in range(0, len(queue), LANES):
                places = queue[block : block + LANES]
                _fill(at, ids, item_rows, chunk, places, z, lanes, scratch)
                for lane in range(LANES):
                    lanes[RADIUS, lane] = radius
                for lane in range(len(places) if jitter else 0):
                    lot = mixed(np.uint64(keys[chunk.rows[places[lane]]]) ^ salt) >> np.uint64(40)
                    lanes[RADIUS, lane] = radius * (1 - jitter * np.int64(lot) / 2**24)
                finish(at, gauges, len(at.root) if tried else d, z, lanes)
                for lane, place in enumerate(places):
                    value = scores[done + place] = clipped(np.float64(lanes[RADIUS, lane]))
                    estimates[done + place] = lanes[CENTRE, lane]
                    if is_pruned and value > best[0]:
                        _raise_bar(best, value)
        done += size

    # Variance that earns no bonus still lifts a low estimate. It lifts all low scores too, in their order.
    kept, shrink = np.uint64(0), 1 / np.sqrt(1 + 3 * (at.common + at.routine))
    for i in range(done):
        if scores[i] >= best[0]:
            found[kept], estimates[kept] = found[i], chance(estimates[i])
            linked = bent(gauges, scores[i])[0]
            scores[kept] = chance(max(linked, linked * shrink))
            kept += np.uint64(1)
    return found[:kept], estimates[:kept], scores[:kept]
