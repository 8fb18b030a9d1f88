"""The posterior of η for each candidate, and its optimistic value.

The posterior is contracted with the context once. The candidates that pass screening are scored in lanes.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Keys, Rows
from . import screening, tokens
from .basis import encode
from .belief import Box
from .contraction import Contracted, contract
from .gauges import bent
from .ids import IdRows
from .kernels import Singles, find, inlined, kernel, mixed, step
from .lanes import CAP, CENTRE, LANES, OWN, RADIUS, ROWS, correct, finish
from .probit import REACH, chance, clipped
from .tokens import TokenRows

_ZERO: int = np.int64(0)  # pyright: ignore  # a literal 0 would compile a kernel of its own
_CHUNK, _MANY, _SCOUTS = 2**17, 4_096, 128


class Chunk(NamedTuple):
    """Some candidates. The first four arrays have a row for each arm, and the rest one for each of `rows`."""

    encoded: Singles
    keys: Keys
    tokens: Keys
    lifts: Singles  # added to the mean of η; empty for none
    rows: Rows
    id_rows: Rows  # -1 for an untried id
    bounds: Singles  # on the score, if the id is untried
    estimates: Floats  # as probits
    scores: Floats


class Block(NamedTuple):
    """Room for the candidates that are being scored side by side."""

    places: Rows  # in their chunk
    z: Singles  # (coordinates, lanes)
    lanes: Singles
    scratch: Floats


@step
def _line_up(
    at: Contracted, ids: IdRows, chunk: Chunk, start: int, tried: bool, bar: float, radius: float, out: Rows
) -> tuple[int, int]:
    """Fill `out` with the places, from `start` on, of the tried or else the untried candidates that may reach
    `bar`. Gives the place to go on from, and their number.
    """
    count, place = np.uint64(0), np.uint64(start)
    while place < len(chunk.rows) and count < LANES:
        row, bound, out[count] = chunk.id_rows[place], chunk.bounds[place], place
        if not tried:  # with no branch to mispredict
            count += np.uint64((row < 0) & (bound >= bar))
        elif row >= 0 and (bar == -np.inf or bound + screening.lead(at, ids, row, radius) >= bar):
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
    gauges: Floats,
    chunk: Chunk,
    block: Block,
    best: Floats,
    radius: float,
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
            start, count = _line_up(at, ids, chunk, start, tried, _bar(best), radius, places)
            if count:
                _fill(at, ids, item_rows, chunk, block, count)
                for lane in range(LANES):
                    lanes[RADIUS, lane] = radius
                for lane in range(count if jitter else 0):
                    lot = mixed(np.uint64(chunk.keys[chunk.rows[places[lane]]]) ^ salt) >> np.uint64(40)
                    lanes[RADIUS, lane] = radius * (1 - jitter * np.int64(lot) / 2**24)
                finish(at, gauges, len(at.root) if tried else len(at.slopes), z, lanes)
            for lane in range(count):
                place, value = np.uint64(places[lane]), clipped(np.float64(lanes[RADIUS, lane]))
                chunk.estimates[place], chunk.scores[place] = lanes[CENTRE, lane], value
                if len(best) and value > best[0]:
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
    count, screen = len(rows), np.empty(encoded.shape[1], np.float32)
    room = np.empty((5, count))  # the allocator keeps one large piece for the next call, but not several
    estimates, scores, found, id_rows = room[0], room[1], room[2].view(np.intp), room[3].view(np.intp)
    bounds = room[4].view(np.float32)
    z, lanes = np.zeros((at.root.shape[1], LANES), np.float32), np.zeros((ROWS, LANES), np.float32)
    block = Block(np.empty(LANES, np.intp), z, lanes, np.empty((2, len(u))))
    best = np.empty(top if top < count else 0)
    for i in range(len(best)):
        best[i] = -REACH
    screening.screen(at, radius, screen)
    # The most that any id can add to its bound, where that saves more than it costs to find.
    lead = 0.0 if len(best) and count > max(_MANY, 8 * len(ids.keys)) else np.inf
    for row in range(0 if lead else len(ids.keys)):
        lead = max(lead, screening.lead(at, ids, row, radius))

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
            chunk = Chunk(encoded, keys, arm_tokens, lifts, scouts, id_rows, hopes, estimates, scores)
            _score_chunk(at, ids, item_rows, gauges, chunk, block, best, radius, jitter, salt)
            for i in range(len(best)):
                best[i] = best[0]
        end = done + screening.sift(part, bounds, _bar(best) - lead, found[done:])
        results = estimates[done:], scores[done:]
        chunk = Chunk(encoded, keys, arm_tokens, lifts, found[done:end], id_rows, bounds, *results)
        _score_chunk(at, ids, item_rows, gauges, chunk, block, best, radius, jitter, salt)
        done = _keep(found[:end], estimates, scores, done, _bar(best))

    # Variance that earns no bonus still lifts a low estimate. It lifts all low scores too, in their order.
    shrink = 1 / np.sqrt(1 + 3 * (at.common + at.routine))
    kept = _keep(found[:done], estimates, scores, _ZERO, _bar(best))
    for i in range(kept):
        linked = bent(gauges, scores[i])[0]
        estimates[i], scores[i] = chance(estimates[i]), chance(max(linked, linked * shrink))
    return found[:kept], estimates[:kept], scores[:kept]
