"""The one feature encoder: arrays and named features in, a table of numbers and tokens out."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, compress, starmap
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest as hash64

from ...protocol import Error, Features, limits
from ...protocol.errors import quote
from ..numeric.arrays import Keys, Rows
from .ragged import Ragged

Field = tuple[str, int]
"""A numeric feature's name and its array length, 0 for a single number. An unnamed array is ("", length)."""

TOKEN_VALUE_BITS = 44
"""A token's low bits hash its name and value, and the bits above hash its name alone."""

FORECAST: Field = (".forecast", 0)
SIGNALS: tuple[Field, ...] = (
    *((f".{name}", 0) for name in ("history", "user", "repeat", "passed over", "popularity", "similar")),
    FORECAST,
)
"""The last fields of a table with signals. No name of a caller's starts with a bare dot."""
PLACEMENT = ".placement"
_SIGNAL_NAMES = {hash64(name.encode()): f"({name[1:]})" for name, _ in SIGNALS}

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_NUMBERS = (float, int, np.floating, np.integer, np.bool_)
_CELLS_AT_ONCE = 2**18
_KEY, _NUMBER = np.dtype(np.uint64), np.dtype(np.float32)
_ESCAPES = str.maketrans({mark: "\\" + mark for mark in "\\.=["})


class Table(msgspec.Struct, frozen=True, gc=False):
    """The features of n rows. It depends on the input alone, never on a model."""

    fields: tuple[Field, ...]  # sorted; each takes max(length, 1) columns of `numbers`
    numbers: NDArray[np.float32]  # (n, columns), NaN where absent; booleans are 0 and 1
    tokens: Ragged  # each row's categories and tags, sorted

    @staticmethod
    def of_matrix(matrix: NDArray[np.float32]) -> "Table":
        rows, width = matrix.shape
        return Table((("", width),) if width else (), matrix, Ragged.empty(rows))

    def take(self, rows: Rows | slice) -> "Table":
        numbers = self.numbers[rows] if isinstance(rows, slice) else self.numbers.take(rows, 0)
        return Table(self.fields, numbers, self.tokens.take(rows))

    def recast(self, fields: tuple[Field, ...]) -> "Table":
        """The same rows laid out for other fields."""
        if fields == self.fields:
            return self
        spans, width = layout(fields)
        numbers = np.full((len(self.numbers), width), np.nan, np.float32)
        for field, span in layout(self.fields)[0].items():
            if field in spans:
                numbers[:, spans[field]] = self.numbers[:, span]
        return Table(fields, numbers, self.tokens)


Flat = tuple[tuple[Field, ...], list[float], list[tuple[str, str]]]
"""One row on its own: its fields, their values, and the (name, value) of each category or tag."""


@lru_cache(256)
def layout(fields: tuple[Field, ...]) -> tuple[dict[Field, slice], int]:
    """Each field's columns, and the number of columns."""
    spans, start = {}, 0
    for field in fields:
        spans[field] = slice(start, start := start + max(field[1], 1))
    return spans, start


@lru_cache(256)
def column_names(fields: tuple[Field, ...]) -> tuple[str, ...]:
    return tuple(f"{name}[{i}]" if length else name for name, length in fields for i in range(max(length, 1)))


@lru_cache(256)
def column_keys(fields: tuple[Field, ...]) -> Keys:
    return keys_of(column_names(fields))


def keys_of(ids: Sequence[Any]) -> Keys:
    """The 64-bit key of each id. 42 and "42" share one."""
    return np.array([hash64(str(each).encode()) for each in ids], _KEY)


def escaped(key: str) -> str:
    """A key as part of a feature's name, so that {"a.b": 1} and {"a": {"b": 1}} stay apart."""
    return key.translate(_ESCAPES)


def token(name: str, value: str) -> int:
    name_key = hash64(name.encode())
    value_key = hash64(value.encode(), name_key) >> (64 - TOKEN_VALUE_BITS)
    return name_key >> TOKEN_VALUE_BITS << TOKEN_VALUE_BITS | value_key or 1


def name_bits(name: str) -> int:
    """What all tokens of this name have above their `TOKEN_VALUE_BITS`."""
    return hash64(name.encode()) >> TOKEN_VALUE_BITS


def names_by_key(features: Features | None) -> dict[int, str]:
    """The caller's own name for each column key and token of one row."""
    fields, _, labels = flatten(features)
    names = dict(zip(column_keys(fields).tolist(), column_names(fields), strict=True))
    names |= _SIGNAL_NAMES
    return names | {token(name, value): f"{name}={value}" for name, value in labels}


def flatten(features: Features | None) -> Flat:
    if features is None or not len(features):
        return (), [], []
    _check_count(len(features))
    if not isinstance(features, dict):
        return (("", len(features)),), features, []
    _, values, labels = flat = _flatten_object(features, "", 1)
    _check_count(len(values) + len(labels))
    return flat


def _check_count(count: int) -> None:
    if count > limits.FEATURES:
        raise Error("limit_exceeded", f"More than {limits.FEATURES:,} features in one place; send fewer")


@lru_cache(256)
def _plan(
    prefix: str, keys: tuple[Any, ...], kinds: tuple[type, ...]
) -> tuple[tuple[Field, ...], list[bool], list[tuple[str, str]]]:
    """For objects with these keys and types: the plain numbers' fields, which values they are, and the key
    and name of each other value. Rows mostly look alike, so this is seldom worked out.
    """
    _check_count(len(keys))
    for key in keys:
        if not isinstance(key, str) or not 0 < len(key) <= limits.ID_CHARS:
            raise Error(
                "invalid_features",
                f"Feature name {quote(key)} must be text of 1 to {limits.ID_CHARS} characters",
            )
    names = [prefix + escaped(key) for key in keys]
    is_number = [issubclass(kind, _NUMBERS) for kind in kinds]
    others = [(key, name) for key, name, skip in zip(keys, names, is_number, strict=True) if not skip]
    return tuple((name, 0) for name in compress(names, is_number)), is_number, others


def _flatten_object(features: dict[str, Any], prefix: str, depth: int) -> Flat:
    if depth > limits.NESTING:
        raise Error("limit_exceeded", f"Feature {quote(prefix[:-1])} nests deeper than {limits.NESTING}")
    fields, is_number, others = _plan(prefix, tuple(features), tuple(map(type, features.values())))
    values, labels = list(compress(features.values(), is_number)), []
    for key, name in others:
        if isinstance(value := features[key], str):
            labels.append((name, value))
        elif value is not None:
            is_object = isinstance(value, dict)
            more = _flatten_object(value, name + ".", depth + 1) if is_object else _flatten_array(value, name)
            fields += more[0]
            values += more[1]
            labels += more[2]
            _check_count(len(values) + len(labels))
    return fields, values, labels


def _flatten_array(array: Any, name: str) -> Flat:
    if isinstance(array := array.tolist() if isinstance(array, np.ndarray) else array, list):
        _check_count(len(array))
        if (kinds := set(map(type, array))) <= {str}:
            return (), [], [(name, tag) for tag in dict.fromkeys(array)]
        if all(issubclass(kind, _NUMBERS) for kind in kinds):
            return ((name, len(array)),), array, []
    raise Error(
        "invalid_features",
        f"Feature {quote(name)} must be a number, boolean, string, object, or an array of only numbers or "
        f"only strings, not {quote(array)}",
    )


def check_size(rows: int, columns: int, token_count: int = 0) -> None:
    if columns > limits.FEATURES:
        raise Error(
            "limit_exceeded",
            f"The items have {columns:,} different numeric features and the limit is {limits.FEATURES:,}; "
            "send rare ones as tags",
        )
    if rows * columns + token_count > limits.CELLS:
        raise Error(
            "limit_exceeded",
            f"{rows:,} items × {columns:,} numeric features, plus {token_count:,} categories and tags, is "
            f"past the limit of {limits.CELLS:,}",
        )


def check_lengths(fields: Sequence[Field], known: dict[str, int], where: str) -> None:
    """Refuse an array whose length differs from the one that its name is `known` by."""
    for name, length in fields:
        if (expected := known.get(name, length)) != length:
            was, now = (f"an array of {n}" if n else "a single number" for n in (expected, length))
            feature = f"feature {quote(name)}" if name else "feature array"
            raise Error(
                "invalid_features",
                f"The {where} {feature} is {now}, but elsewhere {was}; send {was}. An array of numbers is "
                "taken for an embedding, so send a list of ids as strings",
            )


def check_joined(rows: int, first: Table, second: Table, token_count: int = 0) -> None:
    """Refuse two tables whose features could not stand in one of so many rows."""
    check_lengths(second.fields, dict(first.fields), "item")
    columns = sum(max(length, 1) for _, length in {*first.fields, *second.fields})
    check_size(rows, columns, token_count)


def finite(array: NDArray[np.floating]) -> NDArray[np.float32]:
    """Numbers as they are kept: finite, in single precision, and clipped to its range."""
    if not np.vdot(array, array) < _FLOAT32_MAX:  # the quickest pass that any NaN or huge value fails
        if not np.isfinite(array).all():
            raise Error("invalid_features", "A feature is NaN or infinite; send null for a missing value")
        array = array.clip(-_FLOAT32_MAX, _FLOAT32_MAX)
    return array.astype(_NUMBER, copy=False)


def encode(rows: Sequence[Features | None], where: str = "item") -> Table:
    """The table of these rows. Raises `Error` for what is not a valid feature."""
    if set(map(type, rows)) == {list} and len(widths := set(map(len, rows))) == 1:  # pyright: ignore[reportArgumentType]
        _check_count(width := widths.pop())
        check_size(len(rows), width)
        return Table.of_matrix(_matrix(rows, width))  # pyright: ignore[reportArgumentType]
    return tabulate(list(map(flatten, rows)), where)


def tokens_of(row: Flat) -> list[int]:
    return sorted(starmap(token, row[2]))


def tabulate(rows: Sequence[Flat], where: str = "item", tokens: Sequence[list[int]] = ()) -> Table:
    """`tokens` are those of each row, if they are at hand."""
    shapes, values, labels = zip(*rows, strict=True) if rows else ((), (), ())
    kinds = tuple(dict.fromkeys(shapes))
    fields, width, places = (_arrange_often if len(kinds) < 16 else _arrange)(kinds, where)
    token_count = sum(map(len, labels))
    check_size(len(rows), width, token_count)

    if len(kinds) == 1:
        numbers = _matrix(values, width)
        if kinds[0] != fields:
            numbers = numbers.take(places[0].argsort(), 1)
    else:
        numbers, members = np.full((len(rows), width), np.nan, _NUMBER), {kind: [] for kind in kinds}
        for row, shape in enumerate(shapes):
            members[shape].append(row)
        for alike, columns in zip(members.values(), places, strict=True):
            numbers[np.array(alike)[:, None], columns] = _matrix([values[row] for row in alike], len(columns))
    if not token_count:
        return Table(fields, numbers, Ragged.empty(len(rows)))
    spans = [*zip(accumulate(map(len, labels), initial=0), map(len, labels), strict=False)]
    keys = [each for row in tokens or map(tokens_of, rows) for each in row]
    return Table(fields, numbers, Ragged(np.array(spans, np.intp), np.array(keys, _KEY)))


def _matrix(rows: Sequence[Sequence[float]], width: int) -> NDArray[np.float32]:
    """Built in parts, since NumPy lets no other thread run while it reads lists."""
    if len(rows) * width <= _CELLS_AT_ONCE or len(rows) == 1:
        return finite(np.array(rows, float))
    return np.concatenate([_matrix(half, width) for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :])])


def _arrange(shapes: tuple[tuple[Field, ...], ...], where: str) -> tuple[tuple[Field, ...], int, list[Rows]]:
    """The fields of a table for rows of these shapes, its width, and where each shape's values go."""
    fields = tuple(sorted({field for shape in shapes for field in shape}))
    check_lengths(fields, dict(fields), where)
    check_size(0, sum(max(length, 1) for _, length in fields))
    spans, width = layout(fields)
    columns = np.arange(width)
    return (
        fields,
        width,
        [np.concatenate([columns[:0], *(columns[spans[each]] for each in shape)]) for shape in shapes],
    )


_arrange_often = lru_cache(256)(_arrange)


def merge(stored: Features | None, given: Features | None) -> Features | None:
    """Named features merge by name and null removes one; anything else given replaces."""
    if given is None:
        return stored
    if not isinstance(given, dict):
        return given
    merged = dict(stored) if isinstance(stored, dict) else {}
    for name, value in given.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict) and isinstance(merged.get(name), dict):
            merged[name] = merge(merged[name], value)
        else:
            merged[name] = value
    return merged
