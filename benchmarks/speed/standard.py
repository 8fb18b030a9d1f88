"""The standard load, and how a row is measured and written."""

import statistics
import time

import numpy as np
from scipy.special import expit

FEATURES, K = 10, 4


class Load:
    """Items and contexts of normal features. Clicks follow a logistic model of the item's."""

    def __init__(self, items=1_000, features=FEATURES):
        self.rng = np.random.default_rng(items)
        self.items = self.rng.standard_normal((items, features), np.float32).round(3)
        self.contexts = self.rng.standard_normal((256, FEATURES)).round(3).tolist()
        self.chances = expit(self.items @ self.rng.standard_normal(features) * 0.7 / features**0.5 - 3.5)

    def click(self, ids):
        """The position of the first click, or None."""
        clicks = np.flatnonzero(self.rng.random(len(ids)) < self.chances[ids])
        return int(clicks[0]) if len(clicks) else None


def named(values):
    return {f"feature_{i}": round(float(value), 3) for i, value in enumerate(values)}


def seconds(*jobs, budget_s=1.0):
    """The median time of each job. They take turns, so that a busy machine slows them alike."""
    times = [[] for _ in jobs]
    for job in jobs:
        job()
    for _ in range(3):
        for job, taken in zip(jobs, times, strict=True):
            deadline = time.perf_counter() + budget_s / 3 / len(jobs)
            while True:
                began = time.perf_counter()
                job()
                taken.append((ended := time.perf_counter()) - began)
                if ended > deadline:
                    break
    return list(map(statistics.median, times))


def once(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def duration(time_s):
    scale, unit = (1e6, "µs") if time_s < 1e-3 else (1e3, "ms") if time_s < 1 else (1, "s")
    return f"{time_s * scale:.3g} {unit}"


def faster(work, ours_s, rival, theirs_s):
    return (
        work,
        duration(ours_s),
        f"{rival}: {duration(theirs_s)}",
        f"{float(f'{theirs_s / ours_s:.3g}'):,g}× the speed",
    )


def costs(work, ours_s, other, theirs_s):
    return work, duration(ours_s), f"{other}: {duration(theirs_s)}", f"{ours_s / theirs_s:.3g}× the time"
