"""The oracle for lists: the k highest scores."""

import numpy as np

from ..numeric.arrays import Floats, Keys, Rows
from ..numeric.compilation import compiled

_SHORT_LIST = 32  # beyond this, rising scores would make inserting each one slow


def best_list(scores: Floats, keys: Keys, rows: Rows, salt: int, k: int) -> Rows:
    """Where the k highest scores stand, highest first. `scores[i]` is that of the arm `keys[rows[i]]`.

    A tie goes by a hash of the arm's key and `salt`: a fair draw that the order of the arms cannot change.
    """
    bar = np.partition(scores, -k)[-k] if _SHORT_LIST < k < len(scores) else -np.inf
    return _insert_best(scores, keys, rows, np.uint64(salt), k, bar)


@compiled()
def _insert_best(scores: Floats, keys: Keys, rows: Rows, salt: np.uint64, k: int, bar: float) -> Rows:
    k = min(k, len(scores))
    best, lots, size = np.empty(k, np.intp), np.empty(k, np.uint64), 0
    for i in range(len(scores) if k else 0):
        score = scores[i]
        if score < bar:
            continue
        lot = keys[rows[i]] ^ salt
        lot = (lot ^ (lot >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)  # SplitMix64's mixer
        lot = (lot ^ (lot >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        place = size
        while place and (score, lot) > (scores[best[place - 1]], lots[place - 1]):
            if place < k:
                best[place], lots[place] = best[place - 1], lots[place - 1]
            place -= 1
        if place < k:
            best[place], lots[place] = i, lot
            size = min(size + 1, k)
            if size == k:
                bar = float(scores[best[k - 1]])
    return best
