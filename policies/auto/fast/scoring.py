"""The posterior of η for each candidate, and its optimistic value.

The posterior is contracted with the context once. A candidate must pass screening, and then a closer bound,
before it is scored in a lane.
"""

from typing import NamedTuple

import numpy as np

from ...numeric.arrays import Floats, Keys, Rows
from ...numeric.kernels import Buckets, Singles, find, inlined, kernel, mixed, row_of, step
from ..coordinates.basis import encode
from ..exploration import bonus
from ..posterior import regimes
from ..posterior.ids import OFFSET_PRIOR, IdRows
from ..posterior.probit import REACH, chance
from ..posterior.regimes import BEGAN_AT, SHIFT
from ..posterior.scalars import Scalars, bent
from ..posterior.tokens import TokenRows
from . import screening
from .belief import Box
from .columns import Numerals
from .contraction import Contracted, contract
from .lanes import CEILING, CENTRE, LANES, ROWS, VARIANCE, correct, finish
from .merit import MARGIN, Link, eta_below, merit_of, raise_bar, score_of
from .screening import SLACK, Candidates, Index
from .sifting import promising, sift

_ZERO: int = np.int64(0)  # pyright: ignore  # a literal 0 would compile a kernel of its own
_PROBES = 16  # candidates that say where the tangent should touch
_ESTIMATE, _ETA, _VARIANCE, _MERIT = range(4)


class Block(NamedTuple):
    """Room for the candidates that are being scored side by side: first the untried ones, then the tried."""

    places: Rows  # (2, lanes), among the rows
    id_rows: Rows  # (2, lanes)
    z: Singles  # (2, coordinates, lanes)
    lanes: Singles  # (2, ROWS, lanes)


class Race(NamedTuple):
    """A heap of the highest merits so far, which start at the floor, and what decides them."""

    best: Floats  # empty if all are wanted
    link: Link
    jitter: float
    salt: np.uint64


@inlined
def _outline(
    at: Contracted, table: TokenRows, arms: Candidates, arm: int
) -> tuple[float, float, float, float]:
    """If the id is untried: η's mean, a ceiling on its variance, and the part of each that is not W's."""
    shared, ceiling = at.base, np.float64(at.ceiling[0])
    mean, variance = np.float64(arms.lifts[arm]) if len(arms.lifts) else 0.0, 0.0
    for k in range(len(arms.numbers)):
        j, x = np.uint64(at.first_number + k), np.float64(arms.numbers[k, np.uint64(arm)])
        shared, ceiling = shared + at.slopes[j] * x, ceiling + x * (at.ceiling[j] + at.steep[j] * x)
    for token in row_of(arms.spans, arms.pool, arm):
        k = 1 + find(table.frequent_buckets, table.frequent, token)
        if k:
            shared, ceiling = shared + at.slopes[k], ceiling + at.ceiling[k] + at.steep[k]
        else:
            more = screening.rare_token(at, table, token, find(table.buckets, table.keys, token))
            mean, variance = mean + more[0], variance + more[1]
    return shared + mean, max(ceiling + variance, 0.0), mean, variance


@inlined
def _spell_out(
    at: Contracted, table: TokenRows, arms: Candidates, arm: int, z: Singles, lane: np.uint64
) -> float:
    """Write the arm's ψ into its lane. Gives the variance that the context's rare tokens add."""
    for k in range(at.first_number):
        z[k, lane] = at.origin[k]
    for token in row_of(arms.spans, arms.pool, arm):
        k = 1 + find(table.frequent_buckets, table.frequent, token)
        if k:
            z[k, lane] = at.origin[k] + 1
    for k in range(len(arms.numbers)):
        z[np.uint64(at.first_number + k), lane] = arms.numbers[k, np.uint64(arm)]
    z[len(at.slopes) - 1, lane], variance = 0, 0.0
    for k in range(len(at.doubts)):
        variance += at.doubts[k] * z[k, lane] * z[k, lane]
    return variance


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


@step
def _score_block(
    at: Contracted,
    ids: IdRows,
    scalars: Scalars,
    arms: Candidates,
    race: Race,
    block: Block,
    tried: int,
    count: int,
    rows: Rows,
    results: Floats,
) -> None:
    lanes, best, link = block.lanes[tried], race.best, race.link
    finish(at, len(at.root) if tried else len(at.slopes), block.z[tried], lanes)
    for lane in range(count):
        place, r = np.uint64(block.places[tried, lane]), at.radius
        arm, mean, variance = rows[place], np.float64(lanes[CENTRE, lane]), np.float64(lanes[VARIANCE, lane])
        if race.jitter:
            lot = mixed(np.uint64(arms.keys[arm]) ^ race.salt) >> np.uint64(40)
            r *= 1 - race.jitter * np.int64(lot) / 2**24
        # The ceiling binds only if an id's features have changed. It keeps the top k exact then.
        eta = mean + bonus(max(min(variance, lanes[CEILING, lane]), 0.0), r, at.horizon)
        if len(best):
            results[place, _MERIT] = merit_of(scalars, link, arms.values, arms.costs, arm, eta, MARGIN)
            if results[place, _MERIT] < best[0]:
                continue
            raise_bar(best, merit_of(scalars, link, arms.values, arms.costs, arm, eta, -MARGIN))
        estimate = _estimate(
            scalars, ids, block.id_rows[tried, lane], mean + link.level, variance + at.common
        )
        results[place, _ESTIMATE], results[place, _ETA], results[place, _VARIANCE] = estimate, eta, variance


@step
def _score_rows(
    at: Contracted,
    ids: IdRows,
    item_rows: TokenRows,
    scalars: Scalars,
    arms: Candidates,
    race: Race,
    block: Block,
    rows: Rows,
    results: Floats,
) -> None:
    """Fill in the results of those that may be among the best. The merit of the others is below the bar."""
    waiting = waiting_tried = _ZERO
    for place, arm in enumerate(rows):
        whole, ceiling, mean, variance = _outline(at, item_rows, arms, arm)
        row = find(ids.buckets, ids.keys, arms.keys[np.uint64(arm)])
        if row >= 0:
            whole += screening.own_mean(at, ids, row)
            ceiling += ids.values[row, OFFSET_PRIOR] - ids.prior[0]
        if len(race.best):
            hope, results[place, _MERIT] = whole + bonus(ceiling, at.radius, at.horizon) + SLACK, -np.inf
            if merit_of(scalars, race.link, arms.values, arms.costs, arm, hope, MARGIN) < race.best[0]:
                continue

        tried = int(row >= 0)
        lane, z, lanes = np.uint64(waiting_tried if tried else waiting), block.z[tried], block.lanes[tried]
        variance += _spell_out(at, item_rows, arms, arm, z, lane)
        own = correct(at, ids, row, z, lane) if tried else (0.0, at.untried)
        lanes[CENTRE, lane], lanes[VARIANCE, lane] = mean + own[0], variance + own[1]
        lanes[CEILING, lane], block.places[tried, lane], block.id_rows[tried, lane] = ceiling, place, row
        count = (waiting_tried if tried else waiting) + 1
        if count == LANES:
            _score_block(at, ids, scalars, arms, race, block, tried, count, rows, results)
        waiting, waiting_tried = (waiting, count % LANES) if tried else (count % LANES, waiting_tried)
    for tried, count in enumerate((waiting, waiting_tried)):
        if count:
            _score_block(at, ids, scalars, arms, race, block, tried, count, rows, results)


@step
def _telling_variance(at: Contracted, item_rows: TokenRows, arms: Candidates, rows: Rows) -> float:
    """That of the most hopeful among a few candidates."""
    variance, most = 0.0, -np.inf
    for probe in range(_PROBES):
        mean, ceiling, _, _ = _outline(at, item_rows, arms, rows[probe * len(rows) // _PROBES])
        hope = mean + bonus(ceiling, at.radius, at.horizon)
        variance, most = (ceiling, hope) if hope > most else (variance, most)
    return max(variance, 1e-9)


@kernel
def score(
    box: Box,
    context_numbers: Singles,
    context_spans: Rows,
    context_pool: Keys,
    context_places: Rows,
    candidates: tuple[Singles, Keys, Rows, Keys, Singles, Floats, Floats],
    indexes: tuple[Singles, Numerals, int, Buckets, Keys, Buckets, Keys, Floats],
    rows: Rows,
    top: int,
    is_screened: bool,
    floor: float,
    slope: float,
    shift: float,
    radius: float,
    horizon: float,
    jitter: float,
    salt: np.uint64,
) -> tuple[Rows, Floats, Floats, Floats]:
    """The rows that are among the `top` best, with their estimates, their scores and the variances of η.

    With a `top` of 0 these are all rows, in order. Each arm's radius is cut at random, by up to `jitter`.
    """
    context, item, weights, covariance, ids, context_rows, item_rows, records, level = box.belief
    scalars, arms = records[0], Candidates(*candidates)
    u = encode(context, context_numbers, context_spans, context_pool, context_places)[0]
    origin = item.blank[: len(item.blank) - len(arms.numbers) - 1]
    context_tokens = row_of(context_spans, context_pool, 0)
    at = contract(weights, covariance, ids.prior, context_rows, u, context_tokens, origin, radius, horizon)
    link, best = Link(level[SHIFT], 1 / np.sqrt(1 + at.common), slope, shift), np.empty(top)
    floor = floor if len(arms.values) else eta_below(scalars, link, floor)
    for i in range(top):
        best[i] = floor
    race, places = Race(best, link, jitter, salt), np.empty((2, 2, LANES), np.intp)
    z, lanes = np.zeros((2, at.root.shape[1], LANES), np.float32), np.zeros((2, ROWS, LANES), np.float32)
    block = Block(places[0], places[1], z, lanes)

    found, results = np.empty(len(rows) + 1, np.intp), np.empty((len(rows), 4))
    bounds, done, high = np.empty(0, np.float32), _ZERO, np.float32(np.inf)
    if is_screened:
        variance = _telling_variance(at, item_rows, arms, rows)
        index = Index(*indexes)
        rows, bounds = screening.bounds(at, ids, item_rows, scalars, link, arms, index, rows, variance, floor)
    for turn in range(1 + is_screened):  # the most promising ones set a bar for the rest
        if is_screened:
            low = best[0] if len(arms.values) or best[0] > -REACH else -np.inf  # any η is clipped to that
            low = np.float32(low if turn else promising(bounds, top + top // 2 + 8, low))
            count, high = sift(rows, bounds, low, high, found[done:]) if low < high else _ZERO, low
        else:
            for i, row in enumerate(rows):
                found[i] = row
            count = len(rows)
        _score_rows(
            at, ids, item_rows, scalars, arms, race, block, found[done : done + count], results[done:]
        )
        done += count

    kept, out = 0, np.empty((3, done))
    for i, line in enumerate(results[:done]):
        if not top or line[_MERIT] >= best[0]:
            found[kept], out[0, kept], out[2, kept] = found[i], line[_ESTIMATE], line[_VARIANCE]
            out[1, kept], kept = score_of(scalars, link, line[_ETA]), kept + 1
    return found[:kept], out[0, :kept], out[1, :kept], out[2, :kept]
