"""The keys of a model in Redis, and the scripts that change them."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, Literal

import msgpack
import msgspec
from msgspec.structs import astuple, replace

from ...policies import snapshot
from ...policies.catalogue.items import EMPTY
from ...policies.entries import LEARNER
from ...protocol import Error
from ..config import DEFAULT_PREFIX
from . import library
from .database import BULK_TIMEOUT_S, Database, Full, Unreachable
from .operations import Edit, Exchanged, Operation, Terms
from .records import ENTRY_HEAD, Bulk, Counts, Position, Stored
from .scripts import Script

PART_BYTES = 2**20  # Redis serves nobody else while it takes one
_PAGE_BYTES = 8 * 2**20
_BYTES_A_SECOND = 2**22  # slow enough that a large write never passes for a hung Redis


def _parts(data: bytes) -> list[memoryview]:
    return [memoryview(data)[start : start + PART_BYTES] for start in range(0, len(data), PART_BYTES)]


def _new_position(version: int) -> Position:
    return Position(version, secrets.token_hex(8).encode())


def broken_model(name: str, cause: str) -> Error:
    return Error(
        "broken_model",
        f"The model {name!r} cannot be loaded: {cause}. "
        "Restore it, PUT a new catalogue or graph, or delete it",
    )


def unknown_model(name: str) -> Error:
    return Error("unknown_model", f"There is no model {name!r}; create it with PUT /models/{name}")


def _check_not_newer(what: str, found: int, own: int) -> None:
    if found > own:
        raise Error(
            "unsupported_format",
            f"Redis holds data of {what} {found}, and this release has {what} {own}; upgrade c3bandit",
        )


class Store:
    """What all models share. Every key starts with the `prefix` and a colon."""

    def __init__(self, database: Database, prefix: str = DEFAULT_PREFIX) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_.:-]{1,128}", prefix):
            raise Error(
                "invalid_request", "--redis-prefix takes up to 128 letters, digits, '_', '.', ':' and '-'"
            )
        self.database, self.prefix, self.is_open = database, prefix, False
        self.models_key, self._format_key = f"{prefix}:models", f"{prefix}:format"

    async def open(self) -> None:
        """Connect, and upgrade what an earlier release stored. From then on, that release is refused."""
        if self.is_open:
            return
        await self.database.open()
        found = await self.database.run(library.RAISE_FORMAT, [self._format_key], [snapshot.FORMAT])
        _check_not_newer("format", found, snapshot.FORMAT)
        # A format-1 worker is ready while it can write to this hash, so a string retires it.
        with suppress(Full):
            await self.database.call(self.database.redis.set(f"{self.prefix}:pulse", "retired", xx=True))
        self.is_open = True

    async def upgrade_all(self) -> None:
        for name in await self.names():
            with suppress(Error):  # it is tried again when it is loaded
                await ModelStore(self, name).upgrade()

    async def test_write(self) -> None:
        await self.open()
        found = await self.database.run(library.TEST_WRITE, [self._format_key], [snapshot.FORMAT])
        _check_not_newer("format", found, snapshot.FORMAT)
        self.database.check_replicas()

    async def names(self) -> list[str]:
        """Every model, and perhaps one whose creation or deletion was cut short."""
        return sorted(
            map(bytes.decode, await self.database.call(self.database.redis.smembers(self.models_key)))
        )


class ModelStore:
    """One model's keys. They share a hash tag, so a cluster keeps them on one shard."""

    def __init__(self, store: Store, name: str) -> None:
        if not store.is_open:
            raise Unreachable("this worker has not reached it yet")
        self.name, self._store, self._database = name, store, store.database
        self._keys = [self._key(each) for each in library.KEYS]

    def _key(self, part: str) -> bytes:
        return f"{self._store.prefix}:{{{self.name}}}:{part}".encode()

    async def exchange(self, terms: Terms, batch: Sequence[Operation], timeout_s: float) -> Exchanged | None:
        """Run the operations and fetch the entries that the worker lacks. None if it is not on the chain.

        A full Redis still closes decisions. An operation that would fill it further gives the error.
        """
        try:
            return await self._exchange(library.EXCHANGE, terms, batch, timeout_s)
        except Full as error:
            allowed = [each for each in batch if each.runs_when_full]
            if not (reply := await self._exchange(library.EXCHANGE_WHEN_FULL, terms, allowed, timeout_s)):
                return None
            ran = iter(reply.results)
            return replace(reply, results=[next(ran) if each.runs_when_full else error for each in batch])

    async def _exchange(
        self, script: Script, terms: Terms, batch: Sequence[Operation], timeout_s: float
    ) -> Exchanged | None:
        arrays = [astuple(terms), *[(type(each).__name__, *astuple(each)) for each in batch]]
        # One argument, which redis-py sends far faster than many. Lua reads bytes only as strings.
        request: Any = msgpack.packb(arrays, use_bin_type=False)
        timeout_s += len(request) / _BYTES_A_SECOND
        reply = await self._database.run(script, self._keys, [request], timeout_s)
        return reply and Exchanged(*reply)

    async def upload_if_large(self, edit: Edit) -> Edit:
        """The same edit, or one that refers to its parts."""
        if len(edit.entry) <= PART_BYTES:
            return edit
        bulk = Bulk(secrets.token_hex(8), len(parts := _parts(edit.entry)))
        for number, part in enumerate(parts):
            await self._database.run(
                library.UPLOAD_BULK, self._keys, [bulk.name, number, part], BULK_TIMEOUT_S
            )
        return replace(edit, entry=msgspec.msgpack.encode(bulk), bulk=bulk.name)

    async def download(self, stored: bytes) -> bytes:
        """A log entry that `is_bulk`, with the edit in its place. It is cut short if parts are gone."""
        bulk, parts = (
            msgspec.msgpack.decode(stored[ENTRY_HEAD.size :], type=Bulk),
            [stored[: ENTRY_HEAD.size]],
        )
        for number in range(bulk.parts):
            part = self._database.redis.hget(self._key("bulk"), f"{bulk.name}:{number}")
            parts.append(await self._database.call(part, BULK_TIMEOUT_S))
        return await asyncio.to_thread(b"".join, takewhile(bool, parts))

    @property
    def has_replicas(self) -> bool:
        return bool(self._database.replicas)

    async def confirm(self, positions: Sequence[Position]) -> None:
        """Wait until the replicas, if any, have these positions."""
        if self.has_replicas:
            await self._database.replicate(
                library.CONFIRM, self._keys, [x for each in set(positions) for x in each]
            )

    async def run(self, script: Script, *args: Any) -> Any:
        """Run a script that starts with `COMMON`."""
        return await self._database.run(script, self._keys, args)

    async def counts(self) -> Counts:
        return Counts(*await self.run(library.COUNTS))

    async def page(
        self, source: Literal["history", "catalogues"], start: int, count: int
    ) -> tuple[str, int, list[bytes]]:
        """The chain's id, the index of the first entry still kept from `start` on, and the entries."""
        reply = await self._database.run(
            library.PAGE, self._keys, [source, start, count, _PAGE_BYTES], BULK_TIMEOUT_S
        )
        if not reply:
            raise unknown_model(self.name)
        return reply[0].decode(), reply[1], reply[2]

    async def sweep(
        self, place: Literal["decisions", "clicked", "history"], mark: bytes, erases: bool
    ) -> AsyncIterator[bytes]:
        """The ids of a user's open or clicked decisions, or their entries in the decision log."""
        cursor = b""
        while cursor != b"0":
            if not (reply := await self.run(library.SWEEP, place, mark, cursor or b"0", int(erases))):
                raise unknown_model(self.name)
            cursor, records = reply
            for record in records:
                yield record

    async def start_chain(
        self, mode: Literal["create", "restore"], version: int, edited: int, decisions: int, *sections: bytes
    ) -> bool:
        """Store a new model. False if it was to be created and exists."""
        at, redis = _new_position(version), self._database.redis
        await self._database.call(redis.sadd(self._store.models_key, self.name))
        if not await self._commit([mode, *at, edited, decisions], at, sections):
            return False
        await self._database.call(
            redis.sadd(self._store.models_key, self.name)
        )  # a deletion may have come between
        await self.confirm([at])
        return True

    async def rebase(
        self,
        mode: Literal["repair", "unlearn"],
        made_at: Position,
        version: int,
        edited: int,
        *sections: bytes,
    ) -> bool:
        """Replace the snapshot and the log by a model of a later `version`.

        False if the settings or the catalogue have changed since `made_at`, or the log has reached `version`.
        """
        at = _new_position(version)
        if is_done := await self._commit([mode, *at, edited, *made_at], at, sections):
            await self.confirm([at])
        return is_done

    async def withdraw(self, at: Position, edited: int) -> bool:
        """Make a log entry do nothing. `edited` is the version of the catalogue before it."""
        return bool(await self._database.run(library.WITHDRAW, self._keys, [*at, edited], BULK_TIMEOUT_S))

    async def save(self, at: Position, edited: int, *sections: bytes) -> bool:
        """Store a snapshot, with the catalogue's section if that has changed since the last."""
        return await self._commit(["snapshot", *at, edited], at, sections)

    async def claim_snapshot(self, seconds: float) -> bool:
        """Whether this worker is the one to write the next snapshot."""
        return bool(await self._database.run(library.CLAIM, [self._key("claim")], [int(seconds * 1000)]))

    async def _commit(self, args: list[Any], at: Position, sections: Sequence[bytes]) -> bool:
        uploads = [self._key(f"upload:{secrets.token_hex(8)}") for _ in range(2)]
        upload = library.UPLOAD_SNAPSHOT if args[0] == "snapshot" else library.UPLOAD
        for key, section in zip(uploads, sections, strict=False):
            tag = b"%d %s %d %d" % (*at, snapshot.FORMAT, len(parts := _parts(section)))
            for number, part in enumerate(parts):
                await self._database.run(upload, [key], [tag, number, part], BULK_TIMEOUT_S)
        done = await self._database.run(library.COMMIT, self._keys + uploads, args, BULK_TIMEOUT_S)
        await self._database.call(self._database.redis.unlink(self._key("claim")))
        if done == library.UPLOAD_LOST:
            raise Unreachable("it dropped a snapshot on its way, as it does when it is short of memory")
        return bool(done)

    async def upgrade(self) -> None:
        """Bring the model to this release's format and learner. Each step is atomic, and may be repeated."""
        while reply := await self._database.run(library.UPGRADE, self._keys, [], BULK_TIMEOUT_S):
            format, learner, is_done = reply
            _check_not_newer("format", format, snapshot.FORMAT)
            _check_not_newer("learner", learner, LEARNER)
            if is_done:
                return

    async def load(self, with_catalogue: bool = True) -> Stored:
        call, redis = self._database.call, self._database.redis
        keys, tags = [self._key("state"), self._key("catalogue")][: 1 + with_catalogue], []
        for _ in range(10):
            await self.upgrade()
            if (chain := await call(redis.hget(self._key("meta"), "chain"))) is None:
                raise unknown_model(self.name)
            # A new catalogue always comes with a new state, so the state's tag vouches for both.
            tags = [await call(redis.hget(key, "tag")) for key in keys]
            if not all(tags) or len(tags[0].split()) < 4:
                continue
            version, chain_hash, format, _ = tags[0].split()
            data = bytearray(snapshot.header(int(format)))
            if all([await self._read(key, tag, data) for key, tag in zip(keys, tags, strict=True)]):
                data += b"" if with_catalogue else snapshot.framed(EMPTY)
                at = Position(int(version), chain_hash)
                return Stored(chain.decode(), at, data, is_old=int(format) < snapshot.FORMAT)
        if not all(tags):
            raise LookupError("its snapshot is gone from Redis")
        raise Unreachable("the model's snapshot keeps changing")

    async def _read(self, key: bytes, tag: bytes, data: bytearray) -> bool:
        for number in range(int(tag.split()[-1])):
            found, part = await self._database.call(
                self._database.redis.hmget(key, "tag", number), BULK_TIMEOUT_S
            )
            if found != tag:
                return False
            data += part
        return True

    async def delete(self) -> bool:
        call, redis = self._database.call, self._database.redis
        existed = await call(redis.unlink(*self._keys, self._key("claim")))
        await call(redis.srem(self._store.models_key, self.name))
        if await call(redis.exists(self._key("meta"))):  # created again meanwhile
            await call(redis.sadd(self._store.models_key, self.name))
        return bool(existed)
