"""How far one policy is ahead of another. They answer the same decisions, so much of their noise cancels."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from ...policies.numeric.arrays import Floats
from .sums import Estimate

LOGGED = "(as logged)"


class Lead(msgspec.Struct, frozen=True):
    """One estimate less another, with its 95% interval."""

    estimate: float
    interval: tuple[float, float]


class Pairing:
    """Sums that give the correlations of several estimates from the same decisions."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names)
        self._total, self._products = np.zeros(1 + len(names)), np.zeros((1 + len(names),) * 2)

    def add(self, counts: Floats, values: Sequence[Floats]) -> None:
        """`values` has each estimate's term for each decision."""
        terms = np.stack((np.ones_like(counts), *values), 1) * counts[:, None]
        self._total += terms.sum(0)
        self._products += terms.T @ terms

    def leads(self, name: str, estimates: dict[str, Estimate]) -> dict[str, Lead]:
        """Over each of the others that has an estimate."""
        centring = np.c_[-self._total[1:] / self._total[0], np.eye(len(self._names))]
        covariance, at = centring @ self._products @ centring.T, self._names.index(name)
        spreads = np.sqrt(np.maximum(covariance.diagonal(), 1e-150))
        correlations = (covariance[at] / (spreads[at] * spreads)).clip(-1, 1).tolist()
        found = {
            other: _lead(estimates[name], estimates[other], correlation)
            for other, correlation in zip(self._names, correlations, strict=True)
        }
        return {other: lead for other, lead in found.items() if lead and other != name}


def _lead(ours: Estimate, theirs: Estimate, correlation: float) -> Lead | None:
    """From each one's own interval, by Newcombe's method (1998), so that it too allows for few clicks."""
    if ours.estimate is None or theirs.estimate is None or not (ours.interval and theirs.interval):
        return None

    def reach(a: float, b: float) -> float:
        return math.sqrt(max(a * a + b * b - 2 * correlation * a * b, 0))

    below = reach(ours.estimate - ours.interval[0], theirs.interval[1] - theirs.estimate)
    above = reach(ours.interval[1] - ours.estimate, theirs.estimate - theirs.interval[0])
    lead = ours.estimate - theirs.estimate
    return Lead(lead, (lead - below, lead + above))
