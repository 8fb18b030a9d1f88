"""The latest baskets of all users, indexed by item: what goes with what, and what is popular."""

import numpy as np
from numpy.typing import NDArray

from ..numeric.arrays import Floats, Keys, Rows, grown
from ..numeric.kernels import kernel, scalar_step
from ..numeric.slots import Slots
from ..state import Saved, Tree

Ints = NDArray[np.int32]

MOST_MEMBERS, MOST_ITEMS = 2**23, 2**21
"""Past either, the older half of the baskets goes."""
LARGEST = 512
"""Of a larger basket, so many items are kept."""

HORIZONS = np.array([2.0**6, 2.0**9, 2.0**13, 2.0**18])
"""Popularity fades at these rates, on a clock that a basket of n items moves by √n."""
AT, COUNT, REPEATS, CHECKED, LAST = range(len(HORIZONS), len(HORIZONS) + 5)
"""An item's columns after its popularities: the clock that those hold at, its baskets, how many of the
`CHECKED` ones were not their user's first with it, and its latest member plus one."""
START, END, BEFORE, AFTER = range(4)
"""A basket's members, and the same user's baskets before and after it, or -1."""
BASKET, EARLIER = range(2)
"""A member's basket, and the item's member before it, or -1."""

_OPEN_VISITS = 2**18
_LEADERS = 4_096
_CROWD, _QUOTA = 256, 32  # of so many baskets in a row, one user may have so many


class Baskets:
    """A *member* is one item's place in one basket. An erased one is -1."""

    def __init__(self) -> None:
        self.items = Slots(LAST + 1)
        self.members, self.links = np.empty(0, np.int32), np.empty((0, 2), np.int32)
        self.spans, self.users = np.empty((0, 4), np.int32), np.empty(0, np.uint64)
        self.count = self.size = 0  # baskets and members
        self.clock = 0.0
        self.repeats = self.checked = 0.0  # as an item's columns, for all items lately
        self.leaders, self._ranked_at = np.empty(0, np.intp), 0  # the most popular items, and `count` then
        self._visits = np.zeros(0, np.int32)  # by a user's low bits, their latest basket plus one

    def is_over_quota(self, user: int) -> bool:
        latest = self.users[max(self.count - _CROWD, 0) : self.count]
        return bool(user) and int(np.count_nonzero(latest == np.uint64(user))) >= _QUOTA

    def add(self, keys: Keys, user: int) -> None:
        rows, start, end = self.items.add(keys), self.size, self.size + len(keys)
        self._make_room(self.count + 1, end)
        self.members[start:end], self.users[self.count] = rows, user
        self.spans[self.count, :BEFORE] = start, end
        self._link(self.count, self.count + 1)
        _count(self.items.values, self.members, self.links, self.users, start, end, self.clock)
        self.count, self.size, self.clock = self.count + 1, end, self.clock + len(keys) ** 0.5
        if self.size > MOST_MEMBERS or len(self.items) > MOST_ITEMS:
            self._drop_older_half()
        elif self.count - self._ranked_at > len(self.items) // 128:
            self._rank()

    def count_repeats(self, keys: Keys, are_repeats: NDArray[np.bool_]) -> None:
        """Of items that have just been added: whether their user had used them before."""
        rows, values = self.items.find(keys), self.items.values
        values[rows[rows >= 0], REPEATS] += are_repeats[rows >= 0]
        values[rows[rows >= 0], CHECKED] += 1
        self.repeats = 0.9999 * self.repeats + float(are_repeats.sum())
        self.checked = 0.9999 * self.checked + len(keys)

    def _make_room(self, count: int, size: int) -> None:
        self.members, self.links = grown(self.members, size), grown(self.links, size)
        self.spans, self.users = grown(self.spans, count), grown(self.users, count)
        self._visits = self._visits if len(self._visits) else np.zeros(_OPEN_VISITS, np.int32)

    def _link(self, first: int, end: int) -> None:
        _link(self.items.values, self.members, self.links, self.spans, self.users, self._visits, first, end)

    def _rank(self) -> None:
        values = self.items.values[: len(self.items)]
        score = (values[:, 2:AT] * np.exp((values[:, AT, None] - self.clock) / HORIZONS[2:])).sum(1)
        (rows,) = (
            score >= np.partition(score, -min(_LEADERS, len(score)))[-min(_LEADERS, len(score))]
        ).nonzero()
        self.leaders, self._ranked_at = rows[np.argsort(-score[rows], kind="stable")[:_LEADERS]], self.count

    def _drop_older_half(self) -> None:
        first = int(self.spans[: self.count, START].searchsorted(self.size // 2))
        members = self.members[self.spans[first, START] : self.size]
        is_kept = np.zeros(len(self.items) + 1, np.bool_)
        is_kept[members] = True
        renumbered = np.append(is_kept[:-1].cumsum() - 1, -1).astype(np.int32)
        self.items.keep(is_kept[:-1])
        self._hold(
            renumbered[members], np.diff(self.spans[first : self.count, :BEFORE])[:, 0], self.users[first:]
        )
        self._rank()

    def _hold(self, members: Ints, sizes: Ints, users: Keys) -> None:
        self.count, self.size = len(sizes), len(members)
        self.members, self.users = members, users[: self.count].copy()
        self.items.values[:, LAST], self._visits = 0, self._visits[:0]
        if self.count:
            self._make_room(self.count, self.size)
            self.spans[: self.count, START], self.spans[: self.count, END] = (
                sizes.cumsum() - sizes,
                sizes.cumsum(),
            )
            self._link(0, self.count)

    def erase(self, user: int) -> None:
        """Their share in each item's popularity stays."""
        for basket in np.flatnonzero(self.users[: self.count] == np.uint64(user)).tolist():
            self.members[slice(*self.spans[basket, :BEFORE])] = -1
            self.users[basket] = user % _OPEN_VISITS  # so that the links come out the same after a restore

    def save(self) -> Tree:
        items = self.items
        return {
            "items": items.keys[: len(items)],
            "counts": items.values[: len(items), :LAST],
            "members": self.members[: self.size],
            "sizes": np.diff(self.spans[: self.count, :BEFORE])[:, 0],
            "users": self.users[: self.count],
            "clock": self.clock,
            "repeats": self.repeats,
            "checked": self.checked,
            "leaders": self.leaders,
            "ranked_at": self._ranked_at,
        }

    def restore(self, saved: Saved) -> None:
        keys = saved.keys("items")
        self.items.reset(keys, np.pad(saved.array("counts", len(keys), LAST, low=0), ((0, 0), (0, 1))))
        sizes = saved.array("sizes", None, dtype=np.int32, low=1, high=LARGEST)
        members = saved.array("members", int(sizes.sum()), dtype=np.int32, low=-1, high=len(keys) - 1)
        self._hold(members, sizes, saved.array("users", len(sizes), dtype=np.uint64))
        self.leaders = saved.array("leaders", None, dtype=np.intp, low=0, high=len(keys) - 1)
        self.clock = saved.number("clock", low=self.items.values[:, AT].max())
        self.repeats, self.checked = saved.number("repeats", low=0), saved.number("checked", low=0)
        self._ranked_at = saved.count("ranked_at", high=self.count)


@scalar_step
def _link(
    items: Floats, members: Ints, links: Ints, spans: Ints, users: Keys, visits: Ints, first: int, end: int
) -> None:
    for basket in range(first, end):
        for at in range(spans[basket, START], spans[basket, END]):
            links[at, BASKET] = basket
            if members[at] >= 0:
                links[at, EARLIER], items[members[at], LAST] = items[members[at], LAST] - 1, at + 1
        spans[basket, BEFORE] = spans[basket, AFTER] = -1
        user = users[basket]
        if user:
            place = user % np.uint64(len(visits))
            before, visits[place] = visits[place] - 1, basket + 1
            if before >= 0 and users[before] == user:
                spans[basket, BEFORE], spans[before, AFTER] = before, basket


@scalar_step
def _count(
    items: Floats, members: Ints, links: Ints, users: Keys, start: int, end: int, clock: float
) -> None:
    """A user who is among an item's last few adds nothing to its popularity."""
    user = users[links[start, BASKET]]
    for at in range(start, end):
        line, earlier, looked, is_again = items[members[at]], links[at, EARLIER], 0, False
        while user and earlier >= 0 and looked < 8:
            is_again |= users[links[earlier, BASKET]] == user
            earlier, looked = links[earlier, EARLIER], looked + (members[earlier] >= 0)
        for j, horizon in enumerate(HORIZONS):
            line[j] = line[j] * np.exp((line[AT] - clock) / horizon) + (not is_again) / np.sqrt(end - start)
        line[AT] = clock
        line[COUNT] += not is_again


@kernel
def popularity(items: Floats, rows: Rows, clock: float) -> Floats:
    """(rows, horizons): each item's share of the latest baskets."""
    shares = np.empty((len(rows), len(HORIZONS)))
    for j, horizon in enumerate(HORIZONS):
        total = 1 - horizon * np.expm1(-clock / horizon)
        for i, row in enumerate(rows):
            shares[i, j] = items[row, j] * np.exp((items[row, AT] - clock) / horizon) / total
    return shares
