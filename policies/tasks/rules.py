"""Pins and caps, and filling a list under them."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ...protocol import Error, Id, Recommend
from ...protocol.errors import quote
from ...protocol.messages import Scalar
from ..base import Draw
from ..catalogue.arms import Arms, check_distinct
from ..catalogue.features import keys_of
from ..catalogue.filters import Feature
from ..catalogue.indexes import KeyIndex, TokenIndex
from ..catalogue.items import Catalogue
from ..numeric.arrays import Rows
from ..numeric.sets import without

Group = tuple[str, Scalar]
"""The items that share one value of a feature."""


class Caps:
    """`max_per`. An item counts towards each of its tags, and one that lacks the feature is free."""

    def __init__(self, arms: Arms, most: Mapping[str, int]) -> None:
        index = arms.follower(TokenIndex) if most else None
        self._features = {name: Feature(arms, index, name, "max_per") for name in most} if index else {}
        self._most, self._groups = most, dict[int, list[Group]]()

    def __bool__(self) -> bool:
        return bool(self._most)

    def groups(self, row: int) -> list[Group]:
        if (found := self._groups.get(row)) is None:
            found = self._groups[row] = []
            for name, feature in self._features.items():
                for value in feature.values(row):
                    found.append((name, value))
        return found

    def admits(self, row: int, counts: Counter[Group]) -> bool:
        for group in self.groups(row):  # noqa: SIM110  # a third of the time of `all`
            if counts.get(group, 0) >= self._most[group[0]]:
                return False
        return True

    def admitted(self, rows: Iterable[int], counts: Counter[Group]) -> Iterable[int]:
        """Those that fit beside the ones before them."""
        counts = counts.copy()
        for row in rows:
            if self.admits(row, counts):
                for group in self._groups[row]:
                    counts[group] = counts.get(group, 0) + 1
                yield row

    def open(self, rows: Rows, counts: Counter[Group], among: Iterable[Group]) -> Rows:
        """The rows that are in no full group `among` these."""
        full = [group for group in among if counts[group] >= self._most[group[0]]]
        for name, feature in self._features.items():
            if values := [value for each, value in full if each == name]:
                rows = rows[~feature.among(values, is_exact=True)[rows]]
        return rows


def pinned(arms: Arms, request: Recommend, k: int) -> dict[int, int]:
    """The row at each pinned position."""
    if not request.pin:
        return {}
    ids: list[Id] = [*request.pin]
    check_distinct(ids, "pin")
    rows = arms.find(ids) if isinstance(arms, Catalogue) else KeyIndex(arms).find(keys_of(ids))
    pins, excluded = dict[int, int](), set(map(str, request.exclude))
    for (each, position), row in zip(request.pin.items(), rows.tolist(), strict=True):
        for is_wrong, cause in (
            (row < 0, "which is not among the candidates"),
            (str(each) in excluded, "which is also in `exclude`"),
            (position >= k, f"at position {position}, but a list of {k} ends at {k - 1}"),
            (position in pins, f"at position {position}, which another item has"),
        ):
            if is_wrong:
                raise Error("invalid_request", f"`pin` names {quote(each)} {cause}")
        pins[position] = row
    return pins


Planner = Callable[[Rows, list[int], Counter[Group]], list[int]]
"""The best of these rows for these positions, in order, given the counts of the groups. It may give fewer."""


def fill(
    plan: Planner, rows: Rows, k: int, pins: dict[int, int], caps: Caps, random_rate: float, draw: Draw
) -> dict[int, float]:
    """The list's rows, each with its propensity. If the candidates run out, the later pins move up.

    With chance `random_rate`, a free position goes to any row that the rules still allow.
    """
    counts, picks, queue = Counter[Group](), dict[int, float](), deque[int]()
    for row in pins.values():
        if not caps.admits(row, counts):
            raise Error("invalid_request", "`pin` names more items with one value than `max_per` allows")
        counts.update(caps.groups(row))
    free, taken = [at for at in range(k) if at not in pins], [*pins.values()]
    unchecked = [*counts]  # `rows` is brought up to date only when it is needed, as that takes long

    def still_open() -> Rows:
        left = caps.open(without(rows, np.array(taken, np.intp)), counts, unchecked)
        del taken[:], unchecked[:]
        return left

    for position in range(k):
        if position in pins:
            picks[pins[position]] = 1.0
            continue
        while queue and (queue[0] in picks or not caps.admits(queue[0], counts)):
            queue.popleft()
        if not queue and len(rows := still_open()):
            queue.extend(plan(rows, free[free.index(position) :], counts))
        if not queue:
            continue
        pick, propensity = queue[0], 1.0
        if random_rate:
            rows = still_open() if caps else rows
            if draw.rng.random() < random_rate:
                while (pick := rows.item(draw.rng.integers(len(rows)))) in picks:
                    pass
            propensity = random_rate / (len(rows) - len(taken)) + (1 - random_rate) * (pick == queue[0])
        picks[pick] = propensity
        taken.append(pick)
        if caps:
            counts.update(caps.groups(pick))
            unchecked += caps.groups(pick)
    return picks
