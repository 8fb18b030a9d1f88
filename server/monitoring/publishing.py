"""How a worker publishes a model's summary, and adds to its history."""

import math
from contextlib import suppress
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import msgspec
from msgspec import field
from msgspec.structs import replace

from ..engine.model_copy import ModelCopy, OffChain
from ..storage.library import COMMON
from ..storage.scripts import Script, constants
from ..storage.store import ModelStore
from .history import SLOTS, STEPS_S, Sums, as_row
from .insight import policys
from .latency import BUCKETS
from .summaries import LUA, Summary
from .tally import tally_of
from .trend import Totals, Trend

# The key that these write is bounded, and the dashboard matters most when Redis is in trouble.
_PUBLISH = Script(
    *COMMON,
    constants(DECISIONS_AT=1 + Sums._fields.index("decisions"), SLOTS=SLOTS),
    f"local STEPS_S = {{ {', '.join(map(str, STEPS_S))} }}",
    LUA / "publish.lua",
    when_full=True,
)
_WAITING = Script(*COMMON, LUA / "waiting.lua", when_full=True)

_encode = msgspec.msgpack.encode


class Activity(msgspec.Struct):
    """What a worker has seen of a model's requests since it last published."""

    latencies: list[int] = field(default_factory=lambda: [0] * BUCKETS)
    batch_latencies: list[int] = field(default_factory=lambda: [0] * BUCKETS)
    unrecorded: int = 0
    refused_decisions: int = 0
    refused_feedback: int = 0
    decision_code: str = ""  # of the latest refusal
    feedback_code: str = ""


class _Waiting(NamedTuple):
    """The reply of waiting.lua."""

    version: int
    decisions: int
    young: int  # decisions that have not had their time
    from_ms: int  # the time of the first of them
    grace_ms: int
    summary: bytes | None


def _summary(copy: ModelCopy, waiting: _Waiting, now_s: float) -> Summary:
    model, tally, last = copy.model, tally_of(copy), None
    counted = tally.until(waiting.from_ms if waiting.young else math.inf)
    with suppress(msgspec.DecodeError):
        last = msgspec.msgpack.decode(waiting.summary or b"", type=Summary)
    if last and last.tally.lessons > counted.lessons:  # a cohort that had counted has since grown
        counted = last.tally
    learned = sum(each.size for each in (tally, *tally.cohorts))
    reported = learned - sum(each.silent for each in (tally, *tally.cohorts))
    successes = counted.stops[-1] if model.settings.kind == "route" else counted.size - counted.stops[-1]

    own = policys(tally.recent)
    gaps = [abs(a - b) for each in own for a, b in zip(each.scores, each.estimates, strict=True)]
    chosen = [set(each.arms.ids) for each in own if each.arms.ids]
    repeats = [len(before & now) / len(now) for before, now in pairwise(chosen)]
    summary = Summary(
        model.settings,
        model.version,
        len(model.catalogue.row_of),
        model.feedback,
        model.observations,
        counted,
        uncertainty=fmean(gaps) if gaps else None,
        concentration=fmean(repeats) if repeats else None,
        young=learned - counted.size,
        unlearned=waiting.decisions - learned,
        overdue=waiting.decisions - waiting.young - learned,
        grace_s=waiting.grace_ms / 1000,
        reports=(last.reports if last else Trend()).advanced(Totals(waiting.decisions, reported), now_s),
        successes=(last.successes if last else Trend()).advanced(Totals(counted.size, successes), now_s),
    )
    # Or the true rate would pass for a collapse, once the feedback is mended.
    return replace(summary, successes=summary.successes.restarted()) if summary.one_sided else summary


def _packed(copy: ModelCopy, waiting: _Waiting, now_s: float) -> list[object]:
    summary = _summary(copy, waiting, now_s)
    policy, baseline = summary.tally.sides
    totals = Sums(
        feedback=summary.feedback,
        policy_outcomes=policy.outcomes,
        policy_reward=policy.reward,
        policy_successes=policy.successes,
        baseline_outcomes=baseline.outcomes,
        baseline_reward=baseline.reward,
        baseline_successes=baseline.successes,
    )
    return [*copy.at, summary.tally.lessons, _encode(summary), as_row(totals)]


async def publish(store: ModelStore, activity: Activity, time_s: float, *packed: object) -> None:
    sums = Sums(
        unrecorded=activity.unrecorded,
        refused_decisions=activity.refused_decisions,
        refused_feedback=activity.refused_feedback,
    )
    row = as_row(sums, activity.latencies, activity.batch_latencies)
    await store.run(_PUBLISH, time_s, row, activity.decision_code, activity.feedback_code, *packed)


async def publish_copy(copy: ModelCopy, activity: Activity, time_s: float) -> bool:
    """With its summary, unless it is off the chain. False if time alone will change that summary."""
    settings, task = copy.model.settings, copy.model.task
    times_ms = (round(1000 * each) for each in (settings.feedback_window_s, task.first_grace_s))
    least_ms, learns_silence = round(1000 * task.least_grace_s), int(settings.on_silence != "ignore")
    if not (reply := await copy.store.run(_WAITING, *times_ms, least_ms, learns_silence)):
        return True
    waiting, packed = _Waiting(*reply), []
    with suppress(OffChain):
        if copy.at.version < waiting.version:  # it must hold every lesson that Redis took as given
            await copy.sync()
        packed = await copy.turns.run_next(_packed, copy, waiting, time_s)
    await publish(copy.store, activity, time_s, *(() if copy.failure else packed))
    return not waiting.young
