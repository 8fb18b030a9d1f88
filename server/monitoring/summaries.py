"""What workers publish of each model in Redis, so that any of them can report on it without loading it."""

import asyncio
import time
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import msgspec

from ...policies import Decision
from ...protocol import Error, Settings
from ..engine.model_copy import ModelCopy
from ..storage.database import Unreachable
from ..storage.library import COMMON
from ..storage.records import Position
from ..storage.scripts import Script, constants
from ..storage.store import ModelStore, Store
from .tally import Tally, tally_of

STEPS_S = (5, 120, 3_600)
SLOTS = 180
_AT_ONCE = 16  # reads; more would take the connections that requests need

_encode, _decode = msgspec.msgpack.encode, msgspec.msgpack.decode


class Summary(msgspec.Struct, frozen=True):
    """A model at one version."""

    settings: Settings
    version: int
    size: int
    feedback: int
    observations: int
    tally: Tally
    uncertainty: float | None  # how far the scores of the policy's latest choices lie from their estimates
    concentration: float | None  # the share of its choices that the decision before had made too


class Progress(msgspec.Struct, frozen=True):
    """When things last happened, as publish.lua keeps it."""

    decided_s: float  # 0 before the first decision
    fed_after: float  # the number of decisions when feedback last came
    waiting_s: float  # when the first decision after those came


class Sums(NamedTuple):
    """What the history counts, before the latency buckets."""

    decisions: float
    feedback: float
    policy_outcomes: float
    policy_reward: float
    baseline_outcomes: float
    baseline_reward: float


_LUA = Path(__file__).parent / "lua"
_PLACES = constants(
    DECISIONS_AT=1 + Sums._fields.index("decisions"), FEEDBACK_AT=1 + Sums._fields.index("feedback")
)
_PUBLISH = Script(*COMMON, _PLACES, _LUA / "publish.lua")
_READ = Script(*COMMON, _LUA / "read.lua", when_full=True)


class Slot(NamedTuple):
    start_s: int
    sums: Sums
    latencies: list[float]


class Reading(NamedTuple):
    name: str
    chain: str
    decisions: int
    pending: int
    summary: Summary | None  # None until a worker has published
    progress: Progress | None
    history: list[Slot]  # oldest first, and none for a time when nothing happened


def _summary(copy: ModelCopy) -> Summary:
    model, own = copy.model, [each for each in tally_of(copy).recent if is_policys(each)]
    gaps = [abs(a - b) for each in own for a, b in zip(each.scores, each.estimates, strict=True)]
    chosen = [set(each.arms.ids) for each in own if each.arms.ids]
    repeats = [len(before & now) / len(now) for before, now in pairwise(chosen)]
    return Summary(
        model.settings,
        model.version,
        len(model.catalogue.row_of),
        model.feedback,
        model.observations,
        tally_of(copy),
        fmean(gaps) if gaps else None,
        fmean(repeats) if repeats else None,
    )


def is_policys(decision: Decision) -> bool:
    return not (decision.holdout or decision.observed)


def _published(copy: ModelCopy) -> tuple[Position, bytes, bytes]:
    summary, (policy, baseline) = _summary(copy), tally_of(copy).sides
    totals = Sums(0, summary.feedback, policy.outcomes, policy.reward, baseline.outcomes, baseline.reward)
    return copy.at, _encode(summary), _encode(totals)


async def publish(copy: ModelCopy, latencies: list[int], time_s: float) -> None:
    """Publish this copy, and add its latest `latencies` to the history. A copy off the chain is ignored."""
    at, *packed = await copy.turns.run_next(_published, copy)
    if not copy.failure:
        await copy.store.run(_PUBLISH, *at, time_s, *packed, _encode(latencies), SLOTS, *STEPS_S)


async def read(store: Store, name: str, step_s: int | None = None) -> Reading | None:
    """With the history at `step_s`, if that is given. None if there is no such model."""
    now = int(time.time() // (step_s or 1))
    slots = range(now - SLOTS + 1, now + 1) if step_s else ()
    if not (reply := await ModelStore(store, name).run(_READ, *(f"{step_s}:{at % SLOTS}" for at in slots))):
        return None
    chain, decisions, pending, summary, progress, *rows = reply
    width = len(Sums._fields)
    history = [
        Slot(slot * (step_s or 1), Sums(*sums[:width]), sums[width:])
        for slot, sums in map(_decode, filter(None, rows))
        if slot in slots
    ]
    summary, progress = (
        summary and _decode(summary, type=Summary),
        progress and _decode(progress, type=Progress),
    )
    return Reading(name, chain.decode(), decisions, pending, summary, progress, history)


async def read_all(store: Store, names: list[str], step_s: int | None = None) -> list[Reading]:
    """Leaves out a model whose keys are damaged."""

    async def read_one(name: str) -> Reading | None:
        try:
            return await read(store, name, step_s)
        except Unreachable:
            raise
        except (Error, msgspec.DecodeError):
            return None

    found: list[Reading] = []
    for start in range(0, len(names), _AT_ONCE):
        some = map(read_one, names[start : start + _AT_ONCE])
        found += filter(None, await asyncio.gather(*some))
    return found
