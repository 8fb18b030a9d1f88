"""The posterior of η for each candidate, and its optimistic value.

The posterior is contracted with the context once. The candidates that pass screening are scored in lanes.
"""

from typing import NamedTuple

import numpy as np

from ...numeric.arrays import Floats, Keys, Rows
from ...numeric.kernels import Singles, find, inlined, kernel, mixed, row_of, step
from ..coordinates.basis import encode
from ..exploration import bonus
from ..posterior import regimes, tokens
from ..posterior.ids import OFFSET_PRIOR, IdRows
from ..posterior.probit import REACH, chance, clipped
from ..posterior.regimes import BEGAN_AT, SHIFT
from ..posterior.scalars import Scalars, bent
from ..posterior.tokens import TokenRows
from . import screening
from .belief import Box
from .contraction import Contracted, contract
from .lanes import CEILING, CENTRE, LANES, ROWS, VARIANCE, correct, finish

_ZERO: int = np.int64(0)  # pyright: ignore  # a literal 0 would compile a kernel of its own
_CHUNK, _MANY, _SCOUTS = 2**17, 4_096, 128


class Chunk(NamedTuple):
    """Some candidates. The first arrays have a row for each arm, and the rest one for each of `rows`."""

    encoded: Singles
    keys: Keys
    spans: Rows
    pool: Keys
    lifts: Singles  # added to the mean of η; empty for none
    rows: Rows
    id_rows: Rows  # -1 for an untried id
    bounds: Singles  # on the score, if the id is untried
    estimates: Floats
    scores: Floats  # as η
    variances: Floats


class Block(NamedTuple):
    """Room for the candidates that are being scored side by side."""

    places: Rows  # in their chunk
    z: Singles  # (coordinates, lanes)
    lanes: Singles
    scratch: Floats


@step
def _line_up(
    at: Contracted, ids: IdRows, chunk: Chunk, start: int, tried: bool, bar: float, out: Rows
) -> tuple[int, int]:
    """Fill `out` with the places, from `start` on, of the tried or else the untried candidates that may reach
    `bar`. Gives the place to go on from, and their number.
    """
    count, place = np.uint64(0), np.uint64(start)
    while place < len(chunk.rows) and count < LANES:
        row, bound, out[count] = chunk.id_rows[place], chunk.bounds[place], place
        if not tried:  # with no branch to mispredict
            count += np.uint64((row < 0) & (bound >= bar))
        elif row >= 0 and (bar == -np.inf or bound + screening.lead(at, ids, row) >= bar):
            count += np.uint64(1)
        place += np.uint64(1)
    return np.int64(place), np.int64(count)  # pyright: ignore[reportReturnType]


@step
def _fill(at: Contracted, ids: IdRows, item_rows: TokenRows, chunk: Chunk, block: Block, count: int) -> None:
    """Give each of the block's first `count` candidates its lane."""
    (places, z, lanes, scratch), d = block, len(at.slopes)
    for lane in range(count):
        place = np.uint64(places[lane])
        arm = np.uint64(chunk.rows[place])
        v, row = chunk.encoded[arm], int(chunk.id_rows[place])
        mean, variance, ceiling = 0.0, 0.0, at.steep * v[d]
        if v[d + 1]:
            mean, variance = tokens.predict(
                item_rows, row_of(chunk.spans, chunk.pool, chunk.rows[place]), at.u, scratch
            )
            ceiling += variance
        if len(chunk.lifts):
            mean += chunk.lifts[arm]
        for k in range(len(at.doubts)):
            variance += at.doubts[k] * v[k] * v[k]
        for k in range(d):
            z[k, lane], ceiling = v[k], ceiling + at.ceiling[k] * v[k]
        own = 0.0, at.untried
        if row >= 0:
            own = correct(at, ids, row, z, np.uint64(lane))
            ceiling += ids.values[row, OFFSET_PRIOR] - ids.prior[0]
        lanes[CENTRE, lane], lanes[VARIANCE, lane], lanes[CEILING, lane] = (
            mean + own[0],
            variance + own[1],
            ceiling,
        )


@inlined
def _predict(scalars: Scalars, eta: float, variance: float) -> float:
    linked, slope, _ = bent(scalars, eta)
    return chance(linked / np.sqrt(1 + slope * slope * variance))


@inlined
def _estimate(scalars: Scalars, ids: IdRows, row: int, eta: float, variance: float) -> float:
    """The chance of success. For an id in an unusual spell, that is the mean over its regimes."""
    if row < 0 or not ids.values[row, BEGAN_AT]:
        return _predict(scalars, eta, variance)
    total, line = 0.0, ids.values[row]
    for regime in range(regimes.COUNT):
        total += line[regime] * _predict(scalars, eta - line[SHIFT] + regimes.OFFSETS[regime], variance)
    return total


@inlined
def _bar(best: Floats) -> float:
    """The score that a candidate must reach. Scores are clipped, so all reach the lowest."""
    return best[0] if len(best) and best[0] > -REACH else -np.inf


@inlined
def _raise_bar(best: Floats, value: float) -> None:
    """`best` holds the highest values so far, in ascending order."""
    place = 0
    while place + 1 < len(best) and best[place + 1] < value:
        best[place] = best[place + 1]
        place += 1
    best[place] = value


@step
def _score_chunk(
    at: Contracted,
    ids: IdRows,
    item_rows: TokenRows,
    scalars: Scalars,
    level: float,
    chunk: Chunk,
    block: Block,
    best: Floats,
    jitter: float,
    salt: np.uint64,
) -> None:
    """Score the candidates that may be among the `best`, or all if that is empty. The others score −∞."""
    places, z, lanes, _ = block
    for place, arm in enumerate(chunk.rows):
        chunk.id_rows[place] = find(ids.buckets, ids.keys, chunk.keys[np.uint64(arm)])
        chunk.scores[place] = -np.inf
    for tried in (True, False):  # the tried ones raise the bar fastest
        start = _ZERO
        while start < len(chunk.rows):
            start, count = _line_up(at, ids, chunk, start, tried, _bar(best), places)
            if count:
                _fill(at, ids, item_rows, chunk, block, count)
                finish(at, len(at.root) if tried else len(at.slopes), z, lanes)
            for lane in range(count):
                place, r = np.uint64(places[lane]), at.radius
                mean, variance = np.float64(lanes[CENTRE, lane]), np.float64(lanes[VARIANCE, lane])
                if jitter:
                    lot = mixed(np.uint64(chunk.keys[chunk.rows[place]]) ^ salt) >> np.uint64(40)
                    r *= 1 - jitter * np.int64(lot) / 2**24
                # The ceiling binds only if an id's features have changed. It keeps the top k exact then.
                doubt = max(min(variance, lanes[CEILING, lane]), 0.0)
                value = chunk.scores[place] = clipped(mean + bonus(doubt, r, at.horizon))
                if value >= _bar(best):
                    row, chunk.variances[place] = chunk.id_rows[place], variance
                    chunk.estimates[place] = _estimate(scalars, ids, row, mean + level, variance + at.common)
                    if len(best):
                        _raise_bar(best, value)


@step
def _keep(rows: Rows, estimates: Floats, scores: Floats, start: int, bar: float) -> int:
    """From `start` on, close up over the candidates below `bar`. Gives the number that is left."""
    if bar == -np.inf:
        return len(rows)
    kept = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(len(rows))):
        if scores[i] >= bar:
            rows[kept], estimates[kept], scores[kept] = rows[i], estimates[i], scores[i]
            kept += np.uint64(1)
    return np.int64(kept)  # pyright: ignore[reportReturnType]


@kernel
def score(
    box: Box,
    context_numbers: Singles,
    context_spans: Rows,
    context_pool: Keys,
    context_places: Rows,
    encoded: Singles,
    keys: Keys,
    spans: Rows,
    pool: Keys,
    lifts: Singles,
    rows: Rows,
    top: int,
    radius: float,
    horizon: float,
    jitter: float,
    salt: np.uint64,
) -> tuple[Rows, Floats, Floats, Floats]:
    """The rows that are among the `top` best, their estimates, their scores, and if all are, η's variances.

    Each arm's radius is cut at random, by up to the share `jitter`.
    """
    context, _, weights, covariance, ids, context_rows, item_rows, records, level = box.belief
    scalars, offset = records[0], level[SHIFT]
    u = encode(context, context_numbers, context_spans, context_pool, context_places)[0]
    context_tokens = row_of(context_spans, context_pool, 0)
    at = contract(weights, covariance, ids.prior, context_rows, u, context_tokens, radius, horizon)
    count, screen = len(rows), np.empty(encoded.shape[1], np.float32)
    room = np.empty((6, count))  # the allocator keeps one large piece for the next call, but not several
    estimates, scores, found, id_rows = room[0], room[1], room[2].view(np.intp), room[3].view(np.intp)
    bounds, variances = room[4].view(np.float32), room[5]
    z, lanes = np.zeros((at.root.shape[1], LANES), np.float32), np.zeros((ROWS, LANES), np.float32)
    block = Block(np.empty(LANES, np.intp), z, lanes, np.empty((2, len(u))))
    best = np.empty(top if top < count else 0)
    for i in range(len(best)):
        best[i] = -REACH
    screening.screen(at, screen)
    # The most that any id can add to its bound, where that saves more than it costs to find.
    lead = 0.0 if len(best) and count > max(_MANY, 8 * len(ids.keys)) else np.inf
    for row in range(0 if lead else len(ids.keys)):
        lead = max(lead, screening.lead(at, ids, row))

    done = _ZERO
    for start in range(0, count, _CHUNK):
        part = rows[start : start + _CHUNK]
        if len(best):
            screening.bound(encoded, part, screen, bounds)
            for i in range(len(part) if len(lifts) else 0):
                bounds[i] += lifts[part[i]]
        for i in range(0 if len(best) else len(part)):
            bounds[i] = 0
        if not start and count > _MANY and 0 < len(best) < _SCOUTS:  # a few promising ones set a first bar
            scouts, hopes = screening.promising(part, bounds, _SCOUTS)
            results = estimates, scores, variances
            chunk = Chunk(encoded, keys, spans, pool, lifts, scouts, id_rows, hopes, *results)
            _score_chunk(at, ids, item_rows, scalars, offset, chunk, block, best, jitter, salt)
            for i in range(len(best)):
                best[i] = best[0]
        end = done + screening.sift(part, bounds, _bar(best) - lead, found[done:])
        results = estimates[done:], scores[done:], variances[done:]
        chunk = Chunk(encoded, keys, spans, pool, lifts, found[done:end], id_rows, bounds, *results)
        _score_chunk(at, ids, item_rows, scalars, offset, chunk, block, best, jitter, salt)
        done = _keep(found[:end], estimates, scores, done, _bar(best))

    # A score counts on a fallen level to recover. The common variance lifts low scores as it does estimates.
    kept, shrink = _keep(found[:done], estimates, scores, _ZERO, _bar(best)), 1 / np.sqrt(1 + at.common)
    for i in range(kept):
        linked = bent(scalars, scores[i] + max(offset, 0.0))[0]
        scores[i] = chance(max(linked, linked * shrink))
    return found[:kept], estimates[:kept], scores[:kept], variances[:kept]
