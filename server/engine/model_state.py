"""A model at one position of its log, and how it applies the entries that follow."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec
from xxhash import xxh32_intdigest

from ...policies import Model
from ...policies.audience import Erase
from ...policies.catalogue.arms import Arms
from ...policies.catalogue.items import Edit
from ...policies.entries import Entry, Held
from ...policies.feedback.reports import Lesson
from ...protocol import Settings
from ..storage.operations import Compare
from ..storage.records import ENTRY_HEAD, HASH_BYTES, Position
from .turns import Turns

T = TypeVar("T")

LARGE_BYTES = 2**18
"""Decoding or encoding more than this goes to a thread, so that other requests go on."""

_LARGE_ROWS, _LARGE_CATALOGUE_BYTES = 20_000, 2**22
_WIDE_LESSON_BYTES = 2**13
_ENTRIES_AT_ONCE = 32
_COMPARE_EVERY = 1_024  # log entries
_decode_entry = msgspec.msgpack.Decoder(Entry).decode

logger = logging.getLogger("c3bandit")


class Follower(Protocol):
    """Something that is derived from a model's lessons, and stored with its snapshots."""

    def count(self, lesson: Lesson, settings: Settings) -> None: ...

    def erase(self, user: int) -> None: ...

    def attachments(self) -> dict[str, bytes]: ...


LoadFollower = Callable[[Mapping[str, bytes]], Follower]
"""Given a snapshot's attachments. Raises `Error` if they are damaged."""


class Omissions(NamedTuple):
    """What is left out of a broken model, so that the rest of it loads."""

    catalogue: bool = False  # with all its edits
    versions: frozenset[int] = frozenset()  # of log entries


class Failure(NamedTuple):
    """A log entry that could not be applied."""

    at: Position
    cause: str


def cause_of(error: Exception) -> str:
    return "the worker ran out of memory" if isinstance(error, MemoryError) else str(error) or repr(error)


class ModelState:
    """Entries may be applied in a thread, so the model is scored and read only in one of its `turns`.

    The catalogue alone may also be read in `read_catalogue`.
    """

    def __init__(self, name: str, model: Model, follower: Follower, at: Position, omitted: Omissions) -> None:
        self.name, self.model, self.follower, self.at = name, model, follower, at
        self.turns = Turns()
        self.failure: Failure | None = None  # the model may hold half of that entry, and is of no more use
        self.repeats: deque[int] = deque(maxlen=4_096)  # the versions of entries that repeated an observation
        self.comparison: Compare | None = None  # to go along with the next operations
        self._omitted, self._catalogue_lock = omitted, asyncio.Lock()
        self._is_wide = False  # it has learned from so many features that any lesson may set off a long fit

    @property
    def is_large(self) -> bool:
        """Whether one pass over the catalogue may hold up other requests."""
        catalogue = self.model.catalogue
        return len(catalogue.ids) > _LARGE_ROWS or catalogue.table.numbers.nbytes > _LARGE_CATALOGUE_BYTES

    async def read_catalogue(self, read: Callable[..., T], *args: Any) -> T:
        """Run a long read in a thread. Edits wait for it, and deciding and learning go on."""
        async with self._catalogue_lock:
            return await asyncio.to_thread(read, *args)

    async def apply(self, stored: Sequence[bytes]) -> None:
        """Apply the log's next entries, up to the first `failure`."""
        first = self.at.version + 1
        try:
            is_large = sum(map(len, stored)) > LARGE_BYTES
            entries = await asyncio.to_thread(self._decode, stored) if is_large else self._decode(stored)
            for is_edit, alike in groupby(entries, lambda each: isinstance(each[0], Edit)):
                await (self._edit if is_edit else self._learn)(list(alike))
            if len(entries) < len(stored):
                raise ValueError("it is damaged")
        except Exception as error:
            version = self.at.version + 1
            logger.exception("could not apply a log entry", extra={"model": self.name, "version": version})
            self.failure = Failure(Position(version, _hash_of(stored[version - first])), cause_of(error))

    def _decode(self, stored: Sequence[bytes]) -> list[tuple[Any, bytes]]:
        """Each entry with its stored form, up to the first that is damaged."""
        entries = []
        for version, each in enumerate(stored, self.at.version + 1):
            is_omitted = version in self._omitted.versions
            try:
                entry = Held() if is_omitted else _decode_entry(memoryview(each)[ENTRY_HEAD.size :])
            except (msgspec.DecodeError, UnicodeError):
                break
            entries.append((Held() if self._omitted.catalogue and isinstance(entry, Edit) else entry, each))
        return entries

    async def _edit(self, edits: list[tuple[Edit, bytes]]) -> None:
        for edit, stored in edits:
            is_large = len(stored) > _WIDE_LESSON_BYTES
            arms = await asyncio.to_thread(self.model.unpack, edit) if is_large else None
            async with self._catalogue_lock:
                is_large = is_large or self.is_large or self._is_wide
                await self.turns.run_next(self._apply_edit, edit, arms, stored, is_large=is_large)

    def _apply_edit(self, edit: Edit, arms: Arms | None, stored: bytes) -> None:
        self.model.apply(edit, arms)
        self.at = Position(self.model.version, _hash_of(stored))

    async def _learn(self, entries: list[tuple[Any, bytes]]) -> None:
        self._is_wide = self._is_wide or any(
            len(stored) > _WIDE_LESSON_BYTES and isinstance(entry, Lesson) for entry, stored in entries
        )
        for start in range(0, len(entries), _ENTRIES_AT_ONCE):
            some = entries[start : start + _ENTRIES_AT_ONCE]
            await self.turns.run_next(self._apply_others, some, is_large=self._is_wide or self.is_large)

    def _apply_others(self, entries: list[tuple[Any, bytes]]) -> None:
        for entry, stored in entries:
            if isinstance(entry, Lesson):
                self._study(entry, ENTRY_HEAD.unpack_from(stored)[1] / 1000)
            else:
                self.model.apply(entry)
                if isinstance(entry, Erase):
                    self.follower.erase(entry.user)
            self.at = Position(self.model.version, _hash_of(stored))

    def _study(self, lesson: Lesson, time_s: float) -> None:
        try:
            if self.model.apply(lesson, time_s=time_s):
                self.follower.count(lesson, self.model.settings)
            else:
                self.repeats.append(self.model.version)
            if self.model.version % _COMPARE_EVERY == 0:
                decision = lesson.decision
                estimates = self.model.estimates(Arms.unpack(decision.context), Arms.unpack(decision.arms))
                self.comparison = Compare(self.model.version, xxh32_intdigest(estimates.round(4).tobytes()))
        except MemoryError:
            raise  # another worker may have the memory, so going on would make the copies differ
        except Exception:
            # A fault in a policy strikes every worker alike, and must not block the log for good.
            logger.exception("could not learn", extra={"model": self.name, "decision_id": lesson.decision.id})


def _hash_of(stored: bytes) -> bytes:
    return stored[:HASH_BYTES]
