"""A worker's copy of one model, kept on the chain of its log."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any, Protocol, TypeVar

import msgspec
from xxhash import xxh32_intdigest

from ...policies import Model, snapshot
from ...policies.catalogue.arms import Arms
from ...policies.catalogue.items import Edit
from ...policies.feedback.reports import Lesson
from ...policies.model import Entry
from ...protocol import Error, Settings
from ..storage.database import BULK_TIMEOUT_S, TIMEOUT_S, Unreachable
from ..storage.operations import Compare, Exchanged, KeepCatalogue, Operation, Terms
from ..storage.records import ENTRY_HEAD
from ..storage.store import ModelStore, Position, Stored
from .gather import Gatherer

T = TypeVar("T")

FRESH_S = 0.05
"""A copy that has not heard from Redis for this long catches up before it is used."""

_LARGE_BYTES = 2**18  # work on more than this goes to a thread, so that other requests go on
_LEAST_LOG_BYTES = 2**20
_COMPARE_EVERY = 1_024  # log entries
_decode_entry = msgspec.msgpack.Decoder(Entry).decode

logger = logging.getLogger("c3bandit")


class OffChain(Exception):
    """The model was deleted, restored or upgraded, or its log was trimmed or rolled back: load it anew."""


class Follower(Protocol):
    """Something that is derived from a model's lessons, and stored with its snapshots."""

    def count(self, lesson: Lesson, settings: Settings) -> None: ...

    def attachments(self) -> dict[str, bytes]: ...


LoadFollower = Callable[[Mapping[str, bytes]], Follower]
"""Given a snapshot's attachments. Raises `Error` if they are damaged."""


class _CatchUp(Enum):
    """An exchange that is wanted only for the log entries that it brings."""

    QUICKLY = TIMEOUT_S
    PATIENTLY = BULK_TIMEOUT_S


class ModelCopy:
    def __init__(self, store: ModelStore, stored: Stored, model: Model, follower: Follower) -> None:
        self.store, self.model, self.follower = store, model, follower
        self.chain, self.at = stored.chain, stored.at
        self.head = stored.at  # the end of the log, when last heard
        self.used_at = time.monotonic()
        self.heard_at = -float("inf")  # when the last exchange that caught up began
        self.due_at = float("inf")  # when a decision's grace or window next ends
        self.is_off_chain = False
        self.has_diverged = False  # from another worker's copy at the same version
        self.needs_probe = False  # the last exchange failed
        self.repeats: deque[int] = deque(maxlen=4_096)  # the versions of entries that repeated an observation
        self.changing = asyncio.Lock()  # this worker's edits take turns, so only other workers' can clash
        self._catalogue_lock = asyncio.Lock()
        self._exchanges, self._confirmations = Gatherer(self._exchange), Gatherer(self._confirm)
        self._keeping: tuple[int, asyncio.Future[Any]] | None = None
        self._hung: Unreachable | None = None
        self._comparison: Compare | None = None  # goes along with the next operations
        self._snapshot_at, self._log_bytes, self._is_snapshot_old = stored.at.version, 0, stored.is_old
        self._snapshot_bytes = self._catalogue_bytes = len(stored.data)

    @staticmethod
    async def load(store: ModelStore, load_follower: LoadFollower) -> "ModelCopy":
        data = (stored := await store.load()).data
        model, attachments = (
            await asyncio.to_thread(snapshot.read, data) if len(data) > _LARGE_BYTES else snapshot.read(data)
        )
        copy = ModelCopy(store, stored, model, load_follower(attachments))
        await copy.probe()
        return copy

    def submit(self, operation: Operation | _CatchUp = _CatchUp.QUICKLY) -> asyncio.Future[Any]:
        """Run an operation of exchange.lua. By the time of its result, the copy has caught up past it."""
        if self._hung:
            raise Unreachable("it has stopped answering")
        return self._exchanges.submit(operation)

    async def sync(self) -> None:
        await self.submit()
        if self.is_off_chain:
            raise OffChain

    async def probe(self) -> None:
        """Catch up with patience, also while requests are being turned away because Redis hung."""
        await self._exchanges.submit(_CatchUp.PATIENTLY)

    def confirm(self) -> asyncio.Future[None]:
        """Resolves once Redis's replicas have all that this copy has heard of."""
        return self._confirmations.submit(self.head)

    async def _confirm(self, positions: list[Position]) -> list[None]:
        await self.store.confirm(positions)
        return [None] * len(positions)

    async def _exchange(self, submitted: list[Operation | _CatchUp]) -> list[Any]:
        operations = [each for each in submitted if isinstance(each, Operation)]
        is_patient = len(operations) < len(submitted) and _CatchUp.PATIENTLY in submitted
        if self._hung and not is_patient:
            raise self._hung
        reply = await self._round_trip(operations, BULK_TIMEOUT_S if is_patient else TIMEOUT_S)
        with suppress(OffChain):  # the operations have run, so their results stand
            while self.at.version < reply.version:
                await self._round_trip([], BULK_TIMEOUT_S)
        if len(operations) == len(submitted):
            return reply.results
        results = iter(reply.results)
        return [next(results) if isinstance(each, Operation) else None for each in submitted]

    def _terms(self, operations: int) -> Terms:
        settings, task = self.model.settings, self.model.task
        return Terms(
            *self.at,
            window_ms=max(round(settings.feedback_window_s * 1000), 1),
            learns_silence=settings.on_silence != "ignore",
            first_grace_ms=round(task.first_grace_s * 1000),
            least_grace_ms=round(task.least_grace_s * 1000),
            retention_bytes=int(settings.log_retention_mb * 2**20),
            # Close about as many decisions as are made, so that no request waits long.
            quota=operations or 32,
        )

    async def _round_trip(self, operations: list[Operation], timeout_s: float) -> Exchanged:
        if self.is_off_chain:
            raise OffChain
        began, comparison = time.monotonic(), self._comparison if operations else None
        batch = [*operations, comparison] if comparison else operations
        try:
            reply = await self.store.exchange(self._terms(len(operations)), batch, timeout_s)
        except Unreachable as error:
            self.needs_probe = True
            self._hung = error if isinstance(error.__cause__, TimeoutError) else None
            raise
        self.needs_probe, self._hung = False, None
        if reply is None:
            self.is_off_chain = True
            raise OffChain
        if comparison:
            self._note_comparison(comparison, is_equal=bool(reply.results.pop()))
        self.head = Position(reply.version, reply.hash)
        self.due_at = began + reply.due_in_ms / 1000 if reply.due_in_ms >= 0 else float("inf")
        if reply.snapshot_at > self._snapshot_at:
            self._snapshot_at, self._log_bytes = reply.snapshot_at, 0
        for count, entry in enumerate(reply.entries, 1):
            try:
                await self._apply(entry)
            except Exception:
                self.is_off_chain = True  # it may be half applied
                raise
            if count % 64 == 0:
                await asyncio.sleep(0)
        if self.at.version == reply.version:
            self.heard_at = began
        return reply

    async def _apply(self, stored: bytes) -> None:
        chain_hash, _ = ENTRY_HEAD.unpack_from(stored)
        entry = _decode_entry(memoryview(stored)[ENTRY_HEAD.size :])
        if isinstance(entry, Edit):
            arms = await asyncio.to_thread(self.model.unpack, entry) if len(stored) > _LARGE_BYTES else None
            async with self._catalogue_lock:
                self.model.apply(entry, arms)
        elif isinstance(entry, Lesson):
            self._study(entry)
        else:
            self.model.apply(entry)
        self.at = Position(self.model.version, chain_hash)
        self._log_bytes += len(stored)

    def _study(self, lesson: Lesson) -> None:
        try:
            if self.model.apply(lesson):
                self.follower.count(lesson, self.model.settings)
            else:
                self.repeats.append(self.model.version)
            if self.model.version % _COMPARE_EVERY == 0:
                decision = lesson.decision
                estimates = self.model.estimates(Arms.unpack(decision.context), Arms.unpack(decision.arms))
                self._comparison = Compare(self.model.version, xxh32_intdigest(estimates.round(4).tobytes()))
        except (ArithmeticError, LookupError, ValueError, Error):
            # A fault in a policy strikes every worker alike, and must not block the log for good.
            logger.exception(
                "could not learn", extra={"model": self.store.name, "decision_id": lesson.decision.id}
            )

    def _note_comparison(self, comparison: Compare, is_equal: bool) -> None:
        if not (is_equal or self.has_diverged):
            logger.error(
                "This worker's estimates differ from another's; run the same release and policies everywhere",
                extra={"model": self.store.name, "version": comparison.version},
            )
        self._comparison, self.has_diverged = None, not is_equal

    async def in_thread(self, read: Callable[..., T], *args: Any) -> T:
        """Run a long read of the catalogue in a thread. Edits wait for it, and learning goes on."""
        async with self._catalogue_lock:
            return await asyncio.to_thread(read, *args)

    @property
    def catalogue_bytes(self) -> int:
        """About how large the catalogue is when stored."""
        return max(self._catalogue_bytes, self.model.catalogue.table.numbers.nbytes)

    async def keep_catalogue(self) -> None:
        """Give the decision log a copy of the catalogue as it is now."""
        async with self._catalogue_lock:
            if self._keeping is None or self._keeping[0] != self.model.edited or self._keeping[1].done():
                entry = msgspec.msgpack.encode(await asyncio.to_thread(self.model.catalogue.as_edit))
                self._keeping = self.model.edited, self.submit(KeepCatalogue(entry, self.model.edited))
        await asyncio.shield(self._keeping[1])

    async def sections(self, with_catalogue: bool, **attachments: bytes) -> tuple[Position, int, list[bytes]]:
        """The position, the catalogue's version, and a snapshot there whose sections are sure to load."""
        async with self._catalogue_lock:
            at, edited = self.at, self.model.edited
            sections = [snapshot.learned_section(self.model, self.follower.attachments() | attachments)]
            if with_catalogue or edited > self._snapshot_at:
                sections.append(await asyncio.to_thread(snapshot.catalogue_section, self.model))
                self._catalogue_bytes = len(sections[1])
        await asyncio.to_thread(snapshot.verify, sections[0])
        return at, edited, sections

    @property
    def needs_snapshot(self) -> bool:
        """Once the log is a fair share of a snapshot's size, so that writing them costs O(1) an entry."""
        return self._is_snapshot_old or self._log_bytes > max(_LEAST_LOG_BYTES, self._snapshot_bytes // 4)

    async def save(self) -> None:
        """If the model's state would not load, the last snapshot and the log since then stay."""
        is_old, self._is_snapshot_old = self._is_snapshot_old, False
        if await self.store.claim_snapshot(2 + self._log_bytes / 2**22):
            try:
                at, edited, sections = await self.sections(with_catalogue=is_old)
            except Error as error:
                logger.error(error.detail, extra={"model": self.store.name})
                self._log_bytes = 0
                raise
            self._snapshot_bytes = len(sections[0]) + self._catalogue_bytes
            await self.store.save(at, edited, *sections)
        await self.sync()
