"""/metrics. `c3bandit_model_*` is the same on every server; all else is this server's own."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from ..service import Service
from ..storage.database import Unreachable
from ..storage.health import Health
from . import notices, summaries
from .latency import BOUNDS_S
from .outcomes import STOPS
from .summaries import Reading, Summary
from .workers import Counters, served_by_model

Rows = Iterable[Sequence[Any]]
"""Each is the values of a metric's labels, then its own value, or None for no sample."""

_SIDES = ("policy", "baseline")


async def scrape(service: Service) -> bytes:
    workers, readings = await service.monitor.workers.counters(), None
    with suppress(Unreachable):
        names = await service.store.names()
        with suppress(Unreachable):  # a Redis that takes no writes can still be read
            await service.monitor.publish()
        readings = await summaries.read_all(service.store, names)
    return await asyncio.to_thread(generate_latest, _Scrape(workers, readings, service.store.database.health))


@dataclass
class _Scrape:
    workers: list[Counters]
    readings: list[Reading] | None  # None while Redis is unreachable
    health: Health | None

    def collect(self) -> Iterator[Metric]:
        yield from _requests(self.workers)
        yield from _replies(self.workers, self.readings)
        yield from _workers([each for each in self.workers if each.is_alive])
        yield _metric("redis_up", "Whether Redis answered this scrape.", "", [[self.readings is not None]])
        if self.readings is not None:
            yield from _redis(self.health) if self.health else ()
            yield from _models(self.readings)


def _metric(name: str, meaning: str, labels: str, rows: Rows) -> Metric:
    """A counter if its name says so, or else a gauge."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = kind(f"c3bandit_{name}", meaning, labels=labels.split())
    for *values, value in rows:
        if value is not None:
            metric.add_metric(values, value)
    return metric


def _requests(workers: list[Counters]) -> Iterator[Metric]:
    requests: Counter[tuple[str, str]] = Counter()
    refusals: Counter[tuple[str, str]] = Counter()
    by_route: dict[str, list[list[float]]] = {}
    for worker in workers:
        refusals.update(worker.refusals)
        for (route, status), counts in worker.latencies.items():
            requests[route, str(status)] += int(sum(counts[:-1]))
            by_route.setdefault(route, []).append(counts)
    yield _metric("requests_total", "HTTP requests.", "route status", ((*k, n) for k, n in requests.items()))
    yield _metric("refusals_total", "Refusals.", "route code", ((*k, n) for k, n in refusals.items()))

    durations = HistogramMetricFamily(
        "c3bandit_request_duration_seconds", "From a request's headers to its reply.", labels=["route"]
    )
    for route, parts in by_route.items():
        *counts, seconds = map(sum, zip(*parts, strict=True))
        buckets = zip([*map(str, BOUNDS_S), "+Inf"], accumulate(counts), strict=True)
        durations.add_metric([route], list(buckets), seconds)
    yield durations


def _replies(workers: list[Counters], readings: list[Reading] | None) -> Iterator[Metric]:
    chains = None if readings is None else {each.name: each.chain for each in readings}
    served = served_by_model(workers, chains).items()
    yield _metric(
        "decisions_total",
        "Decisions that this server answered with.",
        "model",
        ((name, sums["recorded"] + sums["unrecorded"]) for name, sums in served),
    )
    yield _metric(
        "unrecorded_decisions_total",
        "Those of them that Redis did not confirm storing.",
        "model",
        ((name, sums["unrecorded"]) for name, sums in served),
    )
    yield _metric(
        "feedback_total",
        "Feedback and observations that this server acknowledged.",
        "model status",
        ((name, status, sums[status]) for name, sums in served for status in ("learned", "duplicate")),
    )


def _workers(alive: list[Counters]) -> Iterator[Metric]:
    yield _metric("workers", "Workers that were running in the last 10 s.", "", [[len(alive)]])
    lag_s = max((each.lag_s for each in alive), default=None)
    yield _metric("worker_lag_seconds", "How stale the stalest copy of a model was in use.", "", [[lag_s]])
    entries = max((each.lag_entries for each in alive), default=None)
    yield _metric("worker_lag_entries", "The most log entries that a copy has yet to apply.", "", [[entries]])
    diverged = sum(each.diverged for each in alive)
    yield _metric(
        "diverged_copies", "Copies of a model whose estimates differ from another's.", "", [[diverged]]
    )


def _redis(health: Health) -> Iterator[Metric]:
    setup = [[health.topology, health.version, health.persistence, 1]]
    yield _metric("redis_info", "How Redis is set up.", "topology version persistence", setup)
    yield _metric("redis_replicas", "Replicas of the primary with the fewest.", "", [[health.replicas]])
    yield _metric(
        "redis_used_memory_bytes", "Memory of the fullest primary.", "", [[health.used_memory_bytes]]
    )
    yield _metric("redis_max_memory_bytes", "Its limit, or 0 for none.", "", [[health.max_memory_bytes]])


def _models(readings: list[Reading]) -> Iterator[Metric]:
    problems = (
        (each.name, notice.code, 1)
        for each in readings
        for notice in notices.about_model(each, time.time())
        if notice.level == "problem"
    )
    yield _metric("model_problem", "1 for each problem that the dashboard shows.", "model problem", problems)
    readings = [each for each in readings if not each.damage]
    decisions = ((each.name, each.decisions) for each in readings)
    yield _metric("model_decisions_total", "Decisions recorded.", "model", decisions)
    pending = ((each.name, each.pending) for each in readings)
    yield _metric("model_pending_decisions", "Decisions that wait for feedback.", "model", pending)
    for name, (meaning, labels, rows_of) in _OF_SUMMARY.items():
        rows = ((each.name, *row) for each in readings if each.summary for row in rows_of(each.summary))
        yield _metric(f"model_{name}", meaning, f"model {labels}", rows)


def _by_side(field: str) -> Callable[[Summary], Rows]:
    return lambda s: zip(_SIDES, (getattr(side, field) for side in s.tally.sides), strict=True)


def _by_placement(field: str) -> Callable[[Summary], Rows]:
    return lambda s: (
        (placement, side, getattr(sums, field))
        for side, placements in zip(_SIDES, s.tally.placements, strict=True)
        for placement, sums in placements.items()
    )


def _if_known(rows_of: Callable[[Summary], Rows]) -> Callable[[Summary], Rows]:
    """One-sided feedback would give a false rate."""
    return lambda s: () if s.one_sided else rows_of(s)


def _lifts(summary: Summary) -> Rows:
    for measure, lift in summary.lifts.items():
        yield measure, "estimate", lift.policy - lift.baseline
        yield measure, "low", lift.low
        yield measure, "high", lift.high


# A later report can lower a sum, and Prometheus would take that for a reset, so the sums are gauges.
_OF_SUMMARY: dict[str, tuple[str, str, Callable[[Summary], Rows]]] = {
    "version": ("Entries in the model's log.", "", lambda s: [[s.version]]),
    "size": ("Items or links stored.", "", lambda s: [[s.size]]),
    "feedback_total": ("Decisions and observations with feedback.", "", lambda s: [[s.feedback]]),
    "silent_decisions_total": ("Decisions learned from their silence.", "", lambda s: [[s.tally.silent]]),
    "outcomes": ("Decisions that have had their time, and an outcome.", "side", _by_side("outcomes")),
    "reward": ("Their summed reward, in the model's objective.", "side", _if_known(_by_side("reward"))),
    "successes": ("Those with a click, or delivered.", "side", _if_known(_by_side("successes"))),
    "first_position_successes": ("Successes at the first position.", "side", _if_known(_by_side("first"))),
    "placement_outcomes": ("Outcomes by placement.", "placement side", _by_placement("outcomes")),
    "placement_reward": ("Reward by placement.", "placement side", _if_known(_by_placement("reward"))),
    "stops": ("Where their cascades stopped.", "position", lambda s: zip(STOPS, s.tally.stops, strict=True)),
    "examined": ("Positions that were examined.", "", lambda s: [[sum(s.tally.trials)]]),
    "predicted_successes": ("The sum of their estimates.", "", lambda s: [[sum(s.tally.predicted)]]),
    "actual_successes": ("The sum of their outcomes.", "", lambda s: [[sum(s.tally.actual)]]),
    "uncertainty": ("The mean gap from estimate to score, lately.", "", lambda s: [[s.uncertainty]]),
    "concentration": ("The share of choices that repeat the last.", "", lambda s: [[s.concentration]]),
    "lift": ("The policy's mean less the baseline's, with 95% anytime bounds.", "measure bound", _lifts),
}
