"""Tunes a rival's options by the cross-entropy method, on seeds that are never reported."""

import numpy as np

from c3bandit.replay.rivals import make_rival

RANGES = {
    "breaker": {
        "gain": (1e-4, 0.3),
        "half_life": (100, 1e5),
        "strikes": (0.6, 4),
        "window": (2, 300),
        "threshold": (1e-3, 0.1),
        "pause": (30, 1e4),
        "growth": (1, 6),
        "pardon": (10, 1e4),
        "margin": (1e-3, 0.5),
        "smoothing": (3e-3, 1),
    },
    "liquidity-bounds": {
        "half_life": (30, 3e4),
        "edges": (0.02, 1),
        "width": (0.01, 1),
        "caution": (0.1, 10),
        "last_caution": (0.1, 10),
        "hop_cost": (0.3, 300),
    },
}
POPULATION, ELITE, GENERATIONS, SEEDS_EACH = 16, 4, 5, 2


def tune(name, case):
    """The options with the least regret. Each generation meets new worlds, so that none is overfitted."""
    rng, (low, high) = np.random.default_rng(0), np.log(list(RANGES[name].values())).T
    mean, spread = (low + high) / 2, (high - low) / 3

    def options(point):
        return {option: float(f"{x:.2g}") for option, x in zip(RANGES[name], np.exp(point), strict=True)}

    for generation in range(GENERATIONS):
        points = np.vstack((mean, rng.normal(mean, spread, (POPULATION - 1, len(mean))))).clip(low, high)
        seeds = range(SEEDS_EACH * generation, SEEDS_EACH * (generation + 1))
        regrets = sum(
            np.array(case.results([make_rival(name, options(point)) for point in points], seed))
            for seed in seeds
        )
        elite = points[np.argsort(regrets)[:ELITE]]
        mean, spread = elite.mean(0), (spread + elite.std(0)) / 2
    return options(mean)
