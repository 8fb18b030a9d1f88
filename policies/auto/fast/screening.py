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
_SMALL_LEAD = 0.01  # of an id: allowing all arms so much costs less than finding its own
_RUN = 4_096  # arms whose sums stay in the cache, column after column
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


@inlined
def rare_token(at: Contracted, table: TokenRows, token: np.uint64, row: int) -> tuple[float, float]:
    """The mean and variance that it adds to η. `row` is its row, or -1."""
    prior, u = table.prior[_name(token)], at.u
    precisions, pulls = table.values[row, EVIDENCE:], table.values[row, EVIDENCE + len(prior) :]
    mean = variance = 0.0
    for j in range(len(prior)):
        part = u[j] * prior[j] / (1 + prior[j] * precisions[j])
        mean, variance = mean + part * pulls[j], variance + part * u[j]
    return mean, variance


@step
def _token_terms(
    at: Contracted, table: TokenRows, index: Index, tangent: float, untried: Floats, terms: Singles
) -> None:
    """Fill in `terms`, by the numbers that the columns of tokens hold. `untried` is room for each name's."""
    for name in range(len(untried)):
        untried[name] = -1.0
    terms[ABSENT], terms[TOO_MANY] = 0, 1e6
    for slot, token in enumerate(index.token_keys):
        if untried[_name(token)] < 0:
            untried[_name(token)] = tangent * rare_token(at, table, token, np.int64(-1))[1]  # pyright: ignore[reportArgumentType]
        terms[FIRST_TOKEN + slot] = untried[_name(token)]
    is_by_row = len(table.keys) < len(index.token_keys)  # the shorter table looks up its keys in the other
    for i, token in enumerate(table.keys if is_by_row else index.token_keys):
        row = i if is_by_row else find(table.buckets, table.keys, token)
        slot = find(index.token_buckets, index.token_keys, token) if is_by_row else i
        if row >= 0 and slot >= 0:
            mean, variance = rare_token(at, table, token, row)
            terms[FIRST_TOKEN + slot] = mean + tangent * variance
    for k in range(1, at.first_number):
        slot = find(index.token_buckets, index.token_keys, table.frequent[k - 1])
        if slot >= 0:
            terms[FIRST_TOKEN + slot] = at.slopes[k] + tangent * (at.ceiling[k] + at.steep[k])


@kernel
def _parabolas(at: Contracted, ranges: Singles, tangent: float) -> tuple[Rows, Singles, float, float]:
    """The term of a number x is x·(slope + curve·x). Gives the columns that vary and (those, 2) their
    coefficients, with blanks to fill the last four; the sum of the other terms; and the most that these add.
    """
    varying, parabolas = np.zeros(len(ranges) + 3, np.intp), np.zeros((len(ranges) + 3, 2), np.float32)
    count, constant, most = 0, 0.0, 0.0
    for k in range(len(ranges)):
        j, low, high = at.first_number + k, ranges[k, 0], ranges[k, 1]
        slope, curve = at.slopes[j] + tangent * at.ceiling[j], tangent * at.steep[j]
        highest = max(low * (slope + curve * low), high * (slope + curve * high))
        if low == high:
            constant += highest
        else:
            varying[count], parabolas[count, 0], parabolas[count, 1] = k, slope, curve
            count, most = count + 1, most + highest
    return varying[: (count + 3) // 4 * 4], parabolas, constant, most


@step
def _add_numbers(
    numbers: Singles, varying: Rows, parabolas: Singles, start: int, picks: Rows, sums: Singles
) -> None:
    """For the arms `picks` or, with none, for those from `start` on. Four columns are read side by side."""
    for k in range(0, len(varying), 4):
        p, q = numbers[varying[k], start:], numbers[varying[k + 1], start:]
        r, s = numbers[varying[k + 2], start:], numbers[varying[k + 3], start:]
        a, b, c, d = parabolas[k, 0], parabolas[k + 1, 0], parabolas[k + 2, 0], parabolas[k + 3, 0]
        e, f, g, h = parabolas[k, 1], parabolas[k + 1, 1], parabolas[k + 2, 1], parabolas[k + 3, 1]
        for i in range(len(picks)):
            arm = np.uint64(picks[i])
            w, x, y, z = p[arm], q[arm], r[arm], s[arm]
            sums[i] += w * (a + e * w) + x * (b + f * x) + y * (c + g * y) + z * (d + h * z)
        for i in range(0 if len(picks) else len(sums)):
            w, x, y, z = p[i], q[i], r[i], s[i]
            sums[i] += w * (a + e * w) + x * (b + f * x) + y * (c + g * y) + z * (d + h * z)


@step
def _add_tokens(tokens: Numerals, terms: Singles, rows: Rows, sums: Singles) -> None:
    """Three columns side by side, as far as they go."""
    for k in range(0, len(tokens), 3):
        p, q, r = tokens[k], tokens[min(k + 1, len(tokens) - 1)], tokens[min(k + 2, len(tokens) - 1)]
        if k + 2 < len(tokens):
            for i in range(len(rows)):
                arm = np.uint64(rows[i])
                sums[i] += terms[p[arm]] + terms[q[arm]] + terms[r[arm]]
        elif k + 1 < len(tokens):
            for i in range(len(rows)):
                sums[i] += terms[p[np.uint64(rows[i])]] + terms[q[np.uint64(rows[i])]]
        else:
            for i in range(len(rows)):
                sums[i] += terms[p[np.uint64(rows[i])]]


@step
def _highest(at: Contracted, ids: IdRows, terms: Singles, best: Floats) -> float:
    """The most that an id and some tokens can add to a bound. `best` has a 0 for each such token."""
    total = 0.0
    for row in range(len(ids.keys)):
        total = max(total, _lead(at, ids, row))
    for term in terms[FIRST_TOKEN : len(terms) if len(best) else 0]:
        raise_bar(best, np.float64(term))
    for term in best:
        total += term
    return total


@step
def _add_others(
    at: Contracted,
    ids: IdRows,
    arms: Candidates,
    index: Index,
    terms: Singles,
    is_by_id: bool,
    rows: Rows,
    etas: Singles,
) -> None:
    """Add the terms of ids and tokens. If `etas` is of all arms, those of `rows` move to its front."""
    for row in range(len(ids.keys) if is_by_id else 0):
        lead = _lead(at, ids, row)
        if lead > _SMALL_LEAD:
            arm = int(index.key_rows[find(index.key_buckets, index.keys, ids.keys[row]), 0]) - 1
            if arm >= 0:
                etas[arm] += lead
    for i in range(len(rows) if len(rows) < len(etas) else 0):
        etas[i] = etas[np.uint64(rows[i])]
    _add_tokens(index.tokens, terms, rows, etas)
    for i in range(0 if is_by_id else len(rows)):
        row = find(ids.buckets, ids.keys, arms.keys[np.uint64(rows[i])])
        if row >= 0:
            etas[i] += _lead(at, ids, row)
    for i in range(len(rows) if len(arms.lifts) else 0):
        etas[i] += arms.lifts[np.uint64(rows[i])]


@kernel
def _worth_enough(arms: Candidates, rows: Rows, chance: float, floor: float) -> Rows:
    """Those whose gain would reach the floor at this chance."""
    kept, count, values, costs = np.empty(len(rows) + 1, np.intp), np.uint64(0), arms.values, arms.costs
    for row in rows:
        arm, kept[count] = np.uint64(row), row
        count += np.uint64(chance * values[arm] - (costs[arm] if len(costs) else 0.0) >= floor)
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
    terms = np.empty(FIRST_TOKEN + len(index.token_keys), np.float32)
    _token_terms(at, item_rows, index, tangent, np.empty(len(item_rows.prior)), terms)
    varying, parabolas, constant, most = _parabolas(at, index.ranges, tangent)
    base += constant
    if floor > -np.inf and not len(arms.lifts) and len(ids.keys) < len(rows):
        highest = max(base + most + _highest(at, ids, terms, np.zeros(index.most_tokens)), -REACH)
        if len(arms.values):
            rows = _worth_enough(arms, rows, ranked_chance(scalars, link, highest) * (1 + 2 * MARGIN), floor)
        elif highest < floor:
            rows = rows[:0]
    is_sweep = 4 * len(rows) > size  # over all arms, which is quicker than picking out so many
    # Either each tried id finds its arm, or each candidate its id.
    is_by_id = is_sweep and len(index.key_rows) > 0 and len(ids.keys) < len(rows)
    base += _SMALL_LEAD * is_by_id
    etas = np.empty(size if is_sweep else len(rows), np.float32)
    for start in range(0, len(etas), _RUN):
        sums, picks = etas[start : start + _RUN], rows[start : start + (0 if is_sweep else _RUN)]
        for i in range(len(sums)):
            sums[i] = base
        _add_numbers(arms.numbers, varying, parabolas, start if is_sweep else 0, picks, sums)

    _add_others(at, ids, arms, index, terms, is_by_id, rows, etas)
    if len(arms.values):
        chances, scale = np.empty(_STEPS + 1), np.float32(_STEPS / (2 * REACH))
        for i in range(len(chances)):
            chances[i] = ranked_chance(scalars, link, (i + 1) * 2 * REACH / _STEPS - REACH) * (1 + 2 * MARGIN)
        for i in range(len(rows)):
            arm, place = (
                np.uint64(rows[i]),
                min(max((etas[i] + np.float32(REACH)) * scale, np.float32(0)), np.float32(_STEPS)),
            )
            cost = arms.costs[arm] * (1 - 1e-6) if len(arms.costs) else 0.0
            etas[i] = chances[np.uint32(np.int32(place))] * arms.values[arm] - cost
    return rows, etas[: len(rows)]
