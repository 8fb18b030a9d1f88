"""The signals of one visit: which candidates behaviour speaks for, and what it says of each."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..catalogue.arms import Arms
from ..catalogue.features import Table
from ..catalogue.indexes import KeyIndex, TokenIndex
from ..catalogue.items import Catalogue
from ..catalogue.visible import visible
from ..numeric.arrays import Floats, Keys, Rows
from ..numeric.kernels import Singles, empty_buckets, enter, find, inlined, kernel
from . import nominees, past
from .affinity import Walker
from .baskets import CHECKED, COUNT, HORIZONS, REPEATS, Baskets, popularity
from .likeness import Likeness, nearness
from .past import Summary

_HISTORY_SEEDS, _USER_SEEDS, _SECOND_SEEDS = 16, 32, 16
_HISTORY_READS, _USER_READS, _SECOND_READS = 24_000, 12_000, 6_000
_FEW = 256  # so many candidates all get signals
_IN_ORDER, _ONES = np.empty(0, np.float32), np.ones(5, np.float32)


class Input(IntEnum):
    """The columns that the forecast reads. A lift is ln(1 + a share / the item's lasting popularity)."""

    POPULARITY, BASKETS, LIFT_NOW, LIFT_LATELY, LIFT_RECENTLY = range(5)
    HISTORY, HISTORY_JOINTLY, SECOND_STEP, WITH_HISTORY = range(5, 9)
    USER, USER_JOINTLY = range(9, 11)
    LIKE_HISTORY, LIKE_USER, LIKE_SECOND, NEAR_HISTORY, NEAR_USER, NEAR_SECOND = range(11, 17)
    PASSES = 17
    IS_REPEAT, USES, RECENT, LASTING, LATEST, FREQUENCY, CLICKS, BY_TYPE = range(18, 26)
    ITEM_REPEATS = BY_TYPE + past.TYPES
    # The rest are the same for all candidates.
    SUPPORT, USER_EVENTS, USER_REPEATS, ONE = range(ITEM_REPEATS + 1, ITEM_REPEATS + 5)


INPUTS = Input.ONE + 1
SOURCES = {
    "history": range(Input.HISTORY, Input.USER),
    "user": range(Input.USER, Input.LIKE_HISTORY),
    "similar": range(Input.LIKE_HISTORY, Input.PASSES),
    "repeat": range(Input.IS_REPEAT, Input.ITEM_REPEATS),
    "passed over": range(Input.PASSES, Input.IS_REPEAT),
}
"""The inputs that come from each. The rest tell of the item alone, or of the visit."""


class Pool(NamedTuple):
    """The candidates of a visit."""

    arms: Arms  # without ignored features
    rows: Rows  # that compete, ascending
    size: int  # of the arms that are in use
    keys: KeyIndex
    tokens: TokenIndex

    @staticmethod
    def of(arms: Arms, rows: Rows, ignored: list[str]) -> "Pool":
        size = len(arms.row_of if isinstance(arms, Catalogue) else arms)
        return Pool(visible(arms, ignored), rows, size, arms.follower(KeyIndex), arms.follower(TokenIndex))


class Seeds(NamedTuple):
    keys: Keys
    weights: Floats

    @staticmethod
    def best(keys: Keys, weights: Floats, count: int) -> "Seeds":
        top = _highest(weights, count)
        return Seeds(keys[top], weights[top] / (weights[top].sum() + 1e-30))


class Signals(NamedTuple):
    rows: Rows  # ascending
    inputs: Singles  # (rows, INPUTS)
    parts: Singles  # (rows, 5): a guess at its chance of use is its popularity plus what `SOURCES` add
    seeds: tuple[Seeds, Seeds]  # of the history, and of the user
    support: float  # about how many baskets an item of the history is in

    @property
    def guess(self) -> Singles:
        return np.log(self.parts @ _ONES)


def signals(
    baskets: Baskets, walker: Walker, pool: Pool, stored: Pool, history: Keys, own: Summary, asker: int
) -> Signals:
    """The features of `history` and of the user's `own` items are looked up among the `stored` ones."""
    items, history = baskets.items, history[::-1]
    of_history = Seeds.best(history, np.float_power(0.9, np.arange(len(history))), _HISTORY_SEEDS)
    own_weights = own.columns[:, past.RECENT] + own.columns[:, past.LASTING]
    of_user = Seeds.best(own.keys, own_weights, _USER_SEEDS)
    by_history = walker.walk(items.find(of_history.keys), of_history.weights, asker, _HISTORY_READS)
    by_user = walker.walk(items.find(of_user.keys), of_user.weights, asker, _USER_READS)
    first = by_history if len(history) else by_user
    second_rows, second_weights = _distinctive(items.values, first.items, first.plain, _SECOND_SEEDS)
    by_second = walker.walk(second_rows, second_weights, asker, _SECOND_READS)
    seeds, weights = _seed_rows(stored, of_history, of_user, Seeds(items.keys[second_rows], second_weights))
    table, likeness = pool.arms.table, Likeness(pool.tokens, pool.size, seeds.tokens, weights)

    if len(rows := pool.rows) > _FEW:
        latest = baskets.members[max(baskets.size - 32, 0) : baskets.size].astype(np.intp)
        sources = (
            (items.keys, baskets.leaders, _IN_ORDER, 80),
            (items.keys, latest, _IN_ORDER, 32),
            (items.keys, by_history.items, by_history.plain + by_history.joint, 96),
            (items.keys, by_user.items, by_user.plain + by_user.joint, 64),
            (items.keys, by_second.items, by_second.plain, 32),
            (own.keys, np.arange(len(own.keys)), own_weights.astype(np.float32), 128),
            (pool.arms.keys, *likeness.search(0 if len(history) else 1), 48),
        )
        found = [nominees.best(*pool.keys.arrays, rows, *each) for each in sources]
        rows = _distinct(np.concatenate(found))

    known = items.find(keys := pool.arms.keys[rows])
    inputs, parts = _inputs(
        items.values,
        known,
        popularity(items.values, known, baskets.clock),
        walker.read(by_history, known),
        walker.read(by_user, known),
        walker.read(by_second, known),
        likeness.of(table.tokens, rows),
        nearness(table.numbers.take(rows, 0), seeds.recast(table.fields).numbers, weights),
        keys,
        own.keys,
        own.columns,
        own.uses,
        by_history.support,
        by_user.support,
        (baskets.repeats + 1) / (baskets.checked + 4),
        max(pool.size, len(items), 1),
    )
    return Signals(rows, inputs, parts, (of_history, of_user), by_history.support)


def _seed_rows(stored: Pool, *profiles: Seeds) -> tuple[Table, Floats]:
    """The features of those seeds that have some, and their (seeds, profiles) weights."""
    rows = stored.keys.find(np.concatenate([each.keys for each in profiles]))
    weights, start = np.zeros((len(rows), len(profiles))), 0
    for column, each in enumerate(profiles):
        weights[start : (start := start + len(each.keys)), column] = each.weights
    (known,) = (rows >= 0).nonzero()
    return stored.arms.table.take(rows[known]), weights[known]


@kernel
def _highest(weights: Floats, count: int) -> Rows:
    """Where the `count` highest positive ones stand."""
    top, size = np.empty(count + 1, np.intp), 0
    for i, weight in enumerate(weights):
        if weight > 0:
            at = size
            while at and weight > weights[top[at - 1]]:
                top[at], at = top[at - 1], at - 1
            top[at], size = i, min(size + 1, count)
    return top[:size]


@kernel
def _distinctive(items: Floats, rows: Rows, affinity: Singles, count: int) -> tuple[Rows, Floats]:
    """The seeds of a second step: items that go with the first ones more than their popularity explains."""
    weights = np.empty(len(rows))
    for i, row in enumerate(rows):
        weights[i] = affinity[i] / np.sqrt(items[row, len(HORIZONS) - 1] + 1)
    top = _highest(weights, count)
    return rows[top], weights[top] / (weights[top].sum() + 1e-30)


def _distinct(rows: Rows) -> Rows:
    rows.sort()
    return rows[np.append(True, rows[1:] != rows[:-1])] if len(rows) else rows


@kernel
def _inputs(
    items: Floats,
    known: Rows,
    shares: Floats,
    history: Singles,
    user: Singles,
    second: Singles,
    like: Floats,
    near: Floats,
    keys: Keys,
    own_keys: Keys,
    own: Floats,
    events: int,
    support: float,
    user_support: float,
    usual_repeats: float,
    size: int,
) -> tuple[Singles, Singles]:
    """Each is scaled to vary by about 1."""
    table, uses, distinct = empty_buckets(len(own_keys)), 0.0, 0
    for at, key in enumerate(own_keys):
        enter(table, own_keys, at, key)
        uses, distinct = uses + own[at, past.USES], distinct + (own[at, past.USES] > 0)
    inputs, parts = np.zeros((len(keys), INPUTS), np.float32), np.zeros((len(keys), 5), np.float32)
    same = np.log1p(support) / 2 - 1, np.log1p(events) / 2, 2 * (uses - distinct) / (uses + 4), 1.0

    for i, x in enumerate(inputs):
        line, usual = items[known[i]], shares[i, -1] + 0.3 / size
        x[Input.POPULARITY], x[Input.BASKETS] = np.log(usual * 1_000) / 1.5, np.log(1 + line[COUNT]) / 2 - 1
        lifts = shares[i, 0], shares[i, 1], shares[i, 2]
        for j, share in enumerate(lifts):
            x[Input.LIFT_NOW + j] = _log1p(share / usual)
        for j, share in enumerate((history[0, i], history[1, i], second[0, i])):
            x[Input.HISTORY + j] = _log1p(share / usual) / 1.5
        for j in range(2):
            x[Input.USER + j] = _log1p(user[j, i] / usual) / 1.5
        x[Input.LIKE_HISTORY] = 3 * like[i, 0]
        x[Input.LIKE_USER], x[Input.LIKE_SECOND] = 2 * np.sqrt(like[i, 1]), 2 * np.sqrt(like[i, 2])
        for j in range(3):
            x[Input.NEAR_HISTORY + j] = 5 * (near[i, j] - 0.3) if near[i, j] else 0.0
        for j, value in enumerate(same):
            x[Input.SUPPORT + j] = value
        part = parts[i]
        part[0], part[1] = usual / 2, history[0, i] * support / (support + 4) / 2
        part[2], part[3] = (
            user[0, i] * user_support / (user_support + 4) / 4,
            (like[i, 0] + like[i, 1]) ** 2 / size,
        )

        repeats = (line[REPEATS] + usual_repeats) / (line[CHECKED] + 1)
        at = find(table, own_keys, keys[i])
        if at >= 0:
            mine = own[at]
            x[Input.PASSES], x[Input.WITH_HISTORY] = (
                _log1p(mine[past.PASSES]),
                _log1p(10 * mine[past.TOGETHER]),
            )
            if mine[past.USES]:
                x[Input.IS_REPEAT], x[Input.USES], x[Input.LATEST] = (
                    1,
                    _log1p(mine[past.USES]),
                    2 * mine[past.LATEST],
                )
                x[Input.RECENT], x[Input.LASTING] = (
                    _log1p(100 * mine[past.RECENT]),
                    _log1p(100 * mine[past.LASTING]),
                )
                x[Input.FREQUENCY] = 4 * mine[past.USES] / (events + 1)
                for j in range(1 + past.TYPES):
                    x[Input.CLICKS + j] = _log1p(mine[past.CLICKS + j])
                part[4] = (
                    2 * usual_repeats * mine[past.LASTING] - max(0.99 - 4 * usual_repeats, 0) * part.sum()
                )
        x[Input.ITEM_REPEATS] = 3 * (repeats - usual_repeats)
    return inputs, parts


@inlined
def _log1p(x: float) -> float:
    """Most are 0."""
    return np.log(np.float32(1 + x)) if x else 0.0
