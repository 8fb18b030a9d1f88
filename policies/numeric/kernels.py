"""What the compiled kernels share."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Keys, Rows
from .compilation import compiled
from .slots import probe

Singles = NDArray[np.float32]
Buckets = NDArray[np.int32]

F = TypeVar("F", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[F], F]:
    # Sums may be reordered, which lets loops use vector instructions. NaN keeps its meaning.
    usual = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}
    return compiled(**usual | options)


kernel = _compiler()
step = _compiler(_nrt=False)
"""A kernel that makes no array and so counts no references, which in a hot loop cost more than the work."""
exact_step = _compiler(_nrt=False, fastmath={"contract"})
"""A step that keeps the order of its arithmetic, so that all lanes of a vector round alike."""
scalar_step = _compiler(_nrt=False, fastmath=False)
"""A step with no long loop. It takes no liberties, so a kernel from the cache rounds as a fresh one does."""
inlined = _compiler(_nrt=False, forceinline=True)
"""A step that becomes part of its caller."""


def plain(numbers: Singles) -> Singles:
    """Writable and contiguous, since each other kind of array would compile a kernel anew."""
    return numbers if numbers.flags.carray else numbers.copy()


@compiled(inline="always")  # so that it is never compiled on its own, and may take either type
def dot(first: Floats, second: Floats | Singles) -> float:
    """Over the length of the first. Not by BLAS, whose rounding depends on its number of threads."""
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@step
def multiply(matrix: Floats, vector: Floats, out: Floats) -> None:
    """The first rows of matrix · vector."""
    for j in range(len(out)):
        out[j] = dot(vector, matrix[j])


@inlined
def mixed(key: np.uint64) -> np.uint64:
    """A hash of a 64-bit number, whose bits all look random."""
    for _ in range(2):
        key = (key ^ (key >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return key ^ (key >> np.uint64(32))


@kernel
def empty_buckets(count: int) -> Buckets:
    """A hash table that a kernel fills with up to `count` keys."""
    return np.full(4 << int(np.log2(count + 1)), -1, np.int32)


@inlined
def enter(buckets: Buckets, keys: Keys, count: int, key: np.uint64) -> tuple[int, int]:
    """The row of `key`, which is added to the first `count` keys if it is new, and their number then."""
    bucket = probe(buckets, keys, key)
    if buckets[bucket] < 0:
        buckets[bucket], keys[count] = count, key
        count += 1
    return np.int64(buckets[bucket]), count  # pyright: ignore[reportReturnType]


@inlined
def find(buckets: Buckets, keys: Keys, key: np.uint64) -> int:
    """The row of `key` in a `Slots`, or -1."""
    return np.int64(buckets[probe(buckets, keys, key)])  # pyright: ignore[reportReturnType]


@compiled(inline="always")  # since a step may not return a view
def row_of(spans: Rows, pool: Keys, row: int) -> Keys:
    """One row of a `Ragged`."""
    return pool[spans[row, 0] : spans[row, 0] + spans[row, 1]]
