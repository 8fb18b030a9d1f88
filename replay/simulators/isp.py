"""`isp`: the draft's routing experiment, on a real network."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from ...protocol import Columns, Recommend
from ..readers.files import Readable
from ..readers.network import Network, read_network
from .base import MODEL, Dimension, Discount, Regularization, Round, Scenario, Spread, unit
from .routes import RouteWorld


class Isp(Scenario[Network], tag="isp", frozen=True):
    """A link's latency is exponential with mean 1 − θᵀx, and the link fails above `tolerance`."""

    default_rounds = 30_000

    discount: Discount = 0.95
    regularization: Regularization = 0.1
    d: Dimension = 15
    h: Spread = 0.35
    tolerance: Annotated[float, Meta(gt=0, le=100)] = 0.8

    def read(self, path: Readable | None = None) -> Network:
        return read_network(path or "caida/2024-08/8151")

    def build(self, data: Network, seed: int) -> "IspWorld":
        return IspWorld(self, data, seed)


class IspWorld(RouteWorld[Isp]):
    def __init__(self, scenario: Isp, network: Network, seed: int) -> None:
        super().__init__(scenario, network, seed)
        self.means = unit(abs(self.prior.standard_normal((len(self.ids), scenario.d), np.float32)))
        self.change()

    def change(self) -> None:
        self.weights = unit(abs(self.prior.standard_normal(self.scenario.d, np.float32)))

    def deal(self, number: int) -> Round:
        x = unit(self.means + self.scenario.h * self.rng.standard_normal(self.means.shape, np.float32))
        mean_latency = np.maximum(1 - x @ self.weights, 1e-9, dtype=float)
        chances = 1 - np.exp(-self.scenario.tolerance / mean_latency)
        source, destination = self.ends()
        edges = Columns.of(self.ids, x)
        request = Recommend(MODEL, source=source, destination=destination, edges=edges, decision_id=number)
        return Round(request, chances, self.flip(chances))
