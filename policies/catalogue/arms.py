"""Arms: the items or links that a policy scores, with their features, and their stored form."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, Protocol, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from ...protocol import Columns, Error, Features, Id, Item
from ...protocol.errors import quote
from ...protocol.items import plain
from ..numeric.arrays import Keys, Rows
from .features import (
    PLACEMENT,
    SIGNALS,
    Flat,
    Table,
    check_size,
    encode,
    finite,
    flatten,
    keys_of,
    tabulate,
    token,
    tokens_of,
)
from .ragged import Ragged

_SAMPLE_SIZE = 4
_STORED = np.dtype("<f4")
_CONTEXT_KEYS = keys_of([0])
_pack_named = msgspec.msgpack.Encoder(enc_hook=plain).encode
_unpack_named = msgspec.msgpack.Decoder(dict[str, Any]).decode


def _flat(named: bytes) -> tuple[Flat, list[int]]:
    return (row := flatten(_unpack_named(named) if named else None)), tokens_of(row)


_flat_often = lru_cache(4_096)(_flat)  # the same few items are chosen again and again


def _encoded(features: Sequence[Features | None], where: str) -> tuple[Table, list[bytes]]:
    try:
        table = encode(features, where)
        named = [_pack_named(each) if isinstance(each, dict) and each else b"" for each in features]
    except OverflowError:
        raise Error("invalid_features", "An integer feature is past 64 bits; send it as a float") from None
    return table, named if any(named) else []


class Packed(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Arms as they are stored: the features as the caller gave them, not as they are encoded."""

    ids: list[Id]
    matrix: bytes = b""  # unnamed arrays: little-endian float32, a row an id, NaN where a row has none
    named: list[bytes] = []  # named features: a MessagePack map an id, empty where a row has none
    signals: bytes = b""  # a row of `SIGNALS` an id, stored as `matrix` is

    @property
    def arrays(self) -> NDArray[np.float32]:
        count = len(self.ids)
        return np.ndarray((count, len(self.matrix) // (4 * count or 1)), _STORED, bytearray(self.matrix))

    @property
    def signal_matrix(self) -> NDArray[np.float32]:
        return np.frombuffer(self.signals, _STORED).reshape(len(self.ids), len(SIGNALS))

    def features(self) -> list[Features | None]:
        """Each row's features as they were given. An array's numbers are the shortest that round the same."""
        arrays = self.arrays
        rows: list[Any] = []
        for part in np.array_split(arrays, 1 + arrays.size // 2**14):  # as text, a number takes 128 bytes
            rows += part.astype(str).astype(float).tolist()
        for row in np.flatnonzero(np.isnan(arrays).all(1)).tolist():
            rows[row] = _unpack_named(self.named[row]) if self.named and self.named[row] else None
        return rows


class Follower(Protocol):
    """Something that is worked out from arms, and that a catalogue keeps up to date."""

    def update(self, arms: "Arms", rows: Rows) -> None:
        """These rows were written, added or removed."""


F = TypeVar("F", bound=Follower)


class Arms:
    """Rows of an id, its key, and its features both as given (`named`) and encoded (`table`)."""

    __slots__ = ("ids", "keys", "named", "table")

    end_keys: Keys = np.empty((0, 2), np.uint64)
    """For links, the keys of each one's two nodes."""

    def __init__(self, ids: list[Id], keys: Keys, table: Table, named: list[bytes]) -> None:
        self.ids, self.keys, self.table = ids, keys, table
        self.named = named  # a row an id, or empty if no row has named features

    def __len__(self) -> int:
        return len(self.ids)

    @staticmethod
    def of(ids: list[Id], features: Sequence[Features | None]) -> "Arms":
        return Arms(ids, keys_of(ids), *_encoded(features, "item"))

    @staticmethod
    def of_context(context: Features | None) -> "Arms":
        """A context is one row, so that it is encoded and stored as items are."""
        return Arms([0], _CONTEXT_KEYS, *_encoded([context], "context"))

    @staticmethod
    def of_columns(columns: Columns, keys: Keys) -> "Arms":
        count, given = len(columns.ids), columns.features or b""
        try:
            raw = np.frombuffer(given, columns.dtype) if isinstance(given, bytes) else _in_parts(given)
            matrix = raw.reshape(count, raw.shape[1] if raw.ndim == 2 else raw.size // max(count, 1))
        except ValueError:
            raise Error(
                "invalid_features", f"`features` must be a matrix with one row for each of the {count:,} ids"
            ) from None
        check_size(count, matrix.shape[1])
        return Arms(columns.ids, keys, Table.of_matrix(finite(matrix)), [])

    @staticmethod
    def unpack(packed: Packed, is_context: bool = False) -> "Arms":
        ids = packed.ids
        table = Table.of_matrix(packed.arrays)
        if packed.named:
            rows = [(_flat_often if len(each) < 512 else _flat)(each) for each in packed.named]
            rest = tabulate([row for row, _ in rows], tokens=[tokens for _, tokens in rows])
            numbers = np.hstack((table.numbers, rest.numbers)) if table.fields else rest.numbers
            table = Table(table.fields + rest.fields, numbers, rest.tokens)
        arms = Arms(ids, _CONTEXT_KEYS if is_context else keys_of(ids), table, packed.named)
        if packed.signals:
            return arms.with_signals(packed.signal_matrix)
        return arms

    def pack(self) -> Packed:
        has_signals = self.table.fields[-1:] == SIGNALS[-1:]
        signals = self.table.numbers[:, -len(SIGNALS) :].tobytes() if has_signals else b""
        return Packed(self.ids, self._unnamed().tobytes(), self.named, signals)

    def with_signals(self, signals: NDArray[np.float32]) -> "Arms":
        table = self.table
        numbers = np.concatenate((table.numbers, signals), 1)
        return Arms(self.ids, self.keys, Table(table.fields + SIGNALS, numbers, table.tokens), self.named)

    def with_placement(self, placement: str) -> "Arms":
        """A context with one more category."""
        table = self.table
        tokens = np.array(sorted([*table.tokens.row(0).tolist(), token(PLACEMENT, placement)]), np.uint64)
        row = Ragged(np.array([[0, len(tokens)]], np.intp), tokens)
        return Arms(self.ids, self.keys, Table(table.fields, table.numbers, row), self.named)

    def _unnamed(self) -> NDArray[np.float32]:
        fields, numbers = self.table.fields, self.table.numbers
        if not fields or fields[0][0]:
            return numbers[:, :0]
        return numbers if len(fields) == 1 else numbers[:, : fields[0][1]]

    def features(self, row: int) -> Features | None:
        """One row's features as they were given."""
        if self.named and self.named[row]:
            return _unpack_named(self.named[row])
        return Packed([0], self._unnamed()[row].tobytes()).features()[0]

    def take(self, rows: Rows) -> "Arms":
        picks = rows.tolist()
        named = [*map(self.named.__getitem__, picks)] if self.named else []
        return Arms([*map(self.ids.__getitem__, picks)], self.keys[rows], self.table.take(rows), named)

    def sample(self, salt: int) -> "Arms":
        """A few evenly spaced rows from a random start. There must be at least one."""
        count, size = len(self), min(_SAMPLE_SIZE, len(self))
        return self.take(np.array([(salt + i * count // size) % count for i in range(size)]))

    def write(self, rows: Rows, other: "Arms") -> None:
        """Replace these rows by the rows of `other`."""
        mine, theirs = self.table, other.table
        fields = tuple(sorted({*mine.fields, *theirs.fields}))
        self.table = mine.recast(fields)
        self.table.numbers[rows] = theirs.recast(fields).numbers
        self.table.tokens.write(rows, theirs.tokens)
        self.keys[rows] = other.keys
        if other.named and not self.named:
            self.named = [b""] * len(self)
        for source, row in enumerate(rows.tolist()):
            self.ids[row] = other.ids[source]
            if self.named:
                self.named[row] = other.named[source] if other.named else b""

    def derived(
        self, tag: Hashable, derive: Callable[["Arms"], NDArray[Any]], purpose: Hashable = "policy"
    ) -> NDArray[Any]:
        """`derive(self)`, whose row i must depend on row i and `tag` alone.

        A catalogue keeps the latest result for each `purpose`.
        """
        return derive(self)

    def follower(self, make: Callable[..., F], *args: Hashable) -> F:
        """`make(self, *args)`. A catalogue keeps the result."""
        return make(self, *args)


def _in_parts(rows: list[list[float]]) -> NDArray[np.float64]:
    """NumPy lets no other thread run while it reads lists."""
    return np.concatenate([np.array(rows[at : at + 256], float) for at in range(0, len(rows), 256)])


def count_of(given: Sequence[Id | Item] | Columns) -> int:
    return len(given.ids if isinstance(given, Columns) else given)


def ids_of(given: Sequence[Id | Item] | Columns) -> list[Id]:
    if isinstance(given, Columns):
        return given.ids
    return [each.id if isinstance(each, Item) else each for each in given]


def check_distinct(ids: Sequence[Id], field: str) -> None:
    if len({str(each) for each in ids}) < len(ids):  # unlike `map`, this lets other threads run
        repeated = Counter(map(str, ids)).most_common(1)[0][0]
        raise Error("duplicate_id", f"`{field}` has the id {quote(repeated)} more than once; send it once")
