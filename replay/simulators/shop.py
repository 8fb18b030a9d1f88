"""`shop`: data as applications really send it, with an appeal that no feature shows."""

import math
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from scipy.special import expit

from ...protocol import Error, Item, ItemsPatch, ItemsPut, Recommend
from ...protocol.fields import ListLength
from .base import MODEL, ListWorld, Natural, Round, Scenario, Size, Spread

CATEGORIES = ("books", "coffee", "garden", "kitchen", "music", "sport", "tea", "toys")
COUNTRIES = ("BR", "DE", "JP", "US")


class Shop(Scenario[None], tag="shop", frozen=True):
    """Items have a price, a rating and a category; the context is a country and an age."""

    items: Size = 100
    k: ListLength = 5
    churn: Natural = 0  # every so many rounds, a new item replaces a random one
    persistence: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # the chance that a user reads on after a click
    # Position i, from 0, is read with chance (1 + i)^−decay: on its own, or else until the user abandons.
    decay: Spread = 0.0
    reader: Literal["abandoning", "position-based"] = "abandoning"
    tells_seen: bool = False

    def build(self, data: None, seed: int) -> "ShopWorld":
        return ShopWorld(self, seed)


class ShopWorld(ListWorld[Shop]):
    """The baseline shows the best-rated items."""

    def __init__(self, scenario: Shop, seed: int) -> None:
        size = scenario.items
        super().__init__(scenario, seed, size, scenario.k)
        self.merit = np.zeros(size)  # the log-odds that price and rating explain
        self.category = np.zeros(size, np.intp)
        self.catalogue = ItemsPut([self._stock(row) for row in range(size)])
        self.reach = np.arange(1, min(scenario.k, size) + 1) ** -scenario.decay
        self.tells_seen = scenario.tells_seen
        if self.tells_seen and scenario.reader != "abandoning":
            raise Error(
                "invalid_request", "`tells_seen` needs the reader `abandoning`: others skip positions"
            )
        self.change()

    def expected(self, chances: list[float]) -> float:
        if not self.scenario.decay:
            return super().expected(chances)
        if self.scenario.reader == "position-based":
            return super().expected((self.reach * chances).tolist())
        stops = [(at, chance * self.reach.item(at)) for at, chance in self.task.stops(enumerate(chances))]
        return self.task.objective(stops, self.settings.discount)

    def _stock(self, row: int) -> Item:
        log_price, rating = self.prior.normal(3.5, 1), self.prior.uniform(2.5, 5)
        self.merit[row] = -4.8 - 0.4 * (log_price - 3.5) + 0.5 * (rating - 3.75)
        self.appeal[row], self.category[row] = rating, self.prior.integers(len(CATEGORIES))
        features = {
            "price": math.exp(log_price),
            "rating": rating,
            "category": CATEGORIES[self.category[row]],
        }
        return Item(self.ids[row], features)

    def change(self) -> None:
        self.quality = self.prior.normal(0, 0.6, len(self.ids))
        self.affinity = self.prior.normal(0, 0.8, (len(COUNTRIES), len(CATEGORIES)))
        self.ageing = self.prior.normal(0, 0.3, len(CATEGORIES))

    def _replace_one(self) -> ItemsPatch:
        row = int(self.prior.integers(len(self.ids)))
        gone = self.ids[row]
        self.ids[row], self.quality[row] = int(gone) + len(self.ids), self.prior.normal(0, 0.6)
        return ItemsPatch([self._stock(row)], [gone])

    def deal(self, number: int) -> Round:
        churn = self.scenario.churn
        edit = self._replace_one() if churn and number % churn == churn - 1 else None
        country, age = self.rng.integers(len(COUNTRIES)), self.rng.uniform(18, 70)
        taste = self.affinity[country] + self.ageing * (age - 44) / 15
        chances = expit(self.merit + self.quality + taste[self.category])
        request = Recommend(MODEL, {"country": COUNTRIES[country], "age": age}, decision_id=number)
        patience = int(self.rng.geometric(1 - self.scenario.persistence))
        reads = None
        if self.scenario.decay:
            draws = 1 if self.scenario.reader == "abandoning" else len(self.reach)
            reads = (self.rng.random(draws) < self.reach).astype(float)
        return Round(request, chances, self.flip(chances), edit, patience, reads)
