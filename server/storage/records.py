"""The stored values that scripts write and Python reads."""

import struct
from typing import NamedTuple

import msgspec

from ...policies import Decision
from ...policies.catalogue.arms import Packed
from ...policies.earnings.earnings import Earning
from ...policies.feedback.reports import Report
from ...protocol import Id

HASH_BYTES = 16
ENTRY_HEAD = struct.Struct(f"<{HASH_BYTES}sd")
"""A log entry starts with the hash of the chain up to it, and its time in milliseconds."""

CATALOGUE_HEAD = struct.Struct("<dB")
"""A kept catalogue entry starts with its version and its kind."""
EDIT, COPY, MORE = range(3)
"""The kinds: a change, the first part of a whole copy, and a further part."""


class Position(NamedTuple):
    """A point on a model's chain."""

    version: int
    hash: bytes


class Stored(NamedTuple):
    """A model's snapshot, and where it stands."""

    chain: str
    at: Position
    data: bytearray
    is_old: bool  # an earlier release wrote it


class Counts(NamedTuple):
    decisions: int
    pending: int
    is_due: bool
    revision: bytes  # changes whenever the log is rewritten or replaced
    users: int


class Bulk(msgspec.Struct, frozen=True, array_like=True, tag=100):
    """A log entry that stands for a large edit. That travels in parts, so that Redis can serve others."""

    name: str
    parts: int


_BULK_START = msgspec.msgpack.encode(Bulk("", 0))[:2]  # the array's length, and the tag


def is_bulk(stored: bytes) -> bool:
    return stored.startswith(_BULK_START, ENTRY_HEAD.size)


class Offer(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a randomised decision chose among: its inline candidates, or else the catalogue."""

    random_rate: float
    candidates: Packed | None
    exclude: list[Id]


class Settled(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An entry of the decision log."""

    time_ms: float
    decision: Decision
    report: Report | None
    taught_by_silence: bool
    offer: Offer | None


class Credited(msgspec.Struct, frozen=True):
    """Another entry of the decision log: amounts. It is a map, and that of an erased user is nil."""

    earning: Earning
    mark: bytes


_decode_settled, _decode_other = (msgspec.msgpack.Decoder(each).decode for each in (Settled, Credited | None))


def decode_logged(entry: bytes) -> Settled | Credited | None:
    is_array = entry[0] >> 4 == 9
    return (_decode_settled if is_array else _decode_other)(entry)


class Clicked(msgspec.Struct, frozen=True, array_like=True):
    """What is kept of a clicked decision for as long as it takes amounts."""

    id: Id
    version: int
    mark: bytes
    items: list[str]
    amounts: dict[str, float] = {}  # as feedback last told them
