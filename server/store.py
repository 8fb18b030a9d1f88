"""The keys of a model in Redis, and the scripts that change them."""

import secrets
import struct
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgpack

from ..policies import snapshot
from ..protocol import Error, Settings
from .database import BULK_TIMEOUT_S, Database, Script, Unreachable

OUTAGE_MS = 2_000
"""A gap in the service longer than this is an outage, and the silence around it teaches nothing."""

STALE, DONE, NEEDS_CATALOGUE = -1, 0, -2
NO_REPORT = b"\xc0"

Operation = tuple[bytes | str | int, ...]
"""The name of a function in exchange.lua, and its arguments."""

_MODELS, _FORMAT, _PULSE = "c3bandit:models", "c3bandit:format", "c3bandit:pulse"
_KEYS = "meta log state catalogue decisions due reports offers removed history catalogues monitor".split()  # noqa: SIM905
_PART_BYTES = 8 * 2**20
_BYTES_A_SECOND = 2**22  # slow enough that a large write never passes for a hung Redis
_ENTRY_HEAD = struct.Struct("<16sd")

_EXCHANGE = Script("common", "exchange")
_FOLLOW = Script("common", "exchange", when_full=True)
_COMMIT = Script("common", "commit", when_full=True)
_CONFIRM = Script("common", "confirm")
_COUNTS = Script("common", "counts", when_full=True)
_PAGE = Script("common", "page", when_full=True)
_UPLOAD = Script("upload")
_BEAT = Script("pulse")


class Position(NamedTuple):
    """A point on a model's chain."""

    version: int
    hash: bytes


class Pulse(NamedTuple):
    """When the service was last known to be up, and when its last outage ended, by Redis's clock."""

    alive_at_ms: int = 0
    resumed_at_ms: int = 0


class Exchanged(NamedTuple):
    results: list[Any]
    entries: list[bytes]
    version: int
    hash: bytes
    snapshot_at: int
    due_at_ms: int  # the earliest deadline of a decision, or -1


class Counts(NamedTuple):
    decisions: int
    pending: int
    is_due: bool


def split_entry(entry: bytes) -> tuple[bytes, float, memoryview]:
    """A log entry's hash, its time in milliseconds, and its content."""
    return *_ENTRY_HEAD.unpack_from(entry), memoryview(entry)[_ENTRY_HEAD.size :]


def unknown_model(name: str) -> Error:
    return Error("unknown_model", f"There is no model {name!r}; create it with PUT /models/{name}")


def check_format(found: bytes | None) -> None:
    if found is not None and found != b"%d" % snapshot.FORMAT:
        raise Error(
            "unsupported_format",
            f"Redis holds c3bandit data of format {found.decode(errors='replace')}, and this release reads "
            f"format {snapshot.FORMAT}; upgrade c3bandit",
        )


class Store:
    """What all models share."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.pulse, self.is_open = Pulse(), False

    async def open(self) -> None:
        await self.database.open()
        if (found := await self.database.call(self.database.redis.get(_FORMAT))) is None:
            await self.database.call(self.database.redis.set(_FORMAT, snapshot.FORMAT, nx=True))
        check_format(found)
        self.is_open = True

    async def beat(self) -> None:
        if not self.is_open:
            await self.open()
        self.pulse = Pulse(*await self.database.run(_BEAT, [_PULSE], [OUTAGE_MS]))

    async def names(self) -> list[str]:
        """Every model, and perhaps one whose creation or deletion was cut short."""
        return sorted(map(bytes.decode, await self.database.call(self.database.redis.smembers(_MODELS))))


class ModelStore:
    """One model's keys. They share a hash tag, so a cluster keeps them on one shard."""

    def __init__(self, store: Store, name: str) -> None:
        if not store.is_open:
            raise Unreachable("this worker has not reached it yet")
        self.name, self._store, self._database = name, store, store.database
        self._keys = [self._key(each) for each in _KEYS]

    def _key(self, part: str) -> bytes:
        return f"c3bandit:{{{self.name}}}:{part}".encode()

    async def exchange(
        self,
        at: Position,
        settings: Settings,
        operations: Sequence[Operation],
        after_outage: bool,
        timeout_s: float,
    ) -> Exchanged | None:
        """Run the operations and fetch the entries after `at`. None means that `at` is not on the chain."""
        alive_at, resumed_at = self._store.pulse
        terms = (
            *at,
            max(round(settings.feedback_window_s * 1000), 1),
            settings.on_silence != "ignore",
            int(settings.log_retention_mb * 2**20),
            alive_at,
            -1 if after_outage else resumed_at,
            len(operations) or 32,  # close about as many decisions as are made, so that no request waits long
        )
        # One argument, which redis-py sends far faster than many. Lua reads bytes only as strings.
        request: Any = msgpack.packb([terms, *operations], use_bin_type=False)
        timeout_s += len(request) / _BYTES_A_SECOND
        reply = await self._database.run(
            _EXCHANGE if operations else _FOLLOW, self._keys, [request], timeout_s
        )
        return reply and Exchanged(*reply)

    async def confirm(self, positions: Sequence[Position]) -> None:
        """Wait until the replicas, if any, have these positions."""
        if self._database.replicas:
            await self._database.replicate(_CONFIRM, self._keys, [x for each in set(positions) for x in each])

    async def run(self, script: Script, *args: Any) -> Any:
        """Run a script that starts with common.lua."""
        return await self._database.run(script, self._keys, args)

    async def counts(self) -> Counts:
        return Counts(*await self.run(_COUNTS))

    async def page(
        self, source: Literal["history", "catalogues"], start: int, count: int
    ) -> tuple[str, int, list[bytes]]:
        """The chain's id, the index of the first entry still kept from `start` on, and the entries."""
        reply = await self._database.run(
            _PAGE, self._keys, [source, start, count, _PART_BYTES], BULK_TIMEOUT_S
        )
        if not reply:
            raise unknown_model(self.name)
        return reply[0].decode(), reply[1], reply[2]

    async def start_chain(
        self, mode: Literal["create", "restore"], version: int, edited: int, decisions: int, *sections: bytes
    ) -> bool:
        """Store a new model. False if it was to be created and exists."""
        at, redis = Position(version, secrets.token_hex(8).encode()), self._database.redis
        await self._database.call(redis.sadd(_MODELS, self.name))
        if not await self._commit([mode, *at, edited, decisions, snapshot.FORMAT], at, sections):
            return False
        await self._database.call(redis.sadd(_MODELS, self.name))  # a deletion may have come between
        await self.confirm([at])
        return True

    async def save(self, at: Position, edited: int, *sections: bytes) -> bool:
        """Store a snapshot, with the catalogue's section if that has changed since the last."""
        return await self._commit(["snapshot", *at, edited], at, sections)

    async def claim_snapshot(self, seconds: float) -> bool:
        """Whether this worker is the one to write the next snapshot."""
        claim = self._database.redis.set(self._key("claim"), 1, nx=True, px=int(seconds * 1000))
        return bool(await self._database.call(claim))

    async def _commit(self, args: list[Any], at: Position, sections: Sequence[bytes]) -> bool:
        uploads = [self._key(f"upload:{secrets.token_hex(8)}") for _ in range(2)]
        for key, section in zip(uploads, sections, strict=False):
            starts = range(0, len(section), _PART_BYTES)
            tag = b"%d %s %d" % (*at, len(starts))
            for number, start in enumerate(starts):
                part = section[start : start + _PART_BYTES]
                await self._database.run(_UPLOAD, [key], [tag, number, part], BULK_TIMEOUT_S)
        done = await self._database.run(_COMMIT, self._keys + uploads, args, BULK_TIMEOUT_S)
        await self._database.call(self._database.redis.unlink(self._key("claim")))
        return bool(done)

    async def load(self) -> tuple[str, Position, bytearray]:
        """The id of the chain, and the snapshot with its position."""
        call, redis = self._database.call, self._database.redis
        keys = self._key("state"), self._key("catalogue")
        for _ in range(10):
            found, chain = await call(redis.hmget(self._key("meta"), "format", "chain"))
            if found is None:
                raise unknown_model(self.name)
            check_format(found)
            # A new catalogue always comes with a new state, so the state's tag vouches for both.
            tags = [await call(redis.hget(key, "tag")) for key in keys]
            data = bytearray(snapshot.HEADER)
            if (
                all(tags)
                and await self._read(keys[0], tags[0], data)
                and await self._read(keys[1], tags[1], data)
            ):
                version, chain_hash, _ = tags[0].split()
                return chain.decode(), Position(int(version), chain_hash), data
        raise Unreachable("the model's snapshot keeps changing, or some of its keys are gone")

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
        await call(redis.srem(_MODELS, self.name))
        if await call(redis.exists(self._key("meta"))):  # created again meanwhile
            await call(redis.sadd(_MODELS, self.name))
        return bool(existed)
