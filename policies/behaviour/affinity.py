"""Affinity to some seed items: a random walk from a seed to one of its latest baskets, and on to an item."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Keys, Rows, grown
from ..numeric.kernels import Singles, kernel
from .baskets import AFTER, BASKET, BEFORE, EARLIER, END, LAST, START, Baskets, Ints

_SMALL = 6  # a basket with fewer items is read together with its user's baskets around it
_WIDEST = 128  # items that are read of one basket
_SEEN = 1_024
_SEED, _PLAIN, _JOINT = range(3)


class Affinity(NamedTuple):
    """`plain` and `joint` each add up to at most 1. The second favours baskets that hold several seeds."""

    items: Rows
    plain: Singles
    joint: Singles
    support: float  # about how many baskets a seed was found in


class Walker:
    """Holds the scratch space, which is all zeros between calls."""

    def __init__(self, baskets: Baskets) -> None:
        self._baskets, self._scratch = baskets, np.zeros((1, 3), np.float32)

    def walk(self, seeds: Rows, weights: Floats, asker: int, reads: int) -> Affinity:
        """About `reads` members are read in all. The `asker`'s own baskets are left out."""
        b = self._baskets
        self._scratch = grown(self._scratch, len(b.items) + 1)
        store = b.items.values, b.members, b.links, b.spans, b.users
        return Affinity(*_walk(*store, self._scratch, seeds, weights, np.uint64(asker), reads))

    def read(self, affinity: Affinity, rows: Rows) -> Singles:
        """(2, rows): `plain` and `joint` of these items."""
        return _read(self._scratch, affinity.items, affinity.plain, affinity.joint, rows)


@kernel
def _walk(
    items: Floats,
    members: Ints,
    links: Ints,
    spans: Ints,
    users: Keys,
    scratch: Singles,
    seeds: Rows,
    weights: Floats,
    asker: np.uint64,
    reads: int,
) -> tuple[Rows, Singles, Singles, float]:
    each = reads // max(len(seeds), 1)
    pool = np.empty(each + _WIDEST + _SMALL, np.int32)  # the members of one seed's baskets
    ends, shares = np.empty(len(pool), np.intp), np.empty(len(pool))
    touched, count = np.empty(len(seeds) * len(pool), np.intp), 0
    seen, times = np.empty(_SEEN, np.uint64), np.empty(_SEEN)
    support, plains, joints = 0.0, 1e-9, 1e-9
    for i, seed in enumerate(seeds):
        scratch[seed, _SEED] = weights[i] * (seed >= 0)

    for i, seed in enumerate(seeds):
        at, size, found, steps, mass = int(items[seed, LAST]) - 1, 0, 0, 0, 0.0
        seen[:] = 0
        while at >= 0 and size < each and steps < each:
            basket = links[at, BASKET]
            user, share = users[basket], 1.0
            if members[at] >= 0:
                steps += 1
                if user:  # one user's second basket counts a quarter, and the third a ninth
                    place = user % np.uint64(_SEEN)
                    times[place], seen[place] = times[place] + 1 if seen[place] == user else 1, user
                    share = 0.0 if user == asker or times[place] > 3 else 1 / times[place] ** 2
            if members[at] >= 0 and share:
                first, before, after = size, spans[basket, BEFORE], spans[basket, AFTER]
                low = max(spans[basket, START], min(at - _WIDEST // 2, spans[basket, END] - _WIDEST))
                for k in range(low, min(spans[basket, END], low + _WIDEST)):
                    pool[size], size = members[k], size + (members[k] != seed)
                for turn in range(2 * _SMALL):
                    if size - first >= _SMALL:
                        break
                    near = before if turn % 2 else after
                    if near >= 0:
                        for k in range(
                            spans[near, START], min(spans[near, END], spans[near, START] + _SMALL)
                        ):
                            pool[size], size = members[k], size + (members[k] != seed)
                        before, after = (
                            (spans[near, BEFORE], after) if turn % 2 else (before, spans[near, AFTER])
                        )
                if size > first:
                    ends[found], shares[found], found, mass = size, share, found + 1, mass + share
            at = links[at, EARLIER]

        support += weights[i] * mass
        first = 0
        for j in range(found):
            basket_items, first = pool[first : ends[j]], ends[j]
            overlap = weights[i]
            for item in basket_items:
                overlap += scratch[item, _SEED]
            plain = weights[i] * shares[j] * (1 - 0.5 * j / found) / (mass + 1) ** 0.75
            plain /= len(basket_items) ** 0.4
            joint = plain * overlap * overlap / np.sqrt(len(basket_items))
            plains, joints = plains + plain * len(basket_items), joints + joint * len(basket_items)
            for item in basket_items:
                touched[count] = item
                count += scratch[item, _PLAIN] == 0
                scratch[item, _PLAIN] += max(plain, 1e-30)
                scratch[item, _JOINT] += joint

    plain_of, joint_of = np.empty(count, np.float32), np.empty(count, np.float32)
    for j in range(count):
        line = scratch[touched[j]]
        plain_of[j], joint_of[j] = line[_PLAIN] / plains, line[_JOINT] / joints
        line[_PLAIN] = line[_JOINT] = 0
    for seed in seeds:
        scratch[seed, _SEED] = 0
    return touched[:count], plain_of, joint_of, support


@kernel
def _read(scratch: Singles, items: Rows, plain: Singles, joint: Singles, rows: Rows) -> Singles:
    found = np.zeros((2, len(rows)), np.float32)
    for i, row in enumerate(rows):
        scratch[row, _SEED] = (i + 1) * (row >= 0)
    for j, item in enumerate(items):
        place = int(scratch[item, _SEED])
        if place:
            found[0, place - 1], found[1, place - 1] = plain[j], joint[j]
    for row in rows:
        scratch[row, _SEED] = 0
    return found
