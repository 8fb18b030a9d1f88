"""A worker's copy of one model, kept on the chain of its log."""

import asyncio
import logging
import time
from contextlib import suppress
from enum import Enum
from typing import Any

import msgspec

from ...policies import Model, snapshot
from ...protocol import Error, Receipt
from ..storage.database import BULK_TIMEOUT_S, TIMEOUT_S, Unreachable
from ..storage.operations import Compare, Exchanged, KeepCatalogue, Operation, Terms
from ..storage.records import Position, Stored, is_bulk
from ..storage.store import PART_BYTES, ModelStore
from .gather import Gatherer
from .model_state import LARGE_BYTES, Follower, LoadFollower, ModelState, Omissions, cause_of

FRESH_S = 0.05
"""A copy that has not heard from Redis for this long catches up before it is used."""

_LEAST_LOG_BYTES = 2**20
_ERASURE_S = 1.0  # until the snapshot that follows one, and as much again for each MB of it

logger = logging.getLogger("c3bandit")


class OffChain(Exception):
    """The model was deleted, restored or upgraded, or its log was trimmed or rolled back: load it anew."""


class _CatchUp(Enum):
    """An exchange that is wanted only for the log entries that it brings."""

    QUICKLY = TIMEOUT_S
    PATIENTLY = BULK_TIMEOUT_S


class ModelCopy(ModelState):
    def __init__(
        self, store: ModelStore, stored: Stored, model: Model, follower: Follower, omitted: Omissions
    ) -> None:
        super().__init__(store.name, model, follower, stored.at, omitted)
        self.store, self.chain = store, stored.chain
        self.head = stored.at  # the end of the log, when last heard
        self.used_at = time.monotonic()
        self.heard_at = -float("inf")  # when the last exchange that caught up began
        self.due_at = float("inf")  # when a decision's grace or window next ends
        self.is_off_chain = False
        self.has_diverged = False  # from another worker's copy at the same version
        self.needs_probe = False  # the last exchange failed
        self.changing = asyncio.Lock()  # this worker's edits take turns, so only other workers' can clash
        self.writing_much = asyncio.Lock()  # so do large decisions, since many in one script hold Redis up
        self._exchanges, self._confirmations = Gatherer(self._exchange), Gatherer(self._confirm)
        self._keeping: asyncio.Task[None] | None = None
        self._erased_at = float("inf")  # since when the log has held an erasure
        self._hung: Unreachable | None = None
        self._snapshot_at, self._log_bytes, self._is_snapshot_old = stored.at.version, 0, stored.is_old
        self._snapshot_bytes = self._catalogue_bytes = len(stored.data)

    @staticmethod
    async def load(store: ModelStore, load_follower: LoadFollower, omitted: Omissions) -> "ModelCopy":
        data = (stored := await store.load(with_catalogue=not omitted.catalogue)).data
        model, attachments = (
            await asyncio.to_thread(snapshot.read, data) if len(data) > LARGE_BYTES else snapshot.read(data)
        )
        copy = ModelCopy(store, stored, model, load_follower(attachments), omitted)
        await copy.probe()
        return copy

    def submit(self, operation: Operation | _CatchUp = _CatchUp.QUICKLY) -> asyncio.Future[Any]:
        """Run an operation of exchange.lua. By the time of its result, the copy has caught up past it."""
        if self._hung:
            raise Unreachable("it has stopped answering")
        return self._exchanges.submit(operation)

    async def append(self, operation: Operation) -> int:
        """Submit an operation that gives the version of its entry. If that fails to apply, withdraw it."""
        edited = self.model.edited
        version = await self.submit(operation)
        if (failure := self.failure) and failure.at.version == version:
            is_withdrawn = await self.store.withdraw(failure.at, edited)
            outcome = "Nothing has changed" if is_withdrawn else "It was stored all the same"
            raise Error("internal_error", f"The request could not be applied: {failure.cause}. {outcome}")
        return version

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

    async def acknowledge(self, is_new: bool, version: int) -> Receipt:
        if self.store.has_replicas:
            await self.confirm()
        return Receipt("learned" if is_new else "duplicate", version)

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
            user_ms=round(settings.user_retention_days * 86_400_000),
            earnings_ms=round(settings.earnings_window_s * 1000),
        )

    async def _round_trip(self, operations: list[Operation], timeout_s: float) -> Exchanged:
        if self.is_off_chain:
            raise OffChain
        began, comparison = time.monotonic(), self.comparison if operations else None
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
        self._erased_at = min(self._erased_at, began) if reply.holds_erased else float("inf")
        if reply.snapshot_at > self._snapshot_at:
            self._snapshot_at, self._log_bytes = reply.snapshot_at, 0
        if reply.entries:
            entries = await self._whole(reply.entries) if any(map(is_bulk, reply.entries)) else reply.entries
            await self.apply(entries)
            self._log_bytes += sum(map(len, entries))
            self.is_off_chain = self.failure is not None
        if self.at.version == reply.version:
            self.heard_at = began
        return reply

    async def _whole(self, entries: list[bytes]) -> list[bytes]:
        """The entries up to the first large edit, and that. The next round trip brings the rest."""
        at = next(at for at, each in enumerate(entries) if is_bulk(each))
        return [*entries[:at], await self.store.download(entries[at])]

    def _note_comparison(self, comparison: Compare, is_equal: bool) -> None:
        if not (is_equal or self.has_diverged):
            logger.error(
                "This worker's estimates differ from another's; run the same release and policies everywhere",
                extra={"model": self.store.name, "version": comparison.version},
            )
        self.comparison, self.has_diverged = None, not is_equal

    @property
    def catalogue_bytes(self) -> int:
        """About how large the catalogue is when stored."""
        return max(self._catalogue_bytes, self.model.catalogue.table.numbers.nbytes)

    async def keep_catalogue(self) -> None:
        """Give the decision log a copy of the catalogue as it is now."""

        def encode() -> tuple[int, bytes]:
            return self.model.edited, msgspec.msgpack.encode(self.model.catalogue.as_edit())

        async def keep() -> None:
            version, data = await self.read_catalogue(encode)
            for part, start in enumerate(range(0, len(data), PART_BYTES)):
                end = start + PART_BYTES
                await self.submit(KeepCatalogue(data[start:end], version, part, end >= len(data), len(data)))

        if self._keeping is None or self._keeping.done():
            self._keeping = asyncio.create_task(keep())
        await asyncio.shield(self._keeping)

    async def sections(self, with_catalogue: bool, **attachments: bytes) -> tuple[Position, int, list[bytes]]:
        """The position, the catalogue's version, and a snapshot there whose sections are sure to load."""

        def learned() -> tuple[Position, list[bytes]]:
            if self.failure:
                raise OffChain
            return self.at, [snapshot.learned_section(self.model, self.follower.attachments() | attachments)]

        async with self._catalogue_lock:
            (at, sections), edited = await self.turns.run_next(learned, is_large=True), self.model.edited
            if with_catalogue or edited > self._snapshot_at:
                sections.append(await asyncio.to_thread(snapshot.catalogue_section, self.model))
                self._catalogue_bytes = len(sections[1])
        await asyncio.to_thread(snapshot.verify, sections[0])
        return at, edited, sections

    @property
    def needs_snapshot(self) -> bool:
        """Once the log is a fair share of a snapshot's size, so that writing them costs O(1) an entry."""
        if time.monotonic() - self._erased_at > _ERASURE_S + self._snapshot_bytes / 2**20:
            return True
        return self._is_snapshot_old or self._log_bytes > max(_LEAST_LOG_BYTES, self._snapshot_bytes // 4)

    async def save(self) -> None:
        """If the model's state would not load, the last snapshot and the log since then stay."""
        is_old, self._is_snapshot_old, self._erased_at = self._is_snapshot_old, False, float("inf")
        if await self.store.claim_snapshot(2 + self._log_bytes / 2**22):
            try:
                at, edited, sections = await self.sections(with_catalogue=is_old)
            except OffChain:
                raise
            except Exception as error:
                logger.error(cause_of(error), extra={"model": self.name, "job": "save"})
                self._log_bytes = 0
                return
            self._snapshot_bytes = len(sections[0]) + self._catalogue_bytes
            await self.store.save(at, edited, *sections)
        await self.sync()
