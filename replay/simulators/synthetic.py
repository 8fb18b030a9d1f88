"""`synthetic`: arms whose features are fresh each round, or that have none."""

import math
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from scipy.special import expit, rel_entr

from ...protocol import Columns, Recommend
from ...protocol.fields import ListLength, Share
from .base import MODEL, Dimension, ListWorld, Round, Scenario, Size, Spread, unit


class Synthetic(Scenario[None], tag="synthetic", frozen=True):
    """θ and the arms' means are random unit vectors, and each round x = unit(mean + h·b)."""

    form: Literal["linear", "logistic", "weights", "featureless"] = "linear"
    items: Size | None = None  # 200, or 16 if featureless
    k: ListLength = 4
    d: Dimension = 20
    h: Spread = 0.35
    noise: Spread = 0.1  # weights: the standard deviation of a weight around θᵀx
    intercept: Annotated[float, Meta(ge=-100, le=100)] = -4.0  # logistic: the log-odds where θᵀx = 0
    best: Share = 0.2  # featureless: the chance of each of the k best items
    gap: Share = 0.15  # featureless: how much lower the others' chance is

    def __post_init__(self) -> None:
        if self.form == "featureless" and self.gap > self.best:
            raise ValueError("`gap` must not be above `best`")
        if self.form == "weights" and (self.clicks_only or self.discount < 1):
            raise ValueError("the `weights` form has no cascade, so no `clicks_only` and no `discount`")

    def build(self, data: None, seed: int) -> ListWorld["Synthetic"]:
        return Featureless(self, seed) if self.form == "featureless" else Contextual(self, seed)


class Contextual(ListWorld[Synthetic]):
    """Features are (x, 1)/√2, since (θᵀx + 1)/2 is linear only with a constant."""

    def __init__(self, scenario: Synthetic, seed: int) -> None:
        super().__init__(scenario, seed, scenario.items or 200, scenario.k)
        self.cascades = scenario.form != "weights"
        self.means = unit(self.prior.standard_normal((len(self.ids), scenario.d)))
        self.change()

    def change(self) -> None:
        self.taste = unit(self.prior.standard_normal(self.scenario.d))
        if self.scenario.form != "logistic":
            self.theta = np.append(self.taste, 1) / math.sqrt(2)

    def deal(self, number: int) -> Round:
        scenario = self.scenario
        x = unit(self.means + scenario.h * unit(self.rng.standard_normal(self.means.shape)))
        fit = x @ self.taste
        chances = expit(4 * fit + scenario.intercept) if scenario.form == "logistic" else (fit + 1) / 2
        if self.cascades:
            outcomes = self.flip(chances)
        else:
            outcomes = (chances + self.rng.normal(0, scenario.noise, len(x)) / 2).clip(0, 1)
        items = Columns.of(self.ids, np.column_stack((x, np.ones(len(x)))) / math.sqrt(2))
        return Round(Recommend(MODEL, items=items, decision_id=number), chances, outcomes)


class Featureless(ListWorld[Synthetic]):
    """k equally good items hide among worse ones: the problem of the cascading bandits' lower bound."""

    def __init__(self, scenario: Synthetic, seed: int) -> None:
        super().__init__(scenario, seed, scenario.items or 16, scenario.k)
        self.change()

    def change(self) -> None:
        is_worse = self.prior.permutation(len(self.ids)) >= self.scenario.k
        self.chances = np.where(is_worse, self.scenario.best - self.scenario.gap, self.scenario.best)

    def deal(self, number: int) -> Round:
        return Round(Recommend(MODEL, decision_id=number), self.chances, self.flip(self.chances))

    def floor(self) -> float | None:
        """(1 − p)^(k − 1) · Σ Δ / KL(p − Δ, p)."""
        p, gap, k = self.scenario.best, self.scenario.gap, self.scenario.k
        if self.scenario.drift or self.scenario.discount < 1 or not gap or p == 1 or k >= len(self.ids):
            return None
        divergence = float(rel_entr(p - gap, p) + rel_entr(1 - p + gap, 1 - p))
        return (1 - p) ** (k - 1) * (len(self.ids) - k) * gap / divergence
