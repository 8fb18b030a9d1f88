"""The data behind the dashboard's two views."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from ...protocol import Error, Settings
from ..service import Service
from ..storage.database import Full, Unreachable
from ..storage.store import unknown_model
from . import insight, notices, summaries
from .history import Sums
from .latency import quantile_s
from .lift import Lift
from .network import Network, network
from .notices import Notice
from .outcomes import STOPS, Side
from .summaries import Reading, Summary
from .tally import tally_of

_CARDS = 24
_NAMED = 5


class Card(msgspec.Struct, frozen=True):
    """A model at a glance. The history has a column for each of `Sums`, and one of `time_s`."""

    name: str
    settings: Settings | None  # None until a worker has published the model
    decisions: int
    lifts: dict[str, Lift]
    notices: list[Notice]
    history: dict[str, list[float]]
    step_s: int
    now_s: float


class Overview(msgspec.Struct, frozen=True):
    notices: list[Notice]  # about the server and Redis
    redis: str
    total: int
    matching: int
    troubled: int  # of those that match
    page: int  # counted from 0
    pages: int
    cards: list[Card]


class Account(msgspec.Struct, frozen=True):
    """What has become of a model's decisions. The four add up to all of them."""

    reported: int
    silent: int  # learned from their silence
    waiting: int  # for feedback, or for the others of their time
    void: int  # closed with no outcome


class Placement(msgspec.Struct, frozen=True):
    """The policy's decisions there, in the present comparison."""

    name: str
    outcomes: float
    successes: float
    reward: float
    lift: Lift | None


class Detail(msgspec.Struct, frozen=True):
    notices: list[Notice]
    card: Card
    account: Account
    counts: dict[str, float | None]
    latency_s: dict[str, list[float | None]]  # percentiles, for each slot of the history
    placements: list[Placement]
    stops: list[tuple[str, float]]
    reading: list[tuple[str | None, list[float]]]  # by placement, the chance that each position is read
    calibration: list[tuple[float, float, float]]  # the mean estimate, the mean outcome, and how many
    features: list[insight.Feature]
    favourites: list[insight.Favourite]
    network: Network | None


@contextmanager
def _saying_what_still_works(service: Service, name: str | None = None) -> Iterator[None]:
    """Without Redis, a worker answers only for the models that it holds."""
    try:
        yield
    except Unreachable as error:
        held = sorted(each for each, copy in service.copies.held.items() if not copy.is_off_chain)
        if name in held:
            fate = f"holds {name} in memory, so it still answers for it"
        elif name:
            fate = f"does not hold {name} in memory, so it refuses every request for it"
        elif held:
            some = ", ".join(held[:_NAMED]) + (f" and {len(held) - _NAMED:,} more" if held[_NAMED:] else "")
            fate = f"still answers for the models that it holds in memory ({some}), and refuses any other"
        else:
            fate = "holds no model in memory, so it refuses every request"
        text = f"Nothing is recorded or learned. This worker {fate}. The cause: {error.cause}"
        raise Error("unavailable", text) from None


async def _server_notices(service: Service) -> list[Notice]:
    found, failure = [], None
    try:
        await service.store.test_write()
    except Unreachable as error:
        found.append(notices.about_writes(failure := error))
    if health := service.store.database.health:
        found += notices.about_redis(health, isinstance(failure, Full))
    return [*found, *notices.about_strays(await service.monitor.workers.counters(wait_s=0), time.time())]


def _card(reading: Reading, step_s: int) -> Card:
    summary, slots, now_s = reading.summary, reading.history, time.time()
    history = {name: [each.sums[at] for each in slots] for at, name in enumerate(Sums._fields)}
    if summary:  # outcomes are left out where they give no true rate, or one that meant something else
        first_s = now_s + step_s if summary.one_sided else summary.tally.rates_ms / 1000
        hidden = sum(each.start_s < first_s for each in slots)
        for name in (each for each in history if each.startswith(("policy_", "baseline_"))):
            history[name][:hidden] = [0] * hidden
    return Card(
        reading.name,
        summary.settings if summary else None,
        reading.decisions,
        summary.lifts if summary else {},
        list(notices.about_model(reading, now_s)),
        history | {"time_s": [float(each.start_s) for each in slots]},
        step_s,
        now_s,
    )


def _troubled(readings: list[Reading]) -> set[str]:
    now_s = time.time()
    return {
        each.name
        for each in readings
        if any(notice.level == "problem" for notice in notices.about_model(each, now_s))
    }


async def overview(service: Service, match: str, page: int, step_s: int) -> Overview:
    """The models with a problem come first, and then the others, each by name."""
    with _saying_what_still_works(service):
        names = await service.store.names()
        with suppress(Unreachable):  # a Redis that takes no writes can still be read
            await service.monitor.publish()
        words = match.lower().split()
        matching = [name for name in names if all(word in name.lower() for word in words)]
        readings = await summaries.read_all(service.store, matching)
        troubled = await asyncio.to_thread(_troubled, readings)
        ranked = sorted((each.name for each in readings), key=lambda name: name not in troubled)
        pages = max(-(-len(ranked) // _CARDS), 1)
        page = min(page, pages - 1)
        shown = await summaries.read_all(service.store, ranked[page * _CARDS :][:_CARDS], step_s)
    health = service.store.database.health
    return Overview(
        await _server_notices(service),
        health.version if health else "Redis",
        len(names),
        len(ranked),
        len(troubled),
        page,
        pages,
        [_card(each, step_s) for each in shown],
    )


def _account(reading: Reading, summary: Summary) -> Account:
    counted, silent = round(summary.tally.size), round(summary.tally.silent)
    rest = max(reading.decisions - counted, 0)
    # Each log entry since the summary may be one more decision that was learned.
    waiting = min(reading.unlearned + round(summary.young) + reading.version - summary.version, rest)
    return Account(counted - silent, silent, waiting, rest - waiting)


def _placements(summary: Summary) -> list[Placement]:
    tally = summary.tally
    if summary.one_sided or not tally.is_current(summary.settings):
        return []
    sides = {name: Side() for name in tally.placements[1]} | tally.placements[0]
    return [
        Placement(name, side.outcomes, side.successes, side.reward, tally.placement_lift(name))
        for name, side in sorted(sides.items())
    ]


async def detail(service: Service, name: str, step_s: int, link: str = "") -> Detail:
    """`link` is what to search a network for."""
    with _saying_what_still_works(service, name):
        copy = await service.copies.current(name)
        with suppress(Unreachable):
            await service.monitor.publish_model(copy)
        reading = await summaries.read(service.store, name, step_s)
    if reading is None or (summary := reading.summary) is None:
        raise unknown_model(name)
    tally, recent = summary.tally, list(tally_of(copy).recent)
    own, slots = insight.policys(recent), reading.history
    bins = () if summary.one_sided else zip(tally.predicted, tally.actual, tally.trials, strict=True)
    return Detail(
        await _server_notices(service),
        _card(reading, step_s),
        _account(reading, summary),
        {
            "size": summary.size,
            "feedback": summary.feedback,
            "compared": sum(each.outcomes for each in tally.compared),
            "uncertainty": summary.uncertainty,
            "concentration": summary.concentration,
        },
        {f"p{p}": [quantile_s(each.latencies, p / 100) for each in slots] for p in (50, 99)}
        | {f"batch p{p}": [quantile_s(each.batch_latencies, p / 100) for each in slots] for p in (50, 99)},
        _placements(summary),
        [] if summary.one_sided else list(zip(STOPS, tally.stops, strict=True)),
        insight.reading(copy.model, recent),
        [(predicted / size, actual / size, size) for predicted, actual, size in bins if size >= 1],
        await copy.turns.run_next(insight.features, copy.model, recent, is_large=True),
        insight.favourites(own),
        await network(copy, own, link),
    )
