"""The data behind the dashboard's two views."""

import time
from contextlib import suppress

import msgspec

from ...protocol import Settings
from ..service import Service
from ..storage.database import Unreachable
from ..storage.store import unknown_model
from . import insight, notices, summaries
from .latency import quantile_s
from .lift import Lift
from .network import Network, network
from .notices import Notice
from .summaries import Reading
from .tally import STOPS, tally_of

_CARDS = 24


class Card(msgspec.Struct, frozen=True):
    """A model at a glance. The history has a column for each of `summaries.Sums`, and one of `time_s`."""

    name: str
    settings: Settings | None  # None until a worker has published the model
    decisions: int
    lifts: dict[str, Lift]
    notices: list[Notice]
    history: dict[str, list[float]]
    step_s: int
    now_s: float


class Overview(msgspec.Struct, frozen=True):
    redis: str
    notices: list[Notice]
    total: int
    matching: int
    cards: list[Card]


class Detail(msgspec.Struct, frozen=True):
    card: Card
    counts: dict[str, float | None]
    latency_s: dict[str, list[float | None]]  # percentiles, for each slot of the history
    stops: list[tuple[str, float]]
    reading: list[float] | None  # the chance that each position is read, if the model learns that
    calibration: list[tuple[float, float, float]]  # the mean estimate, the mean outcome, and how many
    features: list[insight.Feature]
    favourites: list[insight.Favourite]
    network: Network | None


def _card(reading: Reading, step_s: int) -> Card:
    summary, slots, now_s = reading.summary, reading.history, time.time()
    history = {name: [each.sums[at] for each in slots] for at, name in enumerate(summaries.Sums._fields)}
    return Card(
        reading.name,
        summary.settings if summary else None,
        reading.decisions,
        summary.tally.lifts(summary.settings) if summary else {},
        list(notices.about_model(reading, now_s)),
        history | {"time_s": [float(each.start_s) for each in slots]},
        step_s,
        now_s,
    )


async def overview(service: Service, match: str, step_s: int) -> Overview:
    names, health = await service.store.names(), service.store.database.health
    matching = [name for name in names if match.lower() in name.lower()]
    with suppress(Unreachable):  # a full Redis can still be read
        await service.monitor.publish()
    readings = await summaries.read_all(service.store, matching[:_CARDS], step_s)
    return Overview(
        health.version if health else "Redis",
        list(notices.about_redis(health)) if health else [],
        len(names),
        len(matching),
        [_card(each, step_s) for each in readings],
    )


async def detail(service: Service, name: str, step_s: int) -> Detail:
    copy = await service.copies.current(name)
    with suppress(Unreachable):
        await service.monitor.publish_model(copy)
    reading = await summaries.read(service.store, name, step_s)
    if reading is None or (summary := reading.summary) is None:
        raise unknown_model(name)
    tally, recent = summary.tally, list(tally_of(copy).recent)
    own = list(filter(summaries.is_policys, recent))
    bins = zip(tally.predicted, tally.actual, tally.trials, strict=True)
    return Detail(
        _card(reading, step_s),
        {
            "size": summary.size,
            "feedback": summary.feedback,
            "pending": reading.pending,
            "silent": tally.silent,
            "uncertainty": summary.uncertainty,
            "concentration": summary.concentration,
        },
        {f"p{p}": [quantile_s(each.latencies, p / 100) for each in reading.history] for p in (50, 99)},
        list(zip(STOPS, tally.stops, strict=True)),
        insight.reading(copy.model, recent),
        [(predicted / size, actual / size, size) for predicted, actual, size in bins if size >= 1],
        await copy.turns.run_next(insight.features, copy.model, recent, is_large=True),
        insight.favourites(own),
        await network(copy, own),
    )
