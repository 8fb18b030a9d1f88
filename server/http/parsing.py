"""Decodes bodies so that none holds up other requests, or fills the memory."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec

from ...protocol import Error, Item, Settings, limits
from ...protocol.messages import Batch
from ..engine.turns import Turns
from .codecs import Body, Codec

T = TypeVar("T")

SMALL_BYTES = 2**12
"""A body of up to this size is decoded on the spot."""

LARGE_BYTES = 2**15
"""A body past this size is worked on in a thread."""


class Parser:
    def __init__(self) -> None:
        self._turns = defaultdict[int, Turns](Turns)  # a body waits only for those of about its size

    async def parse(self, body: Body, kind: type[T], codec: Codec) -> T:
        if len(body) <= SMALL_BYTES:
            return codec.decode(body, kind)
        turns, is_large = self._turns[len(body).bit_length() // 2], len(body) > limits.VALUES_IN_ONE_PLACE
        return await turns.run(_decode, body, kind, codec, is_large=is_large)


def _decode(body: Body, kind: Any, codec: Codec, path: str = "$") -> Any:
    """msgspec lets no other thread run while it decodes, so many values are decoded a piece at a time."""
    if len(body) <= limits.VALUES_IN_ONE_PLACE or _count(body, codec) <= limits.VALUES_IN_ONE_PLACE:
        return codec.decode(body, kind, path)
    if get_origin(kind) is Batch:  # its entries are decoded later
        return codec.decode(body, kind, path)
    shallow, parts_of = _layers(kind)
    if shallow is None:
        raise Error(
            "limit_exceeded",
            f"`{path}` holds over {limits.VALUES_IN_ONE_PLACE:,} values; send fewer features",
        )
    parts = codec.decode(body, shallow, path)
    if isinstance(parts, list):
        return [_decode(part, parts_of[list], codec, f"{path}[{at}]") for at, part in enumerate(parts)]
    struct, fields = parts_of[type(parts)]
    given = {
        name: _decode(part, fields[name], codec, f"{path}.{name}")
        for name in fields
        if (part := getattr(parts, name))
    }
    return struct(**given)


def _count(body: Body, codec: Codec) -> int:
    count = codec.count(body)
    for found, limit, what in (
        (count.values, limits.BODY_VALUES, "values"),
        (count.containers, limits.BODY_CONTAINERS, "arrays and objects"),
        (count.longest, limits.CATALOGUE_ROWS, "entries in one array or object"),
    ):
        if found > limit:
            raise Error(
                "limit_exceeded", f"The body has over {limit:,} {what}; send it in parts, or as a raw matrix"
            )
    return count.values


@cache
def _layers(kind: Any) -> tuple[Any, dict[Any, Any]]:
    """A type that decodes only the outer layer of `kind`, or None, and the types of what lies inside it."""
    layers, parts_of = [], {}
    for option, checks in _options(kind):
        if get_origin(option) is list and get_args(option) != (float,):
            layer, parts_of[list] = Annotated[list[msgspec.Raw], None, *checks], get_args(option)[0]
        elif (
            isinstance(option, type)
            and issubclass(option, msgspec.Struct)
            and not issubclass(option, Item | Settings)
        ):
            fields = msgspec.structs.fields(option)
            raw: Any = [
                (each.name, msgspec.Raw, *(() if each.required else [msgspec.Raw()])) for each in fields
            ]
            layer = msgspec.defstruct(option.__name__, raw, kw_only=True, forbid_unknown_fields=True)
            parts_of[layer] = option, {each.name: each.type for each in fields}
        else:
            continue
        layers.append(layer)
    return reduce(or_, layers) if layers else None, parts_of


def _options(kind: Any, checks: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each type in a union, with its annotations."""
    if get_origin(kind) is Annotated:
        yield from _options(get_args(kind)[0], get_args(kind)[1:])
    elif get_origin(kind) in (Union, UnionType):
        for each in get_args(kind):
            yield from _options(each)
    else:
        yield kind, checks
