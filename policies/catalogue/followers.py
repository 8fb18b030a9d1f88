"""Arms that keep what has been worked out from them, and bring it up to date after an edit."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..numeric.arrays import Rows, grown
from .arms import Arms, F

_MOST_KEPT = 32


class _Derived:
    def __init__(self, arms: Arms, tag: Hashable, derive: Callable[[Arms], NDArray[Any]]) -> None:
        self.tag, self.derive, self.array = tag, derive, derive(arms)

    def update(self, arms: Arms, rows: Rows) -> None:
        self.array = grown(self.array, len(arms))
        self.array[rows] = self.derive(arms.take(rows))


class Followed(Arms):
    __slots__ = ("_followers",)

    _followers: dict[Hashable, tuple[Any, set[int]]]  # each with the rows that were edited since its last use

    def _note_edit(self, rows: Rows) -> None:
        for _, edited in self._followers.values():
            edited.update(rows.tolist())

    def _kept(self, key: Hashable, make: Callable[..., F], args: tuple[Any, ...]) -> F:
        """The one that was used longest ago makes room."""
        follower, edited = self._followers[key] = self._followers.pop(key, None) or (make(self, *args), set())
        if edited:
            follower.update(self, np.fromiter(edited, np.intp))
            edited.clear()
        if len(self._followers) > _MOST_KEPT:
            del self._followers[next(iter(self._followers))]
        return follower

    def follower(self, make: Callable[..., F], *args: Hashable) -> F:
        return self._kept((make, args), make, args)

    def derived(
        self, tag: Hashable, derive: Callable[[Arms], NDArray[Any]], purpose: Hashable = "policy"
    ) -> NDArray[Any]:
        if purpose in self._followers and self._followers[purpose][0].tag != tag:
            del self._followers[purpose]
        return self._kept(purpose, _Derived, (tag, derive)).array[: len(self)]
