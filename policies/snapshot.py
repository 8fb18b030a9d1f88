"""A model as bytes: a header, then what it has learned and its catalogue, each with a checksum."""

import struct
from collections import deque
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest as hash64

from ..protocol import Error, Settings, limits
from . import state
from .catalogue.arms import check_distinct
from .catalogue.features import check_size
from .catalogue.items import Edit
from .catalogue.lengths import Lengths
from .feedback.reports import Lesson
from .model import Model
from .old_formats import UPGRADES

FORMAT = 1 + len(UPGRADES)
"""The version of everything stored: these bytes, the log's entries, and the keys in Redis."""

MAGIC = b"c3bandit"
_HEADER = struct.Struct("<8sI")  # the magic bytes and the format
_FRAME = struct.Struct("<QQ")  # a section's length and its XXH3 checksum

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**48)]


class _Learned(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    settings: Settings
    version: _Count
    edited: _Count
    replaced: _Count
    feedback: _Count
    observations: _Count
    lengths: tuple[Lengths, Lengths]
    estimator: state.State
    observed: state.State
    audience: state.State | None
    postponed: list[tuple[int, Lesson]]
    attachments: dict[str, bytes]
    record: state.State | None = None


_PLAIN = ("version", "edited", "replaced", "feedback", "observations", "lengths")


class Contents(NamedTuple):
    model: Model
    attachments: dict[str, bytes]  # what the model's owner stored beside it


def header(format: int = FORMAT) -> bytes:
    return _HEADER.pack(MAGIC, format)


def framed(content: object) -> bytes:
    data = msgspec.msgpack.encode(content)
    return _FRAME.pack(len(data), hash64(data)) + data


def learned_section(model: Model, attachments: Mapping[str, bytes] | None = None) -> bytes:
    """Pass it to `verify` before it is stored."""
    return framed(
        _Learned(
            model.settings,
            **{name: getattr(model, name) for name in _PLAIN},
            estimator=state.pack(model.estimator.save(), model.estimator.upgrades),
            observed=state.pack(model.observed.save()),
            audience=state.pack(model.audience.save()),
            postponed=list(model.postponed),
            attachments=dict(attachments or {}),
            record=state.pack(model.record.save()),
        )
    )


def verify(learned: bytes) -> bytes:
    """The section, if it can be loaded again. This does not touch the model, so it may run in a thread."""
    with _refusing("The model cannot be saved, since its snapshot would not load"):
        _restored(_section(memoryview(learned))[0], FORMAT)
    return learned


def catalogue_section(model: Model) -> bytes:
    return framed(model.catalogue.as_edit())


def dump(model: Model) -> bytes:
    """Raises `Error` rather than give what `load` would refuse."""
    return header() + verify(learned_section(model)) + catalogue_section(model)


def load(data: bytes | bytearray) -> Model:
    """The model that `dump` wrote, in this release or an earlier one. Anything else raises `Error`."""
    return read(data).model


def read(data: bytes | bytearray) -> Contents:
    if not data.startswith(MAGIC) or len(data) < _HEADER.size:
        raise Error("invalid_snapshot", "This is not a c3bandit snapshot")
    if not 1 <= (found := _HEADER.unpack_from(data)[1]) <= FORMAT:
        raise Error(
            "unsupported_format", f"The snapshot has format {found}, and this release reads up to {FORMAT}"
        )
    with _refusing("The snapshot is damaged"):
        learned, rest = _section(memoryview(data)[_HEADER.size :])
        catalogue, rest = _section(rest)
        if rest:
            raise ValueError("it goes on past its end")
        contents = _restored(learned, found)
        _restore_catalogue(contents.model, msgspec.msgpack.decode(catalogue, type=Edit))
        return contents


@contextmanager
def _refusing(what: str) -> Generator[None]:
    try:
        yield
    except (
        ValueError,
        LookupError,
        TypeError,
        ArithmeticError,
        RecursionError,
        struct.error,
        msgspec.DecodeError,
        Error,
    ) as error:
        raise Error("invalid_snapshot", f"{what}: {error}") from None


def _section(data: memoryview) -> tuple[memoryview, memoryview]:
    length, checksum = _FRAME.unpack_from(data)
    content, rest = data[_FRAME.size : _FRAME.size + length], data[_FRAME.size + length :]
    if len(content) < length or hash64(content) != checksum:
        raise ValueError("it is cut short, or its checksum is wrong")
    return content, rest


def _restored(section: memoryview, format: int) -> Contents:
    """The model, as yet without its catalogue."""
    fields = msgspec.msgpack.decode(section, type=dict[str, Any])
    for upgrade in UPGRADES[format - 1 :]:
        fields = upgrade(fields)
    learned = msgspec.convert(fields, _Learned)
    if max(learned.edited, learned.replaced) > learned.version:
        raise ValueError("its parts do not fit together")
    model = Model(learned.settings)
    for name in _PLAIN:
        setattr(model, name, getattr(learned, name))
    state.unpack(learned.estimator, model.estimator.restore, model.estimator.upgrades)
    state.unpack(learned.observed, model.observed.restore)
    if learned.audience:
        state.unpack(learned.audience, model.audience.restore)
    if learned.record:
        state.unpack(learned.record, model.record.restore)
    model.postponed = deque(learned.postponed)
    return Contents(model, learned.attachments)


def _restore_catalogue(model: Model, edit: Edit) -> None:
    size = len(edit.arms.ids)
    ends = size if model.task.part == "graph" else 0
    if not (
        edit.replace
        and size <= limits.CATALOGUE_ROWS
        and len(edit.arms.named) in (0, size)
        and len(edit.sources) == len(edit.targets) == ends
    ):
        raise ValueError("its parts do not fit together")
    check_distinct(edit.arms.ids, "items")
    model.catalogue = model.task.catalogue(edit)
    check_size(size, model.catalogue.table.numbers.shape[1])
