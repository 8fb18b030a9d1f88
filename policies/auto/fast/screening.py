"""A cheap bound on each candidate's merit, which rules out most of them before any variance is computed.

The bonus is replaced by a tangent, so that each number, token and id adds a term of its own to the bound.
"""

from typing import NamedTuple

import numpy as np

from ...numeric.arrays import Floats, Keys, Rows
from ...numeric.kernels import Buckets, Singles, dot, find, inlined, kernel, step
from ..exploration import bonus, bonus_slope
from ..posterior.ids import MEAN, OFFSET_PRIOR, IdRows
from ..posterior.probit import REACH
from ..posterior.regimes import SHIFT
from ..posterior.scalars import Scalars
from ..posterior.tokens import EVIDENCE, TokenRows, _name  # pyright: ignore[reportPrivateUsage]
from .columns import ABSENT, FIRST_TOKEN, TOO_MANY, Numerals
from .contraction import Contracted
from .merit import MARGIN, Link, raise_bar, ranked_chance

SLACK = 1e-3  # above the rounding error of a bound
_RUN = 2_048  # arms whose sums stay in the cache, column after column
_STEPS = 256  # of η, in a table of chances


class Candidates(NamedTuple):
    """Each array has an entry for each arm. The last three may be empty."""

    numbers: Singles  # in columns
    keys: Keys
    spans: Rows
    pool: Keys
    lifts: Singles  # added to the mean of η
    values: Floats
    costs: Floats


class Index(NamedTuple):
    """What screening needs beside that."""

    ranges: Singles  # of the numbers
    tokens: Numerals  # in columns
    most_tokens: int  # of one arm
    token_buckets: Buckets
    token_keys: Keys
    key_buckets: Buckets  # from here on, a `KeyIndex` that may be empty
    keys: Keys
    key_rows: Floats


@inlined
def own_mean(at: Contracted, ids: IdRows, row: int) -> float:
    line = ids.values[row]
    return dot(line[MEAN : MEAN + len(ids.prior)], at.u) + line[SHIFT]


@inlined
def _lead(at: Contracted, ids: IdRows, row: int) -> float:
    """The most that an id's own weights can add to the bound of an untried id."""
    wider = ids.values[row, OFFSET_PRIOR] - ids.prior[0]  # for a newcomer
    return own_mean(at, ids, row) + (bonus(wider, at.radius, at.horizon) if wider > 0 else 0.0)


@step
def rare_token(at: Contracted, table: TokenRows, token: np.uint64, row: int) -> tuple[float, float]:
    """The mean and variance that it adds to η. `row` is its row, or -1."""
    prior, u = table.prior[_name(token)], at.u
    precisions, pulls = table.values[row, EVIDENCE:], table.values[row, EVIDENCE + len(prior) :]
    mean = variance = 0.0
    for j in range(len(prior)):
        part = u[j] * prior[j] / (1 + prior[j] * precisions[j])
        mean, variance = mean + part * pulls[j], variance + part * u[j]
    return mean, variance


@kernel
def _token_terms(at: Contracted, table: TokenRows, index: Index, tangent: float) -> Singles:
    """By the numbers that the columns of tokens hold."""
    terms, untried = np.empty(FIRST_TOKEN + len(index.token_keys), np.float32), np.empty(len(table.prior))
    for name in range(len(untried)):
        untried[name] = -1.0
    terms[ABSENT], terms[TOO_MANY] = 0, 1e6
    for slot, token in enumerate(index.token_keys):
        row, name = find(table.buckets, table.keys, token), _name(token)
        if row >= 0 or untried[name] < 0:
            mean, variance = rare_token(at, table, token, row)
            untried[name] = untried[name] if row >= 0 else variance
        else:
            mean, variance = 0.0, untried[name]
        terms[FIRST_TOKEN + slot] = mean + tangent * variance
    for k in range(1, at.first_number):
        slot = find(index.token_buckets, index.token_keys, table.frequent[k - 1])
        if slot >= 0:
            terms[FIRST_TOKEN + slot] = at.slopes[k] + tangent * (at.ceiling[k] + at.steep[k])
    return terms


@step
def _add_terms(
    at: Contracted,
    numbers: Singles,
    index: Index,
    terms: Singles,
    tangent: float,
    base: float,
    rows: Rows,
    out: Singles,
) -> None:
    """`base` plus the terms of the numbers and tokens, for these `rows` or, with none, for the first arms."""
    for start in range(0, len(out), _RUN):
        sums, picks, constant = out[start : start + _RUN], rows[start : start + _RUN], np.float32(base)
        for i in range(len(sums)):
            sums[i] = 0
        for k in range(len(numbers)):
            j, column = at.first_number + k, numbers[k, 0 if len(rows) else start :]
            slope, curve = (
                np.float32(at.slopes[j] + tangent * at.ceiling[j]),
                np.float32(tangent * at.steep[j]),
            )
            if index.ranges[k, 0] == index.ranges[k, 1]:
                constant += index.ranges[k, 0] * (slope + curve * index.ranges[k, 0])
                continue
            for i in range(len(picks)):
                x = column[np.uint64(picks[i])]
                sums[i] += x * (slope + curve * x)
            for i in range(0 if len(rows) else len(sums)):
                sums[i] += column[i] * (slope + curve * column[i])
        for k in range(len(index.tokens)):
            tokens = index.tokens[k, 0 if len(rows) else start :]
            for i in range(len(picks)):
                sums[i] += terms[tokens[np.uint64(picks[i])]]
            for i in range(0 if len(rows) else len(sums)):
                sums[i] += terms[tokens[i]]
        for i in range(len(sums)):
            sums[i] += constant


@kernel
def _highest(at: Contracted, ids: IdRows, index: Index, terms: Singles, tangent: float) -> float:
    """The most that the terms of any arm's numbers, tokens and id can add up to."""
    total, best = 0.0, np.zeros(index.most_tokens)
    for row in range(len(ids.keys)):
        total = max(total, _lead(at, ids, row))
    for term in terms[FIRST_TOKEN : len(terms) if len(best) else 0]:
        raise_bar(best, np.float64(term))
    for term in best:
        total += term
    for k in range(len(index.ranges)):
        j, low, high = at.first_number + k, index.ranges[k, 0], index.ranges[k, 1]
        slope, curve = at.slopes[j] + tangent * at.ceiling[j], tangent * at.steep[j]
        total += max(low * (slope + curve * low), high * (slope + curve * high))
    return total


@kernel
def _worth_enough(arms: Candidates, rows: Rows, chance: float, floor: float) -> Rows:
    """Those whose gain would reach the floor at this chance."""
    kept, count = np.empty(len(rows) + 1, np.intp), np.uint64(0)
    for row in rows:
        arm, kept[count] = np.uint64(row), row
        count += np.uint64(chance * arms.values[arm] - (arms.costs[arm] if len(arms.costs) else 0.0) >= floor)
    return kept[:count]


@kernel
def bounds(
    at: Contracted,
    ids: IdRows,
    item_rows: TokenRows,
    scalars: Scalars,
    link: Link,
    arms: Candidates,
    index: Index,
    rows: Rows,
    variance: float,
    floor: float,
) -> tuple[Rows, Singles]:
    """The rows that may reach `floor`, and their bounds. These are tightest where η has this `variance`."""
    tangent, size = bonus_slope(variance, at.radius, at.horizon), len(arms.keys)
    base = at.base + bonus(variance, at.radius, at.horizon) + tangent * (at.ceiling[0] - variance) + SLACK
    terms = _token_terms(at, item_rows, index, tangent)
    if floor > -np.inf and not len(arms.lifts) and len(ids.keys) < len(rows):
        highest = max(base + _highest(at, ids, index, terms, tangent), -REACH)
        if len(arms.values):
            rows = _worth_enough(arms, rows, ranked_chance(scalars, link, highest) * (1 + 2 * MARGIN), floor)
        elif highest < floor:
            rows = rows[:0]
    is_sweep = 4 * len(rows) > size  # over all arms, which is quicker than picking out so many
    etas = np.empty(size if is_sweep else len(rows), np.float32)
    _add_terms(at, arms.numbers, index, terms, tangent, base, rows[: 0 if is_sweep else len(rows)], etas)

    # Either each tried id finds its arm, or each candidate its id.
    is_by_id = is_sweep and len(index.key_rows) > 0 and len(ids.keys) < len(rows)
    for row in range(len(ids.keys) if is_by_id else 0):
        arm = int(index.key_rows[find(index.key_buckets, index.keys, ids.keys[row]), 0]) - 1
        if arm >= 0:
            etas[arm] += _lead(at, ids, row)
    for i in range(len(rows) if len(rows) < len(etas) else 0):
        etas[i] = etas[np.uint64(rows[i])]
    for i in range(0 if is_by_id else len(rows)):
        row = find(ids.buckets, ids.keys, arms.keys[np.uint64(rows[i])])
        if row >= 0:
            etas[i] += _lead(at, ids, row)
    for i in range(len(rows) if len(arms.lifts) else 0):
        etas[i] += arms.lifts[np.uint64(rows[i])]

    if len(arms.values):
        chances, scale = np.empty(_STEPS + 1), np.float32(_STEPS / (2 * REACH))
        for i in range(len(chances)):
            chances[i] = ranked_chance(scalars, link, (i + 1) / scale - REACH) * (1 + 2 * MARGIN)
        for i in range(len(rows)):
            arm, place = (
                np.uint64(rows[i]),
                min(max((etas[i] + np.float32(REACH)) * scale, np.float32(0)), np.float32(_STEPS)),
            )
            cost = arms.costs[arm] * (1 - 1e-6) if len(arms.costs) else 0.0
            etas[i] = chances[np.uint32(np.int32(place))] * arms.values[arm] - cost
    return rows, etas[: len(rows)]


@kernel
def promising(bounds: Singles, count: int, least: float) -> float:
    """A value that `count` bounds reach and seldom many more, or `least` if that is higher."""
    hands = np.empty(4 * count, np.float32)  # the bounds are dealt out, and each hand keeps its highest
    best = np.empty(count)
    for k in range(len(hands)):
        hands[k], best[k // 4] = -np.inf, least
    for start in range(0, len(bounds), len(hands)):
        line = bounds[start : start + len(hands)]
        for k in range(len(line)):
            hands[k] = line[k] if line[k] > hands[k] else hands[k]
    for highest in hands:
        raise_bar(best, np.float64(highest))
    return best[0]


@step
def sift(rows: Rows, bounds: Singles, low: np.float32, high: np.float32, out: Rows) -> int:
    """The rows whose bound is at least `low` and below `high`. Gives their number."""
    count = np.uint64(0)
    for start in range(0, len(rows), 32):
        line, found = bounds[start : start + 32], np.int32(0)
        for i in range(len(line)):  # in vectors, and mostly in vain
            found |= np.int32((line[i] >= low) & (line[i] < high))
        for i in range(len(line) if found else 0):
            out[count] = rows[start + i]
            count += np.uint64((line[i] >= low) & (line[i] < high))
    return np.int64(count)  # pyright: ignore[reportReturnType]
