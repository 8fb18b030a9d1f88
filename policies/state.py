"""Learned state as named arrays with a version, and back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from .numeric.slots import Slots

Tree = Mapping[str, Any]
"""Numbers and arrays by name, and further trees."""

Arrays = dict[str, NDArray[Any]]
"""A tree laid flat: a path is its names joined by dots."""

Upgrade = Callable[[Arrays], Tree]


class Array(msgspec.Struct, frozen=True, array_like=True):
    dtype: Literal["<f8", "<f4", "<i8", "<i4", "<u8", "|b1"]
    shape: list[int]
    data: bytes


class State(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A tree as a snapshot stores it."""

    version: int
    arrays: dict[str, Array]


def flat(tree: Tree, prefix: str = "") -> Arrays:
    arrays: Arrays = {}
    for name, value in tree.items():
        is_tree = isinstance(value, Mapping)
        arrays |= flat(value, f"{prefix}{name}.") if is_tree else {prefix + name: np.asarray(value)}
    return arrays


def pack(tree: Tree, upgrades: Sequence[Upgrade] = ()) -> State:
    arrays = {path: Array(a.dtype.str, list(a.shape), a.tobytes()) for path, a in flat(tree).items()}  # pyright: ignore[reportArgumentType]
    return State(1 + len(upgrades), arrays)


def unpack(state: State, restore: Callable[["Saved"], None], upgrades: Sequence[Upgrade] = ()) -> None:
    """Bring the state to the latest version, and have `restore` take all of it."""
    if not 1 <= state.version <= 1 + len(upgrades):
        raise ValueError(
            f"its state has version {state.version}, and this release reads up to {1 + len(upgrades)}"
        )
    arrays = {
        path: np.frombuffer(a.data, a.dtype).reshape(a.shape).copy() for path, a in state.arrays.items()
    }
    for path, array in arrays.items():
        if not np.isfinite(array).all():
            raise ValueError(f"the array {path} is not finite")
    for upgrade in upgrades[state.version - 1 :]:
        arrays = flat(upgrade(arrays))
    restore(Saved(arrays))
    if arrays:
        raise ValueError(f"the arrays {sorted(arrays)[:5]} are unknown")


class Saved:
    """Hands out each saved array once, after checking it. A failed check is a ValueError."""

    def __init__(self, arrays: Arrays, prefix: str = "") -> None:
        self._arrays, self._prefix = arrays, prefix

    def part(self, name: str) -> "Saved":
        return Saved(self._arrays, f"{self._prefix}{name}.")

    def array(
        self,
        name: str,
        *shape: int | None,
        dtype: DTypeLike = float,
        low: float = -np.inf,
        high: float = np.inf,
    ) -> NDArray[Any]:
        """A length of None may be any."""
        path = self._prefix + name
        if (array := self._arrays.pop(path, None)) is None:
            raise ValueError(f"the array {path} is missing")
        fits = array.ndim == len(shape) and all(
            n in (None, m) for n, m in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or not fits:
            raise ValueError(f"the array {path} has the wrong type or shape")
        if array.size and not low <= array.min() <= array.max() <= high:
            raise ValueError(f"the array {path} is out of range")
        return array.copy() if array.base is not None else array

    def keys(self, name: str) -> NDArray[np.uint64]:
        """Distinct keys."""
        keys = self.array(name, None, dtype=np.uint64)
        if len(np.unique(keys)) < len(keys):
            raise ValueError(f"the keys {self._prefix}{name} repeat")
        return keys

    def number(self, name: str, low: float = -np.inf, high: float = np.inf) -> float:
        return self.array(name, low=low, high=high).item()

    def flag(self, name: str) -> bool:
        return self.array(name, dtype=np.bool_).item()

    def count(self, name: str, low: int = 0, high: int = 2**53) -> int:
        return self.array(name, dtype=np.int64, low=low, high=high).item()


def _held(holder: object, prefix: str = "") -> Iterator[tuple[object, str, str, Any]]:
    """(owner, attribute, path, value) of each public number, array and `Slots` that `holder` holds."""
    for name, value in vars(holder).items():
        if name.startswith("_"):
            continue
        if isinstance(value, int | float | np.ndarray | np.generic | Slots):
            yield holder, name, prefix + name, value
        else:
            yield from _held(value, f"{prefix}{name}.")


def attributes(holder: object) -> Tree:
    """The state of an object that does not say what to save."""
    return {
        path: {"keys": value.keys[: len(value)], "values": value.values[: len(value)]}
        if isinstance(value, Slots)
        else value
        for _, _, path, value in _held(holder)
    }


def set_attributes(holder: object, saved: Saved) -> None:
    """Fill a new `holder` from the `attributes` of one of its class."""
    for owner, name, path, value in list(_held(holder)):
        if isinstance(value, Slots):
            keys = saved.keys(f"{path}.keys")
            if (values := saved.array(f"{path}.values", len(keys), None)).shape[1] > 2**16:
                raise ValueError(f"the table {path} is too wide")
            value.reset(keys, values)
        else:
            like = np.asarray(value)
            array = saved.array(path, *[None] * like.ndim, dtype=like.dtype)
            setattr(owner, name, array if isinstance(value, np.ndarray) else array.item())
