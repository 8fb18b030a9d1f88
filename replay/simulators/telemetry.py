"""`telemetry`: routing on raw link measurements, where some links are bad for no visible reason."""

import math

import numpy as np
from scipy.special import expit

from ...protocol import Id, Item, Recommend
from ...protocol.settings import Share
from ..readers.files import Readable
from ..readers.network import Network, read_network
from .base import MODEL, Round, Scenario
from .routes import RouteWorld

MEDIA = ("fibre", "copper", "microwave")
WEATHERS = ("clear", "rain", "storm")


class Telemetry(Scenario[Network], tag="telemetry", frozen=True):
    """Links report named measurements in their natural units; the context is a packet and the weather."""

    default_rounds = 10_000

    bad: Share = 0.1  # the share of links that are secretly bad

    def read(self, path: Readable | None = None) -> Network:
        return read_network(path or "caida/2024-08/9829")

    def build(self, data: Network, seed: int) -> "TelemetryWorld":
        return TelemetryWorld(self, data, seed)


class TelemetryWorld(RouteWorld[Telemetry]):
    def __init__(self, scenario: Telemetry, network: Network, seed: int) -> None:
        super().__init__(scenario, network, seed)
        size = len(self.ids)
        self.length_km = self.prior.lognormal(5.5, 1, size)
        self.medium = self.prior.choice(len(MEDIA), size, p=(0.6, 0.2, 0.2))
        self.load = self.prior.normal(-0.3, 0.7, size)  # the log-odds of a link's usual utilisation
        capacities = self.prior.choice((1_000, 10_000, 100_000), size).tolist()  # which play no part
        self.fixed = [
            {"length_km": length, "medium": MEDIA[medium], "capacity_mbps": capacity}
            for length, medium, capacity in zip(self.length_km.tolist(), self.medium, capacities, strict=True)
        ]
        self.change()

    def change(self) -> None:
        size = len(self.ids)
        is_bad = self.prior.permutation(size) < self.scenario.bad * size
        self.hidden = self.prior.normal(0, 0.3, size) + 3 * is_bad
        self.exposure = self.prior.normal(0, 0.6, (len(WEATHERS), len(MEDIA)))

    def deal(self, number: int) -> Round:
        rng, size = self.rng, len(self.ids)
        weather, packet_bytes = rng.integers(len(WEATHERS)), int(rng.integers(64, 1_501))
        utilisation = expit(self.load + rng.standard_normal(size))
        queue_ms = rng.lognormal(0.5, 0.8, size) * utilisation / (1 - utilisation)
        crc_errors = rng.negative_binomial(0.3, 0.05, size)
        chances = 1 - expit(
            -4.2
            + 3 * utilisation**2
            + 0.3 * np.log(queue_ms)
            + 0.3 * np.log1p(crc_errors)
            + 0.25 * (np.log(self.length_km) - 5.5)
            + 0.3 * math.log(packet_bytes / 800)
            + self.exposure[weather, self.medium]
            + self.hidden
        )
        readings = zip(self.fixed, utilisation.tolist(), queue_ms.tolist(), crc_errors.tolist(), strict=True)
        edges: list[Id | Item] = [
            Item(link, fixed | {"utilisation": used, "queue_ms": queue, "crc_errors": errors})
            for link, (fixed, used, queue, errors) in enumerate(readings)
        ]
        source, destination = self.ends()
        context = {"weather": WEATHERS[weather], "packet_bytes": packet_bytes}
        request = Recommend(
            MODEL, context, source=source, destination=destination, edges=edges, decision_id=number
        )
        return Round(request, chances, self.flip(chances))
