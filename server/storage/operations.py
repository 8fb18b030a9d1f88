"""What a worker and exchange.lua say to each other. The script reads and builds these by field name."""

from typing import Any, ClassVar

import msgspec

from ...policies.behaviour.users import Note

STALE, DONE, NEEDS_CATALOGUE = -1, 0, -2
"""Results of an operation, beside a version or stored bytes."""

NO_REPORT = msgspec.msgpack.encode(None)
EVERYTHING = b"*"


class Terms(msgspec.Struct, frozen=True, gc=False):
    """Where the worker's copy stands, and the settings that it has there."""

    version: int
    hash: bytes
    window_ms: int
    learns_silence: bool
    first_grace_ms: int
    least_grace_ms: int
    retention_bytes: int
    quota: int  # the most decisions whose window may be closed
    user_ms: int
    earnings_ms: int


class Operation(msgspec.Struct, frozen=True, gc=False):
    """A subclass runs the function of its name in exchange.lua."""

    runs_when_full: ClassVar[bool] = False


class Read(Operation, frozen=True):
    """Gives an open decision and its report, or nothing."""

    runs_when_full = True
    id: str


class Decide(Operation, frozen=True):
    """Stores a decision. Gives the stored one instead if its id is taken."""

    id: str
    record: bytes
    version: int  # that it was scored at
    keys: bytes  # of its arms, 8 bytes each
    offer: bytes  # empty unless it was randomised
    catalogue: int | bool  # the version of the catalogue that the decision log needs, or False
    note: Note | None = None


class Merge(Operation, frozen=True):
    """Replaces the report `before` by `after`. If that or `record` is not what is stored, gives what is."""

    id: str
    record: bytes
    before: bytes
    after: bytes
    is_stop: bool  # the first news of a click or a loss
    note: Note | None = None
    clicked: bytes = b""  # a `Clicked` to keep


class Append(Operation, frozen=True):
    """Appends an entry that needs no check."""

    entry: bytes
    note: Note | None = None


class ReadUser(Operation, frozen=True):
    """Gives the parts of a `Past`."""

    runs_when_full = True
    mark: bytes


class Interact(Operation, frozen=True):
    """Gives STALE if the key has been seen."""

    key: bytes  # of its id, or empty
    entry: bytes
    note: Note | None
    lines: list[bytes]  # for the decision log


class EraseUser(Operation, frozen=True):
    runs_when_full = True
    mark: bytes
    entry: bytes


class ReadClicked(Operation, frozen=True):
    """Gives the `Clicked` of a decision, or nothing."""

    runs_when_full = True
    id: str


class Credit(Operation, frozen=True):
    """Replaces the `Clicked` `before` by `after`, or gives STALE."""

    id: str
    before: bytes
    after: bytes
    entry: bytes
    line: bytes  # for the decision log


class Edit(Operation, frozen=True):
    entry: bytes
    version: int  # that it was checked against
    removed: bytes  # the keys of the ids that it removes, or EVERYTHING
    bulk: str = ""  # the name of the real entry, if `entry` only refers to it


class Configure(Operation, frozen=True):
    runs_when_full = True  # so that a model can be told to keep less
    entry: bytes
    version: int  # that it was checked against
    starts_afresh: bool  # it replaces the estimator, so no lesson may have come since


class KeepCatalogue(Operation, frozen=True):
    """Gives the decision log one part of a whole copy of the catalogue."""

    data: bytes
    version: int
    part: int
    is_last: bool
    size: int  # of all parts


class Compare(Operation, frozen=True):
    """Gives whether the first worker to reach this version had the same digest of its model."""

    runs_when_full = True
    version: int
    digest: int


class Exchanged(msgspec.Struct, frozen=True, gc=False):
    results: list[Any]
    entries: list[bytes]  # of the log, after the worker's version
    version: int
    hash: bytes
    snapshot_at: int
    due_in_ms: int  # until a grace, a window or a lifetime ends; -1 if none will
    holds_erased: bool  # the snapshot or the log still has something of an erased user
