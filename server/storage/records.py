"""The stored values that scripts write and Python reads."""

import struct

import msgspec

from ...policies import Decision
from ...policies.catalogue.arms import Packed
from ...policies.feedback.reports import Report
from ...protocol import Id

HASH_BYTES = 16
ENTRY_HEAD = struct.Struct(f"<{HASH_BYTES}sd")
"""A log entry starts with the hash of the chain up to it, and its time in milliseconds."""

CATALOGUE_HEAD = struct.Struct("<dB")
"""A kept catalogue entry starts with its version, and 1 if it is a whole copy."""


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
