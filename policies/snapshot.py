"""A model as bytes: a header, then what it has learned and its catalogue, each with a checksum."""

import struct
from typing import Annotated

import msgspec
from xxhash import xxh3_64_intdigest as hash64

from ..protocol import Error, Settings, limits
from . import state
from .arms import check_distinct
from .catalogue import Edit
from .features import check_size
from .model import Model
from .waiting import Waiting

FORMAT = 1
"""The version of everything stored: these bytes, the log's entries, and the keys in Redis."""

_MAGIC = b"c3bandit"
HEADER = _MAGIC + struct.pack("<I", FORMAT)
_FRAME = struct.Struct("<QQ")  # a section's length and its XXH3 checksum


class _Learned(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    settings: Settings
    version: int
    edited: int
    feedback: int
    observations: int
    lengths: dict[str, dict[str, int]]
    notes: dict[str, bytes]
    estimator: dict[str, state.Array]
    observed: dict[str, state.Array]
    waiting: tuple[Annotated[float, msgspec.Meta(ge=-(2**48), le=2**48)], list[bytes]]


_PLAIN = ("version", "edited", "feedback", "observations", "lengths", "notes")


def framed(content: object) -> bytes:
    data = msgspec.msgpack.encode(content)
    return _FRAME.pack(len(data), hash64(data)) + data


def learned_section(model: Model) -> bytes:
    plain = {name: getattr(model, name) for name in _PLAIN}
    estimator, observed = state.save(model.estimator), state.save(model.observed)
    waiting = model.waiting.lag, model.waiting.stored
    return framed(_Learned(model.settings, estimator=estimator, observed=observed, waiting=waiting, **plain))


def catalogue_section(model: Model) -> bytes:
    return framed(model.catalogue.as_edit())


def dump(model: Model) -> bytes:
    return HEADER + learned_section(model) + catalogue_section(model)


def load(data: bytes | bytearray) -> Model:
    """The model that `dump` wrote. Anything else raises `Error`."""
    if data[: len(_MAGIC)] != _MAGIC or len(data) < len(HEADER):
        raise Error("invalid_snapshot", "This is not a c3bandit snapshot")
    if data[: len(HEADER)] != HEADER:
        (found,) = struct.unpack_from("<I", data, len(_MAGIC))
        raise Error("unsupported_format", f"The snapshot has format {found}, and this release reads {FORMAT}")
    try:
        learned, rest = _section(memoryview(data)[len(HEADER) :])
        catalogue, rest = _section(rest)
        if rest:
            raise ValueError("it goes on past its end")
        return _build(
            msgspec.msgpack.decode(learned, type=_Learned), msgspec.msgpack.decode(catalogue, type=Edit)
        )
    except (ValueError, OverflowError, RecursionError, struct.error, msgspec.DecodeError, Error) as error:
        raise Error("invalid_snapshot", f"The snapshot is damaged: {error}") from None


def _section(data: memoryview) -> tuple[memoryview, memoryview]:
    length, checksum = _FRAME.unpack_from(data)
    content, rest = data[_FRAME.size : _FRAME.size + length], data[_FRAME.size + length :]
    if len(content) < length or hash64(content) != checksum:
        raise ValueError("it is cut short, or its checksum is wrong")
    return content, rest


def _build(learned: _Learned, edit: Edit) -> Model:
    model = Model(learned.settings)
    for name in _PLAIN:
        setattr(model, name, getattr(learned, name))
    state.load(model.estimator, learned.estimator)
    state.load(model.observed, learned.observed)
    model.waiting = Waiting(*learned.waiting)

    size, ends = len(edit.arms.ids), len(edit.arms.ids) if learned.settings.kind == "route" else 0
    if not (
        edit.replace
        and model.estimator.is_sound()
        and model.observed.recent.values.shape[1] == model.observed.older.values.shape[1] == 1
        and learned.lengths.keys() == {"context", "item"}
        and 0 <= learned.edited <= learned.version < 2**48
        and min(learned.feedback, learned.observations) >= 0
        and size <= limits.CATALOGUE_ROWS
        and len(edit.arms.named) in (0, size)
        and len(edit.sources) == len(edit.targets) == ends
    ):
        raise ValueError("its parts do not fit together")
    check_distinct(edit.arms.ids, "items")
    model.catalogue = type(model.catalogue)(edit)
    check_size(size, model.catalogue.table.numbers.shape[1], model.catalogue.table.tokens.shape[1])
    return model
