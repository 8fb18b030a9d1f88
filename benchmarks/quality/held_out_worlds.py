"""Worlds that no constant was tuned on. Each mechanism of the default policy must pay in one of them."""

import numpy as np
from other_worlds import NetworkCase, OtherCase, bare, classes
from scenarios import Case
from scipy.special import expit

from c3bandit.protocol import Columns, Item


def news(rng):
    """A story replaces the oldest every 150 visits, and fades. Readers of a section like its topic."""
    topic, appeal, born = rng.integers(5, size=30), rng.normal(0, 0.7, 30), np.zeros(30)

    def visit(t):
        new, section = [], rng.integers(5)
        if t % 150 == 149:
            row = t // 150 % 30
            topic[row], appeal[row], born[row] = rng.integers(5), rng.normal(0, 0.7), t
            new = [(row, {"topic": f"t{topic[row]}"})]
        return (
            {"section": f"s{section}"},
            expit(-2.8 + appeal + (topic == section) - (t - born) / 3_000),
            *new,
        )

    return 3, [Item(i, {"topic": f"t{each}"}) for i, each in enumerate(topic)], visit


def hit(rng):
    """Items that are all alike, until one with three times the clicks arrives."""
    chances = expit(rng.normal(-3, 0.03, 40))

    def visit(t):
        chances[0] *= 3 if t == 6_000 else 1
        return None, chances.copy(), *[(0, None)] * (t == 6_000)

    return 2, list(range(40)), visit


def counts(rng):
    """Views and ages have heavy tails, and a length has a best value."""
    views, days, words = rng.lognormal(6, 2.5, 400), rng.pareto(1.2, 400), rng.uniform(100, 3_000, 400)
    chances = expit(-5 + 0.25 * np.log(views) - 0.5 * np.log1p(days) - ((words - 1_200) / 800) ** 2)
    features = zip(views.tolist(), days.tolist(), words.tolist(), strict=True)
    items = [
        Item(i, dict(zip(("views", "days", "words"), each, strict=True))) for i, each in enumerate(features)
    ]
    return 4, items, lambda _: (None, chances)


def flaky(rng):
    """Five providers, each of which is now and then down for some hundred calls."""
    usual, is_down = expit(rng.normal(3, 1, 5)), np.zeros(5, bool)

    def visit(_):
        is_down[:] ^= rng.random(5) < np.where(is_down, 1 / 400, 1 / 2_000)
        return None, np.where(is_down, 0.02, usual)

    return 1, list(range(5)), visit


def tastes(crawled=False, shifts=False):
    """Four segments like other features. A crawler may come and go, or all tastes shift twice."""

    def rules(rng):
        features, appeal = rng.normal(size=(80, 3)), rng.normal(0, 0.3, (3, 80))
        weights = rng.normal(0, 0.45, (3, 4, 3))

        def visit(t):
            segment, era = rng.integers(4), t // 4_000 * shifts
            chances = expit(-3.5 + appeal[era] + features @ weights[era, segment])
            return {"segment": f"s{segment}"}, chances * (not (crawled and t % 2_500 > 1_800))

        return 4, Columns.of(range(80), features), visit

    return rules


def vectors(rng):
    """96 numbers on both sides, of full rank."""
    items = rng.normal(size=(200, 96))

    def visit(_):
        user = rng.normal(size=96)
        return user.tolist(), expit(-3.5 + items @ user / 10)

    return 3, Columns.of(range(200), items), visit


HELD_OUT_CASES = {
    "news": OtherCase(news, 10_000),
    "hit": OtherCase(hit, 10_000),
    "counts": OtherCase(counts, 6_000),
    "flaky": OtherCase(flaky, 12_000),
    "crawled": OtherCase(tastes(crawled=True), 10_000),
    "shifting": OtherCase(tastes(shifts=True), 12_000),
    "delayed": OtherCase(tastes(), 12_000, delay=1_500),
    "long": OtherCase(bare(30, 0.5), 80_000),
    "vectors": OtherCase(vectors, 1_000),
    "wine": OtherCase(classes("wine"), 178),
    "shallow": Case("shop", 8_000, {"items": 60, "k": 8, "decay": 1.2, "reader": "position-based"}),
    "mesh": NetworkCase(30, 6, 5_000, "isp"),
}
