"""Picks out the candidates whose bounds are high."""

import numpy as np

from ...numeric.arrays import Rows
from ...numeric.kernels import Singles, kernel
from .merit import raise_bar

_RUN = 4_096  # candidates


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


@kernel
def sift(rows: Rows, bounds: Singles, low: np.float32, high: np.float32, out: Rows) -> int:
    """The rows whose bound is at least `low` and below `high`. Gives their number."""
    words, count = np.empty(_RUN // 8 + 1, np.uint64), np.uint64(0)
    marks = words.view(np.uint8)  # set in vectors, and looked over by the word
    for start in range(0, len(rows), _RUN):
        line, picks = bounds[start : start + _RUN], rows[start:]
        words[len(line) // 8] = 0
        for i in range(len(line)):
            marks[i] = (line[i] >= low) & (line[i] < high)
        for word in range(len(line) // 8 + 1):
            if words[word]:
                for i in range(8 * word, min(8 * word + 8, len(line))):
                    out[count] = picks[np.uint64(i)]
                    count += np.uint64(marks[np.uint64(i)])
    return np.int64(count)  # pyright: ignore[reportReturnType]
