"""How deep people read a list, where feedback says so with `seen`: the Kaplan-Meier estimate."""

import numpy as np

from ..numeric.arrays import Floats
from ..state import Saved, Tree

_POSITIONS = 64  # further down, people go on as they do at the last of these
_MEMORY = 20_000  # lists


class Leaving:
    def __init__(self) -> None:
        # By position: lists that were left there with no click, and those that were clicked or ended there.
        self.left, self.ended = [0.0] * _POSITIONS, [0.0] * _POSITIONS
        self.lists = 0

    def count(self, seen: int, length: int, first_click: int | None, sign: float) -> None:
        last = min(seen, length) - 1 if first_click is None else first_click
        has_left = first_click is None and seen < min(length, _POSITIONS)
        (self.left if has_left else self.ended)[min(last, _POSITIONS - 1)] += sign
        self.lists += 1
        if self.lists % _MEMORY == 0:
            self.left, self.ended = ([each / 2 for each in counts] for counts in (self.left, self.ended))

    def reach(self, length: int) -> Floats:
        """The chance that each position is seen, given no click above it."""
        left, ended = np.maximum([self.left, self.ended], 0)
        could_leave = (left + ended)[::-1].cumsum()[::-1] - ended
        goes_on = 1 - left / (could_leave + 1)
        return np.append(1, goes_on[np.minimum(np.arange(length - 1), _POSITIONS - 2)].cumprod())

    def save(self) -> Tree:
        return {"left": self.left, "ended": self.ended, "lists": self.lists}

    def restore(self, saved: Saved) -> None:
        self.left, self.ended = (saved.array(name, _POSITIONS).tolist() for name in ("left", "ended"))
        self.lists = saved.count("lists")
