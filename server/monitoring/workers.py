"""Adds up the counters of a server's workers, through files, so that it works while Redis does not."""

import asyncio
import os
import secrets
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

SHARE_S = 0.2
_SILENT_S = 10.0
_PAUSE_S = 120.0
_VARIABLE = "_C3BANDIT_COUNTERS"


class Served(msgspec.Struct, array_like=True):
    """The replies about one model. `chain` tells it from an earlier model of its name."""

    chain: str
    since_s: float
    recorded: int = 0
    unrecorded: int = 0
    learned: int = 0
    duplicate: int = 0


class Run(msgspec.Struct, frozen=True, array_like=True):
    """Events with no long pause between them."""

    count: int = 0
    latest_s: float = 0.0

    def is_on(self, now_s: float) -> bool:
        return now_s - self.latest_s < _PAUSE_S

    def extended(self, now_s: float) -> "Run":
        return Run(self.count + 1 if self.is_on(now_s) else 1, now_s)


class Counters(msgspec.Struct, array_like=True):
    """All that one worker has counted since it started, and how far behind it is."""

    latencies: dict[tuple[str, int], list[float]] = {}  # by route and status: each bucket, then the seconds
    refusals: dict[tuple[str, str], int] = {}  # by route and code
    strays: dict[str, Run] = {}  # by code: refused calls that cannot be put down to a model
    models: dict[str, Served] = {}
    lag_s: float = 0.0
    lag_entries: int = 0
    diverged: int = 0  # copies of models
    time_s: float = 0.0

    @property
    def is_alive(self) -> bool:
        return time.time() - self.time_s < _SILENT_S


@contextmanager
def shared_folder(workers: int) -> Iterator[None]:
    """While this lasts, the workers that are started share their counters."""
    if workers == 1:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="c3bandit-", ignore_cleanup_errors=True) as folder:
        os.environ[_VARIABLE] = folder
        try:
            yield
        finally:
            del os.environ[_VARIABLE]


class Workers:
    """A worker's file only grows in its counts and outlives it, so their sum never falls."""

    def __init__(self, own: Callable[[], Counters]) -> None:
        folder = os.environ.get(_VARIABLE)
        self._own, self._file = own, Path(folder, secrets.token_hex(8)) if folder else None

    async def share(self) -> None:
        if self._file:
            self._file.parent.mkdir(0o700, exist_ok=True)  # a cleaner of old files may have taken it
            self._file.write_bytes(msgspec.msgpack.encode(self._own()))
            self._file.replace(self._file.with_suffix(".counters"))

    async def counters(self, wait_s: float = 1.5 * SHARE_S) -> list[Counters]:
        """A copy of every worker's, dead or alive. After the usual wait, they hold all that came before."""
        if self._file is None:
            stored = [msgspec.msgpack.encode(self._own())]
        else:
            await asyncio.sleep(wait_s)
            stored = [path.read_bytes() for path in self._file.parent.glob("*.counters")]
        return [msgspec.msgpack.decode(each, type=Counters) for each in stored]


def served_by_model(workers: list[Counters], chains: dict[str, str] | None) -> dict[str, Counter[str]]:
    """The sums for each model on its current chain. Without `chains`, the newest that was seen is current."""
    found = sorted(
        (each for worker in workers for each in worker.models.items()), key=lambda each: each[1].since_s
    )
    chains = {name: served.chain for name, served in found} if chains is None else chains
    sums: dict[str, Counter[str]] = {name: Counter() for name in chains}
    for name, served in found:
        if chains.get(name) == served.chain:
            sums[name].update({field: getattr(served, field) for field in Served.__struct_fields__[2:]})
    return sums
