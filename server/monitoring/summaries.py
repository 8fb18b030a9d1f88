"""What workers publish of each model in Redis, so that any of them can report on it without loading it."""

import asyncio
import time
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from ...protocol import Error, Settings
from ..storage.database import Unreachable
from ..storage.library import COMMON
from ..storage.scripts import Script
from ..storage.store import ModelStore, Store
from .history import SLOTS, STEPS_S, Slot, Stretch, Sums
from .lift import Lift
from .tally import Tally
from .trend import Trend

LUA = Path(__file__).parent / "lua"
_READ = Script(*COMMON, LUA / "read.lua", when_full=True)
_AT_ONCE = 16  # reads; more would take the connections that requests need
_FEW_STOPS, _FEW_MISSES, _NEARLY_ALL, _UNREPORTED = 5, 50, 0.98, 0.1

_decode = msgspec.msgpack.decode


class Summary(msgspec.Struct, frozen=True):
    """A model at one version."""

    settings: Settings
    version: int
    size: int
    feedback: int
    observations: int
    tally: Tally  # of the decisions that have had their time
    uncertainty: float | None  # how far the scores of the policy's latest choices lie from their estimates
    concentration: float | None  # the share of its choices that the decision before had made too
    young: float = 0  # decisions that were learned, but whose cohort does not count yet
    unlearned: float = 0  # decisions that have taught nothing
    overdue: float = 0  # at least so many of those have had their time
    grace_s: float = 0
    reports: Trend = Trend()  # of decisions
    successes: Trend = Trend()  # of outcomes

    @property
    def one_sided(self) -> Literal["stops", "misses"] | None:
        """What alone is reported, if silence is ignored and common. No rate can then be known."""
        size, misses = self.tally.size, self.tally.stops[-1]
        if self.settings.on_silence != "ignore":
            return None
        if size >= _FEW_STOPS and size - misses >= _NEARLY_ALL * size:
            return "stops" if self.unlearned > _UNREPORTED * size else None
        if self.settings.kind == "route" and size >= _FEW_MISSES and size - misses < 1e-6:
            return "misses" if self.overdue > _UNREPORTED * size else None
        return None

    @property
    def lifts(self) -> dict[str, Lift]:
        return {} if self.one_sided else self.tally.lifts(self.settings)


class Progress(msgspec.Struct, frozen=True):
    """As publish.lua keeps it."""

    decided_s: float  # 0 before the first decision


class Reading(NamedTuple):
    name: str
    chain: str = ""
    version: int = 0
    decisions: int = 0
    pending: int = 0  # open decisions with no feedback
    unlearned: int = 0  # open decisions that have taught nothing
    summary: Summary | None = None  # None until a worker has published
    decided_s: float = 0
    lately: Sums = Sums()  # in the last two to four minutes
    refusals: tuple[str | None, str | None] = (None, None)  # the latest code, of a decision and of feedback
    history: tuple[Slot, ...] = ()
    damage: str = ""  # why the rest could not be read


async def read(store: Store, name: str, step_s: int | None = None) -> Reading | None:
    """With the history at `step_s`, if that is given. None if there is no such model."""
    lately = Stretch(STEPS_S[1], 2, time.time())
    shown = Stretch(step_s or 1, SLOTS if step_s else 0, lately.now_s)
    if not (reply := await ModelStore(store, name).run(_READ, *lately.fields, *shown.fields)):
        return None
    chain, version, decisions, pending, unlearned, summary, progress, code, feedback_code, *rows = reply
    return Reading(
        name,
        chain.decode(),
        version,
        decisions,
        pending,
        unlearned,
        summary and _decode(summary, type=Summary),
        _decode(progress, type=Progress).decided_s if progress else 0,
        Sums(*map(sum, zip(*(each.sums for each in lately.slots(rows[: lately.length])), strict=True))),
        (code and code.decode(), feedback_code and feedback_code.decode()),
        tuple(shown.slots(rows[lately.length :])),
    )


async def read_all(store: Store, names: list[str], step_s: int | None = None) -> list[Reading]:
    async def read_one(name: str) -> Reading | None:
        try:
            return await read(store, name, step_s)
        except Unreachable:
            raise
        except (Error, msgspec.DecodeError) as error:
            return Reading(name, damage=str(error))

    found: list[Reading] = []
    for start in range(0, len(names), _AT_ONCE):
        some = map(read_one, names[start : start + _AT_ONCE])
        found += filter(None, await asyncio.gather(*some))
    return found
