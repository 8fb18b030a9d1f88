"""The kinds of array that are passed around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Keys = NDArray[np.uint64]  # hashes of ids or features
Rows = NDArray[np.intp]  # indexes into a table


def grown(array: NDArray[Any], length: int, fill: Any = 0) -> NDArray[Any]:
    """`array` with room for `length` rows. It doubles, so adding a row costs O(1) on average."""
    if length <= len(array):
        return array
    larger = np.full((max(length, 2 * len(array)), *array.shape[1:]), fill, array.dtype)
    larger[: len(array)] = array
    return larger
