"""Learns and scores the parts of arms that can fail, each by the filter of `posterior/spells.py`.

A link's parts are itself and its two nodes. An item's are its id within each category of the context, and
its id as a whole. The nodes and the whole id are *wide*: they are blamed only for what nothing else explains.
The worst of an arm's parts decides.
"""

import numpy as np

from ...numeric.arrays import Floats, Keys, Rows
from ...numeric.kernels import Buckets, find, inlined, kernel, mixed, scalar_step
from ..posterior import spells
from ..posterior.spells import NARROW, PACKETS, RATES, STATES, WIDE

IS_SUSPECT, OWNER, WIDTH = range(spells.WIDTH, spells.WIDTH + 3)
"""After its filter, a row says whether it lowers scores, and holds the key of its id or node, shifted."""
OWNER_SHIFT = 11  # so that a float holds the rest
BINS = 4_096
"""`suspects` counts such rows by the low bits of their keys, so that few need looking up, and then all."""

DONE, LACKS_ROWS, LACKS_USUAL = range(3)


@inlined
def _count(ends: Keys, categories: Keys) -> int:
    return 3 if len(ends) else 1 + len(categories)


@inlined
def _key(keys: Keys, ends: Keys, categories: Keys, arm: int, part: int) -> np.uint64:
    if part == 0:
        return keys[arm]
    return ends[arm, part - 1] if len(ends) else mixed(keys[arm] ^ categories[part - 1])


@inlined
def _kind(ends: Keys, categories: Keys, part: int) -> int:
    return WIDE if (part > 0 if len(ends) else part == 0 and len(categories) > 0) else NARROW


@kernel
def keys_of_parts(keys: Keys, ends: Keys, categories: Keys) -> Keys:
    parts = _count(ends, categories)
    found = np.empty(len(keys) * parts, np.uint64)
    for at in range(len(found)):
        found[at] = _key(keys, ends, categories, at // parts, at % parts)
    return found


@scalar_step
def _usual_share(at_most: Floats, likelihoods: Floats, usual: float, count: float) -> tuple[float, float]:
    """The chance that one loss was a usual one or, for a count, that all parts are healthy; and the outcome's
    likelihood over all states.
    """
    total = explained = below = 0.0
    for state in range(STATES):
        worst = 1.0
        for part in range(len(at_most)):
            worst *= at_most[part, state]
        share, below = max(worst - below, 0.0) * likelihoods[state], worst
        total += share
        if count <= 1 or not state:
            explained += share * (1 - RATES[state]) * usual / (usual + RATES[state] * (1 - usual))
    return explained / total, total


@scalar_step
def _rivals(out: Floats, at_most: Floats, part: int, is_wide: bool) -> None:
    """The chance that no other part which could take the blame is worse than each state.

    Filters cannot hold that one of two parts is down. So a narrow one takes the blame for all that happens
    to it, unless another was down before.
    """
    for state in range(STATES):
        out[state] = 1.0
    for other in range(len(at_most)):
        if other != part and (is_wide or at_most[other, 0] < min(at_most[part, 0], 0.5)):
            for state in range(STATES):
                out[state] *= at_most[other, state]


@kernel
def learn(
    buckets: Buckets,
    known: Keys,
    values: Floats,
    habits: Floats,
    suspects: Rows,
    clock: float,
    keys: Keys,
    ends: Keys,
    categories: Keys,
    outcomes: Floats,
    counts: Floats,
    usual: Floats,
    failed_node: int,
    is_blame: bool,
) -> tuple[int, Floats]:
    """Learn each arm's outcome. Gives `DONE`, and the counts that are left for the posterior to learn.

    Or it learns nothing, and says what it lacks: a row, or the (2, arms) means and variances of the `usual`
    rates of loss, which plain successes do not need.
    """
    parts, left = _count(ends, categories), counts.copy()
    rows = np.empty((len(keys), parts), np.intp)
    for arm in range(len(keys)):
        if not usual.size and (outcomes[arm] < 1 or counts[arm] > 1):
            return LACKS_USUAL, left
        for part in range(parts):
            rows[arm, part] = find(buckets, known, _key(keys, ends, categories, arm, part))
            if rows[arm, part] < 0:
                return LACKS_ROWS, left

    room = np.empty((parts + 2, STATES + 2))  # each part's cumulative chances, and what `advance` gave
    at_most, likelihoods, others = room[:parts], room[parts], room[parts + 1]
    for arm in range(len(keys)):
        outcome, count, blamed = outcomes[arm], counts[arm], -1
        if count < 0 and (outcome > 0 or count < -1):
            continue  # only a single loss can be taken back
        rate, doubt = (usual[0, arm], usual[1, arm]) if usual.size else (0.0, 0.0)
        blame = count * (1 - outcome) if is_blame and count > 0 else 0.0
        spells.likelihoods_of(likelihoods, rate, doubt, 0.0 if blame else outcome, 1.0 if blame else count)
        for part in range(parts):
            row, key, below = values[rows[arm, part]], known[rows[arm, part]], 0.0
            at_most[part, STATES], at_most[part, STATES + 1] = spells.advance(
                row, habits, _kind(ends, categories, part), clock
            )
            row[PACKETS] = max(count, 1.0)
            row[OWNER] = (key if len(ends) else keys[arm]) >> np.uint64(OWNER_SHIFT)
            for state in range(STATES):
                below += row[state]
                at_most[part, state] = below
            if key == failed_node and outcome == 0 and count > 0:
                blamed = part
        if blame or outcome == 0 or count > 1:
            share, total = _usual_share(at_most, likelihoods, rate, count)
            left[arm] *= 0.0 if blamed >= 0 else share
            for state in range(STATES if blame else 0):  # the packet was lost here, or else on another link
                likelihoods[state] = 1 - blame + blame * likelihoods[state] / total

        for part in range(parts):
            row, key, kind = values[rows[arm, part]], known[rows[arm, part]], _kind(ends, categories, part)
            if blamed in (-1, part):
                _rivals(others, at_most if blamed < 0 else at_most[:0], part, kind == WIDE)
                spells.update(
                    row, habits, kind, at_most[part, STATES], at_most[part, STATES + 1], others, likelihoods
                )
            change = int(spells.is_suspect(row)) - int(row[IS_SUSPECT])
            row[IS_SUSPECT] += change
            suspects[key % np.uint64(BINS)] += change
            suspects[BINS] += change
    return DONE, left


@kernel
def lower(
    buckets: Buckets,
    known: Keys,
    values: Floats,
    habits: Floats,
    suspects: Rows,
    clock: float,
    keys: Keys,
    ends: Keys,
    categories: Keys,
    hope: float,
    rows: Rows,
    estimates: Floats,
    scores: Floats,
) -> None:
    """Lower the estimates and scores of those `rows` that have a suspect part."""
    youth = spells.youth_of(habits)
    for at in range(len(rows)):
        least = least_hoped = 1.0
        for part in range(_count(ends, categories)):
            key = _key(keys, ends, categories, rows[at], part)
            if suspects[key % np.uint64(BINS)]:
                row = values[find(buckets, known, key)]
                if row[IS_SUSPECT]:
                    passes, hoped = spells.survival(row, clock + 1, youth, hope)
                    least, least_hoped = min(least, passes), min(least_hoped, hoped)
        estimates[at] *= least
        scores[at] *= least_hoped
